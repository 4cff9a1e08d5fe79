//! Software prefetching of the next block while the current one is processed. No result depends on it.
//!
//! The hardware cannot follow dozens of columns at once, and asking for a full block in one burst
//! leaves the processor waiting, and then the memory idle. So each thread keeps a queue of what its
//! next block will read, and every kernel asks for a little of it between pieces of arithmetic.

use std::cell::RefCell;

use super::Column;
use super::pack::BLOCK;

const CACHE_LINE_SIZE: usize = 64;

/// The number of bytes prefetched in one step.
const STEP_SIZE: usize = 4 * CACHE_LINE_SIZE;

/// Columns shorter than this are likely to be in the cache already.
const MIN_ROW_COUNT: usize = 16 * BLOCK;

/// The next block of more columns than this would evict the current block from the cache.
const MAX_COLUMN_COUNT: usize = 256;

struct PrefetchQueue {
    /// The first row of the block being prefetched.
    row: usize,
    /// The start address of each step.
    addresses: Vec<usize>,
    issued_count: usize,
    /// The work done on this block so far, and on the entire previous block.
    work: usize,
    previous_work: usize,
}

impl PrefetchQueue {
    /// Issues prefetches until the fraction issued equals the fraction of the work completed.
    #[inline(always)]
    fn issue_due_prefetches(&mut self) {
        while self.issued_count * self.previous_work <= self.work * self.addresses.len()
            && let Some(address) = self.addresses.get(self.issued_count)
        {
            (0..STEP_SIZE / CACHE_LINE_SIZE).for_each(|line| prefetch_line(address + line * CACHE_LINE_SIZE));
            self.issued_count += 1;
        }
    }
}

thread_local! {
    static PREFETCH_QUEUE: RefCell<PrefetchQueue> = const {
        RefCell::new(PrefetchQueue { row: 0, addresses: Vec::new(), issued_count: 0, work: 0, previous_work: 0 })
    };
}

/// Records that work begins on the block at `row`, and that these columns will next be read `stride`
/// blocks further on. It is called once for each block.
pub fn queue_next_block<'a>(
    columns: impl Iterator<Item = &'a Column<'a>> + Clone,
    row: usize,
    stride: usize,
) {
    PREFETCH_QUEUE.with_borrow_mut(|queue| {
        if queue.row == row {
            queue.previous_work = queue.work;
            queue.issue_due_prefetches();
        }
        let next = row + stride * BLOCK;
        queue.addresses.clear();
        (queue.row, queue.issued_count, queue.work) = (next, 0, 0);
        let stored = columns.filter_map(|column| column.values);
        if stored.clone().count() > MAX_COLUMN_COUNT {
            return;
        }
        for column in stored.filter(|column| column.len() >= MIN_ROW_COUNT.max(next + BLOCK)) {
            let start = column[next..].as_ptr().addr() + CACHE_LINE_SIZE - 1;
            let steps = 0..BLOCK * size_of::<f64>() / STEP_SIZE;
            queue.addresses.extend(steps.map(|step| start + step * STEP_SIZE));
        }
    });
}

/// Reports `work` about to be done, in units of one block added to another.
#[inline]
pub fn report_work(work: usize) {
    PREFETCH_QUEUE.with_borrow_mut(|queue| {
        queue.work += work;
        queue.issue_due_prefetches();
    });
}

/// Immediately prefetches the data `stride` blocks after `values`.
#[inline(always)]
pub fn prefetch_next_block<T>(values: &T, stride: usize) {
    let next = std::ptr::from_ref(values).addr() + stride * BLOCK * size_of::<f64>();
    for line in 0..size_of::<T>().div_ceil(CACHE_LINE_SIZE) {
        prefetch_line(next + line * CACHE_LINE_SIZE);
    }
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch_line(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing and cannot fault, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
