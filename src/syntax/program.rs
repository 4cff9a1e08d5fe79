//! A model's syntax tree while a formula or `...` transforms it.

use super::ast::Statement;
use super::diagnostic::{Diagnostic, Span};
use super::edits::TextEdits;
use super::limits::MAX_SOURCE_BYTES;
use super::statement::parse_statements;

/// Statements whose spans always index text that the user typed, whatever transformed them.
#[derive(Clone)]
pub(crate) struct Program {
    pub statements: Vec<Statement>,
    /// The model text, followed by the text of any formula.
    pub input: String,
    /// The length of the model text in `input`, in bytes.
    pub model_length: usize,
    /// The edits that make the model text print `statements`. Saved fits and reports store that text.
    pub edits: TextEdits,
}

impl Program {
    pub(crate) fn parse(source: &str) -> Result<Program, Diagnostic> {
        Ok(Program {
            statements: parse_statements(source)?,
            input: source.into(),
            model_length: source.len(),
            edits: TextEdits::default(),
        })
    }

    /// Returns the model text as the user typed it.
    pub(crate) fn get_model_text(&self) -> &str {
        &self.input[..self.model_length]
    }

    /// Returns the text of `span` after the transformations.
    pub(crate) fn render_span(&self, span: &Span) -> String {
        self.edits.render_span(&self.input, span)
    }

    /// Returns model text that parses to `statements`, or an error if it exceeds the length limit.
    pub(crate) fn render_source(&self) -> Result<String, Diagnostic> {
        let source = self.render_span(&(0..self.model_length));
        check_expanded_length(source.len(), &(0..0)).map(|()| source)
    }
}

/// Returns an error at `span` if `byte_count` bytes of model text could not be parsed again.
pub(super) fn check_expanded_length(byte_count: usize, span: &Span) -> Result<(), Diagnostic> {
    if byte_count <= MAX_SOURCE_BYTES {
        return Ok(());
    }
    Err(Diagnostic::new(
        span,
        format!("the expanded model is longer than the limit of {MAX_SOURCE_BYTES} bytes"),
    ))
}
