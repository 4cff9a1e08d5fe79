//! Trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};

use super::exponential::INVERSE_FACTORIALS;
use super::number::Extended;

const HALF_PI_TERMS: [f64; 3] = [FRAC_PI_2, 1.2246467991473532e-16 / 2.0, -2.9947698097183397e-33 / 2.0];

/// Up to this argument, three terms of π/2 give the remainder with an absolute error below 10⁻⁴⁴.
const MAX_FAST_ARGUMENT: f64 = 1e5;

/// Arguments with a larger binary exponent give NaN, as they do in `f64`, where they overflow.
const MAX_ARGUMENT_EXPONENT: i32 = 1024;

/// π/2 with enough bits for every argument below `MAX_ARGUMENT_EXPONENT`, by Machin's formula.
static HALF_PI: LazyLock<BigRational> = LazyLock::new(|| {
    let unit: BigInt = BigInt::from(1) << (MAX_ARGUMENT_EXPONENT + 512);
    let compute_arccotangent = |x: i32| {
        let (mut sum, mut power, mut divisor) = (BigInt::zero(), &unit / x, 1);
        while !power.is_zero() {
            sum += &power / divisor;
            (power, divisor) = (power / (-x * x), divisor + 2);
        }
        sum
    };
    BigRational::new(compute_arccotangent(5) * 8 - compute_arccotangent(239) * 2, unit.clone())
});

/// k modulo 4 and r such that x = kπ/2 + r and |r| ≤ π/4.
fn reduce_angle(x: Extended) -> (i64, Extended) {
    if x.abs() < FRAC_PI_2 / 2.0 {
        (0, x)
    } else if x.abs() < MAX_FAST_ARGUMENT {
        let multiple = (x.to_f64() * FRAC_2_PI).round();
        let remainder = x.significand.subtract_multiple(multiple, HALF_PI_TERMS);
        (multiple as i64, Extended::from_double_double(remainder))
    } else if let Some(exact) = x.to_rational(MAX_ARGUMENT_EXPONENT) {
        let (numerator, denominator) = (exact.numer() * HALF_PI.denom(), exact.denom() * HALF_PI.numer());
        let multiple = BigRational::new_raw(numerator.clone(), denominator.clone()).round().to_integer();
        let fraction = BigRational::new_raw(numerator - &multiple * &denominator, denominator);
        let quadrant = (multiple % 4i32).to_i64().expect("a remainder modulo 4 is small");
        (quadrant, Extended::from_rational(&fraction) * Extended::PI * 0.5)
    } else {
        (0, Extended::NAN)
    }
}

/// sin(quadrant · π/2 + r) for |r| ≤ π/4.
fn compute_sine(quadrant: i64, r: Extended) -> Extended {
    let is_cosine = quadrant % 2 != 0;
    let coefficients = INVERSE_FACTORIALS[usize::from(!is_cosine)..].iter().step_by(2).rev();
    let square = r * r;
    let series =
        coefficients.fold(Extended::ZERO, |sum, &term| Extended::from_double_double(term) - sum * square);
    let magnitude = if is_cosine { series } else { series * r };
    if quadrant.rem_euclid(4) < 2 { magnitude } else { -magnitude }
}

/// The angle of the point (`x`, `y`), whose distance from the origin must be positive and finite.
fn compute_angle(y: Extended, x: Extended) -> Extended {
    let estimate = Extended::from(y.to_f64().atan2(x.to_f64()));
    let (sine, cosine) = (estimate.sin(), estimate.cos());
    estimate + (y * cosine - x * sine) / (x * cosine + y * sine)
}

impl Extended {
    pub fn sin(self) -> Self {
        let (quadrant, remainder) = reduce_angle(self);
        compute_sine(quadrant, remainder)
    }

    pub fn cos(self) -> Self {
        let (quadrant, remainder) = reduce_angle(self);
        compute_sine(quadrant + 1, remainder)
    }

    pub fn tan(self) -> Self {
        let (quadrant, remainder) = reduce_angle(self);
        compute_sine(quadrant, remainder) / compute_sine(quadrant + 1, remainder)
    }

    /// sin(πx) and cos(πx), exactly 0 at their roots.
    pub(super) fn sin_cos_pi(self) -> (Self, Self) {
        let reduced = self - (self * 0.5).round() * 2.0;
        let quadrant = (reduced * 2.0).round();
        let remainder = (reduced - quadrant * 0.5) * Self::PI;
        [0, 1].map(|shift| compute_sine(quadrant.to_f64() as i64 + shift, remainder)).into()
    }

    pub fn asin(self) -> Self {
        compute_angle(self, ((1.0 - self) * (1.0 + self)).sqrt())
    }

    pub fn acos(self) -> Self {
        compute_angle(((1.0 - self) * (1.0 + self)).sqrt(), self)
    }

    pub fn atan(self) -> Self {
        self.atan2(Self::ONE)
    }

    /// The angle of the point (`x`, `self`), with the special cases of `f64::atan2`.
    pub fn atan2(self, x: Self) -> Self {
        let scale = self.abs().max(x.abs());
        if scale.is_finite() && !scale.is_zero() {
            return compute_angle(self / scale, x / scale);
        }
        let [y, x] = [self, x].map(|value| f64::from(value.is_infinite()).copysign(value.signum()));
        if scale.is_nan() { scale } else { Self::PI * (0.25 * (y.atan2(x) * 2.0 * FRAC_2_PI).round()) }
    }
}
