//! Maximizes over the parameters that are cheap once the others are given.
//!
//! Where the objective is quadratic in some parameters, one step solves for them. Where a parameter
//! appears only outside the sum over rows, it is maximized without a pass. Doing both after every
//! step straightens the curved valleys of nonlinear least squares.

use crate::fit::problem::{Iterate, Problem};
use crate::fit::tolerances::{MAX_LOG_STEP, RELATIVE_RIDGE};
use crate::objective::{DerivativeOrder, SymmetricMatrix};

/// A coordinate with a smaller decrement is within a tenth of a standard error of its maximum.
const COORDINATE_DECREMENT: f64 = 1e-2;
const MAX_COORDINATE_ITERATION_COUNT: usize = 12;

#[derive(Clone)]
pub(crate) struct VariableProjection {
    linear_mask: Vec<bool>,
    outer_indices: Vec<usize>,
}

impl VariableProjection {
    pub fn new(problem: &Problem, projects_linear_parameters: bool) -> VariableProjection {
        let properties = problem.get_properties();
        let mut linear_mask = vec![false; problem.get_dimension()];
        if projects_linear_parameters && (properties.is_least_squares || !problem.get_pass_cost().is_large())
        {
            properties.linear_indices.iter().for_each(|&index| linear_mask[index] = !problem.is_held[index]);
        }
        let mut outer_indices = properties.outer_indices.clone();
        outer_indices.retain(|&index| !problem.is_held[index] && problem.is_bounded(index));
        VariableProjection { linear_mask, outer_indices }
    }

    pub fn is_linear(&self, index: usize) -> bool {
        self.linear_mask[index]
    }

    /// Whether the coordinate at `index` is maximized whenever the linear ones are.
    pub fn is_projected(&self, index: usize) -> bool {
        self.linear_mask[index] || (self.is_active() && self.outer_indices.contains(&index))
    }

    pub fn is_active(&self) -> bool {
        self.linear_mask.contains(&true)
    }

    /// Far from the maximum, removes the cross terms of the outer parameters. They would turn the
    /// model of a sum of squares into that of its logarithm, which has no maximum.
    pub fn decouple_outer_parameters(&self, curvature: &mut SymmetricMatrix, gradient: &[f64]) {
        for &outer in &self.outer_indices {
            let others = (0..gradient.len()).filter(|&index| index != outer);
            let is_far = |index: usize| {
                gradient[index].powi(2) > COORDINATE_DECREMENT * curvature.get_entry(index, index).abs()
            };
            if others.clone().any(is_far) || curvature.factorize_exactly().is_none() {
                others.for_each(|index| curvature.set_entry(outer, index, 0.0));
            }
        }
    }

    /// Takes and returns an iterate with a Hessian. The objective never decreases.
    pub fn project_iterate(&self, problem: &Problem, mut current: Iterate) -> Iterate {
        if self.is_active() {
            let step = solve_subsystem(&current.information, &current.gradient, &self.linear_mask);
            let next = step.and_then(|step| {
                problem.compute_iterate(&current.apply_step(1.0, &step), DerivativeOrder::Hessian)
            });
            current = next.filter(|next| next.value >= current.value).unwrap_or(current);
        }
        self.outer_indices
            .iter()
            .fold(current, |current, &index| maximize_coordinate(problem, current, index))
    }
}

/// The Newton step in the coordinates selected by `mask`, with the others held.
pub(crate) fn solve_subsystem(
    information: &SymmetricMatrix,
    gradient: &[f64],
    mask: &[bool],
) -> Option<Vec<f64>> {
    let mut matrix = information.clone();
    (0..mask.len()).filter(|&index| !mask[index]).for_each(|index| matrix.scale_index(index, 0.0));
    let factorization = matrix.factorize_shifted(|index| match matrix.get_entry(index, index) {
        0.0 => 1.0,
        entry => RELATIVE_RIDGE * entry,
    })?;
    let masked: Vec<f64> = gradient
        .iter()
        .zip(mask)
        .map(|(&entry, &is_selected)| if is_selected { entry } else { 0.0 })
        .collect();
    Some(factorization.solve_system(&masked))
}

/// Newton's method in one log or logit coordinate.
fn maximize_coordinate(problem: &Problem, mut current: Iterate, index: usize) -> Iterate {
    let row_count = problem.objective.get_pass_size().total_row_count as f64;
    let mut max_step = MAX_LOG_STEP;
    for _ in 0..MAX_COORDINATE_ITERATION_COUNT {
        let derivative = current.gradient[index];
        let curvature = current.information.get_entry(index, index)
            - derivative * current.transformed.log_jacobian_derivatives[index];
        if derivative.powi(2) < COORDINATE_DECREMENT * curvature || derivative.abs() < COORDINATE_DECREMENT {
            break;
        }
        // On the steep side of an exponential each Newton step is short, but the derivative per row
        // shows the remaining distance.
        let log_distance = (derivative.abs() / row_count).ln() / 2.0;
        let step = (derivative.abs() / curvature.max(0.0)).max(log_distance).min(max_step.max(log_distance));
        let mut target = current.coordinates.clone();
        target[index] += step.min(4.0 * max_step).copysign(derivative);
        match problem
            .compute_iterate(&target, DerivativeOrder::Hessian)
            .filter(|next| next.value > current.value)
        {
            Some(next) => (current, max_step) = (next, (2.0 * max_step).min(16.0)),
            None => max_step = max_step.min(step) / 8.0,
        }
    }
    current
}
