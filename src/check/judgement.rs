//! The result of checking a claim, and its text and JSON forms.

use std::fmt;

use serde::Serialize;

use crate::algebra::Expr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Proved,
    /// No trial refutes the claim, and no proof was found.
    Unproved,
    Refuted,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub claimed: Expr,
    /// The derived formula, where there is one.
    pub derived: Option<Expr>,
    /// The conditions under which a claim that is not refuted holds.
    pub conditions: Vec<String>,
    /// The likely error, as a sentence.
    pub error_description: Option<String>,
    pub counterexample: Option<Counterexample>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Counterexample {
    /// The values of each name: row by row for data, and entry by entry within a row.
    #[serde(serialize_with = "serialize_as_map")]
    pub values: Vec<(String, Vec<f64>)>,
    /// Describes the quantity whose values are `claimed` and `expected`.
    pub quantity: String,
    pub claimed: f64,
    #[serde(rename = "right")]
    pub expected: f64,
    /// `claimed − expected`, computed before either is rounded.
    pub difference: f64,
}

fn serialize_as_map<S: serde::Serializer>(
    values: &[(String, Vec<f64>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(name, numbers)| (name, numbers)))
}

impl Judgement {
    pub(super) fn new_unrefuted(
        is_proved: bool,
        claimed: &Expr,
        derived: Option<&Expr>,
        conditions: Vec<String>,
    ) -> Judgement {
        let verdict = if is_proved { Verdict::Proved } else { Verdict::Unproved };
        Judgement {
            verdict,
            claimed: claimed.clone(),
            derived: derived.cloned(),
            conditions,
            error_description: None,
            counterexample: None,
        }
    }

    pub(super) fn new_refuted(
        claimed: &Expr,
        derived: Option<&Expr>,
        error_description: Option<String>,
        counterexample: Counterexample,
    ) -> Judgement {
        let unrefuted = Judgement::new_unrefuted(false, claimed, derived, vec![]);
        Judgement {
            verdict: Verdict::Refuted,
            error_description,
            counterexample: Some(counterexample),
            ..unrefuted
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "verdict": self.verdict,
            "claimed": self.claimed.to_string(),
            "right": self.derived.as_ref().map(Expr::to_string),
            "conditions": self.conditions,
            "slip": self.error_description,
            "counterexample": self.counterexample,
        })
    }
}

/// Formats `value` with at most 10 significant digits.
fn format_number(value: f64) -> String {
    let rounded = format!("{value:.9e}").parse::<f64>().unwrap_or(value);
    match rounded.abs() {
        _ if value.is_nan() => "undefined".into(),
        0.0 | 1e-6..1e15 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let headline = match self.verdict {
            Verdict::Proved => "Proved.",
            Verdict::Unproved => "Unproved: no trial point refutes it, but no proof was found.",
            Verdict::Refuted => "Refuted.",
        };
        writeln!(formatter, "{headline}")?;
        if !self.conditions.is_empty() {
            writeln!(formatter, "This assumes that {}.", self.conditions.join(", and that "))?;
        }
        self.error_description.iter().try_for_each(|description| writeln!(formatter, "{description}"))?;
        writeln!(formatter, "\n  claimed   {}", self.claimed)?;
        self.derived.iter().try_for_each(|derived| writeln!(formatter, "  derived   {derived}"))?;
        let Some(Counterexample { values, quantity, claimed, expected, difference }) = &self.counterexample
        else {
            return Ok(());
        };
        writeln!(formatter, "\nFor example, with")?;
        for (name, values) in values {
            writeln!(
                formatter,
                "  {name} = {}",
                values.iter().copied().map(format_number).collect::<Vec<_>>().join(", ")
            )?;
        }
        let (claimed, expected) = (format_number(*claimed), format_number(*expected));
        match claimed == expected && *difference != 0.0 {
            true => writeln!(
                formatter,
                "{quantity} is {expected}, and the claim differs from it by {}.",
                format_number(*difference)
            ),
            false => writeln!(formatter, "{quantity} is {expected}, but the claim gives {claimed}."),
        }
    }
}
