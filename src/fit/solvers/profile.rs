//! Follows the profile of one coordinate: the maximum over the others at each of its values.
//!
//! Steps are taken in *log coordinates*, in which an unbounded coordinate is the inverse hyperbolic
//! sine of its value over a unit. Power laws between diverging parameters are then straight lines.

use super::options::SolverOptions;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::result::SolverResult;
use crate::fit::tolerances::RIDGE_SEQUENCE;
use crate::objective::SchurFactorization;

pub(crate) struct ProfileTracer<'p, 'a> {
    problem: &'p Problem<'a>,
    /// With the profiled coordinate held.
    held_problem: Problem<'a>,
    pub profiled_index: usize,
    /// An unbounded coordinate moves logarithmically beyond this distance from 0.
    pub units: Vec<f64>,
    /// The derivative of each log coordinate with respect to the profiled one, at the origin.
    tangent: Vec<f64>,
    /// The standard error of the profiled log coordinate.
    pub standard_error: f64,
}

impl<'p, 'a> ProfileTracer<'p, 'a> {
    /// Profiles `index`, or the least certain coordinate if that is `None`. `origin` needs a Hessian.
    pub fn new(problem: &'p Problem<'a>, origin: &Iterate, index: Option<usize>) -> Self {
        let coordinates = &origin.coordinates;
        let compute_unit = |index: usize| {
            let width = origin.get_curvature(index).sqrt().recip();
            [width.min(coordinates[index].abs()), width]
                .into_iter()
                .find(|unit| unit.is_normal())
                .unwrap_or(1.0)
        };
        let units: Vec<f64> = (0..coordinates.len()).map(compute_unit).collect();
        let mut information = origin.information.clone();
        for index in (0..coordinates.len()).filter(|&index| !problem.is_bounded(index)) {
            information.scale_index(index, coordinates[index].hypot(units[index]));
        }
        let factorization: Option<SchurFactorization> =
            [0.0].into_iter().chain(RIDGE_SEQUENCE).find_map(|ridge| {
                information
                    .factorize_shifted(|index| ridge * (information.get_entry(index, index).abs() + 1e-3))
            });
        let covariance = factorization.as_ref().map(|factorization| factorization.compute_inverse(false));
        let get_variance =
            |index: usize| covariance.as_ref().map_or(1.0, |matrix| matrix.get_entry(index, index));
        // The log of a coefficient near 0 is always uncertain, so a bounded parameter takes priority.
        let get_priority =
            |index: usize| get_variance(index) * if problem.is_bounded(index) { 1.0 } else { 0.01 };
        let profiled_index = index
            .or_else(|| {
                problem.list_moving_indices().max_by(|&a, &b| get_priority(a).total_cmp(&get_priority(b)))
            })
            .expect("a profile has a moving coordinate");
        let axis: Vec<f64> = (0..coordinates.len()).map(|index| f64::from(index == profiled_index)).collect();
        let column =
            factorization.map_or_else(|| axis.clone(), |factorization| factorization.solve_system(&axis));
        let mut held_problem = problem.clone();
        held_problem.is_held[profiled_index] = true;
        let tangent = column.iter().map(|entry| entry / column[profiled_index]).collect();
        let standard_error = get_variance(profiled_index).sqrt();
        ProfileTracer { problem, held_problem, profiled_index, units, tangent, standard_error }
    }

    /// The profile at the profiled coordinate's value in `start`, with its coordinates. `None` where
    /// the objective is undefined or unbounded.
    pub fn solve_profile_point(
        &self,
        start: &[f64],
        options: SolverOptions,
    ) -> Option<(Vec<f64>, SolverResult)> {
        let result = super::maximize_locally(&self.held_problem, start, options);
        if !result.value.is_finite() || result.is_unbounded() {
            return None;
        }
        let coordinates = match result.iterate.has_transformed_hessian() {
            true => result.iterate.coordinates.clone(),
            false => self.problem.compute_coordinates(&result.point),
        };
        Some((coordinates, result))
    }

    /// A start for the profile point that is `step` beyond `last`, in log coordinates. It is the best
    /// of extrapolating linearly in log coordinates, linearly in the coordinates, and not at all.
    pub fn predict_next_point(&self, previous: Option<&[f64]>, last: &[f64], step: f64) -> Vec<f64> {
        let profiled = self.profiled_index;
        let last_logs = self.to_log_coordinates(last);
        let previous_logs = match previous {
            Some(previous) => self.to_log_coordinates(previous),
            None => {
                last_logs.iter().zip(&self.tangent).map(|(log, derivative)| log - 1e-4 * derivative).collect()
            }
        };
        let mut constant = last.to_vec();
        constant[profiled] = self.invert_log_coordinate(profiled, last_logs[profiled] + step);
        let log_ratio = step / (last_logs[profiled] - previous_logs[profiled]);
        let extrapolate_log = |index: usize| {
            self.invert_log_coordinate(
                index,
                last_logs[index] + log_ratio * (last_logs[index] - previous_logs[index]),
            )
        };
        let compute_last_step =
            |index: usize| last[index] - self.invert_log_coordinate(index, previous_logs[index]);
        let ratio = (constant[profiled] - last[profiled]) / compute_last_step(profiled);
        let log_linear = (0..last.len()).map(extrapolate_log).collect();
        let linear = (0..last.len()).map(|index| last[index] + ratio * compute_last_step(index)).collect();
        let candidates =
            [log_linear, linear, constant].map(|start: Vec<f64>| (self.problem.compute_value(&start), start));
        candidates.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three candidates").1
    }

    pub fn to_log_coordinates(&self, coordinates: &[f64]) -> Vec<f64> {
        let convert = |(index, &coordinate): (usize, &f64)| match self.problem.is_bounded(index) {
            true => coordinate,
            false => (coordinate / self.units[index]).asinh(),
        };
        coordinates.iter().enumerate().map(convert).collect()
    }

    fn invert_log_coordinate(&self, index: usize, log: f64) -> f64 {
        if self.problem.is_bounded(index) { log } else { self.units[index] * log.sinh() }
    }
}

/// The objective's deviation from a straight line over steps far too short for its curvature to show.
/// The steps are uneven, because even ones can all round in the same way.
pub(crate) fn estimate_function_noise(problem: &Problem, result: &SolverResult) -> f64 {
    let (iterate, mut random) = (&result.iterate, fastrand::Rng::with_seed(4));
    let mut step = vec![0.0; problem.get_dimension()];
    for index in problem.list_moving_indices().filter(|_| iterate.has_hessian()) {
        let width = iterate.transformed.jacobian_diagonal[index].abs() / iterate.get_curvature(index).sqrt();
        let size = result.point[index].abs();
        step[index] = (1.0 + random.f64()) * (1e-10 * size).min(1e-7 * width).max(2.0 * f64::EPSILON * size);
    }
    let compute_value = |step_length: f64| {
        let point: Vec<f64> =
            result.point.iter().zip(&step).map(|(value, step)| value + step_length * step).collect();
        problem.compute_value_at_point(&point)
    };
    let (first, last) = (compute_value(-3.0), compute_value(3.0));
    let deviations = [-2.43, -1.71, -0.59, 0.0, 0.83, 1.37, 2.29].map(|step_length| {
        (compute_value(step_length) - first - (step_length + 3.0) / 6.0 * (last - first)).abs()
    });
    match deviations.iter().any(|deviation| deviation.is_nan()) {
        true => f64::INFINITY,
        false => deviations.into_iter().fold(4.0 * f64::EPSILON * result.value.abs(), f64::max),
    }
}
