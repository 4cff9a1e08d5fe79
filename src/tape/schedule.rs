//! Dead-node elimination, instruction ordering and register allocation.

use super::graph::{Graph, Linear, Node, NodeId, Stage};
use crate::math::{Extended, Kernel};

/// The index of a buffer that holds a block of one node's values.
pub type Register = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Load(usize),
    Apply(Kernel, [Register; 3]),
    /// The operands that vary by row are registers here, and the others are node ids.
    Linear(Linear),
    Sum {
        a: Register,
        b: Option<Register>,
        accumulator: usize,
    },
    LogSum {
        argument: Register,
        is_log1p: bool,
        accumulator: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// Never an operand. An instruction that sums may use it as scratch.
    pub output: Register,
}

/// An instruction on scalars, which are stored in an array indexed by node: output, kernel, operands.
#[derive(Clone, Copy, Debug)]
pub struct ScalarInstruction(pub NodeId, pub Kernel, pub [NodeId; 3]);

impl ScalarInstruction {
    pub fn execute(&self, values: &mut [f64]) {
        let &ScalarInstruction(output, kernel, [a, b, c]) = self;
        values[output] = kernel.evaluate([values[a], values[b], values[c]]);
    }
}

#[derive(Debug, Default)]
pub struct Program {
    /// The value of each constant node, and NaN for the others.
    pub constants: Vec<f64>,
    /// The same values before rounding to `f64`.
    pub extended_constants: Vec<Extended>,
    /// Whether each input is independent of the parameters.
    pub is_data_column: Vec<bool>,
    pub is_data_scalar: Vec<bool>,
    /// The node for each scalar input that is used, and its index among the inputs.
    pub scalars: Vec<(NodeId, usize)>,
    pub prologue: Vec<ScalarInstruction>,
    /// Registers that hold a broadcast scalar throughout a pass.
    pub broadcasts: Vec<(NodeId, Register)>,
    pub instructions: Vec<Instruction>,
    pub register_count: usize,
    /// The node for each accumulator.
    pub accumulators: Vec<NodeId>,
    pub epilogue: Vec<ScalarInstruction>,
    pub rows: Vec<NodeId>,
    pub row_registers: Vec<Register>,
    pub sums: Vec<NodeId>,
}

impl Program {
    pub fn new(graph: &Graph, rows: Vec<NodeId>, sums: Vec<NodeId>) -> Program {
        let mut is_live = vec![false; graph.count_nodes()];
        rows.iter().chain(&sums).for_each(|&id| is_live[id] = true);
        for id in (0..graph.count_nodes()).rev() {
            if is_live[id] {
                graph.get_node(id).list_operands().for_each(|operand| is_live[operand] = true);
            }
        }
        let extended_constants: Vec<Extended> =
            (0..graph.count_nodes()).map(|id| graph.as_constant(id).unwrap_or(Extended::NAN)).collect();
        let constants = extended_constants.iter().map(|constant| constant.to_f64()).collect();
        let mut program = Program { constants, extended_constants, rows, sums, ..Program::default() };
        // A sum is scheduled immediately after its last operand, which frees registers early.
        let mut order = Vec::new();
        for id in (0..graph.count_nodes()).filter(|&id| is_live[id]) {
            match (graph.get_node(id), graph.get_stage(id)) {
                (_, Stage::Row) => order.push((id, id)),
                (Node::Sum(a, b), _) => order.push((a.max(b.unwrap_or(a)), id)),
                (Node::LogSum { argument, .. }, _) => order.push((argument, id)),
                (Node::Scalar(input), _) => program.scalars.push((id, input)),
                (Node::Apply(kernel, args), Stage::Prologue) => {
                    program.prologue.push(ScalarInstruction(id, kernel, args))
                }
                (Node::Apply(kernel, args), _) => program.epilogue.push(ScalarInstruction(id, kernel, args)),
                _ => {}
            }
        }
        order.sort_unstable();
        program.assign_registers(graph, &order.iter().map(|&(_, id)| id).collect::<Vec<_>>());
        program
    }

    fn assign_registers(&mut self, graph: &Graph, order: &[NodeId]) {
        // The last use of each node. An output stays live to the end.
        let mut last_reader = vec![None; graph.count_nodes()];
        let mut broadcasts = self.rows.clone();
        for &id in order {
            graph.get_node(id).list_operands().for_each(|operand| last_reader[operand] = Some(id));
            if let Node::Apply(_, args) = graph.get_node(id) {
                broadcasts.extend(args);
            }
        }
        self.rows.iter().for_each(|&id| last_reader[id] = None);
        broadcasts.retain(|&id| graph.get_stage(id) == Stage::Prologue);
        broadcasts.sort_unstable();
        broadcasts.dedup();
        let mut registers = vec![0; graph.count_nodes()];
        self.broadcasts = broadcasts.into_iter().zip(0..).collect();
        self.broadcasts.iter().for_each(|&(id, index)| registers[id] = index);
        self.register_count = self.broadcasts.len();

        // The most recently freed register is the most likely to be in the cache.
        let mut free_registers = Vec::new();
        for &id in order {
            let output = free_registers.pop().unwrap_or(self.register_count);
            self.register_count = self.register_count.max(output + 1);
            registers[id] = output;
            let (node, accumulator, get_register) =
                (graph.get_node(id), self.accumulators.len(), |id: NodeId| registers[id]);
            let opcode = match node {
                Node::Column(column) => Opcode::Load(column),
                Node::Apply(kernel, args) => Opcode::Apply(kernel, args.map(get_register)),
                Node::Linear(linear @ Linear { a, b, other, .. }) => Opcode::Linear(Linear {
                    a: get_register(a),
                    b: b.map(get_register),
                    other: other.map(get_register),
                    ..linear
                }),
                Node::Sum(a, b) => Opcode::Sum { a: get_register(a), b: b.map(get_register), accumulator },
                Node::LogSum { argument, is_log1p } => {
                    Opcode::LogSum { argument: get_register(argument), is_log1p, accumulator }
                }
                Node::Constant(_) | Node::Scalar(_) | Node::RowCount => {
                    unreachable!("node {id} does not vary by row")
                }
            };
            self.instructions.push(Instruction { opcode, output });
            if graph.get_stage(id) == Stage::Epilogue {
                self.accumulators.push(id);
                free_registers.push(output);
            }
            for operand in node.list_operands().filter(|&operand| graph.get_stage(operand) == Stage::Row) {
                if last_reader[operand].take_if(|&mut reader| reader == id).is_some() {
                    free_registers.push(registers[operand]);
                }
            }
        }
        self.row_registers = self.rows.iter().map(|&id| registers[id]).collect();
    }

    /// Computes the value of every node that depends on the scalar inputs alone.
    pub fn compute_scalars(&self, scalars: &[f64], values: &mut [f64]) {
        self.scalars.iter().for_each(|&(id, input)| values[id] = scalars[input]);
        self.prologue.iter().for_each(|instruction| instruction.execute(values));
    }
}
