//! Hashes that tell whether two fits saw the same columns, and that reveal nothing else.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::algebra::{Expr, Role};
use crate::data::{Block, Factor, Frame, Variable};
use crate::inference::{FittedModel, Observation, Tail};
use crate::model::{Data, DataSource, Model};

/// Marks the hash of a formula's text. Two formulas with different texts may have equal values.
pub(super) const FORMULA_PREFIX: &str = "formula:";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fingerprints {
    /// The hash of which rows were used, and of their weights.
    pub rows: String,
    /// For each data name, the hash of each of its entries.
    pub data: BTreeMap<String, Vec<String>>,
    /// Absent in version 1, where it is derived from the model and `data`.
    pub likelihood: Option<LikelihoodFingerprint>,
}

/// What a likelihood is the probability of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LikelihoodFingerprint {
    /// Empty if no response was identified.
    pub responses: Vec<ResponseFingerprint>,
    /// The integral of the likelihood over the responses, if that is known to be a constant.
    pub total_mass: Option<f64>,
}

/// Each list of hashes describes one column in several ways. Two columns are equal if their lists
/// have a hash in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ResponseFingerprint {
    /// The response in terms of the columns of the file.
    pub name: String,
    pub values: Vec<String>,
    pub is_discrete: bool,
    /// The indicator of the rows that are neither censored nor on a point mass.
    pub exact_rows: Vec<String>,
    /// Where the censored values lie, if there are any and that is known.
    pub tail: Option<Tail>,
}

impl Fingerprints {
    pub(super) fn new(fitted: &FittedModel, frame: &Frame) -> Fingerprints {
        let row_count = frame.row_count;
        let hash_block = |block: &Block| match block {
            Block::Intercept => vec![hash_ones(row_count)],
            Block::Dense(values) => vec![hash_column(values.iter().copied())],
            Block::Factor(factor) => hash_levels(factor),
        };
        let hash_variable = |variable: &Variable| match variable {
            Variable::Scalar(values) => vec![hash_column(values.iter().copied())],
            Variable::Class(class) => hash_levels(&Factor {
                codes: class.codes.clone(),
                level_count: class.levels.len(),
                first_code: 0,
                multiplier: None,
            }),
            Variable::Design(design) => design.blocks.iter().flat_map(hash_block).collect(),
        };
        let names = fitted.model.data.iter().map(|data| data.name.to_string());
        let weights = (frame.weights.as_ref())
            .map_or_else(|| hash_ones(row_count), |weights| hash_column(weights.iter().copied()));
        let mut fingerprints = Fingerprints {
            rows: hash_text(&format!("{row_count} {} {weights}", frame.dropped.fingerprint)),
            data: names.zip(frame.variables.iter().map(hash_variable)).collect(),
            likelihood: None,
        };
        fingerprints.likelihood = Some(fingerprints.describe_likelihood(fitted, row_count, Some(frame)));
        fingerprints
    }

    /// Without `frame`, a formula in the data matches only the same formula in equal columns.
    pub(super) fn describe_likelihood(
        &self,
        fitted: &FittedModel,
        row_count: usize,
        frame: Option<&Frame>,
    ) -> LikelihoodFingerprint {
        let (model, ones) = (fitted.model, hash_ones(row_count));
        let hash_formula = |formula: &Expr| {
            let text = format_with_names(model, formula, &|data| self.get_column_hash(data));
            let by_structure = match formula.as_symbol() {
                _ if formula.is_one() => ones.clone(),
                Some(_) => text,
                None => format!("{FORMULA_PREFIX}{}", hash_text(&text)),
            };
            let values = frame.and_then(|frame| evaluate_column(fitted, frame, formula));
            [by_structure].into_iter().chain(values.map(hash_column)).collect::<Vec<String>>()
        };
        let get_column_name = |data: &Data| match &data.source {
            DataSource::Scalar(formula) => formula.to_string(),
            DataSource::Class(class) => class.label.clone(),
            DataSource::Vector(_) => data.name.to_string(),
        };
        let describe_response = |observation: &Observation| {
            let exact_rows = hash_formula(&observation.is_exact);
            ResponseFingerprint {
                name: format_with_names(model, &observation.value, &get_column_name),
                values: hash_formula(&observation.value),
                is_discrete: observation.is_discrete,
                tail: observation.tail.filter(|_| !exact_rows.contains(&ones)),
                exact_rows,
            }
        };
        let analysis = fitted.analyze_response(frame);
        LikelihoodFingerprint {
            responses: analysis.observations.iter().map(describe_response).collect(),
            total_mass: analysis.total_mass,
        }
    }

    /// The hash of a scalar or a class. Of two classes the second is the event, so that they match a
    /// column of 0s and 1s.
    pub(super) fn get_column_hash(&self, data: &Data) -> String {
        let hashes = &self.data[&*data.name];
        hashes[usize::from(hashes.len() == 2)..].concat()
    }
}

/// The values of `formula`. Those of a class are its levels, if they are numbers.
fn evaluate_column(fitted: &FittedModel, frame: &Frame, formula: &Expr) -> Option<Vec<f64>> {
    let index = fitted.model.data.iter().position(|data| Some(&data.name) == formula.name());
    match index.map(|index| &frame.variables[index]) {
        Some(Variable::Class(class)) => {
            let levels: Vec<f64> =
                class.levels.iter().map(|level| level.parse().ok()).collect::<Option<_>>()?;
            Some(class.codes.iter().map(|&code| levels[code as usize]).collect())
        }
        None if formula.varies_by_row() => fitted.evaluate_rows(frame, formula).ok()?.pop(),
        _ => None,
    }
}

/// The text of `formula` with each data symbol under the name that `get_name` gives it.
fn format_with_names(model: &Model, formula: &Expr, get_name: &dyn Fn(&Data) -> String) -> String {
    let renamed = formula.replace_subterms(&mut |part| {
        let name = &part.as_symbol()?.name;
        Some(Expr::new_scalar(get_name(model.data.iter().find(|data| data.name == *name)?), Role::Data))
    });
    renamed.to_string().replace('`', "")
}

/// The hash of the intercept column.
pub(super) fn hash_ones(row_count: usize) -> String {
    hash_column(std::iter::repeat_n(1.0, row_count))
}

/// A weighted sum is the same whether the column is stored as numbers or as a level of a factor.
fn hash_column(values: impl IntoIterator<Item = f64>) -> String {
    hash_number(
        values.into_iter().enumerate().fold(0.0, |sum, (row, value)| sum + get_row_weight(row) * value),
    )
}

fn hash_levels(factor: &Factor) -> Vec<String> {
    let mut sums = vec![0.0; factor.level_count];
    let multiplier = factor.multiplier.as_deref();
    for (row, &code) in factor.codes.iter().enumerate() {
        sums[code as usize] += get_row_weight(row) * multiplier.map_or(1.0, |values| values[row]);
    }
    sums[factor.first_code..].iter().copied().map(hash_number).collect()
}

/// A pseudo-random number in [1, 2).
fn get_row_weight(row: usize) -> f64 {
    f64::from_bits(1f64.to_bits() | xxh3_64(&(row as u64).to_le_bytes()) >> 12)
}

fn hash_number(number: f64) -> String {
    hash_text(&number.to_bits().to_string())
}

fn hash_text(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}
