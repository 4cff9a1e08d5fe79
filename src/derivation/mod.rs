//! Derives the estimator of a model. Every step results from applying a rule to the model's formulas.

mod context;
mod cost;
mod differentiate;
mod document;
mod domain;
mod equation_solver;
mod estimate;
mod gradient;
mod identifiability;
mod information;
mod nonsmooth;

mod loglik;
mod matrix;
mod maximum;
mod naming;
mod normalization;

mod sample;
mod sign;
mod solution;
mod solve;
mod statement;
mod sums;
mod updates;

pub use document::{Block, Chain, Content, Detail, Inline, Line, Math, RichText, Section, Sign, Step};
pub use sample::Sample;
pub use solution::ClosedFormProof;

use crate::algebra::{Expr, Name, Role, normalize_display_order};
use crate::model::Model;
use context::DerivationContext;
use document::row;
use solution::Solution;

/// The results of a derivation, and the sections that show its steps.
#[derive(Clone, Debug)]
pub struct Derivation {
    /// The names that the derivation introduces, each after those that it uses.
    pub definitions: Vec<Expr>,
    /// The sum over rows, with all its constants.
    pub loglik: Expr,
    pub log_prior: Option<Expr>,
    /// `-(loglik + log_prior) / n`, less the terms free of parameters.
    pub cost: Expr,
    /// Each parameter, or its general entry, with the derivative of `loglik + log_prior` in it.
    pub gradient: Vec<(Expr, Expr)>,
    /// The second derivatives on and above the diagonal.
    pub hessian: Vec<(Expr, Expr, Expr)>,
    /// The scalar parameters whose estimate has a formula that respects the domain. Another parameter named
    /// in one stands for its estimate, and comes earlier in this list or has no closed form.
    pub closed_form: Vec<(Expr, Expr)>,
    pub closed_form_proof: ClosedFormProof,
    /// Whether `loglik + log_prior` is proved concave in all the parameters, on a convex domain.
    pub is_concave: bool,
    /// Whether the derivation solves for every parameter and proves the result to be the global maximum wherever it
    /// lies in the domain. Any interior local maximum is then global.
    pub is_estimate_global: bool,
    /// The parameters that can change together without changing the likelihood, on any data.
    pub unidentified_parameters: Vec<Expr>,
    /// The asymptotic variance of each scalar parameter for which the derivation gives one.
    pub variances: Vec<(Expr, Expr)>,
    pub sections: Vec<Section>,
    /// The name of the row index.
    pub row_index: Name,
    /// Every name in the derivation, so that a renderer can avoid clashes with its own symbols.
    pub names: Vec<Name>,
}

impl Model {
    pub fn derive(&self) -> Derivation {
        let mut context = DerivationContext::new(self);
        let mut sections = vec![context.build_model_section(), context.build_likelihood_section()];
        let mut add_section = |section: Section| sections.push(section);

        let (section, loglik) = context.build_loglik_section();
        add_section(section);
        let log_prior = self.prior.as_ref().map(|prior| {
            let (section, log_prior) = context.build_prior_section(prior);
            add_section(section);
            log_prior
        });
        let (section, cost) = context.build_cost_section(&loglik, log_prior.as_ref());
        add_section(section);
        let objective = log_prior.iter().fold(loglik.total.clone(), |total, prior| total + prior);
        context.inlined_objective = sums::remove_constant_terms(&objective).inline_definitions();
        context.unidentified_parameters = context.find_unidentified_parameters();
        let (section, gradient) = context.build_gradient_section(&objective);
        add_section(section);
        let solutions = context.solve_score_equations(&gradient);
        let (mut section, hessian) = context.build_hessian_section(&gradient);
        let is_solved = solutions.len() == gradient.len() && solutions.iter().all(Solution::is_global);
        let is_concave = context.classify_stationary_points(&mut section, &gradient, &hessian, is_solved);
        add_section(section);
        let (section, is_estimate_global) =
            context.build_estimate_section(&gradient, &hessian, &solutions, is_concave);
        add_section(section);
        let (section, variances) =
            context.build_information_section(&gradient, &hessian, is_concave || is_estimate_global).unzip();
        sections.extend(section);
        sections.extend(context.build_computed_section(&loglik.row));

        let closed_forms = solution::list_closed_forms(&solutions);
        let is_introduced =
            |expr: &&Expr| !self.definitions.iter().any(|declared| declared.name() == expr.name());
        Derivation {
            definitions: context.definitions.iter().filter(is_introduced).cloned().collect(),
            loglik: loglik.total,
            log_prior,
            cost,
            gradient,
            hessian,
            closed_form: closed_forms
                .iter()
                .map(|solution| (solution.variable.clone(), normalize_display_order(&solution.value)))
                .collect(),
            closed_form_proof: ClosedFormProof {
                conditions: solution::collect_conditions(closed_forms.iter().copied()),
                is_global: is_estimate_global && closed_forms.len() == self.parameters.len(),
                is_unique: closed_forms.iter().all(|solution| solution.is_unique),
            },
            is_concave,
            is_estimate_global,
            unidentified_parameters: context.unidentified_parameters.clone(),
            variances: variances.unwrap_or_default(),
            sections,
            row_index: self.get_indices().row.clone(),
            names: context.list_names(),
        }
    }
}

impl DerivationContext<'_> {
    /// Returns the section on the numerically stable form, if it uses functions that the derived form does
    /// not.
    fn build_computed_section(&mut self, row: &Expr) -> Option<Section> {
        let computed = self.model.get_stable_form();
        let derived = row.inline_definitions().list_subterms();
        let is_new = |expr: &Expr| {
            let is_stable = matches!(expr.head(), crate::algebra::Head::Call(func) if !func.is_test() && *func != crate::math::Func::Log1p);
            is_stable
                && expr.has_parameter()
                && !derived.iter().any(|derived_part| derived_part.head() == expr.head())
        };
        // The helper functions that remove cancellation would not help a reader.
        let is_helper = |expr: &Expr| {
            use crate::math::Func::{IsBelow, StirlingError};
            matches!(expr.head(), crate::algebra::Head::Call(IsBelow | StirlingError))
        };
        (computed.row.any_subterm(&is_new) && !computed.row.any_subterm(&is_helper))
            .then_some(())
            .filter(|()| computed.row.node_count() <= 200)?;
        let folded = self.definitions.iter().filter(|expr| expr.args().len() == 1).fold(
            computed.row.clone(),
            |expr, named| {
                let body = named.inline_definitions();
                if body.args().is_empty() {
                    expr
                } else {
                    expr.replace_visible(&mut |subexpr| (*subexpr == body).then(|| named.clone()))
                }
            },
        );
        let letter = self.get_symbol("ell l");
        let formula = row![
            self.apply_to_parameters(letter),
            Sign::Equals,
            normalize_display_order(&folded.sum_over_rows())
        ];
        let mut section = Section::new("As computed");
        section.add_block(
            Detail::Normal,
            Line::new(formula, "The same function, in a form that stays finite far into the tails"),
        );
        Some(section)
    }
}

impl Derivation {
    /// Returns the equality chains about the model, without the proofs of rules.
    pub fn list_chains(&self) -> impl Iterator<Item = &Chain> {
        let is_pattern_variable =
            |expr: &Expr| expr.as_symbol().is_some_and(|symbol| symbol.role == Role::Pattern);
        self.sections.iter().flat_map(|section| &section.blocks).filter_map(move |block| {
            match &block.content {
                Content::Chain(chain) if !chain.start.any_subterm(&is_pattern_variable) => Some(chain),
                _ => None,
            }
        })
    }
}
