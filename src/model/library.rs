//! The built-in distributions and models, which are text in the model language.

use std::sync::Arc;

use crate::syntax::{Distribution, Statement, parse_statements};

macro_rules! models {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("models/", $name, ".mle")))),*] };
}

/// The name and the text of each built-in model. The first line of the text says what it is for.
pub fn list_builtin_models() -> &'static [(&'static str, &'static str)] {
    models!(
        "bernoulli" "normal" "exponential" "linear" "logistic" "probit" "poisson" "negative-binomial" "gamma" "beta"
        "ordered-logit" "multinomial" "zero-inflated-poisson" "tobit" "weibull" "student-t" "mixture"
    )
}

/// The name and the text of each built-in distribution.
pub fn list_builtin_distributions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let texts = include_str!("distributions.mle").split_inclusive("\n}").map(str::trim);
    texts.filter_map(|text| Some((text.split_once(" ~ ")?.1.split_once('(')?.0, text)))
}

/// Only the distributions that a model uses are parsed.
pub fn get_builtin_distribution(name: &str) -> Option<Arc<Distribution>> {
    let (_, text) = list_builtin_distributions().find(|(known, _)| *known == name)?;
    match parse_statements(text).ok()?.pop()? {
        Statement::Distribution(distribution) => Some(distribution),
        _ => None,
    }
}
