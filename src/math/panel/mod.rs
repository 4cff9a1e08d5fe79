//! XᵀWX and XᵀWZ for a block of rows.
//!
//! The block is copied once into aligned columns. Each tile of the result then stays in registers
//! from the first row to the last.

mod lanes;
mod narrow;
mod wide;

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use self::lanes::Float;
use super::block::Block;
use super::pack::{BLOCK, Buffer};
use super::prefetch;

/// The floating-point type in which a [`Panel`] multiplies. Blocks are always added in double precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Double,
    /// Twice as fast, and accurate to about 1e-7 of the sum of the terms' magnitudes. Entries and weights
    /// must be within the range of `f32`.
    Single,
}

/// A copy of a [`Block`], laid out for products with itself or with another of the same rows.
#[derive(Clone)]
pub struct Panel {
    precision: Precision,
    arch: Arch,
    rows: usize,
    columns: usize,
    /// The columns, each padded with zeros to a multiple of `ROW_ALIGNMENT`. Two of `f32` share a buffer.
    /// After those of a wide panel come `ROW_ALIGNMENT` more, which tiles read but do not report.
    entries: Vec<Buffer>,
    /// Storage for the weights, and for some columns times the weights.
    scratch: RefCell<Vec<Buffer>>,
}

/// The entries in the widest register.
const ROW_ALIGNMENT: usize = 16;

/// From this many columns on, outer products are faster than dot products.
const MIN_WIDE_COLUMN_COUNT: usize = 128;

impl Panel {
    pub fn new(precision: Precision) -> Panel {
        Panel {
            precision,
            arch: Arch::Scalar,
            rows: 0,
            columns: 0,
            entries: Vec::new(),
            scratch: RefCell::default(),
        }
    }

    /// Replaces the contents with those of `block`.
    pub fn load_block(&mut self, block: &Block) {
        (self.arch, self.rows, self.columns) = (block.arch, block.rows.len(), block.columns.len());
        match self.precision {
            Precision::Double => block.arch.dispatch(Load::<f64>(self, block, 0.0)),
            Precision::Single => block.arch.dispatch(Load::<f32>(self, block, 0.0)),
        }
    }

    /// Adds the lower triangle of XᵀWX to `out`, with entry (i, j) at `i * stride + j`.
    /// The weights may have either sign, and are all 1 if absent.
    pub fn add_gram(&self, weights: Option<&[f64]>, out: &mut [f64], stride: usize) {
        self.add_product(None, weights, out, stride);
    }

    /// Adds all of XᵀWZ to `out`, where Z is `other`.
    ///
    /// # Panics
    /// If the panels differ in precision or in their number of rows.
    pub fn add_cross(&self, other: &Panel, weights: Option<&[f64]>, out: &mut [f64], stride: usize) {
        assert_eq!((self.precision, self.rows), (other.precision, other.rows));
        self.add_product(Some(other), weights, out, stride);
    }

    fn add_product(&self, other: Option<&Panel>, weights: Option<&[f64]>, out: &mut [f64], stride: usize) {
        let job = Multiply { left: self, right: other, weights, out, stride };
        match self.precision {
            Precision::Double => self.arch.dispatch(TypedMultiply::<f64>(job, 0.0)),
            Precision::Single => self.arch.dispatch(TypedMultiply::<f32>(job, 0.0)),
        }
    }

    #[inline(always)]
    fn get_padded_row_count(&self) -> usize {
        self.rows.next_multiple_of(ROW_ALIGNMENT)
    }

    #[inline(always)]
    fn is_wide(&self) -> bool {
        self.columns >= MIN_WIDE_COLUMN_COUNT
    }
}

/// Allocates space for at least this many columns of `T`.
#[inline(always)]
fn reserve_columns<T>(buffers: &mut Vec<Buffer>, columns: usize) {
    let buffer_count = (columns * size_of::<T>()).div_ceil(size_of::<f64>());
    buffers.resize_with(buffer_count.max(buffers.len()), Buffer::default);
}

/// Copies numbers to the start of `destination`, and fills the rest with zeros.
#[inline(always)]
fn copy_padded<T: Float>(values: &[f64], destination: &mut [T]) {
    let (entries, padding) = destination.split_at_mut(values.len());
    for (entry, value) in entries.iter_mut().zip(values) {
        *entry = T::round_from_f64(*value);
    }
    if !padding.is_empty() {
        padding.fill(T::round_from_f64(0.0));
    }
}

struct Load<'a, T>(&'a mut Panel, &'a Block<'a>, T);

impl<T: Float> WithSimd for Load<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Load(panel, block, _) = self;
        let (padded, padding_columns) =
            (panel.get_padded_row_count(), if panel.is_wide() { ROW_ALIGNMENT } else { 0 });
        reserve_columns::<T>(&mut panel.entries, panel.columns + padding_columns);
        let destinations = cast_slice_mut::<_, T>(&mut panel.entries).chunks_exact_mut(BLOCK);
        for (column, destination) in block.columns.iter().zip(destinations) {
            prefetch::report_work(1);
            copy_padded(column.rows(&block.rows), &mut destination[..padded]);
        }
    }
}

struct Multiply<'a> {
    left: &'a Panel,
    /// Absent for the triangle of the product with `left` itself.
    right: Option<&'a Panel>,
    weights: Option<&'a [f64]>,
    out: &'a mut [f64],
    stride: usize,
}

/// A product, in registers of `T`. Each column is `T::pitch()` registers after the last.
struct Product<'a, T: Float, S: Simd> {
    simd: S,
    left: &'a [T::Vector<S>],
    right: &'a [T::Vector<S>],
    /// One for each register in use in a column.
    weights: &'a [T::Vector<S>],
    /// The rows of the result, which are the columns of `left`.
    height: usize,
    width: usize,
    is_triangle: bool,
    out: &'a mut [f64],
    stride: usize,
}

struct TypedMultiply<'a, T>(Multiply<'a>, T);

impl<T: Float> WithSimd for TypedMultiply<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Multiply { left, right, weights: source, out, stride } = self.0;
        let (is_triangle, right) = (right.is_none(), right.unwrap_or(left));
        let is_wide = left.is_wide() && right.is_wide();
        let mut scratch = left.scratch.borrow_mut();
        reserve_columns::<T>(
            &mut scratch,
            1 + if is_wide { 2 * T::get_lane_count::<S>() } else { narrow::MAX_TILE_SIZE },
        );
        let (weights, workspace) = cast_slice_mut::<_, T>(&mut scratch).split_at_mut(BLOCK);
        let weights = &mut weights[..left.get_padded_row_count()];
        copy_padded(&source.unwrap_or(&[1.0; BLOCK])[..left.rows], weights);
        let product = Product::<T, S> {
            simd,
            left: cast_slice(&left.entries),
            right: cast_slice(&right.entries),
            weights: cast_slice(weights),
            height: left.columns,
            width: right.columns,
            is_triangle,
            out,
            stride,
        };
        match is_wide {
            true => product.multiply_by_outer_products(cast_slice_mut(workspace)),
            false => product.multiply_by_dot_products(cast_slice_mut(workspace)),
        }
    }
}
