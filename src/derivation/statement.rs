//! The opening sections: the parsed model and its likelihood.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::{Chain, Detail, Line, Math, RichText, Section, Sign};
use crate::algebra::{Expr, Phase, Reduction, ReductionDomain, normalize_display_order, rewrite_with_rules};
use crate::math::Func;
use crate::model::{Bound, Constraint, Parameter, SamplingStatement};

pub fn build_definition_line(definition: &Expr, reason: impl Into<RichText>) -> Line {
    Line::new(row![definition, Sign::Equals, normalize_display_order(&definition.args()[0])], reason)
}

impl DerivationContext<'_> {
    pub fn build_model_section(&mut self) -> Section {
        let model = self.model;
        let mut section = Section { is_numbered: false, ..Section::new("Model") };
        let is_recognised = |expr: &Expr| {
            model
                .recognised
                .iter()
                .any(|(_, recognized)| recognized.is_definition() && recognized.name() == expr.name())
        };
        let mut lines: Vec<Line> = model.draws.iter().map(build_draw_line).collect();
        lines.extend(
            self.definitions
                .iter()
                .filter(|expr| !is_recognised(expr))
                .map(|definition| build_definition_line(definition, "")),
        );
        section.add_block(Detail::Brief, lines);
        for (original, recognized) in &model.recognised {
            let title = recognized
                .name()
                .map_or("Recognising a function".into(), |name| format!("Definition of {name}"));
            let opening = recognized.is_definition().then(RichText::default);
            let mut chain = Chain::new(
                title,
                Math::Term(if recognized.is_definition() { recognized } else { original }.clone()),
                original,
                opening,
            );
            for rule in Phase::Recognise.list_rules() {
                let next = rewrite_with_rules(chain.get_result(), &[rule], &self.assumptions).expr;
                chain.add_rule_step(rule, &next);
            }
            section.add_block(Detail::Brief, chain);
        }
        let mut domains: Vec<Math> =
            model.data.iter().filter_map(|data| self.describe_data_domain(&data.symbol)).collect();
        domains.extend(
            model.parameters.iter().filter_map(|parameter| self.describe_parameter_domain(parameter)),
        );
        domains.extend(
            model
                .constraints
                .iter()
                .filter(|constraint| !constraint.is_support)
                .map(|constraint| Math::Term(constraint.to_comparison())),
        );
        if !domains.is_empty() {
            section.add_block(Detail::Brief, prose!["with ", join_list(domains), "."]);
        }
        if !model.assumptions.is_empty() {
            let assumed = join_list(&model.assumptions);
            section.add_block(
                Detail::Brief,
                prose!["The likelihood is defined only where ", assumed, ", so that is assumed."],
            );
        }
        if let Some(total) = self.find_unnormalized_class_sum() {
            let consequence =
                ", which need not be 1. They must add up to 1 for the likelihood to be a distribution.";
            section.add_block(
                Detail::Brief,
                prose!["The class probabilities add up to ", normalize_display_order(&total), consequence],
            );
        }
        section
    }

    fn describe_data_domain(&self, symbol: &Expr) -> Option<Math> {
        symbol.as_symbol().filter(|symbol| symbol.axes.is_empty())?;
        if let Some(values) = self.assumptions.get_listed_values(symbol) {
            return Some(row![
                symbol,
                Sign::In,
                Math::Fenced('{', values.iter().map(Math::from).collect(), '}')
            ]);
        }
        let bounds =
            self.model.checks.iter().map(|check| &check.test).filter(|test| test.args().contains(symbol));
        let bounds =
            bounds.filter(|test| test.as_call(Func::Less).or(test.as_call(Func::LessEqual)).is_some());
        let build_bound = |(test, side): (&Expr, usize)| Bound {
            value: test.args()[1 - side].clone(),
            open: test.as_call(Func::Less).is_some(),
        };
        let find_bound = |side: usize| {
            bounds
                .clone()
                .rfind(|test| test.args()[side] == *symbol && !test.args()[1 - side].varies_by_row())
                .map(|test| build_bound((test, side)))
        };
        build_interval(symbol, find_bound(1).as_ref(), find_bound(0).as_ref())
    }

    fn describe_parameter_domain(&self, parameter: &Parameter) -> Option<Math> {
        build_interval(
            &self.build_variable(parameter, false),
            parameter.lower.as_ref(),
            parameter.upper.as_ref(),
        )
    }

    pub fn build_likelihood_section(&mut self) -> Section {
        let model = self.model;
        let mut section = Section::new("Likelihood");
        let letter = self.get_symbol("L P");
        let product = normalize_display_order(
            &model.likelihood.to_reduction(Reduction::Product, ReductionDomain::Rows),
        );
        section.add_block(
            Detail::Brief,
            Line::new(
                row![self.apply_to_parameters(letter.clone()), Sign::Equals, product],
                "Rows are independent",
            ),
        );
        let supports: Vec<Expr> = model
            .constraints
            .iter()
            .filter(|constraint| constraint.is_support)
            .map(Constraint::to_comparison)
            .collect();
        if !supports.is_empty() {
            let rows = if supports.iter().any(Expr::varies_by_row) { " in every row" } else { "" };
            section.add_block(
                Detail::Brief,
                prose!["This holds where ", join_list(supports), rows, ". Elsewhere ", letter, " is 0."],
            );
        }
        if let Some(weight) = &model.weight {
            let rows = &self.assumptions.row_count;
            let weight_note = prose![
                "In every sum and product, a row counts ",
                weight,
                " times, and ",
                rows,
                " is the total of these weights."
            ];
            section.add_block(Detail::Brief, weight_note);
        }
        section
    }
}

fn build_interval(subject: &Expr, lower: Option<&Bound>, upper: Option<&Bound>) -> Option<Math> {
    let get_less_sign = |bound: &Bound| if bound.open { Sign::Less } else { Sign::LessEqual };
    match (lower, upper) {
        (Some(low), Some(high)) => {
            Some(row![&low.value, get_less_sign(low), subject, get_less_sign(high), &high.value])
        }
        (Some(low), None) => {
            Some(row![subject, if low.open { Sign::Greater } else { Sign::GreaterEqual }, &low.value])
        }
        (None, Some(high)) => Some(row![subject, get_less_sign(high), &high.value]),
        (None, None) => None,
    }
}

/// Each argument is labelled with its name, since other software orders the arguments differently.
fn build_draw_line(draw: &SamplingStatement) -> Line {
    let is_probability_list = draw.arguments.iter().all(|(name, _)| *name == draw.arguments[0].0)
        && draw.arguments.first().is_some_and(|(name, _)| name.starts_with('p'));
    let arguments =
        draw.arguments.iter().map(|(name, value)| match is_probability_list || value.name() == Some(name) {
            true => Math::Term(normalize_display_order(value)),
            false => row![Math::Word(name.clone()), Sign::Equals, normalize_display_order(value)],
        });
    let distribution = Math::Applied(Math::Word(draw.distribution.clone()).into(), arguments.collect());
    Line::new(
        row![&draw.value, Sign::DistributedAs, distribution],
        if draw.value.varies_by_row() { "" } else { "The prior" },
    )
}
