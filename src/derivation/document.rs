//! The document model of a derivation. Renderers lay it out and do no mathematics.

use crate::algebra::{Expr, Name};

/// The level of detail. An item appears at its own level and above.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The results alone.
    Brief,
    #[default]
    Normal,
    /// Also the steps of the Hessian, and a proof of each identity used.
    Full,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: String,
    /// The opening section, which states the model, has no number.
    pub is_numbered: bool,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub detail: Detail,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Paragraph(RichText),
    Chain(Chain),
    /// A list of statements, such as the steps that solve an equation.
    Lines(Vec<Line>),
}

/// `left = start = step = step …`, where every formula has the same value.
#[derive(Clone, Debug)]
pub struct Chain {
    pub title: String,
    pub left: Math,
    pub start: Expr,
    /// The reason why `left` equals `start`. If it is `None`, `start` is not shown.
    pub opening: Option<RichText>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The name of a rule in `rules/`, or of a rearrangement such as `collect-terms`.
    pub rule: &'static str,
    pub reason: RichText,
    pub expr: Expr,
    /// The last step of a chain is shown at every level.
    pub detail: Detail,
}

#[derive(Clone, Debug)]
pub struct Line {
    /// A label to the left, such as the name of an update rule.
    pub label: Option<&'static str>,
    pub math: Math,
    /// The reason, to the right. It may be empty.
    pub reason: RichText,
    pub detail: Detail,
}

/// Text with inline formulas.
#[derive(Clone, Debug, Default)]
pub struct RichText(pub Vec<Inline>);

#[derive(Clone, Debug)]
pub enum Inline {
    /// May contain mathematical symbols, as the descriptions in `rules/` do.
    Words(String),
    Math(Math),
}

/// A displayed formula: expressions, and the notation that combines them.
#[derive(Clone, Debug)]
pub enum Math {
    /// An expression whose per-row symbols carry the row index. A symbol of `Role::Estimate` has a hat.
    Term(Expr),
    /// An expression without the row index: the column of its values in all rows, or a name in a sentence. A
    /// sum is parenthesised where it is juxtaposed with another operand of a `Row`.
    Column(Expr),
    /// A symbol that is not an expression, such as `J` or `X`. `ell` is ℓ, and a Greek name is its letter.
    Letter(Name),
    /// Upright text, such as `diag`, `log` or the name of a distribution.
    Word(Name),
    Sign(Sign),
    /// A horizontal sequence.
    Row(Vec<Math>),
    /// `f(a, b)`.
    Applied(Box<Math>, Vec<Math>),
    /// Items with commas between, inside brackets such as `(` and `]`.
    Fenced(char, Vec<Math>, char),
    Fraction(Box<Math>, Box<Math>),
    Transpose(Box<Math>),
    Inverse(Box<Math>),
    /// ∂f/∂a, or ∂²f/∂a∂b.
    Partial(Box<Math>, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Equals,
    ApproximatelyEquals,
    Assign,
    DistributedAs,
    In,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Plus,
    /// Subtraction, or at the start of a row or after a relation, negation.
    Minus,
    Given,
    /// A comma and a wide space, between two statements on a line.
    Comma,
    Nabla,
}

impl Chain {
    pub fn get_result(&self) -> &Expr {
        self.steps.last().map_or(&self.start, |step| &step.expr)
    }

    /// The steps that appear at this level of detail.
    pub fn list_steps_at(&self, detail: Detail) -> impl Iterator<Item = &Step> {
        let last = self.steps.len().saturating_sub(1);
        self.steps
            .iter()
            .enumerate()
            .filter(move |(index, step)| step.detail <= detail || *index == last)
            .map(|(_, step)| step)
    }
}

impl Line {
    pub(super) fn new(math: Math, reason: impl Into<RichText>) -> Line {
        Line { label: None, math, reason: reason.into(), detail: Detail::Brief }
    }

    pub(super) fn with_detail(self, detail: Detail) -> Line {
        Line { detail, ..self }
    }
}

impl Section {
    pub(super) fn new(title: &str) -> Section {
        Section { title: title.into(), is_numbered: true, blocks: vec![] }
    }

    pub(super) fn add_block(&mut self, detail: Detail, content: impl Into<Content>) {
        match content.into() {
            Content::Lines(lines) if lines.is_empty() => {}
            content => self.blocks.push(Block { detail, content }),
        }
    }
}

macro_rules! from {
    ($($source:ty => $target:ty, |$value:ident| $body:expr;)*) => {$(
        impl From<$source> for $target {
            fn from($value: $source) -> $target {
                $body
            }
        }
    )*};
}

from! {
    RichText => Content, |prose| Content::Paragraph(prose);
    Chain => Content, |chain| Content::Chain(chain);
    Vec<Line> => Content, |lines| Content::Lines(lines);
    Line => Content, |line| Content::Lines(vec![line]);
    Expr => Math, |expr| Math::Term(expr);
    &Expr => Math, |expr| Math::Term(expr.clone());
    &Math => Math, |math| math.clone();
    Sign => Math, |sign| Math::Sign(sign);
    &str => RichText, |words| words.to_string().into();
    String => RichText, |words| RichText(if words.is_empty() { vec![] } else { vec![Inline::Words(words)] });
    Math => RichText, |math| RichText(vec![Inline::Math(math)]);
    &Math => RichText, |math| math.clone().into();
    Expr => RichText, |expr| Math::Term(expr).into();
    &Expr => RichText, |expr| expr.clone().into();
}

/// Concatenates text and formulas into a `RichText`.
macro_rules! prose {
    ($($subexpr:expr),* $(,)?) => {
        $crate::derivation::RichText([$($crate::derivation::RichText::from($subexpr).0),*].concat())
    };
}

/// Builds a `Math::Row`.
macro_rules! row {
    ($($subexpr:expr),* $(,)?) => {
        $crate::derivation::Math::Row(vec![$($crate::derivation::Math::from($subexpr)),*])
    };
}

pub(super) use {prose, row};
