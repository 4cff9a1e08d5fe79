//! The state shared by every kind of check.

use super::enclosure::Enclosure;
use super::judgement::Counterexample;
use super::point::Point;
use super::trials::TrialDesign;
use crate::algebra::{Expr, ValueProvider, is_identity};
use crate::derivation::{Derivation, Sample};
use crate::model::{Model, ModelError};

/// At most this many terms of a claim are each tried as its only error.
const MAX_CANDIDATE_TERM_COUNT: usize = 12;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CheckError {
    #[error("{}", .0.render("claim"))]
    Formula(#[from] ModelError),
    #[error("{0}")]
    Claim(String),
}

impl CheckError {
    pub(super) fn new_unevaluable() -> CheckError {
        CheckError::Claim(
            "the claim divides by zero or overflows at every trial point, so it cannot be decided".into(),
        )
    }
}

pub struct Checker<'a> {
    pub model: &'a Model,
    pub derivation: Derivation,
    /// Samples with moderate values, on which `f64` suffices to classify an error.
    pub typical_samples: Vec<Sample>,
}

impl<'a> Checker<'a> {
    pub fn new(model: &'a Model) -> Result<Checker<'a>, CheckError> {
        let typical_samples: Vec<Sample> = TrialDesign::EVALUATION.generate_typical_samples(model).collect();
        if typical_samples.is_empty() {
            let message = "no data and parameters were found that meet this model's conditions, so nothing can be tried";
            return Err(CheckError::Claim(message.into()));
        }
        Ok(Checker { model, derivation: model.derive(), typical_samples })
    }

    pub fn build_point(&self, sample: Sample) -> Point {
        Point::new(sample, self.model.weight.as_ref())
    }

    /// Returns `claimed − expected`. If one term of `claimed` is proved to be the whole difference, returns
    /// that term, whose sign is decided however small it is.
    pub fn isolate_difference(&self, claimed: &Expr, expected: &Expr) -> Expr {
        let mut terms = claimed.terms().iter().filter(|_| claimed.is_sum()).take(MAX_CANDIDATE_TERM_COUNT);
        let extra_term = terms.find(|term| is_identity(&(claimed - *term), expected, &self.model.facts));
        extra_term.cloned().unwrap_or_else(|| claimed - expected)
    }

    /// `values` are the claimed value of `quantity`, its true value, and their difference.
    pub fn build_counterexample(
        &self,
        sample: &Sample,
        quantity: String,
        values: [Enclosure; 3],
    ) -> Counterexample {
        let model = self.model;
        let names = (model.data.iter().map(|data| &data.name))
            .chain(model.constants.iter().map(|constant| &constant.name))
            .chain(model.parameters.iter().map(|parameter| &parameter.name));
        let total_weight = (0..sample.get_row_count()).map(|row| sample.get_weight(row)).sum();
        let row_count = (model.facts.row_count.to_string(), vec![total_weight]);
        let named_values = names.map(|name| (name.to_string(), sample.get_values(name).to_vec()));
        let [claimed, expected, difference] = values.map(|value| value.to_f64());
        Counterexample {
            values: std::iter::once(row_count).chain(named_values).collect(),
            quantity,
            claimed,
            expected,
            difference,
        }
    }
}
