//! Decides the rank of the design before any optimization.
//!
//! A Cholesky factorization of XᵀX proposes dependent columns. Each is confirmed by computing Xv on the
//! rows for its null vector v, and comparing that with the rounding error of the columns in v.

use super::formula::{EvaluationMode, Formula, get_weight_symbol};
use super::objective::CompiledObjective;
use super::rows::{Rows, compute_total_weight};
use crate::objective::{
    DerivativeOrder, Expansion, Objective, RankDeficiency, SchurFactorization, SymmetricMatrix,
};

/// A column with a smaller relative pivot is examined further.
const SUSPECT_PIVOT: f64 = 1e-6;
/// Beyond `MAX_CONFIRMED_COUNT` confirmed columns, one with a smaller relative pivot counts as dependent.
const DEPENDENT_PIVOT: f64 = 1e-9;
const MAX_CONFIRMED_COUNT: usize = 16;
/// The root mean square of Xv, relative to the terms that cancel in it, that is rounding error.
const NULL_RESIDUAL: f64 = 2e-14;
/// An entry of a null vector counts if its term is at least this fraction of the largest.
const MIN_RELATIVE_TERM: f64 = 1e-9;

/// Minus the sum of the squared predictors, −‖Xv‖², as a function of v.
struct PredictorSquares<'o, 'a> {
    objective: &'o CompiledObjective<'a>,
    formula: &'o Formula,
    rows: Rows<'a>,
}

impl CompiledObjective<'_> {
    pub(super) fn analyze_rank(&self, is_free: &[bool]) -> Option<RankDeficiency> {
        let (main, formula) = self.data.main.as_ref().zip(self.compiled.predictor_squares.as_ref())?;
        let mut is_examined = vec![false; is_free.len()];
        main.iter_parameter_indices().for_each(|index| is_examined[index] = is_free[index]);
        let other_reads = self.priors.iter().chain(&self.coefficient).flat_map(Rows::iter_parameter_indices);
        other_reads.chain(main.parameters.iter().copied()).for_each(|index| is_examined[index] = false);
        is_examined.contains(&true).then_some(())?;
        let columns = self
            .frame
            .weights
            .iter()
            .map(|_| self.create_source().bind_column(&get_weight_symbol()))
            .collect::<Result<_, _>>()
            .ok()?;
        let rows = Rows { parameters: vec![], constants: vec![], columns, ..main.clone() };
        let mut squares = PredictorSquares { objective: self, formula, rows };
        // Full rank on some of the rows proves full rank on all of them.
        let sample_row_count = (4 * self.properties.dense_count).max(1_024) + 100 * self.diagonal_range.len();
        squares.rows.stride = (main.row_count / sample_row_count).max(1);
        if squares.rows.stride > 1
            && find_suspect_columns(&squares.compute_gram_matrix(), &is_examined)?.is_empty()
        {
            return None;
        }
        squares.rows.stride = 1;
        let gram = squares.compute_gram_matrix();
        let suspects =
            Some(find_suspect_columns(&gram, &is_examined)?).filter(|suspects| !suspects.is_empty())?;
        suspects.iter().for_each(|&(index, _)| is_examined[index] = false);
        let independent = restrict_matrix(&gram, &is_examined).factorize_exactly()?;
        let mut deficiency = RankDeficiency { aliased_indices: vec![], null_vectors: vec![] };
        for (rank, (index, pivot)) in suspects.into_iter().enumerate() {
            let null_vector = match rank < MAX_CONFIRMED_COUNT {
                true => squares.confirm_null_vector(index, &independent, &is_examined),
                false => (pivot < DEPENDENT_PIVOT && !deficiency.null_vectors.is_empty())
                    .then(|| vec![(index, 1.0)]),
            };
            deficiency.aliased_indices.extend(null_vector.as_ref().map(|_| index));
            deficiency.null_vectors.extend(null_vector);
        }
        (!deficiency.null_vectors.is_empty()).then_some(deficiency)
    }

    /// Whether the terms outside the main sum are constant along `null_vector`, at an arbitrary point.
    fn is_flat_outside_main_sum(&self, null_vector: &[(usize, f64)]) -> bool {
        let is_involved = |index: usize| null_vector.iter().any(|&(involved, _)| involved == index);
        let (mut theta, mut random) = (vec![0.0; self.layout.count_entries()], fastrand::Rng::with_seed(6));
        for index in 0..theta.len() {
            theta[index] = match self.compute_bounds(index, &theta).map(|bound| bound.value) {
                [f64::NEG_INFINITY, f64::INFINITY] => {
                    (0.1 + 0.1 * random.f64()) / self.declared_column_scales[index].max(1.0)
                }
                [lower, f64::INFINITY] => lower + 1.0,
                [f64::NEG_INFINITY, upper] => upper - 1.0,
                [lower, upper] => lower.midpoint(upper),
            };
        }
        let gradient = self.expand_summary(&theta, DerivativeOrder::Gradient).gradient;
        let terms = null_vector.iter().map(|&(index, entry)| gradient[index] * entry);
        terms.clone().sum::<f64>().abs() <= 1e-8 * terms.map(f64::abs).sum::<f64>()
            && !self.priors.iter().flat_map(Rows::iter_parameter_indices).any(is_involved)
    }
}

impl PredictorSquares<'_, '_> {
    fn compute_derivatives(&self, vector: &[f64], order: DerivativeOrder) -> Expansion {
        let mut total = self.objective.create_zeros(order);
        self.rows.add_sum(self.formula, EvaluationMode::Sum(order), vector, 1.0, &mut total);
        total
    }

    /// 2XᵀX.
    fn compute_gram_matrix(&self) -> SymmetricMatrix {
        let mut gram = self
            .compute_derivatives(&vec![0.0; self.objective.layout.count_entries()], DerivativeOrder::Hessian)
            .hessian;
        gram.scale_entries(-1.0);
        gram
    }

    /// The declared null vector that expresses the column at `index` by the `independent` ones, if there is one.
    fn confirm_null_vector(
        &self,
        index: usize,
        independent: &SchurFactorization,
        is_independent: &[bool],
    ) -> Option<Vec<(usize, f64)>> {
        const REFINEMENT_COUNT: usize = 3;
        let objective = self.objective;
        let mut vector: Vec<f64> = (0..is_independent.len()).map(|other| f64::from(other == index)).collect();
        for _ in 0..REFINEMENT_COUNT {
            let mut gradient = self.compute_derivatives(&vector, DerivativeOrder::Gradient).gradient;
            gradient
                .iter_mut()
                .zip(is_independent)
                .for_each(|(entry, &is_independent)| *entry *= f64::from(is_independent));
            vector
                .iter_mut()
                .zip(independent.solve_system(&gradient))
                .for_each(|(entry, step)| *entry += step);
        }
        let residual = (-self.compute_derivatives(&vector, DerivativeOrder::Value).value
            / compute_total_weight(objective.frame))
        .sqrt();
        let declared = objective.basis.to_declared(&vector);
        let terms: Vec<f64> = declared
            .iter()
            .zip(objective.declared_column_scales.iter())
            .map(|(entry, scale)| entry.abs() * scale)
            .collect();
        let max_term = terms.iter().copied().fold(0.0, f64::max);
        let involved =
            (0..terms.len()).filter(|&other| other == index || terms[other] > MIN_RELATIVE_TERM * max_term);
        let null_vector: Vec<(usize, f64)> = involved.map(|other| (other, declared[other])).collect();
        (residual <= NULL_RESIDUAL * terms.iter().sum::<f64>()
            && objective.is_flat_outside_main_sum(&null_vector))
        .then_some(null_vector)
    }
}

/// `matrix` with the identity in the rows and columns that `mask` excludes.
fn restrict_matrix(matrix: &SymmetricMatrix, mask: &[bool]) -> SymmetricMatrix {
    let mut restricted = matrix.clone();
    for index in (0..mask.len()).filter(|&index| !mask[index]) {
        restricted.scale_index(index, 0.0);
        restricted.set_entry(index, index, 1.0);
    }
    restricted
}

/// The examined columns that are nearly combinations of those eliminated before them, with their relative pivots.
fn find_suspect_columns(gram: &SymmetricMatrix, is_examined: &[bool]) -> Option<Vec<(usize, f64)>> {
    let is_nonzero: Vec<bool> = (0..is_examined.len())
        .map(|index| is_examined[index] && gram.get_entry(index, index) > 0.0)
        .collect();
    let restricted = restrict_matrix(gram, &is_nonzero);
    let factorization = [1e-13, 1e-11, 1e-9]
        .into_iter()
        .find_map(|ridge| restricted.factorize_shifted(|index| ridge * restricted.get_entry(index, index)))?;
    let compute_relative = |(index, pivot): (usize, f64)| {
        (index, if is_nonzero[index] { pivot / gram.get_entry(index, index) } else { 0.0 })
    };
    let pivots = factorization.list_pivots().into_iter().enumerate().map(compute_relative);
    Some(pivots.filter(|&(index, pivot)| is_examined[index] && pivot < SUSPECT_PIVOT).collect())
}
