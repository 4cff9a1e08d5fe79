//! Verifies that a likelihood is a probability density, which every statement about expectations requires.

use std::f64::consts::FRAC_PI_2;

use super::Sample;
use super::context::DerivationContext;
use crate::algebra::{Expr, Reduction, ReductionDomain, ValueProvider};
use crate::model::{Model, SamplingStatement};

const SAMPLE_COUNT: u64 = 3;
/// Allows for the quadrature error at a kink of the density.
const QUADRATURE_TOLERANCE: f64 = 1e-4;
/// Allows only for rounding in a finite sum of probabilities.
const CLASS_SUM_TOLERANCE: f64 = 1e-12;
/// The double-exponential rule has nodes at t = k · `QUADRATURE_STEP` for |k| ≤ `MAX_NODE_INDEX`, which
/// reach from 1e-18 to 1e18 on a half-line.
const QUADRATURE_STEP: f64 = 1.0 / 128.0;
const MAX_NODE_INDEX: i32 = 512;

impl SamplingStatement {
    /// Whether this is a built-in distribution whose one argument is a vector of class probabilities.
    pub(super) fn has_class_probabilities(&self) -> bool {
        let is_vector = match &self.arguments[..] {
            [(_, value)] => !value.free_indices().is_empty(),
            [(first, _), rest @ ..] => rest.iter().all(|(name, _)| name == first),
            [] => false,
        };
        self.is_builtin && self.value.varies_by_row() && is_vector
    }
}

impl DerivationContext<'_> {
    /// Returns a sum of class probabilities that differs from 1 at a feasible point, if there is one.
    pub fn find_unnormalized_class_sum(&self) -> Option<Expr> {
        self.model.draws.iter().filter(|draw| draw.has_class_probabilities()).find_map(|draw| {
            let terms = Expr::from_terms(draw.arguments.iter().map(|(_, value)| value.clone()));
            let total = terms.free_indices().into_iter().try_fold(terms.clone(), |total, index| {
                Some(total.to_reduction(
                    Reduction::Sum,
                    ReductionDomain::Entries { axis: terms.find_axis(&index)?, index },
                ))
            })?;
            self.get_samples()
                .iter()
                .any(|sample| (sample.evaluate(&total) - 1.0).abs() > CLASS_SUM_TOLERANCE)
                .then_some(total)
        })
    }

    /// Whether the likelihood, which is one draw of `response`, has total probability 1 and the `expectations`
    /// that are declared for it, each a pair of a statistic and its expected value.
    pub fn is_normalized(&self, response: &Expr, expectations: &[(Expr, Expr)]) -> bool {
        let model = self.model;
        let Some(draw) = model.draws.iter().find(|draw| draw.value.varies_by_row()) else { return false };
        let mut inputs = draw.arguments.iter().map(|(_, value)| value).chain(&model.weight);
        if inputs.any(|input| input.contains(response)) {
            return false;
        }
        if draw.is_builtin {
            return self.find_unnormalized_class_sum().is_none();
        }
        let total_mass = (Expr::one(), Expr::one());
        let matches_declaration = |sample: Sample| {
            expectations.iter().chain([&total_mass]).all(|(statistic, declared)| {
                let declared = sample.evaluate(declared);
                compute_expectation(model, response, statistic, sample.clone()).is_some_and(|actual| {
                    (actual - declared).abs() <= QUADRATURE_TOLERANCE * (1.0 + actual.abs())
                })
            })
        };
        (0..SAMPLE_COUNT).all(|seed| Sample::new(model, 1, seed).is_some_and(matches_declaration))
    }
}

/// Sums or integrates `statistic` times the likelihood of the one row of `sample` over the values of `response`.
fn compute_expectation(model: &Model, response: &Expr, statistic: &Expr, mut sample: Sample) -> Option<f64> {
    let symbol = response.as_symbol().filter(|symbol| symbol.axes.is_empty())?;
    let center = sample.get_value(symbol, 0, &[]);
    let range = model.facts.compute_range(response);
    let (low, high) = (range.lower.value, range.upper.value);
    let build_node = |index: i32| {
        let time = f64::from(index) * QUADRATURE_STEP;
        let (position, weight) = (FRAC_PI_2 * time.sinh(), FRAC_PI_2 * time.cosh() * QUADRATURE_STEP);
        match (low.is_finite(), high.is_finite()) {
            _ if model.facts.is_integer(response) => (center + f64::from(index), 1.0),
            (true, true) => {
                let fraction = 1.0 / (1.0 + (-2.0 * position).exp());
                (low + (high - low) * fraction, (high - low) * weight / (2.0 * position.cosh().powi(2)))
            }
            (true, false) => (low + position.exp(), weight * position.exp()),
            (false, true) => (high - position.exp(), weight * position.exp()),
            (false, false) => (center + position.sinh(), weight * position.cosh()),
        }
    };
    let nodes: Vec<(f64, f64)> = match model.facts.get_listed_values(response) {
        Some(values) => values.iter().map(|value| (sample.evaluate(value), 1.0)).collect(),
        None => (-MAX_NODE_INDEX..=MAX_NODE_INDEX).map(build_node).collect(),
    };
    let terms = nodes.into_iter().map(|(value, weight)| {
        sample.get_values_mut(&symbol.name).fill(value);
        if sample.is_feasible(model) {
            weight * sample.evaluate(statistic) * sample.evaluate(&model.get_stable_form().row).exp()
        } else {
            0.0
        }
    });
    Some(terms.filter(|term| term.is_finite()).sum())
}
