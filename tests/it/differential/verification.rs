//! Checks one answer against the reference: its value, its stationarity and its standard errors.

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use thetahat::math::Extended;
use thetahat::{Fit, Status};

use super::case::MAX_SMALL_ROW_COUNT;
use super::family::Family;
use super::finding::{Finding, Outcome, require_condition};
use super::parameter::{compute_jacobian, convert_to_extended, transform_values};
use super::variant::Problem;

/// The error allowed in an estimate, in standard errors. The manual states about 1e-4 on large data.
pub const MAX_ESTIMATE_ERROR: f64 = 1e-3;
/// The relative error allowed in a standard error. The manual states three digits at worst.
pub const MAX_STANDARD_ERROR_ERROR: f64 = 1e-3;
/// The step of central differences. With 31 digits, truncation and rounding are both below about 1e-9.
const DIFFERENCE_STEP: f64 = 1e-7;
/// The largest curvature along a basis direction of the reference Hessian.
const MAX_BASIS_CURVATURE: f64 = 1e4;
/// The step, in standardized parameters, with which a maximum without a Hessian is probed.
const PROBE_STEP: f64 = 1e-4;

type Direction = Vec<Extended>;

pub fn get_objective(fit: &Fit) -> f64 {
    fit.loglik + fit.log_prior
}

fn require_correct(condition: bool, describe: impl FnOnce() -> String) -> Result<(), Finding> {
    require_condition(condition, Outcome::WrongNumber, describe)
}

/// The reference objective near the estimates of a fit.
pub struct Verifier<'a> {
    problem: &'a Problem<'a>,
    fit: &'a Fit,
    estimates: Vec<Extended>,
    reference_value: Extended,
}

impl<'a> Verifier<'a> {
    /// Fails if the reported objective differs from the reference at the reported estimates.
    pub fn verify_value(problem: &'a Problem<'a>, fit: &'a Fit) -> Result<Verifier<'a>, Finding> {
        let estimates = convert_to_extended(&fit.list_estimates());
        let reference_value = problem.compute_reference(&estimates);
        let (reported, expected) = (get_objective(fit), reference_value.to_f64());
        require_correct((reported - expected).abs() <= problem.get_tolerance(reported), || {
            format!("the objective is {reported}, and the reference at the estimates is {expected}")
        })?;
        Ok(Verifier { problem, fit, estimates, reference_value })
    }

    /// Fails if the estimates are not a local maximum, or if their standard errors are wrong.
    pub fn verify_maximum(&self) -> Result<(), Finding> {
        let specification = &self.problem.case.specification;
        let is_small = self.problem.case.dataset.count_rows() <= MAX_SMALL_ROW_COUNT;
        let mut generator = Rng::with_seed(self.problem.case.check_seed);
        let has_standard_errors = self.fit.parameters.iter().all(|parameter| parameter.se.is_some());
        // Huber's loss is linear in its tails, so its maximum can be a flat top.
        let is_flat_top = specification.family == Family::Huber && !has_standard_errors;
        if !specification.is_smooth() || is_flat_top || self.fit.status == Status::Boundary {
            return self
                .probe_neighborhood(if is_small { 2 * self.estimates.len() } else { 1 }, &mut generator);
        }
        require_correct(has_standard_errors, || "a smooth maximum lacks a standard error".into())?;
        if is_small {
            self.verify_hessian()
        } else {
            self.verify_covariance_column(generator.usize(..self.estimates.len()))
        }
    }

    /// Directions of comparable effect on the objective, whatever the units and origins of the columns.
    fn compute_basis(&self) -> Vec<Direction> {
        let (parameters, maps) = (&self.problem.case.parameters, &self.problem.maps);
        let origin = transform_values(parameters, &vec![Extended::ZERO; parameters.len()], maps);
        let mut basis = compute_jacobian(parameters, &self.problem.case.maps);
        for (index, direction) in basis.iter_mut().enumerate() {
            *direction = transform_values(parameters, direction, maps)
                .iter()
                .zip(&origin)
                .map(|(&a, &b)| a - b)
                .collect();
            if parameters[index].is_positive() {
                direction[index] = self.estimates[index];
            }
        }
        basis
    }

    /// The changes of the objective after a step forward and a step backward along `direction`.
    fn compute_changes(&self, direction: &[Extended], step: f64) -> [Extended; 2] {
        [step, -step].map(|step| {
            let point: Vec<Extended> =
                self.estimates.iter().zip(direction).map(|(&x, &d)| x + d * step).collect();
            self.problem.compute_reference(&point) - self.reference_value
        })
    }

    /// The first derivative and the negated second derivative along `direction`.
    fn compute_derivatives(&self, direction: &[Extended]) -> (f64, f64) {
        let [forward, backward] = self.compute_changes(direction, DIFFERENCE_STEP);
        (
            (forward - backward).to_f64() / (2.0 * DIFFERENCE_STEP),
            -(forward + backward).to_f64() / DIFFERENCE_STEP.powi(2),
        )
    }

    /// Probes each basis direction in turn, and after those, random combinations of them.
    fn probe_neighborhood(&self, probe_count: usize, generator: &mut Rng) -> Result<(), Finding> {
        let mut basis = self.compute_basis();
        generator.shuffle(&mut basis);
        let tolerance = 2.0 * self.problem.get_tolerance(get_objective(self.fit));
        (0..probe_count).try_for_each(|probe_index| {
            let direction = basis.get(probe_index).cloned().unwrap_or_else(|| {
                let weights: Vec<f64> = basis.iter().map(|_| 2.0 * generator.f64() - 1.0).collect();
                (0..basis.len())
                    .map(|index| basis.iter().zip(&weights).map(|(d, &w)| d[index] * w).sum())
                    .collect()
            });
            let gain = self
                .compute_changes(&direction, PROBE_STEP)
                .map(Extended::to_f64)
                .into_iter()
                .fold(0.0, f64::max);
            require_correct(gain <= tolerance, || {
                format!("a step of {PROBE_STEP} increases the objective by {gain:.3e}")
            })
        })
    }

    /// `direction`, shortened until `DIFFERENCE_STEP` is small beside the width of a narrow maximum.
    fn limit_curvature(&self, direction: Direction) -> Direction {
        (0..2).fold(direction, |direction, _| {
            let divisor =
                (self.compute_derivatives(&direction).1.abs() / MAX_BASIS_CURVATURE).sqrt().max(1.0);
            direction.into_iter().map(|entry| entry / divisor).collect()
        })
    }

    fn verify_hessian(&self) -> Result<(), Finding> {
        let basis: Vec<Direction> =
            self.compute_basis().into_iter().map(|direction| self.limit_curvature(direction)).collect();
        let size = basis.len();
        let (mut gradient, mut information) =
            (DVector::<f64>::zeros(size), DMatrix::<f64>::zeros(size, size));
        for i in 0..size {
            (gradient[i], information[(i, i)]) = self.compute_derivatives(&basis[i]);
            for j in 0..i {
                let diagonal: Direction = basis[i].iter().zip(&basis[j]).map(|(&a, &b)| a + b).collect();
                let entry =
                    (self.compute_derivatives(&diagonal).1 - information[(i, i)] - information[(j, j)]) / 2.0;
                (information[(i, j)], information[(j, i)]) = (entry, entry);
            }
        }
        let Some(factorization) = information.cholesky() else {
            return require_correct(false, || "the reference Hessian is not negative definite".into());
        };
        let step_length = gradient.dot(&factorization.solve(&gradient)).sqrt();
        require_correct(step_length <= MAX_ESTIMATE_ERROR, || {
            format!("the reference Newton step is {step_length:.3e} standard errors")
        })?;
        self.fit.parameters.iter().enumerate().try_for_each(|(index, parameter)| {
            let loadings =
                DVector::from_iterator(size, basis.iter().map(|direction| direction[index].to_f64()));
            let (reported, expected) =
                (parameter.se.unwrap_or(f64::NAN), loadings.dot(&factorization.solve(&loadings)).sqrt());
            require_correct((reported / expected - 1.0).abs() <= MAX_STANDARD_ERROR_ERROR, || {
                format!(
                    "the standard error of {} is {reported:e}, and the reference is {expected:e}",
                    parameter.name
                )
            })
        })
    }

    /// Along a column of the covariance over its standard error, the slope is that parameter's Newton step in
    /// standard errors, and the curvature is 1 plus the relative error of its variance.
    fn verify_covariance_column(&self, index: usize) -> Result<(), Finding> {
        let parameter = &self.fit.parameters[index];
        let (Some(covariance), Some(standard_error)) = (&self.fit.covariance, parameter.se) else {
            return require_correct(false, || "a smooth maximum lacks a covariance".into());
        };
        let direction: Direction =
            covariance[index].iter().map(|&entry| Extended::from(entry) / standard_error).collect();
        let (slope, curvature) = self.compute_derivatives(&direction);
        require_correct(
            slope.abs() <= MAX_ESTIMATE_ERROR && (curvature.sqrt() - 1.0).abs() <= MAX_STANDARD_ERROR_ERROR,
            || {
                format!(
                    "along the covariance of {}, the slope is {slope:.3e} and the curvature is {curvature}",
                    parameter.name
                )
            },
        )
    }
}
