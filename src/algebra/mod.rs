//! Exact symbolic algebra: expressions, assumptions on them, and rewrite rules. Does no I/O and knows no
//! model.

mod assumptions;
mod ast_reader;
mod constructors;
mod cost_function;
mod curvature;
mod derivative;
mod display;
mod display_order;
mod evaluate;
mod expr;
mod rational_function;
mod traversal;

mod interval;

mod pattern;
mod polynomial;
mod prove;

mod rearrange;
mod rewrite;
mod rule;
mod search;

pub use assumptions::Assumptions;
pub(crate) use ast_reader::{AstReader, expect_arguments};
pub use cost_function::{CostFunction, compute_display_cost};
pub use curvature::is_concave;
pub use derivative::{Differentiator, compute_derivative, has_derivative_rule};
pub use display::{Precedence, Quotient, format_decimal};
pub use display_order::{normalize_display_order, normalize_signs};
pub use evaluate::{ValueProvider, evaluate_in_row, evaluate_scalar};
pub use expr::{Expr, Head, Name, Reduction, ReductionDomain, Role, Symbol};
pub use interval::{Endpoint, Interval};
pub use prove::{extract_row_term, is_identity};
pub use rational_function::combine_fractions;
pub use rearrange::{
    absorb_sign, collect_common_factors, distribute_coefficients, distribute_sums, expand_products,
    sum_entries,
};
pub use rewrite::{Rewritten, apply_rules, rewrite_with_rules};
pub use rule::{Condition, Form, Phase, Predicate, Rule};
pub use search::{RewriteCache, Search, minimize_display_cost, minimize_evaluation_cost};

pub type Rational = num_rational::BigRational;

/// Maps and sets that iterate in insertion order, so that output is the same on every run.
pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
pub type Set<K> = indexmap::IndexSet<K, rustc_hash::FxBuildHasher>;
