//! Copying, adding, multiplying and summing blocks of rows.
//!
//! Products use IEEE arithmetic first. Only a block whose result contains NaN is recomputed with the
//! rule that 0 times anything is 0.

use pulp::Simd;

use crate::math::Kernel;
use crate::math::elementary::{log, log1p};
use crate::math::pack::{Extent, Pack, map};
use crate::math::prefetch::prefetch_next_block;

/// A product of eight factors between this and its reciprocal stays in the range of the vector logarithm.
const MAX_LOG_FACTOR: f64 = 1e37;

/// Above this, a product of eight factors 1 + x stays far enough from 0 for its `log1p` to be accurate.
const MIN_LOG1P_ARGUMENT: f64 = -0.25;

/// Copies `values`, and pads `output` with the last value so that the padding is in the same domain.
#[inline(always)]
pub fn load_column<S: Simd>(values: &[f64], stride: usize, output: &mut [f64]) {
    for (output, parts) in Pack::<S>::view_packs_mut(output).iter_mut().zip(Pack::<S>::view_packs(values)) {
        prefetch_next_block(parts, stride);
        *output = *parts;
    }
    if values.len() < output.len() {
        let vectorized_count = values.len() - values.len() % Pack::<S>::LANES;
        output[vectorized_count..values.len()].copy_from_slice(&values[vectorized_count..]);
        output[values.len()..].fill(values[values.len() - 1]);
    }
}

#[inline(always)]
fn multiply_absorbing_zero<S: Simd>(a: Pack<S>, b: Pack<S>) -> Pack<S> {
    a.equals(0.0).select(0.0, b.equals(0.0).select(0.0, a * b))
}

/// `scale · a · b + other_scale · other + offset`.
#[inline(always)]
pub fn evaluate_linear<S: Simd>(
    simd: S,
    [scale, other_scale, offset]: [f64; 3],
    a: &[f64],
    b: Option<&[f64]>,
    other: Option<&[f64]>,
    output: &mut [f64],
) {
    let mut checksum = Pack::splat(simd, 0.0);
    macro_rules! map_with_checksum {
        (|$($input:ident),*| $body:expr) => {
            map!(simd, output, |$($input),*| {
                let result = $body;
                checksum = checksum + result;
                result
            })
        };
    }
    match (b, other) {
        (None, None) => map_with_checksum!(|a| a.mul_add(scale, offset)),
        (None, Some(c)) => map_with_checksum!(|a, c| a.mul_add(scale, c.mul_add(other_scale, offset))),
        (Some(b), None) if scale == 1.0 => map_with_checksum!(|a, b| a.mul_add(b, offset)),
        (Some(b), None) => map_with_checksum!(|a, b| (a * b).mul_add(scale, offset)),
        (Some(b), Some(c)) => {
            map_with_checksum!(|a, b, c| (a * b).mul_add(scale, c.mul_add(other_scale, offset)))
        }
    }
    if checksum.may_have_nan() {
        let (has_b, b, c) = (b.is_some(), b.unwrap_or(a), other.unwrap_or(a));
        // Without `other`, `other_scale` is 0, so the placeholder operand has no effect.
        map!(simd, output, |a, b, c| {
            let product = if has_b { multiply_absorbing_zero(a, b) } else { a };
            multiply_absorbing_zero(product, a.constant(scale))
                + (multiply_absorbing_zero(c, c.constant(other_scale)) + offset)
        });
    }
}

/// A running sum, with a partial sum for each lane of the widest register.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Accumulator([f64; 8]);

impl Accumulator {
    pub fn compute_sum(self) -> f64 {
        self.0.iter().sum()
    }

    #[inline(always)]
    fn add_pack<S: Simd>(&mut self, simd: S, pack: Pack<S>) {
        let lanes = &mut S::as_mut_simd_f64s(&mut self.0).0[0];
        *lanes = simd.add_f64s(*lanes, pack.sum_registers());
    }

    #[inline(always)]
    pub fn add_values<S: Simd>(&mut self, simd: S, values: &[f64]) {
        let (packs, mut sum) = (Pack::<S>::view_packs(values), Pack::splat(simd, 0.0));
        for &parts in packs {
            sum = sum + Pack::new(simd, parts);
        }
        self.add_pack(simd, sum);
        for value in &values[packs.len() * Pack::<S>::LANES..] {
            self.0[0] += value;
        }
    }

    #[inline(always)]
    pub fn add_products<S: Simd>(&mut self, simd: S, a: &[f64], b: &[f64]) {
        let packs = Pack::<S>::view_packs(a).iter().zip(Pack::<S>::view_packs(b));
        let (vectorized_count, mut sum) = (packs.len() * Pack::<S>::LANES, Pack::splat(simd, 0.0));
        for (&a, &b) in packs.clone() {
            sum = Pack::new(simd, a).mul_add(Pack::new(simd, b), sum);
        }
        if sum.may_have_nan() {
            sum = sum.constant(0.0);
            for (&a, &b) in packs {
                sum = sum + multiply_absorbing_zero(Pack::new(simd, a), Pack::new(simd, b));
            }
        }
        self.add_pack(simd, sum);
        for (&a, &b) in a[vectorized_count..].iter().zip(&b[vectorized_count..]) {
            self.0[0] += Kernel::Times.evaluate([a, b, 0.0]);
        }
    }

    /// Adds log(x) or log(1 + x) for a full block, with one logarithm for each product of eight.
    /// Does nothing and returns false if such a product could overflow, underflow or suffer cancellation.
    #[inline(always)]
    pub fn add_logs<S: Simd>(&mut self, simd: S, x: &[f64], is_log1p: bool) -> bool {
        let (mut sum, mut extent) = (Pack::splat(simd, 0.0), Extent::new(simd));
        for group in Pack::<S>::view_packs(x).as_chunks::<8>().0 {
            let mut product = Pack::new(simd, group[0]);
            extent.include_pack(product);
            for &parts in &group[1..] {
                let x = Pack::new(simd, parts);
                extent.include_pack(x);
                // (1 + p)(1 + x) − 1 is accurate for a small x.
                product = if is_log1p { product.mul_add(x, product + x) } else { product * x };
            }
            sum = sum + if is_log1p { log1p(product) } else { log(product) };
        }
        let is_in_range = extent
            .is_within(if is_log1p { MIN_LOG1P_ARGUMENT } else { 1.0 / MAX_LOG_FACTOR }, MAX_LOG_FACTOR);
        if is_in_range {
            self.add_pack(simd, sum);
        }
        is_in_range
    }
}
