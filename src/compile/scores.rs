//! Per-row evaluation: the scores for sandwich covariances and `sgd`, and other formulas with gradients.

use nalgebra::{DMatrix, DVector};

use super::formula::{EvaluationMode, Formula};
use super::objective::CompiledObjective;
use super::pass::add_in_order;
use super::rows::{InputSource, RowSelection, Rows, compute_total_weight};
use super::unroll::instantiate_indices;
use super::{CompileError, Layout};
use crate::algebra::Expr;
use crate::data::{Class, Frame};
use crate::model::Model;
use crate::objective::DerivativeOrder;
use crate::objective::{RowScores, SparseGradient, SymmetricMatrix};

/// The maximum number of cluster score entries in memory at once.
const MAX_CLUSTER_SUM_COUNT: usize = 1 << 23;

/// A formula that can be evaluated, with its gradient, in every row of a frame.
pub struct RowFormula<'a> {
    formula: Formula,
    rows: Rows<'a>,
}

impl<'a> RowFormula<'a> {
    /// One for each value of the formula's free indices. A formula that reads no row has one row.
    pub fn compile_instances(
        model: &Model,
        frame: &Frame<'a>,
        layout: &Layout,
        expr: &Expr,
    ) -> Result<Vec<RowFormula<'a>>, CompileError> {
        let compile = |expr: &Expr| {
            let formula = Formula::new(expr, &[EvaluationMode::Values, EvaluationMode::Gradients])?;
            let len = if formula.is_uniform() { 1 } else { frame.row_count };
            let rows = Rows {
                row_count: len,
                ..InputSource::new(model, frame, layout).bind_inputs(&formula.inputs)?
            };
            Ok(RowFormula { formula, rows })
        };
        instantiate_indices(&expr.inline_definitions(), Some(layout))?.iter().map(compile).collect()
    }

    pub fn compute_values(&self, theta: &[f64]) -> Vec<f64> {
        self.rows.compute_values(&self.formula, theta)
    }

    /// Applies `summarize` to the gradient of each row.
    pub fn map_gradients<T: Send + Clone>(
        &self,
        theta: &[f64],
        summarize: impl Fn(&SparseGradient) -> T + Sync,
    ) -> Vec<T> {
        self.rows
            .fold_gradients(&self.formula, theta, 0, Vec::new, |results, _, _, gradient| {
                results.push(summarize(gradient))
            })
            .concat()
    }
}

/// The gradient of the log-likelihood of a few rows at a time.
pub(super) struct Scores<'o, 'a> {
    objective: &'o CompiledObjective<'a>,
    formula: Formula,
    rows: Rows<'a>,
    /// Whether the rows read the objective's coordinates, and not the declared parameters.
    is_rebased: bool,
}

impl<'o, 'a> Scores<'o, 'a> {
    pub fn new(objective: &'o CompiledObjective<'a>) -> Result<Self, CompileError> {
        let formula = Formula::new(
            &objective.compiled.row,
            &[EvaluationMode::OuterProducts, EvaluationMode::Gradients],
        )?;
        let (rows, is_rebased) =
            objective.rebase_rows(objective.create_source().bind_inputs(&formula.inputs)?);
        Ok(Scores { objective, formula, rows, is_rebased })
    }

    fn sum_cluster_outer_products(&self, theta: &[f64], clusters: &Class) -> SymmetricMatrix {
        let (size, count, codes) =
            (self.objective.layout.count_entries(), clusters.levels.len(), &clusters.codes[..]);
        let batch_size = (MAX_CLUSTER_SUM_COUNT / size.max(1)).clamp(1, count);
        let mut total = DMatrix::zeros(size, size);
        for first in (0..count).step_by(batch_size) {
            let add = |sums: &mut Vec<f64>, row: usize, _, gradient: &SparseGradient| {
                if let Some(offset) =
                    (codes[row] as usize).checked_sub(first).filter(|&offset| offset < batch_size)
                {
                    gradient.iter().for_each(|&(parameter_index, derivative)| {
                        sums[offset * size + parameter_index] += derivative
                    });
                }
            };
            let sums = self.rows.fold_gradients(
                &self.formula,
                theta,
                size * batch_size,
                || vec![0.0; size * batch_size],
                add,
            );
            let sums = DMatrix::from_vec(size, batch_size, add_in_order(sums));
            total.gemm(1.0, &sums, &sums.transpose(), 1.0);
        }
        SymmetricMatrix::from_dense(total)
    }
}

impl RowScores for Scores<'_, '_> {
    fn sum_outer_products(&self, point: &[f64]) -> SymmetricMatrix {
        let objective = self.objective;
        let declared = objective.basis.to_declared(point);
        let theta = if self.is_rebased { point } else { &declared };
        let mut total = objective.create_zeros(DerivativeOrder::Hessian);
        match &objective.frame.clusters {
            Some(clusters) => total.hessian = self.sum_cluster_outer_products(theta, clusters),
            None if self.formula.is_uniform() => {}
            None => self.rows.add_sum(&self.formula, EvaluationMode::OuterProducts, theta, 1.0, &mut total),
        }
        if objective.model.prior().is_some() && !self.formula.is_uniform() {
            self.center_outer_products(theta, &mut total.hessian);
        }
        if !self.is_rebased {
            objective.basis.pull_back(&mut total);
        }
        total.hessian
    }

    fn get_total_weight(&self) -> f64 {
        compute_total_weight(self.objective.frame)
    }

    fn visit_rows(
        &self,
        rows: &[usize],
        theta: &mut [f64],
        update: &mut dyn FnMut(&mut [f64], &SparseGradient),
    ) {
        let (weights, total_weight) = (self.objective.frame.weights.as_ref(), self.get_total_weight());
        self.run_rows(rows, theta, &mut |theta, row, gradient| {
            if let Some(prior_gradient) = self.objective.compute_prior_gradient(theta) {
                let fraction = weights.map_or(1.0, |weights| weights[row]) / total_weight;
                gradient
                    .extend(prior_gradient.into_iter().map(|derivative| fraction * derivative).enumerate());
            }
            update(theta, gradient);
        });
    }

    fn visit_scores(&self, point: &[f64], rows: &[usize], visit: &mut dyn FnMut(usize, &SparseGradient)) {
        let basis = &self.objective.basis;
        let mut theta = if self.is_rebased { point.to_vec() } else { basis.to_declared(point).into_owned() };
        self.run_rows(rows, &mut theta, &mut |_, row, gradient| {
            if !self.is_rebased {
                basis.pull_back_sparse(gradient);
            }
            visit(row, gradient);
        });
    }
}

impl Scores<'_, '_> {
    /// Calls `visit` with the parameters, each of `row_indices` and that row's score. It may change the
    /// parameters before the next row.
    fn run_rows(
        &self,
        row_indices: &[usize],
        theta: &mut [f64],
        visit: &mut impl FnMut(&mut [f64], usize, &mut Vec<(usize, f64)>),
    ) {
        let program = self.formula.get_program(EvaluationMode::Gradients);
        let mut workspace = program.tape.create_workspace();
        let (mut values, mut gradient) = (vec![], vec![]);
        // Gathering a chunk of rows in their new order lets the memory reads overlap.
        for chunk in row_indices.chunks(4096) {
            let rows = self.rows.select_rows(&RowSelection::Rows(chunk.to_vec()));
            for (offset, &row) in chunk.iter().enumerate() {
                values.clear();
                for channel in 0..rows.predictors.len() {
                    gradient.clear();
                    rows.apply_chain_rule(channel, offset, 1.0, &mut gradient);
                    values
                        .push(gradient.iter().map(|&(parameter_index, x)| theta[parameter_index] * x).sum());
                }
                values.extend(rows.columns.iter().map(|column| column.get_value(offset)));
                if offset == 0 || !rows.parameters.is_empty() {
                    program.tape.bind_scalars(&mut workspace, &rows.collect_scalars(theta));
                }
                program.tape.run_block(&mut workspace, 1, |i| &values[i..=i]);
                rows.compute_row_gradient(program, &workspace, offset, 0, &mut gradient);
                visit(theta, row, &mut gradient);
            }
        }
    }

    /// Subtracts SSᵀ/m from `meat`, where S is the total score and m the number of clusters or the total weight.
    fn center_outer_products(&self, theta: &[f64], meat: &mut SymmetricMatrix) {
        let (frame, dimension) = (self.objective.frame, meat.get_dimension());
        let add_score = |total: &mut Vec<f64>, _, _, gradient: &SparseGradient| {
            gradient.iter().for_each(|&(index, derivative)| total[index] += derivative)
        };
        let totals =
            self.rows.fold_gradients(&self.formula, theta, dimension, || vec![0.0; dimension], add_score);
        let total = DVector::from_vec(add_in_order(totals));
        let unit_count =
            if frame.clusters.is_some() { count_clusters(frame) as f64 } else { compute_total_weight(frame) };
        *meat = SymmetricMatrix::from_dense(meat.to_dense() - &total * total.transpose() / unit_count);
    }
}

/// The number of clusters that have a row of positive weight.
pub fn count_clusters(frame: &Frame) -> usize {
    let Some(clusters) = &frame.clusters else { return 0 };
    let Some(weights) = &frame.weights else { return clusters.levels.len() };
    let mut has_weight = vec![false; clusters.levels.len()];
    clusters
        .codes
        .iter()
        .zip(weights.iter())
        .for_each(|(&code, &weight)| has_weight[code as usize] |= weight > 0.0);
    has_weight.into_iter().filter(|&has_weight| has_weight).count()
}
