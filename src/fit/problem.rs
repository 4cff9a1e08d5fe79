//! An objective as the solvers see it: in unconstrained coordinates, with some parameters held.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::cost_model::PassCost;
use super::options::{CancellationToken, Iteration, Observer};
use super::transform::{Dependency, TransformedPoint, TransformedScalar, invert_transform};
use crate::objective::{
    BoundType, DerivativeOrder, EvaluationError, Expansion, ObjectiveProperties, PassSize, Precision,
    SharedObjective, Subsample, SymmetricMatrix,
};

/// The function to maximize, and the parameters over which to maximize it.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub objective: SharedObjective<'a>,
    /// The value of each fixed parameter.
    pub fixed_values: Vec<Option<f64>>,
    /// The coordinates that do not move: those of fixed and tied parameters, and any others.
    pub is_held: Vec<bool>,
    /// For each parameter, the earlier parameter that it equals. Empty if there are no ties.
    pub(super) tie_leaders: Vec<Option<usize>>,
    pub monitor: Rc<SolverMonitor>,
}

/// State shared by every evaluation of one fit.
#[derive(Default)]
pub(crate) struct SolverMonitor {
    pub records_trace: bool,
    pub observer: Option<Observer>,
    pub cancellation: Option<CancellationToken>,
    /// Disables subsamples, single precision and final steps without a pass.
    pub disables_shortcuts: bool,
    pub iteration_count: Cell<usize>,
    /// In the units of the cost model.
    pub work: Cell<usize>,
    /// Beyond this work, and after a failure, the objective is undefined, which ends every solver.
    pub work_limit: Cell<Option<usize>>,
    pub failure: RefCell<Option<EvaluationError>>,
}

/// The objective and its derivatives in the coordinates.
#[derive(Clone, Default)]
pub(crate) struct Iterate {
    pub coordinates: Vec<f64>,
    pub transformed: TransformedPoint,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// Minus the Hessian in the parameters, converted to the coordinates. It differs from minus the
    /// Hessian in the coordinates by a diagonal that vanishes with the gradient. A held coordinate
    /// has a row of the identity.
    pub information: SymmetricMatrix,
    /// The rows and the precision that it was computed with.
    pub source: Option<PassSize>,
}

impl SolverMonitor {
    pub fn is_over_work_limit(&self) -> bool {
        self.work_limit.get().is_some_and(|limit| self.work.get() > limit)
    }

    /// The first failed evaluation, if there was one.
    pub fn check_failure(&self) -> Result<(), EvaluationError> {
        if self.cancellation.as_ref().is_some_and(CancellationToken::is_cancelled) {
            return Err(EvaluationError::Cancelled);
        }
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }
}

impl<'a> Problem<'a> {
    pub fn new(objective: SharedObjective<'a>, monitor: SolverMonitor) -> Problem<'a> {
        let parameter_count = objective.get_properties().names.len();
        Problem {
            objective,
            fixed_values: vec![None; parameter_count],
            is_held: vec![false; parameter_count],
            tie_leaders: vec![],
            monitor: Rc::new(monitor),
        }
    }

    pub fn get_properties(&self) -> &ObjectiveProperties {
        self.objective.get_properties()
    }

    pub fn get_dimension(&self) -> usize {
        self.is_held.len()
    }

    pub fn get_name(&self, index: usize) -> &str {
        &self.get_properties().names[index]
    }

    pub fn get_bound_type(&self, index: usize) -> BoundType {
        self.get_properties().bound_types[index]
    }

    pub fn is_bounded(&self, index: usize) -> bool {
        self.get_bound_type(index) != BoundType::Unbounded
    }

    pub(super) fn get_pass_cost(&self) -> PassCost {
        PassCost { size: self.objective.get_pass_size(), dense_count: self.get_properties().dense_count }
    }

    /// The number of rows of the data that each row of the objective represents.
    pub fn get_row_weight(&self) -> f64 {
        self.objective.get_pass_size().get_row_weight()
    }

    pub fn list_moving_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.get_dimension()).filter(|&index| !self.is_held[index])
    }

    pub fn fix_parameter(&mut self, index: usize, value: f64) {
        (self.fixed_values[index], self.is_held[index]) = (Some(value), true);
    }

    /// Makes the parameter at `follower` equal the earlier one at `leader`.
    pub(super) fn tie_parameter(&mut self, follower: usize, leader: usize) {
        self.tie_leaders.resize(self.get_dimension(), None);
        (self.tie_leaders[follower], self.is_held[follower]) = (Some(leader), true);
    }

    fn with_objective(&self, objective: SharedObjective<'a>) -> Problem<'a> {
        Problem { objective, ..self.clone() }
    }

    pub(super) fn create_subsample(&self, subsample: Subsample) -> Option<Problem<'a>> {
        if self.monitor.disables_shortcuts {
            return None;
        }
        Some(self.with_objective(self.objective.create_subsample(subsample)?))
    }

    /// This problem with a Hessian of about seven digits, if that saves time.
    pub(super) fn with_single_precision_hessian(&self) -> Problem<'a> {
        let objective =
            (!self.monitor.disables_shortcuts).then(|| self.objective.with_single_precision_hessian());
        objective.flatten().map_or_else(|| self.clone(), |objective| self.with_objective(objective))
    }

    pub(super) fn with_extended_precision(&self) -> Option<Problem<'a>> {
        let is_extended = self.objective.get_pass_size().precision == Precision::Extended;
        Some(self.with_objective((!is_extended).then(|| self.objective.with_extended_precision())??))
    }

    /// This problem in a well-conditioned basis. Bounded and held parameters keep their coordinates.
    pub fn with_conditioned_basis(&self) -> Problem<'a> {
        let objective = self.objective.with_conditioned_basis(&self.find_free_parameters());
        objective.map_or_else(|| self.clone(), |objective| self.with_objective(objective))
    }

    /// Whether each parameter is unbounded, not held, and absent from every bound.
    pub(super) fn find_free_parameters(&self) -> Vec<bool> {
        let mut is_free: Vec<bool> =
            (0..self.get_dimension()).map(|index| !self.is_bounded(index) && !self.is_held[index]).collect();
        let origin = vec![0.0; self.get_dimension()];
        let first_indices =
            self.get_properties().blocks.iter().filter_map(|block| block.indices.clone().next());
        for index in first_indices.filter(|&index| self.is_bounded(index)) {
            for bound in self.objective.compute_bounds(index, &origin) {
                bound.gradient.iter().for_each(|&(source, _)| is_free[source] = false);
            }
        }
        is_free
    }

    /// The lower and upper bound of a parameter, given the parameters before it.
    pub fn compute_bound_values(&self, index: usize, point: &[f64]) -> [f64; 2] {
        self.objective.compute_bounds(index, point).map(|bound| bound.value)
    }

    /// `None` if a fixed parameter is outside its bounds there, or the bounds have crossed.
    pub fn transform_coordinates(&self, coordinates: &[f64]) -> Option<TransformedPoint> {
        let mut transformed = TransformedPoint::create_identity(coordinates.to_vec(), &self.is_held);
        transformed.is_identity = false;
        for (index, &bound_type) in self.get_properties().bound_types.iter().enumerate() {
            if let Some(&Some(source)) = self.tie_leaders.get(index) {
                transformed.point[index] = transformed.point[source];
                transformed.dependencies.push(Dependency { dependent: index, source, derivative: 1.0 });
                continue;
            }
            if bound_type == BoundType::Unbounded {
                transformed.point[index] = self.fixed_values[index].unwrap_or(coordinates[index]);
                continue;
            }
            let bounds = self.objective.compute_bounds(index, &transformed.point);
            let [lower, upper] = [bounds[0].value, bounds[1].value];
            let scalar = match self.fixed_values[index] {
                Some(value) => TransformedScalar::from_constant(value),
                None => TransformedScalar::from_coordinate(bound_type, [lower, upper], coordinates[index]),
            };
            if !(lower..=upper).contains(&scalar.value) {
                return None;
            }
            transformed.point[index] = scalar.value;
            transformed.log_jacobian_derivatives[index] = scalar.log_jacobian_derivative;
            transformed.jacobian_diagonal[index] *= scalar.derivative;
            for (bound, factor) in bounds.iter().zip(scalar.bound_derivatives) {
                transformed.dependencies.extend(bound.gradient.iter().map(|&(source, derivative)| {
                    Dependency { dependent: index, source, derivative: derivative * factor }
                }));
            }
        }
        Some(transformed)
    }

    /// The parameters at `coordinates`, or the coordinates themselves where they are infeasible.
    pub(super) fn compute_point(&self, coordinates: &[f64]) -> Vec<f64> {
        self.transform_coordinates(coordinates)
            .map_or_else(|| coordinates.to_vec(), |transformed| transformed.point)
    }

    /// The coordinate at which the parameter at `index` has `value`, given those before it in `point`.
    /// It is NaN outside the bounds.
    pub fn compute_coordinate(&self, index: usize, value: f64, point: &[f64]) -> f64 {
        match self.get_bound_type(index) {
            BoundType::Unbounded => value,
            bound_type => invert_transform(bound_type, self.compute_bound_values(index, point), value),
        }
    }

    pub fn compute_coordinates(&self, point: &[f64]) -> Vec<f64> {
        point.iter().enumerate().map(|(index, &value)| self.compute_coordinate(index, value, point)).collect()
    }

    /// The derivatives in the parameters, whether or not `point` is feasible.
    pub fn compute_derivatives(&self, point: &[f64], order: DerivativeOrder) -> Expansion {
        let monitor = &self.monitor;
        monitor.work.update(|work| work + self.get_pass_cost().count_work(order));
        if monitor.check_failure().is_ok() && !monitor.is_over_work_limit() {
            match self.objective.compute_derivatives(point, order) {
                Ok(expansion) => return expansion,
                Err(error) => *monitor.failure.borrow_mut() = Some(error),
            }
        }
        let dimension = self.get_dimension();
        Expansion { value: f64::NAN, ..Expansion::create_zeros(dimension, &(0..dimension), order) }
    }

    pub fn compute_value_at_point(&self, point: &[f64]) -> f64 {
        self.compute_derivatives(point, DerivativeOrder::Value).value
    }

    pub fn satisfies_constraints(&self, point: &[f64]) -> bool {
        !self.get_properties().has_constraints || self.objective.compute_violation(point) == 0.0
    }

    /// Whether `point` satisfies the bounds and the constraints.
    pub fn is_feasible(&self, point: &[f64]) -> bool {
        !self.compute_coordinates(point).iter().any(|coordinate| coordinate.is_nan())
            && self.satisfies_constraints(point)
    }

    /// `None` where a constraint fails, or the objective or a derivative is not finite.
    pub fn compute_iterate(&self, coordinates: &[f64], order: DerivativeOrder) -> Option<Iterate> {
        let transformed = self
            .transform_coordinates(coordinates)
            .filter(|transformed| self.satisfies_constraints(&transformed.point))?;
        let expansion = self.compute_derivatives(&transformed.point, order);
        self.create_iterate(coordinates.to_vec(), transformed, expansion)
    }

    /// Converts an `expansion` of this objective to the coordinates. `None` unless it is finite.
    pub(super) fn create_iterate(
        &self,
        coordinates: Vec<f64>,
        transformed: TransformedPoint,
        mut expansion: Expansion,
    ) -> Option<Iterate> {
        if !expansion.gradient.is_empty() {
            transformed.pull_back_gradient(&mut expansion.gradient);
        }
        if expansion.hessian.get_dimension() > 0 {
            expansion.hessian.scale_entries(-1.0);
            transformed.pull_back(&mut expansion.hessian);
            for index in (0..coordinates.len()).filter(|&index| !transformed.is_moving(index)) {
                expansion.hessian.set_entry(index, index, 1.0);
            }
        }
        expansion.is_finite().then(|| Iterate {
            coordinates,
            transformed,
            value: expansion.value,
            gradient: expansion.gradient,
            information: expansion.hessian,
            source: Some(self.objective.get_pass_size()),
        })
    }

    /// The objective at `coordinates`, or −∞ where it is infeasible or not finite.
    pub fn compute_value(&self, coordinates: &[f64]) -> f64 {
        self.compute_iterate(coordinates, DerivativeOrder::Value)
            .map_or(f64::NEG_INFINITY, |iterate| iterate.value)
    }

    /// Reports that an iteration has reached `point`.
    pub(super) fn record_iteration(&self, point: &[f64], objective: f64, trace: &mut Vec<Iteration>) {
        self.monitor.iteration_count.update(|count| count + 1);
        if let Some(observer) = &self.monitor.observer {
            observer(self.monitor.iteration_count.get(), objective);
        }
        if self.monitor.records_trace {
            let parameters = self.objective.get_basis().to_declared(point).into_owned();
            trace.push(Iteration { objective, parameters, rows: self.objective.get_pass_size().row_count });
        }
    }
}

impl Iterate {
    /// The coordinates after `step_length` times `step`.
    pub fn apply_step(&self, step_length: f64, step: &[f64]) -> Vec<f64> {
        self.coordinates.iter().zip(step).map(|(coordinate, step)| coordinate + step_length * step).collect()
    }

    pub fn has_hessian(&self) -> bool {
        self.information.get_dimension() > 0
    }

    /// Whether it has a Hessian in the problem's own coordinates.
    pub fn has_transformed_hessian(&self) -> bool {
        self.has_hessian() && !self.transformed.is_identity
    }

    /// The absolute value of the information's diagonal entry.
    pub fn get_curvature(&self, index: usize) -> f64 {
        self.information.get_entry(index, index).abs()
    }
}
