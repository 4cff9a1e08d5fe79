//! Judges proposals on all rows. No other stage can report a maximum.
//!
//! A maximum is reported only if
//! - its gradient vanishes, by derivatives of all rows (`validation`);
//! - the objective is proved unimodal, or decreases as its Hessian predicts (`curvature`), or its
//!   profile decreases on both sides (`profile_diagnostics`);
//! - it is not at a pole (`edges`), and no other proposal shows a higher finite supremum (`selection`);
//! - double and extended precision agree there (`rounding`).

mod curvature;
mod degeneracy;
mod diagnosis;
mod edges;
mod profile_diagnostics;
mod rounding;
mod selection;
mod validation;

use super::problem::Problem;
use super::result::{ActiveConstraints, DivergenceDirection, Proposals, SolverResult, TerminationReason};
use super::solvers::{SolverOptions, maximize_locally};
use super::tolerances::{ABSOLUTE_VALUE_TOLERANCE, DISTINCT_VALUE_DIFFERENCE};
use crate::objective::DerivativeOrder;
use diagnosis::VerifiedMaximum;
pub(super) use diagnosis::{Diagnosis, Verification};
pub(crate) use rounding::evaluate_accurately;

pub(super) fn verify_proposals(problem: &Problem, proposals: Proposals) -> Verification {
    let selection = selection::select_best_result(problem, proposals.results);
    let mut verification = Verification {
        start_count: proposals.start_count,
        other_maxima: selection.other_maxima,
        has_degenerate_edge: selection.has_degenerate_edge,
        ..diagnose_result(problem, selection.best)
    };
    if !rounding::is_rounding_acceptable(problem, &verification) {
        verification.reject_as(Diagnosis::PrecisionLoss);
    }
    verification
}

/// Judges the `result` of a first-order method by its distance from the `reference` maximum. Within
/// `max_distance` standard errors it takes the reference's diagnosis.
pub(super) fn verify_first_order_result(
    problem: &Problem,
    mut result: SolverResult,
    reference: Verification,
    max_distance: f64,
) -> Verification {
    if !reference.get_status().is_success() {
        return Verification { result, ..reference };
    }
    // Near a maximum the shortfall is half the squared distance, but it has few digits when small.
    let mut distance = (2.0 * (reference.result.value - result.value)).max(0.0).sqrt();
    let is_interior =
        reference.result.termination == TerminationReason::LocalMaximum && reference.bound_indices.is_empty();
    if let Some(iterate) = is_interior
        .then(|| {
            problem.compute_iterate(&problem.compute_coordinates(&result.point), DerivativeOrder::Hessian)
        })
        .flatten()
    {
        result.factorization = iterate.information.factorize_exactly();
        if let Some(factorization) = result.factorization.as_ref().filter(|_| distance < 0.05) {
            distance = factorization.compute_decrement(&iterate.gradient).sqrt();
        }
        result.iterate = iterate;
    }
    let is_regular = is_interior && reference.other_maxima.is_empty() && !reference.has_degenerate_edge;
    let mut verification = Verification { result, ..reference };
    if distance > max_distance {
        verification.bound_indices.clear();
        verification.reject_as(Diagnosis::FirstOrderShortfall { distance, is_regular });
    }
    verification
}

/// The diagnosis of a validated result.
fn diagnose_result(problem: &Problem, result: SolverResult) -> Verification {
    let diagnosis = match result.termination.clone() {
        _ if let Some(direction) = degeneracy::detect_collapsed_scale(problem, &result) => {
            Diagnosis::Unbounded {
                limits: compute_limits(problem, &result.point, &direction),
                is_collapsed: true,
            }
        }
        TerminationReason::LocalMaximum => {
            Diagnosis::Maximum(VerifiedMaximum::new(ActiveConstraints::default()))
        }
        TerminationReason::ActiveSetMaximum(active) => Diagnosis::Maximum(VerifiedMaximum::new(active)),
        TerminationReason::DivergentCoordinates(direction) => {
            let limits = compute_limits(problem, &result.point, &direction);
            if limits.iter().all(|(_, limit)| limit.is_finite()) {
                return diagnose_on_bounds(problem, result, &direction);
            }
            Diagnosis::Divergent {
                limits,
                is_perfect_fit: (-ABSOLUTE_VALUE_TOLERANCE..=0.0).contains(&result.value),
            }
        }
        TerminationReason::Unbounded(direction) => Diagnosis::Unbounded {
            limits: compute_limits(problem, &result.point, &direction),
            is_collapsed: false,
        },
        TerminationReason::Pole(edge) => Diagnosis::Pole(edge),
        TerminationReason::UndeclaredEdge(edge) => Diagnosis::UndeclaredEdge(edge),
        TerminationReason::SingularHessian => degeneracy::diagnose_flat_direction(problem, &result),
        TerminationReason::UnconfirmedCurvature => Diagnosis::UnconfirmedCurvature,
        TerminationReason::PrecisionLoss => Diagnosis::PrecisionLoss,
        TerminationReason::InfeasibleStep | TerminationReason::LineSearchFailure => Diagnosis::NotStationary,
        TerminationReason::IterationLimit | TerminationReason::FirstOrderStop => Diagnosis::IterationLimit,
        TerminationReason::UndefinedStart => Diagnosis::UndefinedStart,
    };
    Verification::new(result, diagnosis)
}

/// Coordinates that diverge towards finite bounds end on them, and the others are verified with those held.
fn diagnose_on_bounds(
    problem: &Problem,
    result: SolverResult,
    direction: &DivergenceDirection,
) -> Verification {
    let mut held_problem = problem.clone();
    direction.iter().for_each(|&(index, _)| held_problem.is_held[index] = true);
    let reduced = maximize_locally(&held_problem, &result.iterate.coordinates, SolverOptions::DEFAULT)
        .with_history(&result);
    let mut verification =
        diagnose_result(&held_problem, validation::validate_result(&held_problem, reduced));
    let SolverResult { point, value, .. } = &mut verification.result;
    for &(index, sign) in direction {
        point[index] = degeneracy::compute_limit(problem, point, index, sign);
    }
    // The formula may be undefined on the bound itself, and the value next to it is then its limit.
    let value_on_bounds = problem.compute_value_at_point(point);
    if (-ABSOLUTE_VALUE_TOLERANCE..DISTINCT_VALUE_DIFFERENCE).contains(&(value_on_bounds - *value)) {
        *value = value_on_bounds;
    }
    verification.bound_indices.extend(direction.iter().map(|&(index, _)| index));
    verification
}

/// The limit of each diverging declared parameter.
fn compute_limits(problem: &Problem, point: &[f64], direction: &DivergenceDirection) -> Vec<(usize, f64)> {
    let theta = problem.objective.get_basis().to_declared(point);
    let compute_limit = |&(index, sign): &(usize, f64)| {
        // The basis mixes this coordinate with others, so only the declared value shows the direction.
        let sign = if theta[index] == point[index] { sign } else { theta[index] };
        (index, degeneracy::compute_limit(problem, point, index, sign))
    };
    direction.iter().map(compute_limit).collect()
}
