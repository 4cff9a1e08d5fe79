//! Reference distributions, and Wald intervals and statistics on a scale that has no bounds.

use serde::{Deserialize, Serialize};

use crate::fit::Problem;
use crate::math::{Func, chi_square_sf, normal_p_value, normal_quantile};

/// The distribution of an estimate's error over its adjusted standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Reference {
    #[default]
    Normal,
    /// Student's t, which is exact for the coefficients of a linear mean with Normal noise.
    NormalLinear { observation_count: f64, df: f64 },
    /// Student's t on one degree of freedom fewer than there are clusters.
    Clustered { cluster_count: f64 },
}

impl Reference {
    pub fn get_df(self) -> Option<f64> {
        match self {
            Reference::Normal => None,
            Reference::NormalLinear { df, .. } => Some(df),
            Reference::Clustered { cluster_count } => Some(cluster_count - 1.0),
        }
    }

    /// The adjusted standard error over the unadjusted one.
    pub fn get_se_factor(self) -> f64 {
        match self {
            Reference::Normal => 1.0,
            Reference::NormalLinear { observation_count, df } => (observation_count / df).sqrt(),
            Reference::Clustered { cluster_count } => (cluster_count / (cluster_count - 1.0)).sqrt(),
        }
    }

    /// The root of the likelihood-ratio statistic that corresponds to `statistic`. `sandwich_ratio`
    /// is the sandwich error over the model's own, or 1.
    pub fn convert_to_root(self, statistic: f64, sandwich_ratio: f64) -> f64 {
        match self {
            Reference::NormalLinear { observation_count, df } => {
                (observation_count * (statistic * statistic / df).ln_1p()).sqrt()
            }
            _ => statistic * sandwich_ratio * self.get_se_factor(),
        }
    }

    /// The inverse of `convert_to_root`.
    pub fn convert_from_root(self, root: f64, sandwich_ratio: f64) -> f64 {
        match self {
            Reference::NormalLinear { observation_count, df } => {
                (df * (root * root / observation_count).exp_m1()).sqrt()
            }
            _ => root / (sandwich_ratio * self.get_se_factor()),
        }
    }

    /// Two-sided.
    pub fn compute_p_value(self, statistic: f64) -> f64 {
        let Some(df) = self.get_df() else { return normal_p_value(statistic) };
        let square = statistic * statistic;
        // Each form has the argument that is not rounded towards 1.
        match square < df.min(1.0) {
            true => 1.0 - Func::Betainc.evaluate(&[0.5, df / 2.0, square / (df + square)]),
            false => Func::Betainc.evaluate(&[df / 2.0, 0.5, df / (df + square)]),
        }
    }

    /// The statistic whose two-sided p-value is 1 − `level`.
    pub fn compute_critical_value(self, level: f64) -> f64 {
        let normal = -normal_quantile((1.0 - level) / 2.0);
        let Some(df) = self.get_df() else { return normal };
        let excess = |log_statistic: f64| ((1.0 - level) / self.compute_p_value(log_statistic.exp())).ln();
        find_root(excess, normal.ln(), (1.0 + normal * normal) / (4.0 * df)).map_or(f64::INFINITY, f64::exp)
    }
}

/// The value that a χ² variable on `df` degrees of freedom exceeds with `probability`.
pub(super) fn compute_chi_square_upper_quantile(probability: f64, df: f64) -> f64 {
    let target = normal_quantile(probability);
    let excess = |log_value: f64| target - normal_quantile(chi_square_sf(log_value.exp(), df));
    let deviation = (2.0 / df).sqrt();
    find_root(excess, df.ln() - target * deviation.min(0.5), 1.0 / df).map_or(f64::NAN, f64::exp)
}

/// A root of an increasing function: secant steps from `start` and `start ± step`, which bisect once
/// they leave the bracket. `None` if the function does not change sign.
pub(super) fn find_root(function: impl Fn(f64) -> f64, start: f64, mut step: f64) -> Option<f64> {
    const MAX_ITERATION_COUNT: usize = 200;
    const TOLERANCE: f64 = 1e-11;
    let (mut lower, mut upper) = (f64::NEG_INFINITY, f64::INFINITY);
    let (mut point, mut previous) = (start, (f64::NAN, f64::NAN));
    for _ in 0..MAX_ITERATION_COUNT {
        let value = function(point);
        if value.is_nan() || value == 0.0 {
            return (value == 0.0).then_some(point);
        }
        *(if value < 0.0 { &mut lower } else { &mut upper }) = point;
        let secant = point - value * (point - previous.0) / (value - previous.1);
        let is_bracketed = (upper - lower).is_finite();
        let next = match lower < secant && secant < upper {
            true if is_bracketed || (secant - point).abs() < 8.0 * step => secant,
            _ if is_bracketed => lower.midpoint(upper),
            _ => point - step.copysign(value),
        };
        if (next - point).abs() <= TOLERANCE && (next == secant || is_bracketed) {
            return Some(next);
        }
        (previous, point, step) = ((point, value), next, 2.0 * step);
    }
    None
}

/// The range of a quantity. Wald inference takes the log or the logit of the distance from the finite
/// bounds, so that an interval stays inside.
#[derive(Clone, Copy)]
pub(crate) struct Domain {
    pub lower: f64,
    pub upper: f64,
}

impl Domain {
    pub const UNBOUNDED: Domain = Domain { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    /// A bound that depends on other parameters is left out.
    pub fn of_parameter(problem: &Problem, index: usize, theta: &[f64]) -> Domain {
        let [lower, upper] = problem.objective.compute_bounds(index, theta);
        Domain {
            lower: if lower.gradient.is_empty() { lower.value } else { f64::NEG_INFINITY },
            upper: if upper.gradient.is_empty() { upper.value } else { f64::INFINITY },
        }
    }

    pub fn has_zero_inside(self) -> bool {
        self.lower < 0.0 && 0.0 < self.upper
    }

    /// The distances of `estimate` from the bounds that define its scale.
    fn compute_distances(self, estimate: f64) -> [Option<f64>; 2] {
        [estimate - self.lower, self.upper - estimate]
            .map(|distance| Some(distance).filter(|&distance| distance.is_finite() && distance > 0.0))
    }

    /// The end of an interval that is `estimate + margin` to first order.
    pub fn compute_endpoint(self, estimate: f64, margin: f64) -> f64 {
        match self.compute_distances(estimate) {
            [None, None] => estimate + margin,
            [Some(below), None] => self.lower + below * (margin / below).exp(),
            [None, Some(above)] => self.upper - above * (-margin / above).exp(),
            [Some(below), Some(above)] => {
                let width = self.upper - self.lower;
                self.lower + width / (1.0 + above / below * (-margin * width / (below * above)).exp())
            }
        }
    }

    /// Minus the margin whose endpoint is 0, which must lie inside.
    pub fn compute_margin_from_zero(self, estimate: f64) -> f64 {
        let (lower_log, upper_log) =
            (|| (-estimate / self.lower).ln_1p(), || -(-estimate / self.upper).ln_1p());
        match self.compute_distances(estimate) {
            [None, None] => estimate,
            [Some(below), None] => below * lower_log(),
            [None, Some(above)] => above * upper_log(),
            [Some(below), Some(above)] => (lower_log() + upper_log()) * below * above / (below + above),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-9, "{actual} differs from {expected}");
    }

    /// The expected values are from R's `qt` and `qchisq`.
    #[test]
    fn quantiles_match_r() {
        for (df, level, expected) in
            [(1.0, 0.95, 12.7062047361747), (3.0, 0.999, 12.9239786366880), (1e6, 0.95, 1.95996635681411)]
        {
            assert_close(
                Reference::Clustered { cluster_count: df + 1.0 }.compute_critical_value(level),
                expected,
            );
        }
        for (df, probability, expected) in
            [(1.0, 0.975, 0.000982069117175256), (29.0, 0.025, 45.7222858041745)]
        {
            assert_close(compute_chi_square_upper_quantile(probability, df), expected);
        }
    }

    #[test]
    fn margin_from_zero_inverts_endpoint() {
        for (lower, upper) in [(-1.0, 1.0), (-2.0, f64::INFINITY), (f64::NEG_INFINITY, 3.0)] {
            let domain = Domain { lower, upper };
            assert!(domain.compute_endpoint(0.7, -domain.compute_margin_from_zero(0.7)).abs() < 1e-14);
        }
    }
}
