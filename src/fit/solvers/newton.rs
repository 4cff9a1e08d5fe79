//! Newton's method with Levenberg–Marquardt damping. Progress is measured by the decrement, so no
//! test here depends on the units of a parameter.

use super::final_step::FinalStepBound;
use super::options::SolverOptions;
use super::variable_projection::VariableProjection;
use crate::fit::cost_model::MAX_EIGEN_DIMENSION;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::result::{DivergenceDirection, SolverResult, TerminationReason};
use crate::fit::tolerances::*;
use crate::objective::{DerivativeOrder, SchurFactorization, SymmetricMatrix, dot_product};

const MAX_DAMPING_ATTEMPT_COUNT: usize = 40;
const DAMPING_RANGE: std::ops::Range<f64> = 1e-13..1e100;

struct NewtonSolver<'p, 'a> {
    problem: &'p Problem<'a>,
    options: SolverOptions,
    projection: VariableProjection,
    current: Iterate,
    /// The curvature by which each coordinate is damped: the largest seen recently.
    damping_scales: Vec<f64>,
    damping: f64,
    last_step: Vec<f64>,
    /// For each coordinate, the number of consecutive undiminished steps with a negligible increase.
    undiminished_counts: Vec<u32>,
    /// The coordinates that were last seen to diverge.
    divergence: DivergenceDirection,
    /// The number of consecutive iterations in which a step violated a constraint.
    infeasible_count: usize,
}

/// The undamped step.
struct NewtonStep {
    step: Vec<f64>,
    decrement: f64,
    factorization: SchurFactorization,
    is_singular: bool,
}

pub(super) fn run_newton(problem: &Problem, start: &[f64], options: SolverOptions) -> SolverResult {
    let Some(first) = problem.compute_iterate(start, DerivativeOrder::Hessian) else {
        return SolverResult::from_point(
            problem.compute_point(start),
            f64::NEG_INFINITY,
            TerminationReason::UndefinedStart,
        );
    };
    let mut trace = vec![];
    problem.record_iteration(&first.transformed.point, first.value, &mut trace);
    let projection = VariableProjection::new(problem, options.uses_variable_projection);
    let current = projection.project_iterate(problem, first);
    let mut iteration_count = usize::from(current.coordinates != start);
    if iteration_count > 0 {
        problem.record_iteration(&current.transformed.point, current.value, &mut trace);
    }
    let dimension = problem.get_dimension();
    let mut solver = NewtonSolver {
        problem,
        options,
        projection,
        current,
        damping_scales: vec![0.0; dimension],
        damping: 0.0,
        last_step: vec![0.0; dimension],
        undiminished_counts: vec![0; dimension],
        divergence: vec![],
        infeasible_count: 0,
    };
    let mut previous_decrement = options.previous_decrement;
    let (termination, newton) = loop {
        let (curvature, newton) = solver.build_model();
        if let Some(termination) = solver.check_termination(newton.as_ref(), previous_decrement) {
            break (termination, newton);
        }
        if iteration_count >= options.max_iteration_count {
            break (TerminationReason::IterationLimit, None);
        }
        let next =
            solver.find_damped_step(&curvature, newton.as_ref()).or_else(|| solver.leave_saddle(&curvature));
        let Some(next) = next else { break (solver.classify_stall(&curvature, newton.as_ref()), newton) };
        previous_decrement = newton.map_or(f64::INFINITY, |newton| newton.decrement);
        solver.accept_iterate(next);
        iteration_count += 1;
        problem.record_iteration(&solver.current.transformed.point, solver.current.value, &mut trace);
    };
    SolverResult { iteration_count, trace, ..solver.into_result(termination, newton) }
}

impl NewtonSolver<'_, '_> {
    /// The matrix of the quadratic model, and the step to its maximum if it has one.
    fn build_model(&mut self) -> (SymmetricMatrix, Option<NewtonStep>) {
        let Iterate { gradient, transformed, information, .. } = &self.current;
        let mut curvature = information.clone();
        for index in self.problem.list_moving_indices().filter(|&index| self.problem.is_bounded(index)) {
            let exact = curvature.get_entry(index, index)
                - gradient[index] * transformed.log_jacobian_derivatives[index];
            curvature.set_entry(index, index, exact.max(gradient[index].abs() / MAX_LOG_STEP));
        }
        self.projection.decouple_outer_parameters(&mut curvature, gradient);
        for (index, scale) in self.damping_scales.iter_mut().enumerate() {
            *scale = curvature.get_entry(index, index).abs().max(*scale / 2.0);
        }
        let exact =
            curvature.factorize_exactly().filter(|factorization| factorization.min_pivot > SINGULAR_PIVOT);
        let is_singular = exact.is_none();
        let factorization =
            exact.or_else(|| curvature.factorize_shifted(|index| self.compute_ridge(&curvature, index)));
        let newton = factorization.map(|factorization| {
            let step = factorization.solve_system(gradient);
            NewtonStep { decrement: dot_product(&step, gradient), step, factorization, is_singular }
        });
        (curvature, newton.filter(|newton| newton.decrement.is_finite()))
    }

    fn compute_ridge(&self, curvature: &SymmetricMatrix, index: usize) -> f64 {
        match curvature.get_entry(index, index).abs() {
            0.0 => self.get_damping_scale(index),
            entry => RELATIVE_RIDGE * entry,
        }
    }

    fn get_damping_scale(&self, index: usize) -> f64 {
        let candidates = [self.damping_scales[index], self.current.gradient[index].powi(2)];
        candidates.into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0)
    }

    /// The coordinates that have left the range in which `f64` can follow them.
    fn find_escaped_coordinates(&self) -> DivergenceDirection {
        let Iterate { coordinates, transformed, .. } = &self.current;
        let has_escaped = |&index: &usize| match self.problem.is_bounded(index) {
            false => coordinates[index].abs() > MAX_COORDINATE,
            true => {
                coordinates[index].abs() > MAX_LOG_COORDINATE
                    || transformed.jacobian_diagonal[index].abs()
                        < MIN_RELATIVE_BOUND_DISTANCE * transformed.point[index].abs()
            }
        };
        self.problem
            .list_moving_indices()
            .filter(has_escaped)
            .map(|index| (index, coordinates[index].signum()))
            .collect()
    }

    fn check_termination(
        &self,
        newton: Option<&NewtonStep>,
        previous_decrement: f64,
    ) -> Option<TerminationReason> {
        if self.infeasible_count > MAX_INFEASIBLE_ITERATION_COUNT {
            return Some(TerminationReason::InfeasibleStep);
        }
        let escaped = self.find_escaped_coordinates();
        if escaped
            .iter()
            .any(|&(index, sign)| sign * self.current.gradient[index] > QUADRATIC_REGION_DECREMENT)
        {
            return Some(TerminationReason::Unbounded(escaped));
        }
        let newton = newton?;
        let decrement = newton.decrement;
        if !escaped.is_empty() && decrement < QUADRATIC_REGION_DECREMENT {
            return Some(TerminationReason::DivergentCoordinates(escaped));
        }
        let undiminished_count = self.get_undiminished_count();
        if undiminished_count >= DIVERGENT_STEP_COUNT && decrement < DIVERGENCE_DECREMENT {
            return Some(TerminationReason::DivergentCoordinates(self.divergence.clone()));
        }
        let is_rounding =
            decrement < ROUNDING_DECREMENT && decrement > 0.1 * previous_decrement && undiminished_count == 0;
        let is_converging_fast = decrement < 0.02 * previous_decrement;
        let is_finished = decrement < NEGLIGIBLE_DECREMENT.max(self.options.decrement_tolerance)
            || is_rounding
            || (is_converging_fast && self.is_final_step(newton));
        is_finished.then(|| self.classify_stationary_point(newton))
    }

    fn get_undiminished_count(&self) -> u32 {
        self.undiminished_counts.iter().copied().max().unwrap_or(0)
    }

    /// Whether the step is so short that the Hessian after it need not be computed.
    fn is_final_step(&self, newton: &NewtonStep) -> bool {
        let is_candidate =
            self.options.omits_final_pass && !newton.is_singular && newton.decrement < MAX_FINAL_DECREMENT;
        is_candidate
            && FinalStepBound::for_problem(self.problem).is_some_and(|bound| {
                bound.compute_length_ratio(self.problem, &self.current, &newton.step, newton.decrement) <= 1.0
            })
    }

    fn classify_stationary_point(&self, newton: &NewtonStep) -> TerminationReason {
        // Rounding can end a divergent sequence at an apparent maximum with a huge standard error.
        let is_uninformed = |&(index, _): &(usize, f64)| {
            self.problem.is_bounded(index)
                && self.current.information.get_entry(index, index) < MIN_LOG_INFORMATION
        };
        let is_still_diverging =
            newton.is_singular && !self.divergence.is_empty() && self.get_undiminished_count() > 0;
        if self.divergence.iter().any(is_uninformed) || is_still_diverging {
            TerminationReason::DivergentCoordinates(self.divergence.clone())
        } else if newton.is_singular {
            TerminationReason::SingularHessian
        } else {
            TerminationReason::LocalMaximum
        }
    }

    fn factorize_lightly_damped(&self, curvature: &SymmetricMatrix) -> Option<SchurFactorization> {
        curvature.factorize_shifted(|index| FLAT_CURVATURE_RATIO * self.get_damping_scale(index))
    }

    /// The reason why no step increases the objective.
    fn classify_stall(&self, curvature: &SymmetricMatrix, newton: Option<&NewtonStep>) -> TerminationReason {
        let gradient = &self.current.gradient;
        let is_stationary = self.factorize_lightly_damped(curvature).is_some_and(|factorization| {
            factorization.compute_decrement(gradient) < QUADRATIC_REGION_DECREMENT
        });
        let is_diverging = self.get_undiminished_count() >= DIVERGENT_STEP_COUNT;
        let has_flattened =
            self.divergence.iter().all(|&(index, _)| gradient[index].abs() < QUADRATIC_REGION_DECREMENT);
        match newton {
            _ if self.infeasible_count > 0 => TerminationReason::InfeasibleStep,
            Some(newton) if newton.decrement < QUADRATIC_REGION_DECREMENT && !is_diverging => {
                self.classify_stationary_point(newton)
            }
            _ if !self.divergence.is_empty() && (is_stationary || is_diverging || has_flattened) => {
                TerminationReason::DivergentCoordinates(self.divergence.clone())
            }
            _ if is_stationary => TerminationReason::SingularHessian,
            _ => TerminationReason::LineSearchFailure,
        }
    }

    /// Increases the damping until a step achieves a sufficient fraction of its predicted increase.
    fn find_damped_step(
        &mut self,
        curvature: &SymmetricMatrix,
        newton: Option<&NewtonStep>,
    ) -> Option<Iterate> {
        let is_near = newton.is_some_and(|newton| newton.decrement < QUADRATIC_REGION_DECREMENT);
        let mut growth_factor = 2.0;
        let earlier_infeasible_count = std::mem::take(&mut self.infeasible_count);
        for attempt in 0..MAX_DAMPING_ATTEMPT_COUNT {
            let undamped = newton.filter(|_| self.damping == 0.0 || (is_near && attempt == 0));
            if let Some(step) =
                undamped.map(|newton| newton.step.clone()).or_else(|| self.solve_damped(curvature))
            {
                let predicted_increase = dot_product(&step, &self.current.gradient)
                    - dot_product(&step, &curvature.multiply_vector(&step)) / 2.0;
                let target = self.current.apply_step(1.0, &step);
                let is_below_rounding =
                    attempt > 0 && predicted_increase < 1e-15 * (1.0 + self.current.value.abs());
                if target == self.current.coordinates || is_below_rounding {
                    return None;
                }
                if let Some(next) = self.problem.compute_iterate(&target, DerivativeOrder::Hessian) {
                    let next =
                        if is_near { next } else { self.projection.project_iterate(self.problem, next) };
                    let gain_ratio = (next.value - self.current.value) / predicted_increase;
                    if gain_ratio > MIN_GAIN_RATIO
                        || undamped.is_some_and(|newton| is_near && self.is_closer(newton, &next))
                    {
                        self.reduce_damping(gain_ratio, undamped.is_some());
                        // Along a direction without curvature, only the ridge limits an undamped step.
                        let is_linear = undamped.is_some()
                            && predicted_increase > 0.9 * dot_product(&step, &self.current.gradient);
                        let is_too_short =
                            gain_ratio > if is_linear { 0.9 } else { 1.1 } && predicted_increase > 0.5;
                        return Some(if is_too_short { self.expand_step(next, &step) } else { next });
                    }
                } else if self.violates_constraints(&target) {
                    self.infeasible_count = earlier_infeasible_count + 1;
                }
            }
            if let Some(next) = undamped.filter(|_| !is_near).and_then(|newton| self.backtrack_step(newton)) {
                return Some(next);
            }
            self.increase_damping(newton, growth_factor);
            growth_factor = f64::min(2.0 * growth_factor, 1e3);
        }
        None
    }

    fn violates_constraints(&self, coordinates: &[f64]) -> bool {
        let transformed = self.problem.transform_coordinates(coordinates);
        transformed.is_some_and(|transformed| !self.problem.satisfies_constraints(&transformed.point))
    }

    fn solve_damped(&self, curvature: &SymmetricMatrix) -> Option<Vec<f64>> {
        let compute_shift = |index| {
            let damping = if self.projection.is_linear(index) { 0.0 } else { self.damping };
            self.compute_ridge(curvature, index) + damping * self.get_damping_scale(index)
        };
        let factorization = (self.damping > 0.0).then(|| curvature.factorize_shifted(compute_shift))??;
        Some(factorization.solve_system(&self.current.gradient))
    }

    /// Nielsen's update.
    fn reduce_damping(&mut self, gain_ratio: f64, was_undamped: bool) {
        self.damping *= (1.0 - (2.0 * gain_ratio.clamp(0.0, 1.0) - 1.0).powi(3)).max(0.2);
        if self.damping < DAMPING_RANGE.start || was_undamped {
            self.damping = 0.0;
        }
    }

    /// The first damping is the one that roughly halves the Newton step.
    fn increase_damping(&mut self, newton: Option<&NewtonStep>, growth_factor: f64) {
        let damping = match newton {
            _ if self.damping > 0.0 => self.damping * growth_factor,
            Some(newton) => {
                let scaled = newton
                    .step
                    .iter()
                    .enumerate()
                    .map(|(index, step)| self.get_damping_scale(index) * step.powi(2));
                0.5 * newton.decrement / scaled.sum::<f64>()
            }
            None => 1e-4,
        };
        self.damping = damping.clamp(DAMPING_RANGE.start, DAMPING_RANGE.end);
    }

    /// Halves a step that overshot the only maximum while that increases the objective. Its direction
    /// is still good, and damping would take many iterations to decay.
    fn backtrack_step(&self, newton: &NewtonStep) -> Option<Iterate> {
        let properties = self.problem.get_properties();
        if !properties.is_unimodal
            || properties.has_constraints
            || self.projection.is_active()
            || newton.is_singular
        {
            return None;
        }
        let mut best: Option<(f64, Vec<f64>)> = None;
        for step_length in (1..=6).map(|halving_count| 0.5f64.powi(halving_count)) {
            let target = self.current.apply_step(step_length, &newton.step);
            let increase = self.problem.compute_value(&target) - self.current.value;
            match &best {
                Some((max_increase, _)) if increase <= *max_increase => break,
                _ if increase > 0.1 * step_length * newton.decrement => best = Some((increase, target)),
                _ => {}
            }
        }
        self.problem.compute_iterate(&best?.1, DerivativeOrder::Hessian)
    }

    /// Near the maximum the objective's rounding hides an increase that the gradient still shows.
    fn is_closer(&self, newton: &NewtonStep, next: &Iterate) -> bool {
        next.value > self.current.value - 20.0 * QUADRATIC_REGION_DECREMENT
            && newton.factorization.compute_decrement(&next.gradient) < 0.5 * newton.decrement
    }

    /// Doubles a step while that increases the objective, which saves iterations on an exponential.
    fn expand_step(&self, next: Iterate, step: &[f64]) -> Iterate {
        if self.problem.get_pass_cost().is_large() || self.projection.is_active() {
            return next;
        }
        let (mut best_value, mut step_length) = (next.value, 1.0);
        while step_length < 16.0
            && let value = self.problem.compute_value(&self.current.apply_step(2.0 * step_length, step))
            && value > best_value + 0.5
        {
            (best_value, step_length) = (value, 2.0 * step_length);
        }
        if step_length == 1.0 {
            return next;
        }
        self.problem
            .compute_iterate(&self.current.apply_step(step_length, step), DerivativeOrder::Hessian)
            .unwrap_or(next)
    }

    /// At a saddle point the gradient vanishes, so this steps along the direction of most positive curvature.
    fn leave_saddle(&mut self, curvature: &SymmetricMatrix) -> Option<Iterate> {
        let dimension = curvature.get_dimension();
        if dimension > MAX_EIGEN_DIMENSION || self.factorize_lightly_damped(curvature).is_some() {
            return None;
        }
        let units: Vec<f64> =
            (0..dimension).map(|index| self.get_damping_scale(index).sqrt().recip()).collect();
        let scaled = curvature.to_dense().map_with_location(|i, j, entry| entry * units[i] * units[j]);
        let eigen = scaled.try_symmetric_eigen(f64::EPSILON, 10_000)?;
        let eigenvector = eigen.eigenvectors.column(eigen.eigenvalues.imin());
        let direction: Vec<f64> = eigenvector.iter().zip(units).map(|(entry, unit)| entry * unit).collect();
        self.damping = 0.0;
        let targets = [1.0, -1.0, 0.1, -0.1, 0.01, -0.01]
            .map(|step_length| self.current.apply_step(step_length, &direction));
        let mut iterates = targets
            .iter()
            .filter_map(|target| self.problem.compute_iterate(target, DerivativeOrder::Hessian));
        iterates.find(|next| next.value > self.current.value + ABSOLUTE_VALUE_TOLERANCE)
    }

    fn accept_iterate(&mut self, next: Iterate) {
        let increase = next.value - self.current.value;
        for (index, last_step) in self.last_step.iter_mut().enumerate() {
            let step = next.coordinates[index] - self.current.coordinates[index];
            let min_step =
                if self.problem.is_bounded(index) { 0.05 } else { 1e-4 * next.coordinates[index].abs() };
            let is_undiminished = step * *last_step > 0.0
                && step.abs() > (UNDIMINISHED_STEP_RATIO * last_step.abs()).max(min_step);
            let count = &mut self.undiminished_counts[index];
            *count = if increase < QUADRATIC_REGION_DECREMENT && is_undiminished { *count + 1 } else { 0 };
            *last_step = step;
        }
        let diverging = (0..self.last_step.len())
            .filter(|&index| self.undiminished_counts[index] >= DIVERGENT_STEP_COUNT);
        let divergence: DivergenceDirection =
            diverging.map(|index| (index, self.last_step[index].signum())).collect();
        if !divergence.is_empty() || increase > 1.0 {
            self.divergence = divergence;
        }
        self.current = next;
    }

    fn into_result(self, termination: TerminationReason, newton: Option<NewtonStep>) -> SolverResult {
        let NewtonSolver { problem, options, current, .. } = self;
        let mut result = SolverResult::from_iterate(current, termination);
        let Some(newton) = newton.filter(|_| result.termination == TerminationReason::LocalMaximum) else {
            return result;
        };
        if newton.decrement < MAX_FINAL_DECREMENT.max(options.decrement_tolerance)
            && let Some(last) = problem.transform_coordinates(&result.iterate.apply_step(1.0, &newton.step))
            && problem.satisfies_constraints(&last.point)
        {
            (result.point, result.value) = (last.point, result.value + newton.decrement / 2.0);
        }
        result.factorization = match (0..problem.get_dimension()).any(|index| problem.is_bounded(index)) {
            true => result.iterate.information.factorize_exactly(),
            false => Some(newton.factorization),
        };
        result
    }
}
