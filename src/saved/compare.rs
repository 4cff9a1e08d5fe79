//! Information criteria and likelihood-ratio tests for fits of the same observations.

use serde::Serialize;

use super::SavedError;
use super::comparability::{Comparability, check_comparability};
use super::file::SavedFit;
use super::nesting::{Nesting, prove_nesting};
use crate::math::chi_square_sf;

/// A likelihood-ratio statistic may be negative by this fraction of the log-likelihood, from the
/// tolerances of the two fits.
const STATISTIC_TOLERANCE: f64 = 1e-6;

/// Several fits side by side.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub rows: usize,
    /// In the order given.
    pub fits: Vec<ComparedFit>,
    /// Each fit against the largest of the others that is a special case of it.
    pub tests: Vec<LikelihoodRatioTest>,
    /// Why a test is absent, or has another reference distribution.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ComparedFit {
    pub name: String,
    /// The number of free parameters.
    pub parameters: usize,
    pub loglik: f64,
    pub aic: f64,
    pub bic: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct LikelihoodRatioTest {
    pub smaller: String,
    pub larger: String,
    /// Twice the increase in log-likelihood.
    pub statistic: f64,
    pub df: usize,
    pub p: f64,
}

/// Compares named fits, whose likelihoods must be of the same observations under the same measure.
pub fn compare(fits: &[(String, SavedFit)]) -> Result<Comparison, SavedError> {
    let mut notes = check_all_comparable(fits)?;
    let summarize = |(name, SavedFit { file, .. }): &(String, SavedFit)| ComparedFit {
        name: name.clone(),
        parameters: file.parameters.iter().filter(|parameter| !parameter.fixed).count(),
        loglik: file.loglik,
        aic: file.aic,
        bic: file.bic,
    };
    let summaries: Vec<ComparedFit> = fits.iter().map(summarize).collect();
    let mut testable = vec![];
    for ((name, saved), summary) in fits.iter().zip(&summaries) {
        if saved.model.prior().is_some() {
            notes.push(format!(
                "{name} is a MAP fit, so it has no test, and its AIC and BIC count its parameters as if they were free"
            ));
        } else if saved.file.is_sandwich {
            notes.push(format!(
                "{name} has sandwich (robust or clustered) errors, under which the likelihood ratio has no chi-square distribution, so it has no test; use the p-values of its own table"
            ));
        } else {
            testable.push((summary, saved));
        }
    }
    testable.sort_by_key(|(summary, _)| summary.parameters);
    let mut tests = vec![];
    for (rank, &(larger, larger_fit)) in testable.iter().enumerate().skip(1) {
        let mut candidates =
            testable[..rank].iter().rev().filter(|(smaller, _)| smaller.parameters < larger.parameters);
        match candidates.find_map(|&(smaller, smaller_fit)| Some((smaller, prove_nesting(smaller_fit, larger_fit)?))) {
            Some((smaller, nesting)) => tests.extend(create_test(smaller, larger, nesting, &mut notes)),
            None => notes.push(format!(
                "there is no test of {} against {}, which was not proved to be nested in it; compare their AIC or BIC",
                larger.name,
                testable[rank - 1].0.name
            )),
        }
    }
    Ok(Comparison {
        rows: fits.first().map_or(0, |(_, saved)| saved.file.rows),
        fits: summaries,
        tests,
        notes,
    })
}

/// Links every fit to the first by a chain of comparable pairs. Returns a note for each unverified link.
fn check_all_comparable(fits: &[(String, SavedFit)]) -> Result<Vec<String>, SavedError> {
    let Some((first, rest)) = fits.split_first() else { return Ok(vec![]) };
    let (mut linked, mut unlinked, mut notes) = (vec![first], Vec::from_iter(rest), vec![]);
    let mut error = None;
    while let Some((name, saved)) = linked.pop() {
        for other in std::mem::take(&mut unlinked) {
            match check_comparability(saved, &other.1) {
                Comparability::Verified => linked.push(other),
                Comparability::Unverified(property) => {
                    notes.push(format!(
                        "{name} and {} have the same response, but it could not be verified that {property}",
                        other.0
                    ));
                    linked.push(other);
                }
                Comparability::Refuted(reason) => {
                    error = Some(SavedError::Incomparable(name.clone(), other.0.clone(), reason));
                    unlinked.push(other);
                }
            }
        }
    }
    error.filter(|_| !unlinked.is_empty()).map_or(Ok(notes), Err)
}

fn create_test(
    smaller: &ComparedFit,
    larger: &ComparedFit,
    nesting: Nesting,
    notes: &mut Vec<String>,
) -> Option<LikelihoodRatioTest> {
    let (smaller_name, larger_name) = (&smaller.name, &larger.name);
    let (statistic, df) = (2.0 * (larger.loglik - smaller.loglik), larger.parameters - smaller.parameters);
    if statistic < -STATISTIC_TOLERANCE * (1.0 + larger.loglik.abs()) {
        notes.push(format!(
            "{larger_name} has a lower log-likelihood than {smaller_name}, which is nested in it, so it is not at its global maximum and has no test"
        ));
        return None;
    }
    let statistic = statistic.max(0.0);
    let compute_tail = |df: usize| match df {
        0 => f64::from(statistic <= STATISTIC_TOLERANCE),
        _ => chi_square_sf(statistic, df as f64),
    };
    let p = match nesting {
        Nesting::Identified { boundary_count: 0 } => compute_tail(df),
        // Self and Liang's mixture. With several bounds its weights depend on the information, and
        // this one bounds them.
        Nesting::Identified { boundary_count } => {
            let qualifier = if boundary_count > 1 { "an upper bound, from" } else { "from" };
            notes.push(format!(
                "{smaller_name} lies on the boundary of {larger_name}, so p is {qualifier} an equal mixture of chi-squares on {} and {df} degrees of freedom",
                df - 1
            ));
            compute_tail(df - 1).midpoint(compute_tail(df))
        }
        Nesting::Unidentified(parameter) => {
            notes.push(format!(
                "there is no test of {larger_name} against {smaller_name}: `{parameter}` has no effect in the nested model, so the likelihood ratio has no chi-square distribution"
            ));
            return None;
        }
    };
    Some(LikelihoodRatioTest { smaller: smaller_name.clone(), larger: larger_name.clone(), statistic, df, p })
}
