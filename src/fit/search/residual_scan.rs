//! Starts a location, with a matching width, wherever the best fit leaves structure in the data.
//!
//! The rows are binned along the data that the location is subtracted from, and windows of every
//! width are scored. Along a covariate the score is that of the summed residuals. For a mixture
//! component it is that of the observations in excess of the fitted density.

use super::restart::{reset_undetermined_coordinates, restart_with_values};
use crate::fit::cost_model::MAX_SCAN_START_COUNT;
use crate::fit::initialization::StartGenerator;
use crate::fit::problem::Problem;
use crate::fit::result::Proposals;
use crate::fit::solvers::SolverOptions;
use crate::fit::tolerances::{MIN_DENSITY_WINDOW_SCORE, MIN_RESIDUAL_WINDOW_SCORE, SAME_RIDGE_DIFFERENCE};
use crate::objective::{Location, LocationKind, Magnitude, RowTerms};

const MAX_BIN_COUNT: usize = 1 << 15;
/// A mixture component on fewer distinct values than this is a spike, and not a regular maximum.
const MIN_OCCUPIED_BIN_COUNT: f64 = 5.0;
/// How many parameters' scores serve as residuals.
const SIGNAL_COUNT: usize = 2;

#[derive(Clone, Copy)]
struct Window {
    center: f64,
    half_width: f64,
    score: f64,
}

pub(super) fn has_scannable_location(problem: &Problem) -> bool {
    let is_scalar = |index: usize| {
        problem.get_properties().blocks.iter().any(|block| block.indices == (index..index + 1))
    };
    problem
        .objective
        .find_locations()
        .iter()
        .any(|location| is_scannable(problem, location) && is_scalar(location.index))
}

fn is_scannable(problem: &Problem, location: &Location) -> bool {
    let is_linear = problem.get_properties().linear_indices.contains(&location.index);
    matches!(location.kind, LocationKind::MixtureComponent | LocationKind::Covariate)
        && !is_linear
        && !problem.is_held[location.index]
}

/// Repeats while the best result improves, so that several features are found one after another.
pub(super) fn scan_residuals(
    problem: &Problem,
    generator: &StartGenerator,
    options: SolverOptions,
    proposals: &mut Proposals,
) {
    let locations: Vec<&Location> =
        generator.locations.iter().filter(|location| is_scannable(problem, location)).collect();
    let work_limit =
        problem.monitor.work.get() + problem.get_pass_cost().compute_search_budget() * locations.len();
    let has_covariate = locations.iter().any(|location| location.kind == LocationKind::Covariate);
    // An unfinished run of a mixture is usually on its way into a spike.
    let get_base = if has_covariate { Proposals::get_highest } else { Proposals::get_best };
    for _ in 0..2 * locations.len() {
        let best = get_base(proposals).clone();
        let signal_indices = if has_covariate { select_signal_indices(problem) } else { vec![] };
        let Some(row_terms) = problem.objective.compute_row_terms(&best.point, &signal_indices) else {
            return;
        };
        for location in &locations {
            let windows =
                find_windows(&problem.objective.compute_location_data(location.index), location, &row_terms);
            for window in windows.into_iter().take_while(|_| problem.monitor.work.get() < work_limit) {
                let magnitudes = generator.estimate_magnitudes(None);
                let start = reset_undetermined_coordinates(
                    problem,
                    &best,
                    &generator.create_initial_guess(&magnitudes),
                );
                let mut assignments =
                    compute_widths(generator, &magnitudes, location.index, window.half_width);
                assignments.push((location.index, window.center));
                if let Some(result) = restart_with_values(problem, &start, &assignments, options) {
                    proposals.add_result(result);
                }
            }
        }
        if get_base(proposals).value <= best.value + SAME_RIDGE_DIFFERENCE * problem.get_row_weight() {
            return;
        }
    }
}

/// The parameters whose scores are most like a residual: intercepts first, and then amplitudes.
pub(super) fn select_signal_indices(problem: &Problem) -> Vec<usize> {
    let properties = problem.get_properties();
    let mut indices: Vec<usize> = problem.list_moving_indices().collect();
    indices.sort_by_key(|index| {
        (
            !properties.intercept_indices.contains(index),
            !properties.linear_indices.contains(index),
            problem.is_bounded(*index),
        )
    });
    indices.truncate(4 * SIGNAL_COUNT);
    indices
}

/// The value of each parameter whose magnitude follows the `width` of the feature at `location_index`.
fn compute_widths(
    generator: &StartGenerator,
    magnitudes: &[Magnitude],
    location_index: usize,
    width: f64,
) -> Vec<(usize, f64)> {
    let [narrow, wide] = [width, std::f64::consts::E * width]
        .map(|width| generator.estimate_magnitudes(Some((location_index, width))));
    let follows_width =
        |(narrow, wide): &(&Magnitude, &Magnitude)| (wide.size / narrow.size).ln().abs() > 0.4;
    let is_estimated = |(narrow, _): &(&Magnitude, &Magnitude)| {
        magnitudes.iter().any(|magnitude| magnitude.index == narrow.index)
    };
    narrow
        .iter()
        .zip(&wide)
        .filter(follows_width)
        .filter(is_estimated)
        .map(|(narrow, _)| (narrow.index, narrow.size))
        .collect()
}

/// The highest-scoring windows that do not overlap.
fn find_windows(positions: &[f64], location: &Location, row_terms: &RowTerms) -> Vec<Window> {
    let finite = positions.iter().copied().filter(|position| position.is_finite());
    let full_range = [finite.clone().fold(f64::INFINITY, f64::min), finite.fold(f64::NEG_INFINITY, f64::max)];
    let (sorted, margin) = (&location.sorted_values, location.sorted_values.len() / 50);
    let central_range = [sorted[margin], sorted[sorted.len() - 1 - margin]];
    // Outliers would leave the bulk of the data in a few bins.
    let has_outliers = full_range[1] - full_range[0] > 8.0 * (central_range[1] - central_range[0]);
    let mut windows = vec![];
    for range in [full_range]
        .into_iter()
        .chain(has_outliers.then_some(central_range))
        .filter(|range| range[0] < range[1])
    {
        let grid = BinGrid::new(positions, range);
        match location.kind {
            LocationKind::Covariate => score_residual_windows(&grid, row_terms, &mut windows),
            _ => score_density_windows(&grid, row_terms, &mut windows),
        }
    }
    windows.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut selected: Vec<Window> = vec![];
    for window in windows {
        let overlaps =
            |other: &Window| (other.center - window.center).abs() < other.half_width + window.half_width;
        if selected.len() < MAX_SCAN_START_COUNT && !selected.iter().any(overlaps) {
            selected.push(window);
        }
    }
    selected
}

fn score_residual_windows(grid: &BinGrid, row_terms: &RowTerms, windows: &mut Vec<Window>) {
    let weights = &row_terms.weights;
    let weight_sums = grid.accumulate_rows(|row| weights[row]);
    // A heavy-tailed family gives a far outlier almost no score, so the rows' values are a signal too.
    for signal in select_signals(row_terms).into_iter().chain(standardize_signal(&row_terms.values, weights))
    {
        let sums = grid.accumulate_rows(|row| weights[row] * signal[row]);
        grid.score_windows(MIN_RESIDUAL_WINDOW_SCORE, windows, |first, end| {
            (sums[end] - sums[first]).abs() / (weight_sums[end] - weight_sums[first]).sqrt()
        });
    }
}

/// The score is the signed root of the Poisson deviance of the window's count.
fn score_density_windows(grid: &BinGrid, row_terms: &RowTerms, windows: &mut Vec<Window>) {
    let RowTerms { weights, values, .. } = row_terms;
    let counts = grid.accumulate_rows(|row| weights[row]);
    let density_sums = grid.accumulate_rows(|row| weights[row] * values[row].exp());
    let occupied = counts.windows(2).map(|pair| f64::from(pair[1] > pair[0]));
    let occupied_counts = compute_prefix_sums(occupied);
    let total_weight: f64 = weights.iter().sum();
    grid.score_windows(MIN_DENSITY_WINDOW_SCORE, windows, |first, end| {
        let observed = counts[end] - counts[first];
        let mean_density = (density_sums[end] - density_sums[first]) / observed;
        let expected =
            (total_weight * mean_density * (end - first) as f64 * grid.bin_width).max(f64::MIN_POSITIVE);
        match observed > expected && occupied_counts[end] - occupied_counts[first] >= MIN_OCCUPIED_BIN_COUNT {
            true => (2.0 * (observed * (observed / expected).ln() - (observed - expected))).sqrt(),
            false => 0.0,
        }
    });
}

/// The standardized scores with the lowest kurtosis. They are spread over all rows, as a residual is, whereas
/// the score of a fitted feature's own parameter is 0 away from that feature.
pub(super) fn select_signals(row_terms: &RowTerms) -> Vec<Vec<f64>> {
    let compute_kurtosis = |signal: &[f64]| {
        signal.iter().zip(&row_terms.weights).map(|(value, weight)| weight * value.powi(4)).sum::<f64>()
    };
    let signals = row_terms.scores.iter().filter_map(|scores| standardize_signal(scores, &row_terms.weights));
    let mut rated: Vec<(f64, Vec<f64>)> = signals.map(|signal| (compute_kurtosis(&signal), signal)).collect();
    rated.sort_by(|a, b| a.0.total_cmp(&b.0));
    rated.into_iter().take(SIGNAL_COUNT).map(|(_, signal)| signal).collect()
}

/// `scores` with a weighted mean of 0 and variance of 1, and 0 in rows that are not finite. `None` if constant.
fn standardize_signal(scores: &[f64], weights: &[f64]) -> Option<Vec<f64>> {
    let finite: Vec<f64> = scores.iter().map(|&score| if score.is_finite() { score } else { 0.0 }).collect();
    let total_weight: f64 = weights.iter().sum();
    let mean = crate::objective::dot_product(&finite, weights) / total_weight;
    let variance =
        finite.iter().zip(weights).map(|(score, weight)| weight * (score - mean).powi(2)).sum::<f64>()
            / total_weight;
    let deviation =
        Some(variance.sqrt()).filter(|&deviation| deviation.is_finite() && deviation > 1e-9 * mean.abs())?;
    Some(finite.into_iter().map(|score| (score - mean) / deviation).collect())
}

/// Bins of equal width.
struct BinGrid {
    /// The bin of each row that is within the range.
    row_bins: Vec<Option<u32>>,
    bin_count: usize,
    origin: f64,
    bin_width: f64,
}

impl BinGrid {
    fn new(positions: &[f64], [lower, upper]: [f64; 2]) -> BinGrid {
        let bin_count = positions.len().next_power_of_two().clamp(256, MAX_BIN_COUNT);
        let bin_width = (upper - lower) / bin_count as f64;
        let find_bin = |position: &f64| {
            (lower..=upper)
                .contains(position)
                .then(|| (((position - lower) / bin_width) as u32).min(bin_count as u32 - 1))
        };
        BinGrid { row_bins: positions.iter().map(find_bin).collect(), bin_count, origin: lower, bin_width }
    }

    /// The sum of `get_value(row)` over the bins before each index.
    fn accumulate_rows(&self, get_value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.bin_count];
        for (row, bin) in self.row_bins.iter().enumerate() {
            if let Some(bin) = bin {
                sums[*bin as usize] += get_value(row);
            }
        }
        compute_prefix_sums(sums.into_iter())
    }

    /// Appends each window of 2, 4, 8, … bins that reaches `min_score`. `compute_score` takes its first
    /// bin and the one after its last.
    fn score_windows(
        &self,
        min_score: f64,
        windows: &mut Vec<Window>,
        compute_score: impl Fn(usize, usize) -> f64,
    ) {
        for length in (1..self.bin_count.ilog2() - 1).map(|exponent| 1usize << exponent) {
            for first in (0..=self.bin_count - length).step_by(length / 2) {
                let (score, half_width) =
                    (compute_score(first, first + length), length as f64 * self.bin_width / 2.0);
                if score >= min_score && score.is_finite() {
                    windows.push(Window {
                        center: self.origin + first as f64 * self.bin_width + half_width,
                        half_width,
                        score,
                    });
                }
            }
        }
    }
}

fn compute_prefix_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let running = values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    [0.0].into_iter().chain(running).collect()
}
