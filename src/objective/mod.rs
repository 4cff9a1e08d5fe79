//! The interface between a function to be maximized and the optimizer.
//!
//! [`Objective`] has three required methods. Each optional method offers a capability, such as
//! subsampling or extended precision, that the optimizer uses where it is present.

mod basis;
mod expansion;
mod nonsmooth;
mod properties;
mod start_hints;
mod symmetric_matrix;

use std::rc::Rc;

pub use basis::{Basis, Shear};
pub use expansion::{DerivativeOrder, Expansion, SparseGradient, dot_product};
pub use nonsmooth::{ConstraintText, NonsmoothTerms};
pub use properties::{BoundType, BoundValue, ObjectiveProperties, ParameterBlock, PassSize, Precision};
pub use start_hints::{
    ChangePoint, Frequency, Location, LocationKind, Magnitude, RowTerms, StartHints, VectorLevel,
};
pub use symmetric_matrix::{SchurFactorization, SymmetricMatrix};

pub type SharedObjective<'a> = Rc<dyn Objective<'a> + 'a>;

/// A function of a flat parameter vector. Points and derivatives are in the objective's [`Basis`].
pub trait Objective<'a>: StartHints {
    fn get_properties(&self) -> &ObjectiveProperties;

    fn get_pass_size(&self) -> PassSize;

    /// The value and derivatives at `point`, whether or not it is feasible. They are NaN or infinite
    /// where the function is undefined; an error means that the evaluation itself failed.
    fn compute_derivatives(
        &self,
        point: &[f64],
        order: DerivativeOrder,
    ) -> Result<Expansion, EvaluationError>;

    fn get_basis(&self) -> &Basis {
        Basis::get_identity()
    }

    /// The lower and upper bound of the parameter at `index`, given the parameters before it in `point`.
    fn compute_bounds(&self, _index: usize, _point: &[f64]) -> [BoundValue; 2] {
        BoundValue::UNBOUNDED
    }

    /// 0 where every constraint holds, and otherwise increasing with the distance from feasibility.
    fn compute_violation(&self, _point: &[f64]) -> f64 {
        0.0
    }

    /// The kinks and constraints.
    fn create_nonsmooth_terms(&self) -> Vec<Box<dyn NonsmoothTerms + '_>> {
        vec![]
    }

    /// The gradients of single rows, if the objective is a sum over independent rows.
    fn create_row_scores(&self) -> Option<Box<dyn RowScores + '_>> {
        None
    }

    /// An estimate of this objective from some of its rows, each weighted to represent the others.
    fn create_subsample(&self, _subsample: Subsample) -> Option<SharedObjective<'a>> {
        None
    }

    /// This objective with the Hessian's products in `f32`, if that is faster.
    fn with_single_precision_hessian(&self) -> Option<SharedObjective<'a>> {
        None
    }

    /// This objective evaluated with about twice the digits, and with the results rounded to `f64`.
    fn with_extended_precision(&self) -> Option<SharedObjective<'a>> {
        None
    }

    /// This objective in a better conditioned basis, if it needs one. Only a parameter for which
    /// `is_free` holds differs from its coordinate.
    fn with_conditioned_basis(&self, _is_free: &[bool]) -> Option<SharedObjective<'a>> {
        None
    }

    /// The directions among the parameters for which `is_free` holds that leave every row's linear
    /// predictors, and so the objective, unchanged.
    fn find_rank_deficiency(&self, _is_free: &[bool]) -> Option<RankDeficiency> {
        None
    }

    /// The difference between double and extended precision at `point`, estimated from about
    /// `row_count` evenly spaced rows and the extreme rows.
    fn measure_rounding(&self, _point: &[f64], _row_count: usize) -> Option<RoundingError> {
        None
    }

    /// For each coefficient of a linear predictor, the largest absolute value in its column; 0 for
    /// any other parameter.
    fn get_column_scales(&self) -> Rc<[f64]> {
        vec![0.0; self.get_properties().names.len()].into()
    }

    /// A bound, over all rows, on the change in any linear predictor when `step` is added to a point.
    fn bound_predictor_change(&self, _step: &[f64]) -> PredictorChange {
        PredictorChange::default()
    }

    /// The source location, such as `line 12`, of the first row whose term is not finite at `point`.
    fn locate_undefined_row(&self, _point: &[f64]) -> Option<String> {
        None
    }
}

/// The log-likelihood's gradient row by row.
pub trait RowScores {
    /// The sum of the outer products of the rows' scores or, with clusters, of the clusters' scores.
    /// With a prior, the scores are first centered on their mean.
    fn sum_outer_products(&self, point: &[f64]) -> SymmetricMatrix;

    /// Calls `visit` with each of `rows` and its weighted score at `point`, in the objective's basis.
    fn visit_scores(&self, point: &[f64], rows: &[usize], visit: &mut dyn FnMut(usize, &SparseGradient));

    /// Calls `update` with `point` and the gradient of each of `rows` in turn, including that row's
    /// fraction of the log prior. `update` may change the point before the next row.
    fn visit_rows(
        &self,
        rows: &[usize],
        point: &mut [f64],
        update: &mut dyn FnMut(&mut [f64], &SparseGradient),
    );

    /// The sum of the rows' weights.
    fn get_total_weight(&self) -> f64;
}

/// Which rows a subsample takes.
#[derive(Clone, Copy, Debug)]
pub enum Subsample {
    /// One block of adjacent rows in every `stride`, read without copying.
    Blocks { stride: usize },
    /// One row from each of `row_count` equal strata, which represents sorted data fairly.
    Stratified { row_count: usize },
}

/// The null space of the design.
#[derive(Clone, Debug)]
pub struct RankDeficiency {
    /// Parameters that can be held at 0 without changing the range of the linear predictors.
    pub aliased_indices: Vec<usize>,
    /// Null vectors in the declared parameters, as their nonzero entries.
    pub null_vectors: Vec<Vec<(usize, f64)>>,
}

/// Double-precision results minus extended-precision results.
#[derive(Clone, Debug)]
pub struct RoundingError {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian_diagonal: Vec<f64>,
}

/// Bounds on the absolute change in a linear predictor.
#[derive(Clone, Copy, Debug, Default)]
pub struct PredictorChange {
    /// The largest change that an intercept, an indicator or a level causes. Whole groups of rows attain it.
    pub max_level_term: f64,
    /// The largest change that one other column causes, in its most extreme row.
    pub max_column_term: f64,
    /// The sum over columns. No row exceeds it.
    pub total: f64,
}

impl PredictorChange {
    pub fn get_max_term(&self) -> f64 {
        self.max_level_term.max(self.max_column_term)
    }
}

/// An evaluation that could not be carried out.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EvaluationError {
    #[error("the fit was cancelled")]
    Cancelled,
}
