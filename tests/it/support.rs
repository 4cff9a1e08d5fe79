//! Runs the binary, and compares numbers.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// The exit code and output of one run of the binary.
#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The binary, to be run in the project's root.
pub fn build_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_thetahat"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

pub fn run_command(args: &[&str]) -> CommandOutput {
    run_with_input(args, "")
}

pub fn run_with_input(args: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
    let piped = Stdio::piped;
    let mut child =
        build_command().args(args).stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    // A command that rejects its arguments never reads its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    CommandOutput {
        exit_code: output.status.code().expect("the command was killed by a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Asserts exit status 0.
    #[track_caller]
    pub fn assert_success(self) -> CommandOutput {
        assert_eq!(self.exit_code, 0, "{self:#?}");
        self
    }

    /// Asserts that standard error contains each of `substrings`.
    #[track_caller]
    pub fn assert_stderr_contains(self, substrings: &[&str]) -> CommandOutput {
        for substring in substrings {
            assert!(self.stderr.contains(substring), "`{substring}` is not in: {}", self.stderr);
        }
        self
    }

    /// Asserts exit code 2, empty standard output, and each of `substrings` in standard error.
    #[track_caller]
    pub fn assert_usage_error(self, substrings: &[&str]) {
        assert_eq!((self.exit_code, &*self.stdout), (2, ""), "{self:#?}");
        self.assert_stderr_contains(substrings);
    }
}

/// A directory that is removed at the end of the test.
pub struct TemporaryDirectory(tempfile::TempDir);

impl TemporaryDirectory {
    pub fn new() -> TemporaryDirectory {
        TemporaryDirectory(tempfile::tempdir().unwrap())
    }

    pub fn get_path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes `contents` to the file `name` and returns its path.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.get_path(name), contents).unwrap();
        self.get_path(name)
    }
}

/// Asserts that the relative error of `actual` against `expected` is at most `relative_tolerance`.
#[track_caller]
pub fn assert_close(actual: f64, expected: f64, relative_tolerance: f64) {
    assert!(
        (actual - expected).abs() <= relative_tolerance * expected.abs(),
        "{actual} is not within {relative_tolerance:e} of {expected}"
    );
}

#[test]
fn closeness_fails_on_either_side_and_on_nan() {
    for actual in [0.9, 1.1, f64::NAN] {
        assert!(std::panic::catch_unwind(|| assert_close(actual, 1.0, 0.01)).is_err());
    }
}

/// The estimates in the output of `fit --json`.
pub fn get_estimates(fit: &Value) -> Vec<f64> {
    fit["parameters"].as_array().unwrap().iter().map(|p| p["estimate"].as_f64().unwrap()).collect()
}

/// The numbers in a column of CSV. An empty cell is NaN.
#[track_caller]
pub fn parse_csv_column(text: &str, name: &str) -> Vec<f64> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let column_index = reader.headers().unwrap().iter().position(|header| header == name);
    let column_index = column_index.unwrap_or_else(|| panic!("no column {name} in {text}"));
    reader.records().map(|row| row.unwrap()[column_index].parse().unwrap_or(f64::NAN)).collect()
}
