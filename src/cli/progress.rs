//! Phase timings, and a terminal progress bar that appears after one second.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use thetahat::fit::Observer;
use thetahat::summary::format_significant;

/// A progress bar that is cleared when it is dropped.
pub struct Progress(Option<ActiveBar>);

struct ActiveBar {
    bar: ProgressBar,
    stop: Sender<()>,
    ticker: JoinHandle<()>,
}

impl Progress {
    pub fn start() -> Progress {
        Progress(std::io::stderr().is_terminal().then(|| {
            let bar = ProgressBar::hidden();
            set_bar_template(&bar, "{spinner} working {elapsed}");
            let (stop, stop_receiver) = channel();
            let ticker_bar = bar.clone();
            let ticker = std::thread::spawn(move || {
                let wait_while_running = |timeout_ms| {
                    stop_receiver.recv_timeout(Duration::from_millis(timeout_ms))
                        == Err(RecvTimeoutError::Timeout)
                };
                if wait_while_running(1000) {
                    ticker_bar.set_draw_target(ProgressDrawTarget::stderr());
                    while wait_while_running(100) {
                        ticker_bar.tick();
                    }
                }
            });
            ActiveBar { bar, stop, ticker }
        }))
    }

    /// Creates the callback that reports the bytes read from a file.
    pub fn create_read_callback(&self) -> Option<thetahat::table::ProgressCallback> {
        let bar = self.0.as_ref()?.bar.clone();
        Some(Arc::new(move |byte_count, total| {
            if bar.length().is_none() {
                bar.set_length(total as u64);
                set_bar_template(&bar, "reading {bar:40} {bytes} of {total_bytes}");
            }
            bar.inc(byte_count as u64);
        }))
    }

    /// Creates the observer that reports the iterations of a fit.
    pub fn create_fit_observer(&self) -> Option<Observer> {
        let bar = self.0.as_ref()?.bar.clone();
        set_bar_template(&bar, "{spinner} fitting {elapsed} {msg}");
        Some(Arc::new(move |iteration, objective| {
            bar.set_message(format!(
                "iteration {iteration}, objective {}",
                format_significant(objective, 10)
            ));
        }))
    }
}

fn set_bar_template(bar: &ProgressBar, template: &str) {
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(ActiveBar { bar, stop, ticker }) = self.0.take() {
            drop(stop);
            let _ = ticker.join();
            bar.finish_and_clear();
        }
    }
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Seconds {
    pub derive: f64,
    pub read: f64,
    /// The time spent after the columns are loaded.
    pub fit: f64,
}

/// Runs `operation` and adds its duration to `seconds`.
pub fn measure_duration<T>(seconds: &mut f64, operation: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = operation();
    *seconds += start.elapsed().as_secs_f64();
    result
}
