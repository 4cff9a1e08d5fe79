//! Renders derivations as LaTeX and as Markdown, which share the layout of displayed mathematics.

use super::line_breaking::LineLayout;
use super::metrics;
use super::node::{Node, Separator};
use super::outline::{Item, OutlineSection, Phrase, Statement, wrap_sentence};
use super::tex::TexDialect;

/// Line widths in points: the standard `article` class, our own document, and GitHub's column.
const FRAGMENT_WIDTH: f32 = 340.0;
const DOCUMENT_WIDTH: f32 = 462.0;
const MARKDOWN_WIDTH: f32 = 480.0;
/// The width of `\qquad`, which indents a continuation line and separates a reason.
const INDENT: f32 = 20.0;

const PREAMBLE: &str = r"\documentclass[a4paper,fleqn]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath}
\allowdisplaybreaks
\setlength{\mathindent}{1em}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5ex}
\raggedright
\begin{document}

";

pub fn render_latex(parts: &[OutlineSection], is_document: bool) -> String {
    let tex = TexDialect::Latex;
    let width = if is_document { DOCUMENT_WIDTH } else { FRAGMENT_WIDTH };
    let mut output = String::from(if is_document { PREAMBLE } else { "% Needs \\usepackage{amsmath}.\n" });
    for part in parts {
        output += &format!("\\subsection*{{{}}}\n", tex.escape_text(&part.title));
        for (index, item) in part.items.iter().enumerate() {
            match item {
                Item::Paragraph(sentence) => {
                    let follows_paragraph = index > 0 && matches!(part.items[index - 1], Item::Paragraph(_));
                    output += if follows_paragraph { "\n" } else { "" };
                    let lines =
                        wrap_sentence(sentence, width, &metrics::measure_text, &metrics::measure_node);
                    lines.iter().for_each(|line| output += &(tex.format_sentence(line) + "\n"));
                }
                Item::Display(statements) => {
                    output += &format!(
                        "\\begin{{align*}}\n{}\n\\end{{align*}}\n",
                        format_alignment(tex, statements, width)
                    );
                }
            }
        }
        output.push('\n');
    }
    output + if is_document { "\\end{document}\n" } else { "" }
}

pub fn render_markdown(parts: &[OutlineSection]) -> String {
    let tex = TexDialect::Markdown;
    let words = |words: &str| -> String {
        let escaped = |c: char| if r"\`*_[]<>$&#|~".contains(c) { format!("\\{c}") } else { c.into() };
        words.replace(char::is_control, "?").chars().map(escaped).collect()
    };
    let phrase = |phrase: &Phrase| match phrase {
        Phrase::Words(text) => words(text),
        Phrase::Math(node) => format!("${}$", tex.format_math(node).trim()),
    };
    let mut blocks = Vec::new();
    for part in parts {
        blocks.push(format!("### {}", words(&part.title)));
        blocks.extend(part.items.iter().map(|item| match item {
            Item::Paragraph(sentence) => sentence.iter().map(phrase).collect(),
            Item::Display(statements) => {
                format!(
                    "$$\n\\begin{{aligned}}\n{}\n\\end{{aligned}}\n$$",
                    format_alignment(tex, statements, MARKDOWN_WIDTH)
                )
            }
        }));
    }
    blocks.join("\n\n") + "\n"
}

/// Formats the rows of an alignment. A reason is placed beside its formula if it fits, and below it
/// otherwise.
fn format_alignment(tex: TexDialect, statements: &[Statement], width: f32) -> String {
    let left = |statement: &Statement| match statement.label {
        Some(label) => Node::from_items([
            Node::Word(format!("{label}:")),
            Separator::Space.into(),
            Separator::Space.into(),
            statement.left.clone(),
        ]),
        None => statement.left.clone(),
    };
    let max_left_width =
        statements.iter().map(|statement| metrics::measure_node(&left(statement))).fold(0.0, f32::max);
    let is_left_too_wide = max_left_width > width / 3.0;
    let available_width = if is_left_too_wide { width } else { width - max_left_width };
    let layout = LineLayout {
        measure: &metrics::measure_node,
        width: available_width,
        indent: INDENT,
        max_stacked_width: available_width,
        is_reflowable: false,
    };
    let formulas: Vec<Vec<Node>> = statements
        .iter()
        .map(|line| {
            layout.break_lines(&if is_left_too_wide {
                Node::from_items([left(line), line.right.clone()])
            } else {
                line.right.clone()
            })
        })
        .collect();
    let measure_line =
        |index: usize, line: &Node| metrics::measure_node(line) + if index > 0 { INDENT } else { 0.0 };
    let measure_lines = |lines: &[Node]| {
        lines.iter().enumerate().map(|(index, line)| measure_line(index, line)).collect::<Vec<_>>()
    };
    let max_width = formulas.iter().flat_map(|lines| measure_lines(lines)).fold(0.0, f32::max);
    let wrap_reason = |sentence: &[Phrase], width: f32| {
        wrap_sentence(sentence, width, &metrics::measure_text, &metrics::measure_node)
    };

    let mut rows: Vec<String> = Vec::new();
    for (statement, lines) in statements.iter().zip(&formulas) {
        for (index, line) in lines.iter().enumerate() {
            let left = if index == 0 && !is_left_too_wide {
                tex.format_math(&left(statement))
            } else {
                String::new()
            };
            let right = tex.format_math(line);
            let lead = if index > 0 { r"\qquad {}" } else { "" };
            rows.push(format!(
                "{left} &{lead}{}",
                if right.starts_with(" =") && index == 0 { &right[1..] } else { &right }
            ));
        }
        // LaTeX right-aligns a tag, but MathJax needs a column that starts after the widest formula.
        let used_width =
            if tex == TexDialect::Latex { measure_lines(lines)[lines.len() - 1] } else { max_width };
        let inline_reason = wrap_reason(
            &statement.reason,
            (available_width - used_width - INDENT).max(available_width / 2.0),
        );
        let measure_phrase = |phrase: &Phrase| match phrase {
            Phrase::Words(words) => metrics::measure_text(words),
            Phrase::Math(node) => metrics::measure_node(node),
        };
        let fits = |line: &[Phrase]| {
            used_width + INDENT + line.iter().map(measure_phrase).sum::<f32>() <= available_width
        };
        match (&inline_reason[..], rows.last_mut()) {
            ([only], Some(row)) if fits(only) => *row += &format!(" {}", format_reason(tex, only, "&& ")),
            _ => {
                let lines = wrap_reason(&statement.reason, available_width - 2.0 * INDENT);
                rows.extend(lines.iter().map(|line| format!(" & {}", format_reason(tex, line, r"\qquad "))));
            }
        }
    }
    rows.iter().map(|row| row.trim()).collect::<Vec<_>>().join(&format!(" {}\n", tex.get_row_separator()))
}

fn format_reason(tex: TexDialect, sentence: &[Phrase], lead: &str) -> String {
    let phrase = |phrase: &Phrase| match phrase {
        Phrase::Words(words) if words.is_empty() => String::new(),
        Phrase::Words(words) => format!(r"\text{{{}}}", tex.escape_text(words)),
        Phrase::Math(node) => format!("{{{}}}", tex.format_math(node)),
    };
    match tex {
        TexDialect::Latex => format!(r"\tag*{{\small {}}}", tex.format_sentence(sentence)),
        TexDialect::Markdown => format!("{lead}{}", sentence.iter().map(phrase).collect::<String>()),
    }
}
