//! Points at which an identity about a likelihood is checked: values for every symbol of a model.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::algebra::{Expr, Map, Name, Role, Set, Symbol, ValueProvider, evaluate_in_row};
use crate::data::{Block, Frame, Variable};
use crate::inference::FittedModel;
use crate::model::DataSource;

/// Enough to give each of a few listed values of a data symbol two points.
const GENERIC_POINT_COUNT: usize = 8;
/// Seeds that are tried for points that satisfy the constraints of the model.
const MAX_SEED_COUNT: u64 = 100;
/// Parameter values that are tried with the data of each seed.
const MAX_ATTEMPT_COUNT: u64 = 20;
/// Rows of a frame that are checked, besides those in which a column has its minimum or maximum.
const SPACED_ROW_COUNT: usize = 4;
const MAX_ROW_COUNT: usize = 16;

/// Values for the parameters and for one row of data.
#[derive(Clone)]
pub(super) struct CheckPoint<'p> {
    fitted: &'p FittedModel<'p>,
    parameters: Vec<f64>,
    /// Data that this row lacks are synthetic.
    row: Option<(&'p Frame<'p>, usize)>,
    synthetic_scalars: Map<Name, f64>,
    seed: u64,
}

impl<'p> CheckPoint<'p> {
    /// Pairs of points with the same synthetic data and different synthetic parameters. All values
    /// are of moderate size, so that nothing overflows and no density is narrow. Constants and fixed
    /// parameters keep their values. Conditions that mention `response` are ignored.
    pub fn create_generic_pairs(fitted: &'p FittedModel, response: &Expr) -> Vec<[CheckPoint<'p>; 2]> {
        let compared_numbers = find_compared_numbers(fitted);
        let create_pair = |seed: u64| {
            let point = CheckPoint::new(fitted, &compared_numbers, seed);
            let mut points = (0..MAX_ATTEMPT_COUNT)
                .map(|attempt| point.with_generic_parameters(seed * MAX_ATTEMPT_COUNT + attempt))
                .filter(|point| point.satisfies_conditions(response));
            Some([points.next()?, points.next()?])
        };
        (0..MAX_SEED_COUNT).filter_map(create_pair).take(GENERIC_POINT_COUNT).collect()
    }

    /// The estimates, in evenly spaced rows of `frame` and in the extreme rows of its scalar data.
    pub fn sample_rows(fitted: &'p FittedModel, frame: &'p Frame) -> Vec<CheckPoint<'p>> {
        let mut rows: Set<usize> =
            (0..frame.row_count).step_by(frame.row_count.div_ceil(SPACED_ROW_COUNT).max(1)).collect();
        for variable in &frame.variables {
            if let Variable::Scalar(values) = variable {
                let compare = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
                rows.extend(
                    (0..values.len()).min_by(compare).into_iter().chain((0..values.len()).max_by(compare)),
                );
            }
        }
        let compared_numbers = find_compared_numbers(fitted);
        let create_point = |(seed, row)| CheckPoint {
            row: Some((frame, row)),
            ..CheckPoint::new(fitted, &compared_numbers, seed)
        };
        (0..).zip(rows).take(MAX_ROW_COUNT).map(create_point).collect()
    }

    pub fn evaluate(&self, formula: &Expr) -> f64 {
        evaluate_in_row(formula, self, 0, &[])
    }

    fn new(fitted: &'p FittedModel, compared_numbers: &[Vec<f64>], seed: u64) -> CheckPoint<'p> {
        let facts = &fitted.model.facts;
        let mut synthetic_scalars = Map::default();
        for (data, numbers) in fitted.model.data.iter().zip(compared_numbers) {
            let (uniform, range) = (hash_to_uniform(&data.name, seed), facts.compute_range(&data.symbol));
            let (lower, upper) = (range.lower.value, range.upper.value);
            let value = match numbers.len() {
                // Consecutive seeds visit each number.
                count @ 1.. => {
                    numbers
                        [(seed as usize + xxh3_64_with_seed(data.name.as_bytes(), 0) as u16 as usize) % count]
                }
                _ if upper.is_finite() && !facts.is_integer(&data.symbol) => {
                    select_within(lower, upper, uniform)
                }
                // An integer also serves as an undeclared number of trials.
                _ => (lower.max(0.0).ceil() + 2.0 + (4.0 * uniform).floor()).min(upper),
            };
            synthetic_scalars.insert(data.name.clone(), value);
        }
        CheckPoint { fitted, parameters: fitted.estimates.clone(), row: None, synthetic_scalars, seed }
    }

    /// This point with each free parameter at a pseudo-random value inside its bounds.
    fn with_generic_parameters(&self, seed: u64) -> CheckPoint<'p> {
        let (mut point, mut random) = (self.clone(), fastrand::Rng::with_seed(seed));
        for parameter in &self.fitted.model.parameters {
            let lower =
                parameter.lower.as_ref().map_or(f64::NEG_INFINITY, |bound| point.evaluate(&bound.value));
            let upper = parameter.upper.as_ref().map_or(f64::INFINITY, |bound| point.evaluate(&bound.value));
            for index in
                self.fitted.get_entries(&parameter.name).filter(|&index| !self.fitted.is_fixed[index])
            {
                point.parameters[index] = select_within(lower, upper, random.f64());
            }
        }
        point
    }

    fn satisfies_conditions(&self, response: &Expr) -> bool {
        let model = self.fitted.model;
        let is_applicable =
            |formula: &Expr| !formula.depends_on(response) && formula.free_indices().is_empty();
        let mut slacks =
            model.constraints.iter().map(|constraint| constraint.build_slack()).filter(is_applicable);
        let mut tests = model.checks.iter().map(|check| &check.test).filter(|test| is_applicable(test));
        !slacks.any(|slack| self.evaluate(&slack) < 0.0) && !tests.any(|test| self.evaluate(test) == 0.0)
    }

    fn get_data_value(&self, name: &str, entry: usize) -> f64 {
        let model = self.fitted.model;
        let Some(index) = model.data.iter().position(|data| *data.name == *name) else { return f64::NAN };
        let length = self.get_axis_length(name).max(1);
        self.row.and_then(|(frame, row)| read_entry(&frame.variables[index], row, entry)).unwrap_or_else(
            || {
                match model.data[index].source {
                    DataSource::Scalar(_) => self.synthetic_scalars[name],
                    DataSource::Class(_) => f64::from(entry == self.seed as usize % length),
                    // A linear predictor stays moderate however many entries it has.
                    DataSource::Vector(_) => {
                        (1.0 + hash_to_uniform(name, self.seed ^ (entry as u64) << 32)) / length as f64
                    }
                }
            },
        )
    }
}

impl ValueProvider for CheckPoint<'_> {
    fn get_value(&self, symbol: &Symbol, _row: usize, indices: &[usize]) -> f64 {
        match symbol.role {
            Role::Data => self.get_data_value(&symbol.name, indices.first().copied().unwrap_or(0)),
            Role::Constant => self.fitted.get_constant(&symbol.name).unwrap_or(f64::NAN),
            Role::Parameter => {
                self.fitted.find_entry(&symbol.name, indices).map_or(0.0, |index| self.parameters[index])
            }
            _ => f64::NAN,
        }
    }

    fn get_axis_length(&self, axis: &str) -> usize {
        self.fitted.get_axis_length(axis)
    }
}

/// For each data name, the values that take it through the branches of the likelihood: its listed
/// values, or else those at and beside each number with which it is compared.
fn find_compared_numbers(fitted: &FittedModel) -> Vec<Vec<f64>> {
    let model = fitted.model;
    let find_numbers = |symbol: &Expr| {
        let offsets: &[f64] =
            if model.facts.get_listed_values(symbol).is_some() { &[0.0] } else { &[0.0, 1.0, -1.0] };
        let numbers = model.find_compared_numbers(symbol);
        let numbers = numbers.iter().map(|number| crate::algebra::evaluate_scalar(number, &|_| None));
        numbers.flat_map(|number| offsets.iter().map(move |offset| number + offset)).collect()
    };
    model.data.iter().map(|data| find_numbers(&data.symbol)).collect()
}

/// `None` if the frame was built without this variable.
fn read_entry(variable: &Variable, row: usize, mut entry: usize) -> Option<f64> {
    let blocks = match variable {
        Variable::Scalar(values) => return values.get(row).copied(),
        Variable::Class(class) => return Some(f64::from(*class.codes.get(row)? as usize == entry)),
        Variable::Design(design) => &design.blocks,
    };
    for block in blocks {
        match block {
            _ if entry >= block.count_entries() => entry -= block.count_entries(),
            Block::Intercept => return Some(1.0),
            Block::Dense(values) => return Some(values[row]),
            Block::Factor(factor) if factor.codes[row] as usize != entry + factor.first_code => {
                return Some(0.0);
            }
            Block::Factor(factor) => {
                return Some(factor.multiplier.as_ref().map_or(1.0, |values| values[row]));
            }
        }
    }
    None
}

/// A value of moderate size between the bounds. One above a single bound exceeds it by 1.5 or more,
/// where a shape or a tail index usually gives a bounded density with a mean.
fn select_within(lower: f64, upper: f64, uniform: f64) -> f64 {
    match (lower.is_finite(), upper.is_finite()) {
        (true, true) => lower + (upper - lower).min(8.0) * (0.1 + 0.6 * uniform),
        (true, false) => lower + 1.5 * (1.0 + uniform),
        (false, true) => upper - 1.5 * (1.0 + uniform),
        (false, false) => 0.05 + 0.35 * uniform,
    }
}

fn hash_to_uniform(name: &str, seed: u64) -> f64 {
    fastrand::Rng::with_seed(xxh3_64_with_seed(name.as_bytes(), seed)).f64()
}
