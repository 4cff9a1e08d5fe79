//! Profile-likelihood intervals and likelihood-ratio statistics.
//!
//! An interval spans every value at which the profile is above its cutoff. Unless the objective is
//! proved unimodal, the region is also sought around the fit's other maxima, beyond the first
//! crossing, and by a whole search at that crossing. Relabellings of the estimate are left out.

use super::path::{ProfilePath, ProfilePoint, ProfileTarget};
use super::steps::find_outermost_edge;
use crate::fit::{ProfileIntervalSolver, Solution, Status, maximize_from_point};

/// An endpoint is found to within this many standard errors.
const ENDPOINT_TOLERANCE: f64 = 1e-6;
const MAX_EVALUATION_COUNT: usize = 200;
/// An endpoint beyond this multiple of the first step does not exist.
const MAX_RELATIVE_DISTANCE: f64 = 1e9;
/// The profile has reached its asymptote if a fourfold distance changes the root by less than this,
/// beyond `MIN_ASYMPTOTE_DISTANCE` first steps.
const ASYMPTOTE_TOLERANCE: f64 = 1e-5;
const MIN_ASYMPTOTE_DISTANCE: f64 = 1e3;
/// The multiples of an endpoint's distance at which a multimodal profile is examined.
const SCAN_FACTORS: [f64; 8] = [1.2, 1.5, 2.0, 3.0, 4.5, 7.0, 12.0, 30.0];
/// How many times an endpoint may move outwards to another part of the region.
const MAX_EXTENSION_COUNT: usize = 8;
/// Two maxima whose objectives differ by less than this are equal.
const OBJECTIVE_TOLERANCE: f64 = 1e-6;
/// A profile this far above the maximum has entered a degenerate region.
const DEGENERATE_INCREASE: f64 = 1e-2;
/// A longer secant step, relative to the distance, comes from a plateau near the cutoff and not from a crossing.
const MAX_SECANT_CORRECTION: f64 = 1e-2;

pub(crate) struct Profiler<'p, 'a> {
    solution: &'p Solution<'a>,
    theta: &'p [f64],
    /// Present on many rows, where the profile is nearly quadratic.
    gradient_solver: Option<ProfileIntervalSolver<'p, 'a>>,
}

pub(crate) struct ProfileRequest<'a> {
    pub target: ProfileTarget<'a>,
    /// The root of the likelihood-ratio statistic at the endpoints.
    pub critical_root: f64,
    /// The standard error from the observed information.
    pub model_se: Option<f64>,
    /// The covariances of a profiled parameter with every parameter.
    pub covariances: Option<Vec<f64>>,
}

pub(crate) struct ProfileInterval {
    /// `None` for an endpoint that does not exist.
    pub endpoints: [Option<f64>; 2],
    /// The root of the likelihood-ratio statistic against 0, if 0 is inside the domain and the profile is bounded there.
    pub root_at_zero: Option<f64>,
    /// Whether the profile is below the cutoff somewhere between the endpoints.
    pub has_gap: bool,
    /// Whether an endpoint is `None` because the profile became unbounded or could not be followed.
    pub is_incomplete: bool,
}

impl<'p, 'a> Profiler<'p, 'a> {
    pub fn new(solution: &'p Solution<'a>, theta: &'p [f64]) -> Self {
        Profiler { solution, theta, gradient_solver: ProfileIntervalSolver::new(&solution.declared, theta) }
    }

    pub fn compute_interval(&self, request: ProfileRequest<'a>) -> ProfileInterval {
        let ProfileRequest { target, critical_root, model_se, covariances } = request;
        let (declared, max_value) = (&self.solution.declared, self.solution.result.value);
        let solver = match target {
            ProfileTarget::Parameter(index) => self.gradient_solver.as_ref().zip(Some(index)),
            ProfileTarget::Derived(_) => None,
        };
        let fast_endpoints = solver
            .map_or([None; 2], |(solver, index)| solver.find_endpoints(index, max_value, critical_root));
        let path = ProfilePath::new(declared, &target, self.theta, max_value, covariances);
        let estimate = path.points[0].quantity;
        let default_step = if estimate == 0.0 { 0.01 } else { 0.01 * estimate.abs() };
        let mut search = EndpointSearch {
            profiler: self,
            path,
            critical_root,
            first_step: model_se.filter(|&se| se > 0.0).map_or(default_step, |se| critical_root * se),
            is_exhaustive: !declared.get_properties().is_unimodal && self.gradient_solver.is_none(),
            has_gap: false,
            is_incomplete: false,
            has_standard_error: model_se.is_some(),
        };
        let thresholds = self.find_step_thresholds(&target);
        let mut endpoints = [(0, -1.0), (1, 1.0)].map(|(side, sign)| match &thresholds {
            Some(thresholds) => {
                let (edge, has_gap) = find_outermost_edge(&search.path, thresholds, sign, critical_root);
                search.has_gap |= has_gap;
                edge.is_finite().then_some(edge)
            }
            None => search.find_endpoint(sign, fast_endpoints[side]),
        });
        // An interval that covers a whole period covers every value.
        if let (ProfileTarget::Parameter(index), [Some(lower), Some(upper)]) = (&target, endpoints)
            && declared
                .get_properties()
                .periods
                .iter()
                .any(|(periodic, period)| periodic == index && upper - lower >= *period)
        {
            endpoints = [None; 2];
        }
        let value_at_zero = search.path.domain.has_zero_inside().then(|| {
            let fast_value = solver.and_then(|(solver, index)| solver.maximize_at(index, 0.0));
            fast_value.unwrap_or_else(|| search.maximize_at_zero())
        });
        let root_at_zero = value_at_zero
            .filter(|&value| value <= max_value + DEGENERATE_INCREASE)
            .map(|value| search.compute_root(value));
        ProfileInterval {
            endpoints,
            root_at_zero,
            has_gap: search.has_gap,
            is_incomplete: search.is_incomplete,
        }
    }

    /// The thresholds of `target`, if it is the only free change point and appears only in comparisons.
    fn find_step_thresholds(&self, target: &ProfileTarget) -> Option<Vec<f64>> {
        let (&ProfileTarget::Parameter(index), declared) = (target, &self.solution.declared) else {
            return None;
        };
        let mut change_points = declared.objective.find_change_points();
        change_points
            .retain(|point| point.is_piecewise_constant && declared.fixed_values[point.index].is_none());
        change_points
            .pop()
            .filter(|point| point.index == index && change_points.is_empty())
            .map(|point| point.thresholds)
    }

    /// Whether the ascent from `start` ends at a relabelling that gives the quantity of `path` another value,
    /// or in a degenerate region above the estimate.
    fn is_excluded(&self, path: &ProfilePath, start: &ProfilePoint) -> bool {
        let (problem, max_value) =
            (self.solution.declared.with_conditioned_basis(), self.solution.result.value);
        let (maximum, value) = maximize_from_point(&problem, &start.theta);
        let (estimate, quantity) = (path.points[0].quantity, path.create_point(maximum, value).quantity);
        let has_same_quantity = (value - max_value).abs() <= 100.0 * OBJECTIVE_TOLERANCE
            && (quantity - estimate).abs() <= 0.01 * (start.quantity - estimate).abs();
        value > max_value - OBJECTIVE_TOLERANCE && !has_same_quantity
    }
}

struct EndpointSearch<'s, 'a> {
    profiler: &'s Profiler<'s, 'a>,
    /// Its points are all inside the region.
    path: ProfilePath<'a>,
    critical_root: f64,
    first_step: f64,
    /// Whether to scan and to search for other parts of the region.
    is_exhaustive: bool,
    has_standard_error: bool,
    has_gap: bool,
    is_incomplete: bool,
}

impl EndpointSearch<'_, '_> {
    fn compute_root(&self, objective: f64) -> f64 {
        (2.0 * (self.path.points[0].objective - objective)).max(0.0).sqrt()
    }

    fn is_inside(&self, point: &ProfilePoint) -> bool {
        self.compute_root(point.objective) < self.critical_root - 1e-3
    }

    /// `sign` selects the side. `known` is the first crossing, if it has been found.
    fn find_endpoint(&mut self, sign: f64, known: Option<f64>) -> Option<f64> {
        let mut endpoint = known.or_else(|| self.find_crossing(sign, self.path.points[0].clone()))?;
        for _ in 0..MAX_EXTENSION_COUNT {
            let Some(point) = self.find_point_beyond(sign, endpoint) else { break };
            let at_endpoint = self.path.maximize_from(&point, endpoint);
            self.has_gap |= !self.is_inside(&at_endpoint);
            self.path.points.push(point.clone());
            endpoint = self.find_crossing(sign, point)?;
        }
        Some(endpoint)
    }

    /// A point of the region at or beyond `endpoint`.
    fn find_point_beyond(&self, sign: f64, endpoint: f64) -> Option<ProfilePoint> {
        let (path, estimate) = (&self.path, self.path.points[0].quantity);
        let is_feasible = |value: f64| path.domain.lower < value && value < path.domain.upper;
        let is_extension = |point: &ProfilePoint| {
            sign * (point.quantity - endpoint) >= 0.0
                && self.is_inside(point)
                && !self.profiler.is_excluded(path, point)
        };
        let maxima = self
            .profiler
            .solution
            .other_maxima
            .iter()
            .map(|(theta, value)| path.create_point(theta.clone(), *value));
        let maxima: Vec<ProfilePoint> =
            maxima.filter(|point| self.is_inside(point) && is_feasible(endpoint)).collect();
        let from_maxima =
            || maxima.iter().map(|maximum| path.maximize_from(maximum, endpoint)).find(is_extension);
        maxima.iter().find(|maximum| is_extension(maximum)).cloned().or_else(from_maxima).or_else(|| {
            (self.is_exhaustive && is_feasible(endpoint)).then_some(())?;
            let mut previous = path.maximize_at(endpoint);
            let values = SCAN_FACTORS
                .iter()
                .map(|factor| path.domain.compute_endpoint(estimate, factor * (endpoint - estimate)));
            let mut scan = values
                .filter(|&value| sign * (value - endpoint) > 0.0 && is_feasible(value))
                .map_while(|value| {
                    previous = path.maximize_from(&previous, value);
                    previous.objective.is_finite().then(|| previous.clone())
                });
            scan.find(is_extension).or_else(|| path.search_at(endpoint).filter(is_extension))
        })
    }

    /// The first value beyond `start`, on the side of `sign`, at which the profile falls to the cutoff.
    /// It is the bound of the domain if there is none before that, and `None` if there is no bound.
    fn find_crossing(&mut self, sign: f64, start: ProfilePoint) -> Option<f64> {
        let (origin, step) = (start.quantity, self.first_step);
        let bound = if sign < 0.0 { self.path.domain.lower } else { self.path.domain.upper };
        let max_distance = (bound - origin).abs();
        // Distances from `origin`, each with the excess of its root over the critical one.
        let mut inside = (0.0, self.compute_root(start.objective) - self.critical_root);
        let (mut outside, mut previous) = (None::<f64>, inside);
        let mut distance = step.min(0.9 * max_distance);
        for _ in 0..MAX_EVALUATION_COUNT {
            if outside.is_none()
                && max_distance - inside.0 <= 1e-9 * max_distance.min(step) + f64::EPSILON * origin.abs()
            {
                return Some(bound);
            }
            let point = self.path.maximize_at(origin + sign * distance);
            let excess = self.compute_root(point.objective) - self.critical_root;
            if point.objective > self.path.points[0].objective + DEGENERATE_INCREASE {
                self.is_incomplete = true;
                return None;
            }
            if excess < 0.0 {
                inside = (distance, excess);
                outside = outside.filter(|&outside| outside > distance);
                self.path.points.push(point);
            } else {
                outside = Some(distance);
            }
            let secant = distance - excess * (distance - previous.0) / (excess - previous.1);
            // The secant's error is about the product of the last two excesses.
            if excess.abs() * previous.1.abs().min(1.0) < ENDPOINT_TOLERANCE
                && excess.abs() < 1e-3
                && (secant - distance).abs() < MAX_SECANT_CORRECTION * step.max(distance)
            {
                return Some(origin + sign * secant);
            }
            let is_asymptote = distance > MIN_ASYMPTOTE_DISTANCE * step
                && distance >= 2.0 * previous.0
                && (excess - previous.1).abs() < ASYMPTOTE_TOLERANCE;
            previous = (distance, excess);
            distance = match outside {
                Some(far) if far - inside.0 <= 1e-12 * (far + origin.abs()) || far < 1e-12 * step => break,
                // A maximization from a distant start may have failed, so it is repeated from nearby.
                Some(far)
                    if excess < -0.01 && far - inside.0 < 0.02 * far && far - inside.0 > 0.005 * far =>
                {
                    far
                }
                Some(far) if inside.0 < secant && secant < far => secant,
                Some(far) => inside.0.midpoint(far),
                None if bound.is_infinite() && (is_asymptote || distance > MAX_RELATIVE_DISTANCE * step) => {
                    return None;
                }
                None => (if secant > distance { secant.min(4.0 * distance) } else { 4.0 * distance })
                    .min(0.9 * max_distance + 0.1 * distance),
            };
        }
        let endpoint = outside.map(|_| origin + sign * inside.0)?;
        if inside.1 > -1e-3 || self.is_true_jump(origin, endpoint) {
            return Some(endpoint);
        }
        self.is_incomplete = true;
        None
    }

    /// Whether a profile that ends at `endpoint` while above its cutoff has met an edge of the model. The
    /// alternative is overflow on a plateau, or a failed maximization.
    fn is_true_jump(&self, origin: f64, endpoint: f64) -> bool {
        let [middle, last] = [origin.midpoint(endpoint), endpoint]
            .map(|value| self.compute_root(self.path.maximize_at(value).objective));
        let is_distant_plateau =
            (endpoint - origin).abs() > 10.0 * self.first_step && (last - middle).abs() < ASYMPTOTE_TOLERANCE;
        let is_on_edge = self.profiler.solution.status == Status::Boundary;
        self.path.can_jump()
            && (is_on_edge || !self.path.is_derived())
            && (!is_distant_plateau || !self.has_standard_error)
    }

    /// The objective's maximum where the quantity is 0.
    fn maximize_at_zero(&self) -> f64 {
        let path = &self.path;
        let mut best = path.maximize_at(0.0).objective;
        if self.is_exhaustive {
            let nearest = path
                .points
                .iter()
                .min_by(|a, b| a.quantity.abs().total_cmp(&b.quantity.abs()))
                .expect("the estimate is a point");
            let followed = [0.75, 0.5, 0.25, 0.0].iter().fold(nearest.clone(), |point, fraction| {
                path.maximize_from(&point, fraction * nearest.quantity)
            });
            let searched = path.search_at(0.0).filter(|point| {
                point.objective <= path.points[0].objective && !self.profiler.is_excluded(path, point)
            });
            best = searched.iter().chain([&followed]).map(|point| point.objective).fold(best, f64::max);
        }
        best
    }
}
