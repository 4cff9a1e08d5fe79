//! Checks a solver's own reason for stopping, and corrects it or continues the run.

use super::curvature::{CurvatureProbe, ProbeOutcome};
use super::degeneracy::compute_limit;
use super::edges::classify_adjacent_edge;
use super::profile_diagnostics::{ProfileFinding, diagnose_profile};
use crate::fit::problem::Problem;
use crate::fit::result::{DivergenceDirection, SolverResult, TerminationReason};
use crate::fit::solvers::{
    FinalStepBound, SolverOptions, continue_from_result, estimate_function_noise,
    is_single_precision_sufficient, maximize_from_vertex, maximize_locally, measure_step,
};
use crate::fit::tolerances::*;
use crate::objective::{Precision, SchurFactorization};

/// How often a run may be continued before it counts as unfinished.
const MAX_CONTINUATION_COUNT: usize = 5;
/// Every step is followed by a pass.
const EXACT_OPTIONS: SolverOptions = SolverOptions { omits_final_pass: false, ..SolverOptions::DEFAULT };

enum Finding {
    Confirmed,
    /// An isolated maximum whose Hessian does not describe the objective.
    ConfirmedWithoutCurvature,
    Reclassified(TerminationReason),
    Replaced(Box<SolverResult>),
    /// The derivatives are too inexact to judge by.
    NeedsExactDerivatives,
    /// A run from a higher point, which has yet to be judged.
    Continued(Box<SolverResult>),
}

pub(super) fn validate_result(problem: &Problem, mut result: SolverResult) -> SolverResult {
    let mut is_exact = false;
    for _ in 0..=MAX_CONTINUATION_COUNT {
        match examine_result(problem, &result, is_exact) {
            Finding::Confirmed => return result,
            Finding::ConfirmedWithoutCurvature => {
                return result.with_termination(TerminationReason::LocalMaximum);
            }
            Finding::Reclassified(termination) => return result.with_termination(termination),
            Finding::Replaced(other) => return other.with_history(&result),
            Finding::NeedsExactDerivatives => result = continue_from_result(problem, &result, EXACT_OPTIONS),
            Finding::Continued(next) => result = next.with_history(&result),
        }
        is_exact = true;
    }
    result.with_termination(TerminationReason::IterationLimit)
}

/// `is_exact` says that a pass over all rows, in at least double precision, followed the last step.
fn examine_result(problem: &Problem, result: &SolverResult, is_exact: bool) -> Finding {
    let (iterate, factorization) = (&result.iterate, result.factorization.as_ref());
    let is_inexact = iterate.source.is_some_and(|source| {
        let is_single = source.precision == Precision::SingleHessian;
        source.is_subsample() || (is_single && !is_single_precision_sufficient(iterate, factorization))
    });
    match (&result.termination, factorization) {
        (TerminationReason::UndefinedStart | TerminationReason::Pole(_), _) => Finding::Confirmed,
        _ if is_inexact && !is_exact && !result.is_divergent() => Finding::NeedsExactDerivatives,
        (TerminationReason::LocalMaximum, Some(factorization)) => {
            examine_smooth_maximum(problem, result, factorization, is_exact)
        }
        (TerminationReason::ActiveSetMaximum(_), _) => examine_active_set_maximum(problem, result),
        _ => examine_irregular_result(problem, result),
    }
}

fn examine_smooth_maximum(
    problem: &Problem,
    result: &SolverResult,
    factorization: &SchurFactorization,
    is_exact: bool,
) -> Finding {
    let iterate = &result.iterate;
    let step = factorization.solve_system(&iterate.gradient);
    let decrement = crate::objective::dot_product(&step, &iterate.gradient);
    if decrement > MAX_FINAL_DECREMENT {
        return examine_irregular_result(
            problem,
            &result.clone().with_termination(TerminationReason::LineSearchFailure),
        );
    }
    let omitted_bound =
        FinalStepBound::for_problem(problem).filter(|_| !is_exact && decrement > ROUNDING_DECREMENT);
    if omitted_bound.is_some_and(|bound| bound.compute_length_ratio(problem, iterate, &step, decrement) > 1.0)
    {
        return Finding::NeedsExactDerivatives;
    }
    // A solver that stops short of the maximum without omitting a pass has met rounding or overflow.
    let is_stalled = omitted_bound.is_none()
        && decrement > MAX_GRADIENT_ROUNDING.powi(2) + compute_resolution_decrement(result);
    if is_stalled && problem.with_extended_precision().is_some() {
        return Finding::Reclassified(TerminationReason::PrecisionLoss);
    }
    if is_proved_maximum(problem, result, factorization, &step) {
        return Finding::Confirmed;
    }
    let probe = CurvatureProbe::new(problem, iterate, factorization);
    let hessian_change_rate = probe.probe_jointly();
    if omitted_bound.is_some()
        && hessian_change_rate.is_none_or(|rate| rate * decrement.sqrt() > MAX_FINAL_HESSIAN_CHANGE)
    {
        return Finding::NeedsExactDerivatives;
    }
    let has_digits = factorization.min_pivot > MIN_VERIFIED_PIVOT;
    if has_digits
        && (hessian_change_rate.is_some() || probe.probe_each_direction(1.0) == ProbeOutcome::Quadratic)
    {
        return Finding::Confirmed;
    }
    if let Some(pole @ TerminationReason::Pole(_)) = classify_adjacent_edge(problem, result) {
        return Finding::Reclassified(pole);
    }
    let noise = estimate_function_noise(problem, result);
    if noise > MAX_FUNCTION_NOISE {
        return Finding::Reclassified(TerminationReason::PrecisionLoss);
    }
    let is_locally_quadratic = || {
        let mut lengths = SHORT_PROBE_LENGTHS
            .into_iter()
            .filter(|length| length * length / 2.0 > MIN_PROBE_NOISE_RATIO * noise);
        lengths.any(|length| probe.probe_each_direction(length) == ProbeOutcome::Quadratic)
    };
    match diagnose_profile(problem, result, noise, None) {
        ProfileFinding::Isolated | ProfileFinding::Inconclusive if has_digits && is_locally_quadratic() => {
            Finding::Confirmed
        }
        ProfileFinding::Isolated if !has_digits => Finding::Reclassified(TerminationReason::PrecisionLoss),
        ProfileFinding::Isolated if noise < MAX_VALUE_ROUNDING => confirm_without_curvature(problem),
        ProfileFinding::Isolated | ProfileFinding::Inconclusive => {
            Finding::Reclassified(TerminationReason::UnconfirmedCurvature)
        }
        ProfileFinding::Replaced(other) => Finding::Replaced(other),
        ProfileFinding::Higher(start) => {
            Finding::Continued(Box::new(maximize_locally(problem, &start, EXACT_OPTIONS)))
        }
    }
}

/// The decrement that rounding the parameters to `f64` can leave.
fn compute_resolution_decrement(result: &SolverResult) -> f64 {
    let iterate = &result.iterate;
    let moving = (0..result.point.len()).filter(|&index| iterate.transformed.is_moving(index));
    moving
        .map(|index| iterate.get_curvature(index) * (4.0 * f64::EPSILON * iterate.coordinates[index]).powi(2))
        .sum()
}

/// A Hessian that fails to describe an isolated maximum is more often rounding error than truly singular,
/// so the maximum is accepted only in the highest precision.
fn confirm_without_curvature(problem: &Problem) -> Finding {
    match problem.with_extended_precision() {
        Some(_) => Finding::Reclassified(TerminationReason::PrecisionLoss),
        None => Finding::ConfirmedWithoutCurvature,
    }
}

/// Whether the objective is unimodal, and the Newton `step` shows a maximum and not a flattening slope.
fn is_proved_maximum(
    problem: &Problem,
    result: &SolverResult,
    factorization: &SchurFactorization,
    step: &[f64],
) -> bool {
    problem.get_properties().is_unimodal
        && factorization.min_pivot > WELL_CONDITIONED_PIVOT
        && measure_step(problem, &result.iterate, step).get_max_term() < MAX_STATIONARY_STEP
}

/// The last quadratic program has checked the optimality conditions on all rows. What remains is to rule
/// out a pole, and a flat or rising direction among the parameters that no active term holds.
fn examine_active_set_maximum(problem: &Problem, result: &SolverResult) -> Finding {
    let properties = problem.get_properties();
    if properties.has_nonsmooth_rows
        && !properties.is_unimodal
        && let Some(pole @ TerminationReason::Pole(_)) = classify_adjacent_edge(problem, result)
    {
        return Finding::Reclassified(pole);
    }
    let Some(factorization) = &result.factorization else { return Finding::Confirmed };
    if is_proved_maximum(
        problem,
        result,
        factorization,
        &factorization.solve_system(&result.iterate.gradient),
    ) {
        return Finding::Confirmed;
    }
    let probe = CurvatureProbe::new(problem, &result.iterate, factorization);
    match probe.probe_each_direction(1.0) {
        ProbeOutcome::Higher(point) => {
            Finding::Continued(Box::new(maximize_from_vertex(problem, point, EXACT_OPTIONS)))
        }
        ProbeOutcome::Flat(mut direction) => {
            direction
                .retain(|&(index, sign)| compute_limit(problem, &result.point, index, sign).is_infinite());
            match direction.is_empty() {
                true => Finding::Confirmed,
                false => Finding::Reclassified(TerminationReason::DivergentCoordinates(direction)),
            }
        }
        ProbeOutcome::Quadratic | ProbeOutcome::NotQuadratic => Finding::Confirmed,
    }
}

/// Any result that does not claim to be a regular maximum.
fn examine_irregular_result(problem: &Problem, result: &SolverResult) -> Finding {
    let termination = match &result.termination {
        TerminationReason::LocalMaximum => TerminationReason::SingularHessian,
        other => other.clone(),
    };
    let direction = match &termination {
        TerminationReason::DivergentCoordinates(direction) | TerminationReason::Unbounded(direction) => {
            Some(direction)
        }
        _ => None,
    };
    if direction.is_none()
        && let Some(edge) = classify_adjacent_edge(problem, result)
    {
        return Finding::Reclassified(edge);
    }
    let is_smooth = !problem.get_properties().has_kinks && result.iterate.has_transformed_hessian();
    if !is_smooth || problem.list_moving_indices().next().is_none() {
        return Finding::Reclassified(termination);
    }
    let noise = estimate_function_noise(problem, result);
    let is_on_bound = direction.is_some_and(|direction| is_at_bound_resolution(problem, result, direction));
    if noise > MAX_FUNCTION_NOISE && !is_on_bound {
        return Finding::Reclassified(TerminationReason::PrecisionLoss);
    }
    // A coordinate that diverges towards 0 is only leaving a plateau, and may yet reach a maximum.
    let is_outward = |&(index, sign): &(usize, f64)| sign * result.iterate.coordinates[index] > 0.0;
    let is_evident = |direction: &DivergenceDirection| {
        let cost = problem.get_pass_cost();
        let is_cheap_to_doubt = cost.is_tiny() || (!problem.get_properties().is_unimodal && !cost.is_large());
        !result.is_divergent() || is_on_bound || (direction.iter().any(is_outward) && !is_cheap_to_doubt)
    };
    if direction.is_some_and(is_evident) {
        return Finding::Confirmed;
    }
    let profiled_index = direction.and_then(|direction| {
        let bounded = direction.iter().find(|&&(index, _)| problem.is_bounded(index));
        Some(bounded.or(direction.first())?.0)
    });
    match diagnose_profile(problem, result, noise, profiled_index) {
        ProfileFinding::Higher(start) => {
            Finding::Continued(Box::new(maximize_locally(problem, &start, EXACT_OPTIONS)))
        }
        ProfileFinding::Replaced(other)
            if direction.is_none_or(|direction| !direction.iter().any(is_outward)) =>
        {
            Finding::Replaced(other)
        }
        // The Hessian is singular to working precision, but the profile is not flat.
        ProfileFinding::Isolated if direction.is_none() => {
            Finding::Reclassified(TerminationReason::PrecisionLoss)
        }
        // Newton's steps shrink only slowly towards a maximum whose Hessian is singular.
        ProfileFinding::Isolated if noise < MAX_VALUE_ROUNDING => confirm_without_curvature(problem),
        _ => Finding::Reclassified(termination),
    }
}

/// Whether a diverging parameter is so near its bound that its last digits decide the objective.
fn is_at_bound_resolution(problem: &Problem, result: &SolverResult, direction: &DivergenceDirection) -> bool {
    direction.iter().any(|&(index, _)| {
        problem.is_bounded(index)
            && result.iterate.transformed.jacobian_diagonal[index].abs() < 1e-9 * result.point[index].abs()
    })
}
