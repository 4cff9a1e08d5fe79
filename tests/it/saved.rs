//! Saved fits, predictions and comparisons.

use crate::support::{
    CommandOutput, TemporaryDirectory, assert_close, get_estimates, parse_csv_column, run_command,
    run_with_input,
};

const BIRTHS: &str = "tests/data/births.csv";
const VERSION_1: &str = "tests/data/version-1.json";

fn run_predict(rows: &str, options: &[&str]) -> CommandOutput {
    run_with_input(&[&["predict", VERSION_1, "-"], options].concat(), rows)
}

#[test]
fn a_fit_saved_in_version_1_still_opens() {
    let predicted = run_command(&["predict", VERSION_1, "tests/data/new-births.csv"]).assert_success().stdout;
    let cases: Vec<serde_json::Value> = serde_json::from_str(include_str!("../data/expected.json")).unwrap();
    let case = cases.iter().find(|case| case["formula"] == "low ~ age + log(lwt) + group + smoke").unwrap();
    for column in ["mean", "lower", "upper"] {
        assert_close(
            parse_csv_column(&predicted, column)[1],
            case["predictions"][column][1].as_f64().unwrap(),
            1e-6,
        );
    }
    // Its fingerprints must also still match those that are made today.
    let scratch = TemporaryDirectory::new();
    let smaller = save_births_fit(&scratch, "small", &["logistic", "-f", "low ~ group"]);
    assert_eq!(run_command(&["compare", &smaller, VERSION_1, "--json"]).parse_json()["tests"][0]["df"], 3);
}

#[test]
fn a_corrupt_or_newer_file_is_refused() {
    let (scratch, text) = (TemporaryDirectory::new(), include_str!("../data/version-1.json"));
    for (edited, expected_text) in [
        (text.replace("\"version\": 1", "\"version\": 3"), "later"),
        (text[..text.len() / 2].to_owned(), "damaged"),
        (text.replace("param theta[x]", "param theta[x], extra"), "parameters"),
        ("{\"status\": \"converged\"}".into(), "not a saved fit"),
    ] {
        run_command(&["predict", &scratch.write_file("fit.json", edited), BIRTHS])
            .assert_usage_error(&[expected_text]);
    }
}

#[test]
fn rows_keep_their_order_and_text_stays_text() {
    let rows = "remark;age;lwt;group;smoke;mean\n=1+1;20;100,5;white;1;-3\n\"a;\nb, c\";;120;black;0;+4\n\n-x;30;140;other;0;5\n";
    let predicted = run_predict(rows, &["--show", "h"])
        .assert_success()
        .assert_stderr_contains(&["1 row has no prediction", "1 in age"])
        .stdout;
    let cells: Vec<_> =
        csv::Reader::from_reader(predicted.as_bytes()).records().map(Result::unwrap).collect();
    assert!(predicted.starts_with("remark,age,lwt,group,smoke,mean.input,mean,lower,upper,h\n"));
    assert_eq!([&cells[0][0], &cells[1][0], &cells[2][0]], ["'=1+1", "a;\nb, c", "'-x"]);
    assert_eq!([&cells[0][2], &cells[0][5], &cells[1][6], &cells[1][9]], ["100.5", "-3", "", ""]);
    assert_close(parse_csv_column(&predicted, "h")[2], parse_csv_column(&predicted, "mean")[2], 1e-12);
    assert_eq!(run_predict("age,lwt,group,smoke\n", &[]).assert_success().stdout.lines().count(), 1);
}

#[test]
fn predictions_of_a_long_file_stay_aligned_with_their_rows() {
    let rows: String = (0..60_000).map(|row| format!("{row},{},120,white,0\n", 15 + row % 31)).collect();
    let predicted = run_predict(&format!("id,age,lwt,group,smoke\n{rows}"), &[]).assert_success().stdout;
    let (ids, means) = (parse_csv_column(&predicted, "id"), parse_csv_column(&predicted, "mean"));
    assert!(ids.iter().copied().eq((0..60_000).map(f64::from)));
    assert!(means[0] != means[1] && (0..60_000).all(|row| (means[row] - means[row % 31]).abs() < 1e-14));
}

#[test]
fn workbooks_and_parquet_are_predicted_too() {
    let means =
        |file| parse_csv_column(&run_command(&["predict", VERSION_1, file]).assert_success().stdout, "mean");
    assert_eq!(means("tests/data/births.xlsx"), means(BIRTHS));
    assert_eq!(means("tests/data/births.parquet"), means(BIRTHS));
}

#[test]
fn an_unseen_level_or_a_missing_column_is_named() {
    run_predict("age,lwt,group,smoke\n20,100,white,1\n20,100,green,1\n", &[]).assert_usage_error(&[
        "line 3",
        "green",
        "black, other, white",
    ]);
    run_predict("age,group,smoke\n20,white,1\n", &[]).assert_usage_error(&["`lwt`"]);
}

fn save_births_fit(scratch: &TemporaryDirectory, name: &str, model: &[&str]) -> String {
    let path = scratch.get_path(name);
    run_command(&[&["fit"], model, &[BIRTHS, "--save", &path]].concat()).assert_success();
    path
}

#[test]
fn the_mean_of_a_written_out_likelihood_is_derived() {
    type Mean = fn(&[f64]) -> f64;
    let cases: [(&str, Mean); 8] = [
        (
            "data age, low; param a, b; h = 1 / (1 + exp(-a - b * age)); likelihood h^low * (1 - h)^(1 - low)",
            |p| 1.0 / (1.0 + (-p[0] - 19.0 * p[1]).exp()),
        ),
        ("data age, bwt; param a, b; param s > 0; loglik -log(s) - (bwt - a - b * age)^2 / (2 * s^2)", |p| {
            p[0] + 19.0 * p[1]
        }),
        (
            "data lwt > 0; data ftv; param r > 0; likelihood (r * lwt)^ftv * exp(-r * lwt) / factorial(ftv)",
            |p| 110.0 * p[0],
        ),
        ("data bwt > 0; param rate > 0; likelihood rate * exp(-rate * bwt)", |p| 1.0 / p[0]),
        (
            "data ftv >= 0; param w in (0, 1); param m > 0; likelihood w * (ftv == 0) + (1 - w) * pdf(Poisson(m), ftv)",
            |p| (1.0 - p[0]) * p[1],
        ),
        (
            "data ftv >= 0; param w in (0, 1); param m > 0; likelihood if ftv == 0 then w else (1 - w) * pdf(Poisson(m), ftv) / (1 - exp(-m))",
            |p| (1.0 - p[0]) * p[1] / (1.0 - (-p[1]).exp()),
        ),
        (
            "data lwt > 0; data smoke in {0, 1}; param r > 0; likelihood pdf(Exponential(r), lwt)^smoke * sf(Exponential(r), lwt)^(1 - smoke)",
            |p| 1.0 / p[0],
        ),
        (
            "data ftv >= 0; param m; param s > 0; likelihood if ftv > 0 then pdf(Normal(m, s), ftv) else cdf(Normal(m, s), 0)",
            |p| {
                let z = p[0] / p[1];
                p[0] * libm::erfc(-z / 2f64.sqrt()) / 2.0
                    + p[1] * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
            },
        ),
    ];
    let scratch = TemporaryDirectory::new();
    let saved = scratch.get_path("fit.json");
    for (model, mean) in cases {
        println!("{model}");
        let fit = run_command(&["fit", "-e", model, BIRTHS, "--json", "--save", &saved])
            .assert_success()
            .parse_json();
        let predicted =
            run_command(&["predict", &saved, "tests/data/new-births.csv"]).assert_success().stdout;
        let [lower, actual, upper] =
            ["lower", "mean", "upper"].map(|name| parse_csv_column(&predicted, name)[0]);
        assert_close(actual, mean(&get_estimates(&fit)), 1e-9);
        assert!(0.0 < lower && lower < actual && actual < upper);
    }
}

#[test]
fn an_unverified_mean_is_refused() {
    let scratch = TemporaryDirectory::new();
    for model in [
        "data bwt; param m; param s > 0; centre = m; bwt ~ Cauchy(centre, s)",
        "data age; data bwt > 0; param a, b; centre = a + b * age; loglik -(log(bwt) - centre)^2",
        "data smoke, lwt; param r > 0; centre = 1 / r; likelihood r^smoke * exp(-r * lwt)",
    ] {
        let saved = save_births_fit(&scratch, "fit.json", &["-e", model]);
        run_command(&["predict", &saved, BIRTHS]).assert_usage_error(&["--show"]);
        assert_eq!(
            parse_csv_column(&run_command(&["predict", &saved, BIRTHS, "--show", "centre"]).stdout, "centre")
                .len(),
            189
        );
    }
}

#[test]
fn the_most_probable_class_is_named() {
    let scratch = TemporaryDirectory::new();
    let model = "data y = factor(group); data x = [1, smoke]; param W[y, x]; p = softmax(W * x); likelihood prod(p[k]^y[k], k)";
    let saved = save_births_fit(&scratch, "fit.json", &["-e", model]);
    let predicted = run_with_input(&["predict", &saved, "-"], "smoke\n1\n0\n").assert_success().stdout;
    let classes: Vec<_> = predicted.lines().map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(classes, ["class", "white", "other"]);
    // Of the 74 smokers, 52 are white.
    assert_close(parse_csv_column(&predicted, "p[white]")[0], 52.0 / 74.0, 1e-7);
}

#[test]
fn nested_fits_get_a_likelihood_ratio_test() {
    let scratch = TemporaryDirectory::new();
    let smaller = save_births_fit(&scratch, "small", &["logistic", "-f", "low ~ lwt"]);
    let larger = save_births_fit(&scratch, "large", &["logistic", "-f", "low ~ factor(race) + lwt"]);
    // In R: anova(small, large, test = "Chisq") and AIC(large).
    let comparison = run_command(&["compare", &larger, &smaller, "--json"]).assert_success().parse_json();
    assert_eq!(comparison["tests"][0]["df"], 2);
    assert_close(comparison["tests"][0]["statistic"].as_f64().unwrap(), 5.431578579, 1e-6);
    assert_close(comparison["tests"][0]["p"].as_f64().unwrap(), 0.06615271875, 1e-6);
    assert_close(comparison["fits"][0]["aic"].as_f64().unwrap(), 231.2590905, 1e-8);
    assert!(run_command(&["compare", &smaller, &larger]).stdout.contains("likelihood-ratio test"));
}

#[test]
fn only_nested_models_are_tested() {
    let scratch = TemporaryDirectory::new();
    let ridge =
        "data low; data x = [1, lwt, age]; param b[x]; b ~ Normal(0, 1); low ~ Bernoulli(sigmoid(dot(b, x)))";
    let cases: [(&[&str], &[&str], usize, &str); 7] = [
        (
            &["exponential", "-f", "lwt ~ 1"],
            &["-e", "data lwt > 0; param k, s > 0; lwt ~ Weibull(k, s)"],
            1,
            "",
        ),
        (&["linear", "-f", "bwt ~ age", "--fix", "theta[age]=0"], &["linear", "-f", "bwt ~ age"], 1, ""),
        (&["multinomial", "-f", "group ~ 1"], &["multinomial", "-f", "group ~ age"], 1, ""),
        (&["poisson", "-f", "ftv ~ age"], &["zero-inflated-poisson", "-f", "ftv ~ age"], 1, "boundary"),
        (&["logistic", "-f", "low ~ lwt"], &["logistic", "-f", "low ~ age + smoke"], 0, "nested"),
        (&["probit", "-f", "low ~ lwt"], &["logistic", "-f", "low ~ lwt + smoke"], 0, "nested"),
        (&["logistic", "-f", "low ~ lwt"], &["-e", ridge], 0, "MAP"),
    ];
    for (smaller, larger, test_count, expected_text) in cases {
        let comparison = run_command(&[
            "compare",
            &save_births_fit(&scratch, "a", smaller),
            &save_births_fit(&scratch, "b", larger),
            "--json",
        ])
        .assert_stderr_contains(&[expected_text]);
        assert_eq!(
            comparison.parse_json()["tests"].as_array().unwrap().len(),
            test_count,
            "{smaller:?} in {larger:?}"
        );
    }
}

#[test]
fn fits_of_other_responses_or_rows_are_not_compared() {
    let scratch = TemporaryDirectory::new();
    let untransformed = save_births_fit(&scratch, "plain", &["linear", "-f", "bwt ~ age"]);
    let logged = save_births_fit(&scratch, "logged", &["linear", "-f", "log(bwt) ~ age"]);
    let drawn_log = save_births_fit(
        &scratch,
        "left",
        &["-e", "data bwt > 0; param m; param s > 0; log(bwt) ~ Normal(m, s)"],
    );
    run_command(&["compare", &untransformed, &logged]).assert_usage_error(&["bwt and log(bwt)"]);
    run_command(&["compare", &untransformed, &drawn_log]).assert_usage_error(&["different responses"]);
    let [a, b] = [("a", "y\n1\nNA\n1\n0\n"), ("b", "y\nNA\n1\n1\n0\n")].map(|(name, rows)| {
        run_with_input(&["fit", "bernoulli", "-", "--save", &scratch.get_path(name)], rows).assert_success();
        scratch.get_path(name)
    });
    run_command(&["compare", &a, &b]).assert_usage_error(&["different rows"]);
}
