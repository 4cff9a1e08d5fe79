//! Differentiates in the steps of a written derivation: into the sums, through the outer functions with the
//! derivatives of definitions deferred, through each definition, and finally simplified.

use std::cell::RefCell;

use super::Chain;
use super::context::{DerivationContext, lowercase_first};
use super::sums::{has_row_sum, hoist_constants, split_sum};
use crate::algebra::compute_display_cost;
use crate::algebra::{
    Differentiator, Expr, Head, Map, Phase, Reduction, ReductionDomain, Rule, distribute_sums,
    extract_row_term, has_derivative_rule, normalize_signs, rewrite_with_rules, sum_entries,
};

/// The number of nested definitions that each get their own step.
const MAX_DEFINITION_DEPTH: usize = 4;
/// A derivative with more nodes than this is left unevaluated.
const MAX_DERIVATIVE_SIZE: usize = 6_000;
/// Terms of a larger sum over rows are not grouped by deferred derivative.
const MAX_GROUPED_SIZE: usize = 400;
/// The display cost of a restructured form, as a percentage of the original, up to which it is preferred.
/// The values reproduce the textbook forms in `tests/models`.
const MAX_MERGED_PERCENT: usize = 85;
const MAX_MERGED_STATISTICS_PERCENT: usize = 55;
const MAX_COMBINED_PERCENT: usize = 65;
const MAX_COMBINED_TERMS_PERCENT: usize = 90;
const MAX_SEPARATED_PERCENT: usize = 135;

/// The rules that a step applied.
#[derive(Default)]
pub struct StepReasons {
    pub rules: Vec<&'static Rule>,
    used_chain_rule: bool,
}

impl StepReasons {
    fn add_rules(&mut self, rules: impl IntoIterator<Item = &'static Rule>) {
        for rule in rules {
            if !self.rules.iter().any(|recorded| recorded.name == rule.name) {
                self.rules.push(rule);
            }
        }
    }

    fn append_step(&self, chain: &mut Chain, default_reason: &str, expr: &Expr) {
        let mut sentences: Vec<&str> = self.rules.iter().map(|rule| rule.reason).take(3).collect();
        if sentences.is_empty() {
            sentences.push(default_reason);
        } else if self.used_chain_rule {
            sentences.push("Chain rule");
        }
        let continuations = sentences[1..].iter().map(|sentence| format!("; {}", lowercase_first(sentence)));
        let reason: String = std::iter::once(sentences[0].to_string()).chain(continuations).collect();
        chain.add_step(self.rules.first().map_or("linear-term", |rule| rule.name), reason, expr);
    }
}

/// Inlines each density that is 0 outside its support, so that the derivative does not divide by it.
fn inline_truncated_densities(subexpr: &Expr) -> Expr {
    subexpr.inline_matching(&|named| named.resolve_definition().as_call(crate::math::Func::If).is_some())
}

fn is_deferred(expr: &Expr) -> bool {
    *expr.head() == Head::Diff && expr.args()[0].is_definition()
}

impl DerivationContext<'_> {
    /// Adds to `chain` the steps from the derivative of `expr` to its shortest form.
    pub fn differentiate(&self, chain: &mut Chain, expr: &Expr, variable: &Expr) -> Vec<&'static Rule> {
        let terms =
            rename_clashing_indices(&expr.split_terms(|term| term.depends_on(variable)).0, variable, self);
        let (sums, others) = terms.split_terms(|term| {
            term.split_factors(|factor| factor.depends_on(variable)).0.as_row_sum().is_some()
        });
        let moved_terms = sums.terms().iter().map(|term| move_derivative_inside(term, variable));
        let moved_inside = Expr::from_terms(moved_terms.chain([move_derivative_inside(&others, variable)]));
        if !sums.is_zero() {
            chain.add_rule_step(Phase::Derivatives.get_rule("derivative-of-sum"), &moved_inside);
        }
        let mut reasons = StepReasons::default();
        let mut current = group_by_deferred(&self.differentiate_outer(&terms, variable, false, &mut reasons));
        let mut applied_rules = reasons.rules.clone();
        let mut steps = vec![(reasons, "Differentiate term by term", current.clone())];
        while current.any_subterm(&is_deferred) && current.node_count() <= MAX_DERIVATIVE_SIZE {
            let mut reasons = StepReasons::default();
            current =
                self.evaluate_deferred(&current, variable, steps.len() > MAX_DEFINITION_DEPTH, &mut reasons);
            applied_rules.extend(&reasons.rules);
            steps.push((reasons, "Differentiate the definition", current.clone()));
        }
        if current.node_count() > MAX_DERIVATIVE_SIZE {
            chain.add_step(
                "too-long",
                "Written out, this would fill many pages; a fit still evaluates it exactly",
                &moved_inside,
            );
            return vec![];
        }
        steps
            .iter()
            .for_each(|(reasons, default_reason, expr)| reasons.append_step(chain, default_reason, expr));
        let selected = current.transform_bottom_up(&mut |subexpr| match subexpr.parts() {
            (Head::Reduce(Reduction::Sum, over @ ReductionDomain::Entries { .. }), [body]) => {
                sum_entries(body, over)
            }
            _ => subexpr,
        });
        chain.add_step("kronecker-delta", "The indicator picks out one term of the sum", &selected);
        chain.add_step(
            "one-class",
            "Each row is in just one class",
            &self.assumptions.simplify_class_sums(&selected),
        );
        let unsimplified = chain.get_result().clone();
        let result = self.simplify_derivative(&unsimplified);
        let distributed =
            unsimplified.transform_bottom_up(&mut |subexpr| cancel_denominators(&subexpr).unwrap_or(subexpr));
        if compute_display_cost(&distributed) < compute_display_cost(&unsimplified)
            && compute_display_cost(&result) < compute_display_cost(&distributed)
        {
            chain.add_step("multiply-through", "Multiply through", &distributed);
        }
        match hoist_constants(chain.get_result(), &self.assumptions) == result {
            true => chain.add_rule_step(Phase::Sums.get_rule("constant-factor"), &result),
            false => chain.add_step("collect-terms", "Collect terms", &result),
        }
        applied_rules
    }

    /// Returns the shortest form of `expr`, with its sums over rows either separate or merged.
    pub fn simplify_derivative(&self, expr: &Expr) -> Expr {
        let distributed = distribute_sums(&hoist_constants(expr, &self.assumptions), &has_row_sum, 1);
        let (sums, other_terms) = distributed.split_terms(has_row_sum);
        let mut row_sums = Expr::from_terms(sums.terms().iter().map(|term| self.simplify_row_term(term)));
        if let Some(row) = extract_row_term(&sums, &self.assumptions).filter(|_| sums.is_sum()) {
            let merged = self.simplify_row_term(&row.sum_over_rows());
            // Sums of the data alone are sufficient statistics, so they are merged only for a larger
            // reduction.
            let has_parameter_in_sum = sums
                .list_visible_subterms()
                .iter()
                .any(|subexpr| subexpr.as_row_sum().is_some() && subexpr.has_parameter());
            if 100 * compute_display_cost(&merged)
                < if has_parameter_in_sum { MAX_MERGED_PERCENT } else { MAX_MERGED_STATISTICS_PERCENT }
                    * compute_display_cost(&row_sums)
            {
                row_sums = merged;
            }
        }
        let (row_count_terms, single_terms) =
            other_terms.split_terms(|term| term.factors().contains(&self.assumptions.row_count));
        let parts = [self.simplify_terms(&row_count_terms), row_sums, self.simplify_terms(&single_terms)];
        let separate = match distributed.terms()[0].depends_on(&self.assumptions.row_count)
            || parts[1].has_minus_sign()
        {
            true => Expr::from_terms(parts),
            false => Expr::from_terms([1, 0, 2].map(|index| parts[index].clone())),
        };
        let combined = if separate.is_sum() { self.simplify_expr(&separate) } else { separate.clone() };
        if 100 * compute_display_cost(&combined) <= MAX_COMBINED_PERCENT * compute_display_cost(&separate) {
            combined
        } else {
            separate
        }
    }

    /// Simplifies each term of `expr`, and combines the terms only if that reduces the display cost
    /// substantially.
    fn simplify_terms(&self, expr: &Expr) -> Expr {
        let separate = Expr::from_terms(expr.terms().iter().map(|term| self.simplify_expr(term)));
        let combined = if separate.is_sum() { self.simplify_expr(&separate) } else { separate.clone() };
        if 100 * compute_display_cost(&combined)
            <= MAX_COMBINED_TERMS_PERCENT * compute_display_cost(&separate)
        {
            combined
        } else {
            separate
        }
    }

    fn simplify_row_term(&self, term: &Expr) -> Expr {
        let with_expanded_logs = rewrite_with_rules(
            term,
            &["log-of-product", "log-of-power", "log-of-exp"].map(|name| Phase::Logs.get_rule(name)),
            &self.assumptions,
        )
        .expr;
        // A factor is moved into the sum only if it can cancel there.
        let (sum, scale) = term.split_factors(has_row_sum);
        let may_cancel = scale
            .factors()
            .iter()
            .any(|factor| factor.as_symbol().is_some() && sum.contains(&factor.recip()));
        let merged = extract_row_term(term, &self.assumptions)
            .filter(|_| may_cancel)
            .map_or(term.clone(), |row| row.sum_over_rows());
        let best = hoist_constants(
            &self.simplify_with_alternatives(term, &[with_expanded_logs, merged]),
            &self.assumptions,
        );
        // A row-independent term is written as n times that term, and ∑y/λ as a quotient.
        let is_separable = |term: &Expr| {
            !term.factors().iter().any(|factor| factor.varies_by_row() && factor.has_parameter())
        };
        let has_divisor = |term: &Expr| term.as_quotient().denominator.iter().any(Expr::has_parameter);
        let separate = best.transform_bottom_up(&mut |subexpr| match subexpr.as_row_sum() {
            Some(body) if body.terms().len() > 2 && !body.terms().iter().all(Expr::varies_by_row) => {
                split_sum(body, &self.assumptions)
            }
            Some(body)
                if body.is_sum()
                    && body.terms().iter().all(is_separable)
                    && body.terms().iter().any(has_divisor) =>
            {
                split_sum(body, &self.assumptions)
            }
            _ => subexpr,
        });
        let separate = distribute_sums(&separate, &has_row_sum, 1);
        normalize_signs(
            if 100 * compute_display_cost(&separate) <= MAX_SEPARATED_PERCENT * compute_display_cost(&best) {
                &separate
            } else {
                &best
            },
            &self.assumptions,
        )
    }

    /// Returns the derivative of `expr`, or of its log, with the derivative of each definition deferred.
    fn differentiate_outer(
        &self,
        expr: &Expr,
        variable: &Expr,
        is_logarithmic: bool,
        reasons: &mut StepReasons,
    ) -> Expr {
        let nested_reasons = RefCell::new(StepReasons::default());
        let defer_derivative = |subexpr: &Expr| match subexpr.parts() {
            _ if !subexpr.is_definition() && !matches!(subexpr.head(), Head::Call(_)) => None,
            _ if !subexpr.depends_on(variable) => Some(Expr::zero()),
            (Head::Definition(_), _) => Some(subexpr.to_derivative(variable)),
            (Head::Call(func), args) => {
                let lacks_rule = |(index, arg): (usize, &Expr)| {
                    !has_derivative_rule(*func, index) && arg.depends_on(variable)
                };
                if args.iter().enumerate().any(lacks_rule) {
                    return Some(subexpr.to_derivative(variable));
                }
                let mixture = self.mixtures.iter().find(|mixture| mixture.total.log() == *subexpr)?;
                let reasons = &mut nested_reasons.borrow_mut();
                reasons.add_rules([Phase::Derivatives.get_rule("derivative-of-mixture")]);
                let parts = mixture.total.resolve_definition().terms().iter().zip(&mixture.responsibilities);
                Some(Expr::from_terms(
                    parts
                        .map(|(subexpr, responsibility)| {
                            responsibility
                                * self.differentiate_outer(
                                    &inline_truncated_densities(subexpr),
                                    variable,
                                    true,
                                    reasons,
                                )
                        })
                        .collect::<Vec<_>>(),
                ))
            }
            _ => None,
        };
        let defer_unevaluated = |subexpr: &Expr| {
            (*subexpr.head() == Head::Diff && subexpr.depends_on(variable))
                .then(|| subexpr.to_derivative(variable))
        };
        let custom_derivative =
            |subexpr: &Expr| defer_unevaluated(subexpr).or_else(|| defer_derivative(subexpr));
        let mut differentiator = Differentiator::with_override(variable, &custom_derivative);
        let result = if is_logarithmic {
            differentiator.differentiate_log(expr)
        } else {
            differentiator.differentiate(expr)
        };
        reasons.add_rules(nested_reasons.take().rules.into_iter().chain(differentiator.applied_rules));
        reasons.used_chain_rule |= differentiator.used_chain_rule;
        result
    }

    /// Evaluates each deferred derivative. With `is_recursive`, nested definitions are evaluated too.
    fn evaluate_deferred(
        &self,
        expr: &Expr,
        variable: &Expr,
        is_recursive: bool,
        reasons: &mut StepReasons,
    ) -> Expr {
        let mut cache: Map<Expr, Expr> = Map::default();
        self.evaluate_deferred_cached(expr, variable, is_recursive, reasons, &mut cache)
    }

    fn evaluate_deferred_cached(
        &self,
        expr: &Expr,
        variable: &Expr,
        is_recursive: bool,
        reasons: &mut StepReasons,
        cache: &mut Map<Expr, Expr>,
    ) -> Expr {
        expr.replace_visible(&mut |subexpr| {
            if !is_deferred(subexpr) {
                return (*subexpr.head() == Head::Diff).then(|| subexpr.clone());
            }
            if !cache.contains_key(subexpr) {
                let definition_derivative =
                    self.differentiate_definition(&subexpr.args()[0], variable, reasons);
                let definition_derivative = if is_recursive {
                    self.evaluate_deferred_cached(&definition_derivative, variable, true, reasons, cache)
                } else {
                    definition_derivative
                };
                cache.insert(subexpr.clone(), definition_derivative);
            }
            cache.get(subexpr).cloned()
        })
    }

    /// Returns the derivative of a definition, in terms of its own name where that is shorter.
    fn differentiate_definition(&self, named: &Expr, variable: &Expr, reasons: &mut StepReasons) -> Expr {
        let body = &named.args()[0];
        let logarithmic_rule = Phase::Derivatives.get_rule("logarithmic-derivative");
        if let Some((mixture, index)) = self.mixtures.iter().find_map(|mixture| {
            Some((
                mixture,
                mixture.responsibilities.iter().position(|responsibility| responsibility == named)?,
            ))
        }) {
            reasons.add_rules([logarithmic_rule]);
            let logs: Vec<Expr> = mixture
                .total
                .resolve_definition()
                .terms()
                .iter()
                .map(|subexpr| {
                    self.differentiate_outer(&inline_truncated_densities(subexpr), variable, true, reasons)
                })
                .collect();
            let others = logs
                .iter()
                .zip(&mixture.responsibilities)
                .map(|(log, responsibility)| responsibility * (&logs[index] - log));
            return named * Expr::from_terms(others);
        }
        let body = match named.args().len() {
            1 => body.clone(),
            _ => body.inline_matching(&|inner| inner.depends_on(variable)),
        };
        let mut direct_reasons = StepReasons::default();
        let direct = self.differentiate_outer(&body, variable, false, &mut direct_reasons);
        let direct = if body.name().is_some() {
            direct
        } else {
            direct.replace_visible(&mut |subexpr| (*subexpr == body).then(|| named.clone()))
        };
        let is_product = matches!(body.head(), Head::Mul | Head::Pow | Head::Call(crate::math::Func::If));
        if is_product
            && (self.assumptions.is_nonnegative(named)
                || body.factors().iter().any(|factor| factor.split_power().1.has_minus_sign()))
        {
            let inlined_definitions = self.definitions.iter().map(|definition| {
                if definition.name() == named.name() {
                    inline_nested_definitions(definition, variable)
                } else {
                    definition.clone()
                }
            });
            let search = crate::algebra::Search {
                assumptions: &self.assumptions,
                cost_function: crate::algebra::CostFunction::Display,
                definitions: &inlined_definitions.collect::<Vec<_>>(),
                cache: &Default::default(),
            };
            let logarithmic = self.differentiate_outer(&body, variable, true, &mut StepReasons::default());
            let logarithmic = if named.args().len() == 1 {
                self.simplify_expr(&logarithmic)
            } else {
                search.find_best(&logarithmic, &[])
            };
            let logarithmic =
                named * logarithmic.replace_visible(&mut |subexpr| self.find_current_definition(subexpr));
            let may_vanish = |expr: &Expr| {
                expr.as_quotient()
                    .denominator
                    .iter()
                    .any(|factor| factor.as_symbol().is_some() && !self.assumptions.is_nonzero(factor))
            };
            if compute_display_cost(&logarithmic) < compute_display_cost(&direct)
                && !logarithmic.list_visible_subterms().iter().any(may_vanish)
            {
                reasons.add_rules([logarithmic_rule]);
                return logarithmic;
            }
        }
        reasons.add_rules(direct_reasons.rules);
        direct
    }

    /// Returns the current definition with the name and the subscripts of `named`.
    fn find_current_definition(&self, named: &Expr) -> Option<Expr> {
        let definition = self
            .definitions
            .iter()
            .find(|definition| named.is_definition() && definition.name() == named.name())?;
        let indices = definition.args()[1..].iter().filter_map(Expr::name).zip(&named.args()[1..]);
        Some(indices.fold(definition.clone(), |definition, (index_name, index)| {
            definition.with_index(index_name, index)
        }))
    }
}

/// Inlines the nested definitions of an indexed definition, as `differentiate_definition` does.
fn inline_nested_definitions(definition: &Expr, variable: &Expr) -> Expr {
    match (definition.name(), definition.args()) {
        (Some(name), [body, _, ..]) => {
            body.inline_matching(&|inner| inner.depends_on(variable)).to_definition(name.clone())
        }
        _ => definition.clone(),
    }
}

/// Renames the bound indices in `expr` that clash with a subscript of `variable`.
fn rename_clashing_indices(expr: &Expr, variable: &Expr, context: &DerivationContext) -> Expr {
    expr.transform_bottom_up(&mut |subexpr| match subexpr.parts() {
        (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), [body])
            if variable.has_index(index) =>
        {
            let mut index_names = context.model.get_indices().entries.iter().rev();
            let Some(free_index) = index_names
                .rfind(|name| !variable.has_index(name) && !body.contains(&Expr::new_index((*name).clone())))
            else {
                return subexpr;
            };
            body.with_index(index, &Expr::new_index(free_index.clone())).to_reduction(
                *reduction,
                ReductionDomain::Entries { index: free_index.clone(), axis: axis.clone() },
            )
        }
        _ => subexpr,
    })
}

/// Returns the unevaluated derivative of `term`, moved inside its sum and past its constant factors.
fn move_derivative_inside(term: &Expr, variable: &Expr) -> Expr {
    let (varying, fixed) = term.split_factors(|factor| factor.depends_on(variable));
    match varying.as_row_sum() {
        Some(body) => {
            fixed
                * body.split_terms(|term| term.depends_on(variable)).0.to_derivative(variable).sum_over_rows()
        }
        None if varying.is_one() => Expr::zero(),
        None => fixed * varying.to_derivative(variable),
    }
}

/// Groups the terms of each sum over rows by deferred derivative.
fn group_by_deferred(expr: &Expr) -> Expr {
    fn split_deferred(expr: &Expr, deferred: &Expr) -> Option<(Expr, Expr)> {
        match expr.parts() {
            _ if expr == deferred => Some((Expr::one(), Expr::zero())),
            _ if !expr.contains(deferred) => Some((Expr::zero(), expr.clone())),
            (Head::Add, terms) => {
                let (coefficient, remainder): (Vec<_>, Vec<_>) = terms
                    .iter()
                    .map(|term| split_deferred(term, deferred))
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .unzip();
                Some((Expr::from_terms(coefficient), Expr::from_terms(remainder)))
            }
            (Head::Mul, _) => {
                let (inner, scale) = expr.split_factors(|factor| factor.contains(deferred));
                let (coefficient, remainder) =
                    split_deferred(Some(&inner).filter(|inner| inner.factors().len() == 1)?, deferred)?;
                Some((&scale * coefficient, scale * remainder))
            }
            _ => None,
        }
    }
    expr.transform_bottom_up(&mut |subexpr| {
        let Some(body) = subexpr.as_row_sum().filter(|body| body.node_count() < MAX_GROUPED_SIZE) else {
            return subexpr;
        };
        let (mut rest, mut grouped) = (body.clone(), Vec::new());
        for deferred in body.list_visible_subterms().iter().filter(|subexpr| is_deferred(subexpr)) {
            if let Some((coefficient, remainder)) = split_deferred(&rest, deferred) {
                grouped.push(coefficient * deferred);
                rest = remainder;
            }
        }
        (rest + Expr::from_terms(grouped)).sum_over_rows()
    })
}

/// Distributes over a sum in `product` the factors that cancel its denominators.
fn cancel_denominators(product: &Expr) -> Option<Expr> {
    product.factors().iter().filter(|factor| factor.is_sum()).find_map(|sum| {
        let denominators: Vec<Expr> =
            sum.args().iter().flat_map(|term| term.as_quotient().denominator).collect();
        let (cancelling_factors, rest) =
            (product / sum).split_factors(|factor| denominators.contains(factor));
        (!cancelling_factors.is_one()).then(|| sum.scale_terms(&cancelling_factors) * rest)
    })
}
