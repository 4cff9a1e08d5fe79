//! `thetahat predict`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use thetahat::Error;
use thetahat::table::{DataFile, ReadError};

use super::data::{ReadArguments, open_saved};
use super::hints::describe_error;
use super::output::{Completion, Failure, Outcome, print_note};
use super::progress::Progress;
use super::values;

const EXAMPLES: &str = "\
Examples:
  thetahat predict fit.json new.csv > predictions.csv
  thetahat predict fit.json new.xlsx --show h --show 'dot(theta, x)'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file written by `fit --save`
    saved_fit: PathBuf,
    /// The new rows, which need not have the response; - for standard input
    data: PathBuf,
    /// Add a column for a definition of the model, or for a formula in its names; may be repeated
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    show: Vec<String>,
    /// The coverage of the intervals [default: that of the fit]
    #[arg(long, value_parser = values::parse_confidence_level)]
    level: Option<f64>,
    #[command(flatten)]
    reading: ReadArguments,
}

pub fn run(args: Args) -> Outcome {
    let saved = open_saved(&args.saved_fit)?;
    let predictor = saved.create_predictor(&args.show, args.level).map_err(|error| match error {
        Error::Model(error) => Failure::new(error.render("--show")),
        error => Failure::new(describe_error(error)),
    })?;
    let progress = Progress::start();
    let convert_read_error = |error: ReadError| Failure::in_file(&args.data, describe_error(error));
    let mut file =
        DataFile::open(&args.data, predictor.get_selection(), &args.reading.to_read_options(&progress))
            .map_err(convert_read_error)?;
    let table = file.read_table().map_err(convert_read_error)?;
    let predictions =
        predictor.predict(table).map_err(|error| Failure::in_file(&args.data, describe_error(error)))?;
    let mut stdout = std::io::stdout();
    // The bar would be drawn among the rows.
    let progress = (!stdout.is_terminal()).then_some(progress);
    let result = predictions.write_with_input(&file, &mut stdout).and_then(|()| Ok(stdout.flush()?));
    drop(progress);
    predictions.notes.iter().for_each(print_note);
    match result {
        Err(ReadError::Io(error)) => Err(Failure::from_write_error(error)),
        result => result.map(|()| Completion::Success).map_err(convert_read_error),
    }
}
