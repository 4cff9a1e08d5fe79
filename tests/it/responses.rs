//! The analysis of the response: which means `predict` gives, and which fits `compare` accepts and tests.

use crate::support::{CommandOutput, TemporaryDirectory, assert_close, parse_csv_column, run_command};

const BIRTHS: &str = "tests/data/births.csv";

/// `model` is the text of a model, or the name of a built-in one followed by `:` and a formula.
fn save_fit(scratch: &TemporaryDirectory, name: &str, model: &str, options: &[&str]) -> String {
    let path = scratch.get_path(name);
    let source =
        model.split_once(": ").map_or(vec!["-e", model], |(builtin, formula)| vec![builtin, "-f", formula]);
    run_command(&[&["fit"], &source[..], &[BIRTHS, "--save", &path], options].concat()).assert_success();
    path
}

fn compare_models(first: &str, second: &str) -> CommandOutput {
    let scratch = TemporaryDirectory::new();
    run_command(&[
        "compare",
        &save_fit(&scratch, "a", first, &[]),
        &save_fit(&scratch, "b", second, &[]),
        "--json",
    ])
}

#[test]
fn a_verified_mean_equals_the_sample_mean_that_its_scores_imply() {
    let scratch = TemporaryDirectory::new();
    // The mean of `ftv` is 150/189.
    for (model, expected) in [
        ("data y = ftv + 1; param m > 0; y ~ Poisson(m); likelihood 1 / (1 - exp(-m))", 339.0 / 189.0),
        ("data ftv; param m > 0; loglik ftv * log(m) - m", 150.0 / 189.0),
        ("data ftv; param p in (0, 1); likelihood choose(9, ftv) * p^ftv * (1 - p)^(9 - ftv)", 150.0 / 189.0),
    ] {
        let predicted = run_command(&["predict", &save_fit(&scratch, "fit.json", model, &[]), BIRTHS])
            .assert_success()
            .stdout;
        assert_close(parse_csv_column(&predicted, "mean")[0], expected, 1e-7);
    }
}

#[test]
fn a_flag_or_an_indicator_of_the_response_gets_no_mean() {
    let scratch = TemporaryDirectory::new();
    for model in [
        "data lwt > 0; data smoke in {0, 1}; param a; param k > 0; loglik smoke * (a + log(k) + (k - 1) * log(lwt)) - exp(a) * lwt^k",
        "data ftv; data z = ftv == 0; param m > 0; param w in (0, 1); loglik z * log(w + (1 - w) * exp(-m)) + (1 - z) * (log(1 - w) - m + ftv * log(m) - lgamma(ftv + 1))",
        "data bwt; param m; param s > 0; bwt ~ StudentT(0.9, m, s)",
    ] {
        run_command(&["predict", &save_fit(&scratch, "fit.json", model, &[]), BIRTHS])
            .assert_usage_error(&["mean"]);
    }
}

#[test]
fn likelihoods_under_different_measures_are_refused() {
    for (first, second, reason) in [
        ("poisson: ftv ~ age", "linear: ftv ~ age", "density"),
        ("tobit: ftv ~ age", "linear: ftv ~ age", "point mass"),
        ("weibull: Surv(lwt, smoke) ~ age", "weibull: Surv(lwt, low) ~ age", "censored"),
        ("poisson: ftv ~ 1", "data ftv; param m > 0; loglik ftv * log(m) - m", "constant"),
        (
            "linear: bwt ~ 1",
            "data bwt; param m; param s > 0; loglik -log(s) - (bwt - m)^2 / (2 * s^2)",
            "constant",
        ),
        (
            "gamma: bwt ~ 1",
            "data bwt; param m; param s > 0; likelihood pdf(Normal(m, s), log(bwt))",
            "log(bwt)",
        ),
    ] {
        compare_models(first, second).assert_usage_error(&[reason]);
    }
}

#[test]
fn comparable_fits_are_tested_only_if_nested() {
    let hinge = |knot: u32, extra: &str| {
        format!(
            "data bwt, lwt, age; param a, b{}; param s > 0; bwt ~ Normal(a + b * max(lwt - {knot}, 0){extra}, s)",
            if extra.is_empty() { "" } else { ", c" }
        )
    };
    let censored_lognormal = "data lwt > 0; data c = smoke == 0; param m; param s > 0; likelihood if c == 1 then sf(LogNormal(m, s), lwt) else pdf(LogNormal(m, s), lwt)";
    let log_density = "data bwt; param m; param s > 0; likelihood pdf(Normal(m, s), log(bwt))";
    let poisson_kernel = |column: &str| {
        format!("data ftv, {column}; param a, b; m = exp(a + b * {column}); loglik ftv * log(m) - m")
    };
    for (first, second, test_count) in [
        (&*hinge(120, ""), &*hinge(120, " + c * age"), 1),
        (&hinge(120, ""), &hinge(150, " + c * age"), 0),
        (
            "data bwt, lwt; param a, b; param v > 0; bwt ~ Normal(a + b * lwt, variance = v)",
            "linear: bwt ~ age + lwt",
            1,
        ),
        (log_density, "linear: log(bwt) ~ age", 0),
        ("weibull: Surv(lwt, smoke) ~ 1", censored_lognormal, 0),
        (&poisson_kernel("age"), &poisson_kernel("lwt"), 0),
    ] {
        let comparison = compare_models(first, second).assert_success().parse_json();
        assert_eq!(comparison["tests"].as_array().unwrap().len(), test_count, "{first} in {second}");
    }
}

#[test]
fn a_parameter_that_vanishes_in_the_smaller_model_prevents_the_test() {
    let comparison = compare_models("normal: lwt ~ 1", "mixture: lwt ~ 1")
        .assert_stderr_contains(&["no effect"])
        .parse_json();
    assert!(comparison["tests"].as_array().unwrap().is_empty());
}

#[test]
fn a_null_on_the_boundary_halves_the_p_value() {
    let comparison = compare_models("poisson: ftv ~ age", "zero-inflated-poisson: ftv ~ age").parse_json();
    let [statistic, p] = ["statistic", "p"].map(|key| comparison["tests"][0][key].as_f64().unwrap());
    assert_close(p, libm::erfc((statistic / 2.0).sqrt()) / 2.0, 1e-9);
}

#[test]
fn sandwich_fits_get_no_likelihood_ratio_test() {
    let scratch = TemporaryDirectory::new();
    let [smaller, larger] = [("a", "poisson: ftv ~ 1"), ("b", "poisson: ftv ~ age")]
        .map(|(name, model)| save_fit(&scratch, name, model, &["--robust"]));
    let comparison = run_command(&["compare", &smaller, &larger, "--json"])
        .assert_stderr_contains(&["sandwich"])
        .parse_json();
    assert!(comparison["tests"].as_array().unwrap().is_empty());
}
