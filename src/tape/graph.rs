//! The computation as a hash-consed graph. A node's id is greater than those of its operands.

use crate::algebra::Map;
use crate::math::{Extended, Func, Kernel};

pub type NodeId = usize;

/// Also the placeholder for each argument that a kernel does not take.
pub const ZERO: NodeId = 0;
pub const ONE: NodeId = 1;
pub const ROW_COUNT: NodeId = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an [`Extended`] constant.
    Constant([u64; 3]),
    Scalar(usize),
    Column(usize),
    /// The number of rows summed.
    RowCount,
    Apply(Kernel, [NodeId; 3]),
    Linear(Linear),
    /// The sum over rows of the first node, or of its product with the second.
    Sum(NodeId, Option<NodeId>),
    /// The sum over rows of log(x), or of log(1 + x).
    LogSum {
        argument: NodeId,
        is_log1p: bool,
    },
}

/// `scale · a · b + other_scale · other + offset`: all the addition and multiplication of rows.
/// The scales and the offset are the same in every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Linear {
    pub scale: NodeId,
    pub a: NodeId,
    pub b: Option<NodeId>,
    pub other_scale: NodeId,
    pub other: Option<NodeId>,
    pub offset: NodeId,
}

impl Linear {
    pub fn from_factors(a: NodeId, b: Option<NodeId>) -> Linear {
        Linear { scale: ONE, a, b, other_scale: ZERO, other: None, offset: ZERO }
    }
}

/// When a node is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Once per pass, before any row.
    Prologue,
    Row,
    /// From the sums over rows.
    Epilogue,
}

impl Node {
    pub fn list_operands(self) -> impl Iterator<Item = NodeId> {
        let slots = match self {
            Node::Apply(_, [a, b, c]) => [Some(a), Some(b), Some(c), None, None, None],
            Node::Linear(Linear { scale, a, b, other_scale, other, offset }) => {
                [Some(a), b, other, Some(scale), Some(other_scale), Some(offset)]
            }
            Node::Sum(a, b) => [Some(a), b, None, None, None, None],
            Node::LogSum { argument, .. } => [Some(argument), None, None, None, None, None],
            _ => [None; 6],
        };
        slots.into_iter().flatten()
    }
}

/// Whether the last bit of an argument can change the result by a whole unit.
pub fn is_discontinuous(kernel: Kernel) -> bool {
    matches!(kernel, Kernel::Call(func) if func.is_test() || matches!(func, Func::Floor | Func::Sign))
}

/// The value in extended precision. A discontinuous kernel receives arguments rounded to 53 bits,
/// so that floor(log(8)/log(2)) is 3 and a parameter 0.1 satisfies the bound 1/10, as in `f64`.
#[inline]
pub fn evaluate_kernel(kernel: Kernel, args: [Extended; 3]) -> Extended {
    kernel.evaluate_extended(if is_discontinuous(kernel) {
        args.map(Extended::round_significand)
    } else {
        args
    })
}

pub struct Graph(Map<Node, Stage>);

impl Graph {
    pub fn new() -> Graph {
        let mut graph = Graph(Map::with_capacity_and_hasher(64, Default::default()));
        graph.insert_constant(Extended::ZERO);
        graph.insert_constant(Extended::ONE);
        graph.insert_node(Node::RowCount);
        graph
    }

    pub fn count_nodes(&self) -> usize {
        self.0.len()
    }

    pub fn get_node(&self, id: NodeId) -> Node {
        *self.0.get_index(id).expect("ids come from `insert_node`").0
    }

    pub fn get_stage(&self, id: NodeId) -> Stage {
        self.0[id]
    }

    pub fn contains_node(&self, node: Node) -> bool {
        self.0.contains_key(&node)
    }

    pub fn insert_node(&mut self, node: Node) -> NodeId {
        let stage = match node {
            Node::Column(_) => Stage::Row,
            Node::RowCount | Node::Sum(..) | Node::LogSum { .. } => Stage::Epilogue,
            _ => node.list_operands().map(|id| self.get_stage(id)).max().unwrap_or(Stage::Prologue),
        };
        self.0.insert_full(node, stage).0
    }

    pub fn insert_constant(&mut self, value: Extended) -> NodeId {
        self.insert_node(Node::Constant(value.to_bits()))
    }

    pub fn as_constant(&self, id: NodeId) -> Option<Extended> {
        match self.get_node(id) {
            Node::Constant(bits) => Some(Extended::from_bits(bits)),
            _ => None,
        }
    }

    pub fn apply_kernel(&mut self, kernel: Kernel, operands: &[NodeId]) -> NodeId {
        let args = std::array::from_fn(|i| operands.get(i).copied().unwrap_or(ZERO));
        match args.map(|id| self.as_constant(id)) {
            [Some(a), Some(b), Some(c)] => self.insert_constant(evaluate_kernel(kernel, [a, b, c])),
            _ => self.insert_node(Node::Apply(kernel, args)),
        }
    }

    /// The sum of two nodes that do not vary by row.
    pub fn add_nodes(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (a.min(b), a.max(b)) {
            (ZERO, other) => other,
            (a, b) => self.apply_kernel(Kernel::Add, &[a, b]),
        }
    }

    /// The product of two nodes that both vary by row, or of which neither does.
    pub fn multiply_nodes(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (a.min(b), a.max(b)) {
            (ZERO, _) => ZERO,
            (ONE, other) => other,
            (a, b) if self.get_stage(a) == Stage::Row => {
                self.insert_node(Node::Linear(Linear::from_factors(a, Some(b))))
            }
            (a, b) => self.apply_kernel(Kernel::Times, &[a, b]),
        }
    }

    /// A node that varies by row, as a product of two nodes if it is one.
    pub fn as_product(&self, id: NodeId) -> Linear {
        match self.get_node(id) {
            Node::Linear(linear) if linear == Linear::from_factors(linear.a, linear.b) => linear,
            _ => Linear::from_factors(id, None),
        }
    }
}
