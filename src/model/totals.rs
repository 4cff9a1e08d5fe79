//! Verifies that a total which a distribution requires, such as the sum of its probabilities, has its
//! value for all parameters.

use xxhash_rust::xxh3::xxh3_64;

use super::resolver::Lowered;
use super::{DataCheck, Model};
use crate::algebra::{Assumptions, Expr, Head, Name, Symbol, ValueProvider, evaluate_in_row};
use crate::math::Func;
use crate::syntax::{Diagnostic, Span};

/// The tolerance in thousandths. It admits five terms that are each rounded to two decimals.
const TOLERANCE_THOUSANDTHS: i64 = 25;
/// The number of parameter vectors drawn. Those outside the bounds are discarded.
const SAMPLE_COUNT: u64 = 64;
/// The number of parameter vectors at which a total that depends on the data is checked in every row.
const DATA_CHECK_COUNT: usize = 3;
/// The length given to each vector whose length depends on the data.
const SAMPLE_AXIS_LENGTH: usize = 3;

pub struct RequiredTotal {
    pub formula: Expr,
    pub expected: Expr,
    /// The distribution's name for the total.
    pub name: Name,
    pub distribution: Name,
    pub span: Span,
}

/// Reproducible values for every symbol, within its declared range.
struct Sample<'a> {
    seed: u64,
    facts: &'a Assumptions,
}

impl ValueProvider for Sample<'_> {
    fn get_value(&self, symbol: &Symbol, _: usize, indices: &[usize]) -> f64 {
        let hash = xxh3_64(format!("{} {} {indices:?}", self.seed, symbol.name).as_bytes());
        let uniform = ((hash >> 11) as f64 + 0.5) / (1u64 << 53) as f64;
        let expr = Expr::from_parts(Head::Symbol(symbol.clone()), vec![]);
        if let Some(values) = self.facts.get_listed_values(&expr).filter(|values| !values.is_empty()) {
            return self.evaluate(&values[hash as usize % values.len()]);
        }
        let range = self.facts.compute_range(&expr);
        match (range.lower.value, range.upper.value) {
            (f64::NEG_INFINITY, f64::INFINITY) => 4.0 * uniform - 2.0,
            (f64::NEG_INFINITY, upper) => upper - 2.0 * uniform,
            (lower, f64::INFINITY) => lower + 2.0 * uniform,
            (lower, upper) => lower + (upper - lower) * uniform,
        }
    }

    fn get_axis_length(&self, _: &str) -> usize {
        SAMPLE_AXIS_LENGTH
    }
}

impl Sample<'_> {
    fn evaluate(&self, expr: &Expr) -> f64 {
        evaluate_in_row(expr, self, 0, &[])
    }

    /// `expr` as a formula in the scalar data and the constants, with a number for each other subterm.
    fn substitute_parameters(&self, expr: &Expr) -> Expr {
        expr.replace_subterms(&mut |part| match part.parts() {
            _ if !part.has_parameter()
                && !part.any_subterm(&|expr| expr.as_symbol().is_some_and(|s| !s.axes.is_empty())) =>
            {
                Some(part.clone())
            }
            (Head::Add | Head::Mul | Head::Pow | Head::Call(Func::If), _) => None,
            _ => Some(Expr::from_ratio((self.evaluate(part) * 1e4).round() as i64, 10_000)),
        })
    }
}

impl Model {
    pub(super) fn require_total(&mut self, total: &RequiredTotal) -> Lowered<()> {
        let RequiredTotal { expected, name, distribution, .. } = total;
        let formula = total.formula.inline_definitions();
        if formula == *expected {
            return Ok(());
        }
        let tolerance = Expr::from_ratio(TOLERANCE_THOUSANDTHS, 1_000);
        let build_test = |value: &Expr| {
            (value - expected).apply_unary(Func::Abs).apply_binary(Func::LessEqual, &tolerance)
        };
        let is_within_bounds = |sample: &Sample| {
            self.parameters.iter().all(|parameter| {
                let value = sample.evaluate(&parameter.symbol);
                parameter.lower.iter().all(|bound| sample.evaluate(&bound.value) <= value)
                    && parameter.upper.iter().all(|bound| value <= sample.evaluate(&bound.value))
            })
        };
        let test = build_test(&formula);
        let samples = (0..SAMPLE_COUNT).map(|seed| Sample { seed, facts: &self.facts });
        let (feasible, infeasible): (Vec<_>, Vec<_>) = samples.partition(is_within_bounds);
        let samples = if feasible.is_empty() { infeasible } else { feasible };
        let failures = samples.iter().filter(|sample| sample.evaluate(&test) == 0.0).take(DATA_CHECK_COUNT);
        let subjects: Vec<Expr> = failures.map(|sample| sample.substitute_parameters(&formula)).collect();
        let description = format!("the {} of `{distribution}`", name.replace('_', " "));
        if subjects.iter().any(|subject| !subject.any_subterm(&|expr| expr.as_symbol().is_some())) {
            let message = format!("{description} must be {expected}, but it is {}", total.formula);
            let help = format!(
                "make the entries add up to {expected} by construction, as in `[p, q, 1 - p - q]` or `softmax([0, a, b])`"
            );
            return Err(Diagnostic::new(&total.span, message.replace('#', "")).with_help(help));
        }
        self.checks.extend(subjects.into_iter().map(|subject| DataCheck {
            test: build_test(&subject),
            subject,
            must_be: format!("{expected}, as {description}"),
        }));
        Ok(())
    }
}
