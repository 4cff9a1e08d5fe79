//! Proves that two expressions are equal wherever both are defined.
//!
//! Functions are expanded to `exp` and `log`, sums over rows are split into their terms, and the difference
//! is converted to the normal form of rational functions. A result of 0 proves the identity. Any other result
//! is inconclusive.

use num_rational::Rational64;
use num_traits::{One, Signed};

use super::polynomial::{EXPONENT_DENOMINATOR, Polynomial};
use super::rational_function::{AtomTable, Fraction, build_rational_expr, to_small_rational};
use super::{
    Assumptions, Expr, Head, Map, Phase, Reduction, ReductionDomain, apply_rules, compute_derivative,
    distribute_sums, expand_products, minimize_display_cost,
};
use crate::math::Func;

const MAX_EXPR_SIZE: usize = 3_000;
const MAX_CASE_SPLITS: usize = 4;

pub fn is_identity(left: &Expr, right: &Expr, assumptions: &Assumptions) -> bool {
    if left == right {
        return true;
    }
    let assumptions = &assumptions.with_inlined_definitions();
    let difference =
        (left - right).inline_definitions().transform_bottom_up(&mut |expr| match expr.parts() {
            (Head::Diff, [body, variable]) => compute_derivative(body, variable),
            _ => expr,
        });
    if difference.node_count() > MAX_EXPR_SIZE {
        return false;
    }
    let difference = apply_rules(
        &assumptions.simplify_class_sums(&apply_rules(&difference, &[Phase::Logs], assumptions)),
        &[Phase::Definitions],
        assumptions,
    );
    let is_zero = |expr: &Expr| is_zero_in_every_case(expr, assumptions, MAX_CASE_SPLITS);
    is_zero(&difference)
        || extract_row_term(&difference, assumptions).is_some_and(|row| is_zero(&row))
        || is_zero(&minimize_display_cost(&difference, assumptions))
}

/// Returns the contribution of one row to `total`, which must be linear in its sums over rows.
pub fn extract_row_term(total: &Expr, assumptions: &Assumptions) -> Option<Expr> {
    let has_sum = |expr: &Expr| expr.any_subterm(&|subexpr| subexpr.as_row_sum().is_some());
    let distributed = distribute_sums(total, &has_sum, 1);
    let terms = distributed.terms().iter().map(|term| {
        let (sums, rest) = term.split_factors(has_sum);
        if sums.is_one() { Some(term / &assumptions.row_count) } else { Some(rest * sums.as_row_sum()?) }
    });
    terms.collect::<Option<Vec<_>>>().filter(|_| !total.varies_by_row()).map(Expr::from_terms)
}

fn is_zero_in_every_case(expr: &Expr, assumptions: &Assumptions, remaining_splits: usize) -> bool {
    // A second normalisation simplifies what the first exposes, such as a squared square root.
    let mut form = expr.clone();
    for _ in 0..2 {
        match Prover::new(assumptions).normalize_expr(&form) {
            Some(normal) if normal.is_zero() => return true,
            Some(normal) => form = normal,
            None => break,
        }
    }
    if remaining_splits == 0
        || expr.any_subterm(&|subexpr| matches!(subexpr.head(), Head::Reduce(_, ReductionDomain::Rows)))
            && expr.varies_by_row()
    {
        return false;
    }
    let parts = expr.list_subterms();
    let mut candidates = parts.iter().filter(|subexpr| {
        subexpr.free_indices().is_empty() && (expr.varies_by_row() || !subexpr.varies_by_row())
    });
    let enumerated = candidates.clone().find_map(|subexpr| {
        Some((
            subexpr,
            assumptions.get_listed_values(subexpr).filter(|_| subexpr.as_symbol().is_some())?.to_vec(),
        ))
    });
    if let Some((symbol, values)) = enumerated.filter(|(_, values)| values.len() <= 12) {
        return values.iter().all(|value| {
            is_zero_in_every_case(&expr.substitute(symbol, value), assumptions, remaining_splits - 1)
        });
    }
    candidates.find(|subexpr| subexpr.is_condition()).is_some_and(|test| {
        [(test.clone(), test.negate_condition()), (test.negate_condition(), test.clone())].iter().all(
            |(true_test, false_test)| {
                let mut case = expr.substitute(true_test, &Expr::one()).substitute(false_test, &Expr::zero());
                if let Some((subject, values)) =
                    true_test.as_membership().filter(|(_, values)| values.len() == 1)
                {
                    case = case.substitute(&subject, &values[0]);
                }
                is_zero_in_every_case(&case, &assumptions.with_condition(true_test), remaining_splits - 1)
            },
        )
    })
}

struct Prover<'a> {
    assumptions: &'a Assumptions,
    atoms: AtomTable,
    cache: Map<Expr, Option<Fraction>>,
}

impl<'a> Prover<'a> {
    fn new(assumptions: &'a Assumptions) -> Self {
        Prover { assumptions, atoms: AtomTable::default(), cache: Map::default() }
    }

    /// Returns the normal form of `expr`, which is the same for expressions that this prover can show equal.
    fn normalize_expr(&mut self, expr: &Expr) -> Option<Expr> {
        let fraction = self.convert_cached(expr)?;
        Some(self.build_expr(&fraction))
    }

    fn build_expr(&self, fraction: &Fraction) -> Expr {
        self.atoms.build_sum_expr(&fraction.numerator)
            * Expr::from_factors(
                fraction.denominator.iter().map(|factor| self.atoms.build_sum_expr(factor).recip()),
            )
    }

    fn convert_atom(&mut self, expr: &Expr) -> Option<Fraction> {
        self.atoms.build_atom_power(expr, Rational64::one())
    }

    fn convert_cached(&mut self, expr: &Expr) -> Option<Fraction> {
        if !self.cache.contains_key(expr) {
            let fraction = self.convert_expr(expr);
            self.cache.insert(expr.clone(), fraction);
        }
        self.cache[expr].clone()
    }

    fn convert_expr(&mut self, expr: &Expr) -> Option<Fraction> {
        match expr.parts() {
            (Head::Number(_), _) => to_small_rational(expr).map(Fraction::from_constant),
            (Head::Add, terms) => terms.iter().try_fold(Fraction::from_constant(0), |sum, term| {
                sum.checked_add(&self.convert_cached(term)?)
            }),
            (Head::Mul, factors) => factors.iter().try_fold(Fraction::from_constant(1), |product, factor| {
                product.checked_mul(&self.convert_cached(factor)?)
            }),
            (Head::Pow, [base, power]) if let Some(power) = power.as_integer() => {
                let base = self.convert_cached(base)?;
                self.atoms.raise_to_integer(&base, power)
            }
            // A power with a non-integer exponent is defined only for a nonnegative base.
            (Head::Pow, [base, power])
                if self.assumptions.is_nonnegative(base)
                    || power.as_number().is_some()
                    || power.has_parameter() =>
            {
                let (integer_part, rest) = power.split_terms(|term| term.as_integer().is_some());
                let exponent = self.convert_log_magnitude(base)?.checked_mul(&self.convert_cached(&rest)?)?;
                self.convert_exp(&exponent)?.checked_mul(&self.convert_cached(&base.pow(&integer_part))?)
            }
            (Head::Call(Func::Exp), [power]) => {
                let power = self.convert_cached(power)?;
                self.convert_exp(&power)
            }
            (Head::Call(Func::Log), [inner]) => self.convert_log_magnitude(inner),
            (Head::Call(Func::Abs), [inner]) if self.assumptions.is_nonnegative(inner) => {
                self.convert_cached(inner)
            }
            (Head::Call(func @ (Func::Max | Func::Min)), [left, right]) => {
                let distance = (left - right).apply_unary(Func::Abs);
                self.convert_cached(
                    &((left + right + if *func == Func::Max { distance } else { -distance })
                        / Expr::from_integer(2)),
                )
            }
            (Head::Call(Func::Abs), [inner]) if self.assumptions.is_nonnegative(&-inner) => {
                self.convert_cached(&-inner)
            }
            (Head::Call(Func::If), [test, then, otherwise]) if test.is_condition() => {
                self.convert_cached(&(test * (then - otherwise) + otherwise))
            }
            (
                Head::Call(func @ (Func::Phi | Func::Sin | Func::Cos | Func::Atan | Func::Sign | Func::Abs)),
                [inner],
            ) => {
                let inner = self.convert_cached(inner)?;
                let is_negative =
                    inner.numerator.terms().first().is_some_and(|(_, coefficient)| coefficient.is_negative());
                let argument =
                    self.build_expr(&inner.checked_mul(&Fraction::from_constant(if is_negative {
                        -1
                    } else {
                        1
                    }))?);
                let value = self.convert_atom(&argument.apply_unary(*func))?;
                match func {
                    _ if !is_negative || matches!(func, Func::Cos | Func::Abs) => Some(value),
                    Func::Phi => value
                        .checked_mul(&Fraction::from_constant(-1))?
                        .checked_add(&Fraction::from_constant(1)),
                    _ => value.checked_mul(&Fraction::from_constant(-1)),
                }
            }
            (Head::Reduce(Reduction::Sum, over), [body]) => self.convert_sum(body, over),
            (Head::Symbol(_) | Head::Dot | Head::Pi | Head::Index(_), _) => self.convert_atom(expr),
            (_, args) => {
                let args = args.iter().map(|arg| self.normalize_expr(arg)).collect::<Option<_>>()?;
                let rebuilt = expr.with_args(args);
                if rebuilt.head() == expr.head() {
                    self.convert_atom(&rebuilt)
                } else {
                    self.convert_cached(&rebuilt)
                }
            }
        }
    }

    /// Returns log |`expr`|, which equals its log wherever that is defined, as a sum over its factors.
    fn convert_log_magnitude(&mut self, expr: &Expr) -> Option<Fraction> {
        let inner = self.convert_cached(expr)?;
        if inner.is_zero() {
            return self.convert_atom(&Expr::zero().log());
        }
        let (content, numerator_factors) = self.atoms.factorize_polynomial(&inner.numerator)?;
        let (exponents, coefficient) = content.terms().first()?;
        let mut logs: Vec<(Expr, Rational64)> =
            self.atoms.list_atoms(exponents).map(|(atom, power)| (atom.clone(), power)).collect();
        for (number, sign) in [(coefficient.numer().abs(), 1), (*coefficient.denom(), -1)] {
            logs.extend(
                list_prime_factors(number).into_iter().map(|prime| (Expr::from_integer(prime), sign.into())),
            );
        }
        let sums =
            numerator_factors.iter().map(|sum| (sum, 1)).chain(inner.denominator.iter().map(|sum| (sum, -1)));
        logs.extend(sums.map(|(sum, power)| (self.atoms.build_sum_expr(sum), power.into())));
        logs.into_iter().try_fold(Fraction::from_constant(0), |total, (factor, power)| {
            let log = match factor.parts() {
                (Head::Call(Func::Exp), [inner]) => self.convert_cached(inner)?,
                (Head::Call(Func::Abs), [inner]) => self.convert_log_magnitude(inner)?,
                _ => self.convert_atom(&Expr::new_unnormalized(
                    Head::Call(Func::Log),
                    vec![Expr::new_unnormalized(Head::Call(Func::Abs), vec![factor])],
                ))?,
            };
            total.checked_add(&log.checked_mul(&Fraction::from_constant(power))?)
        })
    }

    /// The exp of a sum is a product, with an atom for each term.
    fn convert_exp(&mut self, power: &Fraction) -> Option<Fraction> {
        power.numerator.terms().iter().try_fold(
            Fraction::from_constant(1),
            |product, (exponents, coefficient)| {
                let unit = self.build_expr(&Fraction {
                    numerator: Polynomial::from_monomial(*exponents, Rational64::one()),
                    denominator: power.denominator.clone(),
                });
                let log_argument = unit
                    .as_call(Func::Log)
                    .and_then(|inner| inner[0].as_call(Func::Abs))
                    .map(|inner| &inner[0]);
                let factor = match log_argument {
                    _ if (*coefficient * i64::from(EXPONENT_DENOMINATOR)).denom() != &1 => {
                        self.convert_atom(&(build_rational_expr(*coefficient) * &unit).exp())?
                    }
                    Some(base) => self.convert_magnitude_power(base, *coefficient)?,
                    None => self.atoms.build_atom_power(
                        &Expr::new_unnormalized(Head::Call(Func::Exp), vec![unit]),
                        *coefficient,
                    )?,
                };
                product.checked_mul(&factor)
            },
        )
    }

    /// Returns |`base`| raised to `power`, with the integer part of the power expanded.
    fn convert_magnitude_power(&mut self, base: &Expr, power: Rational64) -> Option<Fraction> {
        let magnitude = match base {
            _ if self.assumptions.is_nonnegative(base) => base.clone(),
            _ if self.assumptions.is_nonnegative(&-base) => -base,
            _ => base.apply_unary(Func::Abs),
        };
        let is_even = power.to_integer() % 2 == 0 && power.is_integer();
        let integer_power = self.convert_cached(if is_even { base } else { &magnitude })?;
        let integer_power = self.atoms.raise_to_integer(&integer_power, power.floor().to_integer())?;
        if power.is_integer() {
            Some(integer_power)
        } else {
            integer_power.checked_mul(&self.atoms.build_atom_power(&magnitude, power - power.floor())?)
        }
    }

    /// Applies linearity: the sum splits into its terms, and constant factors move out of each.
    fn convert_sum(&mut self, body: &Expr, over: &ReductionDomain) -> Option<Fraction> {
        let varies = |expr: &Expr| match over {
            ReductionDomain::Rows => expr.varies_by_row(),
            ReductionDomain::Entries { index, .. } => expr.has_index(index),
        };
        let normal = self.normalize_expr(body)?;
        expand_products(&normal).terms().iter().try_fold(Fraction::from_constant(0), |total, term| {
            let (varying, fixed) = term.split_factors(varies);
            let sum = match over {
                ReductionDomain::Rows if varying.is_one() => self.assumptions.row_count.clone(),
                ReductionDomain::Rows => varying.sum_over_rows(),
                ReductionDomain::Entries { index, axis } => {
                    // Bound indices are renamed by nesting depth, so that alpha-equivalent sums are equal.
                    let depth = varying
                        .list_subterms()
                        .iter()
                        .filter(|expr| matches!(expr.head(), Head::Reduce(..)))
                        .count();
                    let canonical_index: super::Name = format!("#{depth}").into();
                    let renamed = varying.with_index(index, &Expr::new_index(canonical_index.clone()));
                    renamed.to_reduction(
                        Reduction::Sum,
                        ReductionDomain::Entries { index: canonical_index, axis: axis.clone() },
                    )
                }
            };
            total.checked_add(&self.convert_cached(&fixed)?.checked_mul(&self.convert_atom(&sum)?)?)
        })
    }
}

/// Returns the prime factors up to 13, followed by the remaining cofactor.
fn list_prime_factors(mut number: i64) -> Vec<i64> {
    let mut factors = Vec::new();
    for prime in [2, 3, 5, 7, 11, 13] {
        while number % prime == 0 {
            factors.push(prime);
            number /= prime;
        }
    }
    factors.extend((number > 1).then_some(number));
    factors
}
