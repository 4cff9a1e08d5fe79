//! L-BFGS, and gradient descent as the same method with no history. Both are preconditioned by a
//! Hessian, so that the units of the columns do not matter.

use std::borrow::Cow;
use std::collections::VecDeque;

use crate::fit::cost_model::LBFGS_HISTORY_LENGTH;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::tolerances::{MIN_GAIN_RATIO, NEGLIGIBLE_DECREMENT};
use crate::objective::{DerivativeOrder, SchurFactorization, dot_product};

const ITERATIONS_PER_PRECONDITIONER: usize = 40;
const MAX_RENEWAL_COUNT: u32 = 2;

/// The last steps, each with the decrease of the gradient over it.
struct History {
    pairs: VecDeque<(Vec<f64>, Vec<f64>)>,
    capacity: usize,
}

impl History {
    fn new(capacity: usize) -> History {
        History { pairs: VecDeque::new(), capacity }
    }

    fn record_step(&mut self, previous: &Iterate, next: &Iterate) {
        let subtract =
            |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a - b).collect::<Vec<f64>>();
        let (step, difference) = (
            subtract(&next.coordinates, &previous.coordinates),
            subtract(&previous.gradient, &next.gradient),
        );
        if dot_product(&step, &difference) > 0.0 {
            self.pairs.push_back((step, difference));
        }
        if self.pairs.len() > self.capacity {
            self.pairs.pop_front();
        }
    }

    /// The two-loop recursion.
    fn compute_direction(&self, gradient: &[f64], preconditioner: &SchurFactorization) -> Vec<f64> {
        let add_scaled = |target: &mut [f64], coefficient: f64, source: &[f64]| {
            target.iter_mut().zip(source).for_each(|(target, source)| *target += coefficient * source)
        };
        let mut residual = gradient.to_vec();
        let mut coefficients = vec![];
        for (step, difference) in self.pairs.iter().rev() {
            let coefficient = dot_product(step, &residual) / dot_product(step, difference);
            add_scaled(&mut residual, -coefficient, difference);
            coefficients.push(coefficient);
        }
        let mut direction = preconditioner.solve_system(&residual);
        for ((step, difference), coefficient) in self.pairs.iter().zip(coefficients.into_iter().rev()) {
            let correction =
                coefficient - dot_product(difference, &direction) / dot_product(step, difference);
            add_scaled(&mut direction, correction, step);
        }
        direction
    }
}

/// The settings of `run_warm_start`.
pub(crate) struct WarmStart<'m> {
    pub preconditioner: &'m SchurFactorization,
    /// The factor by which the first step is expected to multiply the decrement.
    pub contraction: f64,
    /// The decrement at which to stop, given the current step and its decrement.
    pub compute_target: &'m dyn Fn(&[f64], f64) -> f64,
    /// A better preconditioner at some coordinates.
    pub renew_preconditioner: &'m dyn Fn(&[f64]) -> Option<SchurFactorization>,
    /// The cost of that, in gradients.
    pub renewal_cost: f64,
}

/// Takes L-BFGS steps until the next decrement is expected to meet the target, or progress is slow.
pub(crate) fn run_warm_start(problem: &Problem, start: &[f64], settings: WarmStart) -> Option<SolverResult> {
    let WarmStart { preconditioner, mut contraction, compute_target, renew_preconditioner, renewal_cost } =
        settings;
    let mut preconditioner = Cow::Borrowed(preconditioner);
    let mut current = problem.compute_iterate(start, DerivativeOrder::Gradient)?;
    let (mut history, mut trace) = (History::new(LBFGS_HISTORY_LENGTH), vec![]);
    let (mut previous_decrement, mut renewal_count, mut iteration_count) = (None, 0, 0);
    let point = loop {
        problem.record_iteration(&current.transformed.point, current.value, &mut trace);
        iteration_count += 1;
        let mut step = history.compute_direction(&current.gradient, &preconditioner);
        let mut decrement = dot_product(&step, &current.gradient);
        let target = compute_target(&step, decrement);
        contraction = previous_decrement.map_or(contraction, |previous| decrement / previous);
        // A new preconditioner is expected to halve the number of remaining steps.
        let remaining_step_count = (target / decrement).ln() / contraction.min(0.9).ln();
        let break_even_count =
            (1.0 + renewal_cost * f64::from(1 + 3 * renewal_count)).max(2.0 * renewal_cost);
        if previous_decrement.is_some()
            && renewal_count < MAX_RENEWAL_COUNT
            && contraction > 0.015
            && remaining_step_count > break_even_count
            && let Some(renewed) = renew_preconditioner(&current.coordinates)
        {
            (preconditioner, history) = (Cow::Owned(renewed), History::new(LBFGS_HISTORY_LENGTH));
            step = preconditioner.solve_system(&current.gradient);
            decrement = dot_product(&step, &current.gradient);
            (contraction, renewal_count) = (contraction / 4.0, renewal_count + 1);
        }
        if decrement * contraction < target {
            break problem.transform_coordinates(&current.apply_step(1.0, &step))?.point;
        }
        let is_within_limit = iteration_count < 10 + (8.0 * renewal_cost) as usize;
        let Some((_, next)) = is_within_limit.then(|| search_line(problem, &current, &step, 6)).flatten()
        else {
            break current.transformed.point;
        };
        history.record_step(&current, &next);
        (current, previous_decrement) = (next, Some(decrement));
    };
    let result = SolverResult::from_point(point, current.value, TerminationReason::FirstOrderStop);
    Some(SolverResult { iteration_count, trace, ..result })
}

/// Runs until the gradient vanishes or no step increases the objective. A `history_length` of 0 gives
/// gradient descent.
pub(crate) fn run_lbfgs(
    problem: &Problem,
    start: &[f64],
    history_length: usize,
    max_iteration_count: usize,
) -> Option<SolverResult> {
    let mut current = problem.compute_iterate(start, DerivativeOrder::Gradient)?;
    let (mut trace, mut iteration_count) = (vec![], 0);
    problem.record_iteration(&current.transformed.point, current.value, &mut trace);
    while iteration_count < max_iteration_count {
        let preconditioner =
            create_preconditioner(&problem.compute_iterate(&current.coordinates, DerivativeOrder::Hessian)?)?;
        let (mut history, mut rate, first_iteration) = (History::new(history_length), 1.0, iteration_count);
        while iteration_count < max_iteration_count.min(first_iteration + ITERATIONS_PER_PRECONDITIONER) {
            let direction = history.compute_direction(&current.gradient, &preconditioner);
            if dot_product(&direction, &current.gradient) < 10.0 * NEGLIGIBLE_DECREMENT {
                break;
            }
            let step: Vec<f64> = direction.iter().map(|entry| entry * rate).collect();
            let Some((step_length, next)) = search_line(problem, &current, &step, 50) else { break };
            if history_length == 0 {
                // The secant estimate of the length at which the directional derivative vanishes.
                let (before, after) =
                    (dot_product(&step, &current.gradient), dot_product(&step, &next.gradient));
                rate *= step_length * if after < before { (before / (before - after)).min(4.0) } else { 4.0 };
            }
            history.record_step(&current, &next);
            current = next;
            iteration_count += 1;
            problem.record_iteration(&current.transformed.point, current.value, &mut trace);
        }
        if iteration_count <= first_iteration + 1 {
            break;
        }
    }
    let result =
        SolverResult::from_point(current.transformed.point, current.value, TerminationReason::FirstOrderStop);
    Some(SolverResult { iteration_count, trace, ..result })
}

/// The information plus a multiple of its diagonal, about the smallest that makes it positive definite.
pub(super) fn create_preconditioner(iterate: &Iterate) -> Option<SchurFactorization> {
    let factorize = |ridge: f64| {
        iterate.information.factorize_shifted(|index| {
            let diagonal = Some(iterate.get_curvature(index)).filter(|&entry| entry > 0.0).unwrap_or(1.0);
            (iterate.gradient[index] * iterate.transformed.log_jacobian_derivatives[index]).abs()
                + ridge * diagonal
        })
    };
    let ridges = [0.0, 1e-10, 1e-4, 1e-2, 1.0, 4.0, 1e2, 1e4, 1e8];
    factorize(2.0 * ridges.into_iter().find(|&ridge| factorize(ridge).is_some())?)
}

/// Halves `step` until the increase is sufficient. Returns the step length and the new iterate.
fn search_line(
    problem: &Problem,
    current: &Iterate,
    step: &[f64],
    max_attempt_count: i32,
) -> Option<(f64, Iterate)> {
    let derivative = dot_product(step, &current.gradient);
    (0..max_attempt_count).map(|attempt| 0.5f64.powi(attempt)).find_map(|step_length| {
        let next =
            problem.compute_iterate(&current.apply_step(step_length, step), DerivativeOrder::Gradient)?;
        // An increase below the objective's rounding still shows in the directional derivative.
        let is_sufficient = match step_length * derivative < 1e-11 * current.value.abs().max(1.0) {
            true => dot_product(step, &next.gradient).abs() < 0.9 * derivative,
            false => next.value - current.value > MIN_GAIN_RATIO * step_length * derivative,
        };
        is_sufficient.then_some((step_length, next))
    })
}
