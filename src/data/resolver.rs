//! Resolves the column names of a model in a table, and evaluates expressions in those columns.

use num_traits::Signed;

use super::coding::{align_levels, encode_factor};
use super::compute::{Bindings, Constants, DependencyAnalysis, build_conjunction, build_disjunction};
use super::error::{DataError, create_unknown_column_error};
use super::frame::{Coding, LevelRanks};
use super::limits::MAX_LEVEL_COUNT;
use super::selection::{as_column, as_level_index, as_string_literal};
use crate::algebra::{Expr, Head, Map, Role, Set};
use crate::math::Func;
use crate::syntax::find_closest_name;
use crate::table::{
    CellReference, Column, ColumnIndex, ExclusionReason, LevelOrder, Numbers, Table, Text, Values, Warning,
    escape_and_truncate, parse_boolean,
};

/// The minimum row count at which a text column with no repeated value is taken for an identifier.
const MIN_IDENTIFIER_ROW_COUNT: usize = 5;

pub(crate) struct ColumnResolver<'t, 'a> {
    table: &'t Table<'a>,
    /// The index in the table of each column name that the model uses.
    column_indices: Map<String, usize>,
    /// Whether `coding` is that of an earlier fit, and is applied rather than learned.
    is_coding_fixed: bool,
    pub(super) coding: Coding,
    pub(crate) warnings: Set<Warning>,
}

impl<'t, 'a> ColumnResolver<'t, 'a> {
    /// Finds each of `names` in `table`. `coding` is that of an earlier fit, if there is one.
    pub(crate) fn new<'n>(
        table: &'t Table<'a>,
        names: impl Iterator<Item = &'n String>,
        coding: Option<&Coding>,
    ) -> Result<ColumnResolver<'t, 'a>, DataError> {
        if let Some(Column { name, values }) =
            table.columns.iter().find(|column| column.values.count_rows() != table.rows)
        {
            return Err(DataError::RowCountMismatch {
                column: name.clone(),
                actual: values.count_rows(),
                expected: table.rows,
            });
        }
        let table_names = table.list_column_names();
        let (column_index, names) = (ColumnIndex::new(&table_names), names.collect::<Set<_>>());
        let (mut column_indices, mut inexact_names) = (Map::default(), vec![]);
        for &name in &names {
            // `t` does not match the column `T` in a model that names both.
            let is_available =
                |&index: &usize| table_names[index] == *name || !names.contains(&table_names[index]);
            let index = column_index.find_column(name)?.filter(is_available);
            let index = index.ok_or_else(|| create_unknown_column_error(name, &table.header))?;
            inexact_names
                .extend((table_names[index] != *name).then(|| (name.clone(), table_names[index].clone())));
            column_indices.insert(name.clone(), index);
        }
        Ok(ColumnResolver {
            table,
            column_indices,
            is_coding_fixed: coding.is_some(),
            coding: coding.cloned().unwrap_or_default(),
            warnings: (!inexact_names.is_empty())
                .then_some(Warning::InexactNames(inexact_names))
                .into_iter()
                .collect(),
        })
    }

    /// Returns the columns that `wildcard` expands to: those that the model does not name and that can
    /// be predictors.
    pub(crate) fn list_remaining_columns(&mut self, wildcard: &'static str) -> Vec<String> {
        if !self.is_coding_fixed && self.coding.rest.is_empty() {
            let named_indices: Set<usize> = self.column_indices.values().copied().collect();
            for (index, column) in
                self.table.columns.iter().enumerate().filter(|(index, _)| !named_indices.contains(index))
            {
                if let Some(reason) = find_exclusion_reason(column) {
                    self.warnings.insert(Warning::ColumnExcluded { column: column.name.clone(), reason });
                } else {
                    self.column_indices.insert(column.name.clone(), index);
                    self.coding.rest.push(column.name.clone());
                }
            }
        }
        self.warnings.insert(Warning::WildcardExpanded { wildcard, columns: self.coding.rest.clone() });
        self.coding.rest.clone()
    }

    /// Returns the values of a column that the model names or that `..` includes.
    pub(super) fn get_values(&self, name: &str) -> &'t Values<'a> {
        &self.table.columns[self.column_indices[name]].values
    }

    /// Returns the table index of each column in `formula`.
    pub(super) fn list_column_indices(&self, formula: &Expr) -> Vec<usize> {
        let subterms = formula.list_subterms();
        let names = subterms.iter().filter_map(|subterm| as_column(subterm).or(as_level_index(subterm)));
        names.map(|name| self.column_indices[name]).collect::<Set<_>>().into_iter().collect()
    }

    /// Returns whether the vector item `formula`, which is not inside `factor`, is a factor.
    pub(super) fn is_factor(&self, label: &str, formula: &Expr) -> bool {
        match as_column(formula).map(|name| self.get_values(name)) {
            Some(_) if self.is_coding_fixed => self.coding.levels.contains_key(label),
            Some(Values::Text(text)) => !text.is_true_or_false(),
            _ => false,
        }
    }

    /// Evaluates `formula` in each row. It is NaN where it needs a missing cell or is undefined.
    pub(super) fn evaluate_formula(
        &mut self,
        formula: &Expr,
        constants: &Constants,
    ) -> Result<Numbers<'a>, DataError> {
        if let Some(name) = as_column(formula) {
            self.learn_indicator(name);
            return self.convert_to_numbers(name);
        }
        let (formula, bindings) = self.bind_columns(formula)?;
        let row_count = self.table.rows;
        let mut values = constants.evaluate_rows(&formula, &bindings, row_count)?;
        // The tape evaluates 0 times anything to 0, which would hide a missing cell or a 0/0.
        let analysis = DependencyAnalysis { is_known: &|_| true, zero_eliminates: false };
        for (symbol, column) in bindings.iter().filter(|(_, column)| column.get_summary().missing_count > 0) {
            let is_needed = constants.evaluate_rows(
                &analysis.build_dependency_condition(&formula, &|subterm| subterm == symbol),
                &bindings,
                row_count,
            )?;
            mask_rows(&mut values, |row| column[row].is_nan() && is_needed[row] != 0.0);
        }
        let zero_divisions = formula.list_subterms().into_iter().filter_map(|power| match power.parts() {
            (Head::Pow, [divisor, exponent]) if exponent.as_number().is_some_and(Signed::is_negative) => {
                Some(build_conjunction(
                    analysis.build_dependency_condition(&formula, &|subterm| *subterm == power),
                    divisor.apply_binary(Func::Equal, &Expr::zero()),
                ))
            }
            _ => None,
        });
        let divides_by_zero = zero_divisions.fold(Expr::zero(), build_disjunction);
        if !divides_by_zero.is_zero() {
            let divides_by_zero = constants.evaluate_rows(&divides_by_zero, &bindings, row_count)?;
            mask_rows(&mut values, |row| divides_by_zero[row] == 1.0);
        }
        Ok(values)
    }

    /// Returns `formula` with a new symbol for each leaf that `evaluate_leaf` evaluates, and their values.
    fn bind_columns(&mut self, formula: &Expr) -> Result<(Expr, Bindings<'a>), DataError> {
        let (mut bindings, mut first_error) = (Bindings::new(), None);
        let formula = formula.replace_subterms(&mut |subterm| {
            let result = self.evaluate_leaf(subterm).transpose()?;
            let symbol = Expr::new_scalar(bindings.len().to_string(), Role::Column);
            match result {
                Ok(values) => bindings.push((symbol.clone(), values)),
                Err(error) => first_error = first_error.take().or(Some(error)),
            }
            Some(symbol)
        });
        first_error.map_or(Ok((formula, bindings)), Err)
    }

    /// Evaluates `expression` if it is a column, a level index or a comparison of text.
    fn evaluate_leaf(&mut self, expression: &Expr) -> Result<Option<Numbers<'a>>, DataError> {
        if let (Head::Call(operator @ (Func::Equal | Func::NotEqual)), [left, right]) = expression.parts() {
            let row_count = self.table.rows;
            let create_column = |compare_row: &dyn Fn(usize) -> Option<bool>| {
                let to_number = |is_equal: bool| f64::from(is_equal == (*operator == Func::Equal));
                Some(Numbers::from_fn(row_count, |row| compare_row(row).map_or(f64::NAN, to_number)))
            };
            if let (Some(name), Some(literal)) =
                (as_column(left).or(as_column(right)), as_string_literal(left).or(as_string_literal(right)))
            {
                return Ok(create_column(&*self.create_matcher(name, literal)?));
            }
            let get_operand = |operand| as_column(operand).map(|name| self.get_values(name));
            if let (Some(Values::Text(left)), Some(Values::Text(right))) =
                (get_operand(left), get_operand(right))
            {
                return Ok(create_column(&|row| Some(left.get_text(row)? == right.get_text(row)?)));
            }
        }
        if let Some(name) = as_level_index(expression) {
            return self.rank_levels(&format!("level_index({name})"), name, 1.0).map(Some);
        }
        match as_string_literal(expression) {
            Some(literal) => Err(DataError::MisplacedString(escape_and_truncate(literal))),
            None => as_column(expression).map(|name| self.convert_to_numbers(name)).transpose(),
        }
    }

    /// Returns a function of a row that tells whether the column `name` equals `literal` there.
    fn create_matcher(
        &mut self,
        name: &str,
        literal: &str,
    ) -> Result<Box<dyn Fn(usize) -> Option<bool> + 't>, DataError> {
        let create_error = |hint| DataError::UnknownLevel {
            column: escape_and_truncate(name),
            text: escape_and_truncate(literal),
            hint,
        };
        let text = match self.get_values(name) {
            Values::Text(text) => text,
            Values::Numbers(values) => {
                let number = literal.parse::<f64>().ok();
                if number.is_none() && !self.is_coding_fixed {
                    return Err(create_error("it holds numbers".into()));
                }
                return Ok(Box::new(move |row| (!values[row].is_nan()).then(|| Some(values[row]) == number)));
            }
        };
        let code = text.find_level(literal);
        if code.is_none() && !self.is_coding_fixed {
            // A level may be absent from a subset of the data, but a near match indicates a typo.
            if let Some(suggestion) = find_closest_name(literal, text.levels.iter().map(String::as_str)) {
                return Err(create_error(format!("did you mean \"{}\"?", escape_and_truncate(suggestion))));
            }
            self.warnings.insert(Warning::AbsentLevel {
                column: name.into(),
                text: literal.into(),
                levels: text.levels.to_vec(),
            });
        }
        Ok(Box::new(move |row| text.get_text(row).map(|_| Some(text.codes[row] as usize) == code)))
    }

    /// Codes the column `name` as 0 and 1 if it has exactly two non-numeric levels.
    fn learn_indicator(&mut self, name: &str) {
        if let Values::Text(text) = self.get_values(name)
            && !self.is_coding_fixed
            && !text.is_boolean()
            && !self.coding.ranks.contains_key(name)
            && matches!(&text.levels[..], [first, second] if is_non_numeric(first) && is_non_numeric(second))
        {
            self.coding.indicators.insert(name.into(), text.levels.to_vec());
        }
    }

    /// Codes the column `name` as consecutive integers from `first_value` if it has ordered,
    /// non-numeric categories.
    pub(super) fn learn_ordinal_ranks(&mut self, name: &str, first_value: f64) {
        if let Values::Text(text) = self.get_values(name)
            && !self.is_coding_fixed
            && text.order == LevelOrder::Ordinal
            && text.parse_numeric_levels().is_none()
        {
            self.coding.ranks.insert(name.into(), LevelRanks { first_value, levels: text.levels.to_vec() });
        }
    }

    /// Returns `first_value` plus the level index of each row of the column `name`. The levels are
    /// stored in the coding under `key`.
    fn rank_levels(&mut self, key: &str, name: &str, first_value: f64) -> Result<Numbers<'a>, DataError> {
        let values = self.get_values(name);
        let class = encode_factor(name, values.clone(), MAX_LEVEL_COUNT)?;
        let ranks = self
            .coding
            .ranks
            .entry(key.into())
            .or_insert_with(|| LevelRanks { first_value, levels: class.levels.clone() });
        let codes = align_levels(class, &ranks.levels, &self.table.lines)?.codes;
        let level_values: Vec<f64> =
            (0..ranks.levels.len()).map(|index| first_value + index as f64).collect();
        self.warnings.insert(create_conversion_warning(key, &ranks.levels, &level_values));
        let get_rank =
            |row: usize| if values.is_missing(row) { f64::NAN } else { first_value + f64::from(codes[row]) };
        Ok(Numbers::from_fn(codes.len(), get_rank))
    }

    /// Returns the column `name` as numbers. True and yes are 1.
    fn convert_to_numbers(&mut self, name: &str) -> Result<Numbers<'a>, DataError> {
        let text = match self.get_values(name) {
            Values::Numbers(numbers) => return Ok(self.convert_time_unit(name, numbers)),
            Values::Text(text) => text,
        };
        if let Some(ranks) = self.coding.ranks.get(name) {
            return self.rank_levels(name, name, ranks.first_value);
        }
        if let Some(level_values) = text.parse_numeric_levels() {
            return Ok(text.to_numbers(&level_values));
        }
        let level_values = self.convert_binary_levels(name, text)?;
        self.warnings.insert(create_conversion_warning(name, &text.levels, &level_values));
        Ok(text.to_numbers(&level_values))
    }

    /// Returns 0 or 1 for each level of `text`, the column `name`.
    fn convert_binary_levels(&self, name: &str, text: &Text) -> Result<Vec<f64>, DataError> {
        let (indicator_levels, is_boolean) = (self.coding.indicators.get(name), text.is_boolean());
        let convert_level = |level: &str| match indicator_levels {
            Some(known_levels) => {
                known_levels.iter().position(|known| known == level).map(|index| index as f64)
            }
            None => parse_boolean(level).filter(|_| is_boolean).map(f64::from),
        };
        text.levels.iter().map(|level| convert_level(level)).collect::<Option<_>>().ok_or_else(|| {
            let (row, level) = text
                .find_row(|level| convert_level(level).is_none() && is_non_numeric(level))
                .unwrap_or_default();
            let cell = CellReference::new(self.table.lines.locate_row(row), name, level);
            match indicator_levels {
                Some(known_levels) => DataError::UnseenLevel { cell, known_levels: known_levels.clone() },
                None => DataError::NotNumeric(cell),
            }
        })
    }

    /// Returns `numbers`, the column `name`, in the time unit that the column had in the fit.
    fn convert_time_unit(&mut self, name: &str, numbers: &Numbers<'a>) -> Numbers<'a> {
        let Some(unit) = self.table.find_time_unit(&self.table.columns[self.column_indices[name]].name)
        else {
            return numbers.clone();
        };
        let fitted_unit = match self.is_coding_fixed {
            true => self.coding.time_units.get(name).copied().unwrap_or(unit),
            false => *self.coding.time_units.entry(name.into()).or_insert(unit),
        };
        if fitted_unit == unit {
            return numbers.clone();
        }
        Numbers::from_fn(numbers.len(), |row| {
            numbers[row] * unit.to_nanoseconds() / fitted_unit.to_nanoseconds()
        })
    }
}

/// Returns why `column` cannot be a predictor of a wildcard, if it cannot.
fn find_exclusion_reason(Column { name, values }: &Column) -> Option<ExclusionReason> {
    let value_count = values.count_rows() - values.count_missing();
    match values {
        _ if name == "rownames" || name.starts_with("Unnamed: ") => Some(ExclusionReason::RowNames),
        _ if value_count == 0 => Some(ExclusionReason::Empty),
        Values::Text(text) if text.levels.len() == 1 => Some(ExclusionReason::Constant),
        Values::Text(text)
            if text.levels.len() == value_count && values.count_rows() >= MIN_IDENTIFIER_ROW_COUNT =>
        {
            Some(ExclusionReason::UniqueText)
        }
        _ => None,
    }
}

fn create_conversion_warning(label: &str, levels: &[String], level_values: &[f64]) -> Warning {
    let values = levels.iter().cloned().zip(level_values.iter().map(f64::to_string)).collect();
    Warning::LevelsAsNumbers { column: label.into(), values }
}

fn is_non_numeric(level: &str) -> bool {
    level.parse::<f64>().is_err()
}

/// Sets `values` to NaN in the rows that satisfy `predicate`.
fn mask_rows(values: &mut Numbers, predicate: impl Fn(usize) -> bool) {
    if (0..values.len()).any(|row| predicate(row) && !values[row].is_nan()) {
        values.modify_values(|values| {
            (0..values.len()).filter(|&row| predicate(row)).for_each(|row| values[row] = f64::NAN)
        });
    }
}
