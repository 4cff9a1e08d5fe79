//! The steps from a table to a frame.

use super::checks::DataChecker;
use super::coding::{CodedPart, align_levels, build_interaction_block, encode_factor};
use super::compute::{Bindings, Constants};
use super::error::DataError;
use super::frame::{Block, Class, Coding, Design, Frame, Variable};
use super::inputs::{Input, InputKind, evaluate_inputs};
use super::limits::{MAX_LEVEL_COUNT, MAX_PARAMETER_COUNT};
use super::missing::CompleteCaseFilter;
use super::options::DataOptions;
use super::resolver::ColumnResolver;
use super::selection::is_used_by;
use crate::algebra::{Expr, Set};
use crate::model::{Data, DataCheck, DataSource, Labelled, Model};
use crate::table::{ColumnSelection, Numbers, Table, Values, Warning, escape_and_truncate};

impl<'a> Frame<'a> {
    /// Builds the data of `model` from the columns of `table`.
    pub fn new(model: &Model, table: Table<'a>, options: &DataOptions) -> Result<Frame<'a>, DataError> {
        Ok(FrameBuilder::new(model, &list_fit_formulas(model), options, None)?
            .build_checked(table, &model.select_columns(options))?
            .0)
    }

    /// As [`Frame::new`], without verifying the model's conditions.
    pub(super) fn new_unchecked(
        model: &Model,
        table: Table<'a>,
        options: &DataOptions,
    ) -> Result<Frame<'a>, DataError> {
        Ok(FrameBuilder::new(model, &list_fit_formulas(model), options, None)?
            .build_unchecked(table, &model.select_columns(options))?
            .0)
    }

    /// Builds the variables that `formulas` need from new data, with the `coding` of an earlier fit. The
    /// frame may have no rows. Also returns the mask of the rows kept, or `None` if all are kept.
    pub(crate) fn for_formulas(
        model: &Model,
        table: Table<'a>,
        options: &DataOptions,
        formulas: &[Expr],
        coding: &Coding,
    ) -> Result<(Frame<'a>, Option<Vec<bool>>), DataError> {
        FrameBuilder::new(model, formulas, options, Some(coding))?
            .build_checked(table, &model.select_columns_for(formulas, coding))
    }
}

/// Returns the expressions that a fit evaluates on a frame.
fn list_fit_formulas(model: &Model) -> Vec<Expr> {
    [&model.likelihood].into_iter().chain(&model.weight).cloned().collect()
}

struct FrameBuilder<'b> {
    model: &'b Model,
    /// The expressions that will be evaluated on the frame.
    formulas: &'b [Expr],
    cluster: Option<&'b str>,
    constants: Constants,
    /// The coding of an earlier fit.
    fitted_coding: Option<&'b Coding>,
}

impl<'b> FrameBuilder<'b> {
    fn new(
        model: &'b Model,
        formulas: &'b [Expr],
        options: &'b DataOptions,
        fitted_coding: Option<&'b Coding>,
    ) -> Result<FrameBuilder<'b>, DataError> {
        let constants = Constants::new(model, &options.set)?;
        Ok(FrameBuilder { model, formulas, cluster: options.cluster.as_deref(), constants, fitted_coding })
    }

    fn build_checked<'a>(
        &self,
        table: Table<'a>,
        selection: &ColumnSelection,
    ) -> Result<(Frame<'a>, Option<Vec<bool>>), DataError> {
        let (mut frame, row_mask) = self.build_unchecked(table, selection)?;
        self.verify_frame(&mut frame)?;
        replace_unneeded_values(self.model, &mut frame);
        frame.warnings = frame.warnings.into_iter().collect::<Set<_>>().into_iter().collect();
        Ok((frame, row_mask))
    }

    /// Computes and codes the variables in the complete rows.
    fn build_unchecked<'a>(
        &self,
        table: Table<'a>,
        selection: &ColumnSelection,
    ) -> Result<(Frame<'a>, Option<Vec<bool>>), DataError> {
        let (model, constants) = (self.model, &self.constants);
        let mut resolver = ColumnResolver::new(&table, selection.list_names(), self.fitted_coding)?;
        if table.rows == 0 && self.fitted_coding.is_none() {
            return Err(DataError::NoRows);
        }
        let mut inputs =
            evaluate_inputs(model, &|data| self.is_required(data), self.cluster, constants, &mut resolver)?;
        let case_filter = CompleteCaseFilter {
            model,
            formulas: self.formulas,
            constants,
            table: &table,
            scalars: self.collect_scalars(&inputs),
        };
        let (row_mask, dropped) = case_filter.compute_row_mask(&inputs)?;
        if dropped.rows == table.rows && self.fitted_coding.is_none() {
            return Err(DataError::AllRowsIncomplete(dropped.to_string()));
        }
        let mut frame = Frame {
            row_count: table.rows - dropped.rows,
            constants: constants.values.clone(),
            lines: row_mask
                .as_ref()
                .map_or_else(|| table.lines.clone(), |row_mask| table.lines.filter_rows(row_mask)),
            dropped,
            warnings: table.warnings.iter().cloned().chain(resolver.warnings).collect(),
            coding: resolver.coding,
            ..Frame::default()
        };
        // Dropping the table makes the inputs the sole owners of their values, so filtering does not copy.
        drop(case_filter);
        drop(table);
        if let Some(row_mask) = &row_mask {
            let column_inputs = inputs.iter_mut().filter(|input| input.kind != InputKind::Intercept);
            column_inputs.for_each(|input| input.values.retain_rows(row_mask));
        }
        self.encode_variables(inputs, &mut frame)?;
        Ok((frame, row_mask))
    }

    fn is_required(&self, data: &Data) -> bool {
        self.fitted_coding.is_none() || is_used_by(data, self.formulas)
    }

    fn collect_scalars<'a>(&self, inputs: &[Input<'a>]) -> Bindings<'a> {
        let bind_scalar = |input: &Input<'a>| match (&self.model.data[input.owner?], &input.values) {
            (data @ Data { source: DataSource::Scalar(_), .. }, Values::Numbers(values)) => {
                Some((data.symbol.clone(), values.clone()))
            }
            _ => None,
        };
        inputs.iter().filter_map(bind_scalar).collect()
    }

    /// Encodes `inputs` as the variables and the clusters of `frame`.
    fn encode_variables<'a>(&self, inputs: Vec<Input<'a>>, frame: &mut Frame<'a>) -> Result<(), DataError> {
        let mut inputs = inputs.into_iter().peekable();
        for (index, data) in self.model.data.iter().enumerate() {
            let mut items: Vec<Vec<CodedPart>> = vec![];
            while let Some(input) = inputs.next_if(|input| input.owner == Some(index)) {
                items.resize_with(input.item_index + 1, Vec::new);
                let item_index = input.item_index;
                items[item_index].extend(self.encode_input(input, frame)?);
            }
            let variable = match (&data.source, items.first().and_then(|parts| parts.first())) {
                _ if !self.is_required(data) => create_empty_variable(data, &frame.coding),
                (DataSource::Scalar(_), Some(CodedPart::Number(_, values))) => {
                    Variable::Scalar(values.clone())
                }
                (DataSource::Class(_), Some(CodedPart::Factor { class, .. })) => {
                    frame
                        .warnings
                        .extend(self.fitted_coding.is_none().then(|| create_baseline_warning(class)));
                    Variable::Class(require_two_levels(class.clone(), "classes")?)
                }
                _ => {
                    let design = build_design(&items)?;
                    frame.coding.entries.insert(data.name.to_string(), design.labels.clone());
                    Variable::Design(design)
                }
            };
            frame.variables.push(variable);
        }
        let clusters = inputs.next().map(|input| encode_factor(&input.label, input.values, usize::MAX));
        frame.clusters = clusters.map(|class| require_two_levels(class?, "clusters")).transpose()?;
        Ok(())
    }

    fn encode_input<'a>(
        &self,
        input: Input<'a>,
        frame: &mut Frame,
    ) -> Result<Option<CodedPart<'a>>, DataError> {
        let (keep_first, values) = match (input.kind, input.values) {
            (InputKind::Number, Values::Numbers(values)) => {
                return Ok(Some(CodedPart::Number(input.label, values)));
            }
            (InputKind::Factor { keep_first }, values) => (keep_first, values),
            _ => return Ok(None),
        };
        let class = encode_factor(&input.label, values, MAX_LEVEL_COUNT)?;
        if let Some(fitted_coding) = self.fitted_coding {
            let known_levels = fitted_coding.levels.get(&class.label).map_or(&[][..], Vec::as_slice);
            return Ok(Some(CodedPart::Factor {
                class: align_levels(class, known_levels, &frame.lines)?,
                keep_first,
            }));
        }
        frame.warnings.extend((!keep_first).then(|| create_baseline_warning(&class)));
        frame.coding.levels.insert(input.label, class.levels.clone());
        Ok(Some(CodedPart::Factor { class, keep_first }))
    }

    /// Verifies the model's conditions and the limit on parameters, and computes the weights.
    fn verify_frame(&self, frame: &mut Frame) -> Result<(), DataError> {
        let checker = DataChecker { model: self.model, frame, constants: &self.constants };
        let unused_data: Vec<&Data> = self.model.data.iter().filter(|data| !self.is_required(data)).collect();
        let is_applicable =
            |check: &&DataCheck| !unused_data.iter().any(|data| check.test.contains_symbol(&data.name));
        self.model
            .checks
            .iter()
            .filter(is_applicable)
            .try_for_each(|check| checker.verify_condition(check))?;
        let parameter_count = count_parameters(self.model, frame);
        if parameter_count > MAX_PARAMETER_COUNT {
            return Err(DataError::TooManyParameters(parameter_count));
        }
        if let (Some(weight), None) = (&self.model.weight, self.fitted_coding) {
            frame.weights = Some(checker.compute_weights(weight)?);
        }
        Ok(())
    }
}

fn build_design<'a>(items: &[Vec<CodedPart<'a>>]) -> Result<Design<'a>, DataError> {
    let mut design = Design::default();
    for parts in items {
        let (block, labels) = build_interaction_block(parts)?;
        design.blocks.extend((!labels.is_empty()).then_some(block));
        design.labels.extend(labels);
        if design.labels.len() > MAX_PARAMETER_COUNT {
            return Err(DataError::TooManyParameters(design.labels.len()));
        }
    }
    Ok(design)
}

/// Returns a variable with no rows, which only determines the shape of the parameters.
fn create_empty_variable<'a>(data: &Data, coding: &Coding) -> Variable<'a> {
    match &data.source {
        DataSource::Scalar(_) => Variable::Scalar(vec![].into()),
        DataSource::Class(Labelled { label, .. }) => Variable::Class(Class {
            label: label.clone(),
            codes: Default::default(),
            levels: coding.levels.get(label).cloned().unwrap_or_default(),
        }),
        DataSource::Vector(_) => Variable::Design(Design {
            blocks: vec![],
            labels: coding.entries.get(&*data.name).cloned().unwrap_or_default(),
        }),
    }
}

fn create_baseline_warning(class: &Class) -> Warning {
    let (factor, level) = (class.label.clone(), class.levels.first().cloned().unwrap_or_default());
    match class.levels.len() {
        0 | 1 => Warning::SingleLevel { factor, level },
        _ => Warning::BaselineLevel { factor, level },
    }
}

fn require_two_levels(class: Class, group_kind: &'static str) -> Result<Class, DataError> {
    match &class.levels[..] {
        [level] => Err(DataError::SingleLevel {
            label: escape_and_truncate(&class.label),
            level: escape_and_truncate(level),
            group_kind,
        }),
        _ => Ok(class),
    }
}

fn count_parameters(model: &Model, frame: &Frame) -> usize {
    let count_entries = |axis| match model
        .data
        .iter()
        .position(|data| data.name == axis)
        .map(|index| &frame.variables[index])
    {
        Some(Variable::Class(class)) => class.levels.len().saturating_sub(1),
        Some(Variable::Design(design)) => design.labels.len(),
        _ => 1,
    };
    let symbols = model.parameters.iter().filter_map(|parameter| parameter.symbol.as_symbol());
    symbols.map(|symbol| symbol.axes.iter().cloned().map(count_entries).product::<usize>()).sum()
}

/// Replaces each non-finite value, which its row does not need, with a finite value of its column.
/// The endpoint of an interval keeps its infinite values.
fn replace_unneeded_values(model: &Model, frame: &mut Frame) {
    let replace_non_finite = |values: &mut Numbers| {
        if !values.get_summary().is_finite() {
            let replacement = values.iter().copied().find(|value| value.is_finite()).unwrap_or(1.0);
            values.modify_values(|values| {
                values.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = replacement)
            });
        }
    };
    for (data, variable) in model.data.iter().zip(&mut frame.variables) {
        match variable {
            Variable::Scalar(values)
                if !values.get_summary().is_finite()
                    && model.get_likelihood_at_infinity(&data.symbol, true).is_some() =>
            {
                let replacement = values.iter().copied().find(|value| value.is_finite()).unwrap_or(1.0);
                values.modify_values(|values| {
                    values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = replacement)
                });
            }
            Variable::Scalar(values) => replace_non_finite(values),
            Variable::Class(_) => {}
            Variable::Design(design) => design.blocks.iter_mut().for_each(|block| match block {
                Block::Dense(values) => replace_non_finite(values),
                Block::Factor(factor) => factor.multiplier.iter_mut().for_each(replace_non_finite),
                Block::Intercept => {}
            }),
        }
    }
}
