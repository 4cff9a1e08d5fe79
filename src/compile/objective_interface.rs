//! A compiled objective as the optimizer sees it.

use std::rc::Rc;

use super::column_ranges::ColumnRanges;
use super::compiled_model::NonsmoothKind;
use super::formula::EvaluationMode;
use super::nonsmooth_terms::BoundEdge;
use super::objective::CompiledObjective;
use super::rows::{InputSource, RowSelection, Rows};
use super::scores::Scores;
use crate::algebra::Set;
use crate::math;
use crate::objective::*;

/// Single precision saves time only on more dense columns than this.
const MIN_SINGLE_PRECISION_WIDTH: usize = 12;
/// Columns of this magnitude have products well within the range of `f32`.
const SINGLE_PRECISION_SCALES: std::ops::Range<f64> = 1e-8..1e8;
/// Extended precision accumulates a dense Hessian, which takes 48 MB at this dimension.
const MAX_EXTENDED_DIMENSION: usize = 2_000;

impl CompiledObjective<'_> {
    pub(super) fn collect_properties(&self, is_proved_unimodal: bool) -> ObjectiveProperties {
        let (compiled, declared) = (&self.compiled, &self.layout.declared);
        let mut bound_types = vec![];
        for (declared, parameter) in declared.iter().zip(&self.model.parameters) {
            let bound_type = match (&parameter.lower, &parameter.upper) {
                (None, None) => BoundType::Unbounded,
                (Some(_), None) => BoundType::Lower,
                (None, Some(_)) => BoundType::Upper,
                (Some(_), Some(_)) => BoundType::Interval,
            };
            bound_types.resize(declared.entries.end, bound_type);
        }
        let pass_inputs = || self.data.main.iter().chain(&self.data.violations);
        let mut is_outer = vec![self.data.main.is_some(); self.layout.count_entries()];
        pass_inputs().flat_map(Rows::iter_parameter_indices).for_each(|index| is_outer[index] = false);
        let scalars = declared
            .iter()
            .filter(|declared| declared.entries.len() == 1)
            .map(|declared| declared.entries.start);
        let dense_slots = pass_inputs().flat_map(|rows| {
            rows.predictors
                .iter()
                .flat_map(|linear| rows.designs[linear.design].dense.iter().zip(&linear.slots))
        });
        let intercepts: Set<usize> = dense_slots
            .filter(|(column, _)| column.is_none())
            .filter_map(|(_, slot)| Some(slot.as_ref()?.0))
            .collect();
        let linear = declared.iter().filter(|declared| compiled.linear_parameters.contains(&declared.name));
        ObjectiveProperties {
            names: self.layout.names.clone(),
            blocks: declared
                .iter()
                .map(|declared| ParameterBlock {
                    name: declared.name.to_string(),
                    indices: declared.entries.clone(),
                })
                .collect(),
            dense_count: self.layout.count_entries() - self.diagonal_range.len(),
            is_unimodal: compiled.is_unimodal || is_proved_unimodal,
            is_least_squares: compiled.main.as_ref().is_some_and(|main| main.is_quadratic),
            has_kinks: compiled
                .nonsmooth_formulas
                .iter()
                .any(|edge| matches!(edge.kind, NonsmoothKind::Kink(_))),
            has_constraints: !compiled.violations.is_empty(),
            has_nonsmooth_rows: compiled.nonsmooth_formulas.iter().any(|edge| edge.is_per_row),
            linear_indices: linear.flat_map(|declared| declared.entries.clone()).collect(),
            outer_indices: scalars.filter(|&index| is_outer[index]).collect(),
            intercept_indices: intercepts.into_iter().collect(),
            periods: self
                .compute_periods()
                .into_iter()
                .filter(|&(index, _)| bound_types[index] == BoundType::Unbounded)
                .collect(),
            bound_types,
        }
    }
}

impl<'a> Objective<'a> for CompiledObjective<'a> {
    fn get_properties(&self) -> &ObjectiveProperties {
        &self.properties
    }

    fn get_pass_size(&self) -> PassSize {
        let compiled = &self.compiled;
        let violations = self
            .data
            .violations
            .iter()
            .zip(&compiled.violations)
            .filter(|(_, formula)| !formula.is_uniform());
        let counted = self
            .summary
            .counted
            .iter()
            .zip(&compiled.count_terms)
            .filter(|(_, (_, formula))| formula.body.has_parameter());
        let visited = self
            .data
            .main
            .iter()
            .chain(counted.map(|(rows, _)| rows))
            .chain(violations.map(|(rows, _)| rows));
        PassSize {
            total_row_count: self.frame.row_count,
            row_count: self.data.statistics.count_visited_rows(),
            visited_row_count: visited.map(Rows::count_visited_rows).max().unwrap_or(1),
            precision: self.precision,
        }
    }

    fn compute_derivatives(
        &self,
        point: &[f64],
        order: DerivativeOrder,
    ) -> Result<Expansion, EvaluationError> {
        Ok(match self.precision {
            Precision::Extended => self.expand_in_extended(point, order),
            Precision::SingleHessian | Precision::Double => self.expand_in_double(point, order),
        })
    }

    fn get_basis(&self) -> &Basis {
        &self.basis
    }

    fn compute_bounds(&self, index: usize, point: &[f64]) -> [BoundValue; 2] {
        let declared_index = self.layout.declared.partition_point(|declared| declared.entries.end <= index);
        self.bounds.compute_values(&self.compiled, declared_index, point)
    }

    fn compute_violation(&self, point: &[f64]) -> f64 {
        let (theta, mut total) = (self.basis.to_declared(point), self.create_zeros(DerivativeOrder::Value));
        for (rows, formula) in self.data.violations.iter().zip(&self.compiled.violations) {
            rows.add_sum(formula, EvaluationMode::Sum(DerivativeOrder::Value), &theta, 1.0, &mut total);
        }
        total.value
    }

    fn create_nonsmooth_terms(&self) -> Vec<Box<dyn NonsmoothTerms + '_>> {
        let edges =
            self.compiled.nonsmooth_formulas.iter().filter_map(|edge| BoundEdge::new(self, edge).ok());
        edges.map(|edge| Box::new(edge) as Box<dyn NonsmoothTerms>).collect()
    }

    fn create_row_scores(&self) -> Option<Box<dyn RowScores + '_>> {
        Some(Box::new(Scores::new(self).ok()?))
    }

    fn create_subsample(&self, subsample: Subsample) -> Option<SharedObjective<'a>> {
        let selection = match subsample {
            _ if self.data.selection.is_some() => return None,
            Subsample::Blocks { stride } => RowSelection::Blocks(stride),
            Subsample::Stratified { row_count } => {
                let (mut random, get_start) = (fastrand::Rng::with_seed(0), |stratum: usize| {
                    stratum * self.frame.row_count / row_count
                });
                RowSelection::Rows(
                    (0..row_count)
                        .map(|stratum| random.usize(get_start(stratum)..get_start(stratum + 1)))
                        .collect(),
                )
            }
        };
        Some(Rc::new(self.select_rows(selection).ok()?))
    }

    fn with_single_precision_hessian(&self) -> Option<SharedObjective<'a>> {
        let main = self.data.main.as_ref().filter(|_| self.precision == Precision::Double)?;
        let width: usize = main.predictors.iter().map(|linear| main.designs[linear.design].dense.len()).sum();
        let is_in_range = |scale: &f64| *scale == 0.0 || SINGLE_PRECISION_SCALES.contains(scale);
        if width <= MIN_SINGLE_PRECISION_WIDTH || !self.column_ranges.scales.iter().all(is_in_range) {
            return None;
        }
        let mut objective = CompiledObjective { precision: Precision::SingleHessian, ..self.clone() };
        objective.data.main.as_mut()?.precision = math::Precision::Single;
        Some(Rc::new(objective))
    }

    fn with_extended_precision(&self) -> Option<SharedObjective<'a>> {
        let is_small = self.layout.count_entries() <= MAX_EXTENDED_DIMENSION;
        is_small.then(|| {
            Rc::new(CompiledObjective { precision: Precision::Extended, ..self.clone() }) as SharedObjective
        })
    }

    fn with_conditioned_basis(&self, is_free: &[bool]) -> Option<SharedObjective<'a>> {
        let (basis, replaced_columns) = self.find_conditioned_basis(is_free)?;
        let mut objective = CompiledObjective { basis, replaced_columns, ..self.clone() };
        let main = objective.rebase_rows(self.data.main.clone()?).0;
        objective.column_ranges = Rc::new(ColumnRanges::new(Some(&main), is_free.len()));
        objective.data.main = Some(main);
        Some(Rc::new(objective))
    }

    fn find_rank_deficiency(&self, is_free: &[bool]) -> Option<RankDeficiency> {
        self.analyze_rank(is_free)
    }

    fn measure_rounding(&self, point: &[f64], row_count: usize) -> Option<RoundingError> {
        self.compare_precisions(point, row_count)
    }

    fn get_column_scales(&self) -> Rc<[f64]> {
        self.column_ranges.scales.clone()
    }

    fn bound_predictor_change(&self, step: &[f64]) -> PredictorChange {
        self.column_ranges.bound_change(step)
    }

    fn locate_undefined_row(&self, point: &[f64]) -> Option<String> {
        let values = InputSource { theta: &self.basis.to_declared(point), ..self.create_source() }
            .compute_values(&self.compiled.row)
            .ok()?;
        Some(self.frame.lines.describe_row(values.iter().position(|value| !value.is_finite())?).to_string())
    }
}
