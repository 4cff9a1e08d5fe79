//! Normalizes the text of a cell.

use unicode_normalization::UnicodeNormalization;

/// Returns `cell` without surrounding whitespace and quotes.
pub(super) fn trim_cell(cell: &[u8]) -> &[u8] {
    match trim_padding(cell) {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => trim_padding(inner),
        cell => cell,
    }
}

fn trim_padding(cell: &[u8]) -> &[u8] {
    // Fixed-width exports pad with NUL, and DOS editors terminate a file with Ctrl-Z.
    let is_content = |byte: &u8| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0 | 0x1a);
    let end = cell.iter().rposition(is_content).map_or(0, |last| last + 1);
    &cell[cell.iter().position(is_content).unwrap_or(0)..end]
}

/// Returns `text` trimmed and in NFC, with ASCII for full-width characters and no-break spaces.
pub(super) fn normalize_text(text: &str) -> String {
    let to_ascii = |character| match character {
        '\u{a0}' => ' ',
        '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' | '．' | '－' => {
            character.nfkc().next().unwrap_or(character)
        }
        _ => character,
    };
    text.trim().nfc().filter(|&character| character != '\r').map(to_ascii).collect()
}

/// Parses true, false, yes and no in any letter case, and R's T and F.
pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    let is_spelled = |spelling| text.eq_ignore_ascii_case(spelling);
    let is_true = is_spelled("true") || is_spelled("yes") || text == "T";
    (is_true || is_spelled("false") || is_spelled("no") || text == "F").then_some(is_true)
}
