//! `thetahat fit`

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use thetahat::report::Report;
use thetahat::summary::{self, FitSummary, Format};
use thetahat::{DataOptions, Fit, FitOptions, Frame, Method, Model, Plan, SavedFit};

use super::data::{self, ModelAndDataArguments, ReadArguments};
use super::destination::Destination;
use super::hints::describe_warning;
use super::output::{self, Completion, Failure, Outcome, print_json, print_note, print_text};
use super::progress::{Progress, Seconds, measure_duration};
use super::values;

const EXAMPLES: &str = "\
Examples:
  thetahat fit logistic births.csv --formula 'low ~ age + factor(race) * smoke'
  thetahat fit survival.mle lung.xlsx --profile --save fit.json
  thetahat fit -e 'data t; param k, rate > 0; t ~ Gamma(k, rate)' times.csv --derived 'mean=k/rate'
  thetahat fit linear houses.csv -f 'price ~ size' --method gd --learning-rate 0.1 --trace";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    problem: ModelAndDataArguments,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    inference: InferenceArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: ReadArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Finding the maximum")]
struct SearchArgs {
    /// How to find the maximum
    #[arg(long, default_value = "auto", value_parser = create_method_parser())]
    method: Method,
    /// A starting value, as in a=1 or theta=0.1,0.2
    #[arg(long, value_name = "NAME=VALUES", value_parser = values::parse_named_numbers)]
    start: Vec<(String, Vec<f64>)>,
    /// Hold a parameter at a value, as in a=1 or 'theta[age]=0'
    #[arg(long, value_name = "NAME=VALUES", value_parser = values::parse_named_numbers)]
    fix: Vec<(String, Vec<f64>)>,
    /// The most passes over the data, for gd and sgd
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Fixes the order in which sgd takes the rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make gd or sgd follow the printed update rule exactly, with this step
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Errors and intervals")]
struct InferenceArgs {
    /// Sandwich (HC0) standard errors
    #[arg(long)]
    robust: bool,
    /// Sandwich standard errors for rows grouped by this column
    #[arg(long, value_name = "COLUMN")]
    cluster: Option<String>,
    /// Profile-likelihood intervals and likelihood-ratio p-values
    #[arg(long)]
    profile: bool,
    /// The coverage of the intervals
    #[arg(long, default_value_t = 0.95, value_parser = values::parse_confidence_level)]
    level: f64,
    /// Estimate a formula in the parameters by the delta method, as in 'odds=exp(theta[age])'
    #[arg(long, value_name = "NAME=FORMULA", value_parser = values::parse_named_formula)]
    derived: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArgs {
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: OutputFormat,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Keep the fit in a file, for `predict` and `compare`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    report: super::report::Args,
    /// Show each iteration
    #[arg(long)]
    trace: bool,
    /// Say how long deriving, reading and fitting took
    #[arg(long)]
    timings: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum OutputFormat {
    Text,
    Csv,
    Markdown,
    Latex,
    Json,
}

fn create_method_parser() -> impl TypedValueParser<Value = Method> {
    let find_method = |name: String| Method::CHOICES.into_iter().find(|method| method.name() == name);
    PossibleValuesParser::new(Method::CHOICES.map(Method::name))
        .map(move |name| find_method(name).unwrap_or_default())
}

pub fn run(mut args: Args) -> Outcome {
    let path = args.problem.take_data_path()?;
    let options = DataOptions { set: args.problem.set.clone(), cluster: args.inference.cluster.clone() };
    let (progress, mut seconds) = (Progress::start(), Seconds::default());
    let reading = args.reading.to_read_options(&progress);
    let inputs = || args.problem.source.get_path().into_iter().chain([path.as_path()]);
    let save =
        args.output.save.as_ref().map(|destination| Destination::new(destination, inputs())).transpose()?;
    let report = args.output.report.create_outputs(inputs().chain(args.output.save.as_deref()))?;
    let (model, table) = args.problem.load_model_and_table(&path, &options, &reading, &mut seconds)?;
    let plan = measure_duration(&mut seconds.derive, || Plan::new(&model))?;
    let trace = args.output.trace || report.is_some();
    let report = report.map(|report| (report, table.clone()));
    let frame = measure_duration(&mut seconds.fit, || data::build_frame(&path, &model, table, &options))?;
    let fit_options = FitOptions {
        observer: progress.create_fit_observer(),
        trace,
        ..args.create_fit_options(&model, &frame)?
    };
    let mut fit = measure_duration(&mut seconds.fit, || plan.fit(&frame, &fit_options))?;
    drop(progress);
    fit.notes.splice(..0, model.notes().iter().cloned().chain(frame.warnings.iter().map(describe_warning)));
    // A trace that only the report requires is neither printed nor saved.
    let iterations = if args.output.trace { fit.trace.clone() } else { std::mem::take(&mut fit.trace) };
    args.output.print_fit(&model, &frame, &fit, seconds)?;
    match (&fit.message, fit.status.is_success()) {
        (Some(message), true) => print_note(message),
        (Some(message), false) => output::print_error(message),
        (None, _) => {}
    }
    match save.map(|destination| (destination, SavedFit::new(&model, &frame, &fit))) {
        Some((destination, Ok(saved))) => destination.write(saved.to_json().as_bytes())?,
        Some((_, Err(reason))) => print_note(reason),
        None => {}
    }
    if let Some((report, table)) = report {
        fit.trace = iterations;
        report.write_report(
            &Report::new(&model, &table, &options, &fit)?,
            &args.problem.source.get_display_name(),
            &path,
        )?;
    }
    Ok(if fit.status.is_success() { Completion::Success } else { Completion::NoResult })
}

impl Args {
    fn create_fit_options(&self, model: &Model, frame: &Frame) -> Result<FitOptions, Failure> {
        let (search, inference) = (&self.search, &self.inference);
        let derived = |(name, text): &(String, String)| match frame.coding.parse_formula(model, text) {
            Ok(formula) => Ok((name.clone(), formula)),
            Err(error) => Err(Failure::new(error.render("--derived"))),
        };
        Ok(FitOptions {
            method: search.method,
            start: search.start.clone(),
            fix: search.fix.clone(),
            robust: inference.robust,
            profile: inference.profile,
            derived: inference.derived.iter().map(derived).collect::<Result<_, _>>()?,
            level: inference.level,
            epochs: search.epochs,
            seed: search.seed,
            learning_rate: search.learning_rate,
            ..FitOptions::default()
        })
    }
}

/// The object that `--json` prints.
#[derive(Serialize)]
struct FitJson<'f> {
    #[serde(flatten)]
    fit: &'f Fit,
    /// For each column, how many of the dropped rows lack it.
    missing: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<Seconds>,
}

impl OutputArgs {
    fn print_fit(&self, model: &Model, frame: &Frame, fit: &Fit, seconds: Seconds) -> Result<(), Failure> {
        let format = match if self.json { OutputFormat::Json } else { self.format } {
            OutputFormat::Text => Some(Format::Text),
            OutputFormat::Csv => Some(Format::Csv),
            OutputFormat::Markdown => Some(Format::Markdown),
            OutputFormat::Latex => Some(Format::Latex),
            OutputFormat::Json => None,
        };
        fit.notes
            .iter()
            .chain(&frame.dropped.format_warning().filter(|_| format != Some(Format::Text)))
            .for_each(print_note);
        let Some(format) = format else {
            let missing =
                frame.dropped.by_column.iter().map(|(column, rows)| (column.clone(), (*rows).into()));
            return print_json(&FitJson {
                fit,
                missing: missing.collect(),
                seconds: self.timings.then_some(seconds),
            });
        };
        match format {
            Format::Text if self.trace => print_text(&(summary::format_trace(fit) + "\n"))?,
            _ if self.trace => {
                print_note(format!("the iterations were\n{}", summary::format_trace(fit).trim_end()))
            }
            _ => {}
        }
        // A table without a footer cannot state that its numbers are not estimates.
        if format == Format::Text || fit.status.is_success() {
            print_text(
                &FitSummary { fit, dropped: &frame.dropped, is_map: model.prior().is_some() }.render(format),
            )?;
        }
        if self.timings {
            let Seconds { derive, read, fit } = seconds;
            print_note(format!("deriving took {derive:.4} s, reading {read:.4} s and fitting {fit:.4} s"));
        }
        Ok(())
    }
}
