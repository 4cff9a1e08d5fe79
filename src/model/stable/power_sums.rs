//! The log of a product whose factors are sums of powers with mixed signs, without evaluating a power.

use super::tails::is_exponential;
use super::terms::{build_if_below, rewrite_logs};
use crate::algebra::{Assumptions, Expr, Head};
use crate::math::Func;

pub fn rewrite_logs_of_sums(expr: &Expr, facts: &Assumptions) -> Expr {
    expr.transform_bottom_up(&mut |part| {
        let rewritten = match part.parts() {
            _ if !part.has_parameter() => None,
            (Head::Call(Func::Log), [argument]) => rewrite_log(argument, facts),
            (Head::Call(Func::Log1p), [increment]) => rewrite_log(&(Expr::one() + increment), facts),
            _ => None,
        };
        rewritten.unwrap_or(part)
    })
}

fn rewrite_log(argument: &Expr, facts: &Assumptions) -> Option<Expr> {
    let subtract_logs =
        |larger: &Expr, smaller: &Expr| larger + (smaller - larger).apply_unary(Func::Log1mexp);
    if let Some([positive, negative]) = split_by_sign(argument, facts) {
        return Some(subtract_logs(&positive, &negative));
    }
    let absolute_argument = argument.as_call(Func::Abs).map(|args| &args[0]);
    let (mut log_magnitudes, mut rest) = (vec![], vec![]);
    for factor in absolute_argument.unwrap_or(argument).factors() {
        let (base, power) = factor.split_power();
        let Some([positive, negative]) = power.as_integer().and_then(|_| split_by_sign(&base, facts)) else {
            rest.push(factor.clone());
            continue;
        };
        let select = |if_negative: &Expr, otherwise: &Expr| {
            build_if_below(&positive, &negative, if_negative, otherwise)
        };
        log_magnitudes
            .push(&power * subtract_logs(&select(&negative, &positive), &select(&positive, &negative)));
        rest.extend(absolute_argument.is_none().then(|| select(&-Expr::one(), &Expr::one()).pow(&power)));
    }
    let rest = Expr::from_factors(rest);
    let rest = if absolute_argument.is_some() { rest.apply_unary(Func::Abs) } else { rest };
    (!log_magnitudes.is_empty()).then(|| Expr::from_terms(log_magnitudes) + rest.log())
}

/// The logs of the positive and of the negative part of `sum`, if each term has a known sign and at
/// least two can overflow or underflow.
fn split_by_sign(sum: &Expr, facts: &Assumptions) -> Option<[Expr; 2]> {
    let is_extreme = |term: &&Expr| {
        term.factors().iter().any(|f| is_exponential(f) && (f.args()[f.args().len() - 1]).has_parameter())
    };
    if sum.terms().iter().filter(is_extreme).count() < 2 {
        return None;
    }
    let (negative, positive) = sum.split_terms(Expr::has_minus_sign);
    let parts = [positive, -negative];
    let is_signed =
        |part: &Expr| !part.is_zero() && part.terms().iter().all(|term| facts.is_nonnegative(term));
    parts.iter().all(is_signed).then(|| parts.map(|part| rewrite_logs(&part.log(), facts)))
}
