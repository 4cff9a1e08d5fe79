//! From columns to a model's data: coding, missing values and checks.

use serde_json::{Value, json};
use thetahat::data::Variable;
use thetahat::{DataOptions, Frame, Model, Table};

use crate::support::{CommandOutput, assert_close, get_estimates, run_with_input};

const MEAN: &str = "param mu; y ~ Normal(mu, 1)";

fn fit_model(model: &str, data: &str) -> CommandOutput {
    run_with_input(&["fit", "-e", model, "-", "--json"], data)
}

fn list_parameter_names(fit: &Value) -> Vec<&str> {
    fit["parameters"].as_array().unwrap().iter().map(|p| p["name"].as_str().unwrap()).collect()
}

#[test]
fn slices_reach_the_frame_without_a_copy() {
    let (model, y) = (Model::builtin("normal").unwrap(), [1.0, 2.0, 6.0]);
    let frame = Frame::new(&model, Table::new().numbers("y", &y), &DataOptions::default()).unwrap();
    assert!(matches!(&frame.variables[0], Variable::Scalar(values) if values.as_ptr() == y.as_ptr()));
    let mismatched = Table::new().numbers("y", &y).numbers("x", &y[1..]);
    assert!(model.fit(mismatched).unwrap_err().to_string().contains("`x` has 2 rows"));
}

#[test]
fn dropped_rows_are_counted_column_by_column() {
    let data = "y,region,unused\n1,EU,\n2,NA,\n,NA,\n4,EU,\n5,US,\n,Asia,\n";
    let model = "data y; data x = [1, region]; param b[x]; y ~ Normal(dot(b, x), 1)";
    let result = fit_model(model, data)
        .assert_stderr_contains(&["3 rows were dropped", "2 in y, 2 in region"])
        .parse_json();
    assert_eq!((&result["rows"], &result["missing"]), (&json!(3), &json!({"y": 2, "region": 2})));
    assert_eq!(list_parameter_names(&result), ["b[intercept]", "b[region=US]"]);
    let kept = run_with_input(&["fit", "-e", model, "-", "--json", "--na", ""], data).parse_json();
    assert_eq!(list_parameter_names(&kept), ["b[intercept]", "b[region=NA]", "b[region=US]"]);
    fit_model("data y = unused; param mu; y ~ Normal(mu, 1)", data)
        .assert_usage_error(&["every row", "6 in unused"]);
}

#[test]
fn row_is_kept_if_its_missing_value_is_not_needed() {
    let data = "works,wage\n1,2\n0,NA\n1,8\n0,0\n1,NA\n";
    for likelihood in [
        "likelihood if works == 1 then p * pdf(Normal(mu, 1), y) else 1 - p",
        "works ~ Bernoulli(p); likelihood pdf(Normal(mu, 1), y)^works",
        "works ~ Bernoulli(p); loglik -works * (y - mu)^2",
    ] {
        let model =
            format!("data works in {{0, 1}}; data y = log(wage); param p in (0, 1); param mu; {likelihood}");
        let result = fit_model(&model, data).assert_success().parse_json();
        assert_eq!((&result["rows"], &result["rows_dropped"]), (&json!(4), &json!(1)), "{likelihood}");
        assert_close(get_estimates(&result)[0], 0.5, 1e-7);
        assert_close(get_estimates(&result)[1], 4f64.ln(), 1e-7);
    }
}

#[test]
fn a_formula_of_columns_is_missing_just_where_it_needs_a_missing_cell() {
    let rows = |formula| {
        fit_model(&format!("data y = {formula}; {MEAN}"), "a,b\n0,NA\n1,2\n1,NA\n2,4\n").parse_json()["rows"]
            .clone()
    };
    assert_eq!(
        ["a / b", "a * b", "b > 0", "if a == 0 then 0 else b", "a > 0 and b > 0"].map(rows),
        [2, 2, 2, 3, 3]
    );
}

#[test]
fn an_undefined_value_is_an_error_and_not_a_dropped_row() {
    fit_model(&format!("data y = log(a); {MEAN}"), "a\n1\n-2\n")
        .assert_usage_error(&["line 3", "log(a)", "a is -2"]);
    fit_model(&format!("data y = a / b; {MEAN}"), "a,b\n1,2\n0,0\n").assert_usage_error(&[
        "line 3",
        "undefined",
        "b is 0",
    ]);
    fit_model(&format!("data y; {MEAN}"), "y\n1\nInf\n").assert_usage_error(&["line 3", "inf", "finite"]);
}

#[test]
fn data_outside_the_support_are_named_by_column_line_and_value() {
    let poisson = "data y = visits; param rate > 0; y ~ Poisson(rate)";
    fit_model(poisson, "visits\n0\n3\n").assert_success();
    fit_model(poisson, "visits\n0\nNA\n-1\n").assert_usage_error(&["`visits` is -1", "line 4", "Poisson"]);
    fit_model(poisson, "visits\n0\n2.5\n").assert_usage_error(&["`visits` is 2.5", "line 3", "whole"]);
    fit_model("data t; param a, b > 0; t ~ Gamma(a, b)", "t\n1\n0\n2\n")
        .assert_usage_error(&["`t` is 0", "line 3", "Gamma"]);
    fit_model("data y, m; param p in (0, 1); y ~ Binomial(m, p)", "y,m\n1,2\n4,3\n")
        .assert_usage_error(&["line 3", "4"]);
    fit_model(&format!("data y, w; weight w; {MEAN}"), "y,w\n1,2\n4,-1\n")
        .assert_usage_error(&["`w` is -1", "line 3"]);
    fit_model(&format!("data y in {{1, 3}}; {MEAN}"), "y\n1\n2\n3\n")
        .assert_usage_error(&["`y` is 2", "line 3"]);
}

#[test]
fn text_response_reports_the_event_level() {
    for (cells, event) in [
        ("TRUE\nfalse\ntrue\ntrue", "1 for TRUE"),
        ("Yes\nno\nYes\nYes", "1 for Yes"),
        ("dead\nalive\ndead\ndead", "1 for dead"),
    ] {
        let result = run_with_input(&["fit", "bernoulli", "-", "--json"], format!("y\n{cells}\n"))
            .assert_stderr_contains(&[event]);
        assert_close(get_estimates(&result.parse_json())[0], 0.75, 1e-9);
    }
    run_with_input(&["fit", "bernoulli", "-"], "y\na\nb\nc\n").assert_usage_error(&["`y`", "text"]);
}

#[test]
fn typo_in_a_compared_string_is_an_error() {
    let model = "data y = status == \"Dead\"; param p in (0, 1); y ~ Bernoulli(p)";
    fit_model(model, "status\ndead\nalive\n").assert_usage_error(&["did you mean \"dead\""]);
}

#[test]
fn wildcard_lists_its_columns_and_excludes_non_predictors() {
    let data =
        "name,dose,y,blank,size\nAda,10,1,,3\nBo,2,2,,1\nCy,10,4,,4\nDi,2,3,,1\nEd,2.5,9,,5\nFay,2.5,7,,9\n";
    let model = "data y; data x = [1, .., factor(dose)]; param b[x]; y ~ Normal(dot(b, x), 1)";
    let result = fit_model(model, data).assert_stderr_contains(&[
        "`..` stands for size",
        "`name`",
        "`blank`",
        "baseline of `dose` is 2",
    ]);
    assert_eq!(
        list_parameter_names(&result.parse_json()),
        ["b[intercept]", "b[size]", "b[dose=2.5]", "b[dose=10]"]
    );
}

#[test]
fn constants_take_their_values_from_the_model_or_from_set() {
    let fit_with_args = |set: &[&str]| {
        let model = "const k > 0; const twice = 2 * k; data y = a * twice; param mu; y ~ Normal(mu, 1)";
        run_with_input(&[&["fit", "-e", model, "-", "--json"], set].concat(), "a\n1\n3\n")
    };
    assert_close(get_estimates(&fit_with_args(&["--set", "k=5"]).parse_json())[0], 20.0, 1e-12);
    fit_with_args(&[]).assert_usage_error(&["--set k="]);
    fit_with_args(&["--set", "k=-1"]).assert_usage_error(&["`k` is -1"]);
    fit_with_args(&["--set", "j=1"]).assert_usage_error(&["no constant `j`"]);
}

#[test]
fn a_missing_column_or_header_is_named() {
    fit_model(&format!("data y = hieght; {MEAN}"), "height\n1\n")
        .assert_usage_error(&["`hieght`", "did you mean `height`"]);
    fit_model(&format!("data y; {MEAN}"), "1.5\n2.5\n").assert_usage_error(&["names the columns"]);
    fit_model(&format!("data y; {MEAN}"), "y\n").assert_usage_error(&["no rows"]);
    fit_model(&format!("data y = t - T; {MEAN}"), "T\n1\n").assert_usage_error(&["no column `t`"]);
}
