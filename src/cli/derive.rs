//! `thetahat derive`

use clap::ValueEnum;
use thetahat::derivation::Detail;
use thetahat::render::{Format, Style};

use super::output::{Completion, Failure, Outcome, print_note, print_text};
use super::source::ModelSource;

const EXAMPLES: &str = "\
Examples:
  thetahat derive logistic
  thetahat derive -e 'data t > 0; param rate > 0; t ~ Exponential(rate)' --detail full
  thetahat derive model.mle --format latex --document > appendix.tex";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// How to print the derivation [default: text]
    #[arg(long)]
    format: Option<OutputFormat>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// How much of the working to show
    #[arg(long, default_value = "normal")]
    detail: DetailLevel,
    /// Print a whole LaTeX document, not a fragment
    #[arg(long)]
    document: bool,
    /// Keep text to ASCII
    #[arg(long)]
    ascii: bool,
    /// The width of text [default: that of the terminal up to 120, or else 100]
    #[arg(long, value_name = "COLUMNS", value_parser = clap::value_parser!(u16).range(40..=1000))]
    width: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
enum OutputFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
    Html,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum DetailLevel {
    /// The results alone
    Brief,
    /// Each step, with its reason
    Normal,
    /// Also the working of the Hessian, and a proof of each identity used
    Full,
}

pub fn run(args: Args) -> Outcome {
    let format = match args
        .format
        .or(args.json.then_some(OutputFormat::Json))
        .or(args.document.then_some(OutputFormat::Latex))
    {
        None | Some(OutputFormat::Text) => Format::Text,
        Some(OutputFormat::Markdown) => Format::Markdown,
        Some(OutputFormat::Latex) => Format::Latex,
        Some(OutputFormat::Html) => Format::Html,
        Some(OutputFormat::Json) => Format::Json,
    };
    if args.document && !matches!(format, Format::Latex | Format::Html) {
        return Err(Failure::new("--document goes with --format latex"));
    }
    if (args.ascii || args.width.is_some()) && format != Format::Text {
        return Err(Failure::new("--ascii and --width go with --format text"));
    }
    let terminal = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.min(120));
    let style = Style {
        detail: match args.detail {
            DetailLevel::Brief => Detail::Brief,
            DetailLevel::Normal => Detail::Normal,
            DetailLevel::Full => Detail::Full,
        },
        width: args.width.or_else(terminal).map_or(Style::default().width, usize::from),
        ascii: args.ascii,
        // `print_text` takes the colour out again unless this is a terminal.
        colour: true,
        document: args.document,
    };
    let model = args.source.load_model()?;
    model.notes().iter().for_each(print_note);
    print_text(&model.derive().render(format, &style))?;
    Ok(Completion::Success)
}
