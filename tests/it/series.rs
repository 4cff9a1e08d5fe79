//! `...` expands up to the maximum of the data.

use thetahat::{DataOptions, Model, Table};

use crate::support::{TemporaryDirectory, assert_close, parse_csv_column, run_command, run_with_input};

const CATEGORICAL_MODEL: &str = "data y in {0, 1, 2, ...}; param p1 > 0; param p2 > 0; ...
y + 1 ~ Categorical([1, p1, p2, ...] / sum([1, p1, p2, ...]))";

fn expand_series(model: &str, y: &[f64]) -> String {
    let (model, table) = (Model::parse(model).unwrap(), Table::new().numbers("y", y).numbers("x1", y));
    model.expand_ellipsis(&table, &DataOptions::default()).unwrap().unwrap().source().into()
}

#[test]
fn only_names_declared_by_repeated_statements_are_renumbered() {
    let model = "data y in {1, 2, 3, ...}; data x1; param c₁; param c₂ > c₁; ...
F1 = Phi(c1 - x1); F2 = Phi(c2 - x1); …
y ~ Categorical([F1, F2 - F1, ..., 1 - F2])";
    let longer = "data y in {1, 2, 3, 4}; data x1; param c₁; param c2 > c1\nparam c3 > c2
F1 = Phi(c1 - x1); F2 = Phi(c2 - x1)\nF3 = Phi(c3 - x1)
y ~ Categorical([F1, F2 - F1, F3 - F2, 1 - F3])";
    assert_eq!(expand_series(model, &[1.0, 4.0]), longer);
    let shorter = "data y in {1, 2}; data x1; param c₁; \nF1 = Phi(c1 - x1); \ny ~ Categorical([F1, 1 - F1])";
    assert_eq!(expand_series(model, &[1.0, 2.0]), shorter);
}

#[test]
fn integer_is_incremented_only_after_its_predecessor() {
    let model = "data y in {1, 2, ...}; param a; y ~ Categorical(softmax(a * [1, 2, ...] + [1, 1, ...]))";
    let longer = "data y in {1, 2, 3}; param a; y ~ Categorical(softmax(a * [1, 2, 3] + [1, 1, 1]))";
    assert_eq!(expand_series(model, &[1.0, 3.0]), longer);
}

#[test]
fn the_library_fits_every_level_of_the_complete_rows() {
    let y = [0.0, 0.0, 1.0, 2.0, 2.0, 2.0, 3.0, 4.0, 4.0, f64::NAN];
    let fit = Model::parse(CATEGORICAL_MODEL).unwrap().fit(Table::new().numbers("y", &y)).unwrap();
    assert_eq!(fit.parameters.len(), 4);
    fit.parameters
        .iter()
        .zip([0.5, 1.5, 0.5, 1.0])
        .for_each(|(actual, odds)| assert_close(actual.estimate, odds, 1e-8));
}

#[test]
fn a_saved_fit_predicts_all_its_levels_whatever_the_new_file_holds() {
    let scratch = TemporaryDirectory::new();
    let saved = scratch.get_path("fit.json");
    let formula = "I(pmin(ftv, 4) + 1) ~ age";
    run_command(&["fit", "ordered-logit", "tests/data/births.csv", "-f", formula, "--save", &saved])
        .assert_success();
    let predicted = run_with_input(&["predict", &saved, "-"], "age,ftv\n25,0\n").assert_success().stdout;
    assert_close(
        (1..=5).map(|level| parse_csv_column(&predicted, &format!("p[{level}]"))[0]).sum(),
        1.0,
        1e-12,
    );
}

#[test]
fn invalid_ellipsis_reports_its_cause() {
    let cases = [
        ("data y; param c1; param c2 > c1; ...; y ~ Normal(c1, c2)", "nothing says how far"),
        ("data y; param p; y ~ Categorical([p, p, ...])", "nothing says how far"),
        ("data y in {1, 3, ...}; param p; y ~ Poisson(p)", "two consecutive integers"),
        ("data y, z in {1, 2, ...}; param p; y ~ Poisson(p * z)", "only one data name"),
        ("data y in {1, 2, ...}; param p; ...; y ~ Poisson(p)", "must end in a number"),
        ("data y in {1, 2, ...}; param p1; ...; ...; y ~ Poisson(p1)", "cannot be repeated"),
        ("data y in {1, 2, ...}; param p; y ~ Categorical([p, ...])", "at least two items"),
        ("...; data y in {1, 2, ...}; param p; y ~ Poisson(p)", "nothing says how far"),
    ];
    cases
        .iter()
        .for_each(|(model, cause)| run_command(&["derive", "-e", model]).assert_usage_error(&[cause]));
    run_with_input(&["fit", "-e", CATEGORICAL_MODEL, "-"], "y\n0\n1\n99\n")
        .assert_usage_error(&["up to 99", "30 values"]);
    run_with_input(&["fit", "-e", CATEGORICAL_MODEL, "-"], "y\n0\n1.5\n4\n")
        .assert_usage_error(&["line 3", "1.5"]);
}

#[test]
fn error_in_an_expanded_statement_points_at_the_typed_statement() {
    let model = "data y in {1, 2, ...}; param c1; ...\ndata c3\ny ~ Normal(c1 + c3, 1)";
    run_with_input(&["fit", "-e", model, "-"], "y,c3\n1,0\n4,1\n")
        .assert_usage_error(&["`c3` is declared twice", "-e:2:6"]);
}
