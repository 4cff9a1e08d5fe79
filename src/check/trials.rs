//! The synthetic data sets on which a claim is tested.
//!
//! Small typical ones come first, so that a counterexample can be followed by hand. Later ones vary the signs,
//! the magnitudes and the row count, and probe each threshold that a number in the claim could define.

use num_traits::ToPrimitive;

use crate::algebra::{Expr, Set};
use crate::derivation::Sample;
use crate::model::Model;

/// The row count increases by 1 after this many typical samples.
const SAMPLES_PER_ROW_COUNT: usize = 10;
const LARGE_ROW_COUNTS: [usize; 3] = [9, 32, 150];
/// The rows beyond a threshold and the magnitude of each sample near it. They vary, since some have no maximum.
const THRESHOLD_SHAPES: [(usize, f64); 5] = [(0, 1.0), (1, 1.0), (1, 0.1), (2, 0.1), (3, 0.1)];
/// Limits on the trials that the numbers in a claim add.
const MAX_LITERAL_COUNT: usize = 6;
const MAX_ROW_COUNT: f64 = 3000.0;
const MAX_PINNED_NAME_COUNT: usize = 6;
/// A number between this and its reciprocal lies within the range of the typical samples.
const MAX_TYPICAL_MAGNITUDE: f64 = 2.0;

/// The size and variety of a set of trials.
pub struct TrialDesign {
    pub min_row_count: usize,
    pub typical_count: usize,
    /// Each variable of a sample is drawn at magnitude 1 or at one of these.
    pub magnitudes: &'static [f64],
    pub samples_per_magnitude: usize,
}

impl TrialDesign {
    /// For comparisons that only evaluate formulas.
    pub const EVALUATION: TrialDesign = TrialDesign {
        min_row_count: 2,
        typical_count: 40,
        magnitudes: &[1.0, 1.0, 10.0, 0.1, 1e3, 1e-3, 1e6, 1e-6],
        samples_per_magnitude: 8,
    };

    pub fn generate_typical_samples<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = Sample> + 'a {
        (0..self.typical_count).filter_map(move |seed| {
            Sample::new(model, self.min_row_count + seed / SAMPLES_PER_ROW_COUNT, seed as u64)
        })
    }

    pub fn generate_samples<'a>(
        &'a self,
        model: &'a Model,
        claimed: &Expr,
    ) -> impl Iterator<Item = Sample> + 'a {
        let subterms = claimed.list_subterms();
        let numbers =
            subterms.iter().filter_map(|part| part.as_number()?.to_f64()).filter(|value| value.is_normal());
        let literals: Set<u64> =
            numbers.filter(|value| value.abs() != 1.0).map(|value| value.abs().to_bits()).collect();
        let mut literals: Vec<f64> = literals.into_iter().map(f64::from_bits).collect();
        literals.sort_by(|left, right| right.ln().abs().total_cmp(&left.ln().abs()));
        literals.truncate(MAX_LITERAL_COUNT);
        let thresholds: Vec<f64> = (literals.iter())
            .filter(|value| value.ln().abs() > MAX_TYPICAL_MAGNITUDE.ln())
            .flat_map(|value| [*value, value.recip()])
            .collect();

        let magnitudes = self.magnitudes.iter().chain(&thresholds);
        let scaled = magnitudes.flat_map(|magnitude| {
            (0..self.samples_per_magnitude).map(|index| (self.min_row_count + index, *magnitude))
        });
        let threshold_row_counts = thresholds.iter().filter(|value| (1.0..=MAX_ROW_COUNT).contains(*value));
        let threshold_shapes = threshold_row_counts.flat_map(|value| {
            THRESHOLD_SHAPES.map(|(excess, magnitude)| (value.round() as usize + excess, magnitude))
        });
        let resized = LARGE_ROW_COUNTS.into_iter().chain([1]).map(|row_count| (row_count, 1.0));
        let shapes: Vec<(usize, f64)> = scaled.chain(resized).chain(threshold_shapes).collect();
        let varied = (shapes.into_iter().zip(0..)).filter_map(move |((row_count, magnitude), seed)| {
            Sample::with_magnitude(model, row_count, seed, magnitude)
        });
        self.generate_typical_samples(model)
            .chain(varied)
            .chain(self.generate_pinned_samples(model, claimed, &literals))
    }

    /// Returns samples in which one scalar equals one of `literals`, if `claimed` compares values.
    fn generate_pinned_samples(&self, model: &Model, claimed: &Expr, literals: &[f64]) -> Vec<Sample> {
        let Some(base) =
            self.generate_typical_samples(model).next().filter(|_| claimed.any_subterm(&Expr::is_condition))
        else {
            return vec![];
        };
        let symbols = model
            .data
            .iter()
            .map(|data| &data.symbol)
            .chain(model.parameters.iter().map(|parameter| &parameter.symbol));
        let scalars = symbols
            .filter_map(Expr::as_symbol)
            .filter(|symbol| symbol.axes.is_empty() && claimed.contains_symbol(&symbol.name));
        let mut samples = Vec::new();
        for symbol in scalars.take(MAX_PINNED_NAME_COUNT) {
            for value in literals.iter().flat_map(|value| [*value, -value]).chain([0.0, 1.0]) {
                let mut sample = base.clone();
                sample.get_values_mut(&symbol.name)[0] = value;
                samples.extend(sample.is_feasible(model).then_some(sample));
            }
        }
        samples
    }
}
