//! The Cholesky factor of a symmetric matrix, computed in blocks so that nearly all the
//! arithmetic is done by [`Panel`].

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use pulp::{Arch, Simd, WithSimd};

use super::{Block, Column, Panel, Precision};

/// The number of rows factored in one step. More would speed the updates but slow the substitutions.
const BLOCK_SIZE: usize = 128;

/// The upper triangular U for which a positive definite matrix A is UᵀU.
#[derive(Clone, Debug)]
pub struct Cholesky {
    upper: DMatrix<f64>,
}

impl Cholesky {
    /// Reads only the upper triangle. `None` unless the matrix is square, finite and positive
    /// definite.
    pub fn new(mut matrix: DMatrix<f64>) -> Option<Cholesky> {
        let n = matrix.is_square().then_some(matrix.nrows())?;
        let (entries, mut panel) = (matrix.as_mut_slice(), Panel::new(Precision::Double));
        for rows in split_blocks(n) {
            for j in rows.clone() {
                let (factored, column) = entries.split_at_mut(j * n);
                solve_triangular_block(factored, n, rows.start..j, &mut column[..n]);
                let pivot = column[j] - column[rows.start..j].iter().map(|u| u * u).sum::<f64>();
                if !(pivot > 0.0 && pivot.is_finite()) {
                    return None;
                }
                column[j] = pivot.sqrt();
                column[j + 1..n].fill(0.0);
            }
            if rows.end < n {
                let (factored, rest) = entries.split_at_mut(rows.end * n);
                solve_triangular_block(factored, n, rows.clone(), rest);
                load_rows(&mut panel, rest, n, &rows);
                panel.add_gram(Some(&[-1.0; BLOCK_SIZE]), &mut rest[rows.end..], n);
            }
        }
        Some(Cholesky { upper: matrix })
    }

    /// U, whose squared diagonal holds the pivots.
    pub fn get_upper_factor(&self) -> &DMatrix<f64> {
        &self.upper
    }

    /// A⁻¹b.
    pub fn solve(&self, b: &DVector<f64>) -> DVector<f64> {
        let mut x = b.clone();
        self.upper.tr_solve_upper_triangular_mut(&mut x);
        self.upper.solve_upper_triangular_mut(&mut x);
        x
    }

    /// A⁻¹, as VᵀV where UᵀV = I.
    pub fn compute_inverse(&self) -> DMatrix<f64> {
        let (n, upper) = (self.upper.nrows(), self.upper.as_slice());
        let (mut v, mut inverse) = (DMatrix::identity(n, n), DMatrix::zeros(n, n));
        let [mut v_panel, mut upper_panel] = [Precision::Double; 2].map(Panel::new);
        for rows in split_blocks(n) {
            // V is lower triangular, so its later columns are still 0 in these rows.
            let v = &mut v.as_mut_slice()[..rows.end * n];
            solve_triangular_block(upper, n, rows.clone(), v);
            load_rows(&mut v_panel, v, n, &rows);
            v_panel.add_gram(None, inverse.as_mut_slice(), n);
            if rows.end < n {
                load_rows(&mut upper_panel, &upper[rows.end * n..], n, &rows);
                v_panel.add_cross(&upper_panel, Some(&[-1.0; BLOCK_SIZE]), &mut v[rows.end..], n);
            }
        }
        inverse.fill_lower_triangle_with_upper_triangle();
        inverse
    }
}

/// Adds the outer product of each of `vectors`' columns, times its weight, to the upper triangle of `sum`.
pub fn add_outer_products(vectors: &DMatrix<f64>, weights: &[f64], sum: &mut DMatrix<f64>) {
    let (n, mut panel) = (vectors.nrows(), Panel::new(Precision::Double));
    for chunk in split_blocks(weights.len()) {
        let rows = vectors.columns_range(chunk.clone()).transpose();
        load_rows(&mut panel, rows.as_slice(), chunk.len(), &(0..chunk.len()));
        panel.add_gram(Some(&weights[chunk]), sum.as_mut_slice(), n);
    }
}

fn split_blocks(n: usize) -> impl Iterator<Item = Range<usize>> {
    (0..n).step_by(BLOCK_SIZE).map(move |start| start..n.min(start + BLOCK_SIZE))
}

/// Loads some rows of the columns of length `n` that are stored consecutively in `entries`.
fn load_rows(panel: &mut Panel, entries: &[f64], n: usize, rows: &Range<usize>) {
    let columns: Vec<Column> = entries.chunks_exact(n).map(Column::new).collect();
    panel.load_block(&Block::new(&columns, rows.clone()));
}

/// Replaces `rows` of each of `columns` by the x that solves Dᵀx = those rows, where D is the
/// block of `upper` on the diagonal at `rows`. The columns of both have length `n`.
fn solve_triangular_block(upper: &[f64], n: usize, rows: Range<usize>, columns: &mut [f64]) {
    // The wide form takes 32 kB of stack, which would cost a small fit more than all its algebra.
    match columns.len() / n {
        ..16 => Arch::new().dispatch(TriangularSolve::<1> { upper, n, rows, columns }),
        _ => Arch::new().dispatch(TriangularSolve::<32> { upper, n, rows, columns }),
    }
}

/// Solves `N` columns at once, one in each lane.
struct TriangularSolve<'a, const N: usize> {
    upper: &'a [f64],
    n: usize,
    rows: Range<usize>,
    columns: &'a mut [f64],
}

impl<const N: usize> WithSimd for TriangularSolve<'_, N> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let TriangularSolve { upper, n, rows, columns } = self;
        let mut x = [[0.0; N]; BLOCK_SIZE];
        for group in columns.chunks_mut(N * n) {
            for (lane, column) in group.chunks_exact(n).enumerate() {
                x.iter_mut().zip(&column[rows.clone()]).for_each(|(x, &entry)| x[lane] = entry);
            }
            for (k, i) in rows.clone().enumerate() {
                let mut residual = x[k];
                for (earlier, u) in x.iter().zip(&upper[i * n..][rows.start..i]) {
                    for lane in 0..N {
                        residual[lane] -= u * earlier[lane];
                    }
                }
                for lane in 0..N {
                    x[k][lane] = residual[lane] / upper[i * n + i];
                }
            }
            for (lane, column) in group.chunks_exact_mut(n).enumerate() {
                x.iter().zip(&mut column[rows.clone()]).for_each(|(x, entry)| *entry = x[lane]);
            }
        }
    }
}
