//! Formats expressions in the syntax of the model language, so that the output can be parsed again.

use std::fmt;

use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};

use super::{Expr, Head, Rational, Reduction, ReductionDomain, Role};
use crate::math::Func;
use crate::syntax::is_plain_name;

/// A product as a sign, numerator factors and denominator factors.
pub struct Quotient {
    pub is_negative: bool,
    pub numerator: Vec<Expr>,
    pub denominator: Vec<Expr>,
}

impl Expr {
    /// Each number in the result is positive, and is an integer or has a short decimal form.
    pub fn as_quotient(&self) -> Quotient {
        let mut quotient =
            Quotient { is_negative: self.has_minus_sign(), numerator: vec![], denominator: vec![] };
        for factor in self.factors() {
            match factor.parts() {
                (Head::Number(value), _) if format_decimal(value).is_some() => {
                    quotient.numerator.push(Expr::from_number(value.abs()))
                }
                (Head::Number(value), _) => {
                    let to_factor = |n: BigInt| (!n.is_one()).then(|| Expr::from_number(n.into()));
                    quotient.numerator.extend(to_factor(value.numer().abs()));
                    quotient.denominator.extend(to_factor(value.denom().clone()));
                }
                (Head::Pow, [base, power]) if power.as_number().is_some_and(Signed::is_negative) => {
                    quotient.denominator.push(base.pow(&-power));
                }
                _ => quotient.numerator.push(factor.clone()),
            }
        }
        quotient
    }
}

/// Formats the magnitude of `value` as a decimal, if it terminates and the denominator is at least 10: 0.37,
/// but 1/2.
pub fn format_decimal(value: &Rational) -> Option<String> {
    let ten = BigInt::from(10);
    if *value.denom() < ten {
        return None;
    }
    let decimal_count = (1..=30).find(|decimal_count| (ten.pow(*decimal_count) % value.denom()).is_zero())?;
    let digits = (value.numer().abs() * ten.pow(decimal_count) / value.denom()).to_string();
    let padded = format!("{digits:0>width$}", width = decimal_count as usize + 1);
    let (integer_part, fraction) = padded.split_at(padded.len() - decimal_count as usize);
    Some(format!("{integer_part}.{fraction}"))
}

/// The precedence of a formatted expression, from lowest to highest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
    Conditional,
    Logic,
    Comparison,
    Sum,
    Product,
    Power,
    Atom,
}

fn format_operand(expr: &Expr, min_precedence: Precedence) -> String {
    let (text, precedence) = format_expr(expr);
    if precedence < min_precedence { format!("({text})") } else { text }
}

fn format_list(items: &[Expr]) -> String {
    items.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ")
}

fn format_entry(name: &str, indices: &[Expr]) -> String {
    let name = if is_plain_name(name) { name.to_string() } else { format!("`{name}`") };
    if indices.is_empty() { name } else { format!("{name}[{}]", format_list(indices)) }
}

fn format_expr(expr: &Expr) -> (String, Precedence) {
    let as_atom = |text: String| (text, Precedence::Atom);
    match expr.parts() {
        (Head::Number(value), _) if value.is_integer() && !value.is_negative() => as_atom(value.to_string()),
        (Head::Number(value), _)
            if let Some(digits) = format_decimal(value).filter(|_| value.is_positive()) =>
        {
            as_atom(digits)
        }
        (Head::Pi, _) => as_atom("pi".into()),
        (Head::Symbol(symbol), _) if symbol.role == Role::LevelIndex => {
            as_atom(format!("level_index({})", Expr::new_scalar(symbol.name.clone(), Role::Column)))
        }
        (Head::Symbol(symbol), _) if symbol.role == Role::Text => as_atom(format!("\"{}\"", symbol.name)),
        (Head::Symbol(symbol), indices) => as_atom(format_entry(&symbol.name, indices)),
        (Head::Index(name), _) => as_atom(name.to_string()),
        (Head::Definition(name), args) => as_atom(format_entry(name, &args[1..])),
        (Head::Add, terms) => {
            let mut text = format_operand(&terms[0], Precedence::Sum);
            for term in &terms[1..] {
                let term = format_operand(term, Precedence::Sum);
                text += &term.strip_prefix('-').map_or(format!(" + {term}"), |rest| format!(" - {rest}"));
            }
            (text, Precedence::Sum)
        }
        (Head::Pow, [base, power]) if *power == Expr::from_ratio(1, 2) => as_atom(format!("sqrt({base})")),
        (Head::Pow, [base, power]) if !power.as_number().is_some_and(Signed::is_negative) => (
            format!("{}^{}", format_operand(base, Precedence::Atom), format_operand(power, Precedence::Atom)),
            Precedence::Power,
        ),
        (Head::Number(_) | Head::Mul | Head::Pow, _) => format_quotient(&expr.as_quotient()),
        (Head::Call(func), args) => format_call(*func, args),
        (Head::Partial(func, orders), args) => {
            let orders: String = orders[..args.len()].iter().map(u8::to_string).collect();
            as_atom(format!("{}_d{orders}({})", func.get_name(), format_list(args)))
        }
        (Head::Dot, args) => as_atom(format!("dot({})", format_list(args))),
        (Head::Diff, args) => as_atom(format!("diff({})", format_list(args))),
        (Head::Reduce(reduction, over), body) => {
            let name = match reduction {
                Reduction::Sum => "sum",
                Reduction::Product => "prod",
                Reduction::Max => "max",
                Reduction::Min => "min",
                Reduction::Median => "median",
            };
            as_atom(match over {
                ReductionDomain::Rows => format!("{name}({})", format_list(body)),
                ReductionDomain::Entries { index, .. } => format!("{name}({}, {index})", format_list(body)),
            })
        }
    }
}

fn format_quotient(
    Quotient { is_negative: negative, numerator: above, denominator: below }: &Quotient,
) -> (String, Precedence) {
    let product = |factors: &[Expr]| {
        factors.iter().map(|factor| format_operand(factor, Precedence::Power)).collect::<Vec<_>>().join(" * ")
    };
    let numerator = if above.is_empty() { "1".into() } else { product(above) };
    let text = match below.len() {
        0 => numerator,
        1 => format!("{numerator} / {}", product(below)),
        _ => format!("{numerator} / ({})", product(below)),
    };
    if *negative { (format!("-{text}"), Precedence::Sum) } else { (text, Precedence::Product) }
}

fn format_call(func: Func, args: &[Expr]) -> (String, Precedence) {
    let format_infix = |a, sign: &str, b, operand_precedence| {
        format!("{} {sign} {}", format_operand(a, operand_precedence), format_operand(b, operand_precedence))
    };
    match (func, args) {
        (Func::If, [test, then, otherwise]) => {
            let (test, then) =
                (format_operand(test, Precedence::Logic), format_operand(then, Precedence::Logic));
            (format!("if {test} then {then} else {otherwise}"), Precedence::Conditional)
        }
        (Func::Not, [a]) => (format!("not {}", format_operand(a, Precedence::Atom)), Precedence::Logic),
        (Func::And | Func::Or, [a, b]) => {
            (format_infix(a, func.get_name(), b, Precedence::Comparison), Precedence::Logic)
        }
        (Func::Less | Func::LessEqual, [a, b]) if a.as_number().is_some() => {
            (format_infix(b, &func.get_name().replace('<', ">"), a, Precedence::Sum), Precedence::Comparison)
        }
        (_, [a, b]) if func.is_test() => {
            (format_infix(a, func.get_name(), b, Precedence::Sum), Precedence::Comparison)
        }
        (Func::NormalPdf, [z]) => (format!("pdf(Normal(0, 1), {z})"), Precedence::Atom),
        _ => (format!("{}({})", func.get_name(), format_list(args)), Precedence::Atom),
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format_expr(self).0)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
