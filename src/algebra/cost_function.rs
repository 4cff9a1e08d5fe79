//! The cost functions by which the search ranks equivalent expressions.

use num_traits::Signed;

use super::{Expr, Head};
use crate::math::Func;

/// The cost of evaluating a special function in every row, in units of printed size.
const SPECIAL_FUNCTION_COST: usize = 30;

/// Returns the approximate printed size of `expr`.
pub fn compute_display_cost(expr: &Expr) -> usize {
    CostFunction::Display.compute_cost(expr)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostFunction {
    /// Approximates the printed size.
    Display,
    /// The printed size plus a cost for each distinct special function. The size prevents a difference such
    /// as `y − μ` from being expanded, which would cause cancellation.
    Evaluation,
}

impl CostFunction {
    pub fn compute_cost(self, expr: &Expr) -> usize {
        let is_costly = |subexpr: &&Expr| match subexpr.parts() {
            (Head::Pow, [_, power]) => power.as_number().is_none(),
            (head, _) => matches!(head, Head::Call(_) | Head::Partial(..)) && !subexpr.is_condition(),
        };
        match self {
            CostFunction::Evaluation if expr.varies_by_row() && expr.has_parameter() => {
                let parts = expr.list_visible_subterms();
                self.compute_printed_size(expr)
                    + SPECIAL_FUNCTION_COST
                        * parts
                            .iter()
                            .filter(|subexpr| subexpr.varies_by_row() && subexpr.has_parameter())
                            .filter(is_costly)
                            .count()
            }
            _ => self.compute_printed_size(expr),
        }
    }

    fn compute_printed_size(self, expr: &Expr) -> usize {
        let sum_costs = |args: &[Expr]| args.iter().map(|arg| self.compute_printed_size(arg)).sum::<usize>();
        match expr.parts() {
            (Head::Number(value), _) => {
                2 + usize::from(value.is_negative()) + if value.is_integer() { 0 } else { 3 }
            }
            (Head::Pi | Head::Index(_), _) => 2,
            (Head::Symbol(_), indices) | (Head::Definition(_), [_, indices @ ..]) => 4 + indices.len(),
            (Head::Add, terms) => {
                // A minus sign replaces a plus, unless every term has one.
                let minus_count = terms.iter().filter(|term| term.has_minus_sign()).count();
                sum_costs(terms) + 3 * (terms.len() - 1) + usize::from(minus_count == terms.len())
                    - minus_count
            }
            (Head::Mul | Head::Pow, _) => self.compute_product_size(expr),
            (Head::Dot, _) => 8,
            (Head::Reduce(..), body) => 6 + sum_costs(body),
            // Nested conditionals are readable only as one flat list of cases.
            (Head::Call(Func::If), args)
                if args.iter().any(|arg| !is_conditional(arg) && arg.any_subterm(&is_conditional)) =>
            {
                15 + sum_costs(args)
            }
            (_, args) => 5 + sum_costs(args),
        }
    }

    fn compute_product_size(self, expr: &Expr) -> usize {
        let compute_operand_cost =
            |expr: &Expr| self.compute_printed_size(expr) + if expr.is_sum() { 1 } else { 0 };
        let (mut total, mut has_denominator, mut has_numerator) =
            (usize::from(expr.has_minus_sign()), false, false);
        for factor in expr.factors() {
            match factor.parts() {
                (Head::Number(value), _) => {
                    let is_unit = value.numer().magnitude().bits() == 1;
                    has_numerator |= !is_unit;
                    has_denominator |= !value.is_integer();
                    total += 2 * (usize::from(!is_unit) + usize::from(!value.is_integer()));
                }
                (Head::Pow, [base, power]) => {
                    let is_in_denominator = power.as_number().is_some_and(Signed::is_negative);
                    has_denominator |= is_in_denominator;
                    has_numerator |= !is_in_denominator;
                    total += compute_operand_cost(base)
                        + match power.as_number() {
                            Some(_) if power.as_integer() == Some(-1) => 0,
                            Some(value)
                                if !is_in_denominator && value.is_integer() && base.is_definition() =>
                            {
                                3
                            }
                            Some(value) => 2 + usize::from(!value.is_integer()),
                            None => 2 + self.compute_printed_size(power),
                        };
                }
                _ => {
                    has_numerator = true;
                    total += compute_operand_cost(factor);
                }
            }
        }
        // A nested fraction is harder to read than its size suggests.
        let has_fraction =
            |sum: &Expr| sum.is_sum() && sum.args().iter().flat_map(Expr::factors).any(is_divisor);
        // A row-independent divisor will be moved out of the sum, so it does not count.
        let stays_inside =
            |factor: &Expr| is_divisor(factor) && factor.varies_by_row() == expr.varies_by_row();
        let is_nested_fraction = expr.factors().iter().any(stays_inside)
            && expr
                .factors()
                .iter()
                .any(|factor| has_fraction(factor) || is_divisor(factor) && has_fraction(&factor.args()[0]));
        total
            + if has_denominator { 2 } else { 0 }
            + if has_numerator { 0 } else { 2 }
            + if is_nested_fraction { 6 } else { 0 }
    }
}

fn is_conditional(expr: &Expr) -> bool {
    expr.as_call(Func::If).is_some()
}

fn is_divisor(factor: &Expr) -> bool {
    matches!(factor.parts(), (Head::Pow, [_, power]) if power.as_number().is_some_and(Signed::is_negative))
}
