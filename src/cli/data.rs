//! The arguments that specify the data file and how to read it.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use thetahat::data::DataError;
use thetahat::formula::Suggestion;
use thetahat::table::{DataFile, DecimalMark, ReadOptions};
use thetahat::{DataOptions, Error, Formula, Frame, Model, SavedFit, Table};

use super::hints::describe_error;
use super::output::Failure;
use super::progress::{Progress, Seconds, measure_duration};
use super::{ModelSource, values};

/// The options that override what is detected from a file.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub struct ReadArguments {
    /// A word that marks a missing value, in place of NA; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    na: Vec<String>,
    /// The sheet of a workbook, by name or number
    #[arg(long, value_name = "SHEET")]
    sheet: Option<String>,
    /// What separates fields: a mark, `tab` or `space` [default: found from the file]
    #[arg(long, value_name = "MARK", value_parser = values::parse_separator, alias = "sep", alias = "delimiter")]
    separator: Option<u8>,
    /// The decimal mark [default: found from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMarkArgument>,
    /// The text encoding, such as windows-1252 [default: found from the file]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DecimalMarkArgument {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

impl ReadArguments {
    pub fn to_read_options(&self, progress: &Progress) -> ReadOptions {
        ReadOptions {
            sheet: self.sheet.clone(),
            separator: self.separator,
            decimal: self.decimal.map(|mark| match mark {
                DecimalMarkArgument::Point => DecimalMark::Point,
                DecimalMarkArgument::Comma => DecimalMark::Comma,
            }),
            encoding: self.encoding.clone(),
            missing: self.na.clone(),
            progress: progress.create_read_callback(),
        }
    }
}

/// A model and the data for it.
#[derive(clap::Args)]
pub struct ModelAndDataArguments {
    #[command(flatten)]
    pub source: ModelSource,
    /// A CSV, TSV, Excel or Parquet file, perhaps gzipped, or - for standard input
    #[arg(value_name = "DATA")]
    data: Option<PathBuf>,
    /// Give a constant a value, as in tau=2
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::parse_named_number)]
    pub set: Vec<(String, f64)>,
}

impl ModelAndDataArguments {
    /// Returns the path of the data, which is the first argument if the model was given with `-e`.
    pub fn take_data_path(&mut self) -> Result<PathBuf, Failure> {
        let path = self.data.take().or_else(|| self.source.take_positional_argument());
        path.ok_or_else(|| Failure::new("give a model and then a data file, or - for standard input"))
    }

    /// Returns the model with any formula applied, and the columns that it needs from `path`.
    pub fn load_model_and_table(
        &self,
        path: &Path,
        options: &DataOptions,
        reading: &ReadOptions,
        seconds: &mut Seconds,
    ) -> Result<(Model, Table<'static>), Failure> {
        let (model, formula) =
            measure_duration(&mut seconds.derive, || self.source.parse_model_and_formula())?;
        let selection = match &formula {
            Some(formula) => {
                measure_duration(&mut seconds.derive, || formula.select_columns(&model, options))?
            }
            None => model.select_columns(options),
        };
        let table =
            measure_duration(&mut seconds.read, || DataFile::open(path, selection, reading)?.read_table());
        let mut table = table.map_err(|error| create_data_failure(path, error.into()))?;
        let is_builtin_without_formula = formula.is_none() && self.source.is_builtin();
        if let Some(suggestion) =
            is_builtin_without_formula.then(|| Formula::suggest_for_table(&model, &table)).flatten()
        {
            return Err(self.create_formula_suggestion(path, &suggestion));
        }
        let specialize_model = || {
            let model = match formula {
                Some(formula) => formula.apply_to_table(&model, &mut table, options)?,
                None => model,
            };
            Ok(model.expand_ellipsis(&table, options)?.unwrap_or(model))
        };
        match measure_duration(&mut seconds.derive, specialize_model) {
            Err(Error::Data(error)) => Err(create_data_failure(path, error)),
            Err(Error::Model(error)) => Err(Failure::new(error.render(&self.source.get_display_name()))),
            model => Ok((model?, table)),
        }
    }

    fn create_formula_suggestion(
        &self,
        path: &Path,
        Suggestion { missing_column, formula, available_columns }: &Suggestion,
    ) -> Failure {
        let (model, data, formula) = (
            self.source.get_display_name(),
            quote_for_shell(&path.to_string_lossy()),
            quote_for_shell(formula),
        );
        let advice = format!(
            "name the response with a formula, such as\n\n    thetahat fit {model} {data} --formula {formula}\n"
        );
        Failure::in_file(
            path,
            format!("there is no column `{missing_column}`; {advice}\nThe columns are {available_columns}."),
        )
    }
}

fn quote_for_shell(argument: &str) -> String {
    match argument.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character)) {
        true => argument.into(),
        false => format!("'{}'", argument.replace('\'', r"'\''")),
    }
}

pub fn open_saved(path: &Path) -> Result<SavedFit, Failure> {
    SavedFit::open(path).map_err(|error| Failure::in_file(path, describe_error(error)))
}

pub fn build_frame(
    path: &Path,
    model: &Model,
    table: Table<'static>,
    options: &DataOptions,
) -> Result<Frame<'static>, Failure> {
    Frame::new(model, table, options).map_err(|error| create_data_failure(path, error))
}

fn create_data_failure(path: &Path, error: DataError) -> Failure {
    match error {
        DataError::InvalidConstant { .. }
        | DataError::UnsetConstant(_)
        | DataError::UnknownConstant { .. } => Failure::new(describe_error(error)),
        _ => Failure::in_file(path, describe_error(error)),
    }
}
