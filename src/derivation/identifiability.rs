//! Finds the parameters that no data can identify.
//!
//! The likelihood is constant along a curve through a generic point exactly where the gradients of all possible
//! rows are linearly dependent there. The rank is measured on synthetic rows.

use nalgebra::DMatrix;

use super::Sample;
use super::context::DerivationContext;
use crate::algebra::{Expr, Head, Role, Set, ValueProvider, compute_derivative, evaluate_scalar};
use crate::math::Func;
use crate::model::{DataSource, Entries, Model, Part};

/// Larger models are not analysed, since the cost is a derivative for each parameter in each row.
const MAX_PARAMETER_COUNT: usize = 12;
const MAX_ROW_SIZE: usize = 600;
/// A rank deficiency must appear in this many samples, each with enough rows to cover the discrete cases.
const CONFIRMATION_SAMPLE_COUNT: u64 = 3;
const CONFIRMATION_ROW_COUNT: usize = 80;
/// With unit columns, an exact dependence leaves a singular value near the rounding error of the gradients.
const MAX_NULL_SINGULAR_VALUE: f64 = 1e-12;
/// A smaller component of a unit null vector is rounding error.
const MIN_NULL_COMPONENT: f64 = 1e-6;

impl DerivationContext<'_> {
    /// Returns the parameters that can change together without changing the objective. The result is empty if
    /// there are none or if the test is inconclusive.
    pub fn find_unidentified_parameters(&self) -> Vec<Expr> {
        let model = self.model;
        let row = &model.get_stable_form().row;
        let variables: Vec<Expr> =
            model.parameters.iter().map(|parameter| self.build_variable(parameter, false)).collect();
        if variables.len() > MAX_PARAMETER_COUNT
            || row.node_count() > MAX_ROW_SIZE
            || variables.iter().any(|variable| self.may_be_discontinuous(variable))
        {
            return vec![];
        }
        // The endpoints of a support identify parameters too.
        let supports = model.constraints.iter().filter(|constraint| constraint.is_support);
        let functions =
            std::iter::once(row.clone()).chain(supports.map(|constraint| constraint.build_slack()));
        let jacobian: Vec<Vec<Expr>> = functions
            .map(|function| {
                variables.iter().map(|variable| compute_derivative(&function, variable)).collect()
            })
            .collect();
        let find_dependent =
            |sample: Sample| find_dependent_columns(&jacobian, &variables, &apply_design(model, sample));
        if self.get_samples().first().is_none_or(|sample| find_dependent(sample.clone()).is_empty()) {
            return vec![];
        }
        let mut indices: Vec<usize> = (0..variables.len()).collect();
        for seed in 0..CONFIRMATION_SAMPLE_COUNT {
            let sample = Sample::new(model, CONFIRMATION_ROW_COUNT, seed)
                .filter(|sample| covers_branches(row, sample));
            let dependent = sample.map(find_dependent).unwrap_or_default();
            indices.retain(|index| dependent.contains(index));
        }
        let symbols: Vec<Expr> =
            indices.iter().map(|index| model.parameters[*index].symbol.clone()).collect();
        let has_prior = symbols.iter().any(|symbol| model.get_stable_form().prior.depends_on(symbol));
        if has_prior { vec![] } else { symbols }
    }
}

/// Returns the indices of the `variables` that have a nonzero component in the null space of `jacobian`.
fn find_dependent_columns(jacobian: &[Vec<Expr>], variables: &[Expr], sample: &Sample) -> Vec<usize> {
    let columns: Vec<_> = (variables.iter().enumerate())
        .flat_map(|(index, variable)| {
            sample.list_index_assignments(&[variable]).into_iter().map(move |entry| (index, entry))
        })
        .collect();
    // Zero rows pad the matrix to a square, so that the decomposition includes the whole null space.
    let row_count = jacobian.len() * sample.get_row_count();
    let matrix = DMatrix::from_fn(row_count.max(columns.len()), columns.len(), |row, column| {
        let (index, entry) = &columns[column];
        jacobian.get(row / sample.get_row_count()).map_or(0.0, |gradient| {
            sample.evaluate_at(&gradient[*index], row % sample.get_row_count(), entry)
        })
    });
    find_null_space_support(matrix).into_iter().map(|column| columns[column].0).collect()
}

/// Returns the columns of `matrix` that have a nonzero component in its null space.
fn find_null_space_support(mut matrix: DMatrix<f64>) -> Vec<usize> {
    if matrix.iter().any(|value| !value.is_finite()) {
        return vec![];
    }
    for mut column in matrix.column_iter_mut() {
        column.try_normalize_mut(0.0);
    }
    let decomposition = matrix.svd(false, true);
    let Some(right_vectors) = decomposition.v_t else { return vec![] };
    let is_dependent = |column: &usize| {
        decomposition.singular_values.iter().enumerate().any(|(row, value)| {
            *value < MAX_NULL_SINGULAR_VALUE && right_vectors[(row, *column)].abs() > MIN_NULL_COMPONENT
        })
    };
    (0..right_vectors.ncols()).filter(is_dependent).collect()
}

/// Returns the formula in the columns for `entries`, if it is one numeric column with no piecewise function. A
/// full set of indicators counts as the constant that it spans.
fn build_entry_formula(entries: &Entries) -> Option<Expr> {
    let Entries::Product(parts) = entries else { return None };
    let factors = parts.iter().map(|part| match part {
        Part::Value(value) => Some(value.formula.clone()),
        Part::Factor { keep_first, .. } => (*keep_first && parts.len() == 1).then(Expr::one),
    });
    let is_piecewise =
        |subexpr: &Expr| build_branch_test(subexpr).is_some() || subexpr.as_call(Func::Floor).is_some();
    factors
        .collect::<Option<Vec<_>>>()
        .map(Expr::from_factors)
        .filter(|formula| !formula.any_subterm(&is_piecewise))
}

/// Whether `formulas` are linearly dependent whatever the values of the columns in them.
fn are_linearly_dependent(formulas: &[Expr]) -> bool {
    let subterms = formulas.iter().flat_map(Expr::list_subterms);
    let symbols: Set<Expr> = subterms.filter(|subexpr| subexpr.as_symbol().is_some()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    // A constant has the same value in every row.
    let mut values = DMatrix::from_fn(CONFIRMATION_ROW_COUNT, symbols.len(), |_, _| 2.0 * random.f64());
    for (index, _) in symbols.iter().enumerate().filter(|(_, symbol)| !symbol.varies_by_row()) {
        values.column_mut(index).fill(random.f64());
    }
    let matrix = DMatrix::from_fn(CONFIRMATION_ROW_COUNT, formulas.len(), |row, column| {
        evaluate_scalar(&formulas[column], &|symbol| Some(values[(row, symbols.get_index_of(symbol)?)]))
    });
    !find_null_space_support(matrix).is_empty()
}

/// Imposes on `sample` the dependences that the `data` declarations state: a column computed from others, a
/// constant entry for an intercept or a full set of indicators, and equal entries for a dependent design.
fn apply_design(model: &Model, mut sample: Sample) -> Sample {
    let find_data_of_column = |column: &Expr| {
        let is_column = column.as_symbol()?.role == Role::Column;
        model
            .data
            .iter()
            .find(|data| is_column && matches!(&data.source, DataSource::Scalar(source) if source == column))
    };
    for data in &model.data {
        let row_count = sample.get_row_count();
        match &data.source {
            DataSource::Vector(entries) => {
                let formulas: Vec<Expr> =
                    entries.iter().filter_map(build_entry_formula).take(MAX_PARAMETER_COUNT).collect();
                let is_dependent = formulas.len() > 1 && are_linearly_dependent(&formulas);
                let values = sample.get_values_mut(&data.name);
                for row in values.chunks_mut(values.len() / row_count) {
                    if formulas.iter().any(Expr::is_one) {
                        row[0] = 1.0;
                    }
                    if is_dependent {
                        row.fill(row[0]);
                    }
                }
            }
            DataSource::Scalar(formula) => {
                let evaluate_row = |row| {
                    evaluate_scalar(formula, &|column| {
                        Some(sample.get_values(&find_data_of_column(column)?.name)[row])
                    })
                };
                let values: Vec<f64> = (0..row_count).map(evaluate_row).collect();
                if values.iter().all(|value| value.is_finite()) && !formula.any_subterm(&Expr::is_condition) {
                    sample.get_values_mut(&data.name).copy_from_slice(&values);
                }
            }
            DataSource::Class(_) => {}
        }
    }
    sample
}

/// Returns the condition that selects a branch of `expr`, if it is a piecewise function.
fn build_branch_test(expr: &Expr) -> Option<Expr> {
    match expr.parts() {
        _ if !expr.free_indices().is_empty() => None,
        (Head::Call(Func::Max | Func::Min), [left, right]) => Some(left.apply_binary(Func::Less, right)),
        (Head::Call(Func::Abs | Func::Sign), [argument]) => {
            Some(argument.apply_binary(Func::Less, &Expr::zero()))
        }
        _ => expr.is_condition().then(|| expr.clone()),
    }
}

/// Whether the rows of `sample` take both branches of every piecewise function in `row`.
fn covers_branches(row: &Expr, sample: &Sample) -> bool {
    row.list_subterms().iter().filter_map(build_branch_test).all(|test| {
        [0.0, 1.0].iter().all(|outcome| {
            (0..sample.get_row_count()).any(|row| sample.evaluate_at(&test, row, &[]) == *outcome)
        })
    })
}
