//! `thetahat eval`

use thetahat::{DataOptions, Plan, summary};

use super::data::{self, ModelAndDataArguments, ReadArguments};
use super::hints::describe_warning;
use super::output::{Completion, Outcome, print_json, print_note, print_text};
use super::progress::{Progress, Seconds};
use super::values;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  thetahat eval linear houses.csv --formula 'price ~ size' --at theta=40,548 --at sigma=150"
)]
pub struct Args {
    #[command(flatten)]
    problem: ModelAndDataArguments,
    /// The value of a parameter, as in a=1 or theta=0.1,0.2; one for each parameter
    #[arg(long, value_name = "NAME=VALUES", value_parser = values::parse_named_numbers)]
    at: Vec<(String, Vec<f64>)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadArguments,
}

pub fn run(mut args: Args) -> Outcome {
    let path = args.problem.take_data_path()?;
    let options = DataOptions { set: args.problem.set.clone(), cluster: None };
    let progress = Progress::start();
    let reading = args.reading.to_read_options(&progress);
    let (model, table) =
        args.problem.load_model_and_table(&path, &options, &reading, &mut Seconds::default())?;
    let frame = data::build_frame(&path, &model, table, &options)?;
    let point = Plan::new(&model)?.evaluate_at(&frame, &args.at)?;
    drop(progress);
    model.notes().iter().cloned().chain(frame.warnings.iter().map(describe_warning)).for_each(print_note);
    frame.dropped.format_warning().inspect(|dropped| print_note(dropped));
    match args.json {
        true => print_json(&point)?,
        false => print_text(&summary::format_evaluation(&point, model.prior().is_some()))?,
    }
    Ok(Completion::Success)
}
