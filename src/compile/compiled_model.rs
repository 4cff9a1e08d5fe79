//! Splits a model's objective into components by evaluation cost, and compiles each component.
//!
//! | terms | cost |
//! |---|---|
//! | parameters × data | one pass per fit, for the sufficient statistics |
//! | in one count and scalar parameters | once for each distinct count |
//! | the rest, if quadratic | one pass per fit, and then their Taylor series |
//! | the rest, otherwise | one pass per iteration |

use super::formula::{EvaluationMode, Formula, Inputs, get_weight_symbol, is_costly};
use super::parameter_roles::ParameterRoles;
use super::shape::{self, Kink};
use super::unroll::{has_role, instantiate_indices, unroll_reductions};
use super::{CompileError, Layout};
use crate::algebra::{Assumptions, Expr, Head, Map, Name, Reduction, ReductionDomain, Role, Set, is_concave};
use crate::math::Func;
use crate::model::{Bound, Model};
use crate::objective::DerivativeOrder;
use crate::tape::Tape;

/// The data-independent compiled form of a model.
pub struct CompiledModel {
    /// The unsplit log-likelihood of one row, multiplied by the row weight.
    pub(super) row: Expr,
    pub(super) main: Option<MainSum>,
    /// Each count column, with a formula that reads only that column and the weight.
    pub(super) count_terms: Vec<(Expr, Formula)>,
    pub(super) statistics: Statistics,
    /// The terms that read the data only through `statistics`.
    pub(super) statistic_terms: Formula,
    pub(super) priors: Vec<Formula>,
    /// Penalties that sum to 0 at feasible points and increase with the constraint violation.
    pub(super) violations: Vec<Formula>,
    pub(super) nonsmooth_formulas: Vec<NonsmoothFormula>,
    /// Minus the weighted sum of the squares of the main sum's predictors, whose Hessian gives the rank.
    pub(super) predictor_squares: Option<Formula>,
    pub(super) roles: ParameterRoles,
    /// The lower and upper bound of each declared parameter.
    pub(super) bounds: Vec<[Option<Formula>; 2]>,
    /// Parameters in which the objective is exactly quadratic when the others are fixed.
    pub(super) linear_parameters: Vec<Name>,
    /// Whether every local maximum is proved to be global.
    pub is_unimodal: bool,
}

/// The terms that need a pass over the rows.
pub(super) struct MainSum {
    pub sum: Formula,
    /// The data-independent factor that is common to all terms of `sum`.
    pub coefficient: Option<Formula>,
    pub is_quadratic: bool,
    /// Whether it is unimodal for every value of its coefficient.
    is_unimodal: bool,
}

/// Sufficient statistics: row sums of parameter-free formulas.
pub(super) struct Statistics {
    pub symbols: Vec<Expr>,
    pub inputs: Inputs,
    pub tape: Tape,
}

/// A kink or a constraint boundary of the objective, located where `argument` is 0.
pub(super) struct NonsmoothFormula {
    pub argument: Formula,
    pub kind: NonsmoothKind,
    /// Whether `argument` has one value per data row.
    pub is_per_row: bool,
}

pub(super) enum NonsmoothKind {
    /// With the coefficient of |`argument`|.
    Kink(Formula),
    /// The model constraint with this index, which requires `argument` ≥ 0.
    Constraint(usize),
}

impl CompiledModel {
    /// Returns `NeedsData` if `layout` is `None` and a sum over an axis must be unrolled.
    pub fn new(model: &Model, layout: Option<&Layout>) -> Result<CompiledModel, CompileError> {
        CompiledModel::compile_row(model, model.get_stable_form().get_fastest_row(), layout)
    }

    /// As `new`, for this form of one row's log-likelihood.
    pub(super) fn compile_row(
        model: &Model,
        row: &Expr,
        layout: Option<&Layout>,
    ) -> Result<CompiledModel, CompileError> {
        let stable_form = model.get_stable_form();
        let row = unroll_reductions(row, layout)?;
        let apply_weight =
            |expr: &Expr| if model.weight.is_some() { expr * &get_weight_symbol() } else { expr.clone() };
        let terms = ClassifiedTerms::classify_row(&row, model);
        let (statistics, statistic_terms) = compile_statistics(&terms.separable, &apply_weight)?;
        let mut nonsmooth_formulas = vec![];
        // Where only the stable form has a branch, its two sides are the same smooth function.
        let nonsmooth_row = if shape::is_smooth(&model.likelihood) { Expr::zero() } else { row.clone() };
        for kink in shape::find_kinks(&nonsmooth_row) {
            nonsmooth_formulas.push(NonsmoothFormula::from_kink(
                &Kink { slope: apply_weight(&kink.slope), ..kink },
                &[],
                true,
            )?);
        }
        let mut priors = vec![];
        for (body, entries) in split_prior(&stable_form.prior, &model.facts, layout)? {
            priors.push(Formula::from_entries(&body, &entries, EvaluationMode::SUMS)?);
            for kink in shape::find_kinks(&body) {
                nonsmooth_formulas.push(NonsmoothFormula::from_kink(&kink, &entries, false)?);
            }
        }
        let linear_parameters = if nonsmooth_formulas.is_empty() && model.constraints.is_empty() {
            find_linear_parameters(model, &(&row + &stable_form.prior))
        } else {
            vec![]
        };
        let mut violations = vec![];
        let mut slacks = vec![];
        for (index, constraint) in model.constraints.iter().enumerate() {
            for slack in instantiate_indices(&constraint.build_slack().inline_definitions(), layout)? {
                slacks.push(slack.clone());
                let is_satisfied = Expr::zero()
                    .apply_binary(if constraint.open { Func::Less } else { Func::LessEqual }, &slack);
                let violation = Expr::one() + slack.apply_unary(Func::Abs).apply_unary(Func::Log1p);
                let violation = Expr::new_call(Func::If, vec![is_satisfied, Expr::zero(), violation]);
                let violation = if slack.varies_by_row() { apply_weight(&violation) } else { violation };
                violations.push(Formula::new(&violation, &[EvaluationMode::Sum(DerivativeOrder::Value)])?);
                let argument = Formula::new(&slack, &[EvaluationMode::Values, EvaluationMode::Gradients])?;
                nonsmooth_formulas.push(NonsmoothFormula {
                    argument,
                    kind: NonsmoothKind::Constraint(index),
                    is_per_row: slack.varies_by_row(),
                });
            }
        }
        let main = compile_main_sum(&terms.general, &model.facts, &apply_weight)?;
        let is_least_squares = main.as_ref().is_some_and(|main| main.is_quadratic);
        let is_only_scaled = is_only_scaled(&terms, main.as_ref());
        let compile_bound = |bound: &Option<Bound>| {
            bound
                .as_ref()
                .map(|bound| Formula::new(&bound.value.inline_definitions(), &[EvaluationMode::Gradients]))
                .transpose()
        };
        let count_terms = terms.by_count_column.into_iter().map(|(column, terms)| {
            Ok((
                column,
                Formula::new(&(Expr::from_terms(terms) * get_weight_symbol()), EvaluationMode::SUMS)?,
            ))
        });
        let is_unimodal =
            (main.as_ref().is_some_and(|main| main.is_unimodal) && priors.is_empty() && is_only_scaled
                || [&row, &stable_form.prior].into_iter().all(|term| is_concave(term, &model.facts)))
                && model.has_convex_domain();
        Ok(CompiledModel {
            is_unimodal,
            roles: ParameterRoles::new(model, &row, &slacks, &nonsmooth_row, is_least_squares)?,
            predictor_squares: main
                .as_ref()
                .map(|main| compile_predictor_squares(main, model))
                .transpose()?
                .flatten(),
            count_terms: count_terms.collect::<Result<_, CompileError>>()?,
            bounds: model
                .parameters
                .iter()
                .map(|p| Ok([compile_bound(&p.lower)?, compile_bound(&p.upper)?]))
                .collect::<Result<_, CompileError>>()?,
            row: apply_weight(&row),
            main,
            statistics,
            statistic_terms,
            priors,
            violations,
            nonsmooth_formulas,
            linear_parameters,
        })
    }

    /// Whether the score equations may have a solution in closed form.
    pub fn may_have_closed_form(&self) -> bool {
        self.nonsmooth_formulas.iter().any(|edge| edge.is_per_row)
            || self.main.as_ref().is_none_or(|main| main.is_quadratic)
    }
}

impl NonsmoothFormula {
    fn from_kink(kink: &Kink, entries: &[Expr], in_data: bool) -> Result<NonsmoothFormula, CompileError> {
        let compile = |expr, modes| {
            if entries.is_empty() {
                Formula::new(expr, modes)
            } else {
                Formula::from_entries(expr, entries, modes)
            }
        };
        let argument = compile(&kink.argument, &[EvaluationMode::Values, EvaluationMode::Gradients])?;
        Ok(NonsmoothFormula {
            argument,
            kind: NonsmoothKind::Kink(compile(&kink.slope, &[EvaluationMode::Values])?),
            is_per_row: in_data,
        })
    }
}

/// The terms of a row's log-likelihood, classified by evaluation strategy.
#[derive(Default)]
struct ClassifiedTerms {
    separable: Vec<Expr>,
    by_count_column: Map<Expr, Vec<Expr>>,
    general: Vec<Expr>,
}

impl ClassifiedTerms {
    fn classify_row(row: &Expr, model: &Model) -> ClassifiedTerms {
        let mut terms = ClassifiedTerms::default();
        let mut pending: Vec<Expr> = row.terms().iter().rev().cloned().collect();
        while let Some(term) = pending.pop() {
            let (coefficient, rest) = term.split_coefficient();
            if rest.is_sum() {
                pending
                    .extend(rest.scale_terms(&Expr::from_number(coefficient)).terms().iter().rev().cloned());
            } else if let Some(column) = find_count_column(&term, model) {
                terms.by_count_column.entry(column).or_default().push(term);
            } else if term.factors().iter().all(|factor| !factor.varies_by_row() || !factor.has_parameter()) {
                terms.separable.push(term);
            } else {
                terms.general.push(term);
            }
        }
        terms
    }
}

/// The only column that `term` reads, if it is a count and a frequency table would reduce the cost.
fn find_count_column(term: &Expr, model: &Model) -> Option<Expr> {
    let subterms = term.list_subterms();
    let mut data = subterms.iter().filter(|part| has_role(part, Role::Data));
    let column =
        data.next().filter(|column| column.as_symbol().is_some_and(|symbol| symbol.axes.is_empty()))?;
    let has_call = |predicate: &dyn Fn(Func) -> bool| {
        subterms
            .iter()
            .any(|part| part.varies_by_row() && matches!(part.head(), Head::Call(f) if predicate(*f)))
    };
    let is_count = model.facts.is_integer(column)
        || (has_call(&|f| matches!(f, Func::Lgamma | Func::Factorial)) && !term.has_parameter());
    let is_mixed = term.factors().iter().any(|factor| factor.varies_by_row() && factor.has_parameter());
    (data.next().is_none() && is_count && (is_mixed || has_call(&is_costly))).then(|| column.clone())
}

/// Whether the other terms and the coefficient only scale the main sum S, by a scalar s that S lacks.
/// They must have the form a·u + b·exp(k·u)·S, where u is s or log s, which has at most one stationary
/// point in u.
fn is_only_scaled(terms: &ClassifiedTerms, main: Option<&MainSum>) -> bool {
    let Some(main) = main else { return false };
    let coefficient = main.coefficient.as_ref().map_or(Expr::one(), |coefficient| coefficient.body.clone());
    let others = terms
        .separable
        .iter()
        .chain(terms.by_count_column.values().flatten())
        .filter(|term| term.has_parameter());
    let get_varying = |term: &Expr| term.split_factors(Expr::has_parameter).0;
    let mut outer_factors = others.map(get_varying);
    let scale_factor = get_varying(&coefficient);
    if scale_factor.is_one() {
        return outer_factors.next().is_none();
    }
    let (base, exponent) = scale_factor.split_power();
    let (scale, is_log_scale) = match base.as_call(Func::Exp) {
        Some([argument]) => (get_varying(argument), true),
        _ => (base, false),
    };
    let is_linear_in_log = |factor: Expr| match factor.as_call(Func::Log) {
        Some([argument]) => !is_log_scale && get_varying(argument).split_power().0 == scale,
        _ => is_log_scale && factor == scale,
    };
    let is_in_sum =
        terms.general.iter().any(|term| term.split_factors(Expr::varies_by_row).0.depends_on(&scale));
    has_role(&scale, Role::Parameter)
        && !exponent.has_parameter()
        && !is_in_sum
        && outer_factors.all(is_linear_in_log)
}

/// Compiles the sufficient statistics of separable `terms`, and their total as a function of those.
fn compile_statistics(
    terms: &[Expr],
    apply_weight: &dyn Fn(&Expr) -> Expr,
) -> Result<(Statistics, Formula), CompileError> {
    let mut summands = Set::default();
    let symbol = |index: usize| Expr::new_scalar(format!("#sum{index}"), Role::Constant);
    let total = Expr::from_terms(terms.iter().map(|term| {
        let (summand, coefficient) = term.split_factors(Expr::varies_by_row);
        coefficient * symbol(summands.insert_full(apply_weight(&summand)).0)
    }));
    let summands: Vec<Expr> = summands.into_iter().collect();
    let inputs = Inputs::from_formulas(&summands, false);
    let statistics = Statistics {
        symbols: (0..summands.len()).map(symbol).collect(),
        tape: inputs.compile_tape(&[], &summands)?,
        inputs,
    };
    Ok((statistics, Formula::from_entries(&total, &[], EvaluationMode::SUMS)?))
}

fn compile_main_sum(
    terms: &[Expr],
    facts: &Assumptions,
    apply_weight: &dyn Fn(&Expr) -> Expr,
) -> Result<Option<MainSum>, CompileError> {
    let Some(first) = terms.first() else { return Ok(None) };
    let is_shared = |factor: &Expr| {
        !factor.varies_by_row()
            && factor.has_parameter()
            && terms.iter().all(|term| term.factors().contains(factor))
    };
    let coefficient = first.split_factors(is_shared).0;
    let sum = Expr::from_terms(terms.iter().map(|term| term.split_factors(is_shared).1));
    let is_quadratic = shape::is_quadratic(&sum, &Expr::has_parameter);
    let is_scaled = !coefficient.is_one() && facts.is_positive(&coefficient);
    Ok(Some(MainSum {
        is_quadratic,
        is_unimodal: is_quadratic || (is_scaled && is_concave(&sum, facts)),
        sum: Formula::new(&apply_weight(&sum), EvaluationMode::SUMS)?,
        coefficient: (!coefficient.is_one())
            .then(|| Formula::new(&coefficient, EvaluationMode::SUMS))
            .transpose()?,
    }))
}

/// Splits `prior` into sums over entries, each with the entries that it reads, and a remainder.
fn split_prior(
    prior: &Expr,
    facts: &Assumptions,
    layout: Option<&Layout>,
) -> Result<Vec<(Expr, Vec<Expr>)>, CompileError> {
    let mut by_entries: Vec<(Expr, Vec<Expr>)> = vec![];
    let mut rest = vec![];
    for term in prior.terms() {
        let Some((body, entries)) = match_sum_over_entries(term, facts) else {
            rest.push(unroll_reductions(term, layout)?);
            continue;
        };
        match by_entries.iter_mut().find(|(_, existing_entries)| *existing_entries == entries) {
            Some((total, _)) => *total = &*total + &body,
            None => by_entries.push((body, entries)),
        }
    }
    let rest = Expr::from_terms(rest);
    by_entries.extend((!rest.is_zero()).then_some((rest, vec![])));
    Ok(by_entries)
}

/// If `term` is a sum over every entry of some parameters, its body and those entries.
fn match_sum_over_entries(term: &Expr, facts: &Assumptions) -> Option<(Expr, Vec<Expr>)> {
    let is_sum = |factor: &Expr| {
        matches!(factor.head(), Head::Reduce(Reduction::Sum, ReductionDomain::Entries { .. }) | Head::Dot)
    };
    let (mut body, mut indices) = (term.clone(), vec![]);
    while let (sum, factor) = body.split_factors(is_sum)
        && !sum.is_one()
    {
        let (index, inner) = match sum.parts() {
            (Head::Reduce(_, ReductionDomain::Entries { index, .. }), [inner]) => {
                (Expr::new_index(index.clone()), inner.clone())
            }
            (Head::Dot, [left, right]) => {
                let index = Expr::new_index("#j");
                (index.clone(), left.with_subscript(&index) * right.with_subscript(&index))
            }
            _ => return None,
        };
        indices.push(index);
        body = factor * inner;
    }
    // The rows are the entries that exist, so none is of the first class, which has no prior.
    for index in &indices {
        let is_class = body.find_axis(index.name()?).is_some_and(|axis| facts.is_class(&axis));
        if is_class {
            body = body.substitute(&index.apply_binary(Func::NotEqual, &Expr::zero()), &Expr::one());
        }
    }
    let subterms = body.list_subterms();
    let arrays =
        subterms.iter().filter(|part| part.as_symbol().is_some_and(|symbol| !symbol.axes.is_empty()));
    let entries: Vec<Expr> = arrays.cloned().collect();
    let is_entry = |entry: &Expr| {
        has_role(entry, Role::Parameter)
            && entry.args().len() == indices.len()
            && entry.args() == entries[0].args()
            && indices.iter().all(|index| entry.args().contains(index))
    };
    let is_other = |part: &Expr| matches!(part.head(), Head::Reduce(..) | Head::Dot | Head::Index(_));
    let is_elementwise = !indices.is_empty() && !body.list_visible_subterms().iter().any(is_other);
    (is_elementwise && !entries.is_empty() && entries.iter().all(is_entry)).then_some((body, entries))
}

/// A maximal set of unbounded parameters in which `objective` is quadratic.
fn find_linear_parameters(model: &Model, objective: &Expr) -> Vec<Name> {
    let mut names = vec![];
    for parameter in model.parameters.iter().filter(|p| p.lower.is_none() && p.upper.is_none()) {
        names.push(parameter.name.clone());
        if !shape::is_quadratic(objective, &|symbol| symbol.name().is_some_and(|name| names.contains(name))) {
            names.pop();
        }
    }
    names
}

fn compile_predictor_squares(main: &MainSum, model: &Model) -> Result<Option<Formula>, CompileError> {
    let predictors = &main.sum.inputs.predictors;
    let squares = -Expr::from_terms(predictors.iter().map(|predictor| predictor.symbol.powi(2)));
    let body = if model.weight.is_some() { squares * get_weight_symbol() } else { squares };
    (!predictors.is_empty())
        .then(|| Formula::from_predictors(body, predictors.clone(), EvaluationMode::SUMS))
        .transpose()
}
