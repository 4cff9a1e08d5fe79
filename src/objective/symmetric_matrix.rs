//! Symmetric matrices in which one block may be known to be diagonal.
//!
//! No row has two levels of one factor, so the levels' block of a Hessian is diagonal. Eliminating
//! it first makes a step cost time in proportion to the number of levels, not to its cube.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::math::{Cholesky, add_outer_products};

/// A symmetric matrix that stores only the diagonal of the block `diagonal_range` × `diagonal_range`.
#[derive(Clone, Default)]
pub struct SymmetricMatrix {
    diagonal_range: Range<usize>,
    /// Among the indices outside `diagonal_range`.
    dense: DMatrix<f64>,
    /// A row for each index outside `diagonal_range`, and a column for each inside.
    border: DMatrix<f64>,
    diagonal: DVector<f64>,
}

#[derive(Clone, Copy)]
enum Slot {
    Dense(usize),
    Sparse(usize),
}

/// The factors of a positive definite [`SymmetricMatrix`].
#[derive(Clone)]
pub struct SchurFactorization {
    diagonal_range: Range<usize>,
    /// Of the Schur complement of the diagonal block.
    schur: Cholesky,
    /// The border, with each column divided by its diagonal entry.
    multipliers: DMatrix<f64>,
    diagonal: DVector<f64>,
    /// The smallest ratio of a pivot to its diagonal entry: 1 − R² of a column on those before it.
    pub min_pivot: f64,
}

impl SymmetricMatrix {
    pub fn create_zeros(dimension: usize, diagonal_range: Range<usize>) -> SymmetricMatrix {
        let (dense, levels) = (dimension - diagonal_range.len(), diagonal_range.len());
        SymmetricMatrix {
            diagonal_range,
            dense: DMatrix::zeros(dense, dense),
            border: DMatrix::zeros(dense, levels),
            diagonal: DVector::zeros(levels),
        }
    }

    pub fn from_dense(dense: DMatrix<f64>) -> SymmetricMatrix {
        SymmetricMatrix {
            diagonal_range: 0..0,
            border: DMatrix::zeros(dense.nrows(), 0),
            diagonal: DVector::zeros(0),
            dense,
        }
    }

    pub fn create_zeros_like(&self) -> SymmetricMatrix {
        SymmetricMatrix::create_zeros(self.get_dimension(), self.diagonal_range.clone())
    }

    pub fn get_dimension(&self) -> usize {
        self.dense.nrows() + self.diagonal.len()
    }

    #[inline]
    fn locate_index(&self, i: usize) -> Slot {
        match i {
            _ if i < self.diagonal_range.start => Slot::Dense(i),
            _ if i < self.diagonal_range.end => Slot::Sparse(i - self.diagonal_range.start),
            _ => Slot::Dense(i - self.diagonal_range.len()),
        }
    }

    #[inline]
    pub fn get_entry(&self, i: usize, j: usize) -> f64 {
        match (self.locate_index(i), self.locate_index(j)) {
            (Slot::Dense(a), Slot::Dense(b)) => self.dense[(a, b)],
            (Slot::Dense(a), Slot::Sparse(b)) | (Slot::Sparse(b), Slot::Dense(a)) => self.border[(a, b)],
            (Slot::Sparse(a), Slot::Sparse(b)) => {
                if a == b {
                    self.diagonal[a]
                } else {
                    0.0
                }
            }
        }
    }

    /// Sets entries (i, j) and (j, i), if they are stored.
    #[inline]
    pub fn set_entry(&mut self, i: usize, j: usize, value: f64) {
        match (self.locate_index(i), self.locate_index(j)) {
            (Slot::Dense(a), Slot::Dense(b)) => (self.dense[(a, b)], self.dense[(b, a)]) = (value, value),
            (Slot::Dense(a), Slot::Sparse(b)) | (Slot::Sparse(b), Slot::Dense(a)) => {
                self.border[(a, b)] = value
            }
            (Slot::Sparse(a), Slot::Sparse(b)) if a == b => self.diagonal[a] = value,
            _ => {}
        }
    }

    /// Adds `value` to entry (i, j) and again to entry (j, i), even if they are the same.
    #[inline]
    pub fn add_pair(&mut self, i: usize, j: usize, value: f64) {
        self.set_entry(i, j, self.get_entry(i, j) + if i == j { 2.0 * value } else { value });
    }

    pub fn add_to_diagonal(&mut self, i: usize, value: f64) {
        self.set_entry(i, i, self.get_entry(i, i) + value);
    }

    /// Whether every entry of vvᵀ is stored, for the sparse `vector` v.
    pub fn stores_outer_product(&self, vector: &[(usize, f64)]) -> bool {
        let mut in_block =
            vector.iter().map(|&(index, _)| index).filter(|index| self.diagonal_range.contains(index));
        in_block.next().is_none_or(|first| in_block.all(|index| index == first))
    }

    /// Adds `coefficient` times the stored entries of vvᵀ, for the sparse `vector` v, whose indices may repeat.
    pub fn add_outer_product(&mut self, coefficient: f64, vector: &[(usize, f64)]) {
        for (position, &(i, a)) in vector.iter().enumerate() {
            self.add_to_diagonal(i, coefficient * a * a);
            vector[..position].iter().for_each(|&(j, b)| self.add_pair(i, j, coefficient * a * b));
        }
    }

    /// Adds a multiple of a matrix of the same shape.
    pub fn add_scaled(&mut self, coefficient: f64, other: &SymmetricMatrix) {
        let source = [other.dense.as_slice(), other.border.as_slice(), other.diagonal.as_slice()];
        for (target, source) in self.get_storage().into_iter().zip(source) {
            target.iter_mut().zip(source).for_each(|(a, b)| *a += coefficient * b);
        }
    }

    pub fn scale_entries(&mut self, coefficient: f64) {
        self.get_storage().into_iter().flatten().for_each(|entry| *entry *= coefficient);
    }

    fn get_storage(&mut self) -> [&mut [f64]; 3] {
        [self.dense.as_mut_slice(), self.border.as_mut_slice(), self.diagonal.as_mut_slice()]
    }

    pub fn is_finite(&self) -> bool {
        // With no early exit, the loop is vectorised.
        let are_finite = |entries: &[f64]| entries.iter().fold(true, |all, vector| all & vector.is_finite());
        [self.dense.as_slice(), self.border.as_slice(), self.diagonal.as_slice()].into_iter().all(are_finite)
    }

    /// The indices `j` for which entry (i, j) is stored.
    fn list_stored_columns(&self, i: usize) -> impl Iterator<Item = usize> + use<> {
        let in_block = if self.diagonal_range.contains(&i) { i..i + 1 } else { self.diagonal_range.clone() };
        (0..self.diagonal_range.start).chain(in_block).chain(self.diagonal_range.end..self.get_dimension())
    }

    /// Multiplies row and column `i`. A factor of 0 clears them, whatever they held.
    pub fn scale_index(&mut self, i: usize, coefficient: f64) {
        for j in self.list_stored_columns(i) {
            let scaled = self.get_entry(i, j) * coefficient * if i == j { coefficient } else { 1.0 };
            self.set_entry(i, j, if coefficient == 0.0 { 0.0 } else { scaled });
        }
    }

    /// Adds a multiple of row `source` to row `target`, and likewise for the columns.
    pub fn apply_shear(&mut self, source: usize, target: usize, coefficient: f64) {
        let corner = self.get_entry(target, target)
            + coefficient
                * (2.0 * self.get_entry(source, target) + coefficient * self.get_entry(source, source));
        for j in self.list_stored_columns(target) {
            self.set_entry(target, j, self.get_entry(target, j) + coefficient * self.get_entry(source, j));
        }
        self.set_entry(target, target, corner);
    }

    pub fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let (outer, inner) = split_vector(vector, &self.diagonal_range);
        let outer_product = &self.dense * &outer + &self.border * &inner;
        join_vector(
            &outer_product,
            &(self.border.tr_mul(&outer) + self.diagonal.component_mul(&inner)),
            &self.diagonal_range,
        )
    }

    pub fn to_dense(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.get_dimension(), self.get_dimension(), |i, j| self.get_entry(i, j))
    }

    pub fn to_rows(&self) -> Vec<Vec<f64>> {
        // Columns are the same as rows, and lie together in memory.
        (0..self.get_dimension())
            .map(|j| (0..self.get_dimension()).map(|i| self.get_entry(i, j)).collect())
            .collect()
    }

    /// Factors the matrix, if it is positive definite.
    pub fn factorize_exactly(&self) -> Option<SchurFactorization> {
        self.factorize_shifted(|_| 0.0)
    }

    /// Factors the matrix with `shift(i)` added to each diagonal entry, if that is positive definite.
    pub fn factorize_shifted(&self, shift: impl Fn(usize) -> f64) -> Option<SchurFactorization> {
        let (outer, inner) =
            split_vector(&(0..self.get_dimension()).map(shift).collect::<Vec<_>>(), &self.diagonal_range);
        let diagonal = &self.diagonal + inner;
        let shifted_diagonal = self.dense.diagonal() + outer;
        if !diagonal.iter().chain(&shifted_diagonal).all(|&d| d > 0.0 && d.is_finite()) {
            return None;
        }
        let mut schur = self.dense.clone();
        schur.set_diagonal(&shifted_diagonal);
        let mut multipliers = self.border.clone();
        if !diagonal.is_empty() {
            multipliers.column_iter_mut().zip(&diagonal).for_each(|(mut column, d)| column /= *d);
            let weights: Vec<f64> = diagonal.iter().map(|d| -d.recip()).collect();
            add_outer_products(&self.border, &weights, &mut schur);
        }
        let schur = Cholesky::new(schur)?;
        let pivots = shifted_diagonal
            .iter()
            .enumerate()
            .map(|(i, entry)| schur.get_upper_factor()[(i, i)].powi(2) / entry);
        let min_pivot = pivots.fold(1.0, f64::min);
        (min_pivot > 0.0).then(|| SchurFactorization {
            diagonal_range: self.diagonal_range.clone(),
            schur,
            multipliers,
            diagonal,
            min_pivot,
        })
    }
}

impl SchurFactorization {
    pub fn solve_system(&self, vector: &[f64]) -> Vec<f64> {
        let (mut outer, inner) = split_vector(vector, &self.diagonal_range);
        if inner.is_empty() {
            return self.schur.solve(&outer).data.into();
        }
        outer -= &self.multipliers * &inner;
        let outer = self.schur.solve(&outer);
        let inner = inner.component_div(&self.diagonal) - self.multipliers.tr_mul(&outer);
        join_vector(&outer, &inner, &self.diagonal_range)
    }

    /// gᵀA⁻¹g, where g is `gradient`.
    pub fn compute_decrement(&self, gradient: &[f64]) -> f64 {
        super::dot_product(&self.solve_system(gradient), gradient)
    }

    /// Lz, where LLᵀ = A⁻¹ and z is `whitened`. The result x has xᵀAx = zᵀz.
    pub fn unwhiten_vector(&self, whitened: &[f64]) -> Vec<f64> {
        let (mut outer, inner) = split_vector(whitened, &self.diagonal_range);
        self.schur.get_upper_factor().solve_upper_triangular_mut(&mut outer);
        let inner = inner.component_div(&self.diagonal.map(f64::sqrt)) - self.multipliers.tr_mul(&outer);
        join_vector(&outer, &inner, &self.diagonal_range)
    }

    /// The pivot of each index. The diagonal block is eliminated first.
    pub fn list_pivots(&self) -> Vec<f64> {
        let outer = self.schur.get_upper_factor().diagonal().map(|entry| entry * entry);
        join_vector(&outer, &self.diagonal, &self.diagonal_range)
    }

    /// A⁻¹ M A⁻¹, where these are the factors of A.
    pub fn compute_sandwich(&self, meat: &SymmetricMatrix) -> SymmetricMatrix {
        let mut matrix = meat.to_dense();
        let dimension = matrix.nrows();
        for _ in 0..2 {
            for column in matrix.as_mut_slice().chunks_mut(dimension) {
                column.copy_from_slice(&self.solve_system(column));
            }
            matrix.transpose_mut();
        }
        matrix.fill_upper_triangle_with_lower_triangle();
        SymmetricMatrix::from_dense(matrix)
    }

    /// The inverse. Unless `is_dense`, it has only the entries that the matrix stored.
    pub fn compute_inverse(&self, is_dense: bool) -> SymmetricMatrix {
        let dense = self.schur.compute_inverse();
        let border = -(&dense * &self.multipliers);
        let compute_diagonal =
            |k: usize| 1.0 / self.diagonal[k] - self.multipliers.column(k).dot(&border.column(k));
        let diagonal = DVector::from_fn(self.diagonal.len(), |k, _| compute_diagonal(k));
        let inverse =
            SymmetricMatrix { diagonal_range: self.diagonal_range.clone(), dense, border, diagonal };
        if !is_dense || self.diagonal_range.is_empty() {
            return inverse;
        }
        let mut full = inverse.to_dense();
        let mut block = self.multipliers.transpose() * -&inverse.border;
        block.fill_upper_triangle_with_lower_triangle();
        block.set_diagonal(&inverse.diagonal);
        full.view_mut((self.diagonal_range.start, self.diagonal_range.start), block.shape())
            .copy_from(&block);
        SymmetricMatrix::from_dense(full)
    }
}

/// The entries outside the range, and those inside.
fn split_vector(vector: &[f64], diagonal_range: &Range<usize>) -> (DVector<f64>, DVector<f64>) {
    let outer = [&vector[..diagonal_range.start], &vector[diagonal_range.end..]].concat();
    (DVector::from_vec(outer), DVector::from_column_slice(&vector[diagonal_range.clone()]))
}

fn join_vector(outer: &DVector<f64>, inner: &DVector<f64>, diagonal_range: &Range<usize>) -> Vec<f64> {
    let (before, after) = outer.as_slice().split_at(diagonal_range.start);
    [before, inner.as_slice(), after].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_example() -> SymmetricMatrix {
        let mut random = fastrand::Rng::with_seed(1);
        let mut matrix = SymmetricMatrix::create_zeros(7, 2..6);
        for (i, j) in (0..7).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            matrix.set_entry(i, j, random.f64() + if i == j { 7.0 } else { 0.0 });
        }
        matrix
    }

    #[test]
    fn eliminating_the_diagonal_block_solves_and_inverts() {
        let matrix = create_example();
        let factorization = matrix.factorize_exactly().unwrap();
        let vector = [1.0, -2.0, 3.0, 0.5, 0.0, 4.0, -1.0];
        let product = matrix.multiply_vector(&factorization.solve_system(&vector));
        assert!(product.iter().zip(vector).all(|(a, b)| (a - b).abs() < 1e-13));
        let product = factorization.compute_inverse(true).to_dense() * matrix.to_dense();
        assert!((product - DMatrix::identity(7, 7)).amax() < 1e-13);
    }

    #[test]
    fn unwhitening_preserves_the_quadratic_form() {
        let matrix = create_example();
        let whitened = [1.0, -2.0, 3.0, 0.5, 0.0, 4.0, -1.0];
        let vector = matrix.factorize_exactly().unwrap().unwhiten_vector(&whitened);
        let actual = crate::objective::dot_product(&vector, &matrix.multiply_vector(&vector));
        assert!((actual - 31.25).abs() < 1e-12, "{actual}");
    }

    #[test]
    fn a_shear_is_a_congruence() {
        let mut matrix = create_example();
        let mut shear = DMatrix::identity(7, 7);
        shear[(6, 3)] = 0.5;
        let expected = &shear * matrix.to_dense() * shear.transpose();
        matrix.apply_shear(3, 6, 0.5);
        assert!((matrix.to_dense() - expected).amax() < 1e-13);
    }
}
