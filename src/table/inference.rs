//! Infers from all of a column's text cells whether it is numeric.
//!
//! This module defines the result. The delimited reader parses directly to numbers when its sample
//! of rows is numeric, and falls back to this module if a later cell is not.

use std::borrow::Cow;

use super::cell::{normalize_text, parse_boolean, trim_cell};
use super::columns::Values;
use super::display::escape_and_truncate;
use super::error::{CellReference, ReadError};
use super::lines::LineMap;
use super::missing::{MissingValues, is_placeholder};
use super::number_format::{DecimalMark, MarkEvidence, NumberFormatHints, parse_with_both_marks};
use super::options::ColumnUsage;
use super::source::detect_encoding;
use super::text::{Dictionary, LevelOrder, Text};
use super::warning::Warning;

/// The magnitude from which `f64` no longer distinguishes consecutive integers.
pub(super) const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// Up to this many levels such as `5 mg` are categories. More are measurements with a unit.
const MAX_LEVELS_WITH_UNITS: usize = 12;

/// The number of non-ASCII cells from which the encoding of a column is detected.
const MAX_ENCODING_SAMPLE_SIZE: usize = 1000;

/// The symbols that may accompany every number of a column, with the decimal mark that each implies.
const UNIT_SYMBOLS: [(char, Option<DecimalMark>); 6] = [
    ('$', Some(DecimalMark::Point)),
    ('£', Some(DecimalMark::Point)),
    ('¥', Some(DecimalMark::Point)),
    ('₹', Some(DecimalMark::Point)),
    ('€', None),
    ('%', None),
];

pub(super) struct TypeInference<'i> {
    pub missing_values: &'i MissingValues,
    pub hints: NumberFormatHints,
    pub lines: &'i LineMap,
    pub warnings: &'i mut Vec<Warning>,
}

impl TypeInference<'_> {
    /// Returns the column `name` of a text file, whose `codes` index the raw cells in `dictionary`.
    pub(super) fn infer_column(
        &mut self,
        name: &str,
        usage: ColumnUsage,
        codes: Vec<u32>,
        dictionary: &Dictionary,
    ) -> Result<Values<'static>, ReadError> {
        // The start of the file may have been ASCII, which does not determine the encoding.
        let non_ascii_cells = dictionary.iter_cells().filter(|cell| !cell.is_ascii());
        let sample: Vec<&[u8]> = non_ascii_cells.take(MAX_ENCODING_SAMPLE_SIZE).collect();
        let encoding = detect_encoding(&sample.join(&b' '), true);
        let entries =
            dictionary.iter_cells().map(|cell| encoding.decode_without_bom_handling(trim_cell(cell)).0);
        let text = self.create_text(name, codes, entries, LevelOrder::Sorted);
        match self.parse_levels(name, usage, &text, 0)? {
            Some(level_values) => Ok(Values::Numbers(text.to_numbers(&level_values))),
            None => self.validate_text(name, usage, text),
        }
    }

    /// Returns the text column whose `codes` index `entries`, normalized and with missing markers masked.
    pub(super) fn create_text<'e>(
        &mut self,
        name: &str,
        codes: Vec<u32>,
        entries: impl Iterator<Item = Cow<'e, str>>,
        order: LevelOrder,
    ) -> Text {
        let mut entries: Vec<String> = entries.map(|entry| normalize_text(&entry)).collect();
        for entry in entries.iter_mut().filter(|entry| self.missing_values.is_missing_text(entry.as_bytes()))
        {
            self.report_marker(name, &std::mem::take(entry));
        }
        if entries.iter().all(|entry| entry.is_empty() || parse_boolean(entry).is_some()) {
            // `Yes` and `yes` are one level, with the spelling that appears first.
            let find_spelling = |value| entries.iter().find(|entry| parse_boolean(entry) == value).cloned();
            entries = entries.iter().filter_map(|entry| find_spelling(parse_boolean(entry))).collect();
        }
        Text::from_dictionary(codes, &entries, order)
    }

    /// Adds a warning that `marker` is missing in the column `name`, unless it is a standard marker.
    pub(super) fn report_marker(&mut self, name: &str, marker: &str) {
        if !self.missing_values.is_standard_marker(marker.as_bytes()) && !marker.eq_ignore_ascii_case("nan") {
            self.warnings.push(Warning::MissingMarker { column: name.into(), marker: marker.into() });
        }
    }

    /// Returns the number for each level of `text`, or `None` if the column is text. The column also
    /// has `stored_number_count` rows that the source stores as numbers.
    pub(super) fn parse_levels(
        &mut self,
        name: &str,
        usage: ColumnUsage,
        text: &Text,
        stored_number_count: usize,
    ) -> Result<Option<Vec<f64>>, ReadError> {
        // A spreadsheet stores 45% as 0.45, which must not be mixed with 45 from the text `45%`.
        let unit = find_unit_symbol(&text.levels).filter(|&(symbol, _)| {
            usage == ColumnUsage::Values && (symbol != '%' || stored_number_count == 0)
        });
        let strip_symbol =
            |level: &str| unit.map_or(level.into(), |(symbol, _)| level.replacen(symbol, "", 1));
        let missing_values = self.missing_values;
        let mut evidence = MarkEvidence::default();
        let (mut number_row_count, mut text_row_count, mut text_level_count) = (stored_number_count, 0, 0);
        for (level, row_count) in text.levels.iter().zip(text.count_levels()) {
            match strip_symbol(level).trim().as_bytes() {
                cell if missing_values.is_missing_number(cell) => {}
                cell if evidence.add_cell(cell) => number_row_count += row_count,
                _ => {
                    text_row_count += row_count;
                    text_level_count += usize::from(!is_placeholder(level));
                }
            }
        }
        // A marker such as `n/a` or `<LOD` may fill most rows of a numeric column, but not most of its levels.
        let number_level_count = evidence.number_count + stored_number_count.min(2);
        let is_mostly_text = text_row_count > number_row_count && text_level_count >= number_level_count;
        if is_mostly_text || (text_row_count > 0 && usage == ColumnUsage::Labels) {
            return Ok(None);
        }
        let implied_mark = unit.and_then(|(_, mark)| mark).filter(|_| self.hints.separator.is_none());
        let hints =
            NumberFormatHints { observed_mark: self.hints.observed_mark.or(implied_mark), ..self.hints };
        let Some(format) = evidence.infer_format(hints) else {
            let is_ambiguous =
                |level: &str| match parse_with_both_marks(strip_symbol(level).trim().as_bytes()) {
                    (Some(with_point), Some(with_comma)) => (with_point - with_comma).abs() > 0.0,
                    _ => false,
                };
            return Err(ReadError::AmbiguousDecimalMark(self.find_cell(name, text, is_ambiguous)));
        };
        let parse_level = |level: &str| match strip_symbol(level).trim().as_bytes() {
            cell if missing_values.is_missing_number(cell) => Some(f64::NAN),
            cell => format.parse_number(cell),
        };
        let values: Option<Vec<f64>> = text.levels.iter().map(|level| parse_level(level)).collect();
        let is_inexact = |values: &[f64]| values.iter().any(|value| value.abs() >= MAX_EXACT_INTEGER);
        let mut values = match (values, usage) {
            (Some(values), _) if usage == ColumnUsage::Values || !is_inexact(&values) => values,
            (_, ColumnUsage::Labels) => return Ok(None),
            _ => {
                let cell = self.find_cell(name, text, |level| parse_level(level).is_none());
                return Err(ReadError::TextAmongNumbers(cell));
            }
        };
        missing_values.mask_codes(&mut values);
        for marker in text.levels.iter().filter(|level| missing_values.is_missing_number(level.as_bytes())) {
            self.report_marker(name, marker);
        }
        self.warnings.extend(evidence.create_warning(format, hints));
        self.warnings
            .extend(unit.map(|(symbol, _)| Warning::UnitSymbolRemoved { column: name.into(), symbol }));
        Ok(Some(values))
    }

    /// Returns `text` as a column, unless its levels look like measurements or misspellings.
    pub(super) fn validate_text(
        &mut self,
        name: &str,
        usage: ColumnUsage,
        text: Text,
    ) -> Result<Values<'static>, ReadError> {
        if usage == ColumnUsage::Values && has_common_unit(&text.levels) {
            return Err(ReadError::NumbersWithUnits(self.find_cell(name, &text, |_| true)));
        }
        if let Some((first, second)) = text.find_similar_levels() {
            let counts = text.count_levels();
            let (rarer, other) =
                if counts[first] < counts[second] { (first, second) } else { (second, first) };
            let cell = self.find_cell(name, &text, |level| level == text.levels[rarer]);
            let other_level = escape_and_truncate(&text.levels[other]);
            match usage {
                ColumnUsage::Values => return Err(ReadError::SimilarLevels { cell, other_level }),
                ColumnUsage::Labels => self.warnings.push(Warning::SimilarLevels { cell, other_level }),
            }
        }
        Ok(Values::Text(text))
    }

    /// Returns the first cell of the column `name` that satisfies `predicate`.
    fn find_cell(&self, name: &str, text: &Text, predicate: impl Fn(&str) -> bool) -> CellReference {
        let (row, cell) = text.find_row(predicate).unwrap_or_default();
        CellReference::new(self.lines.locate_row(row), name, cell)
    }
}

/// Returns the entry of [`UNIT_SYMBOLS`] that most of `levels` start or end with.
fn find_unit_symbol(levels: &[String]) -> Option<(char, Option<DecimalMark>)> {
    UNIT_SYMBOLS.into_iter().find(|&(symbol, _)| {
        let has_symbol = |level: &&String| {
            level.trim_start_matches(['-', '(']).starts_with(symbol) || level.ends_with(symbol)
        };
        2 * levels.iter().filter(has_symbol).count() > levels.len()
    })
}

/// Returns whether there are many `levels`, each of which is a number followed by the same suffix.
fn has_common_unit(levels: &[String]) -> bool {
    fn extract_unit(level: &str) -> Option<&str> {
        let unit = level
            .trim_start_matches(|character: char| character.is_ascii_digit() || "-.,".contains(character));
        (!unit.is_empty() && unit.len() < level.len()).then(|| unit.trim())
    }
    let has_first_unit =
        |level: &String| extract_unit(level).is_some() && extract_unit(level) == extract_unit(&levels[0]);
    levels.len() > MAX_LEVELS_WITH_UNITS && levels.iter().all(has_first_unit)
}
