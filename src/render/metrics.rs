//! Estimates the typeset width of notation, in points at a 10-point size. The values are those of Computer
//! Modern rounded up, so that the estimate is an upper bound.

use super::node::{Node, Separator};
use super::signs;

/// The width of a 7-point script relative to 10-point text.
const SCRIPT_SCALE: f32 = 0.82;

pub fn measure_text(text: &str) -> f32 {
    let measure_character = |c: char| match c {
        'i' | 'j' | 'l' | 'f' | ' ' | ',' | '.' | ';' | ':' | '\'' | '-' => 3.4,
        'r' | 's' | 't' | '(' | ')' => 4.0,
        'm' | 'w' | '%' | '&' | '#' | '=' | '+' | '<' | '>' => 8.4,
        'M' | 'W' => 10.3,
        _ if c.is_ascii_uppercase() => 7.8,
        _ if c.is_ascii() => 5.3,
        _ if signs::to_tex(c).is_some() || super::tex::is_in_text_font(c) => 7.8,
        // Written as its code point.
        _ => 42.0,
    };
    text.chars().map(measure_character).sum()
}

pub fn measure_node(node: &Node) -> f32 {
    let measure_bracket = |is_tall: bool| if is_tall { 9.6 } else { 4.2 };
    let measure_widest = |nodes: &mut dyn Iterator<Item = &Node>| nodes.map(measure_node).fold(0.0, f32::max);
    match node {
        Node::Name(name) if name.chars().count() == 1 && !name.is_ascii() && measure_text(name) < 8.0 => 6.6,
        Node::Name(name) => measure_text(name) * 1.05 + 0.8,
        Node::Word(text) | Node::Number(text) => measure_text(text),
        Node::Symbol('−' | '∇' | '⊤') => 8.4,
        Node::Symbol(_) => 5.8,
        Node::LargeOperator(_) => 16.2,
        Node::Separator(separator) => match separator {
            Separator::Statement => 14.5,
            Separator::List(_) => 4.5,
            Separator::Space => 3.4,
            Separator::Relation(_) => 14.0,
            Separator::Term(_) | Separator::Dot => 12.3,
            Separator::Juxtaposition => 0.0,
            Separator::ThinSpace | Separator::Apply => 1.7,
            Separator::Slash => 5.0,
        },
        Node::Row(items) => items.iter().map(measure_node).sum(),
        Node::Fenced(_, inner, _) => measure_node(inner) + 2.0 * measure_bracket(inner.is_tall()),
        Node::Bracket { is_tall, .. } => measure_bracket(*is_tall),
        Node::Fraction(upper, lower) => measure_node(upper).max(measure_node(lower)) + 2.4,
        Node::Binomial(upper, lower) => measure_node(upper).max(measure_node(lower)) + 15.0,
        Node::Root(inner) => measure_node(inner) + 10.6,
        Node::Hat(inner) => measure_node(inner),
        Node::Script { base, .. } if matches!(**base, Node::LargeOperator(_)) => measure_node(base),
        Node::Script { base, lower, upper } => {
            measure_node(base)
                + SCRIPT_SCALE * measure_widest(&mut lower.iter().chain(upper).map(|script| &**script))
                + 0.5
        }
        Node::Cases(cases) => {
            measure_widest(&mut cases.iter().map(|case| &case.0))
                + measure_widest(&mut cases.iter().map(|case| &case.1))
                + 23.0
        }
    }
}
