//! Fits every built-in model to 1,000 data sets of random sizes, and to 1,000 of 1,000 rows.
//! `cargo bench --bench simulation -- tobit` runs one model. It fails if a model misses a standard.

#[path = "../tests/it/simulation/draw.rs"]
mod draw;
#[path = "../tests/it/simulation/study.rs"]
mod study;

use std::process::ExitCode;

use study::{COVERAGE_ROWS, study};
use thetahat::model::list_builtin_models;

const DATA_SET_COUNT: u64 = 1000;

fn main() -> ExitCode {
    let filters: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names = list_builtin_models().iter().map(|(name, _)| *name);
    let mut all_pass = true;
    println!("| Model | Below the truth | Ill-posed | Converged | Coverage |\n|---|--:|--:|--:|--:|");
    for name in names.filter(|name| filters.is_empty() || filters.iter().any(|filter| filter == name)) {
        let (any, large) =
            (study(name, DATA_SET_COUNT, None), study(name, DATA_SET_COUNT, Some(COVERAGE_ROWS)));
        any.remarks.iter().chain(&large.remarks).for_each(|remark| eprintln!("{remark}"));
        let (below, converged, coverage) =
            (any.below_truth + large.below_truth, any.converged_share(), large.coverage());
        println!(
            "| `{name}` | {below} | {} | {:.1}% | {:.1}% |",
            any.ill_posed,
            100.0 * converged,
            100.0 * coverage
        );
        all_pass &= below == 0 && converged >= 0.99 && (0.93..=0.97).contains(&coverage);
    }
    if all_pass { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
