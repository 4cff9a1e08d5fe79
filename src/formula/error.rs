//! The error type of formulas.

use crate::syntax::Diagnostic;

/// A formula that cannot be parsed, or that is incompatible with the model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", diagnostic.render_snippet(text, "formula"))]
pub struct FormulaError {
    diagnostic: Diagnostic,
    text: String,
}

impl FormulaError {
    /// Returns the error for `diagnostic`, whose span indexes an input in which `text` starts at `offset`.
    pub(super) fn new(diagnostic: Diagnostic, text: &str, offset: usize) -> FormulaError {
        let span = diagnostic.span.start.saturating_sub(offset)..diagnostic.span.end.saturating_sub(offset);
        FormulaError { diagnostic: Diagnostic { span, ..diagnostic }, text: text.into() }
    }
}
