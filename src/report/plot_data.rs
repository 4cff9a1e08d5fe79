//! Evaluates formulas for the figures of the data, in the rows of the frame and in synthetic rows.

use super::chart::Point;
use crate::algebra::{Expr, Role};
use crate::data::{DataOptions, Frame, Variable};
use crate::inference::{Fit, FittedModel, RowIntervals};
use crate::model::{DataSource, Model};
use crate::table::{Table, Values};

/// The number of rows drawn as points. More would overlap and enlarge the page.
const MAX_POINT_COUNT: usize = 1500;

pub struct PlotData<'r> {
    pub model: &'r Model,
    pub frame: &'r Frame<'r>,
    pub fit: &'r Fit,
    pub fitted: FittedModel<'r>,
    table: &'r Table<'r>,
    options: &'r DataOptions,
    /// The rows that are drawn, in order.
    pub sampled_rows: Vec<usize>,
}

/// A numeric column of the file, in the rows that are drawn.
pub struct InputColumn {
    pub name: String,
    pub values: Vec<f64>,
}

impl<'r> PlotData<'r> {
    pub fn new(
        model: &'r Model,
        table: &'r Table,
        options: &'r DataOptions,
        frame: &'r Frame,
        fit: &'r Fit,
    ) -> PlotData<'r> {
        let weighted_rows = (0..frame.row_count)
            .filter(|row| frame.weights.as_ref().is_none_or(|weights| weights[*row] > 0.0));
        let mut sampled_rows = fastrand::Rng::with_seed(0).choose_multiple(weighted_rows, MAX_POINT_COUNT);
        sampled_rows.sort_unstable();
        PlotData {
            model,
            frame,
            fit,
            fitted: FittedModel::from_fit(model, frame, fit),
            table,
            options,
            sampled_rows,
        }
    }

    /// The last sentence of a caption if the points are a sample, and otherwise empty.
    pub fn describe_sampling(&self) -> String {
        match self.sampled_rows.len() == MAX_POINT_COUNT && self.frame.row_count > MAX_POINT_COUNT {
            true => {
                format!(
                    " The points are {MAX_POINT_COUNT} of the {} rows, picked at random.",
                    self.frame.row_count
                )
            }
            false => String::new(),
        }
    }

    pub fn get_weight(&self, row: usize) -> f64 {
        self.frame.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// A formula at the estimates in every row: once, or once for each class.
    pub fn evaluate_by_class(&self, formula: &Expr) -> Option<Vec<Vec<f64>>> {
        self.fitted.evaluate_rows(self.frame, formula).ok()
    }

    pub fn evaluate_formula(&self, formula: &Expr) -> Option<Vec<f64>> {
        self.evaluate_by_class(formula)?.pop()
    }

    /// The entries of `values`, which has one for each row, at `sampled_rows`.
    pub fn select_sample(&self, values: &[f64]) -> Vec<f64> {
        self.sampled_rows.iter().map(|row| values[*row]).collect()
    }

    /// The axis label of `formula`: the name of its column, if it is a single column.
    pub fn format_label(&self, formula: &Expr) -> String {
        match self.model.data.iter().find(|data| Some(&data.name) == formula.name()).map(|data| &data.source)
        {
            Some(DataSource::Scalar(source)) if let Some(column) = source.name() => column.to_string(),
            Some(DataSource::Scalar(source)) if source.node_count() < 8 && !source.is_condition() => {
                source.to_string()
            }
            _ => formula.name().map_or(formula.to_string(), |name| name.to_string()),
        }
    }

    /// The columns of the file on which a formula depends, if they are all numeric and at most two.
    pub fn find_inputs(&self, formula: &Expr) -> Option<Vec<InputColumn>> {
        let selection = self.model.select_columns_for(std::slice::from_ref(formula), &self.frame.coding);
        let names = crate::algebra::Set::from_iter(&selection.values);
        if !selection.labels.is_empty() || names.len() > 2 {
            return None;
        }
        // The frame's rows are among the table's, and on the same lines.
        let mut source = 0;
        let mut find_source_row = |row: &usize| {
            source += (source..self.table.rows).position(|index| {
                self.table.lines.get_line_number(index) == self.frame.lines.get_line_number(*row)
            })?;
            Some(source)
        };
        let sources: Vec<usize> =
            self.sampled_rows.iter().map(&mut find_source_row).collect::<Option<_>>()?;
        let input =
            |name: &String| match &self.table.columns.iter().find(|column| column.name == *name)?.values {
                Values::Numbers(numbers) => Some(InputColumn {
                    name: name.clone(),
                    values: sources.iter().map(|row| numbers[*row]).collect(),
                }),
                Values::Text(_) => None,
            };
        names.into_iter().map(input).collect()
    }

    /// `formula` in synthetic rows with these columns: once, or once for each class.
    pub fn evaluate_at_inputs(&self, formula: &Expr, columns: &[(&str, &[f64])]) -> Option<Vec<Vec<f64>>> {
        self.fitted.evaluate_rows(&self.create_synthetic_frame(formula, columns)?, formula).ok()
    }

    /// `formula` in synthetic rows with these columns, with the intervals that `predict` gives.
    pub fn compute_intervals_at_inputs(
        &self,
        formula: &Expr,
        columns: &[(&str, &[f64])],
    ) -> Option<RowIntervals> {
        self.fitted
            .compute_row_intervals(&self.create_synthetic_frame(formula, columns)?, formula, self.fit.level)
            .ok()
    }

    /// `None` unless `formula` has a value in every row.
    fn create_synthetic_frame<'c>(&self, formula: &Expr, columns: &[(&str, &'c [f64])]) -> Option<Frame<'c>> {
        let table = columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values));
        let formulas = std::slice::from_ref(formula);
        let (frame, row_mask) =
            Frame::for_formulas(self.model, table, self.options, formulas, &self.frame.coding).ok()?;
        row_mask.is_none().then_some(frame)
    }

    /// `formula` at each value of `subterm` in `grid`. `None` if it reads any other data.
    pub fn evaluate_curve(&self, formula: &Expr, subterm: &Expr, grid: &[f64]) -> Option<Vec<Point>> {
        let placeholder = Expr::new_scalar("#part", Role::Pattern);
        let formula = formula.substitute(subterm, &placeholder);
        // The grid is stored under a scalar data name, which the formula no longer reads.
        let data_index = self
            .model
            .data
            .iter()
            .position(|data| matches!(data.source, DataSource::Scalar(_)))
            .filter(|_| !formula.varies_by_row())?;
        let mut frame = Frame { row_count: grid.len(), weights: None, ..self.frame.clone() };
        frame.variables[data_index] = Variable::Scalar(grid.to_vec().into());
        let formula = formula.substitute(&placeholder, &self.model.data[data_index].symbol);
        let values = self.fitted.evaluate_rows(&frame, &formula).ok()?.pop()?;
        Some(zip_points(grid, &values))
    }
}

pub fn zip_points(x: &[f64], y: &[f64]) -> Vec<Point> {
    x.iter().copied().zip(y.iter().copied()).collect()
}
