//! The normal form of rational functions: one polynomial over a product of others. Any expression that is not
//! a sum, a product or an integer power is an atom.

use num_rational::Rational64;
use num_traits::{One, ToPrimitive};

use super::polynomial::{EXPONENT_DENOMINATOR, Exponents, MAX_ATOM_COUNT, Polynomial, ZERO_EXPONENTS};
use super::{Assumptions, CostFunction, Expr, Head, Set, collect_common_factors};
use crate::math::Func;

const MAX_INTEGER_EXPONENT: u64 = 12;

#[derive(Clone)]
pub(super) struct Fraction {
    pub numerator: Polynomial,
    /// Primitive polynomials, each repeated by its multiplicity.
    pub denominator: Vec<Polynomial>,
}

impl From<Polynomial> for Fraction {
    fn from(numerator: Polynomial) -> Fraction {
        Fraction { numerator, denominator: vec![] }
    }
}

fn multiply_all(start: &Polynomial, factors: &[Polynomial]) -> Option<Polynomial> {
    factors.iter().try_fold(start.clone(), |product, factor| product.checked_mul(factor))
}

/// Returns the multiset difference of `factors` and `removed`.
fn remove_factors(factors: &[Polynomial], removed: &[Polynomial]) -> Vec<Polynomial> {
    let mut remaining = factors.to_vec();
    for factor in removed {
        if let Some(index) = remaining.iter().position(|other| other == factor) {
            remaining.remove(index);
        }
    }
    remaining
}

impl Fraction {
    pub fn from_constant(value: impl Into<Rational64>) -> Fraction {
        Polynomial::from_constant(value).into()
    }

    pub fn is_zero(&self) -> bool {
        self.numerator.terms().is_empty()
    }

    fn new_reduced(mut numerator: Polynomial, mut denominator: Vec<Polynomial>) -> Fraction {
        denominator.retain(|factor| {
            !numerator.terms().is_empty()
                && numerator.divide_exactly(factor).map(|rest| numerator = rest).is_none()
        });
        Fraction { numerator, denominator }
    }

    pub fn checked_add(&self, other: &Fraction) -> Option<Fraction> {
        let (left_multipliers, right_multipliers) = (
            remove_factors(&other.denominator, &self.denominator),
            remove_factors(&self.denominator, &other.denominator),
        );
        let numerator = multiply_all(&self.numerator, &left_multipliers)?
            .checked_add(&multiply_all(&other.numerator, &right_multipliers)?)?;
        Some(Fraction::new_reduced(numerator, [&self.denominator[..], &left_multipliers].concat()))
    }

    pub fn checked_mul(&self, other: &Fraction) -> Option<Fraction> {
        Some(Fraction::new_reduced(
            self.numerator.checked_mul(&other.numerator)?,
            [&self.denominator[..], &other.denominator].concat(),
        ))
    }
}

/// The atoms that the exponents of a polynomial refer to, and the factors found so far.
#[derive(Default)]
pub(super) struct AtomTable {
    pub atoms: Set<Expr>,
    /// Primitive polynomials that may be factors of others.
    factors: Vec<Polynomial>,
}

impl AtomTable {
    pub fn build_atom_power(&mut self, atom: &Expr, power: Rational64) -> Option<Fraction> {
        let twelfths = Rational64::from(i64::from(EXPONENT_DENOMINATOR))
            * Some(power).filter(|p| p.numer().abs() < 1000)?;
        let (index, _) = self.atoms.insert_full(atom.clone());
        let mut exponents = ZERO_EXPONENTS;
        *exponents.get_mut(index)? = twelfths.is_integer().then(|| twelfths.to_i16())??;
        Some(Polynomial::from_monomial(exponents, Rational64::one()).into())
    }

    /// Returns a monomial and primitive polynomials whose product is `numerator`.
    pub fn factorize_polynomial(&mut self, numerator: &Polynomial) -> Option<(Polynomial, Vec<Polynomial>)> {
        let (content, mut rest) = numerator.split_content()?;
        let mut factors = Vec::new();
        for factor in &self.factors {
            while let Some(quotient) = rest.divide_exactly(factor) {
                factors.push(factor.clone());
                rest = quotient;
            }
        }
        if rest.terms().len() > 1 {
            self.factors.push(rest.clone());
            factors.push(rest);
        }
        Some((content, factors))
    }

    pub fn raise_to_integer(&mut self, base: &Fraction, power: i64) -> Option<Fraction> {
        if power.unsigned_abs() > MAX_INTEGER_EXPONENT {
            return None;
        }
        if power < 0 {
            let (content, denominator) = self.factorize_polynomial(&base.numerator)?;
            let inverse = Fraction {
                numerator: multiply_all(&content.invert_monomial()?, &base.denominator)?,
                denominator,
            };
            return self.raise_to_integer(&inverse, -power);
        }
        (0..power).try_fold(Fraction::from_constant(1), |product, _| product.checked_mul(base))
    }

    /// Lists each atom that has a nonzero exponent in `exponents`, with that exponent.
    pub fn list_atoms<'a>(
        &'a self,
        exponents: &'a Exponents,
    ) -> impl Iterator<Item = (&'a Expr, Rational64)> {
        let exponents =
            exponents.iter().map(|power| Rational64::new((*power).into(), EXPONENT_DENOMINATOR.into()));
        self.atoms.iter().take(MAX_ATOM_COUNT).zip(exponents).filter(|(_, power)| *power.numer() != 0)
    }

    pub fn build_term_expr(&self, (exponents, coefficient): &(Exponents, Rational64)) -> Expr {
        let factors = self.list_atoms(exponents).map(|(atom, power)| match atom.as_call(Func::Exp) {
            Some([inner]) => inner.scale_terms(&build_rational_expr(power)).exp(),
            _ => atom.pow(&build_rational_expr(power)),
        });
        Expr::from_factors(factors.chain([build_rational_expr(*coefficient)]))
    }

    pub fn build_sum_expr(&self, polynomial: &Polynomial) -> Expr {
        Expr::from_terms(polynomial.terms().iter().map(|term| self.build_term_expr(term)))
    }
}

pub(super) fn build_rational_expr(value: Rational64) -> Expr {
    if value.is_integer() {
        Expr::from_integer(*value.numer())
    } else {
        Expr::from_ratio(*value.numer(), *value.denom())
    }
}

pub(super) fn to_small_rational(expr: &Expr) -> Option<Rational64> {
    let value = expr.as_number()?;
    Some(Rational64::new_raw(value.numer().to_i64().filter(|n| *n != i64::MIN)?, value.denom().to_i64()?))
}

/// Returns `expr` over a common denominator, cancelled and factored. The `opaque_sums` are not expanded.
pub fn combine_fractions(expr: &Expr, opaque_sums: &[Expr], assumptions: &Assumptions) -> Option<Expr> {
    let mut converter = FractionConverter { atoms: AtomTable::default(), opaque_sums, sums: Set::default() };
    let fraction = converter.convert_expr(expr)?;
    if fraction.is_zero() {
        return Some(Expr::zero());
    }
    let (content, numerator_factors) = converter.atoms.factorize_polynomial(&fraction.numerator)?;
    let mut factors = vec![converter.atoms.build_sum_expr(&content)];
    for (factor, power) in numerator_factors
        .iter()
        .map(|factor| (factor, 1))
        .chain(fraction.denominator.iter().map(|factor| (factor, -1)))
    {
        let sum = converter.atoms.build_sum_expr(factor);
        let opposite = -&sum;
        let count_minus_signs = |sum: &Expr| sum.terms().iter().filter(|term| term.has_minus_sign()).count();
        let should_negate = !converter.sums.contains(&sum)
            && (converter.sums.contains(&opposite)
                || assumptions.is_positive(&opposite)
                || count_minus_signs(&opposite) < count_minus_signs(&sum));
        factors.extend(should_negate.then(|| Expr::from_integer(-1)));
        factors.push(
            collect_common_factors(if should_negate { &opposite } else { &sum }, CostFunction::Display, 0)
                .powi(power),
        );
    }
    Some(Expr::from_factors(factors))
}

struct FractionConverter<'a> {
    atoms: AtomTable,
    opaque_sums: &'a [Expr],
    /// The sums in the input, whose signs the output preserves.
    sums: Set<Expr>,
}

impl FractionConverter<'_> {
    fn convert_expr(&mut self, expr: &Expr) -> Option<Fraction> {
        let one = Rational64::one();
        match expr.parts() {
            (Head::Number(_), _) => to_small_rational(expr).map(Fraction::from_constant),
            (Head::Add, _) if self.opaque_sums.contains(expr) => self.atoms.build_atom_power(expr, one),
            (Head::Add, _) if !self.opaque_sums.is_empty() && self.opaque_sums.contains(&-expr) => {
                self.atoms.build_atom_power(&-expr, one)?.checked_mul(&Fraction::from_constant(-1))
            }
            (Head::Add, terms) => {
                let sum = terms.iter().try_fold(Fraction::from_constant(0), |sum, term| {
                    sum.checked_add(&self.convert_expr(term)?)
                })?;
                if self.sums.insert(expr.clone()) && !sum.is_zero() {
                    self.atoms.factorize_polynomial(&sum.numerator)?;
                }
                Some(sum)
            }
            (Head::Mul, factors) => factors.iter().try_fold(Fraction::from_constant(1), |product, factor| {
                product.checked_mul(&self.convert_expr(factor)?)
            }),
            (Head::Pow, [base, power]) => self.convert_power(base, power),
            (Head::Call(Func::Exp), [power]) if power.terms().iter().all(Expr::has_minus_sign) => {
                self.atoms.build_atom_power(&(-power).exp(), -one)
            }
            _ => self.atoms.build_atom_power(expr, one),
        }
    }

    /// Splits off the integer part of the exponent: u^(k − 1) is u^k / u.
    fn convert_power(&mut self, base: &Expr, power: &Expr) -> Option<Fraction> {
        let (number, symbolic) = power.split_terms(|term| term.as_number().is_some());
        let number = to_small_rational(&number)?;
        if symbolic.is_zero() && base.args().is_empty() && base.as_number().is_none() {
            return self.atoms.build_atom_power(base, number);
        }
        let integer_part = if symbolic.is_zero() || number.is_integer() { number.floor() } else { 0.into() };
        let rest = power - build_rational_expr(integer_part);
        let mut result = match (rest.is_zero(), rest.has_minus_sign()) {
            (true, _) => Fraction::from_constant(1),
            (_, true) => self.atoms.build_atom_power(&base.pow(&-rest), -Rational64::one())?,
            (_, false) => self.atoms.build_atom_power(&base.pow(&rest), Rational64::one())?,
        };
        if *integer_part.numer() != 0 {
            let base = self.convert_expr(base)?;
            result = result.checked_mul(&self.atoms.raise_to_integer(&base, *integer_part.numer())?)?;
        }
        Some(result)
    }
}
