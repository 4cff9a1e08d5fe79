//! The covariance of the estimates: the inverse of the observed information, or a sandwich.

use super::delta_method::Uncertainty;
use super::result::CovarianceType;
use super::sandwich::Sandwich;
use crate::data::Frame;
use crate::fit::{FitError, Solution};
use crate::objective::{SparseGradient, SymmetricMatrix};

/// With more parameters than this, a fit does not report the matrix, and the covariances between a
/// factor's levels are computed only on demand.
pub(super) const MAX_REPORTED_DIMENSION: usize = 2_000;
/// A sandwich error below this fraction of the model's own is the rounding of scores that sum to 0.
const MIN_SANDWICH_RATIO: f64 = 1e-7;
/// The rows of up to this many inestimable parameters are kept, for their estimable combinations.
const MAX_KEPT_ROW_COUNT: usize = 256;

pub(super) struct EstimatedCovariance {
    /// In the declared parameters, with zeros for those that have no standard error.
    pub matrix: SymmetricMatrix,
    pub standard_errors: Vec<Option<f64>>,
    /// The parameters whose error the sandwich cannot estimate.
    pub inestimable_indices: Vec<usize>,
    /// With the Normal reference distribution.
    pub uncertainty: Uncertainty,
}

/// `None` if no parameter has a standard error. `needs_dense` asks for every entry, however many there are.
pub(super) fn estimate_covariance(
    solution: &Solution,
    frame: &Frame,
    covariance_type: CovarianceType,
    needs_dense: bool,
) -> Result<Option<EstimatedCovariance>, FitError> {
    let (result, basis) = (&solution.result, solution.objective.get_basis());
    let (transformed, dimension) = (&result.iterate.transformed, result.point.len());
    let has_errors = solution.status.is_success() && (0..dimension).any(|index| transformed.is_moving(index));
    let Some(factorization) = result.factorization.as_ref().filter(|_| has_errors) else { return Ok(None) };
    let is_dense = needs_dense || dimension <= MAX_REPORTED_DIMENSION;
    let mut uncertainty = Uncertainty::from_basis(basis);
    if !basis.shears.is_empty() {
        uncertainty.coordinates = result.point.clone();
    }
    let is_sandwich = covariance_type != CovarianceType::ObservedInformation;
    let mut matrix = if is_sandwich {
        let scores = solution.objective.create_row_scores();
        let scores = scores.ok_or_else(|| {
            FitError::BadOption("sandwich errors need the score of each row, which this model lacks".into())
        })?;
        let mut meat = scores.sum_outer_products(&result.point);
        transformed.pull_back(&mut meat);
        let sandwich = Sandwich { result, factorization, scores: &*scores, frame, meat };
        uncertainty.inestimable_directions = sandwich.find_inestimable_directions();
        factorization.compute_sandwich(&sandwich.meat)
    } else {
        factorization.compute_inverse(is_dense)
    };
    transformed.push_forward(&mut matrix);
    let in_basis = (is_sandwich || !basis.shears.is_empty()).then(|| matrix.clone());
    basis.push_forward(&mut matrix);

    let compute_se = |index: usize| {
        Some(matrix.get_entry(index, index).sqrt())
            .filter(|se| se.is_finite() && transformed.is_moving(index))
    };
    let mut standard_errors: Vec<Option<f64>> = (0..dimension).map(compute_se).collect();
    let (mut inestimable_indices, mut replaced_indices) = (vec![], vec![]);
    for index in (0..dimension).filter(|&index| is_sandwich && transformed.is_moving(index)) {
        let (gradient, se) =
            (uncertainty.transform_gradient(&[(index, 1.0)]), standard_errors[index].unwrap_or(0.0));
        let is_in_subspace = uncertainty.is_inestimable(&gradient, se);
        if is_in_subspace || is_rounding_error(solution, &gradient, se) {
            inestimable_indices.push(index);
            replaced_indices.extend(is_in_subspace.then_some(index));
        }
    }
    for &index in &inestimable_indices {
        standard_errors[index] = None;
        matrix.scale_index(index, 0.0);
    }
    if replaced_indices.len() > MAX_KEPT_ROW_COUNT {
        replaced_indices.clear();
    }
    replaced_indices.extend(basis.shears.iter().map(|shear| shear.target));
    replaced_indices.sort_unstable();
    replaced_indices.dedup();
    if let Some(in_basis) = in_basis.filter(|_| is_dense) {
        let copy_row =
            |row: usize| (row, (0..dimension).map(|column| in_basis.get_entry(row, column)).collect());
        uncertainty.replaced_rows = replaced_indices.into_iter().map(copy_row).collect();
    }
    Ok(Some(EstimatedCovariance { matrix, standard_errors, inestimable_indices, uncertainty }))
}

/// The standard error from the observed information, for a `gradient` in the objective's basis.
pub(super) fn compute_model_se(solution: &Solution, gradient: &SparseGradient) -> Option<f64> {
    let result = &solution.result;
    let mut dense = vec![0.0; result.point.len()];
    gradient.iter().for_each(|&(index, slope)| dense[index] += slope);
    result.iterate.transformed.pull_back_gradient(&mut dense);
    Some(result.factorization.as_ref()?.compute_decrement(&dense).sqrt())
}

/// Whether `sandwich_se` is only the rounding of scores that sum to 0 in each cluster.
pub(super) fn is_rounding_error(solution: &Solution, gradient: &SparseGradient, sandwich_se: f64) -> bool {
    compute_model_se(solution, gradient).is_some_and(|model_se| sandwich_se < MIN_SANDWICH_RATIO * model_se)
}
