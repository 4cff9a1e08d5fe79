//! Forward-mode automatic differentiation in extended precision, and convergent series.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::number::Extended;

/// A term below this fraction of a sum does not change it.
const NEGLIGIBLE_RATIO: f64 = 1e-34;

/// A series that has not converged after this many terms gives NaN. Each caller selects a method that
/// needs far fewer for arguments in the range of `f64`.
const MAX_TERM_COUNT: u32 = 50_000;

/// A value with `N` derivatives: none, one, or three (in two directions, then the mixed derivative).
#[derive(Clone, Copy, Debug)]
pub(super) struct Jet<const N: usize> {
    pub value: Extended,
    pub derivatives: [Extended; N],
}

impl<const N: usize> Jet<N> {
    pub fn from_constant(value: impl Into<Extended>) -> Self {
        Jet { value: value.into(), derivatives: [Extended::ZERO; N] }
    }

    /// NaN, with NaN derivatives.
    pub const NAN: Self = Jet { value: Extended::NAN, derivatives: [Extended::NAN; N] };

    /// Applies a function with this `value` by the chain rule. `differentiate` gives its derivative of
    /// order 1 or 2. A zero derivative stays zero even where the function's is infinite.
    pub fn apply_chain_rule(self, value: Extended, differentiate: impl Fn(u8) -> Extended) -> Self {
        let mut derivatives = self.derivatives;
        if derivatives.iter().any(|derivative| !derivative.is_zero()) {
            let slope = differentiate(1);
            derivatives.iter_mut().filter(|entry| !entry.is_zero()).for_each(|entry| *entry *= slope);
        }
        if let ([first, second, _], [_, _, mixed]) = (&self.derivatives[..], &mut derivatives[..])
            && !(*first * *second).is_zero()
        {
            *mixed += differentiate(2) * *first * *second;
        }
        Jet { value, derivatives }
    }

    pub fn ln(self) -> Self {
        self.apply_logarithm(self.value.ln(), self.value)
    }

    pub fn ln_1p(self) -> Self {
        self.apply_logarithm(self.value.ln_1p(), self.value + 1.0)
    }

    fn apply_logarithm(self, logarithm: Extended, argument: Extended) -> Self {
        self.apply_chain_rule(logarithm, |order| -(-argument).powi(-i32::from(order)))
    }

    pub fn exp(self) -> Self {
        let exponential = self.value.exp();
        self.apply_chain_rule(exponential, |_| exponential)
    }

    pub fn sqrt(self) -> Self {
        let root = self.value.sqrt();
        self.apply_chain_rule(root, |order| if order == 1 { 0.5 / root } else { -0.25 / (root * self.value) })
    }

    /// log(1 − eˣ).
    pub fn log1mexp(self) -> Self {
        self.apply_chain_rule(self.value.log1mexp(), |order| {
            let odds = 1.0 / (-self.value).exp_m1();
            if order == 1 { -odds } else { -odds * (odds + 1.0) }
        })
    }

    /// x − log(1 + x).
    pub fn compute_log_remainder(self) -> Self {
        let x = self.value;
        self.apply_chain_rule(x.compute_log_remainder(), |order| {
            if order == 1 { x / (x + 1.0) } else { (x + 1.0).powi(-2) }
        })
    }

    pub fn recip(self) -> Self {
        Self::from_constant(1.0) / self
    }

    /// The polynomial with these `coefficients`, in increasing degree.
    pub fn evaluate_polynomial(self, coefficients: &[Extended]) -> Self {
        coefficients.iter().rev().fold(Self::from_constant(0.0), |sum, &term| sum * self + term)
    }

    /// Whether adding this to `sum` changes no component. True of NaN, so that a series terminates.
    fn is_negligible_in(self, sum: Self) -> bool {
        let is_significant = |term: Extended, sum: Extended| term.abs() > sum.abs() * NEGLIGIBLE_RATIO;
        !is_significant(self.value, sum.value)
            && !(0..N).any(|index| is_significant(self.derivatives[index], sum.derivatives[index]))
    }

    fn map_components(self, operation: impl Fn(Extended) -> Extended) -> Self {
        Jet { value: operation(self.value), derivatives: self.derivatives.map(operation) }
    }

    /// The part of a product's derivative at `index` in which both factors are differentiated.
    fn compute_cross_term(left: &[Extended], right: &[Extended], index: usize) -> Extended {
        if index == 2 { left[0] * right[1] + left[1] * right[0] } else { Extended::ZERO }
    }
}

/// The sum of `compute_term(n)` from n = 1, up to the first negligible term.
pub(super) fn sum_series<const N: usize>(mut compute_term: impl FnMut(f64) -> Jet<N>) -> Jet<N> {
    let mut sum = Jet::from_constant(0.0);
    for n in 1..MAX_TERM_COUNT {
        let term = compute_term(n.into());
        sum = sum + term;
        if term.is_negligible_in(sum) {
            return sum;
        }
    }
    Jet::NAN
}

impl<const N: usize> Neg for Jet<N> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map_components(Extended::neg)
    }
}

impl<const N: usize> Add for Jet<N> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let derivatives = std::array::from_fn(|index| self.derivatives[index] + other.derivatives[index]);
        Jet { value: self.value + other.value, derivatives }
    }
}

impl<const N: usize> Sub for Jet<N> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<const N: usize> Mul for Jet<N> {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the product rule is a sum")]
    fn mul(self, other: Self) -> Self {
        let (left, right) = (&self.derivatives, &other.derivatives);
        let derivatives = std::array::from_fn(|index| {
            left[index] * other.value
                + self.value * right[index]
                + Self::compute_cross_term(left, right, index)
        });
        Jet { value: self.value * other.value, derivatives }
    }
}

impl<const N: usize> Div for Jet<N> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let (value, mut derivatives) = (self.value / other.value, self.derivatives);
        for index in 0..N {
            let cross_term = Self::compute_cross_term(&derivatives, &other.derivatives, index);
            derivatives[index] =
                (derivatives[index] - value * other.derivatives[index] - cross_term) / other.value;
        }
        Jet { value, derivatives }
    }
}

impl<const N: usize, T: Into<Extended>> Add<T> for Jet<N> {
    type Output = Self;

    fn add(self, constant: T) -> Self {
        Jet { value: self.value + constant.into(), ..self }
    }
}

impl<const N: usize, T: Into<Extended>> Sub<T> for Jet<N> {
    type Output = Self;

    fn sub(self, constant: T) -> Self {
        Jet { value: self.value - constant.into(), ..self }
    }
}

impl<const N: usize, T: Into<Extended> + Copy> Mul<T> for Jet<N> {
    type Output = Self;

    fn mul(self, constant: T) -> Self {
        self.map_components(|component| component * constant.into())
    }
}

impl<const N: usize, T: Into<Extended> + Copy> Div<T> for Jet<N> {
    type Output = Self;

    fn div(self, constant: T) -> Self {
        self.map_components(|component| component / constant.into())
    }
}
