//! Verifies the conditions that a model imposes on its data and constants.

use super::compute::{Bindings, Constants};
use super::error::DataError;
use super::frame::{Block, Frame, Variable};
use super::selection::as_column;
use crate::algebra::{Expr, Head, Role};
use crate::math::Func;
use crate::model::{Data, DataCheck, DataSource, Model};
use crate::table::{Numbers, escape_and_truncate};

/// Checks a frame in which unneeded values are still NaN. Such values pass every check.
pub(super) struct DataChecker<'c, 'a> {
    pub model: &'c Model,
    pub frame: &'c Frame<'a>,
    pub constants: &'c Constants,
}

impl<'a> DataChecker<'_, 'a> {
    pub(super) fn verify_condition(&self, check: &DataCheck) -> Result<(), DataError> {
        let is_data = |subterm: &Expr| subterm.as_symbol().is_some_and(|symbol| symbol.role == Role::Data);
        let symbols: Vec<Expr> = check.test.list_subterms().into_iter().filter(is_data).collect();
        if symbols.is_empty() && self.constants.evaluate_scalar(&check.test)? != 1.0 {
            let (subject, value) =
                (check.subject.to_string(), self.constants.evaluate_scalar(&check.subject)?);
            return Err(DataError::InvalidConstant { subject, value, requirement: check.must_be.clone() });
        }
        let mut bindings = Bindings::new();
        for symbol in symbols {
            let index = self.model.data.iter().position(|data| symbol.name() == Some(&data.name));
            match index.map(|index| &self.frame.variables[index]) {
                Some(Variable::Scalar(values)) => bindings.push((symbol, values.clone())),
                Some(Variable::Design(design)) => {
                    let mut labels = design.labels.iter();
                    return design.blocks.iter().try_for_each(|block| {
                        let label = labels.by_ref().take(block.count_entries()).last().cloned();
                        match block {
                            Block::Dense(values) => {
                                self.verify_rows(check, &[(symbol.clone(), values.clone())], label)
                            }
                            Block::Intercept | Block::Factor(_) => Ok(()),
                        }
                    });
                }
                _ => return Ok(()),
            }
        }
        self.verify_rows(check, &bindings, None)
    }

    /// Evaluates `weight` in each row, and verifies that it is non-negative and not always 0.
    pub(super) fn compute_weights(&self, weight: &Expr) -> Result<Numbers<'a>, DataError> {
        let bind_scalar = |(data, variable): (&Data, &Variable<'a>)| match variable {
            Variable::Scalar(values) => Some((data.symbol.clone(), values.clone())),
            _ => None,
        };
        let scalars: Bindings =
            self.model.data.iter().zip(&self.frame.variables).filter_map(bind_scalar).collect();
        let weights = self.constants.evaluate_rows(weight, &scalars, self.frame.row_count)?;
        match weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            None if weights.get_summary().max > 0.0 => Ok(weights),
            None => Err(DataError::ZeroWeights),
            Some(row) => Err(DataError::OutsideDomain {
                location: self.frame.lines.locate_row(row),
                subject: self.describe_subject(weight),
                value: weights[row].to_string(),
                requirement: "0 or more, as a weight".into(),
            }),
        }
    }

    fn verify_rows(
        &self,
        check: &DataCheck,
        bindings: &[(Expr, Numbers<'a>)],
        label: Option<String>,
    ) -> Result<(), DataError> {
        if bindings.is_empty() || self.is_proved_by_summary(&check.test, bindings)? {
            return Ok(());
        }
        let results = self.constants.evaluate_rows(&check.test, bindings, self.frame.row_count)?;
        let is_observed = |row: usize| bindings.iter().all(|(_, values)| !values[row].is_nan());
        let mut failures = (0..self.frame.row_count).filter(|&row| results[row] != 1.0 && is_observed(row));
        let Some(row) = failures.next() else {
            return Ok(());
        };
        let subject = self.constants.evaluate_rows(&check.subject, bindings, self.frame.row_count);
        let other_failures = match failures.count() {
            0 => String::new(),
            1 => " (one more row fails too)".into(),
            failure_count => format!(" ({failure_count} more rows fail too)"),
        };
        Err(DataError::OutsideDomain {
            location: self.frame.lines.locate_row(row),
            subject: label.unwrap_or_else(|| self.describe_subject(&check.subject)),
            value: subject.map_or(bindings[0].1[row], |values| values[row]).to_string(),
            requirement: check.must_be.clone() + &other_failures,
        })
    }

    /// Returns whether the summary statistics of a single column prove `test`, without a pass over its rows.
    fn is_proved_by_summary(&self, test: &Expr, bindings: &[(Expr, Numbers)]) -> Result<bool, DataError> {
        let [(symbol, values)] = bindings else {
            return Ok(false);
        };
        if let Some([left, right]) = test.as_call(Func::And) {
            return Ok(
                self.is_proved_by_summary(left, bindings)? && self.is_proved_by_summary(right, bindings)?
            );
        }
        let summary = values.get_summary();
        let is_column_or_constant = |operand: &Expr| operand == symbol || !operand.varies_by_row();
        let candidates = match test.parts() {
            (Head::Call(Func::Less | Func::LessEqual), operands)
                if operands.iter().all(is_column_or_constant) =>
            {
                vec![summary.min, summary.max]
            }
            _ if summary.is_integer && summary.max - summary.min < (values.len() / 4).max(4) as f64 => {
                (0..=(summary.max - summary.min) as usize).map(|step| summary.min + step as f64).collect()
            }
            _ => return Ok(false),
        };
        let candidate_count = candidates.len();
        let results =
            self.constants.evaluate_rows(test, &[(symbol.clone(), candidates.into())], candidate_count)?;
        Ok(results.iter().all(|&result| result == 1.0))
    }

    /// Returns `subject` for a message. A data name is replaced by its column or shown with its definition.
    fn describe_subject(&self, subject: &Expr) -> String {
        match self.model.data.iter().find(|data| data.symbol == *subject).map(|data| (data, &data.source)) {
            Some((data, DataSource::Scalar(formula))) => match as_column(formula) {
                Some(column) => escape_and_truncate(column),
                None => format!("{} = {formula}", data.name),
            },
            _ => subject.to_string(),
        }
    }
}
