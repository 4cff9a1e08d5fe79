//! The coded and validated data of a fit.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::table::{Codes, LineMap, Numbers, TimeUnit, Warning};

/// A model's data, coded and validated. It has at least one row, and no NaN: a missing cell that its
/// row does not need holds a value from another row.
#[derive(Clone, Default)]
pub struct Frame<'a> {
    /// The number of rows used. Every column here has this length.
    pub row_count: usize,
    /// One for each `data` name, in the order declared.
    pub variables: Vec<Variable<'a>>,
    /// The frequency weight of each row. All are non-negative, and at least one is positive.
    pub weights: Option<Numbers<'a>>,
    /// The value of each `const`, in the order declared.
    pub constants: Vec<f64>,
    pub clusters: Option<Class>,
    /// The source line of each row.
    pub lines: LineMap,
    pub dropped: DroppedRows,
    /// The decisions made in reading and coding, such as each baseline level and the expansion of `..`.
    pub warnings: Vec<Warning>,
    pub coding: Coding,
}

/// The values of one `data` name.
#[derive(Clone)]
pub enum Variable<'a> {
    Scalar(Numbers<'a>),
    Class(Class),
    Design(Design<'a>),
}

/// A categorical variable. Every level occurs in some row.
#[derive(Clone)]
pub struct Class {
    /// The label of the variable, such as `race`.
    pub label: String,
    pub codes: Codes,
    pub levels: Vec<String>,
}

impl Class {
    /// Returns the entry label of `level`, such as `race=2`.
    pub fn format_entry_label(&self, level: usize) -> String {
        format!("{}={}", self.label, self.levels[level])
    }
}

/// A data vector: the concatenated entries of its blocks.
#[derive(Clone, Default)]
pub struct Design<'a> {
    pub blocks: Vec<Block<'a>>,
    /// A name for each entry: `intercept`, `age`, `race=2`, `race=2:smoke`.
    pub labels: Vec<String>,
}

/// Adjacent entries of a data vector.
#[derive(Clone)]
pub enum Block<'a> {
    Intercept,
    Dense(Numbers<'a>),
    Factor(Factor<'a>),
}

/// Entries of which at most one is not zero in any row: entry `code - first`, if `code >= first`.
#[derive(Clone)]
pub struct Factor<'a> {
    /// Each code is less than `level_count`.
    pub codes: Codes,
    pub level_count: usize,
    /// The first code that has an entry: 1 where code 0 is a baseline, and otherwise 0.
    pub first_code: usize,
    /// The value of that entry, where it is not 1.
    pub multiplier: Option<Numbers<'a>>,
}

impl Block<'_> {
    /// Returns the number of entries.
    pub fn count_entries(&self) -> usize {
        match self {
            Block::Intercept | Block::Dense(_) => 1,
            Block::Factor(factor) => factor.level_count - factor.first_code,
        }
    }
}

/// The rows dropped for missing values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DroppedRows {
    pub rows: usize,
    /// The number of dropped rows in which each column is missing. A row may count in several columns.
    pub by_column: Vec<(String, usize)>,
    /// A hash of the indices of the dropped rows.
    pub(crate) fingerprint: u64,
}

impl DroppedRows {
    /// Returns a message for the user, if any row was dropped.
    pub fn format_warning(&self) -> Option<String> {
        let subject = if self.rows == 1 { "row was" } else { "rows were" };
        (self.rows > 0).then(|| format!("{} {subject} dropped for missing values ({self})", self.rows))
    }
}

impl fmt::Display for DroppedRows {
    /// Formats the count for each column, such as "37 in Ozone, 7 in Solar.R".
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let counts = self.by_column.iter().map(|(column, row_count)| format!("{row_count} in {column}"));
        formatter.write_str(&counts.collect::<Vec<_>>().join(", "))
    }
}

/// The encoding learned from the data of a fit, which is applied to new data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    /// The columns that `..` expands to.
    pub rest: Vec<String>,
    /// The levels of each factor, under its label, with the baseline first.
    pub levels: BTreeMap<String, Vec<String>>,
    /// The levels coded 0 and 1, for each two-level text column that is used as a number.
    pub indicators: BTreeMap<String, Vec<String>>,
    /// The labels of each data vector's entries.
    pub entries: BTreeMap<String, Vec<String>>,
    /// The ranks of each ordered categorical that is used as a number, and of each `level_index(column)`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ranks: BTreeMap<String, LevelRanks>,
    /// The unit of each column of times or durations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub time_units: BTreeMap<String, TimeUnit>,
}

/// Levels that are coded as consecutive integers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelRanks {
    /// The value of the first level.
    pub first_value: f64,
    pub levels: Vec<String>,
}
