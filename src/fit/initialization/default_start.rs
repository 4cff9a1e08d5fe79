//! The start that needs no knowledge of the data.

use crate::fit::problem::Problem;
use crate::objective::{BoundType, Subsample};

/// The coordinates of the `given` values, and elsewhere of 0, of a unit distance from one bound, or of
/// the midpoint of two.
pub(crate) fn compute_default_start(problem: &Problem, given: &[Option<f64>]) -> Vec<f64> {
    let mut point = vec![0.0; problem.get_dimension()];
    for index in 0..point.len() {
        let [lower, upper] = problem.compute_bound_values(index, &point);
        point[index] =
            problem.fixed_values[index].or(given[index]).unwrap_or(match problem.get_bound_type(index) {
                BoundType::Unbounded => 0.0,
                BoundType::Lower => lower + 1f64.max(1e-8 * lower.abs()),
                BoundType::Upper => upper - 1f64.max(1e-8 * upper.abs()),
                BoundType::Interval => lower.midpoint(upper),
            });
        if (lower..=upper).contains(&point[index]) {
            continue;
        }
        // The given value violates a bound that depends on a parameter with no given value: move that one.
        for bound in problem.objective.compute_bounds(index, &point) {
            let is_movable =
                |&&(source, _): &&(usize, f64)| given[source].is_none() && !problem.is_held[source];
            if let Some(&(source, derivative)) = bound.gradient.iter().find(is_movable) {
                let distance = point[index] - bound.value;
                point[source] +=
                    (distance + distance.signum() * point[index].abs().clamp(1e-3, 2.0) / 2.0) / derivative;
            }
        }
    }
    compute_finite_coordinates(problem, &point)
}

/// The coordinates of `point`, with 0 for each parameter that is outside its bounds.
pub(crate) fn compute_finite_coordinates(problem: &Problem, point: &[f64]) -> Vec<f64> {
    problem
        .compute_coordinates(point)
        .into_iter()
        .map(|coordinate| if coordinate.is_nan() { 0.0 } else { coordinate })
        .collect()
}

/// The `given` values, with each other intercept near its maximum on a subsample when the rest are at
/// their defaults. Where events are rare or counts large, these few values save several Hessians.
pub(crate) fn fill_intercepts(problem: &Problem, given: &[Option<f64>]) -> Vec<Option<f64>> {
    const MAX_STEP_COUNT: usize = 12;
    const SAMPLE_ROW_COUNT: usize = 1_024;
    let mut filled = given.to_vec();
    let stride = (problem.objective.get_pass_size().row_count / SAMPLE_ROW_COUNT).max(1);
    let Some(sample) = problem.create_subsample(Subsample::Blocks { stride }) else { return filled };
    let mut start = compute_default_start(problem, given);
    let intercepts = problem.get_properties().intercept_indices.iter();
    for &index in intercepts.filter(|&&index| given[index].is_none() && !problem.is_held[index]) {
        let compute_value = |intercept: f64| {
            sample.compute_value(&[&start[..index], &[intercept], &start[index + 1..]].concat())
        };
        let (mut center, mut values) = (0.0, [-1.0, 0.0, 1.0].map(compute_value));
        for _ in 0..MAX_STEP_COUNT {
            let [below, middle, above] = values;
            if below > middle {
                (center, values) = (center - 1.0, [compute_value(center - 2.0), below, middle]);
            } else if above > middle {
                (center, values) = (center + 1.0, [middle, above, compute_value(center + 2.0)]);
            } else {
                let vertex = center + (above - below) / (2.0 * (2.0 * middle - above - below));
                filled[index] = vertex.is_finite().then_some(vertex);
                break;
            }
        }
        start[index] = filled[index].unwrap_or(0.0);
    }
    filled
}
