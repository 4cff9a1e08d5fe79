//! The state shared by the sections of a derivation: the assumptions, the names in use, and the simplifier.

use std::cell::{Cell, OnceCell};

use super::document::prose;
use super::{Chain, Detail, Math, RichText, Sample, Step};
use crate::algebra::{
    Assumptions, CostFunction, Expr, Head, Map, Name, RewriteCache, Role, Rule, Search, Set,
    normalize_display_order, normalize_signs,
};
use crate::math::Func;
use crate::model::{Model, Parameter};
use crate::syntax::to_greek_symbol;

/// After expressions of this total size have been searched, later ones are not simplified.
const MAX_TOTAL_SEARCHED_SIZE: usize = 12_000;

/// A sum of nonnegative components under a log, and the responsibility of each component.
pub struct Mixture {
    pub total: Expr,
    pub responsibilities: Vec<Expr>,
}

pub struct DerivationContext<'a> {
    pub model: &'a Model,
    pub assumptions: Assumptions,
    /// Every definition in scope, in dependency order.
    pub definitions: Vec<Expr>,
    pub mixtures: Vec<Mixture>,
    /// The log-likelihood plus the log prior, without constant terms and with the definitions inlined.
    pub inlined_objective: Expr,
    pub unidentified_parameters: Vec<Expr>,
    /// The symbol that stands for the column of an inner product in a matrix formula.
    pub predictor_symbols: Map<Expr, Expr>,
    /// The symbol allocated for each list of candidate names.
    symbols: Map<&'static str, Name>,
    allocated_names: Set<String>,
    searched_size: Cell<usize>,
    cache: RewriteCache,
    samples: OnceCell<Vec<Sample>>,
}

impl<'a> DerivationContext<'a> {
    pub fn new(model: &'a Model) -> DerivationContext<'a> {
        let formulas = [Some(&model.likelihood), model.prior.as_ref()].into_iter().flatten();
        let arguments = model.draws.iter().flat_map(|draw| &draw.arguments).map(|(_, expr)| expr);
        let mut definitions: Map<Name, Expr> = Map::default();
        for subexpr in model.definitions.iter().chain(arguments).chain(formulas).flat_map(Expr::list_subterms)
        {
            if let Head::Definition(name) = subexpr.head() {
                definitions.entry(name.clone()).or_insert_with(|| model.with_usual_indices(&subexpr));
            }
        }
        DerivationContext {
            model,
            assumptions: model.facts.clone(),
            definitions: definitions.into_values().collect(),
            mixtures: vec![],
            inlined_objective: Expr::zero(),
            unidentified_parameters: vec![],
            predictor_symbols: Map::default(),
            symbols: Map::default(),
            allocated_names: Set::default(),
            searched_size: Cell::new(0),
            cache: RewriteCache::default(),
            samples: OnceCell::new(),
        }
    }

    /// Allocates the first unused name among the space-separated `choices`.
    pub fn allocate_name(&mut self, choices: &str) -> Name {
        let first = choices.split(' ').next().unwrap_or(choices);
        let numbered = (1..).map(|number| format!("{first}{number}"));
        let mut candidates = choices.split(' ').map(String::from).chain(numbered);
        let name = candidates
            .find(|name| {
                !self.model.uses_name(name) && !self.allocated_names.contains(&to_greek_symbol(name))
            })
            .unwrap_or_default();
        self.allocated_names.insert(to_greek_symbol(&name));
        name.into()
    }

    /// Returns the symbol allocated for `choices`, which is the same on every call.
    pub fn get_symbol(&mut self, choices: &'static str) -> Math {
        if !self.symbols.contains_key(choices) {
            let name = self.allocate_name(choices);
            self.symbols.insert(choices, name);
        }
        Math::Letter(self.symbols[choices].clone())
    }

    pub fn add_definition(&mut self, choices: &str, body: &Expr) -> Expr {
        let definition = normalize_display_order(body).to_definition(self.allocate_name(choices));
        self.definitions.push(definition.clone());
        self.cache = RewriteCache::default();
        definition
    }

    /// Returns every declared, defined or allocated name.
    pub fn list_names(&self) -> Vec<Name> {
        let model = self.model;
        let declared = (model.data.iter().map(|data| &data.name))
            .chain(model.parameters.iter().map(|parameter| &parameter.name))
            .chain(model.constants.iter().map(|constant| &constant.name));
        let defined = self.definitions.iter().filter_map(Expr::name);
        declared.chain(defined).chain(self.symbols.values()).cloned().collect()
    }

    /// Returns the symbol of the objective: `ℓ`, or with a prior that of the log posterior.
    pub fn get_objective_symbol(&mut self) -> Math {
        self.get_symbol(if self.model.prior.is_some() { "Q G F" } else { "ell l" })
    }

    /// Applies `function` to the parameters, as in `ℓ(μ, σ)`.
    pub fn apply_to_parameters(&self, function: Math) -> Math {
        match self.model.parameters.len() {
            0..=5 => Math::Applied(
                function.into(),
                self.model.parameters.iter().map(|parameter| Math::Term(parameter.symbol.clone())).collect(),
            ),
            _ => function,
        }
    }

    /// Returns the parameter, or its general entry. With `is_second`, the entry uses the indices for a
    /// Hessian column.
    pub fn build_variable(&self, parameter: &Parameter, is_second: bool) -> Expr {
        let [j, k, l, m] = self.model.get_indices().entries.clone().map(Expr::new_index);
        let axes = parameter.symbol.as_symbol().map_or(&[][..], |symbol| &symbol.axes);
        let has_classes = self.model.parameters.iter().any(|parameter| {
            parameter.symbol.as_symbol().is_some_and(|symbol| self.is_class_axis(symbol.axes.first()))
        });
        axes.iter().fold(parameter.symbol.clone(), |entry, axis| {
            entry.with_subscript(match (self.is_class_axis(Some(axis)), is_second) {
                (false, false) => &j,
                (false, true) if has_classes => &l,
                (false, true) | (true, false) => &k,
                (true, true) => &m,
            })
        })
    }

    /// Whether the objective may be discontinuous in `variable`.
    pub fn may_be_discontinuous(&self, variable: &Expr) -> bool {
        let is_step = |expr: &Expr| {
            (expr.is_condition() || matches!(expr.head(), Head::Call(Func::Sign | Func::Floor)))
                && expr.depends_on(variable)
        };
        self.model.prior.iter().chain([&self.model.likelihood]).any(|expr| expr.any_subterm(&is_step))
    }

    fn is_class_axis(&self, axis: Option<&Name>) -> bool {
        axis.is_some_and(|axis| self.assumptions.is_class(axis))
    }

    /// Returns synthetic samples on which to test a result.
    pub fn get_samples(&self) -> &[Sample] {
        self.samples.get_or_init(|| (0..3).filter_map(|seed| Sample::new(self.model, 7, seed)).collect())
    }

    /// Returns `expr` with every parameter shown as its estimate.
    pub fn mark_estimates(&self, expr: &Expr) -> Expr {
        let symbols: Vec<Expr> =
            self.model.parameters.iter().map(|parameter| parameter.symbol.clone()).collect();
        replace_by_estimates(expr, &symbols)
    }

    pub fn simplify_expr(&self, expr: &Expr) -> Expr {
        self.simplify_with_alternatives(expr, &[])
    }

    /// Returns the shortest form of `expr`. `alternatives` are known equivalent forms.
    pub fn simplify_with_alternatives(&self, expr: &Expr, alternatives: &[Expr]) -> Expr {
        self.searched_size.set(self.searched_size.get().saturating_add(expr.node_count()));
        if self.searched_size.get() > MAX_TOTAL_SEARCHED_SIZE {
            return expr.clone();
        }
        let search = Search {
            assumptions: &self.assumptions,
            cost_function: CostFunction::Display,
            definitions: &self.definitions,
            cache: &self.cache,
        };
        normalize_signs(&search.find_best(expr, alternatives), &self.assumptions)
    }
}

/// Replaces each of `parameters` in `expr` by its estimate. Definitions are not inlined.
pub fn replace_by_estimates(expr: &Expr, parameters: &[Expr]) -> Expr {
    expr.replace_visible(&mut |subexpr| match subexpr.parts() {
        (Head::Symbol(symbol), indices)
            if parameters.iter().any(|parameter| parameter.head() == subexpr.head()) =>
        {
            let estimate_symbol = Expr::new_array(symbol.name.clone(), Role::Estimate, symbol.axes.clone());
            Some(indices.iter().fold(estimate_symbol, |entry, index| entry.with_subscript(index)))
        }
        _ => None,
    })
}

/// Joins `items` with commas, and `and` before the last.
pub fn join_list(items: impl IntoIterator<Item = impl Into<RichText>>) -> RichText {
    let items: Vec<RichText> = items.into_iter().map(Into::into).collect();
    let count = items.len();
    let combined = items.into_iter().enumerate().flat_map(|(index, item)| match index {
        0 => item.0,
        _ if index + 1 == count => prose![" and ", item].0,
        _ => prose![", ", item].0,
    });
    RichText(combined.collect())
}

/// Lowercases the first letter of `sentence`.
pub fn lowercase_first(sentence: &str) -> String {
    let mut characters = sentence.chars();
    let first = characters.next().map(|first| first.to_ascii_lowercase());
    first.into_iter().chain(characters).collect()
}

impl Chain {
    pub(super) fn new(
        title: impl Into<String>,
        left: Math,
        start: &Expr,
        opening: Option<RichText>,
    ) -> Chain {
        Chain { title: title.into(), left, start: normalize_display_order(start), opening, steps: vec![] }
    }

    /// Appends a step, unless it equals the previous expression up to order.
    pub(super) fn add_step(&mut self, rule: &'static str, reason: impl Into<RichText>, expr: &Expr) {
        if expr != self.get_result() {
            self.steps.push(Step {
                rule,
                reason: reason.into(),
                expr: normalize_display_order(expr),
                detail: Detail::Normal,
            });
        }
    }

    pub(super) fn add_rule_step(&mut self, rule: &'static Rule, expr: &Expr) {
        self.add_step(rule.name, rule.reason, expr);
    }
}
