//! Checks that the Hessian describes the objective: one standard error along any direction should
//! decrease it by about 0.5.

use crate::fit::cost_model::MAX_PROBE_DIRECTION_COUNT;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::result::DivergenceDirection;
use crate::fit::tolerances::*;
use crate::objective::{SchurFactorization, dot_product};

#[derive(PartialEq)]
pub(super) enum ProbeOutcome {
    /// Every probe decreased the objective by about the predicted amount.
    Quadratic,
    /// Every probe decreased it, but not all as predicted.
    NotQuadratic,
    /// It is constant along this direction.
    Flat(DivergenceDirection),
    /// It is higher at this point.
    Higher(Vec<f64>),
}

pub(super) struct CurvatureProbe<'p, 'a> {
    problem: &'p Problem<'a>,
    iterate: &'p Iterate,
    /// The least certain of a set of conjugate directions, each one standard error long.
    directions: Vec<Vec<f64>>,
    /// For each coordinate, the inverse of a change that counts as large.
    inverse_units: Vec<f64>,
}

impl<'p, 'a> CurvatureProbe<'p, 'a> {
    pub fn new(problem: &'p Problem<'a>, iterate: &'p Iterate, factorization: &SchurFactorization) -> Self {
        let (dimension, column_scales) = (problem.get_dimension(), problem.objective.get_column_scales());
        let compute_inverse_unit = |index: usize| match column_scales[index] {
            _ if problem.is_bounded(index) && !iterate.transformed.is_identity => 1.0,
            0.0 => iterate.coordinates[index].abs().recip(),
            column_scale => column_scale,
        };
        let inverse_units: Vec<f64> = (0..dimension).map(compute_inverse_unit).collect();
        let pivots = factorization.list_pivots();
        let mut indices: Vec<usize> =
            (0..dimension).filter(|&index| iterate.transformed.is_moving(index)).collect();
        // Scalars go before coefficients, in which an objective is usually closer to quadratic.
        let get_key =
            |index: usize| (column_scales[index] == 0.0, inverse_units[index].powi(2) / pivots[index]);
        indices.sort_by(|&a, &b| get_key(b).0.cmp(&get_key(a).0).then(get_key(b).1.total_cmp(&get_key(a).1)));
        let create_direction = |&index: &usize| {
            factorization
                .unwhiten_vector(&(0..dimension).map(|other| f64::from(other == index)).collect::<Vec<f64>>())
        };
        let directions = indices.iter().take(MAX_PROBE_DIRECTION_COUNT).map(create_direction).collect();
        CurvatureProbe { problem, iterate, directions, inverse_units }
    }

    /// Probes the sum of all directions in one pass. If that agrees with the quadratic model, returns the
    /// relative change of the Hessian over one standard error that the deviation implies.
    pub fn probe_jointly(&self) -> Option<f64> {
        let direction_count = self.directions.len() as f64;
        let sum_entries = |index: usize| self.directions.iter().map(|direction| direction[index]).sum();
        let step: Vec<f64> = (0..self.problem.get_dimension()).map(sum_entries).collect();
        let deviation = (self.compute_decrease(&step, 1.0) - direction_count / 2.0).abs();
        // A cubic term c z³/6 changes the second derivative by c z.
        let rate = 6.0 * deviation / direction_count.max(1.0).sqrt();
        (deviation < MAX_JOINT_PROBE_DEVIATION && !self.has_few_rows()).then_some(rate)
    }

    /// On few rows separate probes cost little, and large deviations could cancel in a joint one.
    fn has_few_rows(&self) -> bool {
        self.problem.objective.get_pass_size().visited_row_count
            < crate::fit::cost_model::MIN_BLOCK_SAMPLE_ROW_COUNT
    }

    /// Probes both sides of each direction at `length` standard errors.
    pub fn probe_each_direction(&self, length: f64) -> ProbeOutcome {
        let mut outcome = ProbeOutcome::Quadratic;
        for (direction, step_length) in
            self.directions.iter().flat_map(|direction| [(direction, length), (direction, -length)])
        {
            let decrease = self.compute_decrease(direction, step_length);
            let ratio = decrease / (length * length / 2.0);
            if decrease < -DISTINCT_VALUE_DIFFERENCE {
                return ProbeOutcome::Higher(self.compute_point(direction, step_length));
            } else if ratio < FLAT_PROBE_RATIO {
                outcome = ProbeOutcome::Flat(self.find_leading_coordinates(direction, step_length));
            } else if !PROBE_DECREASE_RATIOS.contains(&ratio) && outcome == ProbeOutcome::Quadratic {
                outcome = ProbeOutcome::NotQuadratic;
            }
        }
        outcome
    }

    fn compute_point(&self, direction: &[f64], step_length: f64) -> Vec<f64> {
        let coordinates = self.iterate.apply_step(step_length, direction);
        if self.iterate.transformed.is_identity {
            coordinates
        } else {
            self.problem.compute_point(&coordinates)
        }
    }

    /// The objective's decrease below its tangent plane. It is infinite outside the domain.
    fn compute_decrease(&self, direction: &[f64], step_length: f64) -> f64 {
        let coordinates = self.iterate.apply_step(step_length, direction);
        let value = match self.iterate.transformed.is_identity {
            true if self.problem.is_feasible(&coordinates) => {
                self.problem.compute_value_at_point(&coordinates)
            }
            true => f64::NEG_INFINITY,
            false => self.problem.compute_value(&coordinates),
        };
        let tangent_value = self.iterate.value + step_length * dot_product(direction, &self.iterate.gradient);
        if value.is_finite() { tangent_value - value } else { f64::INFINITY }
    }

    /// The coordinates whose relative change along `direction` is within a factor of 10 of the largest.
    fn find_leading_coordinates(&self, direction: &[f64], sign: f64) -> DivergenceDirection {
        let compute_change = |index: usize| {
            if direction[index] == 0.0 { 0.0 } else { (direction[index] * self.inverse_units[index]).abs() }
        };
        let max_change = (0..direction.len()).map(compute_change).fold(0.0, f64::max);
        let leading = (0..direction.len()).filter(|&index| compute_change(index) >= 0.1 * max_change);
        leading.map(|index| (index, (sign * direction[index]).signum())).collect()
    }
}
