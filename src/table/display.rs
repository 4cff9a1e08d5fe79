//! Formats untrusted cells and names for messages.

/// The maximum number of characters of a cell in a message.
const MAX_DISPLAYED_LENGTH: usize = 60;

/// The maximum number of names in a list in a message.
const MAX_LISTED_COUNT: usize = 24;

/// Returns `cell` escaped to one line, and truncated if it is long.
pub(crate) fn escape_and_truncate(cell: &str) -> String {
    match cell.char_indices().nth(MAX_DISPLAYED_LENGTH) {
        Some((end, _)) => escape_control_characters(&cell[..end]) + "…",
        None => escape_control_characters(cell),
    }
}

/// Returns `text` with its control characters escaped, so that a terminal does not interpret them.
pub(crate) fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Returns `names` as a comma-separated list, truncated if it is long.
pub(crate) fn format_name_list(names: &[impl AsRef<str>]) -> String {
    let leading_names: Vec<String> =
        names.iter().take(MAX_LISTED_COUNT).map(|name| escape_and_truncate(name.as_ref())).collect();
    match names.len().saturating_sub(MAX_LISTED_COUNT) {
        0 => leading_names.join(", "),
        omitted_count => format!("{} and {omitted_count} more", leading_names.join(", ")),
    }
}
