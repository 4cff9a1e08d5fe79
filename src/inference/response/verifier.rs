//! Verifies that a likelihood is a distribution of one candidate response, and which formula is its mean.

use super::density::{BaseMeasure, CompiledDensity, Support};
use super::points::CheckPoint;
use super::quadrature::Moments;
use super::{Observation, ResponseAnalysis, Tail};
use crate::algebra::{Expr, Set};
use crate::math::Func;
use crate::model::Model;
use crate::model::response::ResponseCandidate;

/// At generic points the quadrature is accurate to about 10⁻¹⁰.
const GENERIC_TOLERANCE: f64 = 1e-7;
/// At the estimates, the terms of a log-density may be 10⁹ times its value.
const ROW_TOLERANCE: f64 = 1e-4;
/// An integral with a larger relative error estimate neither confirms nor refutes.
const MAX_RELATIVE_ERROR: f64 = 1e-4;
/// An integral that has not converged and already exceeds this is taken to diverge.
const MIN_DIVERGENT_MASS: f64 = 10.0;
/// An identity is accepted once it holds at this many generic points, if it fails at none.
const MIN_CONFIRMATION_COUNT: usize = 3;
/// Each limit multiplies the number of supports to try.
const MAX_LIMIT_COUNT: usize = 3;

pub(super) struct Verifier<'v> {
    pub model: &'v Model,
    pub candidate: &'v ResponseCandidate,
    pub generic_pairs: Vec<[CheckPoint<'v>; 2]>,
    /// The estimates in rows of real data. They can refute what the generic points confirm.
    pub row_points: &'v [CheckPoint<'v>],
}

/// A flag, and its value in the uncensored rows.
type Event<'e> = Option<(&'e Expr, &'e Expr)>;

impl Verifier<'_> {
    pub fn verify(&self) -> Option<ResponseAnalysis> {
        let density = self.compile_density(None)?;
        let supports = self.list_supports(&density);
        let means = self.model.propose_means(self.candidate, None);
        let verify_normalized = |support: &Support| {
            self.has_unit_mass(&density, support, &means)
                .then(|| self.describe(&density, support, &means, Some(1.0)))
        };
        let verify_scaled = |support: &Support| {
            let total_mass = self.find_constant_mass(&density, support, &means)?;
            Some(self.describe(&density, support, &means, total_mass))
        };
        (supports.iter().find_map(verify_normalized))
            .or_else(|| self.verify_censored())
            .or_else(|| supports.iter().find_map(verify_scaled))
    }

    fn compile_density(&self, event: Event) -> Option<CompiledDensity> {
        let set_flag =
            |formula: &Expr| event.map_or(formula.clone(), |(flag, value)| formula.substitute(flag, value));
        let conditions: Vec<Expr> = self.candidate.conditions.iter().map(set_flag).collect();
        CompiledDensity::new(&self.candidate.variable, &set_flag(&self.candidate.log_density), &conditions)
    }

    /// The declared domain comes first. A written-out likelihood often leaves its support unstated.
    fn list_supports(&self, density: &CompiledDensity) -> Vec<Support> {
        let (facts, value) = (&self.model.facts, &self.candidate.value);
        let listed_values = facts.get_listed_values(value);
        let measures = match self.model.is_count_response(value)
            || (facts.is_integer(value) && listed_values.is_none())
        {
            true => vec![BaseMeasure::Integer],
            false if density.thresholds.is_empty() => vec![BaseMeasure::Lebesgue, BaseMeasure::Integer],
            false => vec![BaseMeasure::Lebesgue, BaseMeasure::Mixed, BaseMeasure::Integer],
        };
        let limits: Set<&Expr> = density.thresholds.iter().chain(&self.candidate.truncation_points).collect();
        let limits: Vec<Option<Expr>> = limits.into_iter().take(MAX_LIMIT_COUNT).cloned().map(Some).collect();
        let (zero, one) = (Some(Expr::zero()), Some(Expr::one()));
        let mut ranges =
            Set::from_iter([(None, None), (zero.clone(), None), (one.clone(), None), (zero, one)]);
        let unconditional_count = if self.candidate.conditions.is_empty() { 0 } else { 2 };
        for lower in limits.iter().chain([&None, &Some(Expr::zero())]) {
            ranges.extend(
                limits
                    .iter()
                    .chain([&None])
                    .filter(|&upper| upper != lower)
                    .map(|upper| (lower.clone(), upper.clone())),
            );
        }
        let values = listed_values.map_or(vec![Expr::zero(), Expr::one()], <[Expr]>::to_vec);
        let mut supports = vec![Support {
            measure: BaseMeasure::Listed(values),
            lower: None,
            upper: None,
            applies_conditions: true,
        }];
        for measure in measures {
            for (applies_conditions, count) in [(true, ranges.len()), (false, unconditional_count)] {
                supports.extend(ranges.iter().take(count).cloned().map(|(lower, upper)| Support {
                    measure: measure.clone(),
                    lower,
                    upper,
                    applies_conditions,
                }));
            }
        }
        supports
    }

    /// Whether `check` confirms at enough generic points and refutes at no point. It receives the
    /// tolerance, and returns `None` where it is inconclusive.
    fn holds_everywhere(&self, check: &dyn Fn(&CheckPoint, f64) -> Option<bool>) -> bool {
        is_confirmed(self.generic_pairs.iter().map(|[point, _]| check(point, GENERIC_TOLERANCE)))
            && self.row_points.iter().all(|point| check(point, ROW_TOLERANCE) != Some(false))
    }

    fn has_unit_mass(&self, density: &CompiledDensity, support: &Support, hints: &[Expr]) -> bool {
        self.holds_everywhere(&|point, tolerance| {
            let moments = compute_reliable_moments(density, point, support, hints)?;
            Some((moments.mass - 1.0).abs() <= tolerance + 10.0 * moments.mass_error)
        })
    }

    /// `Some` if the total mass is free of the parameters, with its value if it is also free of the data.
    fn find_constant_mass(
        &self,
        density: &CompiledDensity,
        support: &Support,
        hints: &[Expr],
    ) -> Option<Option<f64>> {
        let are_close = |a: &Moments, b: &Moments| {
            (b.mass / a.mass - 1.0).abs() <= GENERIC_TOLERANCE + 10.0 * (a.mass_error + b.mass_error) / a.mass
        };
        let mut masses: Vec<Moments> = vec![];
        let outcomes = self.generic_pairs.iter().map(|[first, second]| {
            let first = compute_reliable_moments(density, first, support, hints)?;
            masses.push(first);
            Some(are_close(&first, &compute_reliable_moments(density, second, support, hints)?))
        });
        is_confirmed(outcomes)
            .then(|| masses.iter().all(|mass| are_close(mass, &masses[0])).then_some(masses[0].mass))
    }

    fn describe(
        &self,
        density: &CompiledDensity,
        support: &Support,
        means: &[Expr],
        total_mass: Option<f64>,
    ) -> ResponseAnalysis {
        let candidate = self.candidate;
        let mut observation = Observation::new(candidate.value.clone(), false);
        let mut probabilities = vec![];
        match &support.measure {
            BaseMeasure::Listed(values) => {
                observation.is_discrete = true;
                let likelihoods = self.model.derive_probabilities(candidate, values);
                probabilities
                    .extend(values.iter().cloned().zip(likelihoods).filter(|_| total_mass == Some(1.0)));
            }
            BaseMeasure::Integer => observation.is_discrete = true,
            BaseMeasure::Lebesgue => {}
            BaseMeasure::Mixed => {
                let tests = density
                    .thresholds
                    .iter()
                    .map(|threshold| candidate.value.apply_binary(Func::NotEqual, threshold));
                observation.is_exact = Expr::from_factors(tests);
            }
        }
        let is_mean = |mean: &&Expr| {
            self.holds_everywhere(&|point, tolerance| {
                let moments = compute_reliable_moments(density, point, support, means)?;
                let expected = point.evaluate(mean) * moments.mass;
                let error = moments.first_error + moments.absolute * moments.mass_error / moments.mass;
                (error <= MAX_RELATIVE_ERROR * moments.absolute)
                    .then(|| (moments.first - expected).abs() <= tolerance * moments.absolute + 10.0 * error)
            })
        };
        let mean = match probabilities.is_empty() {
            true => means.iter().find(is_mean).cloned(),
            false => {
                Some(Expr::from_terms(probabilities.iter().map(|(value, probability)| value * probability)))
            }
        };
        ResponseAnalysis {
            observations: vec![observation],
            total_mass,
            mean: mean.map(|mean| self.model.simplify_mean(&mean)),
            probabilities,
            ..ResponseAnalysis::default()
        }
    }

    /// Finds a flag with one value at which the likelihood is a density, and others at which it is a
    /// tail probability of that density.
    fn verify_censored(&self) -> Option<ResponseAnalysis> {
        self.model.find_event_flags(self.candidate).iter().find_map(|flag| {
            let compile = |value| self.compile_density(Some((&flag.symbol, value)));
            let densities: Vec<CompiledDensity> = flag.values.iter().map(compile).collect::<Option<_>>()?;
            densities.iter().zip(&flag.values).find_map(|(density, value)| {
                let others = || densities.iter().filter(|&other| !std::ptr::eq(other, density));
                let supports = self.list_supports(density);
                let (support, tails) = supports.iter().skip(1).find_map(|support| {
                    let tails = others().map(|other| self.find_tail(density, support, other));
                    Some((support, tails.collect::<Option<Vec<Tail>>>()?))
                })?;
                // The density of a model with a cured fraction has mass below 1, and no mean.
                let mut means = self.model.propose_means(self.candidate, Some((&flag.symbol, value)));
                if !flag.is_declared || !self.has_unit_mass(density, support, &means) {
                    means.clear();
                }
                let mut analysis = self.describe(density, support, &means, Some(1.0));
                let observation = &mut analysis.observations[0];
                observation.is_exact = match flag.values.iter().all(|value| value.is_zero() || value.is_one())
                {
                    true if value.is_one() => flag.symbol.clone(),
                    _ => flag.symbol.apply_binary(Func::Equal, value),
                };
                observation.tail = tails.first().copied().filter(|_| tails.len() == 1);
                Some(analysis)
            })
        })
    }

    /// The tail of `density` whose probability `censored` is.
    fn find_tail(
        &self,
        density: &CompiledDensity,
        support: &Support,
        censored: &CompiledDensity,
    ) -> Option<Tail> {
        let is_integer = support.measure == BaseMeasure::Integer;
        // A censored count may include the recorded value or not.
        let shifts: &[f64] = if is_integer { &[0.0, 1.0] } else { &[0.0] };
        let is_tail = |tail: Tail, shift: f64| {
            is_confirmed(self.generic_pairs.iter().map(|[point, _]| {
                let (density, censored) = (density.bind(point, &[]), censored.bind(point, &[]));
                let start = Some(density.evaluate_bounds(support)[0])
                    .filter(|lower| lower.is_finite())
                    .unwrap_or(0.0);
                let distances = if is_integer { [1.0, 2.0, 5.0] } else { [0.1, 0.7, 4.0] };
                distances.into_iter().try_fold(true, |has_matched, distance| {
                    if !has_matched {
                        return Some(false);
                    }
                    let Moments { mass, mass_error, .. } =
                        density.compute_moments(support, start + distance - shift);
                    let expected = if tail == Tail::Lower { mass } else { 1.0 - mass };
                    let actual = censored.evaluate_log(&[start + distance], false)[0].exp();
                    (mass_error <= MAX_RELATIVE_ERROR)
                        .then(|| (actual - expected).abs() <= GENERIC_TOLERANCE + 10.0 * mass_error)
                })
            }))
        };
        [Tail::Upper, Tail::Lower].into_iter().find(|&tail| shifts.iter().any(|&shift| is_tail(tail, shift)))
    }

    /// Whether y²·f(y) does not decrease far in a tail, in some row in which `mean` is finite.
    pub fn has_divergent_mean(&self, mean: &Expr) -> bool {
        let Some(density) = self.compile_density(None) else { return false };
        let (near, far) = (1e50f64, 1e100f64);
        self.row_points.iter().filter(|point| point.evaluate(mean).is_finite()).any(|point| {
            let logs = density.bind(point, &[]).evaluate_log(&[near, far, -near, -far], true);
            logs.chunks(2)
                .any(|tail| tail[1].is_finite() && tail[1] - tail[0] + 2.0 * (far / near).ln() > -1e-9)
        })
    }
}

/// `None` if the mass is 0, which a point outside the model's domain gives, or has not converged.
/// A divergent mass is infinite.
fn compute_reliable_moments(
    density: &CompiledDensity,
    point: &CheckPoint,
    support: &Support,
    hints: &[Expr],
) -> Option<Moments> {
    let moments = density.bind(point, hints).compute_moments(support, f64::INFINITY);
    match moments.mass.is_normal() && moments.mass_error <= MAX_RELATIVE_ERROR * moments.mass {
        true => Some(moments),
        false => (moments.mass > MIN_DIVERGENT_MASS)
            .then_some(Moments { mass: f64::INFINITY, ..Moments::default() }),
    }
}

/// Whether enough `outcomes` confirm and none refutes. Stops as soon as that is excluded.
pub(super) fn is_confirmed(outcomes: impl ExactSizeIterator<Item = Option<bool>>) -> bool {
    let Some(mut spare_count) = outcomes.len().checked_sub(MIN_CONFIRMATION_COUNT) else { return false };
    for outcome in outcomes {
        match outcome {
            Some(true) => {}
            None if spare_count > 0 => spare_count -= 1,
            _ => return false,
        }
    }
    true
}
