//! Fits every example and checks the result that its comment states.

use serde_json::Value;

use super::read_models;
use crate::support::{assert_close, run_command};

fn fit_example(name: &str, options: &[&str]) -> Value {
    let files = [format!("examples/{name}.mle"), format!("examples/{name}.csv")];
    run_command(&[&["fit", &files[0], &files[1], "--json"], options].concat()).assert_success().parse_json()
}

fn get_estimate(name: &str, options: &[&str], index: usize) -> f64 {
    fit_example(name, options)["parameters"][index]["estimate"].as_f64().unwrap()
}

#[test]
fn every_example_converges() {
    for (name, _) in read_models("examples") {
        assert_eq!(fit_example(&name, &[])["status"], "converged", "{name}");
    }
}

#[test]
fn houses_example_gives_the_least_squares_line() {
    assert_close(get_estimate("houses", &[], 0), 548.0, 1e-9);
    assert_close(get_estimate("houses", &[], 1), 40.0, 1e-9);
}

#[test]
fn coin_examples_give_the_map_estimates() {
    assert_close(get_estimate("coin", &[], 0), 0.7, 1e-10);
    assert_close(get_estimate("coin-flat-prior", &[], 0), 0.7, 1e-10);
    assert_close(get_estimate("coin-beta-prior", &[], 0), 11.0 / 18.0, 1e-10);
    assert_close(get_estimate("coin-beta-prior", &["--set", "a=2", "--set", "b=20"], 0), 8.0 / 30.0, 1e-10);
    assert_close(1.0 / (1.0 + (-get_estimate("coin-log-odds", &[], 0)).exp()), 8.0 / 12.0, 1e-10);
}

#[test]
fn circle_example_recovers_the_radius() {
    let [intercept, u2, v2] = [0, 3, 4].map(|index| get_estimate("circle", &[], index));
    // The points were drawn about a circle whose squared radius is 1.7.
    assert_close(-intercept / u2, 1.7, 0.25);
    assert_close(-intercept / v2, 1.7, 0.25);
}

#[test]
fn reference_pages_match_list_output() {
    for topic in ["models", "distributions", "rules"] {
        let page =
            std::fs::read_to_string(format!("{}/docs/{topic}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            run_command(&["list", topic, "--markdown"]).assert_success().stdout == page,
            "run `thetahat list {topic} --markdown > docs/{topic}.md`"
        );
    }
}

#[test]
fn listed_model_source_derives_like_the_builtin() {
    let text = run_command(&["list", "models", "tobit"]).assert_success().stdout;
    assert_eq!(
        run_command(&["derive", "-e", &text]).assert_success().stdout,
        run_command(&["derive", "tobit"]).stdout
    );
    run_command(&["list", "distributions", "Weibul"]).assert_usage_error(&["did you mean `Weibull`?"]);
}
