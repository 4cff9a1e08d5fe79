//! Recognizes tail probabilities, and computes their complements without subtracting from 1.

use super::terms::{build_if, split_factor};
use crate::algebra::{Assumptions, Expr, Head, combine_fractions};
use crate::math::Func;

/// Both tails of a distribution at one point, as its definition gives them inside its support.
#[derive(Clone)]
pub struct TailPair {
    pub cdf: Expr,
    pub sf: Expr,
    pub point: Expr,
    /// The lower end of the support, if the cdf is 0 there.
    pub lower_bound: Option<Expr>,
}

impl TailPair {
    pub fn map_formulas(&self, map: impl Fn(&Expr) -> Expr) -> TailPair {
        let lower_bound = self.lower_bound.as_ref().map(&map);
        TailPair { cdf: map(&self.cdf), sf: map(&self.sf), point: map(&self.point), lower_bound }
    }

    /// The other tail, if `expr` is one of the two.
    pub fn get_other_tail(&self, expr: &Expr) -> Option<&Expr> {
        [(&self.cdf, &self.sf), (&self.sf, &self.cdf)]
            .into_iter()
            .find(|(tail, _)| *tail == expr)
            .map(|pair| pair.1)
    }
}

/// A bounded monotone function, written as `minimum` + `range`·`probability`.
pub struct BoundedFunction {
    pub minimum: Expr,
    pub range: Expr,
    pub probability: Expr,
    pub complement: Expr,
}

impl BoundedFunction {
    pub fn recognize(expr: &Expr) -> Option<BoundedFunction> {
        use Func::*;
        let (zero, one, two, pi) = (Expr::zero(), Expr::one(), Expr::from_integer(2), Expr::pi());
        let symmetric = |func: Func, z: Expr| (z.apply_unary(func), (-z).apply_unary(func));
        let angles = |y: &Expr, x: &Expr| (y.apply_binary(Atan2, x) / &pi, y.apply_binary(Atan2, &-x) / &pi);
        let sqrt_two = || two.pow(&Expr::from_ratio(1, 2));
        let (minimum, range, (probability, complement)) = match expr.parts() {
            (&Head::Call(func @ (Sigmoid | Phi)), [z]) => (zero, one, symmetric(func, z.clone())),
            (Head::Call(Tanh), [z]) => (-one, two.clone(), symmetric(Sigmoid, &two * z)),
            (Head::Call(Erf), [z]) => (-one, two.clone(), symmetric(Phi, sqrt_two() * z)),
            (Head::Call(Erfc), [z]) => (zero, two.clone(), symmetric(Phi, -(sqrt_two() * z))),
            (Head::Call(Atan), [z]) => (-(&pi / &two), pi.clone(), angles(&one, &-z)),
            (Head::Call(Gammainc), [a, x]) => {
                (zero, one, (expr.clone(), a.apply_binary(LogGammaincc, x).exp()))
            }
            (Head::Call(Betainc), [a, b, x]) => (
                zero,
                one,
                (expr.clone(), Expr::new_call(Betainc, vec![b.clone(), a.clone(), Expr::one() - x])),
            ),
            _ => return None,
        };
        Some(BoundedFunction { minimum, range, probability, complement })
    }
}

/// Whether `expr` is a distribution function whatever its argument is.
pub fn is_distribution_function(expr: &Expr, pairs: &[TailPair]) -> bool {
    expr.as_call(Func::Atan2).is_some()
        || matches!(expr.head(), Head::Call(_)) && BoundedFunction::recognize(expr).is_some()
        || is_declared_tail(expr, pairs)
}

pub fn is_declared_tail(expr: &Expr, pairs: &[TailPair]) -> bool {
    pairs.iter().any(|pair| pair.get_other_tail(expr).is_some())
}

/// Whether `expr` is an exponential or a power, which a model may use as a tail probability.
pub fn is_exponential(expr: &Expr) -> bool {
    match expr.parts() {
        (Head::Pow, [base, power]) => power.as_number().is_none() || base.is_sum() && power.has_minus_sign(),
        (head, _) => *head == Head::Call(Func::Exp),
    }
}

/// 1 − `probability`.
pub fn build_complement(probability: &Expr, facts: &Assumptions, pairs: &[TailPair]) -> Expr {
    let difference = Expr::one() - probability;
    rewrite_complement(&difference, facts, pairs, true).unwrap_or(difference)
}

/// `expr` with each complement of a probability computed directly. Without `includes_symmetric`, those
/// of `sigmoid` and `Phi` are left for the rules, which share work between the two tails.
pub fn replace_complements(
    expr: &Expr,
    facts: &Assumptions,
    pairs: &[TailPair],
    includes_symmetric: bool,
) -> Expr {
    expr.transform_bottom_up(&mut |part| {
        rewrite_complement(&part, facts, pairs, includes_symmetric).unwrap_or(part)
    })
}

/// A form without cancellation of `sum`, if it is a multiple of the complement of a probability.
pub fn rewrite_complement(
    sum: &Expr,
    facts: &Assumptions,
    pairs: &[TailPair],
    includes_symmetric: bool,
) -> Option<Expr> {
    let (Head::Add, [first, second]) = sum.parts() else { return None };
    let rewrite = |offset: &Expr, term: &Expr| {
        let probability = -(term / offset);
        if let Some(other) = pairs.iter().find_map(|pair| pair.get_other_tail(&probability))
            && *other != Expr::one() - &probability
        {
            return Some(offset * other);
        }
        if let Some((choice, coefficient)) = split_factor(term, |factor| factor.as_call(Func::If).is_some())
            && !coefficient.has_parameter()
            && choice.any_subterm(&|expr| is_distribution_function(expr, pairs))
        {
            let [then, otherwise] = [1, 2].map(|index| {
                let branch = offset + choice.args()[index].scale_terms(&coefficient);
                rewrite_complement(&branch, facts, pairs, true).unwrap_or(branch)
            });
            return Some(build_if(&choice.args()[0], &then, &otherwise));
        }
        if let Some(complement) = offset.is_one().then(|| cancel_fraction(sum, term, facts)).flatten() {
            return Some(complement);
        }
        term.factors().iter().filter(|factor| factor.has_parameter()).find_map(|factor| {
            let coefficient = || term / factor;
            if let Some([y, x]) = factor.as_call(Func::Atan2) {
                let is_complement = (offset + coefficient() * Expr::pi()).is_zero() && facts.is_positive(y);
                return is_complement.then(|| -coefficient() * y.apply_binary(Func::Atan2, &-x));
            }
            if !includes_symmetric && matches!(factor.head(), Head::Call(Func::Sigmoid | Func::Phi)) {
                return None;
            }
            let BoundedFunction { minimum, range, probability, complement } =
                BoundedFunction::recognize(factor)?;
            let (at_minimum, scale) = (offset + coefficient() * minimum, coefficient() * range);
            match at_minimum.is_zero() {
                true => Some(scale * probability),
                false => (at_minimum + &scale).is_zero().then(|| -scale * complement),
            }
        })
    };
    sum.has_parameter().then(|| rewrite(first, second).or_else(|| rewrite(second, first))).flatten()
}

/// b/(a + b) for `sum` = 1 − a/(a + b), where `term` is the fraction.
fn cancel_fraction(sum: &Expr, term: &Expr, facts: &Assumptions) -> Option<Expr> {
    let is_sum_reciprocal = |expr: &Expr| matches!(expr.parts(), (Head::Pow, [base, power]) if base.is_sum() && power.as_integer() == Some(-1));
    split_factor(term, is_sum_reciprocal).filter(|_| term.has_minus_sign())?;
    combine_fractions(sum, &[], facts).filter(|fraction| !fraction.factors().iter().any(Expr::is_sum))
}
