//! Evaluates the expressions of a model's `data` statements in every row of a table.

use super::compute::Constants;
use super::error::DataError;
use super::resolver::ColumnResolver;
use super::selection::as_column;
use crate::algebra::{Expr, Role};
use crate::model::{Data, DataSource, Entries, Labelled, Model, Part};
use crate::table::{Values, escape_and_truncate};

/// An expression in the columns, with its value in every row of the table.
pub(super) struct Input<'a> {
    /// The index of the `data` name that it belongs to, or `None` for the cluster column.
    pub owner: Option<usize>,
    /// The index of the vector item of which it is a part.
    pub item_index: usize,
    pub kind: InputKind,
    pub label: String,
    pub formula: Expr,
    /// The table index of each column in `formula`.
    pub column_indices: Vec<usize>,
    pub values: Values<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputKind {
    Number,
    Factor { keep_first: bool },
    Intercept,
}

impl Input<'_> {
    pub(super) fn is_complete(&self) -> bool {
        match &self.values {
            Values::Numbers(values) => values.get_summary().is_finite(),
            text => text.count_missing() == 0,
        }
    }

    pub(super) fn has_value(&self, row: usize) -> bool {
        match &self.values {
            Values::Numbers(values) => values[row].is_finite(),
            text => !text.is_missing(row),
        }
    }
}

/// Evaluates each `data` name of `model` that satisfies `is_required`, in order, and then `cluster_column`.
pub(super) fn evaluate_inputs<'a>(
    model: &Model,
    is_required: &dyn Fn(&Data) -> bool,
    cluster_column: Option<&str>,
    constants: &Constants,
    resolver: &mut ColumnResolver<'_, 'a>,
) -> Result<Vec<Input<'a>>, DataError> {
    let mut inputs = vec![];
    let class_kind = InputKind::Factor { keep_first: true };
    for (data_index, data) in model.data.iter().enumerate().filter(|(_, data)| is_required(data)) {
        let items = match &data.source {
            DataSource::Scalar(formula) => {
                if let (Some(name), Some(first_value)) = (as_column(formula), find_first_rank(model, data)) {
                    resolver.learn_ordinal_ranks(name, first_value);
                }
                let label = as_column(formula).map_or_else(|| formula.to_string(), escape_and_truncate);
                vec![vec![(InputKind::Number, Labelled { label, formula: formula.clone() })]]
            }
            DataSource::Class(class) => vec![vec![(class_kind, class.clone())]],
            DataSource::Vector(items) => expand_items(items, resolver),
        };
        for (item_index, parts) in items.into_iter().enumerate() {
            for (kind, part) in parts {
                inputs.push(Input {
                    owner: Some(data_index),
                    item_index,
                    ..evaluate_input(kind, part, constants, resolver)?
                });
            }
        }
    }
    if let Some(name) = cluster_column {
        inputs.push(evaluate_input(class_kind, create_column_term(name), constants, resolver)?);
    }
    Ok(inputs)
}

/// Returns the least value of `data` if its domain lists consecutive integers other than 0 and 1.
fn find_first_rank(model: &Model, data: &Data) -> Option<f64> {
    let to_integer = |value: &Expr| {
        value.as_number().filter(|number| number.is_integer()).and_then(num_traits::ToPrimitive::to_i32)
    };
    let mut values: Vec<i32> =
        model.facts().get_listed_values(&data.symbol)?.iter().map(to_integer).collect::<Option<_>>()?;
    values.sort_unstable();
    let is_consecutive = values.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1);
    let is_binary = values == [0, 1] && model.series.is_none();
    values.first().filter(|_| is_consecutive && !is_binary).map(|&value| value.into())
}

fn evaluate_input<'a>(
    kind: InputKind,
    Labelled { label, formula }: Labelled,
    constants: &Constants,
    resolver: &mut ColumnResolver<'_, 'a>,
) -> Result<Input<'a>, DataError> {
    let values = match (kind, as_column(&formula)) {
        (InputKind::Intercept, _) => Values::Numbers(vec![].into()),
        (InputKind::Factor { .. }, Some(name)) => resolver.get_values(name).clone(),
        _ => Values::Numbers(resolver.evaluate_formula(&formula, constants)?),
    };
    let column_indices = resolver.list_column_indices(&formula);
    Ok(Input { owner: None, item_index: 0, kind, label, column_indices, formula, values })
}

fn create_column_term(name: &str) -> Labelled {
    Labelled { label: name.into(), formula: Expr::new_scalar(name, Role::Column) }
}

/// Returns the parts of each of `items`, with `..` expanded.
fn expand_items(items: &[Entries], resolver: &mut ColumnResolver) -> Vec<Vec<(InputKind, Labelled)>> {
    let infer_kind =
        |term: Labelled, resolver: &ColumnResolver| match resolver.is_factor(&term.label, &term.formula) {
            true => (InputKind::Factor { keep_first: false }, term),
            false => (InputKind::Number, term),
        };
    let mut expanded = vec![];
    for item in items {
        match item {
            Entries::Rest => {
                let names = resolver.list_remaining_columns("..");
                expanded
                    .extend(names.iter().map(|name| vec![infer_kind(create_column_term(name), resolver)]));
            }
            Entries::Product(parts) if parts.is_empty() => {
                expanded.push(vec![(
                    InputKind::Intercept,
                    Labelled { label: String::new(), formula: Expr::one() },
                )]);
            }
            Entries::Product(parts) => {
                let classify_part = |part: &Part| match part.clone() {
                    Part::Value(term) => infer_kind(term, resolver),
                    Part::Factor { of, keep_first } => (InputKind::Factor { keep_first }, of),
                };
                expanded.push(parts.iter().map(classify_part).collect());
            }
        }
    }
    expanded
}
