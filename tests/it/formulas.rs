//! R's formulas give R's coefficients and predictions. `tests/data/expected.R` computes the expected values.

use serde_json::Value;
use thetahat::{DataOptions, Frame, Model, Table};

use crate::support::{
    CommandOutput, TemporaryDirectory, assert_close, get_estimates, parse_csv_column, run_command,
    run_with_input,
};

const BIRTHS: &str = "tests/data/births.csv";

fn parse_numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn formulas_fit_and_predict_as_they_do_in_r() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../data/expected.json")).unwrap();
    let scratch = TemporaryDirectory::new();
    let saved = scratch.get_path("fit.json");
    for case in &cases {
        let [model, data, formula] = ["model", "data", "formula"].map(|key| case[key].as_str().unwrap());
        println!("{model} {formula}");
        // R fits these two by BFGS, which is less accurate.
        let tolerance = if matches!(model, "multinomial" | "ordered-logit") { 1e-4 } else { 1e-6 };
        let assert_all_close = |actual: &[f64], expected: &Value| {
            assert_eq!(actual.len(), parse_numbers(expected).len());
            actual
                .iter()
                .zip(parse_numbers(expected))
                .for_each(|(&actual, expected)| assert_close(actual, expected, tolerance));
        };
        let data = format!("tests/data/{data}");
        let fit = run_command(&["fit", model, &data, "--formula", formula, "--json", "--save", &saved])
            .assert_success()
            .parse_json();
        let is_entry = |parameter: &&Value| parameter["name"].as_str().unwrap().contains('[');
        let entries = fit["parameters"].as_array().unwrap().iter().filter(is_entry).count();
        assert_all_close(&get_estimates(&fit)[..entries], &case["coefficients"]);
        // The new file has its columns in another order, no response, and two of the three groups.
        for (column, expected) in case["predictions"].as_object().into_iter().flatten() {
            let predicted = run_command(&["predict", &saved, "tests/data/new-births.csv"]).assert_success();
            assert_all_close(&parse_csv_column(&predicted.stdout, column), expected);
        }
    }
}

#[test]
fn every_built_in_model_takes_a_formula_and_predicts() {
    let scratch = TemporaryDirectory::new();
    let saved = scratch.get_path("fit.json");
    for (model, text) in thetahat::model::list_builtin_models() {
        let response = match *model {
            "bernoulli" | "logistic" | "probit" => "low",
            "poisson" | "negative-binomial" | "zero-inflated-poisson" | "tobit" => "ftv",
            "ordered-logit" | "multinomial" => "race",
            "beta" => "I(lwt / 300)",
            "weibull" => "Surv(lwt, smoke)",
            _ => "lwt",
        };
        let formula = format!("{response} ~ {}", if text.contains("data x") { "age" } else { "1" });
        run_command(&["derive", model, "--formula", &formula]).assert_success();
        run_command(&["fit", model, BIRTHS, "--formula", &formula, "--save", &saved]).assert_success();
        let predicted =
            run_command(&["predict", &saved, "tests/data/new-births.csv"]).assert_success().stdout;
        let column = if *model == "multinomial" { "p[2]" } else { "mean" };
        assert!(
            parse_csv_column(&predicted, column).iter().all(|&value| value > 0.0),
            "{model}: {predicted}"
        );
    }
}

#[test]
fn built_in_model_without_its_response_suggests_a_formula() {
    run_command(&["fit", "logistic", BIRTHS])
        .assert_usage_error(&["thetahat fit logistic tests/data/births.csv --formula 'low ~ .'"]);
    run_command(&["fit", "weibull", "tests/data/lung.csv"]).assert_usage_error(&["Surv(TIME, EVENT) ~ ."]);
}

#[test]
fn invalid_formula_reports_its_cause() {
    for (formula, fragment) in [
        ("low ~ age^2", "I(age^2)"),
        ("low ~ age + (1 | race)", "random effects"),
        ("low ~ poly(age, 2)", "I(x^2)"),
        ("low ~ log(age", "never closed"),
        ("low ~ age +", "expected a column"),
        ("~ age", "the response"),
        ("low ~ agee", "did you mean `age`"),
        ("low ~ . - bwtt", "did you mean `bwt`"),
        ("low ~ 0", "at least one predictor"),
        ("low ~ age]; param z", "no meaning"),
    ] {
        run_command(&["fit", "logistic", BIRTHS, "--formula", formula]).assert_usage_error(&[fragment]);
    }
    run_command(&["fit", "normal", BIRTHS, "--formula", "bwt ~ age"]).assert_usage_error(&["~ 1"]);
}

const SMALL_TABLE: &str = "y,x,z,k,l\n1,1,2,1,TRUE\n3,-2,1,2,FALSE\n2,3,-1,7,TRUE\n6,-1,3,1,FALSE\n4,2,-2,2,TRUE\n\
                           9,-3,4,7,FALSE\n5,4,1,1,TRUE\n8,2,2,2,FALSE\n";

fn fit_small_table(formula: &str) -> CommandOutput {
    run_with_input(&["fit", "linear", "-", "-f", formula, "--json"], SMALL_TABLE)
}

#[test]
fn casts_offsets_and_spacing_have_their_meaning_in_r() {
    for (formula, equivalent) in [
        ("y ~ as.numeric(factor(k))", "y ~ pmin(k, 3)"),
        ("y ~ I(as.integer(factor(k))^2)", "y ~ I(pmin(k, 3)^2)"),
        ("y ~ z:as.numeric(l)", "y ~ I(z * l)"),
        ("y ~ 0 + as.numeric(z > 0)", "y ~ 0 + I(1 * (z > 0))"),
        ("y ~ x + offset(z > 0) + offset(k)", "I(y - (z > 0) - k) ~ x"),
        ("y ~ x + offset(2*z) + offset(2 * z)", "I(y - 2 * z) ~ x"),
        ("y ~ x + log(k+1) - log( k + 1.0 )", "y ~ x"),
        ("y ~ x +\n + z", "y ~ x + z"),
        ("y ~ log(k, base = 2)", "y ~ log2(k)"),
    ] {
        let [actual, expected] = [formula, equivalent]
            .map(|text| get_estimates(&fit_small_table(text).assert_success().parse_json()));
        assert_eq!(actual.len(), expected.len(), "{formula}");
        actual.into_iter().zip(expected).for_each(|(actual, expected)| assert_close(actual, expected, 1e-9));
    }
    fit_small_table("y ~ I(x / max(x, z))").assert_usage_error(&["`max`", "pmax"]);
}

#[test]
fn lowering_errors_point_at_the_text_that_the_user_typed() {
    fit_small_table("y ~ x + I(z > 0 & foo(k))").assert_usage_error(&[
        "unknown function `foo`",
        "formula:1:19",
        "I(z > 0 & foo(k))",
    ]);
    fit_small_table("y ~ offset(exp(x, z))").assert_usage_error(&["takes 1 argument", "formula:1:12"]);
}

#[test]
fn saved_model_text_reproduces_the_transformed_syntax_tree() {
    let table = Table::new()
        .numbers("y", &[1.0, 2.0, 4.0, 3.0, 2.0, 1.0])
        .numbers("pi", &[1.0, 2.0, 2.0, 5.0, 1.0, 5.0])
        .numbers("in", &[3.0, 1.0, 2.0, 2.0, 7.0, 1.0]);
    let options = DataOptions::default();
    for formula in [
        "y ~ pi * factor(in>1&!FALSE) + log10( in ) + offset(in > 1) + offset(`pi`)",
        "y ~ 0 + ifelse(in > 2 | `pi` == 5,\n TRUE, FALSE):I((pmin(in,2))*pi) + as.numeric(factor(`pi`))",
        "y ~ .^2",
    ] {
        let model = Model::builtin("ordered-logit").unwrap().with_formula(formula, &table).unwrap();
        let transformed = model.expand_ellipsis(&table, &options).unwrap().unwrap();
        let reparsed = Model::parse(transformed.source()).unwrap();
        assert!(transformed.likelihood() == reparsed.likelihood(), "{formula}");
        let [actual, expected] =
            [&transformed, &reparsed].map(|model| Frame::new(model, table.clone(), &options).unwrap().coding);
        assert_eq!(actual, expected);
    }
}

#[test]
fn prediction_uses_the_level_indices_of_the_fit() {
    let scratch = TemporaryDirectory::new();
    let saved_path = scratch.get_path("fit.json");
    let arguments =
        ["fit", "linear", "-", "-f", "y ~ as.numeric(factor(k))", "--json", "--save", &saved_path];
    let coefficients = get_estimates(&run_with_input(&arguments, SMALL_TABLE).parse_json());
    let predictions = run_with_input(&["predict", &saved_path, "-"], "k\n7\n").assert_success().stdout;
    assert_close(parse_csv_column(&predictions, "mean")[0], coefficients[0] + 3.0 * coefficients[1], 1e-12);
    run_with_input(&["predict", &saved_path, "-"], "k\n3\n").assert_usage_error(&["never saw"]);
}
