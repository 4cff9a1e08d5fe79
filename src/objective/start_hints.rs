//! What the structure of an objective suggests about the position of its maximum.

use std::ops::Range;

use super::Expansion;

/// Hints only propose starting values, so each method may return nothing.
pub trait StartHints {
    /// The parameters that are subtracted from data.
    fn find_locations(&self) -> Vec<Location> {
        vec![]
    }

    /// The data that the location parameter at `index` is subtracted from, in each row.
    fn compute_location_data(&self, _index: usize) -> Vec<f64> {
        vec![]
    }

    /// The order of magnitude of each parameter, by dimensional analysis. `get_known_size` gives a
    /// size that is not in question. `feature_width` gives a location's index and the typical
    /// distance of the relevant data from it, which is otherwise the spread of all the data.
    fn estimate_magnitudes(
        &self,
        _get_known_size: &dyn Fn(usize) -> Option<f64>,
        _feature_width: Option<(usize, f64)>,
    ) -> Vec<Magnitude> {
        vec![]
    }

    /// Minus the sum of squares of each linear residual, such as `y - dot(theta, x)`, at the
    /// declared parameters `theta`.
    fn compute_residual_squares(&self, _theta: &[f64]) -> Vec<Expansion> {
        vec![]
    }

    /// The coefficient vectors that can represent a constant predictor.
    fn find_vector_levels(&self) -> Vec<VectorLevel> {
        vec![]
    }

    /// The scalars that are compared with data.
    fn find_change_points(&self) -> Vec<ChangePoint> {
        vec![]
    }

    /// The parameters that multiply or divide data inside a sine or cosine.
    fn find_frequencies(&self) -> Vec<Frequency> {
        vec![]
    }

    /// Each row's angle when the frequency at `index` is 1 and the other parameters are at `point`.
    /// It is NaN in the rows that this frequency does not affect.
    fn compute_unit_phases(&self, _index: usize, _point: &[f64]) -> Vec<f64> {
        vec![]
    }

    /// Each row's log-likelihood at `point`, and its score for each parameter in `indices`.
    fn compute_row_terms(&self, _point: &[f64], _indices: &[usize]) -> Option<RowTerms> {
        None
    }

    /// Whether a row's log-likelihood reads one column of data.
    fn is_univariate(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Location {
    /// A scalar, or the leader of a [`VectorLevel`].
    pub index: usize,
    /// A sorted sample of the data that it is subtracted from.
    pub sorted_values: Vec<f64>,
    pub kind: LocationKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocationKind {
    /// Added to data, as in `K + x`. It is more often of their magnitude than among their negatives.
    Offset,
    /// The center of a univariate density that has one component.
    Center,
    /// The center of one term in a sum of univariate densities.
    MixtureComponent,
    /// A position along one of several columns, such as that of a peak in a curve.
    Covariate,
}

#[derive(Clone, Copy)]
pub struct Magnitude {
    /// A scalar, or the leader of a [`VectorLevel`].
    pub index: usize,
    pub size: f64,
}

/// How a vector represents a constant: `leader` and `followers` equal it, and the other entries are 0.
#[derive(Clone)]
pub struct VectorLevel {
    pub indices: Range<usize>,
    pub leader: usize,
    /// Empty if the leader is an intercept.
    pub followers: Vec<usize>,
    /// The entries that multiply an indicator column.
    pub indicator_indices: Vec<usize>,
}

pub struct ChangePoint {
    pub index: usize,
    /// The distinct values at which a comparison changes, in increasing order.
    pub thresholds: Vec<f64>,
    /// Whether the parameter appears only in comparisons.
    pub is_piecewise_constant: bool,
}

#[derive(Clone, Copy)]
pub struct Frequency {
    pub index: usize,
    /// 1 for a frequency, and −1 for a period.
    pub exponent: i32,
}

/// Values and scores are for one observation, not multiplied by the weights.
pub struct RowTerms {
    pub weights: Vec<f64>,
    pub values: Vec<f64>,
    /// One vector of rows for each requested parameter.
    pub scores: Vec<Vec<f64>>,
}
