//! The second pass over a model: its domains, its likelihood and its prior.

use super::declare::{Declared, declare};
use super::requirements::{Origin, Requirement};
use super::resolver::{Context, Lowered, NameResolver, build_ellipsis_error, check_factors};
use super::support::prune;
use super::{DataSource, Model};
use crate::algebra::{Assumptions, AstReader, Expr, Head, Phase, Role, apply_rules};
use crate::math::Func;
use crate::syntax::{Ast, Declaration, Diagnostic, Identifier, Span, Statement};

pub fn lower(source: &str, statements: &[Statement]) -> Lowered<Model> {
    let Declared { resolver, data, parameters, constants } = declare(source, statements)?;
    let model = Model {
        source: source.into(),
        data,
        parameters,
        constants,
        definitions: vec![],
        likelihood: Expr::one(),
        prior: None,
        weight: None,
        constraints: vec![],
        checks: vec![],
        responses: vec![],
        notes: vec![],
        facts: Assumptions::new(resolver.scope.rows.name().map_or("n", |name| name)),
        recognised: vec![],
        assumptions: vec![],
        draws: vec![],
        is_one_draw: false,
        series: None,
        tail_pairs: vec![],
        scope: resolver.scope.clone(),
        computed: Default::default(),
    };
    let mut lowering = Lowering { model, resolver, factors: vec![], priors: vec![] };
    lowering.infer_source_facts();
    for statement in statements {
        lowering.lower_declaration(statement)?;
    }
    for statement in statements {
        lowering.lower_statement(statement)?;
    }
    lowering.finish()
}

struct Lowering {
    model: Model,
    resolver: NameResolver,
    factors: Vec<(Expr, Span)>,
    priors: Vec<(Expr, Span)>,
}

impl Lowering {
    /// Infers facts from a data name's formula: a comparison is 0 or 1, and a square is not negative.
    fn infer_source_facts(&mut self) {
        let facts = &mut self.model.facts;
        for data in &self.model.data {
            match &data.source {
                DataSource::Scalar(formula) if formula.is_condition() => {
                    facts.assume_one_of(&data.symbol, vec![Expr::zero(), Expr::one()])
                }
                DataSource::Scalar(formula) => {
                    facts.assume_within(&data.symbol, facts.compute_range(formula))
                }
                DataSource::Class(_) => facts.assume_class(&data.symbol),
                DataSource::Vector(_) => {}
            }
        }
    }

    fn apply_requirements(&mut self) -> Lowered<()> {
        self.resolver
            .requirements
            .drain(..)
            .try_for_each(|requirement| self.model.add_requirement(requirement))?;
        self.resolver.totals.drain(..).try_for_each(|total| self.model.require_total(&total))
    }

    fn lower_declaration(&mut self, statement: &Statement) -> Lowered<()> {
        let (Statement::Data(d) | Statement::Parameter(d) | Statement::Constant(d)) = statement else {
            return Ok(());
        };
        for (name, _) in &d.names {
            let general = self.resolver.value(name)?;
            for test in self.resolver.build_domain_tests(&general, &d.domain)? {
                let test = self.resolver.scope.with_letters(&self.resolver.remove_marks(&test));
                self.model.add_requirement(Requirement {
                    test,
                    origin: Origin::Declared,
                    under: None,
                    span: name.span.clone(),
                })?;
            }
            if !matches!(statement, Statement::Data(_)) {
                self.lower_initial_value(name, d)?;
            }
        }
        self.apply_requirements()
    }

    /// The value of a constant, or the start of a parameter.
    fn lower_initial_value(&mut self, name: &Identifier, declaration: &Declaration) -> Lowered<()> {
        let Some(ast) = &declaration.value else { return Ok(()) };
        let value = self.resolver.read_scalar(ast)?.inline_definitions();
        let index = self.model.constants.iter().position(|constant| constant.name == name.text);
        let known = &self.model.constants[..index.unwrap_or(self.model.constants.len())];
        if value.any_subterm(&|expr| {
            expr.as_symbol().is_some() && !known.iter().any(|constant| constant.symbol == *expr)
        }) {
            return Err(Diagnostic::new(&ast.span, "this value may use only numbers and earlier constants"));
        }
        match (index, self.model.parameters.iter_mut().find(|parameter| parameter.name == name.text)) {
            (Some(index), _) => self.model.constants[index].value = Some(value),
            (_, Some(parameter)) => parameter.start = Some(value),
            _ => {}
        }
        Ok(())
    }

    fn lower_statement(&mut self, statement: &Statement) -> Lowered<()> {
        match statement {
            Statement::Definition(name, _) => drop(self.resolver.value(name)?),
            Statement::Repetition { dots, .. } => return Err(build_ellipsis_error(dots)),
            Statement::Sampling(left, right) => self.lower_draw(left, right)?,
            Statement::Likelihood { formula, is_log } => {
                let factor = self.read_factor(formula, *is_log)?;
                self.factors.push((factor, formula.span.clone()));
            }
            Statement::Prior { formula, is_log } => {
                self.resolver.context = Context::Prior;
                let factor = self.read_factor(formula, *is_log)?;
                self.resolver.context = Context::Row;
                self.add_prior(factor, formula)?;
            }
            Statement::Weight(formula) => {
                let weight = self.resolver.read_scalar(formula)?.inline_definitions();
                if weight.has_parameter() {
                    return Err(Diagnostic::new(&formula.span, "a weight cannot depend on a parameter"));
                }
                let test = Expr::zero().apply_binary(Func::LessEqual, &weight);
                self.model.add_requirement(Requirement {
                    test,
                    origin: Origin::Declared,
                    under: None,
                    span: formula.span.clone(),
                })?;
                self.model.weight =
                    Some(self.model.weight.take().map_or(weight.clone(), |earlier| earlier * weight));
            }
            _ => {}
        }
        self.apply_requirements()
    }

    /// A factor that is given as a formula. Its own top-level product is left for the logarithm rules to split.
    fn read_factor(&mut self, formula: &Ast, is_log: bool) -> Lowered<Expr> {
        let typed = self.resolver.read_scalar(formula)?;
        let typed = self.resolver.remove_marks(&typed);
        let recognised = &mut self.resolver.recognised;
        let mut recognise = |part: &Expr| {
            let known = apply_rules(part, &[Phase::Recognise], &Assumptions::default());
            if known != *part && recognised.is_empty() {
                recognised.push((part.clone(), known.clone()));
            }
            known
        };
        if is_log {
            return Ok(recognise(&typed).exp());
        }
        let factors = typed
            .factors()
            .iter()
            .map(|f| if *f.head() == Head::Pow { f.map_args(&mut recognise) } else { recognise(f) });
        Ok(Expr::from_factors(factors))
    }

    fn add_prior(&mut self, factor: Expr, ast: &Ast) -> Lowered<()> {
        if factor.varies_by_row() {
            let help = "a term that involves data belongs in `likelihood` or `loglik`";
            return Err(Diagnostic::new(&ast.span, "a prior counts once, so it cannot use a row's data")
                .with_help(help));
        }
        self.priors.push((factor, ast.span.clone()));
        Ok(())
    }

    fn lower_draw(&mut self, left: &Ast, right: &Ast) -> Lowered<()> {
        let value = self.resolver.read_expr(left)?;
        let is_shifted_data = value
            .resolve_definition()
            .terms()
            .iter()
            .any(|term| term.varies_by_row() && !term.has_parameter());
        if value.varies_by_row() && !is_shifted_data {
            let help = "a transformation that depends on a parameter needs its Jacobian: write the density with `likelihood`";
            return Err(
                Diagnostic::new(&left.span, "the left side of `~` mixes data and parameters").with_help(help)
            );
        }
        if !value.varies_by_row() && !value.has_parameter() {
            return Err(Diagnostic::new(&left.span, "the left side of `~` must be data or a parameter"));
        }
        let (density, draw, response) = self.resolver.lower_draw(&value, right, &self.model.facts)?;
        let density = self.resolver.remove_marks(&density);
        self.resolver.expect_scalar(&density, left)?;
        self.model.draws.push(draw);
        if !value.varies_by_row() {
            return self.add_prior(density, right);
        }
        self.model.responses.extend((!value.has_parameter()).then_some(response));
        self.factors.push((density, right.span.clone()));
        Ok(())
    }

    fn finish(self) -> Lowered<Model> {
        let Lowering { mut model, mut resolver, factors, priors } = self;
        if factors.is_empty() {
            let help = "add a line such as `y ~ Normal(mu, sigma)` or `likelihood …`";
            return Err(Diagnostic::new(&(0..0), "the model has no likelihood").with_help(help));
        }
        if model.parameters.is_empty() {
            return Err(Diagnostic::new(&(0..0), "the model has no parameter to estimate")
                .with_help("declare one with `param`"));
        }
        let mut extract_support = |factors: &[(Expr, Span)]| -> Lowered<Expr> {
            factors.iter().try_fold(Expr::one(), |product, (expr, span)| {
                let product = product * model.extract_support(expr, span)?;
                check_factors(&product, span).map(|()| product)
            })
        };
        let (likelihood, prior) = (extract_support(&factors)?, extract_support(&priors)?);
        model.likelihood = prune(&likelihood, &model.facts);
        model.prior = (!priors.is_empty()).then(|| prune(&prior, &model.facts));
        resolver.scope.values.values_mut().for_each(|value| *value = prune(value, &model.facts));
        let shown = |expr: &Expr| resolver.scope.with_letters(&prune(expr, &model.facts));
        model.definitions = resolver.definitions.iter().map(shown).collect();
        model.recognised =
            resolver.recognised.iter().map(|(typed, known)| (shown(typed), shown(known))).collect();
        for response in &mut model.responses {
            response.cdf = response.cdf.take().map(|cdf| prune(&cdf, &model.facts));
        }
        let inline = |expr: &Expr| prune(expr, &model.facts).inline_definitions();
        model.tail_pairs = resolver.tail_pairs.iter().map(|pair| pair.map_formulas(inline)).collect();
        model.is_one_draw = factors.len() == 1 && model.responses.len() == 1;
        model.scope = resolver.scope;
        model.notes = find_unused_names(&model);
        Ok(model)
    }
}

fn find_unused_names(model: &Model) -> Vec<String> {
    let formulas =
        [Some(&model.likelihood), model.prior.as_ref(), model.weight.as_ref()].into_iter().flatten();
    let limits = model.constraints.iter().flat_map(|constraint| [&constraint.low, &constraint.high]);
    let used: Vec<Expr> = formulas
        .chain(limits)
        .flat_map(Expr::list_subterms)
        .filter(|expr| expr.as_symbol().is_some())
        .collect();
    let is_used = |name: &str| {
        used.iter().filter_map(Expr::as_symbol).any(|s| *s.name == *name && s.role != Role::Column)
    };
    let data = model.data.iter().map(|data| ("data", &data.name));
    let names = data.chain(model.parameters.iter().map(|parameter| ("parameter", &parameter.name)));
    names
        .filter(|(_, name)| !is_used(name))
        .map(|(kind, name)| format!("the likelihood never uses the {kind} `{name}`"))
        .collect()
}
