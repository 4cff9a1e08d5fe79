//! Looks up a column by the name that a model gives it.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::display::escape_and_truncate;
use super::error::ReadError;

/// An index of column names. Without an exact match, a lookup ignores letter case and word
/// separators: `body_mass` finds `Body Mass`.
pub(crate) struct ColumnIndex<'h> {
    header: &'h [String],
    indices_by_key: FxHashMap<String, Vec<usize>>,
}

impl<'h> ColumnIndex<'h> {
    pub(crate) fn new(header: &'h [String]) -> ColumnIndex<'h> {
        let mut indices_by_key: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (index, name) in header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            indices_by_key.entry(normalize_name(name)).or_default().push(index);
        }
        ColumnIndex { header, indices_by_key }
    }

    /// Returns the index of the column `name`, or an error if several columns match equally.
    pub(crate) fn find_column(&self, name: &str) -> Result<Option<usize>, ReadError> {
        let candidates = self.indices_by_key.get(&normalize_name(name)).map_or(&[][..], Vec::as_slice);
        let is_exact = |index: &&usize| self.header[**index].nfc().eq(name.nfc());
        let exact_matches: Vec<usize> = candidates.iter().filter(is_exact).copied().collect();
        match if exact_matches.is_empty() { candidates } else { &exact_matches } {
            [] => Ok(None),
            [index] => Ok(Some(*index)),
            _ => Err(ReadError::DuplicateColumn(escape_and_truncate(name))),
        }
    }
}

/// Returns `name` in lowercase and without word separators. A separator that is the first character,
/// or is between digits, is significant and is retained.
pub(super) fn normalize_name(name: &str) -> String {
    let characters: Vec<char> = name.nfkc().flat_map(char::to_lowercase).collect();
    let is_digit = |index: usize| characters.get(index).is_some_and(char::is_ascii_digit);
    let is_significant = |&index: &usize| {
        let is_separator = matches!(characters[index], ' ' | '\n' | '_' | '-' | '.');
        !is_separator || index == 0 || (is_digit(index - 1) && is_digit(index + 1))
    };
    (0..characters.len()).filter(is_significant).map(|index| characters[index]).collect()
}
