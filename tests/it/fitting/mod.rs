//! Fitting through the library: methods, statuses, nonsmooth objectives and inference.

mod derivatives;
mod global_maximum;
mod inference;
mod jumps;
mod large;
mod methods;
mod nonsmooth;
mod verdicts;
mod verification;

use fastrand::Rng;
use thetahat::data::{DataOptions, Frame};
use thetahat::math::normal_quantile;
use thetahat::model::Model;
use thetahat::{Evaluation, Fit, FitError, FitOptions, Plan, Status, Table};

type Columns<'a> = &'a [(&'a str, &'a [f64])];

const LOGISTIC: &str =
    "data y in {0, 1}; data x = [1, ..]; param theta[x]; y ~ Bernoulli(sigmoid(dot(theta, x)))";
const LINEAR: &str =
    "data y; data x = [1, ..]; param theta[x]; param sigma > 0; y ~ Normal(dot(theta, x), sigma)";

fn with_plan<T>(
    text: &str,
    columns: Columns,
    data: &DataOptions,
    callback: impl FnOnce(&Plan, &Frame) -> T,
) -> T {
    let model = Model::parse(text).unwrap();
    let table = columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values));
    callback(&Plan::new(&model).unwrap(), &Frame::new(&model, table, data).unwrap())
}

fn try_fit(text: &str, columns: Columns, options: &FitOptions) -> Result<Fit, FitError> {
    with_plan(text, columns, &DataOptions::default(), |plan, frame| plan.fit(frame, options))
}

fn fit_model(text: &str, columns: Columns) -> Fit {
    try_fit(text, columns, &FitOptions::default()).unwrap()
}

#[track_caller]
fn fit_to_convergence(text: &str, columns: Columns) -> Fit {
    let fit = fit_model(text, columns);
    assert_eq!(fit.status, Status::Converged, "{:?}", fit.message);
    fit
}

fn evaluate_model(text: &str, columns: Columns, point: &[(&str, &[f64])]) -> Evaluation {
    let point: Vec<_> = point.iter().map(|(name, values)| (name.to_string(), values.to_vec())).collect();
    with_plan(text, columns, &DataOptions::default(), |plan, frame| plan.evaluate_at(frame, &point).unwrap())
}

fn get_standard_errors(fit: &Fit) -> Vec<f64> {
    fit.parameters.iter().map(|row| row.se.unwrap()).collect()
}

#[track_caller]
fn assert_all_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (&actual, &expected) in actual.iter().zip(expected) {
        crate::support::assert_close(actual, expected, tolerance);
    }
}

fn sample_normals(count: usize, seed: u64) -> Vec<f64> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|_| normal_quantile(random.f64())).collect()
}

/// Samples Bernoulli outcomes with the given `log_odds`.
fn sample_outcomes(log_odds: impl Iterator<Item = f64>, seed: u64) -> Vec<f64> {
    let mut random = Rng::with_seed(seed);
    log_odds.map(|z| f64::from(random.f64() < 1.0 / (1.0 + (-z).exp()))).collect()
}

fn compute_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
