//! What the emitted functions compute, independent of the target language.
//!
//! A row's log-likelihood is differentiated in its linear predictors, so that the data vectors enter
//! only at the end: the gradient is ∑ dℓ/dη · x, and the Hessian ∑ d²ℓ/dη² · x xᵀ.

use super::error::{EmitError, MAX_VARIABLE_COUNT};
use super::indices::{
    create_entry, create_length_symbol, generate_name, get_axes, get_entry_indices, get_stem, tag_indices,
};
use super::language::Language;
use super::library::{find_implementation, get_derivative_name};
use super::rewrites::{differentiate_expression, shift_exponents, simplify_expression};
use super::routine::{Routine, RoutineKind, Slot, Step, create_sample_size_symbol};
use super::subexpressions::eliminate_common_subexpressions;
use crate::algebra::{Expr, Head, Map, Name, Reduction, ReductionDomain, Role};
use crate::math::Func;
use crate::model::{DataSource, Model};

pub struct Program<'m> {
    pub model: &'m Model,
    pub routines: Vec<Routine>,
}

/// A variable through which a parameter enters an expression: the parameter itself, or a linear predictor.
struct Variable {
    symbol: Expr,
    parameter_index: usize,
    design_vector: Option<Expr>,
}

impl Variable {
    /// An entry of the variable with indices tagged `tag`, and the slot for the derivative in it.
    fn instantiate_entry(&self, model: &Model, tag: &str) -> (Expr, Slot) {
        let axes = get_axes(&model.parameters[self.parameter_index].symbol).iter().enumerate();
        let indices: Vec<Name> =
            axes.map(|(position, axis)| generate_name(axis, format_args!("{tag}′{position}"))).collect();
        let (own_indices, design_index) =
            indices.split_at(indices.len() - usize::from(self.design_vector.is_some()));
        let design_entry = self.design_vector.as_ref().map(|vector| create_entry(vector, design_index));
        (
            create_entry(&self.symbol, own_indices),
            Slot { parameter_index: self.parameter_index, indices, design_entry },
        )
    }

    fn get_name(&self) -> &str {
        self.symbol.name().map_or("", |name| get_stem(name))
    }
}

/// One row's log-likelihood or the log prior, with its variables.
struct ObjectiveTerm {
    expression: Expr,
    variables: Vec<Variable>,
    /// `None` for the prior, which is not summed over rows.
    weight: Option<Expr>,
}

struct ProgramBuilder<'m> {
    model: &'m Model,
    /// The linear predictors and the constants that have a value: each entry with its expression.
    bindings: Vec<(Expr, Expr)>,
    /// The names of the model's definitions by their expressions.
    definition_names: Map<Expr, Name>,
}

impl<'m> Program<'m> {
    pub fn new(model: &'m Model) -> Result<Program<'m>, EmitError> {
        let has_inner_class_axis =
            |symbol| get_axes(symbol).iter().skip(1).any(|axis| model.facts.is_class(axis));
        if let Some(parameter) =
            model.parameters.iter().find(|parameter| has_inner_class_axis(&parameter.symbol))
        {
            return Err(EmitError::Unsupported(parameter.name.to_string()));
        }
        let mut builder = ProgramBuilder { model, bindings: vec![], definition_names: Map::default() };
        for constant in &model.constants {
            if let Some(value) = &constant.value {
                let value = builder.prepare_expression(value);
                builder.bindings.push((constant.symbol.clone(), value));
            }
        }
        let weight = model.weight.as_ref().map_or(Expr::one(), |weight| builder.prepare_expression(weight));
        let row = builder.create_term(&model.get_stable_form().row, Some(weight.clone()))?;
        let prior = builder.create_term(&model.get_stable_form().prior, None)?;
        for definition in &model.definitions {
            let body = builder.prepare_expression(definition);
            builder.definition_names.extend(definition.name().map(|name| (body, name.clone())));
        }
        let mut routines = vec![builder.build_value(RoutineKind::Loglik, &row)];
        routines.extend(model.prior.is_some().then(|| builder.build_value(RoutineKind::LogPrior, &prior)));
        let derivative_kinds = [RoutineKind::Gradient, RoutineKind::Hessian];
        routines.extend(derivative_kinds.map(|kind| builder.build_derivatives(kind, [&row, &prior])));
        if model.weight.is_some()
            && routines.iter().any(|routine| routine.reads_symbol(&create_sample_size_symbol()))
        {
            let step = Step::Accumulate { value: weight, slots: vec![], sums_over_rows: true };
            routines
                .insert(0, builder.build_routine(RoutineKind::TotalWeight, vec![("weight".into(), step)]));
        }
        routines
            .iter()
            .flat_map(|routine| &routine.steps)
            .try_for_each(|step| check_support(step.get_expression()))?;
        Ok(Program { model, routines })
    }

    /// The names of the data vectors and class variables.
    pub fn list_axes(&self) -> impl Iterator<Item = &Name> {
        self.model
            .data
            .iter()
            .filter(|data| !matches!(data.source, DataSource::Scalar(_)))
            .map(|data| &data.name)
    }

    /// Whether a parameter's first axis runs over classes, so that its first entries are fixed at 0.
    pub fn has_baseline(&self, parameter_index: usize) -> bool {
        let axes = get_axes(&self.model.parameters[parameter_index].symbol);
        axes.first().is_some_and(|axis| self.model.facts.is_class(axis))
    }

    /// How many entries of the flat vector a parameter takes along each of its axes.
    pub fn compute_shape(&self, parameter_index: usize) -> Vec<Expr> {
        let axes = get_axes(&self.model.parameters[parameter_index].symbol).iter().enumerate();
        let count_fixed =
            |position| Expr::from_integer((position == 0 && self.has_baseline(parameter_index)).into());
        axes.map(|(position, axis)| create_length_symbol(axis) - count_fixed(position)).collect()
    }

    /// Where a parameter begins in the flat vector. One past the last parameter gives its length.
    pub fn compute_offset(&self, parameter_index: usize) -> Expr {
        let total =
            Expr::from_terms((0..parameter_index).map(|index| Expr::from_factors(self.compute_shape(index))));
        // With the numeric term last, no partial sum is negative in unsigned arithmetic.
        let (numbers, lengths) = total.split_terms(|term| term.as_number().is_some());
        lengths + numbers
    }
}

/// Refuses the first subexpression that has no code.
fn check_support(expression: &Expr) -> Result<(), EmitError> {
    let is_implemented = |name: &str| find_implementation(name, Language::C).is_some();
    let is_supported = |term: &&Expr| match term.head() {
        Head::Call(Func::If | Func::IsBelow) => true,
        Head::Call(func) => func.is_test() || is_implemented(func.get_name()),
        Head::Partial(func, orders) => {
            orders.iter().sum::<u8>() <= 2 && is_implemented(&get_derivative_name(*func))
        }
        Head::Diff | Head::Reduce(Reduction::Median, _) | Head::Reduce(_, ReductionDomain::Rows) => false,
        // The array code needs each index to run over the axis that it subscripts.
        Head::Symbol(symbol) => {
            let indices = get_entry_indices(term);
            indices.len() == term.args().len()
                && indices.iter().zip(&symbol.axes).all(|(index, axis)| get_stem(index) == &**axis)
        }
        _ => true,
    };
    let Some(unsupported) = expression.list_subterms().iter().find(|term| !is_supported(term)).cloned()
    else {
        return Ok(());
    };
    Err(EmitError::Unsupported(match unsupported.parts() {
        (Head::Symbol(symbol), _) => format!("{}[an index of another vector]", symbol.name),
        (Head::Partial(func, _), args) => Expr::new_call(*func, args.to_vec()).to_string(),
        _ => unsupported.to_string(),
    }))
}

impl ProgramBuilder<'_> {
    /// `expression` with definitions inlined, indices tagged, and a symbol for each linear predictor.
    fn prepare_expression(&mut self, expression: &Expr) -> Expr {
        shift_exponents(&tag_indices(&expression.inline_definitions()).transform_bottom_up(&mut |term| {
            match term.parts() {
                (Head::Dot, [coefficients, vector]) => self.bind_predictor(coefficients, vector),
                (Head::Symbol(symbol), _) if symbol.role == Role::RowCount => create_sample_size_symbol(),
                _ => term,
            }
        }))
    }

    /// The entry of the linear predictor `dot(coefficients, vector)`, which is bound on first use.
    fn bind_predictor(&mut self, coefficients: &Expr, vector: &Expr) -> Expr {
        let axes = get_axes(coefficients)[..coefficients.args().len()].to_vec();
        let indices: Vec<Name> = axes.iter().map(|axis| generate_name(axis, 0)).collect();
        let product = Expr::dot(
            &create_entry(&Expr::from_parts(coefficients.head().clone(), vec![]), &indices),
            vector,
        );
        let position = self.bindings.iter().position(|(_, value)| *value == product).unwrap_or_else(|| {
            let definition =
                self.model.definitions.iter().find(|definition| *definition.resolve_definition() == product);
            let stem = definition.and_then(Expr::name).map_or("eta", |name| name);
            let name = generate_name(stem, format_args!("predictor{}", self.bindings.len()));
            self.bindings
                .push((create_entry(&Expr::new_array(name, Role::Predictor, axes), &indices), product));
            self.bindings.len() - 1
        });
        Expr::from_parts(self.bindings[position].0.head().clone(), coefficients.args().to_vec())
    }

    fn create_term(&mut self, expression: &Expr, weight: Option<Expr>) -> Result<ObjectiveTerm, EmitError> {
        let expression = self.prepare_expression(expression);
        let mut variables = Vec::new();
        for (parameter_index, parameter) in self.model.parameters.iter().enumerate() {
            for (predictor, product) in
                self.bindings.iter().filter(|(_, value)| value.depends_on(&parameter.symbol))
            {
                let symbol = Expr::from_parts(predictor.head().clone(), vec![]);
                variables.push(Variable {
                    symbol,
                    parameter_index,
                    design_vector: Some(product.args()[1].clone()),
                });
            }
            variables.push(Variable {
                symbol: parameter.symbol.clone(),
                parameter_index,
                design_vector: None,
            });
        }
        variables.retain(|variable| expression.depends_on(&variable.symbol));
        match variables.len() {
            count if count > MAX_VARIABLE_COUNT => Err(EmitError::TooManyVariables(count)),
            _ => Ok(ObjectiveTerm { expression, variables, weight }),
        }
    }

    /// The conditions under which the likelihood is 0 or undefined.
    fn list_domain_violations(&mut self) -> Vec<Expr> {
        let negate_bound = |low: &Expr, high: &Expr, is_open| {
            high.apply_binary(if is_open { Func::LessEqual } else { Func::Less }, low)
        };
        let mut violations = Vec::new();
        for parameter in &self.model.parameters {
            let indices: Vec<Name> = (0..get_axes(&parameter.symbol).len())
                .map(|position| format!("j{position}").into())
                .collect();
            let entry = create_entry(&parameter.symbol, &indices);
            violations
                .extend(parameter.lower.iter().map(|bound| negate_bound(&bound.value, &entry, bound.open)));
            violations
                .extend(parameter.upper.iter().map(|bound| negate_bound(&entry, &bound.value, bound.open)));
        }
        for constraint in &self.model.constraints {
            let violation = negate_bound(&constraint.low, &constraint.high, constraint.open);
            violations.push(match self.model.weight.as_ref().filter(|_| violation.varies_by_row()) {
                Some(weight) => {
                    violation.apply_binary(Func::And, &weight.apply_binary(Func::NotEqual, &Expr::zero()))
                }
                None => violation,
            });
        }
        violations
            .iter()
            .filter(|test| test.is_condition())
            .map(|test| self.prepare_expression(test))
            .collect()
    }

    fn build_value(&mut self, kind: RoutineKind, term: &ObjectiveTerm) -> Routine {
        let violations = self.list_domain_violations().into_iter();
        let mut steps: Vec<(String, Step)> = violations
            .filter(|violation| kind == RoutineKind::Loglik || !violation.varies_by_row())
            .map(|violation| (String::new(), Step::CheckDomain(violation)))
            .collect();
        steps.push(("term".into(), term.create_accumulation(&term.expression, vec![])));
        self.build_routine(kind, steps)
    }

    /// A Hessian has only the blocks on and above its diagonal.
    fn build_derivatives(&self, kind: RoutineKind, terms: [&ObjectiveTerm; 2]) -> Routine {
        let mut steps = Vec::new();
        for term in terms {
            let prefix = if term.weight.is_some() { "d" } else { "prior_d" };
            for first in &term.variables {
                let (entry, slot) = first.instantiate_entry(self.model, "a");
                let gradient = differentiate_expression(&term.expression, &entry);
                let label = format!("{prefix}_{}", first.get_name());
                if kind == RoutineKind::Gradient {
                    steps.push((label, term.create_accumulation(&gradient, vec![slot])));
                    continue;
                }
                for second in
                    term.variables.iter().filter(|second| second.parameter_index >= first.parameter_index)
                {
                    let (entry, second_slot) = second.instantiate_entry(self.model, "b");
                    let hessian = differentiate_expression(&gradient, &entry);
                    let step = term.create_accumulation(&hessian, vec![slot.clone(), second_slot]);
                    steps.push((format!("{label}_{}", second.get_name()), step));
                }
            }
        }
        steps.retain(|(_, step)| !step.get_expression().is_zero());
        self.build_routine(kind, steps)
    }

    fn build_routine(&self, kind: RoutineKind, steps: Vec<(String, Step)>) -> Routine {
        Routine {
            kind,
            steps: eliminate_common_subexpressions(steps, &self.bindings, &self.definition_names),
        }
    }
}

impl ObjectiveTerm {
    fn create_accumulation(&self, value: &Expr, slots: Vec<Slot>) -> Step {
        let value = simplify_expression(&(self.weight.as_ref().unwrap_or(&Expr::one()) * value));
        Step::Accumulate { value, slots, sums_over_rows: self.weight.is_some() }
    }
}
