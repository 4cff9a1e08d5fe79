//! Encloses the maximiser of the objective on a sample: from the closed forms if they are proved global, and
//! otherwise from a fit that Newton's method refines in extended precision.

use nalgebra::{DMatrix, DVector};

use super::checker::Checker;
use super::enclosure::Enclosure;
use super::point::Point;
use crate::algebra::{Expr, Name, Rational, Role, ValueProvider};
use crate::data::{DataOptions, Frame};
use crate::derivation::Sample;
use crate::fit::FitOptions;
use crate::inference::Plan;
use crate::math::{Extended, Func};
use crate::model::{DataSource, Entries, Labelled, Model, Part};
use crate::table::Table;

/// The error allowed to an estimate that is not refined, relative to 1 + |estimate|.
const FIT_TOLERANCE: f64 = 1e-5;
/// The relative step of the finite-difference Hessian, which makes each refinement gain about 10 digits.
const DIFFERENCE_STEP: f64 = 1e-11;
const REFINEMENT_COUNT: usize = 4;
/// The refinement has converged if its last relative step is below this.
const MAX_FINAL_STEP: f64 = 1e-20;
/// The radius of a refined estimate, relative to 1 + |estimate|, with a margin over `MAX_FINAL_STEP`.
const REFINED_RADIUS: f64 = 1e-18;
/// The cost of the refinement is quadratic in the number of parameter entries.
const MAX_REFINED_ENTRY_COUNT: usize = 12;

pub struct Maximum {
    /// The parameters enclose the maximiser.
    pub enclosure: Point,
    /// A single point near the maximiser. Its objective is a lower bound on the maximum.
    pub center: Point,
    /// Whether the refinement converged, so that no other maximiser is nearby.
    pub is_isolated: bool,
}

/// One free entry of a parameter.
struct ParameterEntry<'a> {
    name: &'a Name,
    offset: usize,
    score: &'a Expr,
    indices: Vec<(Name, usize)>,
}

impl Checker<'_> {
    /// Returns the maximum on the data of `sample`, if one exists and the conditions of the closed forms hold.
    pub fn find_maximum(&self, sample: Sample) -> Option<Maximum> {
        let proof = &self.derivation.closed_form_proof;
        let mut maximum = if proof.is_global {
            let point = self.build_point(sample);
            Maximum { enclosure: point.clone(), center: point, is_isolated: false }
        } else {
            self.refine_fit(self.build_point(fit_sample(self.model, sample, None)?.0))
        };
        for (variable, formula) in &self.derivation.closed_form {
            for point in [&mut maximum.enclosure, &mut maximum.center] {
                let value = Some(point.evaluate(formula, &[])).filter(Enclosure::is_finite)?;
                point.set_value(variable.name()?, 0, value);
            }
        }
        // An estimate on an open bound counts, as it does in a fit, if the objective is finite there.
        let holds_on_boundary = |condition: &Expr| match condition.as_call(Func::Less) {
            Some([low, high])
                if [low, high].iter().any(|side| side.as_symbol().is_some() && side.has_parameter()) =>
            {
                maximum.enclosure.decide_test(&low.apply_binary(Func::LessEqual, high)) == Some(true)
                    && maximum.center.evaluate(&self.build_objective(), &[]).is_finite()
            }
            _ => false,
        };
        let mut conditions = proof.conditions.iter();
        conditions
            .all(|condition| {
                maximum.enclosure.decide_test(condition) == Some(true) || holds_on_boundary(condition)
            })
            .then_some(maximum)
    }

    /// Returns the log-likelihood plus the log prior.
    pub fn build_objective(&self) -> Expr {
        self.derivation
            .log_prior
            .iter()
            .fold(self.derivation.loglik.clone(), |sum, log_prior| sum + log_prior)
    }

    fn list_parameter_entries(&self, sample: &Sample) -> Vec<ParameterEntry<'_>> {
        let mut entries = Vec::new();
        for (variable, score) in &self.derivation.gradient {
            let Some(symbol) = variable.as_symbol() else { continue };
            for indices in sample.list_index_assignments(&[variable]) {
                let entry: Vec<usize> = variable
                    .args()
                    .iter()
                    .map(|index| sample.evaluate_at(index, 0, &indices) as usize)
                    .collect();
                entries.push(ParameterEntry {
                    name: &symbol.name,
                    offset: sample.compute_offset(symbol, 0, &entry),
                    score,
                    indices,
                });
            }
        }
        entries
    }

    fn refine_fit(&self, fitted: Point) -> Maximum {
        let entries = self.list_parameter_entries(&fitted.sample);
        let build_point = |values: &[Extended], relative_radius: f64| {
            let mut point = fitted.clone();
            for (entry, value) in entries.iter().zip(values) {
                point.set_value(
                    entry.name,
                    entry.offset,
                    Enclosure::from_rounded(*value, (value.abs() + 1.0) * relative_radius),
                );
            }
            point
        };
        let evaluate_gradient = |values: &[Extended]| -> Option<Vec<Extended>> {
            let point = build_point(values, 0.0);
            entries
                .iter()
                .map(|entry| Some(point.evaluate_derivative(entry.score, &entry.indices).to_ball()?.0))
                .collect()
        };
        let start: Vec<Extended> =
            entries.iter().map(|entry| fitted.sample.get_values(entry.name)[entry.offset].into()).collect();
        match Some(&start)
            .filter(|start| start.len() <= MAX_REFINED_ENTRY_COUNT)
            .and_then(|start| refine_root(start, evaluate_gradient))
        {
            Some(root) => Maximum {
                enclosure: build_point(&root, REFINED_RADIUS),
                center: build_point(&root, 0.0),
                is_isolated: true,
            },
            None => {
                Maximum { enclosure: build_point(&start, FIT_TOLERANCE), center: fitted, is_isolated: false }
            }
        }
    }
}

/// Returns the zero of `evaluate_gradient` within `FIT_TOLERANCE` of `start`, if Newton's method converges to one.
fn refine_root(
    start: &[Extended],
    evaluate_gradient: impl Fn(&[Extended]) -> Option<Vec<Extended>>,
) -> Option<Vec<Extended>> {
    let scales: Vec<f64> = start.iter().map(|value| 1.0 + value.to_f64().abs()).collect();
    let start_gradient = evaluate_gradient(start)?;
    let mut hessian = DMatrix::zeros(start.len(), start.len());
    for (column, scale) in scales.iter().enumerate() {
        let mut perturbed = start.to_vec();
        perturbed[column] += Extended::from(DIFFERENCE_STEP * scale);
        for (row, value) in evaluate_gradient(&perturbed)?.into_iter().enumerate() {
            hessian[(row, column)] = (value - start_gradient[row]).to_f64() / DIFFERENCE_STEP;
        }
    }
    let factorization = hessian.lu();
    let (mut root, mut step_size) = (start.to_vec(), f64::INFINITY);
    for _ in 0..REFINEMENT_COUNT {
        let gradient =
            DVector::from_iterator(root.len(), evaluate_gradient(&root)?.iter().map(|value| value.to_f64()));
        let step = factorization
            .solve(&gradient)
            .filter(|step| step.iter().all(|entry| entry.abs() <= FIT_TOLERANCE))?;
        root.iter_mut()
            .zip(step.iter().zip(&scales))
            .for_each(|(value, (step, scale))| *value -= Extended::from(step * scale));
        step_size = step.amax();
    }
    (step_size <= MAX_FINAL_STEP).then_some(root)
}

/// Fits `model` to the data and constants of `sample`, optionally with one parameter `fixed`. Returns the sample
/// with its parameters at the estimates and the maximum of the objective, if the fit finds a maximum.
pub fn fit_sample(model: &Model, mut sample: Sample, fixed: Option<(&str, f64)>) -> Option<(Sample, f64)> {
    let mut model = model.clone();
    let mut columns: Vec<(String, Vec<f64>)> = Vec::new();
    for data in &mut model.data {
        let values = sample.get_values(&data.name);
        let width = values.len() / sample.get_row_count();
        let mut add_column = |values: Vec<f64>| {
            let label = format!("c{}", columns.len());
            columns.push((label.clone(), values));
            Labelled { formula: Expr::new_scalar(&*label, Role::Column), label }
        };
        let extract_entry = |index: usize| values.chunks(width).map(|row| row[index]).collect();
        let get_class_code =
            |indicators: &[f64]| indicators.iter().take_while(|indicator| **indicator == 0.0).count() as f64;
        data.source = match data.source {
            DataSource::Scalar(_) => DataSource::Scalar(add_column(extract_entry(0)).formula),
            DataSource::Class(_) => {
                DataSource::Class(add_column(values.chunks(width).map(get_class_code).collect()))
            }
            DataSource::Vector(_) => DataSource::Vector(
                (0..width)
                    .map(|index| Entries::Product(vec![Part::Value(add_column(extract_entry(index)))]))
                    .collect(),
            ),
        };
    }
    for constant in &mut model.constants {
        constant.value = Rational::from_float(sample.evaluate(&constant.symbol)).map(Expr::from_number);
    }
    model.parameters.iter_mut().for_each(|parameter| parameter.start = None);
    let table = columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values));
    let frame = Frame::new(&model, table, &DataOptions::default()).ok()?;
    let mut options = FitOptions::default();
    options.fix.extend(fixed.map(|(name, value)| (name.to_string(), vec![value])));
    let fit = Plan::new(&model).ok()?.fit(&frame, &options).ok().filter(|fit| fit.status.is_success())?;
    let mut estimates = fit.list_estimates().into_iter();
    for parameter in &model.parameters {
        let baseline_entry_count = sample.count_baseline_entries(&parameter.symbol);
        for value in &mut sample.get_values_mut(&parameter.name)[baseline_entry_count..] {
            *value = estimates.next()?;
        }
    }
    Some((sample, fit.loglik + fit.log_prior))
}
