//! Data that are the endpoints of intervals, and so may be infinite, or 0 under a logarithm.
//!
//! Each tail probability of an endpoint is guarded by a test on the data, and replaced by its limit
//! where the test fails. The guarded formula then reads a finite placeholder value in those rows.

use super::intervals::{Interval, is_scalar_data};
use super::limits::{Limit, LimitEvaluator};
use super::tails::{TailPair, is_distribution_function, is_exponential};
use super::terms::{build_if, build_if_below, build_negative_infinity};
use crate::algebra::{Assumptions, Expr, Head, Map, Role, Set};
use crate::math::Func;

pub struct Endpoints<'a> {
    symbols: Set<Expr>,
    facts: &'a Assumptions,
    pairs: &'a [TailPair],
}

type TailMap<'m> = &'m dyn Fn(&Expr, &Expr) -> Option<Expr>;

impl<'a> Endpoints<'a> {
    /// The ends of `intervals`, and the censoring or truncation points that `body` reads only through
    /// tail probabilities.
    pub fn find(
        body: &Expr,
        intervals: &[Interval],
        facts: &'a Assumptions,
        pairs: &'a [TailPair],
    ) -> Endpoints<'a> {
        let mut symbols: Set<Expr> = intervals.iter().flat_map(Interval::get_endpoint_symbols).collect();
        let points = pairs.iter().map(|pair| pair.point.clone()).filter(|point| !point.has_parameter());
        let divisors = body.list_subterms().into_iter().filter_map(|expr| get_tail_divisor(&expr, pairs));
        let candidates: Set<Expr> =
            points.chain(divisors).flat_map(|expr| expr.list_subterms()).filter(is_scalar_data).collect();
        for candidate in candidates.into_iter().filter(|candidate| body.contains(candidate)) {
            let single = Endpoints { symbols: Set::from_iter([candidate.clone()]), facts, pairs };
            let is_eliminated = |is_positive| {
                single
                    .substitute_infinity(body, &candidate, is_positive)
                    .is_some_and(|expr| !expr.contains(&candidate))
            };
            // A covariate in a truncation probability also occurs in the density. So does a censored time,
            // which a factor with the limit 0 eliminates from it.
            let is_endpoint = (is_eliminated(true) || is_eliminated(false))
                && !single.is_read_outside_tails(body, &candidate);
            symbols.extend(is_endpoint.then_some(candidate));
        }
        Endpoints { symbols, facts, pairs }
    }

    /// Whether `body` reads `symbol` other than in its tail probabilities and in conditions.
    fn is_read_outside_tails(&self, body: &Expr, symbol: &Expr) -> bool {
        let placeholder = Expr::new_scalar("#tail", Role::Data);
        self.map_tails(body, false, &|_, _| Some(placeholder.clone()))
            .replace_subterms(&mut |part| part.is_condition().then(|| placeholder.clone()))
            .contains(symbol)
    }

    /// `density` with the limit of each tail probability of `symbol`, and the infinity in each comparison.
    pub fn substitute_infinity(&self, density: &Expr, symbol: &Expr, is_positive: bool) -> Option<Expr> {
        self.symbols.get(symbol)?;
        let sign = if is_positive { Expr::one() } else { -Expr::one() };
        let limits = self.map_tails(density, false, &|tail, endpoint| {
            self.compute_limit(tail, endpoint, Limit::Infinite(sign.clone())).filter(|_| endpoint == symbol)
        });
        let infinity = -(sign * build_negative_infinity());
        Some(
            limits.replace_subterms(&mut |part| {
                part.is_condition().then(|| part.substitute(symbol, &infinity))
            }),
        )
    }

    /// `expr` with each tail probability of an endpoint guarded. `is_probability` says that `expr` is one itself.
    pub fn guard_tails(&self, expr: &Expr, is_probability: bool) -> Expr {
        self.map_tails(expr, is_probability, &|tail, symbol| {
            let zero = Expr::zero();
            let [above, below] = [1, -1]
                .map(|sign| self.compute_limit(tail, symbol, Limit::Infinite(Expr::from_integer(sign))));
            let is_singular =
                !self.facts.is_nonzero(symbol) && tail.any_subterm(&|part| is_singular_at_zero(part, symbol));
            let at_zero =
                is_singular.then(|| self.compute_limit(tail, symbol, Limit::Finite(zero.clone()))).flatten();
            let condition = build_guard_condition(symbol, at_zero.is_some());
            // The data are checked, so a case without a limit does not occur.
            let not_above = match (below, at_zero) {
                (Some(below), Some(at_zero)) => Some(build_if_below(symbol, &zero, &below, &at_zero)),
                (below, at_zero) => below.or(at_zero),
            };
            let limit = match (above, not_above) {
                (Some(above), Some(not_above)) => build_if_below(&zero, symbol, &above, &not_above),
                (above, not_above) => above.or(not_above)?,
            };
            Some(build_if(&condition, tail, &limit))
        })
    }

    /// `expr` with 1 for each endpoint in the rows where its guard fails, except in conditions. This keeps
    /// the columns of linear predictors finite.
    pub fn replace_singular_values(&self, expr: &Expr) -> Expr {
        fn replace(expr: &Expr, symbol: &Expr, excludes_zero: bool) -> Expr {
            let [condition, nonzero] = [excludes_zero, true].map(|flag| build_guard_condition(symbol, flag));
            expr.replace_subterms(&mut |part| match part.parts() {
                _ if part == symbol => Some(build_if(&condition, symbol, &Expr::one())),
                (Head::Call(Func::If), [test, tail, limit]) if *test == nonzero && !excludes_zero => {
                    Some(build_if(test, &replace(tail, symbol, true), limit))
                }
                _ if part.is_condition() => Some(part.clone()),
                (Head::Call(Func::IsBelow), _) if !part.has_parameter() => Some(part.clone()),
                _ => None,
            })
        }
        self.symbols.iter().fold(expr.clone(), |expr, symbol| replace(&expr, symbol, false))
    }

    /// Replaces each outermost tail probability of exactly one endpoint for which `map` has a result.
    /// An exponential counts as a tail probability only as a term of a sum.
    fn map_tails(&self, expr: &Expr, is_term: bool, map: TailMap) -> Expr {
        self.visit(expr, is_term, map, &mut Map::default())
    }

    fn visit(&self, expr: &Expr, is_term: bool, map: TailMap, memo: &mut Map<(Expr, bool), Expr>) -> Expr {
        let mut endpoints = self.symbols.iter().filter(|symbol| expr.contains(symbol));
        let Some(symbol) = endpoints.next() else { return expr.clone() };
        if let Some(result) = memo.get(&(expr.clone(), is_term)) {
            return result.clone();
        }
        let is_tail = expr.has_parameter()
            && (is_distribution_function(expr, self.pairs) || is_term && is_exponential(expr));
        let mapped = (is_tail && endpoints.next().is_none()).then(|| map(expr, symbol)).flatten();
        let has_terms = expr.is_sum() || is_term && matches!(expr.head(), Head::Mul | Head::Call(Func::If));
        let result = mapped.unwrap_or_else(|| expr.map_args(|arg| self.visit(arg, has_terms, map, memo)));
        memo.insert((expr.clone(), is_term), result.clone());
        result
    }

    /// The finite limit of `tail` as `symbol` tends to `target`.
    fn compute_limit(&self, tail: &Expr, symbol: &Expr, target: Limit) -> Option<Expr> {
        let evaluator = LimitEvaluator { symbol, target, facts: self.facts };
        let by_definition =
            self.pairs.iter().filter(|pair| pair.get_other_tail(tail).is_some()).find_map(|pair| {
                let is_cdf_one = match evaluator.compute_limit(&pair.point)? {
                    Limit::Infinite(sign) => Some(evaluator.reduce_sign(&sign).as_integer()? > 0),
                    Limit::Finite(point) => (Some(point) == pair.lower_bound).then_some(false),
                }?;
                Some(Expr::from_integer((is_cdf_one == (*tail == pair.cdf)).into()))
            });
        by_definition.or_else(|| match evaluator.compute_limit(tail)? {
            Limit::Finite(value) => Some(value),
            Limit::Infinite(_) => None,
        })
    }
}

/// The condition that `symbol` is finite, and with `excludes_zero` also not 0.
fn build_guard_condition(symbol: &Expr, excludes_zero: bool) -> Expr {
    let magnitude = symbol.apply_unary(Func::Abs);
    let is_finite = magnitude.apply_binary(Func::IsBelow, &-build_negative_infinity());
    if excludes_zero { is_finite * Expr::zero().apply_binary(Func::IsBelow, &magnitude) } else { is_finite }
}

/// Whether `expr` is a logarithm of a multiple of `symbol`, or a power of one with a singular derivative.
fn is_singular_at_zero(expr: &Expr, symbol: &Expr) -> bool {
    let argument = match expr.parts() {
        (Head::Call(Func::Log), [argument]) => argument,
        (Head::Pow, [base, power]) if power.as_integer().is_none_or(|power| power < 0) => base,
        _ => return false,
    };
    argument.factors().contains(symbol)
}

/// The tail probability or complement that `expr` divides the likelihood by, as a power or as a negated log.
fn get_tail_divisor(expr: &Expr, pairs: &[TailPair]) -> Option<Expr> {
    let divisor = match expr.parts() {
        (Head::Pow, [base, power]) if power.has_minus_sign() => base,
        (Head::Mul, [_, log]) if expr.has_minus_sign() => &log.as_call(Func::Log)?[0],
        _ => return None,
    };
    let complement = Expr::one() - divisor;
    let is_tail = [divisor, &complement].iter().any(|expr| is_distribution_function(expr, pairs))
        || is_exponential(&complement);
    is_tail.then(|| divisor.clone())
}
