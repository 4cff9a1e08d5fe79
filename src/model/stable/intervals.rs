//! The log of a difference of distribution functions, accurate in both tails and for narrow intervals.

use super::tails::{BoundedFunction, TailPair, is_declared_tail, is_distribution_function, is_exponential};
use super::terms::{build_if, build_if_below, build_negative_infinity, split_factor};
use crate::algebra::{Assumptions, Differentiator, Expr, Head, Map, Role, Set, distribute_sums};
use crate::math::Func;

/// The reciprocal of the largest share of its tail that an interval may hold for the midpoint rule to be
/// considered. A wider interval loses at most three digits by subtraction.
const MIN_NARROW_RATIO: i64 = 1_000;
/// The reciprocal of the rounding error, relative to 1 + |log tail|, assumed of a difference of log tails.
const LOG_TAIL_PRECISION: i64 = 200_000_000_000_000;

/// A probability `upper` − `lower`, which `symbol` stands for.
pub struct Interval {
    pub symbol: Expr,
    pub upper: Expr,
    pub lower: Expr,
    /// A formula in the interpolation variable that is `lower` at 0 and `upper` at 1, if they differ
    /// only in data.
    path: Option<Expr>,
}

/// What is known of a subterm from where it stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    /// The likelihood is undefined where it is negative.
    NonNegative,
    /// It is a factor or a mixture component of the likelihood.
    Likelihood,
    Other,
}

/// `density` with a symbol for each interval probability, and those intervals.
pub fn extract_intervals(density: &Expr, facts: &Assumptions, pairs: &[TailPair]) -> (Expr, Vec<Interval>) {
    let mut extractor = Extractor { facts, pairs, intervals: vec![], memo: Map::default() };
    (extractor.visit(density, Position::NonNegative), extractor.intervals)
}

/// Whether `expr` is the probability of an interval whose endpoints are data.
pub fn is_data_interval(expr: &Expr, facts: &Assumptions) -> bool {
    let (body, intervals) = extract_intervals(&expr.inline_definitions(), facts, &[]);
    facts.is_nonnegative(&body.split_factors(|factor| !is_interval_symbol(factor)).0)
        && !intervals.is_empty()
        && intervals.iter().all(|interval| interval.path.is_some())
}

fn is_interval_symbol(expr: &Expr) -> bool {
    expr.as_symbol().is_some_and(|symbol| symbol.role == Role::Predictor)
}

struct Extractor<'a> {
    facts: &'a Assumptions,
    pairs: &'a [TailPair],
    intervals: Vec<Interval>,
    memo: Map<(Expr, Position), Expr>,
}

impl Extractor<'_> {
    fn visit(&mut self, expr: &Expr, position: Position) -> Expr {
        if !expr.has_parameter() || expr.visible_args().is_empty() {
            return expr.clone();
        } else if let Some(result) = self.memo.get(&(expr.clone(), position)) {
            return result.clone();
        }
        let result = match expr.parts() {
            (Head::Call(Func::Log), [argument]) => self.visit(argument, Position::NonNegative).log(),
            _ if position == Position::Other => expr.map_args(|arg| self.visit(arg, position)),
            (Head::Add, _) => self
                .replace_sum(expr, position)
                .unwrap_or_else(|| expr.map_args(|term| self.visit(term, Position::Likelihood))),
            (Head::Mul, factors) => expr.map_args(|factor| {
                let decides_sign = position == Position::NonNegative
                    && !matches!(factor.head(), Head::Symbol(_) | Head::Number(_) | Head::Call(Func::Exp))
                    && factors.iter().all(|other| other == factor || self.facts.is_nonnegative(other));
                self.visit(factor, if decides_sign { position } else { Position::Likelihood })
            }),
            (Head::Pow, [base, power]) => {
                let base_position = match power.as_integer() {
                    Some(power) if power % 2 == 0 => Position::Other,
                    Some(_) => position,
                    None => Position::NonNegative,
                };
                self.visit(base, base_position).pow(&self.visit(power, Position::Other))
            }
            (Head::Call(Func::If), [test, then, otherwise]) => expr.with_args(vec![
                test.clone(),
                self.visit(then, position),
                self.visit(otherwise, position),
            ]),
            _ => expr.map_args(|arg| self.visit(arg, Position::Other)),
        };
        self.memo.insert((expr.clone(), position), result.clone());
        result
    }

    /// `sum` as a linear combination of interval probabilities, if all its terms pair up.
    fn replace_sum(&mut self, sum: &Expr, position: Position) -> Option<Expr> {
        let has_tail = |expr: &Expr| {
            expr.any_subterm(&|part| is_distribution_function(part, self.pairs) || is_exponential(part))
        };
        if sum.terms().iter().filter(|term| has_tail(term)).count() < 2 {
            return None;
        }

        // A product that a distribution declares as its cdf stays one term.
        let is_declared =
            |term: &Expr| is_declared_tail(term, self.pairs) || is_declared_tail(&-term, self.pairs);
        let normalized = Expr::from_terms(
            sum.terms()
                .iter()
                .map(|term| if is_declared(term) { term.clone() } else { normalize_term(term, self.facts) }),
        );
        let is_expandable =
            |inner: &Expr| has_tail(inner) && !sum.terms().iter().all(|term| term.factors().contains(inner));

        let expand = |term: &Expr| match is_declared(term) {
            true => term.clone(),
            false => distribute_sums(term, &is_expandable, 1),
        };
        let expanded = Expr::from_terms(normalized.terms().iter().map(expand));
        let (positive, mut negative) = split_terms_by_sign(&expanded);
        if positive.len() != negative.len() {
            return None;
        }
        let position = if positive.len() == 1 { position } else { Position::Likelihood };
        let mut matches = vec![];
        for term in &positive {
            let mut candidates = negative.iter().enumerate();
            let (index, found) = candidates
                .find_map(|(index, other)| Some((index, self.match_terms(term, other, position)?)))?;
            negative.remove(index);
            matches.push(found);
        }
        let terms = matches.into_iter().map(|(coefficient, interval)| {
            let symbol = Expr::new_scalar(format!("#interval{}", self.intervals.len()), Role::Predictor);
            self.intervals.push(Interval { symbol: symbol.clone(), ..interval });
            coefficient * symbol
        });
        Some(Expr::from_terms(terms))
    }

    /// (c, interval) such that `minuend` − `subtrahend` is c times the interval's probability.
    fn match_terms(&self, minuend: &Expr, subtrahend: &Expr, position: Position) -> Option<(Expr, Interval)> {
        let are_declared = [minuend, subtrahend].iter().all(|expr| is_declared_tail(expr, self.pairs));
        let (mut coefficient, mut upper) =
            minuend.split_factors(|factor| !are_declared && subtrahend.factors().contains(factor));
        let mut lower = subtrahend / &coefficient;
        if upper.as_call(Func::Atan2).is_some() {
            (coefficient, upper, lower) = (coefficient * Expr::pi(), upper / Expr::pi(), lower / Expr::pi());
        }
        let cores = [&upper, &lower].map(strip_support_tests);
        let is_tail = |core: &Expr, predicate: &dyn Fn(&Expr) -> bool| {
            let is_product = |expr: &Expr| {
                let varying = expr.split_factors(Expr::has_parameter).0;
                predicate(expr) || !varying.is_one() && varying.factors().iter().all(predicate)
            };
            core.has_parameter() && (is_product(core) || is_product(&(Expr::one() - core)))
        };
        let is_cdf = |expr: &Expr| is_distribution_function(expr, self.pairs);
        // A cdf that is linear in the data has no tail, and its kinks need the plain difference.
        let is_curved = |core: &Expr| {
            core.any_subterm(&|expr| {
                is_distribution_function(expr, &[]) || expr.varies_by_row() && is_exponential(expr)
            })
        };
        let are_cdfs = cores.iter().all(|core| is_tail(core, &is_cdf) && is_curved(core));
        if !are_cdfs && !cores.iter().all(|core| core.varies_by_row() && is_tail(core, &is_exponential)) {
            return None;
        }
        let path = interpolate(&cores[1], &cores[0]);
        let is_sigmoid_pair = [&upper, &lower].iter().all(|tail| tail.as_call(Func::Sigmoid).is_some());
        // Between thresholds that are parameters, the rules have exact forms for these.
        if path.is_none() && (is_sigmoid_pair || !are_cdfs && !upper.any_subterm(&is_nested_exponential)) {
            return None;
        }
        let is_ordered = (position == Position::NonNegative || are_cdfs && path.is_some())
            && self.facts.is_nonnegative(&coefficient)
            || self.facts.is_nonnegative(&(&upper - &lower));
        let interval = || Interval { symbol: Expr::zero(), upper, lower, path };
        is_ordered.then(|| (coefficient, interval()))
    }
}

/// The added terms of `sum` and the subtracted ones, without their signs. A complement 1 − F opposite a
/// single tail with a support test counts as one term.
fn split_terms_by_sign(sum: &Expr) -> (Vec<Expr>, Vec<Expr>) {
    let (negative, positive): (Vec<_>, Vec<_>) = sum.terms().iter().cloned().partition(Expr::has_minus_sign);
    let negative: Vec<Expr> = negative.iter().map(|term| -term).collect();
    let group_complement = |constants: &[Expr], tails: &[Expr]| match (constants, tails) {
        ([one], [tested, plain] | [plain, tested]) if one.is_one() && tested.as_call(Func::If).is_some() => {
            Some((vec![one - plain], vec![tested.clone()]))
        }
        _ => None,
    };
    group_complement(&positive, &negative)
        .or_else(|| group_complement(&negative, &positive).map(|(complement, tested)| (tested, complement)))
        .unwrap_or((positive, negative))
}

/// Whether `expr` is exp(u) for a u that can itself underflow.
fn is_nested_exponential(expr: &Expr) -> bool {
    expr.as_call(Func::Exp).is_some_and(|args| args[0].factors().iter().any(is_exponential))
}

/// `term` in terms of distribution functions, where a factor is a rescaled one or u/(1 + u) for a power u.
fn normalize_term(term: &Expr, facts: &Assumptions) -> Expr {
    let get_odds = |factor: &Expr| match factor.parts() {
        (Head::Pow, [sum, power]) if power.as_integer() == Some(-1) => match sum.terms() {
            [a, b] | [b, a] if a.factors().iter().any(is_exponential) => {
                [a, b].iter().all(|part| facts.is_nonnegative(part)).then(|| (a.clone(), b.clone()))
            }
            _ => None,
        },
        _ => None,
    };
    if let Some((reciprocal, rest)) = split_factor(term, |factor| get_odds(factor).is_some())
        && let Some((a, b)) = get_odds(&reciprocal)
    {
        let is_numerator = |part: &Expr| part.factors().iter().all(|factor| rest.factors().contains(factor));
        let prefers_a = is_numerator(&a) && (a.varies_by_row() || !is_numerator(&b));
        let (numerator, other) = if prefers_a { (a, b) } else { (b, a) };
        return rest / &numerator * (numerator.log() - other.log()).apply_unary(Func::Sigmoid);
    }
    Expr::from_factors(term.factors().iter().map(|factor| match BoundedFunction::recognize(factor) {
        Some(function) => function.minimum + function.range * function.probability,
        None => factor.clone(),
    }))
}

/// The formula of a tail probability inside its distribution's support.
fn strip_support_tests(probability: &Expr) -> Expr {
    match probability.as_call(Func::If) {
        Some([_, inside, outside] | [_, outside, inside]) if outside.as_number().is_some() => {
            strip_support_tests(inside)
        }
        _ => probability.clone(),
    }
}

fn build_interpolation_variable() -> Expr {
    Expr::new_scalar("#fraction", Role::Constant)
}

/// A formula that is `start` where the interpolation variable is 0 and `end` where it is 1, if the two
/// differ only in subterms without parameters.
fn interpolate(start: &Expr, end: &Expr) -> Option<Expr> {
    if start == end {
        return Some(start.clone());
    }
    let is_data = !start.has_parameter() && !end.has_parameter();
    let interpolate_all = |starts: &[Expr], ends: &[Expr]| -> Option<Vec<Expr>> {
        (starts.len() == ends.len())
            .then(|| starts.iter().zip(ends).map(|(a, b)| interpolate(a, b)).collect())?
    };
    let operator = [Head::Add, Head::Mul].into_iter().find(|head| start.head() == head || end.head() == head);
    let structural = match operator {
        Some(head) => {
            let get_operands =
                |expr: &Expr| if head == Head::Add { expr.terms() } else { expr.factors() }.to_vec();
            let common: Vec<Expr> = get_operands(start)
                .into_iter()
                .filter(|operand| get_operands(end).contains(operand))
                .collect();
            // The operands with parameters, and then all the others as one.
            let get_distinct = |expr: &Expr| {
                let distinct = get_operands(expr).into_iter().filter(|operand| !common.contains(operand));
                let (mut operands, data): (Vec<_>, Vec<_>) = distinct.partition(Expr::has_parameter);
                operands.push(Expr::from_parts(head.clone(), data));
                operands
            };
            let (starts, ends) = (get_distinct(start), get_distinct(end));
            let operands =
                (!is_data || !common.is_empty()).then(|| interpolate_all(&starts, &ends)).flatten();
            operands.map(|operands| Expr::from_parts(head.clone(), [common, operands].concat()))
        }
        None if start.head() == end.head() && !start.visible_args().is_empty() => {
            interpolate_all(start.args(), end.args()).map(|args| start.with_args(args))
        }
        None => None,
    };
    structural.or_else(|| is_data.then(|| start + build_interpolation_variable() * (end - start)))
}

impl Interval {
    /// The scalar data symbols that occur in one end only.
    pub fn get_endpoint_symbols(&self) -> Set<Expr> {
        let (upper, lower) = (self.upper.list_subterms(), self.lower.list_subterms());
        upper.symmetric_difference(&lower).filter(|expr| is_scalar_data(expr)).cloned().collect()
    }

    /// The density at the midpoint times the width, if the density has a closed form.
    pub fn build_midpoint_rule(&self) -> Option<Expr> {
        let variable = build_interpolation_variable();
        let path = self
            .path
            .as_ref()
            .filter(|path| !path.any_subterm(&|expr| expr.as_call(Func::Floor).is_some()))?;
        let mut differentiator = Differentiator::new(&variable);
        // The logarithmic derivative of a product does not underflow with its factors.
        let is_product = path.factors().iter().filter(|factor| factor.depends_on(&variable)).count() > 1;
        let slope = if is_product {
            path * differentiator.differentiate_log(path)
        } else {
            differentiator.differentiate(path)
        };
        let slope = slope.substitute(&variable, &Expr::from_ratio(1, 2));
        // A kink of the density at the midpoint is no kink of the probability.
        let slope = slope.transform_bottom_up(&mut |part| match part.parts() {
            (Head::Call(Func::Less | Func::LessEqual), [a, b]) => a.apply_binary(Func::IsBelow, b),
            _ => part,
        });
        (!slope.is_zero() && !slope.any_subterm(&|expr| matches!(expr.head(), Head::Partial(..))))
            .then_some(slope)
    }
}

/// log(upper − lower), from the logs of each end and of its complement, and the log of the midpoint rule.
pub fn build_log_probability(
    [log_upper, log_upper_complement]: [Expr; 2],
    [log_lower, log_lower_complement]: [Expr; 2],
    log_midpoint: Option<Expr>,
) -> Expr {
    // The complements are subtracted where they are the smaller tails. The second factor is 0 if
    // `upper` exceeds 1, which an exponential can.
    let uses_complements = log_lower_complement.apply_binary(Func::IsBelow, &-Expr::from_integer(2).log())
        * log_upper_complement.apply_binary(Func::IsBelow, &Expr::one());
    let log_tail = build_if(&uses_complements, &log_lower_complement, &log_upper);
    let log_ratio = build_if(
        &uses_complements,
        &(log_upper_complement - &log_lower_complement),
        &(log_lower - log_upper),
    );
    let log_zero = build_negative_infinity();
    let difference =
        build_if_below(&log_zero, &log_tail, &(&log_tail + log_ratio.apply_unary(Func::Log1mexp)), &log_zero);
    let Some(midpoint) = log_midpoint else {
        return difference;
    };
    // The midpoint rule is used only where it agrees with the difference to within the rounding
    // error of the difference, so that it is never the less accurate.
    let discrepancy = (&midpoint - &log_tail).exp() + log_ratio.apply_unary(Func::Expm1);
    let tolerance = (Expr::one() - log_tail) * Expr::from_ratio(1, LOG_TAIL_PRECISION);
    let is_narrow = Expr::from_ratio(-1, MIN_NARROW_RATIO).apply_binary(Func::IsBelow, &log_ratio)
        * discrepancy.powi(2).apply_binary(Func::IsBelow, &tolerance.powi(2));
    build_if(&is_narrow, &midpoint, &difference)
}

pub fn is_scalar_data(expr: &Expr) -> bool {
    expr.as_symbol().is_some_and(|symbol| symbol.role == Role::Data && symbol.axes.is_empty())
}
