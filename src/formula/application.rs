//! Applies a formula to a model, with or without data.

use super::error::FormulaError;
use super::parser::{ParsedFormula, parse_formula};
use super::substitution::substitute_formula;
use super::terms::Terms;
use super::translation::FormulaContext;
use super::variable::{Variable, VariableType};
use crate::Error;
use crate::algebra::Map;
use crate::data::{ColumnResolver, DataError, DataOptions, create_unknown_column_error};
use crate::model::Model;
use crate::syntax::{Diagnostic, Program, Span};
use crate::table::{ColumnIndex, ColumnSelection, Table, Values, Warning, escape_and_truncate};

/// A syntactically valid formula.
#[derive(Clone)]
pub struct Formula {
    text: String,
}

impl Formula {
    pub fn parse(text: &str) -> Result<Formula, FormulaError> {
        let context = FormulaContext { constant_names: &[], find_column: &|_| None };
        parse_formula(text, 0, context).map_err(|diagnostic| FormulaError::new(diagnostic, text, 0))?;
        Ok(Formula { text: text.into() })
    }

    /// Returns `model` with this formula's response and predictors, treating every bare column as numeric.
    pub fn apply_without_data(&self, model: &Model) -> Result<Model, Error> {
        BoundFormula::new(self, model, &|_| None)?.create_generic_model()
    }

    /// Returns the columns to read for [`Formula::apply_to_table`].
    pub fn select_columns(&self, model: &Model, options: &DataOptions) -> Result<ColumnSelection, Error> {
        let formula = BoundFormula::new(self, model, &|_| None)?;
        let terms = &formula.generic_terms;
        let mut selection = formula.create_generic_model()?.select_columns(options);
        let column_names = terms.variables.iter().filter_map(Variable::get_column_name).map(str::to_owned);
        // A column that is subtracted from `.` is not read, unless `.` is also in an interaction.
        match terms.terms.iter().any(|term| term.len() > 1 && terms.contains_dot(term)) {
            true => selection.values.extend(column_names),
            false => selection.excluded.extend(column_names),
        }
        selection.includes_remaining |= terms.dot_span.is_some();
        Ok(selection)
    }

    /// Returns `model` with this formula's response and predictors. The expansion of `.` is added to
    /// the warnings of `table`.
    pub fn apply_to_table(
        &self,
        model: &Model,
        table: &mut Table,
        options: &DataOptions,
    ) -> Result<Model, Error> {
        let (model, warnings) = self.resolve_columns(model, table, options)?;
        table.warnings.extend(warnings);
        Ok(model)
    }

    fn resolve_columns(
        &self,
        model: &Model,
        table: &Table,
        options: &DataOptions,
    ) -> Result<(Model, Vec<Warning>), Error> {
        let column_names = table.list_column_names();
        let column_index = ColumnIndex::new(&column_names);
        let find_column = |name: &str| Some(&table.columns[column_index.find_column(name).ok()??].values);
        let formula = BoundFormula::new(self, model, &find_column)?;
        let header_index = ColumnIndex::new(&table.header);
        for name in formula.generic_terms.variables.iter().filter_map(Variable::get_column_name) {
            header_index
                .find_column(name)?
                .ok_or_else(|| create_unknown_column_error(name, &table.header))?;
        }
        let (dot_columns, warnings) = match &formula.generic_terms.dot_span {
            Some(span) => formula.expand_dot(span, table, options)?,
            None => (vec![], vec![]),
        };
        let terms = Terms::from_predictors(&formula.parsed.predictors, Some(&dot_columns))
            .map_err(|diagnostic| formula.create_error(diagnostic))?;
        let is_text_column = |name: &str| matches!(find_column(name), Some(Values::Text(_)));
        Ok((formula.create_model(terms, &is_text_column)?, warnings))
    }
}

/// A formula parsed in the context of a model.
struct BoundFormula<'f> {
    model: &'f Model,
    /// The model's syntax tree, with the formula's text appended to its input.
    program: Program,
    parsed: ParsedFormula,
    /// The terms with a placeholder for `.`.
    generic_terms: Terms,
}

impl<'f> BoundFormula<'f> {
    fn new<'v>(
        formula: &Formula,
        model: &'f Model,
        find_column: &dyn Fn(&str) -> Option<&'v Values<'v>>,
    ) -> Result<BoundFormula<'f>, Error> {
        let mut program =
            Program::parse(model.source()).map_err(|diagnostic| model.build_error(diagnostic))?;
        program.input += &formula.text;
        let offset = program.model_length;
        let create_error = |diagnostic| FormulaError::new(diagnostic, &formula.text, offset);
        let constant_names = list_constant_names(model);
        let context =
            FormulaContext { constant_names: &constant_names, find_column: &|name| find_column(name) };
        let parsed = parse_formula(&program.input, offset, context).map_err(create_error)?;
        let generic_terms = Terms::from_predictors(&parsed.predictors, None).map_err(create_error)?;
        Ok(BoundFormula { model, program, parsed, generic_terms })
    }

    fn create_error(&self, diagnostic: Diagnostic) -> FormulaError {
        let offset = self.program.model_length;
        FormulaError::new(diagnostic, &self.program.input[offset..], offset)
    }

    fn create_model(&self, terms: Terms, is_text_column: &dyn Fn(&str) -> bool) -> Result<Model, Error> {
        let program = substitute_formula(
            self.program.clone(),
            self.model,
            &self.parsed.responses,
            terms,
            is_text_column,
        )
        .map_err(|diagnostic| self.create_error(diagnostic))?;
        Model::from_program(&program).map_err(|error| {
            match error.mistake.span.start >= program.model_length {
                true => self.create_error(error.mistake).into(),
                false => error.into(),
            }
        })
    }

    /// Returns the model with `..` for `.`, and without the interactions of `.`.
    fn create_generic_model(&self) -> Result<Model, Error> {
        let mut terms = self.generic_terms.clone();
        terms.terms.retain(|term| term.len() == 1 || !self.generic_terms.contains_dot(term));
        self.create_model(terms, &|_| false)
    }

    /// Returns the columns that the `.` at `span` expands to, and the warnings that describe them.
    fn expand_dot(
        &self,
        span: &Span,
        table: &Table,
        options: &DataOptions,
    ) -> Result<(Vec<Variable>, Vec<Warning>), Error> {
        // `.` excludes the columns that the model uses if its only other terms are `factor(column)`.
        let variables = &self.generic_terms.variables;
        let is_factor_column = |variable: &Variable| {
            variable.variable_type == VariableType::Factor && variable.get_column_name().is_some()
        };
        let mut terms = self.generic_terms.clone();
        terms.terms.retain(|term| matches!(term[..], [index] if is_factor_column(&variables[index])));
        terms.terms.extend(variables.iter().position(Variable::is_dot).map(|index| vec![index]));
        terms.has_intercept = true;
        terms.offsets.clear();
        let used_columns = self.create_model(terms, &|_| false)?.select_columns(options);
        let mut resolver = ColumnResolver::new(table, used_columns.list_names(), None)?;
        let column_names = resolver.list_remaining_columns(".");
        if let Some(name) = column_names.iter().find(|name| name.contains(['`', '\n'])) {
            return Err(DataError::UnquotableColumnName(escape_and_truncate(name)).into());
        }
        // A column that the formula also names takes the formula's spelling, so that both are one variable.
        let header_index = ColumnIndex::new(&table.header);
        let find_index = |name: &str| header_index.find_column(name).ok().flatten();
        let typed_names = variables.iter().rev().filter_map(Variable::get_column_name);
        let typed_names: Map<usize, &str> =
            typed_names.filter_map(|name| Some((find_index(name)?, name))).collect();
        let constant_names = list_constant_names(self.model);
        let create_variable = |name: &String| {
            let typed_name = find_index(name).and_then(|index| typed_names.get(&index).copied());
            Variable::from_column(typed_name.unwrap_or(name), span, &constant_names)
        };
        Ok((column_names.iter().map(create_variable).collect(), resolver.warnings.into_iter().collect()))
    }
}

fn list_constant_names(model: &Model) -> Vec<&str> {
    model.constants.iter().map(|constant| &*constant.name).collect()
}
