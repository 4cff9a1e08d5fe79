//! Proves that one fit's model is a special case of another's.
//!
//! Each parameter of the larger model is assigned a formula in those of the smaller. Assignments are
//! screened numerically, and one is accepted only if the two likelihoods are then proved identical.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::canonical::{CanonicalModel, CanonicalParameter};
use super::file::SavedFit;
use crate::algebra::{Assumptions, Expr, Head, Map, Role, Set, evaluate_scalar, is_identity};
use crate::math::Func;

/// The number of synthetic rows that screen an assignment.
const SCREENING_ROW_COUNT: u64 = 24;
/// The synthetic data: values for flags, counts and proportions.
const SCREENING_VALUES: [f64; 8] = [0.0, 1.0, 0.0, 1.0, 2.0, 3.0, 0.375, 0.8];
/// Assignments times nodes of the likelihood that a search may screen, which takes about 0.3 s.
const MAX_SCREENING_COST: usize = 1_000_000;
/// Screening passes every assignment where the likelihoods differ only outside the synthetic data.
const MAX_PROOF_COUNT: usize = 8;

/// How the smaller model lies in the larger.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Nesting {
    /// With this many of the larger model's parameters on a bound.
    Identified { boundary_count: usize },
    /// This parameter of the larger model has no effect in the smaller, so the likelihood ratio has no
    /// χ² distribution.
    Unidentified(String),
}

/// A formula for each free parameter of the larger model that has one.
type Assignment = Map<Expr, Expr>;

pub(super) fn prove_nesting(smaller: &SavedFit, larger: &SavedFit) -> Option<Nesting> {
    let (smaller, larger) = (CanonicalModel::new(smaller, "s"), CanonicalModel::new(larger, "l"));
    let mut facts = Assumptions::default();
    smaller.add_data_facts(&mut facts);
    larger.add_data_facts(&mut facts);
    for slack in &smaller.slacks {
        let (varying, constant) = slack.split_terms(Expr::has_parameter);
        match varying.has_minus_sign() {
            true => facts.assume_less(&-varying, &constant, true),
            false => facts.assume_less(&-constant, &varying, true),
        }
    }
    let estimates =
        smaller.parameters.iter().map(|parameter| (parameter.value.clone(), parameter.estimate)).collect();
    let prover = NestingProver { smaller, larger, facts, estimates };
    [true, false].into_iter().find_map(|should_match_names| prover.search(should_match_names))
}

struct NestingProver<'s> {
    smaller: CanonicalModel<'s>,
    larger: CanonicalModel<'s>,
    facts: Assumptions,
    /// The estimate of each parameter of the smaller model.
    estimates: Map<Expr, f64>,
}

impl NestingProver<'_> {
    fn search(&self, should_match_names: bool) -> Option<Nesting> {
        let (matched, unmatched) = self.match_parameters(should_match_names);
        let choices = self.list_choices(&matched);
        let [expected, template] = self.assemble_likelihoods(&matched);
        let screen = Screen::new(self, &expected);
        let max_count = MAX_SCREENING_COST / template.node_count().max(100);
        let count = choices.len().saturating_pow(unmatched.len() as u32).min(max_count.max(1));
        let create_assignment = |mut number: usize| {
            let assign = |parameter: &&CanonicalParameter| {
                let choice = choices[number % choices.len()].clone();
                number /= choices.len();
                (parameter.value.clone(), choice)
            };
            unmatched.iter().map(assign).collect::<Assignment>()
        };
        let screened =
            (0..count).map(create_assignment).filter(|assignment| screen.accepts(&template, assignment));
        let mut complete = screened
            .filter_map(|mut assignment| {
                assignment.extend(matched.clone());
                Some((self.count_active_bounds(&assignment)?, assignment))
            })
            .take(MAX_PROOF_COUNT);
        let (boundary_count, assignment) = complete.find(|(_, assignment)| self.prove_equal(assignment))?;
        Some(
            self.find_unidentified(&assignment)
                .map_or(Nesting::Identified { boundary_count }, Nesting::Unidentified),
        )
    }

    /// Assigns the coefficient of each column that of the same column, and 0 to any other entry of a
    /// vector but an intercept. Also returns the parameters that are left.
    fn match_parameters(&self, should_match_names: bool) -> (Assignment, Vec<&CanonicalParameter>) {
        let mut by_columns: Map<&[Expr], Vec<&CanonicalParameter>> = Map::default();
        for parameter in &self.smaller.parameters {
            by_columns.entry(&parameter.columns).or_default().push(parameter);
        }
        let mut counterparts: Map<&Expr, Option<&CanonicalParameter>> = Map::default();
        let free = || self.larger.parameters.iter().filter(|parameter| parameter.value.has_parameter());
        for requires_name in [true, false] {
            for parameter in free() {
                let is_match = |other: &&CanonicalParameter| match parameter.columns.is_empty() {
                    true => should_match_names && other.declared_name == parameter.declared_name,
                    false => !requires_name || other.declared_name == parameter.declared_name,
                };
                let counterpart = counterparts.entry(&parameter.value).or_default();
                if let Some(others) =
                    by_columns.get_mut(&parameter.columns[..]).filter(|_| counterpart.is_none())
                {
                    *counterpart = others.iter().position(is_match).map(|index| others.remove(index));
                }
            }
        }
        let (mut matched, mut unmatched) = (Assignment::default(), vec![]);
        for parameter in free() {
            match counterparts[&parameter.value] {
                Some(counterpart) => drop(matched.insert(parameter.value.clone(), counterpart.value.clone())),
                None if parameter.is_scalar || parameter.columns.iter().all(Expr::is_one) => {
                    unmatched.push(parameter)
                }
                None => drop(matched.insert(parameter.value.clone(), Expr::zero())),
            }
        }
        (matched, unmatched)
    }

    /// 0, 1, the smaller model's numbers, its scalars and intercepts, and the usual
    /// reparameterisations of those that have no counterpart.
    fn list_choices(&self, matched: &Assignment) -> Vec<Expr> {
        let used: Set<&Expr> = matched.values().collect();
        let is_eligible = |parameter: &&CanonicalParameter| {
            parameter.is_scalar || parameter.columns.iter().all(Expr::is_one)
        };
        let values: Vec<&Expr> =
            self.smaller.parameters.iter().filter(is_eligible).map(|parameter| &parameter.value).collect();
        let mut choices = Set::from_iter([Expr::zero(), Expr::one()]);
        choices.extend(values.iter().copied().cloned().chain(self.smaller.list_known_numbers()));
        for value in values.into_iter().filter(|value| value.has_parameter() && !used.contains(value)) {
            match self.facts.is_positive(value) {
                true => choices.extend([
                    value.recip(),
                    value.log(),
                    value.powi(2),
                    value.pow(&Expr::from_ratio(1, 2)),
                ]),
                false => choices.extend([value.exp()]),
            }
        }
        Vec::from_iter(choices)
    }

    /// Both likelihoods under `assignment`. A dot product that is the same in both stays one symbol.
    fn assemble_likelihoods(&self, assignment: &Assignment) -> [Expr; 2] {
        let assign = |formula: &Expr| formula.replace_subterms(&mut |part| assignment.get(part).cloned());
        let smaller_sums = &self.smaller.dot_products;
        let larger_sums: Map<&Expr, Expr> =
            self.larger.dot_products.iter().map(|(symbol, sum)| (symbol, assign(sum))).collect();
        let abbreviate = |sum: &Expr| {
            let symbol = smaller_sums.iter().find(|(_, other)| *other == sum).map(|(symbol, _)| symbol);
            symbol.filter(|_| larger_sums.values().any(|other| other == sum)).unwrap_or(sum).clone()
        };
        [
            self.smaller.likelihood.replace_subterms(&mut |part| smaller_sums.get(part).map(abbreviate)),
            assign(&self.larger.likelihood)
                .replace_subterms(&mut |part| larger_sums.get(part).map(abbreviate)),
        ]
    }

    fn prove_equal(&self, assignment: &Assignment) -> bool {
        let [left, right] = self.assemble_likelihoods(assignment).map(|likelihood| {
            likelihood.transform_bottom_up(&mut |part| match part.head() {
                _ if part.is_condition() && self.facts.can_prove(&part) => Expr::one(),
                Head::Call(Func::Gamma) if part.args()[0] == Expr::from_ratio(1, 2) => {
                    Expr::pi().pow(&part.args()[0])
                }
                // Such as gamma(1).
                Head::Call(_) if part.args().iter().all(|argument| argument.as_integer().is_some()) => {
                    let value = evaluate_scalar(&part, &|_| None);
                    if value == 0.0 || value == 1.0 { Expr::from_integer(value as i64) } else { part }
                }
                _ => part,
            })
        });
        is_identity(&left.log(), &right.log(), &self.facts) || is_identity(&left, &right, &self.facts)
    }

    /// The number of bounds that `assignment` meets exactly. `None` if it takes the smaller model's
    /// estimates outside the larger model's domain.
    fn count_active_bounds(&self, assignment: &Assignment) -> Option<usize> {
        self.larger.slacks.iter().try_fold(0, |count, slack| {
            let slack = slack.replace_subterms(&mut |part| assignment.get(part).cloned());
            let is_violated = evaluate_scalar(&slack, &|symbol| self.estimates.get(symbol).copied()) < 0.0;
            (!is_violated).then_some(count + usize::from(slack.is_zero()))
        })
    }

    /// A parameter of the larger model whose value does not matter once the others are assigned.
    fn find_unidentified(&self, assignment: &Assignment) -> Option<String> {
        let mut released: Map<&str, Vec<&Expr>> = Map::default();
        for parameter in &self.larger.parameters {
            if assignment
                .get(&parameter.value)
                .is_some_and(|value| parameter.is_scalar || !value.has_parameter())
            {
                released.entry(&parameter.declared_name).or_default().push(&parameter.value);
            }
        }
        released.into_iter().find_map(|(name, symbols)| {
            let symbols: Set<&Expr> = symbols.into_iter().collect();
            let mut partial = assignment.clone();
            partial.retain(|symbol, _| !symbols.contains(symbol));
            let [expected, actual] = self.assemble_likelihoods(&partial);
            let is_screened = Screen::new(self, &expected).accepts(&actual, &Assignment::default());
            (is_screened && self.prove_equal(&partial)).then(|| name.to_owned())
        })
    }
}

/// The smaller model's likelihood in synthetic rows.
struct Screen<'p> {
    facts: &'p Assumptions,
    /// The seed of each row in which it is defined, with its value there.
    expected: Vec<(u64, f64)>,
}

impl<'p> Screen<'p> {
    fn new(prover: &'p NestingProver, likelihood: &Expr) -> Screen<'p> {
        let mut screen = Screen { facts: &prover.facts, expected: vec![] };
        let rows = (0..SCREENING_ROW_COUNT * 10)
            .map(|seed| (seed, screen.evaluate(likelihood, &Assignment::default(), seed)));
        screen.expected = rows
            .filter(|(_, value)| value.is_normal() && *value > 0.0)
            .take(SCREENING_ROW_COUNT as usize)
            .collect();
        screen
    }

    fn accepts(&self, likelihood: &Expr, assignment: &Assignment) -> bool {
        (self.expected.iter()).all(|&(seed, expected)| {
            (self.evaluate(likelihood, assignment, seed) / expected - 1.0).abs() < 1e-7
        })
    }

    fn evaluate(&self, formula: &Expr, assignment: &Assignment, seed: u64) -> f64 {
        evaluate_scalar(formula, &|symbol| {
            Some(match assignment.get(symbol) {
                Some(value) => self.evaluate(value, &Assignment::default(), seed),
                None => self.generate_value(symbol, seed),
            })
        })
    }

    /// A value for `symbol` that agrees with the facts.
    fn generate_value(&self, symbol: &Expr, seed: u64) -> f64 {
        let name = symbol.name().map_or("", |name| name);
        let mut random = fastrand::Rng::with_seed(xxh3_64_with_seed(name.as_bytes(), seed));
        let range = self.facts.compute_range(symbol);
        let (lower, upper) = (range.lower.value, range.upper.value);
        let is_data = symbol.as_symbol().is_some_and(|symbol| symbol.role == Role::Data);
        let value = match self.facts.get_listed_values(symbol).and_then(|values| random.choice(values)) {
            Some(value) => return evaluate_scalar(value, &|_| None),
            None if is_data && self.facts.is_integer(symbol) => f64::from(random.u8(0..4)),
            None if is_data => SCREENING_VALUES[random.usize(..SCREENING_VALUES.len())],
            None => 0.1 + 0.8 * random.f64(),
        };
        let is_inside = (lower < value || (lower == value && !range.lower.is_open))
            && (value < upper || (value == upper && !range.upper.is_open));
        match (lower.is_finite(), upper.is_finite()) {
            _ if is_inside => value,
            (true, true) if upper - lower <= 1.0 => lower.midpoint(upper),
            (true, _) => lower + 1.0,
            _ => upper - 1.0,
        }
    }
}
