//! Remainders that are smooth at 0, where their direct formulas cancel, with two derivatives.

use super::gamma::{MIN_ASYMPTOTIC_ARGUMENT, evaluate_stirling_series};
use super::jet::{Jet, sum_series};
use super::number::Extended;

/// Above this |z|, the direct second derivative of log(1 + z)/z loses under three digits.
const MAX_SERIES_ARGUMENT: f64 = 0.125;

/// The derivative of `function` at `x` of `order` 0, 1 or 2, and NaN for any other order.
fn differentiate_function(order: Extended, x: Extended, function: impl Fn(Jet<3>) -> Jet<3>) -> Extended {
    let result = function(Jet { value: x, derivatives: [Extended::ONE, Extended::ONE, Extended::ZERO] });
    match order.to_f64() {
        0.0 => result.value,
        1.0 => result.derivatives[0],
        2.0 => result.derivatives[2],
        _ => Extended::NAN,
    }
}

/// A derivative in `u` of the error in Stirling's formula for log Γ(1/`u`).
pub(super) fn stirlerr(order: Extended, u: Extended) -> Extended {
    differentiate_function(order, u, |u| {
        if u.value < 0.0 {
            Jet::NAN
        } else if u.value.is_infinite() {
            Jet::from_constant(u.value)
        } else if u.value <= 1.0 / MIN_ASYMPTOTIC_ARGUMENT {
            evaluate_stirling_series(u)
        } else {
            let x = u.recip();
            x.lgamma() - (x - 0.5) * x.ln() + x - Extended::HALF_LN_TAU
        }
    })
}

/// A derivative of log(1 + `z`)/`z`.
pub(super) fn log1prel(order: Extended, z: Extended) -> Extended {
    differentiate_function(order, z, |z| {
        if z.value == f64::INFINITY {
            Jet::from_constant(0.0)
        } else if z.value == -1.0 {
            let infinity = Extended::INFINITY;
            Jet { value: infinity, derivatives: [-infinity, -infinity, infinity] }
        } else if z.value.abs() > MAX_SERIES_ARGUMENT {
            z.ln_1p() / z
        } else {
            let mut power = Jet::from_constant(1.0);
            let series = sum_series(|n| {
                power = -power * z;
                power / (n + 1.0)
            });
            series + 1.0
        }
    })
}
