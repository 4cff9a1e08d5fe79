//! The errors of saving, opening and using a fit.

use super::{MAX_SAVED_BYTES, VERSION};
use crate::ModelError;

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("the fit found no verified maximum, so there is nothing to save")]
    FailedFit,
    #[error("this is not a saved fit")]
    NotSavedFit,
    #[error("this fit was saved in format {0} by a later thetahat; this one reads up to {VERSION}")]
    UnsupportedVersion(u64),
    #[error("the saved fit is longer than the limit of {} MB", MAX_SAVED_BYTES >> 20)]
    TooLarge,
    #[error("the saved fit is damaged: {0}")]
    Corrupt(String),
    #[error("the saved fit's model cannot be read\n{}", .0.render("model"))]
    Model(ModelError),
    #[error("the mean of the response cannot be derived from this model{0}")]
    NoMean(String),
    #[error("{0} and {1} cannot be compared, since {2}")]
    Incomparable(String, String, String),
}
