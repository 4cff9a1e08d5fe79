//! The options of reading a file, and the selection of its columns.

use std::sync::Arc;

use super::error::ReadError;
use super::names::ColumnIndex;
use super::number_format::DecimalMark;

/// A callback that receives the bytes read since its last call, and the total bytes.
pub type ProgressCallback = Arc<dyn Fn(usize, usize) + Send + Sync>;

/// The properties of a file that the user specifies. Unspecified ones are detected.
#[derive(Clone, Default)]
pub struct ReadOptions {
    /// A workbook's sheet, by name or by 1-based number.
    pub sheet: Option<String>,
    pub separator: Option<u8>,
    pub decimal: Option<DecimalMark>,
    /// An encoding label such as `windows-1252`.
    pub encoding: Option<String>,
    /// The missing-value markers besides an empty cell. If empty, the format's defaults apply.
    pub missing: Vec<String>,
    pub progress: Option<ProgressCallback>,
}

/// The columns to read. A name that the file lacks is ignored, for the caller to report.
#[derive(Clone, Debug, Default)]
pub struct ColumnSelection {
    /// Columns in which text among numbers is an error.
    pub values: Vec<String>,
    /// Categorical columns, which may mix numbers and text.
    pub labels: Vec<String>,
    /// Whether to read all other columns too, as `values`.
    pub includes_remaining: bool,
    /// Columns that `includes_remaining` excludes.
    pub excluded: Vec<String>,
    /// Levels of a saved fit, which are text even if they look like missing-value markers, as `NULL` does.
    pub known_levels: Vec<String>,
}

/// How a model uses a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnUsage {
    /// Text among numbers is an error.
    Values,
    /// Categories, which may mix numbers and text.
    Labels,
}

impl ColumnSelection {
    /// Returns the selection of every column.
    pub fn select_all() -> ColumnSelection {
        ColumnSelection { includes_remaining: true, ..ColumnSelection::default() }
    }

    pub(crate) fn list_names(&self) -> impl Iterator<Item = &String> {
        self.values.iter().chain(&self.labels)
    }

    /// Returns the index in `header` and the usage of each selected column, in file order.
    pub(super) fn resolve_indices(&self, header: &[String]) -> Result<Vec<(usize, ColumnUsage)>, ReadError> {
        let column_index = ColumnIndex::new(header);
        let (values, labels) = (Some(ColumnUsage::Values), Some(ColumnUsage::Labels));
        let mut usages: Vec<_> = header
            .iter()
            .map(|name| values.filter(|_| self.includes_remaining && !name.is_empty()))
            .collect();
        for (names, usage) in [(&self.excluded, None), (&self.values, values), (&self.labels, labels)] {
            for name in names {
                if let Some(index) = column_index.find_column(name)? {
                    usages[index] = usage;
                }
            }
        }
        let selected = usages.into_iter().enumerate().filter_map(|(index, usage)| Some((index, usage?)));
        selected
            .map(|(index, usage)| column_index.find_column(&header[index]).map(|_| (index, usage)))
            .collect()
    }
}
