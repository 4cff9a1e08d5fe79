//! Parses model text into a syntax tree, and transforms that tree. Resolves no names.

mod ast;
mod diagnostic;
mod edits;
mod expression;
mod greek;
mod limits;
mod program;
mod series;
mod statement;
mod token;

pub use ast::*;
pub use diagnostic::{Diagnostic, Span, find_closest_name};
pub(crate) use edits::TextEdits;
pub use edits::apply_text_edits;
pub(crate) use expression::{ParseResult, Parser};
pub use greek::{list_greek_letters, to_greek_symbol};
pub use limits::{MAX_NESTING_DEPTH, MAX_SOURCE_BYTES};
pub(crate) use program::Program;
pub use series::Series;
pub use statement::{parse_formula, parse_statements};
pub(crate) use token::Token;
pub use token::is_plain_name;
