//! Measures rounding error against extended precision, in the units in which it would change the result.

use super::diagnosis::{Diagnosis, Verification};
use crate::fit::cost_model::{MAX_EXTENDED_PRECISION_WORK, ROUNDING_SAMPLE_ROW_COUNTS};
use crate::fit::problem::Problem;
use crate::fit::result::{SolverResult, TerminationReason};
use crate::fit::tolerances::*;
use crate::objective::{DerivativeOrder, Expansion, Precision, RoundingError};

/// Independent errors on m of n rows, scaled up to all rows, overstate their sum by √(n/m). Errors of one
/// sign do not, so the allowance for that is limited.
const MAX_SAMPLING_ALLOWANCE: f64 = 20.0;

/// A few rows can understate the error, so they acquit only an error well below the tolerance.
const FIRST_SAMPLE_ALLOWANCE: f64 = 0.1;

/// Whether double precision supports the diagnosis.
pub(super) fn is_rounding_acceptable(problem: &Problem, verification: &Verification) -> bool {
    let (result, pass_size) = (&verification.result, problem.objective.get_pass_size());
    let value_tolerance = match verification.diagnosis {
        _ if pass_size.precision == Precision::Extended => return true,
        Diagnosis::Maximum(_)
        | Diagnosis::Divergent { .. }
        | Diagnosis::FlatDirections(_)
        | Diagnosis::UnusedParameters(_) => {
            MAX_VALUE_ROUNDING + MAX_RELATIVE_VALUE_ROUNDING * result.value.abs()
        }
        Diagnosis::Unbounded { is_collapsed: false, .. } => MAX_FUNCTION_NOISE,
        _ => return true,
    };
    let point = if result.iterate.has_hessian() { &result.iterate.transformed.point } else { &result.point };
    // Rounding can be confined to a few rows far in a tail. Beside a search, measuring them all costs little.
    let [first_row_count, second_row_count] = ROUNDING_SAMPLE_ROW_COUNTS;
    let skips_first_sample = !problem.get_properties().is_unimodal
        && (first_row_count + 1..=second_row_count).contains(&pass_size.total_row_count);
    for (stage, row_count) in
        ROUNDING_SAMPLE_ROW_COUNTS.into_iter().enumerate().skip(skips_first_sample.into())
    {
        let Some(error) = problem.objective.measure_rounding(point, row_count) else { return true };
        // A point on a constraint in double precision may lie just outside it in extended precision.
        if !error.value.is_finite() && matches!(result.termination, TerminationReason::ActiveSetMaximum(_)) {
            return true;
        }
        let row_ratio = pass_size.total_row_count as f64 / row_count as f64;
        let allowance = if stage == 0 {
            FIRST_SAMPLE_ALLOWANCE
        } else {
            row_ratio.sqrt().clamp(1.0, MAX_SAMPLING_ALLOWANCE)
        };
        if error.value.abs() <= allowance * value_tolerance
            && are_derivatives_accurate(result, error, allowance)
        {
            return true;
        }
        if row_ratio <= 1.0 {
            break;
        }
    }
    false
}

/// The value, gradient and Hessian at `point`, in extended precision if double precision loses digits there.
pub(crate) fn evaluate_accurately(problem: &Problem, point: &[f64]) -> Expansion {
    let double = problem.compute_derivatives(point, DerivativeOrder::Hessian);
    let is_accurate = |error: RoundingError| {
        let is_entry_accurate = |index: usize| {
            let (gradient, curvature) =
                (double.gradient[index].abs(), double.hessian.get_entry(index, index).abs());
            error.gradient[index].abs() <= MAX_EVALUATION_ROUNDING * gradient.max(curvature.sqrt())
                && error.hessian_diagonal[index].abs() <= MAX_EVALUATION_ROUNDING * curvature
        };
        error.value.abs() <= MAX_EVALUATION_ROUNDING * double.value.abs()
            && (0..point.len()).all(is_entry_accurate)
    };
    if double.is_finite()
        && problem.objective.measure_rounding(point, ROUNDING_SAMPLE_ROW_COUNTS[1]).is_none_or(is_accurate)
    {
        return double;
    }
    let is_affordable = |extended: &Problem| {
        extended.get_pass_cost().count_work(DerivativeOrder::Hessian) <= MAX_EXTENDED_PRECISION_WORK
    };
    let extended = problem.with_extended_precision().filter(is_affordable);
    extended
        .map(|extended| extended.compute_derivatives(point, DerivativeOrder::Hessian))
        .filter(|extended| extended.value.is_finite())
        .unwrap_or(double)
}

fn are_derivatives_accurate(result: &SolverResult, mut error: RoundingError, allowance: f64) -> bool {
    let Some(factorization) = &result.factorization else { return true };
    let (iterate, transformed) = (&result.iterate, &result.iterate.transformed);
    transformed.pull_back_gradient(&mut error.gradient);
    let displacement = factorization.compute_decrement(&error.gradient).sqrt();
    // Inversion amplifies the relative error of an entry by up to the inverse of the smallest relative pivot.
    let is_variance_accurate = |index: usize| {
        let entry_error =
            (error.hessian_diagonal[index] * transformed.jacobian_diagonal[index].powi(2)).abs();
        (entry_error / iterate.get_curvature(index) + f64::EPSILON) / factorization.min_pivot
            <= MAX_VARIANCE_ROUNDING
    };
    displacement <= allowance * MAX_GRADIENT_ROUNDING
        && (0..error.gradient.len()).filter(|&index| transformed.is_moving(index)).all(is_variance_accurate)
}
