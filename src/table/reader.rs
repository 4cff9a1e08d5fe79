//! The interface that the reader of each file format implements.

use super::columns::Table;
use super::error::ReadError;
use super::options::{ColumnSelection, ReadOptions};
use super::write::CsvOutput;

pub(super) trait FormatReader: Send + Sync {
    /// Reads the columns in `selection`.
    fn read_table(
        &mut self,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<Table<'static>, ReadError>;

    /// Writes the header and every row that `read_table` returned, with all of their columns.
    fn copy_rows(&self, options: &ReadOptions, output: CsvOutput) -> Result<(), ReadError>;
}
