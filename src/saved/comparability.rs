//! Decides whether two likelihoods are probabilities of the same observations under the same measure.

use super::file::SavedFit;
use super::fingerprint::{FORMULA_PREFIX, LikelihoodFingerprint, ResponseFingerprint, hash_ones};
use super::nesting::prove_nesting;
use crate::algebra::{Expr, Head, Map, Role, Set};
use crate::model::response::compute_degree;

/// Total masses come from quadrature that is accurate to 10⁻⁷.
const MASS_TOLERANCE: f64 = 1e-6;

pub(super) enum Comparability {
    Verified,
    /// The responses are the same columns, and this property of the likelihoods is neither verified nor refuted.
    Unverified(&'static str),
    /// With the reason.
    Refuted(String),
}

pub(super) fn check_comparability(first: &SavedFit, second: &SavedFit) -> Comparability {
    if first.file.rows != second.file.rows {
        return Comparability::Refuted(format!(
            "they were fitted to different rows ({} and {}); fit both to the rows that are complete for both",
            first.file.rows, second.file.rows
        ));
    }
    if first.file.fingerprints.rows != second.file.fingerprints.rows {
        return Comparability::Refuted(
            "they were fitted to different rows, or with different weights".into(),
        );
    }
    let likelihoods = [first, second].map(SavedFit::describe_likelihood);
    let Some(reason) = find_difference(&likelihoods[0], &likelihoods[1]) else {
        return Comparability::Verified;
    };
    if has_undecidable_censoring(&likelihoods, first.file.rows) {
        return Comparability::Unverified("their differently coded event flags mark the same rows");
    }
    // Whatever one formula omits, the same formula or a special case of it omits too.
    if extract_family(first) == extract_family(second)
        || prove_nesting(first, second).or_else(|| prove_nesting(second, first)).is_some()
    {
        return Comparability::Verified;
    }
    // An outcome in several columns, such as the ends of an interval, has no density in one of them.
    let outcomes = [first, second].map(hash_outcomes);
    let is_unidentified = likelihoods.iter().all(|likelihood| likelihood.responses.is_empty());
    match is_unidentified && outcomes[0].len() > 1 && outcomes[0] == outcomes[1] {
        true => Comparability::Unverified("their likelihoods keep the same constants"),
        false => Comparability::Refuted(reason),
    }
}

fn find_difference(first: &LikelihoodFingerprint, second: &LikelihoodFingerprint) -> Option<String> {
    const UNNORMALIZED: &str = "not both likelihoods were verified to sum or integrate to 1 over the same response, so one may omit a constant or a Jacobian that the other has";
    if first.responses.is_empty() || second.responses.is_empty() {
        return Some(UNNORMALIZED.into());
    }
    let intersect = |a: &[String], b: &[String]| a.iter().any(|hash| b.contains(hash));
    let find_counterpart = |response: &ResponseFingerprint| {
        second.responses.iter().find(|other| intersect(&response.values, &other.values))
    };
    let pairs: Option<Vec<_>> =
        first.responses.iter().map(|response| Some((response, find_counterpart(response)?))).collect();
    let Some(pairs) = pairs.filter(|pairs| pairs.len() == second.responses.len()) else {
        let [first_names, second_names] = [first, second].map(|likelihood| {
            likelihood.responses.iter().map(|response| &*response.name).collect::<Vec<_>>().join(" with ")
        });
        return Some(match first_names == second_names {
            true => {
                format!("they were fitted to different rows: the values of the response {first_names} differ")
            }
            false => format!("they have different responses, {first_names} and {second_names}"),
        });
    };
    let Some((first_mass, second_mass)) = first.total_mass.zip(second.total_mass) else {
        return Some(UNNORMALIZED.into());
    };
    for (a, b) in pairs {
        let name = &a.name;
        if a.is_discrete != b.is_discrete {
            return Some(format!("one likelihood is a probability of {name} and the other is a density"));
        } else if !intersect(&a.exact_rows, &b.exact_rows) {
            return Some(format!("they treat different rows of {name} as censored or as a point mass"));
        } else if a.tail.zip(b.tail).is_some_and(|(a, b)| a != b) {
            return Some(format!("one censors {name} on the left and the other on the right"));
        }
    }
    ((first_mass / second_mass).ln().abs() > MASS_TOLERANCE).then(|| {
        format!("one likelihood omits a constant factor: their totals over the response are {first_mass:.6} and {second_mass:.6}")
    })
}

/// Whether two likelihoods differ only in censoring formulas, of which a version 1 file lacks the values.
fn has_undecidable_censoring([first, second]: &[LikelihoodFingerprint; 2], row_count: usize) -> bool {
    let ([a], [b]) = (&first.responses[..], &second.responses[..]) else { return false };
    let lacks_values = |response: &ResponseFingerprint| {
        response.exact_rows.iter().all(|hash| hash.starts_with(FORMULA_PREFIX))
    };
    let is_censored = |response: &ResponseFingerprint| !response.exact_rows.contains(&hash_ones(row_count));
    let aligned = LikelihoodFingerprint {
        responses: vec![ResponseFingerprint { exact_rows: a.exact_rows.clone(), ..b.clone() }],
        total_mass: second.total_mass,
    };
    (lacks_values(a) || lacks_values(b))
        && is_censored(a)
        && is_censored(b)
        && find_difference(first, &aligned).is_none()
}

fn hash_outcomes(saved: &SavedFit) -> Set<String> {
    saved
        .model
        .find_outcome_data()
        .into_iter()
        .map(|data| saved.file.fingerprints.get_column_hash(data))
        .collect()
}

/// The likelihood with a numbered symbol for each parameter, linear predictor and definition that is
/// free of the outcomes, and with each other column named by its fingerprint.
fn extract_family(saved: &SavedFit) -> Expr {
    let model = &saved.model;
    let mut outcomes = model.find_outcome_data();
    // A column that only the definitions of a mean read is a covariate, however it enters.
    let responses = model.find_formula_responses();
    let without_definitions = model.likelihood.replace_subterms(&mut |part| {
        let is_designated = || responses.iter().any(|data| part.contains_symbol(&data.name));
        (part.is_definition() && part.has_parameter() && !is_designated())
            .then(|| Expr::new_scalar(part.to_string(), Role::Predictor))
    });
    outcomes.retain(|data| without_definitions.contains_symbol(&data.name));
    let get_fixed_value = |name: &str| {
        let parameter =
            saved.file.parameters.iter().find(|parameter| parameter.fixed && parameter.name == name);
        parameter.map(|parameter| parameter.estimate).or_else(|| saved.file.constants.get(name).copied())
    };
    let is_predictor = |part: &Expr| {
        part.has_parameter()
            && part.as_symbol().is_none_or(|symbol| get_fixed_value(&symbol.name).is_none())
            && part.free_indices().is_empty()
            && !outcomes.iter().any(|data| part.contains_symbol(&data.name))
            && (part.is_definition() || compute_degree(part, &Expr::has_parameter) == Some(1))
    };
    let mut symbols: Map<Expr, Expr> = Map::default();
    replace_predictors(&model.likelihood, &is_predictor, &mut symbols).replace_subterms(&mut |part| {
        let name = &part.as_symbol()?.name;
        let data = model.data.iter().find(|data| data.name == *name);
        let value = data.map(|data| saved.file.fingerprints.get_column_hash(data));
        let value = value.or_else(|| get_fixed_value(name).map(|value| value.to_string()))?;
        Some(Expr::new_scalar(value, Role::Data))
    })
}

fn replace_predictors(
    formula: &Expr,
    is_predictor: &dyn Fn(&Expr) -> bool,
    symbols: &mut Map<Expr, Expr>,
) -> Expr {
    formula.replace_subterms(&mut |part| {
        let (predictor, rest) = match part.head() {
            _ if is_predictor(part) => (part.clone(), Expr::zero()),
            Head::Add if part.terms().iter().any(is_predictor) => part.split_terms(is_predictor),
            _ => return None,
        };
        let (coefficient, predictor) = predictor.split_coefficient();
        let name = format!("#predictor{}", symbols.len());
        let symbol =
            symbols.entry(predictor).or_insert_with(|| Expr::new_scalar(name, Role::Predictor)).clone();
        Some(Expr::from_number(coefficient) * symbol + replace_predictors(&rest, is_predictor, symbols))
    })
}
