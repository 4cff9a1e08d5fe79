//! The command line. Each command has a file with its `Args` and its `run`.

mod check;
mod compare;
mod data;
mod derive;
mod destination;
mod emit;
mod eval;
mod fit;
mod hints;
mod list;
mod output;
mod predict;
mod progress;
mod report;
mod source;
mod values;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use output::{Completion, Failure, Outcome};
use source::ModelSource;

const EXAMPLES: &str = "\
Examples:
  thetahat derive logistic
  thetahat fit logistic births.csv --formula 'low ~ age + factor(race) * smoke' --save fit.json
  thetahat predict fit.json new.csv
  thetahat fit -e 'data t > 0; param shape, rate > 0; t ~ Gamma(shape, rate)' times.csv

Exit status: 0 for an answer, 1 where there is no trustworthy one, 2 for bad usage, a bad model or bad data.";

/// Derives a maximum-likelihood estimator step by step, then fits it with the same formulas
#[derive(Parser)]
#[command(name = "thetahat", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the derivation of a model's estimator
    Derive(derive::Args),
    /// Estimate a model's parameters from data
    Fit(Box<fit::Args>),
    /// Give the log-likelihood, gradient and Hessian at a point
    Eval(eval::Args),
    /// Write the log-likelihood, gradient and Hessian as source code
    Emit(emit::Args),
    /// Predict the response in new rows from a saved fit, as CSV
    Predict(predict::Args),
    /// Compare saved fits by AIC, BIC and the likelihood-ratio test
    Compare(compare::Args),
    /// Judge a formula that you derived by hand
    Check(check::Args),
    /// Show the built-in models, distributions or rules
    List(list::Args),
    /// Print a script that completes commands and options in a shell
    #[command(
        after_help = "Example:\n  thetahat completions bash > ~/.local/share/bash-completion/completions/thetahat"
    )]
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(Completion::Success) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Ok(Completion::NoResult) => ExitCode::from(1),
        Err(Failure::Message(message)) => {
            output::print_error(&message);
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> Outcome {
    if let Some(threads) = cli.threads {
        thetahat::set_threads(threads);
    }
    match cli.command {
        Command::Derive(args) => derive::run(args),
        Command::Emit(args) => emit::run(args),
        Command::Fit(args) => fit::run(*args),
        Command::Eval(args) => eval::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Check(args) => check::run(args),
        Command::List(args) => list::run(args),
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Cli::command(), "thetahat", &mut script);
            output::print_text(&String::from_utf8_lossy(&script))?;
            Ok(Completion::Success)
        }
    }
}
