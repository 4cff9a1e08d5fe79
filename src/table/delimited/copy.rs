//! Writes the rows of a delimited file as plain CSV, with extra columns appended.

use super::grid::Grid;
use super::layout::Layout;
use super::segments::Segment;
use crate::table::cell::trim_cell;
use crate::table::error::ReadError;
use crate::table::header::count_named_columns;
use crate::table::number_format::{DecimalMark, NumberFormat};
use crate::table::source::{Source, decode_text};
use crate::table::write::{CsvOutput, finish_row, is_spreadsheet_formula, write_cell, write_number};

/// Writes the header, and the first `row_counts[index]` rows of each of `segments`.
pub(super) fn copy_segments(
    source: &Source,
    layout: &Layout,
    segments: &[Segment],
    row_counts: &[usize],
    mut output: CsvOutput,
) -> Result<(), ReadError> {
    let (column_count, extra_columns) = (count_named_columns(&layout.header).max(1), output.extra_columns);
    output.write_header(&layout.header[..column_count])?;
    let first_rows: Vec<usize> = row_counts
        .iter()
        .scan(0, |total, row_count| Some(std::mem::replace(total, *total + row_count)))
        .collect();
    // The extra columns have decimal points, so decimal commas are converted.
    let find_comma_format =
        |index| layout.infer_number_format(index).filter(|format| format.mark == DecimalMark::Comma);
    let comma_formats: Vec<Option<NumberFormat>> = (0..column_count).map(find_comma_format).collect();
    let is_standard_csv = layout.dialect.separator == b',' && comma_formats.iter().all(Option::is_none);
    output.write_blocks(segments.len(), &|grid: &mut Grid, segment_index, buffer| {
        grid.load_segment(source, &segments[segment_index], layout)?;
        if grid.row_count < row_counts[segment_index] {
            return Err(ReadError::FileChanged);
        }
        let is_verbatim =
            is_standard_csv && grid.is_unquoted && grid.bytes.is_ascii() && !has_spreadsheet_formula(grid);
        for row in 0..row_counts[segment_index] {
            if is_verbatim {
                let line = &grid.bytes[grid.get_span(row, 0).start..grid.get_span(row, column_count - 1).end];
                buffer.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
                buffer.push(b',');
            } else {
                for (column, format) in comma_formats.iter().enumerate() {
                    let cell = trim_cell(grid.get_cell(row, column));
                    match format.and_then(|format| format.parse_number(cell)) {
                        Some(value) => write_number(value, buffer),
                        None if std::str::from_utf8(cell).is_ok() => write_cell(cell, buffer),
                        None => write_cell(decode_text(cell).as_bytes(), buffer),
                    }
                    buffer.push(b',');
                }
            }
            finish_row(extra_columns, first_rows[segment_index] + row, buffer);
        }
        Ok(())
    })
}

/// Returns whether a spreadsheet might evaluate a cell of `grid`. A vectorized scan of the bytes rules
/// that out for a purely numeric segment.
fn has_spreadsheet_formula(grid: &Grid) -> bool {
    let is_non_numeric = |&byte: &u8| {
        !((byte.wrapping_sub(b',') <= b'9' - b',') & (byte != b'/') | (byte < b' ') | (byte | 32 == b'e'))
    };
    let is_numeric =
        grid.bytes.chunks(256).all(|chunk| !chunk.iter().fold(false, |any, byte| any | is_non_numeric(byte)));
    let mut cells =
        (0..grid.row_count).flat_map(|row| (0..grid.stride).map(move |column| grid.get_cell(row, column)));
    !is_numeric && cells.any(is_spreadsheet_formula)
}
