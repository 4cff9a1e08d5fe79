//! From a syntax tree to a checked model: names resolved, functions and distributions inlined,
//! and every domain turned into a bound, a constraint or a check on the data.

mod columns;
mod computed;
mod declarations;
mod declare;
mod distribution;
mod library;
mod lower;
mod requirements;
mod resolver;
pub(crate) mod response;
mod roots;
mod stable;
mod support;
mod totals;
mod vectors;

use std::sync::OnceLock;

pub use computed::StableForm;
pub use declarations::*;
pub use library::{get_builtin_distribution, list_builtin_distributions, list_builtin_models};
pub use resolver::Indices;

use crate::algebra::{Assumptions, Expr};
use crate::syntax::{Diagnostic, Program, Series, parse_formula};
use resolver::{Context, NameResolver, Scope};

/// The maximum number of nodes that a formula may have with its functions and definitions inlined.
pub const MAX_NODE_COUNT: usize = 50_000;
/// The maximum nesting depth of a formula with its functions and definitions inlined.
pub const MAX_DEPTH: usize = 200;
/// The maximum number of names that `data`, `param` and `const` may declare. A vector counts as one.
pub const MAX_NAME_COUNT: usize = 1_000;

/// A likelihood for one row of data, with its parameters and any prior.
#[derive(Clone)]
pub struct Model {
    pub(crate) source: String,
    pub(crate) data: Vec<Data>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) constants: Vec<Constant>,
    /// Each a `Head::Definition`, after those that it uses.
    pub(crate) definitions: Vec<Expr>,
    /// One row's likelihood, where every constraint and check holds.
    pub(crate) likelihood: Expr,
    /// The prior density of all the parameters together.
    pub(crate) prior: Option<Expr>,
    /// The row weight: a formula in the data.
    pub(crate) weight: Option<Expr>,
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) checks: Vec<DataCheck>,
    pub(crate) responses: Vec<Response>,
    /// Warnings for the author, such as a column that the likelihood never uses.
    pub(crate) notes: Vec<String>,
    /// The assumptions that follow from the domains. Parameters are taken to lie strictly inside theirs.
    pub(crate) facts: Assumptions,
    /// Each formula that was recognised as typed, and what it became: a term or a definition.
    pub(crate) recognised: Vec<(Expr, Expr)>,
    /// Conditions that the author did not state, without which the likelihood is undefined.
    pub(crate) assumptions: Vec<Expr>,
    /// Every `~` statement, priors included.
    pub(crate) draws: Vec<SamplingStatement>,
    /// Whether the likelihood is one `~` statement and nothing else.
    pub(crate) is_one_draw: bool,
    /// Any `...`, without which the rest was read.
    pub(crate) series: Option<Series>,
    /// Both tails of each `cdf` and `sf` in the model, with definitions inlined.
    tail_pairs: Vec<stable::TailPair>,
    scope: Scope,
    computed: OnceLock<StableForm>,
}

/// An error in the text of a model or a formula.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.render("model"))]
pub struct ModelError {
    pub mistake: Diagnostic,
    text: String,
}

impl ModelError {
    pub(crate) fn new(mistake: Diagnostic, text: &str) -> ModelError {
        ModelError { mistake, text: text.into() }
    }

    /// The message with the offending line underlined, for a text that came from `file`.
    pub fn render(&self, file: &str) -> String {
        self.mistake.render_snippet(&self.text, file)
    }
}

impl Model {
    pub fn parse(source: &str) -> Result<Model, ModelError> {
        Model::from_program(&Program::parse(source).map_err(|mistake| ModelError::new(mistake, source))?)
    }

    /// Lowers a syntax tree, which a formula or `...` may have transformed.
    pub(crate) fn from_program(program: &Program) -> Result<Model, ModelError> {
        let lowered = Series::find_in(program).and_then(|series| {
            let source = program.render_source()?;
            let statements = series.as_ref().map(Series::remove_ellipses).transpose()?;
            let model = lower::lower(&program.input, statements.as_ref().unwrap_or(&program.statements))?;
            Ok(Model { source, series, ..model })
        });
        lowered.map_err(|mistake| ModelError::new(mistake, program.get_model_text()))
    }

    pub(crate) fn build_error(&self, mistake: Diagnostic) -> ModelError {
        ModelError { mistake, text: self.source.clone() }
    }

    /// Reads a formula in this model's names, which may also hold sums over rows and free indices.
    pub fn parse_formula(&self, text: &str) -> Result<Expr, ModelError> {
        self.parse_formula_with_definitions(text, &[])
    }

    /// As `parse_formula`, with more definitions in scope.
    pub fn parse_formula_with_definitions(
        &self,
        text: &str,
        definitions: &[Expr],
    ) -> Result<Expr, ModelError> {
        let mut resolver = NameResolver::new(self.scope.clone(), Context::Claim);
        definitions.iter().for_each(|definition| resolver.scope.add_definition(definition));
        let read = parse_formula(text).and_then(|ast| resolver.read_claim(&ast));
        let formula = read.map_err(|mistake| ModelError { mistake, text: text.into() })?;
        Ok(support::prune(&formula, &self.facts))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn data(&self) -> &[Data] {
        &self.data
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// One row's likelihood.
    pub fn likelihood(&self) -> &Expr {
        &self.likelihood
    }

    pub fn prior(&self) -> Option<&Expr> {
        self.prior.as_ref()
    }

    /// What each `~` statement about data specifies besides its density.
    pub fn responses(&self) -> &[Response] {
        &self.responses
    }

    pub fn facts(&self) -> &Assumptions {
        &self.facts
    }

    /// Warnings for the author, such as a column that the likelihood never uses.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The letters that this model leaves free for indices.
    pub fn get_indices(&self) -> &Indices {
        &self.scope.indices
    }

    /// A formula with the usual letters for its free indices: `j` for entries and `k` for classes.
    pub(crate) fn with_usual_indices(&self, expr: &Expr) -> Expr {
        self.scope.with_letters(&vectors::generalize_indices(expr))
    }

    /// Whether the model, or a generated name, uses `name`.
    pub fn uses_name(&self, name: &str) -> bool {
        self.scope.is_taken(name)
    }
}

impl std::str::FromStr for Model {
    type Err = ModelError;

    fn from_str(source: &str) -> Result<Model, ModelError> {
        Model::parse(source)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.source).finish()
    }
}
