//! Objectives that jump as a parameter crosses the data that it is compared with.
//!
//! Derivatives say nothing about a jump, so each interval between thresholds is tried in turn, with
//! the other parameters at their maximum.

use super::propose_maxima;
use crate::fit::cost_model::MAX_CHANGE_POINT_WORK;
use crate::fit::initialization::compute_default_start;
use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult};
use crate::fit::solvers::{SolverOptions, maximize_locally};
use crate::fit::tolerances::{ABSOLUTE_VALUE_TOLERANCE, DISTINCT_VALUE_DIFFERENCE};
use crate::objective::ChangePoint;

const MAX_SWEEP_COUNT: usize = 10;
const MIN_THRESHOLD_COUNT: usize = 40;
const THRESHOLD_OPTIONS: SolverOptions = SolverOptions { max_iteration_count: 30, ..SolverOptions::DEFAULT };

/// What the user should know about a parameter that is compared with data.
pub(crate) enum ChangePointNote {
    /// The objective is constant in it on an interval of this width, which is infinite beyond the data.
    PiecewiseConstant { index: usize, width: f64 },
    /// It also appears outside the comparison.
    Discontinuous { index: usize, tried_count: usize, threshold_count: usize },
}

/// A parameter that appears only in comparisons.
struct ChangePointGrid {
    index: usize,
    thresholds: Vec<f64>,
    /// The parameter lies between this threshold and the next.
    interval: usize,
}

/// `problem` with each piecewise-constant change point fixed in its best interval, and the proposals for
/// it. `None` if there is no such parameter.
pub(crate) fn search_change_points<'a>(
    problem: &Problem<'a>,
    given: &[Option<f64>],
) -> Option<(Problem<'a>, Proposals, Vec<ChangePointNote>)> {
    let is_searched = |point: &ChangePoint| {
        point.is_piecewise_constant && !problem.is_held[point.index] && point.thresholds.len() > 1
    };
    let change_points = problem.objective.find_change_points().into_iter().filter(is_searched);
    let mut grids: Vec<ChangePointGrid> = change_points
        .map(|ChangePoint { index, thresholds, .. }| ChangePointGrid { index, thresholds, interval: 0 })
        .collect();
    let grid_count = Some(grids.len()).filter(|&count| count > 0)?;
    let (mut held_problem, mut point) =
        (problem.clone(), problem.compute_point(&compute_default_start(problem, given)));
    for (rank, grid) in grids.iter_mut().enumerate() {
        let is_in_bounds = |&interval: &usize| {
            problem.compute_coordinate(grid.index, grid.get_midpoint(interval), &point).is_finite()
        };
        let intervals: Vec<usize> = (0..grid.thresholds.len() - 1).filter(is_in_bounds).collect();
        let given_interval = given[grid.index]
            .map(|value| grid.thresholds.partition_point(|&threshold| threshold < value).max(1) - 1);
        let default_interval = *intervals.get((rank + 1) * intervals.len() / (grid_count + 1))?;
        grid.interval =
            given_interval.filter(|interval| intervals.contains(interval)).unwrap_or(default_interval);
        point[grid.index] = grid.get_midpoint(grid.interval);
        held_problem.fix_parameter(grid.index, point[grid.index]);
    }
    let first = propose_maxima(&held_problem, given).get_best().clone();
    let mut best = first.clone();
    for _ in 0..if grid_count == 1 { 1 } else { MAX_SWEEP_COUNT } {
        let previous_value = best.value;
        grids.iter_mut().for_each(|grid| grid.scan_intervals(&mut held_problem, &first, &mut best));
        if best.value <= previous_value {
            break;
        }
    }
    let widths: Vec<f64> =
        grids.iter().map(|grid| grid.select_outer_step(&mut held_problem, &first, &mut best)).collect();
    let start: Vec<Option<f64>> = best.point.into_iter().map(Some).collect();
    let proposals = propose_maxima(&held_problem, &start);
    let create_note = |(grid, width): (&ChangePointGrid, f64)| ChangePointNote::PiecewiseConstant {
        index: grid.index,
        width,
    };
    Some((held_problem, proposals, grids.iter().zip(widths).map(create_note).collect()))
}

/// Tries both sides of each jump in the parameters that also appear outside their comparisons.
pub(crate) fn cross_jumps(problem: &Problem, proposals: &mut Proposals) -> Vec<ChangePointNote> {
    let mut notes = vec![];
    for ChangePoint { index, thresholds, is_piecewise_constant } in problem.objective.find_change_points() {
        let (Some(minimum), Some(maximum)) = (thresholds.first(), thresholds.last()) else { continue };
        let offset = 1e-10 * (minimum.abs() + maximum.abs()).max(f64::from(minimum == maximum));
        let mut best = proposals.get_best().clone();
        let origin = best.point.clone();
        let compute_value = |value: f64| {
            problem.compute_value_at_point(&[&origin[..index], &[value], &origin[index + 1..]].concat())
        };
        let has_jump = |quartile: usize| {
            let threshold = thresholds[quartile * thresholds.len() / 4];
            let [below, above, beyond] =
                [-1.0, 1.0, 3.0].map(|multiple| compute_value(threshold + multiple * offset));
            (above - below).is_finite() && (above - below).abs() > 1e-4 + 100.0 * (beyond - above).abs()
        };
        if is_piecewise_constant || problem.is_held[index] || !(1..4).any(has_jump) {
            continue;
        }
        let stride = thresholds.len().div_ceil(count_thresholds_per_scan(problem));
        let mut held_problem = problem.clone();
        for value in
            thresholds.iter().step_by(stride).flat_map(|threshold| [threshold - offset, threshold + offset])
        {
            held_problem.fix_parameter(index, value);
            let held = maximize_locally(
                &held_problem,
                &held_problem.compute_coordinates(&origin),
                THRESHOLD_OPTIONS,
            );
            let margin =
                if best.is_local_maximum() { ABSOLUTE_VALUE_TOLERANCE } else { -DISTINCT_VALUE_DIFFERENCE };
            if held.is_stationary() && held.value > best.value + margin {
                let released =
                    maximize_locally(problem, &problem.compute_coordinates(&held.point), THRESHOLD_OPTIONS);
                let is_better =
                    released.is_local_maximum() && released.value > held.value + ABSOLUTE_VALUE_TOLERANCE;
                best = if is_better { released } else { held };
                proposals.results = vec![best.clone()];
            }
        }
        let threshold_count = thresholds.len();
        notes.push(ChangePointNote::Discontinuous {
            index,
            tried_count: threshold_count.div_ceil(stride),
            threshold_count,
        });
    }
    notes
}

fn count_thresholds_per_scan(problem: &Problem) -> usize {
    (MAX_CHANGE_POINT_WORK / problem.objective.get_pass_size().total_row_count).max(MIN_THRESHOLD_COUNT)
}

impl ChangePointGrid {
    fn get_midpoint(&self, interval: usize) -> f64 {
        self.thresholds[interval].midpoint(self.thresholds[interval + 1])
    }

    /// Moves beyond all thresholds if that is strictly higher, as it can be when other parameters are fixed or
    /// bounded. Returns the width of the step that the parameter is then in.
    fn select_outer_step(
        &self,
        held_problem: &mut Problem,
        first: &SolverResult,
        best: &mut SolverResult,
    ) -> f64 {
        let (minimum, maximum) = (self.thresholds[0], self.thresholds[self.thresholds.len() - 1]);
        let offset = (maximum - minimum) / (2 * self.thresholds.len() - 2) as f64;
        let mut selected_value = self.get_midpoint(self.interval);
        let mut width = self.thresholds[self.interval + 1] - self.thresholds[self.interval];
        for value in [minimum - offset, maximum + offset] {
            let result = self.maximize_at(value, held_problem, first);
            if result.is_stationary() && result.value > best.value + DISTINCT_VALUE_DIFFERENCE {
                (*best, selected_value, width) = (result, value, f64::INFINITY);
            }
        }
        held_problem.fix_parameter(self.index, selected_value);
        width
    }

    fn maximize_at(&self, value: f64, held_problem: &mut Problem, start: &SolverResult) -> SolverResult {
        held_problem.fix_parameter(self.index, value);
        maximize_locally(held_problem, &held_problem.compute_coordinates(&start.point), THRESHOLD_OPTIONS)
    }

    /// Moves to the best interval, from coarse to fine. Each run starts from `first`, because an interval
    /// at the end of the data can make the other parameters diverge.
    fn scan_intervals(&mut self, held_problem: &mut Problem, first: &SolverResult, best: &mut SolverResult) {
        let interval_count = self.thresholds.len() - 1;
        let mut range = 0..interval_count;
        loop {
            let stride = range.len().div_ceil(count_thresholds_per_scan(held_problem));
            for interval in range.clone().step_by(stride) {
                let result = self.maximize_at(self.get_midpoint(interval), held_problem, first);
                if result.is_stationary() && (result.value > best.value || !best.is_stationary()) {
                    (*best, self.interval) = (result, interval);
                }
            }
            if stride == 1 {
                return held_problem.fix_parameter(self.index, self.get_midpoint(self.interval));
            }
            range =
                self.interval.saturating_sub(2 * stride)..(self.interval + 2 * stride).min(interval_count);
        }
    }
}
