//! Constructors. Each flattens sums and products, folds numbers, and collects like terms and like powers. Any
//! transformation that needs a justification is a named rule instead.

use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::expr::{Expr, Head, Name, Reduction, ReductionDomain, Role, Symbol};
use super::{Map, Rational};
use crate::math::Func;

/// A power of a rational stays unevaluated if the result would need more bits than this.
const MAX_POWER_BITS: u64 = 8192;

static SMALL_INTEGERS: LazyLock<Vec<Expr>> = LazyLock::new(|| {
    let number = |n: i64| Expr::new_unnormalized(Head::Number(BigInt::from(n).into()), vec![]);
    (-4..=4).map(number).collect()
});

impl Expr {
    /// Builds a normalised expression from `head` and `args`.
    pub fn from_parts(head: Head, args: Vec<Expr>) -> Expr {
        match head {
            Head::Add => Expr::from_terms(args),
            Head::Mul => Expr::from_factors(args),
            Head::Pow => args[0].pow(&args[1]),
            Head::Call(func) => Expr::new_call(func, args),
            Head::Reduce(Reduction::Sum, _) if args[0].is_zero() => Expr::zero(),
            Head::Reduce(Reduction::Product, _) if args[0].is_one() => Expr::one(),
            head => Expr::new_unnormalized(head, args),
        }
    }

    pub fn from_number(value: Rational) -> Expr {
        Expr::new_unnormalized(Head::Number(value), vec![])
    }

    pub fn from_integer(value: i64) -> Expr {
        match value {
            -4..=4 => SMALL_INTEGERS[(value + 4) as usize].clone(),
            _ => Expr::from_number(BigInt::from(value).into()),
        }
    }

    pub fn from_ratio(numerator: i64, denominator: i64) -> Expr {
        Expr::from_number(BigRational::new(numerator.into(), denominator.into()))
    }

    pub fn zero() -> Expr {
        Expr::from_integer(0)
    }

    pub fn one() -> Expr {
        Expr::from_integer(1)
    }

    pub fn pi() -> Expr {
        Expr::new_unnormalized(Head::Pi, vec![])
    }

    /// A symbol with no axes.
    pub fn new_scalar(name: impl Into<Name>, role: Role) -> Expr {
        Expr::new_array(name, role, vec![])
    }

    /// A vector or matrix symbol without subscripts.
    pub fn new_array(name: impl Into<Name>, role: Role, axes: Vec<Name>) -> Expr {
        let name = name.into();
        Expr::new_unnormalized(Head::Symbol(Symbol { name, role, axes }), vec![])
    }

    /// Returns this symbol with `index` appended to its subscripts.
    pub fn with_subscript(&self, index: &Expr) -> Expr {
        let indices = self.args().iter().chain([index]).cloned().collect();
        Expr::new_unnormalized(self.head().clone(), indices)
    }

    pub fn new_index(name: impl Into<Name>) -> Expr {
        Expr::new_unnormalized(Head::Index(name.into()), vec![])
    }

    /// Returns a definition of `name` with this body, subscripted by the free indices of the body.
    pub fn to_definition(&self, name: impl Into<Name>) -> Expr {
        let indices = self.free_indices().into_iter().map(Expr::new_index);
        let args = std::iter::once(self.clone()).chain(indices).collect();
        Expr::new_unnormalized(Head::Definition(name.into()), args)
    }

    pub fn dot(left: &Expr, right: &Expr) -> Expr {
        let should_swap = right.has_parameter() && !left.has_parameter();
        let (left, right) = if should_swap { (right, left) } else { (left, right) };
        Expr::new_unnormalized(Head::Dot, vec![left.clone(), right.clone()])
    }

    pub fn to_reduction(&self, reduction: Reduction, over: ReductionDomain) -> Expr {
        Expr::from_parts(Head::Reduce(reduction, over), vec![self.clone()])
    }

    pub fn sum_over_rows(&self) -> Expr {
        self.to_reduction(Reduction::Sum, ReductionDomain::Rows)
    }

    /// Returns the unevaluated derivative in `variable`.
    pub fn to_derivative(&self, variable: &Expr) -> Expr {
        Expr::new_unnormalized(Head::Diff, vec![self.clone(), variable.clone()])
    }

    /// Applies the unary function `func`.
    pub fn apply_unary(&self, func: Func) -> Expr {
        Expr::new_call(func, vec![self.clone()])
    }

    pub fn log(&self) -> Expr {
        self.apply_unary(Func::Log)
    }

    pub fn exp(&self) -> Expr {
        self.apply_unary(Func::Exp)
    }

    /// Applies the binary function `func` to this expression and `other`.
    pub fn apply_binary(&self, func: Func, other: &Expr) -> Expr {
        Expr::new_call(func, vec![self.clone(), other.clone()])
    }

    /// Builds an `if` that is not simplified, even if its branches are equal.
    pub fn new_conditional(test: Expr, then: Expr, otherwise: Expr) -> Expr {
        Expr::new_unnormalized(Head::Call(Func::If), vec![test, then, otherwise])
    }

    pub fn new_call(func: Func, args: Vec<Expr>) -> Expr {
        fold_call(func, &args).unwrap_or_else(|| Expr::new_unnormalized(Head::Call(func), args))
    }

    pub fn from_terms(terms: impl IntoIterator<Item = Expr>) -> Expr {
        let mut pending: Vec<Expr> = terms.into_iter().collect();
        if pending.len() == 1 {
            return pending.remove(0);
        }
        pending.reverse();
        // Keyed by the term without its numeric coefficient.
        let mut like_terms: Map<Expr, Expr> =
            Map::with_capacity_and_hasher(pending.len() + 2, Default::default());
        while let Some(term) = pending.pop() {
            if term.is_sum() {
                pending.extend(term.args().iter().rev().cloned());
                continue;
            }
            let (coefficient, rest) = term.split_numeric_factor();
            if rest.is_sum() && coefficient.as_integer() == Some(-1) {
                pending.extend(rest.args().iter().rev().map(|inner| -inner));
            } else if let Some(existing) = like_terms.get_mut(&rest) {
                *existing = combine_numbers(
                    &existing.split_numeric_factor().0,
                    &coefficient,
                    i64::checked_add,
                    |a, b| a + b,
                ) * rest;
            } else if !coefficient.is_zero() {
                like_terms.insert(rest, term);
            }
        }
        let terms: Vec<Expr> = like_terms.into_values().filter(|term| !term.is_zero()).collect();
        let is_nested = |term: &Expr| {
            matches!(term.factors(), [sum] if sum.is_sum())
                || matches!(term.factors(), [coefficient, sum] if sum.is_sum() && coefficient.as_integer() == Some(-1))
        };
        match terms.len() {
            0 => Expr::zero(),
            _ if terms.len() == 1 || terms.iter().any(is_nested) => Expr::from_terms(terms),
            _ => Expr::new_unnormalized(Head::Add, terms),
        }
    }

    pub fn from_factors(factors: impl IntoIterator<Item = Expr>) -> Expr {
        let mut coefficient = Expr::one();
        let mut merged_factors: Vec<Expr> = Vec::with_capacity(8);
        let mut needs_renormalization = false;
        for operand in factors {
            for factor in operand.factors() {
                if factor.as_number().is_some() {
                    coefficient = if coefficient.is_one() {
                        factor.clone()
                    } else {
                        combine_numbers(&coefficient, factor, i64::checked_mul, |a, b| a * b)
                    };
                } else if let Some(existing) =
                    merged_factors.iter_mut().find(|existing| existing.get_base() == factor.get_base())
                {
                    *existing = factor.get_base().pow(&(existing.split_power().1 + factor.split_power().1));
                    needs_renormalization = true;
                } else {
                    merged_factors.push(factor.clone());
                }
            }
        }
        if coefficient.is_zero() || merged_factors.is_empty() {
            return coefficient;
        }
        if !coefficient.is_one() {
            merged_factors.insert(0, coefficient);
        }
        match merged_factors.len() {
            1 => merged_factors.remove(0),
            _ if needs_renormalization => Expr::from_factors(merged_factors),
            _ => Expr::new_unnormalized(Head::Mul, merged_factors),
        }
    }

    fn get_base(&self) -> &Expr {
        if *self.head() == Head::Pow { &self.args()[0] } else { self }
    }

    pub fn pow(&self, exponent: &Expr) -> Expr {
        if exponent.is_zero() || self.is_one() {
            return Expr::one();
        }
        if exponent.is_one() {
            return self.clone();
        }
        let is_integer_exponent = exponent.as_number().is_some_and(Rational::is_integer);
        let folded = match (self.parts(), exponent.as_number()) {
            ((Head::Number(base), _), Some(power)) => compute_exact_power(base, power).map(Expr::from_number),
            ((Head::Pow, [base, inner]), _) if is_integer_exponent => Some(base.pow(&(inner * exponent))),
            ((Head::Mul, factors), _) if is_integer_exponent => {
                Some(Expr::from_factors(factors.iter().map(|factor| factor.pow(exponent))))
            }
            (_, Some(power)) if self.is_condition() && power.is_positive() => Some(self.clone()),
            _ => None,
        };
        folded.unwrap_or_else(|| Expr::new_unnormalized(Head::Pow, vec![self.clone(), exponent.clone()]))
    }

    pub fn powi(&self, exponent: i64) -> Expr {
        self.pow(&Expr::from_integer(exponent))
    }

    pub fn recip(&self) -> Expr {
        self.powi(-1)
    }

    /// Splits a product into its numeric coefficient and its remaining factors.
    pub fn split_coefficient(&self) -> (Rational, Expr) {
        let (number, rest) = self.split_numeric_factor();
        (number.as_number().map_or_else(Rational::one, Rational::clone), rest)
    }

    fn split_numeric_factor(&self) -> (Expr, Expr) {
        match self.factors() {
            [first, rest @ ..] if first.as_number().is_some() => match rest {
                [] => (first.clone(), Expr::one()),
                [only] => (first.clone(), only.clone()),
                _ => (first.clone(), Expr::new_unnormalized(Head::Mul, rest.to_vec())),
            },
            _ => (Expr::one(), self.clone()),
        }
    }

    /// Returns the product of the factors that satisfy `predicate`, and the product of the others.
    pub fn split_factors(&self, predicate: impl Fn(&Expr) -> bool) -> (Expr, Expr) {
        let (retained, others): (Vec<_>, Vec<_>) = self.factors().iter().cloned().partition(predicate);
        (Expr::from_factors(retained), Expr::from_factors(others))
    }

    /// Returns the sum of the terms that satisfy `predicate`, and the sum of the others.
    pub fn split_terms(&self, predicate: impl Fn(&Expr) -> bool) -> (Expr, Expr) {
        let (retained, others): (Vec<_>, Vec<_>) = self.terms().iter().cloned().partition(predicate);
        (Expr::from_terms(retained), Expr::from_terms(others))
    }

    /// Multiplies each term by `factor`.
    pub fn scale_terms(&self, factor: &Expr) -> Expr {
        Expr::from_terms(self.terms().iter().map(|term| term * factor))
    }
}

/// Applies a binary operation to two numbers, in `i64` if they are integers and it does not overflow.
fn combine_numbers(
    left: &Expr,
    right: &Expr,
    integer_operation: fn(i64, i64) -> Option<i64>,
    rational_operation: fn(&Rational, &Rational) -> Rational,
) -> Expr {
    match (
        left.as_integer().zip(right.as_integer()).and_then(|(left, right)| integer_operation(left, right)),
        left.as_number().zip(right.as_number()),
    ) {
        (Some(integer), _) => Expr::from_integer(integer),
        (_, Some((left, right))) => Expr::from_number(rational_operation(left, right)),
        _ => unreachable!("a coefficient is a number"),
    }
}

fn compute_exact_power(base: &Rational, power: &Rational) -> Option<Rational> {
    let (numerator, root_degree) = (power.numer().to_i32()?, power.denom().to_u32()?);
    let bit_count = base.numer().bits().max(base.denom().bits());
    if (base.is_zero() && numerator < 0) || bit_count * u64::from(numerator.unsigned_abs()) > MAX_POWER_BITS {
        return None;
    }
    if root_degree == 1 {
        return Some(base.pow(numerator));
    }
    if base.is_negative() || root_degree > 16 {
        return None;
    }
    let candidate = BigRational::new(base.numer().nth_root(root_degree), base.denom().nth_root(root_degree));
    (candidate.pow(root_degree as i32) == *base).then(|| candidate.pow(numerator))
}

/// Folds a call whose value is rational, or an `if` whose condition is constant.
fn fold_call(func: Func, args: &[Expr]) -> Option<Expr> {
    use Func::*;
    let from_bool = |holds: bool| Some(Expr::from_integer(holds.into()));
    match (func, args) {
        (If, [_, then, otherwise]) if then == otherwise => return Some(then.clone()),
        (If, [test, then, otherwise]) => {
            return Some(if test.as_number()?.is_zero() { otherwise } else { then }.clone());
        }
        (Equal, [a, b]) if a == b && matches!(a.head(), Head::Index(_)) => return from_bool(true),
        (And, [a, b] | [b, a]) if a.is_one() && b.is_condition() => return Some(b.clone()),
        (Or, [a, b] | [b, a]) if a.is_zero() && b.is_condition() => return Some(b.clone()),
        (And, [a, _] | [_, a]) if a.is_zero() => return from_bool(false),
        (Or, [a, _] | [_, a]) if a.is_one() => return from_bool(true),
        _ => {}
    }
    let a = args[0].as_number()?;
    let b = args.get(1).and_then(Expr::as_number);
    match func {
        Exp | Cos | Cosh | Erfc | Factorial if a.is_zero() => Some(Expr::one()),
        Log1p | Expm1 | Sin | Tan | Asin | Atan | Sinh | Tanh | Erf if a.is_zero() => from_bool(false),
        Sigmoid | Phi if a.is_zero() => Some(Expr::from_ratio(1, 2)),
        Log | Lgamma if a.is_one() => Some(Expr::zero()),
        Gamma | Factorial if a.is_one() => Some(Expr::one()),
        Abs => Some(Expr::from_number(a.abs())),
        Sign => Some(Expr::from_number(a.signum())),
        Floor => Some(Expr::from_number(a.floor())),
        Min => Some(Expr::from_number(a.min(b?).clone())),
        Max => Some(Expr::from_number(a.max(b?).clone())),
        Less => from_bool(a < b?),
        LessEqual => from_bool(a <= b?),
        Equal => from_bool(a == b?),
        NotEqual => from_bool(a != b?),
        And => from_bool(!b?.is_zero() && !a.is_zero()),
        Or => from_bool(!b?.is_zero() || !a.is_zero()),
        Not => from_bool(a.is_zero()),
        _ => None,
    }
}

macro_rules! operator {
    ($trait:ident $method:ident |$a:ident, $b:ident| $body:expr) => {
        impl<Right: std::borrow::Borrow<Expr>> std::ops::$trait<Right> for &Expr {
            type Output = Expr;
            fn $method(self, right: Right) -> Expr {
                let ($a, $b): (Expr, Expr) = (self.clone(), right.borrow().clone());
                $body
            }
        }

        impl<Right: std::borrow::Borrow<Expr>> std::ops::$trait<Right> for Expr {
            type Output = Expr;
            fn $method(self, right: Right) -> Expr {
                std::ops::$trait::$method(&self, right)
            }
        }
    };
}

operator!(Add add |a, b| Expr::from_terms([a, b]));
operator!(Sub sub |a, b| Expr::from_terms([a, b.multiply_by_minus_one()]));
operator!(Mul mul |a, b| Expr::from_factors([a, b]));
operator!(Div div |a, b| Expr::from_factors([a, b.recip()]));

impl Expr {
    fn multiply_by_minus_one(&self) -> Expr {
        Expr::from_factors([Expr::from_integer(-1), self.clone()])
    }
}

impl std::ops::Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        match self.head() {
            Head::Add => Expr::from_terms(self.args().iter().map(Expr::multiply_by_minus_one)),
            _ => self.multiply_by_minus_one(),
        }
    }
}

impl std::ops::Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -&self
    }
}
