//! Products of many columns. Each entry of a tile has one lane, so no lanes need be added at its end.
//!
//! A band of columns, two registers wide, is weighted and transposed into rows. It stays in the
//! first-level cache while the other columns are streamed.

use bytemuck::{Zeroable, cast_slice};
use pulp::Simd;

use super::Product;
use super::lanes::{Float, transpose, unrolled};
use crate::math::pack::BLOCK;
use crate::math::prefetch;

impl<T: Float, S: Simd> Product<'_, T, S> {
    /// `workspace` must hold as many columns as two registers have lanes.
    #[inline(always)]
    pub(super) fn multiply_by_outer_products(mut self, workspace: &mut [T::Vector<S>]) {
        let (lanes, band) = (T::get_lane_count::<S>(), workspace[..2 * BLOCK].as_chunks_mut().0);
        for j in (0..self.width).step_by(2 * lanes) {
            let halves = if self.width - j > lanes { 2 } else { 1 };
            for half in 0..halves {
                self.transpose_into_band(j + half * lanes, band, half);
            }
            let mut i = if self.is_triangle { j } else { 0 };
            while i < self.height {
                // Fewer than eight accumulators would not hide the instruction latency.
                i += match self.height - i {
                    _ if halves == 1 || (self.is_triangle && i + 8 <= j + lanes) => {
                        self.multiply_band_tile::<8, 1>(band, i, j)
                    }
                    ..=4 | 7 | 8 => self.multiply_band_tile::<4, 2>(band, i, j),
                    _ => self.multiply_band_tile::<6, 2>(band, i, j),
                };
            }
        }
    }

    /// Puts one register's worth of columns from `j`, times the weights, in one half of the band.
    #[inline(always)]
    fn transpose_into_band(&self, j: usize, band: &mut [[T::Vector<S>; 2]], half: usize) {
        let (lanes, pitch) = (T::get_lane_count::<S>(), T::get_column_stride::<S>());
        prefetch::report_work(lanes);
        let columns = &self.right[j * pitch..][..lanes * pitch];
        for ((index, &weight), rows) in
            self.weights.iter().enumerate().take(pitch).zip(band.chunks_exact_mut(lanes))
        {
            let mut square = [weight; 16];
            unrolled!(k in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] < lanes, {
                square[k] = T::mul(self.simd, columns[k * pitch + index], weight);
            });
            transpose::<T, S>(&mut square);
            unrolled!(k in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] < lanes, rows[k][half] = square[k]);
        }
    }

    /// Computes `M` rows and `N` registers of the result from entry (i, j), and returns `M`.
    #[inline(always)]
    fn multiply_band_tile<const M: usize, const N: usize>(
        &mut self,
        band: &[[T::Vector<S>; 2]],
        i: usize,
        j: usize,
    ) -> usize {
        const ROWS_PER_STEP: usize = 32;
        let lanes = T::get_lane_count::<S>();
        let columns = &cast_slice::<_, T>(self.left)[i * BLOCK..][..M * BLOCK];
        // A wide panel and its result do not stay in the cache.
        let (next, out) = (columns.as_ptr_range().end, self.out.as_ptr().wrapping_add(i * self.stride + j));
        unrolled!(m in [0 1 2 3 4 5 6 7] < M, {
            let row = out.wrapping_add(m * self.stride);
            (0..N * lanes + 7).step_by(8).for_each(|n| prefetch::prefetch_line(row.wrapping_add(n).addr()));
        });
        let mut sums = [[<T::Vector<S>>::zeroed(); N]; M];
        let (rows, band) = (BLOCK.min(self.weights.len() * lanes), &band[..BLOCK]);
        for start in (0..rows).step_by(ROWS_PER_STEP) {
            prefetch::report_work(2);
            for index in start..rows.min(start + ROWS_PER_STEP) {
                prefetch::prefetch_line(next.wrapping_add(index * M).addr());
                unrolled!(m in [0 1 2 3 4 5 6 7] < M, {
                    let entry = T::splat(self.simd, columns[m * BLOCK + index]);
                    unrolled!(n in [0 1] < N, sums[m][n] = T::mul_add(self.simd, [entry, band[index][n], sums[m][n]]));
                });
            }
        }
        for (i, sums) in (i..self.height).zip(sums) {
            let (sums, end) = (cast_slice::<_, T>(&sums), if self.is_triangle { i + 1 } else { self.width });
            let out = &mut self.out[i * self.stride..][j..end];
            match out.get_mut(..sums.len()) {
                Some(full_row) => add_sums(sums, full_row),
                None => add_sums(sums, out),
            }
        }
        M
    }
}

#[inline(always)]
fn add_sums<T: Float>(sums: &[T], out: &mut [f64]) {
    for (out, &sum) in out.iter_mut().zip(sums) {
        *out += sum.into();
    }
}
