//! The reference evaluator, in scalar `f64`. Rules and compiled code are tested against it. A product with a
//! factor of exactly 0 is 0.

use num_traits::ToPrimitive;

use super::{Expr, Head, Map, Name, Reduction, ReductionDomain, Role, Symbol, compute_derivative};
use crate::math::Func;

/// Provides the values of the symbols in an expression.
pub trait ValueProvider {
    /// Returns the value of `symbol`, or of its `entry`, in `row`.
    fn get_value(&self, symbol: &Symbol, row: usize, entry: &[usize]) -> f64;

    fn get_row_count(&self) -> usize {
        1
    }

    fn get_weight(&self, _row: usize) -> f64 {
        1.0
    }

    /// The number of entries along an axis.
    fn get_axis_length(&self, _axis: &str) -> usize {
        0
    }
}

/// Evaluates an expression in scalar symbols. A symbol for which `lookup` returns `None` is NaN.
pub fn evaluate_scalar(expr: &Expr, lookup: &dyn Fn(&Expr) -> Option<f64>) -> f64 {
    struct Lookup<'a>(&'a dyn Fn(&Expr) -> Option<f64>);
    impl ValueProvider for Lookup<'_> {
        fn get_value(&self, symbol: &Symbol, _: usize, entry: &[usize]) -> f64 {
            let entry = entry.iter().map(|i| Expr::from_integer(*i as i64)).collect();
            self.0(&Expr::from_parts(Head::Symbol(symbol.clone()), entry)).unwrap_or(f64::NAN)
        }
    }
    evaluate_in_row(expr, &Lookup(lookup), 0, &[])
}

/// Evaluates `expr` in `row`, with `indices` giving the value of each free index.
pub fn evaluate_in_row(
    expr: &Expr,
    values: &dyn ValueProvider,
    row: usize,
    indices: &[(Name, usize)],
) -> f64 {
    Evaluator { values, row, indices, cache: Map::default() }.evaluate_cached(expr)
}

struct Evaluator<'a> {
    values: &'a dyn ValueProvider,
    row: usize,
    indices: &'a [(Name, usize)],
    cache: Map<Expr, f64>,
}

impl Evaluator<'_> {
    fn evaluate_cached(&mut self, expr: &Expr) -> f64 {
        if expr.depth() <= 3 {
            return self.compute_value(expr);
        }
        if let Some(cached) = self.cache.get(expr) {
            return *cached;
        }
        let value = self.compute_value(expr);
        self.cache.insert(expr.clone(), value);
        value
    }

    fn evaluate_all(&mut self, args: &[Expr]) -> Vec<f64> {
        args.iter().map(|arg| self.evaluate_cached(arg)).collect()
    }

    fn compute_value(&mut self, expr: &Expr) -> f64 {
        match expr.parts() {
            (Head::Number(value), _) => value.to_f64().unwrap_or(f64::NAN),
            (Head::Pi, _) => std::f64::consts::PI,
            (Head::Symbol(symbol), _) if symbol.role == Role::RowCount && self.values.get_row_count() > 1 => {
                (0..self.values.get_row_count()).map(|row| self.values.get_weight(row)).sum()
            }
            (Head::Symbol(symbol), indices) => {
                let entry: Vec<usize> = indices.iter().map(|i| self.evaluate_cached(i) as usize).collect();
                self.values.get_value(symbol, self.row, &entry)
            }
            (Head::Index(name), _) => self
                .indices
                .iter()
                .rfind(|(index, _)| index == name)
                .map_or(f64::NAN, |(_, index_value)| *index_value as f64),
            (Head::Definition(_), args) => self.evaluate_cached(&args[0]),
            (Head::Add, terms) => terms.iter().map(|term| self.evaluate_cached(term)).sum(),
            (Head::Mul, factors) => multiply_absorbing_zero(self.evaluate_all(factors)),
            (Head::Pow, args) => self.evaluate_cached(&args[0]).powf(self.evaluate_cached(&args[1])),
            (Head::Call(Func::If), [test, then, otherwise]) => match self.evaluate_cached(test) {
                0.0 => self.evaluate_cached(otherwise),
                test if test.is_nan() => test,
                _ => self.evaluate_cached(then),
            },
            (Head::Call(func), args) => func.evaluate(&self.evaluate_all(args)),
            (Head::Partial(func, orders), args) => func.evaluate_partial(*orders, &self.evaluate_all(args)),
            (Head::Dot, vectors) => {
                let axis = vectors[0].as_symbol().and_then(|symbol| symbol.axes.last());
                let entries = (0..axis.map_or(0, |axis| self.values.get_axis_length(axis)))
                    .map(|i| Expr::from_integer(i as i64));
                entries
                    .map(|i| {
                        self.evaluate_cached(&vectors[0].with_subscript(&i))
                            * self.evaluate_cached(&vectors[1].with_subscript(&i))
                    })
                    .sum()
            }
            (Head::Diff, args) => self.evaluate_cached(&compute_derivative(&args[0], &args[1])),
            (Head::Reduce(reduction, over), body) => {
                reduce_terms(*reduction, self.evaluate_terms(over, &body[0]))
            }
        }
    }

    /// Returns the value and the weight of each term of a reduction.
    fn evaluate_terms(&self, over: &ReductionDomain, body: &Expr) -> Vec<(f64, f64)> {
        match over {
            ReductionDomain::Rows => (0..self.values.get_row_count())
                .map(|row| {
                    (evaluate_in_row(body, self.values, row, self.indices), self.values.get_weight(row))
                })
                .filter(|(_, weight)| *weight != 0.0)
                .collect(),
            ReductionDomain::Entries { index, axis } => (0..self.values.get_axis_length(axis))
                .map(|index_value| [self.indices, &[(index.clone(), index_value)]].concat())
                .map(|indices| (evaluate_in_row(body, self.values, self.row, &indices), 1.0))
                .collect(),
        }
    }
}

fn multiply_absorbing_zero(factors: Vec<f64>) -> f64 {
    if factors.contains(&0.0) { 0.0 } else { factors.iter().product() }
}

fn reduce_terms(reduction: Reduction, mut terms: Vec<(f64, f64)>) -> f64 {
    let values = terms.iter().map(|(value, _)| *value);
    match reduction {
        Reduction::Sum => terms.iter().map(|(value, weight)| value * weight).sum(),
        Reduction::Product => {
            multiply_absorbing_zero(terms.iter().map(|(value, weight)| value.powf(*weight)).collect())
        }
        Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
        Reduction::Min => values.fold(f64::INFINITY, f64::min),
        Reduction::Median => {
            terms.sort_by(|a, b| a.0.total_cmp(&b.0));
            let half_weight = terms.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
            let find_first_past_half = |terms: &mut dyn Iterator<Item = &(f64, f64)>| {
                let mut cumulative_weight = 0.0;
                let mut remaining = terms.skip_while(|(_, weight)| {
                    cumulative_weight += weight;
                    cumulative_weight < half_weight
                });
                remaining.next().map_or(f64::NAN, |(value, _)| *value)
            };
            (find_first_past_half(&mut terms.iter()) + find_first_past_half(&mut terms.iter().rev())) / 2.0
        }
    }
}
