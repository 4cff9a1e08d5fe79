//! `thetahat emit`

use clap::ValueEnum;
use thetahat::emit::Language;

use super::output::{Completion, Failure, Outcome, print_note, print_text};
use super::source::ModelSource;

const EXAMPLES: &str = "\
Examples:
  thetahat emit logistic --to python > logistic.py
  thetahat emit model.mle --to c > model.c";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The language to write
    #[arg(long, value_name = "LANGUAGE", ignore_case = true)]
    to: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// Vectorised NumPy and SciPy
    Python,
    /// A module that needs no crate
    Rust,
    /// C99
    C,
}

pub fn run(args: Args) -> Outcome {
    let language = match args.to {
        Target::Python => Language::Python,
        Target::Rust => Language::Rust,
        Target::C => Language::C,
    };
    let model = args.source.load_model()?;
    model.notes().iter().for_each(print_note);
    print_text(&model.emit(language).map_err(Failure::new)?)?;
    Ok(Completion::Success)
}
