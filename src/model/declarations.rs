//! The declarations that make up a model.

use crate::algebra::{Expr, Name};
use crate::syntax::Span;

/// A `data` name and where its values come from.
#[derive(Clone)]
pub struct Data {
    pub name: Name,
    /// How formulas refer to it. A vector or class variable has one axis, which bears its name.
    pub symbol: Expr,
    pub source: DataSource,
    pub span: Span,
}

/// Formulas here are in `Role::Column`, `Role::Text` and `Role::Constant` symbols.
#[derive(Clone)]
pub enum DataSource {
    Scalar(Expr),
    /// `factor(c)`: entry `k` is 1 in the rows of class `k`. Every class has an entry.
    Class(Labelled),
    Vector(Vec<Entries>),
}

/// A formula in the columns, with the text that names its coefficient.
#[derive(Clone)]
pub struct Labelled {
    pub label: String,
    pub formula: Expr,
}

/// One item in the brackets of a data vector.
#[derive(Clone)]
pub enum Entries {
    /// `..`: every column that the model names nowhere else.
    Rest,
    /// The product of the parts. The intercept has none, and `a:b` has two.
    Product(Vec<Part>),
}

#[derive(Clone)]
pub enum Part {
    /// A number for each row. A bare text column stands for a factor.
    Value(Labelled),
    /// `factor(c)`, or with `keep_first`, `onehot(c)`.
    Factor { of: Labelled, keep_first: bool },
}

#[derive(Clone)]
pub struct Parameter {
    pub name: Name,
    /// How formulas refer to it. It has no axes, one, or a class axis and then one more. Along a
    /// class axis the first entry is fixed at 0 and is not reported.
    pub symbol: Expr,
    /// Bounds as declared or implied by a distribution. They hold for every entry.
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// A formula in numbers and constants.
    pub start: Option<Expr>,
    pub span: Span,
}

/// One end of a parameter's domain: a formula in constants and earlier scalar parameters.
#[derive(Clone)]
pub struct Bound {
    pub value: Expr,
    pub open: bool,
}

#[derive(Clone)]
pub struct Constant {
    pub name: Name,
    pub symbol: Expr,
    /// A formula in numbers and earlier constants. A derivation needs none.
    pub value: Option<Expr>,
    pub span: Span,
}

/// A condition on the parameters that is not a plain bound: `low < high`, or `low <= high`. If it
/// involves data it holds in every row, and if it has a free index, for every entry.
#[derive(Clone)]
pub struct Constraint {
    pub low: Expr,
    pub high: Expr,
    pub open: bool,
    /// True where the likelihood drops to 0 beyond it (a support that moves with the parameters),
    /// false where the formula is undefined (a rate that must be positive).
    pub is_support: bool,
}

impl Constraint {
    /// The expression that must be non-negative.
    pub fn build_slack(&self) -> Expr {
        &self.high - &self.low
    }
}

/// A condition on data and constants alone, which a fit verifies.
#[derive(Clone)]
pub struct DataCheck {
    /// Evaluates to 1 where the condition holds.
    pub test: Expr,
    /// The value to show where it fails, usually a data or constant symbol.
    pub subject: Expr,
    /// Completes "`subject` must be …", such as "a whole number, 0 or more, under Poisson".
    pub must_be: String,
}

/// What a `y ~ Distribution(…)` statement specifies besides its density.
#[derive(Clone)]
pub struct Response {
    /// The left side: a data symbol, or a formula in the data.
    pub value: Expr,
    pub distribution: Name,
    /// Each argument under the distribution's name for it.
    pub arguments: Vec<(Name, Expr)>,
    /// For a class response this is the probability of a class, whose index is free.
    pub mean: Option<Expr>,
    pub variance: Option<Expr>,
    /// Other declared expectations: a formula in the response, and its expected value.
    pub expectations: Vec<(Expr, Expr)>,
    pub cdf: Option<Expr>,
}

/// A `~` statement as it is shown to a reader.
#[derive(Clone)]
pub struct SamplingStatement {
    pub value: Expr,
    pub distribution: Name,
    /// Each argument under the name by which it was given.
    pub arguments: Vec<(Name, Expr)>,
    pub about: Option<Name>,
    /// A built-in density is normalised. One that the model defines may not be.
    pub is_builtin: bool,
}
