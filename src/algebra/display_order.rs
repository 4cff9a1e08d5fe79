//! Normalises signs and the order of terms and factors for printing. The value is unchanged.

use super::{Assumptions, Expr, Head, Role};
use crate::math::Func;

/// Orients each difference conventionally, as in `1 − p` and `y − μ`. A difference with no conventional
/// orientation absorbs a leading minus sign.
pub fn normalize_signs(expr: &Expr, assumptions: &Assumptions) -> Expr {
    let is_unbounded_nonnegative = |expr: &Expr| {
        assumptions.is_nonnegative(expr) && assumptions.compute_range(expr).upper.value.is_infinite()
    };
    // 1 for the conventional orientation of a sum, −1 for the opposite, and 0 if there is no convention.
    let get_orientation = |sum: &Expr| {
        let observed: Vec<&Expr> =
            sum.args().iter().filter(|term| term.varies_by_row() && !term.has_parameter()).collect();
        match assumptions.compute_range(sum) {
            range if range.is_nonnegative() => 1,
            range if range.is_nonpositive() => -1,
            _ if observed.len() == 1 && sum.has_parameter() => 1 - 2 * i8::from(observed[0].has_minus_sign()),
            _ if sum.args().iter().all(Expr::has_minus_sign) => -1,
            // a − 1, for an unbounded nonnegative `a`.
            _ if let [a, b] = sum.args()
                && let Some(number) = [a, b].into_iter().find(|term| term.as_number().is_some())
                && (sum - number).split_coefficient().1.as_symbol().is_some()
                && is_unbounded_nonnegative(&(sum - number).split_coefficient().1) =>
            {
                1 - 2 * i8::from((sum - number).has_minus_sign())
            }
            _ => 0,
        }
    };
    /// Negates the first factor that is a sum and satisfies `predicate`, also inside a sum over rows.
    fn negate_first_sum(expr: &Expr, predicate: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
        expr.factors().iter().find_map(|factor| {
            let opposite = match factor.parts() {
                (Head::Add, _) if predicate(factor) => -factor,
                (Head::Pow, [below, power]) if power.as_integer() == Some(-1) => {
                    negate_first_sum(below, predicate)?.recip()
                }
                _ => negate_first_sum(factor.as_row_sum()?, predicate)?.sum_over_rows(),
            };
            Some(Expr::from_factors(
                expr.factors()
                    .iter()
                    .map(|other| if other == factor { opposite.clone() } else { other.clone() }),
            ))
        })
    }
    expr.transform_bottom_up(&mut |mut subexpr| {
        if let (Head::Pow, [sum, power]) = subexpr.parts()
            && sum.is_sum()
            && power.as_integer().is_some_and(|k| k % 2 == 0)
            && get_orientation(sum) < 0
        {
            return (-sum).pow(power);
        }
        if *subexpr.head() != Head::Mul {
            return subexpr;
        }
        for _ in 0..subexpr.args().len() {
            let Some(negated) = negate_first_sum(&subexpr, &|sum| get_orientation(sum) < 0) else { break };
            subexpr = Expr::from_integer(-1) * negated;
        }
        let is_free = |sum: &Expr| get_orientation(sum) == 0 && sum.args().iter().any(Expr::has_minus_sign);
        negate_first_sum(&subexpr, &is_free)
            .filter(|_| subexpr.has_minus_sign())
            .map_or(subexpr, |negated| Expr::from_integer(-1) * negated)
    })
}

/// Sorts factors into their conventional order, and moves a positive term to the front of each sum. The
/// outermost sum keeps its order, so that it can be compared between steps.
pub fn normalize_display_order(expr: &Expr) -> Expr {
    fn visit_node(expr: &Expr, is_outermost: bool) -> Expr {
        if expr.visible_args().is_empty() {
            return expr.clone();
        }
        let is_body_outermost = is_outermost && matches!(expr.head(), Head::Reduce(..));
        let mut args: Vec<Expr> = expr.args().iter().map(|arg| visit_node(arg, is_body_outermost)).collect();
        match expr.head() {
            Head::Mul => {
                // A subscripted factor comes last, except as the weight of a log: y[k]·log p[k].
                let has_log =
                    args.len() == 2 && args.iter().any(|factor| factor.as_call(Func::Log).is_some());
                args.sort_by_key(|factor| {
                    if has_log && get_display_rank(factor) == 9 { 5 } else { get_display_rank(factor) }
                });
                let is_entry = |factor: &Expr| get_display_rank(factor) == 9 && factor.as_symbol().is_some();
                args.chunk_by_mut(|a, b| is_entry(a) && is_entry(b)).for_each(|entries| {
                    entries.sort_by_key(|expr| expr.args().last().map(|index| index.head().clone()))
                });
                // p immediately precedes 1 − p.
                let complement = |sum: &Expr| {
                    (sum.args().len() == 2 && sum.args().iter().any(Expr::is_one)).then(|| Expr::one() - sum)
                };
                let pair = args.iter().filter(|factor| factor.is_sum()).find_map(|sum| {
                    Some((
                        sum.clone(),
                        complement(sum).and_then(|p| args.iter().position(|factor| *factor == p))?,
                    ))
                });
                if let Some((sum, index)) = pair {
                    let probability = args.remove(index);
                    args.insert(args.iter().position(|factor| *factor == sum).unwrap_or(0), probability);
                }
            }
            Head::Add if !is_outermost || args.len() == 2 && args[0].as_number().is_some() => {
                let first_positive = args.iter().position(|term| !term.has_minus_sign()).unwrap_or(0);
                args[..=first_positive].rotate_right(1);
            }
            _ => {}
        }
        Expr::new_unnormalized(expr.head().clone(), args)
    }
    visit_node(expr, true)
}

fn get_display_rank(factor: &Expr) -> u8 {
    let base = match factor.parts() {
        (Head::Pow, [base, power]) if power.as_number().is_some() => base,
        (Head::Pow, _) => return 7,
        _ => factor,
    };
    let per_row = 2 * u8::from(base.varies_by_row());
    match base.parts() {
        (Head::Number(_), _) if base == factor => 0,
        (Head::Number(_) | Head::Pi, _) => 1,
        (Head::Symbol(symbol), _) if symbol.role == Role::RowCount => 2,
        (Head::Symbol(_), [_, ..]) if base.varies_by_row() => 9,
        (Head::Symbol(_) | Head::Definition(_), _) => 3 + per_row,
        (Head::Add, _) => 4 + per_row,
        (Head::Call(_), _) if base.is_condition() => 5,
        (Head::Diff, _) => 10,
        (Head::Reduce(..), _) => 11,
        _ => 8,
    }
}
