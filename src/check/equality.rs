//! Checks a log-likelihood or a gradient entry, which must equal the derived formula.

use super::checker::{CheckError, Checker};
use super::enclosure::Enclosure;
use super::judgement::Judgement;
use super::point::IndexValues;
use super::trials::TrialDesign;
use crate::algebra::{Expr, is_identity};

impl Checker<'_> {
    /// Checks that `claimed` equals `expected`, which is the log-likelihood or the derivative in `variable`.
    pub fn check_equality(
        &self,
        claimed: &Expr,
        expected: &Expr,
        variable: Option<&Expr>,
    ) -> Result<Judgement, CheckError> {
        let is_proved = is_identity(claimed, expected, &self.model.facts);
        let difference = if is_proved { Expr::zero() } else { self.isolate_difference(claimed, expected) };
        let mut is_evaluated = false;
        for point in TrialDesign::EVALUATION
            .generate_samples(self.model, claimed)
            .map(|sample| self.build_point(sample))
        {
            for indices in point.sample.list_index_assignments(&[claimed, expected]) {
                let evaluate = |expr| {
                    if variable.is_some() {
                        point.evaluate_derivative(expr, &indices)
                    } else {
                        point.evaluate(expr, &indices)
                    }
                };
                let (claimed_value, expected_value) = (evaluate(claimed), evaluate(expected));
                if !expected_value.is_finite() || matches!(claimed_value, Enclosure::Indeterminate) {
                    continue;
                }
                is_evaluated = true;
                let direct = Some(&claimed_value - &expected_value).filter(Enclosure::excludes_zero);
                let isolated =
                    || Some(evaluate(&difference)).filter(|value| value.is_finite() && value.excludes_zero());
                if let Some(difference) = direct.or_else(isolated) {
                    let values = [claimed_value, expected_value, difference];
                    let counterexample = self.build_counterexample(
                        &point.sample,
                        describe_quantity(variable, &indices),
                        values,
                    );
                    let error_description = self.classify_error(claimed, expected, variable);
                    return Ok(Judgement::new_refuted(
                        claimed,
                        Some(expected),
                        error_description,
                        counterexample,
                    ));
                }
            }
        }
        is_evaluated
            .then(|| Judgement::new_unrefuted(is_proved, claimed, Some(expected), vec![]))
            .ok_or_else(CheckError::new_unevaluable)
    }
}

fn describe_quantity(variable: Option<&Expr>, indices: &IndexValues) -> String {
    let entry: String =
        indices.iter().map(|(index, value)| format!(", with {index} = {}", value + 1)).collect();
    variable.map_or("the log-likelihood".into(), |variable| format!("the derivative in {variable}{entry}"))
}
