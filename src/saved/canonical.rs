//! A saved fit's likelihood in symbols that are shared between fits: each column is named by its
//! fingerprint, vectors are unrolled, and constants and fixed parameters are numbers.

use super::file::SavedFit;
use super::fingerprint::hash_ones;
use crate::algebra::{Assumptions, Expr, Head, Map, Name, Rational, Reduction, ReductionDomain, Role};
use crate::inference::FittedModel;

pub(super) struct CanonicalModel<'s> {
    saved: &'s SavedFit,
    fitted: FittedModel<'s>,
    /// Distinguishes the parameters of this model from those of another.
    prefix: &'static str,
    intercept_hash: String,
    /// One row's likelihood, with a symbol for each dot product.
    pub likelihood: Expr,
    /// Each of those symbols, with its unrolled sum.
    pub dot_products: Map<Expr, Expr>,
    pub parameters: Vec<CanonicalParameter>,
    /// Formulas in the parameters that must not be negative: distances from bounds, and constraints.
    pub slacks: Vec<Expr>,
}

/// One entry of a declared parameter.
pub(super) struct CanonicalParameter {
    pub declared_name: Name,
    /// A symbol, or a number if the parameter is fixed.
    pub value: Expr,
    pub estimate: f64,
    pub is_scalar: bool,
    /// The column of each index of an entry, or the column that multiplies a scalar, if there is one.
    pub columns: Vec<Expr>,
}

impl<'s> CanonicalModel<'s> {
    pub fn new(saved: &'s SavedFit, prefix: &'static str) -> CanonicalModel<'s> {
        let model = &saved.model;
        let mut canonical = CanonicalModel {
            saved,
            fitted: saved.create_fitted_model(),
            prefix,
            intercept_hash: hash_ones(saved.file.rows),
            likelihood: Expr::one(),
            dot_products: Map::default(),
            parameters: vec![],
            slacks: vec![],
        };
        let likelihood = model.likelihood.inline_definitions();
        canonical.likelihood = canonical.translate(&likelihood);
        for parameter in &model.parameters {
            let axes = parameter.symbol.as_symbol().map_or(&[][..], |symbol| &symbol.axes);
            let [lower, upper] = [&parameter.lower, &parameter.upper]
                .map(|bound| bound.as_ref().map(|bound| canonical.translate(&bound.value)));
            let entries = canonical.fitted.get_entries(&parameter.name);
            for (index, indices) in entries.zip(saved.file.coding.list_entry_indices(model, parameter)) {
                let value = canonical.translate_parameter(index);
                let columns = match axes.is_empty() {
                    true => find_multiplier(&likelihood, &parameter.symbol)
                        .iter()
                        .map(|column| canonical.translate(column))
                        .collect(),
                    false => axes
                        .iter()
                        .zip(indices)
                        .map(|(axis, entry)| canonical.get_column(axis, entry))
                        .collect(),
                };
                if value.has_parameter() {
                    canonical.slacks.extend(lower.iter().map(|lower| &value - lower));
                    canonical.slacks.extend(upper.iter().map(|upper| upper - &value));
                }
                canonical.parameters.push(CanonicalParameter {
                    declared_name: parameter.name.clone(),
                    value,
                    estimate: canonical.fitted.estimates[index],
                    is_scalar: axes.is_empty(),
                    columns,
                });
            }
        }
        for slack in model.constraints.iter().map(|constraint| constraint.build_slack().inline_definitions())
        {
            if !slack.varies_by_row() && slack.free_indices().is_empty() {
                let slack = canonical.translate(&slack);
                canonical.slacks.push(slack);
            }
        }
        canonical
    }

    /// The numbers that the model gives as constants or as arguments of its distributions.
    pub fn list_known_numbers(&self) -> Vec<Expr> {
        let arguments =
            self.saved.model.draws.iter().flat_map(|draw| &draw.arguments).map(|(_, value)| value);
        let constants = self.fitted.constants.iter().copied().map(convert_number);
        constants.chain(arguments.filter(|value| value.as_number().is_some()).cloned()).collect()
    }

    /// Adds to `facts` what the model's checks guarantee of its columns.
    pub fn add_data_facts(&self, facts: &mut Assumptions) {
        let model = &self.saved.model;
        for data in model
            .data
            .iter()
            .filter(|data| data.symbol.as_symbol().is_some_and(|symbol| symbol.axes.is_empty()))
        {
            let column = self.get_column(&data.name, 0);
            if column.varies_by_row() {
                facts.assume_within(&column, model.facts.compute_range(&data.symbol));
                model
                    .facts
                    .get_listed_values(&data.symbol)
                    .into_iter()
                    .for_each(|values| facts.assume_one_of(&column, values.to_vec()));
                if model.facts.is_integer(&data.symbol) {
                    facts.assume_integer(&column);
                }
            }
        }
    }

    fn translate(&mut self, formula: &Expr) -> Expr {
        formula.replace_subterms(&mut |part| match part.parts() {
            (Head::Symbol(symbol), indices) => {
                let indices: Option<Vec<usize>> =
                    indices.iter().map(|index| usize::try_from(index.as_integer()?).ok()).collect();
                Some(self.translate_symbol(&symbol.name, symbol.role, &indices?))
            }
            (
                Head::Reduce(
                    reduction @ (Reduction::Sum | Reduction::Product),
                    ReductionDomain::Entries { index, axis },
                ),
                [body],
            ) => {
                let terms = self.unroll(axis, &|entry| body.with_index(index, entry));
                Some(if *reduction == Reduction::Sum {
                    Expr::from_terms(terms)
                } else {
                    Expr::from_factors(terms)
                })
            }
            (Head::Dot, [left, right]) => {
                let axis = left.as_symbol()?.axes.last()?;
                let sum = Expr::from_terms(
                    self.unroll(axis, &|entry| left.with_subscript(entry) * right.with_subscript(entry)),
                );
                if !sum.has_parameter() {
                    return Some(sum);
                }
                let symbol = Expr::new_scalar(format!("{} {part}", self.prefix), Role::Predictor);
                self.dot_products.insert(symbol.clone(), sum);
                Some(symbol)
            }
            _ => None,
        })
    }

    fn unroll(&mut self, axis: &str, create_term: &dyn Fn(&Expr) -> Expr) -> Vec<Expr> {
        let entries = 0..self.fitted.get_axis_length(axis) as i64;
        entries.map(|entry| self.translate(&create_term(&Expr::from_integer(entry)))).collect()
    }

    fn translate_symbol(&self, name: &str, role: Role, indices: &[usize]) -> Expr {
        let entry = indices.first().copied().unwrap_or(0);
        match role {
            Role::Parameter => self
                .fitted
                .find_entry(name, indices)
                .map_or(Expr::zero(), |index| self.translate_parameter(index)),
            Role::Constant => convert_number(self.fitted.get_constant(name).unwrap_or(f64::NAN)),
            // The indicators of a class add up to 1.
            _ if entry == 0 && self.saved.model.facts.is_class(name) => {
                Expr::one()
                    - Expr::from_terms(
                        (1..self.fitted.get_axis_length(name)).map(|level| self.get_column(name, level)),
                    )
            }
            _ => self.get_column(name, entry),
        }
    }

    fn translate_parameter(&self, index: usize) -> Expr {
        match self.fitted.is_fixed[index] {
            true => convert_number(self.fitted.estimates[index]),
            false => Expr::new_scalar(format!("{}{index}", self.prefix), Role::Parameter),
        }
    }

    fn get_column(&self, name: &str, entry: usize) -> Expr {
        match self.saved.file.fingerprints.data.get(name).and_then(|hashes| hashes.get(entry)) {
            Some(hash) if *hash == self.intercept_hash => Expr::one(),
            Some(hash) => Expr::new_scalar(hash.as_str(), Role::Data),
            None => Expr::new_scalar(format!("{} {name} {entry}", self.prefix), Role::Data),
        }
    }
}

/// The formula in the data of which `parameter` is the coefficient.
fn find_multiplier(likelihood: &Expr, parameter: &Expr) -> Option<Expr> {
    let subterms = likelihood.list_subterms();
    subterms.iter().filter(|part| part.is_sum()).flat_map(Expr::terms).find_map(|term| {
        let (coefficient, column) = term.split_factors(Expr::has_parameter);
        (coefficient == *parameter && column.varies_by_row()).then(|| column.split_coefficient().1)
    })
}

/// The shortest decimal that rounds to `value`, so that a fixed 0.1 equals a literal 0.1.
fn convert_number(value: f64) -> Expr {
    let text = value.to_string();
    let (integer, fraction) = text.split_once('.').unwrap_or((&text, ""));
    match format!("{integer}{fraction}/1{}", "0".repeat(fraction.len())).parse::<Rational>() {
        Ok(number) => Expr::from_number(number),
        Err(_) => Expr::new_scalar(text, Role::Constant),
    }
}
