//! Extracts the support indicators from a likelihood. Where one fails the likelihood is 0, so it
//! becomes a condition of the fit, and the formula that is left is the one that a textbook derives.

use super::Model;
use super::requirements::{Origin, Requirement};
use super::resolver::Lowered;
use super::stable::is_data_interval;
use crate::algebra::{Assumptions, Expr, Head, Map, Reduction};
use crate::math::Func;
use crate::syntax::Span;

impl Model {
    /// A factor of the likelihood or the prior, with its conditions required and removed.
    pub(super) fn extract_support(&mut self, factor: &Expr, span: &Span) -> Lowered<Expr> {
        let mut extractor = SupportExtractor { formula: factor, model: self, span };
        let pruned = prune(factor, &extractor.model.facts);
        extractor.visit_factor(&pruned, &Expr::one())
    }
}

struct SupportExtractor<'a> {
    model: &'a mut Model,
    formula: &'a Expr,
    span: &'a Span,
}

fn is_comparison(expr: &Expr) -> bool {
    match expr.parts() {
        (Head::Call(Func::And), both) => both.iter().all(is_comparison),
        (head, _) => matches!(head, Head::Call(Func::Less | Func::LessEqual)),
    }
}

impl SupportExtractor<'_> {
    fn add_requirement(&mut self, test: Expr, origin: Origin) -> Lowered<()> {
        self.model.add_requirement(Requirement { test, origin, under: None, span: self.span.clone() })
    }

    /// Requires `test` in the rows where `guard` holds, and returns whether that was possible.
    fn require_in_guarded_rows(&mut self, test: &Expr, guard: &Expr) -> Lowered<bool> {
        if guard.is_one() && (!test.has_parameter() || is_comparison(test)) {
            return self.add_requirement(test.clone(), Origin::Support).map(|()| true);
        }
        if test.has_parameter() || guard.has_parameter() {
            return Ok(false);
        }
        // A time that is censored in the other rows cannot lie outside the support there either.
        let unguarded = match test.parts() {
            (Head::Call(Func::Less | Func::LessEqual), [low, value]) => {
                Some((value, low.apply_binary(Func::LessEqual, value)))
            }
            (Head::Call(Func::Equal), [value, floor]) if floor.as_call(Func::Floor).is_some() => {
                Some((value, test.clone()))
            }
            _ => None,
        };
        if let Some((value, test)) = unguarded.filter(|(value, _)| value.as_symbol().is_some()) {
            let is_tail = |args: &[Expr]| {
                args[2].is_one()
                    && args[0]
                        .as_call(Func::LessEqual)
                        .is_some_and(|sides| sides[1] == *value && !sides[0].has_parameter())
            };
            let is_same_edge = |args: &[Expr]| {
                args[0] == test || test.as_call(Func::Equal).is_some() && args[1].contains(&test.args()[1])
            };
            if self.formula.any_subterm(&|expr| {
                expr.as_call(Func::If).is_some_and(|args| is_tail(args) && is_same_edge(args))
            }) {
                self.add_requirement(test, Origin::Support)?;
            }
        }
        if !self.model.facts.with_condition(guard).can_prove(test) {
            self.model.check(
                &Expr::new_call(Func::If, vec![guard.clone(), test.clone(), Expr::one()]),
                test,
                None,
            );
        }
        Ok(true)
    }

    /// `expr` is a factor of the likelihood in the rows where `guard` holds.
    fn visit_factor(&mut self, expr: &Expr, guard: &Expr) -> Lowered<Expr> {
        let extend_guard =
            |test: Expr| if guard.is_one() { test } else { guard.apply_binary(Func::And, &test) };
        Ok(match expr.parts() {
            (Head::Mul | Head::Reduce(Reduction::Product, _), parts) => expr
                .with_args(parts.iter().map(|part| self.visit_factor(part, guard)).collect::<Lowered<_>>()?),
            (Head::Call(Func::If), [test, inside, zero])
                if zero.is_zero() && self.require_in_guarded_rows(test, guard)? =>
            {
                self.visit_factor(inside, guard)?
            }
            (Head::Call(Func::If), [test, zero, inside])
                if zero.is_zero() && self.require_in_guarded_rows(&test.negate_condition(), guard)? =>
            {
                self.visit_factor(inside, guard)?
            }
            (Head::Call(Func::If), [test, then, otherwise]) => {
                let then = self.visit_factor(then, &extend_guard(test.clone()))?;
                expr.with_args(vec![
                    test.clone(),
                    then,
                    self.visit_factor(otherwise, &extend_guard(test.negate_condition()))?,
                ])
            }
            _ if expr.is_condition() && self.require_in_guarded_rows(expr, guard)? => Expr::one(),
            (Head::Pow, [base, power]) => {
                let base = match !power.has_parameter() && self.model.facts.is_nonnegative(power) {
                    true if power.as_number().is_some() => self.visit_factor(base, guard)?,
                    true => self.visit_factor(
                        base,
                        &extend_guard(power.apply_binary(Func::NotEqual, &Expr::zero())),
                    )?,
                    false => base.clone(),
                };
                if power.as_integer().is_none() {
                    self.require_non_negative(&base, guard)?;
                }
                base.pow(power)
            }
            (Head::Call(Func::Exp), [terms]) => self.visit_term(terms, guard)?.exp(),
            (Head::Add | Head::Definition(_), _) if guard.is_one() => {
                self.require_shared(expr)?;
                expr.clone()
            }
            _ => expr.clone(),
        })
    }

    /// `expr` is a term of the log-likelihood.
    fn visit_term(&mut self, expr: &Expr, guard: &Expr) -> Lowered<Expr> {
        Ok(match expr.parts() {
            (Head::Add, terms) => {
                expr.with_args(terms.iter().map(|term| self.visit_term(term, guard)).collect::<Lowered<_>>()?)
            }
            (Head::Call(Func::Log), [inside]) => {
                let inside = self.visit_factor(inside, guard)?;
                self.require_non_negative(&inside, guard)?;
                inside.log()
            }
            (Head::Mul, _) => match &expr.split_factors(|factor| factor.as_call(Func::Log).is_some()) {
                (log, coefficient) if let Some([inside]) = log.as_call(Func::Log) => {
                    let power = self.visit_factor(&inside.pow(coefficient), guard)?;
                    if inside.any_subterm(&Expr::is_condition) {
                        power.log()
                    } else {
                        self.require_non_negative(inside, guard).map(|()| expr.clone())?
                    }
                }
                _ => expr.clone(),
            },
            _ => expr.clone(),
        })
    }

    /// A log, or a power that need not be an integer, is defined only where its argument is not negative.
    fn require_non_negative(&mut self, argument: &Expr, guard: &Expr) -> Lowered<()> {
        let is_plain = argument.has_parameter()
            && !argument.any_subterm(&Expr::is_condition)
            && argument.node_count() < 30;
        let is_density = argument.factors().iter().any(|factor| factor.as_call(Func::Exp).is_some());
        // An interval's probability is never negative, and as a constraint it would round to 0 in the tails.
        if !guard.is_one() || !is_plain || is_density || is_data_interval(argument, &self.model.facts) {
            return Ok(());
        }
        self.add_requirement(Expr::zero().apply_binary(Func::LessEqual, argument), Origin::Implied)
    }

    /// Requires each test without which every term of a mixture is 0.
    fn require_shared(&mut self, expr: &Expr) -> Lowered<()> {
        let opened = expr.inline_definitions();
        let parts = opened.list_subterms();
        let tests: Vec<&Expr> = parts.iter().filter(|part| part.is_condition()).take(40).collect();
        for test in tests.iter().filter(|test| !test.has_parameter() || is_comparison(test)) {
            let facts = &self.model.facts;
            let fails_too = |other: &Expr| {
                tests.contains(&other) && (other == *test || facts.with_condition(other).can_prove(test))
            };
            if opened.replace_subterms(&mut |part| fails_too(part).then(Expr::zero)).is_zero() {
                self.add_requirement((*test).clone(), Origin::Support)?;
            }
        }
        Ok(())
    }
}

/// `expr` with every test that the facts decide replaced by its value. Definitions keep their names.
pub fn prune(expr: &Expr, facts: &Assumptions) -> Expr {
    fn visit(
        expr: &Expr,
        local_facts: &Assumptions,
        global_facts: &Assumptions,
        memo: &mut Map<Expr, Expr>,
    ) -> Expr {
        if let Some(known) = memo.get(expr) {
            return known.clone();
        }
        let branch = |expr: &Expr, test: Expr| {
            visit(expr, &local_facts.with_condition(&test), global_facts, &mut Map::default())
        };
        let pruned = match expr.parts() {
            _ if expr.is_condition() && local_facts.can_prove(expr) => Expr::one(),
            _ if expr.is_condition() && local_facts.can_prove(&expr.negate_condition()) => Expr::zero(),
            (Head::Call(Func::Floor), [integer]) if local_facts.is_integer(integer) => integer.clone(),
            (Head::Call(Func::If), [test, then, otherwise]) => {
                let decided = visit(test, local_facts, global_facts, memo);
                expr.with_args(vec![
                    decided,
                    branch(then, test.clone()),
                    branch(otherwise, test.negate_condition()),
                ])
            }
            (Head::Definition(name), [body, ..]) => {
                let inner = match std::ptr::eq(local_facts, global_facts) {
                    true => visit(body, local_facts, global_facts, memo),
                    false => prune(body, global_facts),
                };
                // A density that was marked but never named is inlined.
                if name.is_empty() {
                    inner
                } else if inner == *body {
                    expr.clone()
                } else {
                    inner.to_definition(name.clone())
                }
            }
            _ => expr.map_args(|arg| visit(arg, local_facts, global_facts, memo)),
        };
        memo.insert(expr.clone(), pruned.clone());
        pruned
    }
    visit(expr, facts, facts, &mut Map::default())
}
