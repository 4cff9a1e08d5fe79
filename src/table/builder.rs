//! Assembles a column from typed values. A stored number is never formatted and parsed again.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;

use super::chunk::{Bitmap, Chunk, ChunkValues};
use super::columns::Values;
use super::error::ReadError;
use super::inference::{MAX_EXACT_INTEGER, TypeInference};
use super::missing::{MissingValues, mask_code};
use super::numbers::{ColumnBuffer, Numbers};
use super::options::ColumnUsage;
use super::text::{Dictionary, LevelOrder, Text};
use super::warning::Warning;

impl<'a> Values<'a> {
    /// Returns the column made of `chunks`, whose strings have the level order `order`.
    ///
    /// A single `Float64` chunk without nulls is borrowed. Any other input is converted in one pass,
    /// since a fit needs contiguous 64-bit values.
    pub fn from_chunks(chunks: &[Chunk<'a>], order: LevelOrder) -> Values<'a> {
        if let ([Chunk { values: ChunkValues::Float64(values), validity: None }], LevelOrder::Sorted) =
            (chunks, order)
        {
            return Values::Numbers(Numbers::from_slice(values));
        }
        let (row_count, missing_values) =
            (chunks.iter().map(Chunk::count_rows).sum(), MissingValues::default());
        let mut builder = ColumnBuilder::new(row_count, ColumnUsage::Values, order, &missing_values);
        chunks.iter().for_each(|chunk| builder.append_chunk(chunk));
        if builder.is_numeric() {
            return Values::Numbers(builder.into_numbers());
        }
        let entries: Vec<String> =
            builder.dictionary.iter_cells().map(|cell| String::from_utf8_lossy(cell).into()).collect();
        let text = Text::from_dictionary(builder.take_codes(), &entries, order);
        Values::Text(merge_as_labels(text, builder.numbers.as_deref()))
    }
}

/// A column under construction. Each row is a number, a string or null.
pub(super) struct ColumnBuilder<'b> {
    row_count: usize,
    next_row: usize,
    usage: ColumnUsage,
    order: LevelOrder,
    missing_values: &'b MissingValues,
    /// NaN in the rows that are not numbers. Allocated at the first number.
    numbers: Option<ColumnBuffer>,
    /// [`Text::MISSING`] in the rows that are not strings. Allocated at the first string.
    codes: Option<Vec<u32>>,
    dictionary: Dictionary,
}

impl<'b> ColumnBuilder<'b> {
    pub(super) fn new(
        row_count: usize,
        usage: ColumnUsage,
        order: LevelOrder,
        missing_values: &'b MissingValues,
    ) -> ColumnBuilder<'b> {
        let usage = if order == LevelOrder::Sorted { usage } else { ColumnUsage::Labels };
        let dictionary = Dictionary::default();
        ColumnBuilder {
            row_count,
            next_row: 0,
            usage,
            order,
            missing_values,
            numbers: None,
            codes: None,
            dictionary,
        }
    }

    pub(super) fn push_nulls(&mut self, null_count: usize) {
        self.next_row += null_count;
    }

    pub(super) fn push_number(&mut self, value: f64) {
        let missing_values = self.missing_values;
        let slot = self.reserve_numbers(1);
        slot[0] = value;
        missing_values.mask_codes(slot);
    }

    pub(super) fn push_string(&mut self, value: &str) {
        let code = self.dictionary.intern_cell(value.as_bytes());
        self.push_code(code);
    }

    fn push_code(&mut self, code: u32) {
        self.codes.get_or_insert_with(|| vec![Text::MISSING; self.row_count])[self.next_row] = code;
        self.next_row += 1;
    }

    /// Appends `unscaled / 10^scale`. A label that `f64` cannot represent keeps all its digits.
    pub(super) fn push_decimal(&mut self, mut unscaled: i128, mut scale: u8) {
        /// The largest power of ten that `f64` represents exactly.
        const MAX_EXACT_SCALE: u8 = 22;
        let is_exact = |unscaled: i128| unscaled.unsigned_abs() < MAX_EXACT_INTEGER as u128;
        while !is_exact(unscaled) && scale > 0 && unscaled % 10 == 0 {
            (unscaled, scale) = (unscaled / 10, scale - 1);
        }
        if is_exact(unscaled) && scale <= MAX_EXACT_SCALE {
            // Both operands are exact, so the quotient is correctly rounded.
            self.push_number(unscaled as i64 as f64 / 10i128.pow(scale.into()) as f64);
        } else if self.usage == ColumnUsage::Labels {
            self.push_string(&format_decimal(unscaled, scale.into()));
        } else {
            let ratio = BigRational::new_raw(unscaled.into(), BigInt::from(10).pow(scale.into()));
            self.push_number(ratio.to_f64().unwrap_or(f64::NAN));
        }
    }

    pub(super) fn append_chunk(&mut self, chunk: &Chunk) {
        let is_label = self.usage == ColumnUsage::Labels;
        match chunk.values {
            ChunkValues::Float64(values) => {
                self.append_numbers(chunk.validity, values, |value| value, |code| code)
            }
            // The label of a 32-bit float is its shortest decimal, such as 0.1 and not 0.10000000149.
            ChunkValues::Float32(values) if is_label => {
                let round_to_decimal = |value: f32| value.to_string().parse().unwrap_or(f64::NAN);
                self.append_numbers(chunk.validity, values, round_to_decimal, |code| {
                    round_to_decimal(code as f32)
                });
            }
            ChunkValues::Float32(values) => {
                self.append_numbers(chunk.validity, values, f64::from, |code| (code as f32).into())
            }
            ChunkValues::Int32(values) => self.append_numbers(chunk.validity, values, f64::from, |code| code),
            ChunkValues::Int64(values) if is_label => {
                self.append_rows(chunk, |builder, row| builder.push_decimal(values[row].into(), 0));
            }
            ChunkValues::Int64(values) => {
                self.append_numbers(chunk.validity, values, |value| value as f64, |code| code)
            }
            ChunkValues::UInt64(values) => {
                self.append_rows(chunk, |builder, row| builder.push_decimal(values[row].into(), 0))
            }
            ChunkValues::Decimal { unscaled, scale } => {
                self.append_rows(chunk, |builder, row| builder.push_decimal(unscaled[row], scale));
            }
            ChunkValues::Boolean { bits, .. } => {
                self.append_rows(chunk, |builder, row| {
                    builder.push_string(if bits.get_bit(row) { "true" } else { "false" })
                });
            }
            ChunkValues::Strings(values) => {
                self.append_rows(chunk, |builder, row| builder.push_string(values[row]))
            }
            ChunkValues::Dictionary { codes, dictionary } => {
                let new_codes: Vec<u32> =
                    dictionary.iter().map(|entry| self.dictionary.intern_cell(entry.as_bytes())).collect();
                let get_code =
                    |row: usize| new_codes.get(codes[row] as usize).copied().unwrap_or(Text::MISSING);
                self.append_rows(chunk, |builder, row| builder.push_code(get_code(row)));
            }
        }
    }

    /// Appends `convert` of each valid value. `round_code` rounds a missing-value code to their precision.
    pub(super) fn append_numbers<T: Copy>(
        &mut self,
        validity: Option<Bitmap>,
        values: &[T],
        convert: impl Fn(T) -> f64,
        round_code: impl Fn(f64) -> f64,
    ) {
        let missing_values = self.missing_values;
        let output = self.reserve_numbers(values.len());
        output.iter_mut().zip(values).for_each(|(slot, &value)| *slot = convert(value));
        if let Some(validity) = validity {
            (0..values.len()).filter(|&row| !validity.get_bit(row)).for_each(|row| output[row] = f64::NAN);
        }
        missing_values.numeric_codes.iter().for_each(|&code| mask_code(output, round_code(code)));
    }

    fn append_rows(&mut self, chunk: &Chunk, push_row: impl Fn(&mut Self, usize)) {
        for row in 0..chunk.count_rows() {
            if chunk.is_valid(row) { push_row(self, row) } else { self.push_nulls(1) }
        }
    }

    /// Returns the numeric slots of the next `row_count` rows, and advances past them.
    fn reserve_numbers(&mut self, row_count: usize) -> &mut [f64] {
        let first_row = self.next_row;
        self.next_row += row_count;
        &mut self.numbers.get_or_insert_with(|| allocate_nulls(self.row_count))[first_row..self.next_row]
    }

    fn is_numeric(&self) -> bool {
        self.codes.is_none() && self.order == LevelOrder::Sorted
    }

    fn into_numbers(self) -> Numbers<'static> {
        self.numbers.unwrap_or_else(|| allocate_nulls(self.row_count)).into()
    }

    fn take_codes(&mut self) -> Vec<u32> {
        self.codes.take().unwrap_or_else(|| vec![Text::MISSING; self.row_count])
    }

    /// Returns the column `name`. Its strings are parsed as numbers only if it is not used as labels
    /// and parsing loses no information.
    pub(super) fn build_column(
        mut self,
        name: &str,
        inference: &mut TypeInference,
    ) -> Result<Values<'static>, ReadError> {
        if self.is_numeric() {
            return Ok(Values::Numbers(self.into_numbers()));
        }
        let codes = self.take_codes();
        let entries = self.dictionary.iter_cells().map(String::from_utf8_lossy);
        let text = inference.create_text(name, codes, entries, self.order);
        let number_count =
            self.numbers.as_deref().map_or(0, |values| values.iter().filter(|value| !value.is_nan()).count());
        let is_numeric_candidate = match self.usage {
            ColumnUsage::Values => number_count > 0 || !has_numeric_identifiers(&text),
            ColumnUsage::Labels => text.levels.is_empty() && self.order == LevelOrder::Sorted,
        };
        if is_numeric_candidate
            && let Some(level_values) = inference.parse_levels(name, self.usage, &text, number_count)?
        {
            if level_values.iter().any(|value| !value.is_nan()) {
                inference.warnings.push(Warning::NumbersStoredAsText { column: name.into() });
            }
            let numbers = self.numbers.get_or_insert_with(|| allocate_nulls(self.row_count));
            for (number, &code) in numbers.iter_mut().zip(text.codes.iter()) {
                *number = level_values.get(code as usize).copied().unwrap_or(*number);
            }
            return Ok(Values::Numbers(self.into_numbers()));
        }
        inference.validate_text(name, self.usage, merge_as_labels(text, self.numbers.as_deref()))
    }
}

fn allocate_nulls(row_count: usize) -> ColumnBuffer {
    let mut buffer = ColumnBuffer::allocate_zeroed(row_count);
    buffer.fill(f64::NAN);
    buffer
}

/// Returns whether the levels of `text` are numeric codes, which parsing would alter or merge: one
/// has a leading zero, or two have the same value.
fn has_numeric_identifiers(text: &Text) -> bool {
    let Some(mut values) = text.parse_numeric_levels() else { return false };
    values.sort_by(f64::total_cmp);
    values.windows(2).any(|pair| pair[0] == pair[1])
        || text.levels.iter().any(|level| matches!(level.as_bytes(), [b'0', b'0'..=b'9', ..]))
}

/// Returns `text` with each of `numbers` that is not NaN as a level, and without unused levels.
fn merge_as_labels(mut text: Text, numbers: Option<&[f64]>) -> Text {
    if let Some(numbers) = numbers {
        let (mut codes, mut entries) = (text.codes.to_vec(), text.levels.to_vec());
        let mut codes_by_value = rustc_hash::FxHashMap::default();
        for (code, value) in codes.iter_mut().zip(numbers).filter(|(_, value)| !value.is_nan()) {
            *code = *codes_by_value.entry(value.to_bits()).or_insert_with(|| {
                entries.push(value.to_string());
                entries.len() as u32 - 1
            });
        }
        text = Text::from_dictionary(codes, &entries, text.order);
    }
    text.remove_unused_levels();
    if numbers.is_some() || !text.is_categorical() {
        text.sort_numeric_levels();
    }
    text
}

fn format_decimal(unscaled: i128, scale: usize) -> String {
    let digits = format!("{:0>width$}", unscaled.unsigned_abs(), width = scale + 1);
    let (integer_part, fraction) = digits.split_at(digits.len() - scale);
    format!(
        "{}{integer_part}{}{fraction}",
        if unscaled < 0 { "-" } else { "" },
        if scale > 0 { "." } else { "" }
    )
}
