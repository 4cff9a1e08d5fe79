//! An L-BFGS warm start for a unimodal objective with a kink in each of many rows.
//!
//! On a coarse scale such a sum is smooth, and its curvature is the density of the kinks. Gradients
//! then lead so close to the maximum that one quadratic program holds all the remaining kinks.

use super::super::lbfgs::{WarmStart, run_warm_start};
use super::subproblem::SubproblemBuilder;
use crate::fit::problem::Problem;
use crate::fit::result::SolverResult;

/// A step whose decrement is this fraction of the cost of the working set's kinks crosses few of them.
const TARGET_COST_FRACTION: f64 = 0.003;
/// The cost of selecting a working set, in gradients.
const WORKING_SET_COST: f64 = 4.0;

/// A result near the maximum, unless the method does not apply or gives no increase.
pub(super) fn run_nonsmooth_warm_start(
    problem: &Problem,
    builder: &SubproblemBuilder,
    point: &[f64],
) -> Option<SolverResult> {
    let row_count = problem.objective.get_pass_size().row_count;
    let has_many_kinks = builder.selectors.iter().all(|selector| selector.omits_most_rows(row_count));
    let start = (has_many_kinks && problem.select_strategy().is_unimodal_nonsmooth)
        .then(|| problem.compute_coordinates(point))?;
    let create_preconditioner = |coordinates: &[f64]| {
        let transformed = problem.transform_coordinates(coordinates)?;
        let program = builder
            .build_subproblem(&transformed.point)
            .filter(|subproblem| !subproblem.program.is_singular)?
            .program;
        let mut curvature = builder.compute_total_curvature(&program);
        transformed.pull_back(&mut curvature);
        Some((curvature.factorize_shifted(|index| f64::from(problem.is_held[index]))?, program.terms))
    };
    let (preconditioner, terms) = create_preconditioner(&start)?;
    let kink_cost: f64 =
        terms.iter().filter(|term| term.is_kink()).map(|kink| kink.max_multiplier * kink.offset.abs()).sum();
    let settings = WarmStart {
        preconditioner: &preconditioner,
        contraction: 1.0,
        compute_target: &|_, _| TARGET_COST_FRACTION * kink_cost,
        renew_preconditioner: &|coordinates| Some(create_preconditioner(coordinates)?.0),
        renewal_cost: WORKING_SET_COST,
    };
    let result = run_warm_start(problem, &start, settings)?;
    let (before, after) =
        (problem.compute_value(&start), problem.compute_value(&problem.compute_coordinates(&result.point)));
    (after - before > 1e-10 * before.abs()).then_some(result)
}
