//! Finds the directions in which a sandwich covariance has no information.
//!
//! If a direction of the parameters affects one cluster only, the fit makes that cluster's score 0
//! along it, and the sandwich omits the cluster's own noise. Such are the coefficient of a level that
//! occurs in one cluster, and, where each row is a cluster, a row of leverage 1.
//!
//! With a pseudo-random uᵍ for each cluster g and Aₖ = ∑ (uᵍ)ᵏ sᵢsᵢᵀ over the rows' scores, these
//! directions are the null space of A₂ − A₁A₀⁻¹A₁: the weighted projection of the scores on them is
//! again such a projection. The scores are taken away from the estimate, where no residual is 0.

use nalgebra::DMatrix;

use crate::data::Frame;
use crate::fit::SolverResult;
use crate::objective::{RowScores, SchurFactorization, SymmetricMatrix};

/// If the meat exceeds this fraction of the information in every direction, no direction is inestimable.
const MIN_REGULAR_MEAT_FRACTION: f64 = 1e-6;
/// An eigenvalue relative to A₀ below about this counts as 0. Rounding gives up to 10⁻¹² in a conditioned basis.
const NULL_EIGENVALUE: f64 = 1e-9;
/// The meat is added at this weight. It separates directions whose clusters have nearly equal uᵍ.
const MEAT_WEIGHT: f64 = 1e-3;
/// Each inverse iteration multiplies a component with eigenvalue λ by `NULL_EIGENVALUE`/λ.
const INVERSE_ITERATION_COUNT: usize = 4;
/// Two random directions make it negligible that a quantity is orthogonal to them by chance.
const DIRECTION_COUNT: usize = 2;
/// Rows are examined first in a sample of this size. A direction that is estimable there is so in all rows.
const SAMPLE_ROW_COUNT: usize = 8_192;

pub(super) struct Sandwich<'s> {
    pub result: &'s SolverResult,
    pub factorization: &'s SchurFactorization,
    pub scores: &'s dyn RowScores,
    pub frame: &'s Frame<'s>,
    /// In the solver's coordinates.
    pub meat: SymmetricMatrix,
}

impl Sandwich<'_> {
    /// Random vectors in the inestimable subspace, about one standard error long, in the objective's
    /// basis. Empty if that subspace is trivial.
    pub fn find_inestimable_directions(&self) -> Vec<Vec<f64>> {
        let iterate = &self.result.iterate;
        let compute_shift = |index: usize| match iterate.transformed.is_moving(index) {
            true => -MIN_REGULAR_MEAT_FRACTION * iterate.information.get_entry(index, index),
            false => 1.0,
        };
        if self.meat.factorize_shifted(compute_shift).is_some() {
            return vec![];
        }
        let stride = self.frame.row_count / SAMPLE_ROW_COUNT;
        let is_cleared_by_sample = stride > 1
            && self
                .sum_moments(stride)
                .and_then(|moments| self.find_null_vectors(moments))
                .is_some_and(|vectors| vectors.is_empty());
        let moments = (!is_cleared_by_sample).then(|| self.sum_moments(1)).flatten();
        let vectors = moments.and_then(|moments| self.find_null_vectors(moments)).unwrap_or_default();
        vectors.iter().map(|vector| iterate.transformed.push_forward_step(vector)).collect()
    }

    /// A₀, A₁ and A₂ over every `stride`-th row, in the solver's coordinates.
    fn sum_moments(&self, stride: usize) -> Option<[SymmetricMatrix; 3]> {
        const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
        let (frame, iterate) = (self.frame, &self.result.iterate);
        let get_weight = |row: usize| frame.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let rows: Vec<usize> =
            (0..frame.row_count).step_by(stride).filter(|&row| get_weight(row) > 0.0).collect();
        let mut random = fastrand::Rng::with_seed(0);
        let whitened: Vec<f64> = self.result.point.iter().map(|_| draw_signed(&mut random)).collect();
        let step = iterate.transformed.push_forward_step(&self.factorization.unwhiten_vector(&whitened));
        // A shorter step is tried where the likelihood is undefined after a longer one.
        [0.5, 0.05, 0.005].into_iter().find_map(|step_length| {
            let point: Vec<f64> =
                self.result.point.iter().zip(&step).map(|(value, step)| value + step_length * step).collect();
            let mut moments = [(); 3].map(|()| iterate.information.create_zeros_like());
            self.scores.visit_scores(&point, &rows, &mut |row, score| {
                let cluster = frame.clusters.as_ref().map_or(row, |clusters| clusters.codes[row] as usize);
                let multiplier = 2.0 * (cluster as f64 * GOLDEN_RATIO).fract() - 1.0;
                for (power, moment) in moments.iter_mut().enumerate() {
                    moment.add_outer_product(multiplier.powi(power as i32) / get_weight(row), score);
                }
            });
            moments.iter_mut().for_each(|moment| iterate.transformed.pull_back(moment));
            moments[0].is_finite().then_some(moments)
        })
    }

    /// `None` if the rows do not determine every direction.
    fn find_null_vectors(&self, [mut zeroth, first, second]: [SymmetricMatrix; 3]) -> Option<Vec<Vec<f64>>> {
        let (iterate, dimension) = (&self.result.iterate, self.result.point.len());
        let is_moving = |index: usize| iterate.transformed.is_moving(index);
        (0..dimension)
            .filter(|&index| !is_moving(index))
            .for_each(|index| zeroth.set_entry(index, index, 1.0));
        let projector = zeroth.factorize_exactly().filter(|factorization| factorization.min_pivot > 1e-13)?;
        let mut residual: DMatrix<f64> = second.to_dense() + self.meat.to_dense() * MEAT_WEIGHT;
        for (mut column, first_column) in residual.column_iter_mut().zip(first.to_rows()) {
            let projected = first.multiply_vector(&projector.solve_system(&first_column));
            column.iter_mut().zip(projected).for_each(|(entry, projected)| *entry -= projected);
        }
        let residual = residual.symmetric_part();
        // Rounding in an ill-conditioned basis can make the residual slightly indefinite.
        let (ridge, factorization) = [1.0, 1e2, 1e4].into_iter().find_map(|factor| {
            let ridge = factor * NULL_EIGENVALUE;
            let shifted = SymmetricMatrix::from_dense(&residual + zeroth.to_dense() * ridge);
            Some((ridge, shifted.factorize_shifted(|index| f64::from(!is_moving(index)))?))
        })?;
        let mut random = fastrand::Rng::with_seed(1);
        let scales: Vec<f64> = (0..dimension)
            .map(|index| zeroth.get_entry(index, index).sqrt() / iterate.information.get_entry(index, index))
            .collect();
        let iterate_inverse = |_| {
            let mut vector: Vec<f64> = scales.iter().map(|scale| scale * draw_signed(&mut random)).collect();
            for _ in 0..INVERSE_ITERATION_COUNT {
                vector = factorization.solve_system(&zeroth.multiply_vector(&vector));
                vector.iter_mut().for_each(|entry| *entry *= ridge);
            }
            vector.iter().zip(&scales).any(|(entry, scale)| entry.abs() > 1e-6 * scale).then_some(vector)
        };
        Some((0..DIRECTION_COUNT).filter_map(iterate_inverse).collect())
    }
}

/// A number of magnitude between 0.5 and 1.5, with a random sign.
fn draw_signed(random: &mut fastrand::Rng) -> f64 {
    (0.5 + random.f64()) * if random.bool() { 1.0 } else { -1.0 }
}
