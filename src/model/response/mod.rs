//! Symbolic analysis of the response: which data the likelihood is a distribution of.
//!
//! A model that consists of `~` statements declares its responses. For a written-out likelihood this
//! module only proposes candidates and means; `inference::response` verifies them numerically.

mod density_calls;
mod mean;
mod normal_linear;
mod polynomial;

pub(crate) use normal_linear::{NormalLinear, ScaleForm};
pub(crate) use polynomial::compute_degree;

use super::{Data, DataSource, Entries, Model, Part, Response, get_builtin_distribution};
use crate::algebra::{Expr, Head, Phase, Role, Set, apply_rules};
use crate::math::Func;
use crate::syntax::{Statement, parse_statements};
use density_calls::find_distribution_calls;

/// A formula in the data of which the likelihood may be the density.
#[derive(Clone)]
pub(crate) struct ResponseCandidate {
    /// A data symbol, or a transformation of the data such as `log(y)`.
    pub value: Expr,
    /// The symbol that stands for `value` in the other fields.
    pub variable: Expr,
    /// Whether the model singles it out, by `~`, by `pdf` or by the name `y`.
    pub is_designated: bool,
    /// One row's log-likelihood, with each data name that the response determines inlined.
    pub log_density: Expr,
    /// The declared tests that `variable` must pass.
    pub conditions: Vec<Expr>,
    /// The other points at which the model evaluates `cdf` or `sf`. Each may bound the support.
    pub truncation_points: Vec<Expr>,
    /// Each data symbol that the response determines, with its formula in `variable`.
    dependents: Vec<(Expr, Expr)>,
}

/// A data symbol that may mark rows as censored.
pub(crate) struct EventFlag {
    pub symbol: Expr,
    pub values: Vec<Expr>,
    /// False if nothing in the model excludes that the symbol is a count.
    pub is_declared: bool,
}

/// An event flag distinguishes at most exact, left-censored and right-censored rows.
const MAX_FLAG_VALUE_COUNT: usize = 3;

impl Model {
    /// The data names that the left side of an R formula fills: the response, then a 0/1 flag.
    pub(crate) fn find_formula_responses(&self) -> Vec<&Data> {
        let Some(&(response, _)) = self.rank_response_data().first() else { return vec![] };
        let is_flag = |data: &&Data| data.name != response.name && self.facts.is_binary(&data.symbol);
        [response].into_iter().chain(self.iter_non_vector_data().find(is_flag)).collect()
    }

    /// The `~` statements, if they are the whole likelihood and form a joint distribution: no
    /// response is drawn twice, and none depends on itself, directly or through the others.
    pub(crate) fn find_declared_responses(&self) -> Option<&[Response]> {
        let is_written_out = |statement: &Statement| matches!(statement, Statement::Likelihood { .. });
        let is_complete = self.is_one_draw
            || (!self.responses.is_empty()
                && self.draws.iter().filter(|draw| draw.value.varies_by_row()).count()
                    == self.responses.len()
                && !parse_statements(&self.source).ok()?.iter().any(is_written_out));
        let mut pending: Vec<&Response> = self.responses.iter().filter(|_| is_complete).collect();
        while !pending.is_empty() {
            let index = (0..pending.len()).find(|&index| self.is_terminal_response(&pending, index))?;
            pending.remove(index);
        }
        is_complete.then_some(&self.responses)
    }

    /// Whether no argument and no other left side in `responses` is determined by the one at `index`.
    fn is_terminal_response(&self, responses: &[&Response], index: usize) -> bool {
        let value = &responses[index].value;
        let own_data: Vec<&Data> =
            self.data.iter().filter(|data| value.contains_symbol(&data.name)).collect();
        let is_determined = |formula: &Expr| match own_data[..] {
            [only] => self
                .data
                .iter()
                .any(|data| formula.contains_symbol(&data.name) && is_determined_by(data, only)),
            _ => own_data.iter().all(|data| formula.contains_symbol(&data.name)),
        };
        responses.iter().enumerate().all(|(other_index, other)| {
            (other_index == index || !is_determined(&other.value))
                && !other.arguments.iter().any(|(_, argument)| is_determined(argument))
        })
    }

    /// Whether the distribution of `response` is built in, and so known to be normalised.
    pub(crate) fn has_builtin_distribution(&self, response: &Response) -> bool {
        !self.scope.distributions.contains_key(&response.distribution)
    }

    /// Whether the distribution of `response` has a probability mass function.
    pub(crate) fn is_discrete_response(&self, response: &Response) -> bool {
        let own_definition = self.scope.distributions.get(&response.distribution).cloned();
        let has_discrete_support = own_definition
            .or_else(|| get_builtin_distribution(&response.distribution))
            .is_some_and(|definition| {
                let variable = &definition.variable.text;
                definition.integer_names.iter().any(|name| name.text == *variable)
                    || (definition.domains.iter())
                        .any(|(name, domain)| name.text == *variable && !domain.values.is_empty())
            });
        // A distribution over classes declares neither a support nor a cdf.
        let is_class = self.facts.get_listed_values(&response.value).is_some() && response.cdf.is_none();
        has_discrete_support || is_class
    }

    /// Whether the likelihood tests that `value` is an integer, or takes a factorial of it.
    pub(crate) fn is_count_response(&self, value: &Expr) -> bool {
        use Func::{Choose, Factorial, Gamma, Lbeta, Lgamma};
        let integer_test = value.apply_binary(Func::Equal, &value.apply_unary(Func::Floor));
        self.likelihood.any_subterm(&|part| {
            let is_factorial = matches!(part.head(), Head::Call(Factorial | Choose | Gamma | Lgamma | Lbeta));
            *part == integer_test || (is_factorial && part.contains(value))
        })
    }

    /// The numeric candidates, the most likely first.
    pub(crate) fn find_response_candidates(&self) -> Vec<ResponseCandidate> {
        let likelihood = self.likelihood.inline_definitions();
        let mut candidates = vec![];
        for response in self.responses.iter().filter(|response| response.value.as_symbol().is_none()) {
            candidates.extend(self.create_transformed_candidate(&response.value.inline_definitions(), true));
        }
        for (data, is_designated) in self.rank_response_data() {
            let is_possible = matches!(data.source, DataSource::Scalar(_))
                && likelihood.contains_symbol(&data.name)
                && (is_designated || !self.is_covariate(&data.symbol));
            if is_possible && let Some(candidate) = self.create_candidate(data, is_designated) {
                let is_transformable = candidate.dependents.is_empty();
                candidates.push(candidate);
                let transformation = find_transformation(&likelihood, &data.symbol);
                if is_transformable && candidates.iter().all(|known| known.value != transformation) {
                    candidates.extend(self.create_transformed_candidate(&transformation, is_designated));
                }
            }
        }
        candidates
    }

    /// The scalar and class data that the likelihood reads other than as covariates.
    pub(crate) fn find_outcome_data(&self) -> Vec<&Data> {
        let is_outcome =
            |data: &&Data| self.likelihood.contains_symbol(&data.name) && !self.is_covariate(&data.symbol);
        self.iter_non_vector_data().filter(is_outcome).collect()
    }

    /// The data symbols that may mark the rows in which `candidate` is censored.
    pub(crate) fn find_event_flags(&self, candidate: &ResponseCandidate) -> Vec<EventFlag> {
        let has_tail_call = find_distribution_calls(self).iter().any(|call| !call.is_density);
        let create_flag = |data: &Data| {
            let symbol = data.symbol.clone();
            let mut values = self.find_compared_numbers(&symbol);
            let is_declared = has_tail_call || !values.is_empty();
            match &values[..] {
                [] => values = vec![Expr::one(), Expr::zero()],
                [only] => values.push(if only.is_zero() { Expr::one() } else { only - Expr::one() }),
                _ => {}
            }
            (values.len() <= MAX_FLAG_VALUE_COUNT).then_some(EventFlag { symbol, values, is_declared })
        };
        let is_possible = |data: &&Data| {
            matches!(data.source, DataSource::Scalar(_))
                && data.symbol != candidate.variable
                && candidate.log_density.contains_symbol(&data.name)
        };
        self.find_outcome_data().into_iter().filter(is_possible).filter_map(create_flag).collect()
    }

    /// The listed values of `symbol`, or else the numbers with which the likelihood compares it.
    pub(crate) fn find_compared_numbers(&self, symbol: &Expr) -> Vec<Expr> {
        if let Some(values) = self.facts.get_listed_values(symbol) {
            return values.to_vec();
        }
        let operands = find_compared_operands(&self.likelihood, symbol).into_iter();
        operands.filter(|operand| operand.as_number().is_some()).collect()
    }

    fn iter_non_vector_data(&self) -> impl Iterator<Item = &Data> {
        self.data.iter().filter(|data| !matches!(data.source, DataSource::Vector(_)))
    }

    /// The scalar and class data, the most likely response first, each with whether the model
    /// designates it.
    fn rank_response_data(&self) -> Vec<(&Data, bool)> {
        let calls = find_distribution_calls(self);
        let compute_rank = |data: &Data| {
            let draw_index =
                self.responses.iter().position(|response| response.value.contains_symbol(&data.name));
            let is_density_argument =
                calls.iter().any(|call| call.is_density && call.point.contains_symbol(&data.name));
            (draw_index.unwrap_or(usize::MAX), !is_density_argument, &*data.name != "y")
        };
        let mut ranked: Vec<&Data> = self.iter_non_vector_data().collect();
        ranked.sort_by_cached_key(|data| compute_rank(data));
        ranked.into_iter().map(|data| (data, compute_rank(data) != (usize::MAX, true, true))).collect()
    }

    /// Whether `symbol` is multiplied by an unbounded parameter, as a covariate is by its coefficient.
    fn is_covariate(&self, symbol: &Expr) -> bool {
        let is_coefficient = |factor: &Expr| {
            (self.parameters.iter()).any(|p| p.symbol == *factor && p.lower.is_none() && p.upper.is_none())
        };
        let is_linear_term = |term: &Expr| {
            *term.head() == Head::Mul && {
                let (coefficient, column) = term.split_factors(Expr::has_parameter);
                is_coefficient(&coefficient) && column.contains(symbol)
            }
        };
        let remainder = self.likelihood.replace_subterms(&mut |part| {
            is_linear_term(part).then(|| Expr::new_scalar("#term", Role::Predictor))
        });
        !remainder.contains_symbol(symbol.name().map_or("", |name| name))
    }

    /// `None` if the likelihood reads a function of the column of `data` that `data` does not determine.
    fn create_candidate(&self, data: &Data, is_designated: bool) -> Option<ResponseCandidate> {
        let DataSource::Scalar(source) = &data.source else { return None };
        let variable = data.symbol.clone();
        let mut dependents = vec![];
        for other in &self.data {
            if other.name == data.name || !self.likelihood.contains_symbol(&other.name) {
                continue;
            }
            match &other.source {
                DataSource::Scalar(formula)
                    if let inlined = formula.substitute(source, &variable)
                        && inlined.contains(&variable)
                        && find_columns(&inlined).is_empty() =>
                {
                    dependents.push((other.symbol.clone(), inlined))
                }
                _ if is_determined_by(other, data) => return None,
                _ => {}
            }
        }
        let checks = self.checks.iter().map(|check| check.test.clone());
        let supports = self.constraints.iter().filter(|constraint| constraint.is_support);
        let supports = supports
            .map(|support| support.low.apply_binary(Func::LessEqual, &support.high).inline_definitions());
        let mut candidate = ResponseCandidate {
            value: variable.clone(),
            is_designated,
            log_density: self.get_stable_form().row.clone(),
            conditions: vec![],
            truncation_points: self.find_truncation_points(&variable),
            variable,
            dependents,
        };
        candidate.log_density = candidate.inline_dependents(&candidate.log_density);
        candidate.conditions = (checks.chain(supports).map(|test| candidate.inline_dependents(&test)))
            .filter(|test| test.contains(&candidate.variable))
            .collect();
        Some(candidate)
    }

    fn create_transformed_candidate(&self, value: &Expr, is_designated: bool) -> Option<ResponseCandidate> {
        let variable = Expr::new_scalar("#response", Role::Data);
        let likelihood = self.likelihood.inline_definitions().substitute(value, &variable);
        let mut facts = self.facts.with_inlined_definitions();
        facts.assume_within(&variable, self.facts.compute_range(value));
        likelihood.contains(&variable).then(|| ResponseCandidate {
            value: value.clone(),
            is_designated,
            log_density: apply_rules(&likelihood.log(), &[Phase::Logs, Phase::Stable], &facts),
            conditions: vec![],
            truncation_points: self.find_truncation_points(value),
            variable,
            dependents: vec![],
        })
    }

    fn find_truncation_points(&self, value: &Expr) -> Vec<Expr> {
        let points = find_distribution_calls(self).into_iter().map(|call| call.point);
        Vec::from_iter(points.filter(|point| !point.contains(value)).collect::<Set<_>>())
    }
}

impl ResponseCandidate {
    /// `formula` with each data symbol that the response determines replaced by its definition.
    pub fn inline_dependents(&self, formula: &Expr) -> Expr {
        (self.dependents.iter())
            .fold(formula.clone(), |formula, (symbol, definition)| formula.substitute(symbol, definition))
    }
}

/// The operands with which `formula` compares `symbol` directly.
pub(crate) fn find_compared_operands(formula: &Expr, symbol: &Expr) -> Set<Expr> {
    let find_operand = |part: &Expr| match part.args() {
        [own, other] | [other, own] if part.is_condition() && own == symbol && !other.contains(symbol) => {
            Some(other.clone())
        }
        _ => None,
    };
    formula.list_subterms().iter().filter_map(find_operand).collect()
}

/// The largest parameter-free subterm of `formula` that contains every occurrence of `symbol` and no
/// other data.
fn find_transformation(formula: &Expr, symbol: &Expr) -> Expr {
    let placeholder = Expr::new_scalar("#response", Role::Data);
    let is_transformation = |part: &&Expr| {
        !part.has_parameter()
            && !part.is_condition()
            && part.contains(symbol)
            && !part.substitute(symbol, &Expr::pi()).varies_by_row()
            && !formula.substitute(part, &placeholder).contains(symbol)
    };
    formula
        .list_subterms()
        .iter()
        .filter(is_transformation)
        .max_by_key(|part| part.node_count())
        .unwrap_or(symbol)
        .clone()
}

/// The columns of the file that `formula` reads.
fn find_columns(formula: &Expr) -> Set<Expr> {
    let is_column = |part: &Expr| part.as_symbol().is_some_and(|symbol| symbol.role == Role::Column);
    formula.list_subterms().into_iter().filter(is_column).collect()
}

/// Whether `data`, or one of its entries, reads exactly the columns that `response` reads.
fn is_determined_by(data: &Data, response: &Data) -> bool {
    let response_columns: Set<Expr> = list_formulas(response).into_iter().flat_map(find_columns).collect();
    data.name == response.name
        || list_formulas(data).into_iter().any(|formula| find_columns(formula) == response_columns)
}

fn list_formulas(data: &Data) -> Vec<&Expr> {
    match &data.source {
        DataSource::Scalar(formula) => vec![formula],
        DataSource::Class(class) => vec![&class.formula],
        DataSource::Vector(items) => {
            let parts = items.iter().flat_map(|item| match item {
                Entries::Product(parts) => &parts[..],
                Entries::Rest => &[],
            });
            parts.map(|(Part::Value(of) | Part::Factor { of, .. })| &of.formula).collect()
        }
    }
}
