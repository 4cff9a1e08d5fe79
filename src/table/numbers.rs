//! Numeric columns, with summary statistics that let most data checks skip the rows.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapMut;
use wide::f64x4;

use crate::math::BLOCK;

/// A numeric column, which dereferences to `[f64]`. Cloning copies no values.
#[derive(Clone)]
pub struct Numbers<'a> {
    storage: Storage<'a>,
    summary: Summary,
}

#[derive(Clone)]
enum Storage<'a> {
    Borrowed(&'a [f64]),
    Shared(Arc<ColumnBuffer>),
}

/// Summary statistics of a column. NaN counts as missing, and is excluded from the other fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub min: f64,
    pub max: f64,
    /// Whether every value is an integer.
    pub is_integer: bool,
    pub missing_count: usize,
}

impl<'a> Numbers<'a> {
    pub fn from_slice(values: &'a [f64]) -> Numbers<'a> {
        Numbers { summary: Summary::from_values(values), storage: Storage::Borrowed(values) }
    }

    pub(crate) fn from_buffer_and_summary(values: ColumnBuffer, summary: Summary) -> Numbers<'a> {
        let storage = Storage::Shared(Arc::new(values));
        Numbers { storage, summary }
    }

    /// Returns the column of `row_count` rows whose values are `compute_value(row)`.
    pub(crate) fn from_fn(row_count: usize, compute_value: impl Fn(usize) -> f64) -> Numbers<'a> {
        let mut values = ColumnBuffer::allocate_zeroed(row_count);
        for (row, slot) in values.iter_mut().enumerate() {
            *slot = compute_value(row);
        }
        values.into()
    }

    pub fn get_summary(&self) -> Summary {
        self.summary
    }

    /// Applies `modify` to the values, which are copied first if they are borrowed or shared.
    pub(crate) fn modify_values(&mut self, modify: impl FnOnce(&mut ColumnBuffer)) {
        let mut values = match std::mem::replace(&mut self.storage, Storage::Borrowed(&[])) {
            Storage::Borrowed(values) => ColumnBuffer::from_copy(values),
            Storage::Shared(values) => {
                Arc::try_unwrap(values).unwrap_or_else(|shared| ColumnBuffer::from_copy(&shared))
            }
        };
        modify(&mut values);
        *self = values.into();
    }

    pub(super) fn retain_rows(&mut self, row_mask: &[bool]) {
        self.modify_values(|values| {
            let retained_count = compact_rows(values, row_mask);
            values.truncate_to(retained_count);
        });
    }
}

/// Moves the `values` that are true in `row_mask` to the front, and returns their count.
pub(super) fn compact_rows<T: Copy>(values: &mut [T], row_mask: &[bool]) -> usize {
    let mut retained_count = 0;
    for (row, &is_retained) in row_mask.iter().enumerate() {
        values[retained_count] = values[row];
        retained_count += usize::from(is_retained);
    }
    retained_count
}

impl From<ColumnBuffer> for Numbers<'_> {
    fn from(values: ColumnBuffer) -> Self {
        let summary = Summary::from_values(&values);
        Numbers::from_buffer_and_summary(values, summary)
    }
}

impl From<Vec<f64>> for Numbers<'_> {
    fn from(values: Vec<f64>) -> Self {
        ColumnBuffer::from(values).into()
    }
}

impl Deref for Numbers<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        match &self.storage {
            Storage::Borrowed(values) => values,
            Storage::Shared(values) => values,
        }
    }
}

impl Summary {
    /// The summary of an empty column.
    pub(crate) const EMPTY: Summary =
        Summary { min: f64::INFINITY, max: f64::NEG_INFINITY, is_integer: true, missing_count: 0 };

    fn from_values(values: &[f64]) -> Summary {
        let mut summary = Summary::EMPTY;
        values.chunks(2048).for_each(|block| summary.add_values(block));
        summary
    }

    /// Adds `values` to the summary. They are scanned twice, so they should fit in the cache.
    pub(crate) fn add_values(&mut self, values: &[f64]) {
        let (vectors, remainder) = values.as_chunks::<4>();
        let (mut min, mut max) = (f64x4::splat(self.min), f64x4::splat(self.max));
        let mut nan_mask = f64x4::ZERO;
        for &vector in vectors {
            let vector = f64x4::from_array(vector);
            (min, max) = (min.fast_min(vector), max.fast_max(vector));
            nan_mask |= vector.is_nan();
        }
        // A NaN invalidates the SIMD minimum and maximum, so the block is then scanned as scalars.
        let scalar_values = if nan_mask.any() {
            values
        } else {
            self.min = min.to_array().into_iter().fold(self.min, f64::min);
            self.max = max.to_array().into_iter().fold(self.max, f64::max);
            remainder
        };
        for &value in scalar_values {
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
            self.missing_count += usize::from(value.is_nan());
        }
        // Adding 2⁵² rounds to an integer, and every larger magnitude is already an integer.
        const ROUNDING_CONSTANT: f64 = (1u64 << 52) as f64;
        let is_fractional = |magnitude: f64| {
            (magnitude < ROUNDING_CONSTANT) & (magnitude + ROUNDING_CONSTANT - ROUNDING_CONSTANT != magnitude)
        };
        self.is_integer =
            self.is_integer && !values.iter().fold(false, |any, value| any | is_fractional(value.abs()));
    }

    pub(crate) fn merge_with(self, other: Summary) -> Summary {
        Summary {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            is_integer: self.is_integer && other.is_integer,
            missing_count: self.missing_count + other.missing_count,
        }
    }

    /// Returns whether no value is missing or infinite.
    pub fn is_finite(self) -> bool {
        self.missing_count == 0 && self.min > f64::NEG_INFINITY && self.max < f64::INFINITY
    }
}

/// The storage of a column.
pub(crate) struct ColumnBuffer {
    memory: Memory,
    used_range: Range<usize>,
}

/// A long column is allocated in huge pages, since the page faults of small pages take longer than
/// parsing the values.
enum Memory {
    Heap(Vec<f64>),
    Pages(MmapMut),
}

impl ColumnBuffer {
    pub(crate) fn allocate_zeroed(length: usize) -> ColumnBuffer {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        /// A block of rows and one cache line.
        const OFFSET_STEP: usize = BLOCK + 8;
        // Columns start at different offsets to avoid cache-set conflicts between their rows.
        static ALLOCATION_COUNT: AtomicUsize = AtomicUsize::new(0);
        let start = ALLOCATION_COUNT.fetch_add(1, Ordering::Relaxed)
            % (length / (6 * OFFSET_STEP)).clamp(1, 64)
            * OFFSET_STEP;
        let byte_count = (start + length) * size_of::<f64>();
        let rounded_size = byte_count.next_multiple_of(HUGE_PAGE_BYTES);
        let mapped_size = if 3 * rounded_size <= 4 * byte_count { rounded_size } else { byte_count };
        let memory = match (mapped_size >= HUGE_PAGE_BYTES).then(|| MmapMut::map_anon(mapped_size)) {
            Some(Ok(pages)) => {
                // The error is ignored: a system without huge pages uses small ones.
                #[cfg(target_os = "linux")]
                let _ = pages.advise(memmap2::Advice::HugePage);
                Memory::Pages(pages)
            }
            _ => Memory::Heap(vec![0.0; start + length]),
        };
        ColumnBuffer { memory, used_range: start..start + length }
    }

    fn from_copy(values: &[f64]) -> ColumnBuffer {
        let mut copy = ColumnBuffer::allocate_zeroed(values.len());
        copy.copy_from_slice(values);
        copy
    }

    pub(crate) fn truncate_to(&mut self, length: usize) {
        self.used_range.end = self.used_range.end.min(self.used_range.start + length);
    }
}

impl From<Vec<f64>> for ColumnBuffer {
    fn from(values: Vec<f64>) -> Self {
        ColumnBuffer { used_range: 0..values.len(), memory: Memory::Heap(values) }
    }
}

impl Deref for ColumnBuffer {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        let allocation: &[f64] = match &self.memory {
            Memory::Heap(values) => values,
            Memory::Pages(pages) => bytemuck::cast_slice(pages),
        };
        &allocation[self.used_range.clone()]
    }
}

impl DerefMut for ColumnBuffer {
    fn deref_mut(&mut self) -> &mut [f64] {
        let allocation: &mut [f64] = match &mut self.memory {
            Memory::Heap(values) => values,
            Memory::Pages(pages) => bytemuck::cast_slice_mut(pages),
        };
        &mut allocation[self.used_range.clone()]
    }
}
