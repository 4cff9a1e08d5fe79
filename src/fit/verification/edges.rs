//! Detects a point that lies against a pole, or against the edge of the objective's domain.
//!
//! At a distance d from a pole of a density the objective is −α log d, so it loses the same amount each
//! time that d grows by a constant factor. At a kink or a regular edge the loss is proportional to d.

use crate::fit::problem::Problem;
use crate::fit::result::{Edge, SolverResult, TerminationReason};
use crate::fit::tolerances::{ADJACENT_EDGE_DISTANCE, MIN_POLE_DECREASE, POLE_DECREASE_RATIOS};
use crate::objective::DerivativeOrder;

/// How many parameters, those with the steepest relative slope, are followed to an edge.
const MAX_FOLLOWED_PARAMETER_COUNT: usize = 3;
const BISECTION_COUNT: usize = 60;

/// `Pole` or `UndeclaredEdge` if the objective increases from `result` to one.
pub(super) fn classify_adjacent_edge(problem: &Problem, result: &SolverResult) -> Option<TerminationReason> {
    let point = &result.point;
    let expansion = problem.compute_derivatives(point, DerivativeOrder::Hessian);
    let compute_reach = |index: usize| {
        // The objective is convex near a pole, where its first derivative over its second is the distance.
        let convex_distance = expansion.gradient[index].abs() / expansion.hessian.get_entry(index, index);
        let is_near_zero = convex_distance > 0.0 && convex_distance <= 2.0 * point[index].abs();
        (ADJACENT_EDGE_DISTANCE * point[index].abs()).max(if is_near_zero {
            4.0 * convex_distance
        } else {
            0.0
        })
    };
    let compute_increase = |index: usize| (expansion.gradient[index] * compute_reach(index)).abs();
    let mut indices: Vec<usize> = problem.list_moving_indices().collect();
    indices.retain(|&index| {
        !result.is_local_maximum()
            || compute_increase(index) > MIN_POLE_DECREASE
            || compute_increase(index).is_nan()
    });
    indices.sort_by(|&a, &b| compute_increase(b).total_cmp(&compute_increase(a)));
    let mut undeclared_edge = None;
    for index in indices.into_iter().take(MAX_FOLLOWED_PARAMETER_COUNT) {
        let derivative = expansion.gradient[index];
        for sign in [1.0, -1.0].into_iter().filter(|sign| sign * derivative > 0.0 || !derivative.is_finite())
        {
            let line = Line { problem, point, index };
            let boundary = line.find_boundary(sign * compute_reach(index));
            let edge = line.describe_edge(boundary.map(|[_, outside]| outside));
            if line.has_pole_at(boundary.map_or(point[index], |[inside, _]| inside), sign) {
                return Some(TerminationReason::Pole(edge));
            }
            let is_adjacent = boundary.is_some_and(|[inside, _]| {
                (inside - point[index]).abs() < ADJACENT_EDGE_DISTANCE * inside.abs()
            });
            if is_adjacent && edge.constraints.is_empty() && edge.row_location.is_some() {
                undeclared_edge.get_or_insert(TerminationReason::UndeclaredEdge(edge));
            }
        }
    }
    undeclared_edge
}

/// The objective as a function of the parameter at `index`.
struct Line<'p, 'a> {
    problem: &'p Problem<'a>,
    point: &'p [f64],
    index: usize,
}

impl Line<'_, '_> {
    fn compute_point(&self, value: f64) -> Vec<f64> {
        [&self.point[..self.index], &[value], &self.point[self.index + 1..]].concat()
    }

    /// NaN outside the bounds and constraints.
    fn compute_value(&self, value: f64) -> f64 {
        let point = self.compute_point(value);
        if self.problem.is_feasible(&point) { self.problem.compute_value_at_point(&point) } else { f64::NAN }
    }

    /// The last value at which the objective is finite and the first at which it is not, within `offset`.
    fn find_boundary(&self, offset: f64) -> Option<[f64; 2]> {
        let (mut inside, mut outside) = (self.point[self.index], self.point[self.index] + offset);
        if self.compute_value(outside).is_finite() {
            return None;
        }
        for _ in 0..BISECTION_COUNT {
            let middle = inside.midpoint(outside);
            if middle == inside || middle == outside {
                break;
            }
            *(if self.compute_value(middle).is_finite() { &mut inside } else { &mut outside }) = middle;
        }
        Some([inside, outside])
    }

    /// Whether the objective grows logarithmically as the parameter approaches `anchor` in the direction `sign`.
    fn has_pole_at(&self, anchor: f64, sign: f64) -> bool {
        let distance =
            (1e2 * f64::EPSILON * anchor.abs()).max(1e-8 * (anchor - self.point[self.index]).abs());
        let values =
            [1.0, 1e1, 1e2, 1e3].map(|multiple| self.compute_value(anchor - sign * multiple * distance));
        let decreases = [0, 1, 2].map(|index| values[index] - values[index + 1]);
        decreases[0] > MIN_POLE_DECREASE
            && decreases.iter().all(|decrease| POLE_DECREASE_RATIOS.contains(&(decrease / decreases[0])))
    }

    fn describe_edge(&self, outside: Option<f64>) -> Edge {
        let mut edge = Edge { indices: vec![self.index], ..Edge::default() };
        let Some(point) = outside.map(|value| self.compute_point(value)) else { return edge };
        for terms in self.problem.objective.create_nonsmooth_terms() {
            if let Some(constraint) = terms.get_constraint()
                && terms.compute_arguments(&point).iter().any(|&slack| slack <= 0.0)
            {
                edge.constraints.push(format!("{} = {}", constraint.lower, constraint.upper));
            }
        }
        let is_within_bounds =
            !self.problem.compute_coordinates(&point).iter().any(|coordinate| coordinate.is_nan());
        edge.row_location = self.problem.objective.locate_undefined_row(&point).filter(|_| is_within_bounds);
        edge
    }
}
