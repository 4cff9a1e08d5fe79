//! The degree of a formula in a set of symbols, from its structure.

use crate::algebra::{Expr, Head, Map, Reduction};
use crate::math::Func;

/// An upper bound on the total degree of `formula` in the symbols that pass `is_variable`, or `None`
/// if it is not written as a polynomial in them.
pub(crate) fn compute_degree(formula: &Expr, is_variable: &dyn Fn(&Expr) -> bool) -> Option<u64> {
    let mut degrees: Map<Expr, Option<u64>> = Map::default();
    for part in formula.list_subterms() {
        let mut operands = part.args().iter().map(|operand| degrees[operand]);
        let degree = match part.parts() {
            (Head::Symbol(_), _) => Some(u64::from(is_variable(&part))),
            (Head::Mul | Head::Dot, _) => operands.try_fold(0, |sum, degree| degree?.checked_add(sum)),
            (Head::Add | Head::Definition(_) | Head::Reduce(Reduction::Sum, _), _) => {
                operands.try_fold(0, |max, degree| Some(degree?.max(max)))
            }
            (Head::Call(Func::If), [test, then, otherwise]) if degrees[test] == Some(0) => {
                degrees[then].zip(degrees[otherwise]).map(|(then, otherwise)| then.max(otherwise))
            }
            (Head::Pow, [base, exponent]) if let Some(exponent @ 1..) = exponent.as_integer() => {
                degrees[base].and_then(|degree| degree.checked_mul(exponent.unsigned_abs()))
            }
            _ => operands.all(|degree| degree == Some(0)).then_some(0),
        };
        degrees.insert(part, degree);
    }
    degrees[formula]
}
