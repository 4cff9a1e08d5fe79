//! Symbolic differentiation. It applies the sum, product and chain rules, and takes the derivative of each
//! function from `rules/derivatives.rules`.

use std::sync::LazyLock;

use super::pattern::Bindings;
use super::{Assumptions, Expr, Form, Head, Map, Phase, Reduction, ReductionDomain, Rule, sum_entries};
use crate::math::Func;

/// The derivative of `expr` in `variable`: a scalar symbol, or an entry of a vector or matrix.
pub fn compute_derivative(expr: &Expr, variable: &Expr) -> Expr {
    Differentiator::new(variable).differentiate(expr)
}

/// Whether a function's derivative in the argument at `index` has a closed form.
pub fn has_derivative_rule(func: Func, index: usize) -> bool {
    func.is_test() || func == Func::If || PARTIALS.contains_key(&(Head::Call(func), index))
}

type Partials = Map<(Head, usize), (&'static Rule, &'static Form)>;

/// The rule forms `diff(factor(a, b), a)`, keyed by function and argument index.
static PARTIALS: LazyLock<Partials> = LazyLock::new(|| {
    let mut table = Partials::default();
    for rule in Phase::Derivatives.list_rules() {
        for form in &rule.forms {
            if let [call, variable] = form.left.args()
                && let Some(index) = call.args().iter().position(|arg| arg == variable)
            {
                table.insert((call.head().clone(), index), (rule, form));
            }
        }
    }
    table
});

/// Returns a custom derivative for a subexpression, or `None` to apply the rules.
type Override<'a> = &'a dyn Fn(&Expr) -> Option<Expr>;

/// Differentiates in one variable, and records the rules that it applies.
pub struct Differentiator<'a> {
    variable: &'a Expr,
    custom_derivative: Override<'a>,
    cache: Map<Expr, Expr>,
    pub applied_rules: Vec<&'static Rule>,
    /// Whether the chain rule contributed a factor other than 1.
    pub used_chain_rule: bool,
}

impl<'a> Differentiator<'a> {
    pub fn new(variable: &'a Expr) -> Self {
        Differentiator::with_override(variable, &|_| None)
    }

    pub fn with_override(variable: &'a Expr, custom_derivative: Override<'a>) -> Self {
        Differentiator {
            variable,
            custom_derivative,
            cache: Map::default(),
            applied_rules: vec![],
            used_chain_rule: false,
        }
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        !self.variable.name().is_some_and(|name| expr.may_mention(name))
    }

    fn record_rule(&mut self, rule: &'static Rule) {
        if !self.applied_rules.iter().any(|cached| cached.name == rule.name) {
            self.applied_rules.push(rule);
        }
    }

    pub fn differentiate(&mut self, expr: &Expr) -> Expr {
        if self.is_constant(expr) {
            return Expr::zero();
        }
        if let Some(cached) = self.cache.get(expr) {
            return cached.clone();
        }
        let result = (self.custom_derivative)(expr).unwrap_or_else(|| self.apply_rules(expr));
        self.cache.insert(expr.clone(), result.clone());
        result
    }

    /// The derivative of log |e|, taken factor by factor.
    pub fn differentiate_log(&mut self, expr: &Expr) -> Expr {
        match expr.parts() {
            _ if self.is_constant(expr) => Expr::zero(),
            (Head::Mul, factors) => Expr::from_terms(
                factors.iter().map(|factor| self.differentiate_log(factor)).collect::<Vec<_>>(),
            ),
            (Head::Pow, [base, power]) => {
                power * self.differentiate_log(base) + self.differentiate(power) * base.log()
            }
            (Head::Call(Func::Exp), [power]) => self.differentiate(power),
            (Head::Call(Func::If), [_, inside, outside]) if outside.is_zero() => {
                self.differentiate_log(inside)
            }
            _ => self.differentiate(expr) / expr,
        }
    }

    fn apply_rules(&mut self, expr: &Expr) -> Expr {
        match expr.parts() {
            (Head::Symbol(_), _) => self.build_kronecker_delta(expr),
            (Head::Definition(_), [body, ..]) => self.differentiate(body),
            (Head::Add, terms) => {
                Expr::from_terms(terms.iter().map(|term| self.differentiate(term)).collect::<Vec<_>>())
            }
            (Head::Mul, factors) => self.apply_product_rule(factors),
            (Head::Call(Func::If), [test, then, otherwise]) => Expr::new_call(
                Func::If,
                vec![test.clone(), self.differentiate(then), self.differentiate(otherwise)],
            ),
            (Head::Call(Func::Log), [absolute_value])
                if let Some([inner]) = absolute_value.as_call(Func::Abs) =>
            {
                self.differentiate(&inner.log())
            }
            (Head::Call(func), _) if func.is_test() => Expr::zero(),
            (Head::Pow | Head::Call(_) | Head::Partial(..), args) => {
                let mut terms = Vec::new();
                for (index, arg) in args.iter().enumerate() {
                    let inner = self.differentiate(arg);
                    if !inner.is_zero() {
                        self.used_chain_rule |= !inner.is_one();
                        let outer = self.compute_partial(expr, index);
                        // k·uᵏ⁻¹·u′ is written k·uᵏ·(log u)′ for a product u, whose factors then cancel.
                        terms.push(match (expr.head(), arg.head()) {
                            (Head::Pow, Head::Mul) if index == 0 => {
                                &args[1] * expr * self.differentiate_log(arg)
                            }
                            _ => outer * inner,
                        });
                    }
                }
                Expr::from_terms(terms)
            }
            (Head::Dot, [a, b]) => match self.variable.args().last() {
                Some(last) => {
                    self.build_kronecker_delta(&a.with_subscript(last)) * b.with_subscript(last)
                        + a.with_subscript(last) * self.build_kronecker_delta(&b.with_subscript(last))
                }
                None => Expr::zero(),
            },
            (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), [body])
                if self.variable.has_index(index) =>
            {
                let fresh_index = format!("{index}_");
                let body = body.with_index(index, &Expr::new_index(&*fresh_index));
                self.differentiate(&body.to_reduction(
                    *reduction,
                    ReductionDomain::Entries { index: fresh_index.into(), axis: axis.clone() },
                ))
            }
            (Head::Reduce(Reduction::Sum, over), [body]) => sum_entries(&self.differentiate(body), over),
            (Head::Reduce(Reduction::Product, over), [body]) => {
                expr * sum_entries(&self.differentiate_log(body), over)
            }
            (Head::Diff, _) if expr.depends_on(self.variable) => {
                self.differentiate(&compute_derivative(&expr.args()[0], &expr.args()[1]))
            }
            _ => Expr::zero(),
        }
    }

    /// Returns the product of Kronecker deltas that is 1 where `entry` is the variable.
    fn build_kronecker_delta(&self, entry: &Expr) -> Expr {
        if entry.head() != self.variable.head() {
            return Expr::zero();
        }
        Expr::from_factors(
            entry.args().iter().zip(self.variable.args()).map(|(a, b)| a.apply_binary(Func::Equal, b)),
        )
    }

    fn apply_product_rule(&mut self, factors: &[Expr]) -> Expr {
        let mut terms = Vec::new();
        for (index, factor) in factors.iter().enumerate() {
            let factor_derivative = self.differentiate(factor);
            if !factor_derivative.is_zero() {
                terms.push(Expr::from_factors(
                    [&factors[..index], &[factor_derivative], &factors[index + 1..]].concat(),
                ));
            }
        }
        if terms.len() > 1 {
            self.record_rule(Phase::Derivatives.get_rule("product-rule"));
        }
        Expr::from_terms(terms)
    }

    /// The derivative of a call or a power in the argument at `index`.
    fn compute_partial(&mut self, expr: &Expr, index: usize) -> Expr {
        static NO_ASSUMPTIONS: LazyLock<Assumptions> = LazyLock::new(Assumptions::default);
        if let Some((rule, form)) = PARTIALS.get(&(expr.head().clone(), index)) {
            let bindings = Bindings::from_pairs(
                form.left.args()[0].args().iter().cloned().zip(expr.args().iter().cloned()),
            );
            // The conditions of a derivative rule only restrict where the function is differentiable.
            if let Some(result) = bindings.instantiate(&form.right, &NO_ASSUMPTIONS) {
                self.record_rule(rule);
                return result;
            }
        }
        let (func, mut orders) = match expr.head() {
            Head::Partial(func, orders) => (*func, *orders),
            Head::Call(func) => (*func, [0; 3]),
            _ => unreachable!("a power has a derivative rule for both its arguments"),
        };
        orders[index] += 1;
        Expr::from_parts(Head::Partial(func, orders), expr.args().to_vec())
    }
}
