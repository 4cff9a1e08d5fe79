//! Transformations before lowering. Most concern reductions over entries, which `compile` unrolls but
//! whose lengths emitted code does not know.

use super::indices::create_length_symbol;
use crate::algebra::{Differentiator, Expr, Head, Reduction, ReductionDomain, sum_entries};
use crate::math::Func;

/// `expression` with each log ∑ exp(a) as m + log ∑ exp(a − m), where m is about the largest a.
pub fn shift_exponents(expression: &Expr) -> Expr {
    expression.transform_bottom_up(&mut |term| {
        let summands = match term.parts() {
            (Head::Call(Func::Log), [sum]) => sum.terms().to_vec(),
            (Head::Call(Func::Log1p), [sum]) => [sum.terms(), &[Expr::one()]].concat(),
            _ => return term,
        };
        let Some(exponents) = summands.iter().map(match_exponential).collect::<Option<Vec<_>>>() else {
            return term;
        };
        let reduce_entries = |body: Expr, reduction, over: &Option<ReductionDomain>| match over {
            Some(over) => body.to_reduction(reduction, over.clone()),
            None => body,
        };
        let maxima =
            exponents.iter().map(|(exponent, over)| reduce_entries(exponent.clone(), Reduction::Max, over));
        let shift = match (&exponents[..], maxima.reduce(|a, b| a.apply_binary(Func::Max, &b))) {
            ([(_, Some(_))], Some(maximum)) => maximum,
            // The identity holds for any m, and `floor` makes m a constant under differentiation.
            ([_, _, ..], Some(maximum)) if term.has_parameter() => maximum.apply_unary(Func::Floor),
            _ => return term,
        };
        let shifted = exponents
            .iter()
            .map(|(exponent, over)| reduce_entries((exponent - &shift).exp(), Reduction::Sum, over));
        Expr::from_terms(shifted).log() + shift
    })
}

/// The exponent a of a term exp(a) or ∑ exp(a), with the range of the sum.
fn match_exponential(term: &Expr) -> Option<(Expr, Option<ReductionDomain>)> {
    match term.parts() {
        (Head::Reduce(Reduction::Sum, over), [body]) => {
            Some((body.as_call(Func::Exp)?[0].clone(), Some(over.clone())))
        }
        _ if term.is_one() => Some((Expr::zero(), None)),
        _ => Some((term.as_call(Func::Exp)?[0].clone(), None)),
    }
}

pub fn differentiate_expression(expression: &Expr, variable: &Expr) -> Expr {
    let differentiate_special_case = |term: &Expr| match term.parts() {
        // The product rule, which unlike the logarithmic derivative is defined where a factor is 0.
        (Head::Reduce(Reduction::Product, over @ ReductionDomain::Entries { index, axis }), [factor]) => {
            let other_name = format!("{index}′");
            let (current, other) = (Expr::new_index(index.clone()), Expr::new_index(&*other_name));
            let other_factor = other.apply_binary(Func::NotEqual, &current)
                * factor.with_index(index, &other)
                + other.apply_binary(Func::Equal, &current);
            let other_factors = other_factor.to_reduction(
                Reduction::Product,
                ReductionDomain::Entries { index: other_name.into(), axis: axis.clone() },
            );
            Some(sum_entries(&(differentiate_expression(factor, variable) * other_factors), over))
        }
        // The closed-form derivatives of these overflow or cancel in the tails, so the helpers replace them.
        (&Head::Call(func @ (Func::Mills | Func::Gammainc | Func::Betainc | Func::LogBetainc)), args) => {
            Some(Expr::from_terms(args.iter().enumerate().map(|(index, argument)| {
                let orders = std::array::from_fn(|position| u8::from(position == index));
                Expr::from_parts(Head::Partial(func, orders), args.to_vec())
                    * differentiate_expression(argument, variable)
            })))
        }
        _ => None,
    };
    Differentiator::with_override(variable, &differentiate_special_case).differentiate(expression)
}

/// `expression` without reductions whose body is constant in the index, and with 1 − σ(z) as σ(−z).
pub fn simplify_expression(expression: &Expr) -> Expr {
    expression.transform_bottom_up(&mut |term| match term.parts() {
        (Head::Add, [a, b] | [b, a]) if let Some(complement) = match_sigmoid_complement(a, b) => complement,
        (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), [body])
            if !body.has_index(index) =>
        {
            match reduction {
                Reduction::Sum => body * create_length_symbol(axis),
                Reduction::Product => body.pow(&create_length_symbol(axis)),
                _ => body.clone(),
            }
        }
        _ => term,
    })
}

/// c·σ(−z), if `number` is c and `term` is −c·σ(z).
fn match_sigmoid_complement(number: &Expr, term: &Expr) -> Option<Expr> {
    number.as_number()?;
    let sigmoid = -(term / number);
    Some(number * (-&sigmoid.as_call(Func::Sigmoid)?[0]).apply_unary(Func::Sigmoid))
}
