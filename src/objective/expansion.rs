//! A function's value and derivatives at a point.

use std::ops::Range;

use super::SymmetricMatrix;

/// The highest derivative to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DerivativeOrder {
    Value,
    Gradient,
    Hessian,
}

/// Parameter indices, which may repeat, each with a partial derivative.
pub type SparseGradient = [(usize, f64)];

/// A Taylor expansion. Derivatives above the requested order are empty.
#[derive(Clone, Default)]
pub struct Expansion {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian: SymmetricMatrix,
}

impl Expansion {
    /// The Hessian stores only the diagonal of the block `diagonal_range` × `diagonal_range`.
    pub fn create_zeros(
        dimension: usize,
        diagonal_range: &Range<usize>,
        order: DerivativeOrder,
    ) -> Expansion {
        Expansion {
            value: 0.0,
            gradient: if order >= DerivativeOrder::Gradient { vec![0.0; dimension] } else { vec![] },
            hessian: match order {
                DerivativeOrder::Hessian => SymmetricMatrix::create_zeros(dimension, diagonal_range.clone()),
                _ => SymmetricMatrix::default(),
            },
        }
    }

    /// The value and gradient at `target` of this second-order expansion about `center`.
    pub fn evaluate_series(&self, center: &[f64], target: &[f64]) -> (f64, Vec<f64>) {
        let step: Vec<f64> = target.iter().zip(center).map(|(target, center)| target - center).collect();
        let mut gradient = self.hessian.multiply_vector(&step);
        let mut value = self.value;
        for ((derivative, at_center), step) in gradient.iter_mut().zip(&self.gradient).zip(step) {
            value += step * (at_center + *derivative / 2.0);
            *derivative += at_center;
        }
        (value, gradient)
    }

    pub fn is_finite(&self) -> bool {
        self.value.is_finite()
            && self.gradient.iter().all(|entry| entry.is_finite())
            && self.hessian.is_finite()
    }
}

pub fn dot_product(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
