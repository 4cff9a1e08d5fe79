//! The limits on model text, which bound the time and the stack depth of parsing and lowering.

/// The maximum length of a model or a formula, in bytes.
pub const MAX_SOURCE_BYTES: usize = 100_000;
/// The maximum nesting depth of brackets, calls and unary operators.
pub const MAX_NESTING_DEPTH: usize = 100;
/// The maximum digit count of a numeric literal, and the maximum magnitude of its decimal exponent.
pub const MAX_LITERAL_DIGITS: usize = 400;
/// The maximum number of values in a domain after `...` is expanded.
pub const MAX_SERIES_LENGTH: usize = 30;
