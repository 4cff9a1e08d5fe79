//! The compiled tape and its signature.

use std::sync::Arc;

use super::error::TapeError;
use super::graph::NodeId;
use super::lower::Lowering;
use super::schedule::{Opcode, Program};
use super::sums::build_sums;
use crate::algebra::Expr;

/// The inputs and outputs of a tape. Any subexpression may be an input.
#[derive(Clone, Copy, Default)]
pub struct Signature<'a> {
    /// Inputs with a value in each row.
    pub columns: &'a [Expr],
    /// Inputs with one value per pass.
    pub scalars: &'a [Expr],
    /// Outputs that are stored for each row.
    pub rows: &'a [Expr],
    /// Outputs that are only summed over the rows.
    pub sums: &'a [Expr],
}

/// Compiled formulas. Threads share a tape, and each has its own workspace.
#[derive(Clone, Debug)]
pub struct Tape(pub(super) Arc<Program>);

impl Tape {
    pub fn compile_signature(signature: &Signature) -> Result<Tape, TapeError> {
        let mut lowering = Lowering::new(signature.columns, signature.scalars);
        let mut lower_outputs = |outputs: &[Expr]| -> Result<Vec<NodeId>, TapeError> {
            outputs.iter().map(|output| lowering.lower_output(output)).collect()
        };
        let (rows, summands) = (lower_outputs(signature.rows)?, lower_outputs(signature.sums)?);
        let mut graph = lowering.graph;
        let sums = build_sums(&mut graph, &rows, &summands);
        let mut program = Program::new(&graph, rows, sums);
        [program.is_data_column, program.is_data_scalar] = [signature.columns, signature.scalars]
            .map(|inputs| inputs.iter().map(|input| !input.has_parameter()).collect());
        Ok(Tape(Arc::new(program)))
    }

    /// Whether any output depends on this column of the signature.
    pub fn uses_column(&self, column: usize) -> bool {
        self.0.instructions.iter().any(|instruction| instruction.opcode == Opcode::Load(column))
    }

    /// How many instructions run on each block: an estimate of the cost.
    pub fn count_instructions(&self) -> usize {
        self.0.instructions.len()
    }

    /// The `rows` outputs, with no workspace. One that depends on a column is NaN.
    pub fn evaluate_scalars(&self, scalars: &[f64]) -> Vec<f64> {
        let mut values = self.0.constants.clone();
        self.0.compute_scalars(scalars, &mut values);
        self.0.rows.iter().map(|&id| values[id]).collect()
    }
}
