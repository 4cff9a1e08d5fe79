//! Moves factors into and out of sums over rows, by the rules in `rules/sums.rules`.

use crate::algebra::compute_display_cost;
use crate::algebra::{
    Assumptions, CostFunction, Expr, Head, Map, Phase, apply_rules, collect_common_factors, distribute_sums,
    expand_products, extract_row_term, is_identity, rewrite_with_rules,
};
use crate::math::Func;

/// Moves the row-independent factors out of each sum.
pub fn hoist_constants(expr: &Expr, assumptions: &Assumptions) -> Expr {
    let signed = expr.transform_bottom_up(&mut |subexpr| match subexpr.as_row_sum() {
        Some(body) if body.is_sum() && body.args().iter().all(Expr::has_minus_sign) => {
            -(-body).sum_over_rows()
        }
        _ => subexpr,
    });
    rewrite_with_rules(
        &signed,
        &[Phase::Sums.get_rule("constant-term"), Phase::Sums.get_rule("constant-factor")],
        assumptions,
    )
    .expr
}

/// Returns the sum of `body` over rows, split into sums of the data alone. Terms that mix parameters and data
/// stay in one sum.
pub fn split_sum(body: &Expr, assumptions: &Assumptions) -> Expr {
    // Maps each per-row factor to its coefficients. The key `None` collects the terms that mix parameters and
    // data.
    let mut groups: Map<Option<Expr>, Vec<Expr>> = Map::default();
    for term in body.terms() {
        match term.split_factors(Expr::varies_by_row) {
            (varying, _) if varying.is_one() => {
                groups.entry(Some(term.clone())).or_default().push(assumptions.row_count.clone())
            }
            (varying, _) if varying.has_parameter() => groups.entry(None).or_default().push(term.clone()),
            (varying, fixed) => groups.entry(Some(varying.sum_over_rows())).or_default().push(fixed),
        }
    }
    Expr::from_terms(groups.into_iter().map(|(factor, terms)| match factor {
        Some(factor) => Expr::from_terms(terms) * factor,
        None => hoist_constants(&Expr::from_terms(terms).sum_over_rows(), assumptions),
    }))
}

pub fn has_row_sum(expr: &Expr) -> bool {
    expr.any_subterm(&|subexpr| subexpr.as_row_sum().is_some())
}

/// Moves the factors that satisfy `predicate` out of every sum over rows. Returns `None` if one cannot be
/// separated.
pub fn hoist_factors(
    expr: &Expr,
    predicate: &dyn Fn(&Expr) -> bool,
    assumptions: &Assumptions,
) -> Option<Expr> {
    let mut failed = false;
    let hoisted = expr.transform_bottom_up(&mut |subexpr| {
        let Some(body) = subexpr.as_row_sum().filter(|body| !failed && predicate(body)) else {
            return subexpr;
        };
        let separated = separate_factors(body, predicate, assumptions);
        failed = !is_polynomial(&separated, predicate);
        let terms = if failed {
            separated
        } else {
            distribute_sums(&separated, &|expr| expr.varies_by_row() && predicate(expr), 4)
        };
        let terms = terms.terms().iter().map(|term| {
            let (varying, fixed) = term.split_factors(Expr::varies_by_row);
            failed |= predicate(&varying);
            fixed * if varying.is_one() { assumptions.row_count.clone() } else { varying.sum_over_rows() }
        });
        Expr::from_terms(terms.collect::<Vec<_>>())
    });
    (!failed).then_some(hoisted)
}

/// Expands `body` into a sum of products in which the subexpressions that satisfy `predicate` are separate
/// factors.
pub fn expand_row_term(body: &Expr, predicate: &dyn Fn(&Expr) -> bool, assumptions: &Assumptions) -> Expr {
    distribute_sums(
        &separate_factors(body, predicate, assumptions),
        &|expr| expr.varies_by_row() && predicate(expr),
        4,
    )
}

/// Whether per-row values and the subexpressions that satisfy `predicate` combine only through sums, products
/// and positive integer powers.
fn is_polynomial(expr: &Expr, predicate: &dyn Fn(&Expr) -> bool) -> bool {
    match expr.parts() {
        _ if !expr.varies_by_row() || !predicate(expr) => true,
        (Head::Add | Head::Mul, args) => args.iter().all(|arg| is_polynomial(arg, predicate)),
        (Head::Pow, [base, power]) => {
            power.as_integer().is_some_and(|power| power > 0) && is_polynomial(base, predicate)
        }
        _ => false,
    }
}

/// Expands the definitions, logs, powers and conditionals in `body` that satisfy `predicate`.
fn separate_factors(body: &Expr, predicate: &dyn Fn(&Expr) -> bool, assumptions: &Assumptions) -> Expr {
    let is_mixed = |expr: &Expr| expr.varies_by_row() && predicate(expr);
    let split_power = Phase::Sums.get_rule("split-power");
    split_into_cases(&body.inline_matching(&is_mixed)).transform_bottom_up(&mut |subexpr| match subexpr
        .parts()
    {
        _ if !is_mixed(&subexpr) => subexpr,
        (Head::Call(Func::Log), _) => apply_rules(&subexpr, &[Phase::Logs], assumptions),
        (Head::Call(Func::Exp), [power]) => {
            rewrite_with_rules(&distribute_sums(power, &is_mixed, 2).exp(), &[split_power], assumptions).expr
        }
        (Head::Pow, [_, power]) if power.as_integer().is_none() => {
            rewrite_with_rules(&subexpr, &[split_power], assumptions).expr
        }
        (Head::Call(Func::If), [test, then, otherwise]) if !test.has_parameter() => {
            test * then + test.negate_condition() * otherwise
        }
        _ => subexpr,
    })
}

/// If a test for one value of a column occurs in a denominator, splits `expr` into the cases where it holds
/// and fails.
fn split_into_cases(expr: &Expr) -> Expr {
    let mut denominator_parts = expr
        .list_visible_subterms()
        .into_iter()
        .flat_map(|subexpr| subexpr.as_quotient().denominator)
        .flat_map(|subexpr| subexpr.list_visible_subterms());
    let membership = denominator_parts.find_map(|test| {
        test.as_membership()
            .filter(|(subject, values)| values.len() == 1 && !subject.has_parameter())
            .map(|membership| (test, membership))
    });
    let Some((test, (subject, values))) = membership else { return expr.clone() };
    &test * expr.substitute(&subject, &values[0])
        + (Expr::one() - &test) * expr.substitute(&test, &Expr::zero())
}

/// Removes the terms that are free of the parameters, including those inside sums.
pub fn remove_constant_terms(expr: &Expr) -> Expr {
    match expr.parts() {
        _ if !expr.has_parameter() => Expr::zero(),
        (Head::Add | Head::Reduce(crate::algebra::Reduction::Sum, _), _) => {
            expr.map_args(remove_constant_terms)
        }
        (Head::Mul, _) => match expr.split_factors(Expr::has_parameter) {
            (varying, fixed) if varying.factors().len() == 1 => fixed * remove_constant_terms(&varying),
            _ => expr.clone(),
        },
        (Head::Call(Func::If), [test, then, otherwise]) if !test.has_parameter() => {
            expr.with_args(vec![test.clone(), remove_constant_terms(then), remove_constant_terms(otherwise)])
        }
        _ => expr.clone(),
    }
}

/// Merges the sums over rows and the multiples of `n` in `expr` into one sum, if that is shorter.
pub fn merge_row_sums(expr: &Expr, assumptions: &Assumptions) -> Expr {
    let is_summed = |term: &Expr| has_row_sum(term) || term.factors().contains(&assumptions.row_count);
    let (summed, rest) = expr.split_terms(is_summed);
    let merged = extract_row_term(&summed, assumptions).filter(|_| summed.is_sum()).map(|row| {
        let covers_all = row.any_subterm(&Expr::is_condition) && is_identity(&row, &Expr::one(), assumptions);
        let row = if covers_all {
            Expr::one()
        } else {
            collect_common_factors(&expand_products(&row), CostFunction::Display, 0)
        };
        hoist_constants(&row.sum_over_rows(), assumptions) + &rest
    });
    merged
        .filter(|merged| 10 * compute_display_cost(merged) < 8 * compute_display_cost(expr))
        .unwrap_or_else(|| expr.clone())
}
