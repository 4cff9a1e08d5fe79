//! Four SIMD registers that act as one vector, so that a kernel reads like its formula.
//!
//! Four independent chains of operations hide the latency of each. Everything here must be inlined
//! into a function that `pulp` has compiled for the instruction set, or it runs many times slower.

use std::ops::{Add, Deref, DerefMut, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable, cast};
use pulp::{Scalar, Simd};

/// The most rows that one call of a kernel takes. Two dozen such columns fit the first-level cache.
pub const BLOCK: usize = 256;

/// Slices given to vector code have a multiple of this length, which is that of the widest pack.
pub const STRIDE: usize = 32;

/// Storage for one block of one column, aligned so that no load straddles two cache lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Buffer([f64; BLOCK]);

impl Default for Buffer {
    fn default() -> Buffer {
        Buffer([0.0; BLOCK])
    }
}

impl Deref for Buffer {
    type Target = [f64; BLOCK];
    #[inline(always)]
    fn deref(&self) -> &[f64; BLOCK] {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; BLOCK] {
        &mut self.0
    }
}

#[derive(Clone, Copy)]
pub struct Pack<S: Simd> {
    simd: S,
    pub parts: [S::f64s; 4],
}

/// The outcome of a comparison in each lane. A comparison with NaN is false.
#[derive(Clone, Copy)]
pub struct Mask<S: Simd>(S, [S::m64s; 4]);

/// A pack, or a number that stands for a pack of copies.
pub trait Operand<S: Simd>: Copy {
    fn parts(self, simd: S) -> [S::f64s; 4];
}

impl<S: Simd> Operand<S> for f64 {
    #[inline(always)]
    fn parts(self, simd: S) -> [S::f64s; 4] {
        [simd.splat_f64s(self); 4]
    }
}

impl<S: Simd> Operand<S> for Pack<S> {
    #[inline(always)]
    fn parts(self, _: S) -> [S::f64s; 4] {
        self.parts
    }
}

macro_rules! map_registers {
    ($simd:ident.$method:ident($($arg:ident),*)) => {
        [
            $simd.$method($($arg[0]),*),
            $simd.$method($($arg[1]),*),
            $simd.$method($($arg[2]),*),
            $simd.$method($($arg[3]),*),
        ]
    };
}

macro_rules! lanewise {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $method:ident, $other:ty) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name(self, other: $other) -> Self {
            let (simd, a, b) = (self.simd, self.parts, other.parts(self.simd));
            self.with_parts(map_registers!(simd.$method(a, b)))
        }
    };
}

macro_rules! comparison {
    ($name:ident, $method:ident) => {
        #[inline(always)]
        pub fn $name(self, other: impl Operand<S>) -> Mask<S> {
            let (simd, a, b) = (self.simd, self.parts, other.parts(self.simd));
            Mask(simd, map_registers!(simd.$method(a, b)))
        }
    };
}

macro_rules! operator {
    ($trait:ident, $name:ident, $method:ident) => {
        impl<S: Simd, Other: Operand<S>> $trait<Other> for Pack<S> {
            type Output = Self;
            lanewise!($name, $method, Other);
        }

        impl<S: Simd> $trait<Pack<S>> for f64 {
            type Output = Pack<S>;
            #[inline(always)]
            fn $name(self, other: Pack<S>) -> Pack<S> {
                Pack::splat(other.simd, self).$name(other)
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> Neg for Pack<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.xor(-0.0)
    }
}

impl<S: Simd> Pack<S> {
    pub const LANES: usize = 4 * S::F64_LANES;

    #[inline(always)]
    pub fn new(simd: S, parts: [S::f64s; 4]) -> Self {
        Pack { simd, parts }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Pack::new(simd, value.parts(simd))
    }

    /// A pack of copies of `value`, on the same instruction set as this one.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Pack::splat(self.simd, value)
    }

    #[inline(always)]
    fn with_parts(self, parts: [S::f64s; 4]) -> Self {
        Pack::new(self.simd, parts)
    }

    /// The complete packs at the start of a slice.
    #[inline(always)]
    pub fn view_packs(values: &[f64]) -> &[[S::f64s; 4]] {
        S::as_simd_f64s(values).0.as_chunks().0
    }

    #[inline(always)]
    pub fn view_packs_mut(values: &mut [f64]) -> &mut [[S::f64s; 4]] {
        S::as_mut_simd_f64s(values).0.as_chunks_mut().0
    }

    lanewise!(pub and, and_f64s, impl Operand<S>);
    lanewise!(pub or, or_f64s, impl Operand<S>);
    lanewise!(pub xor, xor_f64s, impl Operand<S>);
    lanewise!(
        /// What this gives for NaN depends on the instruction set.
        pub min, min_f64s, impl Operand<S>
    );
    lanewise!(
        /// What this gives for NaN depends on the instruction set.
        pub max, max_f64s, impl Operand<S>
    );
    comparison!(less, less_than_f64s);
    comparison!(at_most, less_than_or_equal_f64s);
    comparison!(greater, greater_than_f64s);
    comparison!(equals, equal_f64s);

    /// `self * factor + term`, fused where the instruction set can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        let simd = self.simd;
        let (a, b, c) = (self.parts, factor.parts(simd), term.parts(simd));
        self.with_parts(map_registers!(simd.mul_add_e_f64s(a, b, c)))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let (simd, a) = (self.simd, self.parts);
        self.with_parts(map_registers!(simd.sqrt_f64s(a)))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.and(f64::from_bits(u64::MAX >> 1))
    }

    /// The polynomial with these coefficients, the constant first.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        for &coefficient in coefficients[..N - 1].iter().rev() {
            sum = sum.mul_add(self, coefficient);
        }
        sum
    }

    /// Shifts the bits left, or right if `bit_count` is negative. `pulp` shifts
    /// only 32-bit lanes, so the low half of each number must be zero before and after.
    #[inline(always)]
    pub fn shift_high_bits(self, bit_count: i32) -> Self {
        let [a, b, c, d] = self.parts;
        let simd = self.simd;
        self.with_parts([
            shift_register(simd, a, bit_count),
            shift_register(simd, b, bit_count),
            shift_register(simd, c, bit_count),
            shift_register(simd, d, bit_count),
        ])
    }

    /// The sum of the four registers.
    #[inline(always)]
    pub fn sum_registers(self) -> S::f64s {
        let (simd, [a, b, c, d]) = (self.simd, self.parts);
        simd.add_f64s(simd.add_f64s(a, b), simd.add_f64s(c, d))
    }

    /// True if a lane is NaN, and perhaps if two are opposite infinities.
    #[inline(always)]
    pub fn may_have_nan(self) -> bool {
        let (simd, sum) = (self.simd, self.sum_registers());
        simd.first_true_m64s(simd.not_m64s(simd.equal_f64s(sum, sum))) < S::F64_LANES
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.sum_registers())
    }
}

#[inline(always)]
fn shift_register<S: Simd>(simd: S, part: S::f64s, bit_count: i32) -> S::f64s {
    let amount = bit_count.unsigned_abs();
    if S::F64_LANES == 1 {
        let bits: u64 = cast(part);
        return cast(if bit_count < 0 { bits >> amount } else { bits << amount });
    }
    match bit_count < 0 {
        true => cast(simd.wrapping_dyn_shr_u32s(cast(part), simd.splat_u32s(amount))),
        false => cast(simd.wrapping_dyn_shl_u32s(cast(part), simd.splat_u32s(amount))),
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn select(self, then: impl Operand<S>, otherwise: impl Operand<S>) -> Pack<S> {
        let Mask(simd, mask) = self;
        let (a, b) = (then.parts(simd), otherwise.parts(simd));
        Pack::new(simd, map_registers!(simd.select_f64s(mask, a, b)))
    }
}

/// The minimum and maximum of the values included. NaN is either ignored or makes `is_within` false.
pub struct Extent<S: Simd> {
    simd: S,
    low: S::f64s,
    high: S::f64s,
}

impl<S: Simd> Extent<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let (low, high) = (simd.splat_f64s(f64::INFINITY), simd.splat_f64s(f64::NEG_INFINITY));
        Extent { simd, low, high }
    }

    #[inline(always)]
    pub fn include_pack(&mut self, pack: Pack<S>) {
        for part in pack.parts {
            // Given a NaN, x86 returns the second operand.
            self.low = self.simd.min_f64s(part, self.low);
            self.high = self.simd.max_f64s(part, self.high);
        }
    }

    /// Whether every number was strictly between the two.
    #[inline(always)]
    pub fn is_within(&self, low: f64, high: f64) -> bool {
        low < self.simd.reduce_min_f64s(self.low) && self.simd.reduce_max_f64s(self.high) < high
    }
}

/// A kernel's value at one number.
#[inline(always)]
pub fn evaluate_scalar(x: f64, kernel: impl FnOnce(Pack<Scalar>) -> Pack<Scalar>) -> f64 {
    kernel(Pack::splat(Scalar, x)).parts[0]
}

/// Fills `$out` with `$body`, in which each named slice stands for one pack of it.
macro_rules! map {
    ($simd:ident, $out:expr, |$($input:ident),*| $body:expr) => {{
        let out = Pack::<S>::view_packs_mut($out);
        $(let $input = &Pack::<S>::view_packs($input)[..out.len()];)*
        for (i, out) in out.iter_mut().enumerate() {
            $(let $input = Pack::new($simd, $input[i]);)*
            *out = $body.parts;
        }
    }};
}
pub(crate) use map;

/// Every instruction set that this machine has.
#[cfg(test)]
pub fn list_instruction_sets() -> Vec<pulp::Arch> {
    let mut sets = vec![pulp::Arch::Scalar, pulp::Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
    sets
}
