//! From a fit to one self-contained page: the status, the estimates, figures and the derivation.
//!
//! The figures are chosen from the model's structure. `data_plots` and `class_plots` show the rows
//! with the fitted model, `likelihood_plots` the likelihood around the estimate, and `chart` renders them.

mod chart;
mod class_plots;
mod data_plots;
mod likelihood_plots;
mod page;
mod plot_data;
mod response_plots;

pub use chart::Figure;

use crate::Error;
use crate::data::{DataOptions, DroppedRows, Frame};
use crate::derivation::Derivation;
use crate::inference::{Fit, Plan};
use crate::model::Model;
use crate::table::Table;
use class_plots::ConfusionMatrix;

/// A fit with its figures.
pub struct Report<'r> {
    model: &'r Model,
    fit: &'r Fit,
    derivation: Derivation,
    dropped: DroppedRows,
    figures: Vec<Figure>,
    confusion: Option<ConfusionMatrix>,
}

impl<'r> Report<'r> {
    /// `fit` is that of `model` to `table`. The optimiser's path is drawn if the fit has its trace.
    pub fn new(
        model: &'r Model,
        table: &Table,
        options: &DataOptions,
        fit: &'r Fit,
    ) -> Result<Report<'r>, Error> {
        let frame = Frame::new(model, table.clone(), options)?;
        let plot_data = plot_data::PlotData::new(model, table, options, &frame, fit);
        let (mut figures, confusion) =
            if fit.loglik.is_finite() { response_plots::create_figures(&plot_data) } else { (vec![], None) };
        figures.extend(likelihood_plots::create_figures(model, &Plan::new(model)?, &frame, fit)?);
        Ok(Report {
            model,
            fit,
            derivation: model.derive(),
            dropped: frame.dropped.clone(),
            figures,
            confusion,
        })
    }

    pub fn get_figures(&self) -> &[Figure] {
        &self.figures
    }
}
