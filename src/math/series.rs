//! Series, continued fractions and quadrature, on numbers or on jets.

use super::jet::Real;

/// A series that has not converged after this many terms gives NaN. Each caller changes method
/// before it needs more than a few hundred.
const MAX_TERM_COUNT: u32 = 5_000;

/// The positive nodes of the 16-point Gauss–Legendre rule on [−1, 1], with their weights.
const GAUSS_LEGENDRE: [(f64, f64); 8] = [
    (0.09501250983763744, 0.1894506104550685),
    (0.2816035507792589, 0.18260341504492358),
    (0.45801677765722737, 0.16915651939500254),
    (0.6178762444026438, 0.14959598881657674),
    (0.755404408355003, 0.12462897125553388),
    (0.8656312023878318, 0.09515851168249279),
    (0.9445750230732326, 0.062253523938647894),
    (0.9894009349916499, 0.027152459411754096),
];

/// The sum of `compute_term(n)` from n = 1. The terms must not become negligible and then increase.
pub fn sum_series<R: Real>(mut compute_term: impl FnMut(f64) -> R) -> R {
    let mut sum = R::from(0.0);
    for n in 1..MAX_TERM_COUNT {
        let term = compute_term(n.into());
        sum = sum + term;
        if term.is_negligible_in(sum) {
            return sum;
        }
    }
    sum * f64::NAN
}

/// b₀ + a₁/(b₁ + a₂/(b₂ + …)), where `compute_coefficients(n)` is (aₙ, bₙ). Steed's method turns it
/// into a series whose terms are products, so that their derivatives also converge to 0.
pub fn evaluate_continued_fraction<R: Real>(first: R, compute_coefficients: impl Fn(f64) -> (R, R)) -> R {
    let (mut ratio, mut term) = (R::from(0.0), R::from(0.0));
    let rest = sum_series(|n| {
        let (numerator, denominator) = compute_coefficients(n);
        let carry = numerator * ratio;
        ratio = R::from(1.0) / (denominator + carry);
        term = if n == 1.0 { numerator * ratio } else { -term * carry * ratio };
        term
    });
    first + rest
}

/// The integral of `integrand` over the interval between 0 and `limit`, which may have either sign.
/// The relative error is below 1e-16 for a Normal density over four standard deviations.
pub fn integrate_from_zero<R: Real>(limit: f64, integrand: impl Fn(f64) -> R) -> R {
    let midpoint = limit / 2.0;
    let sum = GAUSS_LEGENDRE.iter().fold(R::from(0.0), |sum, &(node, weight)| {
        sum + (integrand(midpoint * (1.0 - node)) + integrand(midpoint * (1.0 + node))) * weight
    });
    sum * midpoint.abs()
}
