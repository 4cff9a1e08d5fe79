//! Proves convexity and concavity in all the parameters jointly, by composition rules.

use super::{Assumptions, Expr, Head, Map, Reduction};
use crate::math::Func;

/// The proved curvature of a function. A function that is both convex and concave is affine.
#[derive(Clone, Copy, PartialEq)]
struct Curvature {
    convex: bool,
    concave: bool,
}

const AFFINE: Curvature = Curvature { convex: true, concave: true };
const UNKNOWN: Curvature = Curvature { convex: false, concave: false };

/// Whether the composition rules prove `expr` concave.
pub fn is_concave(expr: &Expr, assumptions: &Assumptions) -> bool {
    use Func::*;
    let intersect = |a: Curvature, b: Curvature| Curvature {
        convex: a.convex && b.convex,
        concave: a.concave && b.concave,
    };
    let convex_if = |convex| Curvature { convex, concave: false };
    let concave_if = |concave| Curvature { convex: false, concave };
    let mut curvatures: Map<Expr, Curvature> = Map::default();
    for subexpr in expr.list_subterms() {
        let argument_curvature = subexpr.args().iter().map(|arg| curvatures[arg]).fold(AFFINE, intersect);
        let has_one_varying_argument = subexpr.args().iter().filter(|arg| arg.has_parameter()).count() == 1;
        let curvature = match subexpr.parts() {
            _ if !subexpr.has_parameter() => AFFINE,
            (Head::Symbol(_) | Head::Add | Head::Reduce(Reduction::Sum, _), _) => argument_curvature,
            (Head::Mul | Head::Dot, _) if has_one_varying_argument && argument_curvature == AFFINE => AFFINE,
            (Head::Mul, _) if has_one_varying_argument => {
                match subexpr.split_factors(Expr::has_parameter).1 {
                    scale if assumptions.is_nonnegative(&scale) => argument_curvature,
                    scale if assumptions.is_nonnegative(&-&scale) => {
                        Curvature { convex: argument_curvature.concave, concave: argument_curvature.convex }
                    }
                    _ => UNKNOWN,
                }
            }
            (Head::Pow, [_, power]) => convex_if(
                argument_curvature == AFFINE && power.as_integer().is_some_and(|k| k > 0 && k % 2 == 0),
            ),
            (Head::Call(If), [test, ..]) if !test.has_parameter() => argument_curvature,
            (Head::Call(Exp | Softplus | LogAddExp | Max), _) => convex_if(argument_curvature.convex),
            (Head::Call(Abs | Cosh | Expm1mx), _) => convex_if(argument_curvature == AFFINE),
            (Head::Call(Log), [sum]) if is_log_convex(sum, &curvatures) => convex_if(true),
            (Head::Call(Log | Log1p | LogPhi | Min), _) => concave_if(argument_curvature.concave),
            (Head::Call(Log1mexp), _) => concave_if(argument_curvature.convex),
            _ => UNKNOWN,
        };
        curvatures.insert(subexpr, curvature);
    }
    curvatures[expr].concave
}

fn is_log_convex(expr: &Expr, curvatures: &Map<Expr, Curvature>) -> bool {
    match expr.parts() {
        (Head::Add | Head::Reduce(Reduction::Sum, _), terms) => {
            terms.iter().all(|term| is_log_convex(term, curvatures))
        }
        (Head::Call(Func::Exp), [power]) => curvatures[power].convex,
        _ => expr.is_one(),
    }
}
