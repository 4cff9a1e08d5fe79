//! From a model to source code for its log-likelihood, gradient and Hessian.
//!
//! `program` differentiates the stable form of the likelihood, and `subexpressions` names the repeated
//! terms. Each resulting expression goes through the tape's lowering, and `expression` prints the
//! operations. `python` arranges them as array statements, and `loops` as Rust or C loops.

mod code;
mod comments;
mod error;
mod expression;
mod helpers;
mod identifiers;
mod indices;
mod language;
mod library;
mod loops;
mod program;
mod python;
mod rewrites;
mod routine;
mod subexpressions;

use crate::model::Model;
pub use error::{EmitError, MAX_VARIABLE_COUNT};
pub use language::Language;
use program::Program;

impl Model {
    /// Source code for `loglik`, `gradient` and `hessian`, and for `log_prior` if there is a prior.
    pub fn emit(&self, language: Language) -> Result<String, EmitError> {
        let program = Program::new(self)?;
        Ok(match language {
            Language::Python if self.data.is_empty() => return Err(EmitError::NoData),
            Language::Python => python::write_module(&program),
            Language::Rust | Language::C => loops::write_module(&program, language),
        })
    }
}
