//! The assumptions on a model's symbols, and the conditions that can be proved from them.
//!
//! A range holds wherever its expression is defined. A condition that cannot be proved counts as false.

use std::f64::consts::{FRAC_PI_2, PI};

use num_traits::ToPrimitive;

use super::interval::{Endpoint, Interval};
use super::{Expr, Head, Map, Name, Reduction, ReductionDomain, Role, Set, distribute_sums};
use crate::math::Func;

#[derive(Clone)]
pub struct Assumptions {
    /// Ranges of symbols (without their indices) and of larger formulas.
    ranges: Map<Expr, Interval>,
    /// The symbols that take one of a few listed values.
    values: Map<Expr, Vec<Expr>>,
    integer_symbols: Set<Expr>,
    /// Vectors of indicators, whose entries sum to 1.
    classes: Set<Name>,
    /// `n`.
    pub row_count: Expr,
}

/// Removes the subscripts of a symbol, since an assumption applies to all its entries.
fn remove_subscripts(expr: &Expr) -> Expr {
    match expr.parts() {
        (head @ Head::Symbol(_), [_, ..]) => Expr::from_parts(head.clone(), vec![]),
        _ => expr.clone(),
    }
}

impl Expr {
    /// Returns the logical negation of this condition.
    pub fn negate_condition(&self) -> Expr {
        match self.parts() {
            (Head::Call(Func::Less), [a, b]) => b.apply_binary(Func::LessEqual, a),
            (Head::Call(Func::LessEqual), [a, b]) => b.apply_binary(Func::Less, a),
            (Head::Call(Func::Equal), [a, b]) => a.apply_binary(Func::NotEqual, b),
            (Head::Call(Func::NotEqual), [a, b]) => a.apply_binary(Func::Equal, b),
            (Head::Call(Func::And), [a, b]) => {
                a.negate_condition().apply_binary(Func::Or, &b.negate_condition())
            }
            (Head::Call(Func::Or), [a, b]) => {
                a.negate_condition().apply_binary(Func::And, &b.negate_condition())
            }
            (Head::Call(Func::Not), [a]) if a.is_condition() => a.clone(),
            _ => self.apply_unary(Func::Not),
        }
    }

    /// For `y == 0 or y == 1`, the subject and the numbers.
    pub fn as_membership(&self) -> Option<(Expr, Vec<Expr>)> {
        match self.parts() {
            (Head::Call(Func::Equal), [a, b] | [b, a]) if b.as_number().is_some() => {
                Some((a.clone(), vec![b.clone()]))
            }
            (Head::Call(Func::Or), [a, b]) => {
                let (a, b) = (a.as_membership()?, b.as_membership()?);
                (a.0 == b.0).then(|| (a.0, [a.1, b.1].concat()))
            }
            _ => None,
        }
    }
}

impl Default for Assumptions {
    fn default() -> Assumptions {
        Assumptions::new("n")
    }
}

impl Assumptions {
    /// Creates an empty set of assumptions, with `rows` as the name of the row count.
    pub fn new(rows: &str) -> Assumptions {
        Assumptions {
            ranges: Map::default(),
            values: Map::default(),
            integer_symbols: Set::default(),
            classes: Set::default(),
            row_count: Expr::new_scalar(rows, Role::RowCount),
        }
    }

    pub fn assume_within(&mut self, expr: &Expr, range: Interval) {
        let stored = self.ranges.entry(remove_subscripts(expr)).or_insert(Interval::ALL);
        *stored = stored.intersection(range);
        if expr.is_definition() {
            self.assume_within(&expr.args()[0], range);
        }
    }

    /// Records `low < high`, or `low <= high` where it is not `open`.
    pub fn assume_less(&mut self, low: &Expr, high: &Expr, open: bool) {
        let build_lower_bounded = |endpoint: Endpoint| Interval {
            lower: Endpoint::new(endpoint.value, endpoint.is_open || open),
            ..Interval::ALL
        };
        let (min_high, negated_max_low) =
            (self.compute_range(low).lower, self.compute_range(high).negated().lower);
        if high.as_number().is_none() {
            self.assume_within(high, build_lower_bounded(min_high));
        }
        if low.as_number().is_none() {
            self.assume_within(low, build_lower_bounded(negated_max_low).negated());
        }
        self.assume_within(&(high - low), build_lower_bounded(Endpoint::new(0.0, false)));
    }

    /// Records the ranges, integrality and value sets that `test` implies.
    pub fn assume_condition(&mut self, test: &Expr) {
        match test.parts() {
            (Head::Call(Func::Less), [a, b]) => self.assume_less(a, b, true),
            (Head::Call(Func::LessEqual), [a, b]) => self.assume_less(a, b, false),
            (Head::Call(Func::And), operands) => operands.iter().for_each(|test| self.assume_condition(test)),
            (Head::Call(Func::Equal), [a, b]) if *b == a.apply_unary(Func::Floor) => self.assume_integer(a),
            (Head::Call(Func::NotEqual), [a, b]) if self.is_nonnegative(&(a - b)) => {
                self.assume_less(b, a, true)
            }
            _ => {
                if let Some((subject, values)) = test.as_membership() {
                    self.assume_one_of(&subject, values);
                }
            }
        }
    }

    /// Returns these assumptions extended by `test`.
    pub fn with_condition(&self, test: &Expr) -> Assumptions {
        let mut assumptions = self.clone();
        assumptions.assume_condition(test);
        assumptions
    }

    /// Returns these assumptions extended to each expression with its definitions inlined.
    pub fn with_inlined_definitions(&self) -> Assumptions {
        let mut assumptions = self.clone();
        self.ranges
            .iter()
            .for_each(|(expr, range)| assumptions.assume_within(&expr.inline_definitions(), *range));
        assumptions
    }

    /// Simplifies each sum over classes in `expr`, using the fact that the class indicators add up to 1.
    pub fn simplify_class_sums(&self, expr: &Expr) -> Expr {
        expr.transform_bottom_up(&mut |subexpr| {
            let (Head::Reduce(Reduction::Sum, over @ ReductionDomain::Entries { index, .. }), [body]) =
                subexpr.parts()
            else {
                return subexpr;
            };
            let is_indicator =
                |expr: &Expr| expr.as_symbol().is_some_and(|symbol| self.is_class(&symbol.name));
            let (mut summed_terms, mut remaining_terms) = (Vec::new(), Vec::new());
            for term in distribute_sums(body, &|sum| sum.has_index(index), 1).terms() {
                match term.split_factors(|factor| factor.has_index(index)) {
                    (varying, fixed) if is_indicator(&varying) => summed_terms.push(fixed),
                    _ => remaining_terms.push(term.clone()),
                }
            }
            if summed_terms.is_empty() {
                subexpr
            } else {
                Expr::from_terms(remaining_terms).to_reduction(Reduction::Sum, over.clone())
                    + Expr::from_terms(summed_terms)
            }
        })
    }

    /// Records that `symbol` is one of the numbers in `values`.
    pub fn assume_one_of(&mut self, symbol: &Expr, values: Vec<Expr>) {
        if let Some(range) = values.iter().map(|value| self.compute_range(value)).reduce(Interval::union) {
            self.assume_within(symbol, range);
        }
        if values.iter().all(|value| value.as_integer().is_some()) {
            self.assume_integer(symbol);
        }
        let stored = self.values.entry(remove_subscripts(symbol)).or_insert_with(|| values.clone());
        stored.retain(|value| values.contains(value));
    }

    pub fn assume_integer(&mut self, symbol: &Expr) {
        self.integer_symbols.insert(remove_subscripts(symbol));
    }

    pub fn assume_class(&mut self, symbol: &Expr) {
        self.assume_one_of(symbol, vec![Expr::zero(), Expr::one()]);
        self.classes.extend(symbol.name().cloned());
    }

    pub fn is_class(&self, name: &str) -> bool {
        self.classes.contains(name)
    }

    /// Returns the finite set of values of `symbol`, if one is declared.
    pub fn get_listed_values(&self, symbol: &Expr) -> Option<&[Expr]> {
        self.values.get(&remove_subscripts(symbol)).map(Vec::as_slice)
    }

    pub fn is_integer(&self, expr: &Expr) -> bool {
        match expr.resolve_definition().parts() {
            (Head::Number(value), _) => value.is_integer(),
            (Head::Add | Head::Mul, args) if args.iter().all(|arg| self.is_integer(arg)) => true,
            (Head::Call(func), _) if func.is_test() || *func == Func::Floor => true,
            _ => self.integer_symbols.contains(&remove_subscripts(expr.resolve_definition())),
        }
    }

    /// Whether `expr` is always 0 or 1.
    pub fn is_binary(&self, expr: &Expr) -> bool {
        let range = self.compute_range(expr);
        self.is_integer(expr) && range.is_nonnegative() && range.upper.value <= 1.0
    }

    pub fn is_positive(&self, expr: &Expr) -> bool {
        self.compute_range(expr).is_positive()
    }

    pub fn is_nonnegative(&self, expr: &Expr) -> bool {
        self.compute_range(expr).is_nonnegative()
    }

    pub fn is_nonzero(&self, expr: &Expr) -> bool {
        self.compute_range(expr).is_nonzero()
    }

    /// Whether `test`, a comparison or a logical combination of comparisons, is proved.
    pub fn can_prove(&self, test: &Expr) -> bool {
        match test.parts() {
            (Head::Call(Func::Less), [a, b]) => self.is_positive(&(b - a)),
            (Head::Call(Func::LessEqual), [a, b]) => self.is_nonnegative(&(b - a)),
            (Head::Call(Func::NotEqual), [a, b]) => self.is_nonzero(&(b - a)),
            _ if let Some((subject, allowed)) = test.as_membership() => {
                self.get_listed_values(&subject)
                    .is_some_and(|values| values.iter().all(|value| allowed.contains(value)))
                    || (self.is_binary(&subject)
                        && allowed.contains(&Expr::zero())
                        && allowed.contains(&Expr::one()))
            }
            (Head::Call(Func::Equal), [a, b]) => {
                a == b || (*b == a.apply_unary(Func::Floor) && self.is_integer(a))
            }
            (Head::Call(Func::And), [a, b]) => self.can_prove(a) && self.can_prove(b),
            (Head::Call(Func::Or), [a, b]) => self.can_prove(a) || self.can_prove(b),
            _ => test.is_one(),
        }
    }

    pub fn compute_range(&self, expr: &Expr) -> Interval {
        RangeEvaluator { assumptions: self, cache: Map::default() }.compute_range(expr)
    }
}

struct RangeEvaluator<'a> {
    assumptions: &'a Assumptions,
    cache: Map<Expr, Interval>,
}

impl RangeEvaluator<'_> {
    fn compute_range(&mut self, expr: &Expr) -> Interval {
        if let Some(value) = expr.as_number() {
            let value = value.to_f64().unwrap_or(f64::NAN);
            return Interval::closed(value, value);
        }
        if let Some(cached) = self.cache.get(expr) {
            return *cached;
        }
        let assumed = self.assumptions.ranges.get(&remove_subscripts(expr)).copied();
        let range = self.compute_structural_range(expr).intersection(assumed.unwrap_or(Interval::ALL));
        self.cache.insert(expr.clone(), range);
        range
    }

    fn compute_structural_range(&mut self, expr: &Expr) -> Interval {
        match expr.parts() {
            (Head::Pi, _) => Interval::closed(PI, PI),
            (Head::Symbol(symbol), _) if symbol.role == Role::RowCount => Interval::POSITIVE,
            (Head::Definition(_), [body, ..]) => self.compute_range(body),
            (Head::Add, terms) => {
                let zero = Interval::closed(0.0, 0.0);
                let total =
                    terms.iter().fold(zero, |total, term| total.add_interval(self.compute_range(term)));
                if total.is_nonzero() {
                    total
                } else {
                    total.intersection(self.compute_difference_range(expr))
                }
            }
            (Head::Mul, factors) => {
                let one = Interval::closed(1.0, 1.0);
                let range = factors
                    .iter()
                    .fold(one, |product, factor| product.multiply_interval(self.compute_range(factor)));
                if self.is_normalized_term(expr) {
                    range.intersection(Interval::closed(0.0, 1.0))
                } else {
                    range
                }
            }
            (Head::Pow, [base, exponent]) => self.compute_power_range(base, exponent),
            (Head::Call(func), args) => self.compute_call_range(*func, args),
            (Head::Dot, [a, b]) if a == b => Interval::NONNEGATIVE,
            (Head::Reduce(reduction @ (Reduction::Sum | Reduction::Product), _), [body]) => {
                let range = self.compute_range(body);
                let is_sum = *reduction == Reduction::Sum;
                match range {
                    _ if range.is_positive() => Interval::POSITIVE,
                    _ if range.is_nonnegative() => Interval::NONNEGATIVE,
                    _ if is_sum && range.is_negative() => Interval::POSITIVE.negated(),
                    _ if is_sum && range.is_nonpositive() => Interval::NONNEGATIVE.negated(),
                    _ => Interval::ALL,
                }
            }
            (Head::Reduce(..), [body]) => self.compute_range(body),
            _ => Interval::ALL,
        }
    }

    /// Whether `product` is one nonnegative term divided by the sum of all such terms.
    fn is_normalized_term(&mut self, product: &Expr) -> bool {
        product.factors().iter().any(|factor| {
            let (Head::Pow, [total, power]) = factor.parts() else { return false };
            let (Head::Reduce(Reduction::Sum, ReductionDomain::Entries { index, .. }), [body]) =
                total.resolve_definition().parts()
            else {
                return false;
            };
            let (term, _) = product.split_factors(|other| other != factor);
            let is_term =
                |free_index: &Name| body.with_index(index, &Expr::new_index(free_index.clone())) == term;
            power.as_integer() == Some(-1)
                && term.free_indices().iter().any(is_term)
                && self.compute_range(body).is_nonnegative()
        })
    }

    /// Bounds a difference by the assumed order of its operands: `a < b` bounds `f(b) − f(a)` for an
    /// increasing `f`.
    fn compute_difference_range(&mut self, sum: &Expr) -> Interval {
        if let Some(opposite) = self.assumptions.ranges.get(&-sum) {
            return opposite.negated();
        }
        let (high, low) = match sum.args() {
            [a, b] | [b, a] if b.has_minus_sign() && !a.has_minus_sign() => (a, -b),
            _ => return Interval::ALL,
        };
        match (high.resolve_definition().parts(), low.resolve_definition().parts()) {
            ((Head::Call(f), [a]), (Head::Call(g), [b])) if f == g && get_increasing_domain(*f).is_some() => {
                match self.compute_range(&(a - b)) {
                    difference_range if difference_range.is_positive() => Interval::POSITIVE,
                    difference_range if difference_range.is_nonnegative() => Interval::NONNEGATIVE,
                    difference_range if difference_range.is_negative() => Interval::POSITIVE.negated(),
                    difference_range if difference_range.is_nonpositive() => Interval::NONNEGATIVE.negated(),
                    _ => Interval::ALL,
                }
            }
            _ => Interval::ALL,
        }
    }

    fn compute_power_range(&mut self, base: &Expr, exponent: &Expr) -> Interval {
        let range = self.compute_range(base);
        match exponent.as_number().and_then(ToPrimitive::to_f64) {
            Some(exponent) => range.powf(exponent),
            None if range.is_positive() => range
                .map_monotone(f64::ln)
                .multiply_interval(self.compute_range(exponent))
                .map_monotone(f64::exp),
            // An exponent that depends on a parameter is not an integer, so its base cannot be negative.
            None if range.is_nonnegative() || exponent.has_parameter() => Interval::NONNEGATIVE,
            None => Interval::ALL,
        }
    }

    fn compute_call_range(&mut self, func: Func, args: &[Expr]) -> Interval {
        use Func::*;
        let first = self.compute_range(&args[0]);
        if let Some(domain) = get_increasing_domain(func) {
            return first.intersection(domain).map_monotone(|x| func.evaluate(&[x]));
        }
        let last = self.compute_range(&args[args.len() - 1]);
        match func {
            _ if func.is_test() => Interval::closed(0.0, 1.0),
            If => self.compute_range(&args[1]).union(last),
            Abs => first.abs(),
            Sin | Cos | Sign => Interval::closed(-1.0, 1.0),
            Floor => Interval::closed(first.lower.value.floor(), first.upper.value.floor()),
            Max => first.union(last).intersection(extend_upwards(first)).intersection(extend_upwards(last)),
            Min => {
                let (a, b) = (first.negated(), last.negated());
                a.union(b).intersection(extend_upwards(a)).intersection(extend_upwards(b)).negated()
            }
            Cosh => Interval::closed(1.0, f64::INFINITY),
            Acos => Interval::closed(0.0, PI),
            Atan => Interval::open(-FRAC_PI_2, FRAC_PI_2),
            Atan2 if first.is_positive() => Interval::open(0.0, PI),
            Erfc => Interval::open(0.0, 2.0),
            NormalPdf | Mills | Trigamma | Besselk => Interval::POSITIVE,
            Gamma if first.is_positive() => Interval::POSITIVE,
            Factorial if first.lower.value > -1.0 => Interval::POSITIVE,
            Choose
                if last.is_nonnegative() && self.compute_range(&(&args[0] - &args[1])).is_nonnegative() =>
            {
                Interval::POSITIVE
            }
            Choose
                if self.assumptions.is_integer(&args[0])
                    && first.is_nonnegative()
                    && self.assumptions.is_integer(&args[1]) =>
            {
                Interval::NONNEGATIVE
            }
            Besseli if first.is_nonnegative() && (args[0].is_zero() || last.is_positive()) => {
                Interval::POSITIVE
            }
            Gammainc if last.is_positive() => Interval::open(0.0, 1.0),
            Betainc
                if last.is_positive()
                    && Interval::closed(1.0, 1.0).add_interval(last.negated()).is_positive() =>
            {
                Interval::open(0.0, 1.0)
            }
            Gammainc | Betainc => Interval::closed(0.0, 1.0),
            _ => Interval::ALL,
        }
    }
}

fn extend_upwards(range: Interval) -> Interval {
    Interval { lower: range.lower, ..Interval::ALL }
}

/// Returns the domain of a unary function, if it is strictly increasing there.
fn get_increasing_domain(func: Func) -> Option<Interval> {
    use Func::*;
    match func {
        Exp | Expm1 | Sigmoid | Softplus | Tanh | Sinh | Asinh | Erf | Phi | LogPhi => Some(Interval::ALL),
        Log => Some(Interval::POSITIVE),
        Log1p => Some(Interval::open(-1.0, f64::INFINITY)),
        Logit | PhiInv => Some(Interval::open(0.0, 1.0)),
        Asin => Some(Interval::closed(-1.0, 1.0)),
        _ => None,
    }
}
