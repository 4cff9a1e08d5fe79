//! A formula's inputs, bound to the columns of a frame. Nothing is copied unless it is computed.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::formula::{EvaluationMode, Formula, Inputs, get_weight_symbol};
use super::predictors::{Predictor, Term};
use super::{CompileError, Layout};
use crate::algebra::{Expr, Head, Reduction, ReductionDomain, Role};
use crate::data::{Block, Frame, Variable};
use crate::math::{BLOCK, Precision};
use crate::model::Model;
use crate::table::{Codes, Numbers};

/// Provides the values of a formula's symbols.
#[derive(Clone)]
pub(super) struct InputSource<'s, 'a> {
    pub model: &'s Model,
    pub frame: &'s Frame<'a>,
    pub layout: &'s Layout,
    pub row_count: usize,
    /// Columns that override those of `frame`.
    pub column_overrides: Vec<(Expr, Input<'a>)>,
    /// The sufficient statistics.
    pub sums: Vec<(Expr, f64)>,
    /// The parameters, for sums over rows that involve them.
    pub theta: &'s [f64],
}

/// The bound inputs of a tape for a set of rows.
#[derive(Clone)]
pub(super) struct Rows<'a> {
    pub row_count: usize,
    /// A pass evaluates every `stride`-th block.
    pub stride: usize,
    /// The precision of the products in XᵀWX.
    pub precision: Precision,
    /// The index of each scalar parameter in the flat vector.
    pub parameters: Vec<usize>,
    pub constants: Vec<f64>,
    pub columns: Vec<Input<'a>>,
    /// The design matrices. Predictors with the same data share one.
    pub designs: Vec<Design<'a>>,
    pub predictors: Vec<LinearPredictor>,
}

/// A column input of a tape.
#[derive(Clone)]
pub(super) enum Input<'a> {
    Ones,
    Values(StoredColumn<'a>),
    /// The factor's multiplier, or 1, in the rows that have this code, and 0 in the others.
    Level(CodedFactor<'a>, u32),
}

#[derive(Clone)]
pub(super) enum StoredColumn<'a> {
    Shared(Numbers<'a>),
    Computed(Arc<Vec<f64>>),
}

/// The data of a predictor. Its *slots* are the dense columns, and then each factor's levels.
#[derive(Clone, Default)]
pub(super) struct Design<'a> {
    /// The source expressions, which identify equal designs.
    pub key: Vec<Expr>,
    /// `None` is a column of ones.
    pub dense: Vec<Option<StoredColumn<'a>>>,
    pub factors: Vec<CodedFactor<'a>>,
}

#[derive(Clone)]
pub(super) struct CodedFactor<'a> {
    pub codes: Codes,
    pub level_count: usize,
    pub multiplier: Option<StoredColumn<'a>>,
}

/// A predictor: a design, and the coefficient of each of its slots.
#[derive(Clone)]
pub(super) struct LinearPredictor {
    pub design: usize,
    /// A parameter index and a multiplier for each slot; `None` for a baseline level.
    pub slots: Vec<Option<(usize, f64)>>,
}

/// A subsample of the rows.
pub(super) enum RowSelection {
    /// Blocks at this stride, read without copying.
    Blocks(usize),
    /// The rows with these indices, copied.
    Rows(Vec<usize>),
}

impl Deref for StoredColumn<'_> {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        match self {
            StoredColumn::Shared(numbers) => numbers,
            StoredColumn::Computed(values) => values,
        }
    }
}

impl From<Vec<f64>> for StoredColumn<'_> {
    fn from(values: Vec<f64>) -> Self {
        StoredColumn::Computed(Arc::new(values))
    }
}

impl<'s, 'a> InputSource<'s, 'a> {
    pub fn new(model: &'s Model, frame: &'s Frame<'a>, layout: &'s Layout) -> Self {
        InputSource {
            model,
            frame,
            layout,
            row_count: frame.row_count,
            column_overrides: vec![],
            sums: vec![],
            theta: &[],
        }
    }

    pub fn bind_inputs(&self, inputs: &Inputs) -> Result<Rows<'a>, CompileError> {
        let mut rows = Rows {
            row_count: self.row_count,
            stride: 1,
            precision: Precision::Double,
            parameters: inputs
                .parameters
                .iter()
                .map(|p| Ok(self.find_entries(p)?.start))
                .collect::<Result<_, CompileError>>()?,
            constants: inputs
                .constants
                .iter()
                .map(|expr| self.evaluate_constant(expr))
                .collect::<Result<_, _>>()?,
            columns: inputs.columns.iter().map(|expr| self.bind_column(expr)).collect::<Result<_, _>>()?,
            designs: vec![],
            predictors: vec![],
        };
        for predictor in &inputs.predictors {
            self.add_predictor(predictor, &mut rows)?;
        }
        Ok(rows)
    }

    fn find_entries(&self, parameter: &Expr) -> Result<Range<usize>, CompileError> {
        self.layout.find_entries(parameter).ok_or_else(|| build_unsupported_error(parameter))
    }

    pub fn find_variable(&self, symbol: &Expr) -> Option<&'s Variable<'a>> {
        self.frame.variables.get(self.model.data.iter().position(|data| Some(&data.name) == symbol.name())?)
    }

    /// The value of a formula that is the same in every row.
    pub fn evaluate_uniform(&self, expr: &Expr) -> Result<f64, CompileError> {
        let formula = Formula::new(expr, &[EvaluationMode::Values])?;
        let rows = InputSource { row_count: 1, ..self.clone() }.bind_inputs(&formula.inputs)?;
        Ok(rows.compute_values(&formula, self.theta)[0])
    }

    fn evaluate_constant(&self, expr: &Expr) -> Result<f64, CompileError> {
        let weights = self.frame.weights.as_deref();
        match expr.parts() {
            _ if let Some((_, sum)) = self.sums.iter().find(|(symbol, _)| symbol == expr) => Ok(*sum),
            (Head::Symbol(symbol), _) if symbol.role == Role::RowCount => {
                Ok(compute_total_weight(self.frame))
            }
            (Head::Symbol(symbol), _) => {
                let index = self.model.constants.iter().position(|constant| constant.name == symbol.name);
                index.map(|index| self.frame.constants[index]).ok_or_else(|| build_unsupported_error(expr))
            }
            (Head::Reduce(reduction, ReductionDomain::Rows), [body]) => {
                let source =
                    InputSource { row_count: self.frame.row_count, column_overrides: vec![], ..self.clone() };
                let values = source.compute_values(body)?.into_iter().enumerate();
                let weighted = values.map(|(row, value)| (value, weights.map_or(1.0, |w| w[row])));
                Ok(reduce_weighted(*reduction, weighted.filter(|&(_, weight)| weight > 0.0)))
            }
            _ => Err(build_unsupported_error(expr)),
        }
    }

    /// A lower bound on the range of a formula in the data, from the first block of rows.
    pub fn estimate_range(&self, expr: &Expr) -> f64 {
        let values = InputSource { row_count: self.row_count.min(crate::math::BLOCK), ..self.clone() }
            .compute_values(expr)
            .unwrap_or_default();
        values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
            - values.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The value of a formula in each row.
    pub fn compute_values(&self, expr: &Expr) -> Result<Vec<f64>, CompileError> {
        let formula = Formula::new(expr, &[EvaluationMode::Values])?;
        Ok(self.bind_inputs(&formula.inputs)?.compute_values(&formula, self.theta))
    }

    pub fn bind_column(&self, expr: &Expr) -> Result<Input<'a>, CompileError> {
        if let Some((_, input)) = self.column_overrides.iter().find(|(symbol, _)| symbol == expr) {
            return Ok(input.clone());
        }
        let shared = |numbers: &Numbers<'a>| Input::Values(StoredColumn::Shared(numbers.clone()));
        if *expr == get_weight_symbol() {
            return Ok(self.frame.weights.as_ref().map_or(Input::Ones, shared));
        }
        if expr.as_symbol().is_none() {
            return Ok(Input::Values(self.compute_values(expr)?.into()));
        }
        let entry = expr.args().first().and_then(Expr::as_integer).and_then(|i| usize::try_from(i).ok());
        match (self.find_variable(expr), entry) {
            (Some(Variable::Scalar(numbers)), None) => Ok(shared(numbers)),
            (Some(Variable::Class(class)), Some(level)) => {
                let coded = CodedFactor {
                    codes: class.codes.clone(),
                    level_count: class.levels.len(),
                    multiplier: None,
                };
                Ok(Input::Level(coded, level as u32))
            }
            (Some(Variable::Design(design)), Some(mut entry)) => {
                for block in &design.blocks {
                    match block {
                        _ if entry >= block.count_entries() => entry -= block.count_entries(),
                        Block::Intercept => return Ok(Input::Ones),
                        Block::Dense(numbers) => return Ok(shared(numbers)),
                        Block::Factor(factor) => {
                            return Ok(Input::Level(factor.into(), (entry + factor.first_code) as u32));
                        }
                    }
                }
                Err(build_unsupported_error(expr))
            }
            _ => Err(build_unsupported_error(expr)),
        }
    }

    fn add_predictor(&self, predictor: &Predictor, rows: &mut Rows<'a>) -> Result<(), CompileError> {
        let mut design = Design::default();
        let (mut slots, mut level_slots) = (vec![], vec![]);
        let mut add_factor = |design: &mut Design<'a>,
                              coded: CodedFactor<'a>,
                              first: usize,
                              parameter_index: usize,
                              coefficient: f64| {
            level_slots.extend(
                (0..coded.level_count)
                    .map(|code| Some((parameter_index + code.checked_sub(first)?, coefficient))),
            );
            design.factors.push(coded);
        };
        for (coefficient, term) in &predictor.terms {
            match term {
                Term::Scaled { parameter, column } => {
                    design.key.push(column.clone());
                    design.dense.push(if column.is_one() { None } else { self.bind_dense_column(column)? });
                    slots.push(Some((self.find_entries(parameter)?.start, *coefficient)));
                }
                Term::Entries(parameter) => {
                    let entries = self.find_entries(parameter)?;
                    rows.row_count = entries.len();
                    design.key.push(parameter.clone());
                    let coded = CodedFactor {
                        codes: Arc::new((0..rows.row_count as u32).collect()),
                        level_count: rows.row_count,
                        multiplier: None,
                    };
                    add_factor(&mut design, coded, 0, entries.start, *coefficient);
                }
                Term::Dot { coefficients, vector } => {
                    design.key.push(vector.clone());
                    let mut parameter_index = self.find_entries(coefficients)?.start;
                    let blocks = match self.find_variable(vector) {
                        Some(Variable::Design(shared)) => &shared.blocks[..],
                        Some(Variable::Class(class)) => {
                            let coded = CodedFactor {
                                codes: class.codes.clone(),
                                level_count: class.levels.len(),
                                multiplier: None,
                            };
                            add_factor(&mut design, coded, 1, parameter_index, *coefficient);
                            continue;
                        }
                        _ => return Err(build_unsupported_error(vector)),
                    };
                    for block in blocks {
                        match block {
                            Block::Intercept => design.dense.push(None),
                            Block::Dense(numbers) => {
                                design.dense.push(Some(StoredColumn::Shared(numbers.clone())))
                            }
                            Block::Factor(factor) => add_factor(
                                &mut design,
                                factor.into(),
                                factor.first_code,
                                parameter_index,
                                *coefficient,
                            ),
                        }
                        slots.resize(design.dense.len(), Some((parameter_index, *coefficient)));
                        parameter_index += block.count_entries();
                    }
                }
            }
        }
        slots.append(&mut level_slots);
        let index =
            rows.designs.iter().position(|existing| existing.key == design.key).unwrap_or_else(|| {
                rows.designs.push(design);
                rows.designs.len() - 1
            });
        rows.predictors.push(LinearPredictor { design: index, slots });
        Ok(())
    }

    fn bind_dense_column(&self, expr: &Expr) -> Result<Option<StoredColumn<'a>>, CompileError> {
        if !expr.varies_by_row() {
            return Ok(Some(self.compute_values(expr)?.into()));
        }
        Ok(match self.bind_column(expr)? {
            Input::Ones => None,
            Input::Values(values) => Some(values),
            level => Some((0..self.row_count).map(|row| level.get_value(row)).collect::<Vec<_>>().into()),
        })
    }
}

/// `n`: the sum of the weights, or the number of rows.
pub fn compute_total_weight(frame: &Frame) -> f64 {
    frame.weights.as_ref().map_or(frame.row_count as f64, |weights| weights.iter().sum())
}

fn build_unsupported_error(expr: &Expr) -> CompileError {
    CompileError::Unsupported(expr.to_string())
}

/// Reduces values, each with a positive weight.
fn reduce_weighted(reduction: Reduction, values: impl Iterator<Item = (f64, f64)>) -> f64 {
    match reduction {
        Reduction::Sum => values.map(|(value, weight)| value * weight).sum(),
        Reduction::Product => values.map(|(value, weight)| value.powf(weight)).product(),
        Reduction::Max => values.fold(f64::NEG_INFINITY, |maximum, (value, _)| maximum.max(value)),
        Reduction::Min => values.fold(f64::INFINITY, |minimum, (value, _)| minimum.min(value)),
        Reduction::Median => {
            let mut sorted: Vec<(f64, f64)> = values.collect();
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut remaining_weight = sorted.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
            let middle = sorted.iter().find(|(_, weight)| {
                remaining_weight -= weight;
                remaining_weight <= 0.0
            });
            middle.map_or(f64::NAN, |&(value, _)| value)
        }
    }
}

impl<'a> From<&crate::data::Factor<'a>> for CodedFactor<'a> {
    fn from(factor: &crate::data::Factor<'a>) -> Self {
        CodedFactor {
            codes: factor.codes.clone(),
            level_count: factor.level_count,
            multiplier: factor.multiplier.clone().map(StoredColumn::Shared),
        }
    }
}

impl<'a> StoredColumn<'a> {
    /// The minimum and the maximum.
    pub fn compute_range(&self) -> [f64; 2] {
        match self {
            StoredColumn::Shared(numbers) => [numbers.get_summary().min, numbers.get_summary().max],
            StoredColumn::Computed(values) => super::column_ranges::compute_range(values),
        }
    }

    fn select_rows(&self, rows: &[usize]) -> StoredColumn<'a> {
        let values: &[f64] = self;
        rows.iter().map(|&row| values[row]).collect::<Vec<_>>().into()
    }
}

impl<'a> CodedFactor<'a> {
    fn select_rows(&self, rows: &[usize]) -> CodedFactor<'a> {
        let codes = Arc::new(rows.iter().map(|&row| self.codes[row]).collect());
        CodedFactor {
            codes,
            level_count: self.level_count,
            multiplier: self.multiplier.as_ref().map(|values| values.select_rows(rows)),
        }
    }

    /// The design entry of the level of `row`.
    pub fn get_multiplier(&self, row: usize) -> f64 {
        self.multiplier.as_ref().map_or(1.0, |values| values[row])
    }
}

impl<'a> Input<'a> {
    pub fn get_value(&self, row: usize) -> f64 {
        match self {
            Input::Ones => 1.0,
            Input::Values(values) => values[row],
            Input::Level(coded, level) => {
                if coded.codes[row] == *level {
                    coded.get_multiplier(row)
                } else {
                    0.0
                }
            }
        }
    }

    fn select_rows(&self, rows: &[usize]) -> Input<'a> {
        match self {
            Input::Ones => Input::Ones,
            Input::Values(values) => Input::Values(values.select_rows(rows)),
            Input::Level(coded, level) => Input::Level(coded.select_rows(rows), *level),
        }
    }
}

impl Design<'_> {
    /// The first slot of each factor, with the factor.
    pub fn iter_factor_slots(&self) -> impl Iterator<Item = (usize, &CodedFactor<'_>)> {
        self.factors.iter().scan(self.dense.len(), |next, factor| {
            Some((std::mem::replace(next, *next + factor.level_count), factor))
        })
    }
}

impl<'a> Rows<'a> {
    /// The blocks that a pass visits.
    pub fn iter_blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + use<> {
        let len = self.row_count;
        (self.stride / 2 * BLOCK..len)
            .step_by(self.stride * BLOCK)
            .map(move |start| start..len.min(start + BLOCK))
    }

    /// The number of rows that a pass visits.
    pub fn count_visited_rows(&self) -> usize {
        let mut blocks = self.iter_blocks();
        blocks.next_back().map_or(0, |last| blocks.len() * BLOCK + last.len())
    }

    pub fn select_rows(&self, selection: &RowSelection) -> Rows<'a> {
        let rows = match selection {
            RowSelection::Blocks(stride) => return Rows { stride: *stride, ..self.clone() },
            RowSelection::Rows(rows) => rows,
        };
        let select_design_rows = |design: &Design<'a>| Design {
            key: design.key.clone(),
            dense: design
                .dense
                .iter()
                .map(|column| column.as_ref().map(|values| values.select_rows(rows)))
                .collect(),
            factors: design.factors.iter().map(|factor| factor.select_rows(rows)).collect(),
        };
        Rows {
            row_count: rows.len(),
            stride: 1,
            precision: self.precision,
            parameters: self.parameters.clone(),
            constants: self.constants.clone(),
            columns: self.columns.iter().map(|column| column.select_rows(rows)).collect(),
            designs: self.designs.iter().map(select_design_rows).collect(),
            predictors: self.predictors.clone(),
        }
    }

    /// The index of every parameter that the rows read, repeated for each use.
    pub fn iter_parameter_indices(&self) -> impl Iterator<Item = usize> {
        let slots = self.predictors.iter().flat_map(|linear| linear.slots.iter().flatten());
        slots.map(|&(parameter_index, _)| parameter_index).chain(self.parameters.iter().copied())
    }

    /// The parameters of each factor in each predictor.
    pub fn list_factor_ranges(&self) -> Vec<Range<usize>> {
        let ranges = self.predictors.iter().flat_map(|linear| {
            self.designs[linear.design].iter_factor_slots().filter_map(|(first, factor)| {
                let mut slots = linear.slots[first..first + factor.level_count].iter().flatten();
                let start = slots.next()?.0;
                Some(start..start + 1 + slots.count())
            })
        });
        ranges.collect()
    }

    /// Whether each row reads at most one parameter in `range`, so that their Hessian block is diagonal.
    pub fn is_diagonal_block(&self, range: &Range<usize>) -> bool {
        let read_count =
            self.iter_parameter_indices().filter(|parameter_index| range.contains(parameter_index)).count();
        let in_one_factor = || {
            self.list_factor_ranges()
                .iter()
                .any(|factor_range| factor_range.start <= range.start && range.end <= factor_range.end)
        };
        read_count <= 1 || (read_count == range.len() && in_one_factor())
    }
}
