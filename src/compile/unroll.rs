//! Unrolls sums over classes and entries, once the axis lengths are known.

use super::{CompileError, Layout};
use crate::algebra::{Expr, Head, Reduction, ReductionDomain, Role};
use crate::math::Func;

/// The maximum number of unrolled terms; beyond it the symbolic Hessian is too slow to derive.
const MAX_TERM_COUNT: usize = 200;

/// `expr` with every sum over an axis unrolled. Vectors remain only as entries with integer
/// subscripts, and in dot products of a parameter vector with a data vector.
pub(super) fn unroll_reductions(expr: &Expr, layout: Option<&Layout>) -> Result<Expr, CompileError> {
    let mut failure = None;
    let unrolled = expr.replace_subterms(&mut |part| {
        unroll_node(part, layout).unwrap_or_else(|error| {
            failure = Some(error);
            Some(part.clone())
        })
    });
    failure.map_or(Ok(unrolled), Err)
}

/// One copy of `expr` for each value of its free indices.
pub(super) fn instantiate_indices(expr: &Expr, layout: Option<&Layout>) -> Result<Vec<Expr>, CompileError> {
    let Some(index) = expr.free_indices().first().cloned() else {
        return Ok(vec![unroll_reductions(expr, layout)?]);
    };
    let axis = expr.find_axis(&index).ok_or_else(|| CompileError::Unsupported(expr.to_string()))?;
    let copies =
        list_axis_indices(&axis, layout)?.map(|k| instantiate_indices(&expr.with_index(&index, &k), layout));
    Ok(copies.collect::<Result<Vec<_>, _>>()?.concat())
}

/// Whether this is a parameter vector times a data vector.
pub(super) fn is_linear_predictor(expr: &Expr) -> bool {
    matches!(expr.parts(), (Head::Dot, [left, right]) if has_role(left, Role::Parameter) && has_role(right, Role::Data))
}

pub(super) fn has_role(expr: &Expr, role: Role) -> bool {
    expr.as_symbol().is_some_and(|symbol| symbol.role == role)
}

fn unroll_node(expr: &Expr, layout: Option<&Layout>) -> Result<Option<Expr>, CompileError> {
    let is_baseline = |symbol: &Expr| -> Result<bool, CompileError> {
        if symbol.args().is_empty() {
            return Ok(false);
        }
        let entries = layout.ok_or(CompileError::NeedsData)?.find_entries(symbol);
        Ok(entries.ok_or_else(|| CompileError::Unsupported(symbol.to_string()))?.is_empty())
    };
    Ok(match expr.parts() {
        (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), [body]) => {
            let terms = list_axis_indices(axis, layout)?
                .map(|k| unroll_reductions(&body.with_index(index, &k), layout));
            let terms = terms.collect::<Result<Vec<_>, _>>()?.into_iter();
            match reduction {
                Reduction::Sum => Some(Expr::from_terms(terms)),
                Reduction::Product => Some(Expr::from_factors(terms)),
                Reduction::Max => terms.reduce(|a, b| a.apply_binary(Func::Max, &b)),
                Reduction::Min => terms.reduce(|a, b| a.apply_binary(Func::Min, &b)),
                Reduction::Median => return Err(CompileError::Unsupported(expr.to_string())),
            }
        }
        (Head::Dot, [left, _]) if is_linear_predictor(expr) => {
            Some(if is_baseline(left)? { Expr::zero() } else { expr.clone() })
        }
        (Head::Dot, [left, right]) => {
            let axis = left.as_symbol().and_then(|symbol| symbol.axes.last());
            let axis = axis.ok_or_else(|| CompileError::Unsupported(expr.to_string()))?;
            let terms =
                list_axis_indices(axis, layout)?.map(|j| left.with_subscript(&j) * right.with_subscript(&j));
            Some(unroll_reductions(&Expr::from_terms(terms), layout)?)
        }
        _ if has_role(expr, Role::Parameter) => is_baseline(expr)?.then(Expr::zero),
        _ => None,
    })
}

fn list_axis_indices(
    axis: &str,
    layout: Option<&Layout>,
) -> Result<impl Iterator<Item = Expr> + use<>, CompileError> {
    let length = layout.ok_or(CompileError::NeedsData)?.get_axis_length(axis);
    match length.ok_or_else(|| CompileError::Unsupported(axis.to_owned()))? {
        length if length > MAX_TERM_COUNT => {
            Err(CompileError::TooManyEntries { axis: axis.to_owned(), length, limit: MAX_TERM_COUNT })
        }
        length => Ok((0..length as i64).map(Expr::from_integer)),
    }
}
