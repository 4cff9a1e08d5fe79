//! Classifies the stationary points: by concavity on a convex domain, or else by the second-derivative test.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::gradient::{Gradient, Hessian};
use super::sign::{ProductSign, infer_range, list_nonzero_conditions};
use super::sums::{has_row_sum, hoist_factors};
use super::{Detail, Line, Math, RichText, Section, Sign};
use crate::algebra::{
    Assumptions, Expr, Head, Role, Set, combine_fractions, compute_derivative, distribute_sums,
    extract_row_term, is_concave, normalize_display_order,
};
use crate::math::Func;

const CONCAVITY_CONCLUSION: &str = " is concave: any stationary point is a global maximum.";

/// A proof that a symmetric matrix is negative semidefinite.
struct SemidefinitenessProof {
    reason: RichText,
    /// The conditions under which the matrix is negative definite.
    definiteness_conditions: Vec<RichText>,
}

impl DerivationContext<'_> {
    /// Adds what is proved about the stationary points to `section`. Returns whether the objective is proved to
    /// be concave on a convex domain.
    pub fn classify_stationary_points(
        &mut self,
        section: &mut Section,
        gradient: &Gradient,
        hessian: &Hessian,
        is_solved: bool,
    ) -> bool {
        let objective = self.get_objective_symbol();
        let is_smooth = !self.has_nonsmooth_term(gradient);
        if let Some(statement) = self.prove_concavity(hessian, is_smooth, &objective) {
            section.add_block(Detail::Brief, statement);
            return true;
        }
        match &hessian[..] {
            [_, ..]
                if is_smooth && self.apply_second_derivative_test(section, gradient, hessian).is_some() => {}
            [(variable, _, entry)]
                if is_smooth && variable.args().is_empty() && self.assumptions.is_positive(entry) =>
            {
                let conclusion = "This is positive, so a stationary point is a minimum of ";
                section.add_block(
                    Detail::Brief,
                    prose![conclusion, objective, ". Is a minus sign missing from the model?"],
                );
            }
            _ if is_solved => {}
            _ => section.add_block(
                Detail::Brief,
                prose![
                    "It is not shown that ",
                    objective,
                    " is concave, so it may have more than one local maximum."
                ],
            ),
        }
        false
    }

    /// Returns the statement that the objective is concave, if it is proved.
    fn prove_concavity(&self, hessian: &Hessian, is_smooth: bool, objective: &Math) -> Option<RichText> {
        if !self.model.has_convex_domain() {
            return None;
        }
        let computed = self.model.get_stable_form();
        let by_hessian = match &hessian[..] {
            _ if !is_smooth => None,
            [(variable, _, entry)] => self
                .prove_negative_semidefinite(variable, entry)
                .map(|proof| prose!["As ", proof.reason, ", ", objective, CONCAVITY_CONCLUSION]),
            [_, _, ..] if self.has_nonrandom_hessian(hessian) => Some(prose![
                "The Hessian does not depend on the response, so it equals its own expectation, which is minus the variance of the gradient. So ",
                objective,
                CONCAVITY_CONCLUSION
            ]),
            _ => None,
        };
        by_hessian.filter(|_| !self.has_interior_singularity()).or_else(|| {
            is_concave(
                &(computed.row.sum_over_rows() + &computed.prior),
                &self.assumptions.with_inlined_definitions(),
            )
            .then(|| {
                prose![
                    "Each term is a concave function of something linear in the parameters, so ",
                    objective,
                    " is concave: any local maximum is a global one."
                ]
            })
        })
    }

    fn is_nonpositive(&self, expr: &Expr) -> bool {
        infer_range(expr, &self.assumptions).is_nonpositive()
    }

    /// Proves that `entry`, the second derivative in a scalar or the block of a vector, is never positive.
    fn prove_negative_semidefinite(&self, variable: &Expr, entry: &Expr) -> Option<SemidefinitenessProof> {
        if variable.args().is_empty() {
            let conditions = Some(entry)
                .filter(|entry| self.is_nonpositive(entry))
                .map(|entry| list_nonzero_conditions(entry, &self.assumptions))?;
            let reason = if conditions.is_empty() { "this is negative" } else { "this is never positive" };
            let definiteness_conditions =
                conditions.iter().map(|condition| self.mark_estimates(condition).into()).collect();
            return Some(SemidefinitenessProof { reason: reason.into(), definiteness_conditions });
        }
        let form = self.match_design_sum(entry, 2).filter(|form| form.weight.free_indices().is_empty())?;
        let is_delta = |factor: &Expr| {
            factor
                .as_call(Func::Equal)
                .is_some_and(|sides| sides.iter().all(|side| matches!(side.head(), Head::Index(_))))
        };
        let is_diagonal =
            form.outside.terms().iter().all(|term| term.is_zero() || term.factors().iter().any(is_delta));
        if !is_diagonal
            || !self.is_nonpositive(&(&form.scale * &form.weight))
            || !self.is_nonpositive(&form.outside)
        {
            return None;
        }
        let weight = if self.is_nonpositive(&form.weight) { -&form.weight } else { form.weight.clone() };
        let is_weight_positive = self.assumptions.is_positive(&weight);
        let reason = match weight.is_one() {
            true => "this is minus a sum of squares in every direction".into(),
            false => row![
                normalize_display_order(&weight),
                if is_weight_positive { Sign::Greater } else { Sign::GreaterEqual },
                Expr::zero()
            ]
            .into(),
        };
        let scale_conditions = list_nonzero_conditions(&form.scale, &self.assumptions);
        let mut definiteness_conditions: Vec<RichText> =
            scale_conditions.into_iter().map(RichText::from).collect();
        definiteness_conditions.push(self.describe_full_rank(&form.vector, is_weight_positive));
        Some(SemidefinitenessProof { reason, definiteness_conditions })
    }

    /// Whether the likelihood is a density of one response, and the Hessian is free of that response.
    fn has_nonrandom_hessian(&self, hessian: &Hessian) -> bool {
        self.model.prior.is_none()
            && self.find_response().is_some_and(|(response, _)| {
                hessian.iter().all(|(_, _, entry)| !entry.contains(&response) && !entry.depends_on(&response))
                    && (self.model.responses.is_empty() || self.is_normalized(&response, &[]))
            })
    }

    /// Adds the Hessian at a stationary point to `section`, if it is negative definite under stated conditions.
    fn apply_second_derivative_test(
        &mut self,
        section: &mut Section,
        gradient: &Gradient,
        hessian: &Hessian,
    ) -> Option<()> {
        if !self.unidentified_parameters.is_empty() {
            return None;
        }
        let (entries, conditions) = [false, true].into_iter().find_map(|should_hoist| {
            let entries = self.evaluate_at_stationary_point(gradient, hessian, should_hoist)?;
            self.prove_negative_definite(hessian, &entries).map(|conditions| (entries, conditions))
        })?;
        let objective = self.get_objective_symbol();
        let changed =
            hessian.iter().zip(&entries).filter(|((_, _, general), stationary)| general != *stationary);
        let lines = changed.map(|((first, second, _), entry)| {
            let partial = Math::Partial(objective.clone().into(), vec![first.clone(), second.clone()]);
            Line::new(row![partial, Sign::Equals, normalize_display_order(&self.mark_estimates(entry))], "")
        });
        // The sign proofs assume the interior, and a closed bound may itself be stationary.
        let mut bounds =
            self.model.parameters.iter().flat_map(|parameter| parameter.lower.iter().chain(&parameter.upper));
        let has_closed_boundary = bounds.any(|bound| !bound.open)
            || self.model.constraints.iter().any(|constraint| !constraint.open);
        let location = if has_closed_boundary { " in the interior of the domain" } else { "" };
        section.add_block(Detail::Brief, prose!["Where the gradient is 0", location, ":"]);
        section.add_block(Detail::Brief, lines.collect::<Vec<_>>());
        let is_scalar = matches!(&gradient[..], [(variable, _)] if variable.args().is_empty());
        let premise = if is_scalar { "This is negative" } else { "The Hessian there is negative definite" };
        let proviso = if conditions.is_empty() {
            ", so".into()
        } else {
            prose![" provided that ", join_list(conditions), ", and then"]
        };
        let article = if has_closed_boundary { " such a" } else { " a" };
        section.add_block(
            Detail::Brief,
            prose![premise, proviso, article, " stationary point is a local maximum."],
        );
        Some(())
    }

    /// Returns the entries of `hessian` with one sum over rows eliminated by each score equation.
    fn evaluate_at_stationary_point(
        &self,
        gradient: &Gradient,
        hessian: &Hessian,
        should_hoist: bool,
    ) -> Option<Vec<Expr>> {
        let prepare = |expr: &Expr| {
            if should_hoist {
                hoist_factors(expr, &Expr::has_parameter, &self.assumptions)
            } else {
                Some(expr.clone())
            }
        };
        let mut entries = hessian.iter().map(|(_, _, entry)| prepare(entry)).collect::<Option<Vec<_>>>()?;
        let mut scores = gradient.iter().map(|(_, score)| prepare(score)).collect::<Option<Vec<_>>>()?;
        for index in 0..scores.len() {
            let (sum, value) = solve_for_row_sum(&scores[index], &self.assumptions)?;
            for expr in entries.iter_mut().chain(&mut scores) {
                *expr = expr.replace_visible(&mut |subexpr| (*subexpr == sum).then(|| value.clone()));
            }
        }
        Some(entries.iter().map(|entry| self.simplify_expr(entry)).collect())
    }

    /// Returns the conditions under which the matrix of `entries`, indexed like `hessian`, is negative definite.
    fn prove_negative_definite(&self, hessian: &Hessian, entries: &[Expr]) -> Option<Vec<RichText>> {
        let indexed =
            || hessian.iter().zip(entries).map(|((first, second, _), entry)| (first, second, entry));
        let get_entry = |row: &Expr, column: &Expr| {
            let is_at =
                |first: &Expr, second: &Expr| first.head() == row.head() && second.head() == column.head();
            indexed()
                .find(|(first, second, _)| is_at(first, second) || is_at(second, first))
                .map(|(_, _, entry)| entry)
        };
        let links =
            indexed().filter(|(first, second, entry)| first.head() != second.head() && !entry.is_zero());
        let linked: Set<&Expr> = links.flat_map(|(first, second, _)| [first, second]).collect();
        let mut conditions = Vec::new();
        for (variable, _, entry) in indexed().filter(|(first, second, _)| first.head() == second.head()) {
            let proof = self.prove_negative_semidefinite(variable, entry).filter(|_| !entry.is_zero())?;
            conditions
                .extend(proof.definiteness_conditions.into_iter().filter(|_| !linked.contains(variable)));
        }
        if linked.iter().any(|variable| !variable.args().is_empty()) {
            return None;
        }
        let Some(pivot) = linked.first() else { return Some(conditions) };
        // The 2 × 2 minor on rows (pivot, first) and columns (pivot, second), of each entry after `transform`.
        let compute_minor = |first: &Expr, second: &Expr, transform: &dyn Fn(&Expr) -> Option<Expr>| {
            let get = |row: &Expr, column: &Expr| transform(get_entry(row, column)?);
            combine_fractions(
                &(get(pivot, pivot)? * get(first, second)? - get(pivot, first)? * get(pivot, second)?),
                &[],
                &self.assumptions,
            )
        };
        let is_determinant_positive = linked.len() == 2
            && compute_minor(linked[1], linked[1], &|entry| Some(entry.clone()))
                .map(|determinant| ProductSign::new(&determinant, &self.assumptions))
                .is_some_and(|sign| sign.is_strict() && !sign.is_negative);
        if !is_determinant_positive {
            // Parameters that share a linear predictor get a nonpositive matrix of rank 1 from each row.
            let get_row_term = |entry: &Expr| extract_row_term(entry, &self.assumptions);
            let has_rank_one_rows = self.is_nonpositive(&get_row_term(get_entry(pivot, pivot)?)?)
                && (1..linked.len()).all(|first| {
                    (first..linked.len()).all(|second| {
                        compute_minor(linked[first], linked[second], &get_row_term)
                            .is_some_and(|minor| minor.is_zero())
                    })
                });
            conditions.push(has_rank_one_rows.then(|| "it is not singular".into())?);
        }
        Some(conditions)
    }
}

/// Returns a sum over rows in `score`, and its value where `score` is 0.
fn solve_for_row_sum(score: &Expr, assumptions: &Assumptions) -> Option<(Expr, Expr)> {
    let distributed = distribute_sums(score, &has_row_sum, 1);
    let sums =
        distributed.list_visible_subterms().into_iter().filter(|subexpr| subexpr.as_row_sum().is_some());
    let sum = sums.max_by_key(|sum| (sum.has_parameter(), sum.node_count()))?;
    let placeholder = Expr::new_scalar("", Role::Predictor);
    let linear = distributed.replace_visible(&mut |subexpr| (*subexpr == sum).then(|| placeholder.clone()));
    let coefficient = Some(compute_derivative(&linear, &placeholder))
        .filter(|coefficient| !coefficient.depends_on(&placeholder) && assumptions.is_nonzero(coefficient))?;
    Some((sum, -linear.substitute(&placeholder, &Expr::zero()) / coefficient))
}
