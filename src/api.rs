//! Convenience methods that fit a model in one call. [`Plan`], [`DataFile`] and [`Frame`] expose the
//! individual steps with all their options.

use std::path::Path;

use crate::data::{DataOptions, Frame};
use crate::model::list_builtin_models;
use crate::table::{DataFile, ReadOptions};
use crate::{Error, Fit, FitOptions, Formula, Model, Plan, Table};

impl Model {
    /// The built-in model of this name, such as `linear` or `logistic`.
    pub fn builtin(name: &str) -> Option<Model> {
        let (_, text) = list_builtin_models().iter().find(|(builtin_name, _)| *builtin_name == name)?;
        Model::parse(text).ok()
    }

    /// This model with the response and the predictors of an R formula, such as `y ~ a * factor(b)`.
    pub fn with_formula(&self, formula: &str, table: &Table) -> Result<Model, Error> {
        Formula::parse(formula)?.apply_to_table(self, &mut table.clone(), &DataOptions::default())
    }

    /// Estimates the parameters from the columns of `table`.
    pub fn fit(&self, table: Table) -> Result<Fit, Error> {
        self.fit_with(table, &DataOptions::default(), &FitOptions::default())
    }

    /// As [`Model::fit`], with options. The fit's notes begin with those on the data.
    pub fn fit_with(&self, table: Table, data: &DataOptions, options: &FitOptions) -> Result<Fit, Error> {
        let expanded_model = self.expand_ellipsis(&table, data)?;
        let model = expanded_model.as_ref().unwrap_or(self);
        let frame = Frame::new(model, table, data)?;
        let mut fit = Plan::new(model)?.fit(&frame, options)?;
        fit.notes.splice(..0, frame.warnings.iter().map(ToString::to_string));
        Ok(fit)
    }

    /// Estimates the parameters from a CSV file, a workbook or a Parquet file.
    pub fn fit_file(&self, path: impl AsRef<Path>) -> Result<Fit, Error> {
        let selection = self.select_columns(&DataOptions::default());
        self.fit(DataFile::open(path.as_ref(), selection, &ReadOptions::default())?.read_table()?)
    }
}
