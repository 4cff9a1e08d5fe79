//! Every [`Func`] and [`Kernel`] in extended precision, with the conventions of the `f64` versions.

use super::bessel::{compute_log_besselk, decompose_besseli};
use super::gamma::{choose, gamma, lbeta, lgamma, polygamma};
use super::incomplete::{
    compute_incomplete_beta, compute_incomplete_beta_of_logit, compute_incomplete_gamma,
};
use super::jet::Jet;
use super::normal::{NormalFactors, compute_gaussian, compute_quantile, compute_scaled_tail, erf, erfc};
use super::number::Extended;
use super::remainders::{log1prel, stirlerr};
use crate::math::{Func, Kernel};

impl Func {
    /// The value at `args`, of which there must be at least `self.arity()`.
    pub fn evaluate_extended(self, args: &[Extended]) -> Extended {
        use Func::*;
        let x = args[0];
        let is_true = |value: Extended| !value.is_zero() && !value.is_nan();
        match self {
            If if x.is_nan() => x,
            If => args[if x.is_zero() { 2 } else { 1 }],
            And if x.is_zero() || args[1].is_zero() => Extended::ZERO,
            Or if is_true(x) || is_true(args[1]) => Extended::ONE,
            IsBelow => (x < args[1]).into(),
            _ if args[..self.get_arity()].iter().any(|arg| arg.is_nan()) => Extended::NAN,
            And => Extended::ONE,
            Or => Extended::ZERO,
            Not => x.is_zero().into(),
            Less => (x < args[1]).into(),
            LessEqual => (x <= args[1]).into(),
            Equal => (x == args[1]).into(),
            NotEqual => (x != args[1]).into(),
            Exp => x.exp(),
            Log => x.ln(),
            Log1p => x.ln_1p(),
            Expm1 => x.exp_m1(),
            Abs => x.abs(),
            Sign => Extended::from(x > 0.0) - Extended::from(x < 0.0),
            Floor => x.floor(),
            Min => x.min(args[1]),
            Max => x.max(args[1]),
            Sin => x.sin(),
            Cos => x.cos(),
            Tan => x.tan(),
            Asin => x.asin(),
            Acos => x.acos(),
            Atan => x.atan(),
            Atan2 => x.atan2(args[1]),
            Asinh => x.asinh(),
            Acosh => x.acosh(),
            Atanh => x.atanh(),
            Sinh => x.sinh(),
            Cosh => x.cosh(),
            Tanh => x.tanh(),
            Sigmoid => x.sigmoid(),
            Logit => x.logit(),
            Softplus => x.logaddexp(Extended::ZERO),
            LogAddExp => x.logaddexp(args[1]),
            Log1mexp => x.log1mexp(),
            Gamma => gamma(x),
            Factorial => gamma(x + 1.0),
            Lgamma => lgamma(x),
            Lbeta => lbeta(x, args[1]),
            Digamma => polygamma(Extended::ZERO, x),
            Trigamma => polygamma(Extended::ONE, x),
            Polygamma => polygamma(x, args[1]),
            Choose => choose(x, args[1]),
            Erf => erf(x),
            Erfc => erfc(x),
            Phi => NormalFactors::new(x).compute_cdf(),
            NormalPdf => compute_gaussian(x) * Extended::FRAC_1_SQRT_TAU,
            LogPhi => NormalFactors::new(x).compute_log_cdf(),
            Mills => NormalFactors::new(x).compute_inverse_mills_ratio(),
            PhiInv => compute_quantile(x),
            StirlingError => stirlerr(x, args[1]),
            Log1pRel => log1prel(x, args[1]),
            Expm1mx => x.compute_exp_remainder(),
            Gammainc | LogGammainc | LogGammaincc | Betainc | LogBetainc | LogBetaincLogit | Besseli
            | LogBesseli | LogBesselie | Besselk | LogBesselk | LogBesselke => {
                self.evaluate_jet(args, []).value
            }
        }
    }

    /// [`Func::evaluate_partial`] in extended precision: the derivative of order `orders[i]` in argument i.
    pub fn evaluate_partial_extended(self, orders: [u8; 3], args: &[Extended]) -> Extended {
        let mut indices = (0..3).flat_map(|index| std::iter::repeat_n(index, orders[index].into()));
        match [indices.next(), indices.next(), indices.next()] {
            [None, ..] => self.evaluate_extended(args),
            [first, None, _] => self.evaluate_jet(args, [first]).derivatives[0],
            [first, second, None] => self.evaluate_jet(args, [first, second, None]).derivatives[2],
            _ => Extended::NAN,
        }
    }

    /// The value, and derivatives with respect to the arguments at `seed_indices`.
    fn evaluate_jet<const N: usize>(self, args: &[Extended], seed_indices: [Option<usize>; N]) -> Jet<N> {
        if args[..self.get_arity()].iter().any(|arg| arg.is_nan()) {
            return Jet::NAN;
        }
        let [a, b, c] = std::array::from_fn(|index| Jet {
            value: args.get(index).copied().unwrap_or_default(),
            derivatives: seed_indices.map(|seed_index| (seed_index == Some(index)).into()),
        });
        match self {
            Func::Gammainc => compute_incomplete_gamma(a, b).compute_log_lower().exp(),
            Func::LogGammainc => compute_incomplete_gamma(a, b).compute_log_lower(),
            Func::LogGammaincc => compute_incomplete_gamma(a, b).swap_tails().compute_log_lower(),
            Func::Betainc => compute_incomplete_beta(a, b, c).compute_log_lower().exp(),
            Func::LogBetainc => compute_incomplete_beta(a, b, c).compute_log_lower(),
            Func::LogBetaincLogit => compute_incomplete_beta_of_logit(a, b, c).compute_log_lower(),
            Func::Besselk => compute_log_besselk(a, b, false).exp(),
            Func::LogBesselk | Func::LogBesselke => compute_log_besselk(a, b, self == Func::LogBesselke),
            Func::Besseli | Func::LogBesseli | Func::LogBesselie => {
                let (log_scale, factor) = decompose_besseli(a, b, self == Func::LogBesselie);
                if self == Func::Besseli { log_scale.exp() * factor } else { log_scale + factor.ln() }
            }
            _ => Jet::NAN,
        }
    }
}

impl Extended {
    /// The product, which is 0 if either factor is, even if the other is infinite or NaN.
    #[inline]
    pub fn multiply_absorbing_zero(self, other: Extended) -> Extended {
        match self.is_zero() || other.is_zero() {
            true => (0f64.copysign(self.signum()) * 1f64.copysign(other.signum())).into(),
            false => self * other,
        }
    }
}

impl Kernel {
    /// [`Kernel::evaluate`] in extended precision.
    pub fn evaluate_extended(self, args: [Extended; 3]) -> Extended {
        let [a, b, c] = args;
        let normal_factors = NormalFactors { x: a, scaled_tail: b, gaussian: c };
        match self {
            Kernel::Call(func) => func.evaluate_extended(&args),
            Kernel::Partial(func, orders) => func.evaluate_partial_extended(orders, &args),
            Kernel::Add => a + b,
            Kernel::Times => a.multiply_absorbing_zero(b),
            Kernel::Divide if a.is_zero() || b.is_infinite() => a.multiply_absorbing_zero(1.0 / b),
            Kernel::Divide => a / b,
            Kernel::Reciprocal => 1.0 / a,
            Kernel::PowerByLog if a > 0.0 => c.exp(),
            Kernel::Power | Kernel::PowerByLog => a.powf(b),
            Kernel::Sqrt => a.sqrt(),
            Kernel::UnlessInfinite if b.is_infinite() => Extended::ZERO,
            Kernel::UnlessInfinite => a,
            Kernel::ReciprocalOfOnePlus => 1.0 / (a + 1.0),
            Kernel::Ramp { negated } => (if negated { -a } else { a }).max(Extended::ZERO),
            Kernel::ExpOfNegativeAbs => (-a.abs()).exp(),
            Kernel::Sigmoid { negated } if (a < 0.0) == negated => c,
            Kernel::Sigmoid { .. } => b * c,
            Kernel::Gaussian => compute_gaussian(a),
            Kernel::ScaledTail => compute_scaled_tail(a),
            Kernel::Phi => normal_factors.compute_cdf(),
            Kernel::LogPhi => normal_factors.compute_log_cdf(),
            Kernel::Mills => normal_factors.compute_inverse_mills_ratio(),
            Kernel::MillsExcess if a < -1e6 => (2.0 / (a * a) - 1.0) / a,
            Kernel::MillsExcess => a + b,
        }
    }
}
