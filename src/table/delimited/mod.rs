//! Reads CSV, TSV and other delimited text.
//!
//! `layout` detects the dialect and the header from a sample, `segments` splits the body into byte
//! ranges, `grid` splits a segment into cells, and `parallel` parses them. The file is never entirely
//! in memory.

mod copy;
mod grid;
mod layout;
mod parallel;
mod reader;
mod records;
mod sample;
mod segments;
mod simd;

pub(super) use reader::DelimitedReader;
