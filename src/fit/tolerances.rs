//! The thresholds that decide a result, each with its reason.
//!
//! A *decrement* is gᵀH⁻¹g: the squared length of the Newton step in standard errors, and twice the
//! increase that the step predicts. It does not depend on the units of any parameter.

// Newton's method

/// A step of 1e-9 standard errors changes no reported digit.
pub const NEGLIGIBLE_DECREMENT: f64 = 1e-18;
/// Below this, a decrement that has stopped decreasing is rounding error.
pub const ROUNDING_DECREMENT: f64 = 1e-12;
/// Below this decrement a regular objective is quadratic to within its rounding.
pub const QUADRATIC_REGION_DECREMENT: f64 = 1e-3;
/// The fraction of the predicted increase that a step must achieve (Armijo's constant).
pub const MIN_GAIN_RATIO: f64 = 1e-4;
/// Added to the diagonal, in proportion, so that a singular Hessian still gives a step.
pub const RELATIVE_RIDGE: f64 = 1e-12;
/// Ridges to try in turn on a matrix that may be indefinite.
pub const RIDGE_SEQUENCE: [f64; 6] = [RELATIVE_RIDGE, 1e-9, 1e-6, 1e-3, 2.0, 1e6];
/// A relative pivot below this is rounding error, so the matrix counts as singular.
pub const SINGULAR_PIVOT: f64 = 1e-14;
/// A curvature below this fraction of the largest recent curvature counts as flat.
pub const FLAT_CURVATURE_RATIO: f64 = 1e-6;
/// The longest Newton step in a log or logit coordinate, over which a quadratic model is still useful.
pub const MAX_LOG_STEP: f64 = 2.0;
/// A log coordinate beyond this has diverged. The fourth power of its exponential is still finite.
pub const MAX_LOG_COORDINATE: f64 = 150.0;
/// An unbounded coordinate beyond this has diverged. Its square is still finite.
pub const MAX_COORDINATE: f64 = 1e150;
/// A parameter within this fraction of its own size from a bound cannot be resolved from the bound.
pub const MIN_RELATIVE_BOUND_DISTANCE: f64 = 1e-14;
/// Newton's steps shrink near a maximum. This many that do not, with no increase, show divergence.
pub const DIVERGENT_STEP_COUNT: u32 = 4;
/// A step counts as undiminished if it is at least this fraction of the previous one.
pub const UNDIMINISHED_STEP_RATIO: f64 = 0.6;
/// A divergent sequence is followed until the remaining increase is about this small.
pub const DIVERGENCE_DECREMENT: f64 = 1e-11;
/// The information in a log coordinate below which its standard error, over 300, has no meaning.
pub const MIN_LOG_INFORMATION: f64 = 1e-5;
/// Consecutive iterations with an infeasible step, after which the active-set method takes over.
pub const MAX_INFEASIBLE_ITERATION_COUNT: usize = 8;

// A final step that no pass over the rows follows

/// The largest change that one level or scalar may cause in any row's predictor. Row weights change
/// by about the same fraction, so a standard error changes by half of it.
pub const MAX_FINAL_PREDICTOR_CHANGE: f64 = 2e-4;
/// The limit for a continuous column, as a multiple of that. Only its most extreme row attains the bound,
/// and one row rarely carries most of a parameter's information.
pub const FINAL_COLUMN_CHANGE_RATIO: f64 = 2.5;
/// The first limit where a pass is cheap, so that little is gained by omitting one.
pub const MAX_CHEAP_FINAL_PREDICTOR_CHANGE: f64 = 1e-6;
/// The limit on the sum over columns, as a multiple of the first limit. A row attains that sum only
/// if it is extreme in every column, and even then no standard error changes by more than 1%.
pub const FINAL_TOTAL_CHANGE_RATIO: f64 = 100.0;
/// Whatever the predictors do, the final step is at most a tenth of a standard error.
pub const MAX_FINAL_DECREMENT: f64 = 1e-2;
/// The change of the Hessian over the final step that the curvature probes may imply.
pub const MAX_FINAL_HESSIAN_CHANGE: f64 = 1e-3;

// Single precision

/// With relative pivots above this, products rounded to `f32` leave the standard errors five digits.
pub const MIN_SINGLE_PRECISION_PIVOT: f64 = 1e-2;
/// The information per row for which products neither underflow nor overflow in `f32`.
pub const SINGLE_PRECISION_RANGE: std::ops::Range<f64> = 1e-20..1e20;

// Kinks and constraints

/// Derivatives are taken at this relative distance from the point, so that no row lies on its kink.
pub const RELATIVE_PERTURBATION: f64 = 1e-12;
/// The weight of the proximal term that keeps a linear program's step finite.
pub const PROXIMAL_WEIGHT: f64 = 1e-4;
/// The rounding error of a short sum, relative to its terms.
pub const SUM_ROUNDING: f64 = 16.0 * f64::EPSILON;
/// A row within this multiple of its rounding error from a kink is on the kink.
pub const TIE_ROUNDING_RATIO: f64 = 1e4;
/// Among tied rows, steps whose increase is only rounding could continue indefinitely.
pub const MAX_IDLE_STEP_COUNT: u32 = 3;
/// A relative pivot below this makes a quadratic program singular; its own ridge is 1e-13.
pub const SINGULAR_PROGRAM_PIVOT: f64 = 1e-11;
/// A step length below this shows that the quadratic model has no curvature in the step's direction.
pub const MIN_MODEL_STEP_LENGTH: f64 = 1e-3;

// Comparing results

/// Objective values that differ by less than this, plus `RELATIVE_VALUE_TOLERANCE`, are equal.
pub const ABSOLUTE_VALUE_TOLERANCE: f64 = 1e-6;
/// The rounding error of a sum over many rows.
pub const RELATIVE_VALUE_TOLERANCE: f64 = 1e-10;
/// Maxima that differ by less than this are the same to the printed precision of the log-likelihood.
pub const DISTINCT_VALUE_DIFFERENCE: f64 = 1e-3;
/// Runs that follow one divergent ridge end within this of each other.
pub const SAME_RIDGE_DIFFERENCE: f64 = 0.05;
/// Aliases of a frequency differ by less than this when the times are a rounded lattice.
pub const ALIAS_DIFFERENCE: f64 = 0.5;
/// On a subsample, a lead of this many log-likelihood units is rarely reversed by more rows.
pub const DECISIVE_SUBSAMPLE_LEAD: f64 = 6.0;
/// On a subsample, results within this many units belong to one maximum.
pub const SAME_SUBSAMPLE_DIFFERENCE: f64 = 0.1;
/// A profile scan stops after this decrease, about five standard errors from the maximum.
pub const MAX_SCAN_DECREASE: f64 = 12.0;
/// The z-score from which a window of residuals gets a start. Chance alone gives such windows, so
/// that the starts disagree and the subsample grows unless one maximum leads decisively.
pub const MIN_RESIDUAL_WINDOW_SCORE: f64 = 2.5;
/// The same for an excess of observations, above the chance maximum over thousands of windows.
pub const MIN_DENSITY_WINDOW_SCORE: f64 = 4.0;

// Verification

/// At a maximum the Newton step changes no predictor or log coordinate by more than this. On a slope
/// that flattens exponentially it changes one by about 1, however small the decrement.
pub const MAX_STATIONARY_STEP: f64 = 1e-2;
/// One standard error along each of several conjugate directions should decrease the objective by
/// half their number. A smaller deviation than this rules out a flat or steep direction among them.
pub const MAX_JOINT_PROBE_DEVIATION: f64 = 0.05;
/// The decrease along one direction, relative to the quadratic model's, that samples of a few rows give.
pub const PROBE_DECREASE_RATIOS: std::ops::Range<f64> = 0.4..3.0;
/// Probe lengths in standard errors for a maximum whose quadratic region is small.
pub const SHORT_PROBE_LENGTHS: [f64; 4] = [1e-1, 1e-2, 1e-3, 1e-4];
/// A relative decrease below this shows that the objective is flat in the probe's direction.
pub const FLAT_PROBE_RATIO: f64 = 1e-3;
/// With relative pivots above this, the Hessian of a unimodal objective is definite beyond doubt.
pub const WELL_CONDITIONED_PIVOT: f64 = 1e-7;
/// A probe's expected decrease must exceed the objective's noise by this factor.
pub const MIN_PROBE_NOISE_RATIO: f64 = 20.0;
/// A relative pivot above this gives standard errors three digits from entries rounded to `f64`.
pub const MIN_VERIFIED_PIVOT: f64 = 1e-13;
/// The rounding error allowed in the objective: a hundredth of the last printed digit.
pub const MAX_VALUE_ROUNDING: f64 = 1e-6;
/// The rounding error allowed in addition, relative to the objective, which grows with the rows.
pub const MAX_RELATIVE_VALUE_ROUNDING: f64 = 2e-11;
/// The rounding error allowed in the gradient, as a displacement in standard errors.
pub const MAX_GRADIENT_ROUNDING: f64 = 1e-4;
/// The relative rounding error allowed in a variance.
pub const MAX_VARIANCE_ROUNDING: f64 = 1e-4;
/// The relative rounding error allowed in an evaluation at a given point, which prints up to 12 digits.
pub const MAX_EVALUATION_ROUNDING: f64 = 1e-11;
/// With more noise than this an objective value has no meaning.
pub const MAX_FUNCTION_NOISE: f64 = 1.0;
/// With more noise than this a profile cannot be followed further.
pub const MAX_PROFILE_NOISE: f64 = 0.05;
/// A decrease ends a profile when it is this multiple of the resolution.
pub const SIGNIFICANT_DECREASE_RATIO: f64 = 8.0;
/// A profile that gains more than this for each unit of a log coordinate is unbounded.
pub const UNBOUNDED_LOG_SLOPE: f64 = 0.2;
/// An edge within this relative distance of a point is adjacent to it.
pub const ADJACENT_EDGE_DISTANCE: f64 = 1e-6;
/// At a pole the objective loses at least this much each time that the distance grows tenfold.
pub const MIN_POLE_DECREASE: f64 = 5e-3;
/// Those losses are equal to within these ratios. Rounding noise gives losses of any size and sign.
pub const POLE_DECREASE_RATIOS: std::ops::Range<f64> = 0.75..1.33;
/// A scale has collapsed if a change of this relative size in another parameter is a standard error.
pub const COLLAPSED_RESOLUTION: f64 = 3e-15;

// The methods `lbfgs`, `gd` and `sgd`

/// The distance from the maximum, in standard errors, within which `lbfgs` and `gd` have converged.
pub const MAX_GRADIENT_METHOD_DISTANCE: f64 = 1e-3;
/// The same for `sgd`, whose noise decreases only slowly.
pub const MAX_STOCHASTIC_DISTANCE: f64 = 0.1;
/// `sgd` stops at half that distance.
pub const STOCHASTIC_DECREMENT: f64 = 2.5e-3;

// Profile intervals

/// The error of an interval's endpoint, in standard errors.
pub const INTERVAL_TOLERANCE: f64 = 1e-6;
/// If a step is longer than this fraction of the last, the Hessian has changed too much to be reused.
pub const MAX_INTERVAL_CONTRACTION: f64 = 0.5;
/// A Hessian with smaller relative pivots has too few digits to be reused.
pub const MIN_INTERVAL_PIVOT: f64 = 1e-9;

/// The difference within which another objective value equals `value`.
pub fn compute_value_tolerance(value: f64) -> f64 {
    ABSOLUTE_VALUE_TOLERANCE + RELATIVE_VALUE_TOLERANCE * value.abs()
}
