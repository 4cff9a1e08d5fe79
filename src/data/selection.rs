//! Determines the columns that a model needs from a file.

use super::frame::Coding;
use super::options::DataOptions;
use crate::algebra::{Expr, Role, Set};
use crate::model::{Data, DataSource, Entries, Labelled, Model, Part};
use crate::table::ColumnSelection;

impl Model {
    /// Returns the columns to read for a fit.
    pub fn select_columns(&self, options: &DataOptions) -> ColumnSelection {
        let mut selection = collect_columns(self.data.iter(), &Coding::default());
        selection.labels.extend(options.cluster.clone());
        selection
    }

    /// Returns the columns to read in order to compute `formulas` on new data, coded as in a fit.
    pub(crate) fn select_columns_for(&self, formulas: &[Expr], coding: &Coding) -> ColumnSelection {
        let mut selection =
            collect_columns(self.data.iter().filter(|data| is_used_by(data, formulas)), coding);
        for name in coding.rest.iter().filter(|_| selection.includes_remaining) {
            match coding.levels.contains_key(name) {
                true => selection.labels.push(name.clone()),
                false => selection.values.push(name.clone()),
            }
        }
        let known_levels =
            coding.levels.values().chain(coding.indicators.values()).flatten().cloned().collect();
        ColumnSelection { includes_remaining: false, known_levels, ..selection }
    }
}

pub(super) fn is_used_by(data: &Data, formulas: &[Expr]) -> bool {
    formulas.iter().any(|formula| formula.contains_symbol(&data.name))
}

/// Returns the column's name if `formula` is a bare column.
pub(super) fn as_column(formula: &Expr) -> Option<&str> {
    get_name_in_role(formula, Role::Column)
}

/// Returns the column's name if `formula` is `level_index(column)`.
pub(super) fn as_level_index(formula: &Expr) -> Option<&str> {
    get_name_in_role(formula, Role::LevelIndex)
}

/// Returns the text of `formula` if it is a string literal.
pub(super) fn as_string_literal(formula: &Expr) -> Option<&str> {
    get_name_in_role(formula, Role::Text)
}

fn get_name_in_role(formula: &Expr, role: Role) -> Option<&str> {
    formula.as_symbol().filter(|symbol| symbol.role == role).map(|symbol| &*symbol.name)
}

fn collect_columns<'m>(data: impl Iterator<Item = &'m Data>, coding: &Coding) -> ColumnSelection {
    let (mut values, mut labels, mut rest) = (Set::default(), Set::default(), false);
    let mut add_formula = |formula: &Expr, is_factor: bool| {
        for subterm in formula.list_subterms() {
            values.extend(as_column(&subterm).map(str::to_owned));
            labels.extend(as_level_index(&subterm).map(str::to_owned));
            if subterm.args().iter().any(|arg| as_string_literal(arg).is_some()) {
                labels.extend(subterm.args().iter().filter_map(as_column).map(str::to_owned));
            }
        }
        labels.extend(as_column(formula).filter(|_| is_factor).map(str::to_owned));
    };
    for data in data {
        match &data.source {
            DataSource::Scalar(formula) => add_formula(formula, false),
            DataSource::Class(class) => add_formula(&class.formula, true),
            DataSource::Vector(items) => {
                for item in items {
                    let Entries::Product(parts) = item else {
                        rest = true;
                        continue;
                    };
                    for part in parts {
                        match part {
                            Part::Factor { of, .. } => add_formula(&of.formula, true),
                            Part::Value(Labelled { label, formula }) => {
                                add_formula(formula, coding.levels.contains_key(label))
                            }
                        }
                    }
                }
            }
        }
    }
    ColumnSelection {
        values: values.difference(&labels).cloned().collect(),
        labels: labels.into_iter().collect(),
        includes_remaining: rest,
        ..ColumnSelection::default()
    }
}
