//! Small-sample tests and intervals. Expected values are from R, unless a formula is given.

use serde_json::Value;

use crate::support::{TemporaryDirectory, assert_close, parse_csv_column, run_command, run_with_input};

const BIRTHS: &str = "tests/data/births.csv";

fn fit_json(arguments: &[&str]) -> Value {
    run_command(&[&["fit"], arguments, &["--json"]].concat()).assert_success().parse_json()
}

fn fit_csv(rows: &str, arguments: &[&str]) -> Value {
    run_with_input(&[&["fit"], arguments, &["-", "--json"]].concat(), rows).assert_success().parse_json()
}

#[track_caller]
fn get_row<'f>(fit: &'f Value, name: &str) -> &'f Value {
    let mut rows = ["parameters", "derived"].into_iter().flat_map(|key| fit[key].as_array().unwrap());
    rows.find(|row| row["name"] == name).unwrap()
}

#[track_caller]
fn assert_fields(row: &Value, expected: &[(&str, f64)], tolerance: f64) {
    for (key, value) in expected {
        assert_close(row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}")), *value, tolerance);
    }
}

#[test]
fn every_spelling_of_a_linear_model_matches_lm() {
    let expected = [
        ("se_adjusted", 1.713493797e+00),
        ("df", 187.0),
        ("p", 1.050417612e-02),
        ("lower", 1.048845218e+00),
        ("upper", 7.809369995e+00),
    ];
    for likelihood in [
        "param s > 0; bwt ~ Normal(a + b * lwt, s)",
        "param v > 0; bwt ~ Normal(a + b * lwt, variance = v)",
        "param t > 0; loglik log(t) / 2 - t * (bwt - a - b * lwt)^2 / 2",
        "param u; loglik -u - exp(-2 * u) * (a + b * lwt - bwt)^2 / 2",
        "param s > 0; likelihood normalpdf((bwt - a - b * lwt) / s) / s",
        "param s > 0; m = a + b * lwt; loglik -log(s) - (bwt^2 - 2 * bwt * m + m^2) / (2 * s^2)",
        "param s > 0; bwt - a - b * lwt ~ Normal(0, s)",
    ] {
        println!("{likelihood}");
        let model = format!("data bwt, lwt; param a, b; {likelihood}");
        for options in [&[][..], &["--profile"]] {
            assert_fields(
                get_row(&fit_json(&[&["-e", &model, BIRTHS], options].concat()), "b"),
                &expected,
                1e-6,
            );
        }
    }
    let nonlinear = "data bwt, lwt; param a, b, k; param s > 0; bwt ~ Normal(a + b * lwt^k, s)";
    assert_fields(get_row(&fit_json(&["-e", nonlinear, BIRTHS, "--fix", "k=1"]), "b"), &expected, 1e-6);
    assert_eq!(get_row(&fit_json(&["-e", nonlinear, BIRTHS, "--fix", "k=0.5"]), "b")["df"], 187);
}

#[test]
fn models_outside_the_normal_linear_case_have_no_df() {
    for likelihood in [
        "param s > 0; bwt ~ Normal(a + b * lwt, s); b ~ Normal(0, 10)",
        "param s > 0; bwt ~ Normal(exp(a + b * lwt), s)",
        "bwt ~ Normal(a + b * lwt, 700)",
        "param s > 0; bwt ~ Normal(a + b * lwt, s + 100 * (lwt > 150))",
        "param s > 0; loglik -2 * log(s) - (bwt - a - b * lwt)^2 / (2 * s^2)",
        "param s > 0; bwt ~ InverseGaussian(1 / (a + b * lwt), s)",
    ] {
        let fit = fit_json(&["-e", &format!("data bwt, lwt; param a, b; {likelihood}"), BIRTHS]);
        assert!(get_row(&fit, "a")["df"].is_null(), "{likelihood}");
    }
}

#[test]
fn the_scale_has_the_chi_square_interval() {
    let fit =
        fit_csv("y\n1\n4\n2\n8\n5\n10\n", &["normal", "--derived", "v=sigma^2", "--derived", "u=log(sigma)"]);
    // RSS is 60, on 5 degrees of freedom.
    let (lower, upper): (f64, f64) = (60.0 / 12.8325019940300, 60.0 / 0.831211613486663);
    assert_fields(get_row(&fit, "v"), &[("lower", lower), ("upper", upper)], 1e-8);
    assert_fields(get_row(&fit, "sigma"), &[("lower", lower.sqrt()), ("upper", upper.sqrt())], 1e-8);
    assert_fields(get_row(&fit, "u"), &[("p", 2.430913955e-11)], 1e-6);
}

#[test]
fn the_interval_at_level_one_minus_p_ends_at_zero() {
    let model = "data low, smoke; param a; param b in (-1, 3); low ~ Bernoulli(sigmoid(a + b * smoke))";
    for options in [&[][..], &["--profile"], &["--cluster", "age"], &["--robust", "--profile"]] {
        let arguments =
            [&["-e", model, BIRTHS, "--derived", "d=sigmoid(a + b) - sigmoid(a)"], options].concat();
        let fit = fit_json(&arguments);
        for name in ["b", "d"] {
            let level = (1.0 - get_row(&fit, name)["p"].as_f64().unwrap()).to_string();
            let lower =
                get_row(&fit_json(&[&arguments[..], &["--level", &level]].concat()), name)["lower"].as_f64();
            assert!(lower.unwrap().abs() < 1e-5, "{name} with {options:?} ends at {lower:?}");
        }
    }
}

#[test]
fn an_error_that_rests_on_one_cluster_is_null() {
    let mut random = fastrand::Rng::with_seed(1);
    let format_row = |row: usize| {
        format!("{},{},{},{},{}\n", random.f64(), random.f64(), row % 6, row.min(1), random.u8(..2))
    };
    let rows = "y,x,g,later,flag\n".to_owned() + &(0..120).map(format_row).collect::<String>();
    for (formula, options, expected) in [
        ("y ~ x + I(g == 2)", &["--cluster", "g"][..], [true, true, false]),
        ("y ~ x + I(g > 0)", &["--cluster", "g"], [false, true, false]),
        ("y ~ x + I(g > 1)", &["--cluster", "g"], [true, true, true]),
        ("y ~ x + later", &["--robust"], [false, true, false]),
        ("flag ~ x + I(g > 0)", &["--robust"], [true, true, true]),
    ] {
        let fit = fit_csv(&rows, &[&["linear", "-f", formula], options].concat());
        let actual = [0, 1, 2].map(|index| !fit["parameters"][index]["se"].is_null());
        assert_eq!(actual, expected, "{formula}");
    }
    let fit = fit_csv(
        &rows,
        &["linear", "-f", "y ~ later", "--robust", "--derived", "m=theta[intercept] + theta[later]"],
    );
    assert!(get_row(&fit, "m")["se"].is_f64());
    assert!(fit_csv(&rows, &["linear", "-f", "flag ~ 1", "--robust"])["parameters"][0]["se"].is_f64());
}

#[test]
fn a_map_sandwich_centers_the_scores() {
    let fit = fit_csv(
        "y\n1\n4\n2\n8\n5\n10\n",
        &["-e", "data y; param m; y ~ Normal(m, 1); m ~ Normal(0, 0.5)", "--robust"],
    );
    // The root of the sum of squares about the sample mean, over the information 6 + 4.
    assert_fields(get_row(&fit, "m"), &[("se", 60f64.sqrt() / 10.0)], 1e-9);
}

#[test]
fn the_profile_of_a_derived_quantity_is_that_of_the_reparameterized_model() {
    let direct = fit_json(&[
        "-e",
        "data low, lwt; param m, b; low ~ Bernoulli(sigmoid(b * (lwt - m)))",
        BIRTHS,
        "--profile",
    ]);
    let derived = fit_json(&[
        "logistic",
        BIRTHS,
        "-f",
        "low ~ lwt",
        "--profile",
        "--derived",
        "m=-theta[intercept] / theta[lwt]",
    ]);
    let expected = ["lower", "upper", "p"].map(|key| (key, get_row(&direct, "m")[key].as_f64().unwrap()));
    assert_fields(get_row(&derived, "m"), &expected, 1e-4);
}

#[test]
fn the_profile_interval_of_a_ratio_with_an_uncertain_denominator_is_unbounded() {
    let fit =
        fit_json(&["logistic", BIRTHS, "-f", "low ~ age", "--profile", "--derived", "r=1 / theta[age]"]);
    assert!(get_row(&fit, "r")["lower"].is_null());
}

#[test]
fn a_profile_interval_spans_every_mode_above_the_cutoff() {
    let values = [-10.2, -10.0, -9.5, 10.0, 10.2, 10.3];
    let rows: String = values.iter().map(|value| format!("{value}\n")).collect();
    let fit = fit_csv(&format!("y\n{rows}"), &["-e", "data y; param m; y ~ Cauchy(m, 1)", "--profile"]);
    let compute_loglik =
        |location: f64| -values.iter().map(|value| (value - location).powi(2).ln_1p()).sum::<f64>();
    let [lower, estimate, upper] =
        ["lower", "estimate", "upper"].map(|key| get_row(&fit, "m")[key].as_f64().unwrap());
    assert!(lower < -10.0 && upper > 10.3);
    for endpoint in [lower, upper] {
        assert_close(2.0 * (compute_loglik(estimate) - compute_loglik(endpoint)), 3.841458820694124, 1e-5);
    }
}

#[test]
fn an_uncentered_polynomial_has_the_intervals_of_the_centered_one() {
    let (scratch, mut random) = (TemporaryDirectory::new(), fastrand::Rng::with_seed(2));
    let rows: String =
        (0..90).map(|row| format!("{},{},{}\n", random.f64(), 2010 + row % 15, row % 15 - 7)).collect();
    let (data, saved) =
        (scratch.write_file("years.csv", format!("y,year,t\n{rows}")), scratch.get_path("fit.json"));
    let [uncentered, centered] = [("year", 2020), ("t", 3)].map(|(x, value)| {
        let formula = format!("y ~ {x} + I({x}^2) + I({x}^3) + I({x}^4)");
        let terms = (2..=4).map(|power| format!(" + theta[{x}^{power}] * {value}^{power}"));
        let derived = format!("m=theta[intercept] + theta[{x}] * {value}{}", terms.collect::<String>());
        let fit = fit_json(&["linear", &data, "-f", &formula, "--derived", &derived, "--save", &saved]);
        let predicted = run_command(&["predict", &saved, &data]).assert_success().stdout;
        let derived = ["lower", "upper"].map(|key| get_row(&fit, "m")[key].as_f64().unwrap());
        [&parse_csv_column(&predicted, "lower"), &parse_csv_column(&predicted, "upper"), &derived[..]]
            .concat()
    });
    uncentered.iter().zip(centered).for_each(|(actual, expected)| assert_close(*actual, expected, 1e-6));

    // Version 1 has only the covariance of the declared parameters, in which the variances cancel.
    run_command(&["fit", "linear", &data, "-f", "y ~ year + I(year^2) + I(year^3)", "--save", &saved])
        .assert_success();
    let mut file: Value = serde_json::from_slice(&std::fs::read(&saved).unwrap()).unwrap();
    file["version"] = 1.into();
    file.as_object_mut().unwrap().remove("uncertainty");
    let predicted = run_command(&["predict", &scratch.write_file("old.json", file.to_string()), &data])
        .assert_stderr_contains(&["rounding"])
        .stdout;
    assert!(parse_csv_column(&predicted, "lower").iter().all(|lower| lower.is_nan()));
}
