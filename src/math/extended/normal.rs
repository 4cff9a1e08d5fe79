//! The error function and the standard Normal distribution, from the scaled tail and the Gaussian factor.

use std::sync::LazyLock;

use super::jet::{Jet, sum_series};
use super::number::Extended;

/// The step of the midpoint rule. Its discretisation error is exp(−2π²/step²), about 10⁻³⁴.
const STEP: f64 = 0.5;

/// Newton's method on the concave log Φ converges monotonically, to the last digit in this many steps.
const QUANTILE_ITERATION_COUNT: usize = 7;

/// t² and exp(−t²/2) at the nodes t = (k + ½)·`STEP`, up to where the weight is negligible.
static NODES: LazyLock<[(f64, Extended); 25]> = LazyLock::new(|| {
    std::array::from_fn(|k| {
        let node = (k as f64 + 0.5) * STEP;
        (node * node, compute_gaussian(node.into()))
    })
});

/// exp(−x²/2).
pub(super) fn compute_gaussian(x: Extended) -> Extended {
    (x * x * -0.5).exp()
}

/// Φ(−|x|) exp(x²/2), by the midpoint rule with a pole correction (Matta and Reichel, 1971).
pub(super) fn compute_scaled_tail(x: Extended) -> Extended {
    if x.is_infinite() {
        return Extended::ZERO;
    }
    let (magnitude, square, frequency) = (x.abs(), x * x, Extended::PI * (2.0 / STEP));
    let sum: Extended =
        NODES.iter().rev().map(|&(node_square, weight)| weight / (square + node_square)).sum();
    let quadrature = sum * magnitude * STEP / Extended::PI;
    match magnitude < frequency {
        true => quadrature + (square * 0.5).exp() / ((magnitude * frequency).exp() + 1.0),
        false => quadrature,
    }
}

/// The values that Φ, log Φ and the inverse Mills ratio share.
#[derive(Clone, Copy)]
pub(super) struct NormalFactors {
    pub x: Extended,
    pub scaled_tail: Extended,
    pub gaussian: Extended,
}

impl NormalFactors {
    pub fn new(x: Extended) -> Self {
        Self { x, scaled_tail: compute_scaled_tail(x), gaussian: compute_gaussian(x) }
    }

    pub fn compute_cdf(self) -> Extended {
        let tail = self.scaled_tail * self.gaussian;
        if self.x < 0.0 { tail } else { 1.0 - tail }
    }

    pub fn compute_log_cdf(self) -> Extended {
        match self.x < 0.0 {
            true => self.scaled_tail.ln() - self.x * self.x * 0.5,
            false => (-self.scaled_tail * self.gaussian).ln_1p(),
        }
    }

    pub fn compute_inverse_mills_ratio(self) -> Extended {
        let ratio = if self.x < 0.0 { 1.0 / self.scaled_tail } else { self.gaussian / self.compute_cdf() };
        ratio * Extended::FRAC_1_SQRT_TAU
    }
}

pub(super) fn erfc(x: Extended) -> Extended {
    let scaled_tail = compute_scaled_tail(x * Extended::from(2.0).sqrt());
    NormalFactors { x: -x, scaled_tail, gaussian: (-x * x).exp() }.compute_cdf() * 2.0
}

pub(super) fn erf(x: Extended) -> Extended {
    if x.abs() > 0.5 {
        return (1.0 - erfc(x.abs())) * x.signum();
    }
    let mut power = Extended::ONE;
    let series = sum_series::<0>(|n| {
        power *= -x * x / n;
        Jet::from_constant(power / (2.0 * n + 1.0))
    });
    (series.value + 1.0) * x * 2.0 / Extended::PI.sqrt()
}

/// The x with Φ(x) = `probability`.
pub(super) fn compute_quantile(probability: Extended) -> Extended {
    if probability > 0.5 {
        return -compute_quantile(1.0 - probability);
    } else if probability == 0.5 {
        return Extended::ZERO;
    }
    let log_probability = probability.ln();
    let mut x = -(log_probability * -2.0).sqrt();
    if !x.is_finite() {
        return x;
    }
    for _ in 0..QUANTILE_ITERATION_COUNT {
        let factors = NormalFactors::new(x);
        x -= (factors.compute_log_cdf() - log_probability) / factors.compute_inverse_mills_ratio();
    }
    // Near ½, only erf has the relative accuracy that a small x needs.
    if probability > 0.25 {
        let residual = erf(x * Extended::from(0.5).sqrt()) * 0.5 - (probability - 0.5);
        x -= residual / (compute_gaussian(x) * Extended::FRAC_1_SQRT_TAU);
    }
    x
}
