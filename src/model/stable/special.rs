//! Replaces special functions by scaled or logarithmic forms whose derivatives are accurate.

use super::tails::build_complement;
use super::terms::{
    build_if, build_if_below, build_negative_infinity, expand_terms, rewrite_logs, split_factor,
};
use crate::algebra::{Assumptions, Expr, Head};
use crate::math::Func;

/// `choose(a, k)` for a literal k up to this is a polynomial. Each factor adds a rounding error.
const MAX_POLYNOMIAL_DEGREE: i64 = 8;

/// The replacements that precede the logarithm, so that the rules can take their results apart.
pub fn expand_functions(expr: &Expr) -> Expr {
    expr.transform_bottom_up(&mut |part| match part.parts() {
        _ if !part.has_parameter() => part,
        (Head::Call(Func::Besselk), [order, x]) => order.apply_binary(Func::LogBesselk, x).exp(),
        (Head::Call(Func::Choose), [a, k]) if let Some(k @ 0..=MAX_POLYNOMIAL_DEGREE) = k.as_integer() => {
            Expr::from_factors(
                (0..k).map(|index| (a - Expr::from_integer(index)) / Expr::from_integer(index + 1)),
            )
        }
        _ => part,
    })
}

/// The replacements that follow all other passes.
pub fn replace_functions(expr: &Expr, facts: &Assumptions) -> Expr {
    expr.transform_bottom_up(&mut |part| match part.parts() {
        _ if !part.has_parameter() => part,
        (Head::Call(Func::Gammainc), [a, x]) => a.apply_binary(Func::LogGammainc, x).exp(),
        (Head::Call(Func::Betainc), [a, b, x]) => build_log_betainc(a, b, x, facts).exp(),
        (Head::Call(Func::LogBetainc), [a, b, x]) => build_log_betainc(a, b, x, facts),
        (Head::Call(Func::Choose), [a, k]) if !k.has_parameter() => build_choose(a, k),
        _ => scale_bessel_function(&part).map_or(part, |(scaled, exponent)| scaled + exponent),
    })
}

/// log Iₓ(a, b) in terms of logit x, which keeps the relative accuracy of both x and 1 − x.
fn build_log_betainc(a: &Expr, b: &Expr, x: &Expr, facts: &Assumptions) -> Expr {
    let complement = build_complement(x, facts, &[]);
    let logit = match x.as_call(Func::Sigmoid) {
        Some([logit]) => logit.clone(),
        _ => rewrite_logs(&x.log(), facts) - rewrite_logs(&complement.log(), facts),
    };
    let log = Expr::new_call(Func::LogBetaincLogit, vec![a.clone(), b.clone(), logit]);
    let edges = [(x, build_negative_infinity()), (&complement, Expr::zero())];
    edges
        .into_iter()
        .filter(|(distance, _)| !facts.is_nonnegative(distance))
        .fold(log, |log, (distance, outside)| build_if_below(distance, &Expr::zero(), &outside, &log))
}

/// `choose(a, k)`, by the reflection formula where k is an integer and a < k − ½. There the direct
/// derivative is 0·∞ at each integer a.
fn build_choose(a: &Expr, k: &Expr) -> Expr {
    let (one, half) = (Expr::one(), Expr::from_ratio(1, 2));
    let log_ratio = (k - a).apply_unary(Func::Lgamma) - (k + &one).apply_unary(Func::Lgamma);
    let sign = (Expr::pi() * k).apply_unary(Func::Cos);
    let negative = &sign * (&log_ratio - (-a).apply_unary(Func::Lgamma)).exp();
    let oscillating = -sign * (Expr::pi() * a).apply_unary(Func::Sin) / Expr::pi()
        * (log_ratio + (a + one).apply_unary(Func::Lgamma)).exp();
    let is_count = k
        .apply_binary(Func::Equal, &k.apply_unary(Func::Floor))
        .apply_binary(Func::And, &Expr::zero().apply_binary(Func::LessEqual, k));
    let reflected = build_if_below(a, &-&half, &negative, &oscillating);
    build_if(
        &(is_count * a.apply_binary(Func::IsBelow, &(k - half))),
        &reflected,
        &a.apply_binary(Func::Choose, k),
    )
}

/// The log of a Bessel function as its exponentially scaled form and the exponent.
fn scale_bessel_function(expr: &Expr) -> Option<(Expr, Expr)> {
    match expr.parts() {
        (Head::Call(Func::LogBesseli), [order, x]) => {
            Some((order.apply_binary(Func::LogBesselie, x), x.clone()))
        }
        (Head::Call(Func::LogBesselk), [order, x]) => Some((order.apply_binary(Func::LogBesselke, x), -x)),
        _ => None,
    }
}

/// `sum` with each log Bessel function scaled, and its exponent combined with the terms that cancel it.
pub fn scale_bessel_terms(sum: &Expr) -> Expr {
    sum.terms().iter().fold(sum.clone(), |sum, term| {
        let is_bessel = |factor: &Expr| factor.has_parameter() && scale_bessel_function(factor).is_some();
        let Some((bessel, coefficient)) = split_factor(term, is_bessel) else { return sum };
        let Some((scaled, exponent)) = scale_bessel_function(&bessel) else { return sum };
        let (rest, exponent) = (sum - term, &coefficient * exponent);
        let combined = cancel_cosine(&rest, &exponent).or_else(|| complete_square(&rest, &exponent));
        combined.unwrap_or_else(|| rest + exponent) + coefficient * scaled
    })
}

/// `sum` + `exponent`, with u − u·cos θ as 2u·sin²(θ/2).
fn cancel_cosine(sum: &Expr, exponent: &Expr) -> Option<Expr> {
    sum.terms().iter().find_map(|term| {
        let (cosine, coefficient) = split_factor(term, |factor| factor.as_call(Func::Cos).is_some())?;
        let half_sine = (Expr::from_ratio(1, 2) * &cosine.args()[0]).apply_unary(Func::Sin);
        (coefficient + exponent)
            .is_zero()
            .then(|| sum - term + Expr::from_integer(2) * exponent * half_sine.powi(2))
    })
}

/// `sum` + `exponent`, with u − p − q as −(p − q)²/(u + p + q) where u² = 4pq.
fn complete_square(sum: &Expr, exponent: &Expr) -> Option<Expr> {
    let (candidates, others) = sum.split_terms(|term| term.has_minus_sign() && term.has_parameter());
    let expanded = expand_terms(&candidates);
    let product = exponent.powi(2) * Expr::from_ratio(1, 4);
    let (p, q) = expanded.terms().iter().find_map(|p| {
        let q = &product / p;
        (*p != q && expanded.terms().contains(&q)).then_some((-p, -q))
    })?;
    let square = super::terms::protect(&((&p - &q).powi(2) / (exponent + &p + &q)));
    (!exponent.has_minus_sign()).then(|| others + &expanded + p + q - square)
}
