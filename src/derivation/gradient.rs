//! The gradient and the Hessian, entry by entry and as matrices.

use super::context::DerivationContext;
use super::document::{prose, row};
use super::sums::{has_row_sum, remove_constant_terms};
use super::{Chain, Detail, Line, Math, Section, Sign};
use crate::algebra::{
    Expr, Phase, Rule, apply_rules, compute_derivative, is_identity, normalize_display_order,
};

/// With more parameters, or a larger gradient entry, the Hessian is not derived.
const MAX_PARAMETER_COUNT: usize = 12;
const MAX_GRADIENT_SIZE: usize = 400;

pub type Gradient = Vec<(Expr, Expr)>;
pub type Hessian = Vec<(Expr, Expr, Expr)>;

impl DerivationContext<'_> {
    pub fn build_gradient_section(&mut self, objective: &Expr) -> (Section, Gradient) {
        let mut section = Section::new("Gradient");
        let (with_definitions, lines) = self.define_subexpressions(&remove_constant_terms(objective));
        section.add_block(Detail::Brief, lines);
        let (objective_symbol, cost) = (self.get_objective_symbol(), self.get_symbol("J C"));
        let (mut gradient, mut applied_rules) = (Vec::new(), Vec::new());
        for parameter in &self.model.parameters {
            let variable = self.build_variable(parameter, false);
            let left = Math::Partial(objective_symbol.clone().into(), vec![variable.clone()]);
            let mut chain = Chain::new(
                format!("Gradient in {}", parameter.name),
                left,
                &objective.to_derivative(&variable),
                None,
            );
            applied_rules.extend(self.differentiate(&mut chain, &with_definitions, &variable));
            let result = chain.get_result().clone();
            section.add_block(Detail::Brief, chain);
            let mut lines = Vec::new();
            if has_row_sum(&result) && (!variable.args().is_empty() || self.model.parameters.len() <= 3) {
                let left = Math::Partial(cost.clone().into(), vec![variable.clone()]);
                let detail = if result.any_subterm(&|expr| expr.is_definition() && expr.varies_by_row()) {
                    Detail::Normal
                } else {
                    Detail::Full
                };
                lines.push(
                    Line::new(
                        row![left, Sign::Equals, self.build_cost_derivative(&result)],
                        "The gradient of the cost",
                    )
                    .with_detail(detail),
                );
            }
            lines.extend(self.build_matrix_gradient_line(&variable, &result));
            section.add_block(Detail::Brief, lines);
            gradient.push((variable, result));
        }
        if gradient.iter().any(|(variable, score)| {
            self.may_be_discontinuous(variable) || score.any_subterm(&super::domain::is_parameter_step)
        }) {
            section.add_block(
                Detail::Normal,
                prose![
                    "These derivatives, and the second ones, hold away from the kinks and jumps of ",
                    &objective_symbol,
                    "."
                ],
            );
        }
        applied_rules.sort_by_key(|rule| rule.name);
        applied_rules.dedup_by_key(|rule| rule.name);
        for chain in applied_rules.into_iter().flat_map(|rule| self.prove_derivative_rule(rule, objective)) {
            section.add_block(Detail::Full, prose!["From the definition:"]);
            section.add_block(Detail::Full, chain);
        }
        (section, gradient)
    }

    /// Returns the derivative of the cost for `score`, with the minus sign absorbed into a difference where
    /// there is one.
    pub fn build_cost_derivative(&self, score: &Expr) -> Expr {
        let absorb_minus = |term: &Expr| {
            let (sum, scale) = term.split_factors(|factor| factor.as_row_sum().is_some());
            let body = sum.as_row_sum().filter(|_| !scale.has_minus_sign())?;
            let is_difference = |factor: &&Expr| {
                factor.is_sum()
                    && factor.args().iter().any(Expr::has_minus_sign)
                    && !factor.args()[0].is_one()
            };
            let difference = body.factors().iter().find(is_difference)?;
            Some(scale * (body / difference * -difference).sum_over_rows())
        };
        let terms = score
            .terms()
            .iter()
            .map(|term| absorb_minus(term).unwrap_or_else(|| -term) / &self.assumptions.row_count);
        normalize_display_order(&Expr::from_terms(terms))
    }

    /// Proves a derivative rule from the definition of its function, for each call in the model.
    fn prove_derivative_rule(&self, rule: &'static Rule, objective: &Expr) -> Vec<Chain> {
        let calls = objective.list_subterms();
        let build_proof = |form: &crate::algebra::Form| {
            let [call, variable] = form.left.args() else { return None };
            let model_call =
                calls.iter().find(|expr| expr.head() == call.head() && call.args().len() == 1)?;
            let expanded = apply_rules(call, &[Phase::Definitions], &Default::default());
            let expanded_derivative = compute_derivative(&expanded, variable);
            (expanded != *call
                && model_call.has_parameter()
                && is_identity(&expanded_derivative, &form.right, &self.assumptions))
            .then_some(())?;
            let mut chain = Chain::new(
                format!("Proof of {}", rule.name),
                Math::Term(form.left.clone()),
                &form.left,
                None,
            );
            chain.add_step("definition", "The definition", &expanded.to_derivative(variable));
            chain.add_step("chain-rule", "Differentiate, by the chain rule", &expanded_derivative);
            chain.add_step(
                "collect-terms",
                "Write it as this product",
                &apply_rules(&form.right, &[Phase::Definitions], &Default::default()),
            );
            chain.add_step("definition", "The definition again", &form.right);
            Some(chain)
        };
        rule.forms.iter().filter_map(build_proof).collect()
    }

    pub fn build_hessian_section(&mut self, gradient: &Gradient) -> (Section, Hessian) {
        let mut section = Section::new("Hessian");
        if gradient.len() > MAX_PARAMETER_COUNT
            || gradient.iter().any(|(_, score)| score.node_count() > MAX_GRADIENT_SIZE)
        {
            section.add_block(
                Detail::Brief,
                prose![
                    "The second derivatives are too many or too long to print. A fit evaluates them exactly."
                ],
            );
            return (section, vec![]);
        }
        let objective_symbol = self.get_objective_symbol();
        let (mut chains, mut pairs) = (Vec::new(), Vec::new());
        for (index, (first, score)) in gradient.iter().enumerate() {
            for parameter in &self.model.parameters[index..] {
                let second = self.build_variable(parameter, !first.args().is_empty());
                let left =
                    Math::Partial(objective_symbol.clone().into(), vec![first.clone(), second.clone()]);
                let title = format!(
                    "Second derivative in {} and {}",
                    self.model.parameters[index].name, parameter.name
                );
                let mut chain = Chain::new(title, left, &score.to_derivative(&second), None);
                self.differentiate(&mut chain, score, &second);
                chains.push(chain);
                pairs.push((first.clone(), second));
            }
        }
        let entries: Vec<Expr> = chains.iter().map(|chain| chain.get_result().clone()).collect();
        let mut named = entries.clone();
        let lines: Vec<Line> =
            std::iter::from_fn(|| self.define_repeated_subexpression(&mut named)).take(3).collect();
        let mut results = Vec::new();
        for (chain, named) in chains.into_iter().zip(&named) {
            results.push(Line::new(row![&chain.left, Sign::Equals, normalize_display_order(named)], ""));
            section.add_block(Detail::Full, chain);
        }
        section.add_block(Detail::Brief, [lines, results].concat());
        let hessian: Hessian =
            pairs.into_iter().zip(entries).map(|((first, second), entry)| (first, second, entry)).collect();
        if let [(_, _, entry)] = &hessian[..] {
            let lines: Vec<Line> = self.build_matrix_hessian_line(entry).into_iter().collect();
            section.add_block(Detail::Brief, lines);
        }
        (section, hessian)
    }
}
