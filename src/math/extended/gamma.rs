//! The gamma function and the functions derived from it.

use std::sync::LazyLock;

use super::jet::Jet;
use super::number::Extended;

/// From this argument on, the asymptotic series below have a truncation error under 10⁻³³.
pub(super) const MIN_ASYMPTOTIC_ARGUMENT: f64 = 30.0;

/// Factorials up to this, the range of `f64`, are computed as products. It also limits `polygamma`'s order.
const MAX_FACTORIAL_ARGUMENT: f64 = 170.0;

/// Binomial coefficients with at most this many factors are computed as products.
const MAX_FACTOR_COUNT: f64 = 60.0;

/// The Bernoulli numbers B₂, B₄, …, B₃₀.
static BERNOULLI: LazyLock<[Extended; 15]> = LazyLock::new(|| {
    let numerators: [i64; 15] = [
        1,
        -1,
        1,
        -1,
        5,
        -691,
        7,
        -3617,
        43867,
        -174611,
        854513,
        -236364091,
        8553103,
        -23749461029,
        8615841276005,
    ];
    let denominators = [6, 30, 42, 30, 66, 2730, 6, 510, 798, 330, 138, 2730, 6, 870, 14322];
    std::array::from_fn(|k| Extended::from(numerators[k] as f64) / f64::from(denominators[k]))
});

/// B₂ₖ/(2k(2k − 1)), the coefficients of Stirling's series.
static STIRLING: LazyLock<[Extended; 15]> =
    LazyLock::new(|| std::array::from_fn(|k| BERNOULLI[k] / ((2 * k + 2) * (2 * k + 1)) as f64));

/// The integers 0, 1, … that must be added to `x` in turn until it reaches `threshold`.
fn list_shifts(x: Extended, threshold: f64) -> impl ExactSizeIterator<Item = f64> {
    (0..(threshold - x.to_f64()).ceil() as u32).map(f64::from)
}

/// log Γ(x) − ((x − ½) log x − x + ½ log 2π), for x ≥ `MIN_ASYMPTOTIC_ARGUMENT`.
pub(super) fn compute_stirling_remainder<const N: usize>(x: Jet<N>) -> Jet<N> {
    evaluate_stirling_series(x.recip())
}

/// [`compute_stirling_remainder`] as a function of `inverse` = 1/x.
pub(super) fn evaluate_stirling_series<const N: usize>(inverse: Jet<N>) -> Jet<N> {
    (inverse * inverse).evaluate_polynomial(&*STIRLING) * inverse
}

/// log Γ(x + `increment`) − log Γ(x) for finite positive arguments, accurate relative to the increment.
pub(super) fn compute_lgamma_difference<const N: usize>(x: Jet<N>, increment: Jet<N>) -> Jet<N> {
    if increment.value < 0.0 {
        return -compute_lgamma_difference(x + increment, -increment);
    }
    // `product` is ∏(x + i), and `excess` is ∏(x + increment + i) − `product`.
    let (mut product, mut excess) = (Jet::from_constant(1.0), Jet::from_constant(0.0));
    let shifts = list_shifts(x.value, MIN_ASYMPTOTIC_ARGUMENT);
    let start = x + shifts.len() as f64;
    for factor in shifts.map(|shift| x + shift) {
        (product, excess) = (product * factor, excess * (factor + increment) + product * increment);
    }
    let end = start + increment;
    let (u, v) = (start.recip(), end.recip());
    let (mut polynomial, mut divided_difference) = (Jet::from_constant(0.0), Jet::from_constant(0.0));
    let (u_square, v_square) = (u * u, v * v);
    for &coefficient in STIRLING.iter().rev() {
        divided_difference = divided_difference * u_square + polynomial;
        polynomial = polynomial * v_square + coefficient;
    }
    let remainder_slope = (polynomial + u * (u + v) * divided_difference) * u * v;
    (start - 0.5) * (increment * u).ln_1p() + increment * (end.ln() - remainder_slope - 1.0)
        - (excess / product).ln_1p()
}

/// log |Γ(x)|.
pub(super) fn lgamma(x: Extended) -> Extended {
    if x.is_infinite() || (x <= 0.0 && x.is_integer()) {
        return Extended::INFINITY;
    } else if x < 0.0 {
        return (Extended::PI / x.sin_cos_pi().0.abs()).ln() - lgamma(1.0 - x);
    } else if x == 1.0 || x == 2.0 {
        return Extended::ZERO;
    } else if x > 0.5 && x < 3.0 {
        let root = Jet::<0>::from_constant(if x < 1.5 { 1.0 } else { 2.0 });
        return compute_lgamma_difference(root, -root + x).value;
    }
    let shifts = list_shifts(x, MIN_ASYMPTOTIC_ARGUMENT);
    let shifted = x + shifts.len() as f64;
    let product = shifts.fold(Extended::ONE, |product, shift| product * (x + shift));
    let remainder = compute_stirling_remainder(Jet::<0>::from_constant(shifted)).value;
    (shifted - 0.5) * shifted.ln() - shifted + Extended::HALF_LN_TAU + remainder - product.ln()
}

impl<const N: usize> Jet<N> {
    pub(super) fn lgamma(self) -> Self {
        self.apply_chain_rule(lgamma(self.value), |order| polygamma(f64::from(order - 1).into(), self.value))
    }

    /// log Γ(1 + x), without rounding 1 + x.
    pub(super) fn lgamma_1p(self) -> Self {
        match self.value.abs() < 0.5 {
            true => compute_lgamma_difference(Jet::from_constant(1.0), self),
            false => (self + 1.0).lgamma(),
        }
    }
}

fn get_gamma_sign(x: Extended) -> f64 {
    if x < 0.0 && x.floor().is_odd_integer() { -1.0 } else { 1.0 }
}

pub(super) fn gamma(x: Extended) -> Extended {
    if x.is_zero() {
        1.0 / x
    } else if x < 0.0 && x.floor() == x {
        Extended::NAN
    } else if x.is_integer() && x <= MAX_FACTORIAL_ARGUMENT + 1.0 {
        (2..x.to_f64() as u32).fold(Extended::ONE, |product, factor| product * f64::from(factor))
    } else {
        lgamma(x).exp() * get_gamma_sign(x)
    }
}

/// The Hurwitz zeta function ∑ (x + k)^−(order + 1) for x ≥ 0, by the Euler–Maclaurin formula.
/// For `order` 0 it is the regularised sum, −ψ(x).
fn compute_hurwitz_zeta(order: i32, x: Extended) -> Extended {
    let n = f64::from(order);
    let shifts = list_shifts(x, MIN_ASYMPTOTIC_ARGUMENT + 3.0 * n);
    let shifted = x + shifts.len() as f64;
    let inverse_square = shifted.powi(-2);
    let mut series = 0.5 / shifted + if order == 0 { -shifted.ln() } else { Extended::ONE / n };
    let mut factor = inverse_square * (0.5 * (n + 1.0));
    for (k, &bernoulli) in (1..).map(|k| f64::from(2 * k)).zip(&*BERNOULLI) {
        series += bernoulli * factor;
        factor *= inverse_square * ((n + k) * (n + k + 1.0)) / ((k + 1.0) * (k + 2.0));
    }
    series * shifted.powi(-order) + shifts.map(|shift| (x + shift).powi(-order - 1)).sum::<Extended>()
}

/// The derivative of ψ of an integer `order`. At a pole it is the limit from the right, except that
/// ψ itself is NaN at the negative poles.
pub(super) fn polygamma(order: Extended, x: Extended) -> Extended {
    let is_valid_order = order.is_integer() && (0.0..=MAX_FACTORIAL_ARGUMENT).contains(&order.to_f64());
    if !is_valid_order || (order.is_zero() && x < 0.0 && x.is_integer()) {
        return Extended::NAN;
    }
    let sign = if order.is_odd_integer() { 1.0 } else { -1.0 };
    let zeta = |x| compute_hurwitz_zeta(order.to_f64() as i32, x);
    let sum = match x < 0.0 {
        // The terms left of 0 are a difference of two zeta functions.
        true => zeta(x - x.floor()) + zeta(x.floor() + 1.0 - x) * sign - zeta(1.0 - x) * sign,
        false => zeta(x.abs()),
    };
    gamma(order + 1.0) * sum * sign
}

/// log B(a, b) for finite positive `a` and `b`.
pub(super) fn compute_log_beta<const N: usize>(a: Jet<N>, b: Jet<N>) -> Jet<N> {
    let (smaller, larger) = if a.value < b.value { (a, b) } else { (b, a) };
    smaller.lgamma() - compute_lgamma_difference(larger, smaller)
}

pub(super) fn lbeta(a: Extended, b: Extended) -> Extended {
    if a.min(b).is_zero() {
        Extended::INFINITY
    } else if a.min(b) < 0.0 {
        lgamma(a) + lgamma(b) - lgamma(a + b)
    } else if a.max(b).is_infinite() {
        -Extended::INFINITY
    } else {
        compute_log_beta(Jet::<0>::from_constant(a), Jet::from_constant(b)).value
    }
}

/// The binomial coefficient, for any real arguments.
pub(super) fn choose(n: Extended, k: Extended) -> Extended {
    let are_integers = n.is_integer() && k.is_integer();
    if (k.is_integer() && k < 0.0) || (are_integers && n >= 0.0 && k > n) {
        return Extended::ZERO;
    }
    let k = if are_integers && n >= 0.0 { k.min(n - k) } else { k };
    if k.is_integer() && k <= MAX_FACTOR_COUNT {
        let indices = (0..k.to_f64() as u32).map(f64::from);
        let product = indices.fold(Extended::ONE, |product, index| product * (n - index) / (index + 1.0));
        if are_integers { product.round() } else { product }
    } else if k.is_integer() && n < 0.0 {
        let sign = if k.is_odd_integer() { -1.0 } else { 1.0 };
        (-lbeta(-n, k) - k.ln()).exp() * sign
    } else if k > -1.0 && n - k > -1.0 && n > -1.0 {
        (-lbeta(n - k + 1.0, k + 1.0) - n.ln_1p()).exp()
    } else {
        let [total, selected, remaining] = [n, k, n - k].map(|x| x + 1.0);
        let sign = get_gamma_sign(total) * get_gamma_sign(selected) * get_gamma_sign(remaining);
        (lgamma(total) - lgamma(selected) - lgamma(remaining)).exp() * sign
    }
}
