//! Matches the left side of a rule against an expression, modulo the order of sums and products.
//!
//! In a sum or product, each variable but the last binds one argument and the last binds the rest. At the
//! root of a pattern, unmatched arguments are kept beside the result. `-z` matches anything, and `sum`
//! matches a sum over rows or over entries.

use num_traits::One;

use super::{Assumptions, Condition, Expr, Form, Head, Predicate, ReductionDomain, Role};
use crate::math::Func;

#[derive(Clone, Default)]
pub(super) struct Bindings {
    variables: Vec<(Expr, Expr)>,
    over: Option<ReductionDomain>,
    /// The unmatched arguments at the root.
    rest: Vec<Expr>,
}

type Continuation<'a> = &'a mut dyn FnMut(&Bindings) -> bool;

fn is_variable(pattern: &Expr) -> bool {
    pattern.as_symbol().is_some_and(|symbol| symbol.role == Role::Pattern)
}

fn is_optional(pattern: &Expr) -> bool {
    is_variable(pattern) && pattern.name().is_some_and(|name| matches!(&**name, "c" | "d"))
}

impl Bindings {
    pub fn from_pairs(pairs: impl IntoIterator<Item = (Expr, Expr)>) -> Bindings {
        Bindings { variables: pairs.into_iter().collect(), ..Bindings::default() }
    }

    fn get_value(&self, variable: &Expr) -> Option<&Expr> {
        self.variables.iter().find(|(candidate, _)| candidate == variable).map(|(_, value)| value)
    }

    /// Instantiates `pattern` with the bound values.
    pub fn instantiate(&self, pattern: &Expr, assumptions: &Assumptions) -> Option<Expr> {
        if is_variable(pattern) {
            let rows = (self.over == Some(ReductionDomain::Rows)).then_some(&assumptions.row_count);
            return self.get_value(pattern).or(rows).cloned();
        }
        let args = pattern
            .args()
            .iter()
            .map(|arg| self.instantiate(arg, assumptions))
            .collect::<Option<Vec<_>>>()?;
        Some(match (pattern.head(), &args[..]) {
            (_, []) => pattern.clone(),
            (Head::Mul, [sign, inner]) if sign.as_integer() == Some(-1) => -inner,
            (Head::Reduce(how, _), [body]) => body.to_reduction(*how, self.over.clone()?),
            (head, _) => Expr::from_parts(head.clone(), args),
        })
    }

    /// Whether `condition` holds. A comparison that is checked is appended to `proved`.
    pub fn check_condition(
        &self,
        condition: &Condition,
        assumptions: &Assumptions,
        proved: &mut Vec<Expr>,
    ) -> bool {
        let (Condition::Holds(pattern) | Condition::Is(_, pattern)) = condition;
        let Some(expr) = self.instantiate(pattern, assumptions) else { return false };
        let Condition::Is(predicate, _) = condition else {
            proved.extend(expr.is_condition().then(|| expr.clone()));
            return assumptions.can_prove(&expr);
        };
        match predicate {
            Predicate::Number => expr.as_number().is_some(),
            Predicate::Even => expr.as_integer().is_some_and(|k| k % 2 == 0),
            Predicate::Uneven => expr.as_number().is_some() && expr.as_integer().is_none_or(|k| k % 2 != 0),
            Predicate::Binary => assumptions.is_binary(&expr),
            Predicate::Test => expr.is_condition(),
            Predicate::Symbol => expr.as_symbol().is_some(),
            Predicate::Varies => expr.any_subterm(&|subexpr| subexpr.as_symbol().is_some()),
            Predicate::Fitted => expr.has_parameter(),
            Predicate::Fixed => match &self.over {
                Some(ReductionDomain::Entries { index, .. }) => !expr.has_index(index),
                _ => !expr.varies_by_row(),
            },
            Predicate::Minus => expr.terms().iter().all(Expr::has_minus_sign),
            Predicate::Finite => !expr.contains(&Expr::zero().log()),
            Predicate::Extreme => is_extreme(&expr),
        }
    }
}

fn is_extreme(expr: &Expr) -> bool {
    use Func::*;
    match expr.resolve_definition().parts() {
        (Head::Mul, factors) => factors.iter().any(is_extreme),
        (Head::Pow, [base, power]) => power.as_number().is_none() || is_extreme(base),
        (Head::Call(If), [_, branches @ ..]) => branches.iter().any(is_extreme),
        (Head::Call(func), _) => {
            matches!(func, Exp | Phi | Erfc | NormalPdf | Sigmoid | Gamma | Gammainc | Betainc | Besseli)
        }
        _ => false,
    }
}

impl Form {
    /// Returns the rewritten `expr` and the comparisons that were proved. With `inlines_definitions`, the
    /// pattern may match the body of a definition.
    pub(super) fn try_rewrite(
        &self,
        expr: &Expr,
        assumptions: &Assumptions,
        inlines_definitions: bool,
    ) -> Option<(Expr, Vec<Expr>)> {
        let has_rest = matches!(self.left.head(), Head::Add | Head::Mul);
        if self.left.head() != expr.head() && !matches!(self.left.head(), Head::Reduce(..) | Head::Pow) {
            return None;
        }
        let mut rewritten = None;
        let on_match = &mut |bindings: &Bindings| {
            let mut proved = Vec::new();
            if self
                .conditions
                .iter()
                .all(|condition| bindings.check_condition(condition, assumptions, &mut proved))
            {
                let result = bindings.instantiate(&self.right, assumptions).map(|right| match has_rest {
                    true => Expr::from_parts(
                        expr.head().clone(),
                        bindings.rest.iter().cloned().chain([right]).collect(),
                    ),
                    false => right,
                });
                rewritten = result.filter(|result| result != expr).map(|result| (result, proved));
            }
            rewritten.is_some()
        };
        let matcher = Matcher { inlines_definitions };
        match has_rest {
            true => matcher.match_unordered(&self.left, expr, true, &Bindings::default(), on_match),
            false => {
                !expr.is_definition() && matcher.match_expr(&self.left, expr, &Bindings::default(), on_match)
            }
        };
        rewritten
    }
}

#[derive(Clone, Copy)]
struct Matcher {
    inlines_definitions: bool,
}

impl Matcher {
    fn match_expr(self, pattern: &Expr, expr: &Expr, bindings: &Bindings, on_match: Continuation) -> bool {
        if is_variable(pattern) {
            let Some(value) = bindings.get_value(pattern) else {
                let mut extended = bindings.clone();
                extended.variables.push((pattern.clone(), expr.clone()));
                return on_match(&extended);
            };
            return (value == expr || ((value.is_sum() || expr.is_sum()) && (value - expr).is_zero()))
                && on_match(bindings);
        }
        let subject = if self.inlines_definitions { expr.resolve_definition() } else { expr };
        match (pattern.parts(), subject.parts()) {
            ((_, []), _) => pattern == subject && on_match(bindings),
            ((Head::Mul, [first, ..]), _) if first.as_number().is_some() => {
                let (coefficient, rest) = pattern.split_coefficient();
                let scaled = if (-&coefficient).is_one() { -expr } else { expr / first };
                self.match_expr(&rest, &scaled, bindings, on_match)
            }
            ((Head::Add | Head::Mul, _), _) => {
                self.match_unordered(pattern, subject, false, bindings, on_match)
            }
            ((Head::Pow, [base, power]), (head, _)) if *head != Head::Pow && is_optional(power) => self
                .match_expr(base, expr, bindings, &mut |bindings| {
                    self.match_expr(power, &Expr::one(), bindings, on_match)
                }),
            ((Head::Reduce(reduction, _), [body]), (Head::Reduce(actual, over), [inner]))
                if reduction == actual =>
            {
                self.match_expr(
                    body,
                    inner,
                    &Bindings { over: Some(over.clone()), ..bindings.clone() },
                    on_match,
                )
            }
            ((head, patterns), (actual, args)) => {
                head == actual && self.match_sequence(patterns, args, bindings, on_match)
            }
        }
    }

    fn match_sequence(
        self,
        patterns: &[Expr],
        args: &[Expr],
        bindings: &Bindings,
        on_match: Continuation,
    ) -> bool {
        match (patterns, args) {
            ([pattern, patterns @ ..], [expr, args @ ..]) => {
                self.match_expr(pattern, expr, bindings, &mut |bindings| {
                    self.match_sequence(patterns, args, bindings, on_match)
                })
            }
            _ => on_match(bindings),
        }
    }

    fn match_unordered(
        self,
        pattern: &Expr,
        expr: &Expr,
        has_rest: bool,
        bindings: &Bindings,
        on_match: Continuation,
    ) -> bool {
        let args = if pattern.is_sum() { expr.terms() } else { expr.factors() };
        if args.len() < pattern.args().iter().filter(|pattern| !is_optional(pattern)).count() {
            return false;
        }
        let mut patterns: Vec<&Expr> = pattern.args().iter().collect();
        patterns.sort_by_key(|pattern| is_variable(pattern));
        ArgumentAssigner { matcher: self, head: pattern.head(), has_rest }
            .assign_arguments(&patterns, args, bindings, on_match)
    }
}

/// Assigns the arguments of one sum or product to subpatterns.
struct ArgumentAssigner<'a> {
    matcher: Matcher,
    head: &'a Head,
    has_rest: bool,
}

impl ArgumentAssigner<'_> {
    fn assign_arguments(
        &self,
        patterns: &[&Expr],
        args: &[Expr],
        bindings: &Bindings,
        on_match: Continuation,
    ) -> bool {
        let [pattern, patterns @ ..] = patterns else {
            return args.is_empty() && on_match(bindings)
                || !args.is_empty()
                    && self.has_rest
                    && on_match(&Bindings { rest: args.to_vec(), ..bindings.clone() });
        };
        let value = bindings.get_value(pattern);
        if is_variable(pattern) && patterns.is_empty() && (value.is_none() || !self.has_rest) {
            let remaining = Expr::from_parts(self.head.clone(), args.to_vec());
            return (!args.is_empty() || is_optional(pattern))
                && self.matcher.match_expr(pattern, &remaining, bindings, on_match);
        }
        if let Some(value) = value.filter(|value| value.head() == self.head) {
            let rest: Vec<Expr> = args.iter().filter(|arg| !value.args().contains(arg)).cloned().collect();
            return rest.len() + value.args().len() == args.len()
                && self.assign_arguments(patterns, &rest, bindings, on_match);
        }
        (0..args.len()).any(|index| {
            self.matcher.match_expr(pattern, &args[index], bindings, &mut |bindings| {
                self.assign_arguments(
                    patterns,
                    &[&args[..index], &args[index + 1..]].concat(),
                    bindings,
                    on_match,
                )
            })
        })
    }
}
