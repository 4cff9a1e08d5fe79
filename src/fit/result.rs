//! Where one local optimization ended, and why. It is a proposal until it has been verified.

use super::options::Iteration;
use super::problem::Iterate;
use super::transform::TransformedPoint;
use crate::objective::SchurFactorization;

#[derive(Clone)]
pub(crate) struct SolverResult {
    /// In the objective's basis.
    pub point: Vec<f64>,
    pub value: f64,
    pub termination: TerminationReason,
    /// The last derivatives, at `point` or a negligible step before it.
    pub iterate: Iterate,
    /// Of `iterate.information`, if that is positive definite.
    pub factorization: Option<SchurFactorization>,
    pub iteration_count: usize,
    pub trace: Vec<Iteration>,
}

/// Coordinate indices, each with the sign of its movement.
pub(crate) type DivergenceDirection = Vec<(usize, f64)>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TerminationReason {
    /// The gradient vanishes, and the Hessian is negative definite.
    LocalMaximum,
    /// A maximum among kinks or constraints. The iterate holds the parameters that lie on them.
    ActiveSetMaximum(ActiveConstraints),
    /// The objective tends to a finite limit as these coordinates diverge.
    DivergentCoordinates(DivergenceDirection),
    /// The objective increases without limit as these coordinates diverge.
    Unbounded(DivergenceDirection),
    /// The objective increases without limit towards a point with finite parameters.
    Pole(Edge),
    /// The objective increases towards an undeclared edge, beyond which it is undefined.
    UndeclaredEdge(Edge),
    /// The gradient vanishes, and the Hessian is singular.
    SingularHessian,
    /// The gradient vanishes, but the objective does not follow its Hessian.
    UnconfirmedCurvature,
    /// A first-order method stopped without examining the curvature.
    FirstOrderStop,
    /// Every step violated a constraint.
    InfeasibleStep,
    /// No step increased the objective, although the gradient does not vanish.
    LineSearchFailure,
    IterationLimit,
    /// The objective is mostly rounding error.
    PrecisionLoss,
    /// The objective is not finite at the start.
    UndefinedStart,
}

/// Where the objective ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edge {
    /// The parameters that move towards it, where they are known.
    pub indices: Vec<usize>,
    /// The constraints that hold with equality on it, as text.
    pub constraints: Vec<String>,
    /// The source location of a row that is undefined beyond it.
    pub row_location: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ActiveConstraints {
    /// The parameters that lie on a bound.
    pub bound_indices: Vec<usize>,
    /// The constraints that hold with equality, as text.
    pub constraints: Vec<String>,
}

impl SolverResult {
    /// A result without derivatives.
    pub fn from_point(point: Vec<f64>, value: f64, termination: TerminationReason) -> SolverResult {
        let transformed = TransformedPoint::create_identity(point.clone(), &vec![true; point.len()]);
        let iterate = Iterate { transformed, ..Iterate::default() };
        SolverResult {
            point,
            value,
            termination,
            iterate,
            factorization: None,
            iteration_count: 0,
            trace: vec![],
        }
    }

    pub fn from_iterate(iterate: Iterate, termination: TerminationReason) -> SolverResult {
        let (point, value) = (iterate.transformed.point.clone(), iterate.value);
        SolverResult {
            point,
            value,
            termination,
            iterate,
            factorization: None,
            iteration_count: 0,
            trace: vec![],
        }
    }

    /// This result with another reason, and without a factorization to give standard errors.
    pub fn with_termination(self, termination: TerminationReason) -> SolverResult {
        SolverResult { termination, factorization: None, ..self }
    }

    /// This result as the continuation of `earlier`, with its iterations counted.
    pub fn with_history(mut self, earlier: &SolverResult) -> SolverResult {
        let junction = earlier.trace.last().zip(self.trace.first());
        let is_repeated = junction
            .is_some_and(|(last, first)| last.rows == first.rows && last.parameters == first.parameters);
        self.trace.splice(..usize::from(is_repeated), earlier.trace.iter().cloned());
        self.iteration_count += earlier.iteration_count;
        self
    }

    pub fn is_local_maximum(&self) -> bool {
        matches!(self.termination, TerminationReason::LocalMaximum | TerminationReason::ActiveSetMaximum(_))
    }

    pub fn is_divergent(&self) -> bool {
        matches!(self.termination, TerminationReason::DivergentCoordinates(_))
    }

    /// Whether the objective is at, or tends to, its supremum over a neighborhood.
    pub fn is_stationary(&self) -> bool {
        self.is_local_maximum()
            || self.is_divergent()
            || self.termination == TerminationReason::SingularHessian
    }

    pub fn is_unbounded(&self) -> bool {
        matches!(self.termination, TerminationReason::Unbounded(_) | TerminationReason::Pole(_))
    }
}

/// The results of a search, all on the same rows. There is at least one.
#[derive(Clone)]
pub(crate) struct Proposals {
    /// Among equal maxima the first is preferred.
    pub results: Vec<SolverResult>,
    /// The number of starts behind them, including those on subsamples.
    pub start_count: usize,
}

impl From<SolverResult> for Proposals {
    fn from(result: SolverResult) -> Proposals {
        Proposals { results: vec![result], start_count: 1 }
    }
}

impl Proposals {
    /// A copy that keeps only the points, values and histories.
    pub fn clone_without_derivatives(&self) -> Proposals {
        let strip = |result: &SolverResult| {
            SolverResult::from_point(result.point.clone(), result.value, result.termination.clone())
                .with_history(result)
        };
        Proposals { results: self.results.iter().map(strip).collect(), start_count: self.start_count }
    }

    pub fn add_result(&mut self, result: SolverResult) {
        self.results.push(result);
        self.start_count += 1;
    }

    /// The highest result that is not known to be degenerate, whether or not its run finished.
    pub fn get_highest(&self) -> &SolverResult {
        let finite =
            self.results.iter().rev().filter(|result| result.value.is_finite() && !result.is_unbounded());
        finite.max_by(|a, b| a.value.total_cmp(&b.value)).unwrap_or(&self.results[0])
    }

    /// The highest stationary result, or the highest of all if none is stationary.
    pub fn get_best(&self) -> &SolverResult {
        let compare = |a: &&SolverResult, b: &&SolverResult| {
            a.is_stationary().cmp(&b.is_stationary()).then(a.value.total_cmp(&b.value))
        };
        self.results.iter().rev().max_by(compare).expect("a search has at least one result")
    }
}
