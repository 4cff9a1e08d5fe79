//! Synthetic data sets, with parameter values, that satisfy every condition of a model.

use crate::algebra::{Assumptions, Expr, Map, Name, Role, Symbol, ValueProvider, evaluate_in_row};
use crate::math::Func;
use crate::model::{Constraint, Model};

const CLASS_COUNT: usize = 3;
const ENTRY_COUNT: usize = 2;
const MAX_ATTEMPT_COUNT: usize = 60;
/// A row whose log-likelihood has a larger magnitude is in a far tail.
const MAX_TYPICAL_ROW_LOGLIK: f64 = 12.0;

impl Constraint {
    /// Returns the constraint as a comparison.
    pub(super) fn to_comparison(&self) -> Expr {
        self.low.apply_binary(if self.open { Func::Less } else { Func::LessEqual }, &self.high)
    }
}

/// Values for every name of a model. Vectors have two entries, and class variables three classes.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Row by row for data, and entry by entry within that.
    values: Map<Name, Vec<f64>>,
    classes: Vec<Name>,
    weights: Vec<f64>,
}

impl ValueProvider for Sample {
    fn get_value(&self, symbol: &Symbol, row: usize, entry: &[usize]) -> f64 {
        if symbol.role == Role::RowCount {
            return self.weights.iter().sum();
        }
        let offset = self.compute_offset(symbol, row, entry);
        self.get_values(&symbol.name).get(offset).copied().unwrap_or(f64::NAN)
    }

    fn get_row_count(&self) -> usize {
        self.weights.len()
    }

    fn get_weight(&self, row: usize) -> f64 {
        self.weights[row]
    }

    fn get_axis_length(&self, axis: &str) -> usize {
        if self.classes.iter().any(|class| **class == *axis) { CLASS_COUNT } else { ENTRY_COUNT }
    }
}

impl Sample {
    /// Generates a sample, deterministically from `seed`. Returns `None` if rejection sampling fails.
    pub fn new(model: &Model, row_count: usize, seed: u64) -> Option<Sample> {
        Sample::generate_sample(model, row_count, seed, None)
    }

    /// As `new`, but each variable is drawn at scale 1 or `magnitude`, and skewed to either side at random.
    pub fn with_magnitude(model: &Model, row_count: usize, seed: u64, magnitude: f64) -> Option<Sample> {
        Sample::generate_sample(model, row_count, seed, Some(magnitude))
    }

    fn generate_sample(model: &Model, row_count: usize, seed: u64, magnitude: Option<f64>) -> Option<Sample> {
        let classes = model
            .data
            .iter()
            .map(|data| data.name.clone())
            .filter(|name| model.facts.is_class(name))
            .collect();
        let mut sample = Sample { values: Map::default(), classes, weights: vec![] };
        let mut random = fastrand::Rng::with_seed(seed);
        let row = &model.get_stable_form().row;
        (0..MAX_ATTEMPT_COUNT).find(|attempt| {
            // Early attempts avoid the far tails, where unstabilised formulas lose precision in `f64`.
            let max_row_loglik = if *attempt < MAX_ATTEMPT_COUNT * 2 / 3 && magnitude.is_none() {
                MAX_TYPICAL_ROW_LOGLIK
            } else {
                f64::MAX
            };
            sample.weights.clear();
            sample.values.clear();
            let mut generator = ValueGenerator {
                assumptions: &model.facts,
                random: &mut random,
                varies_scale: *attempt >= MAX_ATTEMPT_COUNT / 3,
                magnitude,
                scales: Map::default(),
            };
            let symbols = model
                .constants
                .iter()
                .map(|constant| &constant.symbol)
                .chain(model.parameters.iter().map(|parameter| &parameter.symbol));
            symbols.for_each(|symbol| generator.draw_symbol(&mut sample, symbol, 0));
            sample.satisfies_conditions(model, None)
                && (0..row_count).all(|row_index| {
                    sample.weights.push(1.0);
                    (0..MAX_ATTEMPT_COUNT).any(|_| {
                        model
                            .data
                            .iter()
                            .for_each(|data| generator.draw_symbol(&mut sample, &data.symbol, row_index));
                        sample.weights[row_index] = model
                            .weight
                            .as_ref()
                            .map_or(1.0, |weight| sample.evaluate_at(weight, row_index, &[]));
                        sample.weights[row_index] > 0.0
                            && sample.satisfies_conditions(model, Some(row_index))
                            && sample.evaluate_at(row, row_index, &[]).abs() < max_row_loglik
                    })
                })
        })?;
        Some(sample)
    }

    /// Returns the offset, within the values of `symbol`, of its `entry` in `row`.
    pub fn compute_offset(&self, symbol: &Symbol, row: usize, entry: &[usize]) -> usize {
        let row = if symbol.role == Role::Data { row } else { 0 };
        symbol
            .axes
            .iter()
            .zip(entry)
            .fold(row, |offset, (axis, index)| offset * self.get_axis_length(axis) + index)
    }

    pub fn list_values(&self) -> impl Iterator<Item = (&Name, &[f64])> {
        self.values.iter().map(|(name, values)| (name, &values[..]))
    }

    /// Evaluates an expression that has no free row or index.
    pub fn evaluate(&self, expr: &Expr) -> f64 {
        self.evaluate_at(expr, 0, &[])
    }

    pub fn evaluate_at(&self, expr: &Expr, row: usize, indices: &[(Name, usize)]) -> f64 {
        evaluate_in_row(expr, self, row, indices)
    }

    /// Returns every assignment to the free indices of `formulas`, except the baseline class, whose
    /// parameters are fixed.
    pub fn list_index_assignments(&self, formulas: &[&Expr]) -> Vec<Vec<(Name, usize)>> {
        let indices: crate::algebra::Set<Name> =
            formulas.iter().flat_map(|expr| expr.free_indices()).collect();
        indices.into_iter().fold(vec![vec![]], |choices, index| {
            let axis = formulas.iter().find_map(|expr| expr.find_axis(&index));
            let is_class = axis.as_ref().is_some_and(|axis| self.classes.contains(axis));
            let entries = if is_class { 1..CLASS_COUNT } else { 0..ENTRY_COUNT };
            let extended = entries.flat_map(|entry| choices.iter().map(move |choice| (choice, entry)));
            extended.map(|(choice, entry)| [&choice[..], &[(index.clone(), entry)]].concat()).collect()
        })
    }

    /// Returns the number of leading entries of `parameter` that belong to the baseline class and are fixed
    /// at 0.
    pub fn count_baseline_entries(&self, parameter: &Expr) -> usize {
        let by_class = parameter
            .as_symbol()
            .filter(|symbol| symbol.axes.first().is_some_and(|axis| self.classes.contains(axis)));
        by_class.map_or(0, |symbol| self.get_values(&symbol.name).len() / CLASS_COUNT)
    }

    pub fn get_values(&self, name: &str) -> &[f64] {
        self.values.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get_values_mut(&mut self, name: &str) -> &mut [f64] {
        self.values.get_mut(name).map_or(&mut [], Vec::as_mut_slice)
    }

    /// Whether the parameters lie within their domains and every row within its support.
    pub fn is_feasible(&self, model: &Model) -> bool {
        self.satisfies_conditions(model, None)
            && (0..self.get_row_count()).all(|row| self.satisfies_conditions(model, Some(row)))
    }

    /// Whether the conditions on `row` hold, or for `None`, the row-independent conditions.
    fn satisfies_conditions(&self, model: &Model, row: Option<usize>) -> bool {
        let holds = |test: &Expr| {
            test.varies_by_row() != row.is_some()
                || self
                    .list_index_assignments(&[test])
                    .iter()
                    .all(|indices| self.evaluate_at(test, row.unwrap_or(0), indices) == 1.0)
        };
        let is_within_bounds = |parameter: &crate::model::Parameter| {
            let free_values =
                &self.get_values(&parameter.name)[self.count_baseline_entries(&parameter.symbol)..];
            let is_satisfied = |slack: f64, is_open: bool| slack > 0.0 || (slack == 0.0 && !is_open);
            free_values.iter().all(|value| {
                parameter.lower.iter().all(|low| is_satisfied(value - self.evaluate(&low.value), low.open))
                    && parameter
                        .upper
                        .iter()
                        .all(|high| is_satisfied(self.evaluate(&high.value) - value, high.open))
            })
        };
        (row.is_some() || model.parameters.iter().all(is_within_bounds))
            && model.checks.iter().all(|check| holds(&check.test))
            && model.constraints.iter().all(|constraint| holds(&constraint.to_comparison()))
    }
}

struct ValueGenerator<'a> {
    assumptions: &'a Assumptions,
    random: &'a mut fastrand::Rng,
    /// Whether to try magnitudes far from 1.
    varies_scale: bool,
    magnitude: Option<f64>,
    /// With a `magnitude`, the scale of each symbol. A negative scale reflects the distribution.
    scales: Map<Expr, f64>,
}

impl ValueGenerator<'_> {
    fn draw_symbol(&mut self, sample: &mut Sample, symbol: &Expr, row: usize) {
        let Some(Symbol { name, role, axes }) = symbol.as_symbol() else { return };
        let count: usize = axes.iter().map(|axis| sample.get_axis_length(axis)).product();
        let mut values: Vec<f64> = (0..count).map(|_| self.draw_value(symbol)).collect();
        if axes.first().is_some_and(|axis| sample.classes.contains(axis)) {
            let class = self.random.usize(..CLASS_COUNT);
            match role {
                Role::Data => {
                    values = (0..CLASS_COUNT).map(|class_index| f64::from(class_index == class)).collect()
                }
                _ => values[..count / CLASS_COUNT].fill(0.0),
            }
        }
        let stored_values = sample.values.entry(name.clone()).or_default();
        stored_values.truncate(row * count);
        stored_values.extend(values);
    }

    /// Draws a value with few significant digits, so that a counterexample can be verified by hand.
    fn draw_value(&mut self, symbol: &Expr) -> f64 {
        let range = self.assumptions.compute_range(symbol);
        let (low, high) = (range.lower.value, range.upper.value);
        let signed_scale = match self.magnitude {
            Some(magnitude) => *self
                .scales
                .entry(symbol.clone())
                .or_insert_with(|| [1.0, -1.0, magnitude, -magnitude][self.random.usize(..4)]),
            None if self.varies_scale => [0.01, 0.1, 1.0, 1.0, 10.0, 100.0][self.random.usize(..6)],
            None => 1.0,
        };
        let scale = signed_scale.abs();
        if let Some(values) = self.assumptions.get_listed_values(symbol).filter(|values| !values.is_empty()) {
            let index = match self.magnitude {
                Some(_) if scale != 1.0 => {
                    if signed_scale < 0.0 {
                        0
                    } else {
                        values.len() - 1
                    }
                }
                _ => self.random.usize(..values.len()),
            };
            return crate::algebra::evaluate_scalar(&values[index], &|_| None);
        }
        let fraction =
            f64::from(self.random.u8(1..20)) / 20.0 + if symbol.varies_by_row() { 0.0 } else { 0.01 };
        let value = match (low.is_finite(), high.is_finite()) {
            _ if self.assumptions.is_integer(symbol) && low.is_finite() => {
                (low + fraction * (high - low + 1.0).min(7.0 * scale)).floor()
            }
            _ if low < -1.5 && high > 2.5 && !self.varies_scale && self.magnitude.is_none() => {
                4.0 * fraction - 1.5
            }
            (true, true) if self.magnitude.is_some() => {
                let distance = fraction * (high - low) * scale.min(scale.recip());
                if signed_scale < 0.0 { high - distance } else { low + distance }
            }
            (true, true) => low + fraction * (high - low),
            (true, false) => low + 4.0 * fraction * scale,
            (false, true) => high - 4.0 * fraction * scale,
            (false, false) => (4.0 * fraction - 1.5) * signed_scale,
        };
        if self.assumptions.is_integer(symbol) {
            value.floor()
        } else {
            format!("{value:.9e}").parse().unwrap_or(value)
        }
    }
}
