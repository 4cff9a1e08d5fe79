//! One seeded case: a likelihood, true values, and data in random units.

use fastrand::Rng;
use thetahat::math::Extended;

use super::dataset::*;
use super::design::draw_covariates;
use super::family::Family;
use super::parameter::{CovariateRole, Parameter, ResponseRole, convert_to_extended, transform_values};
use super::specification::{ModelKind, Observation, Specification};
use crate::simulation::draw::Random;

pub const MAX_ROW_COUNT: usize = 300_000;
/// Up to this many rows, a case gets every variant and a complete reference Hessian.
pub const MAX_SMALL_ROW_COUNT: usize = 300;
/// The largest distance of a column's center from 0, in spreads.
const MAX_CENTER: f64 = 1e6;
/// The same for a rank-deficient design, whose dependence the rounding of a larger shift would remove.
const MAX_DEPENDENT_CENTER: f64 = 10.0;

pub struct Case {
    pub specification: Specification,
    /// Those of `eta`, and then those of the family.
    pub parameters: Vec<Parameter>,
    pub predictor_parameter_count: usize,
    pub dataset: Dataset,
    /// From the standardized columns to those of `dataset`.
    pub maps: ColumnMaps,
    /// For each row, an identifier that its duplicates share.
    pub row_identifiers: Vec<usize>,
    /// The seed of the variants and the reference checks.
    pub check_seed: u64,
}

fn draw_row_count(random: &mut Random) -> usize {
    let (min_count, max_count) = match random.uniform() {
        ..0.82 => (20, MAX_SMALL_ROW_COUNT),
        ..0.97 => (MAX_SMALL_ROW_COUNT, 10_000),
        ..0.9965 => (10_000, 30_000),
        ..0.999 => (30_000, MAX_ROW_COUNT),
        _ => return MAX_ROW_COUNT,
    };
    random.log_uniform(min_count as f64, max_count as f64) as usize
}

/// Draws the intercept of `eta`. Some binary and count responses get rare events.
fn draw_intercept(specification: &Specification, row_count: usize, random: &mut Random) -> f64 {
    let family = specification.family;
    let rare_log_rate = (random.log_uniform(10.0, 50.0) / row_count as f64).ln().min(0.0);
    match family {
        Family::Poisson if specification.predictor.get_curve().is_some() => 3.0 + 2.0 * random.uniform(),
        Family::Probit if random.uniform() < 0.3 => 0.45 * rare_log_rate,
        Family::Logit | Family::ComplementaryLogLog | Family::Poisson if random.uniform() < 0.3 => {
            rare_log_rate
        }
        _ if family.is_count() => random.log_uniform(2.0, 200.0).ln(),
        _ => random.uniform() - 0.5,
    }
}

impl Case {
    pub fn generate_from_seed(seed: u64, case_index: u64, max_row_count: usize) -> Case {
        let random = &mut Random(Rng::with_seed(Rng::with_seed(seed).u64(..) ^ case_index).fork());
        let row_count = draw_row_count(random).min(max_row_count);
        let specification = Specification::draw_parts(row_count, random);
        let Specification { family, predictor, .. } = specification;
        let row_count = row_count.max(specification.get_min_row_count());
        let has_duplicates = row_count >= 2 * specification.get_min_row_count() && random.uniform() < 0.2;
        let distinct_row_count = if has_duplicates { row_count / 2 } else { row_count };

        let dataset = draw_covariates(&specification, distinct_row_count, random);
        let intercept_value = draw_intercept(&specification, distinct_row_count, random);
        let intercept = Parameter::new("base", intercept_value, family.get_intercept_role());
        let mut parameters = predictor.draw_parameters(intercept, &dataset, random);
        let predictor_parameter_count = parameters.len();
        let max_noise_scale = if predictor.get_curve().is_some() { 0.2 } else { 1.2 };
        let noise_scale = max_noise_scale * random.log_uniform(0.08, 1.0);
        parameters.extend(family.draw_parameters(noise_scale, random));
        if specification.has_dispersion_model {
            add_dispersion_parameters(&mut parameters, predictor_parameter_count, random);
        }

        let mut case = Case {
            specification,
            parameters,
            predictor_parameter_count,
            dataset,
            maps: IDENTITY_MAPS,
            row_identifiers: (0..distinct_row_count).collect(),
            check_seed: random.0.u64(..),
        };
        case.draw_responses(noise_scale, random);
        case.row_identifiers
            .extend((distinct_row_count..row_count).map(|_| random.0.usize(..distinct_row_count)));
        if random.uniform() < 0.25 {
            let responses = &case.dataset.columns[RESPONSE];
            case.row_identifiers.sort_by(|&a, &b| responses[a].total_cmp(&responses[b]));
        }
        if random.uniform() < 0.8 {
            case.maps = case.draw_maps(random);
        }
        case.dataset = case.dataset.select_rows(&case.row_identifiers).apply_maps(&case.maps);
        case
    }

    /// The true values for `dataset`.
    pub fn compute_true_values(&self) -> Vec<Extended> {
        let values: Vec<f64> = self.parameters.iter().map(|parameter| parameter.standard_value).collect();
        transform_values(&self.parameters, &convert_to_extended(&values), &self.maps)
    }

    /// Draws a unit and an origin for each column in which the model is equivariant. With a prior it is in none.
    pub fn draw_maps(&self, random: &mut Random) -> ColumnMaps {
        let Specification { kind, family, predictor, prior, .. } = self.specification;
        let max_center = if kind == ModelKind::RankDeficient { MAX_DEPENDENT_CENTER } else { MAX_CENTER };
        let mut maps = IDENTITY_MAPS;
        for (index, map) in maps.iter_mut().enumerate() {
            let (is_scalable, is_shiftable) = match index {
                _ if prior.is_some() || self.dataset.columns[index].is_empty() => (false, false),
                RESPONSE => {
                    (family.get_intercept_role() != ResponseRole::Invariant, family.has_identity_link())
                }
                TIME => (true, predictor.get_curve().is_some_and(|curve| curve.is_shiftable())),
                DISPERSION | FIRST_PREDICTOR..GROUP => (true, true),
                _ => (false, false),
            };
            if is_scalable {
                map.scale = random.log_uniform(1e-6, 1e6);
            }
            if is_shiftable && random.uniform() < 0.7 {
                map.offset = map.scale * random.log_uniform(0.1, max_center).copysign(random.normal());
            }
        }
        maps[LIMIT] = maps[RESPONSE];
        maps
    }

    /// Fills the response columns of the standardized `dataset`, with outliers, rounding and censoring.
    fn draw_responses(&mut self, noise_scale: f64, random: &mut Random) {
        let Specification { family, predictor, observation, .. } = self.specification;
        let true_values = self.compute_true_values();
        let (predictor_values, family_values) = true_values.split_at(self.predictor_parameter_count);
        let is_positive = family.get_intercept_role() == ResponseRole::LogScale;
        let apply_link = |y: f64| if is_positive { y.ln() } else { y };
        let invert_link = |value: f64| if is_positive { value.exp() } else { value };
        let is_perturbable = (is_positive || family.has_identity_link())
            && !family.has_moving_support()
            && !family.is_mixture();
        let outlier_probability = if is_perturbable && random.uniform() < 0.15 { 0.02 } else { 0.0 };
        let is_rounded = is_perturbable && observation == Observation::Exact && random.uniform() < 0.2;
        let bin_width = noise_scale * random.log_uniform(0.1, if is_rounded { 0.5 } else { 1.5 });
        let censoring_shift = noise_scale * (3.0 * random.uniform() - 1.5);
        let (mut responses, mut limits, mut events) = (vec![], vec![], vec![]);
        for row_index in 0..self.row_identifiers.len() {
            let eta = predictor.evaluate_row(predictor_values, &self.dataset, row_index).to_f64();
            let noise = self.specification.get_noise_values(family_values, &self.dataset, row_index);
            let noise = &noise.map(Extended::to_f64)[..family_values.len()];
            let mut y = family.draw_response(eta, noise, random);
            if random.uniform() < outlier_probability {
                y = invert_link(
                    apply_link(y) + (noise_scale * random.log_uniform(4.0, 10.0)).copysign(random.normal()),
                );
            }
            let bin_start = (apply_link(y) / bin_width).floor() * bin_width;
            match observation {
                Observation::Exact if is_rounded => y = invert_link(bin_start + bin_width / 2.0),
                Observation::Exact | Observation::LeftCensored => {}
                Observation::RightCensored => {
                    let censoring_time = family.draw_response(eta + censoring_shift, noise, random);
                    events.push(f64::from(y < censoring_time));
                    y = y.min(censoring_time);
                }
                Observation::Interval => {
                    limits.push(invert_link(bin_start + bin_width));
                    y = invert_link(bin_start);
                }
                Observation::Truncated => {
                    // Given the smaller of two draws, the larger has the distribution truncated there.
                    let second_draw = family.draw_response(eta, noise, random);
                    limits.push(y.min(second_draw));
                    y = y.max(second_draw);
                }
            }
            responses.push(y);
        }
        if observation == Observation::LeftCensored {
            let rank = (responses.len() as f64 * random.log_uniform(0.1, 0.7)) as usize;
            let detection_limit = *responses.clone().select_nth_unstable_by(rank, f64::total_cmp).1;
            events = responses.iter().map(|&y| f64::from(y > detection_limit)).collect();
            responses.iter_mut().for_each(|y| *y = y.max(detection_limit));
        }
        let columns = &mut self.dataset.columns;
        (columns[RESPONSE], columns[LIMIT], columns[EVENT]) = (responses, limits, events);
    }
}

/// Replaces the parameter `s` at `index` with `d0`, and appends `d1`.
fn add_dispersion_parameters(parameters: &mut Vec<Parameter>, index: usize, random: &mut Random) {
    let role = match parameters[index].response_role {
        ResponseRole::Scale => ResponseRole::LogScale,
        role => role,
    };
    parameters[index] = Parameter::new("d0", parameters[index].standard_value.ln(), role);
    let slope = Parameter::new("d1", random.uniform() - 0.5, ResponseRole::Invariant);
    let slope_role = CovariateRole::Slope { column_index: DISPERSION, intercept_index: index };
    parameters.push(slope.with_covariate_role(slope_role));
}
