//! One formula with its derivatives, compiled to tapes. Nothing here depends on the data.

use super::CompileError;
use super::predictors::{self, Predictor, Term};
use super::unroll::has_role;
use crate::algebra::{Expr, Head, Map, Role, Set, compute_derivative};
use crate::math::Func;
use crate::objective::DerivativeOrder;
use crate::tape::{Signature, Tape};

/// What a pass over the rows computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EvaluationMode {
    /// The sum over rows, with its derivatives up to this order.
    Sum(DerivativeOrder),
    /// As `Sum(Hessian)`, with the outer product of each row's gradient in place of its Hessian.
    OuterProducts,
    /// Each row's value.
    Values,
    /// Each row's value and gradient.
    Gradients,
}

impl EvaluationMode {
    pub const SUMS: &[EvaluationMode] = &[
        EvaluationMode::Sum(DerivativeOrder::Value),
        EvaluationMode::Sum(DerivativeOrder::Gradient),
        EvaluationMode::Sum(DerivativeOrder::Hessian),
    ];
}

/// The inputs of a formula. Its *channels* are its predictors followed by its scalar parameters.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    pub predictors: Vec<Predictor>,
    pub parameters: Vec<Expr>,
    /// Constants, `n`, and sums over the data.
    pub constants: Vec<Expr>,
    /// Data columns, and parameter-free subexpressions that are cheaper to cache than to recompute.
    pub columns: Vec<Expr>,
}

/// A compiled formula for one row.
pub(super) struct Formula {
    pub inputs: Inputs,
    /// The formula as a function of `inputs`.
    pub body: Expr,
    programs: Vec<(EvaluationMode, Program)>,
}

/// A tape and the meaning of each of its outputs.
pub(super) struct Program {
    pub tape: Tape,
    pub rows: Vec<Output>,
    pub sums: Vec<Output>,
}

/// The value, or a derivative with respect to channels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Value,
    First(usize),
    /// A second derivative; the first channel index is at most the second.
    Second(usize, usize),
}

/// The symbol for the frequency weight of a row.
pub(super) fn get_weight_symbol() -> Expr {
    Expr::new_scalar("#weight", Role::Data)
}

impl Formula {
    pub fn new(expr: &Expr, modes: &[EvaluationMode]) -> Result<Formula, CompileError> {
        let (body, predictors) = predictors::extract_predictors(expr);
        Formula::from_predictors(body, predictors, modes)
    }

    /// A formula in which `entries`, each a parameter with free indices, vary from row to row.
    pub fn from_entries(
        expr: &Expr,
        entries: &[Expr],
        modes: &[EvaluationMode],
    ) -> Result<Formula, CompileError> {
        let mut body = expr.clone();
        let mut predictors = vec![];
        for entry in entries {
            let array = Expr::from_parts(entry.head().clone(), vec![]);
            let predictor = Predictor::new(predictors.len(), vec![(1.0, Term::Entries(array))]);
            body = body.substitute(entry, &predictor.symbol);
            predictors.push(predictor);
        }
        Formula::from_predictors(body, predictors, modes)
    }

    pub fn from_predictors(
        body: Expr,
        predictors: Vec<Predictor>,
        modes: &[EvaluationMode],
    ) -> Result<Formula, CompileError> {
        let should_cache_columns = body.has_parameter();
        let inputs =
            Inputs { predictors, ..Inputs::from_formulas(std::slice::from_ref(&body), should_cache_columns) };
        let mut formula = Formula { inputs, body, programs: vec![] };
        let shifted = ShiftedFormula::new(&formula.body);
        let mut first_derivatives = vec![];
        if modes
            .iter()
            .any(|mode| !matches!(mode, EvaluationMode::Values | EvaluationMode::Sum(DerivativeOrder::Value)))
        {
            first_derivatives = formula
                .inputs
                .iter_channels()
                .map(|channel| compute_derivative(&shifted.formula, channel))
                .collect();
        }
        for &mode in modes {
            let program = formula.compile_program(mode, &shifted, &first_derivatives)?;
            formula.programs.push((mode, program));
        }
        Ok(formula)
    }

    /// The program for `mode`, which must be one of the modes that the formula was compiled for.
    pub fn get_program(&self, mode: EvaluationMode) -> &Program {
        let found = self.programs.iter().find(|(compiled, _)| *compiled == mode);
        &found.expect("a formula runs only the modes that it was compiled for").1
    }

    /// Whether the formula has the same value in every row.
    pub fn is_uniform(&self) -> bool {
        !self.body.varies_by_row()
    }

    fn compile_program(
        &self,
        mode: EvaluationMode,
        shifted: &ShiftedFormula,
        first_derivatives: &[Expr],
    ) -> Result<Program, CompileError> {
        let channels: Vec<&Expr> = self.inputs.iter_channels().collect();
        let mut outputs = vec![(Output::Value, shifted.formula.clone())];
        if !matches!(mode, EvaluationMode::Values | EvaluationMode::Sum(DerivativeOrder::Value)) {
            outputs.extend(first_derivatives.iter().enumerate().map(|(a, d)| (Output::First(a), d.clone())));
        }
        if matches!(mode, EvaluationMode::Sum(DerivativeOrder::Hessian) | EvaluationMode::OuterProducts) {
            for (a, b) in (0..channels.len()).flat_map(|b| (0..=b).map(move |a| (a, b))) {
                let second = match mode {
                    EvaluationMode::OuterProducts if self.inputs.columns.contains(&get_weight_symbol()) => {
                        &first_derivatives[a] * &first_derivatives[b] * get_weight_symbol().recip()
                    }
                    EvaluationMode::OuterProducts => &first_derivatives[a] * &first_derivatives[b],
                    _ => compute_derivative(&first_derivatives[a], channels[b]),
                };
                outputs.push((Output::Second(a, b), second));
            }
        }
        outputs.retain(|(output, expr)| *output == Output::Value || !expr.is_zero());
        outputs.iter_mut().for_each(|(_, expr)| *expr = shifted.restore_shifts(expr));
        let has_row_outputs =
            self.is_uniform() || matches!(mode, EvaluationMode::Values | EvaluationMode::Gradients);
        let (rows, sums): (Vec<_>, Vec<_>) = outputs.into_iter().partition(|(output, _)| match *output {
            Output::First(a) | Output::Second(a, _) if a < self.inputs.predictors.len() => true,
            _ => has_row_outputs,
        });
        let ((rows, row_formulas), (sums, sum_formulas)): ((_, Vec<_>), (_, Vec<_>)) =
            (rows.into_iter().unzip(), sums.into_iter().unzip());
        Ok(Program { tape: self.inputs.compile_tape(&row_formulas, &sum_formulas)?, rows, sums })
    }
}

/// A formula with each log ∑eᵃ written as m + log ∑eᵃ⁻ᵐ, which cannot overflow if m is the largest
/// exponent. That holds for any m, so m is a constant in differentiating.
struct ShiftedFormula {
    formula: Expr,
    /// The symbol for each m, and its value.
    shifts: Map<Expr, Expr>,
}

impl ShiftedFormula {
    fn new(expr: &Expr) -> ShiftedFormula {
        let mut shifts = Map::default();
        let exponent = |term: &Expr| {
            if term.is_one() { Some(Expr::zero()) } else { Some(term.as_call(Func::Exp)?[0].clone()) }
        };
        let formula = expr.replace_subterms(&mut |part| {
            let terms = match part.parts() {
                (Head::Call(Func::Log), [sum]) => sum.terms().to_vec(),
                (Head::Call(Func::Log1p), [sum]) => [sum.terms(), &[Expr::one()]].concat(),
                _ => return None,
            };
            let exponents: Vec<Expr> = terms
                .iter()
                .map(exponent)
                .collect::<Option<_>>()
                .filter(|_| terms.len() > 1 && part.has_parameter())?;
            let shift = Expr::new_scalar(format!("#shift{}", shifts.len()), Role::Predictor);
            let total = Expr::from_terms(exponents.iter().map(|a| (a - &shift).exp()));
            shifts.insert(shift.clone(), exponents.into_iter().reduce(|a, b| a.apply_binary(Func::Max, &b))?);
            Some(shift + total.log())
        });
        ShiftedFormula { formula, shifts }
    }

    fn restore_shifts(&self, expr: &Expr) -> Expr {
        if self.shifts.is_empty() {
            expr.clone()
        } else {
            expr.replace_subterms(&mut |part| self.shifts.get(part).cloned())
        }
    }
}

impl Inputs {
    /// The inputs of `formulas`, excluding predictors. With `should_cache_columns`, special functions
    /// of the data alone become columns.
    pub fn from_formulas(formulas: &[Expr], should_cache_columns: bool) -> Inputs {
        let (mut inputs, mut seen) = (Inputs::default(), Set::default());
        let mut pending: Vec<&Expr> = formulas.iter().rev().collect();
        while let Some(expr) = pending.pop() {
            let list = match expr.head() {
                _ if !seen.insert(expr) || has_role(expr, Role::Predictor) => continue,
                _ if has_role(expr, Role::Parameter) => &mut inputs.parameters,
                Head::Symbol(_) if expr.varies_by_row() => &mut inputs.columns,
                Head::Symbol(_) | Head::Reduce(..) => &mut inputs.constants,
                Head::Call(func)
                    if should_cache_columns
                        && expr.varies_by_row()
                        && !expr.has_parameter()
                        && is_costly(*func) =>
                {
                    &mut inputs.columns
                }
                _ => {
                    pending.extend(expr.args().iter().rev());
                    continue;
                }
            };
            list.push(expr.clone());
        }
        inputs
    }

    pub fn iter_channels(&self) -> impl Iterator<Item = &Expr> {
        self.predictors.iter().map(|predictor| &predictor.symbol).chain(&self.parameters)
    }

    /// A tape whose columns are the predictors and then the data, and whose scalars are the
    /// parameters and then the constants.
    pub fn compile_tape(&self, rows: &[Expr], sums: &[Expr]) -> Result<Tape, CompileError> {
        let predictors = self.predictors.iter().map(|predictor| &predictor.symbol);
        let columns: Vec<Expr> = predictors.chain(&self.columns).cloned().collect();
        let scalars = [&self.parameters[..], &self.constants].concat();
        Ok(Tape::compile_signature(&Signature { columns: &columns, scalars: &scalars, rows, sums })?)
    }
}

/// Whether computing a value takes longer than writing it to memory and reading it back.
pub(super) fn is_costly(func: Func) -> bool {
    use Func::*;
    !func.is_test()
        && !matches!(
            func,
            Exp | Log | Log1p | Expm1 | Abs | Sign | Floor | Min | Max | If | Sigmoid | Softplus | Logit
        )
}
