//! The options of `fit`, as they are typed. Expected numbers are from R 4.2.2's `glm`: the sandwiches
//! from its scores and `vcov`, and the profile by `uniroot` on the deviance with an offset.

use serde_json::Value;

use crate::support::{TemporaryDirectory, assert_close, run_command};

const BIRTHS: &str = "tests/data/births.csv";
const MODEL: &str = "data low in {0, 1}; data x = [1, lwt, smoke]; param b[x]
                     low ~ Bernoulli(sigmoid(dot(b, x)))";
const ESTIMATES: [f64; 3] = [0.62199682194, -0.01332432753, 0.67667324599];

fn fit(model: &str, data: &str, options: &[&str]) -> Value {
    run_command(&[&["fit", "-e", model, data, "--json"], options].concat()).assert_success().parse_json()
}

#[track_caller]
fn check(rows: &Value, field: &str, expected: &[f64]) {
    for (number, &expected) in expected.iter().enumerate() {
        assert_close(rows[number][field].as_f64().unwrap(), expected, 1e-6);
    }
}

#[test]
fn robust_and_clustered_errors() {
    let errors = |options| fit(MODEL, BIRTHS, options)["parameters"].clone();
    check(&errors(&["--robust"]), "se", &[0.81311103351, 0.00613715221, 0.32719482235]);
    check(&errors(&["--cluster", "age"]), "se", &[0.990268326551, 0.007788005863, 0.321698042646]);
}

#[test]
fn wald_and_profile_intervals_at_another_level() {
    let cases: [(&[&str], _); 2] =
        [(&[], [0.142591475, 1.210755017]), (&["--profile"], [0.1432249008, 1.2135602165])];
    for (options, [lower, upper]) in cases {
        let smoke = &fit(MODEL, BIRTHS, &[options, &["--level", "0.9"]].concat())["parameters"][2];
        assert_close(smoke["lower"].as_f64().unwrap(), lower, 1e-6);
        assert_close(smoke["upper"].as_f64().unwrap(), upper, 1e-6);
    }
}

#[test]
fn an_odds_ratio_by_the_name_that_the_table_prints() {
    let fit = fit(MODEL, BIRTHS, &["--derived", "odds=exp(b[smoke])"]);
    check(&fit["derived"], "estimate", &[1.9673220372]);
    check(&fit["derived"], "se", &[0.6387868322]);
    assert_close(fit["covariance"][2][2].as_f64().unwrap().sqrt(), 0.6387868322 / 1.9673220372, 1e-6);
}

#[test]
fn a_fixed_coefficient_acts_as_an_offset() {
    let rows = &fit(MODEL, BIRTHS, &["--fix", "b[smoke]=1"])["parameters"];
    check(rows, "estimate", &[0.45815248856, -0.01320087344, 1.0]);
    check(rows, "se", &[0.780249607298, 0.006093195031]);
}

#[test]
fn weights_some_of_which_are_zero() {
    let rows = &fit(&format!("{MODEL}; data ftv; weight ftv"), BIRTHS, &[])["parameters"];
    check(rows, "estimate", &[1.43393479974, -0.02017202514, 0.55769766474]);
    check(rows, "se", &[0.958157806179, 0.007499312846, 0.388986374077]);
}

#[test]
fn an_exposure() {
    let model =
        "data Claims, Holders; data x = [1, Age]; param b[x]; Claims ~ Poisson(Holders * exp(dot(b, x)))";
    let rows = &fit(model, "tests/data/claims.csv", &[])["parameters"];
    check(rows, "estimate", &[-1.4121271008, -0.1710341771]);
    check(rows, "se", &[0.06472004790, 0.01839856745]);
}

#[test]
fn gradient_methods_left_alone_reach_the_maximum() {
    for (method, errors) in [("lbfgs", 1e-3), ("gd", 1e-3), ("sgd", 0.1)] {
        let fit = fit(MODEL, BIRTHS, &["--method", method]);
        for (row, expected) in fit["parameters"].as_array().unwrap().iter().zip(ESTIMATES) {
            let distance = (row["estimate"].as_f64().unwrap() - expected) / row["se"].as_f64().unwrap();
            assert!(distance.abs() < errors, "{method}: {row}");
        }
    }
}

#[test]
fn a_rate_that_is_too_large_is_no_answer() {
    for method in ["gd", "sgd"] {
        let options = ["--method", method, "--learning-rate", "0.5", "--epochs", "20", "--json"];
        let run = run_command(&[&["fit", "-e", MODEL, BIRTHS][..], &options].concat());
        assert_eq!((run.exit_code, run.parse_json()["status"].as_str()), (1, Some("not_converged")));
    }
}

#[test]
fn a_shift_of_a_billion_moves_only_the_location() {
    let scratch = TemporaryDirectory::new();
    let values = [-41, 7, -12, 30, 55, -3, 18, -160, 2, -25, 11, 96];
    let file = |shift: i32| {
        scratch.write_file(
            &format!("{shift}.csv"),
            format!("y\n{}", values.map(|y| format!("{}\n", y + shift)).concat()),
        )
    };
    for density in ["Normal(m, s)", "Cauchy(m, s)", "Logistic(m, s)", "Gumbel(m, s)", "StudentT(4, m, s)"] {
        let model = format!("data y; param m; param s > 0; y ~ {density}");
        let [near, far] =
            [0, 1_000_000_000].map(|shift| fit(&model, &file(shift), &[])["parameters"].clone());
        let number = |row: usize, field: &str| near[row][field].as_f64().unwrap();
        assert!(
            (far[0]["estimate"].as_f64().unwrap() - 1e9 - number(0, "estimate")).abs() < 1e-5,
            "{density}"
        );
        assert_close(far[1]["estimate"].as_f64().unwrap(), number(1, "estimate"), 1e-6);
        check(&far, "se", &[number(0, "se"), number(1, "se")]);
    }
}
