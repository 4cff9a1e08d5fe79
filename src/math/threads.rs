//! Parallel execution of jobs.
//!
//! Waking a thread can take longer than a short pass. So the caller takes jobs too, beside a pool
//! with one thread fewer than there are cores, and each thread spin-waits briefly after its work.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder, Yield};

/// How long a thread spin-waits. It is longer than most gaps between the passes of a fit.
const SPIN_TIMEOUT: Duration = Duration::from_millis(1);
/// More threads than this only cost memory.
const MAX_THREAD_COUNT: usize = 1024;

static THREAD_COUNT: OnceLock<usize> = OnceLock::new();

/// `None` if execution is single-threaded, by configuration or because no thread can be spawned.
static WORKER_POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let worker_count = NonZeroUsize::new(get_configured_count() - 1)?;
    ThreadPoolBuilder::new().num_threads(worker_count.get()).build().ok()
});

/// Sets how many threads share the work, which is otherwise one for each core. No result depends on
/// it. Returns false if the thread count is already fixed.
///
/// A call to the library from inside a rayon pool uses that pool instead.
pub fn set_threads(threads: NonZeroUsize) -> bool {
    THREAD_COUNT.set(threads.get().min(MAX_THREAD_COUNT)).is_ok()
}

fn get_configured_count() -> usize {
    *THREAD_COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
}

/// The number of threads that would run the caller's jobs.
pub fn get_thread_count() -> usize {
    rayon::current_thread_index().map_or_else(get_configured_count, |_| rayon::current_num_threads())
}

/// Runs each job, and returns the results in order. A single job starts no thread.
pub fn map_parallel<J: Send, R: Send>(jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    map_parallel_with_scratch(jobs, || (), |(), job| work(job))
}

/// As [`map_parallel`], with scratch space that is made once for each thread.
pub fn map_parallel_with_scratch<J: Send, S, R: Send>(
    jobs: Vec<J>,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, J) -> R + Sync,
) -> Vec<R> {
    let count = jobs.len();
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&mut results));
    run_on_workers(count, &|| {
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let mut thread_scratch = None;
        while let Some((job, result)) = next() {
            *result = Some(work(thread_scratch.get_or_insert_with(&scratch), job));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Runs `work` on up to `max_thread_count` threads at once.
fn run_on_workers(max_thread_count: usize, work: &(dyn Fn() + Sync)) {
    if max_thread_count <= 1 {
        return work();
    }
    let worker_count = get_thread_count().min(max_thread_count) - 1;
    if rayon::current_thread_index().is_some() {
        return rayon::in_place_scope(|scope| {
            (0..worker_count).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }
    let Some(pool) = &*WORKER_POOL else { return work() };
    let active_count = AtomicUsize::new(worker_count);
    let run_worker = |_: &Scope| {
        work();
        spawn_spin_wait();
        active_count.fetch_sub(1, Ordering::Relaxed);
    };
    pool.in_place_scope(|scope| {
        (0..worker_count).for_each(|_| scope.spawn(run_worker));
        work();
        let start_time = Instant::now();
        while active_count.load(Ordering::Relaxed) > 0 && start_time.elapsed() < SPIN_TIMEOUT {
            std::thread::yield_now();
        }
    });
}

/// Spawns a job that spin-waits for other jobs, unless this thread is already running one.
fn spawn_spin_wait() {
    thread_local!(static IS_SPINNING: Cell<bool> = const { Cell::new(false) });
    if IS_SPINNING.get() {
        return;
    }
    rayon::spawn(|| {
        let (was_spinning, mut start_time) = (IS_SPINNING.replace(true), Instant::now());
        while !was_spinning && start_time.elapsed() < SPIN_TIMEOUT {
            match rayon::yield_now() {
                Some(Yield::Executed) => start_time = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
        IS_SPINNING.set(was_spinning);
    });
}
