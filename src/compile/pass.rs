//! One blockwise pass over the rows: computes the predictors, runs the tape, and lets the caller reduce
//! its outputs.
//!
//! The blocks are partitioned into chunks whose count depends only on the cost, and the chunk results
//! are combined in order, so the result is bitwise independent of the thread count.

use std::ops::Range;

use super::formula::{EvaluationMode, Formula, Output, Program};
use super::rows::{CodedFactor, Input, Rows};
use crate::math::{self, Block, Buffer, Column, Panel};
use crate::objective::SparseGradient;
use crate::tape::{Tape, Workspace};

/// The minimum operation count of a chunk that is sent to another thread: about 25 µs.
const MIN_CHUNK_COST: usize = 1 << 18;
const MAX_CHUNK_COUNT: usize = 64;
/// The maximum total number of values in the results of all chunks.
const MAX_TOTAL_COUNT: usize = 1 << 22;

/// A pass at one point.
pub(super) struct Pass<'p> {
    rows: &'p Rows<'p>,
    tape: &'p Tape,
    scalars: Vec<f64>,
    /// For each predictor, the coefficient of each slot.
    coefficients: Vec<Vec<f64>>,
    /// For each design, its dense columns.
    dense: Vec<Vec<Column<'p>>>,
}

/// The per-thread state of a pass.
pub(super) struct Cursor<'p> {
    pass: &'p Pass<'p>,
    pub workspace: Workspace,
    /// For each design, the buffer for products of its dense columns.
    pub panels: Vec<Panel>,
    /// One buffer per predictor and per column, followed by a scratch buffer.
    buffers: Vec<Buffer>,
}

impl<'p> Pass<'p> {
    pub fn new(rows: &'p Rows<'p>, tape: &'p Tape, theta: &[f64]) -> Pass<'p> {
        let coefficient = |slot: &Option<(usize, f64)>| {
            slot.map_or(0.0, |(parameter_index, multiplier)| multiplier * theta[parameter_index])
        };
        let columns = |design: &'p super::rows::Design<'p>| {
            design.dense.iter().map(|column| column.as_deref().map_or(Column::ONES, Column::new)).collect()
        };
        Pass {
            rows,
            tape,
            scalars: rows.collect_scalars(theta),
            coefficients: rows
                .predictors
                .iter()
                .map(|linear| linear.slots.iter().map(coefficient).collect())
                .collect(),
            dense: rows.designs.iter().map(columns).collect(),
        }
    }

    /// The dense columns of `design` in the rows of `range`.
    pub fn get_block(&self, design: usize, range: &Range<usize>) -> Block<'_> {
        Block::new(&self.dense[design], range.clone())
    }

    /// Runs `process_chunk` on each chunk of blocks. `row_cost` estimates the operations that the
    /// caller adds per row, and `chunk_cost` those per chunk.
    pub fn run_chunks<T: Send>(
        &self,
        row_cost: usize,
        chunk_cost: usize,
        process_chunk: impl Fn(&mut Cursor, &[Range<usize>]) -> T + Sync,
    ) -> Vec<T> {
        let blocks: Vec<Range<usize>> = self.rows.iter_blocks().collect();
        let column_count: usize = self.dense.iter().map(|columns| columns.len()).sum();
        let cost =
            blocks.len() * math::BLOCK * (8 + 2 * (column_count + self.tape.count_instructions()) + row_cost);
        let chunk_count = (cost / MIN_CHUNK_COST.max(512 * chunk_cost))
            .min(MAX_TOTAL_COUNT / chunk_cost.max(1))
            .clamp(1, MAX_CHUNK_COUNT);
        if chunk_count == 1 && cost < 16 * MIN_CHUNK_COST {
            return vec![process_chunk(&mut self.create_cursor(), &blocks)];
        }
        // An even chunk count balances the load on two threads.
        let chunk_inputs = blocks.chunks(blocks.len().div_ceil(chunk_count.next_multiple_of(2)));
        math::map_parallel_with_scratch(chunk_inputs.collect(), || self.create_cursor(), process_chunk)
    }

    pub fn create_cursor(&self) -> Cursor<'_> {
        let mut workspace = self.tape.create_workspace();
        workspace.prefetch_stride = self.rows.stride;
        self.tape.bind_scalars(&mut workspace, &self.scalars);
        let buffers = vec![Buffer::default(); self.rows.predictors.len() + self.rows.columns.len() + 1];
        let panels = self.dense.iter().map(|_| Panel::new(self.rows.precision)).collect();
        Cursor { pass: self, workspace, panels, buffers }
    }
}

impl Cursor<'_> {
    /// Computes the predictors in one block, and returns a buffer for each.
    pub fn compute_predictors(&mut self, range: &Range<usize>) -> &[Buffer] {
        let Pass { rows, coefficients, dense, .. } = self.pass;
        math::prefetch::queue_next_block(dense.iter().flatten(), range.start, rows.stride);
        let len = range.len();
        let (scratch, buffers) = self.buffers.split_last_mut().expect("there is a spare buffer");
        for ((linear, coefficients), eta) in rows.predictors.iter().zip(coefficients).zip(&mut *buffers) {
            let (design, eta) = (&rows.designs[linear.design], &mut eta[..len]);
            self.pass
                .get_block(linear.design, range)
                .compute_predictor(&coefficients[..design.dense.len()], eta);
            for (first, factor) in design.iter_factor_slots() {
                let (codes, effects) =
                    (&factor.codes[range.clone()], &coefficients[first..first + factor.level_count]);
                let Some(multiplier) = &factor.multiplier else {
                    math::gather_effects(codes, effects, eta);
                    continue;
                };
                scratch.fill(0.0);
                math::gather_effects(codes, effects, &mut scratch[..len]);
                eta.iter_mut()
                    .zip(&multiplier[range.clone()])
                    .zip(&scratch[..])
                    .for_each(|((eta, multiplier), effect)| *eta += multiplier * effect);
            }
        }
        &buffers[..rows.predictors.len()]
    }

    /// Runs the tape on one block.
    pub fn evaluate_block(&mut self, range: &Range<usize>) {
        self.compute_predictors(range);
        let Pass { rows, tape, .. } = self.pass;
        let (len, predictors, buffers) = (range.len(), rows.predictors.len(), &mut self.buffers);
        for (input, buffer) in rows.columns.iter().zip(&mut buffers[predictors..]) {
            match input {
                Input::Values(_) => {}
                Input::Ones => buffer.fill(1.0),
                Input::Level(CodedFactor { codes, multiplier: None, .. }, level) => {
                    buffer
                        .iter_mut()
                        .zip(&codes[range.clone()])
                        .for_each(|(value, code)| *value = f64::from(code == level));
                }
                Input::Level(..) => buffer
                    .iter_mut()
                    .zip(range.clone())
                    .for_each(|(value, row)| *value = input.get_value(row)),
            }
        }
        let buffers = &*buffers;
        tape.run_block(&mut self.workspace, len, |i| {
            match i.checked_sub(predictors).map(|column| &rows.columns[column]) {
                Some(Input::Values(values)) => &values[range.clone()],
                _ => &buffers[i][..len],
            }
        });
    }
}

impl Rows<'_> {
    /// The scalar inputs of a tape.
    pub fn collect_scalars(&self, theta: &[f64]) -> Vec<f64> {
        self.parameters
            .iter()
            .map(|&parameter_index| theta[parameter_index])
            .chain(self.constants.iter().copied())
            .collect()
    }

    /// The sums over the rows that a tape computes.
    pub fn compute_totals(&self, tape: &Tape, count: usize, theta: &[f64]) -> Vec<f64> {
        add_in_order(Pass::new(self, tape, theta).run_chunks(0, count, |cursor, blocks| {
            let mut totals = vec![0.0; count];
            blocks.iter().for_each(|block| cursor.evaluate_block(block));
            cursor.workspace.drain_sums(&mut totals);
            totals
        }))
    }

    /// The formula's value in each row.
    pub fn compute_values(&self, formula: &Formula, theta: &[f64]) -> Vec<f64> {
        let tape = &formula.get_program(EvaluationMode::Values).tape;
        if formula.is_uniform() {
            return vec![tape.evaluate_scalars(&self.collect_scalars(theta))[0]; self.row_count];
        }
        let mut values = vec![0.0; self.row_count];
        let pass = Pass::new(self, tape, theta);
        let fill = |cursor: &mut Cursor, (chunk_index, chunk_values): (usize, &mut [f64])| {
            for (block, values) in chunk_values.chunks_mut(math::BLOCK).enumerate() {
                let start = (chunk_index * MAX_CHUNK_COUNT + block) * math::BLOCK;
                cursor.evaluate_block(&(start..start + values.len()));
                values.copy_from_slice(&cursor.workspace.get_row_output(0)[..values.len()]);
            }
        };
        let chunk_inputs = values.chunks_mut(MAX_CHUNK_COUNT * math::BLOCK).enumerate();
        math::map_parallel_with_scratch(chunk_inputs.collect(), || pass.create_cursor(), fill);
        values
    }

    /// Calls `visit` with the state of the chunk and each row's index, value and gradient.
    pub fn fold_gradients<T: Send>(
        &self,
        formula: &Formula,
        theta: &[f64],
        state_size: usize,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, f64, &SparseGradient) + Sync,
    ) -> Vec<T> {
        let program = formula.get_program(EvaluationMode::Gradients);
        let width: usize = self.designs.iter().map(|design| design.dense.len()).sum();
        Pass::new(self, &program.tape, theta).run_chunks(16 * (width + 1), state_size, |cursor, blocks| {
            let (mut state, mut gradient) = (start(), vec![]);
            for block in blocks {
                cursor.evaluate_block(block);
                for (row_offset, row) in block.clone().enumerate() {
                    self.compute_row_gradient(program, &cursor.workspace, row, row_offset, &mut gradient);
                    visit(&mut state, row, cursor.workspace.get_row_output(0)[row_offset], &gradient);
                }
            }
            state
        })
    }

    /// The gradient in `row`, whose outputs are at `row_offset` in the last evaluated block.
    pub fn compute_row_gradient(
        &self,
        program: &Program,
        workspace: &Workspace,
        row: usize,
        row_offset: usize,
        gradient: &mut Vec<(usize, f64)>,
    ) {
        gradient.clear();
        for (k, output) in program.rows.iter().enumerate() {
            if let Output::First(channel) = *output {
                self.apply_chain_rule(channel, row, workspace.get_row_output(k)[row_offset], gradient);
            }
        }
    }

    /// Propagates `derivative` from `channel` to the parameters that it depends on in `row`.
    pub fn apply_chain_rule(
        &self,
        channel: usize,
        row: usize,
        derivative: f64,
        gradient: &mut Vec<(usize, f64)>,
    ) {
        let Some(linear) = self.predictors.get(channel) else {
            return gradient.push((self.parameters[channel - self.predictors.len()], derivative));
        };
        let design = &self.designs[linear.design];
        let dense = design
            .dense
            .iter()
            .enumerate()
            .map(|(slot, column)| (slot, column.as_ref().map_or(1.0, |values| values[row])));
        let levels = design
            .iter_factor_slots()
            .map(|(first, factor)| (first + factor.codes[row] as usize, factor.get_multiplier(row)));
        gradient.extend(dense.chain(levels).filter_map(|(slot, x)| {
            linear.slots[slot]
                .map(|(parameter_index, multiplier)| (parameter_index, multiplier * x * derivative))
        }));
    }
}

/// The elementwise sum of `parts`, which have equal lengths, added in order.
pub(super) fn add_in_order(parts: Vec<Vec<f64>>) -> Vec<f64> {
    let add = |mut total: Vec<f64>, part: Vec<f64>| {
        total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
        total
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}
