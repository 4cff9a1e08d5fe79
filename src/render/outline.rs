//! The format-independent outline of a derivation at one level of detail.

use super::node::{Node, Separator};
use super::notation::Notation;
use crate::derivation::{Chain, Content, Derivation, Detail, Inline, RichText};

pub struct OutlineSection {
    /// Includes the section number, if there is one.
    pub title: String,
    pub items: Vec<Item>,
}

pub enum Item {
    Paragraph(Sentence),
    Display(Vec<Statement>),
}

/// One displayed line. The lines of a display are aligned between `left` and `right`.
pub struct Statement {
    pub label: Option<&'static str>,
    pub left: Node,
    pub right: Node,
    pub reason: Sentence,
    pub rule: Option<&'static str>,
}

pub type Sentence = Vec<Phrase>;

#[derive(Clone)]
pub enum Phrase {
    Words(String),
    Math(Node),
}

pub fn build_outline(derivation: &Derivation, detail: Detail) -> Vec<OutlineSection> {
    let notation = derivation.build_notation();
    let mut parts = Vec::new();
    let mut number = 0;
    for section in &derivation.sections {
        let blocks = section.blocks.iter().filter(|block| block.detail <= detail);
        let items = blocks.map(|block| notation.build_item(&block.content, detail));
        let items: Vec<Item> =
            items.filter(|item| !matches!(item, Item::Display(lines) if lines.is_empty())).collect();
        if !items.is_empty() {
            number += usize::from(section.is_numbered);
            let title = if section.is_numbered {
                format!("{number}. {}", section.title)
            } else {
                section.title.clone()
            };
            parts.push(OutlineSection { title, items });
        }
    }
    parts
}

impl Notation {
    pub(super) fn build_sentence(&self, prose: &RichText) -> Sentence {
        let phrase = |inline: &Inline| match inline {
            Inline::Words(words) => Phrase::Words(self.adapt_description(words)),
            Inline::Math(math) => Phrase::Math(self.convert_math(math).to_inline()),
        };
        prose.0.iter().map(phrase).collect()
    }

    fn build_item(&self, content: &Content, detail: Detail) -> Item {
        match content {
            Content::Paragraph(prose) => Item::Paragraph(self.build_sentence(prose)),
            Content::Chain(chain) => Item::Display(self.build_chain_statements(chain, detail)),
            Content::Lines(lines) => {
                let statements = lines.iter().filter(|line| line.detail <= detail).map(|line| Statement {
                    label: line.label,
                    left: Node::EMPTY,
                    right: self.convert_math(&line.math),
                    reason: self.build_sentence(&line.reason),
                    rule: None,
                });
                Item::Display(statements.collect())
            }
        }
    }

    fn build_chain_statements(&self, chain: &Chain, detail: Detail) -> Vec<Statement> {
        let build_equality = |expr, reason: Option<&RichText>, rule| Statement {
            label: None,
            left: Node::EMPTY,
            right: Node::from_items([Separator::Relation('=').into(), self.convert_term(expr)]),
            reason: reason.map(|prose| self.build_sentence(prose)).unwrap_or_default(),
            rule,
        };
        let mut statements = Vec::new();
        if chain.steps.is_empty() || chain.opening.is_some() && detail > Detail::Brief {
            statements.push(build_equality(&chain.start, chain.opening.as_ref(), None));
        }
        // The reason for a step is omitted where the previous step is not shown.
        let shows_steps = detail > Detail::Brief;
        for step in chain.list_steps_at(detail) {
            statements.push(build_equality(&step.expr, shows_steps.then_some(&step.reason), Some(step.rule)));
        }
        statements[0].left = self.convert_math(&chain.left);
        statements
    }
}

/// Wraps `sentence` to lines of at most `width`. Lines break at spaces, and inside a formula only if it is
/// too wide.
pub fn wrap_sentence(
    sentence: &[Phrase],
    width: f32,
    measure_text: &dyn Fn(&str) -> f32,
    measure_node: &dyn Fn(&Node) -> f32,
) -> Vec<Sentence> {
    let layout = super::line_breaking::LineLayout {
        measure: measure_node,
        width: width * 0.9,
        indent: 0.0,
        max_stacked_width: 0.0,
        is_reflowable: true,
    };
    // Each run contains phrases with no space between them.
    let mut runs: Vec<Sentence> = vec![vec![]];
    for phrase in sentence {
        let segments: Vec<Phrase> = match phrase {
            Phrase::Words(text) => text.split(' ').map(|word| Phrase::Words(word.into())).collect(),
            Phrase::Math(node) => layout.break_lines(node).into_iter().map(Phrase::Math).collect(),
        };
        let mut segments = segments.into_iter();
        runs.last_mut().into_iter().zip(segments.next()).for_each(|(run, first)| run.push(first));
        runs.extend(segments.map(|segment| vec![segment]));
    }
    let measure = |phrase: &Phrase| match phrase {
        Phrase::Words(text) => measure_text(text),
        Phrase::Math(node) => measure_node(node),
    };
    let (mut lines, mut used_width): (Vec<Sentence>, f32) = (vec![], 0.0);
    for run in runs {
        let length: f32 = run.iter().map(measure).sum();
        match lines.last_mut() {
            Some(line) if used_width + measure_text(" ") + length <= width => {
                for phrase in std::iter::once(Phrase::Words(" ".into())).chain(run) {
                    match (line.last_mut(), phrase) {
                        (Some(Phrase::Words(text)), Phrase::Words(suffix)) => *text += &suffix,
                        (_, phrase) => line.push(phrase),
                    }
                }
                used_width += measure_text(" ") + length;
            }
            _ if length == 0.0 => {}
            _ => {
                lines.push(run);
                used_width = length;
            }
        }
    }
    lines
}
