//! Runs the requested method, and has its proposals verified.

use super::cost_model::{LBFGS_HISTORY_LENGTH, MAX_EXTENDED_PRECISION_WORK};
use super::initialization::{StartGenerator, compute_default_start, compute_finite_coordinates};
use super::messages::{describe_change_point, describe_verification, list_search_notes};
use super::options::{FitError, FitOptions, Method, Status};
use super::problem::{Problem, SolverMonitor};
use super::request::{check_bounds, resolve_assignments};
use super::result::{Proposals, SolverResult, TerminationReason};
use super::search::{self, ChangePointNote};
use super::solvers::{self, SolverOptions};
use super::tolerances::{DISTINCT_VALUE_DIFFERENCE, MAX_GRADIENT_METHOD_DISTANCE, MAX_STOCHASTIC_DISTANCE};
use super::verification::{Diagnosis, Verification, verify_first_order_result, verify_proposals};
use crate::objective::{Precision, SharedObjective};

/// The default number of epochs with a fixed learning rate, and with an adaptive one.
const FIXED_RATE_EPOCH_COUNT: usize = 1_000;
const ADAPTIVE_EPOCH_COUNT: usize = 5_000;

pub(crate) struct FitRequest<'r, 'a> {
    pub objective: SharedObjective<'a>,
    /// The starting values that the model declares. `options.start` overrides them.
    pub declared_start: Vec<Option<f64>>,
    pub closed_form: &'r dyn ClosedForm,
    pub options: &'r FitOptions,
}

/// Formulas for the estimates.
pub(crate) trait ClosedForm {
    /// Whether the parameter at `index` has a formula.
    fn has_formula(&self, index: usize) -> bool;

    /// The estimates, given the `fixed_values`. `None` unless every other parameter has a formula.
    fn compute_estimates(&self, fixed_values: &[Option<f64>]) -> Option<Vec<f64>>;
}

/// The end of a fit.
pub(crate) struct Solution<'a> {
    /// In the declared parameters, with the fixed ones, and in the precision that the result needed.
    pub declared: Problem<'a>,
    /// In the basis that `result` is in.
    pub objective: SharedObjective<'a>,
    pub result: SolverResult,
    pub status: Status,
    pub method: Method,
    pub message: Option<String>,
    pub notes: Vec<String>,
    pub is_global_maximum_proved: bool,
    pub start_count: usize,
    /// The declared parameters and the value at each of the search's other stationary results.
    pub other_maxima: Vec<(Vec<f64>, f64)>,
}

/// A verification, and the problem that it was made on.
struct Outcome<'a> {
    problem: Problem<'a>,
    verification: Verification,
    change_point_notes: Vec<ChangePointNote>,
    other_maxima: Vec<(Vec<f64>, f64)>,
}

pub(crate) fn maximize_objective<'a>(request: FitRequest<'_, 'a>) -> Result<Solution<'a>, FitError> {
    let FitRequest { objective, declared_start, closed_form, options } = request;
    check_options(options)?;
    let fixed_values = resolve_assignments(objective.get_properties(), &options.fix)?;
    let assigned = resolve_assignments(objective.get_properties(), &options.start)?;
    let given: Vec<Option<f64>> =
        assigned.into_iter().zip(declared_start).map(|(assigned, declared)| assigned.or(declared)).collect();
    let monitor = SolverMonitor {
        records_trace: options.trace,
        observer: options.observer.clone(),
        cancellation: options.cancellation.clone(),
        disables_shortcuts: !options.shortcuts,
        ..SolverMonitor::default()
    };
    let mut declared = Problem::new(objective, monitor);
    check_bounds(&declared, &fixed_values)?;
    check_bounds(&declared, &given)?;
    for (index, value) in fixed_values.into_iter().enumerate() {
        value.into_iter().for_each(|value| declared.fix_parameter(index, value));
    }
    let (outcome, method) = match options.method {
        Method::Lbfgs | Method::Gd | Method::Sgd => {
            (run_first_order_method(&declared, &given, options)?, options.method)
        }
        _ => run_second_order_method(&declared, &given, closed_form, options)?,
    };
    declared.monitor.check_failure()?;
    let Outcome { problem, verification, change_point_notes, other_maxima } = outcome;
    let (status, is_unimodal) = (verification.get_status(), problem.get_properties().is_unimodal);
    let mut notes = list_search_notes(&verification);
    notes.extend(change_point_notes.iter().map(|note| describe_change_point(&problem, note)));
    let is_extended = problem.objective.get_pass_size().precision == Precision::Extended;
    Ok(Solution {
        declared: is_extended.then(|| declared.with_extended_precision()).flatten().unwrap_or(declared),
        message: describe_verification(&problem, &verification, options),
        objective: problem.objective,
        result: verification.result,
        status,
        method,
        notes,
        is_global_maximum_proved: is_unimodal && status.is_success(),
        start_count: verification.start_count,
        other_maxima,
    })
}

/// The maximum near the declared parameters `theta`, and its value: one point of a profile. The value is
/// −∞ if nothing nearby is feasible, and +∞ if the objective is unbounded.
pub(crate) fn maximize_from_point(problem: &Problem, theta: &[f64]) -> (Vec<f64>, f64) {
    const ITERATION_LIMIT: usize = 100;
    let basis = problem.objective.get_basis();
    let point = basis.to_point(theta);
    let given: Vec<Option<f64>> = point.iter().copied().map(Some).collect();
    let (start, options) = (
        compute_finite_coordinates(problem, &point),
        SolverOptions::WARM.with_iteration_limit(ITERATION_LIMIT),
    );
    let mut result = solvers::maximize_locally(problem, &start, options);
    if result.termination == TerminationReason::UndefinedStart {
        result = solvers::maximize_locally(
            problem,
            &StartGenerator::new(problem, &given).repair_start(start),
            options,
        );
    }
    (
        basis.to_declared(&result.point).into_owned(),
        if result.is_unbounded() { f64::INFINITY } else { result.value },
    )
}

fn check_options(options: &FitOptions) -> Result<(), FitError> {
    let has_epochs = matches!(options.method, Method::Gd | Method::Sgd);
    let message = match options.learning_rate {
        _ if !(options.level > 0.0 && options.level < 1.0) => {
            format!("the level must be between 0 and 1, such as 0.95, not {}", options.level)
        }
        Some(rate) if !(rate > 0.0 && rate.is_finite()) => {
            format!("the learning rate must be a positive number, not {rate}")
        }
        Some(_) if !has_epochs => {
            format!("a learning rate is for the methods `gd` and `sgd`, not `{}`", options.method)
        }
        _ if options.epochs.is_some() && !has_epochs => {
            format!("epochs are for the methods `gd` and `sgd`, not `{}`", options.method)
        }
        _ => return Ok(()),
    };
    Err(FitError::BadOption(message))
}

/// The closed form, Newton's method or the active-set method, with the one that gave the result.
fn run_second_order_method<'a>(
    declared: &Problem<'a>,
    given: &[Option<f64>],
    closed_form: &dyn ClosedForm,
    options: &FitOptions,
) -> Result<(Outcome<'a>, Method), FitError> {
    let unsolved = list_unsolved_blocks(declared, closed_form);
    if options.method == Method::ClosedForm && !unsolved.is_empty() {
        return Err(FitError::NoClosedForm(unsolved.join(", ")));
    }
    let uses_closed_form = unsolved.is_empty()
        && (options.method == Method::ClosedForm || (options.method == Method::Auto && options.shortcuts));
    let problem = declared.with_conditioned_basis();
    // Normal equations have no formula here: they are solved by the first step of the search.
    let estimates = uses_closed_form.then(|| closed_form.compute_estimates(&declared.fixed_values)).flatten();
    let proposal = estimates.and_then(|theta| {
        search::propose_closed_form(&problem, problem.objective.get_basis().to_point(&theta))
    });
    let closed_form_value = proposal.as_ref().map(|result| result.value);
    let outcome = search_and_verify(problem.clone(), &convert_to_basis(&problem, given), proposal);
    let result = &outcome.verification.result;
    let method = match result.termination {
        _ if uses_closed_form
            && (closed_form_value == Some(result.value) || problem.get_properties().is_unimodal) =>
        {
            Method::ClosedForm
        }
        TerminationReason::ActiveSetMaximum(_) | TerminationReason::Pole(_) => Method::ActiveSet,
        _ => Method::Newton,
    };
    Ok((outcome, method))
}

/// Decides the rank of the design, searches, verifies, and repeats in extended precision if rounding
/// prevents a conclusion. An `initial` result replaces the search if the objective is unimodal.
fn search_and_verify<'a>(
    mut problem: Problem<'a>,
    given: &[Option<f64>],
    initial: Option<SolverResult>,
) -> Outcome<'a> {
    let deficiency = problem.objective.find_rank_deficiency(&problem.find_free_parameters());
    deficiency
        .iter()
        .flat_map(|deficiency| &deficiency.aliased_indices)
        .for_each(|&index| problem.fix_parameter(index, 0.0));
    let (mut problem, mut proposals, mut change_point_notes) = match initial.filter(|_| deficiency.is_none())
    {
        Some(initial) if problem.get_properties().is_unimodal => (problem, Proposals::from(initial), vec![]),
        _ if let Some(searched) = search::search_change_points(&problem, given) => searched,
        initial => {
            let mut proposals = search::propose_maxima(&problem, given);
            proposals.results.splice(..0, initial);
            (problem, proposals, vec![])
        }
    };
    change_point_notes.extend(search::cross_jumps(&problem, &mut proposals));
    let mut earlier = proposals.clone_without_derivatives();
    let mut verification = verify_proposals(&problem, proposals);
    let needs_precision = match verification.diagnosis {
        Diagnosis::PrecisionLoss => true,
        _ => verification.get_status() == Status::NotConverged && !problem.get_pass_cost().is_large(),
    };
    if needs_precision && let Some(extended) = problem.with_extended_precision() {
        let monitor = &extended.monitor;
        monitor.work_limit.set(Some(monitor.work.get() + MAX_EXTENDED_PRECISION_WORK));
        earlier.results.insert(0, verification.result.clone());
        let repeated = verify_proposals(&extended, search::continue_proposals(&extended, given, &earlier));
        let is_complete = !monitor.is_over_work_limit();
        monitor.work_limit.set(None);
        if is_complete {
            (problem, verification) = (extended, repeated);
        }
    }
    if let Some(deficiency) = deficiency {
        verification.reject_as(match deficiency.null_vectors.iter().all(|vector| vector.len() == 1) {
            true => Diagnosis::UnusedParameters(deficiency.aliased_indices),
            false => Diagnosis::FlatDirections(deficiency.null_vectors),
        });
    }
    let mut others: Vec<&SolverResult> =
        earlier.results.iter().filter(|result| result.is_stationary()).collect();
    others.sort_by(|a, b| b.value.total_cmp(&a.value));
    others.dedup_by(|a, b| b.value - a.value < DISTINCT_VALUE_DIFFERENCE);
    others.retain(|result| result.value < verification.result.value - DISTINCT_VALUE_DIFFERENCE);
    let basis = problem.objective.get_basis();
    let other_maxima = others
        .into_iter()
        .map(|result| (basis.to_declared(&result.point).into_owned(), result.value))
        .collect();
    Outcome { problem, verification, change_point_notes, other_maxima }
}

/// The declared parameters and the value at which a whole search ends, unless the objective is unbounded.
/// A supremum on a ridge or at infinity counts, because a profile needs only its height.
pub(crate) fn search_global_maximum(problem: &Problem) -> Option<(Vec<f64>, f64)> {
    let Outcome { problem, verification, .. } =
        search_and_verify(problem.clone(), &vec![None; problem.get_dimension()], None);
    let result =
        Some(&verification.result).filter(|result| result.value.is_finite() && !result.is_unbounded())?;
    Some((problem.objective.get_basis().to_declared(&result.point).into_owned(), result.value))
}

/// Converts starting values in the declared parameters to the basis of `problem`.
fn convert_to_basis(problem: &Problem, given: &[Option<f64>]) -> Vec<Option<f64>> {
    let theta: Vec<f64> = given
        .iter()
        .zip(&problem.fixed_values)
        .map(|(given, fixed)| fixed.or(*given).unwrap_or(0.0))
        .collect();
    let point = problem.objective.get_basis().to_point(&theta);
    given.iter().zip(point).map(|(given, value)| given.and(Some(value))).collect()
}

/// The names of the declared parameters that neither have a formula nor solve the normal equations.
fn list_unsolved_blocks(problem: &Problem, closed_form: &dyn ClosedForm) -> Vec<String> {
    let properties = problem.get_properties();
    let is_solved = |index: usize| {
        problem.is_held[index]
            || closed_form.has_formula(index)
            || (properties.is_least_squares && properties.linear_indices.binary_search(&index).is_ok())
    };
    properties
        .blocks
        .iter()
        .filter(|block| !block.indices.clone().all(is_solved))
        .map(|block| block.name.clone())
        .collect()
}

/// `lbfgs`, `gd` or `sgd`. The estimates are the method's own, judged against the verified maximum.
fn run_first_order_method<'a>(
    declared: &Problem<'a>,
    given: &[Option<f64>],
    options: &FitOptions,
) -> Result<Outcome<'a>, FitError> {
    let conditioned = declared.with_conditioned_basis();
    // The row-by-row and fixed-rate rules are defined on the declared parameters.
    let problem = if options.method == Method::Lbfgs { &conditioned } else { declared };
    let mut result = solve_by_first_order_method(problem, &convert_to_basis(problem, given), options)?;
    result.point =
        conditioned.objective.get_basis().to_point(&problem.objective.get_basis().to_declared(&result.point));
    // For a unimodal objective, a Newton step from the method's own result is the whole search.
    let initial = problem
        .get_properties()
        .is_unimodal
        .then(|| solvers::continue_from_result(&conditioned, &result, SolverOptions::WARM));
    let given = convert_to_basis(&conditioned, given);
    let mut outcome = search_and_verify(conditioned, &given, initial.filter(SolverResult::is_local_maximum));
    let max_distance =
        if options.method == Method::Sgd { MAX_STOCHASTIC_DISTANCE } else { MAX_GRADIENT_METHOD_DISTANCE };
    outcome.verification =
        verify_first_order_result(&outcome.problem, result, outcome.verification, max_distance);
    Ok(outcome)
}

fn solve_by_first_order_method(
    problem: &Problem,
    given: &[Option<f64>],
    options: &FitOptions,
) -> Result<SolverResult, FitError> {
    let mut start = compute_default_start(problem, given);
    if options.learning_rate.is_none()
        && !(problem.get_properties().is_unimodal && problem.compute_value(&start).is_finite())
    {
        start = StartGenerator::new(problem, given).create_grid_start();
    }
    let point = problem.compute_point(&start);
    let default_epoch_count =
        if options.learning_rate.is_some() { FIXED_RATE_EPOCH_COUNT } else { ADAPTIVE_EPOCH_COUNT };
    let epoch_count = options.epochs.unwrap_or(default_epoch_count);
    let create_scores = || {
        let message =
            || format!("the method `{}` needs a likelihood that is a sum over rows", options.method);
        problem.objective.create_row_scores().ok_or_else(|| FitError::BadOption(message()))
    };
    let result = match (options.method, options.learning_rate) {
        (method, Some(rate)) => {
            let seed = (method == Method::Sgd).then_some(options.seed);
            Some(solvers::run_fixed_rate_ascent(
                problem,
                &*create_scores()?,
                point.clone(),
                rate,
                seed,
                epoch_count,
            ))
        }
        (Method::Sgd, None) => {
            solvers::run_stochastic_ascent(problem, &*create_scores()?, &start, options.seed, epoch_count)
        }
        (Method::Gd, None) => solvers::run_lbfgs(problem, &start, 0, epoch_count),
        _ => solvers::run_lbfgs(problem, &start, LBFGS_HISTORY_LENGTH, epoch_count),
    };
    Ok(result.unwrap_or_else(|| {
        SolverResult::from_point(point, f64::NEG_INFINITY, TerminationReason::UndefinedStart)
    }))
}
