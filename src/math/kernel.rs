//! Operations on one number or on a block of rows: the functions of the language, and the intermediate values
//! that related functions share.
//!
//! `Kernel::evaluate` defines each. `Kernel::evaluate_block` agrees with it to a few ulp on every input: rows
//! outside the range of the vector formula are recomputed by the scalar code.

use pulp::{Arch, Simd, WithSimd};

use super::Func;
use super::elementary::{cos, exp, exp_in_range, expm1, expm1mx, log, log1mexp, log1p, sin, tanh};
use super::gamma::{digamma_pack, lgamma_pack, trigamma_pack};
use super::normal::{
    self, MIN_DIRECT_MILLS_ARGUMENT, cdf_from, compute_mills_excess, gaussian, log_cdf_from, mills_from,
    scaled_tail,
};
use super::pack::{Extent, Pack, evaluate_scalar, map};
use super::remainders::{lbeta_pack, log1prel_pack, parse_order, stirlerr_pack};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Call(Func),
    Partial(Func, [u8; 3]),
    Add,
    /// A product that is zero if either factor is, even if the other is NaN or infinite.
    Times,
    /// A quotient that is zero where the product with the reciprocal would be.
    Divide,
    Reciprocal,
    Power,
    /// aᵇ, from a, b and b log a.
    PowerByLog,
    Sqrt,
    /// The first argument, or 0 where the second is infinite.
    UnlessInfinite,
    /// 1/(1 + x).
    ReciprocalOfOnePlus,
    /// max(±x, 0).
    Ramp {
        negated: bool,
    },
    /// exp(−|x|).
    ExpOfNegativeAbs,
    /// sigmoid(±x), from x, e = exp(−|x|) and 1/(1 + e).
    Sigmoid {
        negated: bool,
    },
    /// exp(−x²/2).
    Gaussian,
    /// Φ(−|x|)exp(x²/2).
    ScaledTail,
    /// Φ(x), from x, its scaled tail and its Gaussian. So are the next two.
    Phi,
    LogPhi,
    Mills,
    /// x + mills(x), from x and mills(x). The sum cancels far in the left tail.
    MillsExcess,
}

impl Kernel {
    /// The value at one point. Arguments that the kernel does not take are ignored.
    #[inline]
    pub fn evaluate(self, args: [f64; 3]) -> f64 {
        let [a, b, c] = args;
        let zero = 0.0f64.copysign(a) * 1.0f64.copysign(b);
        match self {
            Kernel::Call(func) => func.evaluate(&args),
            Kernel::Partial(func, orders) => func.evaluate_partial(orders, &args),
            Kernel::Add => a + b,
            Kernel::Times if a == 0.0 || b == 0.0 => zero,
            Kernel::Times => a * b,
            Kernel::Divide if a == 0.0 || b.is_infinite() => zero,
            Kernel::Divide => a / b,
            Kernel::Reciprocal => 1.0 / a,
            Kernel::Power | Kernel::PowerByLog => a.powf(b),
            Kernel::Sqrt => a.sqrt(),
            Kernel::UnlessInfinite if b.is_infinite() => 0.0,
            Kernel::UnlessInfinite => a,
            Kernel::ReciprocalOfOnePlus => 1.0 / (1.0 + a),
            Kernel::Ramp { negated } => Func::Max.evaluate(&[if negated { -a } else { a }, 0.0]),
            Kernel::ExpOfNegativeAbs => (-a.abs()).exp(),
            Kernel::Sigmoid { negated } => c * if (a < 0.0) == negated { 1.0 } else { b },
            Kernel::Gaussian => evaluate_scalar(a, gaussian),
            Kernel::ScaledTail => evaluate_scalar(a, scaled_tail),
            Kernel::Phi => evaluate_scalar(a, |x| cdf_from(x, x.constant(b), x.constant(c))),
            Kernel::LogPhi => evaluate_scalar(a, |x| log_cdf_from(x, x.constant(b), x.constant(c))),
            Kernel::MillsExcess => evaluate_scalar(a, |x| compute_mills_excess(x, x.constant(b))),
            Kernel::Mills => evaluate_scalar(a, |x| mills_from(x, x.constant(b), x.constant(c))),
        }
    }

    /// The value in each row. All four slices have the same length, a multiple of `STRIDE`.
    /// Past the first `rows` they are padding, and what is written there does not matter.
    pub(crate) fn evaluate_block(self, arch: Arch, args: [&[f64]; 3], out: &mut [f64], rows: usize) {
        let [a, b, c] = args;
        let (low, high) = match arch.dispatch(KernelRun { kernel: self, args, out }) {
            VectorCoverage::All => return,
            VectorCoverage::Between(low, high) => (low, high),
            VectorCoverage::None => (0.0, 0.0),
        };
        for (i, out) in out[..rows].iter_mut().enumerate() {
            if !(low < a[i] && a[i] < high) {
                *out = self.evaluate([a[i], b[i], c[i]]);
            }
        }
    }
}

/// The rows for which the vector code is valid.
enum VectorCoverage {
    All,
    /// Those whose first argument is strictly between these.
    Between(f64, f64),
    None,
}

struct KernelRun<'a> {
    kernel: Kernel,
    args: [&'a [f64]; 3],
    out: &'a mut [f64],
}

impl WithSimd for KernelRun<'_> {
    type Output = VectorCoverage;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> VectorCoverage {
        let KernelRun { kernel, args: [a, b, c], out } = self;
        match kernel {
            Kernel::Call(func) if func.is_test() || func == Func::If => {
                return run_logical(simd, func, self.args, out);
            }
            Kernel::Call(func) => return run_function(simd, func, a, b, out),
            Kernel::Divide => map!(simd, out, |a, b| {
                let zero = a.xor(b).and(-0.0);
                a.equals(0.0).select(zero, b.abs().equals(f64::INFINITY).select(zero, a / b))
            }),
            Kernel::Sqrt => map!(simd, out, |a| a.sqrt()),
            Kernel::Reciprocal => map!(simd, out, |a| 1.0 / a),
            Kernel::ReciprocalOfOnePlus => map!(simd, out, |a| 1.0 / (a + 1.0)),
            Kernel::UnlessInfinite => {
                map!(simd, out, |a, b| b.abs().equals(f64::INFINITY).select(0.0, a));
            }
            Kernel::ExpOfNegativeAbs => run_exponential(simd, a, -0.0, out),
            Kernel::PowerByLog => {
                run_exponential(simd, c, 0.0, out);
                // A negative base has no logarithm, but it has integer powers.
                let low = -f64::MIN_POSITIVE;
                if !are_all_within(simd, a, low, f64::INFINITY) {
                    return VectorCoverage::Between(low, f64::INFINITY);
                }
            }
            Kernel::Sigmoid { negated } => {
                let sign = if negated { -0.0 } else { 0.0 };
                map!(simd, out, |a, b, c| a.xor(sign).less(0.0).select(b * c, c));
            }
            Kernel::Ramp { negated } => {
                let sign = if negated { -0.0 } else { 0.0 };
                map!(simd, out, |a| a.xor(sign).less(0.0).select(0.0, a.abs()));
            }
            Kernel::Gaussian => map!(simd, out, |a| gaussian(a)),
            Kernel::ScaledTail => map!(simd, out, |a| scaled_tail(a)),
            Kernel::Phi => map!(simd, out, |a, b, c| cdf_from(a, b, c)),
            Kernel::LogPhi => map!(simd, out, |a, b, c| log_cdf_from(a, b, c)),
            Kernel::MillsExcess if are_all_within(simd, a, MIN_DIRECT_MILLS_ARGUMENT, f64::INFINITY) => {
                map!(simd, out, |a, b| a + b)
            }
            Kernel::MillsExcess => map!(simd, out, |a, b| compute_mills_excess(a, b)),
            Kernel::Mills => map!(simd, out, |a, b, c| mills_from(a, b, c)),
            Kernel::Partial(..) | Kernel::Power | Kernel::Add | Kernel::Times => return VectorCoverage::None,
        }
        VectorCoverage::All
    }
}

#[inline(always)]
fn run_function<S: Simd>(simd: S, func: Func, a: &[f64], b: &[f64], out: &mut [f64]) -> VectorCoverage {
    macro_rules! map_in_range {
        ($low:expr, $high:expr, $formula:path) => {{
            let mut extent = Extent::new(simd);
            map!(simd, out, |a| {
                extent.include_pack(a);
                $formula(a)
            });
            if !extent.is_within($low, $high) {
                return VectorCoverage::Between($low, $high);
            }
        }};
    }
    match func {
        Func::Exp => run_exponential(simd, a, 0.0, out),
        Func::Expm1 => map_in_range!(f64::NEG_INFINITY, 700.0, expm1),
        Func::Log => map_in_range!(1e-300, 1e300, log),
        Func::Log1p => map_in_range!(-1.0, 1e300, log1p),
        Func::Log1mexp => map_in_range!(f64::NEG_INFINITY, -1e-300, log1mexp),
        Func::Sin => map_in_range!(-1e6, 1e6, sin),
        Func::Cos => map_in_range!(-1e6, 1e6, cos),
        Func::Tanh => map!(simd, out, |a| tanh(a)),
        Func::Lgamma => map_in_range!(1e-300, 1e300, lgamma_pack),
        Func::Digamma => map_in_range!(1e-300, 1e300, digamma_pack),
        Func::Trigamma => map_in_range!(0.0, f64::INFINITY, trigamma_pack),
        // With larger arguments the three terms would cancel.
        Func::Lbeta if are_all_within(simd, a, 1e-300, 100.0) && are_all_within(simd, b, 1e-300, 100.0) => {
            map!(simd, out, |a, b| lgamma_pack(a) + lgamma_pack(b) - lgamma_pack(a + b));
        }
        Func::Lbeta if are_all_within(simd, a, 1e-100, 1e100) && are_all_within(simd, b, 1e-100, 1e100) => {
            map!(simd, out, |a, b| lbeta_pack(a, b));
        }
        Func::Expm1mx => map_in_range!(f64::NEG_INFINITY, 700.0, expm1mx),
        Func::StirlingError if are_all_within(simd, b, f64::NEG_INFINITY, 1e300) => {
            let Some(order) = get_uniform_order(a) else { return VectorCoverage::None };
            map!(simd, out, |b| stirlerr_pack(order, b));
        }
        Func::Log1pRel if are_all_within(simd, b, -1.0, 1e300) => {
            let Some(order) = get_uniform_order(a) else { return VectorCoverage::None };
            map!(simd, out, |b| log1prel_pack(order, b));
        }
        Func::IsBelow => map!(simd, out, |a, b| a.less(b).select(1.0, 0.0)),
        Func::Erfc => map!(simd, out, |a| normal::erfc(a)),
        Func::Abs => map!(simd, out, |a| a.abs()),
        Func::Sign => map!(simd, out, |a| a.greater(0.0).select(1.0, a.less(0.0).select(-1.0, a))),
        Func::Min => map!(simd, out, |a, b| a.less(b).select(a, b.at_most(a).select(b, f64::NAN))),
        Func::Max => map!(simd, out, |a, b| a.less(b).select(b, b.at_most(a).select(a, f64::NAN))),
        _ => return VectorCoverage::None,
    }
    VectorCoverage::All
}

/// Whether every value, NaN aside, is strictly between `low` and `high`.
#[inline(always)]
fn are_all_within<S: Simd>(simd: S, values: &[f64], low: f64, high: f64) -> bool {
    let mut extent = Extent::new(simd);
    for &parts in Pack::<S>::view_packs(values) {
        extent.include_pack(Pack::new(simd, parts));
    }
    extent.is_within(low, high)
}

/// The derivative order, if it is 0, 1 or 2 and the same in every row.
#[inline(always)]
fn get_uniform_order(orders: &[f64]) -> Option<u8> {
    let first = *orders.first()?;
    parse_order(first)
        .filter(|_| orders.iter().fold(true, |is_uniform, &order| is_uniform & (order == first)))
}

/// eˣ, or exp(−|x|) if `sign` is −0.
#[inline(always)]
fn run_exponential<S: Simd>(simd: S, x: &[f64], sign: f64, out: &mut [f64]) {
    let mut extent = Extent::new(simd);
    map!(simd, out, |x| {
        extent.include_pack(x);
        exp_in_range(x.or(sign))
    });
    if !extent.is_within(-700.0, 700.0) {
        map!(simd, out, |x| exp(x.or(sign)));
    }
}

#[inline(always)]
fn run_logical<S: Simd>(simd: S, func: Func, [a, b, c]: [&[f64]; 3], out: &mut [f64]) -> VectorCoverage {
    const NAN: f64 = f64::NAN;
    // A comparison's value where a is below, equal to and above b.
    let (below, equal, above) = match func {
        Func::Less => (1.0, 0.0, 0.0),
        Func::LessEqual => (1.0, 1.0, 0.0),
        Func::Equal => (0.0, 1.0, 0.0),
        _ => (1.0, 0.0, 1.0),
    };
    match func {
        Func::If => map!(simd, out, |a, b, c| select_branch(a, b, c)),
        Func::Not => map!(simd, out, |a| 1.0 - to_truth_value(a)),
        Func::And => {
            map!(simd, out, |a, b| b.equals(0.0).select(0.0, select_branch(a, to_truth_value(b), a.abs())))
        }
        Func::Or => {
            map!(simd, out, |a, b| {
                b.abs().greater(0.0).select(1.0, select_branch(a, a.constant(1.0), b.abs()))
            })
        }
        _ => map!(simd, out, |a, b| {
            a.less(b).select(below, a.equals(b).select(equal, a.greater(b).select(above, NAN)))
        }),
    }
    VectorCoverage::All
}

/// 1, 0 or NaN.
#[inline(always)]
fn to_truth_value<S: Simd>(x: Pack<S>) -> Pack<S> {
    x.abs().greater(0.0).select(1.0, x.abs())
}

#[inline(always)]
fn select_branch<S: Simd>(test: Pack<S>, then: Pack<S>, otherwise: Pack<S>) -> Pack<S> {
    test.equals(0.0).select(otherwise, test.equals(test).select(then, test))
}
