//! Runs that continue from an earlier result.

use crate::fit::initialization::{SearchRange, StartGenerator, compute_finite_coordinates};
use crate::fit::problem::Problem;
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::solvers::{SolverOptions, continue_from_result, maximize_locally};

/// The other parameters need only be near their best before the held ones are released.
const HELD_PHASE_OPTIONS: SolverOptions =
    SolverOptions { max_iteration_count: 20, decrement_tolerance: 0.1, ..SolverOptions::DEFAULT };

/// Continues from `earlier`, after moving its scalars if the objective is undefined there.
pub(super) fn resume_with_repair(
    problem: &Problem,
    given: &[Option<f64>],
    earlier: &SolverResult,
    options: SolverOptions,
) -> SolverResult {
    let result = continue_from_result(problem, earlier, options);
    if result.termination != TerminationReason::UndefinedStart {
        return result;
    }
    let start =
        StartGenerator::new(problem, given).repair_start(compute_finite_coordinates(problem, &earlier.point));
    maximize_locally(problem, &start, options).with_history(earlier)
}

/// The coordinates of `result`, with each bounded coordinate that it leaves undetermined taken from
/// `fallback`. Such a coordinate has usually diverged, and would not return.
pub(super) fn reset_undetermined_coordinates(
    problem: &Problem,
    result: &SolverResult,
    fallback: &[f64],
) -> Vec<f64> {
    let mut coordinates = compute_finite_coordinates(problem, &result.point);
    let is_transformed = result.iterate.has_transformed_hessian();
    for index in problem.list_moving_indices().filter(|&index| problem.is_bounded(index) && is_transformed) {
        if result.iterate.get_curvature(index) < problem.get_row_weight() {
            coordinates[index] = fallback[index];
        }
    }
    coordinates
}

/// Holds the parameters in `assignments` at their values while the others adapt from `start`, and then
/// releases them. `None` if a value is outside its bounds.
pub(super) fn restart_with_values(
    problem: &Problem,
    start: &[f64],
    assignments: &[(usize, f64)],
    options: SolverOptions,
) -> Option<SolverResult> {
    let (mut held_problem, mut point) = (problem.clone(), problem.compute_point(start));
    for &(index, value) in assignments {
        held_problem.fix_parameter(index, value);
        point[index] = value;
    }
    let start = compute_finite_coordinates(&held_problem, &point);
    held_problem.transform_coordinates(&start)?;
    let no_values = vec![None; start.len()];
    let generator = StartGenerator::new(&held_problem, &no_values);
    let start = match held_problem.compute_value(&start).is_finite() {
        true => start,
        false => generator.repair_start(generator.refine_on_subsample(start, SearchRange::Local)),
    };
    let held_options =
        HELD_PHASE_OPTIONS.with_tolerance(HELD_PHASE_OPTIONS.decrement_tolerance * problem.get_row_weight());
    let adapted = maximize_locally(&held_problem, &start, held_options);
    adapted.value.is_finite().then(|| continue_from_result(problem, &adapted, options))
}
