//! Expands a formula's operators into terms, and selects the contrasts of each factor as R does.

use super::parser::TermNode;
use super::variable::{Expression, Variable, VariableType};
use crate::algebra::Set;
use crate::syntax::{AstKind, Diagnostic, Span, Token};

/// The maximum number of terms in an expanded formula.
const MAX_TERM_COUNT: usize = 5_000;

/// The maximum number of term pairs that crossing may examine, which bounds its time.
const MAX_PAIR_COUNT: usize = 1_000_000;

/// The indices of the variables in an interaction, in increasing order.
pub(super) type Term = Vec<usize>;

#[derive(Clone, Default)]
pub(super) struct Terms {
    /// The variables in order of first appearance.
    pub variables: Set<Variable>,
    /// The terms in order of increasing degree.
    pub terms: Vec<Term>,
    pub has_intercept: bool,
    pub offsets: Set<Variable>,
    /// The span of the first `.`, if there is one.
    pub dot_span: Option<Span>,
    pair_count: usize,
}

impl Terms {
    /// Expands `predictors`, with `dot_columns` for `.`, or a placeholder if that is `None`.
    pub(super) fn from_predictors(
        predictors: &TermNode,
        dot_columns: Option<&[Variable]>,
    ) -> Result<Terms, Diagnostic> {
        let mut expansion = Terms { has_intercept: true, ..Terms::default() };
        expansion.terms = expansion.expand_node(predictors, true, dot_columns)?.into_iter().collect();
        expansion.terms.sort_by_key(Vec::len);
        Ok(expansion)
    }

    pub(super) fn contains_dot(&self, term: &Term) -> bool {
        term.iter().any(|&index| self.variables[index].is_dot())
    }

    fn create_main_effect(&mut self, variable: &Variable) -> Term {
        vec![self.variables.insert_full(variable.clone()).0]
    }

    /// Returns the terms of `node`. `is_added` is false if an odd number of `-` operators apply to it.
    fn expand_node(
        &mut self,
        node: &TermNode,
        is_added: bool,
        dot_columns: Option<&[Variable]>,
    ) -> Result<Set<Term>, Diagnostic> {
        let mut terms = Set::default();
        match node {
            TermNode::Empty => {}
            TermNode::Intercept(is_present) => self.has_intercept = *is_present == is_added,
            // As in R, an offset applies once wherever it appears, even after `-`.
            TermNode::Offset(offset) => self.offsets.extend([offset.clone()]),
            TermNode::Variable(variable) => terms.extend([self.create_main_effect(variable)]),
            TermNode::Dot(span) => {
                self.dot_span.get_or_insert_with(|| span.clone());
                let placeholder = [Variable::from_dot(span)];
                terms.extend(
                    dot_columns.unwrap_or(&placeholder).iter().map(|column| self.create_main_effect(column)),
                );
            }
            TermNode::Power(base, order) => {
                let base = self.expand_node(base, is_added, dot_columns)?;
                terms = base.clone();
                for _ in 1..base.len().min(*order) {
                    terms = self.cross_terms(&base, &terms)?;
                }
            }
            TermNode::Chain(first, operations) => {
                terms = self.expand_node(first, is_added, dot_columns)?;
                for (operator, operand) in operations {
                    let right =
                        self.expand_node(operand, is_added != (*operator == Token::Minus), dot_columns)?;
                    terms = self.apply_operator(terms, *operator, right)?;
                }
            }
        }
        Ok(terms)
    }

    fn apply_operator(
        &mut self,
        mut left: Set<Term>,
        operator: Token,
        right: Set<Term>,
    ) -> Result<Set<Term>, Diagnostic> {
        let merge_terms = |terms: &Set<Term>| Set::from_iter([create_term(terms.iter().flatten())]);
        let added_terms = match operator {
            Token::Colon => return self.cross_terms(&left, &right),
            Token::In => return self.cross_terms(&left, &merge_terms(&right)),
            Token::Divide => self.cross_terms(&merge_terms(&left), &right)?,
            Token::Times => {
                let interactions = self.cross_terms(&left, &right)?;
                right.into_iter().chain(interactions).collect()
            }
            Token::Minus => {
                left.retain(|term| !right.contains(term));
                Set::default()
            }
            _ => right,
        };
        left.extend(added_terms);
        if left.len() > MAX_TERM_COUNT { Err(create_term_limit_error()) } else { Ok(left) }
    }

    fn cross_terms(&mut self, left: &Set<Term>, right: &Set<Term>) -> Result<Set<Term>, Diagnostic> {
        let mut terms = Set::default();
        for left_term in left {
            terms.extend(right.iter().map(|right_term| create_term(left_term.iter().chain(right_term))));
            self.pair_count +=
                right.iter().map(|right_term| 1 + (left_term.len() + right_term.len()) / 8).sum::<usize>();
            if terms.len() > MAX_TERM_COUNT || self.pair_count > MAX_PAIR_COUNT {
                return Err(create_term_limit_error());
            }
        }
        Ok(terms)
    }

    /// Returns each term as an item of a data vector. A factor keeps its first level unless the term
    /// without that factor is contained in an earlier term, or is the intercept.
    pub(super) fn create_vector_items(&self, is_text_column: &dyn Fn(&str) -> bool) -> Vec<Expression> {
        let mut needs_constant = !self.has_intercept;
        let mut create_part = |term_index: usize, term: &Term, variable_index: usize| {
            let variable = &self.variables[variable_index];
            let is_categorical = match variable.variable_type {
                VariableType::Factor | VariableType::Logical => true,
                VariableType::Numeric => false,
                VariableType::Inferred => variable.get_column_name().is_some_and(is_text_column),
            };
            let contains_margin = |earlier_term: &Term| {
                term.iter().all(|index| *index == variable_index || earlier_term.binary_search(index).is_ok())
            };
            let keeps_first_level = is_categorical
                && (std::mem::take(&mut needs_constant)
                    || (term.len() > 1 && !self.terms[..term_index].iter().any(contains_margin)));
            let expression = variable.to_labelled_expression();
            match variable.variable_type {
                _ if keeps_first_level => expression.wrap_in_call("onehot"),
                VariableType::Factor => expression.wrap_in_call("factor"),
                _ => expression,
            }
        };
        let create_item = |(term_index, term): (usize, &Term)| {
            let mut parts: Vec<Expression> =
                term.iter().map(|&index| create_part(term_index, term, index)).collect();
            if parts.len() == 1 {
                parts.remove(0)
            } else {
                Expression::join_parts(parts, ":", AstKind::Interaction)
            }
        };
        self.terms.iter().enumerate().map(create_item).collect()
    }
}

fn create_term<'t>(variable_indices: impl Iterator<Item = &'t usize>) -> Term {
    let mut term: Term = variable_indices.copied().collect();
    term.sort_unstable();
    term.dedup();
    term
}

fn create_term_limit_error() -> Diagnostic {
    Diagnostic::new(&(0..0), format!("the formula expands to more terms than the limit of {MAX_TERM_COUNT}"))
}
