//! Derives the log-likelihood and the log prior.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::sums::{hoist_constants, split_sum};
use super::{Chain, Detail, Line, Math, RichText, Section, Sign};
use crate::algebra::compute_display_cost;
use crate::algebra::{
    Expr, Head, Phase, Reduction, ReductionDomain, Rule, distribute_coefficients, distribute_sums,
    rewrite_with_rules,
};
use crate::math::Func;

/// Collected terms are preferred if their display cost is at most this percentage of the original.
const MAX_COLLECTED_PERCENT: usize = 92;
/// A condition with a larger operand is not quoted in the reason for a step.
const MAX_QUOTED_OPERAND_SIZE: usize = 5;

/// The log-likelihood of one row, and its sum over rows.
pub struct LogLikelihood {
    pub row: Expr,
    pub total: Expr,
}

impl DerivationContext<'_> {
    pub fn build_loglik_section(&mut self) -> (Section, LogLikelihood) {
        let mut section = Section::new("Log-likelihood");
        let likelihood = &self.model.likelihood;
        let letter = self.get_symbol("ell l");
        let start = likelihood.to_reduction(Reduction::Product, ReductionDomain::Rows).log();
        let opening = "Taking logs keeps the maximum".into();
        let mut chain = Chain::new("Log-likelihood", self.apply_to_parameters(letter), &start, Some(opening));
        chain.add_rule_step(Phase::Logs.get_rule("log-of-product"), &likelihood.log().sum_over_rows());
        self.expand_logs(&mut chain);
        let row = chain.get_result().as_row_sum().map_or(Expr::zero(), |row| self.collect_terms(row));
        chain.add_step("collect-terms", "Collect terms", &row.sum_over_rows());
        let total = self.split_row_sum(&row);
        let rule = Phase::Sums.get_rule(if row.terms().iter().all(Expr::varies_by_row) {
            "constant-factor"
        } else {
            "constant-term"
        });
        match total.terms().iter().all(|term| term.split_coefficient().1.as_row_sum().is_some()) {
            true if total.is_sum() => chain.add_rule_step(Phase::Sums.get_rule("sum-of-terms"), &total),
            _ => chain.add_step(rule.name, "Constants come out of the sum", &total),
        }
        let total = chain.get_result().clone();
        section.add_block(Detail::Brief, chain);
        if !self.assumptions.is_nonnegative(likelihood) {
            section.add_block(
                Detail::Normal,
                prose!["This assumes that the likelihood of every row is positive."],
            );
        }
        (section, LogLikelihood { row, total })
    }

    /// Adds one step for each logarithm rule, and then one for the matches that those steps expose.
    fn expand_logs(&self, chain: &mut Chain) {
        let rules: Vec<&'static Rule> = Phase::Logs.list_rules().iter().collect();
        // log Γ prints the same before and after its rule, so that rule is merged into each other step.
        let log_gamma_rule = Phase::Logs.get_rule("log-of-gamma");
        for round in 0..2 {
            let inlined = inline_products(chain.get_result());
            chain.add_step("definition", "Write out the definition", &inlined);
            for rule in rules.iter().filter(|rule| rule.name != log_gamma_rule.name && round == 0) {
                let rewritten = rewrite_with_rules(chain.get_result(), &[rule], &self.assumptions);
                let proved = rewritten.proved.iter().filter(|test| {
                    rule.name == "log-of-power"
                        && test.args().iter().all(|side| side.node_count() <= MAX_QUOTED_OPERAND_SIZE)
                });
                let proved: Vec<Expr> = proved
                    .filter(|test| test.has_parameter())
                    .take(2)
                    .map(|test| self.strengthen_inequality(test))
                    .collect();
                let reason =
                    if proved.is_empty() { RichText::default() } else { prose![", as ", join_list(proved)] };
                if rewritten.expr != *chain.get_result() {
                    let next = rewrite_with_rules(&rewritten.expr, &[log_gamma_rule], &self.assumptions).expr;
                    chain.add_step(rule.name, prose![rule.reason, reason], &distribute_coefficients(&next));
                }
            }
        }
        let next =
            distribute_coefficients(&rewrite_with_rules(chain.get_result(), &rules, &self.assumptions).expr);
        chain.add_step("log-rules", "The same rules, for the logs that remain", &next);
        chain.add_step(
            "one-class",
            "Each row is in just one class",
            &self.assumptions.simplify_class_sums(chain.get_result()),
        );
    }

    fn strengthen_inequality(&self, test: &Expr) -> Expr {
        let strict = Expr::new_call(Func::Less, test.args().to_vec());
        if self.assumptions.can_prove(&strict) { strict } else { test.clone() }
    }

    /// Collects the terms of `expr` only if that reduces the display cost substantially, since it changes
    /// their order.
    fn collect_terms(&self, expr: &Expr) -> Expr {
        let collected = distribute_coefficients(&self.simplify_expr(expr));
        let count_logs = |expr: &Expr| {
            expr.list_visible_subterms().iter().filter(|subexpr| subexpr.as_call(Func::Log).is_some()).count()
        };
        if 100 * compute_display_cost(&collected) <= MAX_COLLECTED_PERCENT * compute_display_cost(expr)
            && count_logs(&collected) <= count_logs(expr)
        {
            collected
        } else {
            expr.clone()
        }
    }

    /// Splits the sum of `row` over rows. Unless the model is a regression, indicators are distributed over
    /// log densities.
    fn split_row_sum(&self, row: &Expr) -> Expr {
        let is_regression = row.list_visible_subterms().iter().any(|expr| {
            (expr.is_definition() || *expr.head() == Head::Dot)
                && expr.varies_by_row()
                && expr.has_parameter()
        });
        let is_log_density = |sum: &Expr| {
            sum.varies_by_row()
                && sum.has_parameter()
                && sum.any_subterm(&|expr| expr.as_call(Func::Log).is_some())
        };
        let distributed = row.terms().iter().map(|term| {
            match term.factors().iter().filter(|factor| factor.varies_by_row()).count() {
                2.. if is_regression => term.clone(),
                _ => distribute_sums(term, &is_log_density, 1),
            }
        });
        split_sum(&Expr::from_terms(distributed), &self.assumptions)
    }

    /// Returns the section on Bayes' rule, and the log prior.
    pub fn build_prior_section(&mut self, prior: &Expr) -> (Section, Expr) {
        let mut section = Section::new("Prior and posterior");
        let (density, prior_symbol) = (self.get_symbol("p f g"), self.get_symbol("g q w"));
        let (likelihood, loglik, objective) =
            (self.get_symbol("L P"), self.get_symbol("ell l"), self.get_objective_symbol());
        let [prior_density, likelihood, loglik, objective] =
            [prior_symbol, likelihood, loglik, objective].map(|function| self.apply_to_parameters(function));
        let data = Math::Word("data".into());
        let evidence = Math::Applied(density.clone().into(), vec![data.clone()]);
        let mut unknowns: Vec<Math> = self
            .model
            .parameters
            .iter()
            .take(5)
            .map(|parameter| Math::Term(parameter.symbol.clone()))
            .collect();
        let last = if self.model.parameters.len() > 5 {
            unknowns.clear();
            Some(Math::Word("parameters".into()))
        } else {
            unknowns.pop()
        };
        unknowns.extend(last.map(|last| row![last, Sign::Given, data]));
        let posterior = Math::Applied(density.into(), unknowns);
        let bayes_ratio = Math::Fraction(row![likelihood, &prior_density].into(), evidence.clone().into());
        let log_prior = row![Math::Word("log".into()), &prior_density];
        section.add_block(
            Detail::Brief,
            vec![
                Line::new(
                    row![&prior_density, Sign::Equals, crate::algebra::normalize_display_order(prior)],
                    "The prior density",
                ),
                Line::new(
                    row![posterior, Sign::Equals, bayes_ratio],
                    prose!["Bayes' rule; ", evidence, " is free of the parameters"],
                ),
                Line::new(
                    row![&objective, Sign::Equals, loglik, Sign::Plus, &log_prior],
                    "The log posterior, less a constant",
                ),
            ],
        );
        if prior.any_subterm(&|expr| {
            expr.as_call(Func::NotEqual).is_some_and(|sides| matches!(sides[0].head(), Head::Index(_)))
        }) {
            section.add_block(
                Detail::Brief,
                prose!["Class 0 is the baseline. Its parameters are fixed at 0, so they have no prior."],
            );
        }
        let mut chain = Chain::new("Log prior", log_prior, &prior.log(), Some(RichText::default()));
        self.expand_logs(&mut chain);
        chain.add_rule_step(
            Phase::Sums.get_rule("constant-factor"),
            &hoist_constants(chain.get_result(), &self.assumptions),
        );
        let result = chain.get_result().clone();
        section.add_block(Detail::Brief, chain);
        section.add_block(Detail::Brief, match result.has_parameter() {
            true => prose![
                "The MAP estimate maximises ", objective,
                ". It belongs to the parameters as declared: unlike the maximum-likelihood estimate, it moves if they are transformed."
            ],
            false => prose!["The prior is flat, so within its support the MAP estimate is the maximum-likelihood estimate."],
        });
        (section, result)
    }
}

/// Inlines each definition that is a product and occurs only as the argument of a log.
fn inline_products(expr: &Expr) -> Expr {
    let parts = expr.list_visible_subterms();
    let is_product = |named: &Expr| {
        matches!(named.resolve_definition().head(), Head::Mul | Head::Pow | Head::Call(Func::If))
            && named.args().len() == 1
    };
    let is_only_under_log = |named: &Expr| {
        parts
            .iter()
            .all(|subexpr| !subexpr.visible_args().contains(named) || subexpr.as_call(Func::Log).is_some())
    };
    let inlined: Vec<&Expr> = parts
        .iter()
        .filter(|subexpr| subexpr.is_definition() && is_product(subexpr) && is_only_under_log(subexpr))
        .collect();
    expr.inline_matching(&|named| inlined.contains(&named))
}
