//! Expressions: immutable, shared, and compared by fingerprint.
//!
//! Sums and products keep their arguments in source order for printing, but their fingerprint ignores that
//! order: `a + b == b + a`.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};
use xxhash_rust::xxh3::xxh3_128;

use crate::math::Func;

pub type Name = Arc<str>;

/// A symbolic expression. Cloning, `==` and hashing take constant time.
#[derive(Clone)]
pub struct Expr(Arc<ExprNode>);

struct ExprNode {
    head: Head,
    args: Vec<Expr>,
    fingerprint: u128,
    /// A Bloom filter of the symbol and index names that occur.
    name_filter: u64,
    per_row: bool,
    has_parameter: bool,
    size: u32,
    depth: u32,
}

/// The operator of an expression. Each variant's comment describes its arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Head {
    Number(BigRational),
    Pi,
    /// The subscripts, each an `Index` or a zero-based `Number`. A symbol with fewer subscripts than axes is
    /// a vector, and occurs only inside `Dot`.
    Symbol(Symbol),
    Index(Name),
    /// A definition, which prints as its name: the body, then the name's indices.
    Definition(Name),
    Add,
    /// The factors. A numeric coefficient comes first.
    Mul,
    /// The base and the exponent. Quotients and square roots are powers.
    Pow,
    Call(Func),
    /// A partial derivative that has no closed form, of the given order in each argument.
    Partial(Func, [u8; 3]),
    /// Two vectors.
    Dot,
    /// The body.
    Reduce(Reduction, ReductionDomain),
    /// An unevaluated derivative: the body and the variable.
    Diff,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    pub name: Name,
    pub role: Role,
    /// For each index, the data vector or class variable whose entries it runs over.
    pub axes: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Declared with `data`. A class variable is a vector of indicators.
    Data,
    Parameter,
    /// The estimate of a parameter, printed with a hat.
    Estimate,
    Constant,
    /// `n`, the sum of the weights.
    RowCount,
    /// A column of the file, to the right of `data y =`.
    Column,
    /// A string literal that a column is compared with.
    Text,
    /// A quantity that varies with both the row and the parameters, such as a linear predictor.
    Predictor,
    /// A pattern variable of a rewrite rule.
    Pattern,
    /// The 1-based index of a column's level, to the right of `data y =`.
    LevelIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reduction {
    Sum,
    Product,
    Max,
    Min,
    Median,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReductionDomain {
    Rows,
    Entries { index: Name, axis: Name },
}

/// Collects the bytes that `Hash` writes, so that they can be hashed to 128 bits.
struct FingerprintHasher {
    buffer: [u8; 128],
    length: usize,
}

impl FingerprintHasher {
    fn compute_digest(&self) -> u128 {
        xxh3_128(&self.buffer[..self.length])
    }
}

impl Hasher for FingerprintHasher {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(64) {
            if self.length + chunk.len() > self.buffer.len() {
                let partial_digest = self.compute_digest().to_le_bytes();
                self.buffer[..16].copy_from_slice(&partial_digest);
                self.length = 16;
            }
            self.buffer[self.length..][..chunk.len()].copy_from_slice(chunk);
            self.length += chunk.len();
        }
    }

    fn finish(&self) -> u64 {
        self.compute_digest() as u64
    }
}

fn compute_name_bit(name: &str) -> u64 {
    1 << (xxh3_128(name.as_bytes()) % 64)
}

impl Expr {
    /// Builds an expression without normalisation. `Expr::from_parts` collects like terms.
    pub(super) fn new_unnormalized(head: Head, args: Vec<Expr>) -> Expr {
        let mut hasher = FingerprintHasher { buffer: [0; 128], length: 0 };
        match &head {
            // The `Hash` of a ratio computes its continued fraction, which is slow.
            Head::Number(value) => (u8::MAX, value.numer(), value.denom()).hash(&mut hasher),
            _ => head.hash(&mut hasher),
        }
        let fingerprints = args.iter().map(|arg| arg.0.fingerprint);
        match head {
            Head::Add | Head::Mul => hasher.write_u128(fingerprints.fold(0, u128::wrapping_add)),
            _ => fingerprints.for_each(|fingerprint| hasher.write_u128(fingerprint)),
        }
        let mut name_filter = args.iter().fold(0, |bits, arg| bits | arg.0.name_filter);
        let mut per_row = args.iter().any(Expr::varies_by_row);
        let mut has_parameter = args.iter().any(Expr::has_parameter);
        let mut size = args.iter().fold(1u32, |total, arg| total.saturating_add(arg.0.size));
        match &head {
            Head::Symbol(Symbol { name, role, .. }) => {
                name_filter |= compute_name_bit(name);
                per_row = matches!(role, Role::Data | Role::Column | Role::LevelIndex | Role::Predictor);
                has_parameter = matches!(role, Role::Parameter | Role::Predictor);
                size = 1;
            }
            Head::Index(name) => name_filter |= compute_name_bit(name),
            Head::Definition(_) => size = 1,
            Head::Reduce(_, ReductionDomain::Rows) => per_row = false,
            _ => {}
        }
        Expr(Arc::new(ExprNode {
            fingerprint: hasher.compute_digest(),
            depth: 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0),
            head,
            args,
            name_filter,
            per_row,
            has_parameter,
            size,
        }))
    }

    pub fn head(&self) -> &Head {
        &self.0.head
    }

    pub fn args(&self) -> &[Expr] {
        &self.0.args
    }

    /// The head and the arguments, for matching: `(Head::Pow, [base, exponent])`.
    pub fn parts(&self) -> (&Head, &[Expr]) {
        (&self.0.head, &self.0.args)
    }

    /// Whether the value differs from row to row.
    pub fn varies_by_row(&self) -> bool {
        self.0.per_row
    }

    /// Whether the value depends on a parameter, directly or through a definition.
    pub fn has_parameter(&self) -> bool {
        self.0.has_parameter
    }

    /// The number of nodes as printed, where a definition counts as one.
    pub fn node_count(&self) -> usize {
        self.0.size as usize
    }

    /// The depth of nesting, definitions included.
    pub fn depth(&self) -> usize {
        self.0.depth as usize
    }

    /// False only if no symbol or index of this name occurs.
    pub(super) fn may_mention(&self, name: &str) -> bool {
        self.0.name_filter & compute_name_bit(name) != 0
    }

    /// False only if `subexpr` does not occur.
    pub(super) fn may_contain(&self, subexpr: &Expr) -> bool {
        subexpr.0.name_filter & !self.0.name_filter == 0 && subexpr.0.depth <= self.0.depth
    }

    pub fn as_number(&self) -> Option<&BigRational> {
        match self.head() {
            Head::Number(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_number().filter(|value| value.is_integer())?.numer().to_i64()
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.head() {
            Head::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The arguments, if this is a call of `func`.
    pub fn as_call(&self, func: Func) -> Option<&[Expr]> {
        matches!(self.head(), Head::Call(f) if *f == func).then(|| self.args())
    }

    /// The body, if this is a sum over rows.
    pub fn as_row_sum(&self) -> Option<&Expr> {
        matches!(self.head(), Head::Reduce(Reduction::Sum, ReductionDomain::Rows)).then(|| &self.args()[0])
    }

    /// The name of a symbol, an index or a definition.
    pub fn name(&self) -> Option<&Name> {
        match self.head() {
            Head::Symbol(Symbol { name, .. }) | Head::Index(name) | Head::Definition(name) => Some(name),
            _ => None,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.as_number().is_some_and(Zero::is_zero)
    }

    pub fn is_one(&self) -> bool {
        self.as_number().is_some_and(One::is_one)
    }

    pub fn is_sum(&self) -> bool {
        matches!(self.head(), Head::Add)
    }

    pub fn is_definition(&self) -> bool {
        matches!(self.head(), Head::Definition(_))
    }

    /// Whether this is a comparison or a logical operation, whose value is 0 or 1.
    pub fn is_condition(&self) -> bool {
        matches!(self.head(), Head::Call(func) if func.is_test())
    }

    /// Whether it prints with a leading minus sign.
    pub fn has_minus_sign(&self) -> bool {
        self.factors()[0].as_number().is_some_and(Signed::is_negative)
    }

    /// The terms of a sum; anything else is a sum of one term.
    pub fn terms(&self) -> &[Expr] {
        match self.head() {
            Head::Add => self.args(),
            _ => std::slice::from_ref(self),
        }
    }

    /// The factors of a product; anything else is a product of one factor.
    pub fn factors(&self) -> &[Expr] {
        match self.head() {
            Head::Mul => self.args(),
            _ => std::slice::from_ref(self),
        }
    }

    /// The base and exponent of a power; anything else is its own first power.
    pub fn split_power(&self) -> (Expr, Expr) {
        match self.parts() {
            (Head::Pow, [base, exponent]) => (base.clone(), exponent.clone()),
            _ => (self.clone(), Expr::one()),
        }
    }

    /// Returns the body of a definition, following nested definitions. Any other expression is returned
    /// unchanged.
    pub fn resolve_definition(&self) -> &Expr {
        match self.head() {
            Head::Definition(_) => self.args()[0].resolve_definition(),
            _ => self,
        }
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        self.0.fingerprint == other.0.fingerprint
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.fingerprint as u64);
    }
}
