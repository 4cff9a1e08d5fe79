//! Checks a formula that was derived by hand.
//!
//! A claim is proved by the algebra, and refuted by a synthetic data set on which it differs from the true
//! value by more than a bound on the rounding error. A refutation takes precedence over a proof.

mod checker;
mod cost;
mod enclosure;
mod equality;
mod error_classification;
mod estimate;
mod judgement;
mod maximizer;
mod point;
mod trials;

pub use checker::CheckError;
pub use judgement::{Counterexample, Judgement, Verdict};

use crate::algebra::Expr;
use crate::model::Model;
use crate::syntax::find_closest_name;
use checker::Checker;

/// A formula to check, in the syntax of the model language.
#[derive(Clone, Debug)]
pub enum Claim {
    /// The log-likelihood with every constant.
    LogLikelihood(String),
    /// The cost, up to a positive factor and a term that are free of the parameters.
    Cost(String),
    /// The derivative of the log-likelihood plus the log prior.
    Gradient { parameter: String, formula: String },
    /// The maximiser within the domain. Another parameter in it stands for its estimate.
    Estimate { parameter: String, formula: String },
}

impl Model {
    pub fn check_claim(&self, claim: &Claim) -> Result<Judgement, CheckError> {
        let checker = Checker::new(self)?;
        match claim {
            Claim::LogLikelihood(formula) => {
                checker.check_equality(&checker.parse_claim(formula, &[])?, &checker.derivation.loglik, None)
            }
            Claim::Cost(formula) => checker.check_cost(&checker.parse_claim(formula, &[])?),
            Claim::Gradient { parameter, formula } => {
                let (variable, score) = checker.find_score(parameter)?;
                checker.check_equality(&checker.parse_claim(formula, variable.args())?, score, Some(variable))
            }
            Claim::Estimate { parameter, formula } => {
                let (variable, _) = checker.find_score(parameter)?;
                checker.check_estimate(variable, &checker.parse_claim(formula, variable.args())?)
            }
        }
    }
}

impl Checker<'_> {
    /// Parses a claim about the entry with `indices`. A claim with one index may use any letter for it.
    fn parse_claim(&self, formula: &str, indices: &[Expr]) -> Result<Expr, CheckError> {
        let claimed = self.model.parse_formula_with_definitions(formula, &self.derivation.definitions)?;
        let free_indices = Vec::from_iter(claimed.free_indices());
        let is_used_as_number = |name: &&crate::algebra::Name| {
            claimed.find_axis(name).is_none() && !indices.contains(&Expr::new_index((*name).clone()))
        };
        if let Some(name) = free_indices.iter().find(is_used_as_number) {
            let row_count = &self.model.facts.row_count;
            return Err(CheckError::Claim(format!(
                "`{name}` is an index letter, and the model gives it no value; the number of rows is `{row_count}`"
            )));
        }
        Ok(match (&free_indices[..], indices) {
            ([used], [expected]) if !claimed.contains(expected) => claimed.with_index(used, expected),
            _ => claimed,
        })
    }

    /// Returns the variable and the derivative for `parameter`, a name with optional indices.
    fn find_score(&self, parameter: &str) -> Result<&(Expr, Expr), CheckError> {
        let name = parameter.split('[').next().unwrap_or(parameter).trim();
        let mut scores = self.derivation.gradient.iter();
        scores.find(|(variable, _)| variable.name().is_some_and(|declared| **declared == *name)).ok_or_else(
            || {
                let names: Vec<&str> =
                    self.model.parameters.iter().map(|parameter| &*parameter.name).collect();
                CheckError::Claim(match find_closest_name(name, names.iter().copied()) {
                    Some(suggestion) => {
                        format!("the model has no parameter `{name}`; did you mean `{suggestion}`?")
                    }
                    None => format!("the model has no parameter `{name}`; it has {}", names.join(", ")),
                })
            },
        )
    }
}
