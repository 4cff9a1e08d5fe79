//! From a maximum to a `Fit`, and from a fitted model to its response and its intervals in new rows.

mod closed_form;
mod covariance;
mod delta_method;
mod derived;
mod estimates;
mod fitted;
mod plan;
mod profile;
mod reference;
mod response;
mod result;
mod row_values;
mod sandwich;
mod scale;

pub use plan::Plan;
pub use profile::Surface;
pub use result::{CovarianceType, Estimate, Evaluation, Fit, IntervalType};

pub(crate) use delta_method::{Covariance, Uncertainty};
pub(crate) use fitted::FittedModel;
pub(crate) use reference::Reference;
pub(crate) use response::{Observation, ResponseAnalysis, Tail};
pub(crate) use row_values::RowIntervals;
