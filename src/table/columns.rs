//! The table and its columns.

use super::lines::LineMap;
use super::numbers::Numbers;
use super::text::Text;
use super::warning::{TimeUnit, Warning};

/// Named columns of equal length.
///
/// ```
/// let table = thetahat::Table::new()
///     .numbers("price", &[500.0, 502.0, 1510.0])
///     .text("district", &["north", "south", "north"]);
/// assert_eq!(table.rows(), 3);
/// ```
#[derive(Clone, Default)]
pub struct Table<'a> {
    pub(crate) columns: Vec<Column<'a>>,
    /// The name of every column in the source, including those that were not read.
    pub(crate) header: Vec<String>,
    pub(crate) rows: usize,
    pub(crate) lines: LineMap,
    pub(crate) warnings: Vec<Warning>,
}

/// One column of a [`Table`].
#[derive(Clone)]
pub struct Column<'a> {
    pub name: String,
    pub values: Values<'a>,
}

/// The values of a column.
#[derive(Clone)]
pub enum Values<'a> {
    Numbers(Numbers<'a>),
    Text(Text),
}

impl<'a> Table<'a> {
    pub fn new() -> Table<'a> {
        Table::default()
    }

    /// Adds a numeric column without copying `values`. NaN is a missing value.
    pub fn numbers(self, name: &str, values: &'a [f64]) -> Table<'a> {
        self.with_column(name, Values::Numbers(Numbers::from_slice(values)))
    }

    /// Adds a text column. An empty string is a missing value.
    pub fn text(self, name: &str, values: &[impl AsRef<str>]) -> Table<'a> {
        let text = values.iter().map(AsRef::as_ref).collect();
        self.with_column(name, Values::Text(text))
    }

    /// Adds a column, such as one from [`Values::from_chunks`].
    pub fn with_column(mut self, name: &str, values: Values<'a>) -> Table<'a> {
        let name = name.to_owned();
        if self.columns.is_empty() {
            self.rows = values.count_rows();
        }
        self.header.push(name.clone());
        self.columns.push(Column { name, values });
        self
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn get_columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    /// Returns the map from rows to source lines.
    pub fn get_lines(&self) -> &LineMap {
        &self.lines
    }

    /// Returns what the reader skipped or inferred, such as title lines or the decimal mark.
    pub fn get_warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Returns the names of the columns that were read.
    pub(crate) fn list_column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// Returns the unit of the column `name`, if it was stored as times or durations.
    pub(crate) fn find_time_unit(&self, name: &str) -> Option<TimeUnit> {
        self.warnings.iter().find_map(|warning| match warning {
            Warning::TimeColumn { column, unit } if column == name => Some(*unit),
            _ => None,
        })
    }
}

impl Values<'_> {
    pub(crate) fn count_rows(&self) -> usize {
        match self {
            Values::Numbers(numbers) => numbers.len(),
            Values::Text(text) => text.codes.len(),
        }
    }

    pub(crate) fn count_missing(&self) -> usize {
        match self {
            Values::Numbers(numbers) => numbers.get_summary().missing_count,
            Values::Text(text) => text.codes.iter().filter(|&&code| code == Text::MISSING).count(),
        }
    }

    pub(crate) fn is_missing(&self, row: usize) -> bool {
        match self {
            Values::Numbers(numbers) => numbers[row].is_nan(),
            Values::Text(text) => text.codes[row] == Text::MISSING,
        }
    }

    /// Keeps the rows that are true in `row_mask`, without a copy unless the values are shared.
    pub(crate) fn retain_rows(&mut self, row_mask: &[bool]) {
        match self {
            Values::Numbers(numbers) => numbers.retain_rows(row_mask),
            Values::Text(text) => text.retain_rows(row_mask),
        }
    }
}
