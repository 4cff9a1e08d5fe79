//! The directed rewriter: applies rules from the outside in, until none applies.

use super::{Assumptions, Expr, Head, Map, Phase, Rule, Set};
use crate::math::Func;

/// Rewriting stops after this many rule applications. The result is equivalent but may not be in normal form.
const MAX_APPLICATION_COUNT: usize = 5_000;

pub struct Rewritten {
    pub expr: Expr,
    /// The comparisons that the rules relied on.
    pub proved: Set<Expr>,
}

/// Applies the rules of `phases` to `expr` until none matches. Earlier phases take precedence.
pub fn apply_rules(expr: &Expr, phases: &[Phase], assumptions: &Assumptions) -> Expr {
    let rules: Vec<&Rule> = phases.iter().flat_map(|phase| phase.list_rules()).collect();
    rewrite_with_rules(expr, &rules, assumptions).expr
}

pub fn rewrite_with_rules(expr: &Expr, rules: &[&Rule], assumptions: &Assumptions) -> Rewritten {
    let mut rewriter = Rewriter { rules, proved: Set::default(), application_count: 0 };
    let expr = rewriter.rewrite_subtree(expr, assumptions, &mut Map::default());
    Rewritten { expr, proved: rewriter.proved }
}

impl Rule {
    /// Returns the result of the first form that matches at the root of `expr`.
    pub(super) fn try_rewrite(&self, expr: &Expr, assumptions: &Assumptions) -> Option<(Expr, Vec<Expr>)> {
        // A definition is inlined only by rules that eliminate its outermost function.
        let inlines_definitions = self.phase == Phase::Recognise || self.name == "log-of-exp";
        self.forms.iter().find_map(|form| form.try_rewrite(expr, assumptions, inlines_definitions))
    }
}

struct Rewriter<'a> {
    rules: &'a [&'a Rule],
    proved: Set<Expr>,
    application_count: usize,
}

impl Rewriter<'_> {
    fn rewrite_subtree(
        &mut self,
        expr: &Expr,
        assumptions: &Assumptions,
        cache: &mut Map<Expr, Expr>,
    ) -> Expr {
        if expr.visible_args().is_empty() || self.application_count >= MAX_APPLICATION_COUNT {
            return expr.clone();
        }
        if let Some(cached) = cache.get(expr) {
            return cached.clone();
        }
        let mut current = expr.clone();
        while self.application_count < MAX_APPLICATION_COUNT {
            if let Some((next, proved)) =
                self.rules.iter().find_map(|rule| rule.try_rewrite(&current, assumptions))
            {
                self.application_count += 1;
                self.proved.extend(proved);
                current = next;
                continue;
            }
            let next = match current.parts() {
                (Head::Call(Func::If), [test, then, otherwise]) => current.with_args(vec![
                    self.rewrite_subtree(test, assumptions, cache),
                    self.rewrite_subtree(then, &assumptions.with_condition(test), &mut Map::default()),
                    self.rewrite_subtree(
                        otherwise,
                        &assumptions.with_condition(&test.negate_condition()),
                        &mut Map::default(),
                    ),
                ]),
                _ => current.map_args(|arg| self.rewrite_subtree(arg, assumptions, cache)),
            };
            if next == current {
                break;
            }
            current = next;
        }
        cache.insert(expr.clone(), current.clone());
        cache.insert(current.clone(), current.clone());
        current
    }
}
