//! Renders a derivation as terminal text, Markdown, LaTeX, HTML or JSON. Does no mathematics.
//!
//! `notation` converts each formula to a layout tree, `outline` selects the lines for a level of detail,
//! `line_breaking` fits a formula to a width, and one writer for each format serialises the result.

pub(crate) mod html;
mod json;
mod line_breaking;
mod metrics;
mod node;
mod notation;
mod outline;
pub(crate) mod signs;
mod style;
#[cfg(test)]
mod tests;
mod tex;
mod text;
mod typeset;

use std::fmt;

pub use notation::Notation;
pub use style::{Format, Style};

use crate::derivation::{Derivation, Detail, RichText};
use outline::build_outline;
use text::TextWriter;

impl Derivation {
    /// Returns the rendered derivation, ending in a newline.
    pub fn render(&self, format: Format, style: &Style) -> String {
        let build_parts = || build_outline(self, style.detail);
        match format {
            Format::Text => text::render_page(&build_parts(), style),
            Format::Markdown => typeset::render_markdown(&build_parts()),
            Format::Latex => typeset::render_latex(&build_parts(), style.document),
            Format::Html => html::render_document(
                "Derivation",
                "",
                maud::html! { h1 { "Derivation" } (self.render_html_sections(style.detail)) },
            ),
            Format::Json => format!("{:#}\n", json::build_json(self)),
        }
    }

    /// Returns the notation of this derivation, for formatting other formulas consistently with it.
    pub fn build_notation(&self) -> Notation {
        Notation::new(&self.row_index, self.names.iter().cloned())
    }

    pub(crate) fn render_html_sections(&self, detail: Detail) -> maud::Markup {
        html::render_sections(&build_outline(self, detail))
    }
}

impl fmt::Display for Derivation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.render(Format::Text, &Style::default()))
    }
}

impl Notation {
    /// Formats a formula, or text with inline formulas, as one line of Unicode text.
    pub fn format_text(&self, prose: impl Into<RichText>) -> String {
        self.format_rich_text(&prose.into())
    }

    fn format_rich_text(&self, prose: &RichText) -> String {
        TextWriter { ascii: false }.format_sentence(&self.build_sentence(prose))
    }
}

/// Escapes `text` for LaTeX's text mode.
pub(crate) fn escape_latex(text: &str) -> String {
    tex::TexDialect::Latex.escape_text(text)
}
