//! Judges a case: its base fit against the true values and the reference, and each variant against the base.

use fastrand::Rng;
use thetahat::{Fit, Status};

use super::case::{Case, MAX_SMALL_ROW_COUNT};
use super::family::Family;
use super::finding::{Finding, Outcome, require_condition};
use super::parameter::{compute_jacobian, convert_to_extended, transform_values};
use super::specification::ModelKind;
use super::variant::{Problem, Variant, list_variants};
use super::verification::{MAX_ESTIMATE_ERROR, MAX_STANDARD_ERROR_ERROR, Verifier, get_objective};

/// Up to this many rows a case that is not small gets two variants, and above it one.
const MAX_MEDIUM_ROW_COUNT: usize = 10_000;

/// The outcome of the base fit, and every failure with the variant that has it.
pub fn judge_case(case: &Case) -> (Outcome, Vec<(Variant, Finding)>) {
    let problem = Problem::new(case, Variant::Base);
    let true_objective = problem.compute_reference(&case.compute_true_values()).to_f64();
    assert!(true_objective.is_finite(), "the reference at the true values is {true_objective}");
    let judged_fit =
        problem.run_fit(vec![]).and_then(|fit| Ok((judge_base(&problem, &fit, true_objective)?, fit)));
    let (outcome, fit) = match judged_fit {
        Ok(judged_fit) => judged_fit,
        Err(finding) => return (finding.outcome, vec![(Variant::Base, finding)]),
    };
    let mut variants = list_variants(case);
    Rng::with_seed(case.check_seed).fork().shuffle(&mut variants);
    variants.truncate(match case.dataset.count_rows() {
        ..=MAX_SMALL_ROW_COUNT => variants.len(),
        row_count if row_count <= MAX_MEDIUM_ROW_COUNT => 2,
        _ => 1,
    });
    let base = BaseFit { fit: &fit, true_objective };
    let judge_variant = |variant| Some((variant, base.compare_variant(&Problem::new(case, variant)).err()?));
    (outcome, variants.into_iter().filter_map(judge_variant).collect())
}

fn describe_fit(fit: &Fit, true_objective: f64) -> String {
    let message = fit.message.as_deref().map_or(String::new(), |message| format!(" ({message})"));
    format!(
        "{} at {:+.6} from the true values{message}",
        fit.status.name(),
        get_objective(fit) - true_objective
    )
}

/// Whether the objective of `fit` is at least `objective`, up to rounding.
fn reaches_objective(problem: &Problem, fit: &Fit, objective: f64) -> bool {
    get_objective(fit) >= objective - problem.get_tolerance(objective)
}

/// The checks of a fit that need no other fit.
fn check_status(problem: &Problem, fit: &Fit, true_objective: f64) -> Result<(), Finding> {
    let describe = || describe_fit(fit, true_objective);
    if problem.case.specification.kind == ModelKind::RankDeficient {
        let outcome = if fit.status.is_success() { Outcome::WrongNumber } else { Outcome::WrongStatus };
        return require_condition(fit.status == Status::NotIdentified, outcome, || {
            format!("rank-deficient, but {}", describe())
        });
    }
    let outcome = if fit.status.is_success() { Outcome::WrongNumber } else { Outcome::NotConverged };
    let is_acceptable = fit.status != Status::NotConverged && reaches_objective(problem, fit, true_objective);
    require_condition(is_acceptable, outcome, describe)?;
    let parameter_count = problem.case.parameters.len();
    require_condition(fit.parameters.len() == parameter_count, Outcome::WrongNumber, || {
        format!("{} estimates for {parameter_count} parameters", fit.parameters.len())
    })
}

fn judge_base(problem: &Problem, fit: &Fit, true_objective: f64) -> Result<Outcome, Finding> {
    check_status(problem, fit, true_objective)?;
    let specification = &problem.case.specification;
    if specification.kind == ModelKind::RankDeficient {
        return Ok(Outcome::IllPosed);
    }
    if fit.status.is_success() {
        Verifier::verify_value(problem, fit)?.verify_maximum()?;
        if fit.status == Status::Converged || specification.family.has_moving_support() {
            return Ok(Outcome::Converged);
        }
    }
    // The problem is ill-posed unless a fit that starts at the true values converges.
    let names = fit.parameters.iter().map(|parameter| parameter.name.clone());
    let start =
        names.zip(problem.case.compute_true_values()).map(|(name, value)| (name, vec![value.to_f64()]));
    let started_fit = problem.run_fit(start.collect())?;
    let is_disproved = reaches_objective(problem, &started_fit, get_objective(fit));
    let outcome = if is_disproved { Outcome::WrongStatus } else { Outcome::NotConverged };
    let has_regular_maximum = started_fit.status == Status::Converged
        || (started_fit.status.is_success() && specification.family.has_moving_support());
    require_condition(!has_regular_maximum, outcome, || {
        let [first, second] = [fit, &started_fit].map(|fit| describe_fit(fit, true_objective));
        format!("{first}; with the true values as the start, {second}")
    })?;
    Ok(Outcome::IllPosed)
}

struct BaseFit<'a> {
    fit: &'a Fit,
    true_objective: f64,
}

impl BaseFit<'_> {
    /// The change of the objective under the variant's maps: the log Jacobian plus the effect of rounding the data.
    fn compute_objective_offset(&self, problem: &Problem) -> f64 {
        if !matches!(problem.variant, Variant::Units | Variant::Shift) {
            return 0.0;
        }
        let (values, objective) = match self.fit.status.is_success() {
            true => (convert_to_extended(&self.fit.list_estimates()), get_objective(self.fit)),
            false => (problem.case.compute_true_values(), self.true_objective),
        };
        problem
            .compute_reference(&transform_values(&problem.case.parameters, &values, &problem.maps))
            .to_f64()
            - objective
    }

    fn compare_variant(&self, problem: &Problem) -> Result<(), Finding> {
        let specification = &problem.case.specification;
        let fit = problem.run_fit(vec![])?;
        let offset = self.compute_objective_offset(problem);
        assert!(offset.is_finite(), "the reference changes by {offset} in the variant {:?}", problem.variant);
        let checked_status = check_status(problem, &fit, self.true_objective + offset);
        if !self.fit.status.is_success() && !fit.status.is_success() {
            // An ill-posed problem does not count towards the convergence rate.
            return checked_status.or_else(|finding| {
                if finding.outcome == Outcome::NotConverged { Ok(()) } else { Err(finding) }
            });
        }
        checked_status?;
        let describe = || {
            let base_description = describe_fit(self.fit, self.true_objective);
            format!("{}; the base is {base_description}", describe_fit(&fit, self.true_objective + offset))
        };
        let difference = get_objective(&fit) - offset - get_objective(self.fit);
        let is_level = difference.abs() <= 2.0 * problem.get_tolerance(get_objective(self.fit));
        let lower_fit = if difference < 0.0 { &fit } else { self.fit };
        let is_unique = specification.is_unimodal() || lower_fit.is_global_maximum_proved;
        if !(self.fit.status.is_success() && fit.status.is_success()) {
            let outcome = match lower_fit.status.is_success() {
                _ if is_level || is_unique => Outcome::WrongStatus,
                true => Outcome::DifferentMaxima,
                false => Outcome::NotConverged,
            };
            return Err(Finding { outcome, description: describe() });
        }
        if !is_level {
            require_condition(!is_unique, Outcome::WrongNumber, describe)?;
            Verifier::verify_value(problem, &fit)?.verify_maximum()?;
            return Err(Finding { outcome: Outcome::DifferentMaxima, description: describe() });
        }
        require_condition(fit.status == self.fit.status, Outcome::WrongStatus, describe)?;
        // On a flat top, or with switched labels, equal maxima have different estimates.
        let may_differ = !specification.is_smooth()
            || matches!(specification.family, Family::LocationMixture | Family::Huber);
        match self.compare_estimates(problem, &fit) {
            Err(_) if may_differ => Verifier::verify_value(problem, &fit)?.verify_maximum(),
            result => result,
        }
    }

    fn compare_estimates(&self, problem: &Problem, fit: &Fit) -> Result<(), Finding> {
        let parameters = &problem.case.parameters;
        let expected_values =
            transform_values(parameters, &convert_to_extended(&self.fit.list_estimates()), &problem.maps);
        let jacobian = compute_jacobian(parameters, &problem.maps);
        for (index, parameter) in fit.parameters.iter().enumerate() {
            let (name, expected) = (&parameter.name, expected_values[index].to_f64());
            let standard_error = parameter.se.unwrap_or(f64::NAN);
            let error = (parameter.estimate - expected).abs() / standard_error;
            require_condition(error <= MAX_ESTIMATE_ERROR, Outcome::WrongNumber, || {
                format!(
                    "{name} is {:e}, {error:.3e} standard errors from the base's {expected:e}",
                    parameter.estimate
                )
            })?;
            // A shifted intercept depends on several parameters, and its variance would suffer cancellation.
            if jacobian.iter().filter(|column| !column[index].is_zero()).count() == 1 {
                let expected =
                    self.fit.parameters[index].se.unwrap_or(f64::NAN) * jacobian[index][index].to_f64();
                require_condition(
                    (standard_error / expected - 1.0).abs() <= MAX_STANDARD_ERROR_ERROR,
                    Outcome::WrongNumber,
                    || {
                        format!(
                            "the standard error of {name} is {standard_error:e}, and the base's is {expected:e}"
                        )
                    },
                )?;
            }
        }
        Ok(())
    }
}
