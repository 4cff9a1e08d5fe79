//! Resolves the names and calls in a formula.

use std::sync::Arc;

use super::requirements::{Origin, Requirement};
use super::roots::{RootTracker, restrict_domain};
use super::stable::TailPair;
use super::totals::RequiredTotal;
use super::vectors::{generalize_indices, get_vector_axes};
use super::{MAX_DEPTH, MAX_NODE_COUNT, list_builtin_distributions};
use crate::algebra::{AstReader, Expr, Head, Map, Name, Phase, Set, apply_rules, expect_arguments};
use crate::math::Func;
use crate::syntax::{
    Argument, Ast, AstKind, Diagnostic, Distribution, Identifier, Span, find_closest_name, to_greek_symbol,
};

/// The maximum depth of nested calls of functions, distributions and forward references.
const MAX_CALL_DEPTH: usize = 30;
const MAX_FACTOR_COUNT: usize = 500;
const OTHER_FUNCTIONS: [&str; 9] = ["sqrt", "ln", "dot", "softmax", "pdf", "cdf", "sf", "sum", "prod"];

pub type Lowered<T> = Result<T, Diagnostic>;

/// The arguments and the body of each `fn`.
pub type Functions = Map<Name, Arc<(Vec<Identifier>, Ast)>>;

/// The names of a model.
#[derive(Clone)]
pub struct Scope {
    /// A vector stands with a placeholder for each index.
    pub values: Map<Name, Expr>,
    pub functions: Functions,
    pub distributions: Map<Name, Arc<Distribution>>,
    /// Every name that is in use, as it is displayed: `mu` and `μ` are one.
    pub taken: Set<String>,
    pub classes: Set<Name>,
    pub indices: Indices,
    pub rows: Expr,
}

/// The index letters that a model does not use.
#[derive(Clone, Debug)]
pub struct Indices {
    /// For the row; `i` unless that is taken.
    pub row: Name,
    /// For entries: `j`, `k`, `l`, `m`.
    pub entries: [Name; 4],
    /// For sums over classes.
    pub classes: [Name; 2],
}

impl Scope {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Scope {
        let mut taken: Set<String> = names.map(to_greek_symbol).collect();
        let mut pick = |choices: &str| create_fresh_name(&mut taken, choices.split(' '));
        let rows = Expr::new_scalar(pick("n N"), crate::algebra::Role::RowCount);
        let row = pick("i t u");
        let entries = [(); 4].map(|()| pick("j k l m p t u v"));
        let classes = [pick("r s c"), pick("s t c")];
        // A letter is reserved only once a vector makes it likely to appear.
        taken.retain(|name| !entries.iter().chain(&classes).any(|letter| **letter == **name));
        Scope {
            values: Map::default(),
            functions: Map::default(),
            distributions: Map::default(),
            taken,
            classes: Set::default(),
            indices: Indices { row, entries, classes },
            rows,
        }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        let is_index =
            || self.indices.entries.iter().chain(&self.indices.classes).any(|index| **index == *name);
        self.taken.contains(&to_greek_symbol(name))
            || (is_index() && self.values.values().any(|v| !get_vector_axes(v).is_empty()))
    }

    /// Brings a definition, whose indices are letters or placeholders, into scope.
    pub fn add_definition(&mut self, definition: &Expr) {
        if let Some(name) = definition.name() {
            self.taken.insert(to_greek_symbol(name));
            self.values.insert(name.clone(), generalize_indices(definition));
        }
    }
}

/// The first choice that is not taken, or else the first choice with a number.
fn create_fresh_name<'a>(
    taken: &mut Set<String>,
    mut choices: impl Iterator<Item = &'a str> + Clone,
) -> Name {
    let first = choices.clone().next().unwrap_or("u");
    let numbered = (2..).map(|number| format!("{first}{number}"));
    let free = choices
        .by_ref()
        .map(String::from)
        .chain(numbered)
        .find(|name| !taken.contains(&to_greek_symbol(name)));
    let name = free.unwrap_or_default();
    taken.insert(to_greek_symbol(&name));
    name.into()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Row,
    /// A prior, which may use the number of rows.
    Prior,
    /// A formula about the model, which may hold sums over rows and free indices.
    Claim,
}

/// The state of name resolution in a model's formulas.
pub struct NameResolver {
    pub scope: Scope,
    pub context: Context,
    /// The definitions that are not yet read.
    pub pending: Map<Name, Ast>,
    pub definitions: Vec<Expr>,
    pub recognised: Vec<(Expr, Expr)>,
    pub requirements: Vec<Requirement>,
    pub totals: Vec<RequiredTotal>,
    pub tail_pairs: Vec<TailPair>,
    roots: RootTracker,
    /// The arguments of the function or distribution being read, and the indices in force.
    pub locals: Map<Name, Expr>,
    /// Whether a built-in distribution is being read, which sees none of the model's names.
    pub in_library: bool,
    pub in_branch: bool,
    /// The densities read so far, which get names where they are added together.
    pub densities: Set<Expr>,
    callers: Vec<Name>,
    /// The size of each definition when inlined.
    sizes: Map<Name, usize>,
    step_count: usize,
}

impl NameResolver {
    pub fn new(scope: Scope, context: Context) -> NameResolver {
        NameResolver {
            scope,
            context,
            pending: Map::default(),
            definitions: vec![],
            recognised: vec![],
            requirements: vec![],
            totals: vec![],
            tail_pairs: vec![],
            roots: RootTracker::default(),
            locals: Map::default(),
            in_library: false,
            in_branch: false,
            densities: Set::default(),
            callers: vec![],
            sizes: Map::default(),
            step_count: 0,
        }
    }

    /// A formula that is one number for each row.
    pub fn read_scalar(&mut self, ast: &Ast) -> Lowered<Expr> {
        let expr = self.read_expr(ast)?;
        self.expect_scalar(&expr, ast)?;
        self.check_inlined_size(&expr, ast)?;
        Ok(expr)
    }

    /// A formula about the model. A bare vector stands for its entry at the usual index.
    pub fn read_claim(&mut self, ast: &Ast) -> Lowered<Expr> {
        let expr = self.read_expr(ast)?;
        self.check_inlined_size(&expr, ast)?;
        Ok(self.scope.with_letters(&expr))
    }

    /// Reads `ast` as the body of `name`, with only these local names.
    pub fn read_in_scope<T>(
        &mut self,
        name: &Identifier,
        locals: Map<Name, Expr>,
        read: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        if self.callers.contains(&name.text) {
            return Err(Diagnostic::new(
                &name.span,
                format!("`{}` is defined in terms of itself", name.text),
            ));
        }
        if self.callers.len() >= MAX_CALL_DEPTH {
            let message = format!(
                "calls and forward references nest more than {MAX_CALL_DEPTH} deep here, which is the limit"
            );
            return Err(Diagnostic::new(&name.span, message));
        }
        self.callers.push(name.text.clone());
        let outer = std::mem::replace(&mut self.locals, locals);
        let result = read(self);
        self.locals = outer;
        self.callers.pop();
        result
    }

    /// The value of a name, reading its definition if that has not been done.
    pub fn value(&mut self, name: &Identifier) -> Lowered<Expr> {
        let global = || self.scope.values.get(&name.text).filter(|_| !self.in_library);
        if let Some(value) = self.locals.get(&name.text).or_else(global) {
            return Ok(value.clone());
        }
        if let Some(ast) = self.pending.get(&name.text).filter(|_| !self.in_library).cloned() {
            let body = self.read_in_scope(name, Map::default(), |resolver| resolver.read_expr(&ast))?;
            let definition = self.add_named_value(name.text.clone(), &body, &ast)?;
            self.definitions.extend(definition.is_definition().then(|| definition.clone()));
            return Ok(definition);
        }
        match &*name.text {
            "pi" | "π" => Ok(Expr::pi()),
            _ if self.context != Context::Row && self.scope.rows.name() == Some(&name.text) => {
                Ok(self.scope.rows.clone())
            }
            text if self.context == Context::Claim
                && self.scope.indices.entries.iter().any(|i| **i == *text) =>
            {
                Ok(Expr::new_index(text))
            }
            text => {
                let known = self.locals.keys().chain(self.scope.values.keys()).chain(self.pending.keys());
                let help = match find_closest_name(text, known.map(|name| &**name)) {
                    Some(suggestion) => format!("did you mean `{suggestion}`?"),
                    None if text == "e" => "write `exp(x)` for e^x".into(),
                    None if self.context == Context::Claim => format!(
                        "use the names that the model declares; the number of rows is `{}`",
                        self.scope.rows
                    ),
                    None => format!("declare it with `data {text}`, `param {text}` or `const {text} = …`"),
                };
                Err(Diagnostic::new(&name.span, format!("unknown name `{text}`")).with_help(help))
            }
        }
    }

    /// Gives `typed` a name. A list has no index to print, so it is inlined wherever it is used.
    pub fn add_named_value(&mut self, name: Name, typed: &Expr, ast: &Ast) -> Lowered<Expr> {
        let size = self.check_inlined_size(typed, ast)?;
        self.sizes.insert(name.clone(), size);
        let body = apply_rules(typed, &[Phase::Recognise], &Default::default());
        let is_list = get_vector_axes(&body).iter().any(|axis| axis.parse::<usize>().is_ok());
        let definition = if is_list { body.clone() } else { body.to_definition(name.clone()) };
        if body != *typed {
            self.recognised.push((typed.clone(), definition.clone()));
        }
        self.scope.taken.insert(to_greek_symbol(&name));
        self.scope.values.insert(name, definition.clone());
        Ok(definition)
    }

    /// Gives a formula the first free name among `choices`, or the name that it already has.
    pub fn introduce_definition(&mut self, choices: &[&str], typed: &Expr, ast: &Ast) -> Lowered<Expr> {
        let body = apply_rules(typed, &[Phase::Recognise], &Default::default());
        if let Some(known) =
            self.scope.values.values().find(|known| known.is_definition() && known.args()[0] == body)
        {
            return Ok(known.clone());
        }
        let free: Vec<&str> = choices.iter().copied().filter(|choice| !self.scope.is_taken(choice)).collect();
        let name = create_fresh_name(
            &mut self.scope.taken,
            if free.is_empty() { choices } else { &free }.iter().copied(),
        );
        self.add_named_value(name, typed, ast)
    }

    fn check_inlined_size(&self, expr: &Expr, ast: &Ast) -> Lowered<usize> {
        fn compute_inlined_size(expr: &Expr, sizes: &Map<Name, usize>) -> usize {
            match expr.head() {
                Head::Definition(name) => sizes.get(name).copied().unwrap_or(1),
                _ => {
                    1 + expr.visible_args().iter().map(|arg| compute_inlined_size(arg, sizes)).sum::<usize>()
                }
            }
        }
        Some(compute_inlined_size(expr, &self.sizes))
            .filter(|size| *size <= MAX_NODE_COUNT)
            .ok_or_else(|| build_size_error(ast))
    }

    fn read_call(&mut self, ast: &Ast, name: &Identifier, args: &[Argument]) -> Lowered<Expr> {
        if let Some(function) = self.scope.functions.get(&name.text).filter(|_| !self.in_library).cloned() {
            let values = self.read_arguments(name, args, function.0.len())?;
            let locals = function.0.iter().map(|word| word.text.clone()).zip(values).collect();
            return self.read_in_scope(name, locals, |resolver| resolver.read_expr(&function.1));
        }
        match &*name.text {
            "pdf" | "cdf" | "sf" => {
                expect_arguments(name, args, 2)?;
                self.read_distribution_function(name, &args[0].value, &args[1].value)
            }
            "diff" if self.context == Context::Claim => {
                let [body, variable] = &self.read_arguments(name, args, 2)?[..] else {
                    return Err(build_size_error(ast));
                };
                match variable.as_symbol() {
                    Some(_) => Ok(body.to_derivative(&self.scope.with_letters(variable))),
                    None => Err(Diagnostic::new(&args[1].value.span, "a derivative is taken in a parameter")),
                }
            }
            _ => match self.read_vector_function(name, args)? {
                Some(expr) => Ok(expr),
                None => {
                    self.read_function(name, args)?.ok_or_else(|| self.build_unknown_function_error(name))
                }
            },
        }
    }

    fn build_unknown_function_error(&self, name: &Identifier) -> Diagnostic {
        let text = &*name.text;
        let functions = Func::ALL.iter().map(|func| func.get_name()).chain(OTHER_FUNCTIONS);
        let help =
            match find_closest_name(text, functions.chain(self.scope.functions.keys().map(|name| &**name))) {
                _ if self.scope.values.contains_key(text) => format!("to multiply, write `{text} * (…)`"),
                _ if self.scope.distributions.contains_key(text)
                    || list_builtin_distributions().any(|(d, _)| d == text) =>
                {
                    format!("a distribution stands after `~`, or in `pdf({text}(…), y)`, `cdf` or `sf`")
                }
                _ if matches!(text, "factor" | "onehot") => format!("`{text}` belongs in a `data` statement"),
                Some(suggestion) => format!("did you mean `{suggestion}`?"),
                None => format!("define it with `fn {text}(z) = …`"),
            };
        Diagnostic::new(&name.span, format!("unknown function `{text}`")).with_help(help)
    }

    /// Names the densities in a sum of them, as a mixture's components are named.
    fn name_components(&mut self, sum: &Expr, ast: &Ast) -> Lowered<Expr> {
        let mut terms = Vec::new();
        let is_marked = |expr: &Expr, densities: &Set<Expr>| expr.is_definition() && densities.contains(expr);
        let count = sum
            .terms()
            .iter()
            .flat_map(Expr::factors)
            .filter(|expr| is_marked(expr, &self.densities))
            .count();
        for (index, term) in sum.terms().iter().enumerate() {
            let mut factors = Vec::new();
            for factor in term.factors() {
                let name = if count > 1 { format!("f{}", index + 1) } else { "f".into() };
                factors.push(match is_marked(factor, &self.densities) {
                    true => self.introduce_definition(&[&name, "g"], &factor.args()[0], ast)?,
                    false => factor.clone(),
                });
            }
            terms.push(Expr::from_factors(factors));
        }
        Ok(Expr::from_terms(terms))
    }

    /// Requires the radicand of each root that cancelled in `term` to be non-negative.
    fn keep_root_conditions(&mut self, ast: &Ast, term: Expr) -> Expr {
        if self.in_library || self.context == Context::Claim {
            return term;
        }
        let conditions = self.roots.get_lost_conditions(ast, &term);
        if self.in_branch {
            return restrict_domain(term, conditions);
        }
        let require =
            |test| Requirement { test, origin: Origin::Implied, under: None, span: ast.span.clone() };
        self.requirements.extend(conditions.into_iter().map(require));
        term
    }

    /// `expr` without the markers that kept each density as one term.
    pub fn remove_marks(&self, expr: &Expr) -> Expr {
        if self.densities.is_empty() {
            expr.clone()
        } else {
            expr.inline_matching(&|named| self.densities.contains(named))
        }
    }
}

pub fn check_factors(product: &Expr, span: &crate::syntax::Span) -> Lowered<()> {
    match product.factors().len() {
        0..=MAX_FACTOR_COUNT => Ok(()),
        _ => Err(Diagnostic::new(
            span,
            format!("this makes a product of more than {MAX_FACTOR_COUNT} factors, which is the limit"),
        )),
    }
}

pub fn build_size_error(ast: &Ast) -> Diagnostic {
    let limit = format!("the limit is {MAX_NODE_COUNT} nodes, nested {MAX_DEPTH} deep");
    Diagnostic::new(&ast.span, format!("written out in full, this formula is too large; {limit}"))
}

impl AstReader for NameResolver {
    fn read_other(&mut self, ast: &Ast) -> Lowered<Expr> {
        match &ast.kind {
            AstKind::Name(text) => self.value(&Identifier { text: text.clone(), span: ast.span.clone() }),
            AstKind::Call(name, args) => self.read_call(ast, name, args),
            AstKind::Entry(name, indices) => self.read_entry(name, indices),
            AstKind::List(items) => self.read_list(ast, items),
            AstKind::Text(_) => {
                Err(Diagnostic::new(&ast.span, "quoted text can be used only in a `data` statement")
                    .with_help("give the comparison a name, as in `data d = status == \"dead\"`"))
            }
            AstKind::Ellipsis => Err(build_ellipsis_error(&ast.span)),
            _ => Err(Diagnostic::new(&ast.span, "this can stand only in the brackets of a `data` statement")),
        }
    }

    fn read_branch(&mut self, ast: &Ast) -> Lowered<Expr> {
        let outer = std::mem::replace(&mut self.in_branch, true);
        let result = self.read_expr(ast);
        self.in_branch = outer;
        result
    }

    fn validate_expr(&mut self, ast: &Ast, term: Expr) -> Lowered<Expr> {
        self.step_count += 1;
        if self.step_count > 4 * MAX_NODE_COUNT
            || term.node_count() > MAX_NODE_COUNT
            || term.depth() > MAX_DEPTH
        {
            return Err(build_size_error(ast));
        }
        check_factors(&term, &ast.span)?;
        let term = self.keep_root_conditions(ast, term);
        match &ast.kind {
            AstKind::Sum(_) if !self.densities.is_empty() && self.context != Context::Claim => {
                self.name_components(&term, ast)
            }
            AstKind::Product(_) => Ok(super::vectors::contract_matrix(&term)),
            AstKind::Reciprocal(_)
                if !self.in_library
                    && term.args().first().is_some_and(Expr::is_zero)
                    && *term.head() == Head::Pow =>
            {
                Err(Diagnostic::new(&ast.span, "this divides by zero"))
            }
            _ => Ok(term),
        }
    }
}

pub fn build_ellipsis_error(span: &Span) -> Diagnostic {
    Diagnostic::new(span, "nothing says how far these dots go")
        .with_help("`..` stands in a `data` vector, and `...` continues as far as a domain such as `data y in {1, 2, 3, ...}`")
}
