//! Suggests a formula for data that lack the response column of a model.

use super::application::Formula;

use super::variable::quote_column_name;
use crate::data::{DataOptions, Frame};
use crate::model::Model;
use crate::table::{ColumnIndex, Table, format_name_list};

/// The maximum number of columns that are tried as the response, since each trial builds a frame.
const MAX_CANDIDATE_COUNT: usize = 20;

/// A formula to propose when the data lack a column that the model names.
pub struct Suggestion {
    pub missing_column: String,
    pub formula: String,
    /// The names of the available columns, formatted as a list.
    pub available_columns: String,
}

impl Formula {
    /// Returns a formula for `model` on `table`, if `table` lacks a column that `model` names.
    pub fn suggest_for_table(model: &Model, table: &Table) -> Option<Suggestion> {
        let (header_index, selection) =
            (ColumnIndex::new(&table.header), model.select_columns(&DataOptions::default()));
        let missing_column =
            selection.list_names().find(|name| matches!(header_index.find_column(name), Ok(None)))?;
        let column_names: Vec<&String> = table.header.iter().filter(|name| !name.is_empty()).collect();
        column_names.iter().find(|name| name.parse::<f64>().is_err())?;
        let predictors = if selection.includes_remaining { "." } else { "1" };
        let formula = if model.find_formula_responses().len() > 1 {
            format!("Surv(TIME, EVENT) ~ {predictors}")
        } else {
            let mut candidates =
                column_names.iter().map(|name| format!("{} ~ {predictors}", quote_column_name(name)));
            let valid = candidates
                .clone()
                .take(MAX_CANDIDATE_COUNT)
                .find(|text| is_valid_formula(text, model, table));
            valid.or_else(|| candidates.next())?
        };
        Some(Suggestion {
            missing_column: missing_column.clone(),
            formula,
            available_columns: format_name_list(&column_names),
        })
    }
}

/// Returns whether `table` passes the data checks of `model` with the formula `text`.
fn is_valid_formula(text: &str, model: &Model, table: &Table) -> bool {
    let (options, mut table) = (DataOptions::default(), table.clone());
    let model = Formula::parse(text)
        .ok()
        .and_then(|formula| formula.apply_to_table(model, &mut table, &options).ok());
    model.is_some_and(|model| {
        let model = model.expand_ellipsis(&table, &options).ok().flatten().unwrap_or(model);
        Frame::new(&model, table, &options).is_ok()
    })
}
