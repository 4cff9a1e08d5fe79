//! A model with the values that a fit gave to its parameters and constants.

use std::ops::Range;

use super::delta_method::Covariance;
use super::result::Fit;
use crate::algebra::{Map, Name};
use crate::data::{Coding, Frame};
use crate::model::Model;

/// What is known of a fit without its data. Both a `Fit` and a saved fit provide it.
pub(crate) struct FittedModel<'a> {
    pub model: &'a Model,
    pub coding: &'a Coding,
    /// In the order declared.
    pub constants: Vec<f64>,
    /// One for each entry of each parameter, in the order reported.
    pub estimates: Vec<f64>,
    pub is_fixed: Vec<bool>,
    /// `None` if no parameter has a standard error, or if the matrix was too large to keep.
    pub covariance: Option<Covariance<'a>>,
    /// For each declared parameter, the index of its first entry and its range along each axis.
    shapes: Map<Name, (usize, Vec<Range<usize>>)>,
}

impl<'a> FittedModel<'a> {
    /// `parameters` has each estimate with whether it is fixed.
    pub fn new(
        model: &'a Model,
        coding: &'a Coding,
        constants: Vec<f64>,
        parameters: impl IntoIterator<Item = (f64, bool)>,
    ) -> FittedModel<'a> {
        let (estimates, is_fixed) = parameters.into_iter().unzip();
        let (mut shapes, mut start) = (Map::default(), 0);
        for parameter in &model.parameters {
            let shape = coding.get_index_ranges(model, parameter);
            let entry_count: usize = shape.iter().map(Range::len).product();
            shapes.insert(parameter.name.clone(), (start, shape));
            start += entry_count;
        }
        FittedModel { model, coding, constants, estimates, is_fixed, covariance: None, shapes }
    }

    pub fn from_fit(model: &'a Model, frame: &'a Frame, fit: &'a Fit) -> FittedModel<'a> {
        let parameters = fit.parameters.iter().map(|parameter| (parameter.estimate, parameter.fixed));
        let is_known = fit.parameters.iter().map(|parameter| parameter.fixed || parameter.se.is_some());
        FittedModel {
            covariance: fit
                .covariance
                .as_deref()
                .map(|rows| Covariance::new(rows, &fit.uncertainty, is_known)),
            ..FittedModel::new(model, &frame.coding, frame.constants.clone(), parameters)
        }
    }

    /// The indices in `estimates` of the entries of the parameter `name`.
    pub fn get_entries(&self, name: &str) -> Range<usize> {
        let (start, shape) = &self.shapes[name];
        *start..start + shape.iter().map(Range::len).product::<usize>()
    }

    /// The index in `estimates` of one entry. `None` for a baseline class, whose entries are 0.
    pub fn find_entry(&self, name: &str, indices: &[usize]) -> Option<usize> {
        let (start, shape) = self.shapes.get(name)?;
        let offset = shape.iter().zip(indices).try_fold(0, |offset, (range, index)| {
            range.contains(index).then(|| offset * range.len() + index - range.start)
        });
        Some(start + offset?)
    }

    pub fn get_constant(&self, name: &str) -> Option<f64> {
        let index = self.model.constants.iter().position(|constant| *constant.name == *name)?;
        self.constants.get(index).copied()
    }

    pub fn get_axis_length(&self, axis: &str) -> usize {
        self.coding.get_labels(self.model, axis).len()
    }
}
