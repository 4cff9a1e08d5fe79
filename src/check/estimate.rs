//! Checks an estimator against the maximiser on synthetic data sets.

use super::checker::{CheckError, Checker};
use super::enclosure::Enclosure;
use super::judgement::Judgement;
use super::maximizer::{Maximum, fit_sample};
use super::point::Point;
use super::trials::TrialDesign;
use crate::algebra::{Expr, Interval, Name, evaluate_scalar, is_identity};
use crate::derivation::Sample;
use crate::math::Func;
use crate::model::Model;

/// If the objective has no maximum on samples of these sizes, no further fits are tried.
const PROBE_ROW_COUNTS: [usize; 3] = [5, 12, 40];
/// The number of trials in which constants differ from their declared values.
const GENERAL_CONSTANT_TRIAL_COUNT: usize = 8;
/// Distinct maximisers are assumed to be further apart than this, relative to 1 + |estimate|.
const MIN_MAXIMIZER_SEPARATION: f64 = 1e-4;
/// Two fits whose objectives agree to this relative tolerance found equally high maxima.
const OBJECTIVE_TOLERANCE: f64 = 1e-9;

impl Checker<'_> {
    pub fn check_estimate(&self, variable: &Expr, claimed: &Expr) -> Result<Judgement, CheckError> {
        let name = variable.name().filter(|_| variable.args().is_empty());
        let name =
            name.ok_or(CheckError::Claim("only the estimate of a scalar parameter can be checked".into()))?;
        if claimed.depends_on(variable) {
            return Err(CheckError::Claim(format!("an estimate of `{name}` cannot use `{name}` itself")));
        }
        let derived = self
            .derivation
            .closed_form
            .iter()
            .find(|(solved, _)| solved == variable)
            .map(|(_, formula)| formula);
        let declared_model = pin_constants(self.model);
        let design = self.select_trial_design();
        let mut probes =
            PROBE_ROW_COUNTS.into_iter().filter_map(|row_count| Sample::new(&declared_model, row_count, 0));
        let may_have_maximum = derived.is_some() || probes.any(|sample| self.find_maximum(sample).is_some());
        let declared_trials =
            design.generate_samples(&declared_model, claimed).take_while(|_| may_have_maximum);
        // With other values of the constants, a claim must hold only where it stays in the domain.
        let general_trials = self.typical_samples.iter().rev().take(
            if derived.is_some() && !self.model.constants.is_empty() {
                GENERAL_CONSTANT_TRIAL_COUNT
            } else {
                0
            },
        );
        let trials = declared_trials
            .map(|sample| (sample, true))
            .chain(general_trials.map(|sample| (sample.clone(), false)));

        let isolated_difference = derived.map(|derived| self.isolate_difference(claimed, derived));
        let (mut has_maximum, mut is_evaluated) = (false, false);
        for (sample, has_declared_constants) in trials {
            let Some(maximum) = self.find_maximum(sample) else { continue };
            has_maximum = true;
            let [claimed_value, estimate] =
                [claimed, variable].map(|expr| maximum.enclosure.evaluate(expr, &[]));
            if matches!(claimed_value, Enclosure::Indeterminate) {
                continue;
            }
            is_evaluated = true;
            let isolated = || {
                Some(maximum.enclosure.evaluate(isolated_difference.as_ref()?, &[]))
                    .filter(Enclosure::is_finite)
            };
            let difference =
                Some(&claimed_value - &estimate).filter(Enclosure::excludes_zero).or_else(isolated);
            let Some(difference) =
                difference.filter(|difference| difference.excludes_zero() || claimed.varies_by_row())
            else {
                continue;
            };
            let mut candidate = maximum.center.clone();
            candidate.set_value(name, 0, maximum.center.evaluate(claimed, &[]));
            let is_outside_domain = !claimed_value.is_finite() || self.violates_bounds(&candidate);
            let is_refuted = match is_outside_domain {
                true => has_declared_constants,
                false => {
                    claimed.varies_by_row() || !self.is_tied_maximizer(&maximum, &candidate, name, derived)
                }
            };
            if is_refuted {
                let error_description =
                    derived.and_then(|derived| self.classify_estimate_error(claimed, derived, name));
                let values = [claimed_value, estimate, difference];
                let counterexample = self.build_counterexample(
                    &maximum.center.sample,
                    format!("the estimate of {name}"),
                    values,
                );
                return Ok(Judgement::new_refuted(claimed, derived, error_description, counterexample));
            }
        }
        let is_proved = derived.is_some_and(|derived| self.prove_estimate(claimed, derived, &declared_model));
        match (has_maximum, is_evaluated) {
            (false, _) => self.refute_without_maximum(claimed, name).ok_or(CheckError::Claim(
"the likelihood has no unique maximum on any data that were tried, so there is no estimate to check".into(),
)),
(_, false) => Err(CheckError::new_unevaluable()),
            _ => Ok(Judgement::new_unrefuted(is_proved, claimed, derived, self.list_estimate_conditions())),
        }
    }

    /// Refutes an estimate of the only parameter `name` by a feasible value at which the objective is higher.
    fn refute_without_maximum(&self, claimed: &Expr, name: &Name) -> Option<Judgement> {
        let objective = Some(self.build_objective()).filter(|_| self.model.parameters.len() == 1)?;
        self.typical_samples.iter().find_map(|sample| {
            let point = self.build_point(sample.clone());
            let mut candidate = point.clone();
            candidate.set_value(name, 0, point.evaluate(claimed, &[]));
            let [claimed_objective, higher_objective] =
                [&candidate, &point].map(|point| point.evaluate(&objective, &[]));
            let difference = Some(&claimed_objective - &higher_objective)
                .filter(|value| value.get_sign().is_some_and(|sign| sign.is_lt()))?;
            let counterexample = self.build_counterexample(
                sample,
                "the objective".into(),
                [claimed_objective, higher_objective, difference],
            );
            let error_description =
                "The objective is higher elsewhere, and has no maximum on any data that were tried.";
            Some(Judgement::new_refuted(claimed, None, Some(error_description.into()), counterexample))
        })
    }

    /// Fits are slower than closed forms, need more rows than parameters, and are not relied on at extreme scales.
    fn select_trial_design(&self) -> TrialDesign {
        match self.derivation.closed_form_proof.is_global {
            true => TrialDesign::EVALUATION,
            false => TrialDesign {
                min_row_count: 2 + self.model.parameters.len(),
                typical_count: 12,
                magnitudes: &[1.0, 1.0, 10.0, 0.1],
                samples_per_magnitude: 3,
            },
        }
    }

    fn list_estimate_conditions(&self) -> Vec<String> {
        let proof = &self.derivation.closed_form_proof;
        let existence = (!proof.is_global).then(|| "the maximum exists".to_string());
        existence.into_iter().chain(proof.conditions.iter().map(Expr::to_string)).collect()
    }

    /// Whether a parameter of `point` is certainly outside the closure of its declared bounds.
    fn violates_bounds(&self, point: &Point) -> bool {
        self.model.parameters.iter().zip(&self.derivation.gradient).any(|(parameter, (variable, _))| {
            let lower =
                parameter.lower.iter().map(|bound| bound.value.apply_binary(Func::LessEqual, variable));
            let upper =
                parameter.upper.iter().map(|bound| variable.apply_binary(Func::LessEqual, &bound.value));
            lower.chain(upper).any(|test| point.decide_test(&test) == Some(false))
        })
    }

    /// Whether the value of `name` in `candidate`, which differs from that in `maximum`, may also maximise the objective.
    fn is_tied_maximizer(
        &self,
        maximum: &Maximum,
        candidate: &Point,
        name: &Name,
        derived: Option<&Expr>,
    ) -> bool {
        let proof = &self.derivation.closed_form_proof;
        let [claimed_value, estimate] =
            [candidate, &maximum.center].map(|point| point.sample.get_values(name)[0]);
        let is_nearby = (claimed_value - estimate).abs() <= MIN_MAXIMIZER_SEPARATION * (1.0 + estimate.abs());
        let is_explicit = proof.is_global || derived.is_some_and(|derived| !derived.has_parameter());
        if is_explicit && proof.is_unique || is_nearby && maximum.is_isolated {
            return false;
        }
        let objective = self.build_objective();
        let [candidate_objective, max_objective] =
            [candidate, &maximum.center].map(|point| point.evaluate(&objective, &[]));
        let is_infeasible = (self.model.constraints.iter()).any(|constraint| {
            candidate.decide_test(&constraint.low.apply_binary(Func::LessEqual, &constraint.high))
                == Some(false)
        });
        let is_lower = matches!(candidate_objective, Enclosure::Undefined)
            || (&candidate_objective - &max_objective).get_sign().is_some_and(|sign| sign.is_lt());
        // The other parameters may compensate, as they do when the components of a mixture are exchanged.
        let is_profile_tied = || {
            let max_objective = max_objective.to_f64();
            fit_sample(self.model, candidate.sample.clone(), Some((name, claimed_value))).is_some_and(
                |(_, profile)| profile >= max_objective - OBJECTIVE_TOLERANCE * (1.0 + max_objective.abs()),
            )
        };
        !(is_infeasible || is_lower) || !is_nearby && self.model.parameters.len() > 1 && is_profile_tied()
    }

    /// Proves `claimed` equal to `derived`, if necessary with the other closed forms substituted into both.
    fn prove_estimate(&self, claimed: &Expr, derived: &Expr, declared_model: &Model) -> bool {
        let assumptions = &declared_model.facts;
        let substitute_closed_forms = |expr: &Expr| {
            let closed_forms = self.derivation.closed_form.iter().rev();
            closed_forms.fold(expr.clone(), |expr, (variable, formula)| expr.substitute(variable, formula))
        };
        is_identity(claimed, derived, assumptions)
            || is_identity(&substitute_closed_forms(claimed), &substitute_closed_forms(derived), assumptions)
    }

    fn classify_estimate_error(&self, claimed: &Expr, derived: &Expr, name: &str) -> Option<String> {
        let unclamped = derived.transform_bottom_up(&mut |part| match part
            .as_call(Func::Max)
            .or(part.as_call(Func::Min))
        {
            Some([bound, value]) if !bound.any_subterm(&Expr::varies_by_row) => value.clone(),
            _ => part,
        });
        if unclamped != *derived && self.agree_on_samples(claimed, &unclamped) {
            Some(format!(
                "This is the derived formula without its bounds, so it can fall outside the domain of {name}."
            ))
        } else if self.agree_on_samples(&claimed.recip(), derived) {
            Some("The claim is the reciprocal of the estimate.".into())
        } else if self.agree_on_samples(claimed, &derived.powi(2)) {
            Some("A square root is missing.".into())
        } else {
            self.classify_error(claimed, derived, None)
        }
    }
}

/// Returns `model` with each constant known to equal its declared value, since a domain may depend on it.
fn pin_constants(model: &Model) -> Model {
    let mut pinned = model.clone();
    for constant in &model.constants {
        let value = constant.value.as_ref().map_or(f64::NAN, |value| evaluate_scalar(value, &|_| None));
        if value.is_finite() {
            pinned.facts.assume_within(&constant.symbol, Interval::closed(value, value));
        }
    }
    pinned
}
