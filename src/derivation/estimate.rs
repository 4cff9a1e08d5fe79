//! The section that finds the estimate: the closed forms with their conditions, and otherwise the update rules.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::domain::is_parameter_step;
use super::equation_solver::build_equation_line;
use super::gradient::{Gradient, Hessian};
use super::solution::{Optimality, Solution, collect_conditions};
use super::{Detail, RichText, Section, Sign};
use crate::algebra::{Expr, distribute_sums, normalize_display_order};
use crate::math::Func;

/// Lists the names of `variables`, without indices.
fn list_names<'a>(variables: impl IntoIterator<Item = &'a Expr>) -> RichText {
    join_list(variables.into_iter().map(|variable| Expr::from_parts(variable.head().clone(), vec![])))
}

impl DerivationContext<'_> {
    /// Returns the section, and whether it proves a closed form for every parameter to be the global maximum.
    pub fn build_estimate_section(
        &mut self,
        gradient: &Gradient,
        hessian: &Hessian,
        solutions: &[Solution],
        is_concave: bool,
    ) -> (Section, bool) {
        let mut section = Section::new("Estimate");
        let is_identified = self.unidentified_parameters.is_empty();
        if !is_identified {
            section.add_block(Detail::Brief, self.describe_unidentified_parameters());
        }
        let (mut is_coupled, mut has_constrained_vector) = (false, false);
        let mut unsolved: Gradient = Vec::new();
        for (variable, score) in gradient {
            if solutions.iter().any(|solution| solution.variable == *variable) {
                continue;
            }
            let is_regular = !self.may_be_discontinuous(variable) && !self.affects_support(variable);
            let Some(lines) = self.derive_normal_equations(variable, score).filter(|_| is_regular) else {
                unsolved.push((variable.clone(), score.clone()));
                continue;
            };
            let opening = build_equation_line(score, &Expr::zero(), self.describe_score_equation(variable));
            section.add_block(Detail::Brief, [vec![opening], lines].concat());
            if self.has_attainable_boundary(variable) {
                has_constrained_vector = true;
                let consequence = " only if it lies in the domain. Otherwise a bound or constraint is active, and the normal equations do not hold.";
                section.add_block(
                    Detail::Brief,
                    prose!["This is the estimate of ", list_names([variable]), consequence],
                );
            }
            let core = score.split_factors(|factor| factor.depends_on(variable)).0;
            is_coupled |= gradient.iter().any(|(other, _)| other != variable && core.depends_on(other));
        }
        for solution in solutions {
            section.add_block(Detail::Brief, solution.lines.clone());
        }
        let is_complete = unsolved.is_empty() && is_identified && !is_coupled;
        let is_global = is_complete
            && (solutions.iter().all(Solution::is_global) && !has_constrained_vector
                || is_concave
                    && solutions.iter().all(|solution| solution.is_stationary && !solution.is_clamped));
        if let Some(statement) = self.describe_optimality(solutions, is_global, has_constrained_vector) {
            section.add_block(Detail::Brief, statement);
        }
        if !unsolved.is_empty() {
            self.add_unsolved_equations(&mut section, &unsolved, (gradient, hessian), solutions);
        } else if is_coupled {
            section.add_block(
                Detail::Brief,
                prose!["These estimates stand in each other's formulas, so they are solved together."],
            );
        } else if solutions.iter().all(|solution| solution.is_stationary) {
            section.add_block(Detail::Full, prose!["The iterative updates for the same equations are:"]);
            let updates = self.build_update_rules(gradient, hessian);
            section.add_block(Detail::Full, updates);
        }
        (section, is_global)
    }

    pub fn describe_unidentified_parameters(&self) -> RichText {
        let names = list_names(&self.unidentified_parameters);
        match self.unidentified_parameters.len() {
            1 => prose![
                names,
                " is not identified: whatever the data, other values of it give the same likelihood."
            ],
            _ => prose![
                names,
                " are not identified: whatever the data, they can change together and give the same likelihood."
            ],
        }
    }

    /// States what is proved about `solutions`, with the conditions of the proof.
    fn describe_optimality(
        &self,
        solutions: &[Solution],
        is_global: bool,
        has_constrained_vector: bool,
    ) -> Option<RichText> {
        let weakest = solutions.iter().map(|solution| solution.optimality).min()?;
        let conditions = collect_conditions(solutions);
        let describe_condition = |condition: &Expr| {
            prose![
                self.mark_estimates(condition),
                if condition.varies_by_row() { " in every row" } else { "" }
            ]
        };
        let proviso = match conditions.is_empty() {
            true => RichText::default(),
            false => prose![", provided that ", join_list(conditions.iter().map(describe_condition))],
        };
        let subject = if solutions.len() == 1 { "this formula" } else { "these formulas" };
        let ties = if solutions.iter().all(|solution| solution.is_unique) { "" } else { ", up to ties" };
        let formulas = format!("{subject}{ties}");
        Some(match weakest {
            _ if is_global && (weakest == Optimality::Interior || has_constrained_vector) => prose![
                "This is the global maximum if it lies in the domain",
                proviso,
                ". Otherwise any maximum is on the boundary."
            ],
            _ if is_global => prose!["This is the global maximum", proviso, "."],
            Optimality::Interior => prose![
                format!("Any maximum in the interior of the domain satisfies {formulas}"),
                proviso,
                ". A maximum on the boundary need not."
            ],
            _ => prose![format!("Any maximum satisfies {formulas}"), proviso, "."],
        })
    }

    /// Says how to find the parameters in `unsolved`, which have no closed form.
    fn add_unsolved_equations(
        &mut self,
        section: &mut Section,
        unsolved: &Gradient,
        (gradient, hessian): (&Gradient, &Hessian),
        solutions: &[Solution],
    ) {
        let variables = || unsolved.iter().map(|(variable, _)| variable);
        let failure = prose!["No closed form was found for ", list_names(variables()), ". "];
        let objective = self.get_objective_symbol();
        if variables().any(|variable| self.affects_support(variable)) {
            let reason = "The support moves with the parameters, so the maximum may lie on its edge, where the gradient is not 0.";
            return section.add_block(Detail::Brief, prose![failure, reason]);
        }
        if variables().any(|variable| self.may_be_discontinuous(variable)) {
            let consequence = " may bend or jump, so the maximum need not be where the gradient is 0.";
            return section.add_block(
                Detail::Brief,
                prose![failure, "Where a comparison changes its truth, ", objective, consequence],
            );
        }
        if unsolved.iter().any(|(_, score)| score.any_subterm(&is_parameter_step)) {
            let consequence =
                " has kinks, the maximum is where the slope changes sign, which need not be where it is 0.";
            section.add_block(Detail::Brief, prose![failure, "As ", objective, consequence]);
            unsolved
                .iter()
                .for_each(|(variable, score)| self.add_sparsity_condition(section, variable, score));
        } else if let ([(variable, score)], [_, ..]) = (&unsolved[..], solutions)
            && variable.args().is_empty()
            && let Some((lines, is_identity)) = self.derive_last_equation(variable, score, solutions)
            && (is_identity || !self.unidentified_parameters.contains(variable))
        {
            section.add_block(Detail::Brief, lines);
            let conclusion = match is_identity {
                true => prose!["This holds for every ", variable, ", so the maximum is not unique."],
                false => prose![
                    "No closed form was found for this last equation. Solve it for ",
                    variable,
                    " numerically; the rest follows from above."
                ],
            };
            section.add_block(Detail::Brief, conclusion);
        } else {
            section.add_block(Detail::Brief, prose![failure, "Iterate:"]);
            let updates = self.build_update_rules(gradient, hessian);
            section.add_block(Detail::Brief, updates);
            if let Some(lines) = self.derive_em_updates(gradient) {
                section.add_block(Detail::Normal, prose!["With the responsibilities held fixed, the score equations do solve. Repeating these updates is the EM algorithm:"]);
                section.add_block(Detail::Normal, lines);
            }
        }
        let bounded: Vec<&Expr> =
            variables().filter(|variable| self.has_attainable_boundary(variable)).collect();
        if !bounded.is_empty() {
            let consequence =
                " in the domain. The maximum may be on its boundary, where the gradient need not be 0.";
            section.add_block(Detail::Brief, prose!["Keep ", list_names(bounded), consequence]);
        }
    }

    /// States the subgradient condition under which the kink of a penalty holds `variable` at 0.
    fn add_sparsity_condition(&self, section: &mut Section, variable: &Expr, score: &Expr) {
        let sign = variable.apply_unary(Func::Sign);
        let (penalty, smooth) = distribute_sums(score, &|sum| sum.contains(&sign), 1)
            .split_terms(|term| term.factors().contains(&sign));
        let threshold = -(penalty / sign);
        if self.assumptions.is_positive(&threshold)
            && !smooth.any_subterm(&is_parameter_step)
            && !self.has_attainable_boundary(variable)
        {
            let condition = row![
                normalize_display_order(&smooth.apply_unary(Func::Abs)),
                Sign::Less,
                normalize_display_order(&threshold)
            ];
            section.add_block(
                Detail::Brief,
                prose!["So ", variable, " is exactly 0 at the maximum wherever ", condition, " there."],
            );
        }
    }
}
