//! Renders notation as MathML, and derivations as self-contained HTML.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::line_breaking::LineLayout;
use super::metrics;
use super::node::{Node, Separator};
use super::notation::Notation;
use super::outline::{Item, OutlineSection, Phrase, Statement};
use crate::algebra::Phase;

/// Browsers do not break MathML, so a formula is split into segments that fit a phone screen and reflow on a
/// wider one. Widths are in the points of `metrics`.
const SEGMENT_LAYOUT: LineLayout = LineLayout {
    measure: &metrics::measure_node,
    width: 175.0,
    indent: 0.0,
    max_stacked_width: 380.0,
    is_reflowable: true,
};

/// Returns a complete HTML document around `body`, with `css` after the common styles.
pub fn render_document(title: &str, css: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(css)) }
            }
            body { main { (body) } }
        }
    };
    page.into_string() + "\n"
}

pub fn render_sections(parts: &[OutlineSection]) -> Markup {
    html! {
        @for part in parts {
            section.derivation {
                h3 { (part.title) }
                @for item in &part.items {
                    @match item {
                        Item::Paragraph(words) => p { (render_sentence(words)) },
                        Item::Display(statements) => div.display { @for line in statements { (render_statement(line)) } },
                    }
                }
            }
        }
    }
}

fn render_statement(line: &Statement) -> Markup {
    html! {
        div.left {
            @if let Some(label) = line.label { span.label { (label) } }
            @if line.left != Node::EMPTY { (render_formula(&line.left)) }
        }
        div.step {
            div.right { (render_formula(&line.right)) }
            @if !line.reason.is_empty() {
                @if let Some(name) = line.rule {
                    details.reason { summary { (render_sentence(&line.reason)) } (render_rule(name)) }
                } @else {
                    div.reason { (render_sentence(&line.reason)) }
                }
            }
        }
    }
}

/// Renders the expandable details of a step: its rule from `rules/`.
fn render_rule(name: &str) -> Markup {
    let notation = Notation::new("i", []);
    html! {
        div.rule {
            code { (name) }
            @if let Some(rule) = Phase::ALL.iter().flat_map(|phase| phase.list_rules()).find(|rule| rule.name == name) {
                @for form in &rule.forms {
                    div {
                        (render_formula(&notation.convert_term(&form.left).join_with(Separator::Relation('='), notation.convert_term(&form.right))))
                        @if let Some((_, conditions)) = form.text.split_once(" where ") { " where " code { (conditions) } }
                    }
                }
            } @else {
                " follows from the lines above by ordinary algebra."
            }
        }
    }
}

fn render_sentence(sentence: &[Phrase]) -> Markup {
    html! {
        @for phrase in sentence {
            @match phrase {
                Phrase::Words(words) => (words),
                Phrase::Math(node) => @for segment in SEGMENT_LAYOUT.break_lines(node) { math { (render_element(&segment)) } wbr; },
            }
        }
    }
}

pub fn render_formula(node: &Node) -> Markup {
    html! { @for segment in SEGMENT_LAYOUT.break_lines(node) { math displaystyle="true" { (render_element(&segment)) } wbr; } }
}

fn render_element(node: &Node) -> Markup {
    let render_space = |width: &str| html! { mspace width=(width) {} };
    let render_unspaced = |sign: char| html! { mo lspace="0" rspace="0" stretchy="false" { (sign) } };
    match node {
        Node::Name(name) if name.chars().count() > 1 => html! { mi.long { (name) } },
        Node::Name(name) if name.starts_with(|c| ('Α'..='Ω').contains(&c)) => {
            html! { mi mathvariant="normal" { (name) } }
        }
        Node::Name(name) => html! { mi { (name) } },
        Node::Word(word) => html! { mtext { (word) } },
        Node::Number(digits) => html! { mn { (digits) } },
        Node::LargeOperator(sign) => html! { mo lspace="0" rspace="0" { (sign) } },
        Node::Symbol(sign) | Node::Bracket { sign, is_tall: false, .. } => render_unspaced(*sign),
        Node::Bracket { sign, .. } => {
            html! { mrow { mo stretchy="true" symmetric="true" lspace="0" rspace="0" { (sign) } mspace height="1.4em" depth="0.9em" {} } }
        }
        Node::Separator(separator) => match separator {
            Separator::Statement => html! { (render_unspaced(',')) (render_space("1em")) },
            Separator::List(sign) => html! { (render_unspaced(*sign)) (render_space("0.2em")) },
            Separator::Space => render_space("0.33em"),
            Separator::Relation(sign) => {
                html! { mo lspace="0.28em" rspace="0.28em" stretchy="false" { (sign) } }
            }
            Separator::Term(sign) => html! { mo lspace="0.22em" rspace="0.22em" { (sign) } },
            Separator::Juxtaposition => html! {},
            Separator::ThinSpace | Separator::Apply => render_space("0.17em"),
            Separator::Dot => html! { mo lspace="0.15em" rspace="0.15em" { "·" } },
            Separator::Slash => render_unspaced('/'),
        },
        Node::Row(items) => html! { mrow { @for item in items { (render_element(item)) } } },
        Node::Fenced(open, inner, close) if inner.is_tall() => {
            html! { mrow { mo { (open) } (render_element(inner)) mo { (close) } } }
        }
        Node::Fenced(open, inner, close) => {
            html! { mrow { (render_unspaced(*open)) (render_element(inner)) (render_unspaced(*close)) } }
        }
        Node::Fraction(upper, lower) => html! { mfrac { (render_element(upper)) (render_element(lower)) } },
        Node::Binomial(upper, lower) => {
            html! { mrow { mo { "(" } mfrac linethickness="0" { (render_element(upper)) (render_element(lower)) } mo { ")" } } }
        }
        Node::Root(inner) => html! { msqrt { (render_element(inner)) } },
        Node::Hat(inner) => {
            html! { mover accent="true" { (render_element(inner)) mo stretchy="false" { "ˆ" } } }
        }
        Node::Script { base, lower, upper } => match (lower, upper) {
            (Some(lower), Some(upper)) => {
                html! { msubsup { (render_element(base)) (render_element(lower)) (render_element(upper)) } }
            }
            (Some(lower), None) if matches!(**base, Node::LargeOperator(_)) => {
                html! { munder { (render_element(base)) (render_element(lower)) } }
            }
            (Some(lower), None) => html! { msub { (render_element(base)) (render_element(lower)) } },
            (None, upper) => {
                html! { msup { (render_element(base)) @if let Some(upper) = upper { (render_element(upper)) } } }
            }
        },
        Node::Cases(cases) => html! {
            mrow { mo { "{" } mtable.cases displaystyle="true" {
                @for (value, condition) in cases { mtr { mtd { (render_element(value)) } mtd { (render_element(condition)) } } }
            } }
        },
    }
}
