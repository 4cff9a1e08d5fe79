//! Appends to the library's errors and warnings on data the option that resolves them.

use thetahat::Error;
use thetahat::data::DataError;
use thetahat::saved::SavedError;
use thetahat::table::{ReadError, Warning};

pub fn describe_error(error: impl Into<Error>) -> String {
    let error = error.into();
    let hint = match &error {
        Error::Data(DataError::Read(error)) => find_read_hint(error),
        Error::Data(DataError::UnsetConstant(name)) => Some(format!("give it one with --set {name}=…")),
        Error::Data(DataError::UnknownConstant { available, .. }) if available.is_empty() => {
            Some("a parameter is held at a value with --fix".into())
        }
        Error::Saved(SavedError::NoMean(_)) => Some("ask for a definition or a formula with --show".into()),
        Error::Saved(SavedError::NotSavedFit) => Some("`thetahat fit --save` writes one".into()),
        _ => None,
    };
    hint.map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"))
}

fn find_read_hint(error: &ReadError) -> Option<String> {
    Some(match error {
        ReadError::UnknownFormat => "if it is UTF-16 with no byte-order mark, add --encoding utf-16le".into(),
        ReadError::TextAmongNumbers(cell) => {
            format!("if it marks a missing value add --na '{}'", cell.text)
        }
        ReadError::AmbiguousDecimalMark(_) => {
            "specify the decimal mark with --decimal point or --decimal comma".into()
        }
        ReadError::NotWorkbook => "remove --sheet".into(),
        _ => return None,
    })
}

pub fn describe_warning(warning: &Warning) -> String {
    match warning {
        Warning::SheetSelected { .. } => format!("{warning}; --sheet selects another"),
        Warning::ThousandsComma => format!("{warning}; --decimal comma changes that"),
        _ => warning.to_string(),
    }
}
