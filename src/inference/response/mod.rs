//! What a likelihood is the probability of, and the mean of that response.
//!
//! `predict`, `compare` and the report share this analysis. It states only what the model declares
//! with `~`, what is proved symbolically, or what numerical integration confirms at generic values of
//! the parameters and the data and does not refute in the rows at hand.

mod density;
mod points;
mod quadrature;
mod verifier;

use serde::{Deserialize, Serialize};

use super::fitted::FittedModel;
use crate::algebra::{Expr, evaluate_in_row};
use crate::data::Frame;
use crate::model::Response;
use crate::model::response::ResponseCandidate;
use points::CheckPoint;
use verifier::{Verifier, is_confirmed};

/// Class probabilities are sums of a few terms, so they add up to 1 within rounding.
const PROBABILITY_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Default)]
pub(crate) struct ResponseAnalysis {
    /// The responses. Empty if none was identified.
    pub observations: Vec<Observation>,
    /// The integral of the likelihood over the responses, if that is known to be a constant. It is 1
    /// unless a constant factor was dropped.
    pub total_mass: Option<f64>,
    /// The mean of the first response. For a class it is the probability of a class, whose index is free.
    pub mean: Option<Expr>,
    pub variance: Option<Expr>,
    /// For a response with listed values, each value with its probability.
    pub probabilities: Vec<(Expr, Expr)>,
    /// Whether the mean is the one that the only `~` statement declares.
    pub is_declared: bool,
}

/// A response, and how it is observed.
#[derive(Clone)]
pub(crate) struct Observation {
    /// A formula in the data.
    pub value: Expr,
    pub is_discrete: bool,
    /// A formula in the data that is 0 in the rows that are censored or lie on a point mass, and 1 in the others.
    pub is_exact: Expr,
    /// Where the censored values lie, if a flag marks them and they all lie on one side.
    pub tail: Option<Tail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tail {
    Lower,
    Upper,
}

impl Observation {
    fn new(value: Expr, is_discrete: bool) -> Observation {
        Observation { value, is_discrete, is_exact: Expr::one(), tail: None }
    }
}

impl FittedModel<'_> {
    /// `frame` has rows in which to check the result. It need not have every variable.
    pub fn analyze_response(&self, frame: Option<&Frame>) -> ResponseAnalysis {
        let row_points = frame.map_or(vec![], |frame| CheckPoint::sample_rows(self, frame));
        let candidates = self.model.find_response_candidates();
        let analysis = match self.model.find_declared_responses() {
            Some(responses) => Some(self.analyze_declared(responses, &candidates, &row_points)),
            None => (self.analyze_classes(&row_points))
                .or_else(|| self.verify_candidates(&candidates, &row_points))
                .or_else(|| self.analyze_scores(&candidates)),
        };
        analysis.unwrap_or_default()
    }

    fn create_verifier<'v>(
        &'v self,
        candidate: &'v ResponseCandidate,
        row_points: &'v [CheckPoint],
    ) -> Verifier<'v> {
        let generic_pairs = CheckPoint::create_generic_pairs(self, &candidate.value);
        Verifier { model: self.model, candidate, generic_pairs, row_points }
    }

    fn analyze_declared(
        &self,
        responses: &[Response],
        candidates: &[ResponseCandidate],
        row_points: &[CheckPoint],
    ) -> ResponseAnalysis {
        let (model, first) = (self.model, &responses[0]);
        let is_builtin = responses.iter().all(|response| model.has_builtin_distribution(response));
        let observe = |response: &Response| {
            Observation::new(response.value.inline_definitions(), model.is_discrete_response(response))
        };
        let mut analysis = ResponseAnalysis {
            observations: responses.iter().map(observe).collect(),
            total_mass: is_builtin.then_some(1.0),
            mean: first.mean.clone(),
            variance: first.variance.clone(),
            probabilities: vec![],
            is_declared: responses.len() == 1 && first.value.as_symbol().is_some(),
        };
        let Some(candidate) =
            candidates.iter().find(|candidate| candidate.value == first.value.inline_definitions())
        else {
            return analysis;
        };
        let has_listed_values = analysis.observations[0].is_discrete
            && model.facts.get_listed_values(&first.value).is_some_and(|values| values.len() > 2);
        if responses.len() == 1
            && (!is_builtin || has_listed_values)
            && let Some(verified) = self.create_verifier(candidate, row_points).verify()
        {
            analysis.probabilities = verified.probabilities;
            if !is_builtin {
                (analysis.total_mass, analysis.observations) = (verified.total_mass, verified.observations);
                analysis.is_declared &= verified.mean == analysis.mean;
                analysis.mean = verified.mean;
            }
        }
        let verifier = Verifier { model, candidate, generic_pairs: vec![], row_points };
        analysis.mean = analysis.mean.filter(|mean| !verifier.has_divergent_mean(mean));
        analysis
    }

    fn analyze_classes(&self, row_points: &[CheckPoint]) -> Option<ResponseAnalysis> {
        let (class, probability) = self.model.propose_class_probability()?;
        let index = probability.free_indices().first()?.clone();
        let class_count = self.get_axis_length(class.name()?);
        let check_total = |point: &CheckPoint| {
            let total: f64 = (0..class_count)
                .map(|level| evaluate_in_row(&probability, point, 0, &[(index.clone(), level)]))
                .sum();
            total.is_finite().then(|| (total - 1.0).abs() <= PROBABILITY_TOLERANCE)
        };
        let is_normalized = is_confirmed(
            CheckPoint::create_generic_pairs(self, &class).iter().map(|[point, _]| check_total(point)),
        ) && row_points.iter().all(|point| check_total(point) != Some(false));
        is_normalized.then(|| ResponseAnalysis {
            observations: vec![Observation::new(class, true)],
            total_mass: Some(1.0),
            mean: Some(probability),
            ..ResponseAnalysis::default()
        })
    }

    fn verify_candidates(
        &self,
        candidates: &[ResponseCandidate],
        row_points: &[CheckPoint],
    ) -> Option<ResponseAnalysis> {
        let mut verified: Vec<ResponseAnalysis> = vec![];
        for candidate in candidates {
            if verified.iter().any(|analysis| candidate.value.contains(&analysis.observations[0].value)) {
                continue;
            }
            match self.create_verifier(candidate, row_points).verify() {
                Some(analysis) if candidate.is_designated => return Some(analysis),
                analysis => verified.extend(analysis),
            }
        }
        if verified.iter().any(|analysis| analysis.total_mass == Some(1.0)) {
            verified.retain(|analysis| analysis.total_mass == Some(1.0));
        }
        // A response and its offset enter a location family alike, so neither has the mean.
        let is_ambiguous = verified.len() > 1;
        let first = verified.into_iter().next()?;
        Some(if is_ambiguous {
            ResponseAnalysis { mean: None, probabilities: vec![], ..first }
        } else {
            first
        })
    }

    /// For a likelihood from which a function of the response was dropped, such as 1/y!.
    fn analyze_scores(&self, candidates: &[ResponseCandidate]) -> Option<ResponseAnalysis> {
        let model = self.model;
        let mut solved = (candidates.iter().filter(|candidate| candidate.value == candidate.variable))
            .filter_map(|candidate| Some((candidate, model.derive_mean_from_scores(candidate)?)));
        let (Some((candidate, mean)), None) = (solved.next(), solved.next()) else { return None };
        // Listed values were summed over, and their probabilities did not add up to a constant.
        model.facts.get_listed_values(&candidate.value).is_none().then(|| ResponseAnalysis {
            observations: vec![Observation::new(
                candidate.value.clone(),
                model.facts.is_integer(&candidate.value),
            )],
            mean: Some(model.simplify_mean(&mean)),
            ..ResponseAnalysis::default()
        })
    }
}
