//! `thetahat check`.

use thetahat::check::{self, Claim};

use super::ModelSource;
use super::output::{self, Completion, Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  thetahat check logistic --gradient 'theta=sum((y - h) * x[j])'
  thetahat check normal --estimate 'sigma=sqrt(sum((y - mu)^2) / n)'

A formula may use the model's names, sum(…) and prod(…) over rows, n, and entries such as x[j].";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    #[command(flatten)]
    claim: ClaimArguments,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct ClaimArguments {
    /// The log-likelihood, with every constant
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    loglik: Option<String>,
    /// The cost, up to a positive factor and a term that are free of the parameters
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    cost: Option<String>,
    /// The derivative of the log-likelihood, plus the log prior, in one parameter
    #[arg(long, value_name = "NAME=FORMULA", value_parser = parse_parameter_formula)]
    gradient: Option<(String, String)>,
    /// The estimate of one parameter; another parameter in it stands for its estimate
    #[arg(long, value_name = "NAME=FORMULA", value_parser = parse_parameter_formula)]
    estimate: Option<(String, String)>,
}

fn parse_parameter_formula(text: &str) -> Result<(String, String), &'static str> {
    let (name, formula) =
        text.split_once('=').ok_or("begin with the parameter's name and `=`, as in 'mu=sum(y) / n'")?;
    Ok((name.trim().into(), formula.into()))
}

pub fn run(args: Args) -> Outcome {
    let ClaimArguments { loglik, cost, gradient, estimate } = args.claim;
    let claim = (loglik.map(Claim::LogLikelihood))
        .or(cost.map(Claim::Cost))
        .or(gradient.map(|(parameter, formula)| Claim::Gradient { parameter, formula }))
        .or(estimate.map(|(parameter, formula)| Claim::Estimate { parameter, formula }))
        .ok_or(Failure::new("give a formula to check"))?;
    let judgement = args.source.load_model()?.check_claim(&claim).map_err(Failure::new)?;
    match args.json {
        true => output::print_json(&judgement.to_json())?,
        false => output::print_text(&judgement.to_string())?,
    }
    Ok(if judgement.verdict == check::Verdict::Refuted { Completion::NoResult } else { Completion::Success })
}
