//! Reads files, or borrows a caller's arrays, as named and typed columns. Independent of any model.
//!
//! A column is numeric or text throughout, every row maps to its source line, and cloning a table
//! copies no values. Every decision that a reader made is in [`Table::get_warnings`].

// The readers share helpers, some of which are unused when a format is compiled out.
#![cfg_attr(not(all(feature = "csv", feature = "excel", feature = "parquet")), allow(unused))]

mod builder;
mod cell;
mod chunk;
mod columns;
#[cfg(feature = "csv")]
mod delimited;
mod display;
mod error;
mod file;
mod header;
mod inference;
mod lines;
mod missing;
mod names;
mod number_format;
mod numbers;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod source;
mod text;
mod warning;
#[cfg(feature = "excel")]
mod workbook;
mod write;

pub(crate) use cell::parse_boolean;
pub use chunk::{Bitmap, Chunk, ChunkValues};
pub use columns::{Column, Table, Values};
pub(crate) use display::{escape_and_truncate, escape_control_characters, format_name_list};
pub use error::{CellReference, FileFormat, ReadError};
pub use file::DataFile;
pub use lines::{LineMap, RowLocation};
pub(crate) use names::ColumnIndex;
pub use number_format::DecimalMark;
pub(crate) use numbers::ColumnBuffer;
pub use numbers::{Numbers, Summary};
pub use options::{ColumnSelection, ProgressCallback, ReadOptions};
pub use source::decode_text;
pub use text::{Codes, LevelOrder, Text};
pub use warning::{ExclusionReason, TimeUnit, Warning};
pub(crate) use write::write_cell;
