//! The convex quadratic (or linear) program that gives one step among kinks and constraints.
//!
//! It minimizes ½dᵀPd − cᵀd plus a piecewise linear cost for each term. Given the active set, the
//! solution is that of a linear system, and is exact to rounding. The active set of the previous step
//! is tried first; otherwise it comes from coordinate descent or an interior-point method.

use nalgebra::{DMatrix, DVector};

use crate::fit::tolerances::{SUM_ROUNDING, TIE_ROUNDING_RATIO};
use crate::math::Cholesky;

/// A function r = `offset` + `normal`·d, which costs −`min_multiplier`·r above 0 and −`max_multiplier`·r below.
pub(super) struct PiecewiseLinearTerm {
    pub offset: f64,
    pub normal: Vec<(usize, f64)>,
    /// The range of its multiplier: ±κ for a kink κ|r|, and from 0 to ∞ for a constraint r ≥ 0.
    pub min_multiplier: f64,
    pub max_multiplier: f64,
    /// The rounding error of r.
    pub rounding: f64,
}

pub(super) struct QuadraticProgram {
    pub quadratic: DMatrix<f64>,
    pub linear: DVector<f64>,
    pub terms: Vec<PiecewiseLinearTerm>,
    /// A lower triangular L for which Lᵀd has entries of about unit size.
    pub metric: DMatrix<f64>,
    /// Whether the metric is singular to within rounding.
    pub is_singular: bool,
}

pub(super) struct ProgramSolution {
    pub step: DVector<f64>,
    /// Whether each term's argument is 0 at the solution.
    pub is_active: Vec<bool>,
    pub multipliers: Vec<f64>,
}

impl PiecewiseLinearTerm {
    /// Whether it is a kink, and not a constraint.
    pub fn is_kink(&self) -> bool {
        self.max_multiplier.is_finite()
    }

    pub fn compute_argument(&self, step: &DVector<f64>) -> f64 {
        self.offset + self.normal.iter().map(|&(j, a)| a * step[j]).sum::<f64>()
    }

    pub fn to_dense_normal(&self, dimension: usize) -> DVector<f64> {
        let mut normal = DVector::zeros(dimension);
        self.normal.iter().for_each(|&(j, a)| normal[j] += a);
        normal
    }

    /// Whether it is a kink, or a constraint that holds to within the rounding of a vertex.
    pub fn is_feasible_step(&self, step: &DVector<f64>) -> bool {
        self.is_kink() || self.compute_argument(step) >= -TIE_ROUNDING_RATIO * self.compute_rounding(step)
    }

    /// The rounding error of r after `step`.
    pub fn compute_rounding(&self, step: &DVector<f64>) -> f64 {
        self.rounding + SUM_ROUNDING * self.normal.iter().map(|&(j, a)| (a * step[j]).abs()).sum::<f64>()
    }
}

impl QuadraticProgram {
    /// The cost of `step`, whether or not it is feasible.
    pub fn compute_cost(&self, step: &DVector<f64>) -> f64 {
        let kinks = self.terms.iter().filter(|term| term.is_kink());
        step.dot(&(&self.quadratic * step)) / 2.0 - self.linear.dot(step)
            + kinks.map(|kink| kink.max_multiplier * kink.compute_argument(step).abs()).sum::<f64>()
    }

    /// `is_active` is an initial guess of the active set.
    pub fn solve_program(&self, is_active: Vec<bool>) -> Option<ProgramSolution> {
        let start = DVector::zeros(self.linear.len());
        let is_separable = self.terms.iter().all(|term| term.normal.len() == 1);
        self.exchange_active_terms(&start, is_active, if is_separable && !self.is_singular { 30 } else { 1 })
            .or_else(|| is_separable.then(|| self.solve_by_coordinate_descent())?)
            .or_else(|| self.solve_by_interior_point())
    }

    /// Exchanges active terms, starting from their signs at `step`, until the optimality conditions hold (the
    /// primal-dual active set method). It is fast where each term has one variable, as in the lasso.
    pub fn exchange_active_terms(
        &self,
        step: &DVector<f64>,
        is_active: Vec<bool>,
        max_round_count: usize,
    ) -> Option<ProgramSolution> {
        let mut solution = self.solve_with_signs_at(step, &is_active)?;
        for round in 1.. {
            let (mut is_active, mut multipliers) = (solution.is_active.clone(), solution.multipliers.clone());
            let mut is_optimal = true;
            for (i, term) in self.terms.iter().enumerate() {
                let (r, clamped) = (
                    term.compute_argument(&solution.step),
                    multipliers[i].clamp(term.min_multiplier, term.max_multiplier),
                );
                let is_violated = match is_active[i] {
                    true => (multipliers[i] - clamped).abs() > 1e-10 * clamped.abs(),
                    false => {
                        (r > term.rounding && clamped > term.min_multiplier)
                            || (r < -term.rounding && clamped < term.max_multiplier)
                    }
                };
                (is_active[i], multipliers[i], is_optimal) =
                    (is_active[i] != is_violated, clamped, is_optimal && !is_violated);
            }
            if is_optimal {
                return Some(solution);
            } else if round == max_round_count {
                break;
            }
            solution = self.solve_with_active_terms(&list_true_indices(&is_active), multipliers)?;
        }
        None
    }

    /// The solution with this active set, if the other terms keep the signs that they have at `step`.
    pub fn solve_with_signs_at(&self, step: &DVector<f64>, is_active: &[bool]) -> Option<ProgramSolution> {
        let multiplier = |term: &PiecewiseLinearTerm| {
            if term.compute_argument(step) >= 0.0 || term.max_multiplier.is_infinite() {
                term.min_multiplier
            } else {
                term.max_multiplier
            }
        };
        self.solve_with_active_terms(
            &list_true_indices(is_active),
            self.terms.iter().map(multiplier).collect(),
        )
    }

    /// The solution with the terms in `order` active, skipping any that depend linearly on earlier ones.
    /// The other terms keep their `multipliers`.
    pub fn solve_with_active_terms(
        &self,
        order: &[usize],
        mut multipliers: Vec<f64>,
    ) -> Option<ProgramSolution> {
        let dimension = self.linear.len();
        let mut is_active = vec![false; self.terms.len()];
        // An active term with one variable determines that variable.
        let mut step = DVector::zeros(dimension);
        let mut fixing_terms = vec![None; dimension];
        for &i in order {
            if let [(j, a)] = self.terms[i].normal[..]
                && fixing_terms[j].is_none()
            {
                (fixing_terms[j], step[j], is_active[i]) = (Some(i), -self.terms[i].offset / a, true);
            }
        }
        let free: Vec<usize> = (0..dimension).filter(|&j| fixing_terms[j].is_none()).collect();
        let units: Vec<f64> = free.iter().map(|&j| self.metric.row(j).norm().recip()).collect();
        let mut rows: Vec<(usize, DVector<f64>, f64)> = vec![];
        let mut orthonormal_basis: Vec<DVector<f64>> = vec![];
        for &i in order.iter().filter(|&&i| self.terms[i].normal.len() > 1) {
            let dense_normal = self.terms[i].to_dense_normal(dimension);
            let normal = DVector::from_fn(free.len(), |k, _| dense_normal[free[k]] * units[k]);
            let length = normal.norm();
            let residual = orthonormal_basis
                .iter()
                .chain(&orthonormal_basis)
                .fold(&normal / length, |residual, axis| &residual - axis * axis.dot(&residual));
            if residual.norm() > 1e-11 {
                orthonormal_basis.push(residual.normalize());
                rows.push((i, normal / length, length));
                is_active[i] = true;
            }
        }
        let mut negative_gradient = &self.linear - &self.quadratic * &step;
        for (term, multiplier) in self
            .terms
            .iter()
            .zip(&multipliers)
            .zip(&is_active)
            .filter(|(_, is_term_active)| !**is_term_active)
            .map(|(pair, _)| pair)
        {
            term.normal.iter().for_each(|&(j, a)| negative_gradient[j] += multiplier * a);
        }
        let (count, total) = (free.len(), free.len() + rows.len());
        let system =
            DMatrix::from_fn(total, total, |a, b| match (a.checked_sub(count), b.checked_sub(count)) {
                (None, None) => self.quadratic[(free[a], free[b])] * units[a] * units[b],
                (Some(row), None) => rows[row].1[b],
                (None, Some(row)) => -rows[row].1[a],
                _ => 0.0,
            });
        let right_side = DVector::from_fn(total, |a, _| match a.checked_sub(count) {
            None => negative_gradient[free[a]] * units[a],
            Some(row) => -self.terms[rows[row].0].compute_argument(&step) / rows[row].2,
        });
        let solution = match rows.is_empty().then(|| Cholesky::new(system.clone())).flatten() {
            Some(factor) => factor.solve(&right_side),
            None => system.lu().solve(&right_side)?,
        };
        let mut free_step = DVector::zeros(dimension);
        free.iter().enumerate().for_each(|(k, &j)| free_step[j] = solution[k] * units[k]);
        negative_gradient -= &self.quadratic * &free_step;
        for (k, (i, _, length)) in rows.iter().enumerate() {
            multipliers[*i] = solution[count + k] / length;
            self.terms[*i].normal.iter().for_each(|&(j, a)| negative_gradient[j] += multipliers[*i] * a);
        }
        for (j, i) in fixing_terms.into_iter().enumerate().filter_map(|(j, i)| Some((j, i?))) {
            multipliers[i] = -negative_gradient[j] / self.terms[i].normal[0].1;
        }
        solution.iter().all(|value| value.is_finite()).then(|| ProgramSolution {
            step: step + free_step,
            is_active,
            multipliers,
        })
    }
}

fn list_true_indices(mask: &[bool]) -> Vec<usize> {
    (0..mask.len()).filter(|&i| mask[i]).collect()
}
