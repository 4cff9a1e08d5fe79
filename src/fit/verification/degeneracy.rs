//! Names the parameters behind a collapsed scale, a divergent coordinate or a singular Hessian.

use super::diagnosis::Diagnosis;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::result::{DivergenceDirection, SolverResult};
use crate::fit::tolerances::{COLLAPSED_RESOLUTION, MAX_LOG_STEP, RIDGE_SEQUENCE};
use crate::objective::{BoundType, DerivativeOrder};

/// A scale counts as collapsed only beyond this log coordinate.
const MIN_COLLAPSED_LOG: f64 = 10.0;
const INVERSE_ITERATION_COUNT: usize = 6;

/// The limit of the parameter at `index` as its coordinate diverges with `sign`.
pub(super) fn compute_limit(problem: &Problem, point: &[f64], index: usize, sign: f64) -> f64 {
    let is_increasing = (sign > 0.0) != (problem.get_bound_type(index) == BoundType::Upper);
    problem.compute_bound_values(index, point)[usize::from(is_increasing)]
}

/// A scale that has shrunk to the rounding of the data, so that the model fits some rows exactly.
pub(super) fn detect_collapsed_scale(
    problem: &Problem,
    result: &SolverResult,
) -> Option<DivergenceDirection> {
    let is_unresolved = |index: usize| {
        !problem.is_bounded(index)
            && COLLAPSED_RESOLUTION * result.point[index].abs() * result.iterate.get_curvature(index).sqrt()
                > 1.0
    };
    if !result.iterate.has_hessian()
        || !problem
            .list_moving_indices()
            .filter(|&index| result.iterate.transformed.is_moving(index))
            .any(is_unresolved)
    {
        return None;
    }
    let scales =
        problem.list_moving_indices().filter(|&index| problem.get_bound_type(index) == BoundType::Lower);
    let coordinates = problem.compute_coordinates(&result.point);
    let index = scales.max_by(|&a, &b| coordinates[a].abs().total_cmp(&coordinates[b].abs()))?;
    (coordinates[index].abs() > MIN_COLLAPSED_LOG).then(|| vec![(index, coordinates[index].signum())])
}

/// Whether the scale that all rows share has collapsed.
pub(super) fn fits_every_row(problem: &Problem, result: &SolverResult) -> bool {
    detect_collapsed_scale(problem, result)
        .is_some_and(|direction| problem.get_properties().outer_indices.contains(&direction[0].0))
}

/// The objective at a `result` that fits every row, with its scale restored to a size that the other
/// parameters resolve. Below that size a formula can appear to fit exactly by rounding away the data.
pub(super) fn compute_resolved_value(problem: &Problem, result: &SolverResult) -> f64 {
    let mut current = result.clone();
    while let Some(&[(index, sign)]) = detect_collapsed_scale(problem, &current).as_deref() {
        let mut coordinates = problem.compute_coordinates(&current.point);
        coordinates[index] -= sign * MAX_LOG_STEP;
        let Some(iterate) = problem.compute_iterate(&coordinates, DerivativeOrder::Hessian) else { break };
        current = SolverResult::from_iterate(iterate, current.termination);
    }
    current.value
}

/// The parameters that the objective ignores or, if there are none, those that move along its flat direction.
pub(super) fn diagnose_flat_direction(problem: &Problem, result: &SolverResult) -> Diagnosis {
    let iterate = &result.iterate;
    let is_unused =
        |&index: &usize| iterate.get_curvature(index) <= if problem.is_bounded(index) { 1e-9 } else { 0.0 };
    let unused: Vec<usize> = problem.list_moving_indices().filter(is_unused).collect();
    if !unused.is_empty() {
        return Diagnosis::UnusedParameters(unused);
    }
    let step = find_flattest_direction(problem, iterate);
    let step =
        if iterate.transformed.is_identity { step } else { iterate.transformed.push_forward_step(&step) };
    let declared = problem.objective.get_basis().to_declared(&step);
    let is_involved =
        |&index: &usize| declared[index] != 0.0 && declared[index].abs() > 1e-6 * step[index].abs();
    match problem.list_moving_indices().filter(is_involved).collect::<Vec<usize>>() {
        indices if indices.len() == 1 => Diagnosis::UnusedParameters(indices),
        indices => Diagnosis::FlatDirections(vec![
            indices.into_iter().map(|index| (index, declared[index])).collect(),
        ]),
    }
}

/// The direction of least curvature, by inverse iteration, with negligible entries set to 0.
fn find_flattest_direction(problem: &Problem, iterate: &Iterate) -> Vec<f64> {
    let compute_scale =
        |index: usize| Some(iterate.get_curvature(index).sqrt()).filter(|&scale| scale > 0.0).unwrap_or(1.0);
    let scales: Vec<f64> = (0..problem.get_dimension()).map(compute_scale).collect();
    let factorization = RIDGE_SEQUENCE
        .into_iter()
        .find_map(|ridge| iterate.information.factorize_shifted(|index| ridge * scales[index].powi(2)));
    let apply_scales =
        |vector: &[f64]| vector.iter().zip(&scales).map(|(entry, scale)| entry * scale).collect::<Vec<f64>>();
    let mut random = fastrand::Rng::with_seed(3);
    let mut scaled: Vec<f64> =
        problem.is_held.iter().map(|&is_held| if is_held { 0.0 } else { 0.5 + random.f64() }).collect();
    for factorization in std::iter::repeat_n(factorization.iter(), INVERSE_ITERATION_COUNT).flatten() {
        scaled = apply_scales(&factorization.solve_system(&apply_scales(&scaled)));
        let max_entry = scaled.iter().fold(0.0, |maximum: f64, entry| maximum.max(entry.abs()));
        scaled.iter_mut().for_each(|entry| *entry /= max_entry);
    }
    scaled
        .iter()
        .zip(&scales)
        .map(|(entry, scale)| if entry.abs() > 1e-4 { entry / scale } else { 0.0 })
        .collect()
}
