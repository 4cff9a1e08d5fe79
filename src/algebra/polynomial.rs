//! Laurent polynomials in a few atoms, with simple fractional exponents. An operation returns `None` if a
//! coefficient overflows or a size limit is exceeded.

use num_integer::Integer;
use num_rational::Rational64;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, One, Signed, Zero};

pub const MAX_ATOM_COUNT: usize = 32;
/// Exponents are stored as multiples of the reciprocal of this.
pub const EXPONENT_DENOMINATOR: i16 = 12;
const MAX_PRODUCT_COUNT: usize = 4_000;
const MAX_EXPONENT: i16 = 200 * EXPONENT_DENOMINATOR;

pub type Exponents = [i16; MAX_ATOM_COUNT];
pub const ZERO_EXPONENTS: Exponents = [0; MAX_ATOM_COUNT];

/// Terms with distinct exponents and nonzero coefficients, in descending lexicographic order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Polynomial(Vec<(Exponents, Rational64)>);

fn combine_exponents(a: &Exponents, b: &Exponents, operation: impl Fn(i16, i16) -> i16) -> Exponents {
    std::array::from_fn(|atom| operation(a[atom], b[atom]))
}

impl Polynomial {
    pub fn from_monomial(exponents: Exponents, coefficient: Rational64) -> Polynomial {
        Polynomial(if coefficient.is_zero() { vec![] } else { vec![(exponents, coefficient)] })
    }

    pub fn from_constant(value: impl Into<Rational64>) -> Polynomial {
        Polynomial::from_monomial(ZERO_EXPONENTS, value.into())
    }

    pub fn terms(&self) -> &[(Exponents, Rational64)] {
        &self.0
    }

    fn collect_terms(mut terms: Vec<(Exponents, Rational64)>) -> Option<Polynomial> {
        terms.sort_by_key(|term| std::cmp::Reverse(term.0));
        let mut merged: Vec<(Exponents, Rational64)> = Vec::with_capacity(terms.len());
        for (exponents, coefficient) in terms {
            match merged.last_mut() {
                Some((last, total)) if *last == exponents => *total = total.checked_add(&coefficient)?,
                _ => merged.push((exponents, coefficient)),
            }
        }
        merged.retain(|(_, coefficient)| !coefficient.is_zero());
        let in_range = |(exponents, coefficient): &(Exponents, Rational64)| {
            exponents.iter().all(|power| power.abs() <= MAX_EXPONENT) && *coefficient.numer() != i64::MIN
        };
        merged.iter().all(in_range).then_some(Polynomial(merged))
    }

    pub fn checked_add(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::collect_terms([&self.0[..], &other.0].concat())
    }

    pub fn checked_mul(&self, other: &Polynomial) -> Option<Polynomial> {
        if self.0.len() * other.0.len() > MAX_PRODUCT_COUNT {
            return None;
        }
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let products =
            pairs.map(|(a, b)| Some((combine_exponents(&a.0, &b.0, |a, b| a + b), a.1.checked_mul(&b.1)?)));
        Polynomial::collect_terms(products.collect::<Option<_>>()?)
    }

    /// The reciprocal of a single term.
    pub fn invert_monomial(&self) -> Option<Polynomial> {
        match self.terms() {
            [(exponents, coefficient)] => {
                Some(Polynomial::from_monomial(exponents.map(|power| -power), coefficient.recip()))
            }
            _ => None,
        }
    }

    /// Returns the monomial content and the primitive part, whose coefficients are coprime integers with the
    /// first positive.
    pub fn split_content(&self) -> Option<(Polynomial, Polynomial)> {
        let (mut min_exponents, first) = *self.0.first()?;
        let (mut numerator_gcd, mut denominator_lcm) = (0i64, 1i64);
        for (exponents, coefficient) in &self.0 {
            min_exponents = combine_exponents(&min_exponents, exponents, i16::min);
            numerator_gcd = numerator_gcd.gcd(coefficient.numer());
            denominator_lcm = (denominator_lcm / denominator_lcm.gcd(coefficient.denom()))
                .checked_mul(*coefficient.denom())?;
        }
        let content = Polynomial::from_monomial(
            min_exponents,
            Rational64::new(numerator_gcd, denominator_lcm) * first.signum(),
        );
        let primitive = self.checked_mul(&content.invert_monomial()?)?;
        Some((content, primitive))
    }

    /// The quotient by a primitive polynomial, if there is no remainder.
    pub fn divide_exactly(&self, divisor: &Polynomial) -> Option<Polynomial> {
        if self.0.len() < 2 {
            return None;
        }
        let min_exponents = self.0.iter().fold(self.0[0].0, |min_exponents, (exponents, _)| {
            combine_exponents(&min_exponents, exponents, i16::min)
        });
        let (leading_exponents, leading_coefficient) = divisor.0.first()?;
        let (mut remainder, mut quotient) = (self.clone(), Vec::new());
        while let Some((exponents, coefficient)) = remainder.0.first() {
            let step = (
                combine_exponents(exponents, leading_exponents, |a, b| a - b),
                coefficient.checked_div(leading_coefficient)?,
            );
            if step.0.iter().zip(&min_exponents).any(|(power, min_exponents)| power < min_exponents)
                || quotient.len() > 4 * self.0.len()
            {
                return None;
            }
            let negated = step.1.checked_mul(&-Rational64::one())?;
            remainder =
                remainder.checked_add(&divisor.checked_mul(&Polynomial::from_monomial(step.0, negated))?)?;
            quotient.push(step);
        }
        Some(Polynomial(quotient))
    }
}
