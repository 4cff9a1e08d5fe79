//! The top-level error type of the library.

use crate::data::DataError;
use crate::fit::FitError;
use crate::formula::FormulaError;
use crate::model::ModelError;
use crate::saved::SavedError;
use crate::table::ReadError;

/// An invalid model, data set or option. A fit that runs and finds no maximum is not an error:
/// its [`Status`](crate::Status) reports that.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Fit(#[from] FitError),
    #[error(transparent)]
    Formula(#[from] FormulaError),
    #[error(transparent)]
    Saved(#[from] SavedError),
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Error {
        Error::Data(error.into())
    }
}
