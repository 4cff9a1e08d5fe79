//! What the verification established about a fit.

use crate::fit::options::Status;
use crate::fit::result::{ActiveConstraints, Edge, SolverResult};

pub(crate) struct Verification {
    pub result: SolverResult,
    pub diagnosis: Diagnosis,
    /// The parameters that ended on a bound by diverging in their coordinates.
    pub bound_indices: Vec<usize>,
    pub start_count: usize,
    /// The values of other local maxima, in decreasing order.
    pub other_maxima: Vec<f64>,
    /// Whether the objective is unbounded elsewhere, so that this is only the best regular maximum.
    pub has_degenerate_edge: bool,
}

pub(crate) enum Diagnosis {
    Maximum(VerifiedMaximum),
    /// The objective increases towards a finite supremum as these parameters tend to these limits.
    Divergent {
        limits: Vec<(usize, f64)>,
        is_perfect_fit: bool,
    },
    /// It increases without limit as they do. `is_collapsed` marks a scale at the rounding of the data.
    Unbounded {
        limits: Vec<(usize, f64)>,
        is_collapsed: bool,
    },
    Pole(Edge),
    /// The objective does not depend on these parameters.
    UnusedParameters(Vec<usize>),
    /// It is constant along each of these sparse directions in the declared parameters.
    FlatDirections(Vec<Vec<(usize, f64)>>),
    UndeclaredEdge(Edge),
    UnconfirmedCurvature,
    PrecisionLoss,
    NotStationary,
    IterationLimit,
    UndefinedStart,
    /// A first-order method stopped `distance` standard errors from the maximum. `is_regular` says that
    /// the maximum is smooth, interior and the only one found.
    FirstOrderShortfall {
        distance: f64,
        is_regular: bool,
    },
}

/// Only this stage can construct one.
pub(crate) struct VerifiedMaximum {
    active: ActiveConstraints,
}

impl VerifiedMaximum {
    pub(super) fn new(active: ActiveConstraints) -> VerifiedMaximum {
        VerifiedMaximum { active }
    }

    pub fn get_active_constraints(&self) -> &ActiveConstraints {
        &self.active
    }
}

impl Verification {
    pub(super) fn new(mut result: SolverResult, diagnosis: Diagnosis) -> Verification {
        result.factorization.take_if(|_| !matches!(diagnosis, Diagnosis::Maximum(_)));
        Verification {
            result,
            diagnosis,
            bound_indices: vec![],
            start_count: 1,
            other_maxima: vec![],
            has_degenerate_edge: false,
        }
    }

    /// Replaces the diagnosis by one that is not a maximum.
    pub fn reject_as(&mut self, diagnosis: Diagnosis) {
        (self.diagnosis, self.result.factorization) = (diagnosis, None);
    }

    pub fn get_status(&self) -> Status {
        match &self.diagnosis {
            Diagnosis::Maximum(maximum)
                if maximum.active == ActiveConstraints::default() && self.bound_indices.is_empty() =>
            {
                Status::Converged
            }
            Diagnosis::Maximum(_) => Status::Boundary,
            Diagnosis::Divergent { .. } | Diagnosis::Unbounded { .. } | Diagnosis::Pole(_) => {
                Status::NoMaximum
            }
            Diagnosis::UnusedParameters(_) | Diagnosis::FlatDirections(_) => Status::NotIdentified,
            Diagnosis::UndeclaredEdge(_)
            | Diagnosis::UnconfirmedCurvature
            | Diagnosis::PrecisionLoss
            | Diagnosis::NotStationary
            | Diagnosis::IterationLimit
            | Diagnosis::UndefinedStart
            | Diagnosis::FirstOrderShortfall { .. } => Status::NotConverged,
        }
    }
}
