//! The regularised incomplete gamma and beta functions, with the conventions of the `f64` versions.
//!
//! Series and continued fractions need O(√shape) terms near the mean, so large shapes use quadrature there.

use std::sync::LazyLock;

use super::gamma::{
    MIN_ASYMPTOTIC_ARGUMENT, compute_lgamma_difference, compute_log_beta, compute_stirling_remainder,
};
use super::jet::{Jet, sum_series};
use super::number::Extended;

/// From this shape on, the quadrature is faster than a series near the mean.
const MIN_QUADRATURE_SHAPE: f64 = 2e4;

/// Beyond this relative distance from the mean, series converge in under 1000 terms at any shape.
const MAX_QUADRATURE_DISTANCE: f64 = 0.1;

/// Nodes and weights of the double-exponential rule t = exp(u − e⁻ᵘ) for integrals over t > 0 of
/// functions that decay like exp(−t) or exp(−t²/2).
static QUADRATURE_RULE: LazyLock<Vec<(Extended, Extended)>> = LazyLock::new(|| {
    const NODES_PER_UNIT: f64 = 20.0;
    let compute_node = |index: i32| {
        let u = Extended::from(f64::from(index)) / NODES_PER_UNIT;
        let node = (u - (-u).exp()).exp();
        (node, node * ((-u).exp() + 1.0) / NODES_PER_UNIT)
    };
    (-88..=94).map(compute_node).collect()
});

/// The logarithm of one tail of a distribution.
#[derive(Clone, Copy)]
pub(super) struct LogTail<const N: usize> {
    logarithm: Jet<N>,
    is_lower: bool,
}

impl<const N: usize> LogTail<N> {
    const NAN: Self = Self { logarithm: Jet::NAN, is_lower: true };

    /// A tail with probability 0.
    fn from_empty_tail(is_lower: bool) -> Self {
        Self { logarithm: Jet::from_constant(f64::NEG_INFINITY), is_lower }
    }

    pub fn compute_log_lower(self) -> Jet<N> {
        if self.is_lower { self.logarithm } else { self.logarithm.log1mexp() }
    }

    pub fn swap_tails(self) -> Self {
        Self { is_lower: !self.is_lower, ..self }
    }
}

pub(super) fn compute_incomplete_gamma<const N: usize>(a: Jet<N>, x: Jet<N>) -> LogTail<N> {
    if a.value <= 0.0 {
        return LogTail::NAN;
    } else if x.value <= 0.0 || x.value.is_infinite() || a.value.is_infinite() {
        return LogTail::from_empty_tail(x.value != f64::INFINITY);
    } else if a.value < 1.0 && x.value < 2.0 {
        let series = sum_small_shape_series(a, |_| -x);
        return LogTail { logarithm: a * x.ln() - a.lgamma_1p() + series, is_lower: true };
    }
    // log(xᵃe⁻ˣ/Γ(a)).
    let log_prefactor = match a.value < MIN_ASYMPTOTIC_ARGUMENT {
        true => a * x.ln() - x - a.lgamma(),
        false => compute_stirling_prefactor(a) - compute_deviance(a, x, x - a) - Extended::HALF_LN_TAU,
    };
    let is_lower = x.value - a.value < 1.0;
    let ratio = if is_near_large_mean(a.value, x.value) {
        integrate_tail(x - a, x, None, is_lower)
    } else if is_lower {
        let mut term = Jet::from_constant(1.0);
        let series = sum_series(|n| {
            term = term * x / (a + n);
            term
        });
        (series + 1.0) / a
    } else {
        let first = x - a + 1.0;
        evaluate_continued_fraction(first, |n| ((a - n) * n, first + 2.0 * n)).recip()
    };
    LogTail { logarithm: log_prefactor + ratio.ln(), is_lower }
}

pub(super) fn compute_incomplete_beta<const N: usize>(a: Jet<N>, b: Jet<N>, x: Jet<N>) -> LogTail<N> {
    if a.value <= 0.0 || b.value <= 0.0 {
        LogTail::NAN
    } else if x.value >= 1.0 || (b.value.is_infinite() && x.value > 0.0) {
        LogTail::from_empty_tail(false)
    } else if x.value <= 0.0 || a.value.is_infinite() {
        LogTail::from_empty_tail(true)
    } else if x.value > 0.5 {
        compute_reduced_incomplete_beta(b, a, -x + 1.0, (-x).ln_1p()).swap_tails()
    } else {
        compute_reduced_incomplete_beta(a, b, x, x.ln())
    }
}

/// The incomplete beta function at x = sigmoid(`logit`).
pub(super) fn compute_incomplete_beta_of_logit<const N: usize>(
    a: Jet<N>,
    b: Jet<N>,
    logit: Jet<N>,
) -> LogTail<N> {
    if a.value.min(b.value) <= 0.0 || !(a.value + b.value + logit.value).is_finite() {
        compute_incomplete_beta(a, b, Jet::from_constant(logit.value.sigmoid()))
    } else if logit.value > 0.0 {
        compute_incomplete_beta_of_logit(b, a, -logit).swap_tails()
    } else {
        let log_x = logit - logit.exp().ln_1p();
        compute_reduced_incomplete_beta(a, b, log_x.exp(), log_x)
    }
}

/// The incomplete beta function for finite positive shapes and 0 < `x` ≤ ½.
fn compute_reduced_incomplete_beta<const N: usize>(
    a: Jet<N>,
    b: Jet<N>,
    x: Jet<N>,
    log_x: Jet<N>,
) -> LogTail<N> {
    let (y, total) = (-x + 1.0, a + b);
    if a.value < 1.0 && b.value * x.value < 2.0 {
        let series = sum_small_shape_series(a, |n| (-b + n) * x);
        let logarithm = a * log_x - a.lgamma_1p() + compute_lgamma_difference(b, a) + series;
        return LogTail { logarithm, is_lower: true };
    }
    let (scaled_x, excess) = (total * x, b * x - a * y);
    // log(xᵃyᵇ/B(a, b)).
    let log_prefactor = match a.value.min(b.value) < MIN_ASYMPTOTIC_ARGUMENT || x.value.is_zero() {
        true => a * log_x + b * (-x).ln_1p() - compute_log_beta(a, b),
        false => {
            compute_stirling_prefactor(a) + compute_stirling_prefactor(b)
                - compute_stirling_prefactor(total)
                - compute_deviance(a, scaled_x, excess)
                - compute_deviance(b, total * y, -excess)
                - Extended::HALF_LN_TAU
        }
    };
    let is_lower = excess.value < y.value - x.value;
    let ratio = if is_near_large_mean(a.value, scaled_x.value) {
        integrate_tail(excess, scaled_x, Some((total, x)), is_lower)
    } else if is_lower {
        evaluate_beta_fraction([a, b], [x, y], excess).recip()
    } else {
        evaluate_beta_fraction([b, a], [y, x], -excess).recip()
    };
    LogTail { logarithm: log_prefactor + ratio.ln(), is_lower }
}

fn is_near_large_mean(shape: Extended, x: Extended) -> bool {
    shape > MIN_QUADRATURE_SHAPE && (x - shape).abs() < shape * MAX_QUADRATURE_DISTANCE
}

/// log(1 + a ∑ cₙ/(n!(a + n))), where cₙ is the product of `compute_factor` from 1 to n. Its error is
/// proportional to `a`, so that the upper tail stays accurate where the lower tail is near 1.
fn sum_small_shape_series<const N: usize>(a: Jet<N>, compute_factor: impl Fn(f64) -> Jet<N>) -> Jet<N> {
    let mut coefficient = Jet::from_constant(1.0);
    let series = sum_series(|n| {
        coefficient = coefficient * compute_factor(n) / n;
        coefficient / (a + n)
    });
    (a * series).ln_1p()
}

/// log(√(2π) aᵃe⁻ᵃ/Γ(a)) for large `a`.
fn compute_stirling_prefactor<const N: usize>(a: Jet<N>) -> Jet<N> {
    a.ln() * 0.5 - compute_stirling_remainder(a)
}

/// a log(a/x) + x − a, given `excess` = x − a.
fn compute_deviance<const N: usize>(a: Jet<N>, x: Jet<N>, excess: Jet<N>) -> Jet<N> {
    match excess.value.abs() < a.value * 0.5 {
        true => a * (excess / a).compute_log_remainder(),
        false => a * (a / x).ln() + excess,
    }
}

/// A tail divided by the density at its end, in the coordinate s = log t (gamma) or logit t (beta).
///
/// The log-density relative to that end is −`excess`·s − `scaled_x`·(eˢ − 1 − s), and for the beta
/// distribution also n(m − log(1 + m)) with m = x(eˢ − 1), where `beta_arguments` is (n, x).
fn integrate_tail<const N: usize>(
    excess: Jet<N>,
    scaled_x: Jet<N>,
    beta_arguments: Option<(Jet<N>, Jet<N>)>,
    is_lower: bool,
) -> Jet<N> {
    let scale = 1.0 / (excess.value.abs() + scaled_x.value.sqrt() * 0.5);
    let terms = QUADRATURE_RULE.iter().map(|&(node, weight)| {
        let s = if is_lower { -node * scale } else { node * scale };
        let remainder = s.compute_exp_remainder();
        let mut exponent = -(excess * s + scaled_x * remainder);
        if let Some((total, x)) = beta_arguments {
            exponent = exponent + total * (x * (s + remainder)).compute_log_remainder();
        }
        exponent.exp() * weight
    });
    terms.fold(Jet::from_constant(0.0), |sum, term| sum + term) * scale
}

/// xᵃyᵇ/(B(a, b) Iₓ(a, b)) with y = 1 − x and `excess` = bx − ay (DiDonato and Morris, 1992).
fn evaluate_beta_fraction<const N: usize>(
    [a, b]: [Jet<N>; 2],
    [x, y]: [Jet<N>; 2],
    excess: Jet<N>,
) -> Jet<N> {
    let offset = -excess + 1.0;
    evaluate_continued_fraction(a * offset / (a + 1.0), |n| {
        let (divisor, shifted) = (a + (2.0 * n - 1.0), a + (n - 1.0));
        let factor = (b - n) * x * n / divisor;
        let numerator = factor * shifted * (shifted + b) * x / divisor;
        (numerator, factor + n + (a + n) * (offset + (y + 1.0) * n) / (divisor + 2.0))
    })
}

/// b₀ + a₁/(b₁ + a₂/(b₂ + …)) by Steed's method, where `compute_level(n)` is (aₙ, bₙ).
fn evaluate_continued_fraction<const N: usize>(
    leading_term: Jet<N>,
    compute_level: impl Fn(f64) -> (Jet<N>, Jet<N>),
) -> Jet<N> {
    let (numerator, denominator) = compute_level(1.0);
    let mut inverse = denominator.recip();
    let mut increment = numerator * inverse;
    leading_term
        + sum_series(|n| {
            let (numerator, denominator) = compute_level(n + 1.0);
            let (current, correction) = (increment, numerator * inverse);
            inverse = (denominator + correction).recip();
            increment = -increment * correction * inverse;
            current
        })
}
