//! Rewrites a density as a log density that neither overflows nor cancels.
//!
//! `rules/stable.rules` holds the identities that match a fixed pattern. The passes here handle those
//! that depend on several terms of a sum at once.
//!
//! | pass | removes |
//! |---|---|
//! | `intervals` | cancellation in a difference of distribution functions |
//! | `endpoints` | NaN at an endpoint that is infinite or 0 |
//! | `tails` | cancellation in the complement of a probability |
//! | `power_sums` | overflow in a sum of powers with mixed signs |
//! | `log_gamma`, `log_ratios` | cancellation between terms that grow with a shape or size |
//! | `special` | the same for Bessel functions; poles and support edges of other functions |

mod endpoints;
mod intervals;
mod limits;
mod log_gamma;
mod log_ratios;
mod power_sums;
mod special;
mod tails;
mod terms;

use crate::algebra::{
    Assumptions, Expr, Head, Phase, apply_rules, distribute_coefficients, minimize_evaluation_cost,
};
use crate::math::Func;
use endpoints::Endpoints;
use intervals::Interval;
pub use intervals::is_data_interval;
pub use tails::TailPair;
use terms::{protect, rewrite_logs, rewrite_sums};

/// A density with its interval probabilities and their endpoints identified.
pub struct Density<'a> {
    facts: &'a Assumptions,
    pairs: &'a [TailPair],
    /// The density with a symbol for each interval probability.
    body: Expr,
    intervals: Vec<Interval>,
    endpoints: Endpoints<'a>,
}

/// The result of stabilizing a density.
pub struct LogDensity {
    pub formula: Expr,
    /// A form that is linear in sums over the data, where `formula` is not, with the log statistics
    /// whose spread bounds its cancellation.
    pub separable: Option<(Expr, Vec<Expr>)>,
}

impl<'a> Density<'a> {
    /// `facts` and `pairs` must have their definitions inlined.
    pub fn new(density: &Expr, facts: &'a Assumptions, pairs: &'a [TailPair]) -> Density<'a> {
        let (body, intervals) = intervals::extract_intervals(&density.inline_definitions(), facts, pairs);
        let endpoints = Endpoints::find(&body, &intervals, facts, pairs);
        Density { facts, pairs, body, intervals, endpoints }
    }

    /// The density in the rows where the endpoint `symbol` is infinite, or `None` if it is no endpoint.
    /// The result still contains `symbol` wherever that must be finite.
    pub fn substitute_infinity(&self, symbol: &Expr, is_positive: bool) -> Option<Expr> {
        let density = self.intervals.iter().fold(self.body.clone(), |density, interval| {
            density.substitute(&interval.symbol, &(&interval.upper - &interval.lower))
        });
        self.endpoints.substitute_infinity(&density, symbol, is_positive)
    }

    pub fn stabilize(&self) -> LogDensity {
        let facts = self.facts;
        let take_log = |probability: &Expr| {
            let log = rewrite_logs(&self.prepare(probability).log(), facts);
            self.finish(&self.cancel_large_terms(&log, &mut vec![]).inline_definitions())
        };
        let take_log_tails = |tail: &Expr| {
            let guarded = self.endpoints.guard_tails(tail, true);
            [take_log(&guarded), take_log(&tails::build_complement(&guarded, facts, self.pairs))]
        };
        let body = self.prepare(&self.endpoints.guard_tails(&self.body, false));
        let body = self.intervals.iter().fold(body, |body, interval| {
            let log_midpoint = interval.build_midpoint_rule().as_ref().map(take_log);
            let [upper, lower] = [&interval.upper, &interval.lower].map(take_log_tails);
            let log_probability = intervals::build_log_probability(upper, lower, log_midpoint);
            body.substitute(&interval.symbol, &protect(&log_probability).exp())
        });
        let log = apply_rules(&body.log(), &[Phase::Logs, Phase::Stable], facts);
        let log = rewrite_logs(&log, facts);
        let mut statistics = vec![];
        let formula = self.minimize_cost(&self.cancel_large_terms(&log, &mut statistics));
        let is_separable =
            |term: &Expr| term.factors().iter().all(|f| !f.varies_by_row() || !f.has_parameter());
        let separable = (!statistics.is_empty()
            && terms::expand_terms(&log).terms().iter().all(is_separable))
        .then(|| (self.minimize_cost(&log), statistics));
        LogDensity { formula, separable }
    }

    /// The passes that precede the logarithm.
    fn prepare(&self, density: &Expr) -> Expr {
        let complemented = tails::replace_complements(density, self.facts, self.pairs, false);
        special::expand_functions(&self.endpoints.replace_singular_values(&complemented))
    }

    fn cancel_large_terms(&self, log: &Expr, statistics: &mut Vec<Expr>) -> Expr {
        let facts = self.facts;
        let log = power_sums::rewrite_logs_of_sums(log, facts);
        let log = rewrite_sums(&log, &mut |sum| {
            let sum = log_gamma::cancel_log_gammas(&sum, facts, statistics);
            special::scale_bessel_terms(&log_ratios::cancel_log_terms(&sum, facts))
        });
        log_ratios::remove_singularities(&log)
    }

    /// The simplifier's cheapest form, with every branch that exists for stability left intact.
    fn minimize_cost(&self, log: &Expr) -> Expr {
        let protected =
            distribute_coefficients(&self.facts.simplify_class_sums(log)).replace_visible(&mut |part| {
                let is_stable = match part.parts() {
                    (Head::Call(Func::If), [test, ..]) => {
                        test.any_subterm(&|expr| expr.as_call(Func::IsBelow).is_some())
                    }
                    _ => tails::rewrite_complement(part, self.facts, self.pairs, true).is_some(),
                };
                is_stable.then(|| protect(part))
            });
        self.finish(&minimize_evaluation_cost(&protected, self.facts).inline_definitions())
    }

    /// The passes whose results the rules or the simplifier would undo.
    fn finish(&self, log: &Expr) -> Expr {
        let complemented = tails::replace_complements(log, self.facts, self.pairs, true);
        terms::merge_softplus_terms(&special::replace_functions(&complemented, self.facts))
    }
}
