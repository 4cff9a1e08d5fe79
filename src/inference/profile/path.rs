//! The maximum over the parameters at each value of one quantity, found by warm starts.

use std::rc::Rc;

use super::penalty::PenalizedObjective;
use crate::fit::{Problem, maximize_from_point, search_global_maximum};
use crate::inference::derived::DerivedQuantity;
use crate::inference::reference::Domain;

/// The penalty's width, as a fraction of the distance over which the profile changes by about 1.
/// Each multiplier update then gains two digits, and the penalised problem is not stiff.
const PENALTY_WIDTH_FRACTION: f64 = 0.1;
const MAX_MULTIPLIER_UPDATE_COUNT: usize = 20;
/// The residual of the constraint at which updates stop, in widths. The value's error is its square.
const CONSTRAINT_TOLERANCE: f64 = 1e-4;

/// The profiled quantity.
#[derive(Clone)]
pub(crate) enum ProfileTarget<'a> {
    Parameter(usize),
    Derived(Rc<DerivedQuantity<'a>>),
}

/// Declared parameters, with the quantity and the objective there.
#[derive(Clone)]
pub(super) struct ProfilePoint {
    pub theta: Vec<f64>,
    pub quantity: f64,
    pub objective: f64,
}

pub(super) struct ProfilePath<'a> {
    /// In a conditioned basis, with a profiled parameter held.
    problem: Problem<'a>,
    constraint: Constraint<'a>,
    pub domain: Domain,
    /// The starts of later maximizations, the estimate first.
    pub points: Vec<ProfilePoint>,
}

enum Constraint<'a> {
    /// With the derivative of each parameter in this one along the profile, at the estimate.
    Parameter {
        index: usize,
        tangent: Vec<f64>,
    },
    Derived(PenalizedObjective<'a>),
}

impl<'a> ProfilePath<'a> {
    /// `covariances` are those of a profiled parameter with every parameter.
    pub fn new(
        declared: &Problem<'a>,
        target: &ProfileTarget<'a>,
        theta: &[f64],
        max_value: f64,
        covariances: Option<Vec<f64>>,
    ) -> Self {
        let mut problem = declared.clone();
        if let ProfileTarget::Parameter(index) = *target {
            problem.fix_parameter(index, theta[index]);
        }
        let problem = problem.with_conditioned_basis();
        let (constraint, domain) = match *target {
            ProfileTarget::Parameter(index) => {
                let row = covariances.filter(|row| row[index] > 0.0);
                let tangent = row.map_or(vec![0.0; theta.len()], |row| {
                    row.iter().map(|entry| entry / row[index]).collect()
                });
                (Constraint::Parameter { index, tangent }, Domain::of_parameter(declared, index, theta))
            }
            ProfileTarget::Derived(ref quantity) => (
                Constraint::Derived(PenalizedObjective::new(problem.objective.clone(), quantity.clone())),
                quantity.domain,
            ),
        };
        let mut path = ProfilePath { problem, constraint, domain, points: vec![] };
        path.points.push(path.create_point(theta.to_vec(), max_value));
        path
    }

    pub fn create_point(&self, theta: Vec<f64>, objective: f64) -> ProfilePoint {
        let quantity = match &self.constraint {
            Constraint::Parameter { index, .. } => theta[*index],
            Constraint::Derived(objective) => objective.compute_quantity(&theta),
        };
        ProfilePoint { theta, quantity, objective }
    }

    /// Whether the profile can jump to −∞ or past the cutoff, at the edge of a support or at a change point.
    pub fn can_jump(&self) -> bool {
        let properties = self.problem.get_properties();
        properties.has_constraints || properties.has_kinks
    }

    pub fn is_derived(&self) -> bool {
        matches!(self.constraint, Constraint::Derived(_))
    }

    /// The profile at `value`, from the nearest of `points`. Its objective is −∞ if `value` is infeasible, and +∞
    /// if the objective is unbounded there.
    pub fn maximize_at(&self, value: f64) -> ProfilePoint {
        let compute_distance = |point: &ProfilePoint| (point.quantity - value).abs();
        let nearest =
            self.points.iter().rev().min_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)));
        self.maximize_from(nearest.expect("the estimate is a point"), value)
    }

    pub fn maximize_from(&self, start: &ProfilePoint, value: f64) -> ProfilePoint {
        let (theta, objective) = match &self.constraint {
            Constraint::Parameter { index, tangent } => {
                self.maximize_with_parameter(*index, tangent, start, value)
            }
            Constraint::Derived(objective) => self.maximize_with_penalty(objective.clone(), start, value),
        };
        ProfilePoint {
            theta,
            quantity: value,
            objective: if objective.is_nan() { f64::NEG_INFINITY } else { objective },
        }
    }

    /// The highest bounded result of a whole search at `value`. `None` for a derived quantity.
    pub fn search_at(&self, value: f64) -> Option<ProfilePoint> {
        let Constraint::Parameter { index, .. } = self.constraint else { return None };
        let mut problem = self.problem.clone();
        problem.fix_parameter(index, value);
        problem.list_moving_indices().next()?;
        search_global_maximum(&problem).map(|(theta, objective)| ProfilePoint {
            theta,
            quantity: value,
            objective,
        })
    }

    /// Starts from the best of three extrapolations of `start`: along `tangent`, along the chord from
    /// the estimate, and none.
    fn maximize_with_parameter(
        &self,
        index: usize,
        tangent: &[f64],
        start: &ProfilePoint,
        value: f64,
    ) -> (Vec<f64>, f64) {
        let mut problem = self.problem.clone();
        problem.fix_parameter(index, value);
        let origin = &self.points[0];
        let predict = |slopes: &dyn Fn(usize) -> f64| {
            let mut theta: Vec<f64> = (0..tangent.len())
                .map(|other| start.theta[other] + slopes(other) * (value - start.quantity))
                .collect();
            theta[index] = value;
            let coordinates = problem.compute_coordinates(&problem.objective.get_basis().to_point(&theta));
            let is_valid = coordinates.iter().all(|coordinate| coordinate.is_finite());
            (theta, if is_valid { problem.compute_value(&coordinates) } else { f64::NEG_INFINITY })
        };
        let chord =
            |other: usize| (start.theta[other] - origin.theta[other]) / (start.quantity - origin.quantity);
        let predictions = [predict(&|other| tangent[other]), predict(&chord), predict(&|_| 0.0)];
        let (theta, _) =
            predictions.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are three predictions");
        maximize_from_point(&problem, theta)
    }

    /// The method of multipliers. Every penalised maximum lies on the profile, and the target is
    /// shifted until that point has `value`.
    fn maximize_with_penalty(
        &self,
        mut objective: PenalizedObjective<'a>,
        start: &ProfilePoint,
        value: f64,
    ) -> (Vec<f64>, f64) {
        let distance = (value - self.points[0].quantity).abs();
        if distance == 0.0 {
            return (self.points[0].theta.clone(), self.points[0].objective);
        }
        objective.width = PENALTY_WIDTH_FRACTION
            * (distance / 2.0).min(value - self.domain.lower).min(self.domain.upper - value);
        objective.target = value;
        let (mut problem, mut theta) = (self.problem.clone(), start.theta.clone());
        let mut previous_error = f64::INFINITY;
        for _ in 0..MAX_MULTIPLIER_UPDATE_COUNT {
            problem.objective = Rc::new(objective.clone());
            let penalized;
            (theta, penalized) = maximize_from_point(&problem, &theta);
            let quantity = objective.compute_quantity(&theta);
            let (residual, multiplier) =
                ((value - quantity) / objective.width, (objective.target - quantity) / objective.width);
            if penalized == f64::INFINITY {
                return (theta, penalized);
            }
            if !penalized.is_finite() || residual.is_nan() {
                break;
            }
            if residual.abs() <= CONSTRAINT_TOLERANCE {
                return (theta, penalized + multiplier * (multiplier / 2.0 - residual));
            }
            objective.target += value - quantity;
            // A penalty that is weak beside the profile's own curvature converges slowly.
            let error = (value - quantity).abs();
            if error > 0.25 * std::mem::replace(&mut previous_error, error) {
                objective.target = value + (objective.target - value) / 16.0;
                objective.width /= 4.0;
            }
        }
        (theta, f64::NEG_INFINITY)
    }
}
