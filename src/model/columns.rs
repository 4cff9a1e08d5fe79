//! The right side of a `data` statement, where names are columns of the file.

use super::resolver::Lowered;
use super::roots::{RootTracker, restrict_domain};
use super::{Constant, DataSource, Entries, Labelled, MAX_DEPTH, Part};
use crate::algebra::{AstReader, Expr, Map, Name, Role, expect_arguments};
use crate::math::Func;
use crate::syntax::{Ast, AstKind, Diagnostic, Identifier, find_closest_name, format_label};

pub struct Columns<'a> {
    pub source: &'a str,
    pub constants: &'a [Constant],
    pub functions: &'a super::resolver::Functions,
    pub locals: Map<Name, Expr>,
    pub step_count: usize,
    pub roots: RootTracker,
}

impl Columns<'_> {
    pub fn read_data_source(&mut self, ast: &Ast) -> Lowered<DataSource> {
        Ok(match &ast.kind {
            AstKind::List(items) if items.is_empty() => {
                return Err(Diagnostic::new(&ast.span, "a vector needs at least one entry"));
            }
            AstKind::List(items) => {
                DataSource::Vector(items.iter().map(|item| self.read_entries(item)).collect::<Lowered<_>>()?)
            }
            _ => match self.read_part(ast)? {
                Part::Value(value) => DataSource::Scalar(value.formula),
                Part::Factor { of, keep_first: false } => DataSource::Class(of),
                onehot => DataSource::Vector(vec![Entries::Product(vec![onehot])]),
            },
        })
    }

    fn read_entries(&mut self, item: &Ast) -> Lowered<Entries> {
        Ok(match &item.kind {
            AstKind::Ellipsis => Entries::Rest,
            AstKind::Number(value) if Expr::from_number(value.clone()).is_one() => Entries::Product(vec![]),
            AstKind::Interaction(parts) => {
                Entries::Product(parts.iter().map(|part| self.read_part(part)).collect::<Lowered<_>>()?)
            }
            _ => Entries::Product(vec![self.read_part(item)?]),
        })
    }

    fn read_part(&mut self, ast: &Ast) -> Lowered<Part> {
        match &ast.kind {
            AstKind::Call(name, args) if matches!(&*name.text, "factor" | "onehot") => {
                expect_arguments(name, args, 1)?;
                Ok(Part::Factor {
                    of: self.read_labelled(&args[0].value)?,
                    keep_first: &*name.text == "onehot",
                })
            }
            _ => Ok(Part::Value(self.read_labelled(ast)?)),
        }
    }

    fn read_labelled(&mut self, ast: &Ast) -> Lowered<Labelled> {
        let label = match &ast.kind {
            AstKind::Name(name) | AstKind::Column(name) | AstKind::Labelled(name, _) => name.to_string(),
            _ => format_label(&self.source[ast.span.clone()]),
        };
        Ok(Labelled { label, formula: self.read_expr(ast)? })
    }

    fn build_unknown_function_error(&self, name: &Identifier) -> Diagnostic {
        let mistake = Diagnostic::new(&name.span, format!("unknown function `{}`", name.text));
        let known = Func::ALL.iter().map(|func| func.get_name()).chain(["sqrt", "factor", "onehot"]);
        match find_closest_name(&name.text, known) {
            Some(suggestion) if *suggestion == *name.text => {
                Diagnostic::new(&name.span, format!("`{suggestion}` must stand alone"))
                    .with_help("for an interaction, write `factor(a):b`")
            }
            Some(suggestion) => mistake.with_help(format!("did you mean `{suggestion}`?")),
            None => mistake,
        }
    }
}

impl AstReader for Columns<'_> {
    fn read_other(&mut self, ast: &Ast) -> Lowered<Expr> {
        match &ast.kind {
            AstKind::Name(name) if let Some(value) = self.locals.get(name) => Ok(value.clone()),
            AstKind::Name(name) if self.source[ast.span.clone()].contains('`') => {
                Ok(Expr::new_scalar(name.clone(), Role::Column))
            }
            AstKind::Name(name) if &**name == "pi" => Ok(Expr::pi()),
            AstKind::Name(name) => {
                let constant = self.constants.iter().find(|constant| constant.name == *name);
                Ok(constant.map_or_else(
                    || Expr::new_scalar(name.clone(), Role::Column),
                    |constant| constant.symbol.clone(),
                ))
            }
            AstKind::Column(name) => Ok(Expr::new_scalar(name.clone(), Role::Column)),
            AstKind::Labelled(_, value) => self.read_expr(value),
            AstKind::Text(text) => Ok(Expr::new_scalar(text.clone(), Role::Text)),
            AstKind::Call(name, args) if let Some(index) = self.functions.get_index_of(&name.text) => {
                let function = self.functions[index].clone();
                let values = self.read_arguments(name, args, function.0.len())?;
                let locals = function.0.iter().map(|word| word.text.clone()).zip(values).collect();
                // A function sees only those before it, so none can call itself.
                let earlier = self
                    .functions
                    .iter()
                    .take(index.min(30))
                    .map(|(name, f)| (name.clone(), f.clone()))
                    .collect();
                let mut inner =
                    Columns { functions: &earlier, locals, roots: RootTracker::default(), ..*self };
                let value = inner.read_expr(&function.1);
                self.step_count = inner.step_count;
                value
            }
            AstKind::Call(name, args) if &*name.text == "level_index" => {
                match self.read_arguments(name, args, 1)?[0].as_symbol() {
                    Some(column) if column.role == Role::Column => {
                        Ok(Expr::new_scalar(column.name.clone(), Role::LevelIndex))
                    }
                    _ => Err(Diagnostic::new(&args[0].value.span, "`level_index` requires a column")),
                }
            }
            AstKind::Call(name, args) => {
                self.read_function(name, args)?.ok_or_else(|| self.build_unknown_function_error(name))
            }
            _ => Err(Diagnostic::new(&ast.span, "this has no meaning in a formula of columns")
                .with_help("put a column's name in backticks if it has odd characters")),
        }
    }

    fn validate_expr(&mut self, ast: &Ast, term: Expr) -> Lowered<Expr> {
        self.step_count += 1;
        let conditions = self.roots.get_lost_conditions(ast, &term);
        let term = restrict_domain(term, conditions);
        match self.step_count.max(term.node_count()) > super::MAX_NODE_COUNT || term.depth() > MAX_DEPTH {
            true => Err(super::resolver::build_size_error(ast)),
            false => Ok(term),
        }
    }
}
