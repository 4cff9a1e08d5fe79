//! An error in source text, with its span and a suggested fix.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A range of bytes in the source text.
pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub span: Span,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span: span.clone(), help: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Returns the message, the line of `source` with the span underlined, and the help text.
    pub fn render_snippet(&self, source: &str, file: &str) -> String {
        let mut report = annotate_snippets::Group::with_title(Level::ERROR.primary_title(&self.message));
        if !self.span.is_empty() && source.get(self.span.clone()).is_some() {
            let annotation = AnnotationKind::Primary.span(self.span.clone());
            report = report.element(Snippet::source(source).path(file).annotation(annotation));
        }
        if let Some(help) = &self.help {
            report = report.element(Level::HELP.message(help));
        }
        Renderer::plain().render(&[report])
    }
}

/// Returns the name in `known` with the smallest edit distance to `typed`, if that is a plausible typo.
pub fn find_closest_name<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lowercase = typed.to_lowercase();
    // One edit per three characters; a larger distance would match any two short names.
    let max_distance = lowercase.chars().count() / 3;
    let compute_distance = |name: &str| strsim::osa_distance(&lowercase, &name.to_lowercase());
    let nearest = known.into_iter().min_by_key(|name| compute_distance(name))?;
    (compute_distance(nearest) <= max_distance).then_some(nearest)
}
