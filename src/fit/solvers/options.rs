//! How far a local solver goes.

#[derive(Clone, Copy)]
pub(crate) struct SolverOptions {
    pub max_iteration_count: usize,
    /// A decrement at which to stop early, for a run that only proposes a start.
    pub decrement_tolerance: f64,
    /// Whether to solve for the linear parameters after each step.
    pub uses_variable_projection: bool,
    /// Whether a negligible final step may be taken without a pass after it.
    pub omits_final_pass: bool,
    /// The decrement of the step that led to the start, or 0 if the start is arbitrary.
    pub previous_decrement: f64,
}

impl SolverOptions {
    pub const DEFAULT: SolverOptions = SolverOptions {
        max_iteration_count: 500,
        decrement_tolerance: 0.0,
        uses_variable_projection: true,
        omits_final_pass: true,
        previous_decrement: 0.0,
    };

    /// For a start that is already near a maximum.
    pub const WARM: SolverOptions =
        SolverOptions { previous_decrement: f64::INFINITY, ..SolverOptions::DEFAULT };

    pub fn with_iteration_limit(self, max_iteration_count: usize) -> SolverOptions {
        SolverOptions { max_iteration_count, ..self }
    }

    pub fn with_tolerance(self, decrement_tolerance: f64) -> SolverOptions {
        SolverOptions { decrement_tolerance, ..self }
    }
}
