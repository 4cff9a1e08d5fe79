//! Formats results as tables: a fit, an evaluation, a trace, a comparison. Does no statistics.

mod comparison;
mod fit;
mod number;
mod text_table;

pub use comparison::format_comparison;
pub use fit::{FitSummary, format_evaluation, format_trace};
pub use number::format_significant;
pub use text_table::Format;
