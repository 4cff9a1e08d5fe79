//! Starts each frequency or period at the peaks of a periodogram of the residuals on all rows.

use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::multistart::create_restart_options;
use super::residual_scan::{select_signal_indices, select_signals};
use super::restart::{reset_undetermined_coordinates, restart_with_values};
use crate::fit::cost_model::{MAX_CYCLE_COUNT, MAX_SCAN_START_COUNT, MAX_TINY_SCAN_START_COUNT};
use crate::fit::initialization::StartGenerator;
use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult};
use crate::fit::tolerances::{ALIAS_DIFFERENCE, SAME_RIDGE_DIFFERENCE};
use crate::objective::Frequency;

/// Grid points for each cycle at the highest frequency, and frequencies for each independent one.
const OVERSAMPLING: usize = 4;
/// Unevenly spaced data resolve frequencies above the Nyquist frequency of their median spacing.
const MIN_UNEVEN_CYCLE_COUNT: f64 = 2_048.0;
/// A peak with less than this fraction of the highest peak's power does not compete with it.
const MIN_RELATIVE_POWER: f32 = 0.2;

const MAX_ROUND_COUNT: usize = 3;

/// Scans one frequency after another, and repeats while that improves the best result.
pub(super) fn scan_frequencies(problem: &Problem, given: &[Option<f64>], proposals: &mut Proposals) {
    let mut frequencies = problem.objective.find_frequencies();
    frequencies.retain(|frequency| !problem.is_held[frequency.index]);
    if frequencies.is_empty() {
        return;
    }
    let generator = StartGenerator::new(problem, given);
    let initial_guess = generator.create_initial_guess(&generator.estimate_magnitudes(None));
    // These results go first, so that the lowest of several aliased frequencies is preferred.
    let mut preferred_count = 0;
    for _ in 0..frequencies.len().min(MAX_ROUND_COUNT) + usize::from(frequencies.len() > 1) {
        let previous_value = proposals.get_highest().value;
        for &frequency in &frequencies {
            let best = proposals.get_highest().clone();
            let start = reset_undetermined_coordinates(problem, &best, &initial_guess);
            for value in find_candidate_values(problem, frequency, &best.point) {
                let options = create_restart_options(0.0);
                if let Some(result) =
                    restart_with_values(problem, &start, &[(frequency.index, value)], options)
                {
                    proposals.add_result(result);
                    proposals.results[preferred_count..].rotate_right(1);
                    preferred_count += 1;
                }
            }
        }
        if proposals.get_highest().value <= previous_value + SAME_RIDGE_DIFFERENCE {
            break;
        }
    }
    for frequency in frequencies {
        remove_aliases(problem, frequency, proposals);
    }
}

/// Removes the results above the Nyquist frequency that fit about as well as one below it. Times on a
/// lattice that were rounded when saved give aliases slightly different likelihoods.
fn remove_aliases(problem: &Problem, Frequency { index, exponent }: Frequency, proposals: &mut Proposals) {
    let phases = problem.objective.compute_unit_phases(index, &proposals.get_highest().point);
    let Some(grid) = PhaseGrid::new(phases) else { return };
    let is_resolved =
        |result: &SolverResult| result.point[index].abs().powi(exponent) <= grid.nyquist_frequency;
    let resolved = proposals.results.iter().filter(|result| is_resolved(result) && result.is_stationary());
    let Some(best_value) = resolved.map(|result| result.value).reduce(f64::max) else { return };
    proposals
        .results
        .retain(|result| is_resolved(result) || (result.value - best_value).abs() > ALIAS_DIFFERENCE);
}

/// Values of the parameter at the periodogram's peaks. The residuals are taken both at `point` and with
/// this parameter's own oscillation stopped, so that a frequency that is already fitted still shows.
fn find_candidate_values(
    problem: &Problem,
    Frequency { index, exponent }: Frequency,
    point: &[f64],
) -> Vec<f64> {
    let Some(grid) = PhaseGrid::new(problem.objective.compute_unit_phases(index, point)) else {
        return vec![];
    };
    let [lower, upper] = problem.compute_bound_values(index, point);
    let to_value = |cycle_count: f64| (std::f64::consts::TAU * cycle_count / grid.span).powi(exponent);
    let is_in_bounds = |value: &f64| lower < *value && *value < upper;
    let is_allowed =
        |cycle_count: f64| [to_value(cycle_count), -to_value(cycle_count)].iter().any(is_in_bounds);
    let peak_count =
        if problem.get_pass_cost().is_tiny() { MAX_TINY_SCAN_START_COUNT } else { MAX_SCAN_START_COUNT };
    let mut stopped = point.to_vec();
    stopped[index] = to_value(0.05);
    let mut cycle_counts: Vec<f64> = vec![];
    for point in [&stopped[..], point] {
        for cycle_count in grid.find_peaks(&compute_signals(problem, point), &is_allowed, peak_count) {
            if cycle_counts.iter().all(|other| (other - cycle_count).abs() > 0.3) {
                cycle_counts.push(cycle_count);
            }
        }
    }
    let mut values: Vec<f64> = cycle_counts.iter().map(|&cycle_count| to_value(cycle_count)).collect();
    values.extend(values.clone().iter().take(2).map(|value| -value));
    values.retain(is_in_bounds);
    values
}

/// Up to two weighted series. The observations of a univariate model are their own series.
fn compute_signals(problem: &Problem, point: &[f64]) -> Vec<Vec<f64>> {
    let Some(row_terms) = problem.objective.compute_row_terms(point, &select_signal_indices(problem)) else {
        return vec![];
    };
    if problem.objective.is_univariate() {
        return vec![row_terms.weights];
    }

    let apply_weights = |signal: Vec<f64>| {
        signal.iter().zip(&row_terms.weights).map(|(value, weight)| value * weight).collect()
    };
    select_signals(&row_terms).into_iter().map(apply_weights).collect()
}

/// The rows' phases at unit frequency, and the frequencies that they resolve.
struct PhaseGrid {
    /// As fractions of the span, from 0 to 1.
    positions: Vec<f64>,
    span: f64,
    /// The highest frequency, in cycles over the span.
    max_cycle_count: f64,
    /// The angular frequency that advances half a cycle over the smallest gap.
    nyquist_frequency: f64,
}

impl PhaseGrid {
    fn new(phases: Vec<f64>) -> Option<PhaseGrid> {
        let mut sorted: Vec<f64> = phases.iter().copied().filter(|phase| phase.is_finite()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let (origin, span) = (*sorted.first()?, sorted.last()? - sorted[0]);
        let mut gaps: Vec<f64> =
            sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 1e-9 * span).collect();
        gaps.sort_unstable_by(f64::total_cmp);
        let (min_gap, median_gap) = (*gaps.first()?, gaps[gaps.len() / 2]);
        // Above the Nyquist frequency of the smallest gap, data on a lattice have only aliases.
        let resolved = (span / median_gap / 2.0).max(MIN_UNEVEN_CYCLE_COUNT.min(8.0 * gaps.len() as f64));
        let max_cycle_count = resolved.min(span / min_gap / 2.0).min(MAX_CYCLE_COUNT as f64);
        Some(PhaseGrid {
            positions: phases.iter().map(|phase| (phase - origin) / span).collect(),
            span,
            max_cycle_count,
            nyquist_frequency: std::f64::consts::PI / min_gap,
        })
    }

    /// The frequencies, in cycles over the span, of the highest peaks in the total power of `signals`.
    fn find_peaks(
        &self,
        signals: &[Vec<f64>],
        is_allowed: &dyn Fn(f64) -> bool,
        peak_count: usize,
    ) -> Vec<f64> {
        let cell_count = (OVERSAMPLING * self.max_cycle_count.ceil() as usize).next_power_of_two();
        let mut spectrum = vec![Complex32::ZERO; OVERSAMPLING * cell_count];
        // Two real series share one transform, as its real and imaginary parts.
        for (signal, unit) in signals.iter().zip([Complex32::ONE, Complex32::I]) {
            for (position, &value) in
                self.positions.iter().zip(signal).filter(|(position, _)| position.is_finite())
            {
                let scaled = position * cell_count as f64;
                spectrum[scaled as usize] += unit * (value * (1.0 - scaled.fract())) as f32;
                spectrum[scaled as usize + 1] += unit * (value * scaled.fract()) as f32;
            }
        }
        FftPlanner::new().plan_fft_forward(spectrum.len()).process(&mut spectrum);
        let compute_power = |bin: usize| {
            // Linear interpolation onto the grid attenuates an amplitude by sinc².
            let angle = std::f32::consts::PI * bin as f32 / spectrum.len() as f32;
            let attenuation = if bin == 0 { 1.0 } else { (angle.sin() / angle).powi(4) };
            (spectrum[bin].norm_sqr() + spectrum[(spectrum.len() - bin) % spectrum.len()].norm_sqr())
                / attenuation
        };
        let powers: Vec<f32> =
            (0..(self.max_cycle_count * OVERSAMPLING as f64) as usize + 2).map(compute_power).collect();
        let mut peaks: Vec<(f32, f64)> = vec![];
        for (bin, &[before, power, after]) in (1..).zip(powers.array_windows()) {
            let offset = (after - before) / (2.0 * (2.0 * power - before - after));
            let cycle_count = (f64::from(bin) + f64::from(offset)) / OVERSAMPLING as f64;
            if power > before && power >= after && is_allowed(cycle_count) {
                peaks.push((power, cycle_count));
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let is_competitive = |peak: &&(f32, f64)| peak.0 >= MIN_RELATIVE_POWER * peaks[0].0;
        peaks.iter().take(peak_count).filter(is_competitive).map(|&(_, cycle_count)| cycle_count).collect()
    }
}
