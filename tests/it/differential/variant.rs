//! Equivalent forms of a case's problem, and their fits.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, Mutex};

use fastrand::Rng;
use thetahat::math::Extended;
use thetahat::{DataOptions, Fit, FitOptions, Frame, Model, Plan};

use super::case::Case;
use super::dataset::{AffineMap, ColumnMaps, Dataset, IDENTITY_MAPS, WEIGHT};
use super::finding::{Finding, Outcome};
use super::parameter::ResponseRole;
use super::reference::compute_objective;
use crate::simulation::draw::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    Base,
    Units,
    Shift,
    RowOrder,
    Weights,
    Spelling,
    NoShortcuts,
}

/// The absolute error allowed in any log-likelihood.
const ABSOLUTE_TOLERANCE: f64 = 1e-6;
/// The further error allowed per row and per unit of the log-likelihood, for the rounding of its terms.
const RELATIVE_TOLERANCE: f64 = 1e-11;
/// The number of roundings allowed in a residual, each relative to the centers of the columns.
const ROUNDING_COUNT: f64 = 16.0;
/// The smallest standard deviation on the scale of `eta` for a family without a scale parameter.
const MIN_NOISE_SCALE: f64 = 0.02;

pub struct Problem<'a> {
    pub case: &'a Case,
    pub variant: Variant,
    pub model_text: String,
    pub dataset: Cow<'a, Dataset>,
    /// From the case's columns to those of `dataset`.
    pub maps: ColumnMaps,
    /// A bound on the rounding error of a standardized residual in `f64`.
    residual_rounding: f64,
}

/// The variants other than `Base` that apply to `case`.
pub fn list_variants(case: &Case) -> Vec<Variant> {
    use Variant::*;
    let variants = [Units, Shift, RowOrder, Weights, Spelling, NoShortcuts];
    let changes_problem = |variant: &Variant| {
        let is_identity = |map: &AffineMap| map.scale == 1.0 && map.offset == 0.0;
        !matches!(variant, Units | Shift) || !draw_variant_maps(case, *variant).iter().all(is_identity)
    };
    variants.into_iter().filter(changes_problem).collect()
}

fn draw_variant_maps(case: &Case, variant: Variant) -> ColumnMaps {
    let target_maps = case.draw_maps(&mut Random(Rng::with_seed(case.check_seed)));
    std::array::from_fn(|index| {
        let (current, target) = (case.maps[index], target_maps[index]);
        match variant {
            Variant::Units => AffineMap { scale: target.scale / current.scale, offset: 0.0 },
            Variant::Shift => AffineMap {
                scale: 1.0,
                offset: target.offset / target.scale * current.scale - current.offset,
            },
            _ => IDENTITY_MAPS[index],
        }
    })
}

/// Merges duplicated rows into integer weights. Without duplicates, splits some rows into fractional weights.
fn build_weighted_dataset(case: &Case) -> Dataset {
    let mut merged_rows: BTreeMap<usize, (usize, f64)> = BTreeMap::new();
    for (row_index, &identifier) in case.row_identifiers.iter().enumerate() {
        merged_rows.entry(identifier).or_insert((row_index, 0.0)).1 += 1.0;
    }
    let mut rows: Vec<(usize, f64)> = merged_rows.into_values().collect();
    if rows.len() == case.row_identifiers.len() {
        for index in (0..rows.len()).step_by(4) {
            rows[index].1 = 0.25;
            rows.push((rows[index].0, 0.75));
        }
    }
    let (row_indices, weights): (Vec<usize>, Vec<f64>) = rows.into_iter().unzip();
    let mut dataset = case.dataset.select_rows(&row_indices);
    dataset.columns[WEIGHT] = weights;
    dataset
}

type CompiledModel = (&'static Model, &'static Plan<'static>);

/// Compiles each model text once per process.
fn compile_model(model_text: &str) -> Result<CompiledModel, thetahat::Error> {
    static CACHE: LazyLock<Mutex<HashMap<String, CompiledModel>>> = LazyLock::new(Mutex::default);
    let lock_cache = || CACHE.lock().expect("no thread panics while it holds the cache");
    if let Some(&compiled) = lock_cache().get(model_text) {
        return Ok(compiled);
    }
    let model: &Model = Box::leak(Box::new(Model::parse(model_text)?));
    let plan: &Plan = Box::leak(Box::new(Plan::new(model)?));
    lock_cache().insert(model_text.into(), (model, plan));
    Ok((model, plan))
}

impl<'a> Problem<'a> {
    pub fn new(case: &'a Case, variant: Variant) -> Problem<'a> {
        let spelling_index = usize::from(variant == Variant::Spelling);
        let mut model_text = case.specification.format_model(&case.parameters, spelling_index);
        let maps = draw_variant_maps(case, variant);
        let dataset = match variant {
            Variant::Units | Variant::Shift => Cow::Owned(case.dataset.apply_maps(&maps)),
            Variant::RowOrder => {
                let mut row_indices: Vec<usize> = (0..case.dataset.count_rows()).collect();
                Rng::with_seed(case.check_seed).shuffle(&mut row_indices);
                Cow::Owned(case.dataset.select_rows(&row_indices))
            }
            Variant::Weights => {
                model_text += "data count\nweight count\n";
                Cow::Owned(build_weighted_dataset(case))
            }
            Variant::Base | Variant::Spelling | Variant::NoShortcuts => Cow::Borrowed(&case.dataset),
        };
        let centers = case.maps.iter().zip(&maps).map(|(a, b)| (a.offset.abs() + b.offset.abs()) / a.scale);
        let noise_scale = case.parameters[case.predictor_parameter_count..]
            .iter()
            .filter(|parameter| parameter.response_role == ResponseRole::Scale && parameter.is_positive())
            .fold(MIN_NOISE_SCALE, |scale, parameter| scale.min(parameter.standard_value));
        let residual_rounding = ROUNDING_COUNT * f64::EPSILON * (1.0 + centers.sum::<f64>()) / noise_scale;
        Problem { case, variant, model_text, dataset, maps, residual_rounding }
    }

    pub fn run_fit(&self, start: Vec<(String, Vec<f64>)>) -> Result<Fit, Finding> {
        let try_fit = || -> Result<Fit, thetahat::Error> {
            let (model, plan) = compile_model(&self.model_text)?;
            let frame = Frame::new(model, self.dataset.build_table(), &DataOptions::default())?;
            let shortcuts = self.variant != Variant::NoShortcuts;
            Ok(plan.fit(&frame, &FitOptions { start, shortcuts, ..FitOptions::default() })?)
        };
        try_fit().map_err(|error| Finding {
            outcome: Outcome::WrongStatus,
            description: format!("error: {error}"),
        })
    }

    pub fn compute_reference(&self, values: &[Extended]) -> Extended {
        compute_objective(self.case, &self.dataset, values, self.residual_rounding)
    }

    /// The error allowed in a value of the objective near `objective`.
    pub fn get_tolerance(&self, objective: f64) -> f64 {
        let row_count = self.case.dataset.count_rows() as f64;
        // Rounding errors cancel across rows, except on the edge of a support, where the gradient is not 0.
        let amplification =
            if self.case.specification.family.has_moving_support() { row_count } else { row_count.sqrt() };
        ABSOLUTE_TOLERANCE
            + RELATIVE_TOLERANCE * (row_count + objective.abs())
            + amplification * self.residual_rounding
    }
}
