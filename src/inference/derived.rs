//! A formula in the parameters, compiled for the delta method and for profiling.

use super::delta_method::{Uncertainty, compute_dot};
use super::reference::Domain;
use super::row_values::is_affine;
use crate::algebra::Expr;
use crate::compile::{Layout, RowFormula};
use crate::data::Frame;
use crate::fit::FitError;
use crate::model::Model;

pub(crate) struct DerivedQuantity<'a> {
    pub formula: Expr,
    pub domain: Domain,
    pub is_affine: bool,
    compiled: RowFormula<'a>,
}

impl<'a> DerivedQuantity<'a> {
    pub fn new(
        name: &str,
        formula: &Expr,
        model: &Model,
        frame: &Frame<'a>,
        layout: &Layout,
    ) -> Result<DerivedQuantity<'a>, FitError> {
        let is_averaged = formula.any_subterm(&|part| part.as_row_sum().is_some_and(Expr::has_parameter));
        if formula.varies_by_row() || is_averaged || !formula.free_indices().is_empty() {
            return Err(FitError::BadOption(format!(
                "`{name}` must be one number that depends on the parameters alone, but {formula} varies by row or by entry"
            )));
        }
        let range = model.facts.compute_range(formula);
        Ok(DerivedQuantity {
            formula: formula.inline_definitions(),
            domain: Domain { lower: range.lower.value, upper: range.upper.value },
            is_affine: is_affine(formula),
            compiled: RowFormula::compile_instances(model, frame, layout, formula)?.remove(0),
        })
    }

    /// `theta` has the declared parameters.
    pub fn compute_value(&self, theta: &[f64]) -> f64 {
        self.compiled.compute_values(theta)[0]
    }

    pub fn compute_gradient(&self, theta: &[f64]) -> Vec<(usize, f64)> {
        self.compiled.map_gradients(theta, <[_]>::to_vec).remove(0)
    }

    /// The value and the gradient in the basis of `uncertainty`, where `theta` has the `coordinates`.
    /// The terms of an affine formula do not cancel there.
    pub fn evaluate_in_basis(
        &self,
        uncertainty: &Uncertainty,
        theta: &[f64],
        coordinates: &[f64],
    ) -> (f64, Vec<(usize, f64)>) {
        let gradient = uncertainty.transform_gradient(&self.compute_gradient(theta));
        let value = match self.is_affine && !uncertainty.shears.is_empty() {
            true => self.compute_value(&vec![0.0; theta.len()]) + compute_dot(&gradient, coordinates),
            false => self.compute_value(theta),
        };
        (value, gradient)
    }
}
