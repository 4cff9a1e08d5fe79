//! Decides, by a bound over all rows, when a step is too short to change the Hessian.

use crate::fit::cost_model::MIN_BLOCK_SAMPLE_ROW_COUNT;
use crate::fit::problem::{Iterate, Problem};
use crate::fit::tolerances::*;
use crate::objective::{PredictorChange, SchurFactorization};

/// The limit on a final step that no pass follows.
#[derive(Clone, Copy)]
pub(crate) struct FinalStepBound {
    max_change: f64,
}

impl FinalStepBound {
    /// `None` where a pass is so cheap that every step gets one.
    pub fn for_problem(problem: &Problem) -> Option<FinalStepBound> {
        let cost = problem.get_pass_cost();
        let max_change =
            if cost.is_costly() { MAX_FINAL_PREDICTOR_CHANGE } else { MAX_CHEAP_FINAL_PREDICTOR_CHANGE };
        let is_worthwhile = cost.size.visited_row_count >= MIN_BLOCK_SAMPLE_ROW_COUNT;
        (is_worthwhile && !problem.monitor.disables_shortcuts).then_some(FinalStepBound { max_change })
    }

    /// The length of `step` as a multiple of the longest allowed in its direction. `iterate` gives the
    /// transform and the curvature.
    pub fn compute_length_ratio(
        &self,
        problem: &Problem,
        iterate: &Iterate,
        step: &[f64],
        decrement: f64,
    ) -> f64 {
        let PredictorChange { max_level_term, max_column_term, total } = measure_step(problem, iterate, step);
        let change = max_level_term
            .max(max_column_term / FINAL_COLUMN_CHANGE_RATIO)
            .max(total / FINAL_TOTAL_CHANGE_RATIO);
        (change / self.max_change).max((decrement / MAX_FINAL_DECREMENT).sqrt())
    }
}

/// The dimensionless change that `step` causes in any row's predictors and in the scalar parameters.
///
/// The unit of a predictor is the inverse square root of a row's mean curvature. For a unimodal
/// objective, which gets no curvature probe, it is at most 1, the unit of a link function.
pub(crate) fn measure_step(problem: &Problem, iterate: &Iterate, step: &[f64]) -> PredictorChange {
    let (objective, transformed) = (&problem.objective, &iterate.transformed);
    let row_count = objective.get_pass_size().total_row_count as f64;
    let column_scales = objective.get_column_scales();
    let min_inverse_unit = f64::from(problem.get_properties().is_unimodal);
    let (mut predictor_inverse_unit, mut max_scalar_change) = (min_inverse_unit, 0f64);
    for index in (0..step.len()).filter(|&index| transformed.is_moving(index)) {
        let inverse_unit = (iterate.get_curvature(index) / row_count).sqrt();
        if problem.is_bounded(index) && !transformed.is_identity {
            max_scalar_change = max_scalar_change.max(step[index].abs());
        }
        if column_scales[index] > 0.0 {
            let column_scale = column_scales[index] * transformed.jacobian_diagonal[index].abs();
            predictor_inverse_unit = predictor_inverse_unit.max(inverse_unit / column_scale);
        } else {
            max_scalar_change = max_scalar_change.max(step[index].abs() * inverse_unit.max(min_inverse_unit));
        }
    }
    let change = objective.bound_predictor_change(&transformed.push_forward_step(step));
    PredictorChange {
        max_level_term: (change.max_level_term * predictor_inverse_unit).max(max_scalar_change),
        max_column_term: change.max_column_term * predictor_inverse_unit,
        total: change.total * predictor_inverse_unit,
    }
}

/// Whether rounding the Hessian's products to `f32` leaves the standard errors five digits.
pub(crate) fn is_single_precision_sufficient(
    iterate: &Iterate,
    factorization: Option<&SchurFactorization>,
) -> bool {
    let row_count = iterate.source.map_or(1, |source| source.total_row_count) as f64;
    let is_in_range = |index: usize| {
        !iterate.transformed.is_moving(index)
            || SINGLE_PRECISION_RANGE.contains(&(iterate.get_curvature(index) / row_count))
    };
    factorization.is_some_and(|factorization| factorization.min_pivot > MIN_SINGLE_PRECISION_PIVOT)
        && (0..iterate.information.get_dimension()).all(is_in_range)
}
