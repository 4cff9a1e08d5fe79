//! The cells and numbers that represent a missing value.

/// The markers that other programs write for a missing value: Stata and SAS, databases, pandas and
/// NumPy, and the error values of spreadsheets.
const EXPORT_MARKERS: [&str; 13] = [
    ".", "NULL", "\\N", "<NA>", "NaN", "nan", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?",
    "#NUM!",
];

#[derive(Clone, Default)]
pub(super) struct MissingValues {
    /// The markers that are missing in every column, besides an empty cell.
    markers: Vec<String>,
    /// The `markers` that are numbers, such as -999.
    pub numeric_codes: Vec<f64>,
    /// Whether [`EXPORT_MARKERS`] are missing in text columns too.
    masks_export_markers: bool,
    /// The export markers that are levels of a saved fit, and so are not missing.
    exempt_markers: Vec<String>,
}

impl MissingValues {
    /// For a format with a native null, in which only `markers` make a stored string missing.
    pub(super) fn from_markers(markers: &[String]) -> MissingValues {
        let numeric_codes = markers.iter().filter_map(|marker| marker.parse().ok()).collect();
        MissingValues { markers: markers.to_vec(), numeric_codes, ..MissingValues::default() }
    }

    /// For a format without a native null. If `markers` is empty, `NA` and [`EXPORT_MARKERS`] apply.
    pub(super) fn from_markers_or_defaults(markers: &[String]) -> MissingValues {
        match markers {
            [] => MissingValues { masks_export_markers: true, ..MissingValues::from_markers(&["NA".into()]) },
            _ => MissingValues::from_markers(markers),
        }
    }

    /// Returns these missing values without the export markers that are among `known_levels`.
    pub(super) fn exempt_levels(self, known_levels: &[String]) -> MissingValues {
        let exempt_markers = known_levels.iter().filter(|level| is_numeric_marker(level.as_bytes()));
        MissingValues { exempt_markers: exempt_markers.cloned().collect(), ..self }
    }

    fn is_exempt(&self, cell: &[u8]) -> bool {
        self.exempt_markers.iter().any(|marker| marker.as_bytes() == cell)
    }

    fn is_marker(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.markers.iter().any(|marker| marker.as_bytes() == cell)
    }

    /// Returns whether `cell` is missing without a warning in a numeric column.
    pub(super) fn is_standard_marker(&self, cell: &[u8]) -> bool {
        self.is_marker(cell) || cell == b"NA"
    }

    pub(super) fn is_missing_text(&self, cell: &[u8]) -> bool {
        self.is_marker(cell) || (self.masks_export_markers && is_export_marker(cell) && !self.is_exempt(cell))
    }

    /// Among numbers a marker cannot be a category, so every known one is missing.
    pub(super) fn is_missing_number(&self, cell: &[u8]) -> bool {
        self.is_standard_marker(cell) || (is_numeric_marker(cell) && !self.is_exempt(cell))
    }

    /// Replaces each of `values` that equals a numeric code with NaN.
    pub(super) fn mask_codes(&self, values: &mut [f64]) {
        self.numeric_codes.iter().for_each(|&code| mask_code(values, code));
    }
}

/// Replaces each of `values` that equals `code` with NaN.
pub(super) fn mask_code(values: &mut [f64], code: f64) {
    values.iter_mut().filter(|value| **value == code).for_each(|value| *value = f64::NAN);
}

/// Returns whether `cell` marks a missing number. `.a` to `.z` and `._` are the extended missing values
/// of Stata and SAS.
fn is_numeric_marker(cell: &[u8]) -> bool {
    is_export_marker(cell) || matches!(cell, b"null" | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
}

fn is_export_marker(cell: &[u8]) -> bool {
    !cell.first().is_some_and(u8::is_ascii_digit)
        && EXPORT_MARKERS.iter().any(|marker| marker.as_bytes() == cell)
}

/// Returns whether `text` commonly abbreviates "no value", but may also be a category.
pub(super) fn is_placeholder(text: &str) -> bool {
    let letters: String = text.chars().filter(|character| character.is_alphanumeric()).collect();
    matches!(
        &*letters.to_lowercase(),
        "" | "na" | "nd" | "nr" | "null" | "nil" | "none" | "missing" | "unknown"
    )
}
