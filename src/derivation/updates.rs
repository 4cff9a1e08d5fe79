//! The iterative update rules: gradient ascent, its stochastic form, and Newton's method.

use super::context::DerivationContext;
use super::document::{prose, row};
use super::gradient::{Gradient, Hessian};
use super::{Line, Math, Sign};
use crate::algebra::compute_display_cost;
use crate::algebra::{Expr, Head, extract_row_term, normalize_display_order};

/// With more parameters, or a score of larger display cost, the updates are written in vector notation.
const MAX_LISTED_PARAMETER_COUNT: usize = 3;
const MAX_LISTED_SCORE_COST: usize = 60;

impl DerivationContext<'_> {
    pub fn build_update_rules(&mut self, gradient: &Gradient, hessian: &Hessian) -> Vec<Line> {
        let learning_rate = self.get_symbol("alpha eta gamma epsilon");
        let (objective, cost) = (self.get_objective_symbol(), self.get_symbol("J C"));
        let build_labelled_line =
            |label, math, reason: super::RichText| Line { label: Some(label), ..Line::new(math, reason) };
        let parenthesize = |expr: Expr| {
            if expr.is_sum() || expr.has_minus_sign() {
                Math::Fenced('(', vec![expr.into()], ')')
            } else {
                expr.into()
            }
        };
        let is_short = gradient.len() <= MAX_LISTED_PARAMETER_COUNT
            && gradient.iter().all(|(_, score)| compute_display_cost(score) <= MAX_LISTED_SCORE_COST);
        let mut lines = Vec::new();
        let mut add_update_rule =
            |label, sign, reason: &str, build_direction: &dyn Fn(&Expr, &Expr) -> Option<Math>| {
                let updates = gradient.iter().map(|(variable, score)| {
                    Some(row![
                        variable,
                        Sign::Assign,
                        variable,
                        sign,
                        &learning_rate,
                        build_direction(variable, score)?
                    ])
                });
                for (index, math) in updates.collect::<Option<Vec<_>>>().into_iter().flatten().enumerate() {
                    lines.push(if index == 0 {
                        build_labelled_line(label, math, reason.into())
                    } else {
                        build_labelled_line("", math, "".into())
                    });
                }
            };
        if is_short {
            add_update_rule("gradient ascent", Sign::Plus, "", &|_, score| {
                Some(parenthesize(normalize_display_order(score)))
            });
            add_update_rule(
                "descent on the cost",
                Sign::Minus,
                "The same, with a step n times smaller",
                &|_, score| Some(parenthesize(self.build_cost_derivative(score))),
            );
            add_update_rule("stochastic", Sign::Plus, "For each row in turn", &|_, score| {
                let row_score = self.simplify_expr(&extract_row_term(score, &self.assumptions)?);
                Some(parenthesize(normalize_display_order(
                    &self.model.weight.iter().fold(row_score, |score, weight| weight * score),
                )))
            });
        }
        let parameters = match &gradient[..] {
            [(variable, _)] => Math::Term(Expr::from_parts(variable.head().clone(), vec![])),
            _ => self.get_symbol("theta beta omega xi"),
        };
        let build_update =
            |sign, direction: Math| row![&parameters, Sign::Assign, &parameters, sign, direction];
        let vector_note =
            if gradient.len() > 1 { prose![&parameters, " holds all the parameters"] } else { "".into() };
        if !is_short {
            lines.push(build_labelled_line(
                "gradient ascent",
                build_update(Sign::Plus, row![&learning_rate, Sign::Nabla, &objective]),
                vector_note.clone(),
            ));
            lines.push(build_labelled_line(
                "descent on the cost",
                build_update(Sign::Minus, row![&learning_rate, Sign::Nabla, cost]),
                "The same, with a step n times smaller".into(),
            ));
        }
        if !self.unidentified_parameters.is_empty() {
            return lines;
        }
        let matrix_form = match (&gradient[..], &hessian[..]) {
            ([(variable, score)], [(_, _, entry)]) if matches!(variable.parts(), (Head::Symbol(_), [_])) => {
                self.build_curvature_matrix(&-entry, 1)
                    .zip(self.build_score_vector(variable, score).map(|(score, _)| score))
            }
            _ => None,
        };
        lines.push(match matrix_form {
            Some(((matrix, _), score)) => {
                let is_negated =
                    matches!(&score, Math::Row(parts) if matches!(parts[..], [Math::Sign(Sign::Minus), ..]));
                let score = if self.model.prior.is_some() || is_negated {
                    Math::Fenced('(', vec![score], ')')
                } else {
                    score
                };
                build_labelled_line(
                    "Newton",
                    build_update(
                        Sign::Plus,
                        row![Math::Inverse(Math::Fenced('(', vec![matrix], ')').into()), score],
                    ),
                    "Where the inverse exists".into(),
                )
            }
            None => {
                let matrix = self.get_symbol("H G");
                let reason = if is_short && gradient.len() > 1 {
                    prose![vector_note, ", and ", &matrix, " is the Hessian, if invertible"]
                } else {
                    prose![&matrix, " is the Hessian, if invertible"]
                };
                build_labelled_line(
                    "Newton",
                    build_update(Sign::Minus, row![Math::Inverse(matrix.into()), Sign::Nabla, objective]),
                    reason,
                )
            }
        });
        lines
    }
}
