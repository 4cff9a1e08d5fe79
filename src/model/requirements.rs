//! Turns each condition of a model into a bound on a parameter, a constraint, or a check on the data.

use super::resolver::Lowered;
use super::{Bound, Constraint, DataCheck, Model};
use crate::algebra::{Assumptions, Expr, Head, Name, Role};
use crate::math::Func;
use crate::syntax::{Diagnostic, Span};

pub struct Requirement {
    pub test: Expr,
    pub origin: Origin,
    /// The distribution that imposes it.
    pub under: Option<Name>,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Declared,
    /// The domain of a distribution's argument.
    Argument,
    /// The likelihood is 0 elsewhere.
    Support,
    /// The formula is undefined elsewhere.
    Implied,
}

impl Model {
    pub(super) fn add_requirement(&mut self, requirement: Requirement) -> Lowered<()> {
        let Requirement { test, origin, under, span } = &requirement;
        if let Some(both) = test.as_call(Func::And) {
            let part = |test: &Expr| Requirement {
                test: test.clone(),
                origin: *origin,
                under: under.clone(),
                span: span.clone(),
            };
            return both.iter().try_for_each(|test| self.add_requirement(part(test)));
        }
        if self.facts.can_prove(test) {
            return Ok(());
        }
        if test.is_zero() || self.facts.can_prove(&test.negate_condition()) {
            let message = match (under, test.is_zero()) {
                (Some(name), true) => format!("a number here is outside the domain of `{name}`"),
                (Some(name), false) => format!("`{name}` needs {test}, which the declared domains rule out"),
                (None, _) => format!("the condition {test} can never hold"),
            };
            return Err(Diagnostic::new(span, message));
        }
        if *origin == Origin::Implied {
            self.assumptions.push(test.clone());
        }
        match test.parts() {
            _ if !test.has_parameter() => self.check(test, test, under.as_deref()),
            (Head::Call(func @ (Func::Less | Func::LessEqual)), [low, high]) => {
                let (low, high, open) = (low.clone(), high.clone(), *func == Func::Less);
                let simpler = simplify_comparison(&low, &high, &self.facts);
                if simpler != (low.clone(), high.clone()) {
                    let origin = if *origin == Origin::Implied { Origin::Argument } else { *origin };
                    self.add_requirement(Requirement {
                        test: simpler.0.apply_binary(*func, &simpler.1),
                        origin,
                        ..requirement
                    })?;
                } else if !self.tighten_bound(&high, &low, open, true)
                    && !self.tighten_bound(&low, &high, open, false)
                {
                    let is_support =
                        *origin == Origin::Support || (*origin == Origin::Declared && test.varies_by_row());
                    self.constraints.push(Constraint {
                        low: low.clone(),
                        high: high.clone(),
                        open,
                        is_support,
                    });
                }
                // The derivation works inside the domain, but data may lie on the edge of a support.
                let on_edge = !open
                    && (low.varies_by_row() && !low.has_parameter()
                        || high.varies_by_row() && !high.has_parameter());
                self.facts.assume_less(&low, &high, !on_edge);
                return Ok(());
            }
            _ => {
                let message = format!("a parameter ranges over an interval, so it cannot be held to {test}");
                return Err(Diagnostic::new(span, message));
            }
        }
        self.facts.assume_condition(test);
        Ok(())
    }

    /// Adds a data check of `test`, whose error message states that `condition` does not hold.
    pub(super) fn check(&mut self, test: &Expr, condition: &Expr, under: Option<&str>) {
        let (subject, must_be) = describe_condition(condition);
        let must_be = under.map_or(must_be.clone(), |name| format!("{must_be} under {name}"));
        self.checks.push(DataCheck { test: test.inline_definitions(), subject, must_be });
    }

    /// Makes `limit` a bound of the parameter `value`, if it is one and the limit can be a bound.
    fn tighten_bound(&mut self, value: &Expr, limit: &Expr, open: bool, is_lower: bool) -> bool {
        let Some(index) = self.parameters.iter().position(|p| p.symbol.head() == value.head()) else {
            return false;
        };
        let is_earlier = |expr: &Expr| {
            self.parameters[..index]
                .iter()
                .any(|p| p.symbol == *expr && expr.as_symbol().is_some_and(|s| s.axes.is_empty()))
        };
        if limit.any_subterm(&|expr| {
            expr.as_symbol().is_some_and(|symbol| symbol.role != Role::Constant) && !is_earlier(expr)
        }) {
            return false;
        }
        let parameter = &mut self.parameters[index];
        let bound = if is_lower { &mut parameter.lower } else { &mut parameter.upper };
        let improvement =
            bound.as_ref().map(|old| if is_lower { limit - &old.value } else { &old.value - limit });
        let is_tighter = improvement.is_none_or(|improvement| self.facts.is_nonnegative(&improvement));
        if is_tighter {
            *bound = Some(Bound { value: limit.inline_definitions(), open });
        }
        is_tighter
    }
}

/// The same comparison with known-positive factors, roots and reciprocals removed, and a lone
/// parameter on its own side: `0 < sqrt(v)` is `0 < v`, and `0 < 1 − 2p` is `p < 1/2`.
fn simplify_comparison(low: &Expr, high: &Expr, facts: &Assumptions) -> (Expr, Expr) {
    let gap = high - low;
    if low.is_zero() {
        let (_, unknown) = high.split_factors(|factor| facts.is_positive(factor));
        match unknown.parts() {
            (Head::Pow, [base, power])
                if power.as_number().is_some() && power.as_integer().is_none_or(|k| k % 2 != 0) =>
            {
                return (Expr::zero(), base.clone());
            }
            _ if unknown != *high && !unknown.is_one() => return (Expr::zero(), unknown),
            _ => {}
        }
    }
    let (variable_terms, fixed) = gap.split_terms(Expr::has_parameter);
    let (coefficient, parameter) = variable_terms.split_coefficient();
    if parameter.as_symbol().is_none() || gap.varies_by_row() {
        return (low.clone(), high.clone());
    }
    let limit = (-fixed).scale_terms(&Expr::from_number(coefficient).recip());
    if variable_terms.has_minus_sign() { (parameter, limit) } else { (limit, parameter) }
}

/// The value that a test is about, and the words that complete "it must be".
fn describe_condition(test: &Expr) -> (Expr, String) {
    if let Some((subject, values)) = test.as_membership() {
        let mut values: Vec<String> = values.iter().map(Expr::to_string).collect();
        let last = values.pop().unwrap_or_default();
        return (subject, if values.is_empty() { last } else { format!("{} or {last}", values.join(", ")) });
    }
    let is_about_first =
        |a: &Expr, b: &Expr| a.varies_by_row() || (a.as_number().is_none() && !b.varies_by_row());
    match test.parts() {
        (Head::Call(Func::Equal), [a, b]) if *b == a.apply_unary(Func::Floor) => {
            (a.clone(), "a whole number".into())
        }
        (Head::Call(Func::Less), [a, b]) if is_about_first(a, b) => (a.clone(), format!("below {b}")),
        (Head::Call(Func::Less), [a, b]) => (b.clone(), format!("above {a}")),
        (Head::Call(Func::LessEqual), [a, b]) if is_about_first(a, b) => (a.clone(), format!("at most {b}")),
        (Head::Call(Func::LessEqual), [a, b]) => (b.clone(), format!("{a} or more")),
        _ => {
            let subject = test.list_subterms().into_iter().find(|expr| expr.as_symbol().is_some());
            (subject.unwrap_or_else(|| test.clone()), format!("such that {test}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Model;

    #[test]
    fn a_normalized_fraction_needs_no_constraint_and_its_double_is_refused() {
        let count_constraints = |probs: &str| {
            let head = "data y = factor(label); data x = [1, ..]; param W[y, x]";
            Model::parse(&format!("{head}; y ~ Categorical({probs})"))
                .ok()
                .map(|model| model.constraints.len())
        };
        assert_eq!(["softmax(W * x)", "2 * softmax(W * x)"].map(count_constraints), [Some(0), None]);
    }
}
