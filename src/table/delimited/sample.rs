//! The first records of a file as one candidate dialect splits them.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::records::{Dialect, MAX_LINE_BYTES, RecordReader, UnclosedQuote};
use crate::table::cell::trim_cell;
use crate::table::error::ReadError;
use crate::table::header::{
    HeaderMatch, MAX_SAMPLE_ROWS, MIN_SAMPLE_ROWS, SampleRow, find_header, find_mode, is_sample_complete,
};
use crate::table::names::normalize_name;
use crate::table::number_format::is_number;
use crate::table::options::ColumnSelection;
use crate::table::source::Source;

/// The number of bytes that are read first. It is quadrupled until they contain enough lines.
pub(super) const INITIAL_PREFIX_BYTES: usize = 1 << 15;

/// A prefix of this many bytes is enough if it has the minimum number of rows.
const SUFFICIENT_PREFIX_BYTES: usize = 1 << 19;

/// The maximum number of bytes of a cell that the sample keeps.
const MAX_CELL_BYTES: usize = 4096;

/// The complete lines at the start of a file.
pub(super) struct Prefix {
    /// The offset of `text` in the file, which is after any byte-order mark.
    pub offset: usize,
    pub text: Vec<u8>,
    pub newline: u8,
}

pub(super) fn read_prefix(source: &Source) -> Result<Prefix, ReadError> {
    let offset = if source.read_range(0..3)? == "\u{feff}".as_bytes() { 3 } else { 0 };
    let mut length = INITIAL_PREFIX_BYTES;
    loop {
        let mut text = source.read_range(offset..offset + length)?;
        let first_bytes = &text[..text.len().min(64)];
        if first_bytes.iter().filter(|&&byte| byte < b'\t').count() > first_bytes.len() / 16 {
            return Err(ReadError::UnknownFormat);
        }
        // A cell of a file with CR line ends may contain `\n`, so the counts are compared.
        let count_byte = |byte| memchr::memchr_iter(byte, &text).count();
        let newline = if count_byte(b'\r') > 2 * count_byte(b'\n') + 1 || count_byte(b'\n') == 0 {
            b'\r'
        } else {
            b'\n'
        };
        let line_count = count_byte(newline);
        if offset + length >= source.get_length() {
            text.push(newline);
            return Ok(Prefix { offset, text, newline });
        }
        if line_count >= MAX_SAMPLE_ROWS
            || (line_count >= MIN_SAMPLE_ROWS && length >= SUFFICIENT_PREFIX_BYTES)
            || (line_count > 0 && length >= MAX_LINE_BYTES)
        {
            text.truncate(memchr::memrchr(newline, &text).map_or(0, |last| last + 1));
            return Ok(Prefix { offset, text, newline });
        }
        if length >= MAX_LINE_BYTES {
            return Err(ReadError::LineTooLong { max_bytes: MAX_LINE_BYTES });
        }
        length *= 4;
    }
}

/// Whether each row starts with a row name that has no header, as R's `write.table` writes it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowNames {
    Absent,
    Present,
    /// The rows have an extra field and an empty last field, which a trailing separator also explains.
    Ambiguous,
}

/// The syntax of a sampled record.
pub(super) struct RecordSyntax {
    starts_with_quote: bool,
    has_unquoted_number: bool,
    /// The offset in the prefix of the byte after the record.
    pub end_offset: usize,
}

pub(super) struct Sample {
    pub dialect: Dialect,
    pub rows: Vec<SampleRow>,
    /// One entry for each of `rows`.
    pub syntax: Vec<RecordSyntax>,
    pub header: HeaderMatch,
    /// The most frequent field count below the header.
    pub field_count: usize,
    /// The 0-based line of a quote that is still open at the end of the prefix.
    pub unclosed_quote_line: Option<usize>,
}

impl Sample {
    pub(super) fn new(text: &[u8], dialect: Dialect, selection: &ColumnSelection) -> Sample {
        let mut reader = RecordReader::new(text, dialect);
        let (mut rows, mut syntax, mut unclosed_quote_line, mut cell_count) = (vec![], vec![], None, 0);
        while !is_sample_complete(rows.len(), cell_count) {
            let record = match reader.read_record() {
                Ok(Some(record)) if record.is_blank() => continue,
                Ok(Some(record)) => record,
                Ok(None) => break,
                Err(UnclosedQuote(line_index)) => {
                    unclosed_quote_line = Some(line_index);
                    break;
                }
            };
            let cells = record
                .fields
                .iter()
                .map(|field| trim_cell(&field.bytes[..field.bytes.len().min(MAX_CELL_BYTES)]));
            let mut row = SampleRow { cells: cells.map(<[u8]>::to_vec).collect() };
            let starts_with_quote = record.starts_with_quote();
            let has_unquoted_number = starts_with_quote
                && record
                    .fields
                    .iter()
                    .zip(&row.cells)
                    .any(|(field, cell)| !field.is_quoted && is_number(cell));
            // The space in NumPy's header, `# a b`, is not a separator.
            if dialect.separator == b' ' && row.cells.len() > 1 && row.cells[0] == b"#" {
                row.cells.remove(0);
                row.cells[0].splice(..0, *b"# ");
            }
            cell_count += row.count_filled();
            rows.push(row);
            syntax.push(RecordSyntax { starts_with_quote, has_unquoted_number, end_offset: reader.offset });
        }
        let header = find_header(&rows, selection);
        let field_count = find_mode(rows.iter().skip(header.row_index + 1).map(|row| row.cells.len()));
        Sample { dialect, rows, syntax, header, field_count, unclosed_quote_line }
    }

    pub(super) fn get_body(&self) -> &[SampleRow] {
        self.rows.get(self.header.row_index + 1..).unwrap_or_default()
    }

    fn get_header_cells(&self) -> &[Vec<u8>] {
        self.rows.get(self.header.row_index).map_or(&[], |row| &row.cells)
    }

    /// Returns whether the header is quoted and has no gaps, as R writes it with single separators.
    pub(super) fn has_quoted_header(&self) -> bool {
        self.syntax.get(self.header.row_index).is_some_and(|syntax| syntax.starts_with_quote)
            && self.get_header_cells().iter().skip(1).all(|cell| !cell.is_empty())
    }

    pub(super) fn detect_row_names(&self) -> RowNames {
        let (body, separator) = (self.get_body(), self.dialect.separator);
        let first_cells = || body.iter().map(|row| &*row.cells[0]);
        if self.field_count != self.get_header_cells().len() + 1
            || first_cells().collect::<FxHashSet<_>>().len() < body.len()
        {
            return RowNames::Absent;
        }
        let body_syntax = &self.syntax[self.header.row_index + 1..];
        let are_quoted = body_syntax.iter().all(|syntax| syntax.starts_with_quote);
        let integers: Option<Vec<usize>> =
            first_cells().map(|cell| std::str::from_utf8(cell).ok()?.parse().ok()).collect();
        let are_consecutive =
            integers.as_ref().is_some_and(|integers| integers.iter().copied().eq(1..=body.len()));
        if body.iter().any(|row| row.cells.get(self.field_count - 1).is_some_and(|cell| !cell.is_empty())) {
            // An unquoted comma or space may instead be inside a value, as in `1,5` or `12 kg`.
            let are_plausible = match (separator, self.field_count) {
                (b',', 2) => false,
                (b',', _) => {
                    !first_cells().any(is_number) || integers.is_some_and(|integers| integers.is_sorted())
                }
                (b' ', 2) => are_consecutive,
                (_, 2) => integers.is_some(),
                _ => true,
            };
            return if are_quoted || are_plausible { RowNames::Present } else { RowNames::Absent };
        }
        // R quotes the header and the row names, even if they are integers, and does not quote numbers.
        if self.has_quoted_header()
            && are_quoted
            && body_syntax.iter().any(|syntax| syntax.has_unquoted_number)
        {
            // Other programs with that quoting may end rows in a comma or a semicolon.
            let is_r_output = match separator {
                b',' => are_consecutive,
                b';' => integers.is_some(),
                _ => true,
            };
            return if is_r_output { RowNames::Present } else { RowNames::Ambiguous };
        }
        let first_name = normalize_name(&String::from_utf8_lossy(&self.get_header_cells()[0]));
        let is_index_name =
            first_name.ends_with("id") || matches!(&*first_name, "index" | "row" | "obs" | "no" | "nr");
        if separator == b'\t' && are_consecutive && !is_index_name {
            RowNames::Ambiguous
        } else {
            RowNames::Absent
        }
    }

    /// Returns how well the dialect fits the file. Greater is better.
    pub(super) fn compute_score(&self) -> impl Ord + use<> {
        let width = self.get_header_cells().len() + usize::from(self.detect_row_names() == RowNames::Present);
        let is_mismatch = |row: &&SampleRow| {
            row.cells.len() < width || row.cells[width..].iter().any(|cell| !cell.is_empty())
        };
        let mismatch_count = self.get_body().iter().filter(is_mismatch).count();
        // Cells such as `12 kg` also split evenly at spaces, but they are not a header.
        let has_header = self.dialect.separator != b' '
            || self.rows.get(self.header.row_index).is_some_and(|row| !row.has_number());
        let is_table = width > 1 && has_header && 2 * mismatch_count <= self.get_body().len();
        (self.header.name_count, is_table, Reverse(mismatch_count))
    }
}
