//! The index of each parameter entry in the flat parameter vector.

use std::ops::Range;

use crate::algebra::{Expr, Name};
use crate::data::{Frame, Variable};
use crate::model::Model;

/// The parameters in the order declared: a vector entry by entry, a matrix class by class.
#[derive(Clone)]
pub struct Layout {
    /// The reported name of every entry.
    pub names: Vec<String>,
    /// One for each declared parameter.
    pub declared: Vec<DeclaredParameter>,
    axes: Vec<Axis>,
}

/// The entries of one declared parameter.
#[derive(Clone)]
pub struct DeclaredParameter {
    pub name: Name,
    pub entries: Range<usize>,
    axes: Vec<usize>,
}

#[derive(Clone)]
struct Axis {
    name: Name,
    labels: Vec<String>,
    /// The number of leading entries without a parameter: 1 for a class axis, otherwise 0.
    baseline: usize,
}

impl Layout {
    pub fn new(model: &Model, frame: &Frame) -> Layout {
        let axis = |name: &Name, variable: &Variable| {
            let (labels, baseline) = match variable {
                Variable::Scalar(_) => return None,
                Variable::Design(design) => (design.labels.clone(), 0),
                Variable::Class(class) => {
                    ((0..class.levels.len()).map(|k| class.format_entry_label(k)).collect(), 1)
                }
            };
            Some(Axis { name: name.clone(), labels, baseline })
        };
        let variables = model.data.iter().zip(&frame.variables);
        let axes: Vec<Axis> = variables.filter_map(|(data, values)| axis(&data.name, values)).collect();
        let mut names = vec![];
        let mut declared = vec![];
        for parameter in &model.parameters {
            let axis_indices = parameter.symbol.as_symbol().map_or(&[][..], |symbol| &symbol.axes);
            let axis_indices: Vec<usize> =
                axis_indices.iter().filter_map(|name| axes.iter().position(|a| a.name == *name)).collect();
            let labels = |k: usize| &axes[axis_indices[k]].labels[axes[axis_indices[k]].baseline..];
            let (name, first) = (&parameter.name, names.len());
            match axis_indices.len() {
                0 => names.push(name.to_string()),
                1 => names.extend(labels(0).iter().map(|label| format!("{name}[{label}]"))),
                _ => {
                    for class in labels(0) {
                        names.extend(labels(1).iter().map(|label| format!("{name}[{class}, {label}]")));
                    }
                }
            }
            declared.push(DeclaredParameter {
                name: name.clone(),
                entries: first..names.len(),
                axes: axis_indices,
            });
        }
        Layout { names, declared, axes }
    }

    /// The length of the flat parameter vector.
    pub fn count_entries(&self) -> usize {
        self.names.len()
    }

    /// The number of entries along an axis, with its baseline.
    pub(super) fn get_axis_length(&self, name: &str) -> Option<usize> {
        self.axes.iter().find(|axis| *axis.name == *name).map(|axis| axis.labels.len())
    }

    /// The index range of a parameter `symbol` whose leading subscripts are integers. The
    /// range is empty at a baseline class, whose entries are all 0.
    pub(super) fn find_entries(&self, symbol: &Expr) -> Option<Range<usize>> {
        let declared = self.declared.iter().find(|d| Some(&d.name) == symbol.name())?;
        let mut range = declared.entries.clone();
        for (index, &axis) in symbol.args().iter().zip(&declared.axes) {
            let axis = &self.axes[axis];
            let index = usize::try_from(index.as_integer()?).ok().filter(|&i| i < axis.labels.len())?;
            let Some(offset) = index.checked_sub(axis.baseline) else { return Some(0..0) };
            let width = range.len() / (axis.labels.len() - axis.baseline);
            range = range.start + offset * width..range.start + (offset + 1) * width;
        }
        Some(range)
    }
}
