//! Elementary rearrangements: expansion and the extraction of common factors.

use num_traits::Signed;

use super::{CostFunction, Expr, Head, Map, Reduction, ReductionDomain};
use crate::math::Func;

/// A product whose expansion has more terms than this is not expanded.
const MAX_TERM_COUNT: usize = 200;

/// Expands products and small integer powers of sums, outside function arguments.
pub fn expand_products(expr: &Expr) -> Expr {
    distribute_sums(expr, &|_| true, 6)
}

/// Expands the sums that satisfy `predicate` and have an exponent up to `max_exponent`.
pub fn distribute_sums(expr: &Expr, predicate: &dyn Fn(&Expr) -> bool, max_exponent: i64) -> Expr {
    if expr.is_sum() {
        return Expr::from_terms(
            expr.args().iter().map(|term| distribute_sums(term, predicate, max_exponent)),
        );
    }
    let mut product = vec![Expr::one()];
    let mut unexpanded = Vec::new();
    for factor in expr.factors() {
        let (sum, exponent) = match factor.parts() {
            (Head::Pow, [base, power]) => (base, power.as_integer().unwrap_or(0)),
            _ => (factor, 1),
        };
        if !sum.is_sum() || !(1..=max_exponent).contains(&exponent) || !predicate(sum) {
            unexpanded.push(factor.clone());
            continue;
        }
        let sum = distribute_sums(sum, predicate, max_exponent);
        for _ in 0..exponent {
            if product.len() * sum.terms().len() > MAX_TERM_COUNT {
                return expr.clone();
            }
            let terms = product.iter().flat_map(|a| sum.terms().iter().map(move |b| a * b));
            product = Expr::from_terms(terms).terms().to_vec();
        }
    }
    if unexpanded.len() == expr.factors().len() {
        return expr.clone();
    }
    let unexpanded = Expr::from_factors(unexpanded);
    Expr::from_terms(product.iter().map(|term| &unexpanded * term))
}

/// Distributes numeric coefficients over sums, recursing through sums and conditionals.
pub fn distribute_coefficients(expr: &Expr) -> Expr {
    match expr.parts() {
        (Head::Mul, [coefficient, sum]) if coefficient.as_number().is_some() && sum.is_sum() => {
            distribute_coefficients(&sum.scale_terms(coefficient))
        }
        (Head::Add | Head::Reduce(Reduction::Sum, _) | Head::Call(Func::If), _) => {
            expr.map_args(distribute_coefficients)
        }
        (Head::Mul, _) => {
            expr.map_args(
                |factor| if factor.is_sum() { distribute_coefficients(factor) } else { factor.clone() },
            )
        }
        _ => expr.clone(),
    }
}

/// Returns the sum of `body`. In a sum over entries, a Kronecker delta selects its one term.
pub fn sum_entries(body: &Expr, over: &ReductionDomain) -> Expr {
    let ReductionDomain::Entries { index, .. } = over else { return body.sum_over_rows() };
    let bound_index = Expr::new_index(index.clone());
    let get_selected_index = |factor: &Expr| match factor.as_call(Func::Equal)? {
        [a, b] | [b, a]
            if *a == bound_index && (b.as_number().is_some() || matches!(b.head(), Head::Index(_))) =>
        {
            Some(b.clone())
        }
        _ => None,
    };
    let has_delta = |expr: &Expr| expr.any_subterm(&|subexpr| get_selected_index(subexpr).is_some());
    let (mut selected, mut remaining) = (Vec::new(), Vec::new());
    for term in distribute_sums(body, &has_delta, 1).terms() {
        match term.factors().iter().find_map(get_selected_index) {
            Some(entry) => selected.push(term.with_index(index, &entry)),
            None => remaining.push(term.clone()),
        }
    }
    Expr::from_terms(selected) + Expr::from_terms(remaining).to_reduction(Reduction::Sum, over.clone())
}

/// Extracts common factors from `sum`, the largest cost reduction first. The best `skip_count` choices of the
/// first factor are skipped.
pub fn collect_common_factors(sum: &Expr, cost_function: CostFunction, skip_count: usize) -> Expr {
    let terms = sum.terms();
    if terms.len() < 2 {
        return sum.clone();
    }
    let terms = unify_difference_signs(terms);
    // For each base and exponent sign: the exponent of least magnitude, and the indices of the terms that
    // contain the base.
    let mut shared: Map<(Expr, bool), (Expr, Vec<usize>)> = Map::default();
    for (index, term) in terms.iter().enumerate() {
        for factor in term.factors().iter().filter(|factor| factor.as_number().is_none()) {
            let (base, power) = match factor.parts() {
                (Head::Pow, [base, power]) if power.as_number().is_some() => (base, power.clone()),
                _ => (factor, Expr::one()),
            };
            let entry =
                shared.entry((base.clone(), power.has_minus_sign())).or_insert((power.clone(), vec![]));
            if power != entry.0 && power.as_number().map(Signed::abs) < entry.0.as_number().map(Signed::abs) {
                entry.0 = power;
            }
            entry.1.push(index);
        }
    }
    let mut choices: Vec<(Expr, Vec<usize>)> = (shared.into_iter())
        .filter(|(_, (_, term_indices))| term_indices.len() > 1)
        .map(|((base, _), (power, term_indices))| (base.pow(&power), term_indices))
        .collect();
    choices.sort_by_cached_key(|(factor, term_indices)| {
        (
            term_indices.len() < terms.len(),
            std::cmp::Reverse((term_indices.len() - 1) * cost_function.compute_cost(factor)),
        )
    });
    let Some((factor, term_indices)) = choices.get(skip_count) else {
        return extract_common_coefficient(sum);
    };
    let inverse = factor.recip();
    let inner = collect_common_factors(
        &Expr::from_terms(term_indices.iter().map(|index| &terms[*index] * &inverse)),
        cost_function,
        0,
    );
    let mut rest: Vec<Expr> = (0..terms.len())
        .filter(|term_index| !term_indices.contains(term_index))
        .map(|term_index| terms[term_index].clone())
        .collect();
    let grouped = absorb_sign(&(factor * inner));
    if rest.is_empty() {
        return grouped;
    }
    rest.insert(term_indices[0].min(rest.len()), grouped);
    let result = Expr::from_terms(rest);
    if result.terms().len() < terms.len() {
        collect_common_factors(&result, cost_function, 0)
    } else {
        result
    }
}

/// Returns `terms` with `b − a` rewritten as `−(a − b)` where an earlier term has the factor `a − b`.
fn unify_difference_signs(terms: &[Expr]) -> Vec<Expr> {
    let mut visited: Vec<Expr> = Vec::new();
    let mut orient_factor = |factor: &Expr| {
        let (base, power) = factor.split_power();
        if base.is_sum() && power.as_integer().is_some() && !visited.contains(&base) {
            let opposite = -&base;
            if visited.contains(&opposite) {
                return Expr::from_integer(-1).pow(&power) * opposite.pow(&power);
            }
            visited.push(base);
        }
        factor.clone()
    };
    terms
        .iter()
        .map(|term| if *term.head() == Head::Mul { term.map_args(&mut orient_factor) } else { term.clone() })
        .collect()
}

/// `2a − 2b` as `2(a − b)`, and `−a − b` as `−(a + b)`.
fn extract_common_coefficient(sum: &Expr) -> Expr {
    let magnitudes: Vec<_> = sum.terms().iter().map(|term| term.split_coefficient().0.abs()).collect();
    let mut coefficient = if magnitudes.iter().all(|magnitude| *magnitude == magnitudes[0]) {
        Expr::from_number(magnitudes[0].clone())
    } else {
        Expr::one()
    };
    if sum.terms().iter().all(Expr::has_minus_sign) {
        coefficient = -coefficient;
    }
    if coefficient.is_one() { sum.clone() } else { sum.scale_terms(&coefficient.recip()) * coefficient }
}

/// `−x(a − b)` as `x(b − a)`, unless the difference is a complement, `1 − p`.
pub fn absorb_sign(expr: &Expr) -> Expr {
    let is_difference = |factor: &Expr| {
        factor.is_sum() && factor.args().iter().any(Expr::has_minus_sign) && !factor.args()[0].is_one()
    };
    match expr.factors().iter().find(|factor| is_difference(factor)) {
        Some(sum) if expr.has_minus_sign() => {
            let flipped =
                expr.factors().iter().map(|factor| if factor == sum { -factor } else { factor.clone() });
            Expr::from_factors(flipped.chain([Expr::from_integer(-1)]))
        }
        _ => expr.clone(),
    }
}
