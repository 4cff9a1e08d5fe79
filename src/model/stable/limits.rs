//! The limit of a formula as one data symbol tends to an infinity or to 0, by substitution.

use super::terms::{build_if_below, build_negative_infinity};
use crate::algebra::{Assumptions, Expr, Head};
use crate::math::Func;

#[derive(Clone)]
pub enum Limit {
    Finite(Expr),
    /// An infinity with the sign of this formula.
    Infinite(Expr),
}

pub struct LimitEvaluator<'a> {
    pub symbol: &'a Expr,
    /// The symbol's own limit. It approaches 0 from above.
    pub target: Limit,
    pub facts: &'a Assumptions,
}

impl LimitEvaluator<'_> {
    /// The limit of `expr`, or `None` for an indeterminate form or a function without a known limit.
    pub fn compute_limit(&self, expr: &Expr) -> Option<Limit> {
        if expr == self.symbol {
            return Some(self.target.clone());
        } else if !expr.contains(self.symbol) {
            return Some(Limit::Finite(expr.clone()));
        }
        let (mut finite, mut signs) = (vec![], vec![]);
        let limits: Vec<Limit> =
            expr.args().iter().map(|arg| self.compute_limit(arg)).collect::<Option<_>>()?;
        for limit in &limits {
            match limit {
                Limit::Finite(value) => finite.push(value.clone()),
                Limit::Infinite(sign) => signs.push(self.reduce_sign(sign)),
            }
        }
        match (expr.head(), &limits[..]) {
            (Head::Call(Func::Log), [Limit::Finite(zero)]) if zero.is_zero() => {
                Some(Limit::Infinite(-Expr::one()))
            }
            (Head::Pow, [base, power]) => self.compute_power_limit(&expr.args()[0], base, power),
            _ if signs.is_empty() => Some(Limit::Finite(expr.with_args(finite))),
            (Head::Add, _) => {
                signs.iter().all(|sign| *sign == signs[0]).then(|| Limit::Infinite(signs[0].clone()))
            }
            (Head::Mul, _) => {
                let sign = Expr::from_factors(finite.into_iter().chain(signs));
                (!sign.is_zero()).then_some(Limit::Infinite(sign))
            }
            (&Head::Call(func), [.., Limit::Infinite(_)]) if signs.len() == 1 => {
                self.compute_call_limit(func, &signs[0])
            }
            _ => None,
        }
    }

    /// `sign` without the factors whose sign is known.
    pub fn reduce_sign(&self, sign: &Expr) -> Expr {
        Expr::from_factors(sign.factors().iter().map(|factor| match factor {
            _ if self.facts.is_positive(factor) => Expr::one(),
            _ if self.facts.is_positive(&-factor) => -Expr::one(),
            _ => factor.clone(),
        }))
    }

    fn compute_power_limit(&self, base: &Expr, base_limit: &Limit, power_limit: &Limit) -> Option<Limit> {
        let log_sign = match (base_limit, power_limit) {
            (Limit::Finite(value), Limit::Finite(power)) if !value.is_zero() => {
                return Some(Limit::Finite(value.pow(power)));
            }
            (Limit::Finite(value), Limit::Infinite(sign)) if !value.is_zero() => sign * (value - Expr::one()),
            (Limit::Finite(_), Limit::Finite(power)) => {
                let is_positive = self
                    .facts
                    .with_condition(&Expr::zero().apply_binary(Func::Less, self.symbol))
                    .is_positive(base);
                (is_positive || power.as_integer().is_none_or(|power| power > 0)).then(|| -power)?
            }
            (Limit::Infinite(sign), Limit::Finite(power)) => match power.as_integer() {
                Some(power) if power > 0 && power % 2 != 0 => return Some(Limit::Infinite(sign.clone())),
                None if self.reduce_sign(sign).has_minus_sign() => return None,
                _ => power.clone(),
            },
            _ => return None,
        };
        let log_sign = self.reduce_sign(&log_sign);
        log_sign.as_number().and_then(|_| self.compute_call_limit(Func::Exp, &log_sign))
    }

    /// The limit of `func` as its last argument tends to the infinity with this `sign`.
    fn compute_call_limit(&self, func: Func, sign: &Expr) -> Option<Limit> {
        use Func::*;
        let finite = |value: i64| Some(Limit::Finite(Expr::from_integer(value)));
        let infinity = Some(Limit::Infinite(Expr::one()));
        let right_angle = |sign: i64| Some(Limit::Finite(Expr::pi() * Expr::from_ratio(sign, 2)));
        let (below, above) = match func {
            Floor | Sinh | Asinh => return Some(Limit::Infinite(sign.clone())),
            Abs | Cosh => return infinity,
            Log | Log1p if !sign.has_minus_sign() => return infinity,
            Exp | Softplus => (finite(0), infinity),
            Expm1 => (finite(-1), infinity),
            Sigmoid | Phi | Gammainc | Betainc => (finite(0), finite(1)),
            Erf | Tanh => (finite(-1), finite(1)),
            Erfc => (finite(2), finite(0)),
            Atan => (right_angle(-1), right_angle(1)),
            Atan2 => (right_angle(2), finite(0)),
            _ => return None,
        };
        if sign.as_number().is_some() {
            return if sign.has_minus_sign() { below } else { above };
        }
        let [below, above] = [below?, above?].map(|limit| match limit {
            Limit::Finite(value) => value,
            Limit::Infinite(_) => -build_negative_infinity(),
        });
        Some(Limit::Finite(build_if_below(sign, &Expr::zero(), &below, &above)))
    }
}
