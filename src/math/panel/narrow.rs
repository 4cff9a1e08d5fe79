//! Products of few columns. Each entry of a tile is a dot product, with a register to itself.

use bytemuck::{Zeroable, cast_slice};
use pulp::Simd;

use super::Product;
use super::lanes::{Float, sum_lanes, unrolled};
use crate::math::prefetch;

/// The side of the largest tile.
pub const MAX_TILE_SIZE: usize = 4;

impl<T: Float, S: Simd> Product<'_, T, S> {
    /// `workspace` must hold `MAX_TILE_SIZE` columns.
    #[inline(always)]
    pub(super) fn multiply_by_dot_products(self, workspace: &mut [T::Vector<S>]) {
        // A tile's sums, one side's entries and one more must fit in the registers.
        if const { S::REGISTER_COUNT >= 32 } {
            self.multiply_by_tiles::<MAX_TILE_SIZE>(workspace);
        } else {
            self.multiply_by_tiles::<3>(workspace);
        }
    }

    #[inline(always)]
    fn multiply_by_tiles<const TILE: usize>(mut self, workspace: &mut [T::Vector<S>]) {
        for i in (0..self.height).step_by(TILE) {
            match self.height - i {
                1 => self.multiply_strip::<1, TILE>(i, workspace),
                2 => self.multiply_strip::<2, TILE>(i, workspace),
                3 => self.multiply_strip::<3, TILE>(i, workspace),
                _ => self.multiply_strip::<TILE, TILE>(i, workspace),
            }
        }
    }

    /// Computes `M` rows of the result from row `i`.
    #[inline(always)]
    fn multiply_strip<const M: usize, const TILE: usize>(
        &mut self,
        i: usize,
        workspace: &mut [T::Vector<S>],
    ) {
        prefetch::report_work(M);
        let pitch = T::get_column_stride::<S>();
        let (source, scaled) = (&self.left[i * pitch..][..M * pitch], &mut workspace[..M * pitch]);
        for (index, &weight) in self.weights.iter().enumerate().take(pitch) {
            unrolled!(m in [0 1 2 3] < M, {
                scaled[m * pitch + index] = T::mul(self.simd, source[m * pitch + index], weight);
            });
        }
        let end = if self.is_triangle { i } else { self.width };
        for j in (0..end - end % TILE).step_by(TILE) {
            self.multiply_tile::<M, TILE, false>(scaled, i, j);
        }
        for j in end - end % TILE..end {
            self.multiply_tile::<M, 1, false>(scaled, i, j);
        }
        if self.is_triangle {
            self.multiply_tile::<M, M, true>(scaled, i, i);
        }
    }

    /// Computes `M` rows and `N` columns of the result from entry (i, j), or their lower triangle.
    #[inline(always)]
    fn multiply_tile<const M: usize, const N: usize, const TRIANGLE: bool>(
        &mut self,
        scaled: &[T::Vector<S>],
        i: usize,
        j: usize,
    ) {
        prefetch::report_work(size_of::<T>() * M * N / 16);
        let pitch = T::get_column_stride::<S>();
        let (rows, columns) = (&scaled[..M * pitch], &self.right[j * pitch..][..N * pitch]);
        let mut sums = [<T::Vector<S>>::zeroed(); 16];
        for index in 0..self.weights.len().min(pitch) {
            unrolled!(n in [0 1 2 3] < N, {
                unrolled!(m in [0 1 2 3] < M, {
                    if !TRIANGLE || n <= m {
                        let terms = [rows[m * pitch + index], columns[n * pitch + index], sums[N * m + n]];
                        sums[N * m + n] = T::mul_add(self.simd, terms);
                    }
                });
            });
        }
        sum_lanes::<T, S>(self.simd, &mut sums);
        let sums: &[T] = cast_slice(&sums);
        unrolled!(m in [0 1 2 3] < M, {
            let width = if TRIANGLE { m + 1 } else { N };
            let out = &mut self.out[(i + m) * self.stride + j..][..width];
            unrolled!(n in [0 1 2 3] < width, out[n] += sums[N * m + n].into());
        });
    }
}
