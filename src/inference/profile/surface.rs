//! The objective as a function of the declared parameters, for plots.

use std::rc::Rc;

use super::path::{ProfilePath, ProfileTarget};
use crate::compile::CompiledObjective;
use crate::fit::{self, Problem, SolverMonitor};
use crate::inference::result::Fit;

/// `loglik + log_prior` as a function of the parameters, in the order of [`Fit::parameters`].
pub struct Surface<'a> {
    problem: Problem<'a>,
    objective: Rc<CompiledObjective<'a>>,
}

impl<'a> Surface<'a> {
    pub(crate) fn new(objective: Rc<CompiledObjective<'a>>) -> Surface<'a> {
        Surface { problem: Problem::new(objective.clone(), SolverMonitor::default()), objective }
    }

    /// It is −∞ outside the domain.
    pub fn compute_value(&self, theta: &[f64]) -> f64 {
        let given: Vec<Option<f64>> = theta.iter().copied().map(Some).collect();
        let is_feasible = theta.len() == self.problem.get_dimension()
            && fit::check_bounds(&self.problem, &given).is_ok()
            && self.problem.satisfies_constraints(theta);
        let value = is_feasible.then(|| self.problem.compute_value_at_point(theta));
        value.filter(|value| !value.is_nan()).unwrap_or(f64::NEG_INFINITY)
    }

    pub fn compute_log_prior(&self, theta: &[f64]) -> f64 {
        self.objective.compute_log_prior(theta)
    }

    /// The maximum over the other free parameters, at each of `values` of the parameter at `index`.
    pub fn compute_profile(&self, fit: &Fit, index: usize, values: &[f64]) -> Vec<f64> {
        let mut problem = self.problem.clone();
        for (fixed_index, parameter) in
            fit.parameters.iter().enumerate().filter(|(_, parameter)| parameter.fixed)
        {
            problem.fix_parameter(fixed_index, parameter.estimate);
        }
        let (theta, covariances) =
            (fit.list_estimates(), fit.covariance.as_ref().map(|rows| rows[index].clone()));
        let mut path = ProfilePath::new(
            &problem,
            &ProfileTarget::Parameter(index),
            &theta,
            fit.loglik + fit.log_prior,
            covariances,
        );
        // Each maximization starts from its neighbour on the side of the estimate.
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| (values[a] - theta[index]).abs().total_cmp(&(values[b] - theta[index]).abs()));
        let mut objectives = vec![0.0; values.len()];
        for position in order {
            let point = path.maximize_at(values[position]);
            objectives[position] = point.objective;
            path.points.extend(point.objective.is_finite().then_some(point));
        }
        objectives
    }
}
