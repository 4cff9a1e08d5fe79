//! Selects and aggregates the rows whose kinks or constraints enter a quadratic program.
//!
//! Omitting a row, or merging rows that have the same sign, never increases the program's cost and
//! leaves it exact at the point. A point that solves any such program is therefore a maximum.

use super::quadratic_program::PiecewiseLinearTerm;
use crate::algebra::Map;
use crate::fit::tolerances::{SUM_ROUNDING, TIE_ROUNDING_RATIO};
use crate::objective::NonsmoothTerms;

/// A term, with one of the rows that it represents.
type RowTerm = (usize, PiecewiseLinearTerm);

/// Two consecutive step lengths below this show that the working set has too few kinks.
const SHORT_STEP_LENGTH: f64 = 0.2;
/// Where the nearest rows are tied, their radius is taken as this fraction of the mean distance.
const MIN_RELATIVE_RADIUS: f64 = 1e-3;
/// Each expansion of the working set examines eight times the rows.
const MAX_EXPANSION_COUNT: u32 = 8;

pub(super) struct WorkingSet {
    pub terms: Vec<RowTerm>,
    /// The largest absolute argument among the terms.
    pub radius: f64,
    /// The mean absolute argument over all rows.
    pub mean_distance: f64,
}

/// Selects among the rows of one kink or constraint, starting with the nearest. Where many rows are
/// tied those do not limit a step, so the selection grows after each step that is too long.
pub(super) struct WorkingSetSelector<'p> {
    pub terms: Box<dyn NonsmoothTerms + 'p>,
    pub is_constraint: bool,
    /// The program's variable for each parameter that moves.
    variables: Vec<Option<usize>>,
    /// The rows of a constraint that an earlier step violated.
    violated_rows: Vec<usize>,
    expansion_count: u32,
    last_step_length: f64,
}

impl<'p> WorkingSetSelector<'p> {
    pub fn new(terms: Box<dyn NonsmoothTerms + 'p>, variables: Vec<Option<usize>>) -> Self {
        let is_constraint = terms.get_constraint().is_some();
        WorkingSetSelector {
            terms,
            is_constraint,
            variables,
            violated_rows: vec![],
            expansion_count: 0,
            last_step_length: 1.0,
        }
    }

    /// How many of `row_count` rows get a term of their own.
    fn compute_target_count(&self, row_count: usize) -> usize {
        let dimension = self.variables.iter().flatten().count();
        match self.terms.is_per_data_row() {
            true => (8.0 * ((row_count * dimension) as f64).sqrt().sqrt()) as usize + 20 * dimension + 200,
            false => row_count,
        }
    }

    pub fn omits_most_rows(&self, row_count: usize) -> bool {
        row_count > 2 * self.compute_target_count(row_count)
    }

    /// Records that only `step_length` of the step to `target` was accepted. Returns whether that
    /// changes the selection.
    pub fn record_step(&mut self, target: &[f64], step_length: f64) -> bool {
        let is_short = step_length == 0.0 || step_length.max(self.last_step_length) < SHORT_STEP_LENGTH;
        self.last_step_length = step_length;
        if step_length == 1.0 {
            return false;
        }
        let arguments = self.terms.compute_arguments(target);
        let target_count = self.compute_target_count(arguments.len());
        if arguments.len() <= target_count {
            false
        } else if self.is_constraint {
            let previous_count = self.violated_rows.len();
            let violated = (0..arguments.len()).filter(|&row| arguments[row] < 0.0).collect();
            self.violated_rows = unite_rows(
                select_smallest(violated, target_count / 4, |row| arguments[row]),
                &self.violated_rows,
            );
            self.violated_rows.len() > previous_count
        } else {
            let expands = is_short && self.expansion_count < MAX_EXPANSION_COUNT;
            self.expansion_count += u32::from(expands);
            expands
        }
    }

    /// A convex kink cannot hold a maximum, and is omitted.
    pub fn select_rows(&self, point: &[f64]) -> WorkingSet {
        let arguments = self.terms.compute_arguments(point);
        let rows: Vec<usize> = (0..arguments.len()).filter(|&row| arguments[row].is_finite()).collect();
        let mean_distance = rows.iter().map(|&row| arguments[row].abs() / rows.len() as f64).sum::<f64>();
        let terms = self.create_terms(point, &arguments, rows);
        let find_maximum = |get: fn(&PiecewiseLinearTerm) -> f64| {
            terms.iter().map(|(_, term)| get(term)).fold(0.0, f64::max)
        };
        let radius = find_maximum(|term| term.offset.abs()).max(MIN_RELATIVE_RADIUS * mean_distance);
        let exceeds_rounding =
            radius > TIE_ROUNDING_RATIO * find_maximum(|term| term.rounding) && radius > 1e-25;
        WorkingSet { terms, radius: if exceeds_rounding { radius } else { 1.0 }, mean_distance }
    }

    fn create_terms(&self, point: &[f64], arguments: &[f64], rows: Vec<usize>) -> Vec<RowTerm> {
        let target_count = self.compute_target_count(rows.len());
        let nearest =
            select_smallest(rows, target_count << (3 * self.expansion_count), |row| arguments[row].abs());
        let mut terms =
            self.create_distinct_terms(point, arguments, &unite_rows(nearest, &self.violated_rows));
        if self.expansion_count == 0 || terms.len() <= target_count {
            return terms;
        }
        terms.sort_by(|a, b| a.1.offset.abs().total_cmp(&b.1.offset.abs()));
        let distant = terms.split_off(target_count);
        let (merged_count, distant_count) = (target_count << self.expansion_count >> 2, distant.len());
        // Kinks are merged only if they have the same sign and the same variables.
        let mut groups: Map<_, Vec<RowTerm>> = Map::default();
        for (row, kink) in distant {
            let variables: Vec<usize> = kink.normal.iter().map(|&(variable, _)| variable).collect();
            let key = (
                kink.offset.is_sign_positive(),
                kink.offset.abs() < TIE_ROUNDING_RATIO * kink.rounding,
                variables,
            );
            groups.entry(key).or_default().push((row, kink));
        }
        for kinks in groups.into_values() {
            merge_kinks((merged_count * kinks.len()).div_ceil(distant_count), kinks, 0, &mut terms);
        }
        terms
    }

    /// A term for each of `rows`, with identical rows combined.
    fn create_distinct_terms(&self, point: &[f64], arguments: &[f64], rows: &[usize]) -> Vec<RowTerm> {
        let coefficients = self.terms.compute_kink_coefficients(point, rows);
        let mut terms: Vec<RowTerm> = vec![];
        let mut term_indices = Map::default();
        for (index, (&row, gradient)) in
            rows.iter().zip(self.terms.compute_gradients(point, rows)).enumerate()
        {
            let (min_multiplier, max_multiplier) = coefficients
                .as_ref()
                .map_or((0.0, f64::INFINITY), |coefficients| (coefficients[index], -coefficients[index]));
            let magnitude: f64 =
                gradient.iter().map(|&(parameter, derivative)| (derivative * point[parameter]).abs()).sum();
            let nonzero = gradient.into_iter().filter(|&(_, derivative)| derivative != 0.0);
            let normal: Vec<(usize, f64)> = nonzero
                .filter_map(|(parameter, derivative)| Some((self.variables[parameter]?, derivative)))
                .collect();
            let is_concave = min_multiplier < max_multiplier && min_multiplier.is_finite();
            if !is_concave
                || normal.is_empty()
                || normal.iter().any(|(_, derivative)| !derivative.is_finite())
            {
                continue;
            }
            let normal_bits =
                normal.iter().flat_map(|&(variable, derivative)| [variable as u64, derivative.to_bits()]);
            let key: Vec<u64> = normal_bits.chain([arguments[row].to_bits()]).collect();
            let term_index = *term_indices.entry(key).or_insert(terms.len());
            match terms.get_mut(term_index) {
                Some((_, term)) => {
                    term.min_multiplier += min_multiplier;
                    term.max_multiplier += max_multiplier;
                }
                None => {
                    let (offset, rounding) = (arguments[row], SUM_ROUNDING * magnitude + 1e-29);
                    terms.push((
                        row,
                        PiecewiseLinearTerm { offset, normal, min_multiplier, max_multiplier, rounding },
                    ))
                }
            }
        }
        terms
    }
}

/// The `count` rows with the smallest keys.
fn select_smallest(mut rows: Vec<usize>, count: usize, get_key: impl Fn(usize) -> f64) -> Vec<usize> {
    if count < rows.len() {
        rows.select_nth_unstable_by(count, |&a, &b| get_key(a).total_cmp(&get_key(b)));
        rows.truncate(count);
    }
    rows
}

/// The sorted union of two lists of rows.
fn unite_rows(mut rows: Vec<usize>, others: &[usize]) -> Vec<usize> {
    rows.extend(others);
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// Appends at most `count` terms to `merged`, each for kinks with similar normals. It splits the kinks
/// at the median of each entry of the normals in turn, starting from `entry`.
fn merge_kinks(count: usize, mut kinks: Vec<RowTerm>, entry: usize, merged: &mut Vec<RowTerm>) {
    if kinks.len() <= count {
        return merged.append(&mut kinks);
    }
    if count == 1 {
        return merged.push((kinks[0].0, average_kinks(&kinks)));
    }
    let get_derivative = |(_, kink): &RowTerm, entry: usize| kink.normal[entry].1;
    let is_varying = |&entry: &usize| {
        kinks.iter().any(|kink| get_derivative(kink, entry) != get_derivative(&kinks[0], entry))
    };
    let entry = (entry..kinks[0].1.normal.len()).chain(0..entry).find(is_varying).unwrap_or(0);
    let middle = kinks.len() / 2;
    kinks
        .select_nth_unstable_by(middle, |a, b| get_derivative(a, entry).total_cmp(&get_derivative(b, entry)));
    merge_kinks(count / 2, kinks.split_off(middle), entry + 1, merged);
    merge_kinks(count - count / 2, kinks, entry + 1, merged);
}

/// The kink whose cost equals the sum of the costs of `kinks` while they all have one sign.
fn average_kinks(kinks: &[RowTerm]) -> PiecewiseLinearTerm {
    let max_multiplier: f64 = kinks.iter().map(|(_, kink)| kink.max_multiplier).sum();
    let compute_mean = |get: &dyn Fn(&PiecewiseLinearTerm) -> f64| {
        kinks.iter().map(|(_, kink)| kink.max_multiplier / max_multiplier * get(kink)).sum()
    };
    let entries = kinks[0].1.normal.iter().enumerate();
    PiecewiseLinearTerm {
        offset: compute_mean(&|kink| kink.offset),
        normal: entries
            .map(|(entry, &(variable, _))| (variable, compute_mean(&|kink| kink.normal[entry].1)))
            .collect(),
        min_multiplier: -max_multiplier,
        max_multiplier,
        rounding: compute_mean(&|kink| kink.rounding),
    }
}
