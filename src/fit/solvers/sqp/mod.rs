//! Sequential quadratic programming, for an objective with kinks or constraints.
//!
//! Each subproblem holds the bounds and the nearest kinks and constraints exactly, and the rest of
//! the objective to second order. If everything is linear, the last one ends on the exact vertex.

mod coordinate_descent;
mod interior_point;
mod quadratic_program;
mod subproblem;
mod warm_start;
mod working_set;

use nalgebra::DVector;

use super::final_step::FinalStepBound;
use super::options::SolverOptions;
use crate::fit::problem::Problem;
use crate::fit::result::{ActiveConstraints, Edge, SolverResult, TerminationReason};
use crate::fit::tolerances::*;
use crate::fit::transform::TransformedPoint;
use crate::objective::{DerivativeOrder, SymmetricMatrix, dot_product};
use quadratic_program::ProgramSolution;
use subproblem::{Subproblem, SubproblemBuilder, TermOrigin};

const MAX_SQP_ITERATION_COUNT: usize = 300;
const MAX_CHORD_STEP_COUNT: usize = 8;
/// A singular subproblem's step can be too long by the inverse of its ridge, times a ratio of units.
const MAX_HALVING_COUNT: i32 = 120;

struct SqpSolver<'p, 'a> {
    problem: &'p Problem<'a>,
    builder: SubproblemBuilder<'p, 'a>,
    /// The terms that were active in the last subproblem.
    active_origins: Vec<TermOrigin>,
}

/// The result of a line search.
struct AcceptedStep {
    step_length: f64,
    point: Vec<f64>,
    /// Infinite at a pole.
    value: f64,
}

pub(super) fn run_sqp(problem: &Problem, point: Vec<f64>, options: SolverOptions) -> SolverResult {
    let builder = SubproblemBuilder::new(problem);
    let warm_start = warm_start::run_nonsmooth_warm_start(problem, &builder, &point);
    let solver = SqpSolver { problem, builder, active_origins: vec![] };
    match warm_start {
        Some(near) => solver.solve_subproblems(near.point.clone(), options).with_history(&near),
        None => solver.solve_subproblems(point, options),
    }
}

/// Full steps on gradients with a fixed approximate `hessian` (the chord method), until the next step is
/// expected to be short enough to be the last. No row of the data may have a kink or a constraint.
pub(crate) fn run_chord_steps(problem: &Problem, point: &[f64], hessian: SymmetricMatrix) -> SolverResult {
    let mut solver = SqpSolver { problem, builder: SubproblemBuilder::new(problem), active_origins: vec![] };
    solver.builder.frozen_hessian = Some(hessian);
    let mut result =
        SolverResult::from_point(point.to_vec(), f64::NEG_INFINITY, TerminationReason::FirstOrderStop);
    let (mut point, mut previous_decrement) = (point.to_vec(), 0.0);
    while result.iteration_count < MAX_CHORD_STEP_COUNT
        && let Some(subproblem) = solver
            .builder
            .build_subproblem(&point)
            .filter(|subproblem| subproblem.expansion.value > result.value)
        && let Some(solution) = solver.solve_program(&subproblem, result.iteration_count == 0)
    {
        (result.point, result.value) = (point, subproblem.expansion.value);
        problem.record_iteration(&result.point, result.value, &mut result.trace);
        result.iteration_count += 1;
        point = solver.builder.apply_step(&subproblem.center, &solution.step, 1.0);
        if !solver.builder.is_feasible_step(&point, &subproblem, &solution.step) {
            break;
        }
        let decrement = subproblem.program.metric.tr_mul(&solution.step).norm_squared();
        let contraction = (2.0 * decrement / previous_decrement).min(1.0);
        let next_step: Vec<f64> = point
            .iter()
            .zip(&result.point)
            .map(|(next, current)| (next - current) * contraction.sqrt())
            .collect();
        if solver.is_final_step(&subproblem, &next_step, decrement * contraction) {
            return SolverResult { point, ..result };
        }
        previous_decrement = decrement;
    }
    result
}

impl SqpSolver<'_, '_> {
    fn solve_subproblems(mut self, mut point: Vec<f64>, options: SolverOptions) -> SolverResult {
        let problem = self.problem;
        let max_iteration_count = options.max_iteration_count.min(MAX_SQP_ITERATION_COUNT);
        let mut result =
            SolverResult::from_point(point.clone(), f64::NEG_INFINITY, TerminationReason::UndefinedStart);
        let (mut idle_step_count, mut previous_value) = (0, f64::NEG_INFINITY);
        let mut next_subproblem = self.builder.build_subproblem(&point);
        while let Some(subproblem) = next_subproblem.take() {
            (result.point, result.value) = (point.clone(), subproblem.expansion.value);
            result.termination = TerminationReason::LineSearchFailure;
            problem.record_iteration(&point, result.value, &mut result.trace);
            let Some(solution) = self.solve_program(&subproblem, result.iteration_count == 0) else { break };
            let program = &subproblem.program;
            let target = self.builder.apply_step(&subproblem.center, &solution.step, 1.0);
            let moving = &self.builder.moving_indices;
            let step = DVector::from_iterator(
                moving.len(),
                moving.iter().map(|&index| target[index] - point[index]),
            );
            let decrement = program.metric.tr_mul(&step).norm_squared();
            // It is negative if the subproblem's solver failed.
            let predicted_increase =
                program.compute_cost(&(&solution.step * 0.0)) - program.compute_cost(&solution.step);
            let negligible_increase = 1e-8 + 1e-11 * result.value.abs();
            let is_rounding = moving
                .iter()
                .zip(&step)
                .all(|(&index, step)| step.abs() <= 1e2 * RELATIVE_PERTURBATION * point[index].abs());
            let is_idle = predicted_increase.abs() < 1e3 * negligible_increase
                && result.value - previous_value < 1e-2 * negligible_increase;
            (idle_step_count, previous_value) = (if is_idle { idle_step_count + 1 } else { 0 }, result.value);
            let full_step = self.builder.apply_step(&vec![0.0; point.len()], &step, 1.0);
            let omits_pass =
                options.omits_final_pass && self.is_final_step(&subproblem, &full_step, decrement);
            let is_finished = is_rounding
                || omits_pass
                || idle_step_count > MAX_IDLE_STEP_COUNT
                || decrement < options.decrement_tolerance.max(10.0 * NEGLIGIBLE_DECREMENT);
            let accepted = (!is_finished && result.iteration_count < max_iteration_count)
                .then(|| self.search_line(&subproblem, &solution, predicted_increase.max(0.0)))
                .flatten();
            match accepted {
                Some(AcceptedStep { value: f64::INFINITY, .. }) => result.termination = self.describe_pole(),
                Some(accepted) => {
                    self.builder.update_working_sets(&target, accepted.step_length);
                    (point, result.iteration_count) = (accepted.point, result.iteration_count + 1);
                    next_subproblem = self.builder.build_subproblem(&point);
                }
                None if is_finished
                    || (-1e3 * negligible_increase..negligible_increase).contains(&predicted_increase) =>
                {
                    let target = self.round_to_zeros(target, &subproblem, &solution);
                    let value = match omits_pass {
                        true => result.value + predicted_increase,
                        false => problem.compute_value_at_point(&target),
                    };
                    if value.is_finite()
                        && value > result.value - ABSOLUTE_VALUE_TOLERANCE
                        && self.builder.is_feasible_step(&target, &subproblem, &solution.step)
                    {
                        (result.point, result.value) = (target, value);
                    }
                    return self.complete_result(result, subproblem, &solution);
                }
                None if result.iteration_count >= max_iteration_count => {
                    result.termination = TerminationReason::IterationLimit
                }
                None if self.builder.update_working_sets(&target, 0.0) => {
                    result.iteration_count += 1;
                    next_subproblem = self.builder.build_subproblem(&point);
                }
                None => {}
            }
        }
        // Next to a pole the last steps are below the rounding of the parameters.
        if result.termination == TerminationReason::LineSearchFailure
            && !self.list_active_constraints().constraints.is_empty()
            && self.builder.is_on_constraint(&result.point)
        {
            result.termination = self.describe_pole();
        }
        result
    }

    /// Solves the subproblem, starting from the last active set, and records the new one.
    fn solve_program(&mut self, subproblem: &Subproblem, is_first: bool) -> Option<ProgramSolution> {
        let guess = subproblem.origins.iter().zip(&subproblem.program.terms).map(|(origin, term)| {
            self.active_origins.contains(origin) || (is_first && term.offset.abs() < 1e3 * term.rounding)
        });
        let solution = subproblem.program.solve_program(guess.collect())?;
        let active = subproblem.origins.iter().zip(&solution.is_active).filter(|(_, is_active)| **is_active);
        self.active_origins = active.map(|(origin, _)| *origin).collect();
        Some(solution)
    }

    /// Whether `step` is too short to change the Hessian. That is possible
    /// only where no row of the data has a kink or a constraint.
    fn is_final_step(&self, subproblem: &Subproblem, step: &[f64], decrement: f64) -> bool {
        let (problem, point) = (self.problem, &subproblem.center);
        let is_candidate = decrement < MAX_FINAL_DECREMENT && !problem.get_properties().has_nonsmooth_rows;
        let Some(bound) = FinalStepBound::for_problem(problem).filter(|_| is_candidate) else { return false };
        let transformed = TransformedPoint::create_identity(point.to_vec(), &problem.is_held);

        let iterate = problem.create_iterate(point.to_vec(), transformed, subproblem.expansion.clone());
        iterate.is_some_and(|iterate| bound.compute_length_ratio(problem, &iterate, step, decrement) <= 1.0)
    }

    /// Sets to 0 each parameter that contributes only rounding error to every active term that has it.
    fn round_to_zeros(
        &self,
        mut point: Vec<f64>,
        subproblem: &Subproblem,
        solution: &ProgramSolution,
    ) -> Vec<f64> {
        let mut is_zero: Vec<Option<bool>> = vec![None; point.len()];
        for (term, _) in
            subproblem.program.terms.iter().zip(&solution.is_active).filter(|(_, is_active)| **is_active)
        {
            for &(variable, derivative) in &term.normal {
                let index = self.builder.moving_indices[variable];
                *is_zero[index].get_or_insert(true) &=
                    (derivative * point[index]).abs() <= 1e2 * term.rounding;
            }
        }
        (0..point.len()).filter(|&index| is_zero[index] == Some(true)).for_each(|index| point[index] = 0.0);
        point
    }

    /// The longest of a decreasing sequence of steps that gives a sufficient increase.
    fn search_line(
        &self,
        subproblem: &Subproblem,
        solution: &ProgramSolution,
        predicted_increase: f64,
    ) -> Option<AcceptedStep> {
        let start_value = subproblem.expansion.value;
        let rounding = 1e-13 * start_value.abs();
        let has_active_row =
            self.active_origins.iter().any(|origin| matches!(origin, TermOrigin::Row { .. }));
        let step_lengths =
            [1.0, 0.9].into_iter().chain((1..MAX_HALVING_COUNT).map(|count| 0.5f64.powi(count)));
        let mut step_lengths =
            step_lengths.take_while(|&length| length == 1.0 || length * predicted_increase > rounding);
        let accepted = step_lengths.find_map(|step_length| {
            self.evaluate_step(subproblem, solution, step_length).filter(|step| match step.value {
                f64::INFINITY => has_active_row,
                value => value - start_value > MIN_GAIN_RATIO * step_length * predicted_increase - rounding,
            })
        })?;
        if accepted.step_length >= MIN_MODEL_STEP_LENGTH || accepted.value.is_infinite() {
            return Some(accepted);
        }
        let exact = self.evaluate_step(
            subproblem,
            solution,
            self.bisect_line(subproblem, solution, accepted.step_length),
        );
        Some(
            exact.filter(|exact| exact.value > accepted.value && exact.value.is_finite()).unwrap_or(accepted),
        )
    }

    fn evaluate_step(
        &self,
        subproblem: &Subproblem,
        solution: &ProgramSolution,
        step_length: f64,
    ) -> Option<AcceptedStep> {
        let point = self.builder.apply_step(&subproblem.center, &solution.step, step_length);
        let is_feasible = self.builder.is_feasible_step(&point, subproblem, &(step_length * &solution.step));
        let value = is_feasible.then(|| self.problem.compute_value_at_point(&point))?;
        Some(AcceptedStep { step_length, point, value })
    }

    /// The step length below twice `step_length` at which the directional derivative changes sign.
    /// Where the objective is locally linear, that is where the next row acquires curvature.
    fn bisect_line(&self, subproblem: &Subproblem, solution: &ProgramSolution, step_length: f64) -> f64 {
        const BISECTION_COUNT: usize = 30;
        let direction = self.builder.apply_step(&vec![0.0; subproblem.center.len()], &solution.step, 1.0);
        let (mut lower, mut upper) = (0f64, 2.0 * step_length);
        for _ in 0..BISECTION_COUNT {
            let middle = lower.midpoint(upper);
            let point = self.builder.apply_step(&subproblem.center, &solution.step, middle);
            let gradient = self.problem.compute_derivatives(&point, DerivativeOrder::Gradient).gradient;
            *(if dot_product(&gradient, &direction) > 0.0 { &mut lower } else { &mut upper }) = middle;
        }
        upper
    }

    fn list_active_constraints(&self) -> ActiveConstraints {
        let mut active = ActiveConstraints::default();
        for origin in &self.active_origins {
            match *origin {
                TermOrigin::Bound { index, .. } => active.bound_indices.push(index),
                TermOrigin::Row { group, .. } => {
                    let constraint = self.builder.selectors[group].terms.get_constraint();
                    let text =
                        constraint.map(|constraint| format!("{} = {}", constraint.lower, constraint.upper));
                    active.constraints.extend(text.filter(|text| !active.constraints.contains(text)));
                }
            }
        }
        active
    }

    fn describe_pole(&self) -> TerminationReason {
        TerminationReason::Pole(Edge {
            constraints: self.list_active_constraints().constraints,
            ..Edge::default()
        })
    }

    /// Parameters in an active term have no standard error. The others' errors treat them as known.
    fn complete_result(
        &self,
        mut result: SolverResult,
        subproblem: Subproblem,
        solution: &ProgramSolution,
    ) -> SolverResult {
        let Subproblem { center, expansion, program, .. } = subproblem;
        let mut is_held = self.problem.is_held.clone();
        for ((term, &is_active), multiplier) in
            program.terms.iter().zip(&solution.is_active).zip(&solution.multipliers)
        {
            if is_active && !term.is_kink() && multiplier * term.rounding > DISTINCT_VALUE_DIFFERENCE {
                return result.with_termination(self.describe_pole());
            }
            let is_on_term = is_active || term.compute_argument(&solution.step).abs() <= term.rounding;
            for index in term.normal.iter().map(|&(variable, _)| self.builder.moving_indices[variable]) {
                // A sum of kinks has its curvature in the kinks, and none in the Hessian.
                is_held[index] |=
                    is_on_term || (term.is_kink() && expansion.hessian.get_entry(index, index) == 0.0);
            }
        }
        let transformed = TransformedPoint::create_identity(center.clone(), &is_held);
        result.iterate =
            self.problem.create_iterate(center, transformed, expansion).unwrap_or(result.iterate);
        result.factorization = result.iterate.information.factorize_exactly();
        result.termination = TerminationReason::ActiveSetMaximum(self.list_active_constraints());
        let is_reduced_singular = result
            .factorization
            .as_ref()
            .is_none_or(|factorization| factorization.min_pivot < SINGULAR_PROGRAM_PIVOT);
        if program.is_singular && (self.problem.get_properties().has_nonsmooth_rows || is_reduced_singular) {
            result.iterate.information = self.builder.compute_total_curvature(&program);
            return result.with_termination(TerminationReason::SingularHessian);
        }
        result
    }
}
