//! Structural properties of an expression as a function of the parameters.

use super::unroll::has_role;
use crate::algebra::{Expr, Head, Map, Reduction, Role, compute_derivative};
use crate::math::Func;
use crate::model::Model;

/// The degree of each subterm as a polynomial in the symbols that pass `is_variable`, or `None`
/// where it is not one.
pub(super) fn compute_degrees(expr: &Expr, is_variable: &dyn Fn(&Expr) -> bool) -> Map<Expr, Option<u32>> {
    let mut degrees: Map<Expr, Option<u32>> = Map::default();
    for part in expr.list_subterms() {
        let mut argument_degrees = part.args().iter().map(|arg| degrees[arg]);
        let degree = match part.parts() {
            (Head::Symbol(_), _) => Some(u32::from(is_variable(&part))),
            (Head::Add | Head::Reduce(Reduction::Sum, _), _) => {
                argument_degrees.try_fold(0, |maximum: u32, d| Some(maximum.max(d?)))
            }
            (Head::Mul | Head::Dot, _) => argument_degrees.try_fold(0, |total: u32, d| total.checked_add(d?)),
            _ if argument_degrees.all(|d| d == Some(0)) => Some(0),
            (Head::Pow, [base, power]) => {
                power.as_integer().and_then(|k| degrees[base]?.checked_mul(u32::try_from(k).ok()?))
            }
            (Head::Call(Func::If), [condition, then_branch, else_branch])
                if degrees[condition] == Some(0) =>
            {
                degrees[then_branch].zip(degrees[else_branch]).map(|(a, b)| a.max(b))
            }
            _ => None,
        };
        degrees.insert(part, degree);
    }
    degrees
}

pub(super) fn is_quadratic(expr: &Expr, is_variable: &dyn Fn(&Expr) -> bool) -> bool {
    compute_degrees(expr, is_variable)[expr].is_some_and(|degree| degree <= 2)
}

/// A possible kink: near `argument` = 0 the formula is a smooth function plus `slope`·|`argument`|.
pub(super) struct Kink {
    pub argument: Expr,
    pub slope: Expr,
}

impl Kink {
    /// A kink where |u| = c is one where u = c and another where u = −c, provided that c > 0.
    fn split_absolute_value(self) -> Vec<Kink> {
        let (fitted, rest) = self.argument.split_terms(Expr::has_parameter);
        let (coefficient, magnitude) = fitted.split_coefficient();
        let (Head::Call(Func::Abs), [u]) = magnitude.parts() else { return vec![self] };
        let slope = self.slope
            * (&rest * &Expr::from_number(coefficient.recip())).apply_binary(Func::Less, &Expr::zero());
        let build_kink = |multiplier| Kink {
            argument: u.scale_terms(&Expr::from_number(multiplier)) + rest.clone(),
            slope: slope.clone(),
        };
        vec![build_kink(-&coefficient), build_kink(coefficient)]
    }
}

/// Whether `expr` has no function that can cause a kink or a discontinuity in the parameters.
pub(super) fn is_smooth(expr: &Expr) -> bool {
    use Func::*;
    !expr.any_subterm(&|part| {
        part.has_parameter() && matches!(part.head(), Head::Call(Abs | Max | Min | Sign | Less | LessEqual))
    })
}

/// The kinks that `abs`, `min`, `max`, `sign` and comparisons cause in `expr`.
pub(super) fn find_kinks(expr: &Expr) -> Vec<Kink> {
    let mut slopes: Map<Expr, Expr> = Map::default();
    for part in expr.list_subterms().iter().filter(|part| part.has_parameter()) {
        let half = Expr::from_ratio(1, 2);
        let (argument, slope) = match part.parts() {
            (Head::Call(Func::Abs), [u]) => (u.clone(), differentiate_by_subterm(expr, part, &Expr::zero())),
            (Head::Call(Func::Max), [a, b]) => (a - b, half * differentiate_by_subterm(expr, part, part)),
            (Head::Call(Func::Min), [a, b]) => (a - b, -half * differentiate_by_subterm(expr, part, part)),
            (Head::Call(Func::Sign), [u]) => (u.clone(), compute_slope_jump(expr, part, u, -1, 1)),
            (Head::Call(Func::Less | Func::LessEqual), [a, b]) => {
                (a - b, compute_slope_jump(expr, part, &(a - b), 1, 0))
            }
            _ => continue,
        };
        for Kink { argument, slope } in (Kink { argument, slope }).split_absolute_value() {
            let mirrored = argument.scale_terms(&Expr::from_integer(-1));
            let total = slopes
                .entry(if slopes.contains_key(&mirrored) { mirrored } else { argument })
                .or_insert_with(Expr::zero);
            *total = &*total + &slope;
        }
    }
    let kinks = slopes.into_iter().filter(|(argument, slope)| argument.has_parameter() && !slope.is_zero());
    kinks.map(|(argument, slope)| Kink { argument, slope }).collect()
}

/// The scalar parameters that `row` compares with data or numbers, each with its thresholds and whether it
/// appears nowhere else.
pub(super) fn find_change_points(row: &Expr, model: &Model) -> Vec<(Expr, Vec<Expr>, bool)> {
    let match_comparison = |condition: &Expr| {
        let (Head::Call(Func::Less | Func::LessEqual), [a, b]) = condition.parts() else { return None };
        let (fitted, observed) =
            (a + b.scale_terms(&Expr::from_integer(-1))).split_terms(Expr::has_parameter);
        let (coefficient, parameter) = fitted.split_coefficient();
        (has_role(&parameter, Role::Parameter) && parameter.args().is_empty())
            .then(|| (parameter, observed * Expr::from_number(-coefficient.recip())))
    };
    let mut thresholds_by_parameter: Map<Expr, Vec<Expr>> = Map::default();
    let rest = row.replace_subterms(&mut |part| {
        let (parameter, threshold) = match_comparison(part)?;
        thresholds_by_parameter.entry(parameter).or_default().push(threshold);
        Some(Expr::new_scalar(
            format!("#test{}", thresholds_by_parameter.values().map(Vec::len).sum::<usize>()),
            Role::Data,
        ))
    });
    // A constraint that has the parameter only in comparisons does not limit it within an interval.
    let remove_comparisons = |expr: Expr| {
        expr.replace_subterms(&mut |part| {
            match_comparison(part).map(|_| Expr::new_scalar("#test", Role::Data))
        })
    };
    let is_constrained = |parameter: &Expr| {
        model.constraints.iter().any(|constraint| {
            remove_comparisons(constraint.build_slack().inline_definitions()).contains(parameter)
        })
    };
    thresholds_by_parameter.retain(|parameter, _| !is_constrained(parameter));
    thresholds_by_parameter
        .into_iter()
        .map(|(parameter, thresholds)| (parameter.clone(), thresholds, !rest.contains(&parameter)))
        .collect()
}

/// The derivative of `expr` with respect to its subterm `part`, evaluated at `part` = `value`.
fn differentiate_by_subterm(expr: &Expr, part: &Expr, value: &Expr) -> Expr {
    let t = Expr::new_scalar("#t", Role::Predictor);
    compute_derivative(&expr.substitute(part, &t), &t).substitute(&t, value)
}

/// Half the change in the slope along `argument` as `switch` goes from `below` to `above`.
fn compute_slope_jump(expr: &Expr, switch: &Expr, argument: &Expr, below: i64, above: i64) -> Expr {
    let jump = expr.substitute(switch, &Expr::from_integer(above))
        - expr.substitute(switch, &Expr::from_integer(below));
    let t = Expr::new_scalar("#t", Role::Predictor);
    let is_channel = |part: &&Expr| match part.as_symbol() {
        Some(symbol) => has_role(part, Role::Parameter) && symbol.axes.len() == part.args().len(),
        None => *part.head() == Head::Dot,
    };
    let differentiate_by_channel = |function: &Expr, channel: &Expr| {
        compute_derivative(&function.substitute(channel, &t), &t).substitute(&t, channel)
    };
    let subterms = argument.list_subterms();
    let rates = subterms
        .iter()
        .filter(is_channel)
        .map(|channel| (channel, differentiate_by_channel(argument, channel)));
    let simplest = rates
        .filter(|(_, rate)| !rate.is_zero())
        .min_by_key(|(_, rate)| (rate.varies_by_row(), rate.node_count()));
    simplest.map_or_else(Expr::zero, |(channel, rate)| {
        differentiate_by_channel(&jump, channel) * rate.recip() * Expr::from_ratio(1, 2)
    })
}
