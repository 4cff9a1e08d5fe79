//! Reads the selected columns of a delimited file.

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::copy::copy_segments;
use super::grid::Grid;
use super::layout::Layout;
use super::parallel::{BodyParser, ColumnRequest, ParseStatistics, ParsedBody, ParsedColumn};
use super::sample::{INITIAL_PREFIX_BYTES, RowNames};
use super::segments::{Segment, split_at_newlines, split_between_records};
use crate::table::cell::trim_cell;
use crate::table::columns::{Column, Table, Values};
use crate::table::display::escape_and_truncate;
use crate::table::error::{CellReference, ReadError};
use crate::table::header::remove_totals_row;
use crate::table::inference::{MAX_EXACT_INTEGER, TypeInference};
use crate::table::lines::RowLocation;
use crate::table::missing::MissingValues;
use crate::table::number_format::is_number;
use crate::table::numbers::Numbers;
use crate::table::options::{ColumnSelection, ColumnUsage, ProgressCallback, ReadOptions};
use crate::table::reader::FormatReader;
use crate::table::source::{Source, decode_text, detect_encoding};
use crate::table::warning::Warning;
use crate::table::write::CsvOutput;

pub(in crate::table) struct DelimitedReader {
    source: Source,
    layout: Layout,
    segments: Vec<Segment>,
    /// The row count of each segment, excluding any totals row.
    row_counts: Vec<usize>,
}

impl DelimitedReader {
    pub(in crate::table) fn from_source(
        source: Source,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<DelimitedReader, ReadError> {
        let source = transcode_to_utf8(source, options)?;
        let layout = Layout::from_source(&source, selection, options, false)?;
        let mut reader = DelimitedReader { source, layout, segments: vec![], row_counts: vec![] };
        if reader.layout.row_names == RowNames::Ambiguous {
            // A value in the extra field of any later row rules out a trailing separator.
            match reader.split_and_parse(&[], &MissingValues::default(), None) {
                Err(ReadError::FieldCountMismatch { actual, expected, .. }) if actual == expected + 1 => {
                    reader.layout = Layout::from_source(&reader.source, selection, options, true)?;
                }
                result => return Err(result.err().unwrap_or(ReadError::AmbiguousRowNames)),
            }
        }
        Ok(reader)
    }

    fn parse_body(
        &self,
        requests: &[ColumnRequest],
        missing_values: &MissingValues,
        progress: Option<&ProgressCallback>,
    ) -> Result<ParsedBody, ReadError> {
        BodyParser { source: &self.source, layout: &self.layout, missing_values, progress }
            .parse_segments(&self.segments, requests)
    }

    /// Splits at newlines first. By induction over the segments, that is correct if none of them ends
    /// inside a quoted field.
    fn split_and_parse(
        &mut self,
        requests: &[ColumnRequest],
        missing_values: &MissingValues,
        progress: Option<&ProgressCallback>,
    ) -> Result<ParsedBody, ReadError> {
        self.segments = split_at_newlines(&self.source, &self.layout)?;
        let result = self.parse_body(requests, missing_values, progress);
        if !matches!(result, Err(ReadError::UnclosedQuote(_))) {
            return result;
        }
        drop(result);
        self.segments = split_between_records(&self.source, &self.layout)?;
        self.parse_body(requests, missing_values, progress)
    }

    /// Returns the first non-empty cell of the last row, and the index of the segment that contains it.
    fn read_last_label(&self) -> Result<Option<(String, usize)>, ReadError> {
        let Some(segment_index) = self.row_counts.iter().rposition(|&row_count| row_count > 0) else {
            return Ok(None);
        };
        let mut grid = Grid::default();
        grid.load_segment(&self.source, &self.segments[segment_index], &self.layout)?;
        let last_row = self.row_counts[segment_index]
            .min(grid.row_count)
            .checked_sub(1)
            .ok_or(ReadError::FileChanged)?;
        let mut cells = (0..grid.stride).map(|column| trim_cell(grid.get_cell(last_row, column)));
        Ok(cells.find(|cell| !cell.is_empty()).map(|cell| (decode_text(cell).into_owned(), segment_index)))
    }

    fn collect_layout_warnings(&self, selection: &ColumnSelection) -> Vec<Warning> {
        let (layout, mut warnings) = (&self.layout, vec![]);
        if layout.title_count > 0 {
            warnings.push(Warning::TitleRowsSkipped { header: RowLocation::Line(layout.first_line - 1) });
        }
        for (column_number, (name, sample)) in (1..).zip(layout.header.iter().zip(&layout.column_samples)) {
            if column_number == 1 && layout.row_names == RowNames::Present {
                warnings.push(Warning::RowNamesSkipped);
            } else if selection.includes_remaining
                && name.is_empty()
                && (sample.evidence.number_count > 0 || !sample.is_numeric)
            {
                warnings.push(Warning::UnnamedColumnSkipped { column_number });
            }
        }
        warnings
    }
}

impl FormatReader for DelimitedReader {
    fn read_table(
        &mut self,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<Table<'static>, ReadError> {
        let selected = selection.resolve_indices(&self.layout.header)?;
        let missing_values =
            MissingValues::from_markers_or_defaults(&options.missing).exempt_levels(&selection.known_levels);
        let requests: Vec<ColumnRequest> =
            selected.iter().map(|&(index, _)| (index, self.layout.infer_number_format(index))).collect();
        let ParsedBody { mut columns, lines, row_counts } =
            self.split_and_parse(&requests, &missing_values, options.progress.as_ref())?;
        self.row_counts = row_counts;
        let (layout, warnings) = (&self.layout, self.collect_layout_warnings(selection));
        let mut table = Table {
            columns: vec![],
            header: layout.header.clone(),
            rows: self.row_counts.iter().sum(),
            lines,
            warnings,
        };
        let mut reparsed_slots = vec![];
        for (slot, (column, &(index, usage))) in columns.iter().zip(&selected).enumerate() {
            if let ParsedColumn::Numbers(_, statistics) = column
                && !validate_numeric_column(statistics, &layout.header[index], usage, &table)?
            {
                reparsed_slots.push(slot);
            }
        }
        if !reparsed_slots.is_empty() {
            let requests: Vec<ColumnRequest> =
                reparsed_slots.iter().map(|&slot| (selected[slot].0, None)).collect();
            let body = self.parse_body(&requests, &missing_values, None)?;
            reparsed_slots.into_iter().zip(body.columns).for_each(|(slot, column)| columns[slot] = column);
        }
        let mut inference = TypeInference {
            missing_values: &missing_values,
            hints: layout.hints,
            lines: &table.lines,
            warnings: &mut table.warnings,
        };
        for ((column, (index, usage)), (_, format)) in columns.into_iter().zip(selected).zip(requests) {
            let name = layout.header[index].clone();
            let values = match column {
                ParsedColumn::Cells(codes, dictionary) => {
                    inference.infer_column(&name, usage, codes, &dictionary)?
                }
                ParsedColumn::Numbers(values, statistics) => {
                    let evidence = layout.column_samples[index].evidence;
                    inference
                        .warnings
                        .extend(format.and_then(|format| evidence.create_warning(format, layout.hints)));
                    statistics
                        .first_marker
                        .inspect(|marker| inference.report_marker(&name, &decode_text(marker)));
                    Values::Numbers(Numbers::from_buffer_and_summary(values, statistics.summary))
                }
            };
            table.columns.push(Column { name, values });
        }
        if let Some((label, segment_index)) = self.read_last_label()?
            && remove_totals_row(&mut table, &label)
        {
            self.row_counts[segment_index] -= 1;
        }
        Ok(table)
    }

    fn copy_rows(&self, _: &ReadOptions, output: CsvOutput) -> Result<(), ReadError> {
        copy_segments(&self.source, &self.layout, &self.segments, &self.row_counts, output)
    }
}

/// Returns whether the numeric parse of the column `name` is final. If not, its type must be inferred
/// from all of its cells.
fn validate_numeric_column(
    statistics: &ParseStatistics,
    name: &str,
    usage: ColumnUsage,
    table: &Table,
) -> Result<bool, ReadError> {
    let Some((row, cell)) = &statistics.first_invalid_cell else {
        let max_magnitude = statistics.summary.max.max(-statistics.summary.min);
        return Ok(usage == ColumnUsage::Values || max_magnitude < MAX_EXACT_INTEGER);
    };
    // ASCII text in a mostly numeric column is an error in every format, which saves the second parse.
    let number_count = table.rows - statistics.summary.missing_count;
    if usage == ColumnUsage::Values
        && number_count >= statistics.invalid_count
        && cell.is_ascii()
        && !is_number(cell)
    {
        return Err(ReadError::TextAmongNumbers(CellReference::new(
            table.lines.locate_row(*row),
            name,
            &decode_text(cell),
        )));
    }
    Ok(false)
}

/// Returns `source` in UTF-8, unless its prefix already is.
fn transcode_to_utf8(source: Source, options: &ReadOptions) -> Result<Source, ReadError> {
    let prefix = source.read_range(0..INITIAL_PREFIX_BYTES)?;
    let encoding = match (Encoding::for_bom(&prefix), &options.encoding) {
        (Some((encoding, _)), _) => encoding,
        (None, Some(label)) => Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| ReadError::UnknownEncoding(escape_and_truncate(label)))?,
        (None, None) => detect_encoding(&prefix, prefix.len() == source.get_length()),
    };
    if encoding == UTF_8 {
        return Ok(source);
    }
    Ok(Source::spool_stream(
        DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(source.stream_from(0)),
    )?)
}
