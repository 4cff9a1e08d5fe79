//! Builds the quadratic program that models a nonsmooth objective near a point.

use nalgebra::{DMatrix, DVector};

use super::quadratic_program::{PiecewiseLinearTerm, QuadraticProgram};
use super::working_set::{WorkingSet, WorkingSetSelector};
use crate::fit::problem::Problem;
use crate::fit::tolerances::{PROXIMAL_WEIGHT, RELATIVE_PERTURBATION, SINGULAR_PROGRAM_PIVOT};
use crate::math::Cholesky;
use crate::objective::{DerivativeOrder, Expansion, SymmetricMatrix};

/// The perturbation of a parameter that is exactly 0.
const MIN_PERTURBATION: f64 = 1e-30;

/// What a term of the program represents.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TermOrigin {
    Row { group: usize, row: usize },
    Bound { index: usize, side: usize },
}

pub(super) struct Subproblem {
    /// The point of expansion, at which no row lies exactly on a kink.
    pub center: Vec<f64>,
    pub expansion: Expansion,
    pub program: QuadraticProgram,
    /// One for each term of the program.
    pub origins: Vec<TermOrigin>,
}

pub(super) struct SubproblemBuilder<'p, 'a> {
    problem: &'p Problem<'a>,
    /// One for each kink or constraint.
    pub selectors: Vec<WorkingSetSelector<'p>>,
    /// The parameter index of each variable of the program.
    pub moving_indices: Vec<usize>,
    /// The variable of each parameter that moves.
    variables: Vec<Option<usize>>,
    /// An approximate Hessian to use at every point, in place of a pass for it.
    pub frozen_hessian: Option<SymmetricMatrix>,
}

impl<'p, 'a> SubproblemBuilder<'p, 'a> {
    pub fn new(problem: &'p Problem<'a>) -> Self {
        let moving_indices: Vec<usize> = problem.list_moving_indices().collect();
        let variables: Vec<_> =
            (0..problem.get_dimension()).map(|index| moving_indices.binary_search(&index).ok()).collect();
        let groups = problem.objective.create_nonsmooth_terms().into_iter();
        let selectors = groups.map(|terms| WorkingSetSelector::new(terms, variables.clone())).collect();
        SubproblemBuilder { problem, selectors, moving_indices, variables, frozen_hessian: None }
    }

    pub fn apply_step(&self, center: &[f64], step: &DVector<f64>, step_length: f64) -> Vec<f64> {
        let mut point = center.to_vec();
        self.moving_indices.iter().zip(step).for_each(|(&index, step)| point[index] += step_length * step);
        point
    }

    /// The curvature of the smooth part and the terms together, with 1 for each held parameter.
    pub fn compute_total_curvature(&self, program: &QuadraticProgram) -> SymmetricMatrix {
        let (curvature, dimension) = (&program.metric * program.metric.transpose(), self.variables.len());
        let get_entry = |i: usize, j: usize| {
            self.variables[i].zip(self.variables[j]).map_or(f64::from(i == j), |entry| curvature[entry])
        };
        SymmetricMatrix::from_dense(DMatrix::from_fn(dimension, dimension, get_entry))
    }

    /// Records that only `step_length` of the step to `target` was accepted. Returns whether that
    /// changes the next subproblem.
    pub fn update_working_sets(&mut self, target: &[f64], step_length: f64) -> bool {
        self.selectors
            .iter_mut()
            .fold(false, |is_changed, selector| selector.record_step(target, step_length) | is_changed)
    }

    /// A point next to `point` at which each row has a definite sign, and the working sets there.
    fn perturb_off_kinks(&self, point: &[f64]) -> (Vec<f64>, Vec<WorkingSet>) {
        let perturb = |min_perturbations: &[Option<f64>]| {
            let (mut center, mut random) = (point.to_vec(), fastrand::Rng::with_seed(2));
            if self.problem.get_properties().has_kinks {
                for (&index, minimum) in self.moving_indices.iter().zip(min_perturbations) {
                    let size =
                        (RELATIVE_PERTURBATION * point[index].abs()).max(minimum.unwrap_or(MIN_PERTURBATION));
                    center[index] += (0.5 + random.f64()) * size;
                }
            }
            let working_sets: Vec<WorkingSet> =
                self.selectors.iter().map(|selector| selector.select_rows(&center)).collect();
            (center, working_sets)
        };
        let mut min_perturbations = vec![None; self.moving_indices.len()];
        let (center, working_sets) = perturb(&min_perturbations);
        // The rounding of the data hides the perturbation of a parameter that is near 0.
        for (selector, WorkingSet { terms, mean_distance, .. }) in self.selectors.iter().zip(&working_sets) {
            let is_hidden = |term: &&PiecewiseLinearTerm| {
                selector.terms.is_per_data_row()
                    && term.is_kink()
                    && term.offset.abs() < 1e-3 * RELATIVE_PERTURBATION * mean_distance
            };
            for &(variable, derivative) in
                terms.iter().map(|(_, term)| term).filter(is_hidden).flat_map(|term| &term.normal)
            {
                let visible = 0.1 * RELATIVE_PERTURBATION * mean_distance / derivative.abs();
                min_perturbations[variable] =
                    Some(min_perturbations[variable].map_or(visible, |other: f64| other.min(visible)));
            }
        }
        if min_perturbations.iter().any(Option::is_some) {
            perturb(&min_perturbations)
        } else {
            (center, working_sets)
        }
    }

    /// `None` where the objective or its derivatives are not finite.
    pub fn build_subproblem(&self, point: &[f64]) -> Option<Subproblem> {
        let (properties, moving) = (self.problem.get_properties(), &self.moving_indices);
        let dimension = moving.len();
        let (center, working_sets) = self.perturb_off_kinks(point);
        let expansion = match &self.frozen_hessian {
            Some(hessian) => Expansion {
                hessian: hessian.clone(),
                ..self.problem.compute_derivatives(&center, DerivativeOrder::Gradient)
            },
            None => self.problem.compute_derivatives(&center, DerivativeOrder::Hessian),
        };
        let expansion = Some(expansion).filter(Expansion::is_finite)?;
        let mut linear = DVector::from_fn(dimension, |variable, _| expansion.gradient[moving[variable]]);
        let mut curvature =
            DMatrix::from_fn(dimension, dimension, |a, b| -expansion.hessian.get_entry(moving[a], moving[b]));
        if properties.has_nonsmooth_rows {
            // An outer scale does not move the vertex, and its cross terms make the matrix indefinite.
            for outer in properties.outer_indices.iter().filter_map(|&index| self.variables[index]) {
                for other in (0..dimension).filter(|&other| other != outer) {
                    (curvature[(outer, other)], curvature[(other, outer)]) = (0.0, 0.0);
                }
            }
        }
        let (mut terms, mut origins) = (vec![], vec![]);
        // The curvature of the terms' sum after smoothing over the working set's radius.
        let mut density = DMatrix::<f64>::zeros(dimension, dimension);
        for (group, (selector, working_set)) in self.selectors.iter().zip(working_sets).enumerate() {
            for (row, term) in working_set.terms {
                let weight = if term.is_kink() {
                    term.max_multiplier / working_set.radius
                } else {
                    working_set.radius.powi(-2)
                };
                for &(a, derivative) in &term.normal {
                    linear[a] += if term.is_kink() {
                        term.max_multiplier * term.offset.signum() * derivative
                    } else {
                        0.0
                    };
                    if selector.terms.is_per_data_row() || curvature[(a, a)] == 0.0 {
                        term.normal
                            .iter()
                            .for_each(|&(b, other)| density[(b, a)] += weight * derivative * other);
                    }
                }
                origins.push(TermOrigin::Row { group, row });
                terms.push(term);
            }
        }
        self.add_bound_terms(&center, &mut terms, &mut origins);
        let compute_scale = |a: usize| {
            Some(curvature[(a, a)].abs() + density[(a, a)]).filter(|&scale| scale > 0.0).unwrap_or(1.0)
        };
        let scales: Vec<f64> = (0..dimension).map(compute_scale).collect();
        let ridge = DMatrix::from_diagonal(&DVector::from_fn(dimension, |a, _| {
            1e-2 * SINGULAR_PROGRAM_PIVOT * scales[a]
        }));
        let mut quadratic = &curvature + PROXIMAL_WEIGHT * &density + &ridge;
        if Cholesky::new(quadratic.clone()).is_none() {
            quadratic = take_absolute_eigenvalues(&curvature, &scales)? + PROXIMAL_WEIGHT * &density + &ridge;
        }
        let metric = Cholesky::new(&quadratic + density)?.get_upper_factor().transpose();
        let is_singular = (0..dimension).any(|a| metric[(a, a)].powi(2) < SINGULAR_PROGRAM_PIVOT * scales[a]);
        Some(Subproblem {
            center,
            expansion,
            program: QuadraticProgram { quadratic, linear, terms, metric, is_singular },
            origins,
        })
    }

    fn add_bound_terms(
        &self,
        point: &[f64],
        terms: &mut Vec<PiecewiseLinearTerm>,
        origins: &mut Vec<TermOrigin>,
    ) {
        for index in (0..point.len()).filter(|&index| self.problem.is_bounded(index)) {
            let bounds = self.problem.objective.compute_bounds(index, point);
            for (side, bound) in bounds.into_iter().enumerate().filter(|(_, bound)| bound.value.is_finite()) {
                let sign = [1.0, -1.0][side];
                let gradient = bound
                    .gradient
                    .iter()
                    .map(|&(source, derivative)| (source, -sign * derivative))
                    .chain([(index, sign)]);
                let normal: Vec<(usize, f64)> = gradient
                    .filter_map(|(source, derivative)| Some((self.variables[source]?, derivative)))
                    .collect();
                if !normal.is_empty() {
                    terms.push(PiecewiseLinearTerm {
                        offset: sign * (point[index] - bound.value),
                        normal,
                        min_multiplier: 0.0,
                        max_multiplier: f64::INFINITY,
                        rounding: 4.0 * f64::EPSILON * point[index].abs(),
                    });
                    origins.push(TermOrigin::Bound { index, side });
                }
            }
        }
    }

    /// Whether the bounds and constraints hold, to within rounding, at the `point` that `step` leads to.
    pub fn is_feasible_step(&self, point: &[f64], subproblem: &Subproblem, step: &DVector<f64>) -> bool {
        let is_within_bounds = |index: usize| {
            let [lower, upper] = self.problem.compute_bound_values(index, point);
            let slack = 2.0 * (RELATIVE_PERTURBATION * point[index].abs() + MIN_PERTURBATION);
            (lower - slack..=upper + slack).contains(&point[index])
        };
        let is_satisfied = |(selector_index, selector): (usize, &WorkingSetSelector)| {
            let terms = subproblem.program.terms.iter().zip(&subproblem.origins);
            let group_terms = terms.filter(
                |(_, origin)| matches!(origin, TermOrigin::Row { group, .. } if *group == selector_index),
            );
            let rounding = group_terms.map(|(term, _)| term.compute_rounding(step)).fold(0.0, f64::max);
            !selector.is_constraint
                || selector.terms.compute_arguments(point).iter().all(|&slack| slack >= -4.0 * rounding)
        };
        (0..point.len()).filter(|&index| self.problem.is_bounded(index)).all(is_within_bounds)
            && self.selectors.iter().enumerate().all(is_satisfied)
    }

    /// Whether some constraint holds with equality to ten digits.
    pub fn is_on_constraint(&self, point: &[f64]) -> bool {
        let constraints = self.selectors.iter().filter(|selector| selector.is_constraint);
        constraints
            .flat_map(|selector| selector.select_rows(point).terms)
            .any(|(_, term)| term.offset < 1e5 * term.rounding)
    }
}

/// The matrix with each eigenvalue made positive, after scaling its diagonal to about 1.
fn take_absolute_eigenvalues(matrix: &DMatrix<f64>, scales: &[f64]) -> Option<DMatrix<f64>> {
    let get_unit = |i: usize, j: usize| scales[i].sqrt() * scales[j].sqrt();
    let mut eigen = matrix
        .map_with_location(|i, j, entry| entry / get_unit(i, j))
        .try_symmetric_eigen(f64::EPSILON, 10_000)?;
    eigen.eigenvalues.apply(|value| *value = value.abs());
    Some(eigen.recompose().map_with_location(|i, j, entry| entry * get_unit(i, j)))
}
