//! The typical magnitude of each scalar parameter, by dimensional analysis of the declared likelihood.
//!
//! Summands have similar magnitudes, and the argument of `exp` or `Phi` is about 1. On the log scale
//! these are linear equations, whose solution scales with the data. It is used only for initial values.

use nalgebra::{DMatrix, DVector};
use num_traits::ToPrimitive;

use super::formula::{EvaluationMode, Formula};
use super::objective::CompiledObjective;
use super::unroll::has_role;
use crate::algebra::{Assumptions, Expr, Head, Map, Role, Set};
use crate::math::Func;
use crate::objective::Magnitude;

/// The least-squares weights of low-priority and high-priority equations.
const WEAK_EQUATION_WEIGHT: f64 = 0.1;
const STRONG_EQUATION_WEIGHT: f64 = 100.0;

/// A log magnitude as an affine form: a coefficient for each unknown, followed by a constant.
type Form = DVector<f64>;

struct DimensionalAnalysis<'o, 'a> {
    objective: &'o CompiledObjective<'a>,
    facts: Assumptions,
    unknowns: Set<Expr>,
    forms: Map<Expr, Form>,
    /// Weighted forms that should be 0.
    equations: Vec<Form>,
    /// A location, and the typical distance of the relevant data from it.
    feature_width: Option<(Expr, f64)>,
}

/// The median of a sample, and its median nonzero distance from 0 and from the median.
#[derive(Clone, Copy)]
pub(super) struct Magnitudes {
    median: f64,
    size: f64,
    spread: f64,
}

impl CompiledObjective<'_> {
    pub(super) fn analyze_dimensions(
        &self,
        get_known_size: &dyn Fn(usize) -> Option<f64>,
        feature_width: Option<(usize, f64)>,
    ) -> Vec<Magnitude> {
        let likelihood = self.model.likelihood.inline_definitions();
        let is_scalar = |expr: &Expr| {
            has_role(expr, Role::Parameter) && expr.as_symbol().is_some_and(|symbol| symbol.axes.is_empty())
        };
        let unknowns: Set<Expr> = likelihood
            .list_subterms()
            .into_iter()
            .filter(|expr| is_scalar(expr) || *expr.head() == Head::Dot)
            .collect();
        // Each unknown that has a parameter to represent it, with that parameter's index.
        let indices: Vec<(usize, usize)> = unknowns
            .iter()
            .enumerate()
            .filter_map(|(unknown, expr)| Some((unknown, self.find_channel_index(expr)?)))
            .collect();
        let feature_width = feature_width.and_then(|(location_index, width)| {
            let &(unknown, _) = indices.iter().find(|&&(_, index)| index == location_index)?;
            Some((unknowns[unknown].clone(), width))
        });
        let facts = self.model.facts.with_inlined_definitions();
        let mut analysis = DimensionalAnalysis {
            objective: self,
            facts,
            unknowns,
            forms: Map::default(),
            equations: vec![],
            feature_width,
        };
        analysis.analyze_density(&likelihood);
        for &(unknown, index) in &indices {
            if let Some(size) = get_known_size(index).filter(|&size| size > 0.0) {
                analysis.equations.push(
                    (analysis.build_unit_form(unknown) - analysis.build_constant_form(size.ln()))
                        * STRONG_EQUATION_WEIGHT,
                );
            }
        }
        let Some(logs) = analysis.solve_equations() else { return vec![] };
        let magnitudes =
            indices.into_iter().map(|(unknown, index)| Magnitude { index, size: logs[unknown].exp() });
        magnitudes.filter(|magnitude| magnitude.size.is_normal()).collect()
    }
}

impl DimensionalAnalysis<'_, '_> {
    fn build_unit_form(&self, k: usize) -> Form {
        Form::from_fn(self.unknowns.len() + 1, |i, _| f64::from(i == k))
    }

    fn build_constant_form(&self, log: f64) -> Form {
        self.build_unit_form(self.unknowns.len()) * log
    }

    /// Solves `equations` by least squares, with a small ridge that sets undetermined magnitudes to 1.
    fn solve_equations(&self) -> Option<DVector<f64>> {
        let count = self.unknowns.len();
        let mut normal = DMatrix::identity(count + 1, count + 1) * 1e-6;
        self.equations.iter().for_each(|form| normal.ger(1.0, form, form, 1.0));
        Some(
            normal
                .view((0, 0), (count, count))
                .into_owned()
                .cholesky()?
                .solve(&-normal.column(count).rows(0, count)),
        )
    }

    /// The outermost factors and components. A density's own exponent may well be far from 1, and a
    /// rate that is raised to a count is about the size of the count.
    fn analyze_density(&mut self, expr: &Expr) {
        match expr.parts() {
            (Head::Mul | Head::Add, parts) => parts.iter().for_each(|part| self.analyze_density(part)),
            (Head::Call(Func::If), [_, then_branch, else_branch]) => {
                [then_branch, else_branch].into_iter().for_each(|part| self.analyze_density(part))
            }
            (Head::Call(Func::Exp), [exponent]) => {
                for term in exponent.terms().iter().filter(|term| term.has_parameter()) {
                    let form = self.get_form(term);
                    self.equations.push(form * WEAK_EQUATION_WEIGHT);
                }
            }
            (Head::Pow, [base, power]) if !power.has_parameter() && power.varies_by_row() => {
                let is_count =
                    self.facts.is_integer(power) && self.facts.compute_range(power).upper.value > 1.0;
                let rate = base.split_factors(|factor| !factor.split_power().1.has_minus_sign()).0;
                if is_count && self.facts.compute_range(&rate).upper.value > 1.0 {
                    let equation = self.get_form(&rate) - self.get_form(power);
                    self.equations.push(equation);
                }
                self.analyze_density(base);
            }
            _ => drop(self.get_form(expr)),
        }
    }

    fn get_form(&mut self, expr: &Expr) -> Form {
        if let Some(form) = self.forms.get(expr) {
            return form.clone();
        }
        let form = self.compute_form(expr);
        self.forms.insert(expr.clone(), form.clone());
        form
    }

    fn compute_form(&mut self, expr: &Expr) -> Form {
        use Func::*;
        let one = self.build_constant_form(0.0);
        match expr.parts() {
            _ if let Some(k) = self.unknowns.get_index_of(expr) => self.build_unit_form(k),
            _ if !expr.has_parameter() => {
                self.get_magnitudes(expr).map_or(one, |sizes| self.build_constant_form(sizes.size.ln()))
            }
            (Head::Add, _) => self.compute_sum_form(expr),
            (Head::Mul, factors) => factors.iter().fold(one, |total, factor| total + self.get_form(factor)),
            (Head::Pow, [base, power]) => {
                let form = self.get_form(base);
                if let Some(power) = power.as_number().and_then(ToPrimitive::to_f64) {
                    return form * power;
                }
                let exponent = self.get_form(power);
                self.equations.push(exponent * WEAK_EQUATION_WEIGHT);
                if base.varies_by_row() && base.has_parameter() {
                    self.equations.push(form.clone());
                }
                if power.has_minus_sign() { -form } else { form }
            }
            (Head::Call(Abs), [argument]) => self.get_form(argument),
            (Head::Call(Min | Max), [a, b]) | (Head::Call(If), [_, a, b]) if a.is_zero() || b.is_zero() => {
                self.get_form(&(a + b))
            }
            (Head::Call(Min | Max | Less | LessEqual), [a, b]) => {
                self.get_form(&(a - b)) * f64::from(!expr.is_condition())
            }
            (Head::Call(If), [condition, then_branch, else_branch]) => {
                [condition, else_branch, then_branch].map(|part| self.get_form(part))[2].clone()
            }
            (Head::Call(Sin | Cos | Tan), [angle]) => {
                // It is the change in an angle from row to row that matters.
                for term in angle.terms().iter().filter(|term| term.has_parameter()) {
                    let (data, rest) = term.split_factors(|factor| !factor.has_parameter());
                    let spread = self.get_magnitudes(&data).map_or(0.0, |sizes| sizes.spread.ln());
                    let form = self.get_form(&rest) + self.build_constant_form(spread);
                    self.equations.push(form);
                }
                one
            }
            (Head::Call(f), arguments) => {
                let is_scale_free = matches!(f, Log | Sign | Gamma | Lgamma | Lbeta | Choose | Factorial);
                for argument in arguments.iter().filter(|argument| argument.has_parameter()) {
                    let form = self.get_form(argument);
                    self.equations.extend((!is_scale_free).then_some(form));
                }
                one
            }
            _ => one,
        }
    }

    fn compute_sum_form(&mut self, expr: &Expr) -> Form {
        let (fitted, observed) = expr.split_terms(Expr::has_parameter);
        let terms = fitted.terms();
        let Some(sizes) = self.get_magnitudes(&observed) else {
            let forms: Vec<Form> = terms.iter().map(|term| self.get_form(term)).collect();
            self.equations.extend(forms[1..].iter().map(|form| form - &forms[0]));
            return forms[0].clone();
        };
        let (coefficient, rest) = fitted.split_coefficient();
        if let Some((_, width)) = self.feature_width.as_ref().filter(|(location, _)| *location == rest) {
            return self.build_constant_form(width.ln());
        }
        if let Some([argument]) = rest.as_call(Func::Log) {
            let equation = self.get_form(argument)
                + self.build_constant_form(sizes.median / coefficient.to_f64().unwrap_or(1.0));
            self.equations.push(equation);
            return self.build_constant_form(sizes.spread.ln());
        }
        // Beside a term that carries the level of the data, the others explain only their spread.
        let has_level = terms.iter().any(|term| !term.varies_by_row());
        for term in terms {
            let size = if has_level && term.varies_by_row() { sizes.spread } else { sizes.size };
            let equation = self.get_form(term) - self.build_constant_form(size.ln());
            self.equations.push(equation);
        }
        self.build_constant_form(sizes.spread.ln())
    }

    /// `None` for a formula that is always 0, or that has no single value in a row.
    fn get_magnitudes(&self, expr: &Expr) -> Option<Magnitudes> {
        *self
            .objective
            .hint_cache
            .sizes
            .borrow_mut()
            .entry(expr.clone())
            .or_insert_with(|| self.compute_magnitudes(expr))
    }

    fn compute_magnitudes(&self, expr: &Expr) -> Option<Magnitudes> {
        let values = match expr.as_number() {
            Some(number) => vec![number.to_f64()?],
            None => self
                .objective
                .sample_sorted_values(&Formula::new(expr, &[EvaluationMode::Values]).ok()?)
                .ok()?,
        };
        let median = *values.get(values.len() / 2)?;
        let compute_median_distance = |center: f64| {
            let mut distances: Vec<f64> =
                values.iter().map(|v| (v - center).abs()).filter(|&d| d > 0.0).collect();
            distances.sort_unstable_by(f64::total_cmp);
            distances.get(distances.len() / 2).copied()
        };
        let size = compute_median_distance(0.0)?;
        Some(Magnitudes { median, size, spread: compute_median_distance(median).unwrap_or(size) })
    }
}
