//! `...`, which continues a numbered pattern up to the maximum value of one data name.
//!
//! It is expanded in the syntax tree, so no later stage handles it. Each generated node keeps the
//! span of the node that it copies.

use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::ast::{Ast, AstKind, Identifier, Statement};
use super::diagnostic::{Diagnostic, Span};
use super::edits::apply_text_edits;
use super::limits::MAX_SERIES_LENGTH;
use super::program::{Program, check_expanded_length};
use super::token::{Token, normalize_subscript, tokenize};

/// The `...` of a model that has a domain such as `{1, 2, 3, ...}`.
#[derive(Clone)]
pub struct Series {
    /// The data name with that domain.
    pub name: Identifier,
    /// The last value that the domain lists.
    last_value: i64,
    /// The number of values that the domain lists.
    value_count: usize,
    /// The names that the repeated statements declare, without their numeric suffixes.
    stems: Vec<String>,
    /// The model before expansion.
    pub(crate) program: Arc<Program>,
}

impl Series {
    /// Returns the series of `program`, if one of its domains ends in `...`.
    pub(crate) fn find_in(program: &Program) -> Result<Option<Series>, Diagnostic> {
        let mut open_declarations = program.statements.iter().filter_map(|statement| match statement {
            Statement::Data(data) if data.domain.values.iter().any(is_ellipsis) => Some(data),
            _ => None,
        });
        let Some(data) = open_declarations.next() else { return Ok(None) };
        let (name, values) = (&data.names[0].0, &data.domain.values);
        if let Some((other, _)) = data.names.get(1).or(open_declarations.next().map(|other| &other.names[0]))
        {
            return Err(Diagnostic::new(&other.span, "only one data name may have `...` in its domain"));
        }
        let last_value = match &values[..] {
            [listed @ .., last] if is_ellipsis(last) => find_last_consecutive_integer(listed),
            _ => None,
        };
        let last_value = last_value.ok_or_else(|| {
            Diagnostic::new(&name.span, "a domain ends in `...` only after two consecutive integers")
                .with_help("write it as in `{1, 2, 3, ...}`")
        })?;
        let mut stems = vec![];
        for pair in program.statements.windows(2) {
            if let [statement, Statement::Repetition { dots, .. }] = pair {
                stems.extend(collect_stems(statement, dots)?);
            }
        }
        let (value_count, program) = (values.len() - 1, Arc::new(program.clone()));
        Ok(Some(Series { name: name.clone(), last_value, value_count, stems, program }))
    }

    /// Returns the statements as typed, without any `...`.
    pub(crate) fn remove_ellipses(&self) -> Result<Vec<Statement>, Diagnostic> {
        Ok(self.expand_to(self.last_value as f64)?.statements)
    }

    /// Returns the model for data whose maximum is `max_value`. It may have one step fewer than typed.
    pub(crate) fn expand_to(&self, max_value: f64) -> Result<Program, Diagnostic> {
        let step_count = (max_value as i64).saturating_sub(self.last_value).max(-1);
        if step_count > MAX_SERIES_LENGTH.saturating_sub(self.value_count) as i64 {
            let message = format!(
                "`{}` goes up to {max_value}, but `...` continues a domain to at most {MAX_SERIES_LENGTH} values",
                self.name.text
            );
            return Err(Diagnostic::new(&self.name.span, message));
        }
        let mut program = Program::clone(&self.program);
        let statements = std::mem::take(&mut program.statements);
        let mut expander = SeriesExpander { stems: &self.stems, step_count, program, generated_length: 0 };
        statements.into_iter().try_for_each(|statement| expander.add_statement(statement))?;
        Ok(expander.program)
    }
}

/// Returns the stems of the names that `statement` declares, for the `...` at `ellipsis` that repeats it.
fn collect_stems(statement: &Statement, ellipsis: &Span) -> Result<Vec<String>, Diagnostic> {
    let names = match statement {
        Statement::Data(declaration)
        | Statement::Parameter(declaration)
        | Statement::Constant(declaration) => declaration.names.iter().map(|(name, _)| name).collect(),
        Statement::Definition(name, _) => vec![name],
        Statement::Sampling(..) | Statement::Prior { .. } | Statement::Likelihood { .. } => vec![],
        _ => return Err(Diagnostic::new(ellipsis, "the statement before this cannot be repeated")),
    };
    let get_stem = |name: &Identifier| {
        let stem = split_numeric_suffix(&name.text).map(|(stem, _)| stem);
        stem.ok_or_else(|| Diagnostic::new(&name.span, "a name that `...` repeats must end in a number"))
    };
    names.into_iter().map(get_stem).collect()
}

struct SeriesExpander<'s> {
    stems: &'s [String],
    /// The number of steps added to the typed pattern; -1 removes its last step.
    step_count: i64,
    program: Program,
    /// The bytes of text generated so far. Nested lists grow exponentially, so this is bounded.
    generated_length: usize,
}

impl SeriesExpander<'_> {
    fn add_statement(&mut self, mut statement: Statement) -> Result<(), Diagnostic> {
        if let Statement::Repetition { previous, dots } = &statement
            && let Some(template) = self.program.statements.pop()
        {
            let mut texts = vec![];
            for increment in 0..=self.step_count {
                let mut copy = template.clone();
                self.renumber_statement(&mut copy, increment);
                self.program.statements.push(copy);
                texts.push(self.render_copy(previous, increment)?);
            }
            self.program.edits.replace_span(previous.start..dots.end, texts.join("\n"));
            return Ok(());
        }
        if let Statement::Data(declaration) = &mut statement {
            self.expand_items(&mut declaration.domain.values)?;
        } else if let Some(formula) = statement.get_formula_mut() {
            self.expand_lists(formula)?;
        }
        self.program.statements.push(statement);
        Ok(())
    }

    fn expand_lists(&mut self, ast: &mut Ast) -> Result<(), Diagnostic> {
        ast.get_children_mut().into_iter().try_for_each(|child| self.expand_lists(child))?;
        match &mut ast.kind {
            AstKind::List(items) => self.expand_items(items),
            _ => Ok(()),
        }
    }

    /// Repeats the item before the `...` in `items`, and renumbers the items after it.
    fn expand_items(&mut self, items: &mut Vec<Ast>) -> Result<(), Diagnostic> {
        let Some(ellipsis_index) = items.iter().position(is_ellipsis) else { return Ok(()) };
        if ellipsis_index < 2 || items[ellipsis_index + 1..].iter().any(is_ellipsis) {
            let message = "a list may have one `...`, after at least two items";
            return Err(Diagnostic::new(&items[ellipsis_index].span, message));
        }
        let replaced_span = items[ellipsis_index - 2].span.end..items[items.len() - 1].span.end;
        let last_integer = find_last_consecutive_integer(&items[..ellipsis_index]);
        let removed_items = items.split_off(ellipsis_index - 1);
        let repeats = (0..=self.step_count).map(|increment| (&removed_items[0], increment, last_integer));
        let step_count = self.step_count;
        let trailing_items = removed_items[2..].iter().map(|item| (item, step_count, None));
        let mut replacement = String::new();
        for (template, increment, integer) in repeats.chain(trailing_items) {
            let mut item = template.clone();
            replacement += ", ";
            if let Some(integer) = integer {
                item.kind = AstKind::Number(BigInt::from(integer + increment).into());
                replacement += &(integer + increment).to_string();
            } else {
                self.renumber_expression(&mut item, increment);
                replacement += &self.render_copy(&item.span, increment)?;
            }
            items.push(item);
        }
        self.program.edits.replace_span(replaced_span, replacement);
        Ok(())
    }

    fn renumber_statement(&self, statement: &mut Statement, increment: i64) {
        let (words, expressions) = statement.get_parts_mut();
        words.into_iter().for_each(|word| self.renumber_name(&mut word.text, &word.span, increment));
        expressions.into_iter().for_each(|ast| self.renumber_expression(ast, increment));
    }

    fn renumber_expression(&self, ast: &mut Ast, increment: i64) {
        match &mut ast.kind {
            AstKind::Name(name) => self.renumber_name(name, &ast.span, increment),
            AstKind::Call(word, _) | AstKind::Entry(word, _) => {
                self.renumber_name(&mut word.text, &word.span, increment)
            }
            _ => {}
        }
        ast.get_children_mut().into_iter().for_each(|child| self.renumber_expression(child, increment));
    }

    /// A name in backticks is literal, and is not renumbered.
    fn renumber_name(&self, name: &mut Arc<str>, span: &Span, increment: i64) {
        if !self.program.input[span.clone()].contains('`')
            && let Some(renumbered) = self.increment_suffix(name, increment)
        {
            *name = renumbered.into();
        }
    }

    /// Adds `increment` to the numeric suffix of `name`, if a repeated statement declares its stem.
    fn increment_suffix(&self, name: &str, increment: i64) -> Option<String> {
        let (stem, suffix) = split_numeric_suffix(name).filter(|(stem, _)| self.stems.contains(stem))?;
        Some(format!("{stem}{}", (suffix + increment).max(0)))
    }

    /// Returns the text of `span` with its names renumbered by `increment`.
    fn render_copy(&mut self, span: &Span, increment: i64) -> Result<String, Diagnostic> {
        let text = self.program.render_span(span);
        self.generated_length += text.len();
        check_expanded_length(self.generated_length, span)?;
        let names =
            tokenize(&text).unwrap_or_default().into_iter().filter(|(token, _)| *token == Token::Name);
        let edits = names
            .filter_map(|(_, span)| Some((span.clone(), self.increment_suffix(&text[span], increment)?)));
        Ok(apply_text_edits(&text, edits.collect()))
    }
}

fn is_ellipsis(ast: &Ast) -> bool {
    matches!(ast.kind, AstKind::Ellipsis)
}

/// Returns the last of `items`, if the last two are consecutive integers.
fn find_last_consecutive_integer(items: &[Ast]) -> Option<i64> {
    let [.., previous, last] = items else { return None };
    to_integer(last).filter(|last| to_integer(previous) == Some(last - 1))
}

fn to_integer(ast: &Ast) -> Option<i64> {
    match &ast.kind {
        AstKind::Number(number) if number.is_integer() => number.to_u32().map(i64::from),
        _ => None,
    }
}

/// Splits a name such as `c2` into its stem and its numeric suffix.
fn split_numeric_suffix(name: &str) -> Option<(String, i64)> {
    let name: String = name.chars().map(normalize_subscript).collect();
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    Some((stem.into(), name[stem.len()..].parse::<u32>().ok()?.into()))
}
