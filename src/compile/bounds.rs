//! The bounds of the parameters.

use super::CompileError;
use super::compiled_model::CompiledModel;
use super::formula::{EvaluationMode, Formula, Output};
use super::rows::{InputSource, Rows};
use crate::objective::BoundValue;

/// The lower and upper bound of each declared parameter.
pub(super) struct Bounds<'a>(Vec<[Bound<'a>; 2]>);

enum Bound<'a> {
    Constant(f64),
    /// The inputs of a formula in earlier parameters.
    Dependent(Rows<'a>),
}

impl<'a> Bounds<'a> {
    pub fn new(compiled: &CompiledModel, source: &InputSource<'_, 'a>) -> Result<Bounds<'a>, CompileError> {
        let bind_bound = |formula: &Option<Formula>, default: f64| {
            let Some(formula) = formula else { return Ok::<_, CompileError>(Bound::Constant(default)) };
            let rows = source.bind_inputs(&formula.inputs)?;
            Ok(match formula.body.has_parameter() {
                true => Bound::Dependent(rows),
                false => Bound::Constant(evaluate_bound(formula, &rows, &[]).value),
            })
        };
        let bounds = compiled.bounds.iter().map(|[lower, upper]| {
            Ok([bind_bound(lower, f64::NEG_INFINITY)?, bind_bound(upper, f64::INFINITY)?])
        });
        bounds.collect::<Result<_, _>>().map(Bounds)
    }

    /// The bounds of the declared parameter at `declared_index`.
    pub fn compute_values(
        &self,
        compiled: &CompiledModel,
        declared_index: usize,
        theta: &[f64],
    ) -> [BoundValue; 2] {
        [0, 1].map(|side| match (&self.0[declared_index][side], &compiled.bounds[declared_index][side]) {
            (Bound::Dependent(rows), Some(formula)) => evaluate_bound(formula, rows, theta),
            (Bound::Constant(value), _) => BoundValue::from_constant(*value),
            (Bound::Dependent(_), None) => unreachable!("a dependent bound has a formula"),
        })
    }
}

fn evaluate_bound(formula: &Formula, rows: &Rows, theta: &[f64]) -> BoundValue {
    let program = formula.get_program(EvaluationMode::Gradients);
    let outputs = program.tape.evaluate_scalars(&rows.collect_scalars(theta));
    let gradient = program.rows.iter().zip(&outputs).filter_map(|(output, &derivative)| match *output {
        Output::First(channel) => Some((rows.parameters[channel], derivative)),
        _ => None,
    });
    BoundValue { value: outputs[0], gradient: gradient.collect() }
}
