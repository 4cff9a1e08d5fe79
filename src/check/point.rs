//! Evaluates formulas to enclosures on a sample.

use std::cmp::Ordering;

use super::enclosure::Enclosure;
use crate::algebra::{
    Expr, Head, Map, Name, Reduction, ReductionDomain, Role, ValueProvider, compute_derivative,
};
use crate::derivation::Sample;
use crate::math::{Extended, Func};

/// The values of the free indices of a formula.
pub type IndexValues = [(Name, usize)];

/// The data, constants and parameters of a sample as enclosures.
#[derive(Clone)]
pub struct Point {
    pub sample: Sample,
    /// In the layout of `sample`.
    pub values: Map<Name, Vec<Enclosure>>,
    weights: Vec<Enclosure>,
}

impl Point {
    /// `weight` is the formula for the weight of a row.
    pub fn new(sample: Sample, weight: Option<&Expr>) -> Point {
        let to_enclosures = |values: &[f64]| values.iter().copied().map(Enclosure::from_decimal).collect();
        let values =
            sample.list_values().map(|(name, values)| (name.clone(), to_enclosures(values))).collect();
        let mut point = Point { sample, values, weights: vec![] };
        let weight = weight.cloned().unwrap_or_else(Expr::one);
        point.weights = point.evaluate_rows(&weight, &[]);
        point
    }

    pub fn evaluate(&self, expr: &Expr, indices: &IndexValues) -> Enclosure {
        Evaluator::new(self, false).evaluate(expr, 0, indices)
    }

    /// As `evaluate`, but indeterminate exactly at a kink or a jump, where no derivative exists.
    pub fn evaluate_derivative(&self, expr: &Expr, indices: &IndexValues) -> Enclosure {
        Evaluator::new(self, true).evaluate(expr, 0, indices)
    }

    pub fn evaluate_rows(&self, expr: &Expr, indices: &IndexValues) -> Vec<Enclosure> {
        let mut evaluator = Evaluator::new(self, false);
        (0..self.sample.get_row_count()).map(|row| evaluator.evaluate(expr, row, indices)).collect()
    }

    /// Returns whether the comparison `test` holds in every row and entry, if that is decided.
    pub fn decide_test(&self, test: &Expr) -> Option<bool> {
        let index_assignments = self.sample.list_index_assignments(&[test]);
        let outcomes: Vec<Enclosure> =
            index_assignments.iter().flat_map(|indices| self.evaluate_rows(test, indices)).collect();
        let fails = |outcome: &Enclosure| {
            matches!(outcome, Enclosure::Undefined) || outcome.get_sign() == Some(Ordering::Equal)
        };
        if outcomes.iter().any(fails) {
            Some(false)
        } else {
            outcomes.iter().all(Enclosure::excludes_zero).then_some(true)
        }
    }

    /// Sets the entry at `offset` of the parameter `name`.
    pub fn set_value(&mut self, name: &Name, offset: usize, value: Enclosure) {
        self.sample.get_values_mut(name)[offset] = value.to_f64();
        self.values[name][offset] = value;
    }
}

/// The expression, the row if the expression varies by row, and the index values.
type CacheKey = (Expr, Option<usize>, Vec<(Name, usize)>);

struct Evaluator<'a> {
    point: &'a Point,
    rejects_kinks: bool,
    cache: Map<CacheKey, Enclosure>,
}

impl<'a> Evaluator<'a> {
    fn new(point: &'a Point, rejects_kinks: bool) -> Self {
        Evaluator { point, rejects_kinks, cache: Map::default() }
    }

    fn evaluate(&mut self, expr: &Expr, row: usize, indices: &IndexValues) -> Enclosure {
        let key = (expr.clone(), expr.varies_by_row().then_some(row), indices.to_vec());
        if let Some(value) = self.cache.get(&key) {
            return value.clone();
        }
        let value = self.compute_value(expr, row, indices);
        self.cache.insert(key, value.clone());
        value
    }

    fn evaluate_all(&mut self, exprs: &[Expr], row: usize, indices: &IndexValues) -> Vec<Enclosure> {
        exprs.iter().map(|expr| self.evaluate(expr, row, indices)).collect()
    }

    fn compute_value(&mut self, expr: &Expr, row: usize, indices: &IndexValues) -> Enclosure {
        let point = self.point;
        match expr.parts() {
            (Head::Number(value), _) => value.clone().into(),
            (Head::Pi, _) => Enclosure::from_rounded(Extended::PI, Extended::ZERO),
            (Head::Symbol(symbol), _) if symbol.role == Role::RowCount => add_all(&point.weights),
            (Head::Symbol(symbol), entry) => {
                let entry: Vec<usize> =
                    entry.iter().map(|index| point.sample.evaluate_at(index, 0, indices) as usize).collect();
                let offset = point.sample.compute_offset(symbol, row, &entry);
                point
                    .values
                    .get(&symbol.name)
                    .and_then(|values| values.get(offset))
                    .cloned()
                    .unwrap_or(Enclosure::Indeterminate)
            }
            (Head::Index(_), _) => Enclosure::from_decimal(point.sample.evaluate_at(expr, 0, indices)),
            (Head::Definition(_), args) => self.evaluate(&args[0], row, indices),
            (Head::Add, terms) => add_all(&self.evaluate_all(terms, row, indices)),
            (Head::Mul, factors) => multiply_all(&self.evaluate_all(factors, row, indices)),
            (Head::Pow, args) => {
                self.evaluate(&args[0], row, indices).pow(&self.evaluate(&args[1], row, indices))
            }
            (Head::Call(Func::If), [test, then, otherwise]) => match self.evaluate(test, row, indices) {
                Enclosure::Undefined => Enclosure::Undefined,
                outcome if let Some(sign) = outcome.get_sign() => {
                    self.evaluate(if sign.is_ne() { then } else { otherwise }, row, indices)
                }
                _ => Enclosure::Indeterminate,
            },
            (Head::Call(func), args) => {
                let args = self.evaluate_all(args, row, indices);
                let is_at_step = || match func {
                    Func::Sign => !args[0].excludes_zero(),
                    Func::Less | Func::LessEqual => !(&args[0] - &args[1]).excludes_zero(),
                    _ => false,
                };
                if self.rejects_kinks && expr.has_parameter() && is_at_step() {
                    Enclosure::Indeterminate
                } else {
                    Enclosure::call(*func, &args)
                }
            }
            (Head::Partial(func, orders), args) => {
                Enclosure::call_partial(*func, *orders, &self.evaluate_all(args, row, indices))
            }
            (Head::Dot, vectors) => {
                let axis = vectors[0].as_symbol().and_then(|symbol| symbol.axes.last());
                let entries = (0..axis.map_or(0, |axis| point.sample.get_axis_length(axis)))
                    .map(|entry| Expr::from_integer(entry as i64));
                self.evaluate(
                    &Expr::from_terms(
                        entries.map(|entry| {
                            vectors[0].with_subscript(&entry) * vectors[1].with_subscript(&entry)
                        }),
                    ),
                    row,
                    indices,
                )
            }
            (Head::Diff, args) => self.evaluate(&compute_derivative(&args[0], &args[1]), row, indices),
            (Head::Reduce(reduction, ReductionDomain::Rows), body) => {
                let terms = (0..point.sample.get_row_count())
                    .map(|row| self.evaluate(&body[0], row, indices))
                    .collect();
                reduce_terms(*reduction, terms, &point.weights)
            }
            (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), body) => {
                let entry_count = point.sample.get_axis_length(axis);
                let evaluate_entry =
                    |entry| self.evaluate(&body[0], row, &[indices, &[(index.clone(), entry)]].concat());
                reduce_terms(
                    *reduction,
                    (0..entry_count).map(evaluate_entry).collect(),
                    &vec![Enclosure::from_integer(1); entry_count],
                )
            }
        }
    }
}

fn add_all(terms: &[Enclosure]) -> Enclosure {
    terms.iter().fold(Enclosure::from_integer(0), |sum, term| &sum + term)
}

fn multiply_all(factors: &[Enclosure]) -> Enclosure {
    factors.iter().fold(Enclosure::from_integer(1), |product, factor| &product * factor)
}

fn reduce_terms(reduction: Reduction, terms: Vec<Enclosure>, weights: &[Enclosure]) -> Enclosure {
    let weighted = || terms.iter().zip(weights);
    let find_extreme =
        |func| terms.iter().cloned().reduce(|left, right| Enclosure::call(func, &[left, right]));
    let result = match reduction {
        Reduction::Sum => Some(add_all(&weighted().map(|(term, weight)| term * weight).collect::<Vec<_>>())),
        Reduction::Product => {
            Some(multiply_all(&weighted().map(|(term, weight)| term.pow(weight)).collect::<Vec<_>>()))
        }
        Reduction::Max => find_extreme(Func::Max),
        Reduction::Min => find_extreme(Func::Min),
        Reduction::Median => compute_median(weighted().collect(), &add_all(weights)),
    };
    result.unwrap_or(Enclosure::Indeterminate)
}

/// Returns the midpoint of the lower and upper weighted medians of the (value, weight) pairs in `terms`.
fn compute_median(mut terms: Vec<(&Enclosure, &Enclosure)>, total_weight: &Enclosure) -> Option<Enclosure> {
    terms.iter().all(|(value, _)| value.is_finite()).then_some(())?;
    terms.sort_by(|(left, _), (right, _)| left.to_f64().total_cmp(&right.to_f64()));
    let half = Enclosure::from_decimal(0.5);
    let find_first_past_half = |terms: &mut dyn Iterator<Item = &(&Enclosure, &Enclosure)>| {
        let mut remaining = total_weight * &half;
        let mut tail = terms.skip_while(|(_, weight)| {
            remaining = &remaining - weight;
            remaining.get_sign() == Some(Ordering::Greater)
        });
        tail.next().map(|(value, _)| (*value).clone())
    };
    Some(
        &(&find_first_past_half(&mut terms.iter())? + &find_first_past_half(&mut terms.iter().rev())?)
            * &half,
    )
}
