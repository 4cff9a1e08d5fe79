//! Constructors and operations on sums that the stabilizing passes share.

use crate::algebra::{
    Assumptions, Expr, Head, Map, Phase, apply_rules, distribute_coefficients, distribute_sums,
};
use crate::math::Func;

/// `expr` as a definition, which the rules and the simplifier treat as a leaf.
pub fn protect(expr: &Expr) -> Expr {
    expr.to_definition("#stable")
}

pub fn build_negative_infinity() -> Expr {
    Expr::zero().log()
}

pub fn build_if(condition: &Expr, then: &Expr, otherwise: &Expr) -> Expr {
    Expr::new_call(Func::If, vec![condition.clone(), then.clone(), otherwise.clone()])
}

/// `then` where a < b, and `otherwise` elsewhere, as a branch that is neither a kink nor simplified.
pub fn build_if_below(a: &Expr, b: &Expr, then: &Expr, otherwise: &Expr) -> Expr {
    build_if(&a.apply_binary(Func::IsBelow, b), then, otherwise)
}

/// `expr` after all the rules for the compiled form.
pub fn rewrite_logs(expr: &Expr, facts: &Assumptions) -> Expr {
    distribute_coefficients(&apply_rules(
        &distribute_coefficients(expr),
        &[Phase::Logs, Phase::Stable, Phase::Cheap],
        facts,
    ))
}

/// `expr` with products of sums multiplied out. Powers of sums are kept.
pub fn expand_terms(expr: &Expr) -> Expr {
    distribute_sums(expr, &|_| true, 1)
}

/// Applies `rewrite_sum` to each visible sum that has a parameter, from the outside in.
pub fn rewrite_sums(expr: &Expr, rewrite_sum: &mut dyn FnMut(Expr) -> Expr) -> Expr {
    fn visit(expr: &Expr, rewrite_sum: &mut dyn FnMut(Expr) -> Expr, memo: &mut Map<Expr, Expr>) -> Expr {
        if !expr.has_parameter() {
            return expr.clone();
        } else if let Some(result) = memo.get(expr) {
            return result.clone();
        }
        let flat = if expr.is_sum() { distribute_coefficients(expr) } else { expr.clone() };
        let rewritten = if flat.is_sum() { rewrite_sum(flat.clone()) } else { flat.clone() };
        let result =
            if rewritten == flat { expr } else { &rewritten }.map_args(|arg| visit(arg, rewrite_sum, memo));
        memo.insert(expr.clone(), result.clone());
        result
    }
    visit(expr, rewrite_sum, &mut Map::default())
}

/// The first factor of `term` that satisfies `predicate`, and the product of the other factors.
pub fn split_factor(term: &Expr, predicate: impl Fn(&Expr) -> bool) -> Option<(Expr, Expr)> {
    let factor = term.factors().iter().find(|factor| predicate(factor))?;
    Some((factor.clone(), term.split_factors(|other| other != factor).0))
}

/// Whether the expanded `sum` contains every term of `part` that has a parameter, and there is one.
pub fn contains_terms(sum: &Expr, part: &Expr) -> bool {
    let required = expand_terms(part).split_terms(Expr::has_parameter).0;
    !required.is_zero() && required.terms().iter().all(|term| sum.terms().contains(term))
}

pub fn is_logarithm(expr: &Expr) -> bool {
    use Func::*;
    matches!(expr.head(), Head::Call(Log | Log1p | Log1mexp | Softplus | LogAddExp | LogPhi))
}

/// Each logarithm in `sum` with its total coefficient, and the sum of the other terms.
pub fn group_logarithms(sum: &Expr) -> (Map<Expr, Expr>, Expr) {
    let has_logarithm = |sum: &Expr| sum.terms().iter().flat_map(Expr::factors).any(is_logarithm);
    let (mut coefficients, mut rest) = (Map::<Expr, Expr>::default(), vec![]);
    for term in distribute_sums(sum, &has_logarithm, 1).terms() {
        match split_factor(term, is_logarithm) {
            Some((logarithm, coefficient)) => {
                let total = coefficients.entry(logarithm).or_insert_with(Expr::zero);
                *total = &*total + coefficient;
            }
            None => rest.push(term.clone()),
        }
    }
    for coefficient in coefficients.values_mut() {
        let expanded = expand_terms(coefficient);
        if expanded.node_count() < coefficient.node_count() {
            *coefficient = expanded;
        }
    }
    (coefficients, Expr::from_terms(rest))
}

/// `sum` with one term for each distinct logarithm, so that equal and opposite terms cancel exactly.
pub fn collect_logarithms(sum: &Expr) -> Expr {
    let (coefficients, rest) = group_logarithms(sum);
    Expr::from_terms(coefficients.iter().map(|(logarithm, coefficient)| coefficient * logarithm)) + rest
}

/// eˢᵘᵐ, with each logarithm in `sum` as a factor.
pub fn exponentiate_terms(sum: &Expr) -> Expr {
    let get_factor = |term: &Expr| {
        let (power, logarithm) = term.split_coefficient();
        let base = match logarithm.parts() {
            (Head::Call(Func::Log), [base]) => base.clone(),
            (Head::Call(Func::Log1p), [increment]) => Expr::one() + increment,
            _ => return None,
        };
        Some(base.pow(&Expr::from_number(power)))
    };
    let rest = sum.split_terms(|term| get_factor(term).is_none()).0;
    Expr::from_factors(sum.terms().iter().filter_map(get_factor)) * rest.exp()
}

/// `expr` with c·z − c·softplus(z) as −c·softplus(−z), which does not cancel for a large z.
pub fn merge_softplus_terms(expr: &Expr) -> Expr {
    rewrite_sums(expr, &mut |sum| {
        sum.terms().iter().fold(sum.clone(), |sum, term| {
            let Some((softplus, coefficient)) = split_factor(term, |f| f.as_call(Func::Softplus).is_some())
            else {
                return sum;
            };
            let z = &softplus.args()[0];
            let linear = distribute_coefficients(&(-&coefficient * z));
            match [term].into_iter().chain(linear.terms()).all(|term| sum.terms().contains(term)) {
                true => sum - term - &linear + coefficient * (-z).apply_unary(Func::Softplus),
                false => sum,
            }
        })
    })
}
