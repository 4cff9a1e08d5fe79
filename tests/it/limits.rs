//! Input past a stated limit is refused with a message that names the limit.

use crate::support::{TemporaryDirectory, run_command, run_with_input};

fn names(prefix: &str, count: usize, between: &str) -> String {
    (0..count).map(|at| format!("{prefix}{at}")).collect::<Vec<_>>().join(between)
}

#[test]
fn a_model_past_a_limit_is_refused() {
    let doubling: String =
        (0..60).map(|at| format!("fn f{}(z) = f{at}(z) * f{at}(z + 1)\n", at + 1)).collect();
    let scratch = TemporaryDirectory::new();
    for statements in [
        "#".repeat(1 << 20),
        format!("loglik {}a{}", "(".repeat(5000), ")".repeat(5000)),
        format!("loglik {}a", "-".repeat(50_000)),
        "loglik a * 1e999999999".into(),
        format!("param {}", names("p", 2000, ", ")),
        format!("fn f0(z) = sin(z)\n{doubling}loglik f60(a)"),
    ] {
        let model =
            scratch.write_file("model.mle", format!("data y; param a; y ~ Normal(a, 1)\n{statements}"));
        run_with_input(&["fit", &model, "-"], "y\n1\n").assert_usage_error(&["limit"]);
    }
}

#[test]
fn data_past_a_limit_are_refused() {
    let rows: String =
        (0..30_000).map(|row| format!("{},{row},{},{}\n", row % 7, row % 199, row % 211)).collect();
    let scratch = TemporaryDirectory::new();
    let data = scratch.write_file("data.csv", format!("y,id,a,b\n{rows}"));
    let fit = |model, formula: &str| run_command(&["fit", model, &data, "-f", formula]);
    fit("linear", "y ~ factor(id)").assert_usage_error(&["`id`", "levels", "limit of 20000"]);
    fit("linear", "y ~ factor(a) * factor(b)").assert_usage_error(&["`a:b`", "limit of 20000"]);
    fit("multinomial", "a ~ factor(b)").assert_usage_error(&["parameters", "limit is 25000"]);
    fit("linear", &format!("y ~ {}", names("x", 40, " * "))).assert_usage_error(&["terms", "limit of 5000"]);
    fit("linear", &format!("y ~ {}a{}", "(".repeat(5000), ")".repeat(5000)))
        .assert_usage_error(&["nested", "limit"]);
    run_with_input(&["fit", "normal", "-"], names("c", 200_001, ","))
        .assert_usage_error(&["columns", "limit"]);
    run_with_input(&["fit", "normal", "-"], "y".repeat(33 << 20)).assert_usage_error(&["line", "limit"]);
}
