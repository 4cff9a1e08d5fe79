//! The standard Normal distribution, with full relative accuracy in both tails.
//!
//! Φ(−|x|) is held as the product of `gaussian(x)`, which underflows, and `scaled_tail(x)`, which
//! does not. Φ, log Φ and the Mills ratio at x and at −x all follow from those two numbers.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use pulp::Simd;

use super::elementary::{exp_of_sum, log, log1p};
use super::pack::{Pack, evaluate_scalar};

/// 1/√(2π).
pub const DENSITY_AT_ZERO: f64 = 0.398_942_280_401_432_7;

/// (x + 5)Φ(−x)exp(x²/2) for x ≥ 0, in u = (x − 5)/(x + 5).
const SCALED_TAIL_SERIES: [f64; 25] = [
    0.769193049750063,
    -0.665382502890057,
    0.4953056159699761,
    -0.3135331566712811,
    0.16502036617040705,
    -0.0691186387070788,
    0.02079506679927978,
    -0.0029933767588929696,
    -0.0007978693896214666,
    0.0005448989678067301,
    -5.937580520734689e-05,
    -4.976232562740196e-05,
    1.6681634711293694e-05,
    3.979355531855443e-06,
    -2.770734796050303e-06,
    -3.3353249867432987e-07,
    4.364151268952791e-07,
    3.856007040219001e-08,
    -7.048962494230879e-08,
    -6.932887246302887e-09,
    1.1312676436572751e-08,
    1.2682007125726964e-09,
    -1.5616328191231981e-09,
    -1.3257025388451077e-10,
    1.293585043172264e-10,
];

/// Φ(−|x|)exp(x²/2).
#[inline(always)]
pub fn scaled_tail<S: Simd>(x: Pack<S>) -> Pack<S> {
    let magnitude = x.abs();
    let inverse = 1.0 / (magnitude + 5.0);
    // The first form of u is the more accurate near 0, and the second is defined at infinity.
    let u = magnitude.less(5.0).select((magnitude * 2.0).mul_add(inverse, -1.0), inverse.mul_add(-10.0, 1.0));
    magnitude.equals(0.0).select(0.5, u.polynomial(&SCALED_TAIL_SERIES) * inverse)
}

/// exp(−rate·x²), where `rate` is a power of two. The square is split so as not to be rounded.
#[inline(always)]
fn exp_of_square<S: Simd>(x: Pack<S>, rate: f64) -> Pack<S> {
    let magnitude = x.abs();
    let magnitude = magnitude.greater(40.0).select(40.0, magnitude);
    let high = magnitude.and(f64::from_bits(u64::MAX << 27));
    exp_of_sum(high * high * -rate, Some((high - magnitude) * (high + magnitude) * rate))
}

/// exp(−x²/2).
#[inline(always)]
pub fn gaussian<S: Simd>(x: Pack<S>) -> Pack<S> {
    exp_of_square(x, 0.5)
}

#[inline(always)]
pub fn erfc<S: Simd>(x: Pack<S>) -> Pack<S> {
    let tail = scaled_tail(x * SQRT_2) * 2.0 * exp_of_square(x, 1.0);
    x.less(0.0).select(2.0 - tail, tail)
}

#[inline(always)]
pub fn cdf_from<S: Simd>(x: Pack<S>, scaled: Pack<S>, gaussian: Pack<S>) -> Pack<S> {
    let tail = scaled * gaussian;
    x.less(0.0).select(tail, 1.0 - tail)
}

#[inline(always)]
pub fn log_cdf_from<S: Simd>(x: Pack<S>, scaled: Pack<S>, gaussian: Pack<S>) -> Pack<S> {
    // Where `scaled` is too small for `log`, the square has overflowed and decides the result.
    let left = (x * -0.5).mul_add(x, log(scaled.max(1e-300)));
    x.less(0.0).select(left, log1p(-(scaled * gaussian)))
}

#[inline(always)]
pub fn mills_from<S: Simd>(x: Pack<S>, scaled: Pack<S>, gaussian: Pack<S>) -> Pack<S> {
    let left = x.less(0.0);
    let numerator = left.select(1.0, gaussian) * DENSITY_AT_ZERO;
    let denominator = left.select(scaled, 1.0 - scaled * gaussian);
    // The derivative has x + mills(x), which far left is a small difference. There the continued fraction
    // t + 1/(t + 2/(t + 3/(t + 4/t))) with t = −x is accurate to rounding. Past 10⁹ it adds nothing to t.
    let (is_far_tail, t) = (x.less(-100.0), x.less(-1e9).select(1e9, -x));
    let square = t * t;
    is_far_tail.select(-x, 0.0)
        + is_far_tail.select(t * (square + 7.0), numerator)
            / is_far_tail.select(square * (square + 9.0) + 8.0, denominator)
}

/// Below this x, the sum x + mills(x) would have a relative error above ε·x² = 2e-12.
pub const MIN_DIRECT_MILLS_ARGUMENT: f64 = -100.0;

/// x + `mills`, where `mills` is the ratio at x.
#[inline(always)]
pub fn compute_mills_excess<S: Simd>(x: Pack<S>, mills: Pack<S>) -> Pack<S> {
    let inverse = -1.0 / x;
    let series = inverse * (inverse * inverse).polynomial(&[1.0, -2.0, 10.0, -74.0, 706.0]);
    x.less(MIN_DIRECT_MILLS_ARGUMENT).select(series, x + mills)
}

pub fn pdf(x: f64) -> f64 {
    evaluate_scalar(x, gaussian) * DENSITY_AT_ZERO
}

pub fn cdf(x: f64) -> f64 {
    evaluate_scalar(x, |x| cdf_from(x, scaled_tail(x), gaussian(x)))
}

pub fn log_cdf(x: f64) -> f64 {
    evaluate_scalar(x, |x| log_cdf_from(x, scaled_tail(x), gaussian(x)))
}

pub fn mills(x: f64) -> f64 {
    evaluate_scalar(x, |x| mills_from(x, scaled_tail(x), gaussian(x)))
}

/// The probability that a standard Normal variable is at least as far from 0 as `z`.
pub fn normal_p_value(z: f64) -> f64 {
    2.0 * cdf(-z.abs())
}

/// The x with Φ(x) = p.
pub fn normal_quantile(p: f64) -> f64 {
    if p > 0.5 {
        return -normal_quantile(1.0 - p);
    } else if p == 0.5 {
        return 0.0;
    }
    // log Φ is concave and this start is left of the root, so Newton's method cannot overshoot.
    // The start is worst at p = ½, where five steps reach the last bit.
    let mut x = -(-2.0 * p.ln()).sqrt();
    if !x.is_finite() {
        return x;
    }
    for _ in 0..6 {
        x -= (log_cdf(x) - p.ln()) / mills(x);
    }
    // Near the middle, only erf has the relative accuracy that a small x needs.
    if p > 0.25 {
        x -= (0.5 * libm::erf(x * FRAC_1_SQRT_2) - (p - 0.5)) / pdf(x);
    }
    x
}
