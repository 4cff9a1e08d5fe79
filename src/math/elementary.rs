//! Exponentials, logarithms and sines of packs, without branches or tables, to about one ulp.
//!
//! Each polynomial is a Chebyshev interpolant (mpmath's `chebyfit`) of the function that its
//! comment names, with the constant term first.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E, SQRT_2};

use pulp::Simd;

use super::pack::Pack;

/// (eʳ − 1 − r)/r² for |r| ≤ ½ log 2.
const EXP: [f64; 11] = [
    0.5,
    0.1666666666666667,
    0.04166666666666667,
    0.008333333333326084,
    0.0013888888888883711,
    0.0001984126987500228,
    2.480158732567746e-05,
    2.755725517000089e-06,
    2.755727347871858e-07,
    2.5105312729622103e-08,
    2.09147553258932e-09,
];

/// (2 atanh(s)/s − 2)/s², in s², for |s| ≤ 3 − √8.
const LOG: [f64; 7] = [
    0.666666666666667,
    0.3999999999989924,
    0.2857142862609589,
    0.2222221111514416,
    0.18182890556695602,
    0.1533167403016786,
    0.1461703754879165,
];

/// (sin(r)/r − 1)/r², in r², for |r| ≤ π/4.
const SIN: [f64; 7] = [
    -0.16666666666666666,
    0.008333333333333331,
    -0.00019841269841265017,
    2.755731921930192e-06,
    -2.5052106219521895e-08,
    1.6058529572267877e-10,
    -7.586576588171073e-13,
];

/// (cos(r) − 1)/r², likewise.
const COS: [f64; 7] = [
    -0.5,
    0.04166666666666664,
    -0.0013888888888880693,
    2.4801587293630193e-05,
    -2.7557315544387844e-07,
    2.087588326175103e-09,
    -1.1367793938832811e-11,
];

/// π/2 in three parts. The first two have 33 bits, so their products with a number under 2²⁰ are exact.
const HALF_PI_PARTS: [f64; 3] = [
    f64::from_bits(0x3ff9_21fb_5440_0000),
    f64::from_bits(0x3dd0_b461_1a60_0000),
    f64::from_bits(0x3ba3_198a_2e03_7073),
];

/// log 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

const EXPONENT_BITS: f64 = f64::INFINITY;

/// Adding this constant rounds to an integer.
const ROUNDING_SHIFT: f64 = (3u64 << 51) as f64;

/// The nearest integer, for |x| < 2⁵¹.
#[inline(always)]
pub fn round<S: Simd>(x: Pack<S>) -> Pack<S> {
    (x + ROUNDING_SHIFT) - ROUNDING_SHIFT
}

/// 2ᵏ for an integer k in −1022..=1023.
#[inline(always)]
fn power_of_two<S: Simd>(k: Pack<S>) -> Pack<S> {
    // Adding 2²⁰ leaves the biased exponent in the lowest bits of the high half.
    (k + f64::from((1 << 20) + 1023)).shift_high_bits(20)
}

/// k and m such that exp(x + low) = 2ᵏ(1 + m).
#[inline(always)]
fn split_exp<S: Simd>(x: Pack<S>, low: Option<Pack<S>>) -> (Pack<S>, Pack<S>) {
    let k = x.mul_add(LOG2_E, ROUNDING_SHIFT) - ROUNDING_SHIFT;
    let high = k.mul_add(-LN_2_HIGH, x);
    let r = match low {
        Some(low) => high + k.mul_add(-LN_2_LOW, low),
        None => k.mul_add(-LN_2_LOW, high),
    };
    (k, (r * r).mul_add(r.polynomial(&EXP), r))
}

/// exp(x + low) for any x, where `low` is a correction far below 1.
#[inline(always)]
pub fn exp_of_sum<S: Simd>(x: Pack<S>, low: Option<Pack<S>>) -> Pack<S> {
    let x = x.less(-750.0).select(-750.0, x.greater(710.0).select(710.0, x));
    let (k, m) = split_exp(x, low);
    // Scaling in two steps reaches subnormal results, zero and infinity.
    let clamped_exponent = k.max(-960.0).min(960.0);
    let scale = power_of_two(clamped_exponent);
    m.mul_add(scale, scale) * power_of_two(k - clamped_exponent)
}

#[inline(always)]
pub fn exp<S: Simd>(x: Pack<S>) -> Pack<S> {
    exp_of_sum(x, None)
}

/// eˣ for |x| ≤ 700, where one step of scaling suffices.
#[inline(always)]
pub fn exp_in_range<S: Simd>(x: Pack<S>) -> Pack<S> {
    let (k, m) = split_exp(x, None);
    let scale = power_of_two(k);
    m.mul_add(scale, scale)
}

/// eˣ − 1 for x ≤ 700.
#[inline(always)]
pub fn expm1<S: Simd>(x: Pack<S>) -> Pack<S> {
    let (k, m) = split_exp(x.less(-40.0).select(-40.0, x), None);
    let scale = power_of_two(k);
    m.mul_add(scale, scale - 1.0)
}

/// eˣ − 1 − x for x ≤ 700.
#[inline(always)]
pub fn expm1mx<S: Simd>(x: Pack<S>) -> Pack<S> {
    let clamped = x.less(-40.0).select(-40.0, x);
    let k = clamped.mul_add(LOG2_E, ROUNDING_SHIFT) - ROUNDING_SHIFT;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, clamped));
    let scale = power_of_two(k);
    // Where k is 0, r is x and the addend is exactly 0.
    (r * r * r.polynomial(&EXP)).mul_add(scale, r.mul_add(scale, (scale - 1.0) - x))
}

#[inline(always)]
pub fn tanh<S: Simd>(x: Pack<S>) -> Pack<S> {
    let magnitude = x.abs();
    let e = expm1(magnitude.greater(20.0).select(20.0, magnitude) * 2.0);
    (e / (e + 2.0)).or(x.and(-0.0))
}

/// The k that brings a positive x nearest to 1 as x/2ᵏ, and 2⁻ᵏ.
#[inline(always)]
fn split_exponent<S: Simd>(x: Pack<S>) -> (Pack<S>, Pack<S>) {
    // The exponent field is moved to where it counts units in a number near 2¹¹.
    let field = (x * SQRT_2).and(EXPONENT_BITS).shift_high_bits(-11);
    let k = field.or(2048.0) - (2048.0 + 1023.0);
    (k, power_of_two(-k))
}

/// log(2ᵏ(1 + f)) for 1 + f between 1/√2 and √2, by way of s = f/(2 + f).
#[inline(always)]
fn combine_log_parts<S: Simd>(k: Pack<S>, f: Pack<S>) -> Pack<S> {
    let s = f / (f + 2.0);
    let square = s * s;
    // 2 atanh(s) = 2s + s³P(s²), and 2s = f − sf keeps the leading term exact.
    let rest = s.mul_add(square.mul_add(square.polynomial(&LOG), -f), k * LN_2_LOW);
    k.mul_add(LN_2_HIGH, f + rest)
}

/// log x for x between 1e-300 and 1e300.
#[inline(always)]
pub fn log<S: Simd>(x: Pack<S>) -> Pack<S> {
    let (k, scale) = split_exponent(x);
    combine_log_parts(k, x.mul_add(scale, -1.0))
}

/// log(1 + x) for −1 < x < 1e300.
#[inline(always)]
pub fn log1p<S: Simd>(x: Pack<S>) -> Pack<S> {
    let (k, scale) = split_exponent(x + 1.0);
    combine_log_parts(k, x.mul_add(scale, scale - 1.0))
}

/// sin(x + `quadrant_offset`·π/2) for |x| < 1e6.
#[inline(always)]
fn compute_shifted_sine<S: Simd>(x: Pack<S>, quadrant_offset: f64) -> Pack<S> {
    let (k, [first, second, third]) = (round(x * FRAC_2_PI), HALF_PI_PARTS);
    let r = k.mul_add(-third, k.mul_add(-second, k.mul_add(-first, x)));
    let square = r * r;
    let (sine, cosine) =
        ((r * square).mul_add(square.polynomial(&SIN), r), square.mul_add(square.polynomial(&COS), 1.0));
    // The quadrant modulo 4, from −2 to 2. An odd number gives the sign.
    let quadrant = round((k + quadrant_offset) * 0.25).mul_add(-4.0, k + quadrant_offset);
    quadrant.abs().equals(1.0).select(quadrant * cosine, quadrant.equals(0.0).select(sine, -sine))
}

/// sin x for |x| < 1e6.
#[inline(always)]
pub fn sin<S: Simd>(x: Pack<S>) -> Pack<S> {
    compute_shifted_sine(x, 0.0)
}

/// cos x for |x| < 1e6.
#[inline(always)]
pub fn cos<S: Simd>(x: Pack<S>) -> Pack<S> {
    compute_shifted_sine(x, 1.0)
}

/// log(1 − eˣ) for x < −1e-300.
#[inline(always)]
pub fn log1mexp<S: Simd>(x: Pack<S>) -> Pack<S> {
    let e = exp(x);
    e.greater(FRAC_1_SQRT_2).select(log(-expm1(x)), log1p(-e))
}
