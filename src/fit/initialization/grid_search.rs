//! A coordinate-wise grid search over the scalar parameters.

use super::{StartGenerator, compute_offset_quantile};
use crate::fit::cost_model::MIN_BLOCK_SAMPLE_ROW_COUNT;
use crate::fit::tolerances::DISTINCT_VALUE_DIFFERENCE;
use crate::objective::{BoundType, DerivativeOrder, Subsample};

/// Offsets of a log coordinate or an intercept, up to twelve orders of magnitude.
const LOG_STEPS: [f64; 10] = [0.7, 1.5, 3.0, 5.0, 7.5, 10.0, 13.0, 17.0, 22.0, 28.0];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SearchRange {
    /// A few times larger or smaller, and with the other sign.
    Local,
    /// Every order of magnitude.
    Global,
}

/// Orders starts first by feasibility, and then by the objective.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Merit {
    /// Minus the constraint violation.
    feasibility: f64,
    value: f64,
}

impl Merit {
    fn compare_totally(&self, other: &Merit) -> std::cmp::Ordering {
        self.feasibility.total_cmp(&other.feasibility).then(self.value.total_cmp(&other.value))
    }

    fn add_value(self, increment: f64) -> Merit {
        Merit { value: self.value + increment, ..self }
    }
}

/// The best start so far.
struct Incumbent {
    coordinates: Vec<f64>,
    merit: Merit,
}

impl StartGenerator<'_, '_> {
    /// Searches every scalar, including given ones, if the objective is not finite at `start`.
    pub fn repair_start(&self, start: Vec<f64>) -> Vec<f64> {
        match self.problem.compute_value(&start).is_finite() {
            true => start,
            false => self.search_grid(start, &|_| true, SearchRange::Global),
        }
    }

    /// Searches the scalars that have no given value, on a subsample where there are many rows. The
    /// result may be undefined on the other rows.
    pub fn refine_on_subsample(&self, start: Vec<f64>, range: SearchRange) -> Vec<f64> {
        let pass_size = self.problem.objective.get_pass_size();
        let stride = pass_size.visited_row_count / MIN_BLOCK_SAMPLE_ROW_COUNT;
        let is_sampled = stride >= 4
            && !pass_size.is_subsample()
            && !self.problem.get_properties().is_least_squares
            && !self.problem.get_properties().has_constraints;
        let subsample = Subsample::Stratified { row_count: MIN_BLOCK_SAMPLE_ROW_COUNT };
        let is_searched = |index: usize| self.is_unspecified(index);
        match is_sampled.then(|| self.problem.create_subsample(subsample)).flatten() {
            Some(sample) => StartGenerator::new(&sample, self.given).search_grid(start, &is_searched, range),
            None => self.search_grid(start, &is_searched, range),
        }
    }

    /// Tries each of `values` for the parameter at `index`, and keeps the best.
    pub fn search_values(
        &self,
        start: Vec<f64>,
        index: usize,
        values: impl Iterator<Item = f64>,
    ) -> Vec<f64> {
        let trials = values.map(|value| self.create_trial(&start, index, value)).collect();
        let mut incumbent = Incumbent { merit: self.compute_merit(&start), coordinates: start };
        self.accept_best_trial(&mut incumbent, trials);
        incumbent.coordinates
    }

    fn search_grid(
        &self,
        start: Vec<f64>,
        is_searched: &dyn Fn(usize) -> bool,
        range: SearchRange,
    ) -> Vec<f64> {
        let mut indices = self.scalar_indices.clone();
        indices.retain(|&index| is_searched(index) && !self.projection.is_projected(index));
        let mut incumbent = Incumbent { merit: self.compute_merit(&start), coordinates: start };
        // Scales that share a unit, as in a mixture, must reach it together.
        let is_scale = |index: usize| {
            indices.contains(&index)
                && self.problem.get_bound_type(index) == BoundType::Lower
                && self.get_location_values(index).is_none()
        };
        if range == SearchRange::Global && indices.iter().filter(|&&index| is_scale(index)).count() > 1 {
            let shift_scales = |offset: f64| {
                let entries = incumbent.coordinates.iter().enumerate();
                entries
                    .map(|(index, coordinate)| coordinate + if is_scale(index) { offset } else { 0.0 })
                    .collect()
            };
            let trials = LOG_STEPS.iter().flat_map(|&offset| [offset, -offset]).map(shift_scales).collect();
            self.accept_best_trial(&mut incumbent, trials);
        }
        for sweep in 0..if range == SearchRange::Global { 5 } else { 2 } {
            let mut needs_sweep = false;
            for &index in &indices {
                let trials = self.create_trials(&incumbent.coordinates, index, sweep, range);
                needs_sweep |= self.accept_best_trial(&mut incumbent, trials);
            }
            if !needs_sweep {
                break;
            }
        }
        incumbent.coordinates
    }

    /// Returns whether another sweep is worthwhile: the merit rose substantially, or is still undefined.
    fn accept_best_trial(&self, incumbent: &mut Incumbent, trials: Vec<Vec<f64>>) -> bool {
        let previous = incumbent.merit;
        let mut rated: Vec<_> = trials.into_iter().map(|trial| (self.compute_merit(&trial), trial)).collect();
        rated.retain(|(merit, _)| *merit > previous.add_value(DISTINCT_VALUE_DIFFERENCE));
        // Among trials that are nearly as good as the best, the first is the least extreme.
        while let Some(best) = rated.iter().map(|(merit, _)| *merit).max_by(Merit::compare_totally) {
            let (merit, trial) =
                rated.remove(rated.iter().position(|(merit, _)| *merit >= best.add_value(-0.1)).unwrap_or(0));
            let increase =
                if previous.feasibility < 0.0 { f64::INFINITY } else { merit.value - previous.value };
            if merit.feasibility < 0.0 || self.exceeds_rounding(&trial, increase) {
                *incumbent = Incumbent { coordinates: trial, merit };
                break;
            }
        }
        let is_defined = incumbent.merit.feasibility == 0.0 && incumbent.merit.value.is_finite();
        incumbent.merit > previous.add_value(2.0 * self.problem.get_row_weight()) || !is_defined
    }

    fn compute_merit(&self, coordinates: &[f64]) -> Merit {
        let problem = self.problem;
        let Some(transformed) = problem.transform_coordinates(coordinates) else {
            return Merit { feasibility: f64::NEG_INFINITY, value: 0.0 };
        };
        let has_constraints = problem.get_properties().has_constraints;
        let violation =
            if has_constraints { problem.objective.compute_violation(&transformed.point) } else { 0.0 };
        if violation != 0.0 {
            return Merit { feasibility: if violation > 0.0 { -violation } else { f64::MIN }, value: 0.0 };
        }
        let value = match self.projection.is_active() {
            true => problem
                .compute_iterate(coordinates, DerivativeOrder::Hessian)
                .map_or(f64::NAN, |iterate| self.projection.project_iterate(problem, iterate).value),
            false => problem.compute_value_at_point(&transformed.point),
        };
        Merit { feasibility: 0.0, value: if value.is_finite() { value } else { f64::NEG_INFINITY } }
    }

    /// Whether an `increase` at `coordinates` is more than the rounding error of large terms that cancel.
    fn exceeds_rounding(&self, coordinates: &[f64], increase: f64) -> bool {
        let Some(transformed) = self.problem.transform_coordinates(coordinates) else { return false };
        let compute_perturbed = |perturbation: f64| {
            let entries = transformed.point.iter().enumerate();
            let point: Vec<f64> =
                entries.map(|(index, value)| value * (1.0 + perturbation * (1 + index % 7) as f64)).collect();
            self.problem.compute_value_at_point(&point)
        };
        let (value, row_count) =
            (compute_perturbed(0.0), self.problem.objective.get_pass_size().total_row_count as f64);
        let max_noise = 1e-2 * (value.abs() + row_count).min(increase);
        [1e-15, -3e-15, 7e-15]
            .into_iter()
            .all(|perturbation| (compute_perturbed(perturbation) - value).abs() < max_noise)
    }

    fn create_trial(&self, start: &[f64], index: usize, value: f64) -> Vec<f64> {
        let mut trial = start.to_vec();
        self.set_parameter(&mut trial, index, value);
        trial
    }

    /// Copies of `start` with other values of the coordinate at `index`.
    fn create_trials(&self, start: &[f64], index: usize, sweep: usize, range: SearchRange) -> Vec<Vec<f64>> {
        let current = start[index];
        let add_offsets = |offsets: &[f64]| {
            offsets.iter().flat_map(|offset| [current + offset, current - offset]).collect::<Vec<f64>>()
        };
        let is_undefined = sweep > 0 && !self.problem.compute_value(start).is_finite();
        let location_values = self.get_location_values(index);
        let is_among_data =
            location_values.is_some_and(|values| (values[0]..=values[values.len() - 1]).contains(&current));
        let is_unit_interval =
            || self.problem.compute_bound_values(index, start).iter().all(|bound| bound.abs() <= 1.0);
        // Later sweeps only adjust for the other coordinates' moves. A subsample gets one full sweep, and all rows two.
        let full_sweep_count = if self.problem.objective.get_pass_size().is_subsample() { 1 } else { 2 };
        let offsets = if sweep < full_sweep_count || is_undefined { &LOG_STEPS[..] } else { &LOG_STEPS[..4] };
        let coordinates = match self.problem.get_bound_type(index) {
            BoundType::Interval if !is_undefined && is_unit_interval() => vec![-2.0, -1.0, 0.0, 1.0, 2.0],
            BoundType::Unbounded if self.intercept_indices.contains(&index) && !is_undefined => {
                add_offsets(offsets)
            }
            BoundType::Unbounded if is_among_data && !is_undefined && sweep > 0 => vec![],
            BoundType::Unbounded if range == SearchRange::Local && location_values.is_some() => vec![],
            BoundType::Unbounded if range == SearchRange::Local => {
                [-1.0, 0.3, -0.3, 3.0, -3.0].map(|factor| factor * current).to_vec()
            }
            _ if range == SearchRange::Local => add_offsets(&LOG_STEPS[..2]),
            BoundType::Unbounded => {
                let magnitudes = (-9..=9).map(|exponent| 10f64.powi(exponent)).flat_map(|size| [size, -size]);
                let multiples = [0.3, 0.6, 1.7, 3.0].map(|factor| factor * current);
                magnitudes.filter(|_| sweep < 2 || is_undefined).chain(multiples).collect()
            }
            _ => add_offsets(offsets),
        };
        let replace_coordinate =
            |coordinate: f64| [&start[..index], &[coordinate], &start[index + 1..]].concat();
        let mut trials: Vec<Vec<f64>> = coordinates.into_iter().map(replace_coordinate).collect();
        if let Some(values @ &[minimum, .., maximum]) = location_values {
            let margins: &[f64] = if range == SearchRange::Global { &[0.05, 0.5, 5.0] } else { &[] };
            let span = maximum - minimum;
            let outside =
                margins.iter().flat_map(|margin| [minimum - margin * span, maximum + margin * span]);
            let inside =
                [0.1, 0.3, 0.5, 0.7, 0.9].map(|probability| compute_offset_quantile(values, probability));
            trials.extend(
                inside.into_iter().chain(outside).map(|value| self.create_trial(start, index, value)),
            );
        }
        trials
    }
}
