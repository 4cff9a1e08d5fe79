//! A row's likelihood compiled as a function of the response, and its moments over a support.

use std::cell::RefCell;

use super::points::CheckPoint;
use super::quadrature::{Moments, integrate, sum_integers, sum_weighted};
use crate::algebra::{Expr, Head, Map, Role, Set};
use crate::math::{BLOCK, Func};
use crate::model::response::find_compared_operands;
use crate::tape::{Signature, Tape};

/// The base measure of a density.
#[derive(Clone, PartialEq)]
pub(super) enum BaseMeasure {
    /// Counting measure on these values.
    Listed(Vec<Expr>),
    Integer,
    Lebesgue,
    /// Lebesgue measure, and a point mass at each of `CompiledDensity::thresholds`.
    Mixed,
}

/// A hypothesis about where the response lies.
#[derive(Clone)]
pub(super) struct Support {
    pub measure: BaseMeasure,
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
    /// False if the declared domain only describes the sample, and the density extends beyond it.
    pub applies_conditions: bool,
}

pub(super) struct CompiledDensity {
    /// Its outputs are the log-density, and whether the declared conditions hold.
    tape: Tape,
    /// The subterms that are free of the response, which are the scalar inputs of the tape.
    inputs: Vec<Expr>,
    /// The terms that are added to a function of the response or compared with one.
    locations: Set<Expr>,
    /// The values with which the density compares the response.
    pub thresholds: Vec<Expr>,
}

/// A density with values for its parameters and its other data.
pub(super) struct BoundDensity<'d> {
    density: &'d CompiledDensity,
    point: &'d CheckPoint<'d>,
    workspace: RefCell<crate::tape::Workspace>,
    breakpoints: Vec<f64>,
}

impl CompiledDensity {
    /// `None` if the response stands inside a sum over entries.
    pub fn new(response: &Expr, log_density: &Expr, conditions: &[Expr]) -> Option<CompiledDensity> {
        let integer_test = response.apply_binary(Func::Equal, &response.apply_unary(Func::Floor));
        let outputs = [log_density.clone(), Expr::from_factors(conditions.iter().cloned())]
            .map(|formula| formula.substitute(&integer_test, &Expr::one()));
        let mut extractor = InputExtractor { response, inputs: Map::default(), locations: Set::default() };
        let rows = outputs.each_ref().map(|formula| extractor.extract(formula));
        let (inputs, scalars): (Vec<Expr>, Vec<Expr>) = extractor.inputs.into_iter().unzip();
        let columns = std::slice::from_ref(response);
        Some(CompiledDensity {
            tape: Tape::compile_signature(&Signature { columns, scalars: &scalars, rows: &rows, sums: &[] })
                .ok()?,
            inputs,
            locations: extractor.locations,
            thresholds: Vec::from_iter(find_compared_operands(&outputs[0], response)),
        })
    }

    /// `hints` are formulas near whose values the density may be concentrated.
    pub fn bind<'d>(&'d self, point: &'d CheckPoint, hints: &[Expr]) -> BoundDensity<'d> {
        let mut workspace = self.tape.create_workspace();
        self.tape.bind_scalars(
            &mut workspace,
            &Vec::from_iter(self.inputs.iter().map(|input| point.evaluate(input))),
        );
        let locations = self.locations.iter().map(|location| point.evaluate(location));
        let mut breakpoints: Vec<f64> = locations
            .flat_map(|location| [location, -location, (-location).exp(), location.exp()])
            .chain(hints.iter().map(|hint| point.evaluate(hint)))
            .filter(|breakpoint| (1e-30..1e30).contains(&breakpoint.abs()))
            .chain([0.0, 1.0])
            .collect();
        breakpoints.sort_by(f64::total_cmp);
        breakpoints.dedup();
        BoundDensity { density: self, point, workspace: RefCell::new(workspace), breakpoints }
    }
}

impl BoundDensity<'_> {
    /// The log-density at each of `values`. It is −∞ where it is undefined.
    pub fn evaluate_log(&self, values: &[f64], applies_conditions: bool) -> Vec<f64> {
        let mut workspace = self.workspace.borrow_mut();
        let mut results = Vec::with_capacity(values.len());
        for block in values.chunks(BLOCK) {
            self.density.tape.run_block(&mut workspace, block.len(), |_| block);
            results.extend(workspace.get_row_output(0).iter().zip(workspace.get_row_output(1)).map(
                |(&log_density, &is_allowed)| {
                    let is_excluded = log_density.is_nan() || (applies_conditions && is_allowed == 0.0);
                    if is_excluded { f64::NEG_INFINITY } else { log_density }
                },
            ));
        }
        results
    }

    pub fn evaluate_bounds(&self, support: &Support) -> [f64; 2] {
        [(&support.lower, f64::NEG_INFINITY), (&support.upper, f64::INFINITY)]
            .map(|(bound, default)| bound.as_ref().map_or(default, |bound| self.point.evaluate(bound)))
    }

    /// The moments over the part of `support` that is at most `limit`.
    pub fn compute_moments(&self, support: &Support, limit: f64) -> Moments {
        let density = |values: &[f64]| {
            self.evaluate_log(values, support.applies_conditions).into_iter().map(f64::exp).collect()
        };
        let [lower, upper] = self.evaluate_bounds(support);
        let bounds = [lower, upper.min(limit)];
        let sum_masses = |values: &[Expr]| {
            let values = values.iter().map(|value| self.point.evaluate(value));
            sum_weighted(
                &density,
                values.filter(|value| (bounds[0]..=bounds[1]).contains(value)).map(|value| (value, 1.0)),
            )
        };
        match &support.measure {
            BaseMeasure::Listed(values) => sum_masses(values),
            BaseMeasure::Integer => sum_integers(&density, bounds, &self.breakpoints),
            BaseMeasure::Lebesgue => integrate(&density, bounds, &self.breakpoints),
            BaseMeasure::Mixed => {
                integrate(&density, bounds, &self.breakpoints) + sum_masses(&self.density.thresholds)
            }
        }
    }
}

/// Replaces the subterms that are free of the response by symbols.
struct InputExtractor<'r> {
    response: &'r Expr,
    /// Each subterm with its symbol.
    inputs: Map<Expr, Expr>,
    locations: Set<Expr>,
}

impl InputExtractor<'_> {
    fn extract(&mut self, formula: &Expr) -> Expr {
        let response = self.response;
        for part in formula.list_subterms().iter().filter(|part| part.contains(response)) {
            match part.head() {
                Head::Add => self.locations.extend([part.split_terms(|term| term.contains(response)).1]),
                Head::Call(func) if func.is_test() || matches!(func, Func::Min | Func::Max) => {
                    self.locations.extend(part.args().iter().filter(|side| !side.contains(response)).cloned())
                }
                _ => {}
            }
        }
        formula.replace_subterms(&mut |part| {
            (!part.contains(response) && part.as_number().is_none()).then(|| {
                let symbol = Expr::new_scalar(format!("#input{}", self.inputs.len()), Role::Constant);
                self.inputs.entry(part.clone()).or_insert(symbol).clone()
            })
        })
    }
}
