//! Instantiates a distribution for given arguments. A user's own is treated as a built-in one is.

use std::sync::Arc;

use super::requirements::{Origin, Requirement};
use super::resolver::{Context, Lowered, NameResolver};
use super::stable::TailPair;
use super::totals::RequiredTotal;
use super::vectors::{build_placeholder, get_entry_along, get_vector_axes};
use super::{Response, SamplingStatement, get_builtin_distribution, list_builtin_distributions};
use crate::algebra::{Assumptions, AstReader, Expr, Head, Map, Name, Phase, Reduction, apply_rules};
use crate::math::Func;
use crate::syntax::{
    Argument, Ast, AstKind, Diagnostic, Distribution, Domain, Identifier, find_closest_name,
};

/// A distribution with its arguments.
struct Instance {
    name: Identifier,
    definition: Arc<Distribution>,
    is_builtin: bool,
    given: Vec<(Name, Expr)>,
    /// The arguments under the definition's own names.
    arguments: Map<Name, Expr>,
}

impl NameResolver {
    /// The density of `value ~ call`, with its support required.
    pub fn lower_draw(
        &mut self,
        value: &Expr,
        call: &Ast,
        facts: &Assumptions,
    ) -> Lowered<(Expr, SamplingStatement, Response)> {
        let instance = self.read_instance(call)?;
        let distribution = instance.definition.clone();
        let (variable, is_code) = self.as_variable(value, &instance, facts)?;
        let (density, support, mean, variance, expectations) =
            self.read_with_variable(&instance, &variable, |resolver| {
                let mut read =
                    |ast: &Option<Ast>| ast.as_ref().map(|ast| resolver.read_expr(ast)).transpose();
                let (density, mean, variance) =
                    (read(&distribution.density)?, read(&distribution.mean)?, read(&distribution.variance)?);
                let pairs = distribution
                    .expectations
                    .iter()
                    .map(|(of, is)| Ok((resolver.read_expr(of)?, resolver.read_expr(is)?)));
                let expectations = pairs.collect::<Lowered<Vec<_>>>()?;
                Ok((density, resolver.build_conditions(&distribution, true)?, mean, variance, expectations))
            })?;
        self.require_all(is_code.into_iter().chain(support), Origin::Support, &instance.name);
        let mut density = density.ok_or_else(|| build_missing_clause_error(&instance, "density"))?;
        if !value.varies_by_row() {
            for axis in get_vector_axes(&density).iter().rev() {
                // The first class is fixed at 0, so it has no prior.
                if self.scope.classes.contains(axis) {
                    density =
                        density.pow(&build_placeholder(axis).apply_binary(Func::NotEqual, &Expr::zero()));
                }
                density = self.scope.reduce(&density, Reduction::Product, axis);
            }
        }
        let shown = |expr: &Expr| match get_vector_axes(expr)
            .first()
            .and_then(|axis| Some((axis.parse::<i64>().ok()?, axis.clone())))
        {
            Some((length, axis)) => (0..length)
                .map(|position| get_entry_along(expr, &axis, &Expr::from_integer(position)))
                .collect(),
            None => vec![self.scope.with_letters(expr)],
        };
        let given = instance
            .given
            .iter()
            .flat_map(|(name, expr)| shown(expr).into_iter().map(|expr| (name.clone(), expr)));
        let draw = SamplingStatement {
            value: self.scope.with_letters(value),
            distribution: distribution.name.text.clone(),
            arguments: given.collect(),
            about: distribution.description.clone(),
            is_builtin: instance.is_builtin,
        };
        let mean = match variable == *value {
            true => mean.map(|mean| self.scope.with_letters(&mean)),
            false => mean.and_then(|mean| {
                Some(self.build_listed_mean(&mean, &variable, value, get_vector_axes(&mean).first()?))
            }),
        };
        let response = Response {
            value: match value.as_symbol() {
                Some(_) if !get_vector_axes(value).is_empty() => {
                    Expr::from_parts(value.head().clone(), vec![])
                }
                _ => draw.value.clone(),
            },
            distribution: draw.distribution.clone(),
            arguments: draw.arguments.clone(),
            mean,
            variance,
            expectations,
            cdf: self.build_tail(&instance, &variable, true).ok().map(|(cdf, _)| cdf),
        };
        Ok((density, draw, response))
    }

    /// The mean of a response whose codes are given their probabilities by a list.
    fn build_listed_mean(&self, probabilities: &Expr, indicators: &Expr, value: &Expr, axis: &Name) -> Expr {
        let codes = indicators.args().iter().find(|side| *side != value).unwrap_or(value);
        self.scope.reduce(&(codes * probabilities), Reduction::Sum, axis)
    }

    /// `pdf`, `cdf` or `sf`.
    pub fn read_distribution_function(
        &mut self,
        function: &Identifier,
        call: &Ast,
        position: &Ast,
    ) -> Lowered<Expr> {
        let instance = self.read_instance(call)?;
        let value = self.read_expr(position)?;
        if &*function.text != "pdf" {
            let (tail, pair) = self.build_tail(&instance, &value, &*function.text == "cdf")?;
            self.tail_pairs.push(pair);
            return Ok(tail);
        }
        let (variable, is_code) = self.as_variable(&value, &instance, &Assumptions::default())?;
        let distribution = instance.definition.clone();
        let density =
            distribution.density.as_ref().ok_or_else(|| build_missing_clause_error(&instance, "density"))?;
        let (density, support) = self.read_with_variable(&instance, &variable, |r| {
            Ok((r.read_expr(density)?, r.build_conditions(&distribution, true)?))
        })?;
        let density = is_code
            .into_iter()
            .chain(support)
            .rfold(density, |f, test| Expr::new_call(Func::If, vec![test, f, Expr::zero()]));
        if self.context == Context::Claim {
            return Ok(density);
        }
        let marked = density.to_definition("");
        self.densities.insert(marked.clone());
        Ok(marked)
    }

    /// P(Y ≤ value) if `lower`, and otherwise P(Y > value), with both tails inside the support.
    fn build_tail(&mut self, instance: &Instance, value: &Expr, lower: bool) -> Lowered<(Expr, TailPair)> {
        let distribution = instance.definition.clone();
        let some_tail = distribution
            .cdf
            .as_ref()
            .or(distribution.sf.as_ref())
            .ok_or_else(|| build_missing_clause_error(instance, "cdf"))?;
        let domain = distribution
            .domains
            .iter()
            .find(|(name, _)| name.text == distribution.variable.text)
            .map(|(_, domain)| domain.clone());
        let Domain { lower: low, upper: high, values } = domain.unwrap_or_default();
        let is_whole = distribution.integer_names.iter().any(|name| name.text == distribution.variable.text);
        let position = if is_whole { value.apply_unary(Func::Floor) } else { value.clone() };
        self.read_with_variable(instance, &position, |resolver| {
            let [cdf, sf] = [&distribution.cdf, &distribution.sf].map(|tail| match tail {
                Some(formula) => resolver.read_expr(formula),
                None => resolver.read_expr(some_tail).map(|other| Expr::one() - other),
            });
            let lower_bound =
                low.as_ref().filter(|_| !is_whole).map(|end| resolver.read_expr(&end.value)).transpose()?;
            let pair = TailPair { cdf: cdf?, sf: sf?, point: value.clone(), lower_bound };
            let mut tail = if lower { &pair.cdf } else { &pair.sf }.clone();
            let (below, above) = (Expr::from_integer((!lower).into()), Expr::from_integer(lower.into()));
            if let Some(high) = high.as_ref().map(|end| &end.value).or(values.last()) {
                let before = if is_whole || !values.is_empty() { Func::Less } else { Func::LessEqual };
                tail = Expr::new_call(
                    Func::If,
                    vec![value.apply_binary(before, &resolver.read_expr(high)?), tail, above],
                );
            }
            if let Some(low) = low.as_ref().map(|end| &end.value).or(values.first()) {
                tail = Expr::new_call(
                    Func::If,
                    vec![resolver.read_expr(low)?.apply_binary(Func::LessEqual, value), tail, below],
                );
            }
            Ok((tail, pair))
        })
    }

    /// The value of the distribution's variable. Beside a list, a number is a class's code, and
    /// comes with the test that it is one.
    fn as_variable(
        &self,
        value: &Expr,
        instance: &Instance,
        facts: &Assumptions,
    ) -> Lowered<(Expr, Option<Expr>)> {
        let axes = instance.arguments.values().flat_map(get_vector_axes);
        let Some(axis) = axes.into_iter().find(|axis| !get_vector_axes(value).contains(axis)) else {
            return Ok((value.clone(), None));
        };
        let (Ok(length), true) = (axis.parse::<usize>(), get_vector_axes(value).is_empty()) else {
            let message = format!(
                "an argument of `{}` is a vector whose entries are not those of `{value}`",
                instance.name.text
            );
            let help = "for a linear predictor write `dot(theta, x)`; a list of probabilities needs a response coded 1, 2, …";
            return Err(Diagnostic::new(&instance.name.span, message.replace('#', "")).with_help(help));
        };
        let counted = || (1..=length as i64).map(Expr::from_integer).collect();
        let codes: Vec<Expr> = facts
            .get_listed_values(value)
            .filter(|codes| codes.len() == length)
            .map_or_else(counted, <[Expr]>::to_vec);
        let is_code = codes
            .iter()
            .map(|code| value.apply_binary(Func::Equal, code))
            .reduce(|a, b| a.apply_binary(Func::Or, &b));
        let index = build_placeholder(&axis);
        let entries = codes
            .iter()
            .zip(0..)
            .map(|(code, position)| code * index.apply_binary(Func::Equal, &Expr::from_integer(position)));
        Ok((value.apply_binary(Func::Equal, &Expr::from_terms(entries)), is_code))
    }

    fn read_instance(&mut self, call: &Ast) -> Lowered<Instance> {
        let AstKind::Call(name, args) = &call.kind else {
            return Err(Diagnostic::new(&call.span, "expected a distribution, such as `Normal(mu, sigma)`"));
        };
        let own = self.scope.distributions.get(&name.text).cloned();
        let is_builtin = own.is_none();
        let definition = own
            .or_else(|| get_builtin_distribution(&name.text))
            .ok_or_else(|| self.build_unknown_distribution_error(name))?;
        let mut instance =
            Instance { name: name.clone(), definition, is_builtin, given: vec![], arguments: Map::default() };
        let distribution = instance.definition.clone();
        let slots = assign_arguments(&distribution, name, args)?;
        let typed = slots
            .iter()
            .map(|(_, ast)| self.read_expr(ast).map(|expr| self.remove_marks(&expr)))
            .collect::<Lowered<Vec<_>>>()?;
        for (index, ((given_as, ast), value)) in slots.iter().zip(&typed).enumerate() {
            let others = typed.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, expr)| expr);
            let letter = distribution.argument_symbols.get(index).unwrap_or(&distribution.arguments[index]);
            let value = match self.context != Context::Claim && should_be_named(value, others) {
                true if *given_as == distribution.arguments[index].text => {
                    self.introduce_definition(&[&letter.text, "m", "u"], value, ast)?
                }
                true => self.introduce_definition(
                    &[&given_as[..given_as.ceil_char_boundary(1)], "u"],
                    value,
                    ast,
                )?,
                false => apply_rules(value, &[Phase::Recognise], &Assumptions::default()),
            };
            instance.given.push((given_as.clone(), value.clone()));
            instance.arguments.insert(given_as.clone(), value);
        }
        for (argument, formula) in &distribution.alternatives {
            if !instance.arguments.contains_key(&argument.text) {
                let value = self.read_with_arguments(&instance, |resolver| resolver.read_expr(formula))?;
                instance.arguments.insert(argument.text.clone(), value);
            }
        }
        let conditions =
            self.read_with_arguments(&instance, |resolver| resolver.build_conditions(&distribution, false))?;
        // A row that takes the other branch need not meet a condition on its data.
        let in_branch = self.in_branch;
        let binding =
            conditions.into_iter().filter(|test| !in_branch || !test.varies_by_row() || test.has_parameter());
        self.require_all(binding, Origin::Argument, name);
        let totals =
            self.read_with_arguments(&instance, |resolver| resolver.read_totals(&distribution, name))?;
        let is_binding = |expr: &Expr| !in_branch || !expr.varies_by_row() || expr.has_parameter();
        self.totals.extend(totals.into_iter().filter(|total| is_binding(&total.formula)));
        Ok(instance)
    }

    fn require_all(&mut self, tests: impl IntoIterator<Item = Expr>, origin: Origin, under: &Identifier) {
        for test in tests {
            let axis =
                get_vector_axes(&test).into_iter().find_map(|axis| Some((axis.parse::<i64>().ok()?, axis)));
            let each = match axis {
                Some((length, axis)) => (0..length)
                    .map(|position| get_entry_along(&test, &axis, &Expr::from_integer(position)))
                    .collect(),
                None => vec![self.scope.with_letters(&test)],
            };
            let requirement = |test| Requirement {
                test,
                origin,
                under: Some(under.text.clone()),
                span: under.span.clone(),
            };
            self.requirements.extend(each.into_iter().map(requirement));
        }
    }

    fn read_with_arguments<T>(
        &mut self,
        instance: &Instance,
        read: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let outer = std::mem::replace(&mut self.in_library, instance.is_builtin);
        let result = self.read_in_scope(&instance.name, instance.arguments.clone(), read);
        self.in_library = outer;
        // The library's text is not the user's, so the error is reported at the call.
        result.map_err(|mistake| match instance.is_builtin {
            true => Diagnostic::new(
                &instance.name.span,
                format!("`{}` cannot take these arguments: {}", instance.name.text, mistake.message),
            ),
            false => mistake,
        })
    }

    fn read_with_variable<T>(
        &mut self,
        instance: &Instance,
        value: &Expr,
        read: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        self.read_with_arguments(instance, |resolver| {
            resolver.locals.insert(instance.definition.variable.text.clone(), value.clone());
            for (name, formula) in &instance.definition.locals {
                let value = resolver.read_expr(formula)?;
                resolver.locals.insert(name.text.clone(), value);
            }
            read(resolver)
        })
    }

    /// Each local name that a `where` clause holds to one value.
    fn read_totals(&mut self, distribution: &Distribution, call: &Identifier) -> Lowered<Vec<RequiredTotal>> {
        let totals = distribution
            .domains
            .iter()
            .filter_map(|(name, domain)| Some((name, get_total(distribution, name, domain)?)));
        totals
            .map(|(name, (formula, expected))| {
                Ok(RequiredTotal {
                    formula: self.read_expr(formula)?,
                    expected: self.read_expr(expected)?,
                    name: name.text.clone(),
                    distribution: call.text.clone(),
                    span: call.span.clone(),
                })
            })
            .collect()
    }

    /// The tests that the variable must pass, or else those on the arguments.
    fn build_conditions(&mut self, distribution: &Distribution, of_variable: bool) -> Lowered<Vec<Expr>> {
        let is_selected = |name: &Identifier| (name.text == distribution.variable.text) == of_variable;
        let mut tests = Vec::new();
        for (name, domain) in distribution
            .domains
            .iter()
            .filter(|(name, domain)| is_selected(name) && get_total(distribution, name, domain).is_none())
        {
            let value = self.value(name)?;
            tests.extend(self.build_domain_tests(&value, domain)?);
        }
        for name in distribution.integer_names.iter().filter(|name| is_selected(name)) {
            let value = self.value(name)?;
            tests.extend(
                (!value.has_parameter())
                    .then(|| value.apply_binary(Func::Equal, &value.apply_unary(Func::Floor))),
            );
        }
        Ok(tests)
    }

    /// The tests that together imply that `value` lies in `domain`.
    pub fn build_domain_tests(&mut self, value: &Expr, domain: &Domain) -> Lowered<Vec<Expr>> {
        let before = |open: bool| if open { Func::Less } else { Func::LessEqual };
        let is_infinite = |ast: &Ast| {
            ast.collect_nodes()
                .iter()
                .any(|n| matches!(&n.kind, AstKind::Name(name) if name.eq_ignore_ascii_case("inf")))
        };
        let mut tests = Vec::new();
        if let Some(end) = domain.lower.as_ref().filter(|end| !is_infinite(&end.value)) {
            tests.push(self.read_expr(&end.value)?.apply_binary(before(end.is_open), value));
        }
        if let Some(end) = domain.upper.as_ref().filter(|end| !is_infinite(&end.value)) {
            tests.push(value.apply_binary(before(end.is_open), &self.read_expr(&end.value)?));
        }
        if let Some(extra) = domain.values.get(100) {
            return Err(Diagnostic::new(&extra.span, "a domain lists at most 100 values"));
        }
        let listed =
            self.read_all(&domain.values)?.into_iter().map(|one| value.apply_binary(Func::Equal, &one));
        tests.extend(listed.reduce(|a, b| a.apply_binary(Func::Or, &b)));
        Ok(tests)
    }

    fn build_unknown_distribution_error(&self, name: &Identifier) -> Diagnostic {
        let known = list_builtin_distributions()
            .map(|(name, _)| name)
            .chain(self.scope.distributions.keys().map(|name| &**name));
        let help = match find_closest_name(&name.text, known.collect::<Vec<&str>>()) {
            Some(suggestion) => format!("did you mean `{suggestion}`?"),
            None => "`thetahat list distributions` shows those that are built in".into(),
        };
        Diagnostic::new(&name.span, format!("unknown distribution `{}`", name.text)).with_help(help)
    }
}

/// The formula and the required value of `name`, if it is a local name whose `domain` is one value.
fn get_total<'a>(
    distribution: &'a Distribution,
    name: &Identifier,
    domain: &'a Domain,
) -> Option<(&'a Ast, &'a Ast)> {
    let (_, formula) = distribution.locals.iter().find(|(local, _)| local.text == name.text)?;
    let [expected] = &domain.values[..] else { return None };
    Some((formula, expected))
}

fn build_missing_clause_error(instance: &Instance, what: &str) -> Diagnostic {
    Diagnostic::new(&instance.name.span, format!("`{}` has no {what}", instance.name.text))
}

/// An argument that varies with the row and the parameters is given a name, as a mean
/// does, unless it is made of names already or shares a parameter with another argument.
fn should_be_named<'a>(value: &Expr, mut others: impl Iterator<Item = &'a Expr>) -> bool {
    let parts = value.list_visible_subterms();
    let shares = |other: &Expr| {
        parts.iter().any(|part| part.as_symbol().is_some() && part.has_parameter() && other.depends_on(part))
    };
    let is_short_product = *value.head() == Head::Mul && value.node_count() <= 3;
    value.varies_by_row()
        && value.has_parameter()
        && !is_short_product
        && !parts.iter().any(|part| part.is_definition() && part.varies_by_row())
        && !get_vector_axes(value).iter().any(|axis| axis.parse::<usize>().is_ok())
        && !others.any(shares)
}

/// For each of the distribution's arguments in turn, the name it was given by and its formula.
fn assign_arguments<'a>(
    distribution: &Distribution,
    name: &Identifier,
    args: &'a [Argument],
) -> Lowered<Vec<(Name, &'a Ast)>> {
    let names: Vec<&str> = distribution.arguments.iter().map(|word| &*word.text).collect();
    let help = format!("write `{}({})`", name.text, names.join(", "));
    if args.len() != names.len() {
        let plural = if names.len() == 1 { "" } else { "s" };
        let message = format!("`{}` takes {} argument{plural}, not {}", name.text, names.len(), args.len());
        return Err(Diagnostic::new(&name.span, message).with_help(help));
    }
    let mut slots: Vec<Option<(Name, &Ast)>> = vec![None; names.len()];
    for (given, arg) in args.iter().filter_map(|arg| Some((arg.name.as_ref()?, arg))) {
        let mentions = |ast: &Ast| {
            ast.collect_nodes()
                .iter()
                .any(|node| matches!(&node.kind, AstKind::Name(text) if *text == given.text))
        };
        let replaced = distribution
            .alternatives
            .iter()
            .find(|(_, formula)| mentions(formula))
            .map(|(argument, _)| &*argument.text);
        let index = |text: &str| names.iter().position(|name| *name == text);
        match index(&given.text).or(replaced.and_then(index)) {
            Some(index) if slots[index].is_none() => slots[index] = Some((given.text.clone(), &arg.value)),
            Some(index) => {
                return Err(Diagnostic::new(&given.span, format!("`{}` is given twice", names[index])));
            }
            None => {
                return Err(Diagnostic::new(
                    &given.span,
                    format!("`{}` has no argument `{}`", name.text, given.text),
                )
                .with_help(help));
            }
        }
    }
    let mut unnamed = args.iter().filter(|arg| arg.name.is_none());
    let filled = slots
        .into_iter()
        .zip(&distribution.arguments)
        .map(|(slot, word)| slot.or_else(|| Some((word.text.clone(), &unnamed.next()?.value))));
    Ok(filled.flatten().collect())
}
