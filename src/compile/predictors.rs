//! Finds the linear predictors in a formula, so that it can be differentiated with respect to a
//! few predictors, with matrix kernels applying the chain rule.

use num_traits::{One, ToPrimitive};

use super::unroll::{has_role, is_linear_predictor};
use crate::algebra::{Expr, Head, Map, Rational, Role};

/// A sum of parameters times data, represented in a formula by one symbol.
#[derive(Clone)]
pub(super) struct Predictor {
    pub symbol: Expr,
    /// The terms, each with a numeric multiplier.
    pub terms: Vec<(f64, Term)>,
}

#[derive(Clone)]
pub(super) enum Term {
    Dot {
        coefficients: Expr,
        vector: Expr,
    },
    /// A scalar parameter times a formula in the data, which is 1 for an intercept.
    Scaled {
        parameter: Expr,
        column: Expr,
    },
    /// Entry `i` of a parameter in row `i`: how a prior on each entry is summed.
    Entries(Expr),
}

impl Predictor {
    pub fn new(index: usize, terms: Vec<(f64, Term)>) -> Predictor {
        Predictor { symbol: Expr::new_scalar(format!("#eta{index}"), Role::Predictor), terms }
    }
}

/// The sums in which a linear term occurs, each with the term's coefficient there.
type Occurrences = Vec<(usize, Rational)>;

/// `expr` with a symbol for each linear predictor, and those predictors.
///
/// Terms join one predictor when they always occur together and in the same proportions. So
/// `a + b*x` is one predictor wherever it occurs, but `c1 - dot(theta, x)` with `c2 - dot(theta, x)`
/// excludes the thresholds.
pub(super) fn extract_predictors(expr: &Expr) -> (Expr, Vec<Predictor>) {
    let mut predictors = vec![];
    let mut replacements: Map<Expr, Expr> = Map::default();
    for group in group_linear_terms(expr) {
        let is_worthwhile = group.len() > 1 && group.iter().any(|(_, term)| term.varies_by_row());
        if !is_worthwhile && !is_linear_predictor(&group[0].1) {
            continue;
        }
        let terms = group.iter().filter_map(|(ratio, term)| Some((ratio.to_f64()?, as_term(term)?)));
        let predictor = Predictor::new(predictors.len(), terms.collect());
        for (index, (_, term)) in group.iter().enumerate() {
            let value = if index == 0 { predictor.symbol.clone() } else { Expr::zero() };
            replacements.insert(term.clone(), value);
        }
        predictors.push(predictor);
    }
    (replace_linear_terms(expr, &replacements, &mut Map::default()), predictors)
}

/// Groups the linear terms that always occur together, with coefficients relative to the first.
fn group_linear_terms(expr: &Expr) -> Vec<Vec<(Rational, Expr)>> {
    let mut occurrences: Map<Expr, Occurrences> = Map::default();
    let mut pending = vec![expr.clone()];
    let mut seen: Map<Expr, ()> = Map::default();
    while let Some(part) = pending.pop() {
        if !part.has_parameter() || seen.insert(part.clone(), ()).is_some() {
            continue;
        }
        for term in part.terms() {
            let (coefficient, factor) = term.split_coefficient();
            match as_term(&factor) {
                Some(_) => occurrences.entry(factor).or_default().push((seen.len(), coefficient)),
                None => pending.extend(term.args().iter().cloned()),
            }
        }
    }
    let mut groups: Map<Occurrences, Vec<(Rational, Expr)>> = Map::default();
    for (term, occurrences) in occurrences {
        let unit = occurrences[0].1.clone();
        let pattern =
            occurrences.into_iter().map(|(index, multiplier)| (index, multiplier / &unit)).collect();
        groups.entry(pattern).or_default().push((unit, term));
    }
    let relative = |group: Vec<(Rational, Expr)>| {
        let unit = group[0].0.clone();
        group.into_iter().map(|(multiplier, term)| (multiplier / &unit, term)).collect()
    };
    groups.into_values().map(relative).collect()
}

/// Visits the same terms as `group_linear_terms`, and replaces those that belong to a predictor.
fn replace_linear_terms(expr: &Expr, replacements: &Map<Expr, Expr>, cache: &mut Map<Expr, Expr>) -> Expr {
    if !expr.has_parameter() {
        return expr.clone();
    }
    if let Some(cached) = cache.get(expr) {
        return cached.clone();
    }
    let rewritten = Expr::from_terms(expr.terms().iter().map(|term| {
        let (coefficient, factor) = term.split_coefficient();
        match replacements.get(&factor) {
            Some(value) if coefficient.is_one() => value.clone(),
            Some(value) => Expr::from_number(coefficient) * value.clone(),
            None if as_term(&factor).is_some() => term.clone(),
            None => term.with_args(
                term.args().iter().map(|arg| replace_linear_terms(arg, replacements, cache)).collect(),
            ),
        }
    }));
    cache.insert(expr.clone(), rewritten.clone());
    rewritten
}

fn as_term(expr: &Expr) -> Option<Term> {
    if let (Head::Dot, [coefficients, vector]) = expr.parts() {
        return is_linear_predictor(expr)
            .then(|| Term::Dot { coefficients: coefficients.clone(), vector: vector.clone() });
    }
    let mut with_parameters = expr.factors().iter().filter(|factor| factor.has_parameter());
    let parameter = with_parameters.next().filter(|factor| has_role(factor, Role::Parameter))?;
    with_parameters.next().is_none().then(|| Term::Scaled {
        parameter: parameter.clone(),
        column: expr.split_factors(Expr::has_parameter).1,
    })
}
