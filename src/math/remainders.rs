//! What is left of a function after its leading terms are cancelled analytically, with its first two
//! derivatives. Each is smooth at 0, where the direct formula is 0/0 or ∞ − ∞.

use pulp::Simd;

use super::elementary::{self, log, log1p};
use super::gamma::{
    HALF_LOG_TAU, MIN_ASYMPTOTIC_ARGUMENT, STIRLING, digamma_pack, lgamma_pack, trigamma_pack,
};
use super::pack::{Pack, evaluate_scalar};

/// Below this |z|, log(1 + z)/z is summed as a series. Above it, the direct second derivative has a
/// relative error of about ε/z².
const MAX_SERIES_ARGUMENT: f64 = 0.125;

/// For each derivative order, the Taylor coefficients of log(1 + z)/z.
const LOG1PREL_SERIES: [[f64; 20]; 3] = {
    let mut series = [[0.0; 20]; 3];
    let mut index = 0;
    while index < 20 {
        let (n, sign) = (index as f64, if index % 2 == 0 { 1.0 } else { -1.0 });
        series[0][index] = sign / (n + 1.0);
        series[1][index] = -sign * (n + 1.0) / (n + 2.0);
        series[2][index] = sign * (n + 1.0) * (n + 2.0) / (n + 3.0);
        index += 1;
    }
    series
};

/// The coefficients, in u², of the first derivative of Stirling's series and of its second derivative over u.
const STIRLING_DERIVATIVES: [[f64; 9]; 2] = {
    let mut series = [[0.0; 9]; 2];
    let mut index = 0;
    while index < 9 {
        let power = 2.0 * index as f64 + 1.0;
        series[0][index] = STIRLING[index] * power;
        if index > 0 {
            series[1][index - 1] = series[0][index] * (power - 1.0);
        }
        index += 1;
    }
    series
};

/// `order` as an integer, if it is 0, 1 or 2.
#[inline(always)]
pub fn parse_order(order: f64) -> Option<u8> {
    [0.0, 1.0, 2.0].contains(&order).then_some(order as u8)
}

/// The derivative in u of log Γ(x) − (x − ½) log x + x − ½ log 2π at x = 1/u, for u < 1e300.
#[inline(always)]
pub fn stirlerr_pack<S: Simd>(order: u8, u: Pack<S>) -> Pack<S> {
    let (x, square) = (1.0 / u, u * u);
    let log_x = log(x);
    let (series, direct) = if order == 0 {
        (u * square.polynomial(&STIRLING), lgamma_pack(x) - (x - 0.5) * log_x + x - HALF_LOG_TAU)
    } else {
        // x times the derivative in x. The argument x + 1 removes the poles at 0.
        let log_derivative = x.mul_add(digamma_pack(x + 1.0) - log_x, -0.5);
        if order == 1 {
            (square.polynomial(&STIRLING_DERIVATIVES[0]), -x * log_derivative)
        } else {
            let scaled_second = x.mul_add(x.mul_add(trigamma_pack(x + 1.0), -1.0), 0.5);
            (
                u * square.polynomial(&STIRLING_DERIVATIVES[1]),
                x * x * log_derivative.mul_add(2.0, scaled_second),
            )
        }
    };
    u.greater(1.0 / MIN_ASYMPTOTIC_ARGUMENT).select(direct, u.less(0.0).select(f64::NAN, series))
}

pub fn stirlerr(order: f64, u: f64) -> f64 {
    match parse_order(order) {
        None => f64::NAN,
        Some(order) if u >= 1e300 => [0.5 * u.ln() - HALF_LOG_TAU, 0.5 / u, -0.0][usize::from(order)],
        Some(order) => evaluate_scalar(u, |u| stirlerr_pack(order, u)),
    }
}

/// log B(a, b) for a and b between 1e-100 and 1e100, with the large terms of Stirling's formula cancelled.
#[inline(always)]
pub fn lbeta_pack<S: Simd>(a: Pack<S>, b: Pack<S>) -> Pack<S> {
    let (inverse_a, inverse_b) = (1.0 / a, 1.0 / b);
    let errors = stirlerr_pack(0, inverse_a) + stirlerr_pack(0, inverse_b) - stirlerr_pack(0, 1.0 / (a + b));
    let entropy = a * log1p(b * inverse_a) + b * log1p(a * inverse_b);
    log(inverse_a + inverse_b).mul_add(0.5, HALF_LOG_TAU) + errors - entropy
}

/// The derivative of log(1 + z)/z, for −1 < z < 1e300.
#[inline(always)]
pub fn log1prel_pack<S: Simd>(order: u8, z: Pack<S>) -> Pack<S> {
    let inverse = 1.0 / z;
    let mut direct = log1p(z) * inverse;
    if order > 0 {
        let log_derivative = 1.0 / (z + 1.0);
        direct = (log_derivative - direct) * inverse;
        if order > 1 {
            direct = direct.mul_add(-2.0, -log_derivative * log_derivative) * inverse;
        }
    }
    z.abs().less(MAX_SERIES_ARGUMENT).select(z.polynomial(&LOG1PREL_SERIES[usize::from(order)]), direct)
}

pub fn log1prel(order: f64, z: f64) -> f64 {
    match parse_order(order) {
        Some(0) if (1e300..f64::INFINITY).contains(&z) => z.ln() / z,
        Some(_) if z >= 1e300 => 0.0,
        Some(order) if z > -1.0 => evaluate_scalar(z, |z| log1prel_pack(order, z)),
        Some(order) if z == -1.0 => f64::INFINITY * if order == 1 { -1.0 } else { 1.0 },
        _ => f64::NAN,
    }
}

/// eˣ − 1 − x.
pub fn expm1mx(x: f64) -> f64 {
    if x >= 700.0 { x.exp() } else { evaluate_scalar(x, elementary::expm1mx) }
}
