//! Introduces definitions for standardised values, repeated subexpressions and mixture responsibilities.

use super::Line;
use super::context::{DerivationContext, Mixture};
use super::statement::build_definition_line;
use crate::algebra::compute_display_cost;
use crate::algebra::{Expr, Head, Map};
use crate::math::Func;

/// Limits on the definitions that are introduced, which keep the derivation short.
const MAX_DEFINITION_COUNT: usize = 4;
const MIN_DEFINITION_COST: usize = 14;
const MIN_COST_REDUCTION: usize = 80;
const MAX_COMPONENT_COUNT: usize = 6;
/// A larger formula is not searched for repeats, since the search visits its whole tree.
const MAX_SEARCHED_SIZE: usize = 2_000;

fn mixes_data_and_parameters(expr: &Expr) -> bool {
    expr.varies_by_row() && expr.has_parameter()
}

impl DerivationContext<'_> {
    /// Replaces standardised values and repeated subexpressions in `expr` by definitions. Returns the result
    /// and the lines that state the definitions.
    pub fn define_subexpressions(&mut self, expr: &Expr) -> (Expr, Vec<Line>) {
        let (mut expr, mut lines) = (expr.clone(), Vec::new());
        while let Some((residual, scale)) =
            self.find_standardized_residual(&expr).filter(|_| lines.len() < MAX_DEFINITION_COUNT)
        {
            let standardized = self.add_definition("z u v", &(&residual / &scale));
            let opposite = -&residual;
            expr = expr.replace_visible(&mut |subexpr| match subexpr {
                _ if *subexpr == residual => Some(&standardized * &scale),
                _ => (*subexpr == opposite).then(|| -(&standardized * &scale)),
            });
            lines.push(build_definition_line(&standardized, "The standardised value"));
        }
        let is_candidate = |subexpr: &Expr, _| match subexpr.head() {
            Head::Add => {
                compute_display_cost(subexpr) >= MIN_DEFINITION_COST
                    && !subexpr.args().iter().any(|term| !term.has_parameter() && term.varies_by_row())
            }
            Head::Call(func) => {
                !func.is_test() && *func != Func::Log && compute_display_cost(subexpr) >= MIN_DEFINITION_COST
            }
            _ => false,
        };
        while let Some(sum) = find_most_repeated(std::slice::from_ref(&expr), &is_candidate)
            .filter(|_| lines.len() < MAX_DEFINITION_COUNT)
        {
            let name = self.add_definition("u v w", &sum);
            expr = expr.replace_visible(&mut |subexpr| (*subexpr == sum).then(|| name.clone()));
            lines.push(build_definition_line(&name, ""));
        }
        for total in expr
            .list_visible_subterms()
            .iter()
            .filter_map(|subexpr| subexpr.as_call(Func::Log))
            .map(|args| &args[0])
        {
            if self.is_mixture(total.resolve_definition()) {
                lines.extend(self.define_responsibilities(total));
            }
        }
        (expr, lines)
    }

    /// Finds a residual and the scale that divides it, inside the argument of a function.
    fn find_standardized_residual(&self, expr: &Expr) -> Option<(Expr, Expr)> {
        let is_function = |subexpr: &&Expr| match subexpr.parts() {
            (Head::Pow, [_, power]) => power.as_number().is_none(),
            (head, _) => matches!(head, Head::Call(func) if !func.is_test() && *func != Func::If),
        };
        let parts = expr.list_visible_subterms();
        let mut nested_parts = parts.iter().filter(is_function).flat_map(Expr::list_visible_subterms);
        nested_parts.find_map(|product| {
            let powers: Vec<(Expr, Expr)> = product.factors().iter().map(Expr::split_power).collect();
            let is_residual = |sum: &Expr| {
                sum.is_sum()
                    && mixes_data_and_parameters(sum)
                    && sum.args().iter().any(|term| term.varies_by_row() && !term.has_parameter())
            };
            let (residual, power) = powers
                .iter()
                .find(|(base, power)| is_residual(base) && matches!(power.as_integer(), Some(1 | 2)))?;
            let is_scale = |expr: &Expr| {
                expr.name().is_some() && expr.has_parameter() && self.assumptions.is_positive(expr)
            };
            let (scale, _) = powers.iter().find(|(base, other)| is_scale(base) && *other == -power)?;
            let is_data_positive = residual
                .args()
                .iter()
                .any(|term| term.varies_by_row() && !term.has_parameter() && !term.has_minus_sign());
            Some((if is_data_positive { residual.clone() } else { -residual }, scale.clone()))
        })
    }

    fn is_mixture(&self, total: &Expr) -> bool {
        let is_density = |factor: &Expr| {
            let factors = factor.resolve_definition().factors();
            mixes_data_and_parameters(factor)
                && factors.iter().any(|factor| {
                    matches!(factor.head(), Head::Call(Func::Exp | Func::If) | Head::Pow)
                        && factor.split_power().1.as_integer() != Some(2)
                })
        };
        let is_weighted = |term: &Expr| {
            term.factors().iter().filter(|factor| factor.has_parameter()).count() > 1
                && term.factors().iter().any(is_density)
        };
        (2..=MAX_COMPONENT_COUNT).contains(&total.terms().len())
            && total.terms().iter().all(|term| term.has_parameter() && self.assumptions.is_nonnegative(term))
            && total.terms().iter().any(is_weighted)
    }

    fn define_responsibilities(&mut self, total: &Expr) -> Vec<Line> {
        let parts = total.resolve_definition().terms();
        let (responsibilities, reason) = match parts {
            [first, _] => {
                let responsibility = self.add_definition("r s u", &(first / total));
                (
                    vec![responsibility.clone(), Expr::one() - responsibility],
                    "The first part's share of the row: its responsibility",
                )
            }
            _ => {
                let responsibilities = parts.iter().zip(1..).map(|(subexpr, number)| {
                    self.add_definition(&format!("r{number} s{number}"), &(subexpr / total))
                });
                (responsibilities.collect(), "This part's share of the row: its responsibility")
            }
        };
        let lines = responsibilities
            .iter()
            .filter(|responsibility| responsibility.is_definition())
            .map(|responsibility| build_definition_line(responsibility, reason))
            .collect();
        responsibilities.iter().for_each(|responsibility| {
            self.assumptions.assume_within(responsibility, crate::algebra::Interval::closed(0.0, 1.0))
        });
        self.mixtures.push(Mixture { total: total.clone(), responsibilities });
        lines
    }

    /// Defines a name for one large subexpression that is repeated in `formulas`, if there is one.
    pub fn define_repeated_subexpression(&mut self, formulas: &mut [Expr]) -> Option<Line> {
        let subexpr = find_most_repeated(formulas, &|subexpr, count| {
            (count - 1) * compute_display_cost(subexpr) >= MIN_COST_REDUCTION
                && compute_display_cost(subexpr) >= MIN_DEFINITION_COST
                && matches!(subexpr.head(), Head::Add | Head::Call(_))
                && !subexpr.is_condition()
                && subexpr.free_indices().is_empty()
        })?;
        let name = self.add_definition("u v w A B C", &subexpr);
        for formula in formulas {
            *formula = formula.replace_visible(&mut |expr| (*expr == subexpr).then(|| name.clone()));
        }
        Some(build_definition_line(&name, ""))
    }
}

/// Returns the repeated subexpression, among those that satisfy `predicate` and depend on both the row and a
/// parameter, whose replacement reduces the display cost most.
fn find_most_repeated(formulas: &[Expr], predicate: &dyn Fn(&Expr, usize) -> bool) -> Option<Expr> {
    let mut counts: Map<&Expr, usize> = Map::default();
    let mut pending: Vec<&Expr> =
        formulas.iter().filter(|expr| expr.node_count() < MAX_SEARCHED_SIZE).collect();
    while let Some(subexpr) = pending.pop() {
        *counts.entry(subexpr).or_default() += 1;
        pending.extend(subexpr.visible_args());
    }
    let candidates = counts.into_iter().filter(|(subexpr, count)| {
        *count > 1 && mixes_data_and_parameters(subexpr) && predicate(subexpr, *count)
    });
    candidates
        .max_by_key(|(subexpr, count)| {
            (count - 1) * compute_display_cost(subexpr) * if subexpr.is_sum() { 1 } else { 2 }
        })
        .map(|(subexpr, _)| subexpr.clone())
}
