//! Builds a `Fit` from a solution: standard errors, tests, intervals and information criteria.
//!
//! Each row's `z`, `p` and interval come from one approximation, so the interval at level 1 − p ends at 0.

use std::rc::Rc;

use super::covariance::{
    EstimatedCovariance, MAX_REPORTED_DIMENSION, compute_model_se, estimate_covariance, is_rounding_error,
};
use super::delta_method::{Covariance, Uncertainty};
use super::derived::DerivedQuantity;
use super::profile::{ProfileRequest, ProfileTarget, Profiler};
use super::reference::{Domain, Reference};
use super::result::{CovarianceType, Estimate, Fit, IntervalType};
use super::scale::ScaleDistribution;
use crate::algebra::compute_derivative;
use crate::compile::{CompiledObjective, compute_total_weight, count_clusters};
use crate::data::Frame;
use crate::fit::{FitError, FitOptions, Solution, Status};
use crate::model::response::NormalLinear;
use crate::table::format_name_list;

/// With fewer clusters a note warns that the errors are imprecise (Cameron and Miller suggest 20 to 50).
const MIN_UNNOTED_CLUSTER_COUNT: usize = 10;

/// `normal_linear` is the structure of the model with the fixed parameters of `solution`, if it has it.
pub(super) fn create_fit<'a>(
    objective: &CompiledObjective<'a>,
    solution: Solution<'a>,
    normal_linear: Option<&NormalLinear>,
    options: &FitOptions,
) -> Result<Fit, FitError> {
    let frame = objective.frame;
    let covariance_type = select_covariance_type(frame, options)?;
    let theta = solution.objective.get_basis().to_declared(&solution.result.point).into_owned();
    let covariance = estimate_covariance(&solution, frame, covariance_type, !options.derived.is_empty())?;
    let free_count = solution.declared.fixed_values.iter().filter(|value| value.is_none()).count();
    let total_weight = compute_total_weight(frame);
    let normal_linear = normal_linear.filter(|_| {
        let error_count =
            covariance.iter().flat_map(|covariance| covariance.standard_errors.iter().flatten()).count();
        covariance_type == CovarianceType::ObservedInformation
            && solution.status == Status::Converged
            && error_count == free_count
    });
    let reference = match (covariance_type, normal_linear) {
        (CovarianceType::Clustered { clusters }, _) => {
            Reference::Clustered { cluster_count: clusters as f64 }
        }
        (_, Some(structure)) => {
            let observation_count = total_weight * structure.response_count as f64;
            Reference::NormalLinear { observation_count, df: observation_count - (free_count - 1) as f64 }
        }
        _ => Reference::Normal,
    };
    // Weights that are not frequencies can add up to less than the number of coefficients.
    let has_df = reference.get_df().is_none_or(|df| df > 0.0);
    let reference = if has_df { reference } else { Reference::Normal };
    let is_profiled = options.profile && solution.status.is_success();
    let uncertainty =
        covariance.as_ref().map_or_else(Uncertainty::default, |covariance| covariance.uncertainty.clone());
    let mut builder = TableBuilder {
        objective,
        solution: &solution,
        theta: &theta,
        covariance: covariance.as_ref(),
        uncertainty: Uncertainty { reference, ..uncertainty },
        is_sandwich: covariance_type != CovarianceType::ObservedInformation,
        normal_linear: normal_linear.filter(|_| has_df),
        profiler: is_profiled.then(|| Profiler::new(&solution, &theta)),
        level: options.level,
        critical_value: reference.compute_critical_value(options.level),
        notes: list_sandwich_notes(&solution, covariance.as_ref(), covariance_type),
    };
    let parameters: Vec<Estimate> =
        (0..theta.len()).map(|index| builder.create_parameter_row(index)).collect();
    let is_needed = theta.len() <= MAX_REPORTED_DIMENSION || !options.derived.is_empty();
    let matrix = covariance.as_ref().filter(|_| is_needed).map(|covariance| covariance.matrix.to_rows());
    let derived = builder.create_derived_rows(options, &parameters, matrix.as_deref())?;
    let TableBuilder { uncertainty, notes, .. } = builder;

    let log_prior = objective.compute_log_prior(&theta);
    let loglik = solution.result.value - log_prior;
    Ok(Fit {
        status: solution.status,
        method: solution.method,
        message: solution.message,
        notes: solution.notes.into_iter().chain(notes).collect(),
        is_global_maximum_proved: solution.is_global_maximum_proved,
        start_count: solution.start_count,
        iterations: solution.result.iteration_count,
        rows: frame.row_count,
        rows_dropped: frame.dropped.rows,
        total_weight,
        loglik,
        log_prior,
        free_parameters: free_count,
        aic: 2.0 * (free_count as f64 - loglik),
        bic: free_count as f64 * total_weight.ln() - 2.0 * loglik,
        covariance: matrix.filter(|rows| rows.len() <= MAX_REPORTED_DIMENSION),
        parameters,
        derived,
        errors: covariance_type,
        intervals: if is_profiled { IntervalType::Profile } else { IntervalType::Wald },
        level: options.level,
        trace: solution.result.trace,
        uncertainty,
    })
}

fn select_covariance_type(frame: &Frame, options: &FitOptions) -> Result<CovarianceType, FitError> {
    match frame.clusters.as_ref().map(|clusters| (&clusters.label, count_clusters(frame))) {
        Some((label, ..2)) => Err(FitError::BadOption(format!(
            "clustered errors need two clusters or more, but `{label}` has one value"
        ))),
        Some((_, clusters)) => Ok(CovarianceType::Clustered { clusters }),
        None if options.robust => Ok(CovarianceType::Robust),
        None => Ok(CovarianceType::ObservedInformation),
    }
}

fn list_sandwich_notes(
    solution: &Solution,
    covariance: Option<&EstimatedCovariance>,
    covariance_type: CovarianceType,
) -> Vec<String> {
    let Some(covariance) = covariance else { return vec![] };
    let names: Vec<&str> =
        covariance.inestimable_indices.iter().map(|&index| solution.declared.get_name(index)).collect();
    let mut notes = vec![];
    if !names.is_empty() {
        notes.push(match covariance_type {
            CovarianceType::Clustered { .. } => format!(
                "there is no clustered error for {}: part of the estimate rests on a single cluster, or the scores sum to 0 in each cluster",
                format_name_list(&names)
            ),
            _ => format!(
                "there is no robust error for {}: part of the estimate rests on a row of leverage 1, or on rows whose scores are all 0",
                format_name_list(&names)
            ),
        });
    }
    if let CovarianceType::Clustered { clusters: clusters @ ..MIN_UNNOTED_CLUSTER_COUNT } = covariance_type {
        notes.push(format!("with only {clusters} clusters, the clustered errors are themselves imprecise"));
    }
    notes
}

struct TableBuilder<'b, 'a> {
    objective: &'b CompiledObjective<'a>,
    solution: &'b Solution<'a>,
    /// The estimates of the declared parameters.
    theta: &'b [f64],
    covariance: Option<&'b EstimatedCovariance>,
    uncertainty: Uncertainty,
    is_sandwich: bool,
    normal_linear: Option<&'b NormalLinear>,
    profiler: Option<Profiler<'b, 'a>>,
    level: f64,
    /// Of `uncertainty.reference`, at `level`.
    critical_value: f64,
    notes: Vec<String>,
}

/// A parameter or a derived quantity.
struct Quantity<'q, 'a> {
    name: &'q str,
    target: ProfileTarget<'a>,
    estimate: f64,
    se: Option<f64>,
    /// In the objective's basis.
    gradient: Vec<(usize, f64)>,
    domain: Domain,
    is_affine: bool,
}

impl<'a> TableBuilder<'_, 'a> {
    fn create_parameter_row(&mut self, index: usize) -> Estimate {
        let declared = &self.solution.declared;
        let needs_gradient = self.profiler.is_some() || self.normal_linear.is_some();
        let row = self.create_row(Quantity {
            name: declared.get_name(index),
            target: ProfileTarget::Parameter(index),
            estimate: self.theta[index],
            se: self.covariance.and_then(|covariance| covariance.standard_errors[index]),
            gradient: if needs_gradient {
                self.uncertainty.transform_gradient(&[(index, 1.0)])
            } else {
                vec![]
            },
            domain: Domain::of_parameter(declared, index, self.theta),
            is_affine: true,
        });
        Estimate { fixed: declared.fixed_values[index].is_some(), ..row }
    }

    fn create_derived_rows(
        &mut self,
        options: &FitOptions,
        parameters: &[Estimate],
        matrix: Option<&[Vec<f64>]>,
    ) -> Result<Vec<Estimate>, FitError> {
        let CompiledObjective { model, frame, layout, .. } = self.objective;
        let mut rows = vec![];
        for (name, formula) in &options.derived {
            let derived = DerivedQuantity::new(name, formula, model, frame, layout)?;
            let (estimate, gradient) =
                derived.evaluate_in_basis(&self.uncertainty, self.theta, &self.solution.result.point);
            let is_known = parameters.iter().map(|parameter| parameter.fixed || parameter.se.is_some());
            let se = matrix.and_then(|matrix| {
                Covariance::new(matrix, &self.uncertainty, is_known).compute_se(&gradient)
            });
            let se = se.filter(|&se| !(self.is_sandwich && is_rounding_error(self.solution, &gradient, se)));
            if se.is_none() && matrix.is_some() {
                self.notes.push(format!("`{name}` has no standard error: it depends on a parameter that has none, or its variance is not finite or is lost to rounding"));
            }
            let (domain, is_affine) = (derived.domain, derived.is_affine);
            let target = ProfileTarget::Derived(Rc::new(derived));
            rows.push(self.create_row(Quantity { name, target, estimate, se, gradient, domain, is_affine }));
        }
        Ok(rows)
    }

    fn create_row(&mut self, quantity: Quantity<'_, 'a>) -> Estimate {
        let scale_index = self.normal_linear.and_then(|structure| {
            let mut blocks = self.solution.declared.get_properties().blocks.iter();
            blocks.find(|block| *block.name == *structure.scale).map(|block| block.indices.start)
        });
        let is_free = |index: usize| self.solution.declared.fixed_values[index].is_none();
        let free_indices: Vec<usize> =
            quantity.gradient.iter().map(|&(index, _)| index).filter(|&index| is_free(index)).collect();
        let has_scale = scale_index.is_some_and(|index| free_indices.contains(&index));
        let is_scale_only = has_scale && free_indices.iter().all(|&index| Some(index) == scale_index);
        let has_exact_t = self.normal_linear.is_some() && quantity.is_affine && !has_scale;
        let reference = if is_scale_only { Reference::Normal } else { self.uncertainty.reference };
        let critical_value =
            if is_scale_only { reference.compute_critical_value(self.level) } else { self.critical_value };
        let mut row = create_wald_row(&quantity, reference, critical_value, has_exact_t);
        if self.profiler.is_some() {
            // The profile of an exact t statistic gives the same interval.
            if !has_exact_t && !free_indices.is_empty() {
                self.fill_profile_interval(&mut row, quantity, reference, critical_value);
            }
        } else if let Some(index) = scale_index.filter(|_| is_scale_only) {
            self.fill_scale_interval(&mut row, &quantity.target, index);
        }
        row
    }

    /// Leaves the Wald interval unless `target` is proved monotone in the scale at `index`.
    fn fill_scale_interval(&self, row: &mut Estimate, target: &ProfileTarget, index: usize) {
        let (
            Some(NormalLinear { scale, scale_form: Some(form), .. }),
            Reference::NormalLinear { observation_count, df },
        ) = (self.normal_linear, self.uncertainty.reference)
        else {
            return;
        };
        let domain = Domain::of_parameter(&self.solution.declared, index, self.theta);
        let distribution =
            ScaleDistribution { form: *form, estimate: self.theta[index], domain, observation_count, df };
        let model = self.objective.model;
        match (target, model.parameters.iter().find(|parameter| parameter.name == *scale)) {
            (ProfileTarget::Parameter(_), _) => distribution.fill_interval(row, &|value| value, self.level),
            (ProfileTarget::Derived(derived), Some(parameter))
                if model.facts.is_nonzero(&compute_derivative(&derived.formula, &parameter.symbol)) =>
            {
                let evaluate = |value: f64| {
                    let mut theta = self.theta.to_vec();
                    theta[index] = value;
                    derived.compute_value(&theta)
                };
                distribution.fill_interval(row, &evaluate, self.level)
            }
            _ => {}
        }
    }

    fn fill_profile_interval(
        &mut self,
        row: &mut Estimate,
        quantity: Quantity<'_, 'a>,
        reference: Reference,
        critical_value: f64,
    ) {
        let Some(profiler) = self.profiler.as_ref().filter(|_| row.estimate.is_finite()) else { return };
        let model_se = compute_model_se(self.solution, &quantity.gradient).filter(|&se| se > 0.0);
        let sandwich_ratio = match quantity.se.zip(model_se) {
            _ if !self.is_sandwich => 1.0,
            Some((se, model_se)) => se / model_se,
            None => return,
        };
        let covariances = match (&quantity.target, self.covariance) {
            (&ProfileTarget::Parameter(index), Some(covariance)) => {
                Some((0..self.theta.len()).map(|other| covariance.matrix.get_entry(index, other)).collect())
            }
            _ => None,
        };
        let critical_root = reference.convert_to_root(critical_value, sandwich_ratio);
        let interval = profiler.compute_interval(ProfileRequest {
            target: quantity.target,
            critical_root,
            model_se,
            covariances,
        });
        [row.lower, row.upper] = interval.endpoints;
        let statistic = interval
            .root_at_zero
            .map(|root| reference.convert_from_root(root, sandwich_ratio).copysign(row.estimate));
        (row.z, row.p) = (
            statistic.filter(|z| z.is_finite()),
            statistic.map(|statistic| reference.compute_p_value(statistic)),
        );
        if interval.is_incomplete {
            self.notes.push(format!("the profile of `{}` becomes unbounded, or cannot be followed, before it falls to the cutoff; that end is left out", row.name));
        }
        if interval.has_gap {
            self.notes.push(format!(
                "the profile of `{}` has several modes above the cutoff; its interval spans them all",
                row.name
            ));
        }
    }
}

/// An interval that `has_exact_t` is symmetric and then clipped to the domain. Any other is symmetric
/// on the domain's unbounded scale, where its statistic is also taken.
fn create_wald_row(
    quantity: &Quantity,
    reference: Reference,
    critical_value: f64,
    has_exact_t: bool,
) -> Estimate {
    let Quantity { name, estimate, se, domain, .. } = *quantity;
    let scale = if has_exact_t { Domain::UNBOUNDED } else { domain };
    let se_adjusted = se.map(|se| se * reference.get_se_factor());
    let statistic = se_adjusted
        .filter(|&se| se > 0.0 && domain.has_zero_inside())
        .map(|se| scale.compute_margin_from_zero(estimate) / se);
    let [lower, upper] = [-critical_value, critical_value].map(|multiplier| {
        let endpoint = scale.compute_endpoint(estimate, multiplier * se_adjusted?);
        endpoint.is_finite().then(|| endpoint.max(domain.lower).min(domain.upper))
    });
    let df = reference.get_df().filter(|_| se.is_some());
    Estimate {
        name: name.to_owned(),
        estimate,
        se,
        se_adjusted: df.and(se_adjusted),
        df,
        z: statistic,
        p: statistic.map(|statistic| reference.compute_p_value(statistic)),
        lower,
        upper,
        fixed: false,
    }
}
