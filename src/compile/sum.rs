//! A formula's sum over the rows, with its gradient Xᵀr and its Hessian XᵀWX.

use std::ops::Range;

use super::formula::{EvaluationMode, Formula, Output, Program};
use super::pass::{Pass, add_in_order};
use super::rows::{CodedFactor, Rows};
use crate::math::{self, Buffer, Panel};
use crate::objective::Expansion;

/// Adjacent slots of a predictor: its dense columns, or one factor's levels.
#[derive(Clone, Copy)]
struct SlotRange<'p> {
    predictor: usize,
    design: usize,
    first_slot: usize,
    width: usize,
    factor: Option<&'p CodedFactor<'p>>,
}

/// One product that a pass accumulates, stored at `total_range` in its totals.
struct Product<'p> {
    /// The tape's output that weights the rows.
    weights: usize,
    left: SlotRange<'p>,
    right: RightOperand<'p>,
    total_range: Range<usize>,
}

#[derive(Clone, Copy)]
enum RightOperand<'p> {
    /// Xᵀr, for the gradient.
    Gradient,
    /// Xᵀw, for the Hessian row of the scalar parameter with this index.
    Scalar(usize),
    /// The same slot range of the same design, possibly in another predictor. The result is symmetric for
    /// dense columns, and diagonal for a factor.
    Same(SlotRange<'p>),
    /// A different slot range. If either operand is a factor, the left one is.
    Other(SlotRange<'p>),
}

impl Rows<'_> {
    /// Adds `scale` times the row sum of `formula`, or its single value if it is uniform, to `expansion`.
    pub fn add_sum(
        &self,
        formula: &Formula,
        mode: EvaluationMode,
        theta: &[f64],
        scale: f64,
        expansion: &mut Expansion,
    ) {
        let program = formula.get_program(mode);
        if formula.is_uniform() {
            return self.add_scalars(
                &program.rows,
                &program.tape.evaluate_scalars(&self.collect_scalars(theta)),
                scale,
                expansion,
            );
        }
        let products = self.list_products(program);
        let totals = self.accumulate_products(program, &products, theta);
        self.add_scalars(&program.sums, &totals, scale, expansion);
        for product in &products {
            self.add_product(product, &totals[product.total_range.clone()], scale, expansion);
        }
    }

    fn add_scalars(&self, outputs: &[Output], totals: &[f64], scale: f64, expansion: &mut Expansion) {
        let parameter_index = |channel: usize| self.parameters[channel - self.predictors.len()];
        for (output, total) in outputs.iter().zip(totals) {
            match *output {
                Output::Value => expansion.value += scale * total,
                Output::First(a) => expansion.gradient[parameter_index(a)] += scale * total,
                Output::Second(a, b) if a == b => {
                    expansion.hessian.add_to_diagonal(parameter_index(a), scale * total)
                }
                Output::Second(a, b) => {
                    expansion.hessian.add_pair(parameter_index(a), parameter_index(b), scale * total)
                }
            }
        }
    }

    fn iter_slot_ranges(&self, predictor: usize) -> impl Iterator<Item = SlotRange<'_>> {
        let design = self.predictors[predictor].design;
        let dense = SlotRange {
            predictor,
            design,
            first_slot: 0,
            width: self.designs[design].dense.len(),
            factor: None,
        };
        let levels = self.designs[design].iter_factor_slots();
        let levels = levels.map(move |(first, factor)| SlotRange {
            first_slot: first,
            width: factor.level_count,
            factor: Some(factor),
            ..dense
        });
        (dense.width > 0).then_some(dense).into_iter().chain(levels)
    }

    fn list_products(&self, program: &Program) -> Vec<Product<'_>> {
        let mut products = vec![];
        let mut next_offset = program.sums.len();
        for (weights, output) in program.rows.iter().enumerate() {
            let mut add = |left, right, size: usize| {
                products.push(Product { weights, left, right, total_range: next_offset..next_offset + size });
                next_offset += size;
            };
            match *output {
                Output::Value => {}
                Output::First(a) => self
                    .iter_slot_ranges(a)
                    .for_each(|slot_range| add(slot_range, RightOperand::Gradient, slot_range.width)),
                Output::Second(a, b) if b >= self.predictors.len() => {
                    let parameter_index = self.parameters[b - self.predictors.len()];
                    self.iter_slot_ranges(a).for_each(|slot_range| {
                        add(slot_range, RightOperand::Scalar(parameter_index), slot_range.width)
                    });
                }
                Output::Second(a, b) => {
                    for (left, right) in self
                        .iter_slot_ranges(a)
                        .flat_map(|left| self.iter_slot_ranges(b).map(move |right| (left, right)))
                    {
                        let is_same = left.design == right.design && left.first_slot == right.first_slot;
                        match left.factor {
                            _ if a == b && left.first_slot < right.first_slot => {}
                            Some(_) if is_same => add(left, RightOperand::Same(right), left.width),
                            None if is_same => add(left, RightOperand::Same(right), left.width * left.width),
                            Some(_) => add(left, RightOperand::Other(right), left.width * right.width),
                            None => add(right, RightOperand::Other(left), left.width * right.width),
                        }
                    }
                }
            }
        }
        products
    }

    fn accumulate_products(&self, program: &Program, products: &[Product], theta: &[f64]) -> Vec<f64> {
        let size = products.last().map_or(program.sums.len(), |product| product.total_range.end);
        let is_matrix = |product: &&Product| {
            product.left.factor.is_none()
                && matches!(product.right, RightOperand::Same(_) | RightOperand::Other(_))
        };
        let matrix_cost: usize =
            products.iter().filter(is_matrix).map(|product| product.total_range.len().div_ceil(4)).sum();
        let pass = Pass::new(self, &program.tape, theta);
        let row_cost = matrix_cost + 4 * (products.len() + program.sums.len());
        add_in_order(pass.run_chunks(row_cost, size, |cursor, blocks| {
            let mut totals = vec![0.0; size];
            let mut scratch = Buffer::default();
            for range in blocks {
                cursor.evaluate_block(range);
                for (design, panel) in cursor.panels.iter_mut().enumerate().filter(|_| matrix_cost > 0) {
                    panel.load_block(&pass.get_block(design, range));
                }
                for product in products {
                    let weights = product.scale_weights(
                        range,
                        &cursor.workspace.get_row_output(product.weights)[..range.len()],
                        &mut scratch,
                    );
                    product.add_block(
                        &pass,
                        &mut cursor.panels,
                        range,
                        weights,
                        &mut totals[product.total_range.clone()],
                    );
                }
            }
            cursor.workspace.drain_sums(&mut totals[..program.sums.len()]);
            totals
        }))
    }

    fn add_product(&self, product: &Product, totals: &[f64], scale: f64, expansion: &mut Expansion) {
        let slots = |slot_range: SlotRange| {
            let slots = self.predictors[slot_range.predictor].slots[slot_range.first_slot..]
                [..slot_range.width]
                .iter();
            slots
                .enumerate()
                .filter_map(|(k, slot)| slot.map(|(parameter_index, scale)| (k, parameter_index, scale)))
        };
        for (i, parameter_index, left) in slots(product.left) {
            let scale = scale * left;
            match product.right {
                RightOperand::Gradient => expansion.gradient[parameter_index] += scale * totals[i],
                RightOperand::Scalar(other) => {
                    expansion.hessian.add_pair(parameter_index, other, scale * totals[i])
                }
                RightOperand::Other(slot_range) => {
                    slots(slot_range).for_each(|(j, other, right)| {
                        expansion.hessian.add_pair(
                            parameter_index,
                            other,
                            scale * right * totals[i * slot_range.width + j],
                        )
                    });
                }
                RightOperand::Same(slot_range) => {
                    // Within one predictor each pair of slots is taken once, and a slot with itself
                    // counts half.
                    let is_same_predictor = slot_range.predictor == product.left.predictor;
                    let diagonal_scale = if is_same_predictor { scale / 2.0 } else { scale };
                    if slot_range.factor.is_some() {
                        let level = slots(SlotRange {
                            first_slot: slot_range.first_slot + i,
                            width: 1,
                            ..slot_range
                        });
                        level.for_each(|(_, other, right)| {
                            expansion.hessian.add_pair(
                                parameter_index,
                                other,
                                diagonal_scale * right * totals[i],
                            )
                        });
                        continue;
                    }
                    for (j, other, right) in slots(SlotRange {
                        width: if is_same_predictor { i + 1 } else { slot_range.width },
                        ..slot_range
                    }) {
                        let scale = if j == i { diagonal_scale } else { scale };
                        expansion.hessian.add_pair(
                            other,
                            parameter_index,
                            scale * right * totals[i.max(j) * slot_range.width + i.min(j)],
                        );
                    }
                }
            }
        }
    }
}

impl Product<'_> {
    /// The rows' weights times the multipliers of any factors.
    fn scale_weights<'w>(
        &self,
        range: &Range<usize>,
        weights: &'w [f64],
        scratch: &'w mut Buffer,
    ) -> &'w [f64] {
        let right = match self.right {
            RightOperand::Same(slot_range) | RightOperand::Other(slot_range) => slot_range.factor,
            _ => None,
        };
        let mut multipliers =
            [self.left.factor, right].into_iter().filter_map(|factor| factor?.multiplier.as_ref()).peekable();
        if multipliers.peek().is_none() {
            return weights;
        }
        let scaled = &mut scratch[..weights.len()];
        scaled.copy_from_slice(weights);
        for multiplier in multipliers {
            scaled.iter_mut().zip(&multiplier[range.clone()]).for_each(|(weight, scale)| *weight *= scale);
        }
        scaled
    }

    fn add_block(
        &self,
        pass: &Pass,
        panels: &mut [Panel],
        range: &Range<usize>,
        weights: &[f64],
        totals: &mut [f64],
    ) {
        let left = self.left;
        match (left.factor.map(|factor| &factor.codes[range.clone()]), self.right) {
            (None, RightOperand::Gradient | RightOperand::Scalar(_)) => {
                pass.get_block(left.design, range).add_score(weights, totals)
            }
            (None, RightOperand::Same(_)) => panels[left.design].add_gram(Some(weights), totals, left.width),
            (None, RightOperand::Other(right)) => {
                let [left_panel, right_panel] = panels
                    .get_disjoint_mut([left.design, right.design])
                    .expect("two dense pieces are of two designs");
                left_panel.add_cross(right_panel, Some(weights), totals, right.width);
            }
            (Some(codes), RightOperand::Other(right)) => match right.factor {
                Some(factor) => {
                    math::scatter_pairs(codes, &factor.codes[range.clone()], weights, totals, right.width)
                }
                None => pass.get_block(right.design, range).add_by_code(codes, weights, totals, right.width),
            },
            (Some(codes), _) => math::scatter_values(codes, weights, totals),
        }
    }
}
