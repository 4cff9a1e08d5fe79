//! Words a verification in the user's parameter names.

use super::options::FitOptions;
use super::problem::Problem;
use super::result::{Edge, TerminationReason};
use super::search::ChangePointNote;
use super::verification::{Diagnosis, Verification};

/// How many parameters a message names before it counts the rest.
const MAX_NAMED_COUNT: usize = 8;

/// The reason for the status. `None` for an interior maximum.
pub(super) fn describe_verification(
    problem: &Problem,
    verification: &Verification,
    options: &FitOptions,
) -> Option<String> {
    let theta = problem.objective.get_basis().to_declared(&verification.result.point);
    let describe_value =
        |&index: &usize| format!("{} = {}", problem.get_name(index), format_significant_digits(theta[index]));
    let mut equalities: Vec<String> = verification.bound_indices.iter().map(describe_value).collect();
    if let Diagnosis::Maximum(maximum) = &verification.diagnosis {
        let active = maximum.get_active_constraints();
        equalities.extend(
            active.bound_indices.iter().map(describe_value).chain(active.constraints.iter().cloned()),
        );
    }
    let boundary = (!equalities.is_empty()).then(|| {
        format!("the maximum is on the edge of what the model allows, where {}. A standard error has no meaning there", join_items(equalities))
    });
    let failure = describe_failure(problem, verification, options, &|edge| {
        join_items(edge.indices.iter().map(describe_value))
    });
    match (boundary, failure) {
        (Some(boundary), Some(failure)) => Some(format!("{boundary}; and {failure}")),
        (boundary, failure) => boundary.or(failure),
    }
}

fn describe_failure(
    problem: &Problem,
    verification: &Verification,
    options: &FitOptions,
    describe_position: &dyn Fn(&Edge) -> String,
) -> Option<String> {
    let result = &verification.result;
    let describe_search = |reason: &str| {
        let starts = match verification.start_count {
            1 => "one start".into(),
            count => format!("each of {count} starts"),
        };
        format!(
            "no maximum was found from {starts}: {reason}. Try other starting values, or bounds on the parameters"
        )
    };
    let list_names =
        |indices: &[usize]| join_items(indices.iter().map(|&index| problem.get_name(index).to_owned()));
    Some(match &verification.diagnosis {
        Diagnosis::Maximum(_) => return None,
        Diagnosis::Divergent { limits, is_perfect_fit } => format!(
            "the likelihood has no maximum: it keeps rising as {}{}. A prior on {} would give a finite estimate",
            describe_limits(problem, limits),
            if *is_perfect_fit { ", so that every row is predicted perfectly" } else { "" },
            if limits.len() == 1 { "it" } else { "them" }
        ),
        Diagnosis::Unbounded { limits, .. } => format!(
            "the likelihood is unbounded: it rises without limit as {}, as when a model fits some rows exactly. A prior would give an estimate",
            describe_limits(problem, limits)
        ),
        Diagnosis::Pole(edge) => {
            let position = match (&edge.row_location, edge.constraints.is_empty()) {
                (_, false) => format!("the edge of the support, where {}", edge.constraints.join(" and ")),
                (Some(row), _) => {
                    format!("{}, beyond which it is zero or undefined at {row}", describe_position(edge))
                }
                (None, _) if edge.indices.is_empty() => "a pole of the density".into(),
                (None, _) => format!("a pole at {}", describe_position(edge)),
            };
            format!(
                "the likelihood is unbounded: it rises without limit towards {position}. A bound or a prior that keeps the parameters from there would give an estimate"
            )
        }
        Diagnosis::UndeclaredEdge(edge) => format!(
            "the likelihood rises towards {}, beyond which it is zero or undefined at {}. Declare that edge, as in `data y < b`, and the maximum on it can be found",
            describe_position(edge),
            edge.row_location.as_deref().unwrap_or("some row")
        ),
        Diagnosis::UnusedParameters(indices) if indices.len() == 1 => format!(
            "{} is not identified: the likelihood is the same whatever its value. Remove it, fix its value, or give it a prior",
            list_names(indices)
        ),
        Diagnosis::UnusedParameters(indices) => format!(
            "{} are not identified: the likelihood is the same whatever their values. Remove them, fix their values, or give them a prior",
            list_names(indices)
        ),
        Diagnosis::FlatDirections(directions) => {
            let mut indices: Vec<usize> = directions.iter().flatten().map(|&(index, _)| index).collect();
            indices.sort_unstable();
            indices.dedup();
            format!(
                "{} are not identified: the likelihood stays the same when they change together{}. Remove one, fix the value of one, or give them a prior",
                list_names(&indices),
                describe_proportions(directions)
            )
        }
        Diagnosis::UnconfirmedCurvature => describe_search(
            "the gradient vanishes at the last values, but the likelihood does not decrease around them as its Hessian predicts",
        ),
        Diagnosis::PrecisionLoss => describe_search(
            "the parameters went where large terms cancel, and the formula loses too many of its digits",
        ),
        Diagnosis::NotStationary => describe_search(
            "Newton's method stopped where no step increases the likelihood, though the gradient is not zero",
        ),
        Diagnosis::IterationLimit => describe_search(&format!(
            "after {} steps of Newton's method the estimates were still moving",
            result.iteration_count
        )),
        Diagnosis::UndefinedStart => format!(
            "no start was found at which the likelihood is positive and finite{}. Give starting values",
            describe_undefined_point(problem, &result.point)
        ),
        Diagnosis::FirstOrderShortfall { distance, is_regular } => {
            let advice = match options.learning_rate {
                Some(_) if result.termination == TerminationReason::InfeasibleStep => {
                    "Its next step left the domain or overflowed: lower the learning rate, or leave it out"
                }
                Some(_) => "Give it more epochs or another learning rate, or leave the rate out",
                None if !is_regular => "The method `auto` finds it, among kinks, edges or other maxima",
                None => "Give it more epochs, or use the method `auto`",
            };
            format!(
                "{} stopped after {} iterations, about {} standard errors from the maximum. {advice}",
                options.method,
                result.iteration_count,
                format_significant_digits(*distance)
            )
        }
    })
}

/// What else the search found beside a maximum.
pub(super) fn list_search_notes(verification: &Verification) -> Vec<String> {
    let Verification { result, start_count, other_maxima, .. } = verification;
    let mut notes = vec![];
    if !verification.get_status().is_success() {
        return notes;
    }
    if let Some(next) = other_maxima.first() {
        notes.push(format!(
            "{start_count} starts led to {} different maxima. This is the highest, by {:.3} over the next",
            other_maxima.len() + 1,
            result.value - next
        ));
    }
    if verification.has_degenerate_edge {
        notes.push("from some starts the likelihood rose higher towards a degenerate edge, where it has no maximum. This is the best regular maximum".into());
    }
    if result.termination == TerminationReason::LocalMaximum && result.factorization.is_none() {
        notes.push("the likelihood is not quadratic around this maximum, so its Hessian gives no standard errors. Profile intervals still apply".into());
    }
    notes
}

pub(super) fn describe_change_point(problem: &Problem, note: &ChangePointNote) -> String {
    match *note {
        ChangePointNote::PiecewiseConstant { index, width } if width.is_infinite() => format!(
            "the likelihood changes with {} only in steps, so it has no standard error. The highest step lies beyond the data, and the estimate is one value in it",
            problem.get_name(index)
        ),
        ChangePointNote::PiecewiseConstant { index, width } => format!(
            "the likelihood changes with {} only in steps, so it has no standard error. The estimate is the middle of the highest step, which is {} wide",
            problem.get_name(index),
            format_significant_digits(width)
        ),
        ChangePointNote::Discontinuous { index, tried_count, threshold_count } => format!(
            "the likelihood jumps as {} crosses what it is compared with. Both sides of {tried_count} of {threshold_count} such values were tried. Standard errors ignore the jumps",
            problem.get_name(index)
        ),
    }
}

/// The constraint or row that makes `point` infeasible, as the end of a sentence.
pub(crate) fn describe_undefined_point(problem: &Problem, point: &[f64]) -> String {
    for terms in problem.objective.create_nonsmooth_terms() {
        let Some(constraint) = terms.get_constraint() else { continue };
        let is_violated =
            |slack: &f64| slack.is_nan() || *slack < 0.0 || (*slack == 0.0 && constraint.is_strict);
        if let Some(row) = terms.compute_arguments(point).iter().position(is_violated) {
            let location = terms.locate_row(row).map_or(String::new(), |location| format!(" at {location}"));
            let relation = if constraint.is_strict { "<" } else { "<=" };
            return format!(": {} {relation} {} fails{location}", constraint.lower, constraint.upper);
        }
    }
    problem
        .objective
        .locate_undefined_row(point)
        .map_or(String::new(), |location| format!(": it is zero or undefined at {location}"))
}

/// Such as "theta[dose] runs to +infinity and sigma runs to 0".
fn describe_limits(problem: &Problem, limits: &[(usize, f64)]) -> String {
    join_items(limits.iter().map(|&(index, limit)| {
        let limit = match limit {
            f64::INFINITY => "+infinity".into(),
            f64::NEG_INFINITY => "-infinity".into(),
            bound => format_significant_digits(bound),
        };
        format!("{} runs to {limit}", problem.get_name(index))
    }))
}

fn describe_proportions(directions: &[Vec<(usize, f64)>]) -> String {
    match directions {
        [direction] if direction.len() <= MAX_NAMED_COUNT => {
            let ratios: Vec<String> = direction
                .iter()
                .map(|(_, entry)| format_significant_digits(entry / direction[0].1))
                .collect();
            format!(", in the proportions {}", ratios.join(" : "))
        }
        _ => String::new(),
    }
}

fn join_items(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MAX_NAMED_COUNT {
        let omitted_count = items.split_off(MAX_NAMED_COUNT - 1).len();
        items.push(format!("{omitted_count} others"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `value` to four significant digits.
fn format_significant_digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        format!("{}", rounded + 0.0)
    } else {
        format!("{rounded:e}")
    }
}
