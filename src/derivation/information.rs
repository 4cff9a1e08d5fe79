//! The Fisher information and the variance of the estimate, from a distribution's declared moments.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::gradient::{Gradient, Hessian};
use super::matrix::{append_definitions, scale_matrix};
use super::sign::list_nonzero_conditions;
use super::sums::{expand_row_term, hoist_constants};
use super::{Detail, Line, Math, RichText, Section, Sign};
use crate::algebra::compute_display_cost;
use crate::algebra::{Expr, Head, Map, Phase, Set, apply_rules, combine_fractions, normalize_display_order};

/// The variance of a linked parameter is omitted if its display cost is larger than this.
const MAX_VARIANCE_COST: usize = 90;
/// The section is omitted if the information has more entries, or an entry of larger display cost.
const MAX_HESSIAN_ENTRY_COUNT: usize = 10;
const MAX_INFORMATION_COST: usize = 120;

/// The asymptotic variances, with the conditions under which the information is invertible.
#[derive(Default)]
struct Variances {
    lines: Vec<Line>,
    scalars: Vec<(Expr, Expr)>,
    conditions: Set<Expr>,
    rank_conditions: Vec<RichText>,
}

impl DerivationContext<'_> {
    /// Returns the single response of which the likelihood is a density, and its known expectations.
    pub fn find_response(&self) -> Option<(Expr, Vec<(Expr, Expr)>)> {
        let model = self.model;
        match &model.responses[..] {
            [response] if model.is_one_draw => {
                let value = &response.value;
                let mean = response.mean.iter().filter(|mean| mean.free_indices().is_empty());
                let square = mean
                    .clone()
                    .zip(&response.variance)
                    .map(|(mean, variance)| (value.powi(2), variance + mean.powi(2)));
                let known_expectations = mean
                    .map(|mean| (value.clone(), mean.clone()))
                    .chain(square)
                    .chain(response.expectations.iter().cloned());
                Some((value.clone(), known_expectations.collect()))
            }
            [] => model.data.iter().find_map(|data| {
                Some((
                    data.symbol.clone(),
                    vec![(data.symbol.clone(), self.find_success_probability(&data.symbol)?)],
                ))
            }),
            _ => None,
        }
    }

    /// Returns the expectation of `expr` over `response`, if it follows from `known_expectations`.
    fn compute_expectation(
        &self,
        expr: &Expr,
        response: &Expr,
        known_expectations: &[(Expr, Expr)],
    ) -> Option<Expr> {
        let is_random = |expr: &Expr| expr.contains(response) || expr.depends_on(response);
        let split_random_factors = |expr: &Expr| {
            let expanded = expand_row_term(
                &apply_rules(expr, &[Phase::Logs], &self.assumptions),
                &is_random,
                &self.assumptions,
            );
            expanded.terms().iter().map(|term| term.split_factors(is_random)).collect::<Vec<_>>()
        };
        // Each declared expectation determines that of one more product of functions of the response.
        let mut moments: Map<Expr, Expr> = Map::from_iter([(Expr::one(), Expr::one())]);
        for (statistic, value) in known_expectations {
            let (unknown_terms, known_terms): (Vec<_>, Vec<_>) = split_random_factors(statistic)
                .into_iter()
                .partition(|(random, _)| !moments.contains_key(random));
            if let [(random, coefficient)] = &unknown_terms[..] {
                let rest = Expr::from_terms(
                    known_terms.iter().map(|(random, coefficient)| coefficient * &moments[random]),
                );
                moments.insert(random.clone(), (value - rest) / coefficient);
            }
        }
        let mut failed = false;
        let result = expr.transform_bottom_up(&mut |subexpr| {
            let Some(body) = subexpr.as_row_sum().filter(|body| is_random(body)) else { return subexpr };
            let expected_terms = split_random_factors(body)
                .into_iter()
                .map(|(random, coefficient)| Some(coefficient * moments.get(&random)?))
                .collect::<Option<Vec<_>>>();
            failed |= expected_terms.is_none();
            let mean = Expr::from_terms(expected_terms.unwrap_or_default());
            self.simplify_with_alternatives(
                &mean,
                &[crate::algebra::expand_products(&apply_rules(&mean, &[Phase::Logs], &self.assumptions))],
            )
            .sum_over_rows()
        });
        (!failed).then(|| self.simplify_derivative(&hoist_constants(&result, &self.assumptions)))
    }

    /// Returns the section and the variances of the scalar parameters, if the model is regular and the
    /// expectations are known. `is_unimodal` says that every local maximum is proved global.
    pub fn build_information_section(
        &mut self,
        gradient: &Gradient,
        hessian: &Hessian,
        is_unimodal: bool,
    ) -> Option<(Section, Vec<(Expr, Expr)>)> {
        let (response, known_expectations) = self.find_response().filter(|_| {
            self.model.prior.is_none() && (1..=MAX_HESSIAN_ENTRY_COUNT).contains(&hessian.len())
        })?;
        if self.has_nonsmooth_term(gradient)
            || hessian.iter().any(|(_, _, entry)| entry.any_subterm(&|expr| *expr.head() == Head::Diff))
        {
            return None;
        }
        let entries = hessian.iter().map(|(_, _, entry)| {
            self.compute_expectation(&-entry, &response, &known_expectations)
                .map(|expr| normalize_display_order(&expr))
        });
        let entries = entries.collect::<Option<Vec<Expr>>>().filter(|entries| {
            entries.iter().all(|expr| compute_display_cost(expr) <= MAX_INFORMATION_COST)
        })?;
        let mut section = Section::new("Information");
        if !self.model.responses.is_empty() && !self.is_normalized(&response, &known_expectations) {
            let consequence = " is not shown to be normalised, with any moments that are declared, so no Fisher information or variance follows from the Hessian.";
            section
                .add_block(Detail::Normal, prose!["The likelihood of ", Math::Column(response), consequence]);
            return Some((section, vec![]));
        }
        let (information_symbol, objective) = (self.get_symbol("F K M"), self.get_objective_symbol());
        let expectation =
            |operand: Math| row![Sign::Minus, Math::Word("E".into()), Math::Fenced('[', vec![operand], ']')];
        let build_line = |((first, second, _), entry): (&(Expr, Expr, Expr), &Expr)| {
            let partial = Math::Partial(objective.clone().into(), vec![first.clone(), second.clone()]);
            Line::new(row![expectation(partial), Sign::Equals, entry], "")
        };
        section.add_block(
            Detail::Normal,
            prose![
                "The Fisher information ",
                &information_symbol,
                " is minus the Hessian, averaged over the values that ",
                Math::Column(response),
                " might have taken."
            ],
        );
        section.add_block(Detail::Normal, hessian.iter().zip(&entries).map(build_line).collect::<Vec<_>>());
        let variances = self.derive_variances(hessian, &entries);
        let colon = if variances.lines.is_empty() { "." } else { ":" };
        let mut conditions: Vec<RichText> = variances.conditions.into_iter().map(RichText::from).collect();
        conditions.extend(variances.rank_conditions);
        let model = self.model;
        let is_bounded = |parameter: &crate::model::Parameter| {
            parameter.lower.iter().chain(&parameter.upper).any(|bound| !bound.open)
        };
        if model.parameters.iter().any(is_bounded) || !model.constraints.is_empty() {
            conditions.push("the true value is not on the boundary of the domain".into());
        }
        let is_identified = self.unidentified_parameters.is_empty();
        if is_identified && variances.lines.len() < model.parameters.len() {
            conditions.push(prose![&information_symbol, " is invertible"]);
        }
        let opening = match conditions.is_empty() {
            true => "In large samples ".into(),
            false => prose!["Provided that ", join_list(conditions), ", in large samples "],
        };
        let statement = if is_identified {
            let subject = if is_unimodal {
                "the estimate is close to Normal about the true value"
            } else {
                "the maximum nearest the true value is close to Normal about it"
            };
            prose![opening, subject, ", with covariance ", Math::Inverse(information_symbol.into()), colon]
        } else {
            let names = join_list(&self.unidentified_parameters);
            let singularity = prose![
                information_symbol,
                " is singular, so there is no asymptotic variance for ",
                names,
                "."
            ];
            if variances.lines.is_empty() {
                singularity
            } else {
                prose![singularity, " ", opening, "the other estimates have:"]
            }
        };
        section.add_block(Detail::Normal, statement);
        section.add_block(Detail::Normal, variances.lines);
        Some((section, variances.scalars))
    }

    /// Inverts the information `entries` for each identified parameter that is linked to at most one other.
    fn derive_variances(&mut self, hessian: &Hessian, entries: &[Expr]) -> Variances {
        let nonzero_entries: Vec<(&Expr, &Expr, &Expr)> = (hessian.iter().zip(entries))
            .filter(|(_, entry)| !entry.is_zero())
            .map(|((first, second, _), entry)| (first, second, entry))
            .collect();
        let get_diagonal = |variable: &Expr| {
            let mut entries = nonzero_entries.iter();
            entries
                .find(|(first, second, _)| {
                    first.head() == variable.head() && second.head() == variable.head()
                })
                .map(|(_, _, entry)| *entry)
        };
        let list_links = |variable: &Expr| -> Vec<(&Expr, &Expr)> {
            let pairs = nonzero_entries
                .iter()
                .flat_map(|(first, second, entry)| [(*first, *second, *entry), (*second, *first, *entry)]);
            let links = pairs
                .filter(|(own, other, _)| own.head() == variable.head() && other.head() != variable.head());
            links.map(|(_, other, entry)| (other, entry)).collect()
        };
        let is_scalar = |variable: &Expr| variable.as_symbol().is_some_and(|symbol| symbol.axes.is_empty());
        let mut variances = Variances::default();
        for symbol in self.model.parameters.iter().map(|parameter| &parameter.symbol) {
            let Some(diagonal) =
                get_diagonal(symbol).filter(|_| !self.unidentified_parameters.contains(symbol))
            else {
                continue;
            };
            let (cofactor, determinant) = match &list_links(symbol)[..] {
                [] if !is_scalar(symbol) => {
                    self.add_vector_variance(&mut variances, symbol, diagonal);
                    continue;
                }
                [] => (Expr::one(), diagonal.clone()),
                [(other, link)] if is_scalar(symbol) && is_scalar(other) && list_links(other).len() == 1 => {
                    let Some(other_diagonal) = get_diagonal(other) else { continue };
                    (other_diagonal.clone(), diagonal * other_diagonal - link.powi(2))
                }
                _ => continue,
            };
            if combine_fractions(&determinant, &[], &self.assumptions)
                .is_some_and(|determinant| determinant.is_zero())
            {
                continue;
            }
            let variance = normalize_display_order(&self.simplify_expr(&(&cofactor / determinant)));
            if cofactor.is_one() || compute_display_cost(&variance) <= MAX_VARIANCE_COST {
                variances.conditions.extend(list_nonzero_conditions(&variance.recip(), &self.assumptions));
                variances.lines.push(self.build_variance_line(symbol, variance.clone().into()));
                variances.scalars.push((symbol.clone(), variance));
            }
        }
        variances
    }

    /// Adds the inverse of `block`, the information of the vector `symbol`, if it has a matrix form.
    fn add_vector_variance(&mut self, variances: &mut Variances, symbol: &Expr, block: &Expr) {
        let Some(form) = self.match_design_sum(block, 2) else { return };
        let scale = if form.scale.has_minus_sign() { Expr::one() } else { form.scale };
        let Some((matrix, weights)) = self.build_curvature_matrix(&(block / &scale), 1) else { return };
        let inverse =
            scale_matrix(&scale.recip(), Math::Inverse(Math::Fenced('(', vec![matrix], ')').into()));
        let formula = append_definitions(inverse, weights);
        variances.conditions.extend(list_nonzero_conditions(&scale, &self.assumptions));
        variances
            .rank_conditions
            .push(self.describe_full_rank(&form.vector, self.assumptions.is_nonzero(&form.weight)));
        variances.lines.push(self.build_variance_line(symbol, formula));
    }

    fn build_variance_line(&self, symbol: &Expr, variance: Math) -> Line {
        let left = Math::Applied(Math::Word("Var".into()).into(), vec![self.mark_estimates(symbol).into()]);
        Line::new(row![left, Sign::ApproximatelyEquals, variance], "")
    }
}
