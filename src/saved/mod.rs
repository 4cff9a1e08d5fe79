//! Saved fits: their file format, predictions from one, and comparisons of several.

mod canonical;
mod comparability;
mod compare;
mod error;
mod file;
mod fingerprint;
mod nesting;
mod predict;

pub use compare::{ComparedFit, Comparison, LikelihoodRatioTest, compare};
pub use error::SavedError;
pub use file::SavedFit;
pub use predict::{Predictions, Predictor};

/// The format version that is written. Every version up to it can be read.
pub const VERSION: u64 = 2;

/// The size limit of a saved fit, in bytes.
pub const MAX_SAVED_BYTES: usize = 200 << 20;
