//! Predictions of a saved fit for new rows.

use std::io::Write;

use super::SavedError;
use super::file::SavedFit;
use crate::Error;
use crate::algebra::{Expr, Set};
use crate::data::{DataOptions, Frame};
use crate::inference::{FittedModel, ResponseAnalysis, RowIntervals};
use crate::table::{Column, ColumnSelection, DataFile, ReadError, Table, Text, Values, format_name_list};

/// A saved fit, with the formulas to compute from it.
pub struct Predictor<'s> {
    saved: &'s SavedFit,
    fitted: FittedModel<'s>,
    /// Made without data, to select the columns. The new rows can still refute its mean.
    response: ResponseAnalysis,
    /// The formulas that were requested, each with its column name.
    shown: Vec<(String, Expr)>,
    level: f64,
}

/// Columns with a row for each row of the new data. A row that lacks an input has missing values.
pub struct Predictions {
    /// `mean`, `lower` and `upper`; `p[level]` for each class and the most probable `class`; and then
    /// the requested formulas.
    pub columns: Vec<Column<'static>>,
    /// Notes for the user, such as how many rows have no prediction.
    pub notes: Vec<String>,
}

impl SavedFit {
    /// Predicts the response in each row of `table`.
    pub fn predict(&self, table: Table) -> Result<Predictions, Error> {
        self.create_predictor(&[], None)?.predict(table)
    }

    /// Prepares to predict the response, and each of the definitions or formulas in `show`. The
    /// intervals have the fit's coverage, unless `level` is given.
    pub fn create_predictor(&self, show: &[String], level: Option<f64>) -> Result<Predictor<'_>, Error> {
        let (model, file) = (&self.model, &self.file);
        let parse_formula = |text: &String| {
            let definition = model
                .definitions
                .iter()
                .find(|definition| definition.name().is_some_and(|name| **name == **text));
            Ok((
                text.clone(),
                definition.cloned().map_or_else(|| file.coding.parse_formula(model, text), Ok)?,
            ))
        };
        let shown = show.iter().map(parse_formula).collect::<Result<_, Error>>()?;
        let fitted = self.create_fitted_model();
        let response = fitted.analyze_response(None);
        let predictor =
            Predictor { saved: self, fitted, response, shown, level: level.unwrap_or(file.level) };
        if predictor.response.mean.is_none() {
            predictor.allow_missing_mean()?;
        }
        Ok(predictor)
    }
}

impl Predictor<'_> {
    /// The columns that the predictions need.
    pub fn get_selection(&self) -> ColumnSelection {
        self.saved.model.select_columns_for(&self.list_formulas(), &self.saved.file.coding)
    }

    pub fn predict(&self, table: Table) -> Result<Predictions, Error> {
        let (model, file) = (&self.saved.model, &self.saved.file);
        let options = DataOptions { set: file.constants.clone().into_iter().collect(), cluster: None };
        let (frame, row_mask) =
            Frame::for_formulas(model, table, &options, &self.list_formulas(), &file.coding)?;
        let predictions =
            Predictions { columns: vec![], notes: frame.warnings.iter().map(ToString::to_string).collect() };
        let mut builder = PredictionsBuilder { fitted: &self.fitted, frame: &frame, row_mask, predictions };
        let is_verified =
            |mean: &&Expr| self.fitted.analyze_response(Some(&frame)).mean.as_ref() == Some(mean);
        match self.response.mean.as_ref().filter(is_verified) {
            Some(mean) => builder.add_response(&self.response, mean, self.level)?,
            None => {
                self.allow_missing_mean()?;
                builder.add_note("the mean of the response cannot be derived from this model");
            }
        }
        for (name, formula) in &self.shown {
            let columns = builder.evaluate_rows(formula)?;
            match builder.get_entry_labels(formula) {
                Some(labels) => builder.add_entries(name, labels, columns),
                None => columns.into_iter().for_each(|values| builder.add_column(name.clone(), values)),
            }
        }
        let dropped = &frame.dropped;
        if dropped.rows > 0 {
            builder.add_note(format!(
                "{} no prediction, for missing values ({dropped})",
                format_row_subject(dropped.rows)
            ));
        }
        Ok(builder.predictions)
    }

    fn list_formulas(&self) -> Vec<Expr> {
        let probabilities = self.response.probabilities.iter().map(|(_, probability)| probability);
        let shown = self.shown.iter().map(|(_, formula)| formula);
        probabilities.chain(&self.response.mean).chain(shown).cloned().collect()
    }

    /// Fails if there is no other column to predict.
    fn allow_missing_mean(&self) -> Result<(), SavedError> {
        let names: Vec<_> = self.saved.model.definitions.iter().filter_map(Expr::name).collect();
        match (self.shown.is_empty(), names.is_empty()) {
            (false, _) => Ok(()),
            (true, true) => Err(SavedError::NoMean(String::new())),
            (true, false) => {
                Err(SavedError::NoMean(format!(" (its definitions are {})", format_name_list(&names))))
            }
        }
    }
}

fn format_row_subject(row_count: usize) -> String {
    if row_count == 1 { "1 row has".into() } else { format!("{row_count} rows have") }
}

struct PredictionsBuilder<'s, 'a> {
    fitted: &'s FittedModel<'s>,
    frame: &'s Frame<'a>,
    /// Which rows of the new data the frame has, unless it has all.
    row_mask: Option<Vec<bool>>,
    predictions: Predictions,
}

impl<'s> PredictionsBuilder<'s, '_> {
    fn add_response(&mut self, response: &ResponseAnalysis, mean: &Expr, level: f64) -> Result<(), Error> {
        if let Some(classes) = self.get_entry_labels(mean) {
            self.add_classes(classes, self.evaluate_rows(mean)?);
            return Ok(());
        }
        let RowIntervals { values, lower, upper } = match self.frame.row_count {
            0 => RowIntervals::default(),
            _ => self.fitted.compute_row_intervals(self.frame, mean, level)?,
        };
        let missing_count =
            values.iter().zip(&lower).filter(|(value, lower)| !value.is_nan() && lower.is_nan()).count();
        if self.fitted.covariance.is_none() {
            self.add_note("the fit has no covariance, so there are no intervals");
        } else if missing_count > 0 {
            self.add_note(format!(
                "{} no interval: the mean depends on a parameter that has no standard error, or its variance is lost to rounding in the saved covariance",
                format_row_subject(missing_count)
            ));
        }
        if !response.is_declared {
            let value = &response.observations[0].value;
            self.add_note(format!(
                "`mean` is the expected value of {value}, which is {}",
                mean.resolve_definition()
            ));
        }
        for (name, values) in [("mean", values), ("lower", lower), ("upper", upper)] {
            self.add_column(name.into(), values);
        }
        if response.probabilities.len() > 2 {
            let labels: Vec<String> =
                response.probabilities.iter().map(|(value, _)| value.to_string()).collect();
            let columns = response
                .probabilities
                .iter()
                .map(|(_, probability)| Ok(self.evaluate_rows(probability)?.concat()));
            self.add_classes(&labels, columns.collect::<Result<_, Error>>()?);
        }
        Ok(())
    }

    fn add_classes(&mut self, labels: &[String], probabilities: Vec<Vec<f64>>) {
        let find_mode = |row: usize| {
            (0..probabilities.len())
                .rev()
                .max_by(|&a, &b| probabilities[a][row].total_cmp(&probabilities[b][row]))
        };
        let codes =
            (0..self.frame.row_count).map(|row| find_mode(row).map_or(Text::MISSING, |class| class as u32));
        let classes = Text::from_sorted_dictionary(self.scatter_rows(codes.collect(), Text::MISSING), labels);
        self.add_entries("p", labels, probabilities);
        self.predictions.columns.push(Column { name: "class".into(), values: Values::Text(classes) });
    }

    /// The labels along the free index of `formula`, if it has one.
    fn get_entry_labels(&self, formula: &Expr) -> Option<&'s [String]> {
        Some(
            self.fitted
                .coding
                .get_labels(self.fitted.model, &formula.find_axis(formula.free_indices().first()?)?),
        )
    }

    /// As `FittedModel::evaluate_rows`, for a frame that may have no rows.
    fn evaluate_rows(&self, formula: &Expr) -> Result<Vec<Vec<f64>>, Error> {
        match self.frame.row_count {
            0 => Ok(vec![vec![]; self.get_entry_labels(formula).map_or(1, <[_]>::len)]),
            _ => Ok(self.fitted.evaluate_rows(self.frame, formula)?),
        }
    }

    fn add_entries(&mut self, name: &str, labels: &[String], columns: Vec<Vec<f64>>) {
        labels
            .iter()
            .zip(columns)
            .for_each(|(label, values)| self.add_column(format!("{name}[{label}]"), values));
    }

    fn add_column(&mut self, name: String, values: Vec<f64>) {
        let values = Values::Numbers(self.scatter_rows(values, f64::NAN).into());
        self.predictions.columns.retain(|column| column.name != name);
        self.predictions.columns.push(Column { name, values });
    }

    fn add_note(&mut self, note: impl Into<String>) {
        self.predictions.notes.push(note.into());
    }

    /// The frame's rows at their indices in the new data, with `missing` in the others.
    fn scatter_rows<T: Copy>(&self, values: Vec<T>, missing: T) -> Vec<T> {
        let Some(row_mask) = &self.row_mask else { return values };
        let mut values = values.into_iter();
        row_mask.iter().map(|&is_kept| is_kept.then(|| values.next()).flatten().unwrap_or(missing)).collect()
    }
}

impl Predictions {
    /// The column of numbers that has this name, such as `mean`.
    pub fn numbers(&self, name: &str) -> Option<&[f64]> {
        self.columns.iter().find_map(|column| match &column.values {
            Values::Numbers(values) if column.name == name => Some(&values[..]),
            _ => None,
        })
    }

    /// Writes `input` as CSV, with these columns after its own.
    pub fn write_with_input(
        &self,
        input: &DataFile,
        writer: &mut (dyn Write + Send),
    ) -> Result<(), ReadError> {
        let predicted_names: Set<&String> = self.columns.iter().map(|column| &column.name).collect();
        let rename = |name: &String| {
            if predicted_names.contains(name) { format!("{name}.input") } else { name.clone() }
        };
        input.write_with_columns(&rename, &self.columns, writer)
    }
}
