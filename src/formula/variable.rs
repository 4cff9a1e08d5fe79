//! The variables of a formula: columns, and expressions in columns.

use std::hash::{Hash, Hasher};

use crate::syntax::{Ast, AstKind, Span, format_label, is_plain_name};

/// A syntax tree in the model language, with the text that prints it.
#[derive(Clone)]
pub(super) struct Expression {
    pub ast: Ast,
    pub text: String,
}

impl Expression {
    /// Returns `function(self)`.
    pub(super) fn wrap_in_call(self, function: &str) -> Expression {
        let span = self.ast.span.clone();
        Expression {
            ast: Ast::new_call(function, vec![self.ast], &span),
            text: format!("{function}({})", self.text),
        }
    }

    /// Joins `parts`, of which there is at least one, in a node that `create_kind` builds.
    pub(super) fn join_parts(
        parts: Vec<Expression>,
        separator: &str,
        create_kind: fn(Vec<Ast>) -> AstKind,
    ) -> Expression {
        let span = parts.first().map_or(0..0, |part| part.ast.span.clone());
        let (nodes, texts): (Vec<Ast>, Vec<String>) =
            parts.into_iter().map(|part| (part.ast, part.text)).unzip();
        Expression { ast: Ast { kind: create_kind(nodes), span }, text: texts.join(separator) }
    }
}

/// The type that the formula itself gives to a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum VariableType {
    /// A factor if it is a text column, and otherwise numeric.
    Inferred,
    /// The argument of `factor`.
    Factor,
    /// The argument of `as.numeric`.
    Numeric,
    /// A comparison, which R codes as a factor with two levels.
    Logical,
}

/// Two variables are equal if their syntax trees and types are, whatever their spacing.
#[derive(Clone)]
pub(super) struct Variable {
    /// The expression, without any enclosing `factor`.
    pub expression: Expression,
    pub variable_type: VariableType,
}

impl Variable {
    /// Returns the variable for the column `name` at `span`. The model declares `constant_names`.
    pub(super) fn from_column(name: &str, span: &Span, constant_names: &[&str]) -> Variable {
        let text = if constant_names.contains(&name) { format!("`{name}`") } else { quote_column_name(name) };
        let ast = Ast { kind: AstKind::Column(name.into()), span: span.clone() };
        Variable { expression: Expression { ast, text }, variable_type: VariableType::Inferred }
    }

    /// Returns the placeholder `..`, which represents `.` until the columns are known.
    pub(super) fn from_dot(span: &Span) -> Variable {
        let ast = Ast { kind: AstKind::Ellipsis, span: span.clone() };
        Variable { expression: Expression { ast, text: "..".into() }, variable_type: VariableType::Inferred }
    }

    pub(super) fn is_dot(&self) -> bool {
        matches!(self.expression.ast.kind, AstKind::Ellipsis)
    }

    /// Returns the column's name, if the expression is a bare column.
    pub(super) fn get_column_name(&self) -> Option<&str> {
        match &self.expression.ast.kind {
            AstKind::Column(name) => Some(name),
            _ => None,
        }
    }

    /// Returns the expression with the label that parsing its text would give it.
    pub(super) fn to_labelled_expression(&self) -> Expression {
        let Expression { ast, text } = self.expression.clone();
        if matches!(ast.kind, AstKind::Column(_) | AstKind::Ellipsis | AstKind::Number(_)) {
            return Expression { ast, text };
        }
        let span = ast.span.clone();
        Expression {
            ast: Ast { kind: AstKind::Labelled(format_label(&text).into(), ast.into()), span },
            text,
        }
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Variable) -> bool {
        self.expression.ast == other.expression.ast && self.variable_type == other.variable_type
    }
}

impl Eq for Variable {}

impl Hash for Variable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.expression.ast, self.variable_type).hash(state);
    }
}

/// Returns the column `name` as model text, in backticks where necessary.
pub(super) fn quote_column_name(name: &str) -> String {
    if is_plain_name(name) && name != "pi" { name.into() } else { format!("`{name}`") }
}
