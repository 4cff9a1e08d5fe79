//! Finds the maximum of an [`Objective`](crate::objective::Objective), or the reason why there is none.
//!
//! Each stage uses only those after it in this table.
//!
//! | stage | job |
//! |---|---|
//! | `maximize` | runs the requested method, and then the verification |
//! | `verification` | judges proposals on all rows; only it can report a maximum |
//! | `search` | proposes maxima from several starts, subsamples and scans |
//! | `initialization` | starting values |
//! | `solvers` | local optimization from one start |
//! | `strategy` | which search suits the objective's properties |
//! | `problem` | the objective in unconstrained coordinates |
//!
//! `tolerances` holds the thresholds that decide a result, and `cost_model` those that decide only
//! how much work is done.

mod cost_model;
mod initialization;
mod maximize;
mod messages;
mod options;
mod problem;
mod request;
mod result;
mod search;
mod solvers;
mod strategy;
mod tolerances;
mod transform;
mod verification;

pub use options::{
    Assignments, CancellationToken, FitError, FitOptions, Iteration, Method, Observer, Status,
};

pub(crate) use maximize::{
    ClosedForm, FitRequest, Solution, maximize_from_point, maximize_objective, search_global_maximum,
};
pub(crate) use messages::describe_undefined_point;
pub(crate) use problem::{Problem, SolverMonitor};
pub(crate) use request::{check_bounds, resolve_assignments};
pub(crate) use result::SolverResult;
pub(crate) use solvers::ProfileIntervalSolver;
pub(crate) use verification::evaluate_accurately;

#[cfg(test)]
mod tests;
