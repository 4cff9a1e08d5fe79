//! The extended-precision type: representation, conversions and arithmetic.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{FromPrimitive, ToPrimitive};

use super::double_double::DoubleDouble;

/// The binary exponent is a multiple of this, so that ordinary values need no rescaling.
const EXPONENT_STEP: i64 = 512;

/// The bounds of a significand's magnitude. Products and quotients of two stay far from `f64`'s limits.
const MIN_SIGNIFICAND: f64 = get_power_of_two(-EXPONENT_STEP / 2);
const MAX_SIGNIFICAND: f64 = get_power_of_two(EXPONENT_STEP / 2);

/// Larger exponents overflow and underflow. Up to here an exponent is exact as an `f64`.
pub(super) const MAX_EXPONENT: i64 = 1 << 44;

/// 2 to the power `exponent`, for `exponent` in −1022..=1023.
pub(super) const fn get_power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A floating-point number with about 31 significant digits and magnitudes up to about exp(10¹³).
///
/// Infinities, NaN and signed zeros behave as in `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extended {
    /// In `MIN_SIGNIFICAND..MAX_SIGNIFICAND` in magnitude, or else zero or not finite with `exponent` 0.
    pub(super) significand: DoubleDouble,
    pub(super) exponent: i64,
}

impl Extended {
    pub const ZERO: Self = Self::from_parts(0.0, 0.0);
    pub const ONE: Self = Self::from_parts(1.0, 0.0);
    pub const INFINITY: Self = Self::from_parts(f64::INFINITY, 0.0);
    pub const NAN: Self = Self::from_parts(f64::NAN, 0.0);
    pub const PI: Self = Self::from_parts(std::f64::consts::PI, 1.2246467991473532e-16);
    pub const LN_2: Self = Self::from_parts(std::f64::consts::LN_2, 2.3190468138462996e-17);
    /// ½ log 2π.
    pub const HALF_LN_TAU: Self = Self::from_parts(0.9189385332046728, -3.8782941580672414e-17);
    /// 1/√(2π).
    pub const FRAC_1_SQRT_TAU: Self = Self::from_parts(0.3989422804014327, -2.49232720227773e-17);

    const fn from_parts(high: f64, low: f64) -> Self {
        Self { significand: DoubleDouble { high, low }, exponent: 0 }
    }

    /// `significand · 2^exponent`, where `exponent` is a multiple of `EXPONENT_STEP`.
    /// `special_value` is the result where the significand is zero or not finite.
    #[inline(always)]
    fn normalize_parts(significand: DoubleDouble, exponent: i64, special_value: f64) -> Self {
        match (MIN_SIGNIFICAND..MAX_SIGNIFICAND).contains(&significand.high.abs()) && exponent == 0 {
            true => Self { significand, exponent },
            false if significand.high == 0.0 => Self::from_parts(0f64.copysign(special_value), 0.0),
            false => Self::rescale_parts(significand, exponent, special_value),
        }
    }

    #[cold]
    fn rescale_parts(mut significand: DoubleDouble, mut exponent: i64, special_value: f64) -> Self {
        if !significand.high.is_finite() {
            return Self::from_parts(special_value, 0.0);
        }
        while !(MIN_SIGNIFICAND..MAX_SIGNIFICAND).contains(&significand.high.abs()) {
            let step = if significand.high.abs() < 1.0 { -EXPONENT_STEP } else { EXPONENT_STEP };
            (significand, exponent) = (significand.scale_by(get_power_of_two(-step)), exponent + step);
        }
        match exponent.abs() > MAX_EXPONENT {
            true if exponent > 0 => Self::from_parts(f64::INFINITY.copysign(significand.high), 0.0),
            true => Self::from_parts(0f64.copysign(significand.high), 0.0),
            false => Self { significand, exponent },
        }
    }

    #[inline(always)]
    pub(super) fn from_double_double(value: DoubleDouble) -> Self {
        Self::normalize_parts(value, 0, value.high)
    }

    /// The product with 2 to the power `exponent`.
    #[inline]
    pub fn multiply_by_power_of_two(self, exponent: i64) -> Self {
        let remainder = exponent % EXPONENT_STEP;
        let significand = self.significand.scale_by(get_power_of_two(remainder));
        Self::normalize_parts(significand, self.exponent + (exponent - remainder), significand.high)
    }

    pub fn from_rational(value: &BigRational) -> Self {
        Self::from_integer(value.numer()) / Self::from_integer(value.denom())
    }

    fn from_integer(value: &BigInt) -> Self {
        if let Some(small_value) = value.to_i32() {
            return f64::from(small_value).into();
        }
        let shift = value.bits().saturating_sub(120);
        let leading_bits = (value >> shift).to_i128().expect("120 bits fit in an i128");
        let high = leading_bits as f64;
        Self::from_parts(high, (leading_bits - high as i128) as f64).multiply_by_power_of_two(shift as i64)
    }

    /// The exact value, unless it is not finite or its binary exponent exceeds `max_exponent` in magnitude.
    pub fn to_rational(self, max_exponent: i32) -> Option<BigRational> {
        let exponent = i32::try_from(self.exponent).ok().filter(|value| value.abs() <= max_exponent)?;
        let DoubleDouble { high, low } = self.significand;
        let significand = BigRational::from_f64(high)? + BigRational::from_f64(low)?;
        Some(significand * BigRational::from_integer(2.into()).pow(exponent))
    }

    /// The nearest `f64`, which may overflow or underflow.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.exponent {
            0 => self.significand.high,
            exponent => libm::scalbn(self.significand.high, exponent.clamp(-4096, 4096) as i32),
        }
    }

    /// The value rounded to the 53 significant bits of an `f64`, without overflow or underflow.
    pub fn round_significand(self) -> Self {
        Self { significand: DoubleDouble::from_f64(self.significand.high), ..self }
    }

    /// A lossless encoding for hashing, the same for 0 and −0.
    pub fn to_bits(self) -> [u64; 3] {
        let DoubleDouble { high, low } = self.significand;
        [(high + 0.0).to_bits(), (low + 0.0).to_bits(), self.exponent as u64]
    }

    /// The inverse of [`Extended::to_bits`].
    pub fn from_bits([high, low, exponent]: [u64; 3]) -> Self {
        Self { exponent: exponent as i64, ..Self::from_parts(f64::from_bits(high), f64::from_bits(low)) }
    }

    pub fn is_zero(self) -> bool {
        self.significand.high == 0.0
    }

    pub fn is_nan(self) -> bool {
        self.significand.high.is_nan()
    }

    pub fn is_finite(self) -> bool {
        self.significand.high.is_finite()
    }

    pub fn is_infinite(self) -> bool {
        self.significand.high.is_infinite()
    }

    pub fn is_integer(self) -> bool {
        self.is_finite() && self.floor() == self
    }

    pub(super) fn is_odd_integer(self) -> bool {
        self.is_integer() && !(self * 0.5).is_integer()
    }

    /// ±1 as in `f64::signum`, so also for ±0.
    pub fn signum(self) -> f64 {
        self.significand.high.signum()
    }

    #[inline]
    pub fn abs(self) -> Self {
        if self.significand.high.is_sign_negative() { -self } else { self }
    }

    /// The smaller value, or NaN if either is NaN.
    pub fn min(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }

    /// The larger value, or NaN if either is NaN.
    pub fn max(self, other: Self) -> Self {
        -(-self).min(-other)
    }

    pub fn floor(self) -> Self {
        match self.exponent {
            ..0 => f64::from(-i8::from(self < 0.0)).into(),
            0 if self.is_finite() => Self::from_double_double(self.significand.floor()),
            _ => self,
        }
    }

    /// The nearest integer. Ties round towards +∞.
    pub(super) fn round(self) -> Self {
        let floor = self.floor();
        if self - floor >= 0.5 { floor + 1.0 } else { floor }
    }

    pub fn sqrt(self) -> Self {
        let root = Self::normalize_parts(self.significand.sqrt(), 0, self.significand.high.sqrt());
        root.multiply_by_power_of_two(self.exponent / 2)
    }

    pub fn powi(self, exponent: i32) -> Self {
        let (magnitude, mut power) = (exponent.unsigned_abs(), Self::ONE);
        for bit in (0..u32::BITS - magnitude.leading_zeros()).rev() {
            power *= power;
            if magnitude >> bit & 1 == 1 {
                power *= self;
            }
        }
        if exponent < 0 { 1.0 / power } else { power }
    }

    #[cold]
    fn add_unaligned(self, other: Self) -> Self {
        let (larger, smaller) = if self.exponent > other.exponent { (self, other) } else { (other, self) };
        if larger.is_zero() || !smaller.is_finite() {
            smaller
        } else if larger.exponent - smaller.exponent > EXPONENT_STEP {
            larger
        } else {
            let aligned = smaller.significand.scale_by(get_power_of_two(-EXPONENT_STEP));
            let special_value = larger.significand.high + aligned.high;
            Self::normalize_parts(larger.significand.add(aligned), larger.exponent, special_value)
        }
    }
}

impl From<f64> for Extended {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::from_double_double(DoubleDouble::from_f64(value))
    }
}

impl From<bool> for Extended {
    fn from(value: bool) -> Self {
        if value { Self::ONE } else { Self::ZERO }
    }
}

impl Neg for Extended {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { significand: self.significand.neg(), ..self }
    }
}

impl Add for Extended {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (a, b) = (self.significand, other.significand);
        match self.exponent == other.exponent {
            true => Self::normalize_parts(a.add(b), self.exponent, a.high + b.high),
            false => self.add_unaligned(other),
        }
    }
}

impl Sub for Extended {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Extended {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.significand, other.significand);
        Self::normalize_parts(a.mul(b), self.exponent + other.exponent, a.high * b.high)
    }
}

impl Div for Extended {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let (a, b) = (self.significand, other.significand);
        Self::normalize_parts(a.div(b), self.exponent - other.exponent, a.high / b.high)
    }
}

macro_rules! implement_mixed_operators {
    ($($operator:ident $method:ident $(($assignment:ident $assignment_method:ident))?),*) => {$(
        impl $operator<f64> for Extended {
            type Output = Extended;

            #[inline]
            fn $method(self, other: f64) -> Extended {
                self.$method(Extended::from(other))
            }
        }

        impl $operator<Extended> for f64 {
            type Output = Extended;

            #[inline]
            fn $method(self, other: Extended) -> Extended {
                Extended::from(self).$method(other)
            }
        }

        $(impl<T: Into<Extended>> $assignment<T> for Extended {
            #[inline]
            fn $assignment_method(&mut self, other: T) {
                *self = <Self as $operator>::$method(*self, other.into());
            }
        })?
    )*};
}

implement_mixed_operators!(
    Add add (AddAssign add_assign), Sub sub (SubAssign sub_assign), Mul mul (MulAssign mul_assign), Div div
);

impl Sum for Extended {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, |sum, term| sum + term)
    }
}

impl PartialOrd for Extended {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.exponent == other.exponent {
            true => self.significand.partial_cmp(&other.significand),
            false => self.add_unaligned(-*other).significand.high.partial_cmp(&0.0),
        }
    }
}

impl PartialEq<f64> for Extended {
    #[inline]
    fn eq(&self, other: &f64) -> bool {
        *self == Self::from(*other)
    }
}

impl PartialOrd<f64> for Extended {
    #[inline]
    fn partial_cmp(&self, other: &f64) -> Option<Ordering> {
        self.partial_cmp(&Self::from(*other))
    }
}
