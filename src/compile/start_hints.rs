//! The roles of the parameters, evaluated on the data.

use std::cell::{OnceCell, RefCell};

use super::CompileError;
use super::formula::{EvaluationMode, Formula};
use super::magnitudes::Magnitudes;
use super::objective::CompiledObjective;
use super::rows::{InputSource, RowSelection};
use super::unroll::is_linear_predictor;
use crate::algebra::{Expr, Map};
use crate::data::{Block, Variable};
use crate::objective::*;

/// The number of rows whose values describe the distribution of a formula in the data.
const SORTED_SAMPLE_SIZE: usize = 200;

/// How many entries of one vector of frequencies each get a periodogram.
const MAX_GROUP_FREQUENCY_COUNT: usize = 32;

/// Hints that depend on the data alone, shared by an objective and its subsamples.
#[derive(Default)]
pub(super) struct HintCache {
    locations: OnceCell<Vec<Location>>,
    pub sizes: RefCell<Map<Expr, Option<Magnitudes>>>,
}

impl CompiledObjective<'_> {
    /// A sorted sample of the finite values of a `formula` in the data.
    pub(super) fn sample_sorted_values(&self, formula: &Formula) -> Result<Vec<f64>, CompileError> {
        let count = self.frame.row_count.min(SORTED_SAMPLE_SIZE);
        let rows = RowSelection::Rows((0..count).map(|rank| rank * self.frame.row_count / count).collect());
        let mut values = self
            .create_source()
            .bind_inputs(&formula.inputs)?
            .select_rows(&rows)
            .compute_values(formula, &[]);
        values.retain(|value| value.is_finite());
        values.sort_unstable_by(f64::total_cmp);
        Ok(values)
    }

    /// The index of a scalar parameter, or of the leader of a linear predictor's coefficients.
    pub(super) fn find_channel_index(&self, channel: &Expr) -> Option<usize> {
        match is_linear_predictor(channel) {
            true => Some(self.find_vector_level(channel)?.leader),
            false => Some(self.layout.find_entries(channel).filter(|entries| entries.len() == 1)?.start),
        }
    }

    fn find_vector_level(&self, linear_predictor: &Expr) -> Option<VectorLevel> {
        let [coefficients, vector] = linear_predictor.args() else { return None };
        let Some(Variable::Design(design)) = self.create_source().find_variable(vector) else { return None };
        let indices =
            self.layout.find_entries(coefficients).filter(|entries| entries.len() == design.labels.len())?;
        let (mut intercept, mut complete_factor, mut indicator_indices, mut next_index) =
            (None, None, vec![], indices.start);
        for block in &design.blocks {
            let entries = next_index..next_index + block.count_entries();
            next_index = entries.end;
            match block {
                Block::Intercept => intercept = Some(entries.start),
                Block::Factor(factor) if factor.multiplier.is_none() => {
                    complete_factor = complete_factor.or((factor.first_code == 0).then(|| entries.clone()));
                    indicator_indices.extend(entries);
                }
                Block::Dense(numbers)
                    if numbers.get_summary().is_integer
                        && [numbers.get_summary().min, numbers.get_summary().max] == [0.0, 1.0] =>
                {
                    indicator_indices.extend(entries)
                }
                Block::Factor(_) | Block::Dense(_) => {}
            }
        }
        // Indicator columns with no intercept usually partition the rows.
        let all_indicators = (indicator_indices.len() == indices.len()).then(|| indices.clone());
        let tied = intercept.map(|index| index..index + 1).or(complete_factor).or(all_indicators)?;
        Some(VectorLevel {
            indices,
            leader: tied.start,
            followers: tied.skip(1).collect(),
            indicator_indices,
        })
    }

    /// The parameters that each set the frequency `channel` in some rows: a scalar, an intercept, or a few groups.
    fn list_frequency_indices(&self, channel: &Expr) -> Vec<usize> {
        let followers = self.find_vector_level(channel).map_or(vec![], |level| level.followers);
        self.find_channel_index(channel)
            .into_iter()
            .chain(followers)
            .take(MAX_GROUP_FREQUENCY_COUNT)
            .collect()
    }

    /// Each periodic parameter, with its period.
    pub(super) fn compute_periods(&self) -> Vec<(usize, f64)> {
        let mut periods = vec![];
        for (channel, rates) in &self.compiled.roles.angular_rates {
            let rates: Vec<f64> = rates
                .iter()
                .map(|rate| self.evaluate_formula(rate, &[]).map_or(f64::NAN, f64::abs))
                .collect();
            let min_rate = rates.iter().copied().fold(f64::INFINITY, f64::min);
            if rates.iter().all(|rate| (rate / min_rate - (rate / min_rate).round()).abs() < 1e-12) {
                let indicators =
                    self.find_vector_level(channel).map_or(vec![], |level| level.indicator_indices);
                let indices: crate::algebra::Set<usize> =
                    self.find_channel_index(channel).into_iter().chain(indicators).collect();
                periods.extend(indices.into_iter().map(|index| (index, std::f64::consts::TAU / min_rate)));
            }
        }
        periods
    }
}

impl StartHints for CompiledObjective<'_> {
    fn find_locations(&self) -> Vec<Location> {
        let roles = &self.compiled.roles;
        let create_location = |(channel, formula): &(Expr, Formula)| {
            let index = self.find_channel_index(channel)?;
            let sorted_values =
                self.sample_sorted_values(formula).ok().filter(|values| !values.is_empty())?;

            let kind = if formula.body.has_minus_sign() { LocationKind::Offset } else { roles.location_kind };
            Some(Location { index, sorted_values, kind })
        };
        let locations = self.hint_cache.locations.get_or_init(|| {
            let mut locations: Vec<Location> = roles.locations.iter().filter_map(create_location).collect();
            locations.sort_by_key(|location| location.index);
            locations
        });
        locations.clone()
    }

    fn compute_location_data(&self, index: usize) -> Vec<f64> {
        let location = self
            .compiled
            .roles
            .locations
            .iter()
            .find(|(channel, _)| self.find_channel_index(channel) == Some(index));
        let compute = |(_, formula): &(Expr, Formula)| {
            Some(
                self.gather_rows(self.create_source().bind_inputs(&formula.inputs).ok()?)
                    .compute_values(formula, &[]),
            )
        };
        location.and_then(compute).unwrap_or_default()
    }

    fn estimate_magnitudes(
        &self,
        get_known_size: &dyn Fn(usize) -> Option<f64>,
        feature_width: Option<(usize, f64)>,
    ) -> Vec<Magnitude> {
        self.analyze_dimensions(get_known_size, feature_width)
    }

    fn compute_residual_squares(&self, theta: &[f64]) -> Vec<Expansion> {
        let compute = |formula: &Formula| {
            let mut rows = self.create_source().bind_inputs(&formula.inputs).ok()?;
            if let Some(selection) = &self.data.selection {
                rows = rows.select_rows(selection);
            }
            let mut total = self.create_zeros(DerivativeOrder::Hessian);
            rows.add_sum(formula, EvaluationMode::Sum(DerivativeOrder::Hessian), theta, 1.0, &mut total);
            Some(total)
        };
        self.compiled.roles.residual_squares.iter().filter_map(compute).collect()
    }

    fn find_vector_levels(&self) -> Vec<VectorLevel> {
        let mut levels: Vec<VectorLevel> = self
            .compiled
            .roles
            .linear_predictors
            .iter()
            .filter_map(|dot| self.find_vector_level(dot))
            .collect();
        levels.sort_by_key(|level| level.indices.start);
        levels.dedup_by_key(|level| level.indices.start);
        levels
    }

    fn find_change_points(&self) -> Vec<ChangePoint> {
        let create_change_point = |(parameter, formulas, is_piecewise_constant): &(Expr, Vec<Expr>, bool)| {
            let mut thresholds: Vec<f64> = formulas
                .iter()
                .filter_map(|formula| self.create_source().compute_values(formula).ok())
                .flatten()
                .collect();
            thresholds.retain(|threshold| threshold.is_finite());
            thresholds.sort_unstable_by(f64::total_cmp);
            thresholds.dedup();
            Some(ChangePoint {
                index: self.find_channel_index(parameter)?,
                thresholds,
                is_piecewise_constant: *is_piecewise_constant,
            })
        };
        self.compiled.roles.change_points.iter().filter_map(create_change_point).collect()
    }

    fn find_frequencies(&self) -> Vec<Frequency> {
        let frequencies = self.compiled.roles.frequencies.iter();
        let list_entries = |(channel, &(exponent, _)): (&Expr, &(i32, Expr))| {
            self.list_frequency_indices(channel).into_iter().map(move |index| Frequency { index, exponent })
        };
        frequencies.flat_map(list_entries).collect()
    }

    fn compute_unit_phases(&self, index: usize, point: &[f64]) -> Vec<f64> {
        let mut frequencies = self.compiled.roles.frequencies.iter();
        let Some((channel, (_, phase))) =
            frequencies.find(|(channel, _)| self.list_frequency_indices(channel).contains(&index))
        else {
            return vec![];
        };
        let compute_rows = |formula: &Expr, theta: &[f64]| {
            InputSource { theta, ..self.create_source() }.compute_values(formula).ok()
        };
        let unit_vector: Vec<f64> = (0..point.len()).map(|other| f64::from(other == index)).collect();
        let Some((phases, indicators)) =
            compute_rows(phase, &self.basis.to_declared(point)).zip(compute_rows(channel, &unit_vector))
        else {
            return vec![];
        };
        self.list_frame_rows()
            .into_iter()
            .map(|row| if indicators[row] == 0.0 { f64::NAN } else { phases[row] })
            .collect()
    }

    fn compute_row_terms(&self, point: &[f64], indices: &[usize]) -> Option<RowTerms> {
        let formula = self
            .compiled
            .roles
            .get_row_formula(!indices.is_empty())
            .filter(|formula| !formula.is_uniform())?;
        let (rows, theta) = (
            self.gather_rows(self.create_source().bind_inputs(&formula.inputs).ok()?),
            self.basis.to_declared(point),
        );
        let weights = match &self.frame.weights {
            Some(weights) => self.list_frame_rows().into_iter().map(|row| weights[row]).collect(),
            None => vec![1.0; rows.row_count],
        };
        let create_columns = || vec![vec![]; indices.len()];
        let append_row = |columns: &mut Vec<Vec<f64>>, _, _, gradient: &SparseGradient| {
            for (column, index) in columns.iter_mut().zip(indices) {
                column.push(
                    gradient
                        .iter()
                        .filter(|(other, _)| other == index)
                        .map(|(_, derivative)| derivative)
                        .sum(),
                );
            }
        };
        let chunks = if indices.is_empty() {
            vec![]
        } else {
            rows.fold_gradients(formula, &theta, 0, create_columns, append_row)
        };
        let scores = (0..indices.len())
            .map(|column| chunks.iter().flat_map(|chunk| &chunk[column]).copied().collect())
            .collect();
        Some(RowTerms { weights, values: rows.compute_values(formula, &theta), scores })
    }

    fn is_univariate(&self) -> bool {
        self.compiled.roles.location_kind != LocationKind::Covariate
    }
}
