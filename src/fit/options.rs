//! The options of a fit, its status, and the errors of a request.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::algebra::Expr;

/// Values for parameters, each under a name. A vector's bare name takes one value for every entry,
/// or a value for each. An entry goes by its reported name, such as `theta[age]`.
pub type Assignments = Vec<(String, Vec<f64>)>;

/// Called after each iteration with its number and the value of `loglik + log_prior`.
pub type Observer = Arc<dyn Fn(usize, f64) + Send + Sync>;

/// Stops a fit from another thread. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

impl CancellationToken {
    /// Makes the fit return an error after its current pass over the rows.
    pub fn request_cancellation(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The options of a fit. The default suits most fits.
#[derive(Clone)]
pub struct FitOptions {
    pub method: Method,
    /// Starting values, which override those in the model.
    pub start: Assignments,
    /// Parameters to hold at a value.
    pub fix: Assignments,
    /// Sandwich standard errors. A frame with clusters gets the clustered ones regardless.
    pub robust: bool,
    /// Profile-likelihood intervals in place of Wald intervals.
    pub profile: bool,
    /// Named formulas in the parameters, to be estimated by the delta method.
    pub derived: Vec<(String, Expr)>,
    /// The coverage of the intervals.
    pub level: f64,
    /// Whether to keep each iteration in `Fit::trace`.
    pub trace: bool,
    /// The maximum number of passes over the data for `gd` and `sgd`.
    pub epochs: Option<usize>,
    /// Fixes the order in which `sgd` takes the rows.
    pub seed: u64,
    /// Makes `gd` and `sgd` follow the printed update rule exactly, on the raw columns.
    pub learning_rate: Option<f64>,
    pub observer: Option<Observer>,
    pub cancellation: Option<CancellationToken>,
    /// Whether closed forms, subsamples, single precision and a final step without a pass may save
    /// time. They change no result beyond the documented tolerances.
    pub shortcuts: bool,
}

impl Default for FitOptions {
    fn default() -> FitOptions {
        FitOptions {
            method: Method::Auto,
            start: vec![],
            fix: vec![],
            robust: false,
            profile: false,
            derived: vec![],
            level: 0.95,
            trace: false,
            epochs: None,
            seed: 0,
            learning_rate: None,
            observer: None,
            cancellation: None,
            shortcuts: true,
        }
    }
}

/// How to find the maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The closed form where there is one, and otherwise Newton's method.
    #[default]
    Auto,
    ClosedForm,
    Newton,
    Lbfgs,
    /// Batch gradient descent on the cost.
    Gd,
    /// Stochastic gradient ascent, row by row.
    Sgd,
    /// Linear or quadratic programs, which `Auto` chooses at a kink or the edge of a support.
    ActiveSet,
}

impl Method {
    /// The methods that a caller may request.
    pub const CHOICES: [Method; 6] = {
        use Method::*;
        [Auto, ClosedForm, Newton, Lbfgs, Gd, Sgd]
    };

    pub fn name(self) -> &'static str {
        match self {
            Method::Auto => "auto",
            Method::ClosedForm => "closed-form",
            Method::Newton => "newton",
            Method::Lbfgs => "lbfgs",
            Method::Gd => "gd",
            Method::Sgd => "sgd",
            Method::ActiveSet => "active-set",
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// At a maximum, which may be a kink or one of a set of equal maxima.
    Converged,
    /// At a maximum on the edge of the parameters' domain.
    Boundary,
    NoMaximum,
    NotIdentified,
    NotConverged,
}

impl Status {
    /// Whether the estimates can be trusted.
    pub fn is_success(self) -> bool {
        matches!(self, Status::Converged | Status::Boundary)
    }

    pub fn name(self) -> &'static str {
        match self {
            Status::Converged => "converged",
            Status::Boundary => "boundary",
            Status::NoMaximum => "no_maximum",
            Status::NotIdentified => "not_identified",
            Status::NotConverged => "not_converged",
        }
    }
}

/// One iteration of the optimizer. The first is the start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Iteration {
    /// `loglik + log_prior`, scaled up to the whole data where only some rows were used.
    pub objective: f64,
    /// In the order of `Fit::parameters`.
    pub parameters: Vec<f64>,
    /// The number of rows that this iteration used.
    pub rows: usize,
}

/// A request that cannot be carried out. A fit that runs and finds no maximum is not an error: its
/// `Status` says so.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FitError {
    #[error("the model has no parameter `{name}`; its parameters are {known}")]
    UnknownParameter { name: String, known: String },
    #[error("`{name}` takes {expected} value(s), but {given} were given")]
    WrongCount { name: String, expected: usize, given: usize },
    #[error("no value was given for `{0}`")]
    MissingValue(String),
    #[error("{name} = {value} is outside its domain, {domain}")]
    OutsideDomain { name: String, value: f64, domain: String },
    #[error("the likelihood is not positive and finite at this point{0}")]
    Undefined(String),
    #[error("this model has no closed form for {0}; leave the method to `auto`")]
    NoClosedForm(String),
    #[error("{0}")]
    BadOption(String),
    #[error(transparent)]
    Evaluation(#[from] crate::objective::EvaluationError),
    #[error(transparent)]
    Compile(#[from] crate::compile::CompileError),
}
