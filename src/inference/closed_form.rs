//! The derivation's formulas for the estimates, evaluated on the data.

use crate::algebra::Expr;
use crate::compile::CompiledObjective;
use crate::fit::ClosedForm;

pub(super) struct DerivedEstimates<'d, 'a> {
    objective: &'d CompiledObjective<'a>,
    /// The index of each solved scalar, with its formula.
    formulas: Vec<(usize, &'d Expr)>,
}

impl<'d, 'a> DerivedEstimates<'d, 'a> {
    pub fn new(objective: &'d CompiledObjective<'a>, closed_form: &'d [(Expr, Expr)]) -> Self {
        let find_index = |parameter: &Expr| {
            objective
                .layout
                .names
                .iter()
                .position(|name| parameter.name().is_some_and(|other| **other == **name))
        };
        let formulas = closed_form
            .iter()
            .filter_map(|(parameter, formula)| Some((find_index(parameter)?, formula)))
            .collect();
        DerivedEstimates { objective, formulas }
    }
}

impl ClosedForm for DerivedEstimates<'_, '_> {
    fn has_formula(&self, index: usize) -> bool {
        self.formulas.iter().any(|&(solved, _)| solved == index)
    }

    fn compute_estimates(&self, fixed_values: &[Option<f64>]) -> Option<Vec<f64>> {
        (0..fixed_values.len())
            .all(|index| fixed_values[index].is_some() || self.has_formula(index))
            .then_some(())?;
        let mut theta: Vec<f64> = fixed_values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        let mut pending = self.formulas.clone();
        pending.retain(|&(index, _)| fixed_values[index].is_none());
        while !pending.is_empty() {
            let names = &self.objective.layout.names;
            let is_ready = |(_, formula): &(usize, &Expr)| {
                pending.iter().all(|&(index, _)| !formula.contains_symbol(&names[index]))
            };
            let (index, formula) = pending.remove(pending.iter().position(is_ready)?);
            theta[index] = self.objective.evaluate_formula(formula, &theta).ok()?;
        }
        Some(theta)
    }
}
