//! Exact inference for the scale of a Normal linear model, from RSS/σ² ~ χ²(n − p).

use super::reference::{Domain, compute_chi_square_upper_quantile, find_root};
use super::result::Estimate;
use crate::math::{chi_square_sf, normal_quantile};
use crate::model::response::ScaleForm;

pub(super) struct ScaleDistribution {
    pub form: ScaleForm,
    pub estimate: f64,
    pub domain: Domain,
    pub observation_count: f64,
    pub df: f64,
}

impl ScaleDistribution {
    /// Sets the interval and the test of `row`, which is the monotone `function` of the scale.
    pub fn fill_interval(&self, row: &mut Estimate, function: &dyn Fn(f64) -> f64, level: f64) {
        let [first, second] = [(1.0 - level) / 2.0, (1.0 + level) / 2.0].map(|probability| {
            let log_ratio =
                (compute_chi_square_upper_quantile(probability, self.df) / self.observation_count).ln();
            function(self.compute_scale(log_ratio).clamp(self.domain.lower, self.domain.upper))
        });
        [row.lower, row.upper] =
            [first.min(second), first.max(second)].map(|end| end.is_finite().then_some(end));
        // `z` is present where 0 is a possible value.
        let direction = (first - second).signum();
        let root = row.z.and_then(|_| {
            find_root(|log_ratio| direction * function(self.compute_scale(log_ratio)), 0.0, 0.1)
        });
        let lower_tail = |log_ratio: f64| {
            let statistic = self.observation_count * log_ratio.exp();
            let tails = [
                crate::math::Func::Gammainc.evaluate(&[self.df / 2.0, statistic / 2.0]),
                chi_square_sf(statistic, self.df),
            ];
            (tails[0].min(tails[1]), direction * (tails[1] - tails[0]).signum())
        };
        (row.p, row.z) =
            root.map(lower_tail).map(|(tail, sign)| (2.0 * tail, -sign * normal_quantile(tail))).unzip();
        row.z = row.z.filter(|z| z.is_finite());
    }

    /// The scale at which the log of the precision exceeds that at the estimate by `log_ratio`.
    fn compute_scale(&self, log_ratio: f64) -> f64 {
        match self.form {
            ScaleForm::Power(exponent) => self.estimate * (log_ratio / exponent as f64).exp(),
            ScaleForm::Exponential(exponent) => self.estimate + log_ratio / exponent as f64,
        }
    }
}
