//! Selects the figures of the data from the analysis of the response.

use super::chart::Figure;
use super::class_plots::{self, ConfusionMatrix};
use super::data_plots::{plot_distribution, plot_regression, plot_row_logliks};
use super::plot_data::PlotData;
use crate::inference::ResponseAnalysis;

/// The most informative figure comes first.
pub fn create_figures(rows: &PlotData) -> (Vec<Figure>, Option<ConfusionMatrix>) {
    let ResponseAnalysis { observations, total_mass, mean, variance, .. } =
        rows.fitted.analyze_response(Some(rows.frame));
    let Some(observation) = observations.first() else {
        return (plot_row_logliks(rows).into_iter().collect(), None);
    };
    let (value, facts) = (&observation.value, &rows.model.facts);
    let is_class = value.name().is_some_and(|name| facts.is_class(name));
    // A censored value is not an observation of the variable that has the mean.
    let is_censored = observation.is_exact.varies_by_row() && !observation.is_exact.contains(value);
    let figures = match &mean {
        _ if is_censored => None,
        Some(mean) if is_class => return class_plots::plot_multiclass(rows, value, mean).unwrap_or_default(),
        Some(mean) if mean.varies_by_row() && observation.is_discrete && facts.is_binary(value) => {
            return class_plots::plot_binary(rows, value, mean).unwrap_or_default();
        }
        Some(mean) if mean.varies_by_row() => plot_regression(rows, value, mean, variance.as_ref()),
        _ => {
            total_mass.and_then(|mass| plot_distribution(rows, observation, mass)).map(|figure| vec![figure])
        }
    };
    (figures.unwrap_or_else(|| plot_row_logliks(rows).into_iter().collect()), None)
}
