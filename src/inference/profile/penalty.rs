//! An objective with a quadratic penalty that holds a derived quantity near a target.

use std::rc::Rc;

use crate::inference::delta_method::Uncertainty;
use crate::inference::derived::DerivedQuantity;
use crate::objective::{
    Basis, BoundValue, DerivativeOrder, EvaluationError, Expansion, NonsmoothTerms, Objective,
    ObjectiveProperties, PassSize, SharedObjective, StartHints, SymmetricMatrix,
};

/// The relative step of the central differences of the quantity's gradient. Their error only slows
/// Newton's method.
const DIFFERENCE_STEP: f64 = 1e-5;

/// `inner` − ((quantity − `target`)/`width`)²/2.
#[derive(Clone)]
pub(super) struct PenalizedObjective<'a> {
    inner: SharedObjective<'a>,
    properties: Rc<ObjectiveProperties>,
    quantity: Rc<DerivedQuantity<'a>>,
    /// Holds the basis of `inner`.
    basis: Rc<Uncertainty>,
    pub target: f64,
    pub width: f64,
}

impl<'a> PenalizedObjective<'a> {
    pub fn new(inner: SharedObjective<'a>, quantity: Rc<DerivedQuantity<'a>>) -> PenalizedObjective<'a> {
        let properties = ObjectiveProperties {
            is_unimodal: false,
            is_least_squares: false,
            linear_indices: vec![],
            outer_indices: vec![],
            periods: vec![],
            ..inner.get_properties().clone()
        };
        let basis = Rc::new(Uncertainty::from_basis(inner.get_basis()));
        PenalizedObjective {
            inner,
            properties: Rc::new(properties),
            quantity,
            basis,
            target: 0.0,
            width: 1.0,
        }
    }

    /// The quantity at the declared parameters `theta`.
    pub fn compute_quantity(&self, theta: &[f64]) -> f64 {
        self.quantity.evaluate_in_basis(&self.basis, theta, &self.get_basis().to_point(theta)).0
    }

    /// Adds `multiplier` times the quantity's Hessian.
    fn add_curvature(&self, theta: &[f64], multiplier: f64, hessian: &mut SymmetricMatrix) {
        let mut curvature = Expansion { hessian: hessian.create_zeros_like(), ..Expansion::default() };
        let mut indices: Vec<usize> =
            self.quantity.compute_gradient(theta).iter().map(|&(index, _)| index).collect();
        indices.sort_unstable();
        indices.dedup();
        for index in indices {
            let step = DIFFERENCE_STEP * if theta[index] == 0.0 { 1.0 } else { theta[index].abs() };
            for signed_step in [step, -step] {
                let mut shifted = theta.to_vec();
                shifted[index] += signed_step;
                for (other, slope) in self.quantity.compute_gradient(&shifted) {
                    curvature.hessian.add_pair(index, other, slope / (4.0 * signed_step));
                }
            }
        }
        self.get_basis().pull_back(&mut curvature);
        if curvature.hessian.is_finite() {
            hessian.add_scaled(multiplier, &curvature.hessian);
        }
    }
}

impl StartHints for PenalizedObjective<'_> {}

impl<'a> Objective<'a> for PenalizedObjective<'a> {
    fn get_properties(&self) -> &ObjectiveProperties {
        &self.properties
    }

    fn get_pass_size(&self) -> PassSize {
        self.inner.get_pass_size()
    }

    fn compute_derivatives(
        &self,
        point: &[f64],
        order: DerivativeOrder,
    ) -> Result<Expansion, EvaluationError> {
        let mut expansion = self.inner.compute_derivatives(point, order)?;
        let theta = self.get_basis().to_declared(point);
        let (value, gradient) = self.quantity.evaluate_in_basis(&self.basis, &theta, point);
        let residual = (value - self.target) / self.width;
        expansion.value -= residual * residual / 2.0;
        if order >= DerivativeOrder::Gradient {
            gradient
                .iter()
                .for_each(|&(index, slope)| expansion.gradient[index] -= residual * slope / self.width);
        }
        if order == DerivativeOrder::Hessian {
            let hessian = &mut expansion.hessian;
            if !hessian.stores_outer_product(&gradient) {
                *hessian = SymmetricMatrix::from_dense(hessian.to_dense());
            }
            hessian.add_outer_product(-self.width.powi(-2), &gradient);
            if !self.quantity.is_affine {
                self.add_curvature(&theta, -residual / self.width, hessian);
            }
        }
        Ok(expansion)
    }

    fn get_basis(&self) -> &Basis {
        self.inner.get_basis()
    }

    fn compute_bounds(&self, index: usize, point: &[f64]) -> [BoundValue; 2] {
        self.inner.compute_bounds(index, point)
    }

    fn compute_violation(&self, point: &[f64]) -> f64 {
        self.inner.compute_violation(point)
    }

    fn create_nonsmooth_terms(&self) -> Vec<Box<dyn NonsmoothTerms + '_>> {
        self.inner.create_nonsmooth_terms()
    }
}
