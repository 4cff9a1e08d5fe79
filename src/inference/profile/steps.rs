//! The profile interval of a change point, whose profile is a step function that need not be monotone.

use super::path::ProfilePath;

/// With more steps than this, a side ends once its root exceeds the critical one by `DECISIVE_ROOT_EXCESS`.
const MAX_EXHAUSTIVE_STEP_COUNT: usize = 4_096;
const DECISIVE_ROOT_EXCESS: f64 = 10.0;

/// The far edge of the outermost step on the side of `sign` that is above the cutoff, and whether a
/// nearer step is below it. The edge is infinite if that step lies beyond all `thresholds`.
pub(super) fn find_outermost_edge(
    path: &ProfilePath,
    thresholds: &[f64],
    sign: f64,
    critical_root: f64,
) -> (f64, bool) {
    let estimate = &path.points[0];
    let bound = if sign < 0.0 { path.domain.lower } else { path.domain.upper };
    let is_between = |edge: &f64| sign * (edge - estimate.quantity) > 0.0 && sign * (bound - edge) > 0.0;
    let mut edges: Vec<f64> = thresholds.iter().copied().filter(is_between).collect();
    if sign < 0.0 {
        edges.reverse();
    }
    edges.push(bound);
    let (mut outermost, mut has_gap) = (edges[0], false);
    for &[near, far] in edges.array_windows() {
        let value = if far.is_finite() { near.midpoint(far) } else { 2.0 * near - estimate.quantity };
        let root =
            (2.0 * (estimate.objective - path.maximize_from(estimate, value).objective)).max(0.0).sqrt();
        if root < critical_root {
            has_gap |= outermost != near;
            outermost = far;
        } else if thresholds.len() > MAX_EXHAUSTIVE_STEP_COUNT && root > critical_root + DECISIVE_ROOT_EXCESS
        {
            break;
        }
    }
    (outermost, has_gap)
}
