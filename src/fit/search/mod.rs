//! Proposes maxima. Unless the objective is proved unimodal, it runs from several starts and scans
//! for the maxima that starts miss. Subsamples only choose starts: every proposal is a run on all rows.

mod change_points;
mod frequency_scan;
mod full_data_refinement;
mod multistart;
mod principal_period;
mod profile_scan;
mod residual_scan;
mod restart;
mod subsampling;
mod tied_vectors;

use super::cost_model::MAX_CONTINUED_RESULT_COUNT;
use super::initialization::{StartGenerator, compute_default_start};
use super::problem::Problem;
use super::result::{Proposals, SolverResult};
use super::solvers::{SolverOptions, continue_from_result, maximize_from_vertex, maximize_locally};
use super::tolerances::{SAME_RIDGE_DIFFERENCE, compute_value_tolerance};
pub(super) use change_points::{ChangePointNote, cross_jumps, search_change_points};

/// `given` holds the caller's starting values, in the objective's basis.
pub(super) fn propose_maxima(problem: &Problem, given: &[Option<f64>]) -> Proposals {
    let mut proposals = subsampling::search_on_subsamples(problem, given)
        .unwrap_or_else(|| multistart::search_rows(problem, given, &[], 0.0));
    if !problem.get_properties().is_unimodal {
        frequency_scan::scan_frequencies(problem, given, &mut proposals);
    }
    include_given_start(problem, given, &mut proposals);
    principal_period::reduce_to_principal_period(problem, &mut proposals);
    proposals
}

/// Adds a run on all rows from the caller's start, and removes the results that are below that start.
fn include_given_start(problem: &Problem, given: &[Option<f64>], proposals: &mut Proposals) {
    let is_given = |index: usize| given[index].is_some();
    if problem.get_properties().is_unimodal || !problem.list_moving_indices().any(is_given) {
        return;
    }
    let is_complete = problem.list_moving_indices().all(is_given);
    if !is_complete && problem.select_strategy().sample_row_count.is_none() {
        return;
    }
    let start = match is_complete {
        true => compute_default_start(problem, given),
        false => StartGenerator::new(problem, given).create_grid_start(),
    };
    let start_value = problem.compute_value(&start);
    if start_value.is_finite() {
        let result = maximize_locally(problem, &start, SolverOptions::DEFAULT);
        let min_value = start_value.min(result.value) - compute_value_tolerance(start_value);
        proposals.results.retain(|result| result.value >= min_value);
        proposals.results.insert(0, result);
        proposals.start_count += usize::from(problem.select_strategy().sample_row_count.is_some());
    }
}

/// Continues the best `earlier` results on `problem`, which has a higher precision, and searches again
/// if none of them reaches a stationary point.
pub(super) fn continue_proposals(problem: &Problem, given: &[Option<f64>], earlier: &Proposals) -> Proposals {
    let mut results: Vec<&SolverResult> = earlier.results.iter().collect();
    let evaluate = |result: &SolverResult| {
        Some(problem.compute_value_at_point(&result.point)).filter(|value| value.is_finite())
    };
    results.sort_by(|a, b| b.value.total_cmp(&a.value));
    results.dedup_by(|a, b| {
        a.is_local_maximum() && b.is_local_maximum() && b.value - a.value < SAME_RIDGE_DIFFERENCE
    });
    let mut rated: Vec<(f64, &SolverResult)> =
        results.into_iter().filter_map(|result| Some((evaluate(result)?, result))).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    rated.dedup_by(|a, b| b.0 - a.0 < SAME_RIDGE_DIFFERENCE);
    // The highest local maximum is always among them, because the higher results may be degenerate.
    let best_maximum = rated.iter().position(|(_, result)| result.is_local_maximum());
    let selected = rated
        .iter()
        .enumerate()
        .filter(|&(rank, _)| rank < MAX_CONTINUED_RESULT_COUNT || Some(rank) == best_maximum);
    let results: Vec<SolverResult> =
        selected.map(|(_, (_, result))| continue_from_result(problem, result, SolverOptions::WARM)).collect();
    let mut proposals = Proposals { results, start_count: earlier.start_count };
    let is_resolved = |result: &SolverResult| {
        result.is_local_maximum() || (result.is_stationary() && problem.get_pass_cost().is_large())
    };
    if !proposals.results.iter().any(is_resolved) {
        let repeated = propose_maxima(problem, given);
        proposals.results.extend(repeated.results);
        proposals.start_count += repeated.start_count;
    }
    proposals
}

/// Confirms by one iteration that `point`, from a closed form, is a maximum.
pub(super) fn propose_closed_form(problem: &Problem, point: Vec<f64>) -> Option<SolverResult> {
    let result = maximize_from_vertex(problem, point, SolverOptions::WARM);
    (result.is_local_maximum() && result.iteration_count <= 1)
        .then_some(SolverResult { iteration_count: 0, ..result })
}
