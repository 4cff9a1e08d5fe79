//! Expands a model's `...` up to the maximum of its data.

use super::frame::{Frame, Variable};
use super::options::DataOptions;
use crate::Error;
use crate::model::{Model, ModelError};
use crate::table::Table;

impl Model {
    /// Returns this model with each `...` expanded for `table`, or `None` if it has none. [`Model::fit`]
    /// calls this, whereas [`Plan`](crate::Plan) and [`Frame`] use the model as given.
    pub fn expand_ellipsis(&self, table: &Table, options: &DataOptions) -> Result<Option<Model>, Error> {
        let Some(series) = &self.series else { return Ok(None) };
        let frame = Frame::new_unchecked(self, table.clone(), options)?;
        let series_data =
            self.data.iter().zip(&frame.variables).find(|(data, _)| data.name == series.name.text);
        let Some((_, Variable::Scalar(values))) = series_data else { return Ok(None) };
        let program = series
            .expand_to(values.get_summary().max)
            .map_err(|diagnostic| ModelError::new(diagnostic, series.program.get_model_text()))?;
        Ok(Some(Model::from_program(&program)?))
    }
}
