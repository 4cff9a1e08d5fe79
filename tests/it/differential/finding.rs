//! The ways in which a case can fail.

/// In decreasing order of severity. A case is counted under its most severe finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// An answer with wrong digits, below the true values, or not at a maximum.
    WrongNumber,
    /// A status that the design or another fit disproves, an error, or a panic.
    WrongStatus,
    /// A well-posed problem, in any of its variants, without an answer.
    NotConverged,
    /// Two variants end at different local maxima, both above the true values.
    DifferentMaxima,
    /// The supremum is on an edge or at infinity, or the design is rank-deficient, and the status says so.
    IllPosed,
    Converged,
}

pub struct Finding {
    pub outcome: Outcome,
    pub description: String,
}

/// `Ok` if `condition` holds, and otherwise a finding with this `outcome`.
pub fn require_condition(
    condition: bool,
    outcome: Outcome,
    describe: impl FnOnce() -> String,
) -> Result<(), Finding> {
    if condition { Ok(()) } else { Err(Finding { outcome, description: describe() }) }
}
