//! The regularised incomplete gamma and beta functions, as the logarithms of both tails.
//!
//! The smaller tail is computed directly and the other from it. An x beyond the support counts as
//! its nearer end, as in a distribution function; a shape that is not positive gives NaN.

use std::f64::consts::TAU;

use super::gamma::{MIN_ASYMPTOTIC_ARGUMENT, log_beta, stirling_error};
use super::jet::Real;
use super::series::{evaluate_continued_fraction, integrate_from_zero, sum_series};

/// Near the mean, the series and continued fractions need O(√shape) terms. Above this shape the
/// central region is integrated instead, so that the work is bounded.
const MAX_SERIES_SHAPE: f64 = 300.0;
/// The central region's half-width in standard deviations. Outside it the continued fractions converge
/// in about 50 terms for every shape.
const CENTRAL_RADIUS: f64 = 3.0;
/// The distance from the mean, in standard deviations, at which the quadrature ends.
const QUADRATURE_RADIUS: f64 = 4.0;

/// The logarithm of one tail.
#[derive(Clone, Copy)]
pub enum LogTail<R> {
    Lower(R),
    Upper(R),
}

impl<R: Real> LogTail<R> {
    pub fn get_log_lower(self) -> R {
        match self {
            LogTail::Lower(log) => log,
            LogTail::Upper(log) => log.log1mexp(),
        }
    }

    pub fn get_lower(self) -> R {
        self.get_log_lower().exp()
    }

    pub fn swap_tails(self) -> LogTail<R> {
        match self {
            LogTail::Lower(log) => LogTail::Upper(log),
            LogTail::Upper(log) => LogTail::Lower(log),
        }
    }

    fn add_probability(self, probability: R) -> LogTail<R> {
        match self {
            LogTail::Lower(log) => LogTail::Lower((log.exp() + probability).ln()),
            LogTail::Upper(log) => LogTail::Upper((log.exp() + probability).ln()),
        }
    }
}

/// The probability that a χ² variable with `df` degrees of freedom exceeds `x`.
pub fn chi_square_sf(x: f64, df: f64) -> f64 {
    incomplete_gamma(df / 2.0, x / 2.0).swap_tails().get_lower()
}

/// The x that a χ² variable with `df` degrees of freedom stays below with probability `p`.
pub fn chi_square_quantile(p: f64, df: f64) -> f64 {
    if !((0.0..=1.0).contains(&p) && df > 0.0) {
        return f64::NAN;
    } else if p == 0.0 || p == 1.0 {
        return p / (1.0 - p);
    }
    // Positive numbers are ordered as their bits are, so 63 bisections determine every bit.
    let (mut low, mut high) = (0, f64::INFINITY.to_bits());
    while high - low > 1 {
        let middle = u64::midpoint(low, high);
        match incomplete_gamma(df / 2.0, f64::from_bits(middle) / 2.0).get_log_lower() < p.ln() {
            true => low = middle,
            false => high = middle,
        }
    }
    f64::from_bits(high)
}

pub fn incomplete_gamma<R: Real>(a: R, x: R) -> LogTail<R> {
    let (shape, point) = (a.value(), x.value());
    if shape <= 0.0 || shape.is_nan() || point.is_nan() {
        LogTail::Lower(a * x * f64::NAN)
    } else if point == f64::INFINITY {
        LogTail::Upper(f64::NEG_INFINITY.into())
    } else if point == 0.0 && shape == 1.0 {
        // The only shape for which the derivative at the edge of the support is finite and not 0.
        LogTail::Upper(-x)
    } else if point <= 0.0 || shape == f64::INFINITY {
        LogTail::Lower(f64::NEG_INFINITY.into())
    } else if shape > MAX_SERIES_SHAPE {
        let deviation = x - a;
        compute_tail_of_large_shape(
            deviation.value(),
            shape.sqrt(),
            |offset| compute_gamma_tail(a, x + offset, deviation + offset),
            |offset| compute_log_gamma_kernel(a, x + offset, deviation + offset).exp() / (x + offset),
        )
    } else if shape < 1.0 && point < 2.0 {
        // P may be so near 1 that Q needs the relative accuracy of log P.
        let mut power = R::from(1.0);
        let sum = sum_series(|n| {
            power = -power * x / n;
            power / (a + n)
        });
        LogTail::Lower(a * x.ln() - a.lgamma_1p() + (a * sum).ln_1p())
    } else if point < shape + 1.0 {
        let mut term = R::from(1.0);
        let sum = sum_series(|n| {
            term = term * x / (a + n);
            term
        });
        LogTail::Lower(compute_log_gamma_kernel(a, x, x - a) - a.ln() + sum.ln_1p())
    } else {
        compute_gamma_tail(a, x, x - a)
    }
}

/// The smaller tail at a point that is `deviation` above the mean. In the central region it is a
/// tail further out plus the integral of the density up to there. Both closures take an offset
/// from the point.
fn compute_tail_of_large_shape<R: Real>(
    deviation: f64,
    standard_deviation: f64,
    compute_tail: impl Fn(f64) -> LogTail<R>,
    compute_density: impl Fn(f64) -> R,
) -> LogTail<R> {
    if deviation.abs() >= CENTRAL_RADIUS * standard_deviation {
        return compute_tail(0.0);
    }
    let offset = (QUADRATURE_RADIUS * standard_deviation).copysign(deviation) - deviation;
    compute_tail(offset).add_probability(integrate_from_zero(offset, compute_density))
}

/// The tail on the side of `deviation` = x − a, by a continued fraction.
fn compute_gamma_tail<R: Real>(a: R, x: R, deviation: R) -> LogTail<R> {
    let log_kernel = compute_log_gamma_kernel(a, x, deviation);
    if deviation.value() < 0.0 {
        // The limit of the beta fraction as b → ∞ with bx fixed.
        let fraction = evaluate_lower_fraction(a, x, 0.0.into(), 1.0.into(), -deviation);
        return LogTail::Lower(log_kernel - fraction.ln());
    }
    let first = deviation + 1.0;
    let fraction = evaluate_continued_fraction(first, |n| ((a - n) * n, first + 2.0 * n));
    LogTail::Upper(log_kernel - fraction.ln())
}

/// log(xᵃe⁻ˣ/Γ(a)), where `deviation` is x − a.
fn compute_log_gamma_kernel<R: Real>(a: R, x: R, deviation: R) -> R {
    if a.value() < MIN_ASYMPTOTIC_ARGUMENT {
        return a * x.ln() - x - a.lgamma();
    }
    let log_ratio = || if (x.value() / a.value()).is_normal() { (x / a).ln() } else { x.ln() - a.ln() };
    (a / TAU).ln() * 0.5 - compute_deviance(a, deviation, log_ratio) - stirling_error(a)
}

/// x − a − a log(x/a), from `deviation` = x − a and `log_ratio` = log(x/a).
fn compute_deviance<R: Real>(a: R, deviation: R, log_ratio: impl FnOnce() -> R) -> R {
    let relative_deviation = deviation / a;
    if relative_deviation.value().abs() >= 0.3 {
        return deviation - a * log_ratio();
    }
    let mut power = R::from(1.0);
    let sum = sum_series(|n| {
        power = -power * relative_deviation;
        power / (n + 2.0)
    });
    deviation * relative_deviation * (sum + 0.5)
}

/// The argument x of the incomplete beta function, with each quantity that would cancel if derived from it.
#[derive(Clone, Copy)]
struct BetaArgument<R> {
    x: R,
    /// 1 − x.
    y: R,
    log_x: R,
    log_y: R,
    /// bx − ay, which is a + b times the distance of x above the mean.
    deviation: R,
}

pub fn incomplete_beta<R: Real>(a: R, b: R, x: R) -> LogTail<R> {
    let y = -x + 1.0;
    let (log_x, log_y) = match x.value() {
        ..=0.0 => (f64::NEG_INFINITY.into(), 0.0.into()),
        1.0.. => (0.0.into(), f64::NEG_INFINITY.into()),
        _ => (x.ln(), (-x).ln_1p()),
    };
    evaluate_incomplete_beta(a, b, BetaArgument { x, y, log_x, log_y, deviation: b * x - a * y })
}

pub fn incomplete_beta_of_logit<R: Real>(a: R, b: R, logit: R) -> LogTail<R> {
    let (log_x, log_y) = (logit.log_sigmoid(), (-logit).log_sigmoid());
    let (x, y) = (log_x.exp(), log_y.exp());
    // Near x = ½, the logit determines x − y more accurately than x and y do.
    let deviation = match logit.value().abs() < 1.0 {
        true => ((a + b) * (logit * 0.5).tanh() + (b - a)) * 0.5,
        false => b * x - a * y,
    };
    evaluate_incomplete_beta(a, b, BetaArgument { x, y, log_x, log_y, deviation })
}

fn evaluate_incomplete_beta<R: Real>(a: R, b: R, argument: BetaArgument<R>) -> LogTail<R> {
    let (p, q) = (a.value(), b.value());
    let [is_zero, is_one] = [argument.log_x, argument.log_y].map(|log| log.value() == f64::NEG_INFINITY);
    if p <= 0.0 || q <= 0.0 || (p + q).is_nan() || argument.x.value().is_nan() {
        return LogTail::Lower(a * b * argument.x * f64::NAN);
    } else if is_one || (q == f64::INFINITY && !is_zero) {
        return LogTail::Upper(f64::NEG_INFINITY.into());
    } else if is_zero || p == f64::INFINITY {
        return LogTail::Lower(f64::NEG_INFINITY.into());
    } else if p.min(q) <= MAX_SERIES_SHAPE {
        return compute_beta_tail(a, b, argument);
    }
    // The offset is in units of the deviation, in which x changes by 1/(a + b).
    let shift_argument = |offset: f64| {
        if offset == 0.0 {
            return argument;
        }
        let step = R::from(offset) / (a + b);
        let (x, y) = (argument.x + step, argument.y - step);
        BetaArgument { x, y, log_x: x.ln(), log_y: y.ln(), deviation: argument.deviation + offset }
    };
    compute_tail_of_large_shape(
        argument.deviation.value(),
        (p / (p + q) * q).sqrt(),
        |offset| compute_beta_tail(a, b, shift_argument(offset)),
        |offset| {
            let node = shift_argument(offset);
            compute_log_beta_kernel(a, b, node).exp() / ((a + b) * node.x * node.y)
        },
    )
}

/// The tail for which the continued fraction converges.
fn compute_beta_tail<R: Real>(a: R, b: R, argument: BetaArgument<R>) -> LogTail<R> {
    let BetaArgument { x, y, deviation, .. } = argument;
    let log_kernel = compute_log_beta_kernel(a, b, argument);
    match deviation.value() < y.value() - x.value() {
        true => LogTail::Lower(log_kernel - evaluate_lower_fraction(a, b * x, x, y, -deviation).ln()),
        false => LogTail::Upper(log_kernel - evaluate_lower_fraction(b, a * y, y, x, deviation).ln()),
    }
}

/// log(xᵃyᵇ/B(a, b)).
fn compute_log_beta_kernel<R: Real>(a: R, b: R, argument: BetaArgument<R>) -> R {
    let BetaArgument { log_x, log_y, deviation, .. } = argument;
    if a.value().min(b.value()) < MIN_ASYMPTOTIC_ARGUMENT {
        return a * log_x + b * log_y - log_beta(a, b);
    }
    let deviance = compute_deviance(a, deviation, || log_x + (b / a).ln_1p())
        + compute_deviance(b, -deviation, || log_y + (a / b).ln_1p());
    let correction = stirling_error(a + b) - stirling_error(a) - stirling_error(b);
    (a / (a + b) * b / TAU).ln() * 0.5 - deviance + correction
}

/// xᵃyᵇ/(B(a, b) Iₓ(a, b)) by the continued fraction of DiDonato and Morris, where y = 1 − x,
/// `bx` = b·x and `lambda` = ay − bx.
fn evaluate_lower_fraction<R: Real>(a: R, bx: R, x: R, y: R, lambda: R) -> R {
    evaluate_continued_fraction(a / (a + 1.0) * (lambda + 1.0), |m| {
        let divisor = a + (2.0 * m - 1.0);
        let common = (bx - x * m) / divisor * m;
        let numerator = common * ((a + (m - 1.0)) / divisor) * ((a + (m - 1.0)) * x + bx);
        (numerator, common + m + (a + m) / (divisor + 2.0) * (lambda + 1.0 + (y + 1.0) * m))
    })
}
