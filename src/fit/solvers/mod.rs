//! Local optimization from one start. A solver's result is only a proposal.

mod final_step;
mod gradient_descent;
mod lbfgs;
mod newton;
mod options;
mod profile;
mod profile_interval;
mod sqp;
mod variable_projection;

pub(super) use final_step::{FinalStepBound, is_single_precision_sufficient, measure_step};
pub(super) use gradient_descent::{run_fixed_rate_ascent, run_stochastic_ascent};
pub(super) use lbfgs::{WarmStart, run_lbfgs, run_warm_start};
pub(super) use options::SolverOptions;
pub(super) use profile::{ProfileTracer, estimate_function_noise};
pub(crate) use profile_interval::ProfileIntervalSolver;
pub(super) use sqp::run_chord_steps;
pub(super) use variable_projection::{VariableProjection, solve_subsystem};

use super::problem::Problem;
use super::result::{SolverResult, TerminationReason};

/// Runs the solver that the objective's kinks and constraints require, from the coordinates `start`.
pub(super) fn maximize_locally(problem: &Problem, start: &[f64], options: SolverOptions) -> SolverResult {
    if problem.get_properties().has_kinks
        && let Some(transformed) = problem.transform_coordinates(start)
        && problem.satisfies_constraints(&transformed.point)
    {
        return sqp::run_sqp(problem, transformed.point, options);
    }
    let result = newton::run_newton(problem, start, options);
    match result.termination {
        TerminationReason::InfeasibleStep => {
            sqp::run_sqp(problem, result.point.clone(), options).with_history(&result)
        }
        _ => result,
    }
}

/// As `maximize_locally`, from parameters that may lie exactly on a kink or a constraint.
pub(super) fn maximize_from_vertex(
    problem: &Problem,
    point: Vec<f64>,
    options: SolverOptions,
) -> SolverResult {
    let properties = problem.get_properties();
    match properties.has_kinks || properties.has_constraints {
        true => sqp::run_sqp(problem, point, options),
        false => maximize_locally(problem, &problem.compute_coordinates(&point), options),
    }
}

/// Continues from `earlier`, which may come from other rows or another precision.
pub(super) fn continue_from_result(
    problem: &Problem,
    earlier: &SolverResult,
    options: SolverOptions,
) -> SolverResult {
    let result = match problem.get_properties().has_kinks && problem.satisfies_constraints(&earlier.point) {
        true => sqp::run_sqp(problem, earlier.point.clone(), options),
        false => maximize_locally(problem, &problem.compute_coordinates(&earlier.point), options),
    };
    result.with_history(earlier)
}
