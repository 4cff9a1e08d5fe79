//! Loads a command's model from a file, the built-in library or the command line.

use std::io::Read;
use std::path::{Path, PathBuf};

use thetahat::model::list_builtin_models;
use thetahat::syntax::{MAX_SOURCE_BYTES, find_closest_name};
use thetahat::{Formula, Model};

use super::output::Failure;

#[derive(clap::Args)]
pub struct ModelSource {
    /// A model file, or the name of a built-in model (see `thetahat list models`)
    #[arg(value_name = "MODEL")]
    model: Option<PathBuf>,
    /// The model's text, in place of MODEL
    #[arg(short = 'e', long = "expr", value_name = "TEXT")]
    text: Option<String>,
    /// The response and the predictors as R writes them, such as 'y ~ a + factor(b) * c'
    #[arg(long, short = 'f')]
    formula: Option<String>,
}

impl ModelSource {
    /// Returns the model with any formula applied, for a command that has no data.
    pub fn load_model(&self) -> Result<Model, Failure> {
        match self.parse_model_and_formula()? {
            (model, Some(formula)) => Ok(formula.apply_without_data(&model)?),
            (model, None) => Ok(model),
        }
    }

    /// Parses the model, and any formula to apply to it.
    pub fn parse_model_and_formula(&self) -> Result<(Model, Option<Formula>), Failure> {
        let model = Model::parse(&self.read_text()?)
            .map_err(|error| Failure::new(error.render(&self.get_display_name())))?;
        Ok((model, self.formula.as_deref().map(Formula::parse).transpose()?))
    }

    pub fn is_builtin(&self) -> bool {
        self.model.is_some() && self.get_path().is_none()
    }

    /// Returns the model's name for messages.
    pub fn get_display_name(&self) -> String {
        self.model.as_ref().map_or("-e".into(), |path| path.display().to_string())
    }

    /// With `-e` there is no MODEL, so the first positional argument is the data path.
    pub fn take_positional_argument(&mut self) -> Option<PathBuf> {
        self.model.take_if(|_| self.text.is_some())
    }

    /// Returns the path of the model file, if there is one.
    pub fn get_path(&self) -> Option<&Path> {
        // A directory such as `logistic/` does not shadow a built-in model.
        self.model.as_deref().filter(|path| path.exists() && !path.is_dir())
    }

    fn read_text(&self) -> Result<String, Failure> {
        match (&self.model, &self.text, self.get_path()) {
            (None, Some(text), _) => Ok(text.clone()),
            (None, None, _) => {
                Err(Failure::new("give a model: a file, the name of a built-in one, or -e 'TEXT'"))
            }
            (Some(_), Some(_), _) => Err(Failure::new("give either a MODEL or -e 'TEXT', not both")),
            (_, _, Some(path)) => read_file(path),
            (Some(_), None, None) => find_builtin_text(&self.get_display_name()),
        }
    }
}

fn read_file(path: &Path) -> Result<String, Failure> {
    // The limit applies to UTF-8, and UTF-16 takes up to twice as many bytes.
    let (max_bytes, mut bytes) = (2 * MAX_SOURCE_BYTES + 2, vec![]);
    let result =
        std::fs::File::open(path).and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes));
    match result.map_err(|error| Failure::in_file(path, error))? {
        byte_count if byte_count > max_bytes => Err(Failure::in_file(
            path,
            format!("too long for a model; the limit is {MAX_SOURCE_BYTES} bytes"),
        )),
        _ => Ok(thetahat::table::decode_text(&bytes).into_owned()),
    }
}

fn find_builtin_text(name: &str) -> Result<String, Failure> {
    if let Some((_, text)) = list_builtin_models().iter().find(|(known, _)| *known == name) {
        return Ok((*text).into());
    }
    let names: Vec<&str> = list_builtin_models().iter().map(|(name, _)| *name).collect();
    let hint = match find_closest_name(name, names.iter().copied()) {
        Some(suggestion) => format!("did you mean `{suggestion}`?"),
        None if name.contains('~') => "put a model's text after -e, and a formula after --formula".into(),
        None => format!("the built-in ones are {}", names.join(", ")),
    };
    Err(Failure::new(format!("`{name}` is neither a file nor a built-in model; {hint}")))
}
