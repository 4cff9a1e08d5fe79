//! A change of basis that makes nearly collinear columns orthogonal.
//!
//! XᵀWX squares the condition number of X, so a column of dates beside an intercept, or the powers
//! of one variable, would lose every digit. Such a column is replaced by its residual on those
//! before it, computed in twice the working precision, and the fit runs in the new coefficients.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::objective::CompiledObjective;
use super::rows::{Design, LinearPredictor, Rows, StoredColumn};
use crate::algebra::Expr;
use crate::math::{BLOCK, Block, Column, Panel, Precision, map_parallel, prefetch};
use crate::objective::{Basis, Shear};

/// A column is replaced if those before it leave less than this fraction of its sum of squares.
const MIN_RESIDUAL_FRACTION: f64 = 1e-4;
/// The relative rounding error of a column that is not of integers, as when written with 15 digits.
const COLUMN_ROUNDING: f64 = 1e-14;
/// A residual that is still collinear after this many refinements lies in the span of the others.
const MAX_REFINEMENT_COUNT: usize = 4;
/// Wider designs are left unchanged, because examining them would cost as much as the fit.
const MAX_COLUMN_COUNT: usize = 256;

/// A new column, with all the frame's rows.
#[derive(Clone)]
pub(super) struct ReplacedColumn {
    design_key: Vec<Expr>,
    slot: usize,
    values: Arc<Vec<f64>>,
}

/// A column of a design as the orthogonalization sees it.
struct Candidate<'a> {
    /// `None` is a column of ones.
    values: Option<StoredColumn<'a>>,
    /// One dense slot, or the slots of a factor whose levels add up to a column of ones.
    slots: std::ops::Range<usize>,
    /// Whether its coefficients may absorb parts of later columns.
    is_regressor: bool,
}

impl<'a> CompiledObjective<'a> {
    /// The basis and the columns of a better conditioned objective, if this one needs it.
    pub(super) fn find_conditioned_basis(&self, is_free: &[bool]) -> Option<(Basis, Vec<ReplacedColumn>)> {
        let rows = self.data.main.as_ref()?;
        let mut read_counts = vec![0; is_free.len()];
        rows.iter_parameter_indices()
            .chain(self.coefficient.iter().flat_map(Rows::iter_parameter_indices))
            .for_each(|index| read_counts[index] += 1);
        // A prior's kinks must stay aligned with the axes.
        if self.compiled.nonsmooth_formulas.iter().any(|edge| !edge.is_per_row) && self.properties.has_kinks {
            self.priors
                .iter()
                .flat_map(Rows::iter_parameter_indices)
                .for_each(|index| read_counts[index] += 1);
        }
        let (mut basis, mut replaced) = (Basis::default(), vec![]);
        for (design_index, design) in
            rows.designs.iter().enumerate().filter(|(_, design)| design.dense.len() <= MAX_COLUMN_COUNT)
        {
            let predictors: Vec<&LinearPredictor> =
                rows.predictors.iter().filter(|linear| linear.design == design_index).collect();
            let is_regressor = |slot: usize| {
                predictors.iter().all(|linear| {
                    linear.slots[slot].is_some_and(|(index, _)| read_counts[index] == 1 && is_free[index])
                })
            };
            let candidates = list_candidates(design, &is_regressor);
            for (position, weights, values) in compute_residual_columns(&candidates, rows.row_count) {
                let slot = candidates[position].slots.start;
                replaced.push(ReplacedColumn { design_key: design.key.clone(), slot, values });
                for linear in &predictors {
                    let (source, source_factor) = linear.slots[slot].expect("a dense slot has a parameter");
                    for (regressor, &weight) in
                        candidates[..position].iter().zip(&weights).filter(|&(_, &weight)| weight != 0.0)
                    {
                        basis.shears.extend(linear.slots[regressor.slots.clone()].iter().flatten().map(
                            |&(target, factor)| Shear {
                                target,
                                source,
                                coefficient: weight * source_factor / factor,
                            },
                        ));
                    }
                }
            }
        }
        (!replaced.is_empty()).then_some((basis, replaced))
    }

    /// `rows` with the columns of this objective's basis, and `true`; or unchanged, and `false`, if they
    /// lack one of those designs and so read the declared parameters.
    pub(super) fn rebase_rows(&self, mut rows: Rows<'a>) -> (Rows<'a>, bool) {
        let find_design =
            |column: &ReplacedColumn| rows.designs.iter().position(|design| design.key == column.design_key);
        let Some(designs) = self.replaced_columns.iter().map(find_design).collect::<Option<Vec<usize>>>()
        else {
            return (rows, false);
        };
        for (column, design) in self.replaced_columns.iter().zip(designs) {
            rows.designs[design].dense[column.slot] = Some(StoredColumn::Computed(column.values.clone()));
        }
        (rows, true)
    }
}

/// The regressors, with any column of ones first, and then the other dense columns.
fn list_candidates<'a>(design: &Design<'a>, is_regressor: &dyn Fn(usize) -> bool) -> Vec<Candidate<'a>> {
    let create_candidate = |(slot, values): (usize, &Option<StoredColumn<'a>>)| Candidate {
        values: values.clone(),
        slots: slot..slot + 1,
        is_regressor: is_regressor(slot),
    };
    let mut candidates: Vec<Candidate> = design.dense.iter().enumerate().map(create_candidate).collect();
    if design.dense.iter().all(Option::is_some) {
        let plain_factors = design.iter_factor_slots().filter(|(_, factor)| factor.multiplier.is_none());
        let complete = plain_factors
            .map(|(first, factor)| first..first + factor.level_count)
            .find(|slots| slots.clone().all(is_regressor));
        candidates.extend(complete.map(|slots| Candidate { values: None, slots, is_regressor: true }));
    }
    candidates.sort_by_key(|candidate| (!candidate.is_regressor, candidate.values.is_some()));
    candidates
}

/// For each candidate that must be replaced: its position, the weights that form its residual from the
/// original columns, and the residual.
fn compute_residual_columns(
    candidates: &[Candidate],
    row_count: usize,
) -> Vec<(usize, DVector<f64>, Arc<Vec<f64>>)> {
    if candidates.len() < 2 || !candidates[0].is_regressor {
        return vec![];
    }
    let stride = (row_count / (8 * candidates.len()).max(4 * BLOCK)).max(1);
    // A subsample may lack the rows that distinguish a column, so redundancy is decided on all rows.
    orthogonalize_columns(candidates, row_count, stride)
        .or_else(|| orthogonalize_columns(candidates, row_count, 1))
        .unwrap_or_default()
}

/// The index of a candidate, the combination of candidates that replaces it, and that combination's values.
type OrthogonalColumn = (usize, DVector<f64>, Arc<Vec<f64>>);

/// Uses one block of rows in every `stride`. `None` if a column is redundant there and `stride` is above 1.
fn orthogonalize_columns(
    candidates: &[Candidate],
    row_count: usize,
    stride: usize,
) -> Option<Vec<OrthogonalColumn>> {
    let width = candidates.len();
    let original: Vec<Option<StoredColumn>> =
        candidates.iter().map(|candidate| candidate.values.clone()).collect();
    let (mut columns, mut residuals) = (original.clone(), vec![]);
    let mut gram = compute_gram_matrix(&columns, row_count, stride);
    let norms = gram.diagonal().map(f64::sqrt);
    let mut weights = DMatrix::identity(width, width);
    // The Cholesky factor of the regressors so far. Any other column has a row of the identity.
    let mut lower = DMatrix::identity(width, width);
    let mut is_regressor = vec![false; width];
    for j in 0..width {
        for refinement_count in 0..=MAX_REFINEMENT_COUNT {
            let mut projection = DVector::from_fn(j, |i, _| if is_regressor[i] { gram[(i, j)] } else { 0.0 });
            lower.view((0, 0), (j, j)).solve_lower_triangular_unchecked_mut(&mut projection);
            let residual_square = gram[(j, j)] - projection.norm_squared();
            let inexact = (0..=j).filter(|&i| refinement_count > 0 && !is_exact(&original[i]));
            let rounding =
                COLUMN_ROUNDING * inexact.map(|i| f64::abs(weights[(i, j)]) * norms[i]).sum::<f64>();
            if gram[(j, j)].sqrt() <= rounding
                || refinement_count == MAX_REFINEMENT_COUNT
                || !residual_square.is_finite()
            {
                (stride == 1).then_some(())?;
                break;
            }
            if residual_square > MIN_RESIDUAL_FRACTION * gram[(j, j)] {
                is_regressor[j] = candidates[j].is_regressor;
                if is_regressor[j] {
                    lower.view_mut((j, 0), (1, j)).tr_copy_from(&projection);
                    lower[(j, j)] = residual_square.sqrt();
                }
                if let Some(StoredColumn::Computed(values)) =
                    columns[j].as_ref().filter(|_| refinement_count > 0)
                {
                    residuals.push((j, weights.column(j).into_owned(), values.clone()));
                }
                break;
            }
            lower.view((0, 0), (j, j)).tr_solve_lower_triangular_unchecked_mut(&mut projection);
            let refined = weights.column(j) - weights.columns(0, j) * projection;
            weights.set_column(j, &refined);
            columns[j] = Some(combine_columns(&original[..=j], refined.as_slice(), row_count).into());
            gram = compute_gram_matrix(&columns, row_count, stride);
        }
    }
    Some(residuals)
}

/// Whether a column holds integers that `f64` represents exactly.
fn is_exact(column: &Option<StoredColumn>) -> bool {
    const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
    column.as_ref().is_none_or(|values| {
        let is_integer = match values {
            StoredColumn::Shared(numbers) => numbers.get_summary().is_integer,
            StoredColumn::Computed(values) => values.iter().all(|value| value.fract() == 0.0),
        };
        is_integer && values.compute_range().iter().all(|end| end.abs() < MAX_EXACT_INTEGER)
    })
}

/// XᵀX over one block of rows in every `stride`.
fn compute_gram_matrix(columns: &[Option<StoredColumn>], row_count: usize, stride: usize) -> DMatrix<f64> {
    let columns: Vec<Column> =
        columns.iter().map(|column| column.as_deref().map_or(Column::ONES, Column::new)).collect();
    let mut products = DMatrix::zeros(columns.len(), columns.len());
    let mut panel = Panel::new(Precision::Double);
    for start in (0..row_count).step_by(stride * BLOCK) {
        prefetch::queue_next_block(columns.iter(), start, stride);
        panel.load_block(&Block::new(&columns, start..row_count.min(start + BLOCK)));
        panel.add_gram(None, products.as_mut_slice(), columns.len());
    }
    products.fill_lower_triangle_with_upper_triangle();
    products
}

/// The weighted sum of columns, as if computed in twice the precision and then rounded (Ogita, Rump
/// and Oishi's `Dot2`).
fn combine_columns(columns: &[Option<StoredColumn>], weights: &[f64], row_count: usize) -> Vec<f64> {
    const CHUNK_ROW_COUNT: usize = 64 * BLOCK;
    let fill_chunk = |(chunk_index, sums): (usize, &mut [f64])| {
        let mut errors = vec![0.0; sums.len()];
        for (column, &weight) in columns.iter().zip(weights) {
            let column = column.as_deref();
            for (row, (sum, error)) in sums.iter_mut().zip(&mut errors).enumerate() {
                let x = column.map_or(1.0, |values| values[chunk_index * CHUNK_ROW_COUNT + row]);
                let product = weight * x;
                let total = *sum + product;
                let rounded_product = total - *sum;
                *error += weight.mul_add(x, -product)
                    + ((*sum - (total - rounded_product)) + (product - rounded_product));
                *sum = total;
            }
        }
        sums.iter_mut().zip(errors).for_each(|(sum, error)| *sum += error);
    };
    let mut sums = vec![0.0; row_count];
    map_parallel(sums.chunks_mut(CHUNK_ROW_COUNT).enumerate().collect(), fill_chunk);
    sums
}
