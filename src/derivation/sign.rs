//! Sign proofs that interval arithmetic alone cannot give, and the conditions to state where a sign is not proved.

use num_traits::ToPrimitive;

use super::sums::has_row_sum;
use crate::algebra::{
    Assumptions, Expr, Head, Interval, combine_fractions, expand_products, extract_row_term, is_identity,
    normalize_display_order,
};
use crate::math::Func;

/// Each level of refinement may factor an expression, so both limits bound the cost of a failed proof.
const MAX_REFINEMENT_DEPTH: usize = 3;
const MAX_REFINED_SIZE: usize = 200;
/// A data variable with more listed values than this is not split into cases.
const MAX_CASE_COUNT: usize = 12;

/// Returns an interval that contains `expr` wherever it is defined.
pub fn infer_range(expr: &Expr, assumptions: &Assumptions) -> Interval {
    refine_range(expr, assumptions, MAX_REFINEMENT_DEPTH)
}

fn refine_range(expr: &Expr, assumptions: &Assumptions, depth: usize) -> Interval {
    let range = assumptions.compute_range(expr);
    if range.is_nonzero() || depth == 0 || expr.node_count() > MAX_REFINED_SIZE {
        return range;
    }
    let refined = match expr.parts() {
        (Head::Mul, factors) => factors.iter().fold(Interval::closed(1.0, 1.0), |product, factor| {
            product.multiply_interval(refine_range(factor, assumptions, depth))
        }),
        (Head::Pow, [base, exponent])
            if let Some(exponent) = exponent.as_number().and_then(ToPrimitive::to_f64) =>
        {
            refine_range(base, assumptions, depth).powf(exponent)
        }
        (Head::Add, _) => refine_sum_range(expr, assumptions, depth - 1),
        _ if let Some(body) = expr.as_row_sum() => {
            refine_range(body, assumptions, depth).multiply_interval(Interval::POSITIVE)
        }
        _ => Interval::ALL,
    };
    range.intersection(refined)
}

/// Tries a split into cases, a row-by-row bound, the Cauchy–Schwarz inequality and a factorisation.
fn refine_sum_range(sum: &Expr, assumptions: &Assumptions, depth: usize) -> Interval {
    let refine = |expr: &Expr| refine_range(expr, assumptions, depth);
    let by_cases = || {
        let subterms = Some(sum).filter(|sum| sum.varies_by_row() && !has_row_sum(sum))?.list_subterms();
        let mut scalars =
            subterms.iter().filter(|subexpr| subexpr.as_symbol().is_some() && subexpr.args().is_empty());
        let (symbol, values) =
            scalars.find_map(|symbol| Some((symbol, assumptions.get_listed_values(symbol)?)))?;
        let cases = Some(values).filter(|values| values.len() <= MAX_CASE_COUNT)?.iter();
        cases.map(|value| refine(&sum.substitute(symbol, value))).reduce(Interval::union)
    };
    let by_rows = || {
        let (summed, rest) =
            sum.split_terms(|term| has_row_sum(term) || term.depends_on(&assumptions.row_count));
        let row_term = extract_row_term(Some(&summed).filter(|summed| summed.is_sum())?, assumptions)?;
        Some(refine(&row_term).multiply_interval(Interval::POSITIVE).add_interval(refine(&rest)))
    };
    let by_factors = || {
        combine_fractions(sum, &[], assumptions)
            .filter(|factored| factored != sum)
            .map(|factored| refine(&factored))
    };
    let strategies: [&dyn Fn() -> Option<Interval>; 4] =
        [&by_cases, &by_rows, &|| bound_gram_determinant(sum, assumptions), &by_factors];
    let mut ranges = strategies.iter().filter_map(|strategy| strategy());
    ranges.find(|range| range.is_nonnegative() || range.is_nonpositive()).unwrap_or(Interval::ALL)
}

/// The Cauchy–Schwarz inequality: ∑a · ∑b − (∑c)² ≥ 0 where a ≥ 0, b ≥ 0 and ab = c² in every row.
fn bound_gram_determinant(sum: &Expr, assumptions: &Assumptions) -> Option<Interval> {
    let expanded = expand_products(sum);
    let [first, second] = expanded.terms() else { return None };
    [(first, second), (second, first)].into_iter().find_map(|(product, square)| {
        let (squared_sum, scale) = square.split_factors(has_row_sum);
        let (cross_sum, exponent) = squared_sum.split_power();
        let cross_term = cross_sum.as_row_sum().filter(|_| exponent.as_integer() == Some(2))?;
        let diagonal_sums = product / -&scale;
        let [left, right] = diagonal_sums.factors() else { return None };
        let (left, right) = (extract_row_term(left, assumptions)?, extract_row_term(right, assumptions)?);
        let holds = assumptions.is_nonnegative(&left)
            && assumptions.is_nonnegative(&right)
            && is_identity(&(left * right), &cross_term.powi(2), assumptions);
        holds.then(|| assumptions.compute_range(&-scale).multiply_interval(Interval::NONNEGATIVE))
    })
}

/// The sign of a product, factor by factor.
pub struct ProductSign {
    /// Whether the factors of proved sign have a negative product.
    pub is_negative: bool,
    /// The product of the factors whose sign is not proved.
    pub unsigned_part: Expr,
    /// The conditions under which no factor of proved sign is 0.
    pub nonzero_conditions: Vec<Expr>,
}

impl ProductSign {
    pub fn new(product: &Expr, assumptions: &Assumptions) -> ProductSign {
        let mut sign =
            ProductSign { is_negative: false, unsigned_part: Expr::one(), nonzero_conditions: vec![] };
        for factor in product.factors() {
            let (base, exponent) = factor.split_power();
            let is_odd = exponent.as_integer().is_some_and(|exponent| exponent % 2 != 0);
            let range = infer_range(&base, assumptions);
            if is_odd && !range.is_nonnegative() && !range.is_nonpositive() {
                sign.unsigned_part = &sign.unsigned_part * base;
            } else {
                sign.is_negative ^= is_odd && !range.is_nonnegative();
                sign.nonzero_conditions.extend(build_nonzero_condition(&base, range));
            }
        }
        sign
    }

    pub fn is_strict(&self) -> bool {
        self.unsigned_part.is_one() && self.nonzero_conditions.is_empty()
    }

    /// Returns the conditions under which the whole product is positive.
    pub fn into_positive_conditions(self) -> Vec<Expr> {
        let signed_part = if self.is_negative { -self.unsigned_part } else { self.unsigned_part };
        let sign_condition = Some(build_positive_condition(&signed_part)).filter(|test| !test.is_one());
        self.nonzero_conditions.into_iter().chain(sign_condition).collect()
    }
}

/// Returns `expr > 0`, written without a leading minus sign.
fn build_positive_condition(expr: &Expr) -> Expr {
    match expr.terms().iter().all(Expr::has_minus_sign) {
        true => normalize_display_order(&-expr).apply_binary(Func::Less, &Expr::zero()),
        false => Expr::zero().apply_binary(Func::Less, &normalize_display_order(expr)),
    }
}

fn build_nonzero_condition(expr: &Expr, range: Interval) -> Option<Expr> {
    match range {
        _ if range.is_nonzero() => None,
        _ if range.is_nonnegative() => Some(build_positive_condition(expr)),
        _ if range.is_nonpositive() => Some(build_positive_condition(&-expr)),
        _ => Some(normalize_display_order(expr).apply_binary(Func::NotEqual, &Expr::zero())),
    }
}

/// Returns the conditions under which no factor in the numerator of `product` is 0.
pub fn list_nonzero_conditions(product: &Expr, assumptions: &Assumptions) -> Vec<Expr> {
    let bases = product.as_quotient().numerator.into_iter().map(|factor| factor.split_power().0);
    bases.filter_map(|base| build_nonzero_condition(&base, infer_range(&base, assumptions))).collect()
}
