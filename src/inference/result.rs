//! The results of a fit and of an evaluation. Every value is in the parameters as declared.

use serde::{Deserialize, Serialize, Serializer};

use super::delta_method::Uncertainty;
use crate::fit::{Iteration, Method, Status};

/// The estimates, their uncertainty, and the status of the fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub status: Status,
    /// The method that found the estimates. Never `Auto`.
    pub method: Method,
    /// The reason for the status. It is present unless it is `Converged`.
    pub message: Option<String>,
    /// Notes for the user, such as that other starts led to other maxima.
    pub notes: Vec<String>,
    /// Whether the maximum is proved to be global. Otherwise it is the best that the search found.
    #[serde(default, rename = "proved_global")]
    pub is_global_maximum_proved: bool,
    /// The number of starts that the search tried, or 0 if that was not recorded.
    #[serde(default, rename = "starts")]
    pub start_count: usize,
    pub iterations: usize,
    pub rows: usize,
    pub rows_dropped: usize,
    /// `n`: the sum of the weights, or the number of rows.
    pub total_weight: f64,
    /// With all its constants. Not finite if no valid point was found.
    pub loglik: f64,
    pub log_prior: f64,
    /// The number of estimated parameters, which AIC and BIC count.
    pub free_parameters: usize,
    pub aic: f64,
    pub bic: f64,
    /// In the order declared, a vector entry by entry, a matrix class by class.
    pub parameters: Vec<Estimate>,
    /// The quantities asked for in `FitOptions::derived`.
    pub derived: Vec<Estimate>,
    /// Row by row. A parameter with no standard error has zeros. `None` if none has one, or if
    /// there are over 2,000 parameters.
    pub covariance: Option<Vec<Vec<f64>>>,
    pub errors: CovarianceType,
    pub intervals: IntervalType,
    /// The coverage of the intervals.
    pub level: f64,
    /// Empty unless `FitOptions::trace` is set.
    pub trace: Vec<Iteration>,
    #[serde(skip)]
    pub(crate) uncertainty: Uncertainty,
}

impl Fit {
    /// The parameter or derived quantity that is reported under `name`.
    pub fn get(&self, name: &str) -> Option<&Estimate> {
        self.parameters.iter().chain(&self.derived).find(|e| e.name == name)
    }

    /// The estimates alone, in the order of `parameters`.
    pub fn list_estimates(&self) -> Vec<f64> {
        self.parameters.iter().map(|p| p.estimate).collect()
    }
}

/// One row of the coefficient table. A field is `None` where it has no meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub name: String,
    pub estimate: f64,
    /// The large-sample standard error.
    pub se: Option<f64>,
    /// The standard error that goes with `df`, where `p` and the interval use Student's t.
    pub se_adjusted: Option<f64>,
    #[serde(default, serialize_with = "serialize_df")]
    pub df: Option<f64>,
    /// The statistic against 0 from which `p` comes, where 0 lies inside the domain. It is a t
    /// statistic where there is a `df`.
    pub z: Option<f64>,
    /// Two-sided.
    pub p: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// Whether it was fixed at this value.
    pub fixed: bool,
}

/// An integer is written without a fraction.
fn serialize_df<S: Serializer>(df: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *df {
        Some(df) if df == df as u64 as f64 => serializer.serialize_some(&(df as u64)),
        df => df.serialize(serializer),
    }
}

/// The estimator of the covariance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CovarianceType {
    ObservedInformation,
    /// The HC0 sandwich.
    Robust,
    /// The sandwich of the scores summed within each cluster.
    Clustered {
        clusters: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntervalType {
    Wald,
    Profile,
}

/// The log-likelihood at a point, with the derivatives of `loglik + log_prior`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    /// The parameters, in the order of the gradient.
    pub names: Vec<String>,
    pub loglik: f64,
    pub log_prior: f64,
    pub gradient: Vec<f64>,
    pub hessian: Vec<Vec<f64>>,
}
