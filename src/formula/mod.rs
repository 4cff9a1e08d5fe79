//! R's model formulas, such as `low ~ age + factor(race) * smoke`.
//!
//! A formula replaces the values of `data` statements in a model's syntax tree, so no later stage
//! handles formulas. Its nodes keep their spans, so errors point at what the user typed.

mod application;
mod error;
mod lexer;
mod parser;
mod substitution;
mod suggestion;
mod terms;
mod translation;
mod variable;

pub use application::Formula;
pub use error::FormulaError;
pub use suggestion::Suggestion;
