//! From a model and a frame to a fit.

use std::rc::Rc;
use std::sync::Arc;

use super::closed_form::DerivedEstimates;
use super::estimates::create_fit;
use super::profile::Surface;
use super::result::{Evaluation, Fit};
use crate::algebra::Expr;
use crate::compile::{CompileError, CompiledModel, CompiledObjective};
use crate::data::Frame;
use crate::fit::{self, FitError, FitOptions, FitRequest, Method, Problem, SolverMonitor};
use crate::model::Model;
use crate::model::response::NormalLinear;
use crate::objective::{Objective, ParameterBlock};

/// The symbolic and compiled work that does not depend on the data. Any number of fits can reuse it.
pub struct Plan<'m> {
    model: &'m Model,
    /// `None` if the formulas depend on the number of classes.
    compiled: Option<Arc<CompiledModel>>,
    /// `None` if a closed form is so unlikely that it is derived only on request.
    closed_form: Option<Vec<(Expr, Expr)>>,
    is_concave: bool,
    /// Whether the derivation proves that, with no parameter fixed, any local maximum is global.
    is_estimate_global: bool,
    /// The structure of the model with no parameter fixed, if it is a Normal linear model.
    normal_linear: Option<NormalLinear>,
}

impl<'m> Plan<'m> {
    pub fn new(model: &'m Model) -> Result<Plan<'m>, FitError> {
        let compiled = match CompiledModel::new(model, None) {
            Err(CompileError::NeedsData) => None,
            compiled => Some(compiled?),
        };
        let derivation =
            compiled.as_ref().is_some_and(CompiledModel::may_have_closed_form).then(|| model.derive());
        Ok(Plan {
            model,
            compiled: compiled.map(Arc::new),
            is_concave: derivation.as_ref().is_some_and(|derivation| derivation.is_concave),
            is_estimate_global: derivation.as_ref().is_some_and(|derivation| derivation.is_estimate_global),
            closed_form: derivation.map(|derivation| derivation.closed_form),
            normal_linear: model.prove_normal_linear(&[]),
        })
    }

    /// Estimates the parameters.
    pub fn fit(&self, frame: &Frame, options: &FitOptions) -> Result<Fit, FitError> {
        let objective =
            self.bind_frame(frame, self.is_concave || (self.is_estimate_global && options.fix.is_empty()))?;
        let jobs = [
            (options.robust || frame.clusters.is_some(), "robust or clustered errors"),
            (!options.derived.is_empty(), "derived quantities"),
            (options.method == Method::Sgd, "the method `sgd`"),
            (objective.get_properties().has_kinks, "a likelihood or prior with kinks"),
        ];
        jobs.iter()
            .filter(|(is_requested, _)| *is_requested)
            .try_for_each(|(_, job)| objective.check_dense_matrix_size(job))?;
        let requested = (self.closed_form.is_none() && options.method == Method::ClosedForm)
            .then(|| self.model.derive().closed_form);
        let closed_form = DerivedEstimates::new(
            &objective,
            self.closed_form.as_deref().or(requested.as_deref()).unwrap_or_default(),
        );
        let declared_start = objective.compute_declared_start()?;
        let solution = fit::maximize_objective(FitRequest {
            objective: objective.clone(),
            declared_start,
            closed_form: &closed_form,
            options,
        })?;
        let find_fixed = |block: &ParameterBlock| {
            let values: Vec<f64> = solution.declared.fixed_values[block.indices.clone()]
                .iter()
                .copied()
                .collect::<Option<_>>()?;
            let is_scalar = objective.layout.names.get(block.indices.start) == Some(&block.name);
            Some((block.name.as_str().into(), is_scalar.then(|| values[0])))
        };
        let fixed: Vec<_> = objective.get_properties().blocks.iter().filter_map(find_fixed).collect();
        let normal_linear = if fixed.is_empty() {
            self.normal_linear.clone()
        } else {
            self.model.prove_normal_linear(&fixed)
        };
        create_fit(&objective, solution, normal_linear.as_ref(), options)
    }

    /// The log-likelihood and its derivatives where every parameter has the value given.
    pub fn evaluate_at(&self, frame: &Frame, at: &[(String, Vec<f64>)]) -> Result<Evaluation, FitError> {
        let objective = self.bind_frame(frame, false)?;
        objective.check_dense_matrix_size("printing the Hessian")?;
        let problem = Problem::new(objective.clone(), SolverMonitor::default());
        let given = fit::resolve_assignments(objective.get_properties(), at)?;
        fit::check_bounds(&problem, &given)?;
        let require_value = |(index, value): (usize, &Option<f64>)| {
            value.ok_or_else(|| FitError::MissingValue(problem.get_name(index).to_owned()))
        };
        let theta: Vec<f64> = given.iter().enumerate().map(require_value).collect::<Result<_, _>>()?;
        let expansion = fit::evaluate_accurately(&problem, &theta);
        if !expansion.value.is_finite() || !problem.satisfies_constraints(&theta) {
            return Err(FitError::Undefined(fit::describe_undefined_point(&problem, &theta)));
        }
        let log_prior = objective.compute_log_prior(&theta);
        Ok(Evaluation {
            names: objective.layout.names.clone(),
            loglik: expansion.value - log_prior,
            log_prior,
            gradient: expansion.gradient,
            hessian: expansion.hessian.to_rows(),
        })
    }

    /// The objective as a function, for plots.
    pub fn create_surface<'a>(&'a self, frame: &'a Frame<'a>) -> Result<Surface<'a>, FitError> {
        Ok(Surface::new(self.bind_frame(frame, self.is_concave)?))
    }

    fn bind_frame<'a>(
        &'a self,
        frame: &'a Frame<'a>,
        is_proved_unimodal: bool,
    ) -> Result<Rc<CompiledObjective<'a>>, CompileError> {
        CompiledObjective::new(self.model, self.compiled.clone(), frame, is_proved_unimodal).map(Rc::new)
    }
}
