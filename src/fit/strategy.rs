//! Chooses a search from the properties of an objective, without evaluating it.

use super::cost_model::{MIN_BLOCK_SAMPLE_ROW_COUNT, MIN_SAMPLE_ROW_COUNT, WIDE_COLUMN_COUNT};
use crate::objective::{BoundType, ObjectiveProperties};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Strategy {
    /// Whether Newton's method can be expected to reach the only maximum from the default start.
    pub is_default_start_sufficient: bool,
    /// Whether a Hessian costs so many gradients that a subsample's Hessian should guide the steps.
    pub is_wide: bool,
    /// Whether the objective is unimodal and unconstrained, with a kink in each row.
    pub is_unimodal_nonsmooth: bool,
    /// The size of the first subsample, or `None` to search on all rows.
    pub sample_row_count: Option<usize>,
}

pub(super) fn select_strategy(
    properties: &ObjectiveProperties,
    is_held: &[bool],
    visited_row_count: usize,
) -> Strategy {
    let is_unimodal_nonsmooth =
        properties.is_unimodal && properties.has_nonsmooth_rows && !properties.has_constraints;
    let is_unbounded =
        |(bound_type, &is_held): (&BoundType, &bool)| is_held || *bound_type == BoundType::Unbounded;
    let is_default_start_sufficient = properties.is_unimodal
        && !is_unimodal_nonsmooth
        && (properties.is_least_squares || properties.bound_types.iter().zip(is_held).all(is_unbounded));
    // A level of a factor is informed only by its own rows, so it needs more rows than a dense column.
    let level_count = is_held.len() - properties.dense_count;
    let sample_row_count = (16 * properties.dense_count + 100 * level_count).max(MIN_SAMPLE_ROW_COUNT);
    let is_worth_sampling = visited_row_count >= (4 * sample_row_count).max(2 * MIN_BLOCK_SAMPLE_ROW_COUNT);
    Strategy {
        is_default_start_sufficient,
        is_wide: is_default_start_sufficient
            && !properties.is_least_squares
            && properties.dense_count > WIDE_COLUMN_COUNT,
        is_unimodal_nonsmooth,
        sample_row_count: is_worth_sampling.then_some(sample_row_count),
    }
}

impl super::problem::Problem<'_> {
    pub(super) fn select_strategy(&self) -> Strategy {
        select_strategy(
            self.get_properties(),
            &self.is_held,
            self.objective.get_pass_size().visited_row_count,
        )
    }
}
