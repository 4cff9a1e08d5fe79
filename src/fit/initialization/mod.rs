//! Starting values, from the structure of the objective and from the data.
//!
//! A parameter that is subtracted from data starts among those data, and a linear predictor that is
//! subtracted from data starts at least squares. A grid search then tries the other scalars at every
//! order of magnitude, so that the units of the data do not matter.

mod default_start;
mod grid_search;

use fastrand::Rng;

use super::problem::Problem;
use super::solvers::{VariableProjection, solve_subsystem};
use crate::math::normal_quantile;
use crate::objective::{BoundType, DerivativeOrder, Location, LocationKind, Magnitude};
pub(super) use default_start::{compute_default_start, compute_finite_coordinates, fill_intercepts};
pub(super) use grid_search::SearchRange;

/// A bounded vector, or a list of intercepts, up to this length is searched entry by entry.
const MAX_SEARCHED_ENTRY_COUNT: usize = 12;

/// Generates starts, in coordinates, for one problem.
#[derive(Clone)]
pub(super) struct StartGenerator<'p, 'a> {
    problem: &'p Problem<'a>,
    /// The caller's starting values, in the objective's basis.
    given: &'p [Option<f64>],
    pub locations: Vec<Location>,
    /// The coordinates that the grid search varies one at a time.
    scalar_indices: Vec<usize>,
    /// Those of them that move additively.
    intercept_indices: Vec<usize>,
    projection: VariableProjection,
}

impl<'p, 'a> StartGenerator<'p, 'a> {
    pub fn new(problem: &'p Problem<'a>, given: &'p [Option<f64>]) -> Self {
        let properties = problem.get_properties();
        let (mut scalar_indices, mut single_indices) = (vec![], vec![]);
        for block in &properties.blocks {
            let moving: Vec<usize> = block.indices.clone().filter(|&index| !problem.is_held[index]).collect();
            // A vector with one moving entry, as when its entries are tied, acts as a scalar.
            if let [index] = moving[..] {
                single_indices.push(index);
            }
            if moving.len() == 1
                || (moving.len() <= MAX_SEARCHED_ENTRY_COUNT
                    && moving.iter().all(|&index| problem.is_bounded(index)))
            {
                scalar_indices.extend(moving);
            }
        }
        let is_tied_vector = |index: usize| {
            single_indices.contains(&index)
                && properties
                    .blocks
                    .iter()
                    .any(|block| block.indices.len() > 1 && block.indices.contains(&index))
        };
        let mut intercept_indices = properties.intercept_indices.clone();
        intercept_indices.retain(|&index| !problem.is_held[index] && !is_tied_vector(index));
        scalar_indices.retain(|index| !intercept_indices.contains(index));
        scalar_indices.extend(intercept_indices.iter().take(MAX_SEARCHED_ENTRY_COUNT));
        let mut locations = problem.objective.find_locations();
        locations.retain(|location| single_indices.contains(&location.index));
        scalar_indices.sort_by_key(|&index| {
            let is_location = locations.iter().any(|location| location.index == index);
            (problem.get_bound_type(index) == BoundType::Interval, is_location, problem.is_bounded(index))
        });
        let projection = VariableProjection::new(problem, true);
        StartGenerator { problem, given, locations, scalar_indices, intercept_indices, projection }
    }

    /// The result of a grid search over every order of magnitude.
    pub fn create_grid_start(&self) -> Vec<f64> {
        let start = self.refine_on_subsample(self.create_initial_guess(&[]), SearchRange::Global);
        self.repair_start(start)
    }

    /// A start at the magnitudes that the units of the data imply, if the model shows any.
    pub fn create_dimensional_start(&self) -> Option<Vec<f64>> {
        let magnitudes = self.estimate_magnitudes(None);
        let start = (!magnitudes.is_empty()).then(|| self.create_initial_guess(&magnitudes))?;
        Some(self.repair_start(self.refine_on_subsample(start, SearchRange::Local)))
    }

    /// The magnitude of each scalar that has no given value and is not a position among the data.
    pub fn estimate_magnitudes(&self, feature_width: Option<(usize, f64)>) -> Vec<Magnitude> {
        let problem = self.problem;
        let default_point = problem.compute_point(&compute_default_start(problem, self.given));
        let get_known_size = |index: usize| {
            let is_scalar = self.scalar_indices.contains(&index) || problem.fixed_values[index].is_some();
            let is_known =
                !self.is_unspecified(index) || problem.get_bound_type(index) == BoundType::Interval;
            (is_scalar && is_known).then(|| default_point[index].abs())
        };
        let mut magnitudes = problem.objective.estimate_magnitudes(&get_known_size, feature_width);
        magnitudes.retain(|&Magnitude { index, .. }| {
            let is_intercept_of_vector =
                self.intercept_indices.contains(&index) && !self.is_declared_scalar(index);
            let is_searched = self.scalar_indices.contains(&index) && !is_intercept_of_vector;
            let is_position = self
                .locations
                .iter()
                .any(|location| location.index == index && location.kind != LocationKind::Offset);
            is_searched && get_known_size(index).is_none() && !is_position
        });
        magnitudes
    }

    fn is_declared_scalar(&self, index: usize) -> bool {
        self.problem.get_properties().blocks.iter().any(|block| block.indices == (index..index + 1))
    }

    fn is_unspecified(&self, index: usize) -> bool {
        self.given[index].is_none() && !self.problem.is_held[index]
    }

    fn get_location_values(&self, index: usize) -> Option<&[f64]> {
        self.locations
            .iter()
            .find(|location| location.index == index)
            .map(|location| &location.sorted_values[..])
    }

    /// Scalars at `magnitudes`, locations among their data, and linear predictors at least squares.
    pub fn create_initial_guess(&self, magnitudes: &[Magnitude]) -> Vec<f64> {
        let problem = self.problem;
        let mut start = compute_default_start(problem, self.given);
        for &index in &self.scalar_indices {
            // A factor of 0 would hide the effect of every parameter that it multiplies.
            if self.is_unspecified(index)
                && !problem.is_bounded(index)
                && !self.intercept_indices.contains(&index)
            {
                start[index] = 0.1;
            }
        }
        for &Magnitude { index, size } in magnitudes {
            start[index] = if problem.is_bounded(index) { size.ln() } else { 0.3 * size };
        }
        let has_magnitude = |index: usize| magnitudes.iter().any(|magnitude| magnitude.index == index);
        for location in self
            .locations
            .iter()
            .filter(|location| self.is_unspecified(location.index) && !has_magnitude(location.index))
        {
            let peers = self.locations.iter().filter(|other| other.sorted_values == location.sorted_values);
            let rank = peers.clone().filter(|other| other.index < location.index).count();
            let probability = (rank as f64 + 0.5) / peers.count() as f64;
            self.set_parameter(
                &mut start,
                location.index,
                compute_offset_quantile(&location.sorted_values, probability),
            );
        }
        if problem.tie_leaders.is_empty() {
            self.fit_least_squares(&mut start);
        }
        start
    }

    fn fit_least_squares(&self, start: &mut [f64]) {
        let problem = self.problem;
        let Some(transformed) = problem.transform_coordinates(start) else { return };
        let basis = problem.objective.get_basis();
        let mut theta = basis.to_declared(&transformed.point).into_owned();
        let mask: Vec<bool> =
            (0..start.len()).map(|index| self.is_unspecified(index) && !problem.is_bounded(index)).collect();
        let mut is_fitted = vec![false; start.len()];
        for mut squares in problem.objective.compute_residual_squares(&theta) {
            squares.hessian.scale_entries(-1.0);
            let step = solve_subsystem(&squares.hessian, &squares.gradient, &mask).unwrap_or_default();
            for (index, step) in
                step.into_iter().enumerate().filter(|&(_, step)| step != 0.0 && step.is_finite())
            {
                theta[index] += if std::mem::replace(&mut is_fitted[index], true) { 0.0 } else { step };
            }
        }
        let point = basis.to_point(&theta);
        (0..start.len()).filter(|&index| mask[index]).for_each(|index| start[index] = point[index]);
    }

    /// A random start around `origin`. Its spread depends on `start_index`.
    pub fn perturb_start(&self, origin: &[f64], start_index: usize, random: &mut Rng) -> Vec<f64> {
        let problem = self.problem;
        let spread = [0.5, 1.0, 2.0][start_index % 3];
        let mut start = origin.to_vec();
        let mut draw_normal = || normal_quantile(random.f64().clamp(1e-3, 0.999));
        let iterate = problem.compute_iterate(origin, DerivativeOrder::Hessian);
        let rows_per_parameter =
            problem.objective.get_pass_size().total_row_count as f64 / start.len() as f64;
        for index in problem.list_moving_indices() {
            let is_multiplicative =
                self.scalar_indices.contains(&index) && !self.intercept_indices.contains(&index);
            if problem.is_bounded(index) {
                start[index] += spread * draw_normal();
            } else if is_multiplicative && start[index] != 0.0 {
                let changes_sign = self.given[index].is_none() && draw_normal() > 0.7;
                start[index] *= (spread * draw_normal()).exp() * if changes_sign { -1.0 } else { 1.0 };
            } else {
                let unit = iterate
                    .as_ref()
                    .map(|iterate| (rows_per_parameter / iterate.get_curvature(index)).sqrt());
                start[index] += spread * draw_normal() * unit.filter(|unit| unit.is_finite()).unwrap_or(0.0);
            }
        }
        let mut probabilities: Vec<f64> = self.locations.iter().map(|_| random.f64()).collect();
        if self.locations.iter().any(|location| problem.is_bounded(location.index)) {
            probabilities.sort_unstable_by(f64::total_cmp);
        }
        for (location, probability) in self.locations.iter().zip(probabilities) {
            if self.given[location.index].is_none() || start_index % 2 == 1 {
                self.set_parameter(
                    &mut start,
                    location.index,
                    compute_offset_quantile(&location.sorted_values, probability),
                );
            }
        }
        self.repair_start(start)
    }

    /// Sets the coordinate at `index` so that its parameter has `value`, if that is within its bounds.
    pub fn set_parameter(&self, coordinates: &mut [f64], index: usize, value: f64) {
        let transformed = self.problem.transform_coordinates(coordinates);
        let coordinate =
            transformed.map(|transformed| self.problem.compute_coordinate(index, value, &transformed.point));
        if let Some(coordinate) = coordinate.filter(|coordinate| coordinate.is_finite()) {
            coordinates[index] = coordinate;
        }
    }
}

/// A value near a quantile of `sorted_values`, but not on one of them, where a density may be infinite.
pub(super) fn compute_offset_quantile(sorted_values: &[f64], probability: f64) -> f64 {
    let last = sorted_values.len() - 1;
    let interquartile_range = sorted_values[last - last / 4] - sorted_values[last / 4];
    sorted_values[(probability * last as f64).round() as usize] + 0.0137 * interquartile_range
}
