//! The output formats and their options.

use crate::derivation::Detail;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    /// With mathematics that GitHub and Jupyter render.
    Markdown,
    /// Needs only the `amsmath` package.
    Latex,
    /// One page, with MathML, that loads nothing.
    Html,
    /// Every step, whatever the level of detail.
    Json,
}

#[derive(Clone, Debug)]
pub struct Style {
    pub detail: Detail,
    /// The maximum line width of text, in columns.
    pub width: usize,
    /// Whether text is restricted to ASCII.
    pub ascii: bool,
    /// Whether text contains ANSI colour codes.
    pub colour: bool,
    /// Whether LaTeX is a complete document rather than a fragment.
    pub document: bool,
}

impl Default for Style {
    fn default() -> Style {
        Style { detail: Detail::Normal, width: 100, ascii: false, colour: false, document: false }
    }
}
