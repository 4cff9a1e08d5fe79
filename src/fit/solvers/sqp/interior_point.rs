//! Solves a quadratic program with Clarabel, and polishes the result to its vertex.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT};
use nalgebra::{DMatrix, DVector};

use super::quadratic_program::{ProgramSolution, QuadraticProgram};

impl QuadraticProgram {
    /// The variables are z = Lᵀd and one slack for each kink. Clarabel's last iterate is used whatever its
    /// status, because the line search accepts a step only on the objective's own value.
    pub fn solve_by_interior_point(&self) -> Option<ProgramSolution> {
        let dimension = self.linear.len();
        let nonzero_count: usize = self.terms.iter().map(|term| term.normal.len()).sum();
        let whitening = match 4 * nonzero_count < dimension * self.terms.len() {
            // Scaling alone keeps sparse normals sparse, as those of a factor's levels are.
            true => {
                DMatrix::from_diagonal(&DVector::from_fn(dimension, |j, _| self.metric.row(j).norm().recip()))
            }
            false => self.metric.solve_lower_triangular(&DMatrix::identity(dimension, dimension))?,
        };
        let quadratic = &whitening * &self.quadratic * whitening.transpose();
        let mut costs: Vec<f64> = (&whitening * -&self.linear).data.into();
        let (mut entries, mut right_sides, mut constraint_rows) = (vec![], vec![], vec![]);
        for term in &self.terms {
            let mut normal = DVector::zeros(dimension);
            term.normal.iter().for_each(|&(j, a)| normal.axpy(a, &whitening.column(j), 1.0));
            let (length, row) = (normal.norm(), right_sides.len());
            costs.iter_mut().zip(&normal).for_each(|(cost, a)| *cost -= term.min_multiplier * a);
            entries.extend(
                normal.iter().enumerate().filter(|&(_, &a)| a != 0.0).map(|(j, a)| (row, j, -a / length)),
            );
            right_sides.push(term.offset / length);
            constraint_rows.push((row, length));
            if term.is_kink() {
                entries.extend([(row, costs.len(), -1.0), (row + 1, costs.len(), -1.0)]);
                costs.push((term.max_multiplier - term.min_multiplier) * length);
                right_sides.push(0.0);
            }
        }
        let upper =
            (0..dimension).flat_map(|j| (0..=j).map(move |i| (i, j))).map(|(i, j)| (i, j, quadratic[(i, j)]));
        let upper = upper.filter(|&(.., entry)| entry != 0.0);
        let (p, a) = (
            create_sparse_matrix(costs.len(), costs.len(), upper.collect()),
            create_sparse_matrix(right_sides.len(), costs.len(), entries),
        );
        let settings = DefaultSettings {
            verbose: false,
            presolve_enable: false,
            tol_gap_abs: 1e-11,
            tol_gap_rel: 1e-11,
            // The program has a solution, so a certificate of infeasibility would be rounding error.
            tol_infeas_rel: 0.0,
            reduced_tol_infeas_rel: 0.0,
            ..DefaultSettings::default()
        };
        let mut solver = DefaultSolver::new(
            &p,
            &costs,
            &a,
            &right_sides,
            &[NonnegativeConeT(right_sides.len())],
            settings,
        )
        .ok()?;
        solver.solve();
        let step = whitening.tr_mul(&DVector::from_column_slice(&solver.solution.x[..dimension]));
        if !step.iter().all(|value| value.is_finite()) {
            return None;
        }
        // By complementarity either a term's argument or its multiplier's slack tends to 0. The term
        // is active if the argument does.
        let (mut multipliers, mut activity_ratios) = (vec![], vec![]);
        for (term, &(row, length)) in self.terms.iter().zip(&constraint_rows) {
            let multiplier = term.min_multiplier + solver.solution.z[row] / length;
            let (r, multiplier_slack) = (
                term.compute_argument(&step),
                (multiplier - term.min_multiplier).min(term.max_multiplier - multiplier),
            );
            activity_ratios.push(r.abs() / length / (multiplier_slack * length).max(f64::MIN_POSITIVE));
            multipliers.push(if activity_ratios[activity_ratios.len() - 1] < 1.0 {
                multiplier
            } else if r > 0.0 || term.max_multiplier.is_infinite() {
                term.min_multiplier
            } else {
                term.max_multiplier
            });
        }
        let mut order: Vec<usize> =
            (0..activity_ratios.len()).filter(|&i| activity_ratios[i] < 1.0).collect();
        order.sort_by(|&a, &b| activity_ratios[a].total_cmp(&activity_ratios[b]));
        let approximate = ProgramSolution {
            step,
            is_active: activity_ratios.iter().map(|&ratio| ratio < 1.0).collect(),
            multipliers: multipliers.clone(),
        };
        let approximate_cost = self.compute_cost(&approximate.step);
        let is_feasible = |step: &DVector<f64>| self.terms.iter().all(|term| term.is_feasible_step(step));
        // Polishing must keep the decrease in cost, unless that came from violating a constraint.
        let decrease = match is_feasible(&approximate.step) {
            true => (self.compute_cost(&DVector::zeros(dimension)) - approximate_cost).max(0.0),
            false => f64::INFINITY,
        };
        let slack = (decrease / 2.0)
            .max(1e-11 * (1.0 + approximate_cost.abs()))
            .min(1e-7 * (1.0 + approximate_cost.abs()));
        let is_acceptable = |ProgramSolution { step, .. }: &ProgramSolution| {
            self.compute_cost(step) <= approximate_cost + slack && is_feasible(step)
        };
        Some(self.solve_with_active_terms(&order, multipliers).filter(is_acceptable).unwrap_or(approximate))
    }
}

fn create_sparse_matrix(rows: usize, columns: usize, entries: Vec<(usize, usize, f64)>) -> CscMatrix<f64> {
    let (i, j, values) = entries.into_iter().collect();
    CscMatrix::new_from_triplets(rows, columns, i, j, values)
}
