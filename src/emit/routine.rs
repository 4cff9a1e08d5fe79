//! An emitted function as a list of steps, independent of the target language.

use super::indices::generate_name;
use crate::algebra::{Expr, Name, Role};

#[derive(Clone, Copy, PartialEq)]
pub enum RoutineKind {
    /// The model's `n`, where rows have weights.
    TotalWeight,
    Loglik,
    LogPrior,
    Gradient,
    Hessian,
}

impl RoutineKind {
    pub fn get_name(self) -> &'static str {
        match self {
            RoutineKind::TotalWeight => "compute_total_weight",
            RoutineKind::Loglik => "loglik",
            RoutineKind::LogPrior => "log_prior",
            RoutineKind::Gradient => "gradient",
            RoutineKind::Hessian => "hessian",
        }
    }

    pub fn returns_scalar(self) -> bool {
        !matches!(self, RoutineKind::Gradient | RoutineKind::Hessian)
    }
}

/// The symbol that replaces the model's `n`: the row count, or the total weight.
pub fn create_sample_size_symbol() -> Expr {
    Expr::new_scalar(generate_name("sample_size", ""), Role::Constant)
}

/// The entries of a parameter to which a derivative is added.
#[derive(Clone)]
pub struct Slot {
    pub parameter_index: usize,
    /// One for each axis of the parameter.
    pub indices: Vec<Name>,
    /// The entry of a data vector that multiplies the derivative. It has the last of the indices.
    pub design_entry: Option<Expr>,
}

pub enum Step {
    /// Sets every entry of an array, or a scalar. A reduction over entries is always an entire `value`.
    Assign { entry: Expr, value: Expr },
    /// Returns −∞ if this condition holds for any row or entry.
    CheckDomain(Expr),
    /// Adds to the result: with no slots a scalar, with one a gradient, and with two a Hessian.
    Accumulate { value: Expr, slots: Vec<Slot>, sums_over_rows: bool },
}

impl Step {
    pub fn get_expression(&self) -> &Expr {
        match self {
            Step::Assign { value, .. } | Step::CheckDomain(value) | Step::Accumulate { value, .. } => value,
        }
    }

    pub fn is_per_row(&self) -> bool {
        self.get_expression().varies_by_row() || matches!(self, Step::Accumulate { sums_over_rows: true, .. })
    }
}

pub struct Routine {
    pub kind: RoutineKind,
    /// In dependency order.
    pub steps: Vec<Step>,
}

impl Routine {
    /// Whether a step reads `symbol`, or any entry of it.
    pub fn reads_symbol(&self, symbol: &Expr) -> bool {
        self.steps.iter().any(|step| {
            let slots = if let Step::Accumulate { slots, .. } = step { &slots[..] } else { &[] };
            let design_entries = slots.iter().filter_map(|slot| slot.design_entry.as_ref());
            design_entries.chain([step.get_expression()]).any(|expression| expression.depends_on(symbol))
        })
    }
}
