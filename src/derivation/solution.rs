//! A closed form for one parameter, with what is proved about it and the conditions of that proof.

use super::Line;
use super::sign::infer_range;

use super::context::DerivationContext;
use crate::algebra::Expr;
use crate::math::Func;

/// How a closed form is related to the maximum, from the weakest statement to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Optimality {
    /// It holds only at a maximum where no bound or constraint is active.
    Interior,
    /// It holds at any maximum, but a maximum is not proved to exist.
    Necessary,
    /// It maximises the objective over the domain, for any values of the parameters that are solved later.
    Global,
}

#[derive(Clone)]
pub struct Solution {
    pub variable: Expr,
    pub value: Expr,
    pub lines: Vec<Line>,
    pub optimality: Optimality,
    /// Comparisons in the data and the estimates, which `optimality` assumes.
    pub conditions: Vec<Expr>,
    /// Whether it comes from a score equation, rather than from an endpoint of the support or a kink.
    pub is_stationary: bool,
    /// Whether `value` is clamped to a bound of the parameter.
    pub is_clamped: bool,
    /// False where an interval of values may be equally good, as for a median.
    pub is_unique: bool,
}

impl Solution {
    pub fn is_global(&self) -> bool {
        self.optimality == Optimality::Global
    }
}

/// What is proved about `Derivation::closed_form`. Where `conditions` hold, any maximum satisfies each
/// formula, up to ties if `is_unique` is false.
#[derive(Clone, Debug, Default)]
pub struct ClosedFormProof {
    /// Comparisons in which a parameter stands for its estimate. One that varies by row holds in every row.
    pub conditions: Vec<Expr>,
    /// Whether the formulas cover every parameter and are proved to give the global maximum.
    pub is_global: bool,
    pub is_unique: bool,
}

impl DerivationContext<'_> {
    /// Adds a condition for each bound and constraint that `solution` is not proved to satisfy, and weakens its
    /// optimality if one of them can be active. `respects_bounds` marks the bounds that are already proved.
    pub fn require_feasibility(&self, mut solution: Solution, respects_bounds: [bool; 2]) -> Solution {
        let variable = &solution.variable;
        let Some(parameter) = self.find_parameter(variable) else { return solution };
        let attainable_bounds = self.find_attainable_bounds(variable);
        for (side, bound) in [&parameter.lower, &parameter.upper].into_iter().enumerate() {
            let Some(bound) = bound.as_ref().filter(|bound| !bound.value.has_parameter()) else { continue };
            let slack =
                if side == 0 { &solution.value - &bound.value } else { &bound.value - &solution.value };
            let mut assumptions = self.assumptions.clone();
            solution.conditions.iter().for_each(|condition| assumptions.assume_condition(condition));
            let range = infer_range(&slack, &assumptions);
            let is_in_closure = respects_bounds[side] || range.is_nonnegative();
            if range.is_positive() || is_in_closure && !bound.open {
                continue;
            }
            if !is_in_closure && attainable_bounds[side].is_some() {
                solution.optimality = Optimality::Interior;
            }
            let func = if bound.open { Func::Less } else { Func::LessEqual };
            let condition = if side == 0 {
                bound.value.apply_binary(func, variable)
            } else {
                variable.apply_binary(func, &bound.value)
            };
            solution.conditions.push(condition);
        }
        for constraint in self.list_joint_constraints(variable) {
            if !self.is_barrier(&constraint) {
                solution.optimality = Optimality::Interior;
            }
            solution.conditions.push(constraint.to_comparison());
        }
        solution
    }
}

/// Returns the solutions that hold at any maximum, each after those that it refers to.
pub fn list_closed_forms(solutions: &[Solution]) -> Vec<&Solution> {
    let mut pending: Vec<&Solution> =
        solutions.iter().filter(|solution| solution.optimality > Optimality::Interior).collect();
    let mut ordered = Vec::new();
    while let Some(index) = pending
        .iter()
        .position(|solution| !pending.iter().any(|other| solution.value.depends_on(&other.variable)))
    {
        ordered.push(pending.remove(index));
    }
    ordered
}

/// Returns the distinct conditions of `solutions`.
pub fn collect_conditions<'a>(solutions: impl IntoIterator<Item = &'a Solution>) -> Vec<Expr> {
    let conditions = solutions.into_iter().flat_map(|solution| solution.conditions.iter().cloned());
    conditions.collect::<crate::algebra::Set<Expr>>().into_iter().collect()
}
