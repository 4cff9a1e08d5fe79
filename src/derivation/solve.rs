//! The system of score equations: the order of elimination, the substitutions, and the equation that remains.
//!
//! Each solution maximises the objective in one parameter, and is substituted into the later equations, which
//! are then those of the profile likelihood.

use super::context::{DerivationContext, join_list, replace_by_estimates};
use super::document::{prose, row};
use super::equation_solver::{EquationSolver, build_equation_line};
use super::gradient::Gradient;
use super::sign::ProductSign;
use super::solution::{Optimality, Solution};
use super::sums::{has_row_sum, hoist_factors};
use super::{Detail, Line, Math, RichText, Sign};
use crate::algebra::compute_display_cost;
use crate::algebra::{
    Expr, Interval, Map, Phase, Role, apply_rules, compute_derivative, expand_products,
    normalize_display_order,
};
use crate::math::Func;

/// With more scalar parameters than this, no closed form is sought.
const MAX_UNKNOWN_COUNT: usize = 12;
/// A solution with a larger display cost, or a larger substituted equation, is of no use to a reader.
const MAX_SOLUTION_COST: usize = 220;
const MAX_SUBSTITUTED_SIZE: usize = 400;
/// A per-row definition up to this size is inlined in a solution, so that the estimates in it are visible.
const MAX_INLINED_DEFINITION_SIZE: usize = 12;
/// The display cost that the last equation may gain when its terms are collected.
const MAX_COLLECTION_OVERHEAD: usize = 25;

impl DerivationContext<'_> {
    /// Returns the solutions in the order found. Each may refer to the parameters found after it.
    pub fn solve_score_equations(&mut self, gradient: &Gradient) -> Vec<Solution> {
        let clamped = self.eliminate_parameters(gradient, true);
        // A clamped value blocks later substitutions, so the interior stationary point may solve more.
        let has_bound =
            |(variable, _): &(Expr, Expr)| self.find_attainable_bounds(variable).iter().any(Option::is_some);
        if (1..gradient.len()).contains(&clamped.len()) && gradient.iter().any(has_bound) {
            let interior = self.eliminate_parameters(gradient, false);
            if interior.len() > clamped.len() {
                return interior;
            }
        }
        clamped
    }

    fn eliminate_parameters(&mut self, gradient: &Gradient, should_clamp: bool) -> Vec<Solution> {
        let mut pending: Vec<&(Expr, Expr)> =
            gradient.iter().filter(|(variable, _)| variable.args().is_empty()).collect();
        if pending.len() > MAX_UNKNOWN_COUNT {
            return vec![];
        }
        let mut solutions: Vec<Solution> = Vec::new();
        // Keyed by the unknown and the number of solutions substituted into its equation.
        let mut attempts: Map<(Expr, usize), Option<Solution>> = Map::default();
        loop {
            let mut candidates = Vec::new();
            for (variable, score) in &pending {
                let key = (variable.clone(), find_substitutions(&solutions, variable, score).len());
                if !attempts.contains_key(&key) {
                    attempts
                        .insert(key.clone(), self.solve_parameter(variable, score, &solutions, should_clamp));
                }
                candidates.extend(attempts[&key].clone());
            }
            let count_unknowns = |solution: &Solution| {
                let is_unsolved =
                    |variable: &Expr| !solutions.iter().any(|solved| solved.variable == *variable);
                gradient
                    .iter()
                    .filter(|(other, _)| solution.value.depends_on(other) && is_unsolved(other))
                    .count()
            };
            let Some(mut next) = candidates.into_iter().min_by_key(|solution| {
                let unknown_count = count_unknowns(solution);
                let is_restricted = solution.is_clamped || solution.optimality == Optimality::Interior;
                (
                    should_clamp && is_restricted && unknown_count > 0,
                    unknown_count,
                    compute_display_cost(&solution.value),
                )
            }) else {
                return solutions;
            };
            pending.retain(|(variable, _)| *variable != next.variable);
            // A condition on an unsolved parameter may fail on part of that parameter's domain.
            let depends_on_pending =
                |condition: &Expr| pending.iter().any(|(other, _)| condition.depends_on(other));
            if next.is_stationary && next.conditions.iter().any(depends_on_pending) {
                next.optimality = next.optimality.min(Optimality::Necessary);
            }
            solutions.push(next);
        }
    }

    fn solve_parameter(
        &mut self,
        variable: &Expr,
        score: &Expr,
        solutions: &[Solution],
        should_clamp: bool,
    ) -> Option<Solution> {
        if self.may_be_discontinuous(variable) {
            return None;
        }
        if self.affects_support(variable) {
            let solution = self.solve_at_support_endpoint(variable, score)?;
            return find_substitutions(solutions, variable, &solution.value).is_empty().then_some(solution);
        }
        // A nonzero factor of the score does not affect its root, so it needs no substitution.
        let (core, scale) = score.split_factors(|factor| factor.depends_on(variable));
        let is_scale_irrelevant = !core.is_one()
            && find_substitutions(solutions, variable, &core).is_empty()
            && ProductSign::new(&scale, &self.assumptions).is_strict();
        let substitutions =
            if is_scale_irrelevant { vec![] } else { find_substitutions(solutions, variable, score) };
        if let Some(median) = self.solve_at_kink(variable, score).filter(|_| substitutions.is_empty()) {
            return Some(median);
        }
        if score
            .any_subterm(&|subexpr| super::domain::is_parameter_step(subexpr) && subexpr.depends_on(variable))
        {
            return None;
        }
        let opening = self.describe_score_equation(variable);
        let mut solver = EquationSolver::new(self, variable);
        solver.add_line(score, &Expr::zero(), opening);
        let equation = self.substitute_solutions(&mut solver, score, &substitutions)?;
        let (root, mut solver, optimality) =
            self.find_maximizer(solver, variable, &equation, should_clamp)?;

        let (_, _, reason) = solver
            .lines
            .pop_if(|(left, _, _)| left == variable)
            .unwrap_or_else(|| (variable.clone(), root.clone(), prose!["Solve for ", variable]));
        let is_substituted = |other: &Expr| substitutions.iter().any(|solution| solution.variable == *other);
        let estimated: Vec<Expr> = solutions
            .iter()
            .map(|solution| solution.variable.clone())
            .filter(|other| !is_substituted(other))
            .collect();
        let mut lines: Vec<Line> = (solver.lines.iter())
            .map(|(left, right, reason)| {
                build_equation_line(
                    &replace_by_estimates(left, &estimated),
                    &replace_by_estimates(right, &estimated),
                    reason.clone(),
                )
            })
            .collect();
        let inline_definitions = |expr: &Expr| {
            normalize_display_order(expr).inline_matching(&|named| {
                named.varies_by_row()
                    && named.has_parameter()
                    && named.args()[0].node_count() <= MAX_INLINED_DEFINITION_SIZE
            })
        };
        let value = inline_definitions(&root);
        lines.push(
            build_equation_line(&self.mark_estimates(variable), &self.mark_estimates(&value), reason)
                .with_detail(Detail::Brief),
        );
        let solution = Solution {
            variable: variable.clone(),
            value,
            lines,
            optimality: substitutions
                .iter()
                .map(|solution| solution.optimality)
                .fold(optimality, Optimality::min),
            conditions: solver.conditions.iter().map(inline_definitions).collect(),
            is_stationary: true,
            is_clamped: solver.is_clamped,
            is_unique: true,
        };
        Some(self.require_feasibility(solution, solver.respects_bounds))
    }

    /// Solves `equation = 0` and classifies the root by the sign of the solver's multiplier. Returns `None` if
    /// there is no closed form or the root is a minimum.
    fn find_maximizer<'s>(
        &self,
        initial_solver: EquationSolver<'s>,
        variable: &Expr,
        equation: &Expr,
        should_clamp: bool,
    ) -> Option<(Expr, EquationSolver<'s>, Optimality)> {
        let bounds = self.find_attainable_bounds(variable);
        let has_attainable_bound = bounds.iter().any(Option::is_some);
        let mut solver = initial_solver.clone();
        if should_clamp {
            solver.clamp_bounds = bounds;
        }
        let root = solver
            .find_root(equation)
            .filter(|root| compute_display_cost(root) <= MAX_SOLUTION_COST && !root.depends_on(variable))?;
        let (varying, fixed) = solver.multiplier.split_factors(|factor| factor.depends_on(variable));
        let varying_sign = ProductSign::new(&varying, &self.assumptions);
        let is_sign_proved = if varying_sign.is_strict() {
            let sign =
                ProductSign::new(&if varying_sign.is_negative { fixed } else { -fixed }, &self.assumptions);
            let is_proved = sign.unsigned_part.is_one();
            solver.conditions.extend(sign.into_positive_conditions());
            is_proved
        } else {
            solver.conditions.extend(super::sign::list_nonzero_conditions(&fixed, &self.assumptions));
            false
        };
        let is_unimodal = varying_sign.is_strict() && !solver.may_have_minimum;
        let optimality = match has_attainable_bound {
            _ if solver.conditions.iter().any(Expr::is_zero) => return None,
            _ if is_unimodal && (is_sign_proved || !has_attainable_bound) => Optimality::Global,
            _ if solver.is_clamped => return self.find_maximizer(initial_solver, variable, equation, false),
            _ if !self.is_local_maximum_on_samples(variable, &root, equation) => return None,
            true => Optimality::Interior,
            false => Optimality::Necessary,
        };
        Some((root, solver, optimality))
    }

    /// Whether `score` decreases at `root` on some synthetic sample. Otherwise the root is of no use as an estimate.
    fn is_local_maximum_on_samples(&self, variable: &Expr, root: &Expr, score: &Expr) -> bool {
        let curvature = compute_derivative(score, variable).substitute(variable, root);
        self.get_samples().iter().any(|sample| sample.evaluate(&curvature) < 0.0)
    }

    pub fn describe_score_equation(&mut self, variable: &Expr) -> RichText {
        prose!["Set ", Math::Partial(self.get_objective_symbol().into(), vec![variable.clone()]), " to zero"]
    }

    /// Returns a positive multiple of `score` with `substitutions` applied, each first hoisted out of the sums.
    fn substitute_solutions(
        &self,
        solver: &mut EquationSolver,
        score: &Expr,
        substitutions: &[&Solution],
    ) -> Option<Expr> {
        if substitutions.is_empty() {
            return Some(score.clone());
        }
        let mut equation = score.clone();
        for Solution { variable, value, .. } in substitutions {
            let (core, _) =
                equation.split_factors(|factor| has_row_sum(factor) || !self.assumptions.is_positive(factor));
            let hoisted = hoist_factors(&core, &|subexpr| subexpr.depends_on(variable), &self.assumptions)?;
            equation = Some(hoisted.substitute(variable, value))
                .filter(|equation| equation.node_count() < MAX_SUBSTITUTED_SIZE)?;
        }
        let equation = apply_rules(&equation, &[Phase::Simplify], &self.assumptions);
        let equation = self.simplify_with_alternatives(&equation, &[expand_products(&equation)]);
        let variables = substitutions.iter().map(|solution| &solution.variable);
        solver.add_line(&equation, &Expr::zero(), prose!["Put in ", join_list(variables), " from above"]);
        Some(equation)
    }

    /// Returns the lines of the one remaining equation, and whether it holds for every value of `variable`.
    pub fn derive_last_equation(
        &mut self,
        variable: &Expr,
        score: &Expr,
        solutions: &[Solution],
    ) -> Option<(Vec<Line>, bool)> {
        let opening = self.describe_score_equation(variable);
        let mut solver = EquationSolver::new(self, variable);
        solver.add_line(score, &Expr::zero(), opening);
        let equation =
            self.substitute_solutions(&mut solver, score, &find_substitutions(solutions, variable, score))?;
        let retained = if equation.is_zero() { equation.clone() } else { solver.cancel_factors(&equation) };
        let with_split_logs = retained.transform_bottom_up(&mut |subexpr| match subexpr.as_call(Func::Log) {
            Some([inner])
                if !subexpr.varies_by_row()
                    && let (varying, fixed) = inner.split_factors(|factor| factor.depends_on(variable))
                    && self.assumptions.is_positive(&varying) =>
            {
                let is_reciprocal = fixed.as_quotient().denominator.iter().any(has_row_sum);
                apply_rules(&varying.log(), &[Phase::Logs], &self.assumptions)
                    + if is_reciprocal { -fixed.recip().log() } else { fixed.log() }
            }
            _ => subexpr,
        });
        let mut coefficients = solver.collect_coefficients(&with_split_logs);
        let constant = coefficients.shift_remove(&Expr::one());
        let divisor = coefficients
            .values()
            .next()
            .map(|first| if first.has_minus_sign() { -first } else { first.clone() });
        if let (Some(constant), Some(divisor)) = (constant, divisor) {
            let left = Expr::from_terms(
                coefficients.iter().map(|(function, coefficient)| function * coefficient / &divisor),
            );
            let right = constant.scale_terms(&-divisor.recip());
            if compute_display_cost(&left) + compute_display_cost(&right)
                <= compute_display_cost(&retained) + MAX_COLLECTION_OVERHEAD
            {
                let reason =
                    prose!["Gather the terms in ", variable, solver.describe_nonzero_conditions(&divisor)];
                solver.add_line(&left, &right, reason);
            }
        }
        let mut lines: Vec<Line> = solver
            .lines
            .iter()
            .map(|(left, right, reason)| build_equation_line(left, right, reason.clone()))
            .collect();
        lines.last_mut()?.detail = Detail::Brief;
        Some((lines, equation.is_zero()))
    }

    /// Returns the updates of the EM algorithm: each parameter's maximiser with the responsibilities held fixed.
    pub fn derive_em_updates(&mut self, gradient: &Gradient) -> Option<Vec<Line>> {
        let responsibilities = self.mixtures.iter().flat_map(|mixture| &mixture.responsibilities);
        let as_data: Map<Expr, Expr> = responsibilities
            .filter_map(|named| Some((named.clone(), Expr::new_scalar(named.name()?.clone(), Role::Data))))
            .collect();
        if as_data.is_empty() || gradient.iter().any(|(variable, _)| !variable.args().is_empty()) {
            return None;
        }
        as_data.values().for_each(|symbol| self.assumptions.assume_within(symbol, Interval::open(0.0, 1.0)));
        let derive_update = |(variable, score): &(Expr, Expr)| {
            let equation = score.replace_visible(&mut |subexpr| as_data.get(subexpr).cloned());
            let (value, _, optimality) =
                self.find_maximizer(EquationSolver::new(self, variable), variable, &equation, true)?;
            let is_unconstrained =
                self.list_joint_constraints(variable).iter().all(|constraint| self.is_barrier(constraint));
            (optimality > Optimality::Interior && is_unconstrained)
                .then(|| Line::new(row![variable, Sign::Assign, normalize_display_order(&value)], ""))
        };
        gradient.iter().map(derive_update).collect()
    }
}

/// Returns the solutions that `expr` refers to and that in turn depend on `variable`, in substitution order.
fn find_substitutions<'a>(solutions: &'a [Solution], variable: &Expr, expr: &Expr) -> Vec<&'a Solution> {
    fn depends_transitively(solutions: &[Solution], expr: &Expr, variable: &Expr) -> bool {
        expr.depends_on(variable)
            || solutions.iter().any(|solution| {
                expr.depends_on(&solution.variable)
                    && depends_transitively(solutions, &solution.value, variable)
            })
    }
    let dependents =
        solutions.iter().filter(|solution| depends_transitively(solutions, &solution.value, variable));
    dependents.filter(|solution| depends_transitively(solutions, expr, &solution.variable)).collect()
}
