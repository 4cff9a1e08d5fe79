//! Opens a data file, whose format is identified by its magic number and not by its extension.

use std::io::{Read, Write};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use indexmap::IndexSet;

use super::columns::{Column, Table};
use super::error::{FileFormat, ReadError};
use super::options::{ColumnSelection, ReadOptions};
use super::reader::FormatReader;
use super::source::Source;
use super::write::CsvOutput;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// An open text file, workbook or Parquet file, optionally gzipped, or a directory of Parquet files.
pub struct DataFile {
    reader: Box<dyn FormatReader>,
    selection: ColumnSelection,
    options: ReadOptions,
}

impl DataFile {
    /// Opens `path`, or standard input if it is `-`. The names in `selection` identify the header.
    pub fn open(
        path: &Path,
        selection: ColumnSelection,
        options: &ReadOptions,
    ) -> Result<DataFile, ReadError> {
        if path != Path::new("-") && path.is_dir() {
            return Ok(DataFile {
                reader: open_directory(path, options)?,
                selection,
                options: options.clone(),
            });
        }
        DataFile::from_source(Source::open_path(path)?, selection, options)
    }

    /// As [`DataFile::open`], for `stream`.
    pub fn from_reader(
        stream: impl Read,
        selection: ColumnSelection,
        options: &ReadOptions,
    ) -> Result<DataFile, ReadError> {
        DataFile::from_source(Source::spool_stream(stream)?, selection, options)
    }

    fn from_source(
        mut source: Source,
        selection: ColumnSelection,
        options: &ReadOptions,
    ) -> Result<DataFile, ReadError> {
        if source.read_range(0..2)? == GZIP_MAGIC {
            source = Source::spool_stream(MultiGzDecoder::new(source.stream_from(0)))?;
        }
        let format = match &source.read_range(0..5)?[..] {
            [b'P', b'K', 3, 4, _] | [0xd0, 0xcf, 0x11, 0xe0, _] => FileFormat::Workbook,
            _ if options.sheet.is_some() => return Err(ReadError::NotWorkbook),
            [b'P', b'A', b'R', b'1', 0..0x20] => FileFormat::Parquet,
            _ => FileFormat::Delimited,
        };
        Ok(DataFile {
            reader: open_reader(format, source, &selection, options)?,
            selection,
            options: options.clone(),
        })
    }

    /// Reads the selected columns.
    pub fn read_table(&mut self) -> Result<Table<'static>, ReadError> {
        let mut table = self.reader.read_table(&self.selection, &self.options)?;
        table.warnings = table.warnings.into_iter().collect::<IndexSet<_>>().into_iter().collect();
        Ok(table)
    }

    /// Writes as CSV every column of the file, with `rename` applied to its name, and then
    /// `extra_columns`. The file must have been read.
    pub(crate) fn write_with_columns(
        &self,
        rename: &dyn Fn(&String) -> String,
        extra_columns: &[Column],
        writer: &mut (dyn Write + Send),
    ) -> Result<(), ReadError> {
        self.reader.copy_rows(&self.options, CsvOutput { rename, extra_columns, writer })
    }
}

fn open_reader(
    format: FileFormat,
    source: Source,
    selection: &ColumnSelection,
    options: &ReadOptions,
) -> Result<Box<dyn FormatReader>, ReadError> {
    match format {
        #[cfg(feature = "csv")]
        FileFormat::Delimited => {
            Ok(Box::new(super::delimited::DelimitedReader::from_source(source, selection, options)?))
        }
        #[cfg(feature = "excel")]
        FileFormat::Workbook => {
            Ok(Box::new(super::workbook::SheetReader::from_source(&source, selection, options)?))
        }
        #[cfg(feature = "parquet")]
        FileFormat::Parquet => Ok(Box::new(super::parquet::ParquetReader::from_source(source)?)),
        #[cfg(not(all(feature = "csv", feature = "excel", feature = "parquet")))]
        _ => Err(ReadError::FormatDisabled(format)),
    }
}

fn open_directory(path: &Path, options: &ReadOptions) -> Result<Box<dyn FormatReader>, ReadError> {
    if options.sheet.is_some() {
        return Err(ReadError::NotWorkbook);
    }
    #[cfg(feature = "parquet")]
    return Ok(Box::new(super::parquet::ParquetReader::from_directory(path)?));
    #[cfg(not(feature = "parquet"))]
    Err(ReadError::FormatDisabled(FileFormat::Parquet))
}
