//! Second-order forward differentiation, so that one series gives a function and its partial derivatives.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::gamma;

/// An `f64` or a `Jet`.
pub trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    fn value(self) -> f64;

    /// A function of this number, given its value there and its first two derivatives.
    fn chain(self, value: f64, derivatives: impl FnOnce(f64) -> (f64, f64)) -> Self;

    /// Whether adding this to `sum` changes nothing. True of NaN, so that a series stops.
    fn is_negligible_in(self, sum: Self) -> bool;

    fn ln(self) -> Self {
        self.chain(self.value().ln(), |x| (1.0 / x, -1.0 / (x * x)))
    }

    fn ln_1p(self) -> Self {
        self.chain(self.value().ln_1p(), |x| (1.0 / (1.0 + x), -(1.0 + x).powi(-2)))
    }

    fn exp(self) -> Self {
        let e = self.value().exp();
        self.chain(e, |_| (e, e))
    }

    fn sqrt(self) -> Self {
        let root = self.value().sqrt();
        self.chain(root, |x| (0.5 / root, -0.25 / (root * x)))
    }

    /// log(1 − eˣ).
    fn log1mexp(self) -> Self {
        let x = self.value();
        // Both forms are accurate near −log 2, and each fails on the other's side.
        let value = if x > -0.7 { (-x.exp_m1()).ln() } else { (-x.exp()).ln_1p() };
        self.chain(value, |x| {
            let odds = 1.0 / (-x).exp_m1();
            (-odds, -odds * (1.0 + odds))
        })
    }

    fn tanh(self) -> Self {
        let value = self.value().tanh();
        self.chain(value, |x| (x.cosh().powi(-2), -2.0 * value * x.cosh().powi(-2)))
    }

    /// log(1/(1 + e⁻ˣ)).
    fn log_sigmoid(self) -> Self {
        if self.value() < 0.0 { self - self.exp().ln_1p() } else { -(-self).exp().ln_1p() }
    }

    fn lgamma(self) -> Self {
        self.chain(libm::lgamma(self.value()), |x| (gamma::digamma(x), gamma::trigamma(x)))
    }

    /// log Γ(1 + x), corrected for the rounding of 1 + x.
    fn lgamma_1p(self) -> Self {
        let rounded = self.value() + 1.0;
        let rounding_error = self.value() - (rounded - 1.0);
        (self + 1.0).lgamma() + rounding_error * gamma::digamma(rounded)
    }

    /// The polynomial with these coefficients, the constant first.
    fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients.iter().rev().fold(Self::from(0.0), |sum, &c| sum * self + c)
    }
}

impl Real for f64 {
    fn value(self) -> f64 {
        self
    }

    fn chain(self, value: f64, _: impl FnOnce(f64) -> (f64, f64)) -> f64 {
        value
    }

    fn is_negligible_in(self, sum: f64) -> bool {
        self.abs() <= sum.abs() * (f64::EPSILON / 16.0) || (self + sum).is_nan()
    }
}

/// The pairs of variables in the lower triangle of a Hessian, in storage order.
const HESSIAN_INDICES: [(usize, usize); 6] = [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)];

/// A value with its first and second derivatives in three variables.
#[derive(Clone, Copy, Debug)]
pub struct Jet {
    value: f64,
    gradient: [f64; 3],
    hessian: [f64; 6],
}

impl Jet {
    /// The independent variable with this `index`, at `value`.
    pub fn create_variable(index: usize, value: f64) -> Jet {
        Jet { gradient: from_fn(|i| f64::from(i == index)), ..Jet::from(value) }
    }

    /// The derivative of order `orders[i]` in variable i, or NaN if the total order exceeds 2.
    pub fn get_derivative(&self, orders: [u8; 3]) -> f64 {
        let mut variables = (0..3).flat_map(|i| std::iter::repeat_n(i, orders[i].into()));
        match [variables.next(), variables.next(), variables.next()] {
            [None, ..] => self.value,
            [Some(i), None, _] => self.gradient[i],
            [Some(i), Some(j), None] => self.hessian[j * (j + 1) / 2 + i],
            _ => f64::NAN,
        }
    }

    fn combine_components(self, other: Jet, combine: impl Fn(f64, f64) -> f64) -> Jet {
        Jet {
            value: combine(self.value, other.value),
            gradient: from_fn(|i| combine(self.gradient[i], other.gradient[i])),
            hessian: from_fn(|k| combine(self.hessian[k], other.hessian[k])),
        }
    }
}

/// The entry of abᵀ + baᵀ at storage index `k`.
fn compute_symmetric_product(a: &[f64; 3], b: &[f64; 3], k: usize) -> f64 {
    let (i, j) = HESSIAN_INDICES[k];
    a[i] * b[j] + a[j] * b[i]
}

impl From<f64> for Jet {
    fn from(value: f64) -> Jet {
        Jet { value, gradient: [0.0; 3], hessian: [0.0; 6] }
    }
}

impl Real for Jet {
    fn value(self) -> f64 {
        self.value
    }

    fn chain(self, value: f64, derivatives: impl FnOnce(f64) -> (f64, f64)) -> Jet {
        let (first, second) = derivatives(self.value);
        // A zero inner derivative gives 0, even where the outer derivative is infinite.
        let multiply = |outer: f64, inner: f64| if inner == 0.0 { 0.0 } else { outer * inner };
        let hessian = from_fn(|k| {
            let (i, j) = HESSIAN_INDICES[k];
            multiply(first, self.hessian[k]) + multiply(second, self.gradient[i] * self.gradient[j])
        });
        Jet { value, gradient: self.gradient.map(|inner| multiply(first, inner)), hessian }
    }

    fn is_negligible_in(self, sum: Jet) -> bool {
        let terms = [&self.value].into_iter().chain(&self.gradient).chain(&self.hessian);
        let sums = [sum.value].into_iter().chain(sum.gradient).chain(sum.hessian);
        terms.zip(sums).all(|(term, sum)| term.is_negligible_in(sum))
    }
}

macro_rules! implement_operator {
    ($trait:ident $method:ident $right:ty, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<$right> for Jet {
            type Output = Jet;
            #[allow(
                clippy::suspicious_arithmetic_impl,
                reason = "the product and quotient rules mix operators"
            )]
            fn $method(self, $b: $right) -> Jet {
                let $a = self;
                $body
            }
        }
    };
}

implement_operator!(Add add Jet, |a, b| a.combine_components(b, f64::add));
implement_operator!(Sub sub Jet, |a, b| a.combine_components(b, f64::sub));
implement_operator!(Add add f64, |a, b| Jet { value: a.value + b, ..a });
implement_operator!(Sub sub f64, |a, b| Jet { value: a.value - b, ..a });
implement_operator!(Mul mul f64, |a, b| a.combine_components(a, |component, _| component * b));
implement_operator!(Div div f64, |a, b| a.combine_components(a, |component, _| component / b));
implement_operator!(Mul mul Jet, |a, b| {
    let linear = a.combine_components(b, |da, db| da * b.value + a.value * db);
    let hessian = from_fn(|k| linear.hessian[k] + compute_symmetric_product(&a.gradient, &b.gradient, k));
    Jet { value: a.value * b.value, hessian, ..linear }
});
implement_operator!(Div div Jet, |a, b| {
    let value = a.value / b.value;
    let gradient = from_fn(|i| (a.gradient[i] - value * b.gradient[i]) / b.value);
    let hessian = from_fn(|k| {
        (a.hessian[k] - compute_symmetric_product(&gradient, &b.gradient, k) - value * b.hessian[k]) / b.value
    });
    Jet { value, gradient, hessian }
});

impl Neg for Jet {
    type Output = Jet;
    fn neg(self) -> Jet {
        self * -1.0
    }
}
