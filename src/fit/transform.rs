//! The map from unconstrained coordinates to bounded parameters.
//!
//! A parameter with one bound moves as the log of its distance from it, and one with two bounds as
//! the logit of its position between them. A bound that names an earlier parameter moves with it.

use crate::math::Func;
use crate::objective::{BoundType, SymmetricMatrix};

/// The distance from a bound, relative to the parameter's size, that replaces a distance of 0.
const INTERIOR_OFFSET: f64 = 1e-10;

/// The parameters at some coordinates, with the derivatives of the map.
#[derive(Clone, Default)]
pub(crate) struct TransformedPoint {
    pub point: Vec<f64>,
    /// The derivative of each parameter in its own coordinate, or 0 if that is held.
    pub jacobian_diagonal: Vec<f64>,
    /// The second derivative over the first.
    pub log_jacobian_derivatives: Vec<f64>,
    /// Whether the coordinates are the parameters themselves, even where those are bounded.
    pub is_identity: bool,
    /// The off-diagonal part of the Jacobian, in the order of the dependent parameters.
    pub(super) dependencies: Vec<Dependency>,
}

/// Parameter `dependent` moves with the earlier parameter `source`, through a bound or a tie.
#[derive(Clone, Copy)]
pub(super) struct Dependency {
    pub dependent: usize,
    pub source: usize,
    pub derivative: f64,
}

/// One parameter as a function of its coordinate.
pub(super) struct TransformedScalar {
    pub value: f64,
    pub derivative: f64,
    pub log_jacobian_derivative: f64,
    /// The derivatives with respect to the lower and the upper bound.
    pub bound_derivatives: [f64; 2],
}

impl TransformedScalar {
    pub fn from_constant(value: f64) -> TransformedScalar {
        TransformedScalar {
            value,
            derivative: 0.0,
            log_jacobian_derivative: 0.0,
            bound_derivatives: [0.0; 2],
        }
    }

    pub fn from_coordinate(
        bound_type: BoundType,
        [lower, upper]: [f64; 2],
        coordinate: f64,
    ) -> TransformedScalar {
        let (value, derivative, log_jacobian_derivative, bound_derivatives) = match bound_type {
            BoundType::Unbounded => (coordinate, 1.0, 0.0, [0.0, 0.0]),
            BoundType::Lower => (lower + coordinate.exp(), coordinate.exp(), 1.0, [1.0, 0.0]),
            BoundType::Upper => (upper - coordinate.exp(), -coordinate.exp(), 1.0, [0.0, 1.0]),
            BoundType::Interval => {
                let [fraction, complement] =
                    [coordinate, -coordinate].map(|logit| Func::Sigmoid.evaluate(&[logit]));
                let width = upper - lower;
                let value =
                    if coordinate < 0.0 { lower + width * fraction } else { upper - width * complement };
                (value, width * fraction * complement, complement - fraction, [complement, fraction])
            }
        };
        TransformedScalar { value, derivative, log_jacobian_derivative, bound_derivatives }
    }
}

/// The coordinate of `value`. It is NaN outside the bounds, and on a bound it is that of a value just inside.
pub(super) fn invert_transform(bound_type: BoundType, [lower, upper]: [f64; 2], value: f64) -> f64 {
    let compute_log = |distance: f64| match distance {
        0.0 => (INTERIOR_OFFSET * value.abs().max(1.0).min(upper - lower)).ln(),
        _ => distance.ln(),
    };
    match bound_type {
        BoundType::Unbounded => value,
        BoundType::Lower => compute_log(value - lower),
        BoundType::Upper => compute_log(upper - value),
        BoundType::Interval => compute_log(value - lower) - compute_log(upper - value),
    }
}

impl TransformedPoint {
    /// The parameters as their own coordinates.
    pub fn create_identity(point: Vec<f64>, is_held: &[bool]) -> TransformedPoint {
        TransformedPoint {
            point,
            jacobian_diagonal: is_held.iter().map(|&is_held| f64::from(!is_held)).collect(),
            log_jacobian_derivatives: vec![0.0; is_held.len()],
            is_identity: true,
            dependencies: vec![],
        }
    }

    /// Whether the coordinate at `index` moves its parameter.
    pub fn is_moving(&self, index: usize) -> bool {
        self.jacobian_diagonal[index] != 0.0
    }

    /// Converts a gradient in the parameters to one in the coordinates.
    pub fn pull_back_gradient(&self, gradient: &mut [f64]) {
        for &Dependency { dependent, source, derivative } in self.dependencies.iter().rev() {
            gradient[source] += derivative * gradient[dependent];
        }
        for (entry, &derivative) in gradient.iter_mut().zip(&self.jacobian_diagonal) {
            *entry = if derivative == 0.0 { 0.0 } else { *entry * derivative };
        }
    }

    /// Converts second derivatives in the parameters to the coordinates, omitting the term in the gradient.
    pub fn pull_back(&self, matrix: &mut SymmetricMatrix) {
        for &Dependency { dependent, source, derivative } in self.dependencies.iter().rev() {
            matrix.apply_shear(dependent, source, derivative);
        }
        self.scale_by_diagonal(matrix);
    }

    /// Converts a step in the coordinates to the first-order step in the parameters.
    pub fn push_forward_step(&self, step: &[f64]) -> Vec<f64> {
        let mut moved: Vec<f64> = step.iter().zip(&self.jacobian_diagonal).map(|(a, b)| a * b).collect();
        for &Dependency { dependent, source, derivative } in &self.dependencies {
            moved[dependent] += derivative * moved[source];
        }
        moved
    }

    /// Converts a covariance in the coordinates to one in the parameters.
    pub fn push_forward(&self, covariance: &mut SymmetricMatrix) {
        self.scale_by_diagonal(covariance);
        for &Dependency { dependent, source, derivative } in &self.dependencies {
            covariance.apply_shear(source, dependent, derivative);
        }
    }

    fn scale_by_diagonal(&self, matrix: &mut SymmetricMatrix) {
        for (index, &derivative) in self.jacobian_diagonal.iter().enumerate() {
            if derivative != 1.0 {
                matrix.scale_index(index, derivative);
            }
        }
    }
}
