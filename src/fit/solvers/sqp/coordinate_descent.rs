//! Solves a separable program, in which each term has one variable as in the lasso, by steps that
//! all decrease its cost. Unlike active-set exchanges, this allows more parameters than rows.
//!
//! Sweeps of coordinate descent find an approximate active set. Their convergence is slow from there,
//! so the inactive variables are then solved for together.

use nalgebra::DVector;

use super::quadratic_program::{PiecewiseLinearTerm, ProgramSolution, QuadraticProgram};

const SWEEPS_PER_ROUND: usize = 32;
const MAX_ROUND_COUNT: usize = 100;

/// An interval of one variable between breakpoints, on which the terms' cost is linear.
struct Segment {
    start: f64,
    negative_gradient: f64,
}

impl QuadraticProgram {
    pub fn solve_by_coordinate_descent(&self) -> Option<ProgramSolution> {
        let mut step = DVector::zeros(self.linear.len());
        let mut coordinate_terms: Vec<Vec<&PiecewiseLinearTerm>> = vec![vec![]; step.len()];
        self.terms.iter().for_each(|term| coordinate_terms[term.normal[0].0].push(term));
        let segments: Vec<Vec<Segment>> = coordinate_terms.into_iter().map(create_segments).collect();
        for _ in 0..MAX_ROUND_COUNT {
            self.sweep_coordinates(&segments, &mut step);
            let is_active = self.minimize_within_orthant(&mut step)?;
            if let Some(solution) = self.exchange_active_terms(&step, is_active, 1) {
                return Some(solution);
            }
        }
        None
    }

    /// Minimizes the cost in each variable in turn.
    fn sweep_coordinates(&self, segments: &[Vec<Segment>], step: &mut DVector<f64>) {
        let mut negative_gradient = &self.linear - &self.quadratic * &*step;
        for j in (0..SWEEPS_PER_ROUND).flat_map(|_| 0..segments.len()) {
            let find_minimizer = |segment: &Segment| {
                step[j] + (negative_gradient[j] + segment.negative_gradient) / self.quadratic[(j, j)]
            };
            let best = segments[j].iter().fold(f64::INFINITY, |best, segment| {
                if best < segment.start { best } else { find_minimizer(segment).max(segment.start) }
            });
            if best != step[j] {
                negative_gradient.axpy(step[j] - best, &self.quadratic.column(j), 1.0);
                step[j] = best;
            }
        }
    }

    /// Minimizes the cost without crossing a breakpoint, activating each term that it reaches. Returns
    /// the active set.
    fn minimize_within_orthant(&self, step: &mut DVector<f64>) -> Option<Vec<bool>> {
        let mut is_active: Vec<bool> =
            self.terms.iter().map(|term| step[term.normal[0].0] == compute_breakpoint(term)).collect();
        loop {
            let target = self.solve_with_signs_at(step, &is_active)?.step;
            let find_crossing = |(i, term): (usize, &PiecewiseLinearTerm)| {
                let j = term.normal[0].0;
                let step_length = (compute_breakpoint(term) - step[j]) / (target[j] - step[j]);
                (!is_active[i] && (0.0..1.0).contains(&step_length)).then_some((step_length, i))
            };
            let first =
                self.terms.iter().enumerate().filter_map(find_crossing).min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((step_length, i)) = first else {
                *step = target;
                return Some(is_active);
            };
            *step = step.lerp(&target, step_length);
            is_active[i] = true;
        }
    }
}

/// The value of the term's variable at which its argument is 0.
fn compute_breakpoint(term: &PiecewiseLinearTerm) -> f64 {
    -term.offset / term.normal[0].1
}

/// The segments, in order, into which `terms` divide their common variable.
fn create_segments(mut terms: Vec<&PiecewiseLinearTerm>) -> Vec<Segment> {
    terms.sort_by(|a, b| compute_breakpoint(a).total_cmp(&compute_breakpoint(b)));
    let compute_slope = |term: &PiecewiseLinearTerm, is_passed: bool| {
        let slope = term.normal[0].1;
        slope * if is_passed == (slope > 0.0) { term.min_multiplier } else { term.max_multiplier }
    };
    let create_segment = |passed: usize| Segment {
        start: terms[..passed].last().map_or(f64::NEG_INFINITY, |term| compute_breakpoint(term)),
        negative_gradient: terms.iter().enumerate().map(|(k, term)| compute_slope(term, k < passed)).sum(),
    };
    (0..=terms.len()).map(create_segment).collect()
}
