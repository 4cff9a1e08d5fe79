//! One expression lowered to scalar operations, for printing as source code.

use super::error::TapeError;
use super::graph::{Graph, Node, NodeId};
use super::lower::{Lowering, Rounding};
use crate::algebra::{Expr, Head};
use crate::math::Kernel;

pub(crate) enum Operation<'a> {
    Constant(f64),
    /// A symbol, an array entry or an index.
    Input(&'a Expr),
    /// The kernel is `Add`, `Times`, `Divide`, `Reciprocal`, `Sqrt`, `Power`, `MillsExcess`, `Call` or `Partial`.
    Apply(Kernel, [NodeId; 3]),
}

/// The graph that a tape would run for an expression whose inputs are all scalars.
pub(crate) struct ScalarGraph {
    graph: Graph,
    inputs: Vec<Expr>,
    pub output: NodeId,
}

impl ScalarGraph {
    pub fn new(expression: &Expr) -> Result<ScalarGraph, TapeError> {
        let is_input = |term: &Expr| matches!(term.head(), Head::Symbol(_) | Head::Index(_));
        let inputs: Vec<Expr> = expression.list_subterms().into_iter().filter(is_input).collect();
        let mut lowering = Lowering::new(&[], &inputs);
        let output = lowering.lower_to_node(expression, Rounding::Exact)?;
        let graph = lowering.graph;
        Ok(ScalarGraph { graph, inputs, output })
    }

    pub fn get_operation(&self, id: NodeId) -> Operation<'_> {
        match self.graph.get_node(id) {
            Node::Scalar(index) => Operation::Input(&self.inputs[index]),
            Node::Apply(kernel, args) => Operation::Apply(kernel, args),
            _ => Operation::Constant(self.graph.as_constant(id).expect("no node varies by row").to_f64()),
        }
    }
}
