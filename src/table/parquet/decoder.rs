//! Decodes the pages of a Parquet column into typed chunks.

use std::borrow::Cow;

use half::f16;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use parquet::basic::{self, ConvertedType, LogicalType, Type};
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::record::Field;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::table::builder::ColumnBuilder;
use crate::table::chunk::{Bitmap, Chunk, ChunkValues};
use crate::table::options::ColumnUsage;
use crate::table::warning::TimeUnit;

/// The number of rows in a chunk, which is small enough to stay in the cache.
const BATCH_ROW_COUNT: usize = 8192;

/// How the physical values of a column are interpreted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueType {
    Number,
    Unsigned,
    Decimal {
        scale: u8,
    },
    Float16,
    /// A time of day, as a count of the unit since midnight.
    Time(TimeUnit),
    /// A date or a timestamp, or a time of day that is used as a label. It is formatted as text.
    Date,
    Boolean,
    String,
    Uuid,
}

impl ValueType {
    /// Returns the type of `column` for `usage`, or a description of the type if it is unsupported.
    pub(super) fn from_column(
        column: &ColumnDescriptor,
        usage: ColumnUsage,
    ) -> Result<ValueType, &'static str> {
        let time_unit = match (column.logical_type_ref(), column.converted_type()) {
            (_, ConvertedType::TIME_MILLIS) => Some(TimeUnit::Milliseconds),
            (_, ConvertedType::TIME_MICROS) => Some(TimeUnit::Microseconds),
            (Some(LogicalType::Time(time)), _) => Some(match time.unit {
                basic::TimeUnit::MILLIS => TimeUnit::Milliseconds,
                basic::TimeUnit::MICROS => TimeUnit::Microseconds,
                basic::TimeUnit::NANOS => TimeUnit::Nanoseconds,
            }),
            _ => None,
        };
        Ok(match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
            _ if let (Some(unit), ColumnUsage::Values) = (time_unit, usage) => ValueType::Time(unit),
            (_, ConvertedType::INTERVAL, _) => return Err("intervals"),
            (_, ConvertedType::DECIMAL, _) => ValueType::Decimal {
                scale: column.type_scale().try_into().map_err(|_| "decimals with a scale above 255")?,
            },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64, _) => ValueType::Unsigned,
            (
                _,
                ConvertedType::DATE | ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS,
                _,
            )
            | (_, ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS, _)
            | (_, _, Some(LogicalType::Timestamp { .. }))
            | (Type::INT96, ..) => ValueType::Date,
            (_, _, Some(LogicalType::Float16)) => ValueType::Float16,
            (_, _, Some(LogicalType::Uuid)) => ValueType::Uuid,
            (Type::BOOLEAN, ..) => ValueType::Boolean,
            (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, ..) => ValueType::String,
            _ => ValueType::Number,
        })
    }
}

/// Appends one row group of a column to a builder.
pub(super) struct ChunkDecoder<'d, 'b> {
    pub builder: &'d mut ColumnBuilder<'b>,
    pub column: ColumnDescPtr,
    pub value_type: ValueType,
    pub row_count: usize,
}

impl ChunkDecoder<'_, '_> {
    /// Registers the categories in the dictionary page of a string column, which stores them in order.
    pub(super) fn register_categories(&mut self, pages: &mut dyn PageReader) -> Result<()> {
        if self.column.physical_type() == Type::BYTE_ARRAY
            && self.value_type == ValueType::String
            && let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()?
        {
            // In the PLAIN encoding, each value follows its 4-byte length.
            let (mut remaining, mut categories) = (&buf[..], vec![]);
            while let Some((length, rest)) = remaining.split_first_chunk()
                && let Some((bytes, rest)) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)
            {
                categories.push(decode_string(bytes));
                remaining = rest;
            }
            let dictionary: Vec<&str> = categories.iter().map(|category| &**category).collect();
            let values = ChunkValues::Dictionary { codes: &[], dictionary: &dictionary };
            self.builder.append_chunk(&Chunk { values, validity: None });
        }
        Ok(())
    }

    pub(super) fn decode_pages(&mut self, pages: Box<dyn PageReader>) -> Result<()> {
        use ColumnReader::*;
        let column = self.column.clone();
        match (get_column_reader(column.clone(), pages), self.value_type) {
            (DoubleColumnReader(reader), _) => {
                self.decode_slices(reader, Ok, |values| ChunkValues::Float64(values))
            }
            (FloatColumnReader(reader), _) => {
                self.decode_slices(reader, Ok, |values| ChunkValues::Float32(values))
            }
            (BoolColumnReader(reader), _) => self.decode_slices(
                reader,
                |value| Ok(if value { "true" } else { "false" }),
                |values| ChunkValues::Strings(values),
            ),
            (Int32ColumnReader(reader), ValueType::Unsigned) => self.decode_slices(
                reader,
                |value| Ok(i64::from(value as u32)),
                |values| ChunkValues::Int64(values),
            ),
            (Int64ColumnReader(reader), ValueType::Unsigned) => {
                self.decode_slices(reader, |value| Ok(value as u64), |values| ChunkValues::UInt64(values))
            }
            (Int32ColumnReader(reader), ValueType::Decimal { scale }) => self.decode_slices(
                reader,
                |value| Ok(value.into()),
                |unscaled| ChunkValues::Decimal { unscaled, scale },
            ),
            (Int64ColumnReader(reader), ValueType::Decimal { scale }) => self.decode_slices(
                reader,
                |value| Ok(value.into()),
                |unscaled| ChunkValues::Decimal { unscaled, scale },
            ),
            (Int32ColumnReader(reader), ValueType::Date) => {
                self.decode_strings(reader, |&value| Field::convert_int32(&column, value).to_string().into())
            }
            (Int64ColumnReader(reader), ValueType::Date) => {
                self.decode_strings(reader, |&value| format_timestamp(&column, value).into())
            }
            (Int96ColumnReader(reader), _) => {
                self.decode_strings(reader, |&value| Field::convert_int96(&column, value).to_string().into())
            }
            (Int32ColumnReader(reader), _) => {
                self.decode_slices(reader, Ok, |values| ChunkValues::Int32(values))
            }
            (Int64ColumnReader(reader), _) => {
                self.decode_slices(reader, Ok, |values| ChunkValues::Int64(values))
            }
            (ByteArrayColumnReader(reader), _) => self.decode_byte_arrays(reader),
            (FixedLenByteArrayColumnReader(reader), _) => self.decode_byte_arrays(reader),
        }
    }

    fn decode_byte_arrays<T: DataType>(&mut self, reader: ColumnReaderImpl<T>) -> Result<()> {
        match self.value_type {
            ValueType::Decimal { scale } => {
                let convert = |value: T::T| {
                    let unscaled = BigInt::from_signed_bytes_be(value.as_bytes()).to_i128();
                    unscaled.ok_or_else(|| ParquetError::NYI("decimals of more than 38 digits".into()))
                };
                self.decode_slices(reader, convert, |unscaled| ChunkValues::Decimal { unscaled, scale })
            }
            ValueType::Float16 => self.decode_batches(reader, |builder, values, layout| {
                let convert = |value: &T::T| {
                    value.as_bytes().try_into().map_or(f64::NAN, |bytes| f16::from_le_bytes(bytes).to_f64())
                };
                let values = layout.insert_nulls(values.iter().map(convert).collect());
                builder.append_numbers(
                    layout.get_validity(),
                    &values,
                    |value| value,
                    |code| f16::from_f64(code).to_f64(),
                );
                Ok(())
            }),
            ValueType::Uuid => self.decode_strings(reader, |value| format_uuid(value.as_bytes()).into()),
            _ => self.decode_strings(reader, |value| decode_string(value.as_bytes())),
        }
    }

    /// Appends chunks whose values are `convert` of the physical values, and which `wrap` types.
    fn decode_slices<T: DataType, V: Default>(
        &mut self,
        reader: ColumnReaderImpl<T>,
        convert: impl Fn(T::T) -> Result<V>,
        wrap: impl Fn(&[V]) -> ChunkValues,
    ) -> Result<()> {
        self.decode_batches(reader, |builder, values, layout| {
            let values = layout.insert_nulls(values.into_iter().map(&convert).collect::<Result<_>>()?);
            builder.append_chunk(&Chunk { values: wrap(&values), validity: layout.get_validity() });
            Ok(())
        })
    }

    fn decode_strings<T: DataType>(
        &mut self,
        reader: ColumnReaderImpl<T>,
        format_value: impl Fn(&T::T) -> Cow<str>,
    ) -> Result<()> {
        self.decode_batches(reader, |builder, values, layout| {
            let strings: Vec<Cow<str>> = values.iter().map(&format_value).collect();
            let strings = layout.insert_nulls(strings.iter().map(|string| &**string).collect());
            builder.append_chunk(&Chunk {
                values: ChunkValues::Strings(&strings),
                validity: layout.get_validity(),
            });
            Ok(())
        })
    }

    /// Calls `append_batch` with the non-null values and the null layout of each batch of rows.
    fn decode_batches<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        append_batch: impl Fn(&mut ColumnBuilder, Vec<T::T>, &NullLayout) -> Result<()>,
    ) -> Result<()> {
        let (mut remaining_count, mut definition_levels) = (self.row_count, vec![]);
        while remaining_count > 0 {
            definition_levels.clear();
            let requested_count = remaining_count.min(BATCH_ROW_COUNT);
            let mut values = Vec::with_capacity(requested_count);
            let (row_count, ..) =
                reader.read_records(requested_count, Some(&mut definition_levels), None, &mut values)?;
            if row_count == 0 {
                return Err(ParquetError::EOF("a column has fewer rows than its row group".into()));
            }
            let layout =
                NullLayout::from_levels(if values.len() < row_count { &definition_levels } else { &[] });
            append_batch(self.builder, values, &layout)?;
            remaining_count -= row_count;
        }
        Ok(())
    }
}

/// The null rows of a batch. Parquet stores only the non-null values, whereas a chunk has one a row.
struct NullLayout<'l> {
    /// 0 for each null row. Empty if the batch has no nulls.
    definition_levels: &'l [i16],
    validity_bytes: Vec<u8>,
}

impl NullLayout<'_> {
    fn from_levels(definition_levels: &[i16]) -> NullLayout<'_> {
        let pack_bits =
            |levels: &[i16]| levels.iter().rev().fold(0, |byte, &level| byte << 1 | u8::from(level > 0));
        NullLayout { definition_levels, validity_bytes: definition_levels.chunks(8).map(pack_bits).collect() }
    }

    fn get_validity(&self) -> Option<Bitmap<'_>> {
        (!self.validity_bytes.is_empty()).then_some(Bitmap { bytes: &self.validity_bytes, bit_offset: 0 })
    }

    /// Returns `values` with a default value inserted at each null row.
    fn insert_nulls<V: Default>(&self, values: Vec<V>) -> Vec<V> {
        if self.definition_levels.is_empty() {
            return values;
        }
        let mut values = values.into_iter();
        self.definition_levels
            .iter()
            .map(|&level| (level > 0).then(|| values.next()).flatten().unwrap_or_default())
            .collect()
    }
}

/// Returns `bytes` as UTF-8 text, or in hexadecimal if they are binary data.
fn decode_string(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) if !bytes.contains(&0) => text.into(),
        _ => format!("0x{}", format_hexadecimal(bytes)).into(),
    }
}

fn format_uuid(bytes: &[u8]) -> String {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..bytes.len()];
    groups.map(|group| format_hexadecimal(bytes.get(group).unwrap_or_default())).join("-")
}

fn format_hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Formats a 64-bit timestamp. `Field` has no variant for nanoseconds, which pandas writes.
fn format_timestamp(column: &ColumnDescPtr, value: i64) -> String {
    match column.converted_type() {
        ConvertedType::NONE => Field::TimestampMicros(value / 1000).to_string(),
        _ => Field::convert_int64(column, value).to_string(),
    }
}
