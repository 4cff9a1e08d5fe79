//! One Parquet file of a dataset.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use super::arrow_schema::{ArrowType, read_arrow_types};
use super::decoder::{ChunkDecoder, ValueType};
use crate::table::builder::ColumnBuilder;
use crate::table::cell::normalize_text;
use crate::table::display::{escape_and_truncate, escape_control_characters};
use crate::table::error::{FileFormat, ReadError};
use crate::table::options::ColumnUsage;
use crate::table::source::{Source, Stream};
use crate::table::text::LevelOrder;
use crate::table::warning::TimeUnit;

/// The directory name that Hive, Spark and Arrow give to a null partition value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Fragment {
    location: FragmentLocation,
    metadata: ParquetMetaData,
    pub fields: Vec<FieldSchema>,
    /// The key and the value of each `key=value` directory that contains the file.
    pub partition_values: Vec<(String, String)>,
    pub row_count: usize,
}

enum FragmentLocation {
    Open(Source),
    /// A file in a directory is opened for each read, since there may be more files than descriptors.
    InDirectory {
        root: PathBuf,
        relative_path: PathBuf,
    },
}

/// A top-level field of a file.
pub(super) struct FieldSchema {
    /// Empty for the unnamed index that pandas writes.
    pub name: String,
    /// The index of its leaf column, or `None` if it is a list or a record.
    pub leaf_index: Option<usize>,
    arrow_type: Option<ArrowType>,
}

impl FragmentLocation {
    /// Calls `read` with the file's bytes, and adds the file's path to any error.
    fn read_source<T>(&self, read: impl FnOnce(Source) -> Result<T, ReadError>) -> Result<T, ReadError> {
        match self {
            FragmentLocation::Open(source) => read(source.clone()),
            FragmentLocation::InDirectory { root, relative_path } => {
                let result =
                    Source::open_path(&root.join(relative_path)).map_err(ReadError::from).and_then(read);
                result.map_err(|error| ReadError::InDirectory {
                    path: escape_control_characters(&relative_path.to_string_lossy()),
                    error: error.into(),
                })
            }
        }
    }
}

impl Fragment {
    pub(super) fn from_source(source: Source) -> Result<Fragment, ReadError> {
        Fragment::read_metadata(FragmentLocation::Open(source), vec![])
    }

    /// Opens the file at `relative_path` in the directory `root`.
    pub(super) fn from_path(root: &Path, relative_path: &Path) -> Result<Fragment, ReadError> {
        let decode_component = |text: &str| normalize_text(&percent_decode_str(text).decode_utf8_lossy());
        let parse_partition = |directory: &std::ffi::OsStr| {
            let directory = directory.to_string_lossy();
            directory.split_once('=').map(|(key, value)| (decode_component(key), decode_component(value)))
        };
        let partition_values =
            relative_path.parent().into_iter().flatten().filter_map(parse_partition).collect();
        let location =
            FragmentLocation::InDirectory { root: root.into(), relative_path: relative_path.into() };
        Fragment::read_metadata(location, partition_values)
    }

    fn read_metadata(
        location: FragmentLocation,
        partition_values: Vec<(String, String)>,
    ) -> Result<Fragment, ReadError> {
        let metadata = location.read_source(|source| {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&source).map_err(wrap_error)?;
            let add_rows = |total: u64, row_count: i64| total.checked_add(row_count.try_into().ok()?);
            let row_count = metadata.row_groups().iter().map(|group| group.num_rows()).try_fold(0, add_rows);
            match row_count.is_some() && row_count == metadata.file_metadata().num_rows().try_into().ok() {
                true => Ok(metadata),
                false => Err(wrap_error("its row count differs from the sum over its row groups")),
            }
        })?;
        let (file_metadata, schema) = (metadata.file_metadata(), metadata.file_metadata().schema_descr());
        let arrow_types = read_arrow_types(file_metadata).unwrap_or_default();
        let is_flat = |&leaf: &usize| {
            schema.get_column_root(leaf).is_primitive() && schema.column(leaf).max_rep_level() == 0
        };
        let leaf_indices: FxHashMap<usize, usize> = (0..schema.num_columns())
            .filter(is_flat)
            .map(|leaf| (schema.get_column_root_idx(leaf), leaf))
            .collect();
        let fields =
            file_metadata.schema().get_fields().iter().enumerate().map(|(index, field)| FieldSchema {
                name: if field.name().starts_with("__index_level_") {
                    String::new()
                } else {
                    normalize_text(field.name())
                },
                leaf_index: leaf_indices.get(&index).copied(),
                arrow_type: arrow_types.get(field.name()).copied(),
            });
        let (fields, row_count) = (fields.collect(), file_metadata.num_rows() as usize);
        Ok(Fragment { location, metadata, fields, partition_values, row_count })
    }

    pub(super) fn find_field(&self, name: &str) -> Option<&FieldSchema> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Returns the leaf index and the value type of `field`, or an error if its type is unsupported.
    fn resolve_field(
        &self,
        field: &FieldSchema,
        usage: ColumnUsage,
    ) -> Result<(usize, ValueType), ReadError> {
        let create_error = |data_type| ReadError::UnsupportedColumnType {
            column: escape_and_truncate(&field.name),
            data_type,
        };
        let leaf_index = field.leaf_index.ok_or_else(|| create_error("lists or records"))?;
        let column = self.metadata.file_metadata().schema_descr().column(leaf_index);
        Ok((leaf_index, ValueType::from_column(&column, usage).map_err(create_error)?))
    }

    /// Returns the level order of the column `name`, if it is a categorical of strings or numbers.
    pub(super) fn find_level_order(&self, name: &str) -> Option<LevelOrder> {
        let field = self.find_field(name)?;
        match (field.arrow_type?, self.resolve_field(field, ColumnUsage::Labels).ok()?) {
            (
                ArrowType::Categorical(order),
                (_, ValueType::String | ValueType::Number | ValueType::Unsigned),
            ) => Some(order),
            _ => None,
        }
    }

    /// Returns the unit of the column `name`, if it is read as times or durations for `usage`.
    pub(super) fn find_time_unit(&self, name: &str, usage: ColumnUsage) -> Option<TimeUnit> {
        let field = self.find_field(name)?;
        match (field.arrow_type, self.resolve_field(field, usage).ok()?) {
            (Some(ArrowType::Duration(unit)), _) | (_, (_, ValueType::Time(unit))) => Some(unit),
            _ => None,
        }
    }

    /// Appends this file's rows of the column `name` to `builder`. They are null if it lacks the column.
    pub(super) fn append_column(
        &self,
        name: &str,
        usage: ColumnUsage,
        builder: &mut ColumnBuilder,
    ) -> Result<(), ReadError> {
        let Some(field) = self.find_field(name) else {
            match self.partition_values.iter().rfind(|(key, value)| key == name && value != NULL_PARTITION) {
                Some((_, value)) if let Ok(integer) = value.parse() => {
                    (0..self.row_count).for_each(|_| builder.push_decimal(integer, 0));
                }
                Some((_, value)) => (0..self.row_count).for_each(|_| builder.push_string(value)),
                None => builder.push_nulls(self.row_count),
            }
            return Ok(());
        };
        let (leaf_index, value_type) = self.resolve_field(field, usage)?;
        self.location.read_source(|source| {
            let source = Arc::new(source);
            for row_group in self.metadata.row_groups() {
                let (column_chunk, row_count) = (row_group.column(leaf_index), row_group.num_rows() as usize);
                let open_pages = || {
                    SerializedPageReader::new(source.clone(), column_chunk, row_count, None)
                        .map_err(wrap_error)
                };
                let mut decoder =
                    ChunkDecoder { builder, column: column_chunk.column_descr_ptr(), value_type, row_count };
                if matches!(field.arrow_type, Some(ArrowType::Categorical(_))) {
                    decoder.register_categories(&mut open_pages()?).map_err(wrap_error)?;
                }
                decoder.decode_pages(Box::new(open_pages()?)).map_err(wrap_error)?;
            }
            Ok(())
        })
    }
}

fn wrap_error(error: impl std::fmt::Display) -> ReadError {
    FileFormat::Parquet.wrap_error(error)
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.get_length() as u64
    }
}

/// `File` also implements this trait, but the readers of its columns would share one file position.
impl ChunkReader for Source {
    type T = BufReader<Stream>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.stream_from(start as usize)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        let bytes = self.read_range(start as usize..(start as usize).saturating_add(length))?;
        (bytes.len() == length)
            .then(|| bytes.into())
            .ok_or_else(|| ParquetError::EOF("the file is truncated".into()))
    }
}
