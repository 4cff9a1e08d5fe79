//! The calls of `pdf`, `cdf` and `sf` in the source of a model. Lowering inlines them, so they are
//! found in the syntax tree.

use crate::algebra::Expr;
use crate::model::Model;
use crate::syntax::{Ast, AstKind, Span, Statement, parse_statements};

pub(super) struct DistributionCall<'m> {
    /// The span of the whole call.
    pub span: Span,
    /// True for `pdf`.
    pub is_density: bool,
    /// The source text of the first argument.
    pub distribution: &'m str,
    /// The second argument, with its definitions inlined.
    pub point: Expr,
}

pub(super) fn find_distribution_calls(model: &Model) -> Vec<DistributionCall<'_>> {
    if model.is_one_draw {
        return vec![];
    }
    let source = model.source();
    let read_call = |ast: &Ast| match &ast.kind {
        AstKind::Call(function, arguments) if matches!(&*function.text, "pdf" | "cdf" | "sf") => {
            let [distribution, point] = &arguments[..] else { return None };
            Some(DistributionCall {
                span: ast.span.clone(),
                is_density: &*function.text == "pdf",
                distribution: &source[distribution.value.span.clone()],
                point: model.parse_formula(&source[point.value.span.clone()]).ok()?.inline_definitions(),
            })
        }
        _ => None,
    };
    let statements = parse_statements(source).unwrap_or_default();
    statements
        .iter()
        .filter_map(Statement::get_formula)
        .flat_map(Ast::collect_nodes)
        .filter_map(read_call)
        .collect()
}
