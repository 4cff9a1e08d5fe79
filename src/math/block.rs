//! Products of a vector with a block of rows of a design matrix, without copying its columns.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::pack::{BLOCK, Pack};
use super::prefetch;

/// A column of a design matrix.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    /// Absent where every value is 1.
    pub(super) values: Option<&'a [f64]>,
}

impl<'a> Column<'a> {
    /// The column of an intercept.
    pub const ONES: Column<'static> = Column { values: None };

    pub fn new(values: &'a [f64]) -> Column<'a> {
        Column { values: Some(values) }
    }

    #[inline(always)]
    pub(super) fn rows(&self, rows: &Range<usize>) -> &'a [f64] {
        static ONES: [f64; BLOCK] = [1.0; BLOCK];
        match self.values {
            Some(values) => &values[rows.clone()],
            None => &ONES[..rows.len()],
        }
    }
}

/// Up to [`BLOCK`] consecutive rows of a design matrix X.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    pub(super) columns: &'a [Column<'a>],
    pub(super) rows: Range<usize>,
    pub(super) arch: Arch,
}

impl<'a> Block<'a> {
    /// # Panics
    /// If there are more than [`BLOCK`] rows.
    pub fn new(columns: &'a [Column<'a>], rows: Range<usize>) -> Block<'a> {
        assert!(rows.len() <= BLOCK, "a block has at most {BLOCK} rows");
        Block { columns, rows, arch: Arch::new() }
    }

    /// Sets `predictor` to Xθ.
    pub fn compute_predictor(&self, theta: &[f64], predictor: &mut [f64]) {
        let (theta, out) = (&theta[..self.columns.len()], &mut predictor[..self.rows.len()]);
        self.arch.dispatch(Predict { block: self, theta, out });
    }

    /// Adds Xᵀr to `score`.
    pub fn add_score(&self, r: &[f64], score: &mut [f64]) {
        let (r, out) = (&r[..self.rows.len()], &mut score[..self.columns.len()]);
        self.arch.dispatch(Score { block: self, r, out });
    }

    /// Adds each row of X, times its weight, to `totals[code * stride..]`.
    pub fn add_by_code(&self, codes: &[u32], weights: &[f64], totals: &mut [f64], stride: usize) {
        let (codes, weights) = (&codes[..self.rows.len()], &weights[..self.rows.len()]);
        let mut column_index = 0;
        while column_index < self.columns.len() {
            let (columns, totals) = (&self.columns[column_index..], &mut totals[column_index..]);
            column_index += match columns.len() {
                4.. => self.add_columns_by_code::<4>(columns, codes, weights, totals, stride),
                2.. => self.add_columns_by_code::<2>(columns, codes, weights, totals, stride),
                _ => self.add_columns_by_code::<1>(columns, codes, weights, totals, stride),
            };
        }
    }

    /// Processes the first `N` of `columns`, whose totals are adjacent, and returns `N`.
    fn add_columns_by_code<const N: usize>(
        &self,
        columns: &[Column],
        codes: &[u32],
        weights: &[f64],
        totals: &mut [f64],
        stride: usize,
    ) -> usize {
        prefetch::report_work(4 * N);
        let columns: [Column; N] = std::array::from_fn(|j| columns[j]);
        let values = columns.map(|column| &column.rows(&self.rows)[..codes.len()]);
        for (row, (&code, &weight)) in codes.iter().zip(weights).enumerate() {
            let totals = &mut totals[code as usize * stride..][..N];
            for j in 0..N {
                totals[j] += values[j][row] * weight;
            }
        }
        N
    }
}

struct Predict<'a> {
    block: &'a Block<'a>,
    theta: &'a [f64],
    out: &'a mut [f64],
}

impl WithSimd for Predict<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Predict { block, theta, out } = self;
        out.fill(0.0);
        let ((groups, rest), (thetas, last)) = (block.columns.as_chunks::<4>(), theta.as_chunks());
        for (columns, theta) in groups.iter().zip(thetas) {
            add_columns(simd, columns, theta, &block.rows, out);
        }
        for (&column, &theta) in rest.iter().zip(last) {
            add_columns(simd, &[column], &[theta], &block.rows, out);
        }
    }
}

#[inline(always)]
fn add_columns<S: Simd, const N: usize>(
    simd: S,
    columns: &[Column; N],
    theta: &[f64; N],
    rows: &Range<usize>,
    out: &mut [f64],
) {
    prefetch::report_work(N);
    let pack_count = out.len() / Pack::<S>::LANES;
    let mut packs = [&[][..]; N];
    for j in 0..N {
        packs[j] = &Pack::<S>::view_packs(columns[j].rows(rows))[..pack_count];
    }
    for (i, out) in Pack::<S>::view_packs_mut(out)[..pack_count].iter_mut().enumerate() {
        let mut sum = Pack::new(simd, *out);
        for j in 0..N {
            sum = Pack::new(simd, packs[j][i]).mul_add(theta[j], sum);
        }
        *out = sum.parts;
    }
    let tail_start = pack_count * Pack::<S>::LANES;
    if tail_start < out.len() {
        for j in 0..N {
            for (out, value) in out[tail_start..].iter_mut().zip(&columns[j].rows(rows)[tail_start..]) {
                *out += value * theta[j];
            }
        }
    }
}

struct Score<'a> {
    block: &'a Block<'a>,
    r: &'a [f64],
    out: &'a mut [f64],
}

impl WithSimd for Score<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Score { block, r, out } = self;
        let ((groups, rest), (outs, last)) = (block.columns.as_chunks::<3>(), out.as_chunks_mut());
        for (columns, out) in groups.iter().zip(outs) {
            add_products(simd, columns, r, &block.rows, out);
        }
        for (&column, out) in rest.iter().zip(last) {
            add_products(simd, &[column], r, &block.rows, std::array::from_mut(out));
        }
    }
}

#[inline(always)]
fn add_products<S: Simd, const N: usize>(
    simd: S,
    columns: &[Column; N],
    r: &[f64],
    rows: &Range<usize>,
    out: &mut [f64; N],
) {
    prefetch::report_work(N);
    let factors = Pack::<S>::view_packs(r);
    let (mut packs, mut sums) = ([factors; N], [Pack::splat(simd, 0.0); N]);
    for j in 0..N {
        packs[j] = &Pack::<S>::view_packs(columns[j].rows(rows))[..factors.len()];
    }
    for (i, &factor) in factors.iter().enumerate() {
        for j in 0..N {
            sums[j] = Pack::new(simd, packs[j][i]).mul_add(Pack::new(simd, factor), sums[j]);
        }
    }
    let tail_start = factors.len() * Pack::<S>::LANES;
    for j in 0..N {
        let mut sum = sums[j].sum();
        for (r, value) in r[tail_start..].iter().zip(&columns[j].rows(rows)[tail_start..]) {
            sum += value * r;
        }
        out[j] += sum;
    }
}
