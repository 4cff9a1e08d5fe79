//! Detects a file's dialect, header and number formats from its first lines.

use std::cmp::Reverse;
use std::ops::Range;

use super::records::Dialect;
use super::sample::{Prefix, RowNames, Sample, read_prefix};
use crate::table::error::ReadError;
use crate::table::header::MAX_COLUMN_COUNT;
use crate::table::lines::RowLocation;
use crate::table::missing::MissingValues;
use crate::table::number_format::{MarkEvidence, NumberFormat, NumberFormatHints};
use crate::table::options::{ColumnSelection, ReadOptions};
use crate::table::source::Source;

/// The candidate separators, in order of preference.
const SEPARATORS: [u8; 5] = *b"\t;,| ";

pub(super) struct Layout {
    pub dialect: Dialect,
    /// A name for each field. Row names and other unnamed columns have an empty one.
    pub header: Vec<String>,
    /// The usual field count of a row, which exceeds the header's by one if rows end in a separator.
    pub stride: usize,
    /// The byte range below the header.
    pub body: Range<usize>,
    /// The 1-based line on which the body starts.
    pub first_line: usize,
    /// One entry for each of `header`.
    pub column_samples: Vec<ColumnSample>,
    pub hints: NumberFormatHints,
    /// The number of non-blank lines above the header.
    pub title_count: usize,
    pub row_names: RowNames,
}

/// The evidence from a column's sampled cells.
#[derive(Clone, Copy)]
pub(super) struct ColumnSample {
    pub evidence: MarkEvidence,
    /// Whether every sampled cell is a number or missing.
    pub is_numeric: bool,
}

impl Layout {
    /// Detects the layout of `source`. `has_row_names` resolves [`RowNames::Ambiguous`] in their favour.
    pub(super) fn from_source(
        source: &Source,
        selection: &ColumnSelection,
        options: &ReadOptions,
        has_row_names: bool,
    ) -> Result<Layout, ReadError> {
        let prefix = read_prefix(source)?;
        // Excel's first line `sep=;` declares the separator.
        let declared_separator = match prefix.text.strip_prefix(b"sep=") {
            Some([separator, b'\r' | b'\n', ..]) => Some(*separator),
            _ => None,
        };
        let sample = select_sample(&prefix, options.separator.or(declared_separator), selection)?;
        let header_index = sample.header.row_index;
        let Some(header_row) = sample.rows.get(header_index) else {
            let create_error = |line_index| ReadError::UnclosedQuote(RowLocation::Line(line_index + 1));
            return Err(sample.unclosed_quote_line.map_or(ReadError::Empty, create_error));
        };
        if header_row.cells.len() > MAX_COLUMN_COUNT {
            return Err(ReadError::TooManyColumns { max_count: MAX_COLUMN_COUNT });
        }
        let mut header = header_row.to_names();
        let row_names = if has_row_names { RowNames::Present } else { sample.detect_row_names() };
        if row_names == RowNames::Present {
            header.insert(0, String::new());
        }
        let column_samples = sample_columns(
            &sample,
            header.len(),
            &MissingValues::from_markers_or_defaults(&options.missing).exempt_levels(&selection.known_levels),
        );
        let numeric_columns = column_samples.iter().filter(|column| column.is_numeric);
        let evidence: Vec<MarkEvidence> = numeric_columns.map(|column| column.evidence).collect();
        let header_end = sample.syntax[header_index].end_offset;
        Ok(Layout {
            dialect: sample.dialect,
            stride: header.len() + usize::from(sample.field_count == header.len() + 1),
            header,
            body: source.get_length().min(prefix.offset + header_end)..source.get_length(),
            first_line: 1 + memchr::memchr_iter(prefix.newline, &prefix.text[..header_end]).count(),
            column_samples,
            hints: NumberFormatHints {
                specified_mark: options.decimal,
                observed_mark: MarkEvidence::find_required_mark(&evidence),
                separator: Some(sample.dialect.separator),
            },
            title_count: header_index.saturating_sub(usize::from(declared_separator.is_some())),
            row_names,
        })
    }

    /// Returns the format for parsing the column at `column_index`, if its sample is unambiguously numeric.
    pub(super) fn infer_number_format(&self, column_index: usize) -> Option<NumberFormat> {
        let ColumnSample { evidence, is_numeric } = self.column_samples[column_index];
        evidence.infer_provisional_format(self.hints).filter(|_| is_numeric)
    }

    /// Returns whether a blank record is skipped. In a file of one column, pandas writes a missing
    /// value as `""`.
    pub(super) fn skips_blank_record(&self, starts_with_quote: bool) -> bool {
        self.header.len() > 1 || !starts_with_quote
    }
}

/// Returns the sample of `prefix` in the best-scoring dialect, whose separator is `separator` if given.
fn select_sample(
    prefix: &Prefix,
    separator: Option<u8>,
    selection: &ColumnSelection,
) -> Result<Sample, ReadError> {
    let Prefix { text, newline, .. } = prefix;
    let is_candidate = |&separator: &u8| separator == b'\t' || text.contains(&separator);
    let separators = separator
        .map_or_else(|| SEPARATORS.into_iter().filter(is_candidate).collect(), |separator| vec![separator]);
    let mut samples = vec![];
    for separator in separators {
        let create_sample = |collapses_whitespace| {
            Sample::new(text, Dialect { separator, collapses_whitespace, newline: *newline }, selection)
        };
        if separator != b' ' {
            samples.push(create_sample(false));
            continue;
        }
        // R separates fields by exactly one space, so two spaces enclose an empty field.
        samples.extend(text.contains(&b'"').then(|| create_sample(false)).filter(Sample::has_quoted_header));
        samples.push(create_sample(true));
    }
    samples.into_iter().min_by_key(|sample| Reverse(sample.compute_score())).ok_or(ReadError::Empty)
}

fn sample_columns(sample: &Sample, column_count: usize, missing_values: &MissingValues) -> Vec<ColumnSample> {
    let mut columns =
        vec![ColumnSample { evidence: MarkEvidence::default(), is_numeric: true }; column_count];
    for row in sample.get_body().iter().filter(|row| row.cells.len() >= sample.field_count) {
        for (column, cell) in columns.iter_mut().zip(&row.cells) {
            column.is_numeric &= missing_values.is_missing_number(cell) || column.evidence.add_cell(cell);
        }
    }
    columns
}
