//! Emitted code is compiled and run, and must agree with `eval`.

mod cases;

use std::fmt::Write;
use std::process::Command;

use thetahat::emit::Language;

use crate::support::{TemporaryDirectory, run_command};
use cases::{Case, create_cases, list_function_models};

/// The tolerances of docs/emit.md: relative, or absolute below 1.
const VALUE_TOLERANCE: f64 = 1e-10;
const DERIVATIVE_TOLERANCE: f64 = 1e-8;

/// Where terms cancel, both results have a rounding error, of which five samples give a low estimate.
const ROUNDING_ERROR_FACTOR: f64 = 30.0;

fn list_points(case: &Case) -> Vec<&[f64]> {
    case.points.iter().map(|point| &point.parameters[..]).collect()
}

/// The row count, followed by the width of each matrix.
fn list_sizes(case: &Case) -> impl Iterator<Item = String> {
    let widths = case.arrays.iter().filter_map(|array| array.width);
    std::iter::once(case.row_count).chain(widths).map(|size| size.to_string())
}

fn format_c_initializer(values: impl std::fmt::Debug) -> String {
    format!("{values:?}").replace('[', "{").replace(']', "}")
}

/// The standard output of `command`, which must succeed with no warning.
fn capture_stdout(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.is_empty(), "{:?}: {stderr}", command.get_program());
    String::from_utf8(output.stdout).unwrap()
}

/// `stdout` has a line of numbers for each point of each case.
fn assert_matches_eval(cases: &[Case], stdout: &str) {
    let (mut lines, mut failures) = (stdout.lines(), String::new());
    for case in cases {
        for point in &case.points {
            let actual: Vec<f64> =
                lines.next().unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect();
            let is_close = |(index, expected): (usize, &f64)| {
                let tolerance = if index < 2 { VALUE_TOLERANCE } else { DERIVATIVE_TOLERANCE };
                let max_error = tolerance * expected.abs().max(1.0)
                    + ROUNDING_ERROR_FACTOR * point.rounding_errors[index];
                !expected.is_finite() || (actual[index] - expected).abs() <= max_error
            };
            let is_match = match &point.expected {
                Some(expected) => actual.len() == expected.len() && expected.iter().enumerate().all(is_close),
                None => !actual[0].is_finite(),
            };
            if !is_match {
                let (source, parameters, expected) =
                    (case.model.source(), &point.parameters, &point.expected);
                writeln!(
                    failures,
                    "{source} at {parameters:?}\n  actual {actual:?}\n  expected {expected:?}"
                )
                .unwrap();
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs Python with NumPy and SciPy: the one named by PYTHON, or python3"]
fn python_matches_eval_and_finds_the_maximum() {
    let (cases, directory) = (create_cases(), TemporaryDirectory::new());
    let mut driver = String::from("import numpy as np\n");
    for (index, case) in cases.iter().enumerate() {
        directory.write_file(&format!("m{index}.py"), case.model.emit(Language::Python).unwrap());
        writeln!(driver, "import m{index} as m\ndata = {{}}").unwrap();
        for array in &case.arrays {
            let shape = array.width.map_or(String::new(), |width| format!(".reshape(-1, {width})"));
            writeln!(driver, "data[{:?}] = np.array({:?}){shape}", array.name, array.values).unwrap();
        }
        let prior = if case.model.prior().is_some() { "m.log_prior(p, **data)" } else { "0" };
        let results =
            format!("m.loglik(p, **data), {prior}, *m.gradient(p, **data), *m.hessian(p, **data).flat");
        writeln!(driver, "for p in {:?}: print({results})", list_points(case)).unwrap();
    }
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    assert_matches_eval(
        &cases,
        &capture_stdout(Command::new(&python).arg(directory.write_file("driver.py", driver))),
    );

    directory
        .write_file("normal.py", run_command(&["emit", "normal", "--to", "python"]).assert_success().stdout);
    let script = directory
        .write_file("fit.py", "import normal\nprint(*normal.maximise([0, 9], y=[1, 3, 1, 3]).x.round(3))");
    assert_eq!(capture_stdout(Command::new(&python).arg(script)), "2.0 1.0\n");
}

#[test]
#[ignore = "needs a C compiler"]
fn c_matches_eval() {
    let (cases, directory) = (create_cases(), TemporaryDirectory::new());
    let (mut paths, mut main_body) = (Vec::new(), String::new());
    for (index, case) in cases.iter().enumerate() {
        let exported_names = ["loglik", "log_prior", "gradient", "hessian", "compute_total_weight"];
        let renames = exported_names.map(|name| format!("#define {name} {name}_{index}\n")).concat();
        let arrays =
            case.arrays.iter().map(|array| format!("(double[]){}", format_c_initializer(&array.values)));
        let fields = list_sizes(case).chain(arrays).collect::<Vec<_>>().join(", ");
        let prior = if case.model.prior().is_some() { "log_prior(points[i], &d)" } else { "0.0" };
        let (count, point_count) = (case.points[0].parameters.len(), case.points.len());
        let (code, points) = (case.model.emit(Language::C).unwrap(), format_c_initializer(list_points(case)));
        let source = format!(
            r#"{renames}{code}#include <stdio.h>
            void print_case_{index}(void) {{
                struct data d = {{{fields}}};
                double points[][{count}] = {points}, out[{count} * ({count} + 1)];
                for (int i = 0; i < {point_count}; i++) {{
                    gradient(points[i], &d, out);
                    hessian(points[i], &d, out + {count});
                    printf("%.17g %.17g", loglik(points[i], &d), {prior});
                    for (int j = 0; j < {count} * ({count} + 1); j++) printf(" %.17g", out[j]);
                    puts("");
                }}
            }}"#
        );
        paths.push(directory.write_file(&format!("m{index}.c"), source + "\n"));
        writeln!(main_body, "void print_case_{index}(void); print_case_{index}();").unwrap();
    }
    paths.push(directory.write_file("main.c", format!("int main(void) {{\n{main_body}}}\n")));
    let (flags, binary) =
        (["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"], directory.get_path("models"));
    capture_stdout(Command::new("cc").args(flags).args(paths).args(["-o", &binary, "-lm"]));
    assert_matches_eval(&cases, &capture_stdout(&mut Command::new(binary)));
}

#[test]
#[ignore = "runs rustc"]
fn rust_matches_eval() {
    let (cases, directory) = (create_cases(), TemporaryDirectory::new());
    let (mut modules, mut main_body) = (String::new(), String::new());
    for (index, case) in cases.iter().enumerate() {
        let source = case.model.emit(Language::Rust).unwrap();
        let names = source.lines().filter_map(|line| Some(line.strip_prefix("    pub ")?.split_once(':')?.0));
        let values = list_sizes(case).chain(case.arrays.iter().map(|array| format!("&{:?}", array.values)));
        let fields: String = names.zip(values).map(|(name, value)| format!("{name}: {value}, ")).collect();
        directory.write_file(&format!("m{index}.rs"), &source);
        writeln!(modules, "pub mod m{index};").unwrap();
        let prior = if case.model.prior().is_some() { "log_prior(p, d)" } else { "0.0" };
        writeln!(
            main_body,
            "for p in &{:?} {{ use m{index}::*; let d = &Data {{ {fields} }};
                print_results([vec![loglik(p, d), {prior}], gradient(p, d), hessian(p, d)]); }}",
            list_points(case)
        )
        .unwrap();
    }
    let printer = r#"fn print_results(parts: [Vec<f64>; 3]) { parts.concat().iter().for_each(|x| print!("{x:?} ")); println!(); }"#;
    let path = directory.write_file("main.rs", format!("{modules}{printer}\nfn main() {{\n{main_body}}}\n"));
    let binary = directory.get_path("models");
    capture_stdout(Command::new("rustc").args(["--edition", "2024", "-D", "warnings", &path, "-o", &binary]));
    assert_matches_eval(&cases, &capture_stdout(&mut Command::new(binary)));
}

#[test]
fn code_keeps_declared_names_and_computes_a_common_subexpression_once() {
    let code = run_command(&["emit", "poisson", "--to", "c"]).assert_success().stdout;
    let hessian = code.split_once("void hessian").unwrap().1;
    assert!(
        hessian.contains("const double mu = exp(eta);") && hessian.matches("exp(").count() == 1,
        "{code}"
    );
}

#[test]
fn every_function_has_code_in_every_language() {
    for (model, _) in list_function_models() {
        for language in [Language::Python, Language::Rust, Language::C] {
            assert!(
                model
                    .emit(language)
                    .unwrap_or_else(|error| panic!("{}: {error}", model.source()))
                    .contains("hessian("),
                "{}",
                model.source()
            );
        }
    }
}

#[test]
fn unsupported_constructs_are_refused_by_name() {
    run_command(&["emit", "-e", "data y; param a; loglik polygamma(a, y)", "--to", "c"])
        .assert_usage_error(&["polygamma(a, y)"]);
    let mixed_axes = "data x = [u, v]; data z = [1, u, v]; param b[x]; loglik -sum((b[k] - z[k])^2, k)";
    run_command(&["emit", "-e", mixed_axes, "--to", "python"]).assert_usage_error(&["z[", "another vector"]);
    let names: Vec<String> = (0..101).map(|number| format!("a{number}")).collect();
    let model = format!("data y; param {}; y ~ Normal({}, 1)", names.join(", "), names.join(" + "));
    run_command(&["emit", "-e", &model, "--to", "rust"])
        .assert_usage_error(&["101 parameters", "at most 100"]);
}
