//! Parses localized numbers, and infers the decimal mark of a column.

use super::warning::Warning;

/// The character between a number's integer part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    fn to_byte(self) -> u8 {
        match self {
            DecimalMark::Point => b'.',
            DecimalMark::Comma => b',',
        }
    }
}

/// The notation of the numbers in a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NumberFormat {
    pub mark: DecimalMark,
    /// Whether the other mark may be a thousands separator.
    is_grouped: bool,
    /// Whether a cell with a decimal point is rejected, because the point could be a thousands separator.
    rejects_point: bool,
}

impl NumberFormat {
    const fn with_grouping(mark: DecimalMark) -> NumberFormat {
        NumberFormat { mark, is_grouped: true, rejects_point: false }
    }

    /// Returns the byte that the vectorized parser accepts as the decimal mark.
    pub(super) fn get_mark_byte(self) -> u8 {
        // 0xFF does not occur in UTF-8, so it makes the parser accept integers only.
        if self.rejects_point { 0xff } else { self.mark.to_byte() }
    }

    /// Parses a trimmed `cell`, which may also spell NaN or infinity.
    pub(super) fn parse_number(self, cell: &[u8]) -> Option<f64> {
        if self.rejects_point && cell.contains(&b'.') {
            return None;
        }
        let may_be_plain = self.mark == DecimalMark::Point || !cell.contains(&b'.');
        let plain_value = may_be_plain.then(|| fast_float2::parse(cell).ok()).flatten();
        plain_value.or_else(|| self.parse_localized_number(std::str::from_utf8(cell).ok()?))
    }

    /// Parses a number with a decimal comma, thousands separators, a typographic minus, or the
    /// brackets or trailing minus of accounting notation.
    fn parse_localized_number(self, cell: &str) -> Option<f64> {
        let cell = cell.trim();
        let strip_brackets = || cell.strip_prefix('(')?.strip_suffix(')');
        let negated =
            cell.strip_prefix(['-', '−', '–']).or_else(strip_brackets).or_else(|| cell.strip_suffix('-'));
        let digits = negated.unwrap_or(cell.strip_prefix('+').unwrap_or(cell));
        let (integer_part, fraction) =
            digits.split_once(char::from(self.mark.to_byte())).unwrap_or((digits, ""));
        let is_group_separator = |character| {
            matches!(character, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’')
                || (self.is_grouped && matches!(character, '.' | ','))
        };
        let groups: Vec<&str> = integer_part.split(is_group_separator).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // In Indian grouping, the groups before the last have two digits.
            let is_regular = [2, 3].iter().any(|&length| middle.iter().all(|group| group.len() == length));
            let is_first_valid = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (is_regular && is_first_valid && last.len() == 3).then_some(())?;
        }
        let point = if digits.len() > integer_part.len() { "." } else { "" };
        let canonical = format!("{}{point}{fraction}", groups.concat());
        let is_unsigned =
            canonical.starts_with(|character: char| character.is_ascii_digit() || character == '.');
        let has_other_mark = self.mark == DecimalMark::Comma && !self.is_grouped && digits.contains('.');
        let magnitude: f64 = fast_float2::parse(canonical).ok().filter(|_| is_unsigned && !has_other_mark)?;
        Some(if negated.is_some() { -magnitude } else { magnitude })
    }
}

/// The kinds of decimal mark that occur in some cells.
#[derive(Clone, Copy, Default)]
pub(super) struct MarkEvidence {
    /// A cell such as `0.5` or `1,234,567`.
    requires_point: bool,
    /// A cell such as `0,5`.
    requires_comma: bool,
    /// A cell such as `1.234`.
    has_ambiguous_point: bool,
    /// A cell such as `1,234`.
    has_ambiguous_comma: bool,
    /// The number of cells that parse with either mark.
    pub number_count: usize,
}

/// The file-level information that decides a format when a column's own cells do not.
#[derive(Clone, Copy)]
pub(super) struct NumberFormatHints {
    /// The mark that the user specified.
    pub specified_mark: Option<DecimalMark>,
    /// The mark that other columns require.
    pub observed_mark: Option<DecimalMark>,
    /// The field separator, if the file is delimited text.
    pub separator: Option<u8>,
}

impl MarkEvidence {
    /// Records a trimmed `cell`, and returns whether it parses as a number with either mark.
    pub(super) fn add_cell(&mut self, cell: &[u8]) -> bool {
        match parse_with_both_marks(cell) {
            (None, None) => return false,
            (Some(_), None) => self.requires_point = true,
            (None, Some(_)) => self.requires_comma = true,
            _ if cell.contains(&b'.') => self.has_ambiguous_point = true,
            _ if cell.contains(&b',') => self.has_ambiguous_comma = true,
            _ => {}
        }
        self.number_count += 1;
        true
    }

    /// Returns the mark that `columns` require, if they require exactly one.
    pub(super) fn find_required_mark(columns: &[MarkEvidence]) -> Option<DecimalMark> {
        match (
            columns.iter().any(|column| column.requires_point),
            columns.iter().any(|column| column.requires_comma),
        ) {
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Returns the column's format, or `None` if it is ambiguous.
    pub(super) fn infer_format(self, hints: NumberFormatHints) -> Option<NumberFormat> {
        use DecimalMark::{Comma, Point};
        // Decimal commas are rare in comma-separated files, and decimal points in semicolon-separated ones.
        let is_comma_separated = hints.separator == Some(b',');
        let mark =
            match (hints.specified_mark.or(MarkEvidence::find_required_mark(&[self])), hints.observed_mark) {
                (Some(mark), _) => return Some(NumberFormat::with_grouping(mark)),
                (None, Some(Comma)) if is_comma_separated && self.has_ambiguous_point => return None,
                _ if is_comma_separated && !self.has_ambiguous_comma => Point,
                (None, Some(mark)) => mark,
                _ if self.requires_point => Point,
                _ if self.has_ambiguous_comma && !is_comma_separated => return None,
                _ if self.has_ambiguous_point && hints.separator == Some(b';') => return None,
                _ => Point,
            };
        let is_grouped = self.has_ambiguous_comma || (self.has_ambiguous_point && mark == Comma);
        Some(NumberFormat { mark, is_grouped, rejects_point: false })
    }

    /// As `infer_format`, from a sample of the rows. The format rejects any later cell that would
    /// make the column ambiguous, so that the column is then inferred from all of its rows.
    pub(super) fn infer_provisional_format(self, hints: NumberFormatHints) -> Option<NumberFormat> {
        let rejects_point = MarkEvidence { has_ambiguous_point: true, ..self }.infer_format(hints).is_none();
        self.infer_format(hints).map(|format| NumberFormat { rejects_point, ..format })
    }

    /// Returns the warning for parsing the column with `format`, if that was a guess.
    pub(super) fn create_warning(self, format: NumberFormat, hints: NumberFormatHints) -> Option<Warning> {
        match format.mark {
            _ if hints.specified_mark.is_some() => None,
            DecimalMark::Comma => Some(Warning::DecimalComma),
            DecimalMark::Point => {
                (self.has_ambiguous_comma && !self.requires_point).then_some(Warning::ThousandsComma)
            }
        }
    }
}

/// Parses `cell` with a decimal point, and with a decimal comma.
pub(super) fn parse_with_both_marks(cell: &[u8]) -> (Option<f64>, Option<f64>) {
    let parse_with_mark = |mark| NumberFormat::with_grouping(mark).parse_number(cell);
    (parse_with_mark(DecimalMark::Point), parse_with_mark(DecimalMark::Comma))
}

/// Returns whether `cell` is a number with either decimal mark.
pub(super) fn is_number(cell: &[u8]) -> bool {
    parse_with_both_marks(cell) != (None, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cell_parses_with_each_compatible_decimal_mark() {
        for (cell, point, comma) in [
            ("12", Some(12.0), Some(12.0)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.5", Some(1.5), None),
            ("1,234.5", Some(1234.5), None),
            ("1.234.567,5", None, Some(1234567.5)),
            ("12,34,567", Some(1234567.0), None),
            ("1\u{a0}234,5", None, Some(1234.5)),
            ("1'234.5", Some(1234.5), None),
            ("−1,5e-2", None, Some(-0.015)),
            ("(3.25)", Some(-3.25), None),
            ("3.25-", Some(-3.25), None),
            ("01.02.2024", None, None),
            ("1 2", None, None),
            ("--1", None, None),
            (",", None, None),
        ] {
            assert_eq!(parse_with_both_marks(cell.as_bytes()), (point, comma), "{cell}");
        }
    }
}
