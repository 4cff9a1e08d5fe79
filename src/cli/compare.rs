//! `thetahat compare`

use std::path::PathBuf;

use thetahat::{saved, summary};

use super::data::open_saved;
use super::output::{Completion, Failure, Outcome, print_json, print_note, print_text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  thetahat compare small.json large.json")]
pub struct Args {
    /// Two or more files written by `fit --save`
    #[arg(value_name = "SAVED_FIT", num_args = 2.., required = true)]
    saved_fits: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let open_named = |path: &PathBuf| Ok((path.display().to_string(), open_saved(path)?));
    let fits = args.saved_fits.iter().map(open_named).collect::<Result<Vec<_>, Failure>>()?;
    let comparison = saved::compare(&fits)?;
    match args.json {
        true => print_json(&comparison)?,
        false => print_text(&summary::format_comparison(&comparison))?,
    }
    comparison.notes.iter().for_each(print_note);
    Ok(Completion::Success)
}
