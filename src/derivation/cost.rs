//! The cost function, and its conventional name where it has one.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::loglik::LogLikelihood;
use super::sums::{hoist_constants, remove_constant_terms};
use super::{Chain, Detail, Line, Math, RichText, Section, Sign};
use crate::algebra::{Expr, Head, Reduction, ReductionDomain, compute_derivative, normalize_display_order};
use crate::math::Func;

/// A larger definition of a fitted value keeps its name in the cost.
const MAX_INLINED_DEFINITION_SIZE: usize = 30;
/// A larger likelihood is not tested for normalisation over a binary response, to bound the cost of the proof.
const MAX_BINARY_LIKELIHOOD_SIZE: usize = 100;

/// `scale · ∑ weight · loss(residual)`, where the loss is a square or an absolute value.
struct Loss {
    scale: Expr,
    /// The term without `scale`.
    total: Expr,
    residual: Expr,
    is_square: bool,
    is_weighted: bool,
}

impl DerivationContext<'_> {
    pub fn build_cost_section(
        &mut self,
        loglik: &LogLikelihood,
        log_prior: Option<&Expr>,
    ) -> (Section, Expr) {
        let mut section = Section::new("Cost");
        let (letter, objective) = (self.get_symbol("J C"), self.get_objective_symbol());
        let full_objective = log_prior.iter().fold(loglik.total.clone(), |total, prior| total + *prior);
        let varying_objective = hoist_constants(&remove_constant_terms(&full_objective), &self.assumptions);
        let scale = -self.assumptions.row_count.recip();
        let should_scale_terms = varying_objective.depends_on(&self.assumptions.row_count)
            || varying_objective.terms().iter().all(Expr::has_minus_sign);
        let cost = normalize_display_order(&if should_scale_terms {
            varying_objective.scale_terms(&scale)
        } else {
            scale * &varying_objective
        });
        let left = self.apply_to_parameters(letter.clone());
        let ratio = Math::Fraction(
            self.apply_to_parameters(objective.clone()).into(),
            Math::Term(self.assumptions.row_count.clone()).into(),
        );
        let mut definition = row![&left, Sign::Equals, Sign::Minus, ratio];
        if varying_objective != full_objective {
            definition = row![definition, Sign::Plus, Math::Word("constant".into())];
        }
        section.add_block(
            Detail::Normal,
            Line::new(definition, prose!["Maximising ", objective, " is minimising ", letter]),
        );
        let opening = if varying_objective == full_objective {
            ""
        } else {
            "Terms free of the parameters are left out"
        };
        section.add_block(Detail::Brief, Chain::new("Cost", left, &cost, Some(opening.into())));
        self.describe_cost(&mut section, &varying_objective, &loglik.row);
        (section, cost)
    }

    fn describe_cost(&mut self, section: &mut Section, varying_objective: &Expr, row: &Expr) {
        let losses: Vec<Loss> =
            varying_objective.terms().iter().filter_map(|term| self.match_loss(term)).collect();
        let (data_losses, penalties): (Vec<&Loss>, Vec<&Loss>) =
            losses.iter().partition(|loss| loss.residual.varies_by_row());
        let cost = self.get_symbol("J C");
        if let [data_loss] = data_losses[..] {
            let shares_parameter = |expr: &Expr| {
                self.model.parameters.iter().any(|parameter| {
                    data_loss.residual.depends_on(&parameter.symbol) && expr.depends_on(&parameter.symbol)
                })
            };
            let dependent_term_count =
                varying_objective.terms().iter().filter(|term| shares_parameter(term)).count();
            let penalised: Vec<&&Loss> =
                penalties.iter().filter(|penalty| shares_parameter(&penalty.residual)).collect();
            if dependent_term_count == 1 + penalised.len() && !shares_parameter(&data_loss.scale) {
                let scale = (Expr::from_integer(if data_loss.is_square { 2 } else { 1 })
                    * &self.assumptions.row_count)
                    .recip();
                let terms = penalised.iter().map(|penalty| {
                    &scale * self.simplify_expr(&(&penalty.scale / &data_loss.scale)) * &penalty.total
                });
                let standard_cost = &scale * inline_fitted_value(&data_loss.total, &data_loss.residual)
                    + Expr::from_terms(terms);
                let name = match (data_loss.is_square, data_loss.is_weighted) {
                    (true, false) => "least-squares",
                    (true, true) => "weighted least-squares",
                    (false, _) => "least-absolute-deviations",
                };
                let penalty = if penalised.is_empty() { "" } else { " with a penalty" };
                if standard_cost == varying_objective.scale_terms(&-self.assumptions.row_count.recip()) {
                    section.add_block(Detail::Brief, prose![format!("This is the {name} cost{penalty}.")]);
                } else {
                    section.add_block(
                        Detail::Brief,
                        prose![
                            self.describe_fixed_parameters(&data_loss.residual),
                            cost,
                            self.describe_varied_parameters(&data_loss.residual),
                            format!(" is minimising the {name} cost{penalty}")
                        ],
                    );
                    section.add_block(
                        Detail::Brief,
                        Line::new(Math::Term(normalize_display_order(&standard_cost)), ""),
                    );
                }
            }
        } else if let Some((residual, width)) = self.match_symmetric_support()
            && self.assumptions.is_positive(&-compute_derivative(varying_objective, &width))
            && self.model.parameters.iter().all(|parameter| {
                !(varying_objective.depends_on(&parameter.symbol) && residual.depends_on(&parameter.symbol))
            })
        {
            let max_error = inline_fitted_value(
                &residual.apply_unary(Func::Abs).to_reduction(Reduction::Max, ReductionDomain::Rows),
                &residual,
            );
            let reason = prose![
                cost,
                " rises with ",
                &width,
                ", which must cover every error. So the fit minimises the largest error, ",
                max_error,
                "."
            ];
            section.add_block(Detail::Brief, reason);
        } else if self.is_cross_entropy(row) {
            let subexpr =
                if self.model.prior.is_some() { "The part that comes from the data" } else { "This" };
            section.add_block(Detail::Brief, prose![subexpr, " is the cross-entropy, or log loss."]);
        }
        for penalty in penalties {
            let name = if penalty.is_square { "ridge" } else { "lasso" };
            section.add_block(
                Detail::Brief,
                prose![
                    format!("The prior adds the {name} penalty "),
                    normalize_display_order(&(&penalty.scale * &penalty.total)),
                    "."
                ],
            );
        }
    }

    fn describe_fixed_parameters(&self, residual: &Expr) -> RichText {
        let others: Vec<&Expr> = self
            .model
            .parameters
            .iter()
            .map(|parameter| &parameter.symbol)
            .filter(|parameter| !residual.depends_on(parameter))
            .collect();
        if others.is_empty() {
            "Minimising ".into()
        } else {
            prose!["For any ", join_list(others), ", minimising "]
        }
    }

    fn describe_varied_parameters(&self, residual: &Expr) -> RichText {
        let dependencies: Vec<&Expr> = self
            .model
            .parameters
            .iter()
            .map(|parameter| &parameter.symbol)
            .filter(|parameter| residual.depends_on(parameter))
            .collect();
        if dependencies.len() == self.model.parameters.len() {
            RichText::default()
        } else {
            prose![" over ", join_list(dependencies)]
        }
    }

    fn match_loss(&self, term: &Expr) -> Option<Loss> {
        let is_loss = |expr: &Expr| {
            expr.has_parameter()
                && (expr.as_call(Func::Abs).is_some() || expr.split_power().1.as_integer() == Some(2))
        };
        let (total, scale) =
            term.split_factors(|factor| matches!(factor.head(), Head::Reduce(Reduction::Sum, _)));
        let (total, scale) = if total.is_one() { term.split_factors(is_loss) } else { (total, scale) };
        let body = if matches!(total.head(), Head::Reduce(..)) { &total.args()[0] } else { &total };
        let (loss, weight) = body.split_factors(Expr::has_parameter);
        let is_loss_term = is_loss(&loss)
            && self.assumptions.is_positive(&-&scale)
            && self.assumptions.is_nonnegative(&weight)
            && loss.varies_by_row() != self.model.prior.as_ref().is_some_and(|_| !body.varies_by_row());
        let residual = loss.args().first().filter(|_| is_loss_term)?.clone();
        Some(Loss {
            scale: -scale,
            is_square: *loss.head() == Head::Pow,
            is_weighted: !weight.is_one() || self.model.weight.is_some(),
            residual,
            total,
        })
    }

    /// Returns the residual and the half-width, if the support is an interval of constant width around a
    /// fitted value.
    fn match_symmetric_support(&self) -> Option<(Expr, Expr)> {
        let slacks: Vec<Expr> = self
            .model
            .constraints
            .iter()
            .filter(|constraint| constraint.is_support)
            .map(|constraint| constraint.build_slack())
            .collect();
        let [lower_slack, upper_slack] = &slacks[..] else { return None };
        let half = Expr::from_ratio(1, 2);
        let (width, residual) =
            ((lower_slack + upper_slack).scale_terms(&half), (lower_slack - upper_slack).scale_terms(&half));
        (width.as_symbol().is_some()
            && width.has_parameter()
            && residual.has_parameter()
            && !self.model.likelihood.varies_by_row())
        .then_some((residual, width))
    }

    /// Whether a row's log-likelihood is the log of the probability of the one class that it is in.
    fn is_cross_entropy(&self, row: &Expr) -> bool {
        let mut classes = self.model.data.iter().filter(|data| row.depends_on(&data.symbol));
        let has_logs =
            row.terms().iter().all(|term| term.any_subterm(&|expr| expr.as_call(Func::Log).is_some()));
        classes.any(|data| {
            self.assumptions.is_class(&data.name) && has_logs
                || self.find_success_probability(&data.symbol).is_some()
        })
    }

    /// Returns the probability that the binary `response` is 1, if the likelihoods of 0 and 1 add up to 1.
    pub fn find_success_probability(&self, response: &Expr) -> Option<Expr> {
        let is_scalar = response.as_symbol().is_some_and(|symbol| symbol.axes.is_empty());
        let likelihood = Some(&self.model.likelihood).filter(|likelihood| {
            is_scalar
                && self.assumptions.is_binary(response)
                && likelihood.node_count() < MAX_BINARY_LIKELIHOOD_SIZE
        })?;
        let [zero, one] = [Expr::zero(), Expr::one()].map(|value| likelihood.substitute(response, &value));
        (one.has_parameter() && crate::algebra::is_identity(&(&zero + &one), &Expr::one(), &self.assumptions))
            .then_some(one)
    }
}

/// Inlines the definition of the fitted value in `residual`, so that its parameters are visible in `expr`.
fn inline_fitted_value(expr: &Expr, residual: &Expr) -> Expr {
    let is_short = |named: &Expr| {
        named.has_parameter()
            && residual.terms().iter().any(|term| term.factors().contains(named))
            && named.args()[0].node_count() <= MAX_INLINED_DEFINITION_SIZE
    };
    expr.inline_matching(&is_short)
}
