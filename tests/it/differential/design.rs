//! Standardized covariates with awkward features: ties, skew, leverage, rare levels and linear dependence.

use super::dataset::{DISPERSION, Dataset, FIRST_PREDICTOR, GROUP, TIME};
use super::predictor::{Curve, Predictor};
use super::specification::{ModelKind, Specification};
use crate::simulation::draw::Random;

/// Keeps `exp(eta)` at a high-leverage row within the range of real counts.
const MAX_COVARIATE: f64 = 10.0;

pub fn draw_covariates(specification: &Specification, row_count: usize, random: &mut Random) -> Dataset {
    let mut dataset = Dataset::default();
    match specification.predictor {
        Predictor::Constant => {}
        Predictor::Linear => {
            let common_factor: Vec<f64> = (0..row_count).map(|_| random.normal()).collect();
            let predictor_count = random.0.usize(1..=(row_count / 20).clamp(1, 4));
            for column in &mut dataset.columns[FIRST_PREDICTOR..][..predictor_count] {
                *column = draw_predictor_column(&common_factor, random);
            }
            if row_count >= 50 && random.uniform() < 0.35 {
                dataset.columns[GROUP] = draw_levels(row_count, random);
            }
            if specification.kind == ModelKind::RankDeficient {
                add_dependent_column(&mut dataset, FIRST_PREDICTOR + predictor_count, random);
            }
        }
        Predictor::Nonlinear { curve, group_count } => {
            // On an exact grid a period has aliases, so that its estimate is not unique.
            let is_grid = curve != Curve::Periodic && random.0.bool();
            let draw_time = |index: usize| {
                (index as f64 + if is_grid { 1.0 } else { random.uniform() }) / row_count as f64
            };
            dataset.columns[TIME] = (0..row_count).map(draw_time).collect();
            if group_count > 1 {
                dataset.columns[GROUP] = (0..row_count).map(|index| (index % group_count) as f64).collect();
            }
        }
    }
    if specification.has_dispersion_model {
        dataset.columns[DISPERSION] = (0..row_count).map(|_| 3.0 * random.uniform() - 1.5).collect();
    }
    dataset
}

fn draw_predictor_column(common_factor: &[f64], random: &mut Random) -> Vec<f64> {
    let correlation: f64 = if random.uniform() < 0.1 { 0.99 } else { 0.6 };
    let shape_index = random.0.usize(..8);
    let draw_value = |factor: &f64| {
        let z = correlation * factor + (1.0 - correlation * correlation).sqrt() * random.normal();
        match shape_index {
            0 => z.signum(),
            1 => (2.0 * z).round() / 2.0,
            2 => (z.exp() / 2.0).min(MAX_COVARIATE),
            _ => z,
        }
    };
    let mut column: Vec<f64> = common_factor.iter().map(draw_value).collect();
    if shape_index == 3 {
        column[random.0.usize(..common_factor.len())] = MAX_COVARIATE.copysign(random.normal());
    }
    column
}

/// Draws a factor in which every level occurs. In two cases of three, the baseline or the last level is rare.
fn draw_levels(row_count: usize, random: &mut Random) -> Vec<f64> {
    let level_count = random.0.usize(2..=(row_count / 25).min(6));
    let rare_row_count = random.0.usize(3..=12);
    let rarity_index = random.0.usize(..3);
    let get_level = |index: usize| match (rarity_index, index < rare_row_count) {
        (0, true) => 0,
        (0, false) => 1 + index % (level_count - 1),
        (1, true) => level_count - 1,
        (1, false) => index % (level_count - 1),
        _ => index % level_count,
    };
    let mut levels: Vec<f64> = (0..row_count).map(|index| get_level(index) as f64).collect();
    random.0.shuffle(&mut levels);
    levels
}

/// Fills the column at `free_index`, and possibly the next, so that the design is rank-deficient.
fn add_dependent_column(dataset: &mut Dataset, free_index: usize, random: &mut Random) {
    let (first, last) = (&dataset.columns[FIRST_PREDICTOR], &dataset.columns[free_index - 1]);
    let levels = &dataset.columns[GROUP];
    dataset.columns[free_index] = match random.0.usize(..4) {
        0 => vec![1.0; first.len()],
        1 => first.iter().zip(last).map(|(a, b)| (a + b) / 2.0).collect(),
        2 if !levels.is_empty() => levels.iter().map(|&level| f64::from(level == 0.0)).collect(),
        _ => {
            let flags: Vec<f64> = first.iter().map(|_| f64::from(random.0.bool())).collect();
            dataset.columns[free_index + 1] = flags.iter().map(|flag| 1.0 - flag).collect();
            flags
        }
    };
}
