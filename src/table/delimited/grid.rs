//! One segment of a file, split into rows and cells.
//!
//! In most segments every line is a row and no quoted field contains a delimiter, so one SIMD scan
//! finds all cells. Any other segment is parsed record by record into the same representation.

use std::ops::Range;

use super::layout::Layout;
use super::records::{Dialect, RecordReader, UnclosedQuote};
use super::segments::Segment;
use super::simd::{PADDING, find_delimiters};
use crate::table::cell::trim_cell;
use crate::table::error::ReadError;
use crate::table::header::count_named_columns;
use crate::table::lines::RowLocation;
use crate::table::source::Source;

/// Buffers that are reused for each segment.
#[derive(Default)]
pub(super) struct Grid {
    pub bytes: Vec<u8>,
    /// The offset of the byte before the first cell, and then of the byte after each cell.
    pub delimiter_offsets: Vec<u32>,
    /// The number of cells in each row.
    pub stride: usize,
    pub row_count: usize,
    /// The 0-based line of each row within the segment. Empty if every line is a row.
    pub line_indices: Vec<usize>,
    /// Whether `bytes` is the unmodified text of the file and has no quotes.
    pub is_unquoted: bool,
}

impl Grid {
    /// Reads and splits `segment`. [`ReadError::UnclosedQuote`] may mean that it ends inside a record.
    pub(super) fn load_segment(
        &mut self,
        source: &Source,
        segment: &Segment,
        layout: &Layout,
    ) -> Result<(), ReadError> {
        let newline = layout.dialect.newline;
        let mut end = PADDING + segment.bytes.len();
        self.bytes.resize((end + PADDING).next_multiple_of(64), 0);
        source.read_at(segment.bytes.start, &mut self.bytes[PADDING..end])?;
        self.bytes[PADDING - 1] = newline;
        self.bytes[end..].fill(0);
        if self.bytes[end - 1] != newline {
            self.bytes[end] = newline;
            end += 1;
        }
        (self.stride, self.row_count) = (layout.stride, segment.line_count);
        self.line_indices.clear();
        if !self.try_simd_scan(layout) {
            self.parse_records(PADDING..end, segment, layout)?;
        }
        if self.row_count <= segment.line_count { Ok(()) } else { Err(ReadError::FileChanged) }
    }

    /// Returns the range of a cell in `bytes`.
    #[inline(always)]
    pub(super) fn get_span(&self, row: usize, column: usize) -> Range<usize> {
        let index = row * self.stride + column;
        self.delimiter_offsets[index] as usize + 1..self.delimiter_offsets[index + 1] as usize
    }

    pub(super) fn get_cell(&self, row: usize, column: usize) -> &[u8] {
        &self.bytes[self.get_span(row, column)]
    }

    /// Splits at every delimiter, and returns whether that equals the result of the record parser.
    fn try_simd_scan(&mut self, layout: &Layout) -> bool {
        let Dialect { separator, collapses_whitespace, newline } = layout.dialect;
        let delimiter_count = find_delimiters(&self.bytes, separator, newline, &mut self.delimiter_offsets);
        if delimiter_count != self.row_count * self.stride + 1 {
            return false;
        }
        self.is_unquoted = memchr::memchr(b'"', &self.bytes).is_none();
        let bytes = &self.bytes;
        let is_valid_row = |row: usize| {
            let (first, last) = (self.get_span(row, 0), self.get_span(row, self.stride - 1));
            let is_blank = || (0..self.stride).all(|column| trim_cell(self.get_cell(row, column)).is_empty());
            let may_be_blank = (bytes[first.start] <= b'"') | first.is_empty();
            // The segment has as many newlines as rows, so none remains to occur inside a row.
            bytes[last.end] == newline
                && !(may_be_blank && layout.skips_blank_record(bytes[first.start] == b'"') && is_blank())
                && (self.stride == layout.header.len() || trim_cell(&bytes[last]).is_empty())
        };
        let iter_cells = || {
            self.delimiter_offsets[..delimiter_count]
                .windows(2)
                .map(|pair| &bytes[pair[0] as usize + 1..pair[1] as usize])
        };
        let is_quoted = |cell: &&[u8]| matches!(cell, [b'"', .., b'"'] | [b'"', .., b'"', b'\r']);
        let has_single_spaces = || {
            memchr::memchr(b'\t', bytes).is_none() && iter_cells().all(|cell| !matches!(cell, [] | [b'\r']))
        };
        (0..self.row_count).all(is_valid_row)
            && (!collapses_whitespace || has_single_spaces())
            && (self.is_unquoted
                || memchr::memchr_iter(b'"', bytes).count() == 2 * iter_cells().filter(is_quoted).count())
    }

    fn parse_records(
        &mut self,
        text_range: Range<usize>,
        segment: &Segment,
        layout: &Layout,
    ) -> Result<(), ReadError> {
        let mut cells = Vec::with_capacity(self.bytes.len());
        cells.resize(PADDING, 0);
        self.delimiter_offsets.clear();
        self.delimiter_offsets.push(PADDING as u32 - 1);
        (self.stride, self.is_unquoted) = (layout.header.len(), false);
        let min_field_count = count_named_columns(&layout.header);
        let mut reader = RecordReader::new(&self.bytes[text_range], layout.dialect);
        let locate_line = |line_index| RowLocation::Line(segment.first_line + line_index);
        let convert_error = |UnclosedQuote(line_index)| ReadError::UnclosedQuote(locate_line(line_index));
        while let Some(record) = reader.read_record().map_err(convert_error)? {
            let fields = record.fields;
            let last_filled_index = fields.iter().rposition(|field| !field.is_blank());
            let matches_header = fields.len() >= min_field_count && last_filled_index < Some(self.stride);
            let is_comment = !matches_header
                && !record.starts_with_quote()
                && fields
                    .first()
                    .is_some_and(|field| field.bytes.starts_with(b"#") || field.bytes.starts_with(b"```"));
            if is_comment
                || (last_filled_index.is_none() && layout.skips_blank_record(record.starts_with_quote()))
            {
                continue;
            }
            if !matches_header {
                let location = locate_line(record.line_index);
                return Err(ReadError::FieldCountMismatch {
                    location,
                    actual: fields.len(),
                    expected: self.stride,
                });
            }
            for column in 0..self.stride {
                cells.extend_from_slice(fields.get(column).map_or(&[], |field| &field.bytes));
                self.delimiter_offsets.push(cells.len() as u32);
                cells.push(0);
            }
            self.line_indices.push(record.line_index);
        }
        (self.bytes, self.row_count) = (cells, self.line_indices.len());
        Ok(())
    }
}
