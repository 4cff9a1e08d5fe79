//! The update rules that a derivation prints, and stochastic ascent with an adaptive rate.

use fastrand::Rng;

use super::lbfgs::create_preconditioner;
use crate::fit::problem::Problem;
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::tolerances::STOCHASTIC_DECREMENT;
use crate::objective::{DerivativeOrder, RowScores};

/// θ ← θ − α∇J on all rows or, with a `seed` for their order, θ ← θ + α∇ℓᵢ row by row.
pub(crate) fn run_fixed_rate_ascent(
    problem: &Problem,
    scores: &dyn RowScores,
    mut theta: Vec<f64>,
    learning_rate: f64,
    seed: Option<u64>,
    epoch_count: usize,
) -> SolverResult {
    let mut rows: Vec<usize> = (0..problem.objective.get_pass_size().total_row_count).collect();
    let (mut random, total_weight) = (seed.map(Rng::with_seed), scores.get_total_weight());
    let mut result =
        SolverResult::from_point(theta.clone(), f64::NEG_INFINITY, TerminationReason::FirstOrderStop);
    for epoch in 0..=epoch_count {
        let current = problem.compute_derivatives(&theta, DerivativeOrder::Gradient);
        if !current.is_finite() || !problem.is_feasible(&theta) {
            result.termination = if epoch == 0 {
                TerminationReason::UndefinedStart
            } else {
                TerminationReason::InfeasibleStep
            };
            break;
        }
        problem.record_iteration(&theta, current.value, &mut result.trace);
        let is_unchanged = epoch > 0 && theta == result.point;
        (result.point, result.value, result.iteration_count) = (theta.clone(), current.value, epoch);
        match &mut random {
            _ if is_unchanged || epoch == epoch_count => break,
            None => {
                for index in problem.list_moving_indices() {
                    theta[index] += learning_rate * current.gradient[index] / total_weight;
                }
            }
            Some(random) => {
                random.shuffle(&mut rows);
                scores.visit_rows(&rows, &mut theta, &mut |theta, gradient| {
                    for &(index, derivative) in gradient.iter().filter(|&&(index, _)| !problem.is_held[index])
                    {
                        theta[index] += learning_rate * derivative;
                    }
                });
            }
        }
    }
    result
}

/// Row-by-row ascent, preconditioned once in each epoch, with a rate that decreases near the maximum.
/// An epoch ends at its last point or at the average of its path, whichever is higher.
pub(crate) fn run_stochastic_ascent(
    problem: &Problem,
    scores: &dyn RowScores,
    start: &[f64],
    seed: u64,
    epoch_count: usize,
) -> Option<SolverResult> {
    let dimension = problem.get_dimension();
    let mut current = problem.compute_iterate(start, DerivativeOrder::Hessian)?;
    let mut rows: Vec<usize> = (0..problem.objective.get_pass_size().total_row_count).collect();
    let (mut random, mut trace) = (Rng::with_seed(seed), vec![]);
    let (mut max_rate, mut iteration_count) = (1.0, 0);
    problem.record_iteration(&current.transformed.point, current.value, &mut trace);
    while iteration_count < epoch_count
        && let Some(preconditioner) = create_preconditioner(&current)
        && let decrement = preconditioner.compute_decrement(&current.gradient)
        && decrement >= STOCHASTIC_DECREMENT
    {
        let mut covariance = preconditioner.compute_inverse(true);
        current.transformed.push_forward(&mut covariance);
        let covariance = covariance.to_dense();
        let (mut theta, mut path_sum) = (current.transformed.point.clone(), vec![0.0; dimension]);
        random.shuffle(&mut rows);
        // An epoch at rate α leaves a decrement of about α³ for each parameter.
        let rate = f64::min(max_rate, (decrement / dimension as f64).cbrt() / 2.0);
        scores.visit_rows(&rows, &mut theta, &mut |theta, gradient| {
            path_sum.iter_mut().zip(&*theta).for_each(|(sum, value)| *sum += value);
            for &(index, derivative) in gradient {
                let column = &covariance.as_slice()[index * dimension..];
                theta.iter_mut().zip(column).for_each(|(value, entry)| *value += rate * derivative * entry);
            }
        });
        // The average has no row-to-row noise, and lags the maximum by the net movement over the rate.
        let mut averaged = theta.clone();
        for index in problem.list_moving_indices() {
            averaged[index] = path_sum[index] / rows.len() as f64
                + (theta[index] - current.transformed.point[index]) / rate;
        }
        let candidates = [theta, averaged].map(|point| {
            problem.compute_iterate(&problem.compute_coordinates(&point), DerivativeOrder::Hessian)
        });
        let improved = candidates.into_iter().flatten().filter(|next| next.value > current.value);
        match improved.max_by(|a, b| a.value.total_cmp(&b.value)) {
            Some(next) => (current, max_rate) = (next, (1.25 * rate).min(1.0)),
            None => max_rate = rate / 2.0,
        }
        iteration_count += 1;
        problem.record_iteration(&current.transformed.point, current.value, &mut trace);
        problem.monitor.check_failure().ok()?;
    }
    let result =
        SolverResult::from_point(current.transformed.point, current.value, TerminationReason::FirstOrderStop);
    Some(SolverResult { iteration_count, trace, ..result })
}
