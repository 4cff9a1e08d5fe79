//! The form of a log-likelihood that is compiled: one that does not overflow, cancel or take log 0 needlessly.

use super::Model;
use super::stable::{Density, LogDensity};
use crate::algebra::Expr;

/// The smallest range over the rows that each log statistic needs for the separable form to be used.
/// The shape estimate is of the order of the range to the power −2, and the separable form's rounding
/// error grows in proportion to the shape.
const MIN_STATISTIC_RANGE: f64 = 0.25;

/// All formulas have their definitions inlined.
#[derive(Clone, Debug)]
pub struct StableForm {
    /// One row's log-likelihood.
    pub row: Expr,
    /// The log prior, or 0.
    pub prior: Expr,
    /// A form of `row` that needs only sums over the data, and its log statistics.
    separable: Option<(Expr, Vec<Expr>)>,
}

impl StableForm {
    /// A form of `row` that needs one pass over the data for the whole fit, or else `row` itself.
    pub fn get_fastest_row(&self) -> &Expr {
        self.separable.as_ref().map_or(&self.row, |(row, _)| row)
    }

    /// Whether `get_fastest_row` is accurate for data in which `get_range` gives the range of a formula.
    pub fn is_fastest_row_accurate(&self, get_range: impl Fn(&Expr) -> f64) -> bool {
        let mut statistics = self.separable.iter().flat_map(|(_, statistics)| statistics);
        statistics.all(|statistic| get_range(statistic) >= MIN_STATISTIC_RANGE)
    }
}

impl Model {
    pub fn get_stable_form(&self) -> &StableForm {
        self.computed.get_or_init(|| {
            let facts = self.facts.with_inlined_definitions();
            let stabilize = |density: &Expr| Density::new(density, &facts, &self.tail_pairs).stabilize();
            let LogDensity { formula: row, separable } = stabilize(&self.likelihood);
            StableForm {
                row,
                prior: self.prior.as_ref().map_or(Expr::zero(), |prior| stabilize(prior).formula),
                separable,
            }
        })
    }

    /// The likelihood in the rows where the data `symbol` is infinite, if it is the endpoint of an interval.
    /// The result contains `symbol` wherever that must still be finite.
    pub(crate) fn get_likelihood_at_infinity(&self, symbol: &Expr, is_positive: bool) -> Option<Expr> {
        Density::new(&self.likelihood, &self.facts.with_inlined_definitions(), &self.tail_pairs)
            .substitute_infinity(symbol, is_positive)
    }
}
