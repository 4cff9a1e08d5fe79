//! Finds the header row and the totals row of a text file or a sheet.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::normalize_text;
use super::columns::{Column, Table, Values};
use super::names::normalize_name;
use super::number_format::is_number;
use super::options::ColumnSelection;
use super::warning::Warning;

/// The maximum number of columns in a text file or a sheet.
pub(super) const MAX_COLUMN_COUNT: usize = 200_000;

/// The maximum number of rows in the sample, which must contain the header.
pub(super) const MAX_SAMPLE_ROWS: usize = 100;

/// The number of rows that the sample has even if they are very wide.
pub(super) const MIN_SAMPLE_ROWS: usize = 10;

/// The number of non-empty cells after which sampling stops, which bounds its time on wide files.
const MAX_SAMPLE_CELLS: usize = 4000;

/// The relative tolerance between a total and its column's sum, whose terms may have been rounded.
const TOTAL_TOLERANCE: f64 = 0.01;

/// The normalized labels of a totals row.
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grandtotal", "sum"];

/// The trimmed cells of a non-blank row.
pub(super) struct SampleRow {
    pub cells: Vec<Vec<u8>>,
}

impl SampleRow {
    pub(super) fn count_filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub(super) fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with(b"#")
    }

    /// Returns the cells as column names. NumPy writes its header as a comment.
    pub(super) fn to_names(&self) -> Vec<String> {
        let to_name = |cell: &Vec<u8>| {
            normalize_text(&String::from_utf8_lossy(cell.strip_prefix(b"# ").unwrap_or(cell)))
        };
        self.cells.iter().map(to_name).collect()
    }
}

/// Returns whether a sample of `row_count` rows with `cell_count` non-empty cells is large enough.
pub(super) fn is_sample_complete(row_count: usize, cell_count: usize) -> bool {
    row_count >= MAX_SAMPLE_ROWS || (row_count >= MIN_SAMPLE_ROWS && cell_count >= MAX_SAMPLE_CELLS)
}

#[derive(Clone, Copy, Default)]
pub(super) struct HeaderMatch {
    /// The index of the header among the sampled rows.
    pub row_index: usize,
    /// The number of selected column names that the header contains.
    pub name_count: usize,
}

/// Returns the row with the most names of `selection`. Ties go to the first row that has about as many
/// non-empty cells as a data row.
pub(super) fn find_header(rows: &[SampleRow], selection: &ColumnSelection) -> HeaderMatch {
    let expected_names: FxHashSet<String> = selection.list_names().map(|name| normalize_name(name)).collect();
    let modal_count = find_mode(rows.iter().map(SampleRow::count_filled));
    // A header may lack a name for the row names, whereas a title is one cell at the start of its row.
    let is_complete = |row: &SampleRow| {
        let filled_count = row.count_filled();
        filled_count + 1 >= modal_count
            && (filled_count >= modal_count.min(2) || row.cells[0].is_empty())
            && !row.is_comment()
    };
    // A name that occurs below the first data rows is a value, and not a header.
    let is_data =
        |row: &SampleRow| row.count_filled() >= modal_count && !row.is_comment() && row.has_number();
    let first_data_index = rows.windows(3).position(|window| window.iter().all(is_data));
    let mut best_score = None;
    for (row_index, row) in
        rows.iter().enumerate().take(first_data_index.map_or(rows.len(), |index| index + 1))
    {
        let names: FxHashSet<String> = row.to_names().iter().map(|name| normalize_name(name)).collect();
        let name_count = names.intersection(&expected_names).count();
        let has_text = !row.cells.iter().all(|cell| cell.is_empty() || is_number(cell));
        best_score = best_score.max(Some((name_count, has_text, is_complete(row), Reverse(row_index))));
        if name_count == expected_names.len() && is_complete(row) {
            break;
        }
    }
    best_score.map_or_else(HeaderMatch::default, |(name_count, _, _, Reverse(row_index))| HeaderMatch {
        row_index,
        name_count,
    })
}

/// Returns the most frequent of `values`, and the greatest in a tie.
pub(super) fn find_mode(values: impl Iterator<Item = usize>) -> usize {
    let mut counts: FxHashMap<usize, usize> = FxHashMap::default();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(value, count)| (count, value)).map_or(0, |(value, _)| value)
}

/// Removes the last row of `table` if `label`, its first non-empty cell, names a total and some column
/// sums to its value. Returns whether the row was removed.
pub(super) fn remove_totals_row(table: &mut Table, label: &str) -> bool {
    let ends_with_sum = |column: &Column| match &column.values {
        Values::Numbers(values) => values.split_last().is_some_and(|(total, terms)| {
            let sum: f64 = terms.iter().filter(|term| !term.is_nan()).sum();
            terms.len() > 1 && (sum - total).abs() < TOTAL_TOLERANCE * total.abs()
        }),
        Values::Text(_) => false,
    };
    let is_totals_row = TOTAL_LABELS.contains(&normalize_name(label).trim_end_matches(':'))
        && table.columns.iter().any(ends_with_sum);
    if is_totals_row {
        table.rows -= 1;
        let mut row_mask = vec![true; table.rows];
        row_mask.push(false);
        table.columns.iter_mut().for_each(|column| column.values.retain_rows(&row_mask));
        table.warnings.push(Warning::TotalsRowSkipped(table.lines.locate_row(table.rows)));
    }
    is_totals_row
}

/// Returns the number of columns up to the last named one in `header`.
pub(super) fn count_named_columns(header: &[String]) -> usize {
    header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
}
