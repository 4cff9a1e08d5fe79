//! The search on one set of rows: deterministic starts, random starts until enough agree, and scans.

use fastrand::Rng;

use super::profile_scan::scan_profiles;
use super::residual_scan::scan_residuals;
use super::restart::resume_with_repair;
use super::tied_vectors::create_tied_starts;
use crate::fit::cost_model::{AGREEING_START_COUNT, MAX_RANDOM_START_COUNT, MIN_BLOCK_SAMPLE_ROW_COUNT};
use crate::fit::initialization::{StartGenerator, compute_default_start};
use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult};
use crate::fit::solvers::{SolverOptions, maximize_locally};
use crate::fit::tolerances::compute_value_tolerance;

/// Iteration limits on a subsample, for the first start on all rows, and for the other starts.
const SUBSAMPLE_ITERATION_LIMIT: usize = 60;
const FIRST_START_ITERATION_LIMIT: usize = 2_000;
const RESTART_ITERATION_LIMIT: usize = 150;

/// The options for a start other than the first.
pub(super) fn create_restart_options(decrement_tolerance: f64) -> SolverOptions {
    let limit = if decrement_tolerance > 0.0 { SUBSAMPLE_ITERATION_LIMIT } else { RESTART_ITERATION_LIMIT };
    SolverOptions::DEFAULT.with_tolerance(decrement_tolerance).with_iteration_limit(limit)
}

/// Searches the rows of `problem`, also continuing the `earlier` results from fewer rows. A positive
/// `decrement_tolerance` marks a search that only proposes starts.
pub(super) fn search_rows(
    problem: &Problem,
    given: &[Option<f64>],
    earlier: &[SolverResult],
    decrement_tolerance: f64,
) -> Proposals {
    let (properties, restart_options) =
        (problem.get_properties(), create_restart_options(decrement_tolerance));
    let is_final = decrement_tolerance == 0.0;
    let first_options = if is_final {
        restart_options.with_iteration_limit(FIRST_START_ITERATION_LIMIT)
    } else {
        restart_options
    };
    let mut proposals = Proposals { results: vec![], start_count: 0 };
    if problem.select_strategy().is_default_start_sufficient {
        proposals.add_result(maximize_locally(
            problem,
            &compute_default_start(problem, given),
            first_options,
        ));
        if proposals.results[0].is_local_maximum() || proposals.results[0].is_divergent() {
            return proposals;
        }
    }
    let generator = StartGenerator::new(problem, given);
    let grid_start = generator.create_grid_start();
    proposals.add_result(maximize_locally(problem, &grid_start, first_options));
    if properties.is_unimodal && proposals.results.iter().any(SolverResult::is_stationary) {
        return proposals;
    }
    if !properties.linear_indices.is_empty() {
        let options = SolverOptions { uses_variable_projection: false, ..first_options };
        proposals.add_result(maximize_locally(problem, &grid_start, options));
    }
    let dimensional_start = generator.create_dimensional_start();
    let mut origins = [grid_start.clone(), dimensional_start.clone().unwrap_or(grid_start)];
    // These starts are the nearest to the data, so their maxima go first and are preferred among equals.
    for start in dimensional_start.into_iter().chain(create_tied_starts(problem, given, restart_options)) {
        proposals.add_result(maximize_locally(problem, &start, restart_options));
        proposals.results.rotate_right(1);
        if std::ptr::eq(proposals.get_best(), &proposals.results[0]) {
            origins[1] = start;
        }
    }
    proposals
        .results
        .extend(earlier.iter().map(|result| resume_with_repair(problem, given, result, restart_options)));
    add_random_starts(problem, &generator, &origins, restart_options, &mut proposals);
    if !properties.is_unimodal {
        if is_final || problem.objective.get_pass_size().row_count >= MIN_BLOCK_SAMPLE_ROW_COUNT {
            scan_residuals(problem, &generator, restart_options, &mut proposals);
        }
        if is_final {
            scan_profiles(problem, restart_options, &mut proposals);
        }
    }
    proposals
}

fn add_random_starts(
    problem: &Problem,
    generator: &StartGenerator,
    origins: &[Vec<f64>; 2],
    options: SolverOptions,
    proposals: &mut Proposals,
) {
    let work_limit = problem.monitor.work.get() + problem.get_pass_cost().compute_search_budget();
    let required_count =
        if options.decrement_tolerance > 0.0 { AGREEING_START_COUNT / 2 } else { AGREEING_START_COUNT };
    let mut random = Rng::with_seed(1);
    for start_index in 0..MAX_RANDOM_START_COUNT {
        let maxima =
            proposals.results.iter().filter(|result| result.is_local_maximum()).map(|result| result.value);
        let best_value = maxima.clone().fold(f64::NEG_INFINITY, f64::max);
        let tolerance = compute_value_tolerance(best_value) + 5.0 * options.decrement_tolerance;
        let agreeing_count = maxima.clone().filter(|value| best_value - value <= tolerance).count();
        let is_unanimous = agreeing_count == proposals.results.len();
        // Where starts cost little, a second maximum is reason enough to run them all.
        let is_exhaustive = options.decrement_tolerance == 0.0
            && problem.get_pass_cost().is_tiny()
            && agreeing_count < maxima.count();
        let has_agreement =
            !is_exhaustive && agreeing_count > if is_unanimous { required_count } else { 2 * required_count };
        if has_agreement || (problem.monitor.work.get() > work_limit && start_index > 0) {
            break;
        }
        let start = generator.perturb_start(&origins[start_index / 2 % 2], start_index, &mut random);
        proposals.add_result(maximize_locally(problem, &start, options));
    }
}
