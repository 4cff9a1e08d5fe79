//! `loglik + log_prior` as a function of the flat parameter vector, in double precision.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::bounds::Bounds;
use super::column_ranges::ColumnRanges;
use super::compiled_model::{CompiledModel, MainSum};
use super::conditioning::ReplacedColumn;
use super::formula::{EvaluationMode, Formula, Inputs, get_weight_symbol};
use super::frequency_table::count_frequencies;
use super::rows::{InputSource, RowSelection, Rows};
use super::start_hints::HintCache;
use super::{CompileError, Layout};
use crate::algebra::Expr;
use crate::data::{Frame, Variable};
use crate::math::Extended;
use crate::model::Model;
use crate::objective::{Basis, DerivativeOrder, Expansion, ObjectiveProperties, Precision};

/// A factor with more levels than this gets a diagonal block in the Hessian.
const MAX_DENSE_LEVEL_COUNT: usize = 24;
/// The most parameters outside that block. Each matrix then takes 288 MB.
const MAX_DENSE_COUNT: usize = 6_000;
/// On fewer rows a pass costs so little that a Taylor series is not worth its rounding error.
const MIN_SERIES_ROW_COUNT: usize = 4_096;

/// A model bound to its data.
#[derive(Clone)]
pub struct CompiledObjective<'a> {
    pub model: &'a Model,
    pub frame: &'a Frame<'a>,
    pub layout: Rc<Layout>,
    pub(super) compiled: Arc<CompiledModel>,
    pub(super) properties: Rc<ObjectiveProperties>,
    pub(super) bounds: Rc<Bounds<'a>>,
    pub(super) basis: Basis,
    pub(super) replaced_columns: Vec<ReplacedColumn>,
    /// Of the main sum's predictors, in the basis.
    pub(super) column_ranges: Rc<ColumnRanges>,
    /// The same scales before any change of basis.
    pub(super) declared_column_scales: Rc<[f64]>,
    /// The indices whose block of the Hessian is diagonal.
    pub(super) diagonal_range: Range<usize>,
    pub(super) precision: Precision,
    pub(super) data: DataRows<'a>,
    pub(super) coefficient: Option<Rows<'a>>,
    pub(super) priors: Vec<Rows<'a>>,
    pub(super) summary: DataSummary<'a>,
    pub(super) hint_cache: Rc<HintCache>,
    pub(super) cache: EvaluationCache,
}

/// The inputs that have a row for each row of the data.
#[derive(Clone)]
pub(super) struct DataRows<'a> {
    /// The number of the frame's rows that each of these represents.
    pub row_weight: f64,
    pub main: Option<Rows<'a>>,
    pub statistics: Rows<'a>,
    /// For each counted part, its column and the weight.
    pub counts: Vec<Rows<'a>>,
    pub violations: Vec<Rows<'a>>,
    /// How these rows were selected from the frame's.
    pub selection: Option<Rc<RowSelection>>,
}

/// The parts that the data reduce to few rows or one.
#[derive(Clone)]
pub(super) struct DataSummary<'a> {
    pub outer: Rows<'a>,
    /// One for each counted part.
    pub counted: Vec<Rows<'a>>,
    /// The total of the counted parts that have no parameter.
    constant: f64,
}

/// Results that depend on the rows, the basis and the precision. A clone is empty.
#[derive(Default)]
pub(super) struct EvaluationCache {
    main_sum: RefCell<Option<Rc<CachedEvaluation>>>,
    pub extended_statistics: std::cell::OnceCell<Vec<Extended>>,
}

impl Clone for EvaluationCache {
    fn clone(&self) -> EvaluationCache {
        EvaluationCache::default()
    }
}

struct CachedEvaluation {
    point: Vec<f64>,
    order: DerivativeOrder,
    sum: Expansion,
}

impl<'a> CompiledObjective<'a> {
    /// `compiled` is the model as compiled without the data, if that was possible. `is_proved_unimodal`
    /// adds a proof from outside the compiler.
    pub fn new(
        model: &'a Model,
        compiled: Option<Arc<CompiledModel>>,
        frame: &'a Frame<'a>,
        is_proved_unimodal: bool,
    ) -> Result<CompiledObjective<'a>, CompileError> {
        let layout = Rc::new(Layout::new(model, frame));
        let source = InputSource::new(model, frame, &layout);
        let compiled = match compiled {
            _ if !model
                .get_stable_form()
                .is_fastest_row_accurate(|statistic| source.estimate_range(statistic)) =>
            {
                Arc::new(CompiledModel::compile_row(model, &model.get_stable_form().row, Some(&layout))?)
            }
            Some(compiled) => compiled,
            None => Arc::new(CompiledModel::new(model, Some(&layout))?),
        };
        let bind_formula = |formula: &Formula| source.bind_inputs(&formula.inputs);
        let bind_count = |(column, _): &(Expr, Formula)| {
            source.bind_inputs(&Inputs {
                columns: vec![column.clone(), get_weight_symbol()],
                ..Inputs::default()
            })
        };
        let data = DataRows {
            row_weight: 1.0,
            main: compiled.main.as_ref().map(|main| bind_formula(&main.sum)).transpose()?,
            statistics: source.bind_inputs(&compiled.statistics.inputs)?,
            counts: compiled.count_terms.iter().map(bind_count).collect::<Result<_, _>>()?,
            violations: compiled.violations.iter().map(bind_formula).collect::<Result<_, _>>()?,
            selection: None,
        };
        let coefficient = compiled
            .main
            .as_ref()
            .and_then(|main| main.coefficient.as_ref())
            .map(bind_formula)
            .transpose()?;
        let priors: Vec<Rows> = compiled.priors.iter().map(bind_formula).collect::<Result<_, _>>()?;
        let summary = data.summarize_rows(&compiled, &source)?;
        let is_diagonal = |range: &Range<usize>| {
            let others = coefficient.iter().chain([&summary.outer]).chain(&summary.counted);
            data.main.iter().chain(&priors).all(|rows| rows.is_diagonal_block(range))
                && !others.flat_map(Rows::iter_parameter_indices).any(|index| range.contains(&index))
        };
        let factors = data
            .main
            .iter()
            .flat_map(Rows::list_factor_ranges)
            .filter(|range| range.len() > MAX_DENSE_LEVEL_COUNT);
        let diagonal_range = factors.filter(is_diagonal).max_by_key(Range::len).unwrap_or(0..0);
        let dense_count = layout.count_entries() - diagonal_range.len();
        if dense_count > MAX_DENSE_COUNT {
            return Err(CompileError::TooManyParameters { count: dense_count, limit: MAX_DENSE_COUNT });
        }
        let column_ranges = Rc::new(ColumnRanges::new(data.main.as_ref(), layout.count_entries()));
        let mut objective = CompiledObjective {
            bounds: Rc::new(Bounds::new(&compiled, &source)?),
            model,
            frame,
            layout,
            compiled,
            properties: Rc::default(),
            basis: Basis::default(),
            replaced_columns: vec![],
            declared_column_scales: column_ranges.scales.clone(),
            column_ranges,
            diagonal_range,
            precision: Precision::Double,
            data,
            coefficient,
            priors,
            summary,
            hint_cache: Rc::default(),
            cache: EvaluationCache::default(),
        };
        objective.properties = Rc::new(objective.collect_properties(is_proved_unimodal));
        Ok(objective)
    }

    pub(super) fn create_source(&self) -> InputSource<'_, 'a> {
        InputSource::new(self.model, self.frame, &self.layout)
    }

    /// This objective as estimated from some of the frame's rows.
    pub(super) fn select_rows(&self, selection: RowSelection) -> Result<CompiledObjective<'a>, CompileError> {
        let select = |rows: &Rows<'a>| rows.select_rows(&selection);
        let statistics = select(&self.data.statistics);
        let data = DataRows {
            row_weight: self.frame.row_count as f64 / statistics.count_visited_rows() as f64,
            main: self.data.main.as_ref().map(select),
            counts: self.data.counts.iter().map(select).collect(),
            violations: self.data.violations.iter().map(select).collect(),
            statistics,
            selection: Some(Rc::new(selection)),
        };
        let summary = data.summarize_rows(&self.compiled, &self.create_source())?;
        Ok(CompiledObjective { data, summary, ..self.clone() })
    }

    /// The frame's index of each row that this objective uses.
    pub(super) fn list_frame_rows(&self) -> Vec<usize> {
        match self.data.selection.as_deref() {
            Some(RowSelection::Rows(rows)) => rows.clone(),
            _ => self.data.statistics.iter_blocks().flatten().collect(),
        }
    }

    /// Restricts `rows`, which has all the frame's rows, to those that this objective uses.
    pub(super) fn gather_rows(&self, rows: Rows<'a>) -> Rows<'a> {
        if self.data.selection.is_some() {
            rows.select_rows(&RowSelection::Rows(self.list_frame_rows()))
        } else {
            rows
        }
    }

    /// Rejects a `job` that needs a dense matrix of parameters by parameters, if that is too large.
    pub fn check_dense_matrix_size(&self, job: &'static str) -> Result<(), CompileError> {
        match self.layout.count_entries() {
            count if count > MAX_DENSE_COUNT => {
                Err(CompileError::TooManyForJob { job, count, limit: MAX_DENSE_COUNT })
            }
            _ => Ok(()),
        }
    }

    /// At the declared parameters `theta`.
    pub fn compute_log_prior(&self, theta: &[f64]) -> f64 {
        let mut total = self.create_zeros(DerivativeOrder::Value);
        self.add_prior(theta, DerivativeOrder::Value, &mut total);
        total.value
    }

    /// In the declared parameters. `None` if there is no prior.
    pub(super) fn compute_prior_gradient(&self, theta: &[f64]) -> Option<Vec<f64>> {
        (!self.priors.is_empty()).then(|| {
            let mut total = self.create_zeros(DerivativeOrder::Gradient);
            self.add_prior(theta, DerivativeOrder::Gradient, &mut total);
            total.gradient
        })
    }

    /// The value of a `formula` in the parameters, the constants and sums over the rows.
    pub fn evaluate_formula(&self, formula: &Expr, theta: &[f64]) -> Result<f64, CompileError> {
        InputSource { theta, ..self.create_source() }.evaluate_uniform(&super::unroll::unroll_reductions(
            &formula.inline_definitions(),
            Some(&self.layout),
        )?)
    }

    /// The starting value that the model declares for each parameter.
    pub fn compute_declared_start(&self) -> Result<Vec<Option<f64>>, CompileError> {
        let mut values = vec![];
        for (declared, parameter) in self.layout.declared.iter().zip(&self.model.parameters) {
            values.resize(
                declared.entries.end,
                parameter.start.as_ref().map(|start| self.evaluate_formula(start, &[])).transpose()?,
            );
        }
        Ok(values)
    }

    pub(super) fn create_zeros(&self, order: DerivativeOrder) -> Expansion {
        Expansion::create_zeros(self.layout.count_entries(), &self.diagonal_range, order)
    }

    pub(super) fn expand_in_double(&self, point: &[f64], order: DerivativeOrder) -> Expansion {
        let theta = self.basis.to_declared(point);
        let mut total = self.expand_summary(&theta, order);
        self.add_prior(&theta, order, &mut total);
        self.basis.pull_back(&mut total);
        if let Some((main, rows)) = self.compiled.main.as_ref().zip(self.data.main.as_ref()) {
            self.add_main_sum(main, rows, point, order, &mut total);
        }
        total
    }

    /// The terms of the log-likelihood that need no pass over the rows, in the declared parameters.
    pub(super) fn expand_summary(&self, theta: &[f64], order: DerivativeOrder) -> Expansion {
        let (mode, row_weight) = (EvaluationMode::Sum(order), self.data.row_weight);
        let mut total = Expansion { value: row_weight * self.summary.constant, ..self.create_zeros(order) };
        self.summary.outer.add_sum(&self.compiled.statistic_terms, mode, theta, row_weight, &mut total);
        for (rows, (_, formula)) in self.summary.counted.iter().zip(&self.compiled.count_terms) {
            if formula.body.has_parameter() {
                rows.add_sum(formula, mode, theta, row_weight, &mut total);
            }
        }
        total
    }

    fn add_prior(&self, theta: &[f64], order: DerivativeOrder, total: &mut Expansion) {
        for (rows, formula) in self.priors.iter().zip(&self.compiled.priors) {
            rows.add_sum(formula, EvaluationMode::Sum(order), theta, 1.0, total);
        }
    }

    /// Adds the coefficient times the main sum, by the product rule.
    fn add_main_sum(
        &self,
        main: &MainSum,
        rows: &Rows,
        point: &[f64],
        order: DerivativeOrder,
        total: &mut Expansion,
    ) {
        let cached = self.compute_main_sum(main, rows, point, order);
        let (sum, sum_gradient) = match main.is_quadratic
            && rows.iter_parameter_indices().any(|index| cached.point[index] != point[index])
        {
            true => cached.sum.evaluate_series(&cached.point, point),
            false => (cached.sum.value, cached.sum.gradient.clone()),
        };
        let mut factor = self.data.row_weight;
        if let Some((formula, inputs)) = main.coefficient.as_ref().zip(self.coefficient.as_ref()) {
            let first_order = order.min(DerivativeOrder::Gradient);
            let mut coefficient = self.create_zeros(first_order);
            inputs.add_sum(
                formula,
                EvaluationMode::Sum(first_order),
                point,
                self.data.row_weight,
                &mut coefficient,
            );
            inputs.add_sum(formula, EvaluationMode::Sum(order), point, self.data.row_weight * sum, total);
            factor = coefficient.value;
            let derivatives = coefficient.gradient.iter().enumerate();
            for (i, derivative) in
                derivatives.filter(|&(_, &derivative)| derivative != 0.0 && order == DerivativeOrder::Hessian)
            {
                sum_gradient
                    .iter()
                    .enumerate()
                    .for_each(|(j, other)| total.hessian.add_pair(i, j, derivative * other));
            }
        } else {
            total.value += factor * sum;
        }
        total
            .gradient
            .iter_mut()
            .zip(&sum_gradient)
            .for_each(|(total, derivative)| *total += factor * derivative);
        if order == DerivativeOrder::Hessian {
            total.hessian.add_scaled(factor, &cached.sum.hessian);
        }
    }

    /// The main sum at `point` or, for a quadratic, at a point from which its Taylor series is accurate.
    fn compute_main_sum(
        &self,
        main: &MainSum,
        rows: &Rows,
        point: &[f64],
        order: DerivativeOrder,
    ) -> Rc<CachedEvaluation> {
        let has_series = main.is_quadratic && rows.count_visited_rows() > MIN_SERIES_ROW_COUNT;
        let is_reusable = |cached: &CachedEvaluation| {
            // The series loses digits once most of the sum has cancelled.
            let is_stable = || {
                (0.25..4.0).contains(&(cached.sum.evaluate_series(&cached.point, point).0 / cached.sum.value))
            };
            cached.order >= order
                && (rows.iter_parameter_indices().all(|index| cached.point[index] == point[index])
                    || (has_series && cached.order == DerivativeOrder::Hessian && is_stable()))
        };
        let cache = &self.cache.main_sum;
        if let Some(cached) = cache.borrow().as_ref().filter(|cached| is_reusable(cached)) {
            return cached.clone();
        }
        cache.take();
        let mut sum = self.create_zeros(order);
        rows.add_sum(&main.sum, EvaluationMode::Sum(order), point, 1.0, &mut sum);
        cache.borrow_mut().insert(Rc::new(CachedEvaluation { point: point.to_vec(), order, sum })).clone()
    }
}

impl<'a> DataRows<'a> {
    /// Computes the sufficient statistics and tabulates the counts.
    fn summarize_rows(
        &self,
        compiled: &CompiledModel,
        source: &InputSource<'_, 'a>,
    ) -> Result<DataSummary<'a>, CompileError> {
        let symbols = &compiled.statistics.symbols;
        let sums = if symbols.is_empty() {
            vec![]
        } else {
            self.statistics.compute_totals(&compiled.statistics.tape, symbols.len(), &[])
        };
        let outer = InputSource { sums: symbols.iter().cloned().zip(sums).collect(), ..source.clone() }
            .bind_inputs(&compiled.statistic_terms.inputs)?;
        let mut summary = DataSummary { outer, counted: vec![], constant: 0.0 };
        for (rows, (column, formula)) in self.counts.iter().zip(&compiled.count_terms) {
            let table = match source.find_variable(column) {
                Some(Variable::Scalar(numbers)) => count_frequencies(rows, numbers.get_summary()),
                _ => None,
            };
            let (len, stride, columns) = match table {
                Some((len, columns)) => (len, 1, columns.to_vec()),
                None => (rows.row_count, rows.stride, rows.columns.clone()),
            };
            let replaced = [column.clone(), get_weight_symbol()].into_iter().zip(columns).collect();
            let rows = Rows {
                stride,
                ..InputSource { row_count: len, column_overrides: replaced, ..source.clone() }
                    .bind_inputs(&formula.inputs)?
            };
            if !formula.body.has_parameter() {
                summary.constant += rows.compute_totals(
                    &formula.get_program(EvaluationMode::Sum(DerivativeOrder::Value)).tape,
                    1,
                    &[],
                )[0];
            }
            summary.counted.push(rows);
        }
        Ok(summary)
    }
}
