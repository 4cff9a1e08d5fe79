//! The logarithm of the gamma function, its derivatives, and the beta function.

use std::f64::consts::{PI, TAU};

use pulp::Simd;

use super::elementary::{log, round};
use super::jet::Real;
use super::pack::{Pack, evaluate_scalar};

/// log Γ(2 + t)/t for |t| ≤ ½.
const LGAMMA_SERIES_AT_TWO: [f64; 18] = [
    0.42278433509846713,
    0.3224670334241132,
    -0.06735230105319563,
    0.02058080842778338,
    -0.007385551028935545,
    0.002890510330865901,
    -0.0011927539009983087,
    0.0005096695196526673,
    -0.00022315497746292723,
    9.945761692157133e-05,
    -4.4923727564247656e-05,
    2.050601970174762e-05,
    -9.45628851510172e-06,
    4.3828545383846665e-06,
    -1.9743106888421067e-06,
    9.242852225162277e-07,
    -5.811277768921246e-07,
    2.7475390051909663e-07,
];

/// The Bernoulli numbers B₂, B₄, …, B₁₈.
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];

/// B₂ₖ/2k, the asymptotic series of digamma.
const DIGAMMA: [f64; 9] = divide_terms(BERNOULLI, 2.0);

/// B₂ₖ/(2k(2k − 1)), Stirling's series.
pub const STIRLING: [f64; 9] = divide_terms(DIGAMMA, 1.0);

/// From this argument on, the asymptotic series are accurate to rounding.
pub const MIN_ASYMPTOTIC_ARGUMENT: f64 = 10.0;

pub const HALF_LOG_TAU: f64 = 0.918_938_533_204_672_8;

/// The terms divided by `first`, `first + 2`, and so on.
const fn divide_terms(mut terms: [f64; 9], first: f64) -> [f64; 9] {
    let mut k = 0;
    while k < terms.len() {
        terms[k] /= first + 2.0 * k as f64;
        k += 1;
    }
    terms
}

/// log Γ(x) for x between 1e-300 and 1e300, exactly 0 at 1 and 2.
#[inline(always)]
pub fn lgamma_pack<S: Simd>(x: Pack<S>) -> Pack<S> {
    // A small x is moved to 2 + t by Γ(x + 1) = xΓ(x), which avoids cancellation near both roots.
    let is_small = x.less(7.5);
    let nearest = round(x);
    let t = x - nearest;
    let below = nearest.less(2.0);
    let mut product = below.select(nearest.less(1.0).select(x.mul_add(x, x), x), 1.0);
    for step in [2.0, 3.0, 4.0, 5.0, 6.0] {
        product = nearest.greater(step).select(product * (t + step), product);
    }
    let logarithm = log(is_small.select(product, x));
    let shifted_value = t.mul_add(t.polynomial(&LGAMMA_SERIES_AT_TWO), below.select(-logarithm, logarithm));
    let inverse = 1.0 / x;
    let series = inverse.mul_add((inverse * inverse).polynomial(&STIRLING), HALF_LOG_TAU - 0.5);
    is_small.select(shifted_value, (x - 0.5).mul_add(logarithm - 1.0, series))
}

/// (x + i)(x + 9 − i) − x(x + 9) for i from 1 to 4. The ten steps from x to x + 10 are taken in
/// such pairs, over one denominator, so that they cost one division.
const PAIR_OFFSETS: [f64; 4] = [8.0, 14.0, 18.0, 20.0];

/// ψ(x) for x between 1e-300 and 1e300.
#[inline(always)]
pub fn digamma_pack<S: Simd>(x: Pack<S>) -> Pack<S> {
    let is_small = x.less(MIN_ASYMPTOTIC_ARGUMENT);
    let first = x * (x + 9.0);
    let (mut numerator, mut denominator) = (x.constant(1.0), first);
    for offset in PAIR_OFFSETS {
        let pair = first + offset;
        (numerator, denominator) = (numerator.mul_add(pair, denominator), denominator * pair);
    }
    let recurrence_sum = is_small.select(x.mul_add(2.0, 9.0) * numerator / denominator, 0.0);
    let x = is_small.select(x + MIN_ASYMPTOTIC_ARGUMENT, x);
    let inverse = 1.0 / x;
    let series = inverse.mul_add((inverse * inverse).polynomial(&DIGAMMA), 0.5);
    log(x) - inverse.mul_add(series, recurrence_sum)
}

/// ψ′(x) for x > 0.
#[inline(always)]
pub fn trigamma_pack<S: Simd>(x: Pack<S>) -> Pack<S> {
    let is_small = x.less(MIN_ASYMPTOTIC_ARGUMENT);
    let first = x * (x + 9.0);
    // For a pair with product p and difference d, 1/a² + 1/b² = (2p + d²)/p².
    let (mut numerator, mut denominator) = (first.mul_add(2.0, 81.0), first * first);
    for offset in PAIR_OFFSETS {
        let pair = first + offset;
        let (squares, square) = (pair.mul_add(2.0, 81.0 - 4.0 * offset), pair * pair);
        (numerator, denominator) = (numerator.mul_add(square, squares * denominator), denominator * square);
    }
    let inverse = 1.0 / is_small.select(x + MIN_ASYMPTOTIC_ARGUMENT, x);
    let square = inverse * inverse;
    let series = square.mul_add(inverse.mul_add(square.polynomial(&BERNOULLI), 0.5), inverse);
    series + is_small.select(numerator / denominator, 0.0)
}

/// ψ(x). At 0 it is the limit from the right, and at the other poles NaN.
pub fn digamma(x: f64) -> f64 {
    match x {
        1e300.. => x.ln(),
        1e-300.. => evaluate_scalar(x, digamma_pack),
        0.0.. => -1.0 / x.abs(),
        _ if x.is_nan() || x == x.floor() => f64::NAN,
        _ => digamma(1.0 - x) - PI / (PI * (x - x.round())).tan(),
    }
}

pub fn trigamma(x: f64) -> f64 {
    match x < 0.0 {
        true => (PI / (PI * (x - x.round())).sin()).powi(2) - trigamma(1.0 - x),
        false => evaluate_scalar(x, trigamma_pack),
    }
}

/// The derivative of ψ of an integer `order`, which is ±order! ∑ (x + k)^−(order + 1).
pub fn polygamma(order: f64, x: f64) -> f64 {
    if order == 0.0 {
        return digamma(x);
    } else if order == 1.0 {
        return trigamma(x);
    }
    // The factorial overflows above 170.
    if !((2.0..=170.0).contains(&order) && order.fract() == 0.0 && x > f64::NEG_INFINITY) {
        return f64::NAN;
    }
    let sign = if order % 2.0 == 0.0 { -1.0 } else { 1.0 };
    let zeta = |x: f64| hurwitz_zeta(order, x);
    // For a negative x the sum over all integers k is periodic, and the terms with k < 0 are subtracted.
    let sum = match x - x.round() {
        _ if x >= 0.0 => zeta(x),
        offset if offset < 0.0 => zeta(1.0 + offset) + sign * zeta(-offset) - sign * zeta(1.0 - x),
        offset => zeta(offset) + sign * zeta(1.0 - offset) - sign * zeta(1.0 - x),
    };
    sign * libm::tgamma(order + 1.0) * sum
}

/// ∑ (x + k)^−(order + 1) over k ≥ 0, for x ≥ 0, by the Euler–Maclaurin formula.
fn hurwitz_zeta(order: f64, x: f64) -> f64 {
    let shift = (20.0 + 2.0 * order - x).max(0.0).ceil();
    let shifted = x + shift;
    let mut term = (order + 1.0) / (2.0 * shifted * shifted);
    let mut series = 1.0 / order + 0.5 / shifted;
    for (k, bernoulli) in (1..).map(|k| f64::from(2 * k)).zip(BERNOULLI) {
        series += bernoulli * term;
        term *= (order + k) * (order + k + 1.0) / ((k + 1.0) * (k + 2.0) * shifted * shifted);
    }
    let leading_terms = (0..shift as u32).rev().map(|k| (x + f64::from(k)).powf(-order - 1.0));
    leading_terms.fold(series * shifted.powf(-order), |sum, term| sum + term)
}

/// log Γ(x) − ((x − ½) log x − x + ½ log 2π), for x ≥ `MIN_ASYMPTOTIC_ARGUMENT`.
pub fn stirling_error<R: Real>(x: R) -> R {
    let inverse = R::from(1.0) / x;
    (inverse * inverse).polynomial(&STIRLING) * inverse
}

/// log B(a, b) for positive a and b. The large terms of Stirling's formula cancel analytically.
pub fn log_beta<R: Real>(a: R, b: R) -> R {
    let (a, b) = if a.value() < b.value() { (a, b) } else { (b, a) };
    let total = a + b;
    if b.value() < MIN_ASYMPTOTIC_ARGUMENT {
        return a.lgamma() + b.lgamma() - total.lgamma();
    }
    let rest = stirling_error(b) - stirling_error(total) - (b - 0.5) * (a / b).ln_1p();
    match a.value() < MIN_ASYMPTOTIC_ARGUMENT {
        true => a.lgamma() + a - a * total.ln() + rest,
        false => stirling_error(a) - a * (b / a).ln_1p() - (a / TAU).ln() * 0.5 + rest,
    }
}

pub fn lbeta(a: f64, b: f64) -> f64 {
    match (a.min(b), a.max(b)) {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        (0.0, _) => f64::INFINITY,
        (..0.0, _) => libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b),
        (_, f64::INFINITY) => f64::NEG_INFINITY,
        _ => log_beta(a, b),
    }
}

/// The binomial coefficient, for any real arguments.
pub fn choose(n: f64, k: f64) -> f64 {
    let is_integer = |x: f64| x.fract() == 0.0;
    if (is_integer(k) && k < 0.0 && !n.is_nan()) || (is_integer(n) && n >= 0.0 && is_integer(k) && k > n) {
        return 0.0;
    }
    if is_integer(k) && k > 0.0 && n < 0.0 {
        return choose(k - n - 1.0, k) * if k % 2.0 == 0.0 { 1.0 } else { -1.0 };
    }
    let k = if is_integer(n) && is_integer(k) { k.min(n - k) } else { k };
    // Every coefficient below 2⁵³ is within this many factors, and each partial product is an integer.
    if is_integer(k) && k <= 30.0 {
        let product = (1..=k as u32).map(f64::from).fold(1.0, |c, i| c * (n - (k - i)) / i);
        return if is_integer(n) { product.round() } else { product };
    }
    if k > -1.0 && n - k > -1.0 && n > -1.0 {
        return (-lbeta(n - k + 1.0, k + 1.0) - n.ln_1p()).exp();
    }
    let [all, chosen, left] = [n, k, n - k].map(|x| libm::lgamma_r(x + 1.0));
    f64::from(all.1 * chosen.1 * left.1) * (all.0 - chosen.0 - left.0).exp()
}
