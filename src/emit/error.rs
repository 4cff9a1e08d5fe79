//! The reasons for refusing to emit a model.

/// The maximum number of scalar parameters, vectors and linear predictors in an emitted model.
/// Its Hessian has a formula for each pair of them.
pub const MAX_VARIABLE_COUNT: usize = 100;

/// A model that cannot be written as code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EmitError {
    #[error("cannot write `{0}` as code")]
    Unsupported(String),
    #[error(
        "cannot write a model with no `data` statement as Python, which takes the row count from the data"
    )]
    NoData,
    #[error(
        "the model has {0} parameters and linear predictors; code is written for at most {MAX_VARIABLE_COUNT}, and a vector counts as one"
    )]
    TooManyVariables(usize),
}
