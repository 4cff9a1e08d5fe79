//! Evaluates expressions in columns and constants for every row, and analyzes which rows need a subterm.

use super::error::DataError;
use crate::algebra::{Expr, Head};
use crate::math::map_parallel;
use crate::math::{BLOCK, Func};
use crate::model::Model;
use crate::table::{ColumnBuffer, Numbers};
use crate::tape::{Signature, Tape};

/// The number of rows in each parallel task, which amortizes the creation of its workspace.
const TASK_ROW_COUNT: usize = 512 * BLOCK;

/// Symbols with their column values.
pub(super) type Bindings<'a> = Vec<(Expr, Numbers<'a>)>;

/// The model's constants with their values.
#[derive(Default)]
pub(super) struct Constants {
    symbols: Vec<Expr>,
    pub values: Vec<f64>,
}

impl Constants {
    /// Evaluates the constants of `model`, except those that `overrides` overrides.
    pub(super) fn new(model: &Model, overrides: &[(String, f64)]) -> Result<Constants, DataError> {
        let names: Vec<&str> = model.constants.iter().map(|constant| &*constant.name).collect();
        if let Some((name, _)) = overrides.iter().find(|(name, _)| !names.contains(&name.as_str())) {
            let available = names.into_iter().map(str::to_owned).collect();
            return Err(DataError::UnknownConstant { name: name.clone(), available });
        }
        let mut constants = Constants::default();
        for constant in &model.constants {
            let subject = constant.name.to_string();
            let value = match (overrides.iter().rfind(|(name, _)| *name == subject), &constant.value) {
                (Some(&(_, value)), _) => value,
                (None, Some(formula)) => constants.evaluate_scalar(formula)?,
                (None, None) => return Err(DataError::UnsetConstant(subject)),
            };
            if !value.is_finite() {
                return Err(DataError::InvalidConstant {
                    subject,
                    value,
                    requirement: "a finite number".into(),
                });
            }
            constants.symbols.push(constant.symbol.clone());
            constants.values.push(value);
        }
        Ok(constants)
    }

    /// Evaluates `formula`, which contains only constants.
    pub(super) fn evaluate_scalar(&self, formula: &Expr) -> Result<f64, DataError> {
        Ok(self.compile_tape(formula, &[])?.evaluate_scalars(&self.values)[0])
    }

    /// Evaluates `formula` in each of `row_count` rows, with the columns in `bindings`.
    pub(super) fn evaluate_rows<'a>(
        &self,
        formula: &Expr,
        bindings: &[(Expr, Numbers<'a>)],
        row_count: usize,
    ) -> Result<Numbers<'a>, DataError> {
        if let Some((_, column)) = bindings.iter().find(|(symbol, _)| symbol == formula) {
            return Ok(column.clone());
        }
        let symbols: Vec<Expr> = bindings.iter().map(|(symbol, _)| symbol.clone()).collect();
        let tape = self.compile_tape(formula, &symbols)?;
        let mut values = ColumnBuffer::allocate_zeroed(row_count);
        map_parallel(values.chunks_mut(TASK_ROW_COUNT).enumerate().collect(), |(task_index, values)| {
            let mut workspace = tape.create_workspace();
            tape.bind_scalars(&mut workspace, &self.values);
            for (block_index, output) in values.chunks_mut(BLOCK).enumerate() {
                let start = task_index * TASK_ROW_COUNT + block_index * BLOCK;
                let block_length = output.len();
                tape.run_block(&mut workspace, block_length, |column| {
                    &bindings[column].1[start..start + block_length]
                });
                output.copy_from_slice(workspace.get_row_output(0));
            }
        });
        Ok(values.into())
    }

    fn compile_tape(&self, formula: &Expr, columns: &[Expr]) -> Result<Tape, DataError> {
        let rows = std::slice::from_ref(formula);
        let signature = Signature { columns, scalars: &self.symbols, rows, sums: &[] };
        Tape::compile_signature(&signature).map_err(|_| DataError::UnsupportedExpression(formula.to_string()))
    }
}

/// The conditions under which a row does not need a subterm of a formula.
pub(super) struct DependencyAnalysis<'g> {
    /// Returns whether the row's data determine a subterm's value.
    pub is_known: &'g dyn Fn(&Expr) -> bool,
    /// Whether a zero factor or exponent also makes a subterm unneeded, as an untaken branch does.
    pub zero_eliminates: bool,
}

impl DependencyAnalysis<'_> {
    /// Returns a condition that is 0 in the rows where `formula` does not depend on any subterm that
    /// satisfies `is_target`, and NaN where that is undetermined.
    pub(super) fn build_dependency_condition(
        &self,
        formula: &Expr,
        is_target: &dyn Fn(&Expr) -> bool,
    ) -> Expr {
        let mut conditions = crate::algebra::Map::default();
        for subterm in formula.list_subterms() {
            let get_condition = |arg: &Expr| -> Expr { Expr::clone(&conditions[arg]) };
            let join_arguments =
                || subterm.args().iter().map(get_condition).fold(Expr::zero(), build_disjunction);
            let require_nonzero = |condition: Expr, guard: &Expr| match self.zero_eliminates
                && guard.varies_by_row()
                && (self.is_known)(guard)
            {
                true => build_conjunction(condition, guard.apply_binary(Func::NotEqual, &Expr::zero())),
                false => condition,
            };
            let condition = match subterm.parts() {
                _ if is_target(&subterm) => Expr::one(),
                _ if join_arguments().is_zero() => Expr::zero(),
                (Head::Call(Func::If), [test, if_true, if_false]) if (self.is_known)(test) => {
                    let branch = match (get_condition(if_true), get_condition(if_false)) {
                        (if_true, if_false) if if_true == if_false => if_true,
                        (if_true, if_false) => {
                            Expr::new_call(Func::If, vec![test.clone(), if_true, if_false])
                        }
                    };
                    build_disjunction(get_condition(test), branch)
                }
                // A logical operator propagates NaN itself, unless its other operand determines the result.
                (Head::Call(Func::And | Func::Or), _) if !self.zero_eliminates => Expr::zero(),
                (Head::Pow, [base, exponent]) => {
                    build_disjunction(require_nonzero(get_condition(base), exponent), get_condition(exponent))
                }
                (Head::Mul, factors) => factors
                    .iter()
                    .filter(|factor| get_condition(factor).is_zero())
                    .fold(join_arguments(), require_nonzero),
                _ => join_arguments(),
            };
            conditions.insert(subterm, condition);
        }
        conditions[formula].clone()
    }
}

pub(super) fn build_disjunction(left: Expr, right: Expr) -> Expr {
    match (left.is_zero() || right.is_one(), right.is_zero() || left.is_one() || left == right) {
        (true, _) => right,
        (_, true) => left,
        _ => left.apply_binary(Func::Or, &right),
    }
}

pub(super) fn build_conjunction(left: Expr, right: Expr) -> Expr {
    match (left.is_one() || right.is_zero(), right.is_one() || left.is_zero()) {
        (true, _) => right,
        (_, true) => left,
        _ => left.apply_binary(Func::And, &right),
    }
}
