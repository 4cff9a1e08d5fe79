//! Numbers with an error bound: exact rationals where possible, and otherwise ball arithmetic in extended
//! precision. A sign is reported only if the bound decides it, so rounding cannot refute a true claim.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

use num_traits::{Signed, Zero};

use crate::algebra::{Expr, Rational};
use crate::math::{Extended, Func};

/// A bound on the relative error of one arithmetic operation in `Extended`, which has about 31 digits.
const ARITHMETIC_ERROR: f64 = 1e-30;
/// A bound on the error of a function value, with a margin for the series of the special functions.
const FUNCTION_ERROR: f64 = 1e-23;
/// A rational with more bits is rounded, so that long sums of fractions stay cheap.
const MAX_EXACT_BITS: u64 = 1024;
/// An integer with at most this many bits converts to `Extended` without rounding.
const MAX_REPRESENTABLE_BITS: u64 = 100;
/// The values at the ends of a wider ball do not bound a periodic function.
const MAX_PERIODIC_RADIUS: f64 = 1e-3;

#[derive(Clone, Debug)]
pub enum Enclosure {
    Exact(Rational),
    /// The value is within `radius` of `center`. An infinite center, such as log 0, has radius 0.
    Ball {
        center: Extended,
        radius: Extended,
    },
    /// An argument is outside the domain of its function.
    Undefined,
    /// A division by zero, or a value that the precision does not determine.
    Indeterminate,
}

use Enclosure::{Ball, Exact, Indeterminate, Undefined};

impl From<Rational> for Enclosure {
    fn from(value: Rational) -> Enclosure {
        match value.numer().bits().max(value.denom().bits()) > MAX_EXACT_BITS {
            true => Enclosure::from_rounded(Extended::from_rational(&value), Extended::ZERO),
            false => Exact(value),
        }
    }
}

impl Enclosure {
    pub fn from_integer(value: i64) -> Enclosure {
        Exact(Rational::from_integer(value.into()))
    }

    /// Returns the shortest decimal that rounds to `value`, which is the number that a counterexample shows.
    pub fn from_decimal(value: f64) -> Enclosure {
        let parse = || {
            let text = format!("{value:e}");
            let (mantissa, exponent) = text.split_once('e')?;
            let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let digits = Rational::from_integer(format!("{integer}{fraction}").parse().ok()?);
            let exponent = exponent.parse::<i32>().ok()? - fraction.len() as i32;
            Some(digits * Rational::from_integer(10.into()).pow(exponent))
        };
        parse().map_or(Indeterminate, Enclosure::from)
    }

    /// Returns the ball for a rounded result `center` whose inputs contribute the error `radius`.
    pub fn from_rounded(center: Extended, radius: Extended) -> Enclosure {
        match center {
            _ if center.is_infinite() => Ball { center, radius: Extended::ZERO },
            _ if center.is_nan() || !radius.is_finite() => Indeterminate,
            _ => Ball { center, radius: radius + center.abs() * ARITHMETIC_ERROR },
        }
    }

    /// Returns the center and the radius.
    pub fn to_ball(&self) -> Option<(Extended, Extended)> {
        match self {
            Exact(value) => {
                let center = Extended::from_rational(value);
                let is_representable = value.is_integer() && value.numer().bits() <= MAX_REPRESENTABLE_BITS;
                Some((
                    center,
                    if is_representable { Extended::ZERO } else { center.abs() * ARITHMETIC_ERROR },
                ))
            }
            Ball { center, radius } => Some((*center, *radius)),
            Undefined | Indeterminate => None,
        }
    }

    pub fn to_f64(&self) -> f64 {
        self.to_ball().map_or(f64::NAN, |(center, _)| center.to_f64())
    }

    pub fn is_finite(&self) -> bool {
        self.to_ball().is_some_and(|(center, _)| center.is_finite())
    }

    /// Compares the value with 0, if the error bound decides the comparison.
    pub fn get_sign(&self) -> Option<Ordering> {
        match self {
            Exact(value) => Some(value.numer().sign().cmp(&num_bigint::Sign::NoSign)),
            Ball { center, radius } => center.partial_cmp(&0.0).filter(|_| center.abs() > *radius),
            Undefined | Indeterminate => None,
        }
    }

    /// Whether the value is certainly not 0, which includes being undefined.
    pub fn excludes_zero(&self) -> bool {
        matches!(self, Undefined) || self.get_sign().is_some_and(Ordering::is_ne)
    }

    /// Returns the result of an operation on `operands`, one of which has no numeric value.
    fn propagate_failure<'a>(operands: impl IntoIterator<Item = &'a Enclosure>) -> Enclosure {
        if operands.into_iter().any(|operand| matches!(operand, Indeterminate)) {
            Indeterminate
        } else {
            Undefined
        }
    }

    pub fn pow(&self, exponent: &Enclosure) -> Enclosure {
        let may_be_zero = self.to_ball().is_some() && !self.excludes_zero();
        if may_be_zero && exponent.get_sign().is_none_or(Ordering::is_lt) {
            return Indeterminate;
        }
        let operands = [self.clone(), exponent.clone()];
        fold_exactly(&operands, |numbers| numbers[0].pow(&numbers[1]))
            .unwrap_or_else(|| enclose_function(&operands, 0.0, |values| values[0].powf(values[1])))
    }

    pub fn call(func: Func, args: &[Enclosure]) -> Enclosure {
        use Func::*;
        let compare = || (&args[0] - &args[1]).get_sign();
        let from_truth =
            |holds: Option<bool>| holds.map_or(Indeterminate, |holds| Enclosure::from_integer(holds.into()));
        match func {
            And if args.iter().any(|arg| arg.get_sign() == Some(Ordering::Equal)) => from_truth(Some(false)),
            Or if args.iter().any(|arg| arg.get_sign().is_some_and(Ordering::is_ne)) => {
                from_truth(Some(true))
            }
            _ if args.iter().any(|arg| arg.to_ball().is_none()) => Enclosure::propagate_failure(args),
            _ if let Some(exact) = fold_exactly(args, |numbers| Expr::new_call(func, numbers)) => exact,
            Less => from_truth(compare().map(Ordering::is_lt)),
            LessEqual => from_truth(compare().map(Ordering::is_le)),
            Equal => from_truth(compare().map(Ordering::is_eq)),
            NotEqual => from_truth(compare().map(Ordering::is_ne)),
            And | Or | Not => Indeterminate,
            Sign => args[0].get_sign().map_or(Indeterminate, |sign| Enclosure::from_integer(sign as i64)),
            Max | Min if let Some(order) = compare() => {
                args[usize::from(order.is_lt() == (func == Max))].clone()
            }
            Sin | Cos | Tan if args[0].to_ball().is_some_and(|(_, radius)| radius > MAX_PERIODIC_RADIUS) => {
                Indeterminate
            }
            // Near their zeros these have an absolute error bound but no relative one.
            Lgamma | Lbeta | Digamma | LogBesseli | Sin | Cos => {
                enclose_function(args, FUNCTION_ERROR, |values| func.evaluate_extended(values))
            }
            _ => enclose_function(args, 0.0, |values| func.evaluate_extended(values)),
        }
    }

    pub fn call_partial(func: Func, orders: [u8; 3], args: &[Enclosure]) -> Enclosure {
        enclose_function(args, FUNCTION_ERROR, |values| func.evaluate_partial_extended(orders, values))
    }
}

/// Returns the result of `build` if all `args` are rational and the constructor folds them to a rational.
fn fold_exactly(args: &[Enclosure], build: impl Fn(Vec<Expr>) -> Expr) -> Option<Enclosure> {
    let to_number =
        |arg: &Enclosure| if let Exact(value) = arg { Some(Expr::from_number(value.clone())) } else { None };
    Some(build(args.iter().map(to_number).collect::<Option<_>>()?).as_number()?.clone().into())
}

/// Evaluates `function` at the centers of `args`, and bounds the error by its values at the ends of each ball.
fn enclose_function(
    args: &[Enclosure],
    absolute_error: f64,
    function: impl Fn(&[Extended]) -> Extended,
) -> Enclosure {
    let Some(balls) = args.iter().map(Enclosure::to_ball).collect::<Option<Vec<_>>>() else {
        return Enclosure::propagate_failure(args);
    };
    let centers: Vec<Extended> = balls.iter().map(|(center, _)| *center).collect();
    let value = function(&centers);
    let mut error = value.abs() * FUNCTION_ERROR + absolute_error;
    for (index, (center, radius)) in balls.iter().enumerate().filter(|(_, (_, radius))| !radius.is_zero()) {
        for endpoint in [*center - *radius, *center + *radius] {
            let mut point = centers.clone();
            point[index] = endpoint;
            let perturbed = function(&point);
            if (perturbed.is_nan(), perturbed.is_infinite()) != (value.is_nan(), value.is_infinite()) {
                return Indeterminate;
            }
            error += (perturbed - value).abs() * 2.0;
        }
    }
    let has_exact_limit = args.iter().any(|arg| arg.get_sign() == Some(Ordering::Equal) || !arg.is_finite());
    match value {
        _ if value.is_nan() && centers.iter().all(|center| center.is_finite()) => Undefined,
        // Without an argument of exactly 0 or infinity, these are an overflow and an underflow.
        _ if (value.is_infinite() || value.is_zero() && error.is_zero()) && !has_exact_limit => Indeterminate,
        _ => Enclosure::from_rounded(value, error),
    }
}

impl Add for &Enclosure {
    type Output = Enclosure;

    fn add(self, other: &Enclosure) -> Enclosure {
        if let (Exact(left), Exact(right)) = (self, other) {
            return (left + right).into();
        }
        match self.to_ball().zip(other.to_ball()) {
            Some(((left, left_radius), (right, right_radius))) => {
                Enclosure::from_rounded(left + right, left_radius + right_radius)
            }
            None => Enclosure::propagate_failure([self, other]),
        }
    }
}

impl Mul for &Enclosure {
    type Output = Enclosure;

    /// An exact 0 absorbs an infinite or undefined factor, as in the model language. 0/0 stays indeterminate.
    fn mul(self, other: &Enclosure) -> Enclosure {
        match (self, other) {
            (Exact(left), Exact(right)) => (left * right).into(),
            (Exact(zero), Ball { .. } | Undefined) | (Ball { .. } | Undefined, Exact(zero))
                if zero.is_zero() =>
            {
                Exact(zero.abs())
            }
            _ if let Some(((left, left_radius), (right, right_radius))) =
                self.to_ball().zip(other.to_ball()) =>
            {
                let radius = left.abs() * right_radius + (right.abs() + right_radius) * left_radius;
                let is_out_of_range = ((left * right).is_infinite() || (left * right).is_zero())
                    && [left, right].iter().all(|factor| factor.is_finite() && !factor.is_zero());
                if is_out_of_range { Indeterminate } else { Enclosure::from_rounded(left * right, radius) }
            }
            _ => Enclosure::propagate_failure([self, other]),
        }
    }
}

impl Neg for &Enclosure {
    type Output = Enclosure;

    fn neg(self) -> Enclosure {
        self * &Enclosure::from_integer(-1)
    }
}

impl Sub for &Enclosure {
    type Output = Enclosure;

    fn sub(self, other: &Enclosure) -> Enclosure {
        self + &-other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_arithmetic_is_exact() {
        let [a, b, sum] = [0.1, 0.2, 0.3].map(Enclosure::from_decimal);
        assert_eq!((&(&a + &b) - &sum).get_sign(), Some(Ordering::Equal));
    }

    #[test]
    fn rounding_error_does_not_decide_a_sign() {
        let value = Enclosure::from_decimal(0.7);
        let round_trip =
            Enclosure::call(Func::Log, &[Enclosure::call(Func::Exp, std::slice::from_ref(&value))]);
        assert_eq!((&round_trip - &value).get_sign(), None);
        let offset = &round_trip + &Enclosure::from_decimal(1e-20);
        assert_eq!((&offset - &value).get_sign(), Some(Ordering::Greater));
    }

    #[test]
    fn domain_error_is_distinguished_from_division_by_zero() {
        let [zero, minus_one] = [0, -1].map(Enclosure::from_integer);
        assert!(matches!(Enclosure::call(Func::Log, std::slice::from_ref(&minus_one)), Undefined));
        assert!(matches!(&zero * &zero.pow(&minus_one), Indeterminate));
    }
}
