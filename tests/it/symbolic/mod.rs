//! The language, the algebra and the derivations.

mod check;
mod conditions;
mod derivations;
mod differential;
mod distributions;
mod examples;
mod model_errors;
mod random;
mod rules;
mod steps;

use std::path::Path;

/// Returns the name and the source of each model file in `directory`, relative to the project root.
fn read_models(directory: &str) -> Vec<(String, String)> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let mut paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "mle"))
        .collect();
    paths.sort();
    let read_model = |path: &Path| {
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(path).unwrap())
    };
    paths.iter().map(|path| read_model(path)).collect()
}

/// Whether two numbers differ by at most `tolerance`: absolute near 0, and relative elsewhere.
fn is_close(left: f64, right: f64, tolerance: f64) -> bool {
    (left - right).abs() <= tolerance * (1.0 + left.abs().min(right.abs()))
}
