//! The saved fit and its JSON format.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fingerprint::{Fingerprints, LikelihoodFingerprint};
use super::{MAX_SAVED_BYTES, SavedError, VERSION};
use crate::data::{Coding, Frame};
use crate::inference::{Covariance, CovarianceType, FittedModel, Uncertainty};
use crate::model::Data;
use crate::{Estimate, Fit, Model};

/// The value of the `format` field.
const FORMAT_NAME: &str = "thetahat-fit";

/// A fit with all that is needed to predict from it or to compare it, and none of its data.
#[derive(Clone, Debug)]
pub struct SavedFit {
    pub(super) model: Model,
    pub(super) file: SavedFile,
}

/// The JSON object. It does not embed `Fit`, so that a change to `Fit` cannot change the format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedFile {
    format: String,
    version: u64,
    model: String,
    pub constants: BTreeMap<String, f64>,
    pub coding: Coding,
    pub rows: usize,
    pub loglik: f64,
    log_prior: f64,
    pub aic: f64,
    pub bic: f64,
    /// The coverage of intervals.
    pub level: f64,
    pub fingerprints: Fingerprints,
    pub parameters: Vec<SavedParameter>,
    covariance: Option<Vec<Vec<f64>>>,
    /// Whether the covariance is a sandwich. Absent in version 1.
    #[serde(default)]
    pub is_sandwich: bool,
    /// Absent in version 1, whose intervals use the Normal distribution and `covariance` alone.
    #[serde(default)]
    uncertainty: Uncertainty,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedParameter {
    pub name: String,
    pub estimate: f64,
    se: Option<f64>,
    pub fixed: bool,
}

impl SavedFit {
    /// Saves a fit of `model` to `frame`.
    pub fn new(model: &Model, frame: &Frame, fit: &Fit) -> Result<SavedFit, SavedError> {
        if !fit.status.is_success() {
            return Err(SavedError::FailedFit);
        }
        let save_parameter = |parameter: &Estimate| SavedParameter {
            name: parameter.name.clone(),
            estimate: parameter.estimate,
            se: parameter.se,
            fixed: parameter.fixed,
        };
        let constant_names = model.constants.iter().map(|constant| constant.name.to_string());
        // JSON has no form for a number that is not finite.
        let covariance =
            fit.covariance.clone().filter(|rows| rows.iter().flatten().all(|value| value.is_finite()));
        let file = SavedFile {
            format: FORMAT_NAME.into(),
            version: VERSION,
            model: model.source().into(),
            constants: constant_names.zip(frame.constants.iter().copied()).collect(),
            coding: frame.coding.clone(),
            rows: fit.rows,
            loglik: fit.loglik,
            log_prior: fit.log_prior,
            aic: fit.aic,
            bic: fit.bic,
            level: fit.level,
            fingerprints: Fingerprints::new(&FittedModel::from_fit(model, frame, fit), frame),
            parameters: fit.parameters.iter().map(save_parameter).collect(),
            is_sandwich: fit.errors != CovarianceType::ObservedInformation,
            uncertainty: covariance.as_ref().map(|_| fit.uncertainty.clone()).unwrap_or_default(),
            covariance,
        };
        Ok(SavedFit { model: model.clone(), file })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.file).expect("every key is a string") + "\n"
    }

    /// As [`SavedFit::read`], from a file. One above the size limit is refused before it is read.
    pub fn open(path: impl AsRef<Path>) -> Result<SavedFit, SavedError> {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > MAX_SAVED_BYTES as u64 {
            return Err(SavedError::TooLarge);
        }
        SavedFit::read(file)
    }

    /// Reads a saved fit in UTF-8, or in the encoding that its byte-order mark gives.
    pub fn read(reader: impl Read) -> Result<SavedFit, SavedError> {
        let mut bytes = vec![];
        reader.take(MAX_SAVED_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_SAVED_BYTES {
            return Err(SavedError::TooLarge);
        }
        SavedFit::from_json(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    pub fn from_json(text: &str) -> Result<SavedFit, SavedError> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        let convert_error = |error: serde_json::Error| SavedError::Corrupt(error.to_string());
        match serde_json::from_str::<Header>(text) {
            Ok(header) if header.format == FORMAT_NAME && header.version > VERSION => {
                return Err(SavedError::UnsupportedVersion(header.version));
            }
            Ok(header) if header.format == FORMAT_NAME => {}
            Err(error) if text.contains(FORMAT_NAME) => return Err(convert_error(error)),
            _ => return Err(SavedError::NotSavedFit),
        }
        let file: SavedFile = serde_json::from_str(text).map_err(convert_error)?;
        let saved = SavedFit { model: Model::parse(&file.model).map_err(SavedError::Model)?, file };
        match saved.find_inconsistency() {
            Some(description) => Err(SavedError::Corrupt(description.into())),
            None => Ok(saved),
        }
    }

    pub fn get_model(&self) -> &Model {
        &self.model
    }

    /// The estimates, in the order declared.
    pub fn list_estimates(&self) -> Vec<f64> {
        self.file.parameters.iter().map(|parameter| parameter.estimate).collect()
    }

    pub(super) fn create_fitted_model(&self) -> FittedModel<'_> {
        let file = &self.file;
        let constants = self.model.constants.iter().map(|constant| file.constants[&*constant.name]).collect();
        let parameters = file.parameters.iter().map(|parameter| (parameter.estimate, parameter.fixed));
        let is_known = file.parameters.iter().map(|parameter| parameter.fixed || parameter.se.is_some());
        let mut fitted = FittedModel::new(&self.model, &file.coding, constants, parameters);
        fitted.covariance =
            file.covariance.as_deref().map(|rows| Covariance::new(rows, &file.uncertainty, is_known));
        fitted
    }

    pub(super) fn describe_likelihood(&self) -> LikelihoodFingerprint {
        let fingerprints = &self.file.fingerprints;
        (fingerprints.likelihood.clone()).unwrap_or_else(|| {
            fingerprints.describe_likelihood(&self.create_fitted_model(), self.file.rows, None)
        })
    }

    /// The first way in which the fields of an edited file contradict each other.
    fn find_inconsistency(&self) -> Option<&'static str> {
        let (model, file, parameter_count) = (&self.model, &self.file, self.file.parameters.len());
        let is_square = |rows: &Vec<Vec<f64>>| {
            rows.len() == parameter_count && rows.iter().all(|row| row.len() == parameter_count)
        };
        let has_fingerprints = |data: &Data| {
            file.fingerprints.data.get(&*data.name).is_some_and(|hashes| {
                hashes.len() == file.coding.get_labels(model, &data.name).len().max(1) || hashes.is_empty()
            })
        };
        let entry_counts = model.parameters.iter().map(|parameter| {
            file.coding
                .get_index_ranges(model, parameter)
                .iter()
                .map(|entries| entries.len())
                .product::<usize>()
        });
        [
            (entry_counts.sum::<usize>() == parameter_count, "its parameters are not those of its model"),
            (
                file.covariance.as_ref().is_none_or(is_square)
                    && file.uncertainty.is_consistent(parameter_count),
                "its covariance does not match its parameters",
            ),
            (
                model.constants.iter().all(|constant| file.constants.contains_key(&*constant.name)),
                "a constant has no value",
            ),
            (model.data.iter().all(has_fingerprints), "its fingerprints do not match its data"),
            (0.0 < file.level && file.level < 1.0, "its level is not between 0 and 1"),
        ]
        .into_iter()
        .find_map(|(is_valid, description)| (!is_valid).then_some(description))
    }
}
