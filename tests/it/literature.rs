//! Models from the applied literature, fitted with no starts to data in awkward units.
//! `tests/literature/make.py` simulated the data, and had SciPy fit each from its true values.

use std::collections::BTreeMap;

use serde::Deserialize;
use thetahat::{Fit, Model, Status, Table};

#[derive(Deserialize)]
struct Case {
    name: String,
    model: String,
    data: BTreeMap<String, Vec<Option<f64>>>,
    status: Status,
    /// Words that the verdict must contain.
    names: Vec<String>,
    loglik: Option<f64>,
    #[serde(default)]
    estimates: Vec<f64>,
    /// Empty where the maximum may be on a kink.
    #[serde(default)]
    errors: Vec<f64>,
}

impl Case {
    fn fit(&self) -> Fit {
        let numbers = |cells: &Vec<Option<f64>>| cells.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect();
        let columns: Vec<(&String, Vec<f64>)> =
            self.data.iter().map(|(name, cells)| (name, numbers(cells))).collect();
        let table = columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values));
        Model::parse(&self.model).unwrap().fit(table).unwrap()
    }

    /// SciPy's errors come from finite differences, which are good to about three digits.
    fn agrees_with(&self, fit: &Fit) -> bool {
        let message = fit.message.as_deref().unwrap_or_default();
        let is_close =
            |(j, row): (usize, &thetahat::Estimate)| match (self.estimates.get(j), self.errors.get(j)) {
                (Some(estimate), Some(error)) => {
                    (row.estimate - estimate).abs() < 2e-3 * error
                        && row.se.is_some_and(|se| (se / error - 1.0).abs() < 3e-3)
                }
                (Some(estimate), None) => (row.estimate / estimate - 1.0).abs() < 1e-3,
                (None, _) => self.status.is_success() || row.se.is_none(),
            };
        fit.status == self.status
            && self.names.iter().all(|name| message.contains(name))
            && self.loglik.is_none_or(|loglik| (fit.loglik - loglik).abs() < 1e-5)
            && fit.parameters.iter().enumerate().all(is_close)
    }
}

#[track_caller]
fn check(count: usize, is_wanted: impl Fn(Status) -> bool) {
    let cases = include_str!("../literature/cases.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Case>(line).unwrap());
    let cases: Vec<Case> = cases.filter(|case| is_wanted(case.status)).collect();
    assert_eq!(cases.len(), count);
    let complaint = |case: &Case| {
        let fit = case.fit();
        (!case.agrees_with(&fit)).then(|| {
            format!("{}: {:?} at {:?}, {:?}", case.name, fit.status, fit.list_estimates(), fit.message)
        })
    };
    assert_eq!(cases.iter().filter_map(complaint).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn well_posed_models_agree_with_scipy() {
    check(60, |status| status == Status::Converged);
}

#[test]
fn ill_posed_models_get_the_right_verdict() {
    check(20, |status| status != Status::Converged);
}
