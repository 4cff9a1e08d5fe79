//! Numerical integration and summation of a density and its first moment.

use std::f64::consts::FRAC_PI_2;
use std::ops::Add;

/// Evaluates a density at a batch of points.
pub(super) type Density<'d> = &'d dyn Fn(&[f64]) -> Vec<f64>;

/// The step is halved this many times at most, to 2⁻⁹, which resolves a kink to about 10⁻⁶.
const MAX_LEVEL: i32 = 9;
/// At coarser steps, two levels can agree because both miss a narrow peak.
const MIN_LEVEL: i32 = 4;
/// Nodes reach e^±233 of an interval's end, where the square of a point does not yet overflow.
const MAX_ABSCISSA: f64 = 5.0;
const TOLERANCE: f64 = 1e-10;
/// The mass between an end and its nearest node is at most this multiple of density times distance,
/// for a singularity no stronger than distance^−0.95.
const END_MASS_FACTOR: f64 = 20.0;
/// Integers up to this magnitude are summed. Beyond it a mass function is smooth enough to integrate.
const MAX_SUMMED_INTEGER: f64 = 2048.0;

/// Integrals of f, y·f and |y|·f, with estimates of their errors.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub mass: f64,
    pub first: f64,
    pub absolute: f64,
    pub mass_error: f64,
    pub first_error: f64,
}

impl Add for Moments {
    type Output = Moments;

    fn add(self, other: Moments) -> Moments {
        Moments {
            mass: self.mass + other.mass,
            first: self.first + other.first,
            absolute: self.absolute + other.absolute,
            mass_error: self.mass_error + other.mass_error,
            first_error: self.first_error + other.first_error,
        }
    }
}

/// The sum over `(point, weight)` pairs.
pub(super) fn sum_weighted(density: Density, nodes: impl IntoIterator<Item = (f64, f64)>) -> Moments {
    let (points, weights): (Vec<f64>, Vec<f64>) = nodes.into_iter().unzip();
    let mut total = Moments::default();
    for ((point, weight), value) in points.iter().zip(weights).zip(density(&points)) {
        total.mass += weight * value;
        total.first += weight * value * point;
        total.absolute += weight * value * point.abs();
    }
    total
}

/// The sum over the integers in `[lower, upper]`.
pub(super) fn sum_integers(density: Density, [lower, upper]: [f64; 2], breakpoints: &[f64]) -> Moments {
    let (first, last) = (lower.ceil().max(-MAX_SUMMED_INTEGER), upper.floor().min(MAX_SUMMED_INTEGER));
    let mut total = sum_weighted(density, (first as i64..=last as i64).map(|point| (point as f64, 1.0)));
    for (sign, near, far) in [(1.0, lower, upper), (-1.0, upper, lower)] {
        let start = sign * (MAX_SUMMED_INTEGER + 1.0).max((sign * near).ceil());
        // Beyond its last integer, a mass function such as a binomial coefficient is not 0 between integers.
        let probes =
            breakpoints.iter().map(|point| point.round()).filter(|point| sign * point > sign * start);
        let has_mass = || sum_weighted(density, probes.chain([start]).map(|point| (point, 1.0))).mass > 0.0;
        if sign * far > MAX_SUMMED_INTEGER && has_mass() {
            // The midpoint form of the Euler–Maclaurin formula, with its first correction.
            let (edge, end) = (start - sign / 2.0, far + sign / 2.0);
            let correction = sum_weighted(density, [(start, 1.0 / 24.0), (start - sign, -1.0 / 24.0)]);
            total = total + correction + integrate(density, [edge.min(end), edge.max(end)], breakpoints);
        }
    }
    total
}

/// The integral over `[lower, upper]`. Nodes cluster at the sorted `breakpoints`, which must include
/// 0 and every jump and narrow peak.
pub(super) fn integrate(density: Density, [lower, upper]: [f64; 2], breakpoints: &[f64]) -> Moments {
    let interior = breakpoints.iter().copied().filter(|&point| lower < point && point < upper);
    let ends: Vec<f64> = [lower].into_iter().chain(interior).chain([upper]).collect();
    let pieces = ends.windows(2).filter(|piece| piece[0] < piece[1]);
    pieces.map(|piece| integrate_piece(density, piece[0], piece[1])).fold(Moments::default(), Add::add)
}

/// Double-exponential quadrature (Takahasi and Mori). At most one end is infinite.
fn integrate_piece(density: Density, lower: f64, upper: f64) -> Moments {
    let is_finite = (upper - lower).is_finite();
    // The point, its weight for a unit step, and its distance from the nearest finite end.
    let create_node = |abscissa: f64| {
        let (exponent, slope) = (2.0 * FRAC_PI_2 * abscissa.sinh(), 2.0 * FRAC_PI_2 * abscissa.cosh());
        let (point, weight, distance) = if is_finite {
            let fraction = 1.0 / (1.0 + exponent.abs().exp());
            let distance = (upper - lower) * fraction;
            let point = if abscissa < 0.0 { lower + distance } else { upper - distance };
            (point, slope * distance * (1.0 - fraction), distance)
        } else {
            let distance = exponent.exp();
            (if lower.is_finite() { lower + distance } else { upper - distance }, slope * distance, distance)
        };
        (lower < point && point < upper).then_some((point, weight, distance))
    };
    let (mut sum, mut result) = (Moments::default(), Moments::default());
    for level in MIN_LEVEL - 1..=MAX_LEVEL {
        let step = 0.5f64.powi(level);
        let count = (MAX_ABSCISSA / step) as i32;
        let indices = (-count..=count).filter(|index| level < MIN_LEVEL || index % 2 != 0);
        let nodes = indices.filter_map(|index| create_node(f64::from(index) * step));
        sum = sum + sum_weighted(density, nodes.map(|(point, weight, _)| (point, weight)));
        let (mass, first) = (sum.mass * step, sum.first * step);
        result = Moments {
            mass,
            first,
            absolute: sum.absolute * step,
            mass_error: (mass - result.mass).abs(),
            first_error: (first - result.first).abs(),
        };
        let has_converged = result.mass_error <= TOLERANCE * mass + f64::EPSILON.powi(2)
            && result.first_error <= TOLERANCE * result.absolute + f64::EPSILON.powi(2);
        if !mass.is_finite() || (level >= MIN_LEVEL && has_converged) {
            break;
        }
    }
    let find_outermost = |sign: f64| {
        (0..=(8.0 * MAX_ABSCISSA) as i32).rev().find_map(|index| create_node(sign * f64::from(index) / 8.0))
    };
    let outermost = [-1.0, 1.0].into_iter().filter_map(find_outermost);
    let omitted =
        sum_weighted(density, outermost.map(|(point, _, distance)| (point, END_MASS_FACTOR * distance)));
    result + Moments { mass_error: omitted.mass, first_error: omitted.absolute, ..Moments::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REAL_LINE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

    fn vectorize(function: impl Fn(f64) -> f64) -> impl Fn(&[f64]) -> Vec<f64> {
        move |points| points.iter().map(|&point| function(point)).collect()
    }

    #[test]
    fn integrates_narrow_peak_at_breakpoint() {
        let density = vectorize(|y| (-(y - 5000.0f64).abs() / 1e-3).exp() / 2e-3);
        let moments = integrate(&density, REAL_LINE, &[0.0, 5000.0]);
        assert!((moments.mass - 1.0).abs() < 1e-8 && (moments.first / 5000.0 - 1.0).abs() < 1e-8);
    }

    #[test]
    fn reports_divergent_first_moment() {
        let density = vectorize(|y| 1.0 / (std::f64::consts::PI * (1.0 + y * y)));
        let moments = integrate(&density, REAL_LINE, &[0.0]);
        assert!((moments.mass - 1.0).abs() < 1e-9 && moments.first_error > 0.01 * moments.absolute);
    }

    #[test]
    fn sums_mass_function_across_the_summation_limit() {
        let density = vectorize(|y| (y * 2050f64.ln() - 2050.0 - libm::lgamma(y + 1.0)).exp());
        let moments = sum_integers(&density, [0.0, f64::INFINITY], &[0.0, 2050.0]);
        assert!((moments.mass - 1.0).abs() < 1e-8 && (moments.first - 2050.0).abs() < 1e-4);
    }
}
