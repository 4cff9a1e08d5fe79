//! Each function's value at a point, and the partial derivatives that have no closed form.
//!
//! Outside its domain a function is NaN, and NaN in gives NaN out, tests included. The exceptions
//! are where the result does not depend on it: `0 and NaN`, `1 or NaN`, and a branch not taken.

use std::cell::RefCell;
use std::hash::BuildHasher;

use super::bessel::{Scaling, besseli, log_besseli, log_besselk};
use super::incomplete::{incomplete_beta, incomplete_beta_of_logit, incomplete_gamma};
use super::jet::{Jet, Real};
use super::{Func, gamma, normal, remainders};

/// The number of entries in each thread's cache of jets: several for each row of a block.
const JET_CACHE_SIZE: usize = 4096;

/// A function and the bits of its arguments.
type JetKey = (Func, [u64; 3]);

thread_local! {
    /// A direct-mapped cache. A tape requests each partial derivative separately, and one jet holds them all.
    static JET_CACHE: RefCell<Vec<Option<(JetKey, Jet)>>> = RefCell::new(vec![None; JET_CACHE_SIZE]);
}

impl Func {
    /// The value at `args`, of which there must be `self.arity()`.
    pub fn evaluate(self, args: &[f64]) -> f64 {
        use Func::*;
        let x = args[0];
        let is_true = |x: f64| x != 0.0 && !x.is_nan();
        match self {
            If if is_true(x) => args[1],
            If if x == 0.0 => args[2],
            And if x == 0.0 || args[1] == 0.0 => 0.0,
            Or if is_true(x) || is_true(args[1]) => 1.0,
            If => f64::NAN,
            IsBelow => (x < args[1]).into(),
            _ if args[..self.get_arity()].iter().any(|arg| arg.is_nan()) => f64::NAN,
            And => 1.0,
            Or => 0.0,
            Not => (x == 0.0).into(),
            Less => (x < args[1]).into(),
            LessEqual => (x <= args[1]).into(),
            Equal => (x == args[1]).into(),
            NotEqual => (x != args[1]).into(),
            Exp => x.exp(),
            Log => x.ln(),
            Log1p => x.ln_1p(),
            Expm1 => x.exp_m1(),
            Abs => x.abs(),
            Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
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
            Asinh => libm::asinh(x),
            Acosh => libm::acosh(x),
            Atanh => libm::atanh(x),
            Sinh => x.sinh(),
            Cosh => x.cosh(),
            Tanh => x.tanh(),
            Sigmoid => x.min(0.0).exp() / (1.0 + (-x.abs()).exp()),
            // Near ½ the quotient is near 1, and its logarithm would lose relative accuracy.
            Logit if x > 0.25 => ((2.0 * x - 1.0) / (1.0 - x)).ln_1p(),
            Logit => (x / (1.0 - x)).ln(),
            Softplus => LogAddExp.evaluate(&[x, 0.0]),
            LogAddExp if x == args[1] => x + std::f64::consts::LN_2,
            LogAddExp => x.max(args[1]) + (-(x - args[1]).abs()).exp().ln_1p(),
            Log1mexp => x.log1mexp(),
            Gamma => libm::tgamma(x),
            Factorial => libm::tgamma(x + 1.0),
            Lgamma => libm::lgamma(x),
            Lbeta => gamma::lbeta(x, args[1]),
            Digamma => gamma::digamma(x),
            Trigamma => gamma::trigamma(x),
            Polygamma => gamma::polygamma(x, args[1]),
            Choose => gamma::choose(x, args[1]),
            Erf => libm::erf(x),
            Erfc => libm::erfc(x),
            Phi => normal::cdf(x),
            NormalPdf => normal::pdf(x),
            LogPhi => normal::log_cdf(x),
            Mills => normal::mills(x),
            PhiInv => normal::normal_quantile(x),
            StirlingError => remainders::stirlerr(x, args[1]),
            Log1pRel => remainders::log1prel(x, args[1]),
            Expm1mx => remainders::expm1mx(x),
            Gammainc | LogGammainc | LogGammaincc | Betainc | LogBetainc | LogBetaincLogit | Besseli
            | LogBesseli | LogBesselie | Besselk | LogBesselk | LogBesselke => self.evaluate_series(args),
        }
    }

    /// The derivative of an incomplete gamma, incomplete beta or Bessel function, of order `orders[i]`
    /// in argument i. It is NaN for any other function, and where the total order exceeds 2.
    pub fn evaluate_partial(self, orders: [u8; 3], args: &[f64]) -> f64 {
        if orders == [0; 3] {
            return self.evaluate(args);
        }
        let point: [f64; 3] = std::array::from_fn(|i| if i < self.get_arity() { args[i] } else { 0.0 });
        let key = (self, point.map(f64::to_bits));
        let index = rustc_hash::FxBuildHasher.hash_one(key) as usize % JET_CACHE_SIZE;
        JET_CACHE.with_borrow_mut(|cache| {
            cache[index].take_if(|(cached_key, _)| *cached_key != key);
            let variables = [0, 1, 2].map(|i| Jet::create_variable(i, point[i]));
            cache[index]
                .get_or_insert_with(|| (key, self.evaluate_series(&variables)))
                .1
                .get_derivative(orders)
        })
    }

    fn evaluate_series<R: Real>(self, args: &[R]) -> R {
        match self {
            Func::Gammainc => incomplete_gamma(args[0], args[1]).get_lower(),
            Func::LogGammainc => incomplete_gamma(args[0], args[1]).get_log_lower(),
            Func::LogGammaincc => incomplete_gamma(args[0], args[1]).swap_tails().get_log_lower(),
            Func::Betainc => incomplete_beta(args[0], args[1], args[2]).get_lower(),
            Func::LogBetainc => incomplete_beta(args[0], args[1], args[2]).get_log_lower(),
            Func::LogBetaincLogit => incomplete_beta_of_logit(args[0], args[1], args[2]).get_log_lower(),
            Func::Besseli => besseli(args[0], args[1]),
            Func::LogBesseli => log_besseli(args[0], args[1], Scaling::None),
            Func::LogBesselie => log_besseli(args[0], args[1], Scaling::Exponential),
            Func::Besselk => log_besselk(args[0], args[1], Scaling::None).exp(),
            Func::LogBesselk => log_besselk(args[0], args[1], Scaling::None),
            Func::LogBesselke => log_besselk(args[0], args[1], Scaling::Exponential),
            _ => args[0] * f64::NAN,
        }
    }
}
