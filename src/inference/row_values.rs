//! A formula at the estimates in each row of a frame, with its confidence interval.
//!
//! The interval is computed for the innermost subterm that holds all the parameters, such as a linear
//! predictor, and its endpoints are mapped through the monotone functions around that subterm.

use super::delta_method::{Covariance, compute_dot};
use super::fitted::FittedModel;
use super::reference::{Domain, Reference};
use crate::algebra::{Expr, Head};
use crate::compile::{Layout, RowFormula};
use crate::data::{self, Frame, Variable};
use crate::fit::FitError;
use crate::math::{BLOCK, Block, Buffer, Column, Func, map_parallel, prefetch};
use crate::model::response::compute_degree;

/// The number of rows in one thread's task.
const CHUNK_ROW_COUNT: usize = 128 * BLOCK;

/// A value for each row. The endpoints are NaN in a row that has no standard error.
#[derive(Default)]
pub(crate) struct RowIntervals {
    pub values: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

/// A monotone map from a subterm to the term around it. The operands have a value for each row.
enum MonotoneMap {
    Call(Func),
    Add(Vec<f64>),
    Multiply(Vec<f64>),
    Power(Vec<f64>),
}

impl FittedModel<'_> {
    /// The values of `formula` in every row: once, or once for each value of its free index.
    pub fn evaluate_rows(&self, frame: &Frame, formula: &Expr) -> Result<Vec<Vec<f64>>, FitError> {
        let instances =
            RowFormula::compile_instances(self.model, frame, &Layout::new(self.model, frame), formula)?;
        let evaluate = |instance| broadcast(self.evaluate_instance(formula, instance), frame.row_count);
        Ok(instances.iter().map(evaluate).collect())
    }

    /// The values of a compiled `formula`. One that is affine in the parameters is evaluated in the
    /// coordinates, where its terms do not cancel.
    pub(super) fn evaluate_instance(&self, formula: &Expr, instance: &RowFormula) -> Vec<f64> {
        let uncertainty = self.covariance.as_ref().map(|covariance| covariance.uncertainty);
        match uncertainty.filter(|uncertainty| !uncertainty.shears.is_empty() && is_affine(formula)) {
            None => instance.compute_values(&self.estimates),
            Some(uncertainty) => {
                let offsets = instance.compute_values(&vec![0.0; self.estimates.len()]);
                let products = instance.map_gradients(&self.estimates, |gradient| {
                    compute_dot(&uncertainty.transform_gradient(gradient), &uncertainty.coordinates)
                });
                offsets.iter().zip(products).map(|(offset, product)| offset + product).collect()
            }
        }
    }

    /// `formula` must have no free index.
    pub fn compute_row_intervals(
        &self,
        frame: &Frame,
        formula: &Expr,
        level: f64,
    ) -> Result<RowIntervals, FitError> {
        let (inner, maps) = self.split_monotone_maps(frame, formula)?;
        let reference =
            self.covariance.as_ref().map_or(Reference::Normal, |covariance| covariance.uncertainty.reference);
        let multiplier = reference.compute_critical_value(level) * reference.get_se_factor();
        let range = self.model.facts.with_inlined_definitions().compute_range(&inner);
        let mut values = self.evaluate_rows(frame, &inner)?.remove(0);
        let domain = match (range.lower.value, range.upper.value) {
            _ if matches!(reference, Reference::NormalLinear { .. }) && is_affine(&inner) => {
                Domain::UNBOUNDED
            }
            (0.0, 1.0) => Domain { lower: 0.0, upper: 1.0 },
            _ if maps.is_empty()
                && !is_affine(&inner)
                && let Some(support) = self.find_enclosing_support(&values) =>
            {
                support
            }
            (0.0, _) => Domain { lower: 0.0, ..Domain::UNBOUNDED },
            _ => Domain::UNBOUNDED,
        };
        let apply_maps = |row: usize, value: f64| {
            maps.iter().rev().fold(value, |value, map| match map {
                MonotoneMap::Call(function) => function.evaluate(&[value]),
                MonotoneMap::Add(terms) => value + terms[row],
                MonotoneMap::Multiply(factors) => value * factors[row],
                MonotoneMap::Power(exponents) => value.powf(exponents[row]),
            })
        };
        // `lower` holds the standard errors until they are replaced.
        let (mut lower, mut upper) = (self.compute_row_errors(frame, &inner)?, vec![0.0; frame.row_count]);
        let chunks = values.chunks_mut(CHUNK_ROW_COUNT).zip(lower.chunks_mut(CHUNK_ROW_COUNT));
        map_parallel(
            chunks.zip(upper.chunks_mut(CHUNK_ROW_COUNT)).enumerate().collect(),
            |(chunk, ((values, lower), upper))| {
                for index in 0..values.len() {
                    let (row, value, margin) =
                        (chunk * CHUNK_ROW_COUNT + index, values[index], multiplier * lower[index]);
                    let [a, b] = [-margin, margin].map(|margin| {
                        let endpoint = domain.compute_endpoint(value, margin);
                        apply_maps(
                            row,
                            if range.lower.value == 0.0 && endpoint < 0.0 { 0.0 } else { endpoint },
                        )
                    });
                    (values[index], lower[index], upper[index]) =
                        (apply_maps(row, value), a.min(b), a.max(b));
                }
            },
        );
        Ok(RowIntervals { values, lower, upper })
    }

    /// The range of the response, if it is finite and holds all of `values`, as it does those of a mean.
    fn find_enclosing_support(&self, values: &[f64]) -> Option<Domain> {
        let range = self.model.facts.compute_range(&self.model.find_formula_responses().first()?.symbol);
        let (lower, upper) = (range.lower.value, range.upper.value);
        let is_enclosed = values.iter().all(|value| (lower..=upper).contains(value));
        ((upper - lower).is_finite() && is_enclosed).then_some(Domain { lower, upper })
    }

    /// The innermost subterm that has all the parameters, and the maps around it from the outside in.
    fn split_monotone_maps(
        &self,
        frame: &Frame,
        formula: &Expr,
    ) -> Result<(Expr, Vec<MonotoneMap>), FitError> {
        use Func::{Atan, Erf, Exp, Expm1, Phi, Sigmoid, Softplus, Tanh};
        let (mut inner, mut maps) = (formula.inline_definitions(), vec![]);
        let evaluate =
            |operand: &Expr| self.evaluate_rows(frame, operand).map(|mut columns| columns.remove(0));
        loop {
            let mut operands = inner.args().iter().filter(|operand| operand.has_parameter());
            let (Some(operand), None) = (operands.next(), operands.next()) else { break };
            maps.push(match inner.parts() {
                (&Head::Call(function @ (Exp | Expm1 | Sigmoid | Phi | Softplus | Tanh | Atan | Erf)), _) => {
                    MonotoneMap::Call(function)
                }
                (Head::Add, _) => MonotoneMap::Add(evaluate(&inner.split_terms(Expr::has_parameter).1)?),
                (Head::Mul, _) => {
                    MonotoneMap::Multiply(evaluate(&inner.split_factors(Expr::has_parameter).1)?)
                }
                (Head::Pow, [base, exponent])
                    if base == operand && self.model.facts.with_inlined_definitions().is_positive(base) =>
                {
                    MonotoneMap::Power(evaluate(exponent)?)
                }
                _ => break,
            });
            inner = operand.clone();
        }
        Ok((inner, maps))
    }

    /// The standard error of `formula` in each row, or NaN.
    fn compute_row_errors(&self, frame: &Frame, formula: &Expr) -> Result<Vec<f64>, FitError> {
        let Some(covariance) = &self.covariance else { return Ok(vec![f64::NAN; frame.row_count]) };
        if let Some(errors) = self.compute_dense_errors(frame, formula, covariance) {
            return Ok(errors);
        }
        let instance =
            RowFormula::compile_instances(self.model, frame, &Layout::new(self.model, frame), formula)?
                .remove(0);
        let uncertainty = covariance.uncertainty;
        let errors = instance.map_gradients(&self.estimates, |gradient| {
            let se = match uncertainty.shears.is_empty() {
                true => covariance.compute_se(gradient),
                false => covariance.compute_se(&uncertainty.transform_gradient(gradient)),
            };
            se.unwrap_or(f64::NAN)
        });
        Ok(broadcast(errors, frame.row_count))
    }

    /// √(xᵀCx) by blocks of rows. `None` unless `formula` is a dot product whose data vector has no
    /// factor, and rounding is negligible in every row.
    fn compute_dense_errors(
        &self,
        frame: &Frame,
        formula: &Expr,
        covariance: &Covariance,
    ) -> Option<Vec<f64>> {
        let (Head::Dot, [coefficients, vector]) = formula.parts() else { return None };
        let parameter = self.model.parameters.iter().find(|parameter| parameter.symbol == *coefficients)?;
        let entries =
            Some(self.get_entries(&parameter.name)).filter(|entries| covariance.is_plain(entries.clone()))?;
        let data_index = self.model.data.iter().position(|data| data.symbol == *vector)?;
        let Variable::Design(design) = &frame.variables[data_index] else { return None };
        let columns = design.blocks.iter().zip(entries.clone()).map(|(block, index)| match block {
            data::Block::Intercept => Some((Column::ONES, (index, 1.0))),
            data::Block::Dense(values) => {
                Some((Column::new(values), (index, values.get_summary().max.max(-values.get_summary().min))))
            }
            data::Block::Factor(_) => None,
        });
        let (columns, magnitudes): (Vec<Column>, Vec<(usize, f64)>) = columns.collect::<Option<_>>()?;
        // The lower triangle, with the entries off the diagonal doubled.
        let create_row = |row: usize| {
            let entry = |column: usize| covariance.get(row, column) * if column < row { 2.0 } else { 1.0 };
            (entries.start..=row).map(entry).collect()
        };
        let triangle: Vec<Vec<f64>> = entries.clone().map(create_row).collect();
        let mut errors = vec![0.0; frame.row_count];
        map_parallel(errors.chunks_mut(CHUNK_ROW_COUNT).enumerate().collect(), |(chunk, errors)| {
            let (mut weighted, mut column) = (Buffer::default(), Buffer::default());
            for (start, sums) in (chunk * CHUNK_ROW_COUNT..).step_by(BLOCK).zip(errors.chunks_mut(BLOCK)) {
                let length = sums.len();
                prefetch::queue_next_block(columns.iter(), start, 1);
                for (index, row) in triangle.iter().enumerate() {
                    Block::new(&columns[..=index], start..start + length)
                        .compute_predictor(row, &mut weighted[..length]);
                    Block::new(&columns[index..=index], start..start + length)
                        .compute_predictor(&[1.0], &mut column[..length]);
                    sums.iter_mut()
                        .zip(weighted.iter().zip(column.iter()))
                        .for_each(|(sum, (a, b))| *sum += a * b);
                }
                sums.iter_mut().for_each(|sum| *sum = sum.sqrt());
            }
        });
        let min_se = covariance.compute_min_variance(&magnitudes).sqrt();
        errors.iter().all(|&se| se >= min_se).then_some(errors)
    }
}

pub(super) fn is_affine(formula: &Expr) -> bool {
    compute_degree(formula, &Expr::has_parameter).is_some_and(|degree| degree <= 1)
}

/// Repeats the one value of a formula that reads no row.
fn broadcast(values: Vec<f64>, row_count: usize) -> Vec<f64> {
    if values.len() == row_count { values } else { vec![values[0]; row_count] }
}
