//! An interpreter that runs a tape's program in extended precision, one row at a time.
//!
//! It must take the same branches as the `f64` interpreter. A datum 0.1 differs from the constant 1/10 in
//! extended precision, so values that depend on no parameter are also computed in `f64`, and that result
//! decides comparisons and exact cancellation.

use std::sync::Arc;

use super::compiled::Tape;
use super::graph::{Linear, ONE, ROW_COUNT, ZERO, evaluate_kernel, is_discontinuous};
use super::schedule::{Opcode, Program, ScalarInstruction};
use crate::math::{Extended, Kernel};

#[derive(Clone, Copy, Default)]
struct Operand {
    value: Extended,
    /// The result in `f64` arithmetic, if no parameter contributes to it.
    data_value: Option<f64>,
}

impl Operand {
    fn from_input(value: Extended, is_data: bool) -> Operand {
        Operand { value, data_value: is_data.then(|| value.to_f64()) }
    }

    fn apply_kernel(kernel: Kernel, args: [Operand; 3]) -> Operand {
        let data_value = match args.map(|arg| arg.data_value) {
            [Some(a), Some(b), Some(c)] => Some(kernel.evaluate([a, b, c])),
            _ => None,
        };
        let value = match data_value {
            Some(result) if is_discontinuous(kernel) => result.into(),
            Some(0.0) if kernel == Kernel::Add && args[0].data_value != Some(0.0) => Extended::ZERO,
            _ => evaluate_kernel(kernel, args.map(|arg| arg.value)),
        };
        Operand { value, data_value }
    }

    fn apply_binary(self, kernel: Kernel, other: Operand) -> Operand {
        Operand::apply_kernel(kernel, [self, other, other])
    }
}

/// The registers and running sums for evaluating one [`Tape`] in extended precision.
#[derive(Clone)]
pub struct ExtendedWorkspace {
    program: Arc<Program>,
    /// The value of each node that does not vary by row.
    values: Vec<Operand>,
    registers: Vec<Operand>,
    accumulators: Vec<Extended>,
    row_count: usize,
}

impl Tape {
    pub fn create_extended_workspace(&self) -> ExtendedWorkspace {
        let program = self.0.clone();
        ExtendedWorkspace {
            values: program
                .extended_constants
                .iter()
                .map(|&value| Operand::from_input(value, true))
                .collect(),
            registers: vec![Operand::default(); program.register_count],
            accumulators: vec![Extended::ZERO; program.accumulators.len()],
            row_count: 0,
            program,
        }
    }
}

impl ExtendedWorkspace {
    /// Starts a pass with these values of the scalar inputs, and clears the sums.
    /// Row outputs that depend on no column are available at once.
    pub fn bind_scalars(&mut self, scalars: &[Extended]) {
        let program = &self.program;
        for &(id, input) in &program.scalars {
            self.values[id] = Operand::from_input(scalars[input], program.is_data_scalar[input]);
        }
        execute_instructions(&program.prologue, &mut self.values);
        program.broadcasts.iter().for_each(|&(id, register)| self.registers[register] = self.values[id]);
        self.accumulators.fill(Extended::ZERO);
        self.row_count = 0;
    }

    /// Runs one row, given its value in each column of the signature.
    pub fn run_row(&mut self, columns: &[Extended]) {
        let Self { program, values, registers, accumulators, row_count } = self;
        *row_count += 1;
        for instruction in &program.instructions {
            let output = instruction.output;
            match instruction.opcode {
                Opcode::Load(column) => {
                    registers[output] = Operand::from_input(columns[column], program.is_data_column[column]);
                }
                Opcode::Apply(kernel, args) => {
                    registers[output] = Operand::apply_kernel(kernel, args.map(|arg| registers[arg]));
                }
                Opcode::Linear(linear) => registers[output] = evaluate_linear(linear, values, registers),
                Opcode::Sum { a, b, accumulator } => {
                    let factor = b.map_or(Extended::ONE, |b| registers[b].value);
                    accumulators[accumulator] += registers[a].value.multiply_absorbing_zero(factor);
                }
                Opcode::LogSum { argument, is_log1p, accumulator } => {
                    let argument = registers[argument].value;
                    accumulators[accumulator] += if is_log1p { argument.ln_1p() } else { argument.ln() };
                }
            }
        }
    }

    /// The value of the row output at index `output` in the last row.
    pub fn get_row_output(&self, output: usize) -> Extended {
        self.registers[self.program.row_registers[output]].value
    }

    /// Adds to `sums` each sum output, over the rows run since the last call or `bind_scalars`.
    pub fn drain_sums(&mut self, sums: &mut [Extended]) {
        let row_count = std::mem::take(&mut self.row_count) as f64;
        self.values[ROW_COUNT] = Operand::from_input(row_count.into(), false);
        for (&id, accumulator) in self.program.accumulators.iter().zip(&mut self.accumulators) {
            self.values[id] = Operand::from_input(std::mem::take(accumulator), false);
        }
        execute_instructions(&self.program.epilogue, &mut self.values);
        for (index, &id) in self.program.sums.iter().enumerate() {
            sums[index] += self.values[id].value;
        }
    }
}

fn execute_instructions(instructions: &[ScalarInstruction], values: &mut [Operand]) {
    for &ScalarInstruction(output, kernel, args) in instructions {
        values[output] = Operand::apply_kernel(kernel, args.map(|arg| values[arg]));
    }
}

fn evaluate_linear(linear: Linear, values: &[Operand], registers: &[Operand]) -> Operand {
    let scale_by =
        |term: Operand, id| if id == ONE { term } else { term.apply_binary(Kernel::Times, values[id]) };
    let a = registers[linear.a];
    let product = scale_by(linear.b.map_or(a, |b| a.apply_binary(Kernel::Times, registers[b])), linear.scale);
    let addend = match linear.other.map(|other| scale_by(registers[other], linear.other_scale)) {
        None if linear.offset == ZERO => return product,
        None => values[linear.offset],
        Some(other) if linear.offset == ZERO => other,
        Some(other) => other.apply_binary(Kernel::Add, values[linear.offset]),
    };
    product.apply_binary(Kernel::Add, addend)
}
