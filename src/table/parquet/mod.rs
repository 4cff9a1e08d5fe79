//! Reads a Parquet file, or a directory of them with Hive-style partition keys, as one table.

mod arrow_schema;
mod decoder;
mod fragment;
mod reader;

pub(super) use reader::ParquetReader;
