//! The role of each parameter, as far as the structure of the likelihood shows it. Roles propose
//! starts and choose among equal maxima; they never decide whether a point is a maximum.
//!
//! A *channel* here is a scalar parameter or the `dot` of a parameter vector with data.

use std::sync::OnceLock;

use num_traits::Signed;

use super::CompileError;
use super::formula::{EvaluationMode, Formula, get_weight_symbol};
use super::shape;
use super::unroll::{has_role, is_linear_predictor};
use crate::algebra::{Expr, Head, Map, Role, compute_derivative};
use crate::math::Func;
use crate::model::Model;
use crate::objective::{DerivativeOrder, LocationKind};

pub(super) struct ParameterRoles {
    /// Minus the square of each residual, such as `y - dot(theta, x)`.
    pub residual_squares: Vec<Formula>,
    /// Channels that are subtracted from data, each with those data.
    pub locations: Vec<(Expr, Formula)>,
    pub location_kind: LocationKind,
    /// Scalars that are compared with data: each with those data, and whether that is its only use.
    pub change_points: Vec<(Expr, Vec<Expr>, bool)>,
    /// Each channel that scales data in an angle: its exponent, and that term with the channel at 1.
    pub frequencies: Map<Expr, (i32, Expr)>,
    /// Channels that appear only in angles, each with its constant rate in every one of them.
    pub angular_rates: Vec<(Expr, Vec<Expr>)>,
    pub linear_predictors: Vec<Expr>,
    /// One row's log-likelihood without its weight.
    row: Expr,
    /// Compiled on first use, without and with its gradient.
    row_formulas: [OnceLock<Option<Formula>>; 2],
}

impl ParameterRoles {
    /// `slacks` are the constraints' arguments, and `switched` the part of `row` that may have jumps.
    pub fn new(
        model: &Model,
        row: &Expr,
        slacks: &[Expr],
        switched: &Expr,
        is_least_squares: bool,
    ) -> Result<ParameterRoles, CompileError> {
        let compile_square = |residual: Expr| {
            let square = if model.weight.is_some() {
                -residual.powi(2) * get_weight_symbol()
            } else {
                -residual.powi(2)
            };
            Formula::new(&square, &[EvaluationMode::Sum(DerivativeOrder::Hessian)])
        };
        let residuals = if is_least_squares { vec![] } else { find_residuals(row) };
        let locations: Map<Expr, Expr> = [row].into_iter().chain(slacks).flat_map(find_locations).collect();
        let compile_location =
            |(channel, data): (Expr, Expr)| Ok((channel, Formula::new(&data, &[EvaluationMode::Values])?));
        let roles = ParameterRoles {
            residual_squares: residuals.into_iter().map(compile_square).collect::<Result<_, _>>()?,
            locations: locations.into_iter().map(compile_location).collect::<Result<_, CompileError>>()?,
            location_kind: classify_locations(row),
            change_points: shape::find_change_points(switched, model),
            frequencies: find_frequencies(row),
            angular_rates: find_angular_rates(model),
            linear_predictors: row.list_subterms().into_iter().filter(is_linear_predictor).collect(),
            row: row.clone(),
            row_formulas: Default::default(),
        };
        // Every fit of a mixture scans its density, so that formula belongs to the symbolic work.
        if roles.location_kind == LocationKind::MixtureComponent && !roles.locations.is_empty() {
            roles.get_row_formula(false);
        }
        Ok(roles)
    }

    pub fn get_row_formula(&self, has_gradient: bool) -> Option<&Formula> {
        let modes = [EvaluationMode::Values, EvaluationMode::Gradients];
        let compile = || Formula::new(&self.row, &modes[..=usize::from(has_gradient)]).ok();
        self.row_formulas[usize::from(has_gradient)].get_or_init(compile).as_ref()
    }
}

fn is_scalar_parameter(e: &Expr) -> bool {
    has_role(e, Role::Parameter) && e.as_symbol().is_some_and(|symbol| symbol.axes.is_empty())
}

/// The first two differences between data and a linear predictor. A sum, such as a denominator `K + x`, is no residual.
fn find_residuals(row: &Expr) -> Vec<Expr> {
    let is_residual = |sum: &Expr| {
        let (fitted, observed) = sum.split_terms(Expr::has_parameter);
        let is_difference = || fitted.terms()[0].has_minus_sign() != observed.terms()[0].has_minus_sign();
        sum.is_sum() && fitted.varies_by_row() && observed.varies_by_row() && is_difference()
    };
    let linear = shape::compute_degrees(row, &Expr::has_parameter)
        .into_iter()
        .filter(|(_, degree)| *degree == Some(1));
    linear.map(|(part, _)| part).filter(is_residual).take(2).collect()
}

/// Each channel that is added to data, as in `log(y) - mu`, with the value that makes the sum 0.
fn find_locations(e: &Expr) -> Map<Expr, Expr> {
    let solve_sum = |sum: &Expr| {
        let (fitted, observed) = sum.split_terms(Expr::has_parameter);
        let (coefficient, channel) = fitted.split_coefficient();
        let is_channel = has_role(&channel, Role::Parameter) || is_linear_predictor(&channel);
        (is_channel && observed.varies_by_row())
            .then(|| (channel, observed * Expr::from_number(-coefficient.recip())))
    };
    e.list_subterms().iter().filter(|part| part.is_sum()).filter_map(solve_sum).collect()
}

fn classify_locations(row: &Expr) -> LocationKind {
    let subterms = row.list_subterms();
    let is_sum_of_densities = |part: &Expr| match part.parts() {
        (Head::Call(Func::LogAddExp), _) => part.has_parameter(),
        (Head::Call(Func::Log), [sum]) => {
            sum.terms().iter().filter(|term| term.has_parameter()).count() > 1 && sum.varies_by_row()
        }
        _ => false,
    };
    match subterms.iter().filter(|part| has_role(part, Role::Data)).count() {
        1 if subterms.iter().any(is_linear_predictor) => LocationKind::Covariate,
        1 if subterms.iter().any(is_sum_of_densities) => LocationKind::MixtureComponent,
        0 | 1 => LocationKind::Center,
        _ => LocationKind::Covariate,
    }
}

/// The argument of a trigonometric function of the parameters, and how many periods 2π holds.
fn get_angle(e: &Expr) -> Option<(&Expr, i64)> {
    match e.parts() {
        (Head::Call(Func::Sin | Func::Cos), [angle]) if angle.has_parameter() => Some((angle, 1)),
        (Head::Call(Func::Tan), [angle]) if angle.has_parameter() => Some((angle, 2)),
        _ => None,
    }
}

/// Where a scalar has several harmonics, the one with the smallest coefficient is kept.
fn find_frequencies(row: &Expr) -> Map<Expr, (i32, Expr)> {
    let mut frequencies: Map<Expr, (i32, Expr)> = Map::default();
    let subterms = row.list_subterms();
    let terms = subterms
        .iter()
        .filter_map(get_angle)
        .flat_map(|(angle, _)| angle.terms())
        .filter(|term| term.varies_by_row());
    for (term, factor) in terms.flat_map(|term| term.factors().iter().map(move |factor| (term, factor))) {
        let (base, exponent) = factor.split_power();
        let Some(exponent @ (1 | -1)) =
            exponent.as_integer().filter(|_| is_scalar_parameter(&base) || is_linear_predictor(&base))
        else {
            continue;
        };
        let phase = term.split_factors(|other| other == factor).1;
        if !phase.varies_by_row() {
            continue;
        }
        let get_coefficient = |phase: &Expr| phase.split_coefficient().0.abs();
        if frequencies.get(&base).is_none_or(|(_, known)| get_coefficient(&phase) < get_coefficient(known)) {
            frequencies.insert(base, (exponent as i32, phase));
        }
    }
    frequencies
}

/// It reads the likelihood as written, because a stable form may use half angles.
fn find_angular_rates(model: &Model) -> Vec<(Expr, Vec<Expr>)> {
    if !model.likelihood.any_subterm(&|part| get_angle(part).is_some()) {
        return vec![];
    }
    let likelihood = model.likelihood.inline_definitions();
    let subterms = likelihood.list_subterms();
    let variable = Expr::new_scalar("#channel", Role::Predictor);
    let bounds = model
        .parameters
        .iter()
        .flat_map(|parameter| parameter.lower.iter().chain(&parameter.upper))
        .map(|bound| bound.value.clone());
    let other_uses: Vec<Expr> = model
        .constraints
        .iter()
        .map(|constraint| constraint.build_slack())
        .chain(model.prior.clone())
        .chain(bounds)
        .collect();
    let find_rates = |channel: &Expr| {
        let (parameter, mut rates) =
            (if channel.args().is_empty() { channel } else { &channel.args()[0] }, vec![]);
        let remainder = likelihood.replace_subterms(&mut |part| {
            let (angle, period_count) = get_angle(part).filter(|(angle, _)| angle.contains(channel))?;
            let angle = angle.substitute(channel, &variable);
            let rate = Some(compute_derivative(&angle, &variable)).filter(|rate| {
                !rate.has_parameter() && !rate.varies_by_row() && !angle.depends_on(parameter)
            })?;
            rates.push(rate * Expr::from_integer(period_count));
            Some(Expr::new_scalar(format!("#angle{}", rates.len()), Role::Data))
        });
        let is_periodic = !rates.is_empty()
            && ![&remainder].into_iter().chain(&other_uses).any(|e| e.depends_on(parameter));
        is_periodic.then(|| (channel.clone(), rates))
    };
    subterms
        .iter()
        .filter(|part| is_scalar_parameter(part) || is_linear_predictor(part))
        .filter_map(find_rates)
        .collect()
}
