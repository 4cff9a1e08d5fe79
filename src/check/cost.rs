//! Checks a cost, which may differ from the derived one by a positive factor and an additive term that are
//! free of the parameters. It may omit a parameter, such as a scale, that only enters that factor and term.

use super::checker::{CheckError, Checker};
use super::enclosure::Enclosure;
use super::judgement::{Counterexample, Judgement};
use super::point::Point;
use super::trials::TrialDesign;
use crate::algebra::{Expr, ValueProvider, compute_derivative, is_identity};
use crate::derivation::Sample;
use crate::math::Func;
use crate::model::Parameter;

/// The number of parameter moves tried on each data set.
const MAX_MOVE_COUNT: usize = 3;
/// At most this many constants and omitted parameters are tried in the factor between the two costs.
const MAX_SCALE_SYMBOL_COUNT: usize = 6;

/// The change in both costs when the parameters move and the data stay.
struct CostChange {
    target: Point,
    claimed: Enclosure,
    expected: Enclosure,
}

impl Checker<'_> {
    pub fn check_cost(&self, claimed: &Expr) -> Result<Judgement, CheckError> {
        let (held, varied): (Vec<&Parameter>, Vec<&Parameter>) =
            self.model.parameters.iter().partition(|parameter| self.may_omit(claimed, &parameter.symbol));
        let samples: Vec<Sample> = TrialDesign::EVALUATION.generate_samples(self.model, claimed).collect();
        let mut is_evaluated = false;
        for (index, sample) in samples.iter().enumerate().filter(|(_, sample)| sample.get_row_count() > 1) {
            let targets = samples[index + 1..].iter().chain(&samples[..index]);
            let changes = self.compute_cost_changes(claimed, sample, targets, &varied);
            is_evaluated |= !changes.is_empty();
            if let Some(counterexample) = self.find_disproportionate_change(claimed, sample, &changes) {
                let error_description = self.classify_cost_error(claimed, &held);
                return Ok(Judgement::new_refuted(
                    claimed,
                    Some(&self.derivation.cost),
                    error_description,
                    counterexample,
                ));
            }
        }
        let is_proved = self.prove_cost(claimed, &held);
        if !is_evaluated && !is_proved {
            return Err(CheckError::new_unevaluable());
        }
        let conditions =
            held.iter().map(|parameter| format!("{} is held fixed, at any value", parameter.name));
        Ok(Judgement::new_unrefuted(is_proved, claimed, Some(&self.derivation.cost), conditions.collect()))
    }

    /// Whether `claimed` omits `symbol`, which appears in the score of a parameter that `claimed` has.
    fn may_omit(&self, claimed: &Expr, symbol: &Expr) -> bool {
        let mut scores = self.derivation.gradient.iter();
        !claimed.depends_on(symbol)
            && scores.any(|(variable, score)| claimed.depends_on(variable) && score.depends_on(symbol))
    }

    /// Moves the `varied` parameters of `sample` to their values in each feasible one of `targets`.
    fn compute_cost_changes<'s>(
        &self,
        claimed: &Expr,
        sample: &Sample,
        targets: impl Iterator<Item = &'s Sample>,
        varied: &[&Parameter],
    ) -> Vec<CostChange> {
        let origin = self.build_point(sample.clone());
        let [claimed_origin, expected_origin] =
            [claimed, &self.derivation.cost].map(|cost| origin.evaluate(cost, &[]));
        let move_parameters = |other: &Sample| {
            let mut target = sample.clone();
            varied.iter().for_each(|Parameter { name, .. }| {
                target.get_values_mut(name).copy_from_slice(other.get_values(name))
            });
            target.is_feasible(self.model).then(|| self.build_point(target))
        };
        let changes = targets.filter_map(move_parameters).take(MAX_MOVE_COUNT).map(|target| CostChange {
            claimed: &target.evaluate(claimed, &[]) - &claimed_origin,
            expected: &target.evaluate(&self.derivation.cost, &[]) - &expected_origin,
            target,
        });
        changes
            .filter(|change| {
                change.expected.is_finite() && !matches!(change.claimed, Enclosure::Indeterminate)
            })
            .collect()
    }

    /// Returns a move on which the claimed change is not the same positive multiple of the true change.
    fn find_disproportionate_change(
        &self,
        claimed: &Expr,
        sample: &Sample,
        changes: &[CostChange],
    ) -> Option<Counterexample> {
        let reference = changes.iter().find(|change| change.expected.excludes_zero())?;
        let factor = &reference.claimed * &reference.expected.pow(&Enclosure::from_integer(-1));
        let is_factor_invalid = claimed.varies_by_row()
            || !reference.claimed.is_finite()
            || factor.get_sign().is_some_and(|sign| sign.is_le());
        let (change, expected, note) = match is_factor_invalid {
            true => (reference, reference.expected.clone(), ""),
            false => changes.iter().find_map(|change| {
                let expected = &change.expected * &factor;
                (&change.claimed - &expected).excludes_zero().then_some((
                    change,
                    expected,
                    ", on the scale that another move sets,",
                ))
            })?,
        };
        let format_value = |Parameter { name, .. }: &Parameter| {
            format!(
                "{name} = {}",
                change
                    .target
                    .sample
                    .get_values(name)
                    .iter()
                    .map(f64::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        };
        let target = self.model.parameters.iter().map(format_value).collect::<Vec<_>>().join("; ");
        let quantity = format!("the change in the cost on moving to {target}{note}");
        let difference = &change.claimed - &expected;
        Some(self.build_counterexample(sample, quantity, [change.claimed.clone(), expected, difference]))
    }

    /// Returns the ratio of the gradients of the two costs, if it is a number times powers of the row count and
    /// of one constant or `held` parameter.
    fn find_cost_factor(&self, claimed: &Expr, held: &[&Parameter]) -> Option<Expr> {
        let mut scores = self.derivation.gradient.iter();
        let (variable, _) =
            scores.find(|(variable, score)| !score.is_zero() && claimed.depends_on(variable))?;
        let [claimed_derivative, expected_derivative] =
            [claimed, &self.derivation.cost].map(|cost| compute_derivative(cost, variable));
        let symbols = held
            .iter()
            .map(|parameter| &parameter.symbol)
            .chain(self.model.constants.iter().map(|constant| &constant.symbol));
        let scalars =
            symbols.filter(|symbol| symbol.as_symbol().is_some_and(|symbol| symbol.axes.is_empty()));
        let powers = scalars
            .take(MAX_SCALE_SYMBOL_COUNT)
            .flat_map(|symbol| [2, 1, -1, -2].map(|exponent| symbol.powi(exponent)));
        let mut scales = std::iter::once(Expr::one())
            .chain(powers)
            .flat_map(|power| [0, 1, -1].map(|exponent| &power * self.model.facts.row_count.powi(exponent)));
        scales.find_map(|scale| {
            Some(self.find_constant_ratio(&claimed_derivative, &(&scale * &expected_derivative))? * scale)
        })
    }

    /// Continuous functions with equal gradients differ by a constant.
    fn prove_cost(&self, claimed: &Expr, held: &[&Parameter]) -> bool {
        let assumptions = &self.model.facts;
        let is_step = |part: &Expr| {
            part.has_parameter()
                && (part.is_condition() || part.as_call(Func::Sign).or(part.as_call(Func::Floor)).is_some())
        };
        let Some(factor) =
            self.find_cost_factor(claimed, held).filter(|factor| assumptions.is_positive(factor))
        else {
            return false;
        };
        let scaled = factor * &self.derivation.cost;
        if claimed.any_subterm(&is_step) || scaled.any_subterm(&is_step) {
            return is_identity(claimed, &scaled, assumptions);
        }
        self.derivation.gradient.iter().all(|(variable, _)| {
            held.iter().any(|parameter| parameter.symbol.head() == variable.head())
                || is_identity(&claimed.to_derivative(variable), &scaled.to_derivative(variable), assumptions)
        })
    }

    fn classify_cost_error(&self, claimed: &Expr, held: &[&Parameter]) -> Option<String> {
        let cost = &self.derivation.cost;
        let mut parameters = self.model.parameters.iter();
        let omitted = parameters.find(|Parameter { symbol, .. }| {
            cost.depends_on(symbol) && !claimed.depends_on(symbol) && !self.may_omit(claimed, symbol)
        });
        match (self.find_cost_factor(claimed, held), omitted) {
            _ if claimed.varies_by_row() => self.classify_error(claimed, cost, None),
            (Some(factor), _) if factor.has_minus_sign() => Some(
                "The sign is reversed: a cost is minimised, where the log-likelihood is maximised.".into(),
            ),

            (_, Some(omitted)) => Some(format!(
                "A term is missing: the cost depends on {}, and the claim does not.",
                omitted.name
            )),
            (Some(factor), None) => self.classify_error(claimed, &(factor * cost), None),
            (None, None) => [cost, &-&self.derivation.loglik]
                .iter()
                .find_map(|expected| self.classify_error(claimed, expected, None)),
        }
    }
}
