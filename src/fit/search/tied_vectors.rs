//! Starts for coefficient vectors inside a nonlinear model.
//!
//! With its entries tied so that it gives the same predictor in every row, a vector is a scalar, and
//! the searches for scalars apply to it. The maximum of that pooled model starts the full one.

use crate::fit::cost_model::{MAX_SCAN_START_COUNT, MIN_BLOCK_SAMPLE_ROW_COUNT};
use crate::fit::initialization::{StartGenerator, compute_finite_coordinates, compute_offset_quantile};
use crate::fit::problem::Problem;
use crate::fit::result::SolverResult;
use crate::fit::solvers::{SolverOptions, maximize_locally};
use crate::fit::tolerances::SAME_RIDGE_DIFFERENCE;
use crate::objective::VectorLevel;

/// The most indicator entries of one vector that each get a scan of their own.
const MAX_SCANNED_ENTRY_COUNT: usize = 64;
const ENTRY_QUANTILE_COUNT: usize = 15;

/// Coordinates for `problem`. Empty if it has no vector that can be tied.
pub(super) fn create_tied_starts(
    problem: &Problem,
    given: &[Option<f64>],
    options: SolverOptions,
) -> Vec<Vec<f64>> {
    let mut levels = problem.objective.find_vector_levels();
    let is_free = |index: usize| given[index].is_none() && !problem.is_held[index];
    levels.retain(|level| level.indices.len() > 1 && level.indices.clone().all(is_free));

    if levels.is_empty() {
        return vec![];
    }
    let tied_problem = tie_vectors(problem, &levels);
    let generator = StartGenerator::new(&tied_problem, given);
    let mut starts =
        vec![generator.create_dimensional_start().unwrap_or_else(|| generator.create_grid_start())];
    // The smallest subsample gets one start. If the other starts disagree with it, the subsample grows.
    if problem.objective.get_pass_size().is_subsample()
        && problem.objective.get_pass_size().row_count < MIN_BLOCK_SAMPLE_ROW_COUNT
    {
        return vec![compute_finite_coordinates(
            problem,
            &maximize_locally(&tied_problem, &starts[0], options).point,
        )];
    }
    starts.push(generator.create_grid_start());
    let mut random = fastrand::Rng::with_seed(5);
    for start_index in 0..MAX_SCAN_START_COUNT {
        starts.push(generator.perturb_start(&starts[0], start_index, &mut random));
    }
    let options = options.with_tolerance(options.decrement_tolerance.max(1e-4));
    let mut results: Vec<SolverResult> =
        starts.iter().map(|start| maximize_locally(&tied_problem, start, options)).collect();
    results.sort_by(|a, b| b.is_local_maximum().cmp(&a.is_local_maximum()).then(b.value.total_cmp(&a.value)));
    results.dedup_by(|a, b| (b.value - a.value).abs() < SAME_RIDGE_DIFFERENCE);
    // The pooled model may have no regular maximum, so its own first start is used as well.
    let points =
        results.iter().take(2).filter(|result| result.value.is_finite()).map(|result| result.point.clone());
    let points: Vec<Vec<f64>> = points.chain([tied_problem.compute_point(&starts[0])]).collect();
    let mut full_starts: Vec<Vec<f64>> =
        points.iter().map(|point| compute_finite_coordinates(problem, point)).collect();
    let scanned = [&full_starts[0], &full_starts[full_starts.len() - 1]]
        .map(|start| scan_entries(problem, given, &generator, &levels, start));
    full_starts.extend(scanned.into_iter().flatten());
    full_starts
}

fn tie_vectors<'a>(problem: &Problem<'a>, levels: &[VectorLevel]) -> Problem<'a> {
    let mut tied_problem = problem.clone();
    for level in levels {
        for index in level.indices.clone().filter(|&index| index != level.leader) {
            if level.followers.binary_search(&index).is_ok() {
                tied_problem.tie_parameter(index, level.leader);
            } else if problem.is_bounded(index) {
                tied_problem.is_held[index] = true;
            } else {
                tied_problem.fix_parameter(index, 0.0);
            }
        }
    }
    tied_problem
}

/// `start` with each group's location moved to its best quantile of the data, if any vector is a location.
fn scan_entries(
    problem: &Problem,
    given: &[Option<f64>],
    tied_generator: &StartGenerator,
    levels: &[VectorLevel],
    start: &[f64],
) -> Option<Vec<f64>> {
    let (generator, mut scanned) = (StartGenerator::new(problem, given), start.to_vec());
    for level in levels.iter().filter(|level| level.indicator_indices.len() <= MAX_SCANNED_ENTRY_COUNT) {
        let Some(location) = tied_generator.locations.iter().find(|location| location.index == level.leader)
        else {
            continue;
        };
        let probabilities =
            (0..ENTRY_QUANTILE_COUNT).map(|rank| (rank as f64 + 0.5) / ENTRY_QUANTILE_COUNT as f64);
        let quantiles =
            probabilities.map(|probability| compute_offset_quantile(&location.sorted_values, probability));
        let has_intercept = level.followers.is_empty();
        if has_intercept {
            scanned = generator.search_values(scanned, level.leader, quantiles.clone());
        }
        let baseline = if has_intercept { problem.compute_point(&scanned)[level.leader] } else { 0.0 };
        for &index in &level.indicator_indices {
            scanned = generator.search_values(
                scanned,
                index,
                quantiles.clone().map(|quantile| quantile - baseline),
            );
        }
    }
    (scanned != start).then_some(scanned)
}
