//! The ranges of the columns of linear predictors, which bound a step's effect on every row.

use std::rc::Rc;

use super::rows::{Rows, StoredColumn};
use crate::objective::PredictorChange;

pub(super) struct ColumnRanges {
    predictors: Vec<PredictorRanges>,
    /// For each coefficient, the largest absolute value in its column; 0 for other parameters.
    pub scales: Rc<[f64]>,
}

#[derive(Default)]
struct PredictorRanges {
    /// Each dense column's parameter index, midrange and half range.
    dense: Vec<(usize, f64, f64)>,
    /// For each factor or indicator column, each level's parameter index and largest absolute value.
    factors: Vec<Vec<(usize, f64)>>,
}

impl ColumnRanges {
    pub fn new(rows: Option<&Rows>, parameter_count: usize) -> ColumnRanges {
        let (mut predictors, mut scales) = (vec![], vec![0f64; parameter_count]);
        let get_range =
            |column: &Option<StoredColumn>| column.as_ref().map_or([1.0, 1.0], StoredColumn::compute_range);
        for (rows, linear) in
            rows.iter().flat_map(|rows| rows.predictors.iter().map(move |linear| (rows, linear)))
        {
            let (design, mut ranges) = (&rows.designs[linear.design], PredictorRanges::default());
            for (column, &(index, factor)) in design.dense.iter().zip(linear.slots.iter().flatten()) {
                let [lower, upper] = get_range(column).map(|end| factor * end);
                match column {
                    Some(StoredColumn::Shared(numbers))
                        if numbers.get_summary().is_integer && [lower, upper] == [0.0, factor] =>
                    {
                        ranges.factors.push(vec![(index, factor.abs())])
                    }
                    _ => ranges.dense.push((index, lower.midpoint(upper), (upper - lower).abs() / 2.0)),
                }
                scales[index] = scales[index].max(lower.abs()).max(upper.abs());
            }
            for (first, coded) in design.iter_factor_slots() {
                let [lower, upper] = get_range(&coded.multiplier);
                let levels = linear.slots[first..first + coded.level_count].iter().flatten();
                let levels: Vec<(usize, f64)> =
                    levels.map(|&(index, factor)| (index, factor.abs() * upper.max(-lower))).collect();
                levels.iter().for_each(|&(index, scale)| scales[index] = scales[index].max(scale));
                ranges.factors.push(levels);
            }
            predictors.push(ranges);
        }
        ColumnRanges { predictors, scales: scales.into() }
    }

    /// Interval arithmetic: the change at the columns' midranges, plus each column's deviation from it.
    pub fn bound_change(&self, step: &[f64]) -> PredictorChange {
        let mut change = PredictorChange::default();
        for PredictorRanges { dense, factors } in &self.predictors {
            let center: f64 = dense.iter().map(|&(index, midrange, _)| step[index] * midrange).sum();
            let deviations = dense.iter().map(|&(index, _, half_range)| step[index].abs() * half_range);
            let level_changes = factors.iter().map(|levels| {
                levels.iter().map(|&(index, scale)| step[index].abs() * scale).fold(0.0, f64::max)
            });
            let level_changes = level_changes.chain([center.abs()]);
            change.max_level_term = level_changes.clone().fold(change.max_level_term, f64::max);
            change.max_column_term = deviations.clone().fold(change.max_column_term, f64::max);
            change.total = change.total.max(deviations.chain(level_changes).sum());
        }
        change
    }
}

/// The minimum and the maximum of `values`, ignoring NaN.
pub(super) fn compute_range(values: &[f64]) -> [f64; 2] {
    // Independent lanes let the loop be vectorized.
    let (mut minima, mut maxima) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
    let mut update_lanes = |chunk: &[f64]| {
        for ((minimum, maximum), &value) in minima.iter_mut().zip(&mut maxima).zip(chunk) {
            *minimum = if value < *minimum { value } else { *minimum };
            *maximum = if value > *maximum { value } else { *maximum };
        }
    };
    let (chunks, remainder) = values.as_chunks::<8>();
    chunks.iter().for_each(|chunk| update_lanes(chunk));
    update_lanes(remainder);
    [minima.into_iter().fold(f64::INFINITY, f64::min), maxima.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}
