//! The reasons why an expression cannot be compiled.

use crate::algebra::Name;

/// A subexpression of an output that is neither arithmetic nor an input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TapeError {
    #[error("`{0}` has no value here")]
    Unbound(Name),
    #[error("a dot product, a sum or a derivative has not been expanded")]
    Unexpanded,
}
