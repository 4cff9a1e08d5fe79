//! Decomposes sums over rows so that the per-row work is minimal.
//!
//! A sum of terms becomes the terms' sums, with their common factors applied once at the end. A
//! product is summed without being stored, and logarithms are summed as running products.

use super::graph::{Graph, Node, NodeId, ROW_COUNT, Stage, ZERO};
use crate::math::{Func, Kernel};

/// The node for the sum over rows of each of `summands`, given that `rows` are also outputs.
pub fn build_sums(graph: &mut Graph, rows: &[NodeId], summands: &[NodeId]) -> Vec<NodeId> {
    // Whether a node's value is stored for each row, and whether its sum is needed.
    let (mut is_stored, mut is_summed) = (vec![false; graph.count_nodes()], vec![false; graph.count_nodes()]);
    rows.iter().for_each(|&id| is_stored[id] = true);
    summands.iter().for_each(|&id| is_summed[id] = true);
    for id in (0..graph.count_nodes()).rev() {
        let node = graph.get_node(id);
        if is_summed[id] && !is_stored[id] {
            match node {
                Node::Linear(linear) if !is_centered_column(graph, node) => {
                    match linear.b {
                        Some(b) => (is_stored[linear.a], is_stored[b]) = (true, true),
                        None => is_summed[linear.a] = true,
                    }
                    linear.other.into_iter().for_each(|other| is_summed[other] = true);
                }
                Node::Apply(Kernel::Call(Func::Log | Func::Log1p), [argument, ..]) => {
                    is_stored[argument] = true
                }
                _ => is_stored[id] = true,
            }
        }
        if is_stored[id] {
            node.list_operands().for_each(|operand| is_stored[operand] = true);
        }
    }

    let mut total = vec![ZERO; graph.count_nodes()];
    for id in (0..total.len()).filter(|&id| is_summed[id]) {
        total[id] = match graph.get_node(id) {
            _ if graph.get_stage(id) == Stage::Prologue => graph.multiply_nodes(id, ROW_COUNT),
            Node::Linear(linear) if !is_stored[id] => {
                let first = match linear.b {
                    Some(b) => graph.insert_node(Node::Sum(linear.a, Some(b))),
                    None => total[linear.a],
                };
                let second = linear.other.map_or(ZERO, |other| total[other]);
                let terms = [(linear.scale, first), (linear.other_scale, second), (linear.offset, ROW_COUNT)];
                terms.into_iter().fold(ZERO, |sum, (scale, total)| {
                    let term = graph.multiply_nodes(scale, total);
                    graph.add_nodes(sum, term)
                })
            }
            Node::Apply(Kernel::Call(func), [argument, ..]) if !is_stored[id] => {
                graph.insert_node(Node::LogSum { argument, is_log1p: func == Func::Log1p })
            }
            _ => graph.insert_node(Node::Sum(id, None)),
        };
    }
    summands.iter().map(|&id| total[id]).collect()
}

/// Whether `node` has the form x − μ in columns alone. Where x is far from 0, Σx − nμ would suffer
/// cancellation that the per-row differences avoid.
fn is_centered_column(graph: &Graph, node: Node) -> bool {
    let is_column = |id: NodeId| matches!(graph.get_node(id), Node::Column(_));
    matches!(node, Node::Linear(linear) if linear.b.is_none()
        && is_column(linear.a)
        && linear.other.map_or(linear.offset != ZERO, is_column))
}
