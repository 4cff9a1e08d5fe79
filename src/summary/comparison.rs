//! Several fits side by side.

use super::fit::format_measure;
use super::number::format_p_value;
use super::text_table::{Format, TextTable};
use crate::saved::{ComparedFit, Comparison, LikelihoodRatioTest};

/// The information criteria, and below them the likelihood-ratio tests.
pub fn format_comparison(comparison: &Comparison) -> String {
    let table = |heading: &[&str], rows: Vec<Vec<String>>| {
        TextTable([heading.iter().map(|&name| name.into()).collect()].into_iter().chain(rows).collect())
            .render(Format::Text)
    };
    let min_aic = comparison.fits.iter().map(|fit| fit.aic).fold(f64::INFINITY, f64::min);
    let fit = |fit: &ComparedFit| {
        let measures = [fit.loglik, fit.aic, fit.aic - min_aic, fit.bic].map(format_measure);
        [fit.name.clone(), fit.parameters.to_string()].into_iter().chain(measures).collect()
    };
    let test = |test: &LikelihoodRatioTest| {
        vec![
            format!("{} against {}", test.larger, test.smaller),
            format_measure(test.statistic),
            test.df.to_string(),
            format_p_value(test.p),
        ]
    };
    let fits = table(
        &["fit", "parameters", "log-likelihood", "AIC", "AIC - least", "BIC"],
        comparison.fits.iter().map(fit).collect(),
    );
    match comparison.tests.is_empty() {
        true => fits,
        false => {
            fits + "\n"
                + &table(
                    &["likelihood-ratio test", "chi-square", "df", "p"],
                    comparison.tests.iter().map(test).collect(),
                )
        }
    }
}
