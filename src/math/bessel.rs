//! The modified Bessel functions I and K, for any real order, without intermediate overflow.

use std::f64::consts::{PI, TAU};

use super::jet::Real;
use super::series::sum_series;

/// Where √(order² + x²) exceeds this, the last of Debye's terms is below 1e-16.
const MIN_DEBYE_RADIUS: f64 = 50.0;
const DEBYE_TERM_COUNT: usize = 13;

/// Debye's polynomials: `DEBYE[k][j]` is the coefficient of p^(k + 2j) in uₖ(p), from
/// uₖ₊₁ = ½p²(1 − p²)uₖ′ + ⅛∫(1 − 5p²)uₖ.
const DEBYE: [[f64; DEBYE_TERM_COUNT]; DEBYE_TERM_COUNT] = {
    let mut u = [[0.0; DEBYE_TERM_COUNT]; DEBYE_TERM_COUNT];
    u[0][0] = 1.0;
    let mut k = 0;
    while k + 1 < DEBYE_TERM_COUNT {
        let mut j = 0;
        while j <= k {
            let power = (k + 2 * j) as f64;
            u[k + 1][j] += u[k][j] * (power / 2.0 + 0.125 / (power + 1.0));
            u[k + 1][j + 1] -= u[k][j] * (power / 2.0 + 0.625 / (power + 3.0));
            j += 1;
        }
        k += 1;
    }
    u
};

/// A quadrature node is omitted where the integrand is below e⁻⁶⁰ of its maximum. This leaves the
/// second moments, which are the second derivatives, accurate to rounding.
const MIN_LOG_INTEGRAND: f64 = -60.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Scaling {
    None,
    /// I is multiplied by e⁻ˣ, and K by eˣ.
    Exponential,
}

pub fn besseli<R: Real>(order: R, x: R) -> R {
    let (log_scale, factor) = factorize_besseli(order, x, Scaling::None);
    log_scale.exp() * factor
}

pub fn log_besseli<R: Real>(order: R, x: R, scaling: Scaling) -> R {
    let (log_scale, factor) = factorize_besseli(order, x, scaling);
    log_scale + factor.ln()
}

pub fn log_besselk<R: Real>(order: R, x: R, scaling: Scaling) -> R {
    let order = if order.value() < 0.0 { -order } else { order };
    let (nu, point) = (order.value(), x.value());
    if point < 0.0 || point.is_nan() || nu.is_nan() {
        order * x * f64::NAN
    } else if point == f64::INFINITY {
        f64::NEG_INFINITY.into()
    } else if point == 0.0 || nu == f64::INFINITY {
        f64::INFINITY.into()
    } else if nu.hypot(point) > MIN_DEBYE_RADIUS {
        expand_debye(order, x, -1.0, scaling) + PI.ln()
    } else {
        let scaled = integrate_scaled_besselk(order, x);
        if scaling == Scaling::None { scaled - x } else { scaled }
    }
}

/// (s, f) such that I, with `scaling` applied, is f·eˢ.
fn factorize_besseli<R: Real>(order: R, x: R, scaling: Scaling) -> (R, R) {
    let (nu, point) = (order.value(), x.value());
    let (is_integer, one) = (nu.fract() == 0.0, R::from(1.0));
    let apply_scaling = |log_scale: R| if scaling == Scaling::None { log_scale } else { log_scale - x };
    if point < 0.0 && is_integer {
        let (log_scale, factor) = factorize_besseli(order, -x, Scaling::None);
        (apply_scaling(log_scale), if nu % 2.0 == 0.0 { factor } else { -factor })
    } else if point < 0.0 || point.is_nan() || nu.is_nan() {
        (order * x * f64::NAN, one)
    } else if point == f64::INFINITY {
        (if scaling == Scaling::None { point } else { -point }.into(), one)
    } else if nu == 0.0 && point == 0.0 {
        (apply_scaling(x * x * 0.25), one)
    } else if point == 0.0 || nu == f64::INFINITY {
        match nu < 0.0 && !is_integer {
            true => (f64::INFINITY.into(), libm::tgamma(nu + 1.0).signum().into()),
            false => (f64::NEG_INFINITY.into(), one),
        }
    } else if nu.hypot(point) > MIN_DEBYE_RADIUS && point > -2.0 * nu {
        // For x this large, the orders ν and −ν differ by less than the rounding error.
        (expand_debye(order, x, 1.0, scaling), one)
    } else if nu >= -100.0 {
        let (log_scale, factor) = sum_power_series(order, x);
        (apply_scaling(log_scale), factor)
    } else if is_integer {
        factorize_besseli(-order, x, scaling)
    } else {
        (order * x * f64::NAN, one)
    }
}

/// log I where `sign` is 1, and log(K/π) where it is −1, by the expansion that is uniform in order
/// and argument.
fn expand_debye<R: Real>(order: R, x: R, sign: f64, scaling: Scaling) -> R {
    let unit = order.value().abs().max(x.value());
    let (nu, z) = (order / unit, x / unit);
    let root = (nu * nu + z * z).sqrt();
    let (p, radius) = (nu / root, root * unit);
    let sum = (1..DEBYE_TERM_COUNT)
        .rev()
        .fold(R::from(0.0), |sum, k| (sum + (p * p).polynomial(&DEBYE[k][..=k])) / (radius * sign));
    let arsinh = match z.value() < 1.0 {
        true => (order + radius).ln() - x.ln(),
        false => ((nu + nu * nu / (root + z)) / z).ln_1p(),
    };
    let leading = if scaling == Scaling::None { radius } else { order * nu / (root + z) };
    (leading - order * arsinh) * sign - (radius.ln() + TAU.ln()) * 0.5 + sum.ln_1p()
}

/// log(eˣK), from ∫ exp(−x(cosh t − 1)) cosh(νt) dt over t > 0, for ν ≥ 0. The trapezoidal rule
/// converges exponentially, and with this step its relative error is below 1e-18.
fn integrate_scaled_besselk<R: Real>(order: R, x: R) -> R {
    let (nu, point) = (order.value(), x.value());
    let radius = nu.hypot(point);
    let step = 0.6 / (radius + 8.0).sqrt();
    let mode = (nu + radius).ln() - point.ln();
    let max_exponent = nu * mode - (radius - point);
    let mut sum = R::from(0.5 * (-max_exponent).exp());
    for t in (1..).map(|index| f64::from(index) * step) {
        let half_sinh = (t / 2.0).sinh();
        let decay = x * (2.0 * half_sinh) * half_sinh + max_exponent;
        let exponent = order * t - decay;
        if exponent.value() > MIN_LOG_INTEGRAND {
            sum = sum + (exponent.exp() + (-order * t - decay).exp()) * 0.5;
        } else if t > mode {
            break;
        }
    }
    (sum * step).ln() + max_exponent
}

/// (x/2)^ν ∑ (x²/4)ᵏ/(k! Γ(ν + k + 1)). For a negative order the first terms are put over a later
/// gamma function, so that its poles become factors that pass through zero.
fn sum_power_series<R: Real>(order: R, x: R) -> (R, R) {
    let quarter_square = x * x * 0.25;
    let shift = (-order.value()).max(0.0).ceil();
    let (mut head, mut power) = (R::from(0.0), R::from(1.0));
    for k in (1..=shift as u32).map(f64::from) {
        head = (head + power) * (order + k);
        power = power * quarter_square / k;
    }
    let mut term = R::from(1.0);
    let rest = sum_series(|n| {
        term = term * quarter_square / ((order + (shift + n)) * (shift + n));
        term
    });
    let log_scale = order * (x * 0.5).ln() - (order + shift).lgamma_1p() + rest.ln_1p();
    (log_scale, head / (rest + 1.0) + power)
}
