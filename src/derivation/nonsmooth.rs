//! Maxima that solve no score equation: at an endpoint of the support, and at a kink.

use super::context::DerivationContext;
use super::document::{prose, row};
use super::equation_solver::EquationSolver;
use super::solution::{Optimality, Solution};
use super::{Line, Math, RichText, Sign};
use crate::algebra::{Expr, Reduction, ReductionDomain, compute_derivative, normalize_display_order};
use crate::math::Func;

impl DerivationContext<'_> {
    /// Returns the tightest lower and upper limits that the support imposes on `variable`.
    fn find_support_limits(&self, variable: &Expr) -> Option<[Option<Expr>; 2]> {
        let mut limits = [Vec::new(), Vec::new()];
        for constraint in self.list_support_constraints(variable) {
            let slack = constraint.build_slack().inline_matching(&|named| named.depends_on(variable));
            let slope = Some(compute_derivative(&slack, variable))
                .filter(|slope| !slope.depends_on(variable) && self.assumptions.is_nonzero(slope))?;
            let root = slack.substitute(variable, &Expr::zero()).scale_terms(&-slope.recip());
            limits[usize::from(!self.assumptions.is_positive(&slope))].push(root);
        }
        let [lower, upper] = limits;
        Some([reduce_limits(&lower, Reduction::Max), reduce_limits(&upper, Reduction::Min)])
    }

    /// Solves for a parameter in which the objective is monotone or constant between the limits of the support.
    pub fn solve_at_support_endpoint(&mut self, variable: &Expr, score: &Expr) -> Option<Solution> {
        let limits = self.find_support_limits(variable)?;
        let mut solution = self.maximize_between_limits(variable, score, &limits)?;
        if let [Some(low), Some(high)] = &limits
            && !low.has_parameter()
            && !high.has_parameter()
        {
            solution.conditions.push(
                normalize_display_order(low).apply_binary(Func::LessEqual, &normalize_display_order(high)),
            );
        }
        Some(solution)
    }

    fn maximize_between_limits(
        &mut self,
        variable: &Expr,
        score: &Expr,
        limits: &[Option<Expr>; 2],
    ) -> Option<Solution> {
        let objective = self.get_objective_symbol();
        let partial = Math::Partial(objective.clone().into(), vec![variable.clone()]);
        let mut bounds = self.find_attainable_bounds(variable);
        if let ([Some(low), Some(high)], true) = (limits, score.is_zero()) {
            let midpoint = Some(self.simplify_expr(&((low + high) / Expr::from_integer(2))))
                .filter(|value| !value.has_parameter())?;
            let lines = vec![
                Line::new(
                    row![partial, Sign::Equals, Expr::zero()],
                    prose![&objective, " is flat in ", variable],
                ),
                Line::new(
                    row![
                        normalize_display_order(low),
                        Sign::LessEqual,
                        variable,
                        Sign::LessEqual,
                        normalize_display_order(high)
                    ],
                    "Every value that the support allows is as good",
                ),
            ];
            let reason = "The middle, which leaves the most room".into();
            return Some(Solution {
                is_unique: false,
                ..self.build_nonsmooth_solution(variable, &midpoint, bounds, lines, reason)
            });
        }
        let range = Some(self.assumptions.compute_range(score)).filter(|range| range.is_nonzero())?;
        let (side, score_sign, limit_sign, trend) = match range.is_negative() {
            true => (0, Sign::Less, Sign::GreaterEqual, prose![&objective, " falls as ", variable, " grows"]),
            false => (1, Sign::Greater, Sign::LessEqual, prose![&objective, " rises with ", variable]),
        };
        let limit = limits[side].as_ref()?;
        let lines = vec![
            Line::new(row![partial, Sign::Equals, score, score_sign, Expr::zero()], trend),
            Line::new(
                row![variable, limit_sign, normalize_display_order(limit)],
                "Or else the likelihood is 0",
            ),
        ];
        let reason = match self.list_support_constraints(variable).iter().all(|constraint| constraint.open) {
            true => "The supremum is at the edge of the support, which is itself excluded",
            false => "The maximum is at the edge of the support",
        };
        // Beyond the opposite bound no value is feasible, so that bound gives a condition and no clamp.
        bounds[1 - side] = None;
        let solution = self.build_nonsmooth_solution(variable, limit, bounds, lines, reason.into());
        let is_coupled =
            self.list_joint_constraints(variable).iter().any(|constraint| !self.is_barrier(constraint));
        Some(Solution {
            optimality: if is_coupled { Optimality::Interior } else { Optimality::Global },
            ..solution
        })
    }

    /// Solves for a median, where `score` counts the rows above `variable` minus those below it.
    pub fn solve_at_kink(&mut self, variable: &Expr, score: &Expr) -> Option<Solution> {
        let (sum, scale) = score.split_factors(|factor| factor.depends_on(variable));
        let [residual] = sum.as_row_sum()?.as_call(Func::Sign)? else { return None };
        let residual = residual.inline_matching(&|named| named.depends_on(variable));
        let slope = compute_derivative(&residual, variable);
        if slope.varies_by_row()
            || slope.depends_on(variable)
            || !self.assumptions.is_positive(&-(&slope * scale))
        {
            return None;
        }
        let kinks = normalize_display_order(
            &residual.substitute(variable, &Expr::zero()).scale_terms(&-slope.recip()),
        );
        let trend = prose![
            self.get_objective_symbol(),
            " rises while more ",
            &kinks,
            " lie above ",
            variable,
            " than below, and falls once more lie below"
        ];
        let reason = match self.model.weight {
            Some(_) => {
                "The weighted median; where an interval splits the weight evenly, any value in it is as good"
                    .into()
            }
            None => {
                prose![
                    "With an even ",
                    &self.assumptions.row_count,
                    ", any value between the middle two is as good"
                ]
            }
        };
        let lines = vec![Line::new(row![sum, Math::Word("changes sign".into())], trend)];
        let (median, bounds) = (
            kinks.to_reduction(Reduction::Median, ReductionDomain::Rows),
            self.find_attainable_bounds(variable),
        );
        Some(Solution {
            is_unique: false,
            ..self.build_nonsmooth_solution(variable, &median, bounds, lines, reason)
        })
    }

    /// Returns the solution for a unimodal objective whose maximiser, ignoring `bounds`, is `maximizer`.
    fn build_nonsmooth_solution(
        &self,
        variable: &Expr,
        maximizer: &Expr,
        bounds: [Option<Expr>; 2],
        mut lines: Vec<Line>,
        reason: RichText,
    ) -> Solution {
        let mut solver = EquationSolver::new(self, variable);
        solver.clamp_bounds = bounds;
        let value = solver.clamp_to_bounds(variable, maximizer);
        let reason = if solver.is_clamped {
            prose![reason, "; outside the domain, the nearest bound"]
        } else {
            reason
        };
        lines.push(Line::new(
            row![self.mark_estimates(variable), Sign::Equals, normalize_display_order(&value)],
            reason,
        ));
        let solution = Solution {
            variable: variable.clone(),
            value,
            lines,
            optimality: Optimality::Global,
            conditions: vec![],
            is_stationary: false,
            is_clamped: solver.is_clamped,
            is_unique: true,
        };
        self.require_feasibility(solution, solver.respects_bounds)
    }
}

/// Returns the maximum or minimum of `limits` over all rows, with the row-independent terms outside.
fn reduce_limits(limits: &[Expr], reduction: Reduction) -> Option<Expr> {
    let (binary_func, opposite) =
        if reduction == Reduction::Max { (Func::Max, Reduction::Min) } else { (Func::Min, Reduction::Max) };
    if let ([first, second], Reduction::Max) = (limits, reduction)
        && (first + second).is_zero()
    {
        let subtracts_data = first
            .terms()
            .iter()
            .any(|term| term.varies_by_row() && !term.has_parameter() && term.has_minus_sign());
        return Some(
            if subtracts_data { second } else { first }
                .apply_unary(Func::Abs)
                .to_reduction(reduction, ReductionDomain::Rows),
        );
    }
    let reduce_limit = |limit: &Expr| {
        let (varying, fixed) = limit.split_terms(Expr::varies_by_row);
        if varying.is_zero() {
            return fixed;
        }
        let (coefficient, rest) = varying.split_coefficient();
        let reduction = if varying.has_minus_sign() { opposite } else { reduction };
        Expr::from_number(coefficient) * rest.to_reduction(reduction, ReductionDomain::Rows) + fixed
    };
    limits.iter().map(reduce_limit).reduce(|left, right| left.apply_binary(binary_func, &right))
}
