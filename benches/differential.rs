//! Runs the differential tests of fits on 10,000 seeded cases of 20 to 300,000 rows.
//! It fails on a wrong number or status, or if under 99% of the well-posed cases converge.

#[path = "../tests/it/differential/mod.rs"]
mod differential;
#[path = "../tests/it/simulation"]
#[allow(dead_code, reason = "only the random draws are used")]
mod simulation {
    pub mod draw;
}

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use differential::case::{Case, MAX_ROW_COUNT};
use differential::runner::{format_table, run_cases, sum_tallies, write_case};

#[derive(Parser)]
struct Arguments {
    /// The seed from which every case is generated.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The number of cases.
    #[arg(long = "cases", value_name = "N", default_value_t = 10_000)]
    case_count: u64,
    /// Runs only the case with this index.
    #[arg(long = "case", value_name = "INDEX", conflicts_with = "case_count")]
    case_index: Option<u64>,
    /// Saves the model and the data of each variant of `--case` in this directory.
    #[arg(long = "write", value_name = "DIRECTORY", requires = "case_index")]
    output_directory: Option<PathBuf>,
    /// Cargo passes this flag to every benchmark.
    #[arg(long = "bench", hide = true)]
    _is_benchmark: bool,
}

fn main() -> std::io::Result<ExitCode> {
    let Arguments { seed, case_count, case_index, output_directory, .. } = Arguments::parse();
    if let (Some(index), Some(directory)) = (case_index, output_directory) {
        write_case(&Case::generate_from_seed(seed, index, MAX_ROW_COUNT), &directory)?;
        println!("thetahat fit {0}/Base.mle {0}/Base.csv\n", directory.display());
    }
    let tallies = run_cases(seed, case_index.map_or(0..case_count, |index| index..index + 1), MAX_ROW_COUNT);
    print!("{}", format_table(&tallies));
    Ok(if sum_tallies(&tallies).meets_standards() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
