//! Parses segments in parallel, directly into the final columns.

use std::ops::Range;

use super::grid::Grid;
use super::layout::Layout;
use super::segments::{Segment, compute_task_size};
use super::simd::parse_short_decimals;
use crate::math::map_parallel;
use crate::table::cell::trim_cell;
use crate::table::error::ReadError;
use crate::table::lines::LineMap;
use crate::table::missing::MissingValues;
use crate::table::number_format::NumberFormat;
use crate::table::numbers::{ColumnBuffer, Summary};
use crate::table::options::ProgressCallback;
use crate::table::source::Source;
use crate::table::text::{Dictionary, remap_codes};

/// The number of cells in a block of rows that is parsed column by column. It fits in the L1 cache.
const BLOCK_CELL_COUNT: usize = 2048;

/// The minimum number of rows in a block, which amortizes the per-column overhead in wide files.
const MIN_BLOCK_ROW_COUNT: usize = 32;

/// The index of a column to read, and its number format or `None` to keep its cells as text.
pub(super) type ColumnRequest = (usize, Option<NumberFormat>);

pub(super) enum ParsedColumn {
    Numbers(ColumnBuffer, ParseStatistics),
    Cells(Vec<u32>, Dictionary),
}

/// The statistics of parsing a column as numbers.
pub(super) struct ParseStatistics {
    pub summary: Summary,
    /// The number of cells that are not numbers in the column's format. Their values are NaN.
    pub invalid_count: usize,
    /// The row and the text of the first invalid cell.
    pub first_invalid_cell: Option<(usize, Vec<u8>)>,
    /// The first missing-value marker that is not a standard one.
    pub first_marker: Option<Vec<u8>>,
}

const EMPTY_STATISTICS: ParseStatistics = ParseStatistics {
    summary: Summary::EMPTY,
    invalid_count: 0,
    first_invalid_cell: None,
    first_marker: None,
};

pub(super) struct ParsedBody {
    pub columns: Vec<ParsedColumn>,
    pub lines: LineMap,
    /// The row count of each segment.
    pub row_counts: Vec<usize>,
}

/// The slice of a column that one task fills.
enum ColumnSlice<'c> {
    Numbers(&'c mut [f64], NumberFormat, ParseStatistics),
    Cells(&'c mut [u32], Dictionary),
}

/// What remains of a [`ColumnSlice`] when its task has finished.
enum SliceResult {
    Numbers(ParseStatistics),
    Cells(Dictionary),
}

struct TaskResult {
    slices: Vec<SliceResult>,
    lines: LineMap,
    row_counts: Vec<usize>,
}

pub(super) struct BodyParser<'p> {
    pub source: &'p Source,
    pub layout: &'p Layout,
    pub missing_values: &'p MissingValues,
    pub progress: Option<&'p ProgressCallback>,
}

impl BodyParser<'_> {
    pub(super) fn parse_segments(
        &self,
        segments: &[Segment],
        requests: &[ColumnRequest],
    ) -> Result<ParsedBody, ReadError> {
        let mut tasks: Vec<_> =
            segments.chunks(compute_task_size(segments.len())).map(|segments| (segments, vec![])).collect();
        let capacities: Vec<usize> = tasks
            .iter()
            .map(|(segments, _)| segments.iter().map(|segment| segment.line_count).sum())
            .collect();
        let allocate_column = |&(_, format): &ColumnRequest| match format {
            Some(_) => ParsedColumn::Numbers(
                ColumnBuffer::allocate_zeroed(capacities.iter().sum()),
                EMPTY_STATISTICS,
            ),
            None => ParsedColumn::Cells(vec![0; capacities.iter().sum()], Dictionary::default()),
        };
        let mut columns: Vec<ParsedColumn> = requests.iter().map(allocate_column).collect();
        for (column, &(column_index, format)) in columns.iter_mut().zip(requests) {
            let slices: Vec<ColumnSlice> = match (column, format) {
                (ParsedColumn::Numbers(values, _), Some(format)) => split_by_sizes(values, &capacities)
                    .map(|slice| ColumnSlice::Numbers(slice, format, EMPTY_STATISTICS))
                    .collect(),
                (ParsedColumn::Cells(codes, _), _) => split_by_sizes(codes, &capacities)
                    .map(|slice| ColumnSlice::Cells(slice, Dictionary::default()))
                    .collect(),
                _ => vec![],
            };
            tasks
                .iter_mut()
                .zip(slices)
                .for_each(|((_, task_slices), slice)| task_slices.push((column_index, slice)));
        }
        let results = map_parallel(tasks, |(segments, slices)| self.run_task(segments, slices));
        let mut body = ParsedBody { columns, lines: LineMap::default(), row_counts: vec![] };
        let (mut source_row, mut target_row) = (0, 0);
        for (result, capacity) in results.into_iter().zip(capacities) {
            let result = result?;
            let row_count: usize = result.row_counts.iter().sum();
            for (column, slice) in body.columns.iter_mut().zip(result.slices) {
                column.merge_slice(slice, source_row..source_row + row_count, target_row);
            }
            if row_count > 0 {
                body.lines.append_lines(target_row, &result.lines);
            }
            body.row_counts.extend(result.row_counts);
            (source_row, target_row) = (source_row + capacity, target_row + row_count);
        }
        for column in &mut body.columns {
            match column {
                ParsedColumn::Numbers(values, _) => values.truncate_to(target_row),
                ParsedColumn::Cells(codes, _) => codes.truncate(target_row),
            }
        }
        body.lines.is_text_file = true;
        Ok(body)
    }

    fn run_task(
        &self,
        segments: &[Segment],
        mut slices: Vec<(usize, ColumnSlice)>,
    ) -> Result<TaskResult, ReadError> {
        let (mut grid, mut lines, mut row_counts, mut parsed_count) =
            (Grid::default(), LineMap::default(), vec![], 0);
        for segment in segments {
            grid.load_segment(self.source, segment, self.layout)?;
            if grid.line_indices.is_empty() && grid.row_count > 0 {
                lines.record_row(parsed_count, segment.first_line);
            }
            for (row, line_index) in grid.line_indices.iter().enumerate() {
                lines.record_row(parsed_count + row, segment.first_line + line_index);
            }
            let block_size = (BLOCK_CELL_COUNT / grid.stride).max(MIN_BLOCK_ROW_COUNT);
            for first_row in (0..grid.row_count).step_by(block_size) {
                let output_rows =
                    parsed_count + first_row..parsed_count + grid.row_count.min(first_row + block_size);
                for (column_index, slice) in &mut slices {
                    slice.fill_rows(
                        output_rows.clone(),
                        &grid,
                        first_row,
                        *column_index,
                        self.missing_values,
                    );
                }
            }
            parsed_count += grid.row_count;
            row_counts.push(grid.row_count);
            self.progress
                .inspect(|report_progress| report_progress(segment.bytes.len(), self.layout.body.len()));
        }
        let finish_slice = |(_, slice)| match slice {
            ColumnSlice::Numbers(_, _, statistics) => SliceResult::Numbers(statistics),
            ColumnSlice::Cells(_, dictionary) => SliceResult::Cells(dictionary),
        };
        Ok(TaskResult { slices: slices.into_iter().map(finish_slice).collect(), lines, row_counts })
    }
}

fn split_by_sizes<'c, T>(mut values: &'c mut [T], sizes: &[usize]) -> impl Iterator<Item = &'c mut [T]> {
    sizes.iter().filter_map(move |&size| values.split_off_mut(..size))
}

impl ColumnSlice<'_> {
    /// Fills `rows` of this slice from the cells of `grid` in `column`, starting at its row `first_row`.
    fn fill_rows(
        &mut self,
        rows: Range<usize>,
        grid: &Grid,
        first_row: usize,
        column: usize,
        missing_values: &MissingValues,
    ) {
        match self {
            ColumnSlice::Cells(codes, dictionary) => {
                for (row, code) in (first_row..).zip(&mut codes[rows]) {
                    *code = dictionary.intern_cell(grid.get_cell(row, column));
                }
            }
            ColumnSlice::Numbers(values, format, statistics) => {
                let (offsets, output) =
                    (&grid.delimiter_offsets[first_row * grid.stride + column..], &mut values[rows.clone()]);
                parse_short_decimals(
                    &grid.bytes,
                    offsets,
                    grid.stride,
                    column + 1 == grid.stride,
                    format.get_mark_byte(),
                    output,
                );
                if output.iter().fold(false, |any, value| any | value.is_nan()) {
                    for (index, value) in output.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
                        let cell = trim_cell(grid.get_cell(first_row + index, column));
                        *value =
                            statistics.parse_general_cell(rows.start + index, cell, *format, missing_values);
                    }
                }
                missing_values.mask_codes(output);
                statistics.summary.add_values(output);
            }
        }
    }
}

impl ParseStatistics {
    /// Parses a trimmed `cell` that the SIMD parser rejected.
    fn parse_general_cell(
        &mut self,
        row: usize,
        cell: &[u8],
        format: NumberFormat,
        missing_values: &MissingValues,
    ) -> f64 {
        if missing_values.is_standard_marker(cell) {
            return f64::NAN;
        }
        format.parse_number(cell).unwrap_or_else(|| {
            if missing_values.is_missing_number(cell) {
                self.first_marker.get_or_insert_with(|| cell.to_vec());
            } else {
                self.invalid_count += 1;
                self.first_invalid_cell.get_or_insert_with(|| (row, cell.to_vec()));
            }
            f64::NAN
        })
    }
}

impl ParsedColumn {
    /// Merges a task's `slice`, and moves its `rows` to `target_row`, over any gap left by blank lines.
    fn merge_slice(&mut self, slice: SliceResult, rows: Range<usize>, target_row: usize) {
        let has_gap = rows.start > target_row;
        match (self, slice) {
            (ParsedColumn::Numbers(values, total), SliceResult::Numbers(statistics)) => {
                total.summary = total.summary.merge_with(statistics.summary);
                total.invalid_count += statistics.invalid_count;
                let invalid_cell = statistics.first_invalid_cell.map(|(row, cell)| (target_row + row, cell));
                total.first_invalid_cell = total.first_invalid_cell.take().or(invalid_cell);
                total.first_marker = total.first_marker.take().or(statistics.first_marker);
                if has_gap {
                    values.copy_within(rows, target_row);
                }
            }
            (ParsedColumn::Cells(codes, merged), SliceResult::Cells(dictionary)) => {
                let new_codes: Vec<u32> =
                    dictionary.iter_cells().map(|cell| merged.intern_cell(cell)).collect();
                remap_codes(&mut codes[rows.clone()], &new_codes);
                if has_gap {
                    codes.copy_within(rows, target_row);
                }
            }
            _ => unreachable!("a task parses each column as its request specifies"),
        }
    }
}
