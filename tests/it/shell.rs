//! What `fit` and `eval` print, and how the binary behaves in a shell.

use std::process::Stdio;

use crate::support::{
    CommandOutput, TemporaryDirectory, assert_close, build_command, parse_csv_column, run_command,
    run_with_input,
};

const HOUSES: &str = "size,price\n1,500\n1,502\n3,1510\n2,1120\n2,1500\n4,\n";

fn houses(command: &str, more: &[&str]) -> CommandOutput {
    run_with_input(&[&[command, "linear", "-", "-f", "price ~ size"], more].concat(), HOUSES)
}

#[test]
fn the_coefficient_table_in_each_format() {
    let table = |format| houses("fit", &["--format", format]).assert_success().stdout;
    // How the fit got there is not this test's concern.
    let text = table("text").split_inclusive("converged").next().unwrap().to_owned();
    insta::assert_snapshot!([text, table("markdown"), table("latex")].join("\n\n"));
    assert_close(parse_csv_column(&table("csv"), "estimate")[1], 548.0, 1e-12);
}

#[test]
fn names_stay_text_in_every_format() {
    let data = "y,g\n1,!\n2,!\n3,a_b|\\x$\n5,a_b|\\x$\n";
    let table = |format| {
        run_with_input(&["fit", "linear", "-", "--format", format, "--derived", "@s=sigma"], data).stdout
    };
    assert!(table("markdown").contains(r"g=a\_b\|\\x\$"));
    assert!(table("latex").contains(r"g=a\_b") && !table("latex").contains(r"\x$"));
    assert!(table("csv").contains("\n'@s,"));
}

#[test]
fn eval_gives_the_derivatives_at_a_point() {
    let point = houses("eval", &["--at", "theta=40,548", "--at", "sigma=100", "--json"])
        .assert_success()
        .parse_json();
    assert!(point["gradient"][1].as_f64().unwrap().abs() < 1e-12);
    assert_close(point["hessian"][0][0].as_f64().unwrap(), -5.0 / 1e4, 1e-12);
    insta::assert_snapshot!(houses("eval", &["--at", "theta=0,500", "--at", "sigma=100"]).stdout);
    houses("eval", &["--at", "sigma=100"]).assert_usage_error(&["theta"]);
}

#[test]
fn a_derived_formula_may_name_an_entry_as_it_is_reported() {
    let at_four = &houses("fit", &["--derived", "four=theta[intercept] + 4 * theta[size]", "--json"])
        .assert_success()
        .parse_json()["derived"][0];
    assert_close(at_four["estimate"].as_f64().unwrap(), 40.0 + 4.0 * 548.0, 1e-10);
    let formula = "exp(W[group=white, smoke])";
    let fit = run_command(&[
        "fit",
        "multinomial",
        "tests/data/births.csv",
        "-f",
        "group ~ smoke",
        "--derived",
        formula,
        "--json",
    ]);
    // Smokers and others number 52 and 44 among the white mothers, and 10 and 16 among the black.
    assert_close(
        fit.assert_success().parse_json()["derived"][0]["estimate"].as_f64().unwrap(),
        (52.0 / 44.0) / (10.0 / 16.0),
        1e-6,
    );
}

#[test]
fn seconds_appear_only_when_asked_for() {
    assert!(houses("fit", &["--json"]).parse_json().get("seconds").is_none());
    assert!(
        houses("fit", &["--json", "--timings", "--threads", "1"]).parse_json()["seconds"]["read"].is_f64()
    );
}

#[test]
fn a_fit_with_no_maximum_exits_1_and_is_not_saved() {
    let scratch = TemporaryDirectory::new();
    let saved = scratch.get_path("fit.json");
    let result =
        run_with_input(&["fit", "logistic", "-", "--json", "--save", &saved], "y,x\n0,1\n0,2\n1,3\n1,4\n");
    assert_eq!((result.exit_code, &result.parse_json()["status"]), (1, &"no_maximum".into()));
    assert!(!std::fs::exists(saved).unwrap());
}

#[test]
fn no_output_overwrites_an_input() {
    let scratch = TemporaryDirectory::new();
    let (data, model) = (
        scratch.write_file("data.csv", "y\n1\n2\n"),
        scratch.write_file("m.mle", "data y; param m; y ~ Normal(m, 1)"),
    );
    for input in [&data, &model, &scratch.get_path("./data.csv")] {
        run_command(&["fit", &model, &data, "--save", input]).assert_usage_error(&["will not overwrite"]);
    }
    run_command(&["fit", &model, &data, "--save", &scratch.get_path("absent/fit.json")])
        .assert_usage_error(&["cannot be written"]);
    run_command(&["fit", &model, &data, "--save", &scratch.write_file("fit.json", "old")]).assert_success();
    assert_eq!(std::fs::read_to_string(&data).unwrap(), "y\n1\n2\n");
    assert_eq!(std::fs::read_dir(scratch.get_path("")).unwrap().count(), 3);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = TemporaryDirectory::new();
    let data =
        scratch.write_file("new.csv", format!("age,lwt,group,smoke\n{}", "20,120,white,0\n".repeat(100_000)));
    let mut predict = build_command();
    predict
        .args(["predict", "tests/data/version-1.json", &data])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = predict.spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn colour_follows_the_environment() {
    let has_colour = |variables: &[&str]| {
        let mut bad = build_command();
        bad.args(["fit", "nothing", "-"])
            .env_remove("NO_COLOR")
            .envs(variables.iter().map(|name| (name, "1")));
        bad.output().unwrap().stderr.contains(&0x1b)
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(has_colour),
        [false, true, false]
    );
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    for command in ["fit", "eval", "predict", "compare"] {
        assert!(
            run_command(&[command, "--help"])
                .assert_success()
                .stdout
                .contains(&format!("  thetahat {command} "))
        );
    }
    assert!(run_command(&["completions", "bash"]).assert_success().stdout.contains("--formula"));
    run_command(&["fit", "logistc", "-"]).assert_usage_error(&["did you mean `logistic`"]);
    run_command(&["fit", "logistic", "absent.csv"]).assert_usage_error(&["absent.csv"]);
}
