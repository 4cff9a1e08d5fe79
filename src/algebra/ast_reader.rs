//! Converts a syntax tree to an expression, for the operators and functions that rules and models share.

use super::Expr;
use crate::math::Func;
use crate::syntax::{Argument, Ast, AstKind, Diagnostic, Identifier};

/// Resolves the nodes of a syntax tree that are not built-in operators.
pub trait AstReader {
    /// Converts a name, a subscript, a string, a list or a call.
    fn read_other(&mut self, ast: &Ast) -> Result<Expr, Diagnostic>;

    /// Validates or transforms each converted expression.
    fn validate_expr(&mut self, _: &Ast, term: Expr) -> Result<Expr, Diagnostic> {
        Ok(term)
    }

    fn read_expr(&mut self, ast: &Ast) -> Result<Expr, Diagnostic> {
        let term = match &ast.kind {
            AstKind::Number(value) => Expr::from_number(value.clone()),
            AstKind::Sum(terms) => Expr::from_terms(self.read_all(terms)?),
            AstKind::Product(factors) => Expr::from_factors(self.read_all(factors)?),
            AstKind::Negative(inner) => Expr::from_integer(-1) * self.read_expr(inner)?,
            AstKind::Reciprocal(inner) => self.read_expr(inner)?.recip(),
            AstKind::Power(base, exponent) => self.read_expr(base)?.pow(&self.read_expr(exponent)?),
            AstKind::Operator(Func::If, parts) => Expr::new_call(
                Func::If,
                vec![self.read_expr(&parts[0])?, self.read_branch(&parts[1])?, self.read_branch(&parts[2])?],
            ),
            AstKind::Operator(func, operands) => Expr::new_call(*func, self.read_all(operands)?),
            _ => self.read_other(ast)?,
        };
        self.validate_expr(ast, term)
    }

    /// Converts a branch of an `if`.
    fn read_branch(&mut self, ast: &Ast) -> Result<Expr, Diagnostic> {
        self.read_expr(ast)
    }

    fn read_all(&mut self, parts: &[Ast]) -> Result<Vec<Expr>, Diagnostic> {
        parts.iter().map(|subexpr| self.read_expr(subexpr)).collect()
    }

    /// Converts exactly `count` positional arguments.
    fn read_arguments(
        &mut self,
        name: &Identifier,
        args: &[Argument],
        count: usize,
    ) -> Result<Vec<Expr>, Diagnostic> {
        expect_arguments(name, args, count)?;
        args.iter().map(|arg| self.read_expr(&arg.value)).collect()
    }

    /// Converts a call of a built-in scalar function. Returns `None` if `name` is not one.
    fn read_function(&mut self, name: &Identifier, args: &[Argument]) -> Result<Option<Expr>, Diagnostic> {
        let func = match &*name.text {
            "sqrt" => return Ok(Some(self.read_arguments(name, args, 1)?[0].pow(&Expr::from_ratio(1, 2)))),
            "ln" => Func::Log,
            other => match Func::from_name(other) {
                Some(func) => func,
                None => return Ok(None),
            },
        };
        let is_variadic = matches!(func, Func::Min | Func::Max) && args.len() > 2;
        let values =
            self.read_arguments(name, args, if is_variadic { args.len() } else { func.get_arity() })?;
        Ok(match is_variadic {
            true => values.into_iter().reduce(|a, b| a.apply_binary(func, &b)),
            false => Some(Expr::new_call(func, values)),
        })
    }
}

pub fn expect_arguments(name: &Identifier, args: &[Argument], count: usize) -> Result<(), Diagnostic> {
    if let Some(argument_name) = args.iter().find_map(|arg| arg.name.as_ref()) {
        let message = format!("`{}` takes its arguments by position", name.text);
        return Err(Diagnostic::new(&argument_name.span, message)
            .with_help(format!("remove `{} =`", argument_name.text)));
    }
    if args.len() == count {
        return Ok(());
    }
    let plural = if count == 1 { "" } else { "s" };
    let message = format!("`{}` takes {count} argument{plural}, not {}", name.text, args.len());
    let help = if args.len() > count { "remove the extra argument" } else { "add the missing argument" };
    Err(Diagnostic::new(&name.span, message).with_help(help))
}
