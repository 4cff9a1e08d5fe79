//! Maps the rows of a table to their locations in the source.

use std::fmt;

/// A 1-based position in a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowLocation {
    /// A line of a text file.
    Line(usize),
    /// A row of a workbook, a Parquet file or a caller's arrays.
    Row(usize),
}

impl fmt::Display for RowLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            RowLocation::Line(line) => write!(formatter, "line {line}"),
            RowLocation::Row(row) => write!(formatter, "row {row}"),
        }
    }
}

/// The 1-based line on which each row starts, run-length encoded.
#[derive(Clone, Default)]
pub struct LineMap {
    /// The first row and the first line of each run of rows on consecutive lines.
    run_starts: Vec<(usize, usize)>,
    pub(super) is_text_file: bool,
}

impl LineMap {
    /// Returns the line on which the 0-based `row` starts.
    pub fn get_line_number(&self, row: usize) -> usize {
        let run_count = self.run_starts.partition_point(|&(first_row, _)| first_row <= row);
        let (first_row, first_line) = run_count.checked_sub(1).map_or((0, 1), |index| self.run_starts[index]);
        first_line + (row - first_row)
    }

    pub fn locate_row(&self, row: usize) -> RowLocation {
        if self.is_text_file {
            RowLocation::Line(self.get_line_number(row))
        } else {
            RowLocation::Row(self.get_line_number(row))
        }
    }

    /// Returns the location of `row` as text, such as "line 12".
    pub fn describe_row(&self, row: usize) -> String {
        self.locate_row(row).to_string()
    }

    /// Records that `row` starts on `line`. Rows must be recorded in increasing order.
    pub(super) fn record_row(&mut self, row: usize, line: usize) {
        let (first_row, first_line) = self.run_starts.last().copied().unwrap_or((0, 1));
        if first_line + (row - first_row) != line {
            self.run_starts.push((row, line));
        }
    }

    /// Appends `other`, whose row 0 becomes `first_row`.
    pub(super) fn append_lines(&mut self, first_row: usize, other: &LineMap) {
        self.record_row(first_row, other.get_line_number(0));
        for &(row_offset, line) in &other.run_starts {
            self.record_row(first_row + row_offset, line);
        }
    }

    /// Returns the lines of the rows that are true in `row_mask`.
    pub(crate) fn filter_rows(&self, row_mask: &[bool]) -> LineMap {
        let mut lines = LineMap { run_starts: vec![], is_text_file: self.is_text_file };
        for (new_row, old_row) in (0..row_mask.len()).filter(|&row| row_mask[row]).enumerate() {
            lines.record_row(new_row, self.get_line_number(old_row));
        }
        lines
    }
}
