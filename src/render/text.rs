//! Renders notation and derivations as terminal text.

use anstyle::{AnsiColor, Style as AnsiStyle};
use unicode_width::UnicodeWidthStr;

use super::line_breaking::LineLayout;
use super::node::{Node, Separator};
use super::outline::{Item, OutlineSection, Phrase, Statement, wrap_sentence};
use super::signs;
use super::style::Style;

const MARGIN: usize = 3;
/// The minimum space between a formula and its reason.
const GUTTER: usize = 3;
/// The indentation of a continuation line.
const INDENT: usize = 4;
/// A smaller width is raised to this, since few formulas would fit.
const MIN_WIDTH: usize = 40;
/// The minimum width of a reason that is wrapped beside its formula.
const MIN_REASON_WIDTH: usize = 28;
/// Below this width, a reason that does not fit beside its formula goes on the next line.
const MIN_TWO_COLUMN_WIDTH: usize = 72;

/// An output line, and the reason to be placed beside it.
#[derive(Default)]
struct Line<'a> {
    text: String,
    reason: &'a [Phrase],
}

impl Line<'_> {
    fn from_text(text: String) -> Self {
        Line { text, reason: &[] }
    }
}

#[derive(Clone, Copy)]
pub struct TextWriter {
    pub ascii: bool,
}

impl TextWriter {
    pub fn format_math(self, node: &Node) -> String {
        self.format_inline(&node.to_inline())
    }

    pub fn format_sentence(self, sentence: &[Phrase]) -> String {
        let phrase = |phrase: &Phrase| match phrase {
            Phrase::Words(words) => self.format_text(words),
            Phrase::Math(node) => self.format_inline(node),
        };
        sentence.iter().map(phrase).collect()
    }

    fn format_text(self, words: &str) -> String {
        let words = words.replace(char::is_control, "?");
        if self.ascii { signs::to_ascii(&words) } else { words }
    }

    fn format_symbol(self, sign: char) -> String {
        if sign == '𝟏' { "1".into() } else { self.format_text(sign.encode_utf8(&mut [0; 4])) }
    }

    /// Formats a node that has no stacked construct.
    fn format_inline(self, node: &Node) -> String {
        match node {
            Node::Name(text) | Node::Word(text) | Node::Number(text) => self.format_text(text),
            Node::Symbol(sign) | Node::LargeOperator(sign) | Node::Bracket { sign, .. } => {
                self.format_symbol(*sign)
            }
            Node::Separator(separator) => match separator {
                Separator::Statement => ",  ".into(),
                Separator::List(sign) => format!("{sign} "),
                Separator::Relation(sign) | Separator::Term(sign) => {
                    format!(" {} ", self.format_symbol(*sign))
                }
                Separator::Juxtaposition if !self.ascii => String::new(),
                Separator::Juxtaposition | Separator::Space | Separator::ThinSpace | Separator::Apply => {
                    " ".into()
                }
                Separator::Dot => self.format_symbol('·'),
                Separator::Slash => "/".into(),
            },
            Node::Row(items) => items.iter().enumerate().fold(String::new(), |text, (index, item)| {
                let next = self.format_inline(item);
                let needs_space =
                    items[index.saturating_sub(1)..=index].iter().any(|item| self.is_letter(item))
                        && text.ends_with(char::is_alphanumeric)
                        && next.starts_with(char::is_alphanumeric);
                text + if needs_space { " " } else { "" } + &next
            }),
            Node::Fenced(open, inner, close) => {
                format!(
                    "{}{}{}",
                    self.format_symbol(*open),
                    self.format_inline(inner),
                    self.format_symbol(*close)
                )
            }
            Node::Root(inner) if self.ascii => format!("sqrt({})", self.format_inline(inner)),
            Node::Root(inner) => format!("√{}", self.format_operand(inner)),
            Node::Hat(inner) => match self.format_inline(inner) {
                letter if !self.ascii && letter.chars().count() == 1 => letter + "\u{302}",
                name => name + "_hat",
            },
            Node::Script { base, lower, upper } => {
                let try_script =
                    |convert: fn(&str) -> Option<String>, text: &str| convert(text).filter(|_| !self.ascii);
                let lower = lower.as_ref().map(|lower| self.format_inline(lower));
                let lower = lower
                    .map(|text| try_script(signs::to_subscript, &text).unwrap_or_else(|| format!("_{text}")));
                let upper = upper.as_ref().map(|upper| {
                    try_script(signs::to_superscript, &self.format_inline(upper))
                        .unwrap_or_else(|| format!("^{}", self.format_operand(upper)))
                });
                [Some(self.format_inline(base)), lower, upper].into_iter().flatten().collect()
            }
            Node::Fraction(..) | Node::Binomial(..) | Node::Cases(_) => self.format_math(node),
        }
    }

    /// In ASCII ∂ is a letter, and needs spaces to separate it from adjacent names.
    fn is_letter(self, node: &Node) -> bool {
        let base = if let Node::Script { base, .. } = node { base } else { node };
        self.ascii && *base == Node::Symbol('∂')
    }

    /// Formats `node`, parenthesised unless it is a single item.
    fn format_operand(self, node: &Node) -> String {
        match node {
            Node::Row(_) | Node::Script { upper: Some(_), .. } => format!("({})", self.format_inline(node)),
            _ => self.format_inline(node),
        }
    }

    fn wrap_lines(self, sentence: &[Phrase], width: usize) -> Vec<String> {
        let (measure_text, measure_node) = (
            |words: &str| self.format_text(words).width() as f32,
            |node: &Node| self.format_inline(node).width() as f32,
        );
        wrap_sentence(sentence, width as f32, &measure_text, &measure_node)
            .iter()
            .map(|line| self.format_sentence(line).trim().to_string())
            .collect()
    }

    fn lay_out_statements(self, statements: &[Statement], width: usize) -> Vec<Line<'_>> {
        let measure_widest = |texts: &[String]| texts.iter().map(|text| text.width()).max().unwrap_or(0);
        let label =
            |statement: &Statement| statement.label.map_or(String::new(), |label| format!("{label}   "));
        let mut lefts: Vec<String> =
            statements.iter().map(|line| label(line) + &self.format_math(&line.left)).collect();
        let is_left_too_wide = measure_widest(&lefts) > width / 3;
        let start = MARGIN + if is_left_too_wide { INDENT / 2 } else { measure_widest(&lefts) };
        let measure =
            |node: &Node| (self.format_inline(node).width() + 2 * usize::from(self.is_letter(node))) as f32;
        let build_layout = |start: usize| LineLayout {
            measure: &measure,
            width: (width - start) as f32,
            indent: INDENT as f32,
            max_stacked_width: 0.0,
            is_reflowable: false,
        };
        let mut formulas = Vec::new();
        for (statement, left) in statements.iter().zip(&mut lefts) {
            let mut lines = Vec::new();
            if is_left_too_wide && !std::mem::take(left).trim().is_empty() {
                let left_side = Node::from_items([Node::Word(label(statement)), statement.left.to_inline()]);
                lines.extend(
                    build_layout(MARGIN)
                        .break_lines(&left_side)
                        .iter()
                        .map(|line| pad_right("", MARGIN) + self.format_inline(line).trim_end()),
                );
            }
            for (index, line) in
                build_layout(start).break_lines(&statement.right.to_inline()).iter().enumerate()
            {
                lines.push(match index {
                    0 => {
                        pad_right(&(pad_right("", MARGIN) + left), start)
                            + self.format_inline(line).trim_end()
                    }
                    _ => pad_right("", start + INDENT) + self.format_inline(line).trim(),
                });
            }
            let last = lines.pop().map(|text| Line { text, reason: &statement.reason });
            formulas.extend(lines.into_iter().map(Line::from_text).chain(last));
        }
        formulas
    }
}

fn pad_right(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn render_page(parts: &[OutlineSection], style: &Style) -> String {
    let writer = TextWriter { ascii: style.ascii };
    let width = style.width.max(MIN_WIDTH);
    let apply_style = |ansi_style: AnsiStyle, words: &str| {
        if style.colour { format!("{ansi_style}{words}{ansi_style:#}") } else { words.into() }
    };
    let mut lines: Vec<Line> = Vec::new();
    for part in parts {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.push(Line::from_text(apply_style(AnsiStyle::new().bold(), &writer.format_text(&part.title))));
        for (index, item) in part.items.iter().enumerate() {
            lines.extend((index > 0 && needs_blank_line(&part.items[index - 1], item)).then(Line::default));
            match item {
                Item::Paragraph(sentence) => {
                    lines.extend(
                        writer
                            .wrap_lines(sentence, width - MARGIN)
                            .iter()
                            .map(|line| Line::from_text(pad_right("", MARGIN) + line)),
                    );
                }
                Item::Display(statements) => lines.extend(writer.lay_out_statements(statements, width)),
            }
        }
    }
    // The reasons share one column, after the longest formula that leaves them enough width.
    let ends = lines.iter().filter(|line| !line.reason.is_empty()).map(|line| line.text.width() + GUTTER);
    let column = ends
        .filter(|end| end + MIN_REASON_WIDTH.max(width * 3 / 8) <= width)
        .max()
        .filter(|_| width >= MIN_TWO_COLUMN_WIDTH);
    let column = column.unwrap_or(MARGIN + 2 * INDENT);
    let mut page = String::new();
    for Line { text: mut line, reason } in lines {
        let (start, full_reason) = (column.max(line.width() + GUTTER), writer.format_sentence(reason));
        let (start, reasons) = if start + full_reason.width() <= width {
            (start, vec![full_reason])
        } else {
            (column, writer.wrap_lines(reason, width - column))
        };
        for reason in reasons.iter().filter(|reason| !reason.is_empty()) {
            if line.width() + GUTTER > start {
                page += &(std::mem::take(&mut line) + "\n");
            }
            page += &(pad_right(&std::mem::take(&mut line), start)
                + &apply_style(AnsiColor::Cyan.on_default(), reason)
                + "\n");
        }
        if reason.is_empty() {
            page += &(line + "\n");
        }
    }
    page
}

/// Whether a blank line separates two items. A paragraph that starts in lower case continues the display.
fn needs_blank_line(first: &Item, second: &Item) -> bool {
    let is_long = |item: &Item| matches!(item, Item::Display(statements) if statements.len() > 1);
    match second {
        Item::Paragraph(sentence) => {
            is_long(first)
                && !matches!(sentence.first(), Some(Phrase::Words(words)) if words.starts_with(char::is_lowercase))
        }
        Item::Display(_) => is_long(first) || is_long(second) && matches!(first, Item::Display(_)),
    }
}
