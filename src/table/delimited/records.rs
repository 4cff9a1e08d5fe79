//! Splits text into records and fields, with the quoting of RFC 4180 and of R's `write.table`.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memchr3};

use crate::table::cell::trim_cell;
use crate::table::header::MAX_COLUMN_COUNT;

/// The maximum length of a line or a quoted cell, in bytes.
pub(super) const MAX_LINE_BYTES: usize = 32 << 20;

/// The delimiters of a file.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Whether any run of spaces and tabs is one separator. `separator` is then a space.
    pub collapses_whitespace: bool,
    /// `\n`, or `\r` in a file that has no `\n`. The `\r` of `\r\n` is trimmed as whitespace.
    pub newline: u8,
}

impl Dialect {
    /// Returns the index of the first byte in `text` that ends an unquoted field.
    fn find_field_end(self, text: &[u8]) -> Option<usize> {
        match self.collapses_whitespace {
            true => memchr3(b' ', b'\t', self.newline, text),
            false => memchr2(self.separator, self.newline, text),
        }
    }
}

/// Reads the records of a text that ends with a newline.
pub(super) struct RecordReader<'t> {
    text: &'t [u8],
    dialect: Dialect,
    /// The number of bytes consumed.
    pub offset: usize,
    /// The number of lines consumed.
    line_count: usize,
    fields: Vec<Field<'t>>,
}

pub(super) struct Field<'t> {
    /// The content, without enclosing quotes and escapes.
    pub bytes: Cow<'t, [u8]>,
    pub is_quoted: bool,
}

impl Field<'_> {
    pub(super) fn is_blank(&self) -> bool {
        trim_cell(&self.bytes).is_empty()
    }
}

/// The fields of one line, or of several lines if a quoted field contains a newline.
pub(super) struct Record<'r> {
    /// The 0-based line in the text on which the record starts.
    pub line_index: usize,
    pub fields: &'r [Field<'r>],
}

impl Record<'_> {
    pub(super) fn is_blank(&self) -> bool {
        self.fields.iter().all(Field::is_blank)
    }

    pub(super) fn starts_with_quote(&self) -> bool {
        self.fields.first().is_some_and(|field| field.is_quoted)
    }
}

/// The text ends inside a quoted field, in the record that starts on this 0-based line.
pub(super) struct UnclosedQuote(pub usize);

impl<'t> RecordReader<'t> {
    pub(super) fn new(text: &'t [u8], dialect: Dialect) -> RecordReader<'t> {
        RecordReader { text, dialect, offset: 0, line_count: 0, fields: vec![] }
    }

    /// Returns the next record. After an error, `offset` is the start of the incomplete record.
    pub(super) fn read_record(&mut self) -> Result<Option<Record<'_>>, UnclosedQuote> {
        let dialect = self.dialect;
        let empty_line_count =
            self.text[self.offset..].iter().take_while(|&&byte| byte == dialect.newline).count();
        self.offset += empty_line_count;
        self.line_count += empty_line_count;
        let (text, line_index) = (&self.text[self.offset..], self.line_count);
        if text.is_empty() {
            return Ok(None);
        }
        self.fields.clear();
        let mut length = 0;
        loop {
            let (field, field_length) =
                parse_field(&text[length..], dialect).ok_or(UnclosedQuote(line_index))?;
            length += field_length + 1;
            let is_padding = dialect.collapses_whitespace && !field.is_quoted && field.is_blank();
            // A record with more fields than the limit is rejected, so further ones are not stored.
            if !is_padding && self.fields.len() <= MAX_COLUMN_COUNT + 1 {
                self.fields.push(field);
            }
            if text[length - 1] == dialect.newline {
                break;
            }
        }
        self.offset += length;
        self.line_count += memchr_iter(dialect.newline, &text[..length]).count();
        Ok(Some(Record { line_index, fields: &self.fields }))
    }
}

/// Returns the field at the start of `text` and the index of its terminator, or `None` if it has none.
fn parse_field(text: &[u8], dialect: Dialect) -> Option<(Field<'_>, usize)> {
    let padding = text.iter().take_while(|&&byte| byte == b' ' && byte != dialect.separator).count();
    let Some(content) = text[padding..].strip_prefix(b"\"") else {
        let end = dialect.find_field_end(text)?;
        return Some((Field { bytes: text[..end].into(), is_quoted: false }, end));
    };
    let (mut bytes, closing_index) =
        parse_backslash_quoted(content, dialect).or_else(|| parse_double_quoted(content))?;
    let after_quote = &content[closing_index + 1..];
    let suffix = &after_quote[..dialect.find_field_end(after_quote)?];
    if !suffix.trim_ascii().is_empty() {
        bytes.to_mut().extend_from_slice(suffix);
    }
    Some((Field { bytes, is_quoted: true }, padding + closing_index + 2 + suffix.len()))
}

/// Unescapes `content`, in which `""` is a quote, and returns the index of its closing quote.
fn parse_double_quoted(content: &[u8]) -> Option<(Cow<'_, [u8]>, usize)> {
    let mut quote_index = memchr(b'"', content)?;
    let mut bytes = Cow::Borrowed(&content[..quote_index]);
    while content.get(quote_index + 1) == Some(&b'"') {
        let next_index = quote_index + 2 + memchr(b'"', &content[quote_index + 2..])?;
        bytes.to_mut().extend_from_slice(&content[quote_index + 1..next_index]);
        quote_index = next_index;
    }
    Some((bytes, quote_index))
}

/// As `parse_double_quoted`, where `\"` is a quote. Returns `None` unless the field has such an escape
/// and then ends on the same line, so that a field such as `"C:\data\"` keeps its RFC 4180 meaning.
fn parse_backslash_quoted(content: &[u8], dialect: Dialect) -> Option<(Cow<'_, [u8]>, usize)> {
    let (mut bytes, mut start) = (vec![], 0);
    loop {
        let quote_index = start + memchr2(b'"', dialect.newline, &content[start..])?;
        match (&content[start..quote_index], content[quote_index]) {
            ([text @ .., b'\\'], b'"') => bytes.extend(text.iter().chain(b"\"")),
            (text, b'"') if start > 0 => {
                let next_byte = content.get(quote_index + 1..quote_index + 2)?;
                let ends_field = next_byte == b"\r" || dialect.find_field_end(next_byte).is_some();
                return ends_field.then(|| ([&bytes, text].concat().into(), quote_index));
            }
            _ => return None,
        }
        start = quote_index + 1;
    }
}
