//! What is known about an objective without evaluating it.

use std::ops::Range;

/// Structural facts, shared by an objective and its subsamples.
#[derive(Clone, Debug, Default)]
pub struct ObjectiveProperties {
    /// The reported name of each parameter.
    pub names: Vec<String>,
    pub bound_types: Vec<BoundType>,
    /// The declared scalars, vectors and matrices.
    pub blocks: Vec<ParameterBlock>,
    /// The number of parameters outside the Hessian's diagonal block.
    pub dense_count: usize,
    /// Whether every local maximum is proved to be global.
    pub is_unimodal: bool,
    /// Whether the sum over rows is quadratic, so that one pass determines it everywhere.
    pub is_least_squares: bool,
    pub has_kinks: bool,
    pub has_constraints: bool,
    /// Whether each row of the data has a kink or a constraint.
    pub has_nonsmooth_rows: bool,
    /// Parameters in which the objective is quadratic when the others are held.
    pub linear_indices: Vec<usize>,
    /// Scalars that can change without a pass over the rows, such as the scale of Normal errors.
    pub outer_indices: Vec<usize>,
    /// Coefficients of a column of ones.
    pub intercept_indices: Vec<usize>,
    /// Parameters in which the objective is periodic, each with its period.
    pub periods: Vec<(usize, f64)>,
}

/// One declared parameter.
#[derive(Clone, Debug)]
pub struct ParameterBlock {
    pub name: String,
    pub indices: Range<usize>,
}

/// Which bounds a parameter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundType {
    Unbounded,
    Lower,
    Upper,
    Interval,
}

/// One bound of a parameter at a point. It is infinite where there is no bound.
#[derive(Clone, Debug)]
pub struct BoundValue {
    pub value: f64,
    /// The derivatives with respect to earlier parameters.
    pub gradient: Vec<(usize, f64)>,
}

impl BoundValue {
    pub const UNBOUNDED: [BoundValue; 2] =
        [BoundValue::from_constant(f64::NEG_INFINITY), BoundValue::from_constant(f64::INFINITY)];

    pub const fn from_constant(value: f64) -> BoundValue {
        BoundValue { value, gradient: Vec::new() }
    }
}

/// The rows and the precision of one evaluation.
#[derive(Clone, Copy, Debug)]
pub struct PassSize {
    /// The number of rows in the data.
    pub total_row_count: usize,
    /// The number of those rows that this objective uses.
    pub row_count: usize,
    /// The number of rows that an evaluation visits, which is small where sufficient statistics serve.
    pub visited_row_count: usize,
    pub precision: Precision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// The Hessian's products are in `f32`, and everything else in `f64`.
    SingleHessian,
    #[default]
    Double,
    Extended,
}

impl PassSize {
    /// The number of rows of the data that each row of this objective represents.
    pub fn get_row_weight(&self) -> f64 {
        self.total_row_count as f64 / self.row_count as f64
    }

    pub fn is_subsample(&self) -> bool {
        self.row_count < self.total_row_count
    }
}
