//! Replacements of byte ranges in a text, which print a transformed syntax tree with the user's
//! comments and spacing.

use std::collections::BTreeMap;

use super::diagnostic::Span;

/// Replacements keyed by their start offset.
#[derive(Clone, Default)]
pub(crate) struct TextEdits(BTreeMap<usize, (usize, String)>);

impl TextEdits {
    /// Replaces `span` with `replacement`, which supersedes the edits inside `span`. The first
    /// replacement of a span is final.
    pub(crate) fn replace_span(&mut self, span: Span, replacement: String) {
        if self.0.get(&span.start).is_none_or(|(end, _)| *end < span.end) {
            self.0.insert(span.start, (span.end, replacement));
        }
    }

    /// Returns `source[span]` with the edits inside `span` applied.
    pub(crate) fn render_span(&self, source: &str, span: &Span) -> String {
        let inner_edits = self.0.range(span.start..=span.end).filter(|(_, (end, _))| *end <= span.end);
        let relative_edits =
            inner_edits.map(|(start, (end, text))| (start - span.start..end - span.start, text.clone()));
        apply_text_edits(&source[span.clone()], relative_edits.collect())
    }
}

/// Returns `source` with each span replaced by its text. A span that overlaps an earlier one is skipped.
pub fn apply_text_edits(source: &str, mut edits: Vec<(Span, String)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut output, mut copied_length) = (String::new(), 0);
    for (span, replacement) in edits {
        if span.start >= copied_length {
            output += &source[copied_length..span.start];
            output += &replacement;
            copied_length = span.end;
        }
    }
    output + &source[copied_length..]
}
