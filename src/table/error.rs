//! The errors of reading a table.

use std::fmt;

use super::display::{escape_and_truncate, format_name_list};
use super::lines::RowLocation;

/// A file format, each of which has a cargo feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    Delimited,
    Workbook,
    Parquet,
}

impl FileFormat {
    pub fn get_feature_name(self) -> &'static str {
        match self {
            FileFormat::Delimited => "csv",
            FileFormat::Workbook => "excel",
            FileFormat::Parquet => "parquet",
        }
    }

    /// Wraps a decoding library's `error`, without exposing its type.
    pub(super) fn wrap_error(self, error: impl fmt::Display) -> ReadError {
        ReadError::Malformed { format: self, reason: error.to_string() }
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            FileFormat::Delimited => "text file",
            FileFormat::Workbook => "workbook",
            FileFormat::Parquet => "Parquet file",
        })
    }
}

/// A cell and its location. The column name and the text are escaped and truncated for display.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellReference {
    pub location: RowLocation,
    pub column: String,
    pub text: String,
}

impl CellReference {
    pub(crate) fn new(location: RowLocation, column: &str, text: &str) -> CellReference {
        CellReference { location, column: escape_and_truncate(column), text: escape_and_truncate(text) }
    }
}

impl fmt::Display for CellReference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: column `{}` has `{}`", self.location, self.column, self.text)
    }
}

/// A file that cannot be read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("this is not text, a workbook or a Parquet file")]
    UnknownFormat,
    #[error("this build cannot read a {0}; it was compiled without the `{feature}` feature", feature = .0.get_feature_name())]
    FormatDisabled(FileFormat),
    #[error("the {format} cannot be read: {reason}")]
    Malformed { format: FileFormat, reason: String },
    #[error("`{0}` is not a known encoding; try utf-8, windows-1252 or utf-16le")]
    UnknownEncoding(String),
    #[error("a line is longer than the limit of {} MB", .max_bytes >> 20)]
    LineTooLong { max_bytes: usize },
    #[error("the file has more columns than the limit of {max_count}")]
    TooManyColumns { max_count: usize },
    #[error("the file changed while it was being read")]
    FileChanged,
    #[error("{0}: a quote opens here and is never closed")]
    UnclosedQuote(RowLocation),
    #[error(
        "{location} has {actual} field{}, but the header has {expected}{}",
        if *actual == 1 { "" } else { "s" },
        if actual > expected { "; a cell that contains the separator must be quoted" } else { "" }
    )]
    FieldCountMismatch { location: RowLocation, actual: usize, expected: usize },
    #[error(
        "every row has one more field than the header, so either the first field is a row name and the \
         last column is empty, or the rows end in an extra separator; add a separator to the start of \
         the header for row names, and otherwise to its end"
    )]
    AmbiguousRowNames,
    #[error("more than one column is named `{0}`; rename all but one")]
    DuplicateColumn(String),
    #[error("{0} among numbers; if the column holds categories write factor({column})", column = .0.column)]
    TextAmongNumbers(CellReference),
    #[error(
        "{0}, and units in its other cells too; remove the units to use it as numbers, or write \
         factor({column}) to use it as categories",
        column = .0.column
    )]
    NumbersWithUnits(CellReference),
    #[error("{0}, which could contain a decimal mark or a thousands separator")]
    AmbiguousDecimalMark(CellReference),
    #[error(
        "{cell}, and elsewhere `{other_level}`; use one spelling, or write factor({}) if they are different levels",
        .cell.column
    )]
    SimilarLevels { cell: CellReference, other_level: String },
    #[error("the workbook has no sheet `{requested}`; its sheets are {}", format_name_list(.available))]
    UnknownSheet { requested: String, available: Vec<String> },
    #[error("a sheet was specified, but this is not a workbook")]
    NotWorkbook,
    #[error("column `{column}` holds {data_type}, and a model needs one number or string in each row")]
    UnsupportedColumnType { column: String, data_type: &'static str },
    #[error("column `{0}` has different time units in different files")]
    InconsistentTimeUnits(String),
    #[error("the directory contains no Parquet file")]
    EmptyDirectory,
    #[error("{path}: {error}")]
    InDirectory { path: String, error: Box<ReadError> },
}
