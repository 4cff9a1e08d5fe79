//! The errors of data that are incompatible with a model.

use super::limits::{MAX_LEVEL_COUNT, MAX_PARAMETER_COUNT};
use crate::syntax::find_closest_name;
use crate::table::{CellReference, ReadError, RowLocation, escape_and_truncate, format_name_list};

/// Data that a model cannot be fitted to. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("there is no column `{name}`; {hint}")]
    UnknownColumn { name: String, hint: String },
    #[error("column `{column}` has {actual} rows, but the first column has {expected}")]
    RowCountMismatch { column: String, actual: usize, expected: usize },
    #[error("there are no rows of data")]
    NoRows,
    #[error("every row has a missing value: {0}")]
    AllRowsIncomplete(String),
    #[error("{}: column `{}` is used as a number, but it holds text such as `{}`", .0.location, .0.column, .0.text)]
    NotNumeric(CellReference),
    #[error("column `{column}` is compared with \"{text}\", which it never holds; {hint}")]
    UnknownLevel { column: String, text: String, hint: String },
    #[error("\"{0}\" can only be compared with a column, by == or !=")]
    MisplacedString(String),
    #[error("{location}: `{subject}` is {value}, but it must be {requirement}")]
    OutsideDomain { location: RowLocation, subject: String, value: String, requirement: String },
    #[error("`{subject}` is {value}, but it must be {requirement}")]
    InvalidConstant { subject: String, value: f64, requirement: String },
    #[error("the constant `{0}` has no value")]
    UnsetConstant(String),
    #[error(
        "the model has no constant `{name}`; {}",
        if available.is_empty() { "it declares none".into() } else { format!("its constants are {}", format_name_list(available)) }
    )]
    UnknownConstant { name: String, available: Vec<String> },
    #[error("every row has weight 0")]
    ZeroWeights,
    #[error("`{label}` is `{level}` in every row, and there must be at least two {group_kind}")]
    SingleLevel { label: String, level: String, group_kind: &'static str },
    #[error(
        "{}: `{}` is `{}`, which the fit never saw; its levels are {}",
        .cell.location, .cell.column, .cell.text, format_name_list(.known_levels)
    )]
    UnseenLevel { cell: CellReference, known_levels: Vec<String> },
    #[error("`{0}` has more levels than the limit of {MAX_LEVEL_COUNT}")]
    TooManyLevels(String),
    #[error("these data give the model {0} parameters; the limit is {MAX_PARAMETER_COUNT}")]
    TooManyParameters(usize),
    #[error("`{0}` cannot be computed from the data row by row")]
    UnsupportedExpression(String),
    #[error(
        "the column name `{0}` contains a backtick or a newline, so a model cannot refer to it; rename it"
    )]
    UnquotableColumnName(String),
}

/// Returns the error for a column `name` that is not in `header`.
pub(crate) fn create_unknown_column_error(name: &str, header: &[String]) -> DataError {
    let column_names: Vec<&str> = header.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    let hint = match find_closest_name(name, column_names.iter().copied()) {
        _ if column_names.iter().all(|name| name.parse::<f64>().is_ok()) => {
            "the data must start with a line that names the columns".into()
        }
        Some(suggestion) if suggestion != name => {
            format!("did you mean `{}`?", escape_and_truncate(suggestion))
        }
        _ => format!("the columns are {}", format_name_list(&column_names)),
    };
    DataError::UnknownColumn { name: escape_and_truncate(name), hint }
}
