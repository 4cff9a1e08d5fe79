//! Registers of either precision, and lane shuffles.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pulp::Simd;

use crate::math::pack::BLOCK;

/// `f64` or `f32`, with the operations on a register of them.
pub trait Float: Pod + Into<f64> {
    type Vector<S: Simd>: Pod;
    fn round_from_f64(value: f64) -> Self;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn mul<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 3]) -> Self::Vector<S>;

    #[inline(always)]
    fn get_lane_count<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    /// The registers in a full block of one column.
    #[inline(always)]
    fn get_column_stride<S: Simd>() -> usize {
        BLOCK / Self::get_lane_count::<S>()
    }
}

macro_rules! float {
    ($float:ident $vector:ident, $splat:ident $add:ident $mul:ident $mul_add:ident) => {
        impl Float for $float {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn round_from_f64(value: f64) -> $float {
                value as $float
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: $float) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn add<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$add(a, b)
            }

            #[inline(always)]
            fn mul<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$mul(a, b)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    };
}

float!(f64 f64s, splat_f64s add_f64s mul_f64s mul_add_e_f64s);
float!(f32 f32s, splat_f32s add_f32s mul_f32s mul_add_e_f32s);

/// Makes the sum of the lanes of each register one of the first sixteen numbers.
#[inline(always)]
pub fn sum_lanes<T: Float, S: Simd>(simd: S, sums: &mut [T::Vector<S>; 16]) {
    unrolled!(level in [0 1 2 3] < T::get_lane_count::<S>().ilog2() as usize, {
        unrolled!(k in [0 1 2 3 4 5 6 7] < 8 >> level, {
            let [a, b] = exchange_lanes::<T, S>([sums[2 * k], sums[2 * k + 1]], 1 << level);
            sums[k] = T::add(simd, a, b);
        });
    });
}

/// Transposes the square of numbers in the first registers.
#[inline(always)]
pub fn transpose<T: Float, S: Simd>(square: &mut [T::Vector<S>; 16]) {
    unrolled!(level in [0 1 2 3] < T::get_lane_count::<S>().ilog2() as usize, {
        unrolled!(pair in [0 1 2 3 4 5 6 7] < T::get_lane_count::<S>() / 2, {
            let gap = 1 << level;
            let k = 2 * pair - pair % gap;
            [square[k], square[k + gap]] = exchange_lanes::<T, S>([square[k], square[k + gap]], gap);
        });
    });
}

/// Swaps the first register's lanes whose number has the bit `gap` with the second's that lack it.
/// This compiles to a shuffle for each register, where `pulp`'s rotations take many on AVX2.
#[inline(always)]
fn exchange_lanes<T: Float, S: Simd>(pair: [T::Vector<S>; 2], gap: usize) -> [T::Vector<S>; 2] {
    let (mut swapped, lanes) = (pair, T::get_lane_count::<S>());
    let (from, to) = (cast_slice::<_, T>(&pair), cast_slice_mut::<_, T>(&mut swapped));
    unrolled!(k in [0 1 2 3 4 5 6 7] < lanes / 2, {
        let low = 2 * k - k % gap;
        (to[low + gap], to[lanes + low]) = (from[lanes + low], from[low + gap]);
    });
    swapped
}

/// A short loop, unrolled so that the arrays it indexes can live in registers.
macro_rules! unrolled {
    ($index:ident in [$($iteration:literal)*] < $count:expr, $body:expr) => {{
        $(
            let $index: usize = $iteration;
            if $index < $count {
                $body;
            }
        )*
    }};
}
pub(super) use unrolled;
