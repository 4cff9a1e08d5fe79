//! `thetahat list`.

use thetahat::catalogue::Topic;
use thetahat::syntax::find_closest_name;

use super::output::{self, Completion, Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  thetahat list distributions\n  thetahat list models tobit > mine.mle")]
pub struct Args {
    what: ListTopic,
    /// Show only this one
    name: Option<String>,
    /// Print the reference page
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ListTopic {
    Models,
    Distributions,
    Rules,
}

pub fn run(args: Args) -> Outcome {
    let topic = match args.what {
        ListTopic::Models => Topic::Models,
        ListTopic::Distributions => Topic::Distributions,
        ListTopic::Rules => Topic::Rules,
    };
    let entries = topic.list_entries();
    let selected_entries = entries
        .iter()
        .filter(|entry| args.name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(entry.name)));
    let texts: Vec<String> = selected_entries.map(ToString::to_string).collect();
    if let (Some(name), true) = (&args.name, texts.is_empty()) {
        let meant = find_closest_name(name, entries.iter().map(|entry| entry.name));
        let hint = meant
            .map_or("leave the name out to see them all".into(), |meant| format!("did you mean `{meant}`?"));
        return Err(Failure::new(format!("`{name}` is not built in; {hint}")));
    }
    output::print_text(&if args.markdown { topic.render_markdown() } else { texts.join("\n") })?;
    Ok(Completion::Success)
}
