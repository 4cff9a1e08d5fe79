//! Builds a [`Frame`] from a model and a table: computes and codes each `data` name, drops and counts
//! incomplete rows, and verifies the model's conditions on the data.
//!
//! `build` lists the steps in order. A column that needs no conversion is never copied.

mod build;
mod checks;
mod coding;
mod compute;
mod entries;
mod error;
mod frame;
mod inputs;
mod limits;
mod missing;
mod options;
mod resolver;
mod selection;
mod series;

pub use error::DataError;
pub(crate) use error::create_unknown_column_error;
pub use frame::*;
pub use options::DataOptions;
pub(crate) use resolver::ColumnResolver;
