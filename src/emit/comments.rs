//! The comments in emitted code: the model, the layout of its arguments, and each formula.

use super::code::wrap_line;
use super::indices::get_axes;
use super::program::Program;
use super::routine::RoutineKind;
use crate::algebra::Expr;
use crate::derivation::Derivation;
use crate::model::DataSource;

/// A formula with more characters or nodes than this is omitted from the comments.
const MAX_FORMULA_LENGTH: usize = 1500;

pub struct Comments<'p> {
    program: &'p Program<'p>,
    derivation: Derivation,
}

/// Lines after `marker`, sanitised so that no text in a model can terminate or continue the comment.
pub fn format_comment(lines: &[String], marker: &str) -> String {
    let is_invisible =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let format_line = |line: &String| {
        let line = line.replace(is_invisible, " ").replace("??", "? ?");
        let line = format!("{marker} {line}").trim_end().to_string();
        if line.ends_with('\\') { line + " .\n" } else { line + "\n" }
    };
    lines.iter().map(format_line).collect()
}

impl<'p> Comments<'p> {
    pub fn new(program: &'p Program) -> Comments<'p> {
        Comments { program, derivation: program.model.derive() }
    }

    pub fn write_header(&self) -> Vec<String> {
        let model = self.program.model;
        let mut lines = vec!["Written by `thetahat emit` from this model:".into(), String::new()];
        lines.extend(model.source.trim().lines().map(|line| format!("    {line}")));
        lines.extend([String::new(), "`params` holds, in this order:".into()]);
        for (index, parameter) in model.parameters.iter().enumerate() {
            lines.push(match (get_axes(&parameter.symbol), self.program.has_baseline(index)) {
                ([], _) => format!("    {}", parameter.name),
                ([axis], false) => format!("    {}: one for each entry of {axis}", parameter.name),
                ([axis], true) => {
                    format!("    {}: one for each class of {axis} but the first", parameter.name)
                }
                ([class, .., axis], _) => {
                    format!(
                        "    {}: for each class of {class} but the first, one for each entry of {axis}",
                        parameter.name
                    )
                }
            });
        }
        lines.extend([
            String::new(),
            "`data` holds what each name stands for, already computed from the columns:".into(),
        ]);
        lines.extend(model.data.iter().map(|data| match data.source {
            DataSource::Scalar(_) => format!("    {}: a number for each row", data.name),
            DataSource::Class(_) => {
                format!("    {}: rows by classes, with 1 under each row's class and 0 elsewhere", data.name)
            }
            DataSource::Vector(_) => {
                format!("    {}: rows by entries, with a column of ones for any intercept", data.name)
            }
        }));
        lines.extend(
            model
                .constants
                .iter()
                .filter(|constant| constant.value.is_none())
                .map(|constant| format!("    {}: one number", constant.name)),
        );
        if !self.derivation.definitions.is_empty() {
            lines.extend([String::new(), "In the formulas below:".into()]);
            lines.extend(
                self.derivation
                    .definitions
                    .iter()
                    .flat_map(|named| write_equation(&named.to_string(), &named.args()[0])),
            );
        }
        lines
    }

    /// One sentence on what a function returns.
    pub fn write_summary(&self, kind: RoutineKind) -> String {
        let objective = if self.program.model.prior.is_some() { "loglik + log_prior" } else { "loglik" };
        match kind {
            RoutineKind::TotalWeight => "The sum of the rows' weights, which is the model's `n`.".into(),
            RoutineKind::Loglik => {
                "The log-likelihood with all its constants, or minus infinity outside the domain.".into()
            }
            RoutineKind::LogPrior => {
                "The log of the prior density, or minus infinity outside the domain.".into()
            }
            RoutineKind::Gradient => format!("The first derivatives of {objective}."),
            RoutineKind::Hessian => format!("The second derivatives of {objective}."),
        }
    }

    /// The derived formulas that a function computes in a stable form.
    pub fn write_formulas(&self, kind: RoutineKind) -> Vec<String> {
        let Derivation { loglik, log_prior, gradient, hessian, .. } = &self.derivation;
        match kind {
            RoutineKind::TotalWeight => vec![],
            RoutineKind::Loglik => write_equation("loglik", loglik),
            RoutineKind::LogPrior => {
                log_prior.iter().flat_map(|formula| write_equation("log_prior", formula)).collect()
            }
            RoutineKind::Gradient => gradient
                .iter()
                .flat_map(|(a, formula)| write_equation(&format!("d/d {a}"), formula))
                .collect(),
            RoutineKind::Hessian => hessian
                .iter()
                .flat_map(|(a, b, formula)| write_equation(&format!("d2/d {a} d {b}"), formula))
                .collect(),
        }
    }
}

fn write_equation(left: &str, right: &Expr) -> Vec<String> {
    let right = (right.node_count() < MAX_FORMULA_LENGTH)
        .then(|| right.to_string())
        .filter(|text| text.len() < MAX_FORMULA_LENGTH);
    let line =
        format!("{left} = {}", right.as_deref().unwrap_or("(too long to show; see `thetahat derive`)"));
    // The margin leaves room for a comment's own marker and indent.
    wrap_line(&line, 10).lines().map(|line| line[6..].to_string()).collect()
}
