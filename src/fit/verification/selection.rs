//! Validates proposals from the highest down, and selects the one to report.

use super::degeneracy::{compute_resolved_value, detect_collapsed_scale, fits_every_row};
use super::validation::validate_result;
use crate::fit::cost_model::MAX_PROFILED_RESULT_COUNT;
use crate::fit::problem::Problem;
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::solvers::estimate_function_noise;
use crate::fit::tolerances::*;

/// A result's value is discounted by this multiple of its noise when results are ordered.
const NOISE_DISCOUNT: f64 = 20.0;

pub(super) struct Selection {
    pub best: SolverResult,
    /// The values of lower local maxima, in decreasing order.
    pub other_maxima: Vec<f64>,
    pub has_degenerate_edge: bool,
}

pub(super) fn select_best_result(problem: &Problem, results: Vec<SolverResult>) -> Selection {
    let (mut validated, remaining) = validate_in_order(problem, results);
    let best = validated.swap_remove(find_best_index(problem, &validated));
    let is_lower_maximum = |other: &&SolverResult| {
        other.is_local_maximum()
            && best.value - other.value > DISTINCT_VALUE_DIFFERENCE + compute_tie_tolerance(&best)
    };
    let mut other_maxima: Vec<f64> =
        validated.iter().chain(&remaining).filter(is_lower_maximum).map(|other| other.value).collect();
    other_maxima.sort_unstable_by(|a, b| b.total_cmp(a));
    other_maxima.dedup_by(|a, b| *b - *a < DISTINCT_VALUE_DIFFERENCE);
    let has_degenerate_edge = validated.iter().any(|other| {
        is_degenerate(problem, other) && !fits_every_row(problem, other) && other.value > best.value
    });
    Selection { best, other_maxima, has_degenerate_edge }
}

/// Validates results until one is stationary. Returns those, and the lower ones that were not examined.
fn validate_in_order(
    problem: &Problem,
    results: Vec<SolverResult>,
) -> (Vec<SolverResult>, Vec<SolverResult>) {
    let maxima = results.iter().filter(|result| result.is_local_maximum());
    let best_maximum = maxima.map(|result| result.value).fold(f64::NEG_INFINITY, f64::max);
    let has_rivals = results.len() > 1;
    // Among runs on one divergent slope, the one with the least rounding error goes first.
    let discount_value = |result: SolverResult| {
        let is_doubtful = has_rivals && result.value > best_maximum && result.value.is_finite();
        let noise =
            if is_doubtful { estimate_function_noise(problem, &result).min(MAX_FUNCTION_NOISE) } else { 0.0 };
        (
            if result.value.is_nan() { f64::NEG_INFINITY } else { result.value - NOISE_DISCOUNT * noise },
            result,
        )
    };
    let mut pending: Vec<(f64, SolverResult)> = results.into_iter().map(discount_value).collect();
    let (mut validated, mut unfinished_count): (Vec<SolverResult>, usize) = (vec![], 0);
    while let Some(highest) = (0..pending.len()).rev().max_by(|&a, &b| pending[a].0.total_cmp(&pending[b].0))
    {
        let min_tied_value = pending[highest].1.value - compute_tie_tolerance(&pending[highest].1);
        let preferred = pending
            .iter()
            .position(|(_, result)| result.is_local_maximum() && result.value >= min_tied_value);
        let result = pending.remove(preferred.unwrap_or(highest)).1;
        let is_repeated =
            |other: &SolverResult| (other.value - result.value).abs() < compute_value_tolerance(result.value);
        let is_unfinished = !result.is_stationary() && !result.is_unbounded();
        if validated.iter().any(is_repeated)
            || (is_unfinished && unfinished_count >= MAX_PROFILED_RESULT_COUNT)
        {
            continue;
        }
        let result = validate_result(problem, result);
        let result = inherit_pole(result, &validated);
        unfinished_count +=
            usize::from(is_unfinished && result.termination != TerminationReason::PrecisionLoss);
        let is_final = result.is_stationary()
            && !is_degenerate(problem, &result)
            && pending.iter().all(|(value, _)| *value <= result.value + SAME_RIDGE_DIFFERENCE);
        validated.push(result);
        if is_final {
            break;
        }
    }
    (validated, pending.into_iter().map(|(_, result)| result).collect())
}

/// Where a density has a pole on an edge, the point of that edge at which the pole sets in is no maximum.
fn inherit_pole(result: SolverResult, validated: &[SolverResult]) -> SolverResult {
    let TerminationReason::ActiveSetMaximum(active) = &result.termination else { return result };
    let is_on_same_edge = |other: &&SolverResult| matches!(&other.termination, TerminationReason::Pole(edge) if !edge.constraints.is_empty() && edge.constraints == active.constraints);
    match validated
        .iter()
        .filter(is_on_same_edge)
        .find(|other| active.bound_indices.is_empty() && other.value > result.value + 1.0)
    {
        Some(pole) => result.with_termination(pole.termination.clone()),
        None => result,
    }
}

/// Whether the objective is unbounded at `result`, so that its value says nothing about regular maxima.
fn is_degenerate(problem: &Problem, result: &SolverResult) -> bool {
    result.is_unbounded() || detect_collapsed_scale(problem, result).is_some()
}

/// A regular maximum is preferred to an unbounded edge, as a mixture's is to its spikes. It is not
/// preferred to a higher point that is not known to lead to such an edge.
fn find_best_index(problem: &Problem, results: &[SolverResult]) -> usize {
    let find_highest = |predicate: &dyn Fn(&SolverResult) -> bool| {
        (0..results.len())
            .rev()
            .filter(|&index| predicate(&results[index]))
            .max_by(|&a, &b| results[a].value.total_cmp(&results[b].value))
    };
    let is_unfinished = |result: &SolverResult| {
        !result.is_stationary()
            && !matches!(
                result.termination,
                TerminationReason::PrecisionLoss | TerminationReason::UndefinedStart
            )
    };

    let degenerate = find_highest(&|result| is_degenerate(problem, result));
    let unfinished = find_highest(&is_unfinished);
    let stationary =
        find_highest(&|result| result.is_stationary() && !is_degenerate(problem, result)).map(|index| {
            let is_exceeded =
                |&other: &usize| results[other].value > results[index].value + DISTINCT_VALUE_DIFFERENCE;
            match degenerate.filter(is_exceeded) {
                Some(_) if results[index].is_local_maximum() => index,
                Some(degenerate) => degenerate,
                None => unfinished.filter(is_exceeded).unwrap_or(index),
            }
        });
    let min_value = stationary.map_or(f64::NEG_INFINITY, |index| results[index].value);
    let exact_fit = find_highest(&|result| {
        fits_every_row(problem, result) && compute_resolved_value(problem, result) >= min_value
    });
    exact_fit
        .or(stationary)
        .or(degenerate)
        .or(unfinished)
        .or_else(|| find_highest(&|_| true))
        .expect("a search has at least one result")
}

/// The difference within which another result has the same value. Where a model fits to the last
/// digits, the resolution of the parameters changes the value of one maximum from run to run.
fn compute_tie_tolerance(result: &SolverResult) -> f64 {
    let iterate = &result.iterate;
    let resolved = (0..iterate.information.get_dimension())
        .map(|index| iterate.get_curvature(index).sqrt() * iterate.coordinates[index].abs());
    (compute_value_tolerance(result.value) + 1e-15 * resolved.sum::<f64>()).min(MAX_FUNCTION_NOISE)
}
