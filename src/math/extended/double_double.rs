//! Double-double arithmetic, without range checks (Joldes, Muller and Popescu, 2017).
//!
//! Products use Dekker's splitting, which needs no FMA instruction and is valid in constants.

/// The unevaluated sum `high + low`, where `high` is the sum rounded to `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) struct DoubleDouble {
    pub high: f64,
    pub low: f64,
}

/// 2²⁷ + 1, which splits a significand into two halves whose products are exact.
const SPLIT_FACTOR: f64 = 134_217_729.0;

#[inline(always)]
const fn split_significand(value: f64) -> (f64, f64) {
    let scaled = value * SPLIT_FACTOR;
    let high = scaled - (scaled - value);
    (high, value - high)
}

impl DoubleDouble {
    #[inline(always)]
    pub const fn from_f64(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    /// The exact sum, given that the exponent of `larger` is at least that of `smaller`.
    #[inline(always)]
    const fn from_ordered_sum(larger: f64, smaller: f64) -> Self {
        let high = larger + smaller;
        Self { high, low: smaller - (high - larger) }
    }

    #[inline(always)]
    const fn from_sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let rounded_b = high - a;
        Self { high, low: (a - (high - rounded_b)) + (b - rounded_b) }
    }

    #[inline(always)]
    pub const fn from_product(a: f64, b: f64) -> Self {
        let ((a_high, a_low), (b_high, b_low)) = (split_significand(a), split_significand(b));
        let high = a * b;
        Self { high, low: ((a_high * b_high - high) + a_high * b_low + a_low * b_high) + a_low * b_low }
    }

    #[inline(always)]
    pub const fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }

    /// The product with `power_of_two`, which is exact.
    #[inline(always)]
    pub const fn scale_by(self, power_of_two: f64) -> Self {
        Self { high: self.high * power_of_two, low: self.low * power_of_two }
    }

    #[inline(always)]
    pub const fn add(self, other: Self) -> Self {
        let (high, low) = (Self::from_sum(self.high, other.high), Self::from_sum(self.low, other.low));
        let partial_sum = Self::from_ordered_sum(high.high, high.low + low.high);
        Self::from_ordered_sum(partial_sum.high, partial_sum.low + low.low)
    }

    /// A faster sum, valid where `smaller` is at most half of `self` in magnitude.
    #[inline(always)]
    pub const fn add_smaller(self, smaller: Self) -> Self {
        let sum = Self::from_ordered_sum(self.high, smaller.high);
        Self::from_ordered_sum(sum.high, sum.low + (self.low + smaller.low))
    }

    #[inline(always)]
    pub const fn mul(self, other: Self) -> Self {
        let product = Self::from_product(self.high, other.high);
        Self::from_ordered_sum(product.high, product.low + (self.high * other.low + self.low * other.high))
    }

    #[inline(always)]
    pub const fn div(self, other: Self) -> Self {
        let quotient = self.high / other.high;
        let product = Self::from_product(quotient, other.high);
        let remainder = ((self.high - product.high) - product.low) + (self.low - quotient * other.low);
        Self::from_ordered_sum(quotient, remainder / other.high)
    }

    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        let square = Self::from_product(root, root);
        Self::from_ordered_sum(root, (((self.high - square.high) - square.low) + self.low) / (2.0 * root))
    }

    pub fn floor(self) -> Self {
        match self.high.floor() {
            high if high == self.high => Self::from_ordered_sum(high, self.low.floor()),
            high => Self::from_f64(high),
        }
    }

    /// `self − multiple · constant`, where `constant` is an unevaluated sum of three terms.
    #[inline(always)]
    pub const fn subtract_multiple(self, multiple: f64, constant: [f64; 3]) -> Self {
        let reduced = self.add(Self::from_product(-multiple, constant[0]));
        let correction = Self::from_product(-multiple, constant[1]);
        reduced.add(Self { low: correction.low - multiple * constant[2], ..correction })
    }
}
