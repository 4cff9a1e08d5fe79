//! Logarithms with a large coefficient, whose argument is then near 1.

use super::terms::{
    build_if_below, collect_logarithms, contains_terms, expand_terms, exponentiate_terms, group_logarithms,
    is_logarithm, protect, rewrite_logs, split_factor,
};
use crate::algebra::{Assumptions, Expr, Head};
use crate::math::Func;

/// `sum` with c·log(p + q) − c·log p as c·log(1 + q/p), where c has a parameter.
pub fn cancel_log_terms(sum: &Expr, facts: &Assumptions) -> Expr {
    let is_log_of_sum = |expr: &Expr| match expr.parts() {
        (Head::Call(Func::Log), [argument]) => argument.terms().len() == 2,
        (head, _) => matches!(head, Head::Call(Func::LogAddExp | Func::Softplus | Func::Log1p)),
    };
    let has_large_coefficient = |term: &Expr| {
        term.factors().iter().filter(|factor| factor.has_parameter()).count() > 1
            && term.any_subterm(&is_log_of_sum)
    };
    if !sum.terms().iter().any(has_large_coefficient) {
        return sum.clone();
    }
    let (coefficients, rest) = group_logarithms(sum);
    let mut result = None;
    for (log, coefficient) in coefficients.iter().filter(|(log, _)| is_log_of_sum(log)) {
        let growing_part = expand_terms(coefficient).split_terms(Expr::has_parameter).0;
        let get_grouped =
            || Expr::from_terms(coefficients.iter().map(|(log, coefficient)| coefficient * log)) + &rest;
        let current = result.clone().unwrap_or_else(get_grouped);
        let expanded = expand_terms(&current);
        let mut splits = split_log_of_sum(log, facts).into_iter();
        if let Some((leading, correction)) =
            splits.find(|(leading, _)| contains_terms(&expanded, &-(&growing_part * leading)))
        {
            // The terms that cancel are multiplied out, whether or not they are logarithms.
            let cancelling = expand_terms(&-(coefficient * &leading));
            let overlaps =
                |term: &Expr| expand_terms(term).terms().iter().any(|t| cancelling.terms().contains(t));
            let (related, unrelated) = (current - coefficient * log).split_terms(overlaps);
            result = Some(expand_terms(&related) - cancelling + unrelated + coefficient * correction);
        }
    }
    result.map_or_else(|| sum.clone(), |result| collect_logarithms(&result))
}

/// Each way to write log(p + q) as the pair log p and log(1 + q/p).
fn split_log_of_sum(log: &Expr, facts: &Assumptions) -> Vec<(Expr, Expr)> {
    let by_logs = |a: &Expr, b: &Expr| (a.clone(), (b - a).apply_unary(Func::Softplus));
    let by_terms = |p: &Expr, q: &Expr| {
        let [leading, correction] =
            [p.clone(), Expr::one() + q / p].map(|expr| rewrite_logs(&expr.log(), facts));
        facts.is_positive(p).then_some((leading, correction))
    };
    match log.parts() {
        (Head::Call(Func::LogAddExp), [a, b]) => vec![by_logs(a, b), by_logs(b, a)],
        (Head::Call(Func::Softplus), [z]) => vec![by_logs(z, &Expr::zero())],
        (Head::Call(Func::Log1p), [p]) => by_terms(p, &Expr::one()).into_iter().collect(),
        (Head::Call(Func::Log), [sum]) if let [p, q] = sum.terms() => {
            by_terms(p, q).into_iter().chain(by_terms(q, p)).collect()
        }
        _ => vec![],
    }
}

/// `expr` with each log(1 + a·u)/a, for a parameter a, in a form that is smooth at a = 0.
pub fn remove_singularities(expr: &Expr) -> Expr {
    expr.transform_bottom_up(&mut |part| rewrite_product(&part).unwrap_or(part))
}

fn rewrite_product(product: &Expr) -> Option<Expr> {
    let (log, coefficient) = split_factor(product, is_logarithm).filter(|(_, rest)| rest.has_parameter())?;
    let z = match log.parts() {
        (Head::Call(Func::Log1p), [z]) => z.clone(),
        (Head::Call(Func::Softplus), [log_z]) => exponentiate_terms(log_z),
        _ => return None,
    };
    let is_singular = |term: &Expr| {
        let mut parameters =
            z.factors().iter().filter(|factor| factor.as_symbol().is_some() && factor.has_parameter());
        parameters.any(|parameter| term.factors().contains(&parameter.recip()))
    };
    let (singular, regular) = expand_terms(&coefficient).split_terms(is_singular);
    let smooth = || {
        singular.scale_terms(&z) * Expr::zero().apply_binary(Func::Log1pRel, &z)
            + regular * z.apply_unary(Func::Log1p)
    };
    (!singular.is_zero()).then(|| protect(&build_if_below(&z, &Expr::one(), &smooth(), product)))
}
