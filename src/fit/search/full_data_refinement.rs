//! From a subsample's maximum to that of all rows, in as few passes as possible.
//!
//! Gradients of all rows, preconditioned by the subsample's Hessian, lead so close that one Hessian
//! of all rows usually finishes the fit.

use super::restart::resume_with_repair;
use crate::fit::problem::Problem;
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::solvers::{
    FinalStepBound, SolverOptions, WarmStart, is_single_precision_sufficient, run_chord_steps, run_warm_start,
};
use crate::objective::{DerivativeOrder, Subsample};

/// Where passes are cheap, gradients stop at this decrement for each row, and Newton's method finishes.
const CHEAP_TARGET_DECREMENT_PER_ROW: f64 = 1e-10;
const ITERATION_LIMIT: usize = 200;

/// `sample` is the largest subsample, and `proposal` a result on it or on a smaller one.
pub(super) fn refine_on_all_rows(
    problem: &Problem,
    sample: &Problem,
    given: &[Option<f64>],
    proposal: &SolverResult,
) -> SolverResult {
    let cost = problem.get_pass_cost();
    let problem = &match cost.is_costly()
        && is_single_precision_sufficient(&proposal.iterate, proposal.factorization.as_ref())
    {
        true => problem.with_single_precision_hessian(),
        false => problem.clone(),
    };
    let approached =
        approach_by_gradients(problem, sample, proposal).map(|result| result.with_history(proposal));
    let options = SolverOptions::WARM.with_iteration_limit(ITERATION_LIMIT);
    resume_with_repair(problem, given, approached.as_ref().unwrap_or(proposal), options)
}

fn approach_by_gradients(
    problem: &Problem,
    sample: &Problem,
    proposal: &SolverResult,
) -> Option<SolverResult> {
    let has_smooth_rows =
        !problem.get_properties().has_nonsmooth_rows && !problem.get_properties().is_least_squares;
    if matches!(proposal.termination, TerminationReason::ActiveSetMaximum(_))
        && has_smooth_rows
        && problem.get_pass_cost().is_costly()
    {
        return Some(run_chord_steps(
            problem,
            &proposal.point,
            sample.compute_derivatives(&proposal.point, DerivativeOrder::Hessian).hessian,
        ));
    }
    let is_smooth =
        proposal.termination == TerminationReason::LocalMaximum && !problem.get_properties().is_least_squares;
    let preconditioner = proposal.factorization.as_ref().filter(|_| is_smooth)?;
    let cost = problem.get_pass_cost();
    let bound = FinalStepBound::for_problem(problem).filter(|_| cost.is_costly());
    let compute_target = |step: &[f64], decrement: f64| match bound {
        Some(bound) => {
            decrement / bound.compute_length_ratio(problem, &proposal.iterate, step, decrement).powi(2) / 2.0
        }
        None => CHEAP_TARGET_DECREMENT_PER_ROW * cost.size.visited_row_count as f64,
    };
    let stride = if sample.get_row_weight() > 6.0 { 4 } else { 2 };
    let renew_preconditioner = |coordinates: &[f64]| {
        let larger_sample =
            problem.with_single_precision_hessian().create_subsample(Subsample::Blocks { stride })?;
        larger_sample.compute_iterate(coordinates, DerivativeOrder::Hessian)?.information.factorize_exactly()
    };
    let sample_row_count = proposal.iterate.source?.row_count as f64;
    let settings = WarmStart {
        preconditioner,
        contraction: 2.0 * problem.get_dimension() as f64 / sample_row_count,
        compute_target: &compute_target,
        renew_preconditioner: &renew_preconditioner,
        renewal_cost: cost.compute_hessian_cost() / stride as f64,
    };
    run_warm_start(problem, &problem.compute_coordinates(&proposal.point), settings)
}
