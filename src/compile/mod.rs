//! From a model's formulas and a frame to an [`Objective`](crate::objective::Objective).
//!
//! `CompiledModel` splits the log-likelihood by the work that each term needs, finds its linear
//! predictors, differentiates it with respect to them, and compiles the results to tapes. A
//! `CompiledObjective` binds those to columns, and runs them over blocks of rows.

mod bounds;
mod column_ranges;
mod compiled_model;
mod conditioning;
mod extended_precision;
mod formula;
mod frequency_table;
mod layout;
mod magnitudes;
mod nonsmooth_terms;
mod objective;
mod objective_interface;
mod parameter_roles;
mod pass;
mod predictors;
mod rank;
mod rows;
mod scores;
mod shape;
mod start_hints;
mod sum;
mod unroll;

pub(crate) use compiled_model::CompiledModel;
pub(crate) use layout::Layout;
pub(crate) use objective::CompiledObjective;
pub(crate) use rows::compute_total_weight;
pub(crate) use scores::{RowFormula, count_clusters};

/// A model that cannot be turned into an evaluator for these data.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    #[error("cannot evaluate `{0}`")]
    Unsupported(String),
    #[error("{0}")]
    Tape(String),
    #[error("the formulas depend on how many entries or classes the data have")]
    NeedsData,
    #[error(
        "`{axis}` has {length} entries, but a sum over them that is not a `dot` of parameters and data, nor a prior on each entry, may have at most {limit}"
    )]
    TooManyEntries { axis: String, length: usize, limit: usize },
    #[error(
        "the model has {count} parameters besides the levels of its largest factor; the limit is {limit}"
    )]
    TooManyParameters { count: usize, limit: usize },
    #[error("the model has {count} parameters; the limit for {job} is {limit}")]
    TooManyForJob { job: &'static str, count: usize, limit: usize },
}

impl From<crate::tape::TapeError> for CompileError {
    fn from(error: crate::tape::TapeError) -> CompileError {
        CompileError::Tape(error.to_string())
    }
}
