//! Profile likelihoods: the maximum of the objective at each value of a parameter or a derived quantity.

mod interval;
mod path;
mod penalty;
mod steps;
mod surface;

pub(super) use interval::{ProfileRequest, Profiler};
pub(super) use path::ProfileTarget;
pub use surface::Surface;
