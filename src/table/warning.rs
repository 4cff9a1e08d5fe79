//! The decisions made in reading and coding columns, which the user should be told of.

use std::fmt;

use super::display::{escape_and_truncate, format_name_list};
use super::error::CellReference;
use super::lines::RowLocation;

/// A decision about the data that is not an error.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Warning {
    SheetSelected {
        selected: String,
        available: Vec<String>,
    },
    TitleRowsSkipped {
        header: RowLocation,
    },
    /// `column_number` is 1-based.
    UnnamedColumnSkipped {
        column_number: usize,
    },
    RowNamesSkipped,
    TotalsRowSkipped(RowLocation),
    DecimalComma,
    ThousandsComma,
    UnitSymbolRemoved {
        column: String,
        symbol: char,
    },
    MissingMarker {
        column: String,
        marker: String,
    },
    NumbersStoredAsText {
        column: String,
    },
    TimeColumn {
        column: String,
        unit: TimeUnit,
    },
    SimilarLevels {
        cell: CellReference,
        other_level: String,
    },
    /// Each name in the model with the column that it matches after normalization.
    InexactNames(Vec<(String, String)>),
    /// `wildcard` is `.` in a formula and `..` in a model.
    WildcardExpanded {
        wildcard: &'static str,
        columns: Vec<String>,
    },
    ColumnExcluded {
        column: String,
        reason: ExclusionReason,
    },
    /// A column is compared with `text`, which is not among its `levels`.
    AbsentLevel {
        column: String,
        text: String,
        levels: Vec<String>,
    },
    /// Each level of a text column with the number that represents it.
    LevelsAsNumbers {
        column: String,
        values: Vec<(String, String)>,
    },
    BaselineLevel {
        factor: String,
        level: String,
    },
    SingleLevel {
        factor: String,
        level: String,
    },
}

/// Why a wildcard does not include a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExclusionReason {
    RowNames,
    Empty,
    Constant,
    UniqueText,
}

/// The unit in which a file stores a time of day or a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Nanoseconds,
    Microseconds,
    Milliseconds,
    Seconds,
    Days,
}

impl TimeUnit {
    pub(crate) fn to_nanoseconds(self) -> f64 {
        match self {
            TimeUnit::Nanoseconds => 1.0,
            TimeUnit::Microseconds => 1e3,
            TimeUnit::Milliseconds => 1e6,
            TimeUnit::Seconds => 1e9,
            TimeUnit::Days => 86_400e9,
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use Warning::*;
        let message = match self {
            SheetSelected { selected, available } => {
                format!(
                    "read the sheet `{}`, of {}",
                    escape_and_truncate(selected),
                    format_name_list(available)
                )
            }
            TitleRowsSkipped { header } => format!("the header is {header}; the rows above it are skipped"),
            UnnamedColumnSkipped { column_number } => {
                format!("column {column_number} has no name, and is skipped")
            }
            RowNamesSkipped => {
                "the first field of each row has no header, and is skipped as a row name".into()
            }
            TotalsRowSkipped(location) => format!("skipped the totals in {location}"),
            DecimalComma => "commas in numbers are read as decimal marks".into(),
            ThousandsComma => "commas in numbers are read as thousands separators".into(),
            UnitSymbolRemoved { column, symbol } => {
                format!("`{}` is read without its {symbol} sign", escape_and_truncate(column))
            }
            MissingMarker { column, marker } => {
                format!(
                    "`{}` in `{}` is read as a missing value",
                    escape_and_truncate(marker),
                    escape_and_truncate(column)
                )
            }
            NumbersStoredAsText { column } => {
                format!(
                    "`{}` has numbers stored as text, which are read as numbers",
                    escape_and_truncate(column)
                )
            }
            TimeColumn { column, unit } => {
                format!("the times in `{}` are in {unit}", escape_and_truncate(column))
            }
            SimilarLevels { cell, other_level } => format!("{cell}, which is not the level `{other_level}`"),
            InexactNames(pairs) => {
                let descriptions =
                    pairs.iter().map(|(name, column)| format!("`{name}` is the column `{column}`"));
                format_name_list(&descriptions.collect::<Vec<_>>())
            }
            WildcardExpanded { wildcard, columns } if columns.is_empty() => {
                format!("`{wildcard}` stands for no column")
            }
            WildcardExpanded { wildcard, columns } => {
                format!("`{wildcard}` stands for {}", format_name_list(columns))
            }
            ColumnExcluded { column, reason } => {
                let reason = match reason {
                    ExclusionReason::RowNames => "holds row names",
                    ExclusionReason::Empty => "is empty",
                    ExclusionReason::Constant => "has only one value",
                    ExclusionReason::UniqueText => "has different text in every row",
                };
                format!("column `{}` {reason}, and is excluded", escape_and_truncate(column))
            }
            AbsentLevel { column, text, levels } => format!(
                "column `{}` is compared with \"{}\", which it never holds; its values are {}",
                escape_and_truncate(column),
                escape_and_truncate(text),
                format_name_list(levels)
            ),
            LevelsAsNumbers { column, values } => {
                let descriptions = values.iter().map(|(level, value)| format!("{value} for {level}"));
                format!(
                    "`{}` is {}",
                    escape_and_truncate(column),
                    format_name_list(&descriptions.collect::<Vec<_>>())
                )
            }
            BaselineLevel { factor, level } => {
                format!("the baseline of `{}` is {}", escape_and_truncate(factor), escape_and_truncate(level))
            }
            SingleLevel { factor, level } => {
                format!(
                    "`{}` has only the level {}, and so no coefficient",
                    escape_and_truncate(factor),
                    escape_and_truncate(level)
                )
            }
        };
        formatter.write_str(&message)
    }
}
