//! Moves each periodic parameter into the period that is centered on 0.

use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult};
use crate::fit::solvers::{SolverOptions, continue_from_result};

pub(super) fn reduce_to_principal_period(problem: &Problem, proposals: &mut Proposals) {
    let (basis, periods) = (problem.objective.get_basis(), &problem.get_properties().periods);
    for result in
        proposals.results.iter_mut().filter(|result| !periods.is_empty() && result.is_local_maximum())
    {
        let mut theta = basis.to_declared(&result.point).into_owned();
        let mut is_shifted = false;
        for &(index, period) in periods.iter().filter(|&&(index, _)| !problem.is_held[index]) {
            let shift = period * (theta[index] / period - 0.5).ceil();
            (theta[index], is_shifted) = (theta[index] - shift, is_shifted || shift != 0.0);
        }
        if is_shifted {
            // A distant period resolves the parameter coarsely, so the maximum is located again.
            let shifted = SolverResult { point: basis.to_point(&theta), ..result.clone() };
            *result = continue_from_result(problem, &shifted, SolverOptions::WARM);
        }
    }
}
