//! Text columns, dictionary-encoded.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cell::{normalize_text, parse_boolean};
use super::numbers::{Numbers, compact_rows};

/// The level index of each row. Cloning copies no values.
pub type Codes = Arc<Vec<u32>>;

/// A text column.
#[derive(Clone)]
pub struct Text {
    /// An index into `levels`, or [`Text::MISSING`].
    pub codes: Codes,
    /// The distinct values.
    pub levels: Arc<Vec<String>>,
    pub order: LevelOrder,
}

/// The meaning of the order of a text column's levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelOrder {
    /// The source has plain strings, which are sorted.
    Sorted,
    /// The source declares categories, and the first is the baseline.
    Categorical,
    /// The source declares categories that are ranked from the lowest to the highest.
    Ordinal,
}

impl Text {
    pub const MISSING: u32 = u32::MAX;

    /// Returns the column whose `codes` index `words`, with its levels sorted by code point. `words`
    /// may repeat, and an empty one is missing.
    pub(crate) fn from_sorted_dictionary(codes: Vec<u32>, words: &[impl AsRef<str>]) -> Text {
        Text::from_dictionary(codes, words, LevelOrder::Sorted)
    }

    /// As [`Text::from_words`], but the levels of a categorical keep the order of `dictionary`.
    pub(super) fn from_dictionary(
        mut codes: Vec<u32>,
        dictionary: &[impl AsRef<str>],
        order: LevelOrder,
    ) -> Text {
        let entries = dictionary.iter().map(AsRef::as_ref);
        let mut levels: IndexSet<&str, FxBuildHasher> =
            entries.clone().filter(|entry| !entry.is_empty()).collect();
        if order == LevelOrder::Sorted {
            levels.sort_unstable();
        }
        let find_code = |entry| levels.get_index_of(entry).map_or(Text::MISSING, |index| index as u32);
        remap_codes(&mut codes, &entries.map(find_code).collect::<Vec<_>>());
        Text {
            codes: Arc::new(codes),
            levels: Arc::new(levels.into_iter().map(str::to_owned).collect()),
            order,
        }
    }

    /// Keeps only the levels at `level_indices`, in that order.
    fn select_levels(&mut self, level_indices: &[usize]) {
        let mut new_codes = vec![Text::MISSING; self.levels.len()];
        level_indices.iter().zip(0..).for_each(|(&index, code)| new_codes[index] = code);
        remap_codes(Arc::make_mut(&mut self.codes).as_mut_slice(), &new_codes);
        self.levels = Arc::new(level_indices.iter().map(|&index| self.levels[index].clone()).collect());
    }

    pub(super) fn remove_unused_levels(&mut self) {
        let counts = self.count_levels();
        if counts.contains(&0) {
            self.select_levels(&(0..counts.len()).filter(|&index| counts[index] > 0).collect::<Vec<_>>());
        }
    }

    /// Sorts the levels by value if all are numbers. Levels of equal value keep their order.
    pub(super) fn sort_numeric_levels(&mut self) {
        if let Some(values) = self.parse_numeric_levels() {
            let mut level_indices: Vec<usize> = (0..values.len()).collect();
            level_indices.sort_by(|&left, &right| values[left].total_cmp(&values[right]));
            self.select_levels(&level_indices);
        }
    }

    /// Returns the value of each level, if all are finite numbers in plain notation.
    pub(crate) fn parse_numeric_levels(&self) -> Option<Vec<f64>> {
        self.levels.iter().map(|level| level.parse().ok().filter(|value: &f64| value.is_finite())).collect()
    }

    /// Returns the text of `row`, or `None` if it is missing.
    pub fn get_text(&self, row: usize) -> Option<&str> {
        self.levels.get(self.codes[row] as usize).map(String::as_str)
    }

    /// Returns the index of the level `text`. A boolean level matches any spelling of its value.
    pub(crate) fn find_level(&self, text: &str) -> Option<usize> {
        let text = normalize_text(text);
        let has_same_value =
            |level: &String| parse_boolean(level).is_some() && parse_boolean(level) == parse_boolean(&text);
        let find_boolean = || self.levels.iter().position(has_same_value).filter(|_| self.is_boolean());
        self.levels.iter().position(|level| *level == text).or_else(find_boolean)
    }

    /// Returns the numeric column in which level `index` has the value `level_values[index]`.
    pub(crate) fn to_numbers<'a>(&self, level_values: &[f64]) -> Numbers<'a> {
        let get_value = |row: usize| level_values.get(self.codes[row] as usize).copied().unwrap_or(f64::NAN);
        Numbers::from_fn(self.codes.len(), get_value)
    }

    /// Returns the row count of each level.
    pub(super) fn count_levels(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        for &code in self.codes.iter().filter(|&&code| code != Text::MISSING) {
            counts[code as usize] += 1;
        }
        counts
    }

    /// Returns the first row whose level satisfies `predicate`, and that level.
    pub(crate) fn find_row(&self, predicate: impl Fn(&str) -> bool) -> Option<(usize, &str)> {
        let level_matches: Vec<bool> = self.levels.iter().map(|level| predicate(level)).collect();
        let row = self.codes.iter().position(|&code| level_matches.get(code as usize) == Some(&true))?;
        Some((row, self.get_text(row)?))
    }

    /// Returns the indices of two levels that differ only in letter case or a trailing period. Levels
    /// shorter than three characters are exempt, since codes such as the genotypes `Aa` and `AA` differ.
    pub(super) fn find_similar_levels(&self) -> Option<(usize, usize)> {
        let mut indices_by_key = FxHashMap::default();
        let mut long_levels =
            self.levels.iter().enumerate().filter(|(_, level)| level.chars().nth(2).is_some());
        long_levels.find_map(|(index, level)| {
            Some((indices_by_key.insert(level.trim_end_matches('.').to_lowercase(), index)?, index))
        })
    }

    /// Returns whether the source declares the column as categories.
    pub(crate) fn is_categorical(&self) -> bool {
        self.order != LevelOrder::Sorted
    }

    /// Returns whether every level is true, false, yes or no.
    pub(crate) fn is_boolean(&self) -> bool {
        self.levels.iter().all(|level| parse_boolean(level).is_some())
    }

    /// Returns whether every level is true or false. Such a column is numeric in a data vector.
    pub(crate) fn is_true_or_false(&self) -> bool {
        self.is_boolean() && self.levels.iter().all(|level| level.starts_with(['t', 'T', 'f', 'F']))
    }

    pub(super) fn retain_rows(&mut self, row_mask: &[bool]) {
        let codes = Arc::make_mut(&mut self.codes);
        let retained_count = compact_rows(codes, row_mask);
        codes.truncate(retained_count);
    }
}

/// Replaces each of `codes` by its entry in `new_codes`. A missing code stays missing.
pub(super) fn remap_codes(codes: &mut [u32], new_codes: &[u32]) {
    for code in codes {
        *code = new_codes.get(*code as usize).copied().unwrap_or(Text::MISSING);
    }
}

/// The distinct cells of a column, indexed in order of first appearance.
#[derive(Default)]
pub(super) struct Dictionary(IndexSet<Box<[u8]>, FxBuildHasher>);

impl Dictionary {
    /// Returns the code of `cell`, which is inserted if it is new.
    pub(super) fn intern_cell(&mut self, cell: &[u8]) -> u32 {
        self.0.get_index_of(cell).unwrap_or_else(|| self.0.insert_full(cell.into()).0) as u32
    }

    pub(super) fn iter_cells(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|cell| &**cell)
    }
}

impl<'s> FromIterator<&'s str> for Text {
    fn from_iter<I: IntoIterator<Item = &'s str>>(cells: I) -> Text {
        let mut dictionary = IndexSet::<&str, FxBuildHasher>::default();
        let codes = cells.into_iter().map(|cell| dictionary.insert_full(cell).0 as u32);
        Text::from_sorted_dictionary(codes.collect(), &Vec::from_iter(dictionary))
    }
}
