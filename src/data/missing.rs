//! Finds the rows in which a required value is missing.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::compute::{Bindings, Constants, DependencyAnalysis, build_disjunction};
use super::error::DataError;
use super::frame::DroppedRows;
use super::inputs::Input;
use crate::algebra::{Expr, Head, Map, Role};
use crate::model::{Data, Model};
use crate::table::{Numbers, Table, Values, escape_and_truncate};

/// Selects the rows that have every value that `formulas` need.
pub(super) struct CompleteCaseFilter<'s, 'a> {
    pub model: &'s Model,
    pub formulas: &'s [Expr],
    pub constants: &'s Constants,
    pub table: &'s Table<'a>,
    /// The scalar data names with their values, which may make a branch or a factor unneeded.
    pub scalars: Bindings<'a>,
}

impl<'a> CompleteCaseFilter<'_, 'a> {
    /// Returns the mask of the rows to keep, or `None` if all are kept. A required value that is infinite
    /// or undefined although no cell is missing is an error.
    pub(super) fn compute_row_mask(
        &self,
        inputs: &[Input<'a>],
    ) -> Result<(Option<Vec<bool>>, DroppedRows), DataError> {
        let row_count = self.table.rows;
        let mut requirements: Map<Option<usize>, Option<Numbers>> = Map::default();
        let mut missing_masks: std::collections::BTreeMap<usize, Vec<bool>> = Default::default();
        let mut undefined_values = vec![];
        for input in inputs.iter().filter(|input| !input.is_complete()) {
            if !requirements.contains_key(&input.owner) {
                requirements.insert(input.owner, self.find_dependent_rows(input.owner)?);
            }
            let is_required = |&row: &usize| {
                requirements[&input.owner].as_ref().is_none_or(|requirements| requirements[row] != 0.0)
            };
            let is_infinite_endpoint = self.find_infinite_endpoints(input)?;
            for row in (0..row_count)
                .filter(|&row| !input.has_value(row) && !is_infinite_endpoint(row))
                .filter(is_required)
            {
                let mut missing_columns = input
                    .column_indices
                    .iter()
                    .filter(|&&index| self.table.columns[index].values.is_missing(row))
                    .peekable();
                if missing_columns.peek().is_none() {
                    undefined_values.push((row, input));
                }
                missing_columns.for_each(|&index| {
                    missing_masks.entry(index).or_insert_with(|| vec![false; row_count])[row] = true
                });
            }
        }
        let row_mask = (!missing_masks.is_empty()).then(|| {
            let mut row_mask = vec![true; row_count];
            for mask in missing_masks.values() {
                row_mask.iter_mut().zip(mask).for_each(|(is_kept, is_missing)| *is_kept &= !is_missing);
            }
            row_mask
        });
        undefined_values.retain(|&(row, _)| row_mask.as_ref().is_none_or(|row_mask| row_mask[row]));
        if let Some(&(row, input)) = undefined_values.iter().min_by_key(|(row, _)| row) {
            return Err(self.create_non_finite_error(input, row));
        }
        let count_equal =
            |mask: &[bool], expected: bool| mask.iter().filter(|&&flag| flag == expected).count();
        let by_column = missing_masks
            .iter()
            .map(|(&index, mask)| (self.table.columns[index].name.clone(), count_equal(mask, true)));
        let dropped_rows = row_mask.iter().flatten().enumerate().filter(|(_, is_kept)| !**is_kept);
        let fingerprint =
            dropped_rows.fold(0, |hash, (row, _)| xxh3_64_with_seed(&(row as u64).to_le_bytes(), hash));
        let dropped = DroppedRows {
            rows: row_mask.as_ref().map_or(0, |row_mask| count_equal(row_mask, false)),
            by_column: by_column.collect(),
            fingerprint,
        };
        Ok((row_mask, dropped))
    }

    /// Returns a column that is 0 in the rows that do not need the data name at index `owner`, or `None`
    /// if every row needs it.
    fn find_dependent_rows(&self, owner: Option<usize>) -> Result<Option<Numbers<'a>>, DataError> {
        let Some(data) = owner.map(|index| &self.model.data[index]) else {
            return Ok(None);
        };
        let requirements = self.build_requirement_condition(data, self.formulas);
        // A name that is declared and never used still filters the rows, as its author may intend.
        match requirements.as_number() {
            Some(_) => Ok(None),
            None => self.constants.evaluate_rows(&requirements, &self.scalars, self.table.rows).map(Some),
        }
    }

    /// Returns a predicate for the rows in which `input` is infinite and is used only as the endpoint of an interval.
    fn find_infinite_endpoints(&self, input: &Input<'a>) -> Result<impl Fn(usize) -> bool, DataError> {
        let mut cases = vec![];
        if let (Some(data), Values::Numbers(values)) =
            (input.owner.map(|index| &self.model.data[index]), &input.values)
        {
            for infinity in [values.get_summary().min, values.get_summary().max]
                .into_iter()
                .filter(|bound| bound.is_infinite())
            {
                let Some(limit) = self.model.get_likelihood_at_infinity(&data.symbol, infinity > 0.0) else {
                    continue;
                };
                let substitute_limit = |subterm: &Expr| {
                    if *subterm == self.model.likelihood { limit.clone() } else { subterm.clone() }
                };
                let requirements = self.build_requirement_condition(
                    data,
                    &self.formulas.iter().map(substitute_limit).collect::<Vec<_>>(),
                );
                cases.push((
                    values.clone(),
                    infinity,
                    self.constants.evaluate_rows(&requirements, &self.scalars, self.table.rows)?,
                ));
            }
        }
        Ok(move |row: usize| {
            cases
                .iter()
                .any(|(values, infinity, requirements)| values[row] == *infinity && requirements[row] == 0.0)
        })
    }

    /// Returns a condition that is 0 in the rows where no formula in `formulas` depends on `data`.
    fn build_requirement_condition(&self, data: &Data, formulas: &[Expr]) -> Expr {
        let is_unknown = |subterm: &Expr| match subterm.head() {
            Head::Symbol(symbol) if symbol.role == Role::Constant => false,
            Head::Symbol(_) => !self.scalars.iter().any(|(symbol, _)| symbol == subterm),
            head => matches!(head, Head::Index(_) | Head::Reduce(..) | Head::Dot | Head::Diff),
        };
        let analysis = DependencyAnalysis {
            is_known: &|subterm| !subterm.has_parameter() && !subterm.any_subterm(&is_unknown),
            zero_eliminates: true,
        };
        let is_target = |subterm: &Expr| subterm.as_symbol().is_some_and(|symbol| symbol.name == data.name);
        formulas
            .iter()
            .map(|formula| analysis.build_dependency_condition(formula, &is_target))
            .fold(Expr::zero(), build_disjunction)
    }

    fn create_non_finite_error(&self, input: &Input, row: usize) -> DataError {
        let describe_cell = |&index: &usize| {
            let column = &self.table.columns[index];
            let value = match &column.values {
                Values::Numbers(values) => values[row].to_string(),
                Values::Text(text) => escape_and_truncate(text.get_text(row).unwrap_or_default()),
            };
            format!("{} is {value}", escape_and_truncate(&column.name))
        };
        let value = match &input.values {
            Values::Numbers(values) if values[row].is_infinite() => values[row].to_string(),
            _ => "undefined".into(),
        };
        let cells: Vec<String> = input.column_indices.iter().map(describe_cell).collect();
        let is_computed = input.formula.as_symbol().is_none() && !cells.is_empty();
        DataError::OutsideDomain {
            location: self.table.lines.locate_row(row),
            subject: input.label.clone(),
            value: if is_computed { format!("{value} where {}", cells.join(" and ")) } else { value },
            requirement: "a finite number".into(),
        }
    }
}
