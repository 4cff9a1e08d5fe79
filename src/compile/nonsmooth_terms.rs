//! Each row's kinks and constraints.

use std::borrow::Cow;

use super::CompileError;
use super::compiled_model::{NonsmoothFormula, NonsmoothKind};
use super::objective::CompiledObjective;
use super::rows::{RowSelection, Rows};
use crate::objective::{ConstraintText, NonsmoothTerms};

/// A kink or a constraint, bound to the rows of an objective. Points and gradients are in its basis.
pub(super) struct BoundEdge<'o, 'a> {
    objective: &'o CompiledObjective<'a>,
    edge: &'o NonsmoothFormula,
    argument: Rows<'a>,
    coefficient: Option<Rows<'a>>,
    /// Whether `argument` has the columns of the objective's basis, and so takes a point unchanged.
    is_rebased: bool,
}

impl<'o, 'a> BoundEdge<'o, 'a> {
    pub fn new(
        objective: &'o CompiledObjective<'a>,
        edge: &'o NonsmoothFormula,
    ) -> Result<Self, CompileError> {
        let source = objective.create_source();
        let (mut argument, is_rebased) = objective.rebase_rows(source.bind_inputs(&edge.argument.inputs)?);
        let mut coefficient = match &edge.kind {
            NonsmoothKind::Kink(coefficient) => Some(source.bind_inputs(&coefficient.inputs)?),
            NonsmoothKind::Constraint(_) => None,
        };
        if !edge.is_per_row && edge.argument.is_uniform() {
            argument.row_count = 1;
        }
        coefficient.iter_mut().for_each(|rows| rows.row_count = argument.row_count);
        if edge.is_per_row {
            (argument, coefficient) =
                (objective.gather_rows(argument), coefficient.map(|rows| objective.gather_rows(rows)));
        }
        Ok(BoundEdge { objective, edge, argument, coefficient, is_rebased })
    }

    fn convert_point<'p>(&self, point: &'p [f64]) -> Cow<'p, [f64]> {
        if self.is_rebased { Cow::Borrowed(point) } else { self.objective.basis.to_declared(point) }
    }
}

impl NonsmoothTerms for BoundEdge<'_, '_> {
    fn get_constraint(&self) -> Option<ConstraintText> {
        let NonsmoothKind::Constraint(index) = self.edge.kind else { return None };
        let constraint = &self.objective.model.constraints[index];
        Some(ConstraintText {
            lower: constraint.low.to_string(),
            upper: constraint.high.to_string(),
            is_strict: constraint.open,
        })
    }

    fn is_per_data_row(&self) -> bool {
        self.edge.is_per_row
    }

    fn compute_arguments(&self, point: &[f64]) -> Vec<f64> {
        let mut arguments = self.argument.compute_values(&self.edge.argument, &self.convert_point(point));
        if let Some(weights) = self.objective.frame.weights.as_ref().filter(|_| self.edge.is_per_row) {
            let rows = arguments.iter_mut().zip(self.objective.list_frame_rows());
            rows.filter(|&(_, row)| weights[row] == 0.0).for_each(|(argument, _)| *argument = f64::INFINITY);
        }
        arguments
    }

    fn compute_gradients(&self, point: &[f64], rows: &[usize]) -> Vec<Vec<(usize, f64)>> {
        let selected = self.argument.select_rows(&RowSelection::Rows(rows.to_vec()));
        let chunks = selected.fold_gradients(
            &self.edge.argument,
            &self.convert_point(point),
            0,
            Vec::new,
            |gradients, _, _, gradient| gradients.push(gradient.to_vec()),
        );
        let mut gradients = chunks.concat();
        if !self.is_rebased {
            gradients.iter_mut().for_each(|gradient| self.objective.basis.pull_back_sparse(gradient));
        }
        gradients
    }

    fn compute_kink_coefficients(&self, point: &[f64], rows: &[usize]) -> Option<Vec<f64>> {
        let NonsmoothKind::Kink(formula) = &self.edge.kind else { return None };
        let selected = self.coefficient.as_ref()?.select_rows(&RowSelection::Rows(rows.to_vec()));
        let row_weight = if self.edge.is_per_row { self.objective.data.row_weight } else { 1.0 };
        Some(
            selected
                .compute_values(formula, &self.objective.basis.to_declared(point))
                .into_iter()
                .map(|value| row_weight * value)
                .collect(),
        )
    }

    fn locate_row(&self, row: usize) -> Option<String> {
        self.edge.is_per_row.then(|| {
            self.objective.frame.lines.describe_row(self.objective.list_frame_rows()[row]).to_string()
        })
    }
}
