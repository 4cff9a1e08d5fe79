//! Follows the profile of each scalar away from the best maximum, until it has fallen decisively.
//!
//! This finds maxima beyond a shallow valley, and limits at a bound or at infinity that exceed every
//! local maximum.

use crate::fit::cost_model::MAX_SCANNED_SCALAR_COUNT;
use crate::fit::problem::Problem;
use crate::fit::result::{Proposals, SolverResult, TerminationReason};
use crate::fit::solvers::{ProfileTracer, SolverOptions, maximize_locally};
use crate::fit::tolerances::{MAX_SCAN_DECREASE, SAME_RIDGE_DIFFERENCE};

/// Steps in a log coordinate. Together they cover eight orders of magnitude.
const SCAN_STEPS: [f64; 9] = [0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0];
const SCAN_POINT_OPTIONS: SolverOptions =
    SolverOptions { max_iteration_count: 25, decrement_tolerance: 1e-3, ..SolverOptions::DEFAULT };

pub(super) fn scan_profiles(problem: &Problem, options: SolverOptions, proposals: &mut Proposals) {
    let (properties, best) = (problem.get_properties(), proposals.get_best().clone());
    if best.termination != TerminationReason::LocalMaximum {
        return;
    }
    let work_limit = problem.monitor.work.get() + problem.get_pass_cost().compute_search_budget();
    let scalars =
        properties.blocks.iter().filter(|block| block.indices.len() == 1).map(|block| block.indices.start);
    let is_scanned = |index: &usize| {
        !problem.is_held[*index]
            && !properties.linear_indices.contains(index)
            && !properties.outer_indices.contains(index)
    };
    for index in scalars.filter(is_scanned).take(MAX_SCANNED_SCALAR_COUNT) {
        let tracer = ProfileTracer::new(problem, &best.iterate, Some(index));
        for sign in [1.0, -1.0] {
            if problem.monitor.work.get() < work_limit
                && let Some(start) = find_second_rise(&tracer, &best, sign)
            {
                proposals.add_result(maximize_locally(problem, &start, options));
            }
        }
    }
}

/// The coordinates of the highest profile point that lies above an earlier one on this side.
fn find_second_rise(tracer: &ProfileTracer, origin: &SolverResult, sign: f64) -> Option<Vec<f64>> {
    let (mut previous, mut last) = (None::<Vec<f64>>, origin.iterate.coordinates.clone());
    let (mut min_value, mut best) = (origin.value, None::<(f64, Vec<f64>)>);
    for (step_index, step) in SCAN_STEPS.into_iter().enumerate() {
        // A well-determined parameter leaves its maximum in one step of six standard errors.
        let step = sign * step.min(6.0 * tracer.standard_error * (1 << step_index) as f64);
        let start = tracer.predict_next_point(previous.as_deref(), &last, step);
        let Some((coordinates, result)) = tracer.solve_profile_point(&start, SCAN_POINT_OPTIONS) else {
            break;
        };
        if result.value > best.as_ref().map_or(min_value + SAME_RIDGE_DIFFERENCE, |(value, _)| *value) {
            best = Some((result.value, coordinates.clone()));
        }
        min_value = min_value.min(result.value);
        if origin.value - result.value > MAX_SCAN_DECREASE {
            break;
        }
        previous = Some(std::mem::replace(&mut last, coordinates));
    }
    Some(best?.1)
}
