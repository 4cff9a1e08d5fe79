//! Proposes formulas for the mean of a response whose likelihood is written out.

use super::ResponseCandidate;
use super::density_calls::find_distribution_calls;
use crate::algebra::{
    Expr, Head, Map, Phase, Reduction, Role, Set, apply_rules, compute_derivative, is_identity,
    minimize_evaluation_cost,
};
use crate::math::Func;
use crate::model::{DataSource, Model, Response};
use crate::syntax::{Statement, apply_text_edits, parse_statements};

/// Each score costs a symbolic derivative, and a mean follows from the first few or from none.
const MAX_SCORE_COUNT: usize = 12;

impl Model {
    /// A class response and the probability of a class, whose index is free, if the likelihood is
    /// ∏ₖ pₖ^yₖ or exp ∑ₖ yₖ log pₖ.
    pub(crate) fn propose_class_probability(&self) -> Option<(Expr, Expr)> {
        let likelihood = self.likelihood.inline_definitions();
        let log_likelihood = likelihood.as_call(Func::Exp).map(|arguments| &arguments[0]);
        self.data.iter().filter(|data| matches!(data.source, DataSource::Class(_))).find_map(|class| {
            let (indicator, probability) =
                match (log_likelihood.unwrap_or(&likelihood).parts(), log_likelihood) {
                    ((Head::Reduce(Reduction::Product, _), [factor]), None) => {
                        let (probability, indicator) = factor.split_power();
                        (indicator, probability)
                    }
                    ((Head::Reduce(Reduction::Sum, _), [term]), Some(_)) => {
                        let (indicator, logarithm) =
                            term.split_factors(|factor| factor.contains_symbol(&class.name));
                        (indicator, logarithm.exp())
                    }
                    _ => return None,
                };
            (indicator.as_symbol()?.name == class.name && !probability.contains_symbol(&class.name))
                .then(|| (class.symbol.clone(), probability))
        })
    }

    /// The likelihood of each of `values` of the response.
    pub(crate) fn derive_probabilities(&self, candidate: &ResponseCandidate, values: &[Expr]) -> Vec<Expr> {
        let likelihood = candidate.inline_dependents(&self.likelihood.inline_definitions());
        values.iter().map(|value| likelihood.substitute(&candidate.value, value)).collect()
    }

    /// Unverified formulas for the mean of `candidate`. `event` is a flag with the value that it has
    /// in the uncensored rows.
    pub(crate) fn propose_means(
        &self,
        candidate: &ResponseCandidate,
        event: Option<(&Expr, &Expr)>,
    ) -> Vec<Expr> {
        let remove_censoring =
            |formula: &Expr| event.map_or(formula.clone(), |(flag, value)| formula.substitute(flag, value));
        let declared =
            self.responses.iter().filter(|response| response.value.inline_definitions() == candidate.value);
        let mut means: Vec<Expr> = declared.filter_map(|response| response.mean.clone()).collect();
        // The mean of a transformation that is inside the likelihood would be read as that of the column.
        if candidate.value == candidate.variable {
            if let Some(mut mixture) = Mixture::parse(self, &candidate.variable) {
                mixture.likelihood = remove_censoring(&candidate.inline_dependents(&mixture.likelihood));
                means.extend(mixture.propose_means());
            }
            for log_density in self.list_log_densities(candidate) {
                let scores = Scores::derive(self, &remove_censoring(&log_density));
                let roots = scores.scores.iter().filter_map(|score| find_root(score, &candidate.variable));
                means.extend(roots.map(|root| scores.restore_dot_products(&root)));
            }
        }
        let means = means.iter().map(remove_censoring);
        means.filter(|mean| !candidate.inline_dependents(mean).contains(&candidate.variable)).collect()
    }

    /// The mean of `candidate` if the likelihood is its density up to a factor that is free of the
    /// parameters. A score has expectation 0, so one of the form a·y + b gives E[y] = −b/a. `None`
    /// unless some score is proved linear and all linear scores are proved to have the same root.
    pub(crate) fn derive_mean_from_scores(&self, candidate: &ResponseCandidate) -> Option<Expr> {
        let mut log_densities = self.list_log_densities(candidate).into_iter();
        log_densities.find_map(|log_density| self.find_common_root(&log_density, &candidate.variable))
    }

    /// The log-density as the model writes it, and in its stable form. The second can hide that a score is
    /// linear, and the first can give a root that overflows, so a stable form without branches comes first.
    fn list_log_densities(&self, candidate: &ResponseCandidate) -> Set<Expr> {
        let written = apply_rules(
            &self.likelihood.inline_definitions().log(),
            &[Phase::Logs, Phase::Stable],
            &self.facts.with_inlined_definitions(),
        );
        let mut forms = [candidate.log_density.clone(), candidate.inline_dependents(&written)];
        if forms[0].any_subterm(&|part| part.as_call(Func::IsBelow).is_some()) {
            forms.reverse();
        }
        Set::from_iter(forms)
    }

    fn find_common_root(&self, log_density: &Expr, response: &Expr) -> Option<Expr> {
        let scores = Scores::derive(self, log_density);
        let is_linear = |score: &&Expr| {
            let (slope, intercept) = linearize(score, response);
            is_identity(score, &(slope * response + intercept), &self.facts)
        };
        let linear_scores: Vec<&Expr> = scores.scores.iter().filter(is_linear).collect();
        let root = linear_scores.iter().find_map(|score| find_root(score, response))?;
        let has_root = |score: &&Expr| {
            let (slope, intercept) = linearize(score, response);
            is_identity(&(slope * &root + intercept), &Expr::zero(), &self.facts)
        };
        linear_scores.iter().all(has_root).then(|| scores.restore_dot_products(&root))
    }

    /// The form of `mean` that is cheapest to evaluate without overflow. A definition keeps its name.
    pub(crate) fn simplify_mean(&self, mean: &Expr) -> Expr {
        if mean.is_definition() {
            return mean.clone();
        }
        let facts = self.facts.with_inlined_definitions();
        minimize_evaluation_cost(&apply_rules(&mean.inline_definitions(), &[Phase::Stable], &facts), &facts)
    }
}

/// The derivatives of a log-density in its dot products and scalar parameters.
struct Scores {
    scores: Vec<Expr>,
    /// Each dot product, under the symbol that replaces it in `scores`.
    dot_products: Map<Expr, Expr>,
}

impl Scores {
    fn derive(model: &Model, log_density: &Expr) -> Scores {
        let mut dot_products = Map::default();
        let log_density = log_density.replace_subterms(&mut |part| {
            let symbol =
                (*part.head() == Head::Dot).then(|| Expr::new_scalar(part.to_string(), Role::Predictor))?;
            dot_products.insert(symbol.clone(), part.clone());
            Some(symbol)
        });
        let is_scalar = |symbol: &&Expr| symbol.as_symbol().is_some_and(|symbol| symbol.axes.is_empty());
        let scalars = model.parameters.iter().map(|parameter| &parameter.symbol).filter(is_scalar);
        let variables = dot_products.keys().chain(scalars).take(MAX_SCORE_COUNT);
        Scores {
            scores: variables.map(|variable| compute_derivative(&log_density, variable)).collect(),
            dot_products,
        }
    }

    fn restore_dot_products(&self, formula: &Expr) -> Expr {
        formula.replace_subterms(&mut |part| self.dot_products.get(part).cloned())
    }
}

/// The slope and the intercept of `score`, if it is linear in `response`.
fn linearize(score: &Expr, response: &Expr) -> (Expr, Expr) {
    (
        compute_derivative(score, response).substitute(response, &Expr::one()),
        score.substitute(response, &Expr::zero()),
    )
}

fn find_root(score: &Expr, response: &Expr) -> Option<Expr> {
    let (slope, intercept) = linearize(score, response);
    (!slope.is_zero()).then(|| Expr::from_integer(-1) * intercept * slope.recip())
}

/// A likelihood with a placeholder constant for each `pdf` of the response.
struct Mixture<'m> {
    model: &'m Model,
    response: &'m Expr,
    likelihood: Expr,
    /// Each placeholder, with the source text of its distribution.
    components: Vec<(Expr, &'m str)>,
}

impl<'m> Mixture<'m> {
    fn parse(model: &'m Model, response: &'m Expr) -> Option<Mixture<'m>> {
        const AUXILIARY: &str = "auxiliary parameter";
        let (mut edits, mut components, mut declarations) = (vec![], vec![], String::new());
        for call in find_distribution_calls(model) {
            if call.is_density && call.point == *response {
                let name = format!("density {}", components.len());
                declarations += &format!("const `{name}` > 0\n");
                edits.push((call.span, format!("`{name}`")));
                components.push((Expr::new_scalar(name, Role::Constant), call.distribution));
            }
        }
        components.first()?;
        // A model needs a parameter and data in its likelihood, which the edits may have removed.
        let source = format!(
            "{declarations}{}\nparam `{AUXILIARY}` > 0\nlikelihood `{AUXILIARY}`^{response}",
            apply_text_edits(model.source(), edits)
        );
        let likelihood = Model::parse(&source).ok()?.likelihood.inline_definitions();
        let likelihood = likelihood.substitute(&Expr::new_scalar(AUXILIARY, Role::Parameter), &Expr::one());
        Some(Mixture { model, response, likelihood, components })
    }

    /// The mean of a mixture of densities and point masses, and that of a response with a mass at 0
    /// and densities above it.
    fn propose_means(&self) -> Vec<Expr> {
        let response = self.response;
        let with_masses = self.likelihood.replace_subterms(&mut |part| match part.as_membership()? {
            (subject, mut points) if subject == *response && points.len() == 1 => points.pop(),
            _ => None,
        });
        let above_zero = self.likelihood.replace_subterms(&mut |part| {
            (part.is_condition() && part.args().contains(response) && part.args().contains(&Expr::zero()))
                .then(|| part.substitute(response, &Expr::one()))
        });
        let get_mean = |distribution: &str| self.parse_component(distribution)?.mean;
        let means = [
            self.replace_components(&with_masses, &get_mean),
            self.replace_components(&above_zero, &get_mean),
            self.replace_components(&above_zero, &|distribution| self.derive_positive_part(distribution)),
        ];
        means.into_iter().flatten().collect()
    }

    fn replace_components(&self, formula: &Expr, get_value: &dyn Fn(&str) -> Option<Expr>) -> Option<Expr> {
        let mut used = self.components.iter().filter(|(placeholder, _)| formula.contains(placeholder));
        used.try_fold(formula.clone(), |formula, (placeholder, distribution)| {
            Some(formula.substitute(placeholder, &get_value(distribution)?))
        })
    }

    /// The declared moments of the response, if it had only this distribution.
    fn parse_component(&self, distribution: &str) -> Option<Response> {
        let source = self.model.source();
        let neutralize = |statement: Statement| match statement {
            Statement::Likelihood { formula, is_log } => Some((formula.span, u8::from(!is_log).to_string())),
            _ => None,
        };
        let edits = parse_statements(source).ok()?.into_iter().filter_map(neutralize).collect();
        let source = format!("{}\n{} ~ {distribution}", apply_text_edits(source, edits), self.response);
        Model::parse(&source).ok()?.responses.pop()
    }

    /// ∫ y f(y) over y > 0. If f′/f = (mean − y)/variance, integration by parts gives
    /// mean·P(Y > 0) + variance·f(0).
    fn derive_positive_part(&self, distribution: &str) -> Option<Expr> {
        let Response { mean, variance, .. } = self.parse_component(distribution)?;
        let parse_at_zero =
            |function: &str| self.model.parse_formula(&format!("{function}({distribution}, 0)")).ok();
        Some(mean? * parse_at_zero("sf")? + variance? * parse_at_zero("pdf")?)
    }
}
