//! The SIMD interpreter and its workspace.

use std::sync::Arc;

use pulp::{Arch, Simd, WithSimd};

use super::arithmetic::{self, Accumulator};
use super::compiled::Tape;
use super::graph::ROW_COUNT;
use super::schedule::{Instruction, Opcode, Program, Register};
use crate::math::pack::STRIDE;
use crate::math::{BLOCK, Buffer, Func, Kernel, prefetch};

/// How far the prefetch queue advances per instruction, in proportion to the instruction's duration.
const LONG_PREFETCH_COUNT: usize = 8;
const SHORT_PREFETCH_COUNT: usize = 2;

/// One thread's registers and running sums for one [`Tape`].
#[derive(Clone)]
pub struct Workspace {
    program: Arc<Program>,
    pub(super) arch: Arch,
    /// The distance, in blocks, to the next block that is read. It affects only prefetching.
    pub prefetch_stride: usize,
    /// The value of each node that does not vary by row.
    values: Vec<f64>,
    registers: Vec<Buffer>,
    accumulators: Vec<Accumulator>,
    /// The number of rows in the last block.
    row_count: usize,
    /// The number of rows in the accumulators.
    accumulated_row_count: usize,
    /// How many rows of the broadcast registers have been initialised since `bind_scalars`.
    broadcast_length: usize,
}

impl Tape {
    pub fn create_workspace(&self) -> Workspace {
        Workspace {
            program: self.0.clone(),
            arch: Arch::new(),
            prefetch_stride: 1,
            values: self.0.constants.clone(),
            registers: vec![Buffer::default(); self.0.register_count],
            accumulators: vec![Accumulator::default(); self.0.accumulators.len()],
            row_count: 0,
            accumulated_row_count: 0,
            broadcast_length: 0,
        }
    }

    /// Starts a pass with these values of the scalar inputs, and clears the sums.
    ///
    /// # Panics
    /// If `workspace` belongs to another tape.
    pub fn bind_scalars(&self, workspace: &mut Workspace, scalars: &[f64]) {
        assert!(Arc::ptr_eq(&self.0, &workspace.program), "`workspace` belongs to another tape");
        self.0.compute_scalars(scalars, &mut workspace.values);
        workspace.accumulators.fill(Accumulator::default());
        (workspace.accumulated_row_count, workspace.broadcast_length) = (0, 0);
    }

    /// Runs one block of `row_count` rows. `get_column(i)` must start with their values in column i.
    ///
    /// # Panics
    /// If `row_count` is more than [`BLOCK`].
    pub fn run_block<'a>(
        &self,
        workspace: &mut Workspace,
        row_count: usize,
        get_column: impl Fn(usize) -> &'a [f64],
    ) {
        workspace.run_program(&self.0, row_count, &get_column);
    }
}

impl Workspace {
    /// The values of one of the `rows` outputs in the last block.
    pub fn get_row_output(&self, output: usize) -> &[f64] {
        &self.registers[self.program.row_registers[output]][..self.row_count]
    }

    /// Adds to `sums` each of the `sums` outputs, over the rows run since the last call or `bind_scalars`.
    pub fn drain_sums(&mut self, sums: &mut [f64]) {
        self.values[ROW_COUNT] = std::mem::take(&mut self.accumulated_row_count) as f64;
        for (&id, accumulator) in self.program.accumulators.iter().zip(&mut self.accumulators) {
            self.values[id] = std::mem::take(accumulator).compute_sum();
        }
        self.program.epilogue.iter().for_each(|instruction| instruction.execute(&mut self.values));
        for (sum, &id) in sums[..self.program.sums.len()].iter_mut().zip(&self.program.sums) {
            *sum += self.values[id];
        }
    }

    fn run_program<'a>(
        &mut self,
        program: &Program,
        row_count: usize,
        get_column: &dyn Fn(usize) -> &'a [f64],
    ) {
        assert!(row_count <= BLOCK, "a block has at most {BLOCK} rows");
        (self.row_count, self.accumulated_row_count) = (row_count, self.accumulated_row_count + row_count);
        if row_count > self.broadcast_length {
            self.broadcast_length = row_count.next_multiple_of(STRIDE);
            for &(id, register) in &program.broadcasts {
                self.registers[register][..self.broadcast_length].fill(self.values[id]);
            }
        }
        if row_count > 0 {
            self.arch.dispatch(BlockExecution {
                workspace: self,
                instructions: &program.instructions,
                get_column,
            });
        }
    }
}

struct BlockExecution<'a, 'data> {
    workspace: &'a mut Workspace,
    instructions: &'a [Instruction],
    get_column: &'a dyn Fn(usize) -> &'data [f64],
}

/// The registers on either side of the one being written.
struct Operands<'a> {
    preceding: &'a [Buffer],
    following: &'a [Buffer],
    row_count: usize,
}

impl Operands<'_> {
    #[inline(always)]
    fn get_register(&self, register: Register) -> &[f64] {
        match self.preceding.get(register) {
            Some(buffer) => &buffer[..self.row_count],
            None => &self.following[register - self.preceding.len() - 1][..self.row_count],
        }
    }
}

impl WithSimd for BlockExecution<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Workspace { arch, prefetch_stride: stride, values, registers, accumulators, row_count, .. } =
            self.workspace;
        let (row_count, padded_count) = (*row_count, row_count.next_multiple_of(STRIDE).min(BLOCK));
        for &Instruction { ref opcode, output } in self.instructions {
            let (preceding, remaining) = registers.split_at_mut(output);
            let (output, following) = remaining.split_at_mut(1);
            let (output, operands) =
                (&mut output[0][..padded_count], Operands { preceding, following, row_count: padded_count });
            let is_expensive = matches!(opcode, Opcode::Apply(..) | Opcode::LogSum { .. });
            prefetch::report_work(if is_expensive { LONG_PREFETCH_COUNT } else { SHORT_PREFETCH_COUNT });
            match *opcode {
                Opcode::Load(column) => {
                    arithmetic::load_column::<S>(&(self.get_column)(column)[..row_count], *stride, output)
                }
                Opcode::Apply(kernel, [a, b, c]) => {
                    kernel.evaluate_block(
                        *arch,
                        [operands.get_register(a), operands.get_register(b), operands.get_register(c)],
                        output,
                        row_count,
                    );
                }
                Opcode::Linear(ref linear) => {
                    let coefficients =
                        [values[linear.scale], values[linear.other_scale], values[linear.offset]];
                    let (b, other) = (
                        linear.b.map(|b| operands.get_register(b)),
                        linear.other.map(|c| operands.get_register(c)),
                    );
                    arithmetic::evaluate_linear(
                        simd,
                        coefficients,
                        operands.get_register(linear.a),
                        b,
                        other,
                        output,
                    );
                }
                Opcode::Sum { a, b: None, accumulator } => {
                    accumulators[accumulator].add_values(simd, &operands.get_register(a)[..row_count])
                }
                Opcode::Sum { a, b: Some(b), accumulator } => {
                    accumulators[accumulator].add_products(
                        simd,
                        &operands.get_register(a)[..row_count],
                        &operands.get_register(b)[..row_count],
                    );
                }
                Opcode::LogSum { argument, is_log1p, accumulator } => {
                    let (x, accumulator) = (operands.get_register(argument), &mut accumulators[accumulator]);
                    if !(row_count == BLOCK && accumulator.add_logs(simd, x, is_log1p)) {
                        let func = if is_log1p { Func::Log1p } else { Func::Log };
                        Kernel::Call(func).evaluate_block(*arch, [x; 3], output, row_count);
                        accumulator.add_values(simd, &output[..row_count]);
                    }
                }
            }
        }
    }
}
