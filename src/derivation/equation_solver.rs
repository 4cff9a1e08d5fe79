//! Solves one score equation for one unknown, a line at a time.
//!
//! Invariant: where `conditions` hold, the score has the sign of `multiplier · (left − right)` inside the domain,
//! for the current equation `left = right`. A negative multiplier at `unknown = root` therefore proves that the
//! objective increases up to the root and decreases after it.

use super::context::{DerivationContext, join_list};
use super::document::{prose, row};
use super::sign::{ProductSign, infer_range, list_nonzero_conditions};
use super::sums::{hoist_factors, merge_row_sums};
use super::{Detail, Line, RichText, Sign};
use crate::algebra::compute_display_cost;
use crate::algebra::{
    Expr, Head, Map, Phase, Rational, apply_rules, combine_fractions, compute_derivative, distribute_sums,
    expand_products, normalize_display_order,
};
use crate::math::Func;

/// A larger equation, or a longer solution, is not attempted.
const MAX_EQUATION_SIZE: usize = 250;
const MAX_LINE_COUNT: usize = 10;
/// A coefficient with a larger display cost is not expanded when denominators are cleared.
const MAX_EXPANDED_COEFFICIENT_COST: usize = 14;

/// Transforms an equation into `unknown = …`.
#[derive(Clone)]
pub struct EquationSolver<'a> {
    context: &'a DerivationContext<'a>,
    unknown: &'a Expr,
    /// The left side, the right side and the justification of each step.
    pub lines: Vec<(Expr, Expr, RichText)>,
    pub multiplier: Expr,
    pub conditions: Vec<Expr>,
    /// The lower and upper bound to which the root is clamped, unless it is proved to respect them.
    pub clamp_bounds: [Option<Expr>; 2],
    /// Whether the root is proved to respect the lower and the upper bound of the unknown.
    pub respects_bounds: [bool; 2],
    pub is_clamped: bool,
    /// Whether a local minimum, the other root of a quadratic, may lie in the domain.
    pub may_have_minimum: bool,
}

pub fn build_equation_line(left: &Expr, right: &Expr, reason: impl Into<RichText>) -> Line {
    Line::new(row![normalize_display_order(left), Sign::Equals, normalize_display_order(right)], reason)
        .with_detail(Detail::Normal)
}

impl<'a> EquationSolver<'a> {
    pub fn new(context: &'a DerivationContext<'a>, unknown: &'a Expr) -> Self {
        EquationSolver {
            context,
            unknown,
            lines: vec![],
            multiplier: Expr::one(),
            conditions: vec![],
            clamp_bounds: [None, None],
            respects_bounds: [false; 2],
            is_clamped: false,
            may_have_minimum: false,
        }
    }

    fn has_unknown(&self, expr: &Expr) -> bool {
        expr.depends_on(self.unknown)
    }

    fn scale_multiplier(&mut self, factor: &Expr) {
        self.multiplier = &self.multiplier * factor;
    }

    pub fn add_line(&mut self, left: &Expr, right: &Expr, reason: impl Into<RichText>) {
        if self.lines.last().is_none_or(|(last_left, last_right, _)| (last_left, last_right) != (left, right))
        {
            self.lines.push((left.clone(), right.clone(), reason.into()));
        }
    }

    /// Returns `expr` without its factors that are nonzero or free of the unknown.
    pub fn cancel_factors(&mut self, expr: &Expr) -> Expr {
        let is_divisor = |factor: &Expr| factor.split_power().1.has_minus_sign();
        let (retained, cancelled) = expr.split_factors(|factor| {
            self.has_unknown(factor) && !is_divisor(factor) && !self.context.assumptions.is_nonzero(factor)
        });
        let (retained, cancelled) = if cancelled.has_minus_sign() && retained.is_sum() {
            (-retained, -cancelled)
        } else {
            (retained, cancelled)
        };
        if !retained.is_one() && !cancelled.is_one() {
            self.add_line(&retained, &Expr::zero(), self.describe_division(&cancelled));
        }
        self.scale_multiplier(&cancelled);
        retained
    }

    /// Whether `expr` is a parameter whose domain starts at 0 and includes it.
    fn has_closed_zero_bound(&self, expr: &Expr) -> bool {
        let lower_bound = self.context.find_parameter(expr).and_then(|parameter| parameter.lower.as_ref());
        lower_bound.is_some_and(|bound| !bound.open && bound.value.is_zero())
    }

    fn describe_division(&self, divisor: &Expr) -> RichText {
        let is_divisor = |factor: &Expr| factor.split_power().1.terms().iter().all(Expr::has_minus_sign);
        let operation = match divisor.as_quotient() {
            _ if divisor.as_integer() == Some(-1) => "Change the sign".into(),
            quotient if quotient.denominator.is_empty() && !divisor.factors().iter().any(is_divisor) => {
                prose!["Divide by ", normalize_display_order(divisor)]
            }
            _ => prose!["Multiply by ", normalize_display_order(&divisor.recip())],
        };
        prose![operation, self.describe_nonzero_conditions(divisor)]
    }

    /// Returns ", where …" for the factors of `divisor` that may be 0, including a parameter at a closed bound.
    pub fn describe_nonzero_conditions(&self, divisor: &Expr) -> RichText {
        let mut conditions = list_nonzero_conditions(divisor, &self.context.assumptions);
        for base in divisor.as_quotient().numerator.iter().map(|factor| factor.split_power().0) {
            if self.has_closed_zero_bound(&base) {
                conditions.push(Expr::zero().apply_binary(Func::Less, &base));
            }
        }
        if conditions.is_empty() { RichText::default() } else { prose![", where ", join_list(conditions)] }
    }

    /// Returns the only root of `score = 0`, or for a quadratic the root at which `score` decreases.
    pub fn find_root(&mut self, score: &Expr) -> Option<Expr> {
        let assumptions = &self.context.assumptions;
        let retained =
            self.cancel_factors(Some(score).filter(|score| score.node_count() <= MAX_EQUATION_SIZE)?);
        let hoisted = hoist_factors(&retained, &|subexpr| self.has_unknown(subexpr), assumptions)?;
        self.add_line(
            &hoisted,
            &Expr::zero(),
            prose!["Split the sum, and take ", self.unknown, " out of it"],
        );
        let checkpoint = self.clone();
        self.solve_rational(&hoisted).or_else(|| {
            *self = checkpoint;
            let inlined = hoisted.inline_matching(&|named| self.has_unknown(named));
            let inlined = Some(apply_rules(&inlined, &[Phase::Logs], assumptions))
                .filter(|inlined| *inlined != hoisted)?;
            self.add_line(&inlined, &Expr::zero(), "Write out the definitions and the logs");
            self.solve_rational(&inlined)
        })
    }

    /// Clears the denominators that contain the unknown, and solves a linear or quadratic equation in a
    /// function of it.
    fn solve_rational(&mut self, expr: &Expr) -> Option<Expr> {
        let mut coefficients = self.collect_coefficients(expr);
        if coefficients.len() > 2
            || coefficients.keys().any(|function| !function.as_quotient().denominator.is_empty())
        {
            let parts = expr.list_visible_subterms();
            let is_opaque = |sum: &&Expr| {
                sum.is_sum()
                    && !self.has_unknown(sum)
                    && (compute_display_cost(sum) > MAX_EXPANDED_COEFFICIENT_COST
                        || parts.contains(&sum.powi(2)))
            };
            let opaque_sums: Vec<Expr> = parts.iter().filter(is_opaque).cloned().collect();
            let fraction = combine_fractions(expr, &opaque_sums, &self.context.assumptions)?;
            let numerator = self.cancel_factors(&self.group_by_function(&fraction));
            let (base, exponent) = numerator.split_power();
            let equation = if exponent.as_number().is_some() { base } else { numerator.clone() };
            self.scale_multiplier(&(numerator / &equation));
            coefficients =
                self.collect_coefficients(Some(&equation).filter(|equation| equation.factors().len() == 1)?);
        }
        coefficients.sort_by_cached_key(|function, _| {
            (function.is_one(), std::cmp::Reverse(function.split_power().1.as_number().cloned()))
        });
        let terms: Vec<(Expr, Expr)> = coefficients.into_iter().collect();
        match &terms[..] {
            [(function, coefficient)] => {
                self.scale_multiplier(coefficient);
                self.invert_function(function, &Expr::zero())
            }
            [first, second] => {
                let ratio = &first.0 / &second.0;
                let is_reciprocal =
                    ratio.factors().iter().all(|factor| factor.split_power().1.has_minus_sign());
                let [(function, coefficient), (divisor, constant)] =
                    if is_reciprocal { [second, first] } else { [first, second] };
                self.divide_by_function(divisor)?;
                let (left, right) = (
                    self.context.simplify_expr(&(function / divisor)),
                    self.build_ratio(&-constant, coefficient),
                );
                self.scale_multiplier(
                    &self.context.simplify_expr(&merge_row_sums(coefficient, &self.context.assumptions)),
                );
                self.add_line(&left, &right, prose!["Solve for ", normalize_display_order(&left)]);
                self.invert_function(&left, &right)
            }
            [_, _, _] => self.solve_quadratic(&terms),
            _ => None,
        }
    }

    /// Divides the equation by a function of the unknown. Fails if that could discard a root.
    fn divide_by_function(&mut self, divisor: &Expr) -> Option<()> {
        list_nonzero_conditions(divisor, &self.context.assumptions)
            .is_empty()
            .then(|| self.scale_multiplier(divisor))
    }

    /// Groups the one sum in `product` by functions of the unknown, with a positive term first.
    fn group_by_function(&self, product: &Expr) -> Expr {
        let (sum, rest) = product.split_factors(|factor| factor.is_sum() && self.has_unknown(factor));
        let sign = Expr::from_integer(if rest.has_minus_sign() { -1 } else { 1 });
        if !sum.is_sum() {
            return product.clone();
        }
        let build_term = |(function, coefficient): (Expr, Expr)| {
            let coefficient = merge_row_sums(&coefficient.scale_terms(&sign), &self.context.assumptions);
            if coefficient.terms().iter().all(Expr::has_minus_sign) {
                Expr::from_integer(-1) * (-coefficient * function)
            } else {
                coefficient * function
            }
        };
        let mut terms: Vec<Expr> = self.collect_coefficients(&sum).into_iter().map(build_term).collect();
        terms.sort_by_key(Expr::has_minus_sign);
        Expr::from_terms(terms) * (rest * sign)
    }

    /// Returns `numerator / denominator` with as few minus signs as possible.
    fn build_ratio(&self, numerator: &Expr, denominator: &Expr) -> Expr {
        let terms = || numerator.terms().iter().chain(denominator.terms());
        let should_negate = self.context.assumptions.is_positive(&-denominator)
            || 2 * terms().filter(|term| term.has_minus_sign()).count() > terms().count();
        let [numerator, denominator] = [numerator, denominator].map(|subexpr| {
            merge_row_sums(&if should_negate { -subexpr } else { subexpr.clone() }, &self.context.assumptions)
        });
        self.context.simplify_expr(&(numerator / denominator))
    }

    /// Maps each function of the unknown in the sum `expr` to its coefficient.
    pub fn collect_coefficients(&self, expr: &Expr) -> Map<Expr, Expr> {
        let mut coefficients: Map<Expr, Expr> = Map::default();
        for term in distribute_sums(expr, &|sum| self.has_unknown(sum), 3).terms() {
            let (function, coefficient) = term.split_factors(|factor| self.has_unknown(factor));
            let total = coefficients.entry(function).or_insert_with(Expr::zero);
            *total = &*total + coefficient;
        }
        coefficients.retain(|_, coefficient| !expand_products(coefficient).is_zero());
        coefficients
    }

    /// Returns whether `function` decreases in the unknown, if it is proved to be strictly monotone.
    fn prove_decreasing(&self, function: &Expr) -> Option<bool> {
        let sign = ProductSign::new(&compute_derivative(function, self.unknown), &self.context.assumptions);
        sign.is_strict().then_some(sign.is_negative)
    }

    /// Solves a·u² + b·u + c = 0, for a monotone function u of the unknown, at the one local maximum.
    fn solve_quadratic(&mut self, terms: &[(Expr, Expr)]) -> Option<Expr> {
        let assumptions = &self.context.assumptions;
        let orders = [[0, 1, 2], [1, 0, 2], [0, 2, 1]].map(|order| order.map(|index| &terms[index]));
        let [(high, a), (middle, b), (low, c)] =
            orders.into_iter().find(|[high, middle, low]| &high.0 * &low.0 == middle.0.powi(2))?;
        let (function, sign) = (high / middle, Expr::from_integer(if a.has_minus_sign() { -1 } else { 1 }));
        let [a, b, c] =
            [a, b, c].map(|coefficient| merge_row_sums(&coefficient.scale_terms(&sign), assumptions));
        self.divide_by_function(&(low * sign))?;
        let evaluate_polynomial = |value: &Expr| &a * value.powi(2) + &b * value + &c;
        self.add_line(&evaluate_polynomial(&function), &Expr::zero(), prose!["A quadratic in ", &function]);

        let is_decreasing = self.prove_decreasing(&function)?;
        let multiplier = Some(ProductSign::new(&self.multiplier, assumptions))
            .filter(|sign| sign.unsigned_part.is_one())?;
        // The derivative of the objective in u has the sign of `orientation` times the polynomial.
        let orientation = Expr::from_integer(if multiplier.is_negative == is_decreasing { 1 } else { -1 });
        let get_score_range =
            |value: &Expr| infer_range(&expand_products(&(&orientation * value)), assumptions);
        let function_range = assumptions.compute_range(&function);
        let parameter = self.context.find_parameter(self.unknown)?;
        let bounds = if is_decreasing {
            [&parameter.upper, &parameter.lower]
        } else {
            [&parameter.lower, &parameter.upper]
        };
        // The least and greatest values of u on the domain. `None` is infinite.
        let [lower, upper] = [(bounds[0], function_range.lower), (bounds[1], function_range.upper)].map(
            |(bound, endpoint)| match bound.as_ref().filter(|bound| !bound.value.has_parameter()) {
                Some(bound) if !is_decreasing || !bound.value.is_zero() => {
                    Some(function.substitute(self.unknown, &bound.value))
                }
                _ => Rational::from_float(endpoint.value).map(Expr::from_number),
            },
        );
        let get_range_at = |endpoint: &Option<Expr>| {
            get_score_range(&endpoint.as_ref().map_or(a.clone(), evaluate_polynomial))
        };
        let is_inside = [get_range_at(&lower).is_nonnegative(), get_range_at(&upper).is_nonpositive()];
        // A sign change from + to − on an interval that contains the domain excludes the other root.
        let is_bracketed = (is_inside[0]
            || function_range.is_nonnegative() && get_score_range(&c).is_nonnegative())
            && (is_inside[1] || get_score_range(&a).is_nonpositive());
        let discriminant = self.context.simplify_expr(&(b.powi(2) - Expr::from_integer(4) * &a * &c));
        self.conditions.extend(
            multiplier.nonzero_conditions.into_iter().chain(list_nonzero_conditions(&a, assumptions)),
        );
        if is_bracketed {
            self.respects_bounds = if is_decreasing { [is_inside[1], is_inside[0]] } else { is_inside };
        } else {
            self.may_have_minimum = true;
            self.conditions.extend(ProductSign::new(&discriminant, assumptions).into_positive_conditions());
        }
        self.multiplier = Expr::from_integer(if is_decreasing { 1 } else { -1 });
        let root =
            (-&b - orientation * discriminant.pow(&Expr::from_ratio(1, 2))) / (Expr::from_integer(2) * &a);
        self.add_line(&function, &root, "The root at which the derivative changes from positive to negative");
        self.invert_function(&function, &root)
    }

    /// Clamps `right` to the values that the monotone function `left` takes between `clamp_bounds`. This
    /// preserves the sign of `left − right` inside the domain.
    pub fn clamp_to_bounds(&mut self, left: &Expr, right: &Expr) -> Expr {
        let mut value = right.clone();
        for side in 0..2 {
            let Some(bound) = self.clamp_bounds[side].as_ref().filter(|_| !self.respects_bounds[side]) else {
                continue;
            };
            let Some(is_decreasing) = self.prove_decreasing(left) else { break };
            let limit =
                left.inline_matching(&|named| self.has_unknown(named)).substitute(self.unknown, bound);
            let (func, slack) = match (side == 0) != is_decreasing {
                true => (Func::Max, right - &limit),
                false => (Func::Min, &limit - right),
            };
            if !infer_range(&slack, &self.context.assumptions).is_nonnegative() {
                value = limit.apply_binary(func, &value);
                self.is_clamped = true;
            }
            self.respects_bounds[side] = true;
        }
        if value != *right {
            let reason = prose!["Outside the domain of ", self.unknown, ", the nearest bound is the maximum"];
            self.add_line(left, &value, reason);
        }
        value
    }

    /// Returns `right`, clamped if necessary, and records the conditions for it to lie in the range of `left`.
    /// That range is where every expression from `list_slacks` is positive, or nonnegative if `is_closed`.
    fn restrict_to_range(
        &mut self,
        (left, right): (&Expr, &Expr),
        is_closed: bool,
        list_slacks: fn(&Expr) -> Vec<Expr>,
    ) -> Expr {
        let assumptions = &self.context.assumptions;
        let list_conditions = |value: &Expr| -> Vec<Expr> {
            let slacks = list_slacks(value).into_iter();
            let unproved =
                slacks.filter(|slack| !(is_closed && infer_range(slack, assumptions).is_nonnegative()));
            let factored = unproved.map(|slack| combine_fractions(&slack, &[], assumptions).unwrap_or(slack));
            factored
                .flat_map(|slack| ProductSign::new(&slack, assumptions).into_positive_conditions())
                .collect()
        };
        if self.respects_bounds == [true; 2] || list_conditions(right).is_empty() {
            return right.clone();
        }
        let value = self.clamp_to_bounds(left, right);
        self.conditions.extend(list_conditions(&value));
        value
    }

    /// Applies the inverse of each function around the unknown in `left`, from the outside in.
    fn invert_function(&mut self, left: &Expr, right: &Expr) -> Option<Expr> {
        let assumptions = &self.context.assumptions;
        let positive: fn(&Expr) -> Vec<Expr> = |value| vec![value.clone()];
        let (inner, value, reason): (&Expr, Expr, RichText) = match left.parts() {
            _ if left == self.unknown => return Some(self.clamp_to_bounds(left, right)),
            (Head::Definition(_), [body]) => (body, right.clone(), "Write out the definition".into()),
            (Head::Pow, [base, exponent]) if !self.has_unknown(exponent) => {
                let is_odd = exponent.as_integer().is_some_and(|exponent| exponent % 2 != 0);
                self.scale_multiplier(exponent);
                let (value, reason) = match exponent.as_integer() {
                    Some(-1) if !assumptions.is_positive(base) => {
                        self.scale_multiplier(&(right / base));
                        (right.clone(), "Take the reciprocal".into())
                    }
                    Some(1..) if is_odd && assumptions.is_nonnegative(right) => {
                        (right.clone(), "Take the root".into())
                    }
                    _ if assumptions.is_positive(base) => {
                        let value = self.restrict_to_range(
                            (left, right),
                            assumptions.is_positive(exponent),
                            positive,
                        );
                        let reason = match exponent.as_integer() {
                            Some(-1) => "Take the reciprocal".into(),
                            _ if self.has_closed_zero_bound(base) => {
                                prose![
                                    "The nonnegative root, as ",
                                    Expr::zero().apply_binary(Func::LessEqual, base)
                                ]
                            }
                            _ => {
                                prose!["The positive root, as ", Expr::zero().apply_binary(Func::Less, base)]
                            }
                        };
                        (value, reason)
                    }
                    _ => return None,
                };
                (base, value.pow(&exponent.recip()), reason)
            }
            (Head::Pow, [base, exponent]) if !self.has_unknown(base) => {
                self.scale_multiplier(&base.log());
                let value = self.restrict_to_range((left, right), false, positive);
                (exponent, value.log() / base.log(), "Take logs".into())
            }
            (Head::Call(Func::Exp), [exponent]) => {
                (exponent, self.restrict_to_range((left, right), false, positive).log(), "Take logs".into())
            }
            (Head::Call(Func::Log), [inner]) => (inner, right.exp(), "exp undoes log".into()),
            (Head::Call(Func::Sigmoid), [inner]) => {
                let value = self.restrict_to_range((left, right), false, |value| {
                    vec![value.clone(), Expr::one() - value]
                });
                (inner, value.apply_unary(Func::Logit), "The logit undoes the sigmoid".into())
            }
            (Head::Call(Func::Logit), [inner]) => {
                (inner, right.apply_unary(Func::Sigmoid), "The sigmoid undoes the logit".into())
            }
            (Head::Add | Head::Mul, _) if self.lines.len() < MAX_LINE_COUNT => {
                let is_reducible = left.is_sum()
                    || left.factors().iter().filter(|factor| self.has_unknown(factor)).count() == 1
                    || !left.as_quotient().denominator.is_empty();
                // The repeated line counts towards `MAX_LINE_COUNT`, which bounds the recursion.
                let line_count = Some(self.lines.len()).filter(|_| is_reducible)?;
                self.lines.push(self.lines.last()?.clone());
                let root = self.solve_rational(&(left - right));
                self.lines.remove(line_count);
                return root;
            }
            _ => return None,
        };
        let value = self.context.simplify_expr(&value);
        self.add_line(inner, &value, reason);
        self.invert_function(inner, &value)
    }
}
