//! Exponentials, logarithms, powers and the functions composed of them.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};
use std::sync::LazyLock;

use super::double_double::DoubleDouble;
use super::number::{Extended, MAX_EXPONENT, get_power_of_two};

/// The table has one entry for each multiple of log(2)/`TABLE_SIZE`.
const TABLE_SIZE: i64 = 128;

const TABLE_SPACING: [f64; 3] = {
    let size = TABLE_SIZE as f64;
    [LN_2 / size, 2.3190468138462996e-17 / size, 5.707708438416212e-34 / size]
};

/// Below this magnitude `exp_m1` uses the table directly. It is just under ½ log 2.
const MAX_TABLE_ARGUMENT: f64 = 0.34;

/// Integer powers up to this use repeated multiplication, which is exact where the result is representable.
const MAX_INTEGER_POWER: f64 = 1024.0;

/// 1/k!, for as many k as the Taylor series of exp, sin and cos need below π/4.
pub(super) const INVERSE_FACTORIALS: [DoubleDouble; 30] = {
    let mut values = [DoubleDouble::from_f64(1.0); 30];
    let mut k = 2;
    while k < values.len() {
        values[k] = values[k - 1].div(DoubleDouble::from_f64(k as f64));
        k += 1;
    }
    values
};

/// expm1(j · spacing) at index j + `TABLE_SIZE`/2.
static EXPM1_TABLE: LazyLock<[DoubleDouble; TABLE_SIZE as usize]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let multiple = (TABLE_SIZE / 2 - index as i64) as f64;
        let x = DoubleDouble::default().subtract_multiple(multiple, TABLE_SPACING);
        let coefficients = INVERSE_FACTORIALS[1..24].iter().rev();
        coefficients.fold(DoubleDouble::default(), |sum, coefficient| coefficient.add_smaller(sum).mul(x))
    })
});

/// k and m such that eˣ = 2ᵏ(1 + m), with m accurate relative to itself.
fn decompose_exponential(x: DoubleDouble) -> (i64, DoubleDouble) {
    let multiple = (x.high * (LOG2_E * TABLE_SIZE as f64) + 0.5f64.copysign(x.high)) as i64;
    let r = x.subtract_multiple(multiple as f64, TABLE_SPACING);
    // The terms from r⁶ on are below 2⁻⁵² r, so `f64` suffices for them.
    let tail = INVERSE_FACTORIALS[6..11].iter().rev().fold(0.0, |sum, term| (sum + term.high) * r.high);
    let square = r.mul(r);
    let (quadratic, quartic) = (
        INVERSE_FACTORIALS[2].add_smaller(INVERSE_FACTORIALS[3].mul(r)),
        INVERSE_FACTORIALS[4]
            .add_smaller(INVERSE_FACTORIALS[5].add_smaller(DoubleDouble::from_f64(tail)).mul(r)),
    );
    let series = r.add_smaller(quadratic.add_smaller(quartic.mul(square)).mul(square));
    let offset = multiple + TABLE_SIZE / 2;
    let entry = EXPM1_TABLE[offset.rem_euclid(TABLE_SIZE) as usize];
    (offset.div_euclid(TABLE_SIZE), compose_increments(entry, series))
}

/// (1 + a)(1 + b) − 1.
fn compose_increments(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble {
    a.add(b).add(a.mul(b))
}

/// log(1 + x) for 1 + x between 1/√2 and √2, by one Newton correction of the `f64` result.
fn compute_reduced_logarithm(x: DoubleDouble) -> DoubleDouble {
    let estimate = x.high.ln_1p().clamp(-LN_2 / 2.0, LN_2 / 2.0);
    let (exponent, mut inverse) = decompose_exponential(DoubleDouble::from_f64(-estimate));
    if exponent == 1 {
        inverse = compose_increments(inverse, DoubleDouble::from_f64(1.0));
    }
    DoubleDouble::from_f64(estimate).add_smaller(compose_increments(x, inverse))
}

impl Extended {
    pub fn exp(self) -> Self {
        let x = self.to_f64();
        if x.is_nan() || x.abs() > MAX_EXPONENT as f64 {
            return x.exp().into();
        } else if self.exponent < 0 {
            return self + 1.0;
        }
        let (exponent, increment) = decompose_exponential(self.significand);
        Self::from_double_double(DoubleDouble::from_f64(1.0).add_smaller(increment))
            .multiply_by_power_of_two(exponent)
    }

    pub fn exp_m1(self) -> Self {
        if self.exponent < 0 || self.is_zero() {
            self
        } else if self.abs() < MAX_TABLE_ARGUMENT {
            Self::from_double_double(decompose_exponential(self.significand).1)
        } else {
            self.exp() - 1.0
        }
    }

    pub fn ln(self) -> Self {
        let high = self.significand.high;
        if !(high > 0.0 && high.is_finite()) {
            return high.ln().into();
        }
        let exponent = ((high * SQRT_2).to_bits() >> 52) as i64 - 1023;
        let increment =
            self.significand.scale_by(get_power_of_two(-exponent)).add(DoubleDouble::from_f64(-1.0));
        let multiple = DoubleDouble::from_f64((exponent + self.exponent) as f64);
        Self::from_double_double(
            Self::LN_2.significand.mul(multiple).add(compute_reduced_logarithm(increment)),
        )
    }

    pub fn ln_1p(self) -> Self {
        if self.exponent < 0 || self.is_zero() {
            self
        } else if (-0.29..0.41).contains(&self.to_f64()) {
            Self::from_double_double(compute_reduced_logarithm(self.significand))
        } else {
            (self + 1.0).ln()
        }
    }

    /// The power, with the special cases of `f64::powf`.
    pub fn powf(self, exponent: Self) -> Self {
        if exponent.is_integer() && exponent.abs() <= MAX_INTEGER_POWER {
            self.powi(exponent.to_f64() as i32)
        } else if self == 1.0 {
            self
        } else if self == -1.0 && exponent.is_infinite() {
            Self::ONE
        } else if self < 0.0 && self.is_finite() && exponent.is_finite() && !exponent.is_integer() {
            Self::NAN
        } else {
            let sign = if exponent.is_odd_integer() { self.signum() } else { 1.0 };
            (self.abs().ln() * exponent).exp() * sign
        }
    }

    pub fn sinh(self) -> Self {
        let increment = self.abs().exp_m1();
        increment * (1.0 + 1.0 / (increment + 1.0)) * (0.5 * self.signum())
    }

    pub fn cosh(self) -> Self {
        let exponential = self.abs().exp();
        (exponential + 1.0 / exponential) * 0.5
    }

    pub fn tanh(self) -> Self {
        let increment = (self.abs() * -2.0).exp_m1();
        -increment / (increment + 2.0) * self.signum()
    }

    pub fn asinh(self) -> Self {
        let inverse = 1.0 / self.abs();
        (self.abs() * (1.0 + 1.0 / (inverse + (inverse * inverse + 1.0).sqrt()))).ln_1p() * self.signum()
    }

    pub fn acosh(self) -> Self {
        (self - 1.0 + (self - 1.0).sqrt() * (self + 1.0).sqrt()).ln_1p()
    }

    pub fn atanh(self) -> Self {
        (self.abs() * 2.0 / (1.0 - self.abs())).ln_1p() * (0.5 * self.signum())
    }

    pub(super) fn sigmoid(self) -> Self {
        let decay = (-self.abs()).exp();
        (if self < 0.0 { decay } else { Self::ONE }) / (decay + 1.0)
    }

    pub(super) fn logit(self) -> Self {
        match self > 0.25 {
            true => ((self * 2.0 - 1.0) / (1.0 - self)).ln_1p(),
            false => (self / (1.0 - self)).ln(),
        }
    }

    /// log(1 − eˣ).
    pub(super) fn log1mexp(self) -> Self {
        if self > -LN_2 { (-self.exp_m1()).ln() } else { (-self.exp()).ln_1p() }
    }

    /// log(eᵃ + eᵇ).
    pub(super) fn logaddexp(self, other: Self) -> Self {
        match self == other {
            true => self + Self::LN_2,
            false => self.max(other) + (-(self - other).abs()).exp().ln_1p(),
        }
    }

    /// eˣ − 1 − x, without cancellation at small x.
    pub(super) fn compute_exp_remainder(self) -> Self {
        if self.is_infinite() {
            return Self::INFINITY;
        } else if self.abs() > 0.03 {
            return self.exp_m1() - self;
        }
        let coefficients =
            INVERSE_FACTORIALS[2..16].iter().rev().map(|&value| Self::from_double_double(value));
        coefficients.fold(Self::ZERO, |sum, coefficient| sum * self + coefficient) * self * self
    }

    /// x − log(1 + x), without cancellation at small x.
    pub(super) fn compute_log_remainder(self) -> Self {
        let logarithm = self.ln_1p();
        if logarithm.abs() < 1.0 { logarithm.compute_exp_remainder() } else { self - logarithm }
    }
}
