//! The delta method, in the basis in which the fit was made.
//!
//! The coefficients of nearly collinear columns, such as the powers of a year, have a covariance C in
//! which gᵀCg cancels to rounding. C is therefore kept in the factored form B·C̃·Bᵀ, where B is the
//! change of basis, and Bᵀg is computed in twice the working precision.

use serde::{Deserialize, Serialize};

use super::reference::Reference;
use crate::objective::{Basis, SparseGradient};

/// A variance is reported only if the bound on its rounding error is below this fraction of it.
const MAX_ROUNDING_FRACTION: f64 = 1e-3;
/// A quantity is inestimable if an inestimable direction, which is about one standard error long,
/// changes it by more than this many of its standard errors. Rounding gives about 10⁻¹⁰.
const MAX_INESTIMABLE_CHANGE: f64 = 1e-4;

/// What intervals need besides the covariance matrix of the declared parameters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Uncertainty {
    pub reference: Reference,
    /// `(target, source, multiplier)`: parameter `target` is its own coordinate plus, for each such
    /// triple, `multiplier` times coordinate `source`.
    pub shears: Vec<(usize, usize, f64)>,
    /// The estimates as coordinates. Empty if there are no shears.
    pub coordinates: Vec<f64>,
    /// The rows of C̃ that differ from those of the reported matrix, each with its index.
    pub replaced_rows: Vec<(usize, Vec<f64>)>,
    /// Random directions, in the coordinates, along which the sandwich has no information.
    pub inestimable_directions: Vec<Vec<f64>>,
}

impl Uncertainty {
    pub fn from_basis(basis: &Basis) -> Uncertainty {
        let shears = basis.shears.iter().map(|shear| (shear.target, shear.source, shear.coefficient));
        Uncertainty { shears: shears.collect(), ..Uncertainty::default() }
    }

    /// Whether every index and length suits `parameter_count` parameters.
    pub fn is_consistent(&self, parameter_count: usize) -> bool {
        let vectors = self.replaced_rows.iter().map(|(_, row)| row).chain(&self.inestimable_directions);
        let mut vectors = vectors.chain(Some(&self.coordinates).filter(|_| !self.shears.is_empty()));
        vectors.all(|vector| vector.len() == parameter_count)
            && self.shears.iter().all(|&(target, source, _)| target.max(source) < parameter_count)
            && self.replaced_rows.iter().all(|(index, _)| *index < parameter_count)
            && self.reference.get_df().is_none_or(|df| df > 0.0)
            && self.reference.get_se_factor() >= 1.0
    }

    /// Whether the sandwich cannot estimate a quantity with this `gradient` in the coordinates.
    pub fn is_inestimable(&self, gradient: &SparseGradient, se: f64) -> bool {
        (self.inestimable_directions.iter())
            .any(|direction| compute_dot(gradient, direction).abs() > MAX_INESTIMABLE_CHANGE * se)
    }

    /// Bᵀg, for the `gradient` g in the declared parameters.
    pub fn transform_gradient(&self, gradient: &SparseGradient) -> Vec<(usize, f64)> {
        let mut merged = gradient.to_vec();
        if self.shears.is_empty() {
            return merged;
        }
        merged.sort_by_key(|&(index, _)| index);
        merged.dedup_by(|next, kept| {
            let is_repeated = next.0 == kept.0;
            kept.1 += if is_repeated { next.1 } else { 0.0 };
            is_repeated
        });
        let find = |index: usize| merged.binary_search_by_key(&index, |&(index, _)| index).ok();
        let mut transformed = merged.clone();
        for shears in self.shears.chunk_by(|a, b| a.1 == b.1) {
            let source = shears[0].1;
            let terms =
                shears.iter().map(|&(target, _, multiplier)| (target, multiplier)).chain([(source, 1.0)]);
            let slope = sum_products(
                terms.filter_map(|(index, multiplier)| Some((multiplier, merged[find(index)?].1))),
            );
            match find(source) {
                Some(position) => transformed[position].1 = slope,
                None => transformed.push((source, slope)),
            }
        }
        transformed
    }
}

/// The covariance of the coordinates.
pub(crate) struct Covariance<'a> {
    pub uncertainty: &'a Uncertainty,
    rows: Vec<&'a [f64]>,
    is_replaced: Vec<bool>,
    /// False for a parameter whose variance is unknown, such as one on a bound.
    is_known: Vec<bool>,
    deviations: Vec<f64>,
}

impl<'a> Covariance<'a> {
    /// `matrix` is the reported one. `is_known` says of each parameter whether it is fixed or has a
    /// standard error.
    pub fn new(
        matrix: &'a [Vec<f64>],
        uncertainty: &'a Uncertainty,
        is_known: impl IntoIterator<Item = bool>,
    ) -> Covariance<'a> {
        let mut rows: Vec<&[f64]> = matrix.iter().map(Vec::as_slice).collect();
        let (mut is_replaced, mut is_known) = (vec![false; rows.len()], Vec::from_iter(is_known));
        for (index, row) in &uncertainty.replaced_rows {
            (rows[*index], is_replaced[*index], is_known[*index]) = (row, true, true);
        }
        let deviations = rows.iter().enumerate().map(|(index, row)| row[index].abs().sqrt()).collect();
        Covariance { uncertainty, rows, is_replaced, is_known, deviations }
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        if self.is_replaced[column] { self.rows[column][row] } else { self.rows[row][column] }
    }

    /// Whether these parameters all have a variance, and are their own coordinates.
    pub fn is_plain(&self, mut indices: std::ops::Range<usize>) -> bool {
        self.uncertainty.shears.is_empty()
            && indices.all(|index| self.is_known[index] && !self.is_replaced[index])
    }

    /// The least variance that is distinguishable from rounding, for a `gradient` in the coordinates.
    pub fn compute_min_variance(&self, gradient: &SparseGradient) -> f64 {
        let bound: f64 = gradient.iter().map(|&(index, slope)| slope.abs() * self.deviations[index]).sum();
        f64::EPSILON * bound * bound / MAX_ROUNDING_FRACTION
    }

    /// The standard error for a `gradient` in the coordinates. `None` if it needs a variance that is
    /// unknown or inestimable, or if rounding would dominate it.
    pub fn compute_se(&self, gradient: &SparseGradient) -> Option<f64> {
        let mut variance = 0.0;
        for (position, &(row, slope)) in gradient.iter().enumerate().filter(|(_, (_, slope))| *slope != 0.0) {
            if !self.is_known[row] {
                return None;
            }
            let cross: f64 =
                gradient[..position].iter().map(|&(column, other)| other * self.get(row, column)).sum();
            variance += slope * (slope * self.get(row, row) + 2.0 * cross);
        }
        let se = variance.sqrt();
        (se.is_finite()
            && variance >= self.compute_min_variance(gradient)
            && !self.uncertainty.is_inestimable(gradient, se))
        .then_some(se)
    }
}

pub(super) fn compute_dot(gradient: &SparseGradient, vector: &[f64]) -> f64 {
    gradient.iter().map(|&(index, slope)| slope * vector[index]).sum()
}

/// ∑ a·b as if in twice the working precision (Ogita, Rump and Oishi's `Dot2`).
fn sum_products(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut sum, mut error) = (0.0, 0.0);
    for (a, b) in pairs {
        let product = a * b;
        let total = sum + product;
        let added = total - sum;
        error += a.mul_add(b, -product) + ((sum - (total - added)) + (product - added));
        sum = total;
    }
    sum + error
}
