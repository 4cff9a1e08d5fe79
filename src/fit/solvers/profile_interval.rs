//! The endpoints of a profile-likelihood interval, from gradients alone.
//!
//! On many rows the objective is so nearly quadratic that the Hessian at the maximum serves for every
//! step. This is Venzon and Moolgavkar's method with its matrix held fixed.

use crate::fit::cost_model::MIN_BLOCK_SAMPLE_ROW_COUNT;
use crate::fit::problem::Problem;
use crate::fit::tolerances::{INTERVAL_TOLERANCE, MAX_INTERVAL_CONTRACTION, MIN_INTERVAL_PIVOT};
use crate::objective::{DerivativeOrder, SchurFactorization, dot_product};

pub(crate) struct ProfileIntervalSolver<'p, 'a> {
    problem: &'p Problem<'a>,
    /// Of the maximum.
    coordinates: Vec<f64>,
    factorization: SchurFactorization,
}

impl<'p, 'a> ProfileIntervalSolver<'p, 'a> {
    /// `None` if `theta` is not a smooth maximum, or there are too few rows for this method to save time.
    pub fn new(problem: &'p Problem<'a>, theta: &[f64]) -> Option<Self> {
        let has_few_rows = problem.objective.get_pass_size().visited_row_count < MIN_BLOCK_SAMPLE_ROW_COUNT;
        if has_few_rows || problem.get_properties().has_kinks || problem.monitor.disables_shortcuts {
            return None;
        }
        let maximum =
            problem.compute_iterate(&problem.compute_coordinates(theta), DerivativeOrder::Hessian)?;
        let factorization = maximum
            .information
            .factorize_exactly()
            .filter(|factorization| factorization.min_pivot > MIN_INTERVAL_PIVOT)?;
        let is_stationary = factorization.compute_decrement(&maximum.gradient) < INTERVAL_TOLERANCE;
        is_stationary.then_some(ProfileIntervalSolver {
            problem,
            coordinates: maximum.coordinates,
            factorization,
        })
    }

    /// The objective's maximum where the unbounded parameter at `index` has `value`. `None` if the
    /// objective is too far from quadratic there.
    pub fn maximize_at(&self, index: usize, value: f64) -> Option<f64> {
        let problem = Some(self.problem).filter(|problem| !problem.is_bounded(index))?;
        let unit_vector: Vec<f64> =
            (0..problem.get_dimension()).map(|other| f64::from(other == index)).collect();
        let column = self.factorization.solve_system(&unit_vector);
        let project = |vector: &[f64], target: f64| -> Vec<f64> {
            let multiplier = (target - vector[index]) / column[index];
            vector.iter().zip(&column).map(|(entry, direction)| entry + multiplier * direction).collect()
        };
        let (mut coordinates, mut previous_decrement) = (project(&self.coordinates, value), f64::INFINITY);
        let statistic = (value - self.coordinates[index]).powi(2) / column[index];
        loop {
            let current = problem.compute_iterate(&coordinates, DerivativeOrder::Gradient)?;
            let step = project(&self.factorization.solve_system(&current.gradient), 0.0);
            let decrement = dot_product(&step, &current.gradient);
            if decrement < INTERVAL_TOLERANCE * statistic.max(1.0) {
                return Some(current.value + decrement / 2.0);
            }
            previous_decrement = Some(decrement)
                .filter(|&decrement| decrement < MAX_INTERVAL_CONTRACTION * previous_decrement)?;
            coordinates = current.apply_step(1.0, &step);
        }
    }

    /// The minimum and maximum of the parameter at `index` where the objective is `max_value` − z²/2.
    /// Each is `None` if the objective is too far from quadratic on that side.
    pub fn find_endpoints(&self, index: usize, max_value: f64, z: f64) -> [Option<f64>; 2] {
        let problem = self.problem;
        let unit_vector: Vec<f64> =
            (0..problem.get_dimension()).map(|other| f64::from(other == index)).collect();
        let mut direction = self.factorization.solve_system(&unit_vector);
        let se = direction[index].sqrt();
        direction.iter_mut().for_each(|entry| *entry /= se);
        // A bound that depends on other parameters would move this one with their coordinates.
        let has_constant_bounds = |point: &[f64]| {
            problem.objective.compute_bounds(index, point).iter().all(|bound| bound.gradient.is_empty())
        };
        let Some(center) = problem
            .transform_coordinates(&self.coordinates)
            .filter(|center| has_constant_bounds(&center.point))
        else {
            return [None, None];
        };
        let find_endpoint = |side: f64| {
            let start = self
                .coordinates
                .iter()
                .zip(&direction)
                .map(|(coordinate, entry)| coordinate + side * z * entry);
            let (mut coordinates, mut previous_length) = (start.collect::<Vec<f64>>(), z);
            loop {
                let current = problem.compute_iterate(&coordinates, DerivativeOrder::Gradient)?;
                let mut step = self.factorization.solve_system(&current.gradient);
                let decrement = dot_product(&step, &current.gradient);
                let radius = side * (2.0 * (current.value - max_value) + decrement + z * z).sqrt();
                let length = (decrement + radius * (2.0 * step[index] / se + radius)).abs().sqrt();
                step.iter_mut().zip(&direction).for_each(|(step, entry)| *step += radius * entry);
                coordinates = current.apply_step(1.0, &step);
                // The model's error over a step is its squared length times the Hessian's relative error.
                let contraction =
                    Some(length / previous_length).filter(|&ratio| ratio < MAX_INTERVAL_CONTRACTION)?;
                if contraction * length * length < INTERVAL_TOLERANCE * z / 4.0 {
                    return Some(problem.transform_coordinates(&coordinates)?.point[index]);
                }
                previous_length = length;
            }
        };
        [-1.0, 1.0].map(|side| find_endpoint(side * center.jacobian_diagonal[index].signum()))
    }
}
