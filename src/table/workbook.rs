//! Reads a sheet of an Excel or OpenDocument workbook. Each cell keeps its stored type.

use std::borrow::Cow;
use std::io::Cursor;
use std::ops::Range;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Sheets};

use super::builder::ColumnBuilder;
use super::columns::{Column, Table};
use super::display::escape_and_truncate;
use super::error::{FileFormat, ReadError};
use super::header::{
    MAX_COLUMN_COUNT, SampleRow, count_named_columns, find_header, is_sample_complete, remove_totals_row,
};
use super::inference::TypeInference;
use super::lines::RowLocation;
use super::missing::MissingValues;
use super::number_format::NumberFormatHints;
use super::options::{ColumnSelection, ColumnUsage, ReadOptions};
use super::reader::FormatReader;
use super::source::Source;
use super::text::LevelOrder;
use super::warning::{TimeUnit, Warning};
use super::write::{CsvOutput, write_cell};

type Workbook<'w> = Sheets<Cursor<&'w [u8]>>;

pub(super) struct SheetReader {
    /// The used range of the sheet, with merged ranges filled.
    cells: calamine::Range<Data>,
    header: Vec<String>,
    /// The indices in `cells` of the non-blank rows below the header.
    body_rows: Vec<usize>,
    /// The number of `body_rows` in the table that was read, which excludes any totals row.
    table_row_count: usize,
    /// The number of selected column names that the header contains.
    matched_name_count: usize,
    warnings: Vec<Warning>,
}

/// A merged range, as indices into the used range of its sheet.
struct MergedRange {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl SheetReader {
    /// Opens the sheet in `options`, or else the first visible one with the most names of `selection`.
    pub(super) fn from_source(
        source: &Source,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<SheetReader, ReadError> {
        let bytes = source.read_range(0..source.get_length())?;
        let mut workbook =
            calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(wrap_error)?;
        let candidates = match &options.sheet {
            Some(requested) => vec![find_sheet(workbook.sheet_names(), requested)?],
            None => (workbook.sheets_metadata().iter())
                .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
                .map(|sheet| sheet.name.clone())
                .collect(),
        };
        let mut best: Option<(&String, SheetReader)> = None;
        for name in &candidates {
            let Some(sheet) = SheetReader::load_sheet(&mut workbook, name, selection)? else { continue };
            let name_count = sheet.matched_name_count;
            if best.as_ref().is_none_or(|(_, best)| name_count > best.matched_name_count) {
                best = Some((name, sheet));
            }
            if name_count == selection.list_names().count() {
                break;
            }
        }
        let (name, mut sheet) = best.ok_or(ReadError::Empty)?;
        if candidates.len() > 1 {
            sheet
                .warnings
                .insert(0, Warning::SheetSelected { selected: name.clone(), available: candidates.clone() });
        }
        Ok(sheet)
    }

    /// Loads the sheet `name` and finds its header. Returns `None` if the sheet is empty.
    fn load_sheet(
        workbook: &mut Workbook,
        name: &str,
        selection: &ColumnSelection,
    ) -> Result<Option<SheetReader>, ReadError> {
        let mut cells = workbook.worksheet_range(name).map_err(wrap_error)?;
        if cells.width() > MAX_COLUMN_COUNT {
            return Err(ReadError::TooManyColumns { max_count: MAX_COLUMN_COUNT });
        }
        // Blank rows are found before merged ranges are filled, so that a tall record counts once.
        let mut rows: Vec<usize> =
            (0..cells.height()).filter(|&row| !cells[row].iter().all(is_blank)).collect();
        if rows.is_empty() {
            return Ok(None);
        }
        let merged_ranges = read_merged_ranges(workbook, name, &cells)?;
        for range in &merged_ranges {
            fill_range(&mut cells, range.rows.clone(), range.columns.start..range.columns.start + 1);
        }
        let sample = sample_rows(&cells, &rows);
        let header_match = find_header(&sample, selection);
        let header_row = rows[header_match.row_index];
        let header_ranges = merged_ranges.iter().filter(|range| range.rows.contains(&header_row));
        let first_body_row = header_ranges.map(|range| range.rows.end).fold(header_row + 1, usize::max);
        rows.retain(|&row| row >= first_body_row);
        for range in
            merged_ranges.iter().filter(|range| range.rows.start >= first_body_row && range.columns.len() > 1)
        {
            // A wide cell that is alone in its row is a caption, and not a value of each column.
            if cells[range.rows.start].iter().filter(|cell| !is_blank(cell)).count() > 1 {
                fill_range(&mut cells, range.rows.clone(), range.columns.clone());
            }
        }
        let header_location = RowLocation::Row(get_row_number(&cells, header_row));
        Ok(Some(SheetReader {
            cells,
            header: sample[header_match.row_index].to_names(),
            body_rows: rows,
            table_row_count: 0,
            matched_name_count: header_match.name_count,
            warnings: Vec::from_iter(
                (header_match.row_index > 0).then_some(Warning::TitleRowsSkipped { header: header_location }),
            ),
        }))
    }

    fn iter_column(&self, column_index: usize) -> impl Iterator<Item = &Data> {
        self.body_rows.iter().map(move |&row| &self.cells[(row, column_index)])
    }

    fn read_column(
        &self,
        column_index: usize,
        usage: ColumnUsage,
        inference: &mut TypeInference,
    ) -> Result<Column<'static>, ReadError> {
        let name = self.header[column_index].clone();
        let mut builder =
            ColumnBuilder::new(self.body_rows.len(), usage, LevelOrder::Sorted, inference.missing_values);
        let (mut has_times, mut first_error) = (false, None);
        for cell in self.iter_column(column_index) {
            match cell {
                Data::Empty => builder.push_nulls(1),
                Data::Error(error) => {
                    first_error.get_or_insert(error);
                    builder.push_nulls(1);
                }
                Data::Float(value) => builder.push_number(*value),
                Data::Int(value) => builder.push_decimal((*value).into(), 0),
                _ if usage == ColumnUsage::Values
                    && let Some(days) = convert_time_to_days(cell) =>
                {
                    has_times = true;
                    builder.push_number(days);
                }
                _ => builder.push_string(&format_cell(cell)),
            }
        }
        first_error.inspect(|error| inference.report_marker(&name, &error.to_string()));
        inference
            .warnings
            .extend(has_times.then(|| Warning::TimeColumn { column: name.clone(), unit: TimeUnit::Days }));
        Ok(Column { values: builder.build_column(&name, inference)?, name })
    }
}

impl FormatReader for SheetReader {
    fn read_table(
        &mut self,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<Table<'static>, ReadError> {
        let (header, warnings) = (self.header.clone(), self.warnings.clone());
        let mut table = Table { header, warnings, rows: self.body_rows.len(), ..Table::default() };
        for (row, &sheet_row) in self.body_rows.iter().enumerate() {
            table.lines.record_row(row, get_row_number(&self.cells, sheet_row));
        }
        let first_column = self.cells.start().map_or(0, |(_, column)| column as usize);
        for (column_index, name) in self.header.iter().enumerate() {
            if selection.includes_remaining
                && name.is_empty()
                && !self.iter_column(column_index).all(is_blank)
            {
                table
                    .warnings
                    .push(Warning::UnnamedColumnSkipped { column_number: first_column + column_index + 1 });
            }
        }
        let mut inference = TypeInference {
            missing_values: &MissingValues::from_markers_or_defaults(&options.missing)
                .exempt_levels(&selection.known_levels),
            hints: NumberFormatHints {
                specified_mark: options.decimal,
                observed_mark: None,
                separator: None,
            },
            lines: &table.lines,
            warnings: &mut table.warnings,
        };
        for (column_index, usage) in selection.resolve_indices(&self.header)? {
            table.columns.push(self.read_column(column_index, usage, &mut inference)?);
        }
        if let Some(label) =
            self.body_rows.last().and_then(|&row| self.cells[row].iter().find(|cell| !is_blank(cell)))
        {
            remove_totals_row(&mut table, &format_cell(label));
        }
        self.table_row_count = table.rows;
        Ok(table)
    }

    fn copy_rows(&self, _: &ReadOptions, mut output: CsvOutput) -> Result<(), ReadError> {
        let column_count = count_named_columns(&self.header).max(1);
        output.write_header(&self.header[..column_count])?;
        output.write_rows(self.table_row_count, &|row, buffer| {
            for cell in &self.cells[self.body_rows[row]][..column_count] {
                write_cell(format_cell(cell).as_bytes(), buffer);
                buffer.push(b',');
            }
        })
    }
}

fn wrap_error(error: impl std::fmt::Display) -> ReadError {
    FileFormat::Workbook.wrap_error(error)
}

/// Returns the one of `sheet_names` that `requested` identifies by name or by 1-based number.
fn find_sheet(sheet_names: Vec<String>, requested: &str) -> Result<String, ReadError> {
    let by_name = sheet_names.iter().find(|name| name.to_lowercase() == requested.to_lowercase());
    let found =
        by_name.or_else(|| sheet_names.get(requested.parse::<usize>().ok()?.checked_sub(1)?)).cloned();
    found.ok_or_else(|| ReadError::UnknownSheet {
        requested: escape_and_truncate(requested),
        available: sheet_names,
    })
}

/// Returns the 1-based sheet row of the row at `row_index` in `cells`.
fn get_row_number(cells: &calamine::Range<Data>, row_index: usize) -> usize {
    cells.start().map_or(0, |(row, _)| row as usize) + row_index + 1
}

/// Returns the merged ranges of the sheet `name` that start inside `cells`, clipped to it.
fn read_merged_ranges(
    workbook: &mut Workbook,
    name: &str,
    cells: &calamine::Range<Data>,
) -> Result<Vec<MergedRange>, ReadError> {
    let ranges = match workbook {
        Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name).map_err(wrap_error)?,
        Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name).map_err(wrap_error)?,
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name).map_err(wrap_error)?,
        // calamine does not report the merged ranges of an OpenDocument sheet.
        Sheets::Ods(_) => vec![],
    };
    let (first_row, first_column) = cells.start().unwrap_or_default();
    let clip_interval = |first: u32, last: u32, origin: u32, length: usize| {
        let interval =
            first.checked_sub(origin)? as usize..length.min(last.checked_sub(origin)? as usize + 1);
        (!interval.is_empty()).then_some(interval)
    };
    let clip_range = |Dimensions { start, end }| {
        let rows = clip_interval(start.0, end.0, first_row, cells.height())?;
        Some(MergedRange { rows, columns: clip_interval(start.1, end.1, first_column, cells.width())? })
    };
    Ok(ranges.into_iter().filter_map(clip_range).collect())
}

/// Copies the top left cell of the rectangle `rows` × `columns` to all of its cells.
fn fill_range(cells: &mut calamine::Range<Data>, rows: Range<usize>, columns: Range<usize>) {
    let value = cells[(rows.start, columns.start)].clone();
    rows.for_each(|row| cells[row][columns.clone()].fill(value.clone()));
}

/// Returns the first of `rows` as text, from which the header is found.
fn sample_rows(cells: &calamine::Range<Data>, rows: &[usize]) -> Vec<SampleRow> {
    let (mut sample, mut cell_count) = (vec![], 0);
    for &row in rows {
        let row = SampleRow {
            cells: cells[row].iter().map(|cell| format_cell(cell).as_bytes().to_vec()).collect(),
        };
        cell_count += row.count_filled();
        sample.push(row);
        if is_sample_complete(sample.len(), cell_count) {
            break;
        }
    }
    sample
}

fn is_blank(cell: &Data) -> bool {
    match cell {
        Data::String(text) => text.trim().is_empty(),
        _ => *cell == Data::Empty,
    }
}

/// Returns a time of day or a duration in days, the unit in which Excel stores it.
fn convert_time_to_days(cell: &Data) -> Option<f64> {
    match cell {
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => Some(time.as_f64()),
        // OpenDocument stores both in the form `PT01H02M03.5S`.
        Data::DurationIso(text) => {
            let (sign, text) = text.strip_prefix('-').map_or((1.0, &**text), |magnitude| (-1.0, magnitude));
            let (hours, text) = text.strip_prefix("PT")?.split_once('H')?;
            let (minutes, seconds) = text.strip_suffix('S')?.split_once('M')?;
            let [hours, minutes, seconds] = [hours, minutes, seconds].map(|field| field.parse::<f64>().ok());
            Some(sign * (3600.0 * hours? + 60.0 * minutes? + seconds?) / 86_400.0)
        }
        _ => None,
    }
}

/// Returns the text of `cell`, for a column name, a level or the output. Dates are in ISO 8601.
fn format_cell(cell: &Data) -> Cow<'_, str> {
    match cell {
        Data::String(text) if text.contains('\n') => text.trim().replace('\n', " ").into(),
        Data::String(text) => text.trim().into(),
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
            let mut text = format!("{year:04}-{month:02}-{day:02}");
            if (hour, minute, second, millisecond) != (0, 0, 0, 0) {
                text += &format!(" {hour:02}:{minute:02}:{second:02}");
            }
            if millisecond != 0 {
                text += &format!(".{millisecond:03}");
            }
            text.into()
        }
        other => other.to_string().into(),
    }
}
