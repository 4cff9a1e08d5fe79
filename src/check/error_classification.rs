//! Classifies the error in a refuted formula by testing the common errors against it, in `f64` on typical samples.

use super::checker::Checker;
use crate::algebra::{
    Expr, Head, Role, compute_derivative, expand_products, extract_row_term, normalize_display_order,
};

/// At most this many terms or inner functions are tried as the source of an error.
const MAX_CANDIDATE_COUNT: usize = 40;
const MAX_ROW_TERM_COUNT: usize = 8;
/// Allows for rounding in formulas as people write them.
const RELATIVE_TOLERANCE: f64 = 1e-8;
/// A ratio is measured only where its denominator is at least this large.
const MIN_RATIO_DENOMINATOR: f64 = 1e-3;
/// Limits on a fraction that is recognised from its value.
const MAX_FRACTION_DENOMINATOR: i32 = 1000;
const MAX_FRACTION_MAGNITUDE: f64 = 1e6;

fn is_close(left: f64, right: f64) -> bool {
    (left - right).abs() <= RELATIVE_TOLERANCE * (1.0 + left.abs().min(right.abs()))
}

/// Returns the fraction with a small denominator that equals `value`, if there is one.
fn recognize_fraction(value: f64) -> Option<Expr> {
    let scale = |denominator: i32| value * f64::from(denominator);
    let denominator = (1..=MAX_FRACTION_DENOMINATOR)
        .find(|denominator| is_close(scale(*denominator), scale(*denominator).round()))?;
    (value.abs() < MAX_FRACTION_MAGNITUDE)
        .then(|| Expr::from_ratio(scale(denominator).round() as i64, denominator.into()))
}

impl Checker<'_> {
    /// Returns both values at each typical sample and entry where `expected` is finite.
    fn evaluate_pairs<'s>(
        &'s self,
        claimed: &'s Expr,
        expected: &'s Expr,
    ) -> impl Iterator<Item = (f64, f64)> {
        let pairs = self.typical_samples.iter().flat_map(move |sample| {
            let index_assignments = sample.list_index_assignments(&[claimed, expected]).into_iter();
            index_assignments.map(move |indices| {
                (sample.evaluate_at(claimed, 0, &indices), sample.evaluate_at(expected, 0, &indices))
            })
        });
        pairs.filter(|(_, expected)| expected.is_finite())
    }

    pub fn agree_on_samples(&self, claimed: &Expr, expected: &Expr) -> bool {
        let mut pairs = self.evaluate_pairs(claimed, expected).peekable();
        pairs.peek().is_some() && pairs.all(|(claimed, expected)| is_close(claimed, expected))
    }

    /// Returns a sentence that names the error in `claimed`. `variable` is that of a derivative.
    pub fn classify_error(&self, claimed: &Expr, expected: &Expr, variable: Option<&Expr>) -> Option<String> {
        if claimed.varies_by_row() {
            return Some("The claim is about a single row. Put `sum(…)` around what varies by row.".into());
        }
        if self.agree_on_samples(claimed, expected) {
            return Some(
                "The claim is close on small data sets with moderate values, but it is not exact in general."
                    .into(),
            );
        }
        (self.describe_wrong_factor(claimed, expected, variable.is_some()))
            .or_else(|| self.describe_wrong_prior(claimed, expected, variable))
            .or_else(|| self.describe_wrong_term(claimed, expected, variable.is_none()))
            .or_else(|| self.describe_wrong_chain_factor(claimed, expected, variable?))
    }

    /// Returns the nonzero number by which `claimed` is a multiple of `expected` on every typical sample.
    pub fn find_constant_ratio(&self, claimed: &Expr, expected: &Expr) -> Option<Expr> {
        let (numerator, denominator) = self
            .evaluate_pairs(claimed, expected)
            .find(|(_, expected)| expected.abs() > MIN_RATIO_DENOMINATOR)?;
        let ratio = recognize_fraction(numerator / denominator).filter(|ratio| !ratio.is_zero())?;
        self.agree_on_samples(claimed, &(&ratio * expected)).then_some(ratio)
    }

    fn describe_wrong_factor(&self, claimed: &Expr, expected: &Expr, is_gradient: bool) -> Option<String> {
        let row_count = &self.model.facts.row_count;
        let mut scales = [0, -1, 1].into_iter().map(|exponent| row_count.powi(exponent));
        let factor = scales
            .find_map(|scale| Some(self.find_constant_ratio(claimed, &(&scale * expected))? * scale))?;
        Some(match factor {
            _ if factor.as_integer() == Some(-1) => "The sign is reversed.".into(),
            _ if factor == -row_count.recip() && is_gradient => format!(
                "This is the gradient of the cost: the sign is reversed, and there is a constant factor of 1/{row_count}."
            ),
            _ if factor.has_minus_sign() => format!(
                "The sign is reversed, and there is a constant factor: the claim is {factor} times the right value."
            ),
            _ => format!("A constant factor is wrong: the claim is {factor} times the right value."),
        })
    }

    fn describe_wrong_prior(
        &self,
        claimed: &Expr,
        expected: &Expr,
        variable: Option<&Expr>,
    ) -> Option<String> {
        let log_prior = self.derivation.log_prior.as_ref()?;
        let (corrected, description) = match variable {
            Some(variable) => {
                (claimed + log_prior.to_derivative(variable), "A term is missing: that of the prior.")
            }
            None => (
                claimed - log_prior,
                "The claim includes the log prior, which is no part of the log-likelihood.",
            ),
        };
        self.agree_on_samples(&corrected, expected).then(|| description.into())
    }

    fn describe_wrong_term(&self, claimed: &Expr, expected: &Expr, is_loglik: bool) -> Option<String> {
        let row_count = &self.model.facts.row_count;
        let row = extract_row_term(expected, &self.model.facts).unwrap_or_else(Expr::zero);
        let row_terms = [row.terms().to_vec(), expand_products(&row).terms().to_vec()].concat();
        let summed_terms = row_terms
            .iter()
            .map(|term| if term.varies_by_row() { term.sum_over_rows() } else { term * row_count });
        let constants = expected.split_terms(Expr::has_parameter).1;
        let candidates = expected.terms().iter().cloned().chain([constants]).chain(summed_terms);
        let difference = expected - claimed;
        let description = candidates.filter(|term| !term.is_zero()).take(MAX_CANDIDATE_COUNT).find_map(|term| {
            let term = normalize_display_order(&term);
            if self.agree_on_samples(&difference, &(&term - &term / row_count)) && term.depends_on(row_count) {
                return Some(format!("The term {term} has lost its factor of {row_count}: it counts once for each row."));
            }
            let missing_fraction = self.find_constant_ratio(&difference, &term)?;
            Some(match missing_fraction.as_integer() {
                Some(1) if is_loglik && !term.has_parameter() => format!("A constant term is missing: {term}. It does not move the maximum, but the log-likelihood keeps it."),
                Some(1) => format!("A term is missing: {term}."),
                Some(2) => format!("The sign of the term {term} is reversed."),
                _ => format!("A constant factor is wrong in the term {term}: the claim has {} times it.", Expr::one() - missing_fraction),
            })
        });
        description.or_else(|| {
            let extra_term = claimed
                .terms()
                .iter()
                .find(|term| claimed.is_sum() && self.agree_on_samples(&-&difference, term))?;
            Some(format!("The term {extra_term} should not be there."))
        })
    }

    /// Tries the derivative of each inner expression, and of each function in its argument, as the factor.
    fn describe_wrong_chain_factor(
        &self,
        claimed: &Expr,
        expected: &Expr,
        variable: &Expr,
    ) -> Option<String> {
        let placeholder = Expr::new_scalar("", Role::Predictor);
        let subterms = self.derivation.loglik.list_subterms();
        let inner_parts = subterms.iter().filter(|part| {
            part.depends_on(variable)
                && part.as_symbol().is_none()
                && !part.any_subterm(&|inner| inner.as_row_sum().is_some())
        });
        let factors = inner_parts.take(MAX_CANDIDATE_COUNT).flat_map(|part| {
            let outer_derivative = match part.resolve_definition().parts() {
                (Head::Call(func), [argument]) => Some(
                    compute_derivative(&placeholder.apply_unary(*func), &placeholder)
                        .substitute(&placeholder, argument),
                ),
                _ => None,
            };
            [Some(compute_derivative(part, variable)), outer_derivative]
                .into_iter()
                .flatten()
                .map(move |factor| (part, factor))
        });
        let row = extract_row_term(claimed, &self.model.facts)?;
        let mut factors: Vec<(&Expr, Expr)> =
            factors.filter(|(_, factor)| factor.as_number().is_none()).collect();
        factors.sort_by_key(|(part, _)| !part.is_definition());
        factors.iter().find_map(|(part, factor)| {
            let is_correct =
                |corrected_row: Expr| self.agree_on_samples(&corrected_row.sum_over_rows(), expected);
            let format_factor = || {
                normalize_display_order(&factor.replace_subterms(&mut |inner| {
                    (inner == part.resolve_definition()).then(|| (*part).clone())
                }))
            };
            let mut terms = row.terms().iter().filter(|_| row.is_sum()).take(MAX_ROW_TERM_COUNT);
            if is_correct(&row * factor) || terms.any(|term| is_correct(&row - term + term * factor)) {
                return Some(format!(
                    "A chain-rule factor is missing: {}, from the derivative of {part}.",
                    format_factor()
                ));
            }
            is_correct(&row / factor)
                .then(|| format!("The chain-rule factor {} stands once too often.", format_factor()))
        })
    }
}
