//! The syntax tree. Equality and hashing compare structure and ignore spans.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_rational::BigRational;

use super::diagnostic::Span;
use crate::math::Func;

#[derive(Clone, Debug)]
pub struct Identifier {
    pub text: Arc<str>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Ast {
    pub kind: AstKind,
    pub span: Span,
}

impl PartialEq for Identifier {
    fn eq(&self, other: &Identifier) -> bool {
        self.text == other.text
    }
}

impl Eq for Identifier {}

impl Hash for Identifier {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl PartialEq for Ast {
    fn eq(&self, other: &Ast) -> bool {
        self.kind == other.kind
    }
}

impl Eq for Ast {}

impl Hash for Ast {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind.hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AstKind {
    Number(BigRational),
    Name(Arc<str>),
    Text(Arc<str>),
    Call(Identifier, Vec<Argument>),
    Entry(Identifier, Vec<Ast>),
    List(Vec<Ast>),
    /// `..` or `...` in a list or a domain.
    Ellipsis,
    /// `a:b` in a list.
    Interaction(Vec<Ast>),
    /// A subtracted term is a `Negative`.
    Sum(Vec<Ast>),
    /// A divisor is a `Reciprocal`.
    Product(Vec<Ast>),
    Negative(Box<Ast>),
    Reciprocal(Box<Ast>),
    Power(Box<Ast>, Box<Ast>),
    /// A comparison, `and`, `or`, `not` or `if`.
    Operator(Func, Vec<Ast>),
    /// A column that an R formula names as a term, even if a constant has the same name.
    Column(Arc<str>),
    /// A variable of an R formula, with the label of its coefficient.
    Labelled(Arc<str>, Box<Ast>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub name: Option<Identifier>,
    pub value: Ast,
}

impl Ast {
    /// Returns this node and its descendants in breadth-first order.
    pub fn collect_nodes(&self) -> Vec<&Ast> {
        let mut nodes = vec![self];
        let mut next_index = 0;
        while let Some(&node) = nodes.get(next_index) {
            match &node.kind {
                AstKind::Call(_, args) => nodes.extend(args.iter().map(|arg| &arg.value)),
                AstKind::Entry(_, parts)
                | AstKind::List(parts)
                | AstKind::Interaction(parts)
                | AstKind::Sum(parts)
                | AstKind::Product(parts)
                | AstKind::Operator(_, parts) => nodes.extend(parts),
                AstKind::Negative(inner) | AstKind::Reciprocal(inner) | AstKind::Labelled(_, inner) => {
                    nodes.push(inner)
                }
                AstKind::Power(base, exponent) => nodes.extend([&**base, exponent]),
                AstKind::Number(_)
                | AstKind::Name(_)
                | AstKind::Column(_)
                | AstKind::Text(_)
                | AstKind::Ellipsis => {}
            }
            next_index += 1;
        }
        nodes
    }

    pub(crate) fn get_children_mut(&mut self) -> Vec<&mut Ast> {
        match &mut self.kind {
            AstKind::Call(_, arguments) => arguments.iter_mut().map(|argument| &mut argument.value).collect(),
            AstKind::Entry(_, parts)
            | AstKind::List(parts)
            | AstKind::Interaction(parts)
            | AstKind::Sum(parts)
            | AstKind::Product(parts)
            | AstKind::Operator(_, parts) => parts.iter_mut().collect(),
            AstKind::Negative(inner) | AstKind::Reciprocal(inner) | AstKind::Labelled(_, inner) => {
                vec![inner]
            }
            AstKind::Power(base, exponent) => vec![base, exponent],
            AstKind::Number(_)
            | AstKind::Name(_)
            | AstKind::Column(_)
            | AstKind::Text(_)
            | AstKind::Ellipsis => vec![],
        }
    }

    /// Returns a call of `function` with positional `arguments`, located at `span`.
    pub(crate) fn new_call(function: &str, arguments: Vec<Ast>, span: &Span) -> Ast {
        let arguments = arguments.into_iter().map(|value| Argument { name: None, value }).collect();
        let name = Identifier { text: function.into(), span: span.clone() };
        Ast { kind: AstKind::Call(name, arguments), span: span.clone() }
    }
}

/// Returns the coefficient label of the expression `text`: without backticks, and with single spaces.
pub(crate) fn format_label(text: &str) -> String {
    text.replace('`', "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The values that a name may take.
#[derive(Clone, Debug, Default)]
pub struct Domain {
    pub lower: Option<DomainBound>,
    pub upper: Option<DomainBound>,
    pub values: Vec<Ast>,
}

#[derive(Clone, Debug)]
pub struct DomainBound {
    pub value: Ast,
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Data(Declaration),
    Parameter(Declaration),
    Constant(Declaration),
    Definition(Identifier, Ast),
    Function(Identifier, Vec<Identifier>, Ast),
    /// `left ~ right`.
    Sampling(Ast, Ast),
    Likelihood {
        formula: Ast,
        is_log: bool,
    },
    Prior {
        formula: Ast,
        is_log: bool,
    },
    Weight(Ast),
    Distribution(Arc<Distribution>),
    /// `...`, which repeats the statement before it.
    Repetition {
        previous: Span,
        dots: Span,
    },
}

#[derive(Clone, Debug)]
pub struct Declaration {
    /// Each name with its axes.
    pub names: Vec<(Identifier, Vec<Identifier>)>,
    pub domain: Domain,
    /// The expression after `=` or `start`.
    pub value: Option<Ast>,
    /// The span from `=` or `start` to the end of the statement, which is empty if there is no value.
    pub initializer_span: Span,
}

/// `distribution y ~ Name(arguments) { … }`.
#[derive(Clone, Debug)]
pub struct Distribution {
    pub name: Identifier,
    pub variable: Identifier,
    pub arguments: Vec<Identifier>,
    pub description: Option<Arc<str>>,
    /// The symbols that a derivation assigns to arguments that are compound expressions.
    pub argument_symbols: Vec<Identifier>,
    /// `also sd = sqrt(variance)`: an argument in terms of one that may replace it.
    pub alternatives: Vec<(Identifier, Ast)>,
    /// The domains of the arguments and of the variable.
    pub domains: Vec<(Identifier, Domain)>,
    /// The variable or arguments that are integer-valued.
    pub integer_names: Vec<Identifier>,
    /// `z = …`: local definitions for the subsequent clauses.
    pub locals: Vec<(Identifier, Ast)>,
    pub density: Option<Ast>,
    pub cdf: Option<Ast>,
    pub sf: Option<Ast>,
    pub mean: Option<Ast>,
    pub variance: Option<Ast>,
    pub expectations: Vec<(Ast, Ast)>,
    pub span: Span,
}

impl Statement {
    /// Returns the expression of a statement that contributes to the likelihood in the model's own names.
    pub fn get_formula(&self) -> Option<&Ast> {
        match self {
            Statement::Definition(_, formula)
            | Statement::Sampling(_, formula)
            | Statement::Likelihood { formula, .. } => Some(formula),
            _ => None,
        }
    }

    /// The mutable counterpart of [`Statement::get_formula`].
    pub(crate) fn get_formula_mut(&mut self) -> Option<&mut Ast> {
        match self {
            Statement::Definition(_, formula)
            | Statement::Sampling(_, formula)
            | Statement::Likelihood { formula, .. } => Some(formula),
            _ => None,
        }
    }

    /// Returns the declared names and the expressions of a statement that `...` can repeat.
    pub(super) fn get_parts_mut(&mut self) -> (Vec<&mut Identifier>, Vec<&mut Ast>) {
        match self {
            Statement::Data(declaration)
            | Statement::Parameter(declaration)
            | Statement::Constant(declaration) => {
                let Declaration { names, domain: Domain { lower, upper, values }, value, .. } = declaration;
                let words = names.iter_mut().flat_map(|(name, axes)| std::iter::once(name).chain(axes));
                let bounds = lower.iter_mut().chain(upper).map(|bound| &mut bound.value);
                (words.collect(), bounds.chain(values).chain(value).collect())
            }
            Statement::Definition(name, formula) => (vec![name], vec![formula]),
            Statement::Sampling(left, right) => (vec![], vec![left, right]),
            Statement::Likelihood { formula, .. } | Statement::Prior { formula, .. } => {
                (vec![], vec![formula])
            }
            _ => (vec![], vec![]),
        }
    }
}
