//! The modified Bessel functions I and K of real order.

use std::sync::LazyLock;

use super::jet::{Jet, sum_series};
use super::number::Extended;

/// Where √(order² + x²) exceeds this, the truncation error of Debye's expansion is below 10⁻³³.
const MIN_DEBYE_RADIUS: f64 = 200.0;
const DEBYE_TERM_COUNT: usize = 20;

/// Row k holds the coefficients of Debye's polynomial uₖ(p)/pᵏ in p².
static DEBYE_POLYNOMIALS: LazyLock<Vec<Vec<Extended>>> = LazyLock::new(|| {
    let compute_next = |previous: &Vec<Extended>| {
        let mut next = vec![Extended::ZERO; previous.len() + 1];
        for (index, &coefficient) in previous.iter().enumerate() {
            let degree = (previous.len() - 1 + 2 * index) as f64;
            next[index] += coefficient * (Extended::from(0.125) / (degree + 1.0) + degree / 2.0);
            next[index + 1] -= coefficient * (Extended::from(0.625) / (degree + 3.0) + degree / 2.0);
        }
        Some(next)
    };
    std::iter::successors(Some(vec![Extended::ONE]), compute_next).take(DEBYE_TERM_COUNT).collect()
});

/// s and f such that I(order, x) = f·eˢ, with |f| = 1 unless the order is negative.
/// Here and below, `is_scaled` multiplies I by e⁻ˣ and K by eˣ.
pub(super) fn decompose_besseli<const N: usize>(
    order: Jet<N>,
    x: Jet<N>,
    is_scaled: bool,
) -> (Jet<N>, Jet<N>) {
    let (nu, one) = (order.value, Jet::from_constant(1.0));
    if x.value < 0.0 && nu.is_integer() {
        let (log_scale, factor) = decompose_besseli(order, -x, false);
        (
            if is_scaled { log_scale - x } else { log_scale },
            if nu.is_odd_integer() { -factor } else { factor },
        )
    } else if x.value < 0.0 || (nu == f64::NEG_INFINITY && x.value.is_finite()) {
        (Jet::NAN, one)
    } else if x.value.is_infinite() {
        (Jet::from_constant(if is_scaled { -x.value } else { x.value }), one)
    } else if x.value.is_zero() && nu < 0.0 && !nu.is_integer() {
        (Jet::from_constant(f64::INFINITY), Jet::from_constant((-nu).sin_cos_pi().0.signum()))
    } else if x.value.is_zero() && nu.is_zero() {
        // The series to second order, which carries the derivatives.
        let log = x * x * 0.25;
        (if is_scaled { log - x } else { log }, one)
    } else if x.value.is_zero() || nu.is_infinite() {
        (Jet::from_constant(Extended::from(nu.is_zero()).ln()), one)
    } else if nu >= -0.5 {
        (compute_log_besseli(order, x, is_scaled), one)
    } else {
        // I(−ν, x) = I(ν, x) + (2/π) sin(νπ) K(ν, x).
        let (sine, cosine) = nu.sin_cos_pi();
        let coefficient = order.apply_chain_rule(sine * -2.0 / Extended::PI, |derivative_order| {
            if derivative_order == 1 { cosine * -2.0 } else { sine * Extended::PI * 2.0 }
        });
        let log_i = compute_log_besseli(-order, x, is_scaled);
        let log_k = compute_log_besselk(-order, x, false) - x * is_scaled;
        match log_k.value > log_i.value && !sine.is_zero() {
            true => (log_k, coefficient + (log_i - log_k).exp()),
            false if N == 0 && sine.is_zero() => (log_i, one),
            false => (log_i, coefficient * (log_k - log_i).exp() + 1.0),
        }
    }
}

/// log I for `order` ≥ −½ and finite positive `x`.
fn compute_log_besseli<const N: usize>(order: Jet<N>, x: Jet<N>, is_scaled: bool) -> Jet<N> {
    if compute_radius(order, x).value > MIN_DEBYE_RADIUS {
        return evaluate_debye_expansion(order, x, 1.0, is_scaled) - Extended::HALF_LN_TAU;
    }
    let (quarter_square, mut term) = (x * x * 0.25, Jet::from_constant(1.0));
    let series = sum_series(|n| {
        term = term * quarter_square / ((order + n) * n);
        term
    });
    order * (x * 0.5).ln() - order.lgamma_1p() + series.ln_1p() - x * is_scaled
}

/// log K for any real `order`.
pub(super) fn compute_log_besselk<const N: usize>(order: Jet<N>, x: Jet<N>, is_scaled: bool) -> Jet<N> {
    if x.value < 0.0 {
        return Jet::NAN;
    } else if x.value.is_infinite() {
        return Jet::from_constant(-x.value);
    } else if x.value.is_zero() || order.value.is_infinite() {
        return Jet::from_constant(f64::INFINITY);
    }
    let order = if order.value < 0.0 { -order } else { order };
    let radius = compute_radius(order, x).value;
    if radius > MIN_DEBYE_RADIUS {
        return evaluate_debye_expansion(order, x, -1.0, is_scaled)
            + (Extended::HALF_LN_TAU - Extended::LN_2);
    }
    // The trapezoid rule for ∫ exp(−x cosh t) cosh(νt) dt over t > 0, with an error below 10⁻³⁴.
    let step = Extended::from(1.0 / (110.0 + 5.0 * radius.to_f64()).sqrt());
    let series = sum_series(|n| {
        let t = step * n;
        let (argument, half_sinh) = (order * t, (t * 0.5).sinh());
        let cosh = argument.value.cosh();
        let differentiate =
            |derivative_order| if derivative_order == 1 { argument.value.sinh() } else { cosh };
        argument.apply_chain_rule(cosh, differentiate) * (x * (half_sinh * half_sinh * -2.0)).exp()
    });
    ((series + 0.5) * step).ln() - x * !is_scaled
}

fn compute_radius<const N: usize>(order: Jet<N>, x: Jet<N>) -> Jet<N> {
    (order * order + x * x).sqrt()
}

/// Debye's uniform expansion of log I (`sign` 1) or log K (`sign` −1), without its constant term.
fn evaluate_debye_expansion<const N: usize>(order: Jet<N>, x: Jet<N>, sign: f64, is_scaled: bool) -> Jet<N> {
    let radius = compute_radius(order, x);
    let inverse = radius.recip();
    let p_square = order * order * inverse * inverse;
    let series = DEBYE_POLYNOMIALS[1..].iter().rev().fold(Jet::from_constant(0.0), |sum, coefficients| {
        (sum + p_square.evaluate_polynomial(coefficients)) * inverse * sign
    });
    let radius_excess = order * order / (radius + x);
    let arsinh = ((order + radius_excess) / x).ln_1p();
    ((if is_scaled { radius_excess } else { radius }) - order * arsinh) * sign - radius.ln() * 0.5
        + series.ln_1p()
}
