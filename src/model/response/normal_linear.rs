//! Proves that a model is a linear regression with Normal noise and one unknown scale.
//!
//! With ℓ the log-likelihood of a row, u its response, D = ∂ℓ/∂u and P = −∂D/∂u, the conditions are:
//! ℓ is quadratic in u and the coefficients; ℓ + D²/2P − ½ log P is free of the parameters; D/P is
//! free of the scale; and P is a function of the data times a function of the scale.

use super::{compute_degree, find_transformation};
use crate::algebra::{
    Assumptions, Expr, Head, Map, Name, Phase, Role, Symbol, apply_rules, compute_derivative,
    evaluate_scalar, is_identity,
};
use crate::model::{DataSource, Entries, Model};

/// The structure on which exact t and χ² inference rests.
#[derive(Clone)]
pub(crate) struct NormalLinear {
    /// The one free parameter that is not a coefficient.
    pub scale: Name,
    /// `None` if the precision is neither a power nor an exponential of the scale.
    pub scale_form: Option<ScaleForm>,
    /// The number of independent Normal observations in each row.
    pub response_count: usize,
}

/// How the precision, the reciprocal of the variance, depends on the scale parameter φ.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScaleForm {
    /// It is proportional to φᵏ.
    Power(i64),
    /// It is proportional to exp(k·φ).
    Exponential(i64),
}

/// The exponents k for a standard deviation, a variance, a precision and the root of a precision.
const SCALE_EXPONENTS: [i64; 4] = [-2, -1, 1, 2];

impl Model {
    /// `fixed` has each declared parameter that is wholly fixed, with its value if it is a scalar.
    pub(crate) fn prove_normal_linear(&self, fixed: &[(Name, Option<f64>)]) -> Option<NormalLinear> {
        if self.prior.is_some() || self.constraints.iter().any(|constraint| constraint.is_support) {
            return None;
        }
        let row = self.reduce_parameters(&self.get_stable_form().row, fixed);
        let mut nonlinear = (self.parameters.iter()).filter(|parameter| {
            compute_degree(&row, &|part| part.has_parameter() && part.name() == Some(&parameter.name))
                .is_none()
        });
        let (Some(scale), None) = (nonlinear.next(), nonlinear.next()) else { return None };
        let scale_symbol = Expr::new_scalar(scale.name.clone(), Role::Parameter);
        if row.substitute(&scale_symbol, &Expr::pi()).contains_symbol(&scale.name) {
            return None;
        }

        let mut facts = self.facts.clone();
        for constraint in self.constraints.iter().filter(|_| !fixed.is_empty()) {
            let [low, high] = [&constraint.low, &constraint.high]
                .map(|side| self.reduce_parameters(&side.inline_definitions(), fixed));
            facts.assume_less(&low, &high, true);
        }
        let prover = NormalProver { facts };
        let prove = |log_density: &Expr, responses: &[Expr]| {
            let (log_density, _) =
                self.reduce_parameters(log_density, fixed).split_terms(Expr::has_parameter);
            let precision = prover.prove_for_responses(&log_density, responses, &scale_symbol)?;
            let scale_form = prover.find_scale_form(&precision, &scale_symbol);
            Some(NormalLinear { scale: scale.name.clone(), scale_form, response_count: responses.len() })
        };
        if let Some(declared @ [_, _, ..]) = self.find_declared_responses() {
            return prove(
                &row,
                &Vec::from_iter(declared.iter().map(|response| response.value.inline_definitions())),
            );
        }
        let candidates = self.find_response_candidates();
        let has_designated = candidates.iter().any(|candidate| candidate.is_designated);
        (candidates.iter().filter(|candidate| candidate.is_designated || !has_designated))
            .find_map(|candidate| prove(&candidate.log_density, std::slice::from_ref(&candidate.variable)))
    }

    /// Makes a scalar of each vector that has only an intercept, and removes the `fixed` parameters. An
    /// integer is substituted, since it can change the form of `formula`; any other becomes a constant.
    fn reduce_parameters(&self, formula: &Expr, fixed: &[(Name, Option<f64>)]) -> Expr {
        let is_intercept = |vector: &Expr| {
            self.data.iter().any(|data| match &data.source {
                DataSource::Vector(items) if data.symbol == *vector => {
                    matches!(&items[..], [Entries::Product(parts)] if parts.is_empty())
                }
                _ => false,
            })
        };
        let formula = formula.replace_subterms(&mut |part| match part.parts() {
            (Head::Dot, [coefficients, vector]) if coefficients.args().is_empty() && is_intercept(vector) => {
                let symbol = coefficients.as_symbol().filter(|symbol| symbol.role == Role::Parameter)?;
                Some(Expr::new_scalar(symbol.name.clone(), Role::Parameter))
            }
            _ => None,
        });
        if fixed.is_empty() {
            return formula;
        }
        let substituted = formula.replace_subterms(&mut |part| {
            let symbol = part.as_symbol().filter(|symbol| symbol.role == Role::Parameter)?;
            Some(match fixed.iter().find(|(name, _)| *name == symbol.name)?.1 {
                Some(value) if value == f64::from(value as i16) => Expr::from_integer(value as i64),
                _ => {
                    let constant = Symbol { role: Role::Constant, ..symbol.clone() };
                    Expr::from_parts(Head::Symbol(constant), part.args().to_vec())
                }
            })
        });
        apply_rules(&substituted, &[Phase::Logs], &self.facts)
    }
}

struct NormalProver {
    facts: Assumptions,
}

impl NormalProver {
    fn find_scale_form(&self, precision: &Expr, scale: &Expr) -> Option<ScaleForm> {
        // The ratio is free of the data, so any values of the data give its value.
        let log_slope = compute_derivative(precision, scale) / precision;
        let value = evaluate_scalar(&log_slope, &|symbol| Some(if symbol == scale { 4.0 } else { 0.75 }));
        let mut forms = SCALE_EXPONENTS.into_iter().flat_map(|exponent| {
            let number = Expr::from_integer(exponent);
            [
                (ScaleForm::Power(exponent), exponent as f64 / 4.0, &number / scale),
                (ScaleForm::Exponential(exponent), exponent as f64, number),
            ]
        });
        let (form, _, expected) = forms.find(|(_, expected, _)| (value - expected).abs() < 1e-9)?;
        is_identity(&log_slope, &expected, &self.facts).then_some(form)
    }

    /// The precision of the first of `responses`, if the conditions hold for all of them.
    fn prove_for_responses(&self, log_density: &Expr, responses: &[Expr], scale: &Expr) -> Option<Expr> {
        let create_variable = |index: usize| Expr::new_scalar(format!("#normal{index}"), Role::Data);
        let variables: Vec<Expr> = (0..responses.len()).map(create_variable).collect();
        let is_coefficient = |part: &Expr| part.has_parameter() && part != scale;
        let is_quadratic = |formula: &Expr| {
            compute_degree(formula, &|part| is_coefficient(part) || variables.contains(part)) == Some(2)
        };
        // The response itself may be Normal, or a transformation of it such as its logarithm.
        let log_density = [false, true]
            .map(|is_transformed| {
                responses.iter().zip(&variables).fold(log_density.clone(), |formula, (response, variable)| {
                    match is_transformed {
                        true => formula.substitute(&find_transformation(&formula, response), variable),
                        false => formula.substitute(response, variable),
                    }
                })
            })
            .into_iter()
            .find(is_quadratic)?;
        [true, false].into_iter().find_map(|should_merge| {
            let formula = replace_predictors(&log_density, scale, should_merge);
            self.prove_conditions(&formula, &variables, scale)
        })
    }

    fn prove_conditions(&self, log_density: &Expr, responses: &[Expr], scale: &Expr) -> Option<Expr> {
        let are_equal = |left: Expr, right: Expr| is_identity(&left, &right, &self.facts);
        let (mut remainder, mut precisions) = (log_density.clone(), vec![]);
        let mut scale_score = Expr::zero();
        for response in responses {
            let slope = compute_derivative(log_density, response);
            let precision = -compute_derivative(&slope, response);
            let precision_slope = compute_derivative(&precision, scale);
            if precision_slope.is_zero()
                || !are_equal(compute_derivative(&slope, scale) * &precision, &slope * &precision_slope)
            {
                return None;
            }
            remainder = remainder + slope.powi(2) / (Expr::from_integer(2) * &precision);
            scale_score = scale_score + precision_slope / (Expr::from_integer(2) * &precision);
            precisions.push(precision);
        }
        // Renaming the data gives the precision of another row.
        let reference = precisions[0].replace_subterms(&mut |part| {
            let is_data = part.varies_by_row() && matches!(part.head(), Head::Symbol(_) | Head::Dot);
            is_data.then(|| Expr::new_scalar(format!("#other {part}"), Role::Data))
        });
        let is_proportional = |precision: &Expr| {
            !(precision / &reference).contains(scale)
                || are_equal(
                    compute_derivative(precision, scale) * &reference,
                    compute_derivative(&reference, scale) * precision,
                )
        };
        let at_origin = remainder.replace_subterms(&mut |part| {
            let is_coefficient = part.as_symbol().is_some() && part.has_parameter() && part != scale;
            (is_coefficient || responses.contains(part)).then(Expr::zero)
        });
        (precisions.iter().all(is_proportional)
            && are_equal(compute_derivative(&at_origin, scale), scale_score)
            && are_equal(remainder, at_origin))
        .then(|| precisions.swap_remove(0))
    }
}

/// Replaces each sum over entries that has coefficients by a symbol. With `should_merge`, so are the
/// linear terms of each sum, which keeps the proofs small however many coefficients there are.
fn replace_predictors(formula: &Expr, scale: &Expr, should_merge: bool) -> Expr {
    let is_linear = |part: &Expr| {
        part.has_parameter() && !part.contains(scale) && compute_degree(part, &Expr::has_parameter) == Some(1)
    };
    let has_response =
        |part: &Expr| part.any_subterm(&|e| e.name().is_some_and(|name| name.starts_with("#normal")));
    let is_predictor = |part: &Expr| is_linear(part) && !has_response(part);
    let mut symbols: Map<Expr, Expr> = Map::default();
    let mut get_symbol = |predictor: Expr| {
        let name = format!("#predictor{}", symbols.len());
        symbols.entry(predictor).or_insert_with(|| Expr::new_scalar(name, Role::Predictor)).clone()
    };
    formula.replace_subterms(&mut |part| match part.head() {
        Head::Add if should_merge && is_linear(part) && part.terms().iter().any(is_predictor) => {
            let (predictor, other_terms) = part.split_terms(is_predictor);
            Some(get_symbol(predictor) + other_terms)
        }
        Head::Dot | Head::Reduce(..) if is_predictor(part) => Some(get_symbol(part.clone())),
        _ => None,
    })
}
