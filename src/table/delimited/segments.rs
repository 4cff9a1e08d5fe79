//! Splits a file into segments of complete lines and counts the lines, so that each thread knows the
//! row offset of its output in advance.

use std::ops::Range;

use super::layout::Layout;
use super::records::{MAX_LINE_BYTES, RecordReader};
use crate::math::{get_thread_count, map_parallel};
use crate::table::error::ReadError;
use crate::table::lines::RowLocation;
use crate::table::source::Source;

/// The number of tasks for each thread, which balances the load.
const TASKS_PER_THREAD: usize = 8;

pub(super) struct Segment {
    pub bytes: Range<usize>,
    pub first_line: usize,
    /// The number of lines, which is an upper bound on the number of rows.
    pub line_count: usize,
}

/// The end offset and the line count of a segment.
type Boundary = (usize, usize);

/// Returns the number of segments in each parallel task, out of `segment_count`.
pub(super) fn compute_task_size(segment_count: usize) -> usize {
    match segment_count {
        // Querying the thread count takes longer than reading a short file.
        0..=2 => 2,
        _ => segment_count.div_ceil(TASKS_PER_THREAD * get_thread_count()).max(2),
    }
}

/// Returns a segment size in bytes that fits in the cache, and holds enough rows to amortize a read.
fn compute_segment_size(layout: &Layout) -> usize {
    (layout.stride << 9).clamp(1 << 17, 1 << 22)
}

/// Splits at newlines in parallel, which is correct unless a chosen newline is inside a quoted field.
pub(super) fn split_at_newlines(source: &Source, layout: &Layout) -> Result<Vec<Segment>, ReadError> {
    let (segment_size, newline) = (compute_segment_size(layout), layout.dialect.newline);
    let offsets: Vec<usize> = layout.body.clone().step_by(segment_size).collect();
    let find_boundaries = |offsets: &[usize]| -> std::io::Result<Vec<Boundary>> {
        let (mut block, mut boundaries) = (vec![], vec![]);
        for &offset in offsets {
            block.resize(segment_size.min(layout.body.end - offset), 0);
            source.read_at(offset, &mut block)?;
            let line_count = memchr::memchr_iter(newline, &block).count();
            boundaries.extend(memchr::memrchr(newline, &block).map(|last| (offset + last + 1, line_count)));
        }
        Ok(boundaries)
    };
    let boundaries =
        map_parallel(offsets.chunks(compute_task_size(offsets.len())).collect(), find_boundaries);
    create_segments(boundaries.into_iter().collect::<Result<Vec<_>, _>>()?.concat(), layout)
}

/// Splits between records, which requires a serial pass over the file.
pub(super) fn split_between_records(source: &Source, layout: &Layout) -> Result<Vec<Segment>, ReadError> {
    let newline = layout.dialect.newline;
    let (mut offset, mut block_size, mut boundaries) =
        (layout.body.start, compute_segment_size(layout), vec![]);
    let mut line = layout.first_line;
    while offset < layout.body.end {
        let mut block = source.read_range(offset..layout.body.end.min(offset + block_size))?;
        let is_last = offset + block.len() == layout.body.end;
        block.extend((is_last && block.last() != Some(&newline)).then_some(newline));
        block.truncate(memchr::memrchr(newline, &block).map_or(0, |last| last + 1));
        let mut reader = RecordReader::new(&block, layout.dialect);
        while let Ok(Some(_)) = reader.read_record() {}
        let line_count = memchr::memchr_iter(newline, &block[..reader.offset]).count();
        if line_count > 0 {
            (offset, line) = (layout.body.end.min(offset + reader.offset), line + line_count);
            boundaries.push((offset, line_count));
        } else if is_last || block_size > MAX_LINE_BYTES {
            return Err(ReadError::UnclosedQuote(RowLocation::Line(line)));
        } else {
            block_size *= 2;
        }
    }
    create_segments(boundaries, layout)
}

/// Returns the segments that end at `boundaries`. The last also includes any unterminated final line.
fn create_segments(mut boundaries: Vec<Boundary>, layout: &Layout) -> Result<Vec<Segment>, ReadError> {
    if boundaries.last().map_or(layout.body.start, |&(end, _)| end) < layout.body.end {
        let (_, line_count) = boundaries.pop().unwrap_or_default();
        boundaries.push((layout.body.end, line_count + 1));
    }
    let (mut start, mut first_line, mut segments) = (layout.body.start, layout.first_line, vec![]);
    for (end, line_count) in boundaries {
        if end - start > MAX_LINE_BYTES + compute_segment_size(layout) {
            return Err(ReadError::LineTooLong { max_bytes: MAX_LINE_BYTES });
        }
        segments.push(Segment { bytes: start..end, first_line, line_count });
        (start, first_line) = (end, first_line + line_count);
    }
    Ok(segments)
}
