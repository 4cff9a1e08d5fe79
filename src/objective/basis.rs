//! The linear map from an objective's point to the declared parameters.

use std::borrow::Cow;

use super::{Expansion, SymmetricMatrix};

/// A unit triangular change of basis.
#[derive(Clone, Debug, Default)]
pub struct Basis {
    /// Ordered by `source`. A `target` is never the `source` of a later shear.
    pub shears: Vec<Shear>,
}

/// Parameter `target` gains `coefficient` times coordinate `source`.
#[derive(Clone, Copy, Debug)]
pub struct Shear {
    pub target: usize,
    pub source: usize,
    pub coefficient: f64,
}

impl Basis {
    pub fn get_identity() -> &'static Basis {
        static IDENTITY: Basis = Basis { shears: Vec::new() };
        &IDENTITY
    }

    pub fn to_declared<'p>(&self, point: &'p [f64]) -> Cow<'p, [f64]> {
        let mut theta = Cow::Borrowed(point);
        for &Shear { target, source, coefficient } in &self.shears {
            theta.to_mut()[target] = coefficient.mul_add(point[source], theta[target]);
        }
        theta
    }

    pub fn to_point(&self, theta: &[f64]) -> Vec<f64> {
        let mut point = theta.to_vec();
        for &Shear { target, source, coefficient } in self.shears.iter().rev() {
            point[target] -= coefficient * point[source];
        }
        point
    }

    /// Converts derivatives in the declared parameters to derivatives in the point.
    pub fn pull_back(&self, expansion: &mut Expansion) {
        for &Shear { target, source, coefficient } in self.shears.iter().rev() {
            if !expansion.gradient.is_empty() {
                expansion.gradient[source] += coefficient * expansion.gradient[target];
            }
            if expansion.hessian.get_dimension() > 0 {
                expansion.hessian.apply_shear(target, source, coefficient);
            }
        }
    }

    /// As `pull_back`, for a sparse gradient.
    pub fn pull_back_sparse(&self, gradient: &mut Vec<(usize, f64)>) {
        for &Shear { target, source, coefficient } in self.shears.iter().rev() {
            let at_target = gradient.iter().filter(|&&(index, _)| index == target);
            let increment: f64 = at_target.map(|(_, derivative)| coefficient * derivative).sum();
            match gradient.iter_mut().find(|(index, _)| *index == source) {
                Some((_, derivative)) => *derivative += increment,
                None if increment != 0.0 => gradient.push((source, increment)),
                None => {}
            }
        }
    }

    /// Converts the covariance of the point to that of the declared parameters.
    pub fn push_forward(&self, covariance: &mut SymmetricMatrix) {
        for &Shear { target, source, coefficient } in &self.shears {
            covariance.apply_shear(source, target, coefficient);
        }
    }
}
