//! The thresholds that decide how much work a fit does. Work is counted, never timed, so that a
//! search gives the same result on every machine. A unit is about one operation on one row.

use crate::objective::{DerivativeOrder, PassSize, Precision};

/// A subsample of blocks needs this many rows for its blocks to be spread through the data.
pub const MIN_BLOCK_SAMPLE_ROW_COUNT: usize = 4_096;
/// The last subsample before all rows takes at least one block in this many.
pub const MAX_BLOCK_STRIDE: usize = 16;
/// The same for at most `NARROW_COLUMN_COUNT` dense columns, whose subsample Hessians cost so little that a
/// better preconditioner saves a pass.
pub const NARROW_BLOCK_STRIDE: usize = 8;
pub const NARROW_COLUMN_COUNT: usize = 16;
/// The smallest subsample that locates a maximum with a few parameters.
pub const MIN_SAMPLE_ROW_COUNT: usize = 512;
/// The factor by which a subsample grows while its maxima do not separate.
pub const SAMPLE_GROWTH_FACTOR: usize = 8;
/// From this many rows on, no pass is spent on a speculative step.
pub const LARGE_ROW_COUNT: usize = 20_000;
/// With more columns than this, a Hessian costs as much as several gradients.
pub const WIDE_COLUMN_COUNT: usize = 64;
/// A gradient costs about as much as this many columns add to a Hessian.
const COLUMNS_PER_GRADIENT: usize = 50;
/// A pass with this many rows times columns takes about a millisecond.
const COSTLY_PASS_WORK: usize = 2_000_000;
/// A Hessian of about 20 µs.
const TINY_HESSIAN_WORK: usize = 100_000;
/// The fixed cost of an evaluation, in rows.
const OVERHEAD_ROW_COUNT: usize = 200;
/// The cost of extended precision relative to vectorized `f64`.
const EXTENDED_PRECISION_COST_RATIO: usize = 30;

/// The number of starts that must agree with the best before the search ends.
pub const AGREEING_START_COUNT: usize = 4;
/// The largest number of random starts.
pub const MAX_RANDOM_START_COUNT: usize = 40;
/// The work after which a stage of the search begins no further start: a few tenths of a second.
const MIN_SEARCH_WORK: usize = 300_000_000;
/// A stage may always take this many Hessians, enough for about twenty starts, up to `MAX_SEARCH_WORK`.
const SEARCH_HESSIAN_COUNT: usize = 300;
/// Several seconds.
const MAX_SEARCH_WORK: usize = 10_000_000_000;
/// The work allowed in extended precision: about ten seconds.
pub const MAX_EXTENDED_PRECISION_WORK: usize = 10_000_000_000;
/// How many distinct results are continued on more rows or in a higher precision.
pub const MAX_CONTINUED_RESULT_COUNT: usize = 3;
/// How many unfinished runs the verification follows along a profile.
pub const MAX_PROFILED_RESULT_COUNT: usize = 4;
/// How many scalars get a profile scan.
pub const MAX_SCANNED_SCALAR_COUNT: usize = 12;
/// How many peaks of a periodogram, or windows of residuals, get a start.
pub const MAX_SCAN_START_COUNT: usize = 4;
/// How many peaks of a periodogram get a start on few rows, where noise makes peaks as high as the signal's.
pub const MAX_TINY_SCAN_START_COUNT: usize = 16;
/// The most cycles over the range of the data that a periodogram resolves. Its grid then takes 64 MB.
pub const MAX_CYCLE_COUNT: usize = 1 << 19;
/// The rows times thresholds that a change-point scan tries at once, before it goes coarse to fine.
pub const MAX_CHANGE_POINT_WORK: usize = 4_000_000;
/// How many of the least certain directions the curvature probes cover.
pub const MAX_PROBE_DIRECTION_COUNT: usize = 12;
/// The rows on which rounding is measured first, and then if that estimate is too large.
pub const ROUNDING_SAMPLE_ROW_COUNTS: [usize; 2] = [8, 2_048];
/// The largest Hessian whose eigenvectors are computed to leave a saddle point.
pub const MAX_EIGEN_DIMENSION: usize = 500;
/// The number of steps that L-BFGS stores.
pub const LBFGS_HISTORY_LENGTH: usize = 10;

/// The size of an objective, as far as it determines the cost of a pass.
#[derive(Clone, Copy)]
pub struct PassCost {
    pub size: PassSize,
    pub dense_count: usize,
}

impl PassCost {
    pub fn count_work(&self, order: DerivativeOrder) -> usize {
        let column_factor = [1, 2, 4 + self.dense_count / 8][order as usize];
        let precision_factor =
            if self.size.precision == Precision::Extended { EXTENDED_PRECISION_COST_RATIO } else { 1 };
        (self.size.visited_row_count * precision_factor + OVERHEAD_ROW_COUNT)
            * column_factor
            * (4 + self.dense_count)
    }

    /// Whether a Hessian takes so long that omitting one is worth the last digits of a fit.
    pub fn is_costly(&self) -> bool {
        let row_work = 8 + self.dense_count + self.dense_count.pow(2) / COLUMNS_PER_GRADIENT;
        self.is_large() && self.size.visited_row_count * row_work >= COSTLY_PASS_WORK
    }

    /// Whether a hundred Hessians take only a few milliseconds.
    pub fn is_tiny(&self) -> bool {
        self.count_work(DerivativeOrder::Hessian) < TINY_HESSIAN_WORK
    }

    pub fn is_large(&self) -> bool {
        self.size.visited_row_count >= LARGE_ROW_COUNT
    }

    /// The cost of a Hessian, in gradients.
    pub fn compute_hessian_cost(&self) -> f64 {
        1.5 + self.dense_count as f64 / COLUMNS_PER_GRADIENT as f64
    }

    /// The work for one stage of a search.
    pub fn compute_search_budget(&self) -> usize {
        let reduction = if self.size.is_subsample() { 4 } else { 1 };
        let work = SEARCH_HESSIAN_COUNT.saturating_mul(self.count_work(DerivativeOrder::Hessian));
        work.clamp(MIN_SEARCH_WORK, MAX_SEARCH_WORK) / reduction
    }
}
