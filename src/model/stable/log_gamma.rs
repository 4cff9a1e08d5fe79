//! Cancels the terms of order a·log a between log Γ(a) and the rest of a sum, by Stirling's formula.
//!
//! What remains is of order log a, and so are its rounding errors and those of its derivatives.

use super::terms::{
    build_if_below, collect_logarithms, contains_terms, expand_terms, exponentiate_terms, is_logarithm,
    protect, rewrite_logs, split_factor,
};
use crate::algebra::{Assumptions, Expr, Head, combine_fractions, is_identity};
use crate::math::Func;

/// A sum with more log Γ terms than this is left unchanged, since matching is quadratic in their number.
const MAX_LOG_GAMMA_COUNT: usize = 64;

/// `coefficient`·log Γ(`argument`), where the argument has a parameter.
#[derive(Clone, PartialEq)]
struct LogGamma {
    coefficient: Expr,
    argument: Expr,
}

struct Canceller<'a> {
    facts: &'a Assumptions,
    log_gammas: Vec<LogGamma>,
    /// The other terms of the sum.
    rest: Expr,
    /// The terms that are already stable.
    stable: Vec<Expr>,
    statistics: &'a mut Vec<Expr>,
}

/// `sum` with its log Γ terms combined. For each shape of a gamma or beta kernel, the function of the
/// data that multiplies it is appended to `statistics`.
pub fn cancel_log_gammas(sum: &Expr, facts: &Assumptions, statistics: &mut Vec<Expr>) -> Expr {
    let (mut log_gammas, mut rest) = (vec![], vec![]);
    for term in Expr::from_terms(sum.terms().iter().flat_map(expand_log_beta)).terms().iter().cloned() {
        match split_factor(&term, |factor| factor.as_call(Func::Lgamma).is_some() && factor.has_parameter()) {
            Some((call, coefficient)) if !coefficient.has_parameter() => {
                log_gammas.push(LogGamma { coefficient, argument: call.args()[0].clone() });
            }
            _ => rest.push(term),
        }
    }
    if !(1..=MAX_LOG_GAMMA_COUNT).contains(&log_gammas.len()) {
        return sum.clone();
    }
    let mut canceller =
        Canceller { facts, log_gammas, rest: Expr::from_terms(rest), stable: vec![], statistics };
    let steps = [
        Canceller::cancel_rising_factorial,
        Canceller::cancel_beta_function,
        Canceller::cancel_gamma_kernel,
        Canceller::remove_pole,
    ];
    for step in steps {
        for log_gamma in canceller.log_gammas.clone() {
            if canceller.log_gammas.contains(&log_gamma) {
                step(&mut canceller, &log_gamma);
            }
        }
    }
    if canceller.stable.is_empty() {
        return sum.clone();
    }
    let unmatched =
        canceller.log_gammas.iter().map(|term| &term.coefficient * term.argument.apply_unary(Func::Lgamma));
    Expr::from_terms(unmatched.chain(canceller.stable)) + collect_logarithms(&canceller.rest)
}

fn expand_log_beta(term: &Expr) -> Vec<Expr> {
    match split_factor(term, |factor| factor.as_call(Func::Lbeta).is_some() && factor.has_parameter()) {
        Some((call, coefficient)) => {
            let (a, b) = (&call.args()[0], &call.args()[1]);
            let [a, b, total] =
                [a, b, &(a + b)].map(|argument| &coefficient * argument.apply_unary(Func::Lgamma));
            vec![a, b, -total]
        }
        None => vec![term.clone()],
    }
}

/// The error of Stirling's formula at 1/`reciprocal`.
fn build_stirling_error(reciprocal: &Expr) -> Expr {
    Expr::zero().apply_binary(Func::StirlingError, reciprocal)
}

/// Whether `argument` can be so small in one row that its square underflows. Such an argument is
/// incremented by 1, unless it is infinite at a bound of a parameter, where its reciprocal must stay smooth.
fn can_underflow(argument: &Expr) -> bool {
    let is_tail = |expr: &Expr| {
        expr.varies_by_row() && matches!(expr.head(), Head::Call(Func::Sigmoid | Func::Phi | Func::Exp))
    };
    let is_divisor = |factor: &Expr| {
        let (base, power) = factor.split_power();
        base.as_symbol().is_some() && base.has_parameter() && power.has_minus_sign()
    };
    argument.any_subterm(&is_tail) && !argument.any_subterm(&is_divisor)
}

impl Canceller<'_> {
    fn take_log(&self, expr: &Expr) -> Expr {
        rewrite_logs(&expr.log(), self.facts)
    }

    fn remove_term(&mut self, log_gamma: &LogGamma) {
        self.log_gammas.retain(|other| other != log_gamma);
    }

    /// `argument` as a product, so that a common factor of its terms cancels in its log and its reciprocal.
    fn factorize(&self, argument: &Expr) -> Expr {
        Expr::from_factors(argument.factors().iter().map(|factor| {
            let factorized = factor.is_sum().then(|| combine_fractions(factor, &[], self.facts)).flatten();
            factorized.filter(|product| !product.is_sum()).unwrap_or_else(|| factor.clone())
        }))
    }

    /// The terms of `rest` that share a parameter with `shape`, multiplied out, and the other terms.
    fn split_rest(&self, shape: &Expr) -> (Expr, Expr) {
        let parameters: Vec<Expr> = shape
            .list_subterms()
            .into_iter()
            .filter(|expr| expr.as_symbol().is_some() && expr.has_parameter())
            .collect();
        let (related, unrelated) =
            self.rest.split_terms(|term| parameters.iter().any(|p| term.depends_on(p)));
        (expand_terms(&related), unrelated)
    }

    /// log Γ(x + d) − log Γ(x) = d·log x + a function that is smooth in 1/x, for a d without parameters.
    fn cancel_rising_factorial(&mut self, base: &LogGamma) -> Option<()> {
        let (other, count) = self.log_gammas.iter().find_map(|other| {
            let count = (other.coefficient == -&base.coefficient)
                .then(|| expand_terms(&(&other.argument - &base.argument)))?;
            let is_increment = self.facts.is_nonnegative(&count)
                || !count.terms().iter().all(Expr::has_minus_sign)
                    && base.argument.node_count() < other.argument.node_count();
            (!count.has_parameter() && is_increment).then(|| (other.clone(), count))
        })?;
        let mut x = self.factorize(&base.argument);
        if !self.facts.is_positive(&x) {
            return None;
        }
        let is_nonnegative = self.facts.is_nonnegative(&count);
        let mut logs = vec![];
        if can_underflow(&x) {
            let log_x = self.take_log(&x);
            let log_top = log_x.apply_binary(Func::LogAddExp, &count.log());
            let signed_log_top = other.argument.apply_unary(Func::Abs).log();
            logs.push(log_x);
            logs.push(-match is_nonnegative {
                true => log_top,
                false => build_if_below(&count, &Expr::zero(), &signed_log_top, &log_top),
            });
            x = x + Expr::one();
        }
        logs.push(&count * self.take_log(&x));
        let (reciprocal, one) = (x.recip(), Expr::one());
        let ratio = &count * &reciprocal;
        let mut remainder = &count * (Expr::zero().apply_binary(Func::Log1pRel, &ratio) - &one)
            + (&count - Expr::from_ratio(1, 2)) * ratio.apply_unary(Func::Log1p)
            + build_stirling_error(&(&reciprocal / (&one + &ratio)))
            - build_stirling_error(&reciprocal);
        if !is_nonnegative {
            let direct =
                (&x + &count).apply_unary(Func::Lgamma) - x.apply_unary(Func::Lgamma) - &count * x.log();
            remainder = build_if_below(&count, &Expr::zero(), &direct, &remainder);
        }
        self.stable.push(&other.coefficient * protect(&remainder));
        self.rest = &self.rest + Expr::from_terms(logs).scale_terms(&other.coefficient);
        self.remove_term(&other);
        self.remove_term(base);
        Some(())
    }

    /// a·log x − x − log Γ(a), from a and log x.
    fn build_gamma_kernel(&self, shape: &Expr, log_x: &Expr) -> Expr {
        let (shape, shift_terms) = match can_underflow(shape) {
            true => (shape + Expr::one(), self.take_log(shape) - log_x),
            false => (shape.clone(), Expr::zero()),
        };
        let log_shape = if shift_terms.is_zero() { self.take_log(&shape) } else { shape.log() };
        let log_tau = (Expr::from_integer(2) * Expr::pi()).log();
        shift_terms + (&log_shape - log_tau).scale_terms(&Expr::from_ratio(1, 2))
            - &shape * protect(&(log_x - log_shape).apply_unary(Func::Expm1mx))
            - protect(&build_stirling_error(&shape.recip()))
    }

    fn record_statistic(&mut self, log_x: &Expr) {
        self.statistics.push(log_x.split_terms(|term| term.varies_by_row() && !term.has_parameter()).0);
    }

    /// Replaces a·log x − x − log Γ(a), where −x is a term of the sum.
    fn cancel_gamma_kernel(&mut self, log_gamma: &LogGamma) -> Option<()> {
        let (shape, weight) = (&log_gamma.argument, -&log_gamma.coefficient);
        let growing_part =
            self.facts.is_positive(shape).then(|| expand_terms(shape).split_terms(Expr::has_parameter).0)?;
        let (related, unrelated) = self.split_rest(shape);
        let (x, log_x) = self.rest.terms().iter().find_map(|term| {
            let x = Some(-(term / &weight))
                .filter(|x| !x.has_minus_sign() && !x.factors().iter().any(is_logarithm))?;
            let log_x = self.take_log(&x);
            contains_terms(&related, &(&weight * &growing_part * &log_x)).then_some((x, log_x))
        })?;
        // The term −x is in one of the two parts, and is multiplied out only in `related`.
        let linear = &weight * x;
        let linear = if unrelated.terms().contains(&-&linear) { linear } else { expand_terms(&linear) };
        self.rest = related + unrelated + linear - expand_terms(&(&weight * shape * &log_x));
        self.stable.push(self.build_gamma_kernel(shape, &log_x).scale_terms(&weight));
        self.record_statistic(&log_x);
        self.remove_term(log_gamma);
        Some(())
    }

    /// Replaces log Γ(∑aᵢ) − ∑ log Γ(aᵢ), together with ∑ aᵢ·log uᵢ where the sum has it.
    fn cancel_beta_function(&mut self, total: &LogGamma) -> Option<()> {
        let weight = &total.coefficient;
        // Two equal arguments are one term with twice the coefficient.
        let repeat = |term: &LogGamma| match (&term.coefficient / weight).as_integer() {
            Some(ratio @ (-2 | -1)) => vec![term.clone(); ratio.unsigned_abs() as usize],
            _ => vec![],
        };
        let opposite: Vec<LogGamma> = self.log_gammas.iter().flat_map(repeat).collect();
        let is_complete = |parts: &[LogGamma]| {
            let count =
                |terms: &[LogGamma], part: &LogGamma| terms.iter().filter(|term| *term == part).count();
            parts.iter().all(|part| count(parts, part) == count(&opposite, part))
        };
        let pairs = (0..opposite.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
        let pairs = pairs.map(|(i, j)| vec![opposite[i].clone(), opposite[j].clone()]);
        let get_gap = |parts: &[LogGamma]| {
            Expr::from_terms(parts.iter().map(|part| part.argument.clone())) - &total.argument
        };
        let parts = [opposite.clone()].into_iter().chain(pairs).find(|parts| {
            parts.len() > 1
                && is_complete(parts)
                && parts.iter().all(|part| self.facts.is_positive(&part.argument))
                && (expand_terms(&get_gap(parts)).is_zero()
                    || self.log_gammas.len() == 3 && is_identity(&get_gap(parts), &Expr::zero(), self.facts))
        })?;
        let shapes: Vec<Expr> = parts.iter().map(|part| part.argument.clone()).collect();
        let size = self.factorize(&total.argument);
        let log_size = self.take_log(&size);
        // With any weights uᵢ that add up to 1, the terms are a sum of gamma kernels at xᵢ = uᵢ·∑aᵢ.
        let kernels = match self.extract_log_weights(&shapes, weight) {
            Some(log_weights) => {
                log_weights.iter().for_each(|log_weight| self.record_statistic(log_weight));
                let kernels = shapes.iter().zip(log_weights);
                Expr::from_terms(
                    kernels
                        .map(|(shape, log_weight)| self.build_gamma_kernel(shape, &(&log_size + log_weight))),
                )
            }
            None => Expr::from_terms(shapes.iter().enumerate().map(|(index, shape)| {
                let others = Expr::from_terms([&shapes[..index], &shapes[index + 1..]].concat());
                let log_inverse_weight =
                    (self.take_log(&others) - self.take_log(shape)).apply_unary(Func::Softplus);
                self.build_gamma_kernel(shape, &self.take_log(shape)) + shape * protect(&log_inverse_weight)
            })),
        };
        self.stable.push((kernels - self.build_gamma_kernel(&size, &log_size)).scale_terms(weight));
        parts.iter().chain([total]).for_each(|term| self.remove_term(term));
        Some(())
    }

    /// Removes `weight`·∑ aᵢ·log uᵢ from the sum, for weights uᵢ that add up to 1, and returns each log uᵢ.
    fn extract_log_weights(&mut self, shapes: &[Expr], weight: &Expr) -> Option<Vec<Expr>> {
        let total = Expr::from_terms(shapes.iter().cloned());
        let (related, unrelated) = self.split_rest(&Expr::from_factors(shapes.iter().cloned()));
        let mut used = vec![];
        let find_log = |shape: &Expr| {
            let growing_part = expand_terms(shape).split_terms(Expr::has_parameter).0;
            let mut logs =
                related.terms().iter().flat_map(Expr::factors).filter(|factor| is_logarithm(factor));
            let log = logs.find(|log| {
                !used.contains(log) && contains_terms(&related, &(weight * &growing_part * *log))
            })?;
            used.push(log);
            Some(log.clone())
        };
        let logs: Vec<Expr> = shapes.iter().map(find_log).collect::<Option<_>>()?;
        let log_total = self.take_log(&Expr::from_terms(logs.iter().map(exponentiate_terms)));
        if log_total.has_parameter() && !contains_terms(&related, &-(weight * total * &log_total)) {
            return None;
        }
        let log_weights: Vec<Expr> = logs.iter().map(|log| log - &log_total).collect();
        let extracted =
            Expr::from_terms(shapes.iter().zip(&log_weights).map(|(shape, log)| weight * shape * log));
        self.rest = related + unrelated - expand_terms(&extracted);
        Some(log_weights)
    }

    /// log Γ(a) = log Γ(a + 1) − log a, whose second derivative does not overflow for a tiny a.
    fn remove_pole(&mut self, log_gamma: &LogGamma) -> Option<()> {
        let LogGamma { coefficient, argument } = log_gamma;
        (can_underflow(argument) && self.facts.is_positive(argument)).then_some(())?;
        let shifted = protect(&(argument + Expr::one()).apply_unary(Func::Lgamma));
        self.stable.push((shifted - self.take_log(argument)).scale_terms(coefficient));
        self.remove_term(log_gamma);
        Some(())
    }
}
