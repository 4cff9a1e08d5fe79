//! The search on many rows: starts are compared on a small subsample, which grows until its maxima
//! separate. The best are then continued on a larger subsample, and finally on all rows.

use super::full_data_refinement::refine_on_all_rows;
use super::multistart::{create_restart_options, search_rows};
use super::residual_scan::{has_scannable_location, scan_residuals};
use super::restart::resume_with_repair;
use crate::fit::cost_model::*;
use crate::fit::initialization::{StartGenerator, compute_default_start, fill_intercepts};
use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult, TerminationReason};
use crate::fit::solvers::SolverOptions;
use crate::fit::tolerances::{DECISIVE_SUBSAMPLE_LEAD, SAME_SUBSAMPLE_DIFFERENCE};
use crate::objective::{DerivativeOrder, Subsample};

/// The decrement, in the subsample's own units, at which runs are accurate enough to be compared.
const COMPARISON_DECREMENT: f64 = 1e-2;
const CONTINUATION_ITERATION_LIMIT: usize = 30;

/// `None` if the rows are too few for subsamples to save time.
pub(super) fn search_on_subsamples(problem: &Problem, given: &[Option<f64>]) -> Option<Proposals> {
    let (strategy, properties) = (problem.select_strategy(), problem.get_properties());
    let row_count = problem.objective.get_pass_size().visited_row_count;
    let has_many_slopes =
        properties.dense_count / properties.intercept_indices.len().max(1) > WIDE_COLUMN_COUNT;
    let start_values =
        match strategy.is_wide && has_many_slopes && row_count >= 2 * MIN_BLOCK_SAMPLE_ROW_COUNT {
            true => fill_intercepts(problem, given),
            false => given.to_vec(),
        };
    let Some(sample_row_count) = strategy.sample_row_count else {
        let has_enough_rows = row_count >= 16 * properties.dense_count;
        return (strategy.is_wide && has_enough_rows)
            .then(|| run_from_sample_hessian(problem, &start_values))?
            .map(Proposals::from);
    };
    let fast_problem = problem.with_single_precision_hessian();
    let max_stride =
        if properties.dense_count <= NARROW_COLUMN_COUNT { NARROW_BLOCK_STRIDE } else { MAX_BLOCK_STRIDE };
    let stride = (row_count / sample_row_count.max(MIN_BLOCK_SAMPLE_ROW_COUNT)).min(max_stride);
    let middle = fast_problem.create_subsample(Subsample::Blocks { stride })?;
    let candidates = match properties.is_unimodal {
        true => search_unimodal(&fast_problem, &middle, &start_values, sample_row_count)?,
        false => match search_growing_subsamples(&fast_problem, given, sample_row_count)? {
            SubsampleOutcome::Separated(sample, proposals) => {
                continue_on_middle(&middle, &sample, given, proposals)
            }
            SubsampleOutcome::Unresolved(earlier) => return Some(search_rows(problem, given, &earlier, 0.0)),
        },
    };
    let results =
        candidates.results.iter().map(|result| refine_on_all_rows(problem, &middle, given, result)).collect();
    let mut proposals = Proposals { results, start_count: candidates.start_count };
    let is_resolved = |result: &SolverResult| {
        result.is_local_maximum()
            || (result.is_stationary() && (properties.is_unimodal || row_count > 2 * LARGE_ROW_COUNT))
    };
    if !is_resolved(proposals.get_best()) {
        let repeated = search_rows(problem, given, &[], 0.0);
        proposals.results.extend(repeated.results);
        proposals.start_count += repeated.start_count;
    }
    Some(proposals)
}

/// The maximum of the `middle` subsample, reached through a smaller one where that saves time.
fn search_unimodal(
    problem: &Problem,
    middle: &Problem,
    given: &[Option<f64>],
    sample_row_count: usize,
) -> Option<Proposals> {
    let (strategy, is_least_squares) = (problem.select_strategy(), problem.get_properties().is_least_squares);
    let is_simple = strategy.is_default_start_sufficient;
    let search_middle = || {
        let tolerance = if is_simple {
            compute_sampling_decrement(middle)
        } else {
            COMPARISON_DECREMENT * middle.get_row_weight()
        };
        select_distinct(search_rows(middle, given, &[], tolerance), middle)
    };
    // A small subsample is a poor guide where events are rare, so it is used only if it saves much.
    let min_row_ratio = if is_simple { 32 } else { 2 };
    if middle.objective.get_pass_size().row_count < sample_row_count * min_row_ratio
        || strategy.is_unimodal_nonsmooth
    {
        return Some(search_middle());
    }
    let row_count = if is_simple && !is_least_squares { 4 * sample_row_count } else { sample_row_count };
    let small = problem.create_subsample(Subsample::Stratified { row_count })?;
    let tolerance = small.get_row_weight() * if is_simple { 1.0 } else { COMPARISON_DECREMENT };
    let proposals = select_distinct(search_rows(&small, given, &[], tolerance), &small);
    if is_simple && is_least_squares && proposals.results[0].is_local_maximum() {
        return Some(proposals);
    }
    // The maximum of a nearly separated subsample is worse than the default start. The objective
    // caches this Hessian, so a run from the same point does not repeat the pass.
    if is_simple {
        let proposed = middle.compute_iterate(
            &middle.compute_coordinates(&proposals.results[0].point),
            DerivativeOrder::Hessian,
        );
        if proposed
            .is_none_or(|iterate| iterate.value < small.compute_value(&compute_default_start(&small, given)))
        {
            return Some(search_middle());
        }
    }
    Some(continue_on_middle(middle, &small, given, proposals))
}

/// A quarter of the decrement that sampling error alone leaves at a subsample's maximum.
fn compute_sampling_decrement(sample: &Problem) -> f64 {
    sample.get_row_weight() * sample.get_dimension() as f64 / 4.0
}

enum SubsampleOutcome<'a> {
    /// The subsample on which one maximum leads decisively, and its distinct results.
    Separated(Problem<'a>, Proposals),
    /// The distinct results of the largest subsample. Only all rows can rank them.
    Unresolved(Vec<SolverResult>),
}

fn search_growing_subsamples<'a>(
    problem: &Problem<'a>,
    given: &[Option<f64>],
    mut row_count: usize,
) -> Option<SubsampleOutcome<'a>> {
    let total_row_count = problem.objective.get_pass_size().total_row_count;
    // A subsample aliases high frequencies, which the periodogram of all rows resolves afterwards.
    let has_frequency =
        problem.objective.find_frequencies().iter().any(|frequency| !problem.is_held[frequency.index]);
    let mut earlier = Proposals { results: vec![], start_count: 0 };
    let mut is_separated = false;
    while 2 * row_count <= total_row_count {
        let sample = problem.create_subsample(Subsample::Stratified { row_count })?;
        let tolerance = COMPARISON_DECREMENT * sample.get_row_weight();
        let mut proposals = match is_separated {
            true => rescan_results(&sample, given, &earlier.results, tolerance),
            false => search_rows(&sample, given, &earlier.results, tolerance),
        };
        proposals.start_count += earlier.start_count;
        is_separated = has_decisive_maximum(&sample, &proposals);
        earlier = select_distinct(proposals, &sample);
        let needs_scan = row_count < MIN_BLOCK_SAMPLE_ROW_COUNT && has_scannable_location(&sample);
        if has_frequency || (is_separated && !needs_scan) {
            return Some(SubsampleOutcome::Separated(sample, earlier));
        }
        row_count *= SAMPLE_GROWTH_FACTOR;
        if is_separated {
            row_count = MIN_BLOCK_SAMPLE_ROW_COUNT;
        }
    }
    Some(SubsampleOutcome::Unresolved(earlier.results))
}

/// Continues the `earlier` results on `sample`, which has enough rows to show narrow features, and scans for those.
fn rescan_results(
    sample: &Problem,
    given: &[Option<f64>],
    earlier: &[SolverResult],
    decrement_tolerance: f64,
) -> Proposals {
    let options = create_restart_options(decrement_tolerance);
    let results = earlier.iter().map(|result| resume_with_repair(sample, given, result, options)).collect();
    let mut proposals = Proposals { results, start_count: 0 };
    scan_residuals(sample, &StartGenerator::new(sample, given), options, &mut proposals);
    proposals
}

/// Whether every stationary result either is the best or trails it decisively.
fn has_decisive_maximum(sample: &Problem, proposals: &Proposals) -> bool {
    let (best, row_weight) = (proposals.get_best(), sample.get_row_weight());
    // A subsample can lack the rows that determine a coefficient, which says nothing about other maxima.
    let has_vector = sample.get_properties().blocks.iter().any(|block| block.indices.len() > 1);
    let is_rival = |result: &SolverResult| {
        (SAME_SUBSAMPLE_DIFFERENCE..DECISIVE_SUBSAMPLE_LEAD)
            .contains(&((best.value - result.value) / row_weight))
    };
    // Where each start ends somewhere else, a lead says little. Larger subsamples get more kinds of start.
    let is_best =
        |result: &&SolverResult| (best.value - result.value).abs() < SAME_SUBSAMPLE_DIFFERENCE * row_weight;
    let is_small = sample.objective.get_pass_size().row_count < MIN_BLOCK_SAMPLE_ROW_COUNT;
    (!is_small || proposals.results.iter().filter(is_best).count() > 1)
        && (best.is_local_maximum()
            || (best.is_stationary() && (has_vector || sample.get_pass_cost().is_large())))
        && !proposals.results.iter().filter(|result| result.is_stationary()).any(is_rival)
}

/// Continues `proposals` from `sample` on `middle`, unless that has no more rows.
fn continue_on_middle(
    middle: &Problem,
    sample: &Problem,
    given: &[Option<f64>],
    proposals: Proposals,
) -> Proposals {
    if sample.get_row_weight() <= middle.get_row_weight() {
        return proposals;
    }
    let tolerance = if proposals.results.len() > 1 {
        0.1 * middle.get_row_weight()
    } else {
        compute_sampling_decrement(middle)
    };
    let options =
        SolverOptions::DEFAULT.with_tolerance(tolerance).with_iteration_limit(CONTINUATION_ITERATION_LIMIT);
    let results =
        proposals.results.iter().map(|result| resume_with_repair(middle, given, result, options)).collect();
    let continued = select_distinct(Proposals { results, start_count: proposals.start_count }, middle);
    // Blocks of sorted rows can miss a feature that the stratified subsample resolved.
    let is_feature_lost =
        !middle.get_properties().is_unimodal && proposals.results[0].is_local_maximum() && {
            let (before, after) = (&proposals.results[0], &continued.results[0]);
            let decrease = before.value - sample.compute_value_at_point(&after.point);
            !after.is_local_maximum()
                || decrease
                    > sample.get_row_weight() * (DECISIVE_SUBSAMPLE_LEAD + sample.get_dimension() as f64)
        };
    if is_feature_lost { proposals } else { continued }
}

/// For many columns and too few rows to fit a subsample: gradients on all rows, preconditioned by a
/// subsample's Hessian.
fn run_from_sample_hessian(problem: &Problem, given: &[Option<f64>]) -> Option<SolverResult> {
    let row_count = problem.objective.get_pass_size().row_count;
    let stride = (row_count / (12 * problem.get_properties().dense_count)).clamp(3, MAX_BLOCK_STRIDE);
    let sample = problem.with_single_precision_hessian().create_subsample(Subsample::Blocks { stride })?;
    let start = (!problem.get_properties().has_kinks).then(|| compute_default_start(problem, given))?;
    let iterate = sample.compute_iterate(&start, DerivativeOrder::Hessian)?;
    let factorization = iterate.information.factorize_exactly();
    let proposal = SolverResult {
        factorization,
        ..SolverResult::from_iterate(iterate, TerminationReason::LocalMaximum)
    };
    let result = refine_on_all_rows(problem, &sample, given, &proposal);
    (result.is_local_maximum() || result.is_divergent()).then_some(result)
}

/// The few results on `sample` that more rows could show to be the best, in decreasing order.
fn select_distinct(mut proposals: Proposals, sample: &Problem) -> Proposals {
    let (results, row_weight) = (&mut proposals.results, sample.get_row_weight());
    let (best_value, is_stationary) = {
        let best = results
            .iter()
            .max_by(|a, b| a.is_stationary().cmp(&b.is_stationary()).then(a.value.total_cmp(&b.value)));
        best.map_or((f64::NAN, false), |best| (best.value, best.is_stationary()))
    };
    // Results that equal the best keep their order, so that the preferred one of equal maxima survives.
    let compute_rank =
        |result: &SolverResult| ((best_value - result.value) / row_weight).max(SAME_SUBSAMPLE_DIFFERENCE);
    results.sort_by(|a, b| {
        b.is_stationary().cmp(&a.is_stationary()).then(compute_rank(a).total_cmp(&compute_rank(b)))
    });
    results.dedup_by(|result, kept| {
        let is_same = kept.value - result.value < SAME_SUBSAMPLE_DIFFERENCE * row_weight;
        is_same || !is_stationary || !result.is_stationary() || compute_rank(result) > DECISIVE_SUBSAMPLE_LEAD
    });
    results.truncate(MAX_CONTINUED_RESULT_COUNT);
    proposals
}
