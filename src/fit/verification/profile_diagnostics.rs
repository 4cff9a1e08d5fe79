//! Classifies a point by the profile of its least certain coordinate.
//!
//! Derivatives can mislead. On a slope that flattens, rounding creates false maxima; at an inflection or
//! on a plateau the gradient vanishes; and along a curved ridge Newton's method converges slowly. The
//! profile is followed in both directions, and only changes well above the objective's noise count.

use crate::fit::problem::Problem;
use crate::fit::result::{DivergenceDirection, SolverResult, TerminationReason};
use crate::fit::solvers::{ProfileTracer, SolverOptions, estimate_function_noise};
use crate::fit::tolerances::*;
use crate::objective::DerivativeOrder;

/// Steps in the profiled log coordinate. Together they cover about 40 orders of magnitude.
const PROFILE_STEPS: [f64; 19] =
    [0.2, 0.4, 0.6, 0.8, 1.0, 1.0, 1.0, 1.5, 1.5, 2.0, 2.0, 2.0, 3.0, 3.0, 5.0, 8.0, 13.0, 20.0, 30.0];
const PROFILE_POINT_OPTIONS: SolverOptions =
    SolverOptions { max_iteration_count: 60, ..SolverOptions::DEFAULT };

pub(super) enum ProfileFinding {
    /// The profile decreases on both sides.
    Isolated,
    /// It could not be followed far enough to tell.
    Inconclusive,
    /// It is flat, divergent or unbounded, as this result says.
    Replaced(Box<SolverResult>),
    /// It has a higher maximum near these coordinates.
    Higher(Vec<f64>),
}

#[derive(Clone)]
struct ProfilePoint {
    coordinates: Vec<f64>,
    value: f64,
    /// The smallest change of `value` that is not rounding error.
    resolution: f64,
}

/// The profile on one side.
struct ProfilePath {
    /// From the origin up to, but not including, a significant decrease.
    points: Vec<ProfilePoint>,
    /// That decrease, as a multiple of the resolution.
    final_decrease: Option<f64>,
}

struct ProfileDiagnostics<'p, 'a> {
    problem: &'p Problem<'a>,
    tracer: ProfileTracer<'p, 'a>,
}

/// `noise` is the objective's at `result`. `profiled_index` overrides the choice of the coordinate.
pub(super) fn diagnose_profile(
    problem: &Problem,
    result: &SolverResult,
    noise: f64,
    profiled_index: Option<usize>,
) -> ProfileFinding {
    ProfileDiagnostics { problem, tracer: ProfileTracer::new(problem, &result.iterate, profiled_index) }
        .classify_result(result, noise)
}

impl ProfileDiagnostics<'_, '_> {
    fn classify_result(&self, result: &SolverResult, noise: f64) -> ProfileFinding {
        let profiled = self.tracer.profiled_index;
        let mut origin = ProfilePoint {
            coordinates: result.iterate.coordinates.clone(),
            value: result.value,
            resolution: compute_resolution(noise),
        };
        if !result.is_stationary()
            && let Some((point, _)) = self.solve_point(&origin.coordinates)
        {
            origin = point;
        }
        let outward = origin.coordinates[profiled].signum();
        let mut paths = [outward, -outward].map(|sign| self.trace_path(&origin, sign));
        paths.sort_by(|a, b| {
            b.compute_increase()
                .total_cmp(&a.compute_increase())
                .then(a.final_decrease.is_some().cmp(&b.final_decrease.is_some()))
        });
        let [forward, backward] = &paths;
        let log_unit = if self.problem.is_bounded(profiled) {
            1.0
        } else {
            result.point[profiled].hypot(self.tracer.units[profiled])
        };
        let is_uninformed = log_unit.powi(2) * result.iterate.get_curvature(profiled) < FLAT_CURVATURE_RATIO;
        // A slope that flattens is entered gradually. A flat ridge ends abruptly, or never.
        let is_slope = backward.final_decrease.is_some_and(|decrease| {
            decrease < 1e3 * SIGNIFICANT_DECREASE_RATIO
                || is_uninformed
                || !result.is_stationary()
                || noise > 1e-7
        });
        let is_isolated = paths
            .iter()
            .all(|path| path.points.get(1).is_none_or(|next| origin.compute_decrease(next) > 1.0));
        let is_curved = result
            .factorization
            .as_ref()
            .is_some_and(|factorization| factorization.min_pivot > WELL_CONDITIONED_PIVOT);
        let is_singular = result.termination == TerminationReason::SingularHessian;
        let has_increase = forward.compute_increase() > 0.0;
        match forward.final_decrease {
            Some(_) if has_increase || !result.is_stationary() => {
                ProfileFinding::Higher(forward.get_highest().coordinates.clone())
            }
            Some(_) if is_isolated || (is_curved && !is_uninformed) => ProfileFinding::Isolated,
            None if has_increase
                || is_slope
                || (is_uninformed && result.termination == TerminationReason::IterationLimit) =>
            {
                self.classify_divergence(forward, backward)
            }
            None if forward.points.len() == 1 && is_singular && backward.points.len() == 1 => {
                self.replace_result(&origin, TerminationReason::LineSearchFailure)
            }
            None if forward.points.len() == 1 && !is_singular => ProfileFinding::Inconclusive,
            _ => self.replace_result(&origin, TerminationReason::SingularHessian),
        }
    }

    /// The end of a `forward` path that never decreased.
    fn classify_divergence(&self, forward: &ProfilePath, backward: &ProfilePath) -> ProfileFinding {
        let points: Vec<&ProfilePoint> = backward.points[1..].iter().rev().chain(&forward.points).collect();
        let last_accurate = points
            .iter()
            .rposition(|point| point.resolution < DISTINCT_VALUE_DIFFERENCE)
            .filter(|&index| index > 0);
        let [.., previous, last] = points[..=last_accurate.unwrap_or(points.len() - 1)] else {
            return ProfileFinding::Inconclusive;
        };
        let [before, after] =
            [previous, last].map(|point| self.tracer.to_log_coordinates(&point.coordinates));
        let step = (after[self.tracer.profiled_index] - before[self.tracer.profiled_index]).abs();
        let is_diverging = |&index: &usize| {
            let is_receding = self.problem.is_bounded(index) || after[index].abs() > before[index].abs();
            is_receding && (after[index] - before[index]).abs() > 0.2 * step
        };
        let diverging = self.problem.list_moving_indices().filter(is_diverging);
        let direction: DivergenceDirection =
            diverging.map(|index| (index, (after[index] - before[index]).signum())).collect();
        match last.value - previous.value > UNBOUNDED_LOG_SLOPE * step {
            _ if direction.is_empty() => ProfileFinding::Inconclusive,
            true => self.replace_result(last, TerminationReason::Unbounded(direction)),
            false => self.replace_result(last, TerminationReason::DivergentCoordinates(direction)),
        }
    }

    fn replace_result(&self, point: &ProfilePoint, termination: TerminationReason) -> ProfileFinding {
        match self.problem.compute_iterate(&point.coordinates, DerivativeOrder::Hessian) {
            Some(iterate) => {
                ProfileFinding::Replaced(Box::new(SolverResult::from_iterate(iterate, termination)))
            }
            None => ProfileFinding::Inconclusive,
        }
    }

    fn trace_path(&self, origin: &ProfilePoint, sign: f64) -> ProfilePath {
        let mut path = ProfilePath { points: vec![origin.clone()], final_decrease: None };
        let max_resolution = compute_resolution(MAX_PROFILE_NOISE).max(4.0 * origin.resolution);
        for (step_index, step) in PROFILE_STEPS.into_iter().enumerate() {
            let step = sign * if step_index == 0 { step.min(self.tracer.standard_error) } else { step };
            let Some((mut next, is_stationary)) =
                self.take_step(&path, step).filter(|(next, _)| next.resolution < max_resolution)
            else {
                break;
            };
            // Rounding error changes gradually along a path, so a sudden small estimate is chance.
            next.resolution =
                next.resolution.max(path.points[step_index].resolution * (-1.2 * step.abs()).exp());
            let decrease = path.get_highest().compute_decrease(&next);
            if decrease > SIGNIFICANT_DECREASE_RATIO {
                path.final_decrease = (is_stationary || step_index == 0).then_some(decrease);
                break;
            }
            path.points.push(next);
        }
        path
    }

    /// An unfinished run gives only a lower bound on the profile, so a decrease after one is retried with
    /// a shorter step.
    fn take_step(&self, path: &ProfilePath, step: f64) -> Option<(ProfilePoint, bool)> {
        let mut recent = path.points.iter().rev().map(|point| &point.coordinates[..]);
        let (last, previous) = (recent.next()?, recent.next());
        let mut solved = None;
        for step_length in [1.0, 0.25, 0.06] {
            solved = self.solve_point(&self.tracer.predict_next_point(previous, last, step_length * step));
            let is_reliable = |(next, is_stationary): &(ProfilePoint, bool)| {
                *is_stationary || path.get_highest().compute_decrease(next) < SIGNIFICANT_DECREASE_RATIO
            };
            if solved.as_ref().is_some_and(is_reliable) {
                break;
            }
        }
        solved
    }

    /// The profile at the profiled coordinate's value in `start`, and whether the run to it finished.
    fn solve_point(&self, start: &[f64]) -> Option<(ProfilePoint, bool)> {
        let (coordinates, result) = self.tracer.solve_profile_point(start, PROFILE_POINT_OPTIONS)?;
        let resolution = compute_resolution(estimate_function_noise(self.problem, &result));
        Some((ProfilePoint { coordinates, value: result.value, resolution }, result.is_stationary()))
    }
}

fn compute_resolution(noise: f64) -> f64 {
    1e-9 + 4.0 * noise
}

impl ProfilePoint {
    /// How far below this point `other` is, as a multiple of their joint resolution.
    fn compute_decrease(&self, other: &ProfilePoint) -> f64 {
        (self.value - other.value) / (self.resolution + other.resolution)
    }
}

impl ProfilePath {
    /// The point with the highest lower bound on its value.
    fn get_highest(&self) -> &ProfilePoint {
        let get_lower_bound = |point: &ProfilePoint| point.value - point.resolution;
        self.points
            .iter()
            .max_by(|a, b| get_lower_bound(a).total_cmp(&get_lower_bound(b)))
            .expect("a path has its origin")
    }

    /// The increase over the origin, or 0 if that could be rounding error.
    fn compute_increase(&self) -> f64 {
        let (origin, highest) = (&self.points[0], self.get_highest());
        if highest.compute_decrease(origin) > 1.0 { highest.value - origin.value } else { 0.0 }
    }
}
