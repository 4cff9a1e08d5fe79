//! The same tapes as in double precision, evaluated row by row in extended precision.

use std::ops::Range;

use super::column_ranges::compute_range;
use super::formula::{EvaluationMode, Formula, Output};
use super::objective::CompiledObjective;
use super::pass::Pass;
use super::rows::{Input, RowSelection, Rows};
use crate::math::{self, Extended};
use crate::objective::{Basis, DerivativeOrder, Expansion, RoundingError, Shear};
use crate::tape::Tape;

/// Rows are divided into at most this many chunks, whatever the number of threads.
const MAX_CHUNK_COUNT: usize = 8;
/// How many inputs contribute their smallest and largest row to a measurement of rounding.
const MAX_EXTREME_INPUT_COUNT: usize = 8;
/// The rows that are scanned for extremes where the objective is unimodal, and so built from stable functions.
const UNIMODAL_SCAN_ROW_COUNT: usize = 16_384;

/// The rows times parameters that are scanned otherwise. Beyond that, only the curvature probe sees every row.
const MAX_SCAN_VALUE_COUNT: usize = 600_000;

/// A value with its derivatives.
#[derive(Clone)]
struct ExtendedSums {
    order: DerivativeOrder,
    value: Extended,
    gradient: Vec<Extended>,
    /// The lower triangle row by row, or only the diagonal.
    hessian: Vec<Extended>,
    is_diagonal: bool,
}

/// A formula with its inputs at one point.
struct ExtendedFormula<'f> {
    formula: &'f Formula,
    rows: &'f Rows<'f>,
    parameters: &'f [Extended],
    knowns: Vec<Extended>,
    /// Converts derivatives in `parameters` to derivatives in the point.
    basis: &'f Basis,
}

impl CompiledObjective<'_> {
    pub(super) fn expand_in_extended(&self, point: &[f64], order: DerivativeOrder) -> Expansion {
        let sums = self.sum_in_extended(point, order, false);
        let mut expansion = self.create_zeros(order);
        (expansion.value, expansion.gradient) =
            (sums.value.to_f64(), sums.gradient.iter().map(|entry| entry.to_f64()).collect());
        let entries = (0..point.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        entries
            .zip(&sums.hessian)
            .for_each(|((i, j), entry)| expansion.hessian.set_entry(i, j, entry.to_f64()));
        expansion
    }

    /// Compares the precisions on `row_count` evenly spaced rows and the extreme ones, or on all if they are few.
    pub(super) fn compare_precisions(&self, point: &[f64], row_count: usize) -> Option<RoundingError> {
        let total_count = self.frame.row_count;
        let sample = (total_count > 2 * row_count).then(|| {
            let mut rows: Vec<usize> =
                (0..row_count).map(|rank| (2 * rank + 1) * total_count / (2 * row_count)).collect();
            rows.extend(self.find_extreme_rows(point));
            rows.sort_unstable();
            rows.dedup();
            self.select_rows(RowSelection::Rows(rows))
        });
        let sample = sample.transpose().ok()?;
        let objective = sample.as_ref().unwrap_or(self);
        let double = objective.expand_in_double(point, DerivativeOrder::Hessian);
        let extended = objective.sum_in_extended(point, DerivativeOrder::Hessian, true);
        let subtract = |double: f64, extended: &Extended| (double - *extended).to_f64();
        Some(RoundingError {
            value: subtract(double.value, &extended.value),
            gradient: double
                .gradient
                .iter()
                .zip(&extended.gradient)
                .map(|(&entry, other)| subtract(entry, other))
                .collect(),
            hessian_diagonal: extended
                .hessian
                .iter()
                .enumerate()
                .map(|(i, other)| subtract(double.hessian.get_entry(i, i), other))
                .collect(),
        })
    }

    /// The rows in which a predictor or a column of the formulas is smallest or largest.
    fn find_extreme_rows(&self, point: &[f64]) -> Vec<usize> {
        let main = self.compiled.main.as_ref().zip(self.data.main.as_ref());
        let is_stable = main.is_none() || self.properties.is_unimodal;
        let scanned_count = if is_stable {
            UNIMODAL_SCAN_ROW_COUNT
        } else {
            MAX_SCAN_VALUE_COUNT / self.properties.dense_count.max(1)
        };
        let stride = (self.frame.row_count / scanned_count.max(UNIMODAL_SCAN_ROW_COUNT)).max(1);
        let (tape, rows) = match main {
            Some((main, rows)) => {
                (&main.sum.get_program(EvaluationMode::Sum(DerivativeOrder::Value)).tape, rows)
            }
            None => (&self.compiled.statistics.tape, &self.data.statistics),
        };
        let rows = Rows { stride, ..rows.clone() };
        let columns = rows
            .columns
            .iter()
            .filter_map(|input| if let Input::Values(values) = input { Some(&values[..]) } else { None });
        let columns: Vec<&[f64]> = columns.collect();
        let input_count = (rows.predictors.len() + columns.len()).min(MAX_EXTREME_INPUT_COUNT);
        // For each input, minus the minimum and the maximum, each with its row.
        let chunks = Pass::new(&rows, tape, point).run_chunks(0, 0, |cursor, blocks| {
            let mut extremes = vec![[(f64::NEG_INFINITY, 0); 2]; input_count];
            for block in blocks {
                let predictors = cursor.compute_predictors(block).iter().map(|buffer| &buffer[..block.len()]);
                for (values, extremes) in
                    predictors.chain(columns.iter().map(|column| &column[block.clone()])).zip(&mut extremes)
                {
                    for ((end, sign), extreme) in
                        compute_range(values).into_iter().zip([-1.0, 1.0]).zip(extremes)
                    {
                        if sign * end > extreme.0 {
                            *extreme = (
                                sign * end,
                                block.start + values.iter().position(|&value| value == end).unwrap_or(0),
                            );
                        }
                    }
                }
            }
            extremes.concat()
        });
        let select_row =
            |entry: usize| chunks.iter().map(|chunk| chunk[entry]).max_by(|a, b| a.0.total_cmp(&b.0));
        (0..2 * input_count).filter_map(select_row).map(|(_, row)| row).collect()
    }

    fn sum_in_extended(&self, point: &[f64], order: DerivativeOrder, is_diagonal: bool) -> ExtendedSums {
        let point: Vec<Extended> = point.iter().map(|&value| value.into()).collect();
        let mut theta = point.clone();
        for &Shear { target, source, coefficient } in &self.basis.shears {
            theta[target] += point[source] * coefficient;
        }
        let (compiled, row_weight) = (&self.compiled, Extended::from(self.data.row_weight));
        let zeros = ExtendedSums::create_zeros(point.len(), order, is_diagonal);
        let mut total = zeros.clone();
        let mut outer =
            ExtendedFormula::new(&compiled.statistic_terms, &self.summary.outer, &theta, &self.basis);
        let statistics = self.cache.extended_statistics.get_or_init(|| {
            sum_statistics(
                &compiled.statistics.tape,
                &self.data.statistics,
                compiled.statistics.symbols.len(),
            )
        });
        for (known, value) in compiled.statistic_terms.inputs.constants.iter().zip(&mut outer.knowns) {
            *value = compiled
                .statistics
                .symbols
                .iter()
                .position(|symbol| symbol == known)
                .map_or(*value, |index| statistics[index]);
        }
        total.add_scaled(row_weight, &outer.compute_sums(&zeros));
        for ((_, formula), rows) in compiled.count_terms.iter().zip(&self.summary.counted) {
            total.add_scaled(
                row_weight,
                &ExtendedFormula::new(formula, rows, &theta, &self.basis).compute_sums(&zeros),
            );
        }
        for (formula, rows) in compiled.priors.iter().zip(&self.priors) {
            total.add_scaled(
                Extended::ONE,
                &ExtendedFormula::new(formula, rows, &theta, &self.basis).compute_sums(&zeros),
            );
        }
        if let Some((main, rows)) = compiled.main.as_ref().zip(self.data.main.as_ref()) {
            let compute_sums = |(formula, rows)| {
                ExtendedFormula::new(formula, rows, &point, Basis::get_identity()).compute_sums(&zeros)
            };
            let sum = compute_sums((&main.sum, rows));
            let coefficient = main.coefficient.as_ref().zip(self.coefficient.as_ref()).map(compute_sums);
            total.add_scaled(
                row_weight,
                &coefficient.map_or_else(|| sum.clone(), |coefficient| coefficient.multiply_sums(&sum)),
            );
        }
        total
    }
}

/// The blocks of `rows`, divided into chunks for the threads.
fn split_blocks(rows: &Rows) -> Vec<Vec<Range<usize>>> {
    let blocks: Vec<Range<usize>> = rows.iter_blocks().collect();
    blocks.chunks(blocks.len().div_ceil(MAX_CHUNK_COUNT).max(1)).map(<[_]>::to_vec).collect()
}

fn sum_statistics(tape: &Tape, rows: &Rows, count: usize) -> Vec<Extended> {
    let knowns: Vec<Extended> = rows.constants.iter().map(|&value| value.into()).collect();
    let chunks = math::map_parallel(split_blocks(rows), |blocks| {
        let (mut workspace, mut sums, mut inputs) =
            (tape.create_extended_workspace(), vec![Extended::ZERO; count], vec![]);
        workspace.bind_scalars(&knowns);
        for row in blocks.into_iter().flatten() {
            inputs.clear();
            inputs.extend(rows.columns.iter().map(|column| Extended::from(column.get_value(row))));
            workspace.run_row(&inputs);
        }
        workspace.drain_sums(&mut sums);
        sums
    });
    (0..count).map(|index| chunks.iter().map(|sums| sums[index]).sum()).collect()
}

impl<'f> ExtendedFormula<'f> {
    fn new(formula: &'f Formula, rows: &'f Rows<'f>, parameters: &'f [Extended], basis: &'f Basis) -> Self {
        ExtendedFormula {
            formula,
            rows,
            parameters,
            knowns: rows.constants.iter().map(|&value| value.into()).collect(),
            basis,
        }
    }

    /// The sum over the rows, or the one value of a uniform formula, in the shape of `zeros`.
    fn compute_sums(&self, zeros: &ExtendedSums) -> ExtendedSums {
        let chunks = if self.formula.is_uniform() { vec![vec![]] } else { split_blocks(self.rows) };
        let mut sums =
            math::map_parallel(chunks, |blocks| self.sum_blocks(&blocks, zeros.clone())).into_iter();
        let mut total = sums.next().unwrap_or_else(|| zeros.clone());
        sums.for_each(|chunk| total.add_scaled(Extended::ONE, &chunk));
        total
    }

    fn sum_blocks(&self, blocks: &[Range<usize>], mut total: ExtendedSums) -> ExtendedSums {
        let (rows, program) = (self.rows, self.formula.get_program(EvaluationMode::Sum(total.order)));
        let scalars: Vec<Extended> = rows
            .parameters
            .iter()
            .map(|&index| self.parameters[index])
            .chain(self.knowns.iter().copied())
            .collect();
        let mut workspace = program.tape.create_extended_workspace();
        workspace.bind_scalars(&scalars);
        // The gradient of each channel with respect to the point.
        let mut channels = vec![vec![]; rows.predictors.len()];
        channels.extend(rows.parameters.iter().map(|&index| vec![(index, 1.0)]));
        channels.iter_mut().for_each(|gradient| self.convert_gradient(gradient));
        let mut inputs = vec![];
        for row in blocks.iter().cloned().flatten() {
            inputs.clear();
            for (channel, gradient) in channels[..rows.predictors.len()].iter_mut().enumerate() {
                gradient.clear();
                rows.apply_chain_rule(channel, row, 1.0, gradient);
                inputs.push(gradient.iter().map(|&(index, value)| self.parameters[index] * value).sum());
                self.convert_gradient(gradient);
            }
            inputs.extend(rows.columns.iter().map(|column| Extended::from(column.get_value(row))));
            workspace.run_row(&inputs);
            program.rows.iter().enumerate().for_each(|(index, &output)| {
                total.add_output(output, workspace.get_row_output(index), &channels)
            });
        }
        if self.formula.is_uniform() {
            program.rows.iter().enumerate().for_each(|(index, &output)| {
                total.add_output(output, workspace.get_row_output(index), &channels)
            });
        }
        let mut sums = vec![Extended::ZERO; program.sums.len()];
        workspace.drain_sums(&mut sums);
        program.sums.iter().zip(sums).for_each(|(&output, value)| total.add_output(output, value, &channels));
        total
    }

    /// Converts a channel's gradient to the point's basis, sorted by index and without repeats.
    fn convert_gradient(&self, gradient: &mut Vec<(usize, f64)>) {
        self.basis.pull_back_sparse(gradient);
        gradient.sort_unstable_by_key(|&(index, _)| index);
        gradient.dedup_by(|repeated, kept| {
            kept.1 += if repeated.0 == kept.0 { repeated.1 } else { 0.0 };
            repeated.0 == kept.0
        });
    }
}

impl ExtendedSums {
    fn create_zeros(dimension: usize, order: DerivativeOrder, is_diagonal: bool) -> ExtendedSums {
        let gradient_length = if order >= DerivativeOrder::Gradient { dimension } else { 0 };
        let entry_count = if is_diagonal { dimension } else { dimension * (dimension + 1) / 2 };
        let hessian = vec![Extended::ZERO; if order == DerivativeOrder::Hessian { entry_count } else { 0 }];
        ExtendedSums {
            order,
            value: Extended::ZERO,
            gradient: vec![Extended::ZERO; gradient_length],
            hessian,
            is_diagonal,
        }
    }

    fn add_scaled(&mut self, factor: Extended, other: &ExtendedSums) {
        let targets = [&mut self.value].into_iter().chain(&mut self.gradient).chain(&mut self.hessian);
        let sources = [&other.value].into_iter().chain(&other.gradient).chain(&other.hessian);
        targets.zip(sources).for_each(|(target, &source)| *target += factor.multiply_absorbing_zero(source));
    }

    /// Adds `value` to entry (i, j) and again to entry (j, i).
    fn add_pair(&mut self, i: usize, j: usize, value: Extended) {
        let (row, column) = (i.max(j), i.min(j));
        if !self.is_diagonal || i == j {
            self.hessian[if self.is_diagonal { i } else { row * (row + 1) / 2 + column }] +=
                if i == j { value * 2.0 } else { value };
        }
    }

    /// The chain rule for one output of a tape, given the gradient of each channel.
    fn add_output(&mut self, output: Output, value: Extended, channels: &[Vec<(usize, f64)>]) {
        match output {
            Output::Value => self.value += value,
            Output::First(channel) => {
                channels[channel].iter().for_each(|&(index, factor)| self.gradient[index] += value * factor)
            }
            Output::Second(a, b) => {
                for (position, &(i, left)) in channels[a].iter().enumerate() {
                    let partners = match channels[b].binary_search_by_key(&i, |&(index, _)| index) {
                        Ok(same) if self.is_diagonal => &channels[b][same..=same],
                        _ if self.is_diagonal => &[],
                        _ if a == b => &channels[b][..=position],
                        _ => &channels[b][..],
                    };
                    let scaled = value * left;
                    // Within one channel each pair is visited once, and an index with itself counts half.
                    partners.iter().for_each(|&(j, right)| {
                        self.add_pair(i, j, scaled * if a == b && i == j { right / 2.0 } else { right })
                    });
                }
            }
        }
    }

    /// The product rule.
    fn multiply_sums(&self, other: &ExtendedSums) -> ExtendedSums {
        let mut product = ExtendedSums::create_zeros(self.gradient.len(), self.order, self.is_diagonal);
        product.add_scaled(self.value, other);
        product.add_scaled(other.value, self);
        product.value = self.value.multiply_absorbing_zero(other.value);
        for (i, &left) in self
            .gradient
            .iter()
            .enumerate()
            .filter(|(_, left)| !left.is_zero() && self.order == DerivativeOrder::Hessian)
        {
            other.gradient.iter().enumerate().for_each(|(j, &right)| product.add_pair(i, j, left * right));
        }
        product
    }
}
