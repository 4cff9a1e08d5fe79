//! Writes results to standard output and diagnostics to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};

pub type Outcome = Result<Completion, Failure>;

/// The result of a command that ran to completion.
pub enum Completion {
    Success,
    /// The fit failed or the claim was refuted: exit code 1.
    NoResult,
}

/// Why a command stopped early.
pub enum Failure {
    /// Bad usage, a bad model or bad data.
    Message(String),
    /// The reader closed the output pipe.
    ClosedPipe,
}

impl Failure {
    pub fn new(message: impl Display) -> Failure {
        Failure::Message(message.to_string())
    }

    /// A failure that concerns a file.
    pub fn in_file(path: &Path, message: impl Display) -> Failure {
        match path.to_str() {
            Some("-") => Failure::new(format!("standard input: {message}")),
            _ => Failure::new(format!("{}: {message}", path.display())),
        }
    }

    pub fn from_write_error(error: io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => Failure::new(format!("cannot write the output: {error}")),
        }
    }
}

impl<E: Into<thetahat::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::new(error.into())
    }
}

/// Writes to standard output, without colour unless that is a terminal and `NO_COLOR` is unset.
pub fn print_text(text: &str) -> Result<(), Failure> {
    print_to(anstream::stdout().lock(), text)
}

fn print_to(mut writer: impl Write, text: &str) -> Result<(), Failure> {
    match writer.write_all(text.as_bytes()).and_then(|()| writer.flush()).map_err(Failure::from_write_error) {
        // The command continues, so that its files and exit code do not depend on the reader.
        Err(Failure::ClosedPipe) => Ok(()),
        result => result,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    // JSON has no ANSI escapes, and scanning for them would take as long as serializing.
    print_to(io::stdout().lock(), &(serde_json::to_string_pretty(value).map_err(Failure::new)? + "\n"))
}

pub fn print_note(message: impl Display) {
    print_labelled("note", AnsiColor::Cyan, message);
}

pub fn print_error(message: &str) {
    // A model diagnostic already has a label.
    print_labelled("error", AnsiColor::Red, message.strip_prefix("error: ").unwrap_or(message));
}

fn print_labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    // A failure to write to standard error cannot be reported.
    let _ = anstream::stderr().write_all(format!("{style}{label}:{style:#} {message}\n").as_bytes());
}
