//! Writes CSV, with text that a spreadsheet would evaluate escaped.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use super::columns::{Column, Values};
use super::error::ReadError;
use super::number_format::is_number;
use crate::math::{get_thread_count, map_parallel};

/// The number of rows that a thread formats at a time.
const BLOCK_ROW_COUNT: usize = 2048;

/// Up to this many blocks are formatted on one thread, since starting others would take longer.
const MAX_SERIAL_BLOCK_COUNT: usize = 4;

/// The destination of a file's rows, each of which is followed by its cells of `extra_columns`.
pub(super) struct CsvOutput<'o> {
    /// Maps the name of one of the file's columns to its name in the output.
    pub rename: &'o dyn Fn(&String) -> String,
    pub extra_columns: &'o [Column<'o>],
    pub writer: &'o mut (dyn Write + Send),
}

/// Formats the block with the given index into a buffer, using per-thread scratch state.
type BlockFormatter<'f, S> = &'f (dyn Fn(&mut S, usize, &mut Vec<u8>) -> Result<(), ReadError> + Sync);

impl CsvOutput<'_> {
    /// Writes `names`, which are the file's columns, and then the names of the extra columns.
    pub(super) fn write_header(&mut self, names: &[String]) -> std::io::Result<()> {
        let mut line = vec![];
        for name in
            names.iter().map(self.rename).chain(self.extra_columns.iter().map(|column| column.name.clone()))
        {
            write_cell(name.as_bytes(), &mut line);
            line.push(b',');
        }
        line.pop();
        line.push(b'\n');
        self.writer.write_all(&line)
    }

    /// Writes `row_count` rows. `format_row` appends the file's cells of a row, each followed by a comma.
    pub(super) fn write_rows(
        self,
        row_count: usize,
        format_row: &(dyn Fn(usize, &mut Vec<u8>) + Sync),
    ) -> Result<(), ReadError> {
        let extra_columns = self.extra_columns;
        let format_block = |_: &mut (), block_index: usize, buffer: &mut Vec<u8>| {
            for row in block_index * BLOCK_ROW_COUNT..row_count.min((block_index + 1) * BLOCK_ROW_COUNT) {
                format_row(row, buffer);
                finish_row(extra_columns, row, buffer);
            }
            Ok(())
        };
        self.write_blocks(row_count.div_ceil(BLOCK_ROW_COUNT), &format_block)
    }

    /// Formats `block_count` blocks in parallel, and writes them in order.
    pub(super) fn write_blocks<S: Default>(
        self,
        block_count: usize,
        format_block: BlockFormatter<S>,
    ) -> Result<(), ReadError> {
        let (next_to_format, written) = (AtomicUsize::new(0), Condvar::new());
        // The index of the next block to write, or `None` after a failure.
        let state = Mutex::new((Some(0), self.writer));
        let run_worker = |()| {
            let (mut scratch, mut buffer) = (S::default(), vec![]);
            loop {
                let block_index = next_to_format.fetch_add(1, Ordering::Relaxed);
                if block_index >= block_count {
                    return Ok(());
                }
                buffer.clear();
                let result = format_block(&mut scratch, block_index, &mut buffer);
                let guard = state.lock().unwrap_or_else(PoisonError::into_inner);
                let guard = written.wait_while(guard, |(next_to_write, _)| {
                    next_to_write.is_some_and(|index| index != block_index)
                });
                let (next_to_write, writer) = &mut *guard.unwrap_or_else(PoisonError::into_inner);
                if next_to_write.is_none() {
                    return Ok(());
                }
                let result = result.and_then(|()| Ok(writer.write_all(&buffer)?));
                *next_to_write = result.is_ok().then_some(block_index + 1);
                written.notify_all();
                result?;
            }
        };
        let worker_count = if block_count > MAX_SERIAL_BLOCK_COUNT { get_thread_count() } else { 1 };
        map_parallel(vec![(); worker_count], run_worker).into_iter().collect()
    }
}

/// Appends the cells of `columns` in `row`, each followed by a comma.
pub(super) fn write_cells(columns: &[Column], row: usize, buffer: &mut Vec<u8>) {
    for column in columns {
        match &column.values {
            Values::Numbers(values) => write_number(values[row], buffer),
            Values::Text(text) => write_cell(text.get_text(row).unwrap_or_default().as_bytes(), buffer),
        }
        buffer.push(b',');
    }
}

/// Appends the cells of `extra_columns` in `row`, and replaces the last comma with a newline.
pub(super) fn finish_row(extra_columns: &[Column], row: usize, buffer: &mut Vec<u8>) {
    write_cells(extra_columns, row, buffer);
    buffer.pop();
    buffer.push(b'\n');
}

/// Appends the shortest decimal that round-trips to `value`, or nothing if it is NaN.
pub(super) fn write_number(value: f64, buffer: &mut Vec<u8>) {
    if !value.is_nan() {
        let mut formatter = zmij::Buffer::new();
        let digits = formatter.format(value);
        buffer.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
    }
}

/// Appends `cell`, quoted if necessary. Text that a spreadsheet would evaluate as a formula is
/// prefixed with an apostrophe.
pub(crate) fn write_cell(cell: &[u8], buffer: &mut Vec<u8>) {
    let prefix = is_spreadsheet_formula(cell).then_some(b'\'');
    if cell.iter().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        buffer.extend([b'"'].into_iter().chain(prefix));
        cell.iter().for_each(|&byte| buffer.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        buffer.push(b'"');
    } else {
        buffer.extend(prefix);
        buffer.extend_from_slice(cell);
    }
}

pub(super) fn is_spreadsheet_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii() {
        [b'=' | b'@', _, ..] => true,
        cell @ [b'+' | b'-', _, ..] => fast_float2::parse::<f64, _>(cell).is_err() && !is_number(cell),
        _ => false,
    }
}
