//! Concatenates the files of a Parquet dataset, whose columns are matched by name.

use std::path::Path;

use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::fragment::Fragment;
use crate::math::map_parallel;
use crate::table::builder::ColumnBuilder;
use crate::table::columns::{Column, Table};
use crate::table::display::escape_and_truncate;
use crate::table::error::ReadError;
use crate::table::inference::TypeInference;
use crate::table::missing::MissingValues;
use crate::table::number_format::NumberFormatHints;
use crate::table::options::{ColumnSelection, ColumnUsage, ReadOptions};
use crate::table::reader::FormatReader;
use crate::table::source::Source;
use crate::table::text::LevelOrder;
use crate::table::warning::Warning;
use crate::table::write::{CsvOutput, write_cells};

/// Fewer cells than this are decoded on one thread, since starting others would take longer.
const MIN_PARALLEL_CELL_COUNT: usize = 100_000;

pub(in crate::table) struct ParquetReader {
    fragments: Vec<Fragment>,
    /// The fields of the first file, then any others, and then the partition keys.
    header: Vec<String>,
    row_count: usize,
}

impl ParquetReader {
    pub(in crate::table) fn from_source(source: Source) -> Result<ParquetReader, ReadError> {
        ParquetReader::from_fragments(vec![Fragment::from_source(source)?])
    }

    /// Opens every file under `root` in path order. As in Arrow and Spark, a name that starts with `.`
    /// or `_` is metadata, such as `_SUCCESS`, unless it is a partition directory.
    pub(in crate::table) fn from_directory(root: &Path) -> Result<ParquetReader, ReadError> {
        let is_data = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !name.starts_with(['.', '_'])
                || (entry.file_type().is_dir() && name.contains('='))
        };
        let mut fragments = vec![];
        for entry in
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data)
        {
            let entry = entry.map_err(std::io::Error::from)?;
            if entry.file_type().is_file() {
                fragments.push(Fragment::from_path(
                    root,
                    entry.path().strip_prefix(root).unwrap_or(entry.path()),
                )?);
            }
        }
        ParquetReader::from_fragments(fragments)
    }

    fn from_fragments(fragments: Vec<Fragment>) -> Result<ParquetReader, ReadError> {
        let first_fields = &fragments.first().ok_or(ReadError::EmptyDirectory)?.fields;
        let mut header: Vec<String> = first_fields.iter().map(|field| field.name.clone()).collect();
        let field_names = fragments.iter().flat_map(|fragment| &fragment.fields).map(|field| &field.name);
        let partition_keys =
            fragments.iter().flat_map(|fragment| &fragment.partition_values).map(|(key, _)| key);
        let mut known_names: FxHashSet<&String> = first_fields.iter().map(|field| &field.name).collect();
        header.extend(field_names.chain(partition_keys).filter(|&name| known_names.insert(name)).cloned());
        let row_count = fragments.iter().map(|fragment| fragment.row_count).sum();
        Ok(ParquetReader { fragments, header, row_count })
    }

    /// Returns the column `name` and its warnings.
    fn read_column(
        &self,
        name: &str,
        usage: ColumnUsage,
        options: &ReadOptions,
    ) -> Result<(Column<'static>, Vec<Warning>), ReadError> {
        let mut time_units =
            self.fragments.iter().filter_map(|fragment| fragment.find_time_unit(name, usage));
        let time_unit = time_units.next();
        if time_units.any(|unit| Some(unit) != time_unit) {
            return Err(ReadError::InconsistentTimeUnits(escape_and_truncate(name)));
        }
        let mut warnings =
            Vec::from_iter(time_unit.map(|unit| Warning::TimeColumn { column: name.into(), unit }));
        let order = self.fragments.iter().find_map(|fragment| fragment.find_level_order(name));
        let missing_values = MissingValues::from_markers(&options.missing);
        let mut builder =
            ColumnBuilder::new(self.row_count, usage, order.unwrap_or(LevelOrder::Sorted), &missing_values);
        self.fragments.iter().try_for_each(|fragment| fragment.append_column(name, usage, &mut builder))?;
        let mut inference = TypeInference {
            missing_values: &missing_values,
            hints: NumberFormatHints {
                specified_mark: options.decimal,
                observed_mark: None,
                separator: None,
            },
            lines: &Default::default(),
            warnings: &mut warnings,
        };
        let values = builder.build_column(name, &mut inference)?;
        Ok((Column { name: name.into(), values }, warnings))
    }

    fn read_columns(
        &self,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<Table<'static>, ReadError> {
        let selected = selection.resolve_indices(&self.header)?;
        let is_small = selected.len().saturating_mul(self.row_count) < MIN_PARALLEL_CELL_COUNT;
        let columns_per_task = if is_small { selected.len().max(1) } else { 1 };
        let run_task = |columns: &[(usize, ColumnUsage)]| -> Vec<_> {
            columns
                .iter()
                .map(|&(index, usage)| self.read_column(&self.header[index], usage, options))
                .collect()
        };
        let mut table = Table { header: self.header.clone(), rows: self.row_count, ..Table::default() };
        for result in
            map_parallel(selected.chunks(columns_per_task).collect(), run_task).into_iter().flatten()
        {
            let (column, warnings) = result?;
            table.columns.push(column);
            table.warnings.extend(warnings);
        }
        Ok(table)
    }
}

impl FormatReader for ParquetReader {
    fn read_table(
        &mut self,
        selection: &ColumnSelection,
        options: &ReadOptions,
    ) -> Result<Table<'static>, ReadError> {
        self.read_columns(selection, options)
    }

    fn copy_rows(&self, options: &ReadOptions, mut output: CsvOutput) -> Result<(), ReadError> {
        let is_flat = |name: &&String| {
            let mut fields = self.fragments.iter().filter_map(|fragment| fragment.find_field(name));
            !name.is_empty() && fields.all(|field| field.leaf_index.is_some())
        };
        let labels = self.header.iter().filter(is_flat).cloned().collect();
        let table = self.read_columns(&ColumnSelection { labels, ..ColumnSelection::default() }, options)?;
        output.write_header(&table.list_column_names())?;
        output.write_rows(table.rows, &|row, buffer| write_cells(&table.columns, row, buffer))
    }
}
