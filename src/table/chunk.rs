//! Borrowed runs of typed values, in Apache Arrow's memory layout.

/// A run of consecutive rows of one column.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    /// One value for each row. The value of a null row is ignored.
    pub values: ChunkValues<'a>,
    /// A set bit for each row that is not null, or `None` if no row is null.
    pub validity: Option<Bitmap<'a>>,
}

/// The values of a [`Chunk`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum ChunkValues<'a> {
    Float64(&'a [f64]),
    Float32(&'a [f32]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    UInt64(&'a [u64]),
    /// Each value is `unscaled / 10^scale`.
    Decimal {
        unscaled: &'a [i128],
        scale: u8,
    },
    Boolean {
        bits: Bitmap<'a>,
        row_count: usize,
    },
    Strings(&'a [&'a str]),
    /// Each code is an index into `dictionary`, whose order is that of the categories.
    Dictionary {
        codes: &'a [u32],
        dictionary: &'a [&'a str],
    },
}

/// Bits packed from the least significant bit of each byte. Row 0 is bit `bit_offset`.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    pub bytes: &'a [u8],
    pub bit_offset: usize,
}

impl Bitmap<'_> {
    pub(super) fn get_bit(&self, row: usize) -> bool {
        let bit_index = self.bit_offset + row;
        self.bytes.get(bit_index / 8).is_some_and(|byte| byte >> (bit_index % 8) & 1 == 1)
    }
}

impl Chunk<'_> {
    pub(super) fn count_rows(&self) -> usize {
        match self.values {
            ChunkValues::Float64(values) => values.len(),
            ChunkValues::Float32(values) => values.len(),
            ChunkValues::Int32(values) => values.len(),
            ChunkValues::Int64(values) => values.len(),
            ChunkValues::UInt64(values) => values.len(),
            ChunkValues::Decimal { unscaled, .. } => unscaled.len(),
            ChunkValues::Boolean { row_count, .. } => row_count,
            ChunkValues::Strings(values) => values.len(),
            ChunkValues::Dictionary { codes, .. } => codes.len(),
        }
    }

    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.validity.is_none_or(|validity| validity.get_bit(row))
    }
}
