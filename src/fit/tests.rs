//! The optimizer on plain functions, which implement only the required methods of `Objective`.

use std::rc::Rc;

use nalgebra::DMatrix;

use super::strategy::select_strategy;
use super::*;
use crate::objective::*;

/// The value, gradient and row-major Hessian at a point.
type Derivatives = fn(&[f64]) -> (f64, Vec<f64>, Vec<f64>);

struct PlainFunction {
    properties: ObjectiveProperties,
    compute: Derivatives,
}

impl StartHints for PlainFunction {}

impl Objective<'static> for PlainFunction {
    fn get_properties(&self) -> &ObjectiveProperties {
        &self.properties
    }

    fn get_pass_size(&self) -> PassSize {
        PassSize { total_row_count: 1, row_count: 1, visited_row_count: 1, precision: Precision::Double }
    }

    fn compute_derivatives(
        &self,
        point: &[f64],
        order: DerivativeOrder,
    ) -> Result<Expansion, EvaluationError> {
        let (value, gradient, hessian) = (self.compute)(point);
        let mut expansion = Expansion { value, ..Expansion::default() };
        if order >= DerivativeOrder::Gradient {
            expansion.gradient = gradient;
        }
        if order == DerivativeOrder::Hessian {
            expansion.hessian =
                SymmetricMatrix::from_dense(DMatrix::from_vec(point.len(), point.len(), hessian));
        }
        Ok(expansion)
    }

    fn compute_bounds(&self, index: usize, _: &[f64]) -> [BoundValue; 2] {
        match self.properties.bound_types[index] {
            BoundType::Lower => [0.0, f64::INFINITY].map(BoundValue::from_constant),
            _ => BoundValue::UNBOUNDED,
        }
    }
}

struct NoClosedForm;

impl ClosedForm for NoClosedForm {
    fn has_formula(&self, _: usize) -> bool {
        false
    }

    fn compute_estimates(&self, _: &[Option<f64>]) -> Option<Vec<f64>> {
        None
    }
}

fn create_properties(bound_types: &[BoundType]) -> ObjectiveProperties {
    let names: Vec<String> = ["x", "y"].into_iter().take(bound_types.len()).map(String::from).collect();
    let create_block =
        |(index, name): (usize, &String)| ParameterBlock { name: name.clone(), indices: index..index + 1 };
    ObjectiveProperties {
        blocks: names.iter().enumerate().map(create_block).collect(),
        dense_count: names.len(),
        bound_types: bound_types.to_vec(),
        names,
        ..ObjectiveProperties::default()
    }
}

fn try_maximize(
    bound_types: &[BoundType],
    compute: Derivatives,
    options: &FitOptions,
) -> Result<Solution<'static>, FitError> {
    let objective = Rc::new(PlainFunction { properties: create_properties(bound_types), compute });
    maximize_objective(FitRequest {
        objective,
        declared_start: vec![None; bound_types.len()],
        closed_form: &NoClosedForm,
        options,
    })
}

#[track_caller]
fn assert_status(bound_types: &[BoundType], compute: Derivatives, expected: Status) -> Solution<'static> {
    let solution = try_maximize(bound_types, compute, &FitOptions::default()).unwrap();
    assert_eq!(solution.status, expected, "{:?} at {:?}", solution.message, solution.result.point);
    solution
}

const ONE_FREE: &[BoundType] = &[BoundType::Unbounded];
const TWO_FREE: &[BoundType] = &[BoundType::Unbounded; 2];

fn compute_rosenbrock(point: &[f64]) -> (f64, Vec<f64>, Vec<f64>) {
    let (x, residual) = (point[0], point[1] - point[0].powi(2));
    let gradient = vec![2.0 * (1.0 - x) + 400.0 * x * residual, -200.0 * residual];
    let hessian = vec![-2.0 + 400.0 * residual - 800.0 * x * x, 400.0 * x, 400.0 * x, -200.0];
    (-(1.0 - x).powi(2) - 100.0 * residual.powi(2), gradient, hessian)
}

#[test]
fn second_and_first_order_methods_maximize_rosenbrock() {
    for (method, tolerance) in [(Method::Newton, 1e-9), (Method::Lbfgs, 1e-6)] {
        let start = vec![("x".into(), vec![-1.2]), ("y".into(), vec![1.0])];
        let solution = try_maximize(
            TWO_FREE,
            compute_rosenbrock,
            &FitOptions { method, start, ..FitOptions::default() },
        )
        .unwrap();
        assert_eq!(solution.status, Status::Converged, "{:?}", solution.message);
        assert!(
            solution.result.point.iter().all(|value| (value - 1.0).abs() < tolerance),
            "{:?}",
            solution.result.point
        );
        assert!(!solution.is_global_maximum_proved && solution.start_count > 1);
    }
}

#[test]
fn higher_of_two_maxima_is_selected() {
    // The derivative is −12 (x + 1) x (x − 2), and the maxima are 5 at −1 and 32 at 2.
    let compute: Derivatives = |point| {
        let x = point[0];
        (
            -3.0 * x.powi(4) + 4.0 * x.powi(3) + 12.0 * x * x,
            vec![-12.0 * (x + 1.0) * x * (x - 2.0)],
            vec![-36.0 * x * x + 24.0 * x + 24.0],
        )
    };
    let result = assert_status(ONE_FREE, compute, Status::Converged).result;
    assert!((result.point[0] - 2.0).abs() < 1e-9 && (result.value - 32.0).abs() < 1e-9);
}

#[test]
fn flattening_slope_has_no_maximum() {
    let compute: Derivatives =
        |point| (-(-point[0]).exp(), vec![(-point[0]).exp()], vec![-(-point[0]).exp()]);
    let message = assert_status(ONE_FREE, compute, Status::NoMaximum).message.unwrap();
    assert!(message.contains("x runs to +infinity"), "{message}");
}

#[test]
fn supremum_at_infinity_overrides_a_lower_local_maximum() {
    // A local maximum of about −1.0 near 0.3, a valley near 1.3, and the limit 0 at infinity.
    let compute: Derivatives = |point| {
        let (x, bump) = (point[0], (-4.0 * point[0].powi(2)).exp());
        let slope = 3.0 * (-x / 2.0).exp();
        (
            2.0 * bump - slope,
            vec![-16.0 * x * bump + slope / 2.0],
            vec![(128.0 * x * x - 16.0) * bump - slope / 4.0],
        )
    };
    assert_status(ONE_FREE, compute, Status::NoMaximum);
}

#[test]
fn curved_ridge_is_not_identified() {
    let compute: Derivatives = |point| {
        let (x, y, residual) = (point[0], point[1], point[0] * point[1] - 2.0);
        let cross = -2.0 * (residual + x * y);
        (
            -residual.powi(2),
            vec![-2.0 * residual * y, -2.0 * residual * x],
            vec![-2.0 * y * y, cross, cross, -2.0 * x * x],
        )
    };
    let message = assert_status(&[BoundType::Lower; 2], compute, Status::NotIdentified).message.unwrap();
    assert!(message.starts_with("x and y are not identified"), "{message}");
}

#[test]
fn maximum_on_a_bound_is_exact() {
    let compute: Derivatives = |point| (-(point[0] + 1.0).powi(2), vec![-2.0 * (point[0] + 1.0)], vec![-2.0]);
    let result = assert_status(&[BoundType::Lower], compute, Status::Boundary).result;
    assert_eq!((result.point[0], result.value), (0.0, -1.0));
}

#[test]
fn pole_is_not_a_maximum() {
    let compute: Derivatives = |point| {
        let distance = 3.0 - point[0];
        (-0.5 * distance.ln(), vec![0.5 / distance], vec![0.5 / distance.powi(2)])
    };
    let message = assert_status(ONE_FREE, compute, Status::NoMaximum).message.unwrap();
    assert!(message.contains("unbounded") && message.contains("x = 3"), "{message}");
}

#[test]
fn quartic_maximum_has_no_standard_error() {
    let compute: Derivatives = |point| {
        let offset = point[0] - 2.0;
        (-offset.powi(4), vec![-4.0 * offset.powi(3)], vec![-12.0 * offset.powi(2)])
    };
    let result = assert_status(ONE_FREE, compute, Status::Converged).result;
    assert!(result.value > -1e-11 && result.factorization.is_none());
}

#[test]
fn cancellation_ends_a_fit_with_an_error() {
    let cancellation = CancellationToken::default();
    cancellation.request_cancellation();
    let result = try_maximize(
        TWO_FREE,
        compute_rosenbrock,
        &FitOptions { cancellation: Some(cancellation), ..FitOptions::default() },
    );
    assert!(matches!(result, Err(FitError::Evaluation(EvaluationError::Cancelled))));
}

#[test]
fn strategy_subsamples_only_many_rows_and_trusts_only_unimodal_objectives() {
    let unimodal = ObjectiveProperties { is_unimodal: true, ..create_properties(TWO_FREE) };
    let small = select_strategy(&unimodal, &[false; 2], 1_000);
    assert!(small.is_default_start_sufficient && small.sample_row_count.is_none());
    let large = select_strategy(&create_properties(TWO_FREE), &[false; 2], 1_000_000);
    assert!(!large.is_default_start_sufficient && large.sample_row_count == Some(512));
}
