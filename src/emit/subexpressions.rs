//! Common subexpression elimination, with readable names for the temporaries.

use super::indices::{FreeIndexCache, create_entry, generate_name, get_stem};
use super::routine::Step;
use crate::algebra::{Expr, Head, Map, Name, Reduction, Role, Set};
use crate::math::Func;

/// A subexpression with more nodes than this gets its own statement, even if it is used once.
const MAX_INLINE_SIZE: usize = 30;

/// A longer name is not repeated in the name of a temporary.
const MAX_STEM_LENGTH: usize = 15;

/// The `steps`, each preceded by the assignments that it needs. A step's label names its value.
/// `bindings` gives the value of each predictor and constant, which is assigned before its first use.
pub fn eliminate_common_subexpressions(
    steps: Vec<(String, Step)>,
    bindings: &[(Expr, Expr)],
    definition_names: &Map<Expr, Name>,
) -> Vec<Step> {
    let mut eliminator = Eliminator { bindings, ..Eliminator::default() };
    for (body, name) in definition_names {
        let (canonical, _) = eliminator.canonicalize_indices(body);
        eliminator.labels.insert(canonical, name.to_string());
    }
    for (label, step) in &steps {
        eliminator.count_uses(step.get_expression());
        if matches!(step, Step::Accumulate { .. }) {
            let (canonical, _) = eliminator.canonicalize_indices(step.get_expression());
            *eliminator.use_counts.entry(canonical.clone()).or_default() += 1;
            eliminator.labels.entry(canonical).or_insert(label.clone());
        }
    }
    for (_, step) in steps {
        let value = eliminator.extract_temporaries(step.get_expression());
        eliminator.steps.push(match step {
            Step::Accumulate { slots, sums_over_rows, .. } => {
                Step::Accumulate { value, slots, sums_over_rows }
            }
            _ => Step::CheckDomain(value),
        });
    }
    eliminator.steps
}

#[derive(Default)]
struct Eliminator<'a> {
    bindings: &'a [(Expr, Expr)],
    free_indices: FreeIndexCache,
    /// These four are keyed by a subexpression's canonical form.
    labels: Map<Expr, String>,
    use_counts: Map<Expr, usize>,
    temporaries: Map<Expr, Expr>,
    /// The calls that are the same in every row, inside an expression that is not.
    loop_invariants: Set<Expr>,
    assigned_names: Set<Name>,
    steps: Vec<Step>,
}

impl Eliminator<'_> {
    /// `expression` with its free indices numbered in order, so that f(j) equals f(k), and those indices.
    fn canonicalize_indices(&mut self, expression: &Expr) -> (Expr, Vec<Name>) {
        let indices = self.free_indices.get_indices(expression);
        let number_index = |prefix: &str, position: usize| {
            generate_name(get_stem(&indices[position]), format_args!("{prefix}{position}"))
        };
        // Two passes, because an index may already have another's final name.
        let intermediate = (0..indices.len()).fold(expression.clone(), |result, position| {
            result.with_index(&indices[position], &Expr::new_index(number_index("'", position)))
        });
        let canonical = (0..indices.len()).fold(intermediate, |result, position| {
            result.with_index(&number_index("'", position), &Expr::new_index(number_index("", position)))
        });
        (canonical, indices)
    }

    fn count_uses(&mut self, expression: &Expr) {
        if expression.visible_args().is_empty() {
            return;
        }
        let (canonical, _) = self.canonicalize_indices(expression);
        let use_count = self.use_counts.entry(canonical.clone()).or_default();
        *use_count += 1;
        if *use_count == 1 {
            for arg in canonical.args() {
                if expression.varies_by_row()
                    && !arg.varies_by_row()
                    && matches!(arg.head(), Head::Call(_) | Head::Partial(..))
                {
                    let (invariant, _) = self.canonicalize_indices(arg);
                    self.loop_invariants.insert(invariant);
                }
                self.count_uses(arg);
            }
        }
    }

    fn assign_binding(&mut self, symbol: &Expr) {
        if let Some((entry, value)) = self.bindings.iter().find(|(entry, _)| entry.head() == symbol.head())
            && symbol.name().is_some_and(|name| self.assigned_names.insert(name.clone()))
        {
            let value = if value.varies_by_row() { value.clone() } else { self.extract_temporaries(value) };
            self.steps.push(Step::Assign { entry: entry.clone(), value });
        }
    }

    fn extract_temporaries(&mut self, expression: &Expr) -> Expr {
        if expression.visible_args().is_empty() {
            self.assign_binding(expression);
            return expression.clone();
        } else if !expression.any_subterm(&|term| term.name().is_some()) {
            // The lowering folds it to one literal.
            return expression.clone();
        }
        let (canonical, indices) = self.canonicalize_indices(expression);
        if let Some(temporary) = self.temporaries.get(&canonical) {
            return create_entry(temporary, &indices);
        }
        let needs_name = self.use_counts.get(&canonical).is_some_and(|use_count| *use_count > 1)
            || self.loop_invariants.contains(&canonical)
            || self.labels.contains_key(&canonical);
        let is_trivial = self.is_trivial(expression, &canonical);
        if !matches!(expression.head(), Head::Reduce(..)) && (!needs_name || is_trivial) {
            let inlined = expression.map_args(|arg| self.extract_temporaries(arg));
            if inlined.node_count() <= MAX_INLINE_SIZE || is_trivial {
                return inlined;
            }
        }
        let value = canonical.map_args(|arg| self.extract_temporaries(arg));
        let label = self.labels.get(&canonical).cloned().unwrap_or_else(|| suggest_label(&value));
        let axes = indices.iter().map(|index| get_stem(index).into()).collect();
        let role = if expression.varies_by_row() { Role::Predictor } else { Role::Constant };
        let temporary = Expr::new_array(generate_name(&label, self.temporaries.len()), role, axes);
        let entry = create_entry(&temporary, &self.free_indices.get_indices(&canonical));
        self.steps.push(Step::Assign { entry, value });
        self.temporaries.insert(canonical, temporary.clone());
        create_entry(&temporary, &indices)
    }

    /// Whether a subexpression is more readable inline: a comparison, −a, 2a or a power of a name.
    fn is_trivial(&self, expression: &Expr, canonical: &Expr) -> bool {
        let is_small = match expression.parts() {
            (Head::Pow, [base, exponent]) => {
                exponent.as_integer().is_some() && (base.node_count() == 1 || exponent.has_minus_sign())
            }
            (Head::Mul, [number, factor]) => {
                number.as_number().is_some() && factor.node_count() == 1 || number.as_integer() == Some(-1)
            }
            _ => false,
        };
        expression.is_condition() || is_small && !self.labels.contains_key(canonical)
    }
}

/// A name that describes `value`, such as `log_sigma`, or else `t`.
fn suggest_label(value: &Expr) -> String {
    let find_stem =
        |term: &Expr| Some(get_stem(term.name()?).to_string()).filter(|stem| stem.len() <= MAX_STEM_LENGTH);
    let is_data = |term: &Expr| term.as_symbol().is_some_and(|symbol| symbol.role == Role::Data);
    match value.parts() {
        (Head::Call(func), [arg]) if *func != Func::Not => {
            let stem = find_stem(arg).or_else(|| Some(format!("minus_{}", find_stem(&-arg)?)));
            format!("{}_{}", func.get_name(), stem.as_deref().unwrap_or("term"))
        }
        (Head::Reduce(Reduction::Max, _), _) => "maximum".into(),
        (Head::Reduce(Reduction::Product, _), _) => "product".into(),
        (Head::Reduce(..), _) => "total".into(),
        (Head::Add, [a, b] | [b, a]) if is_data(a) && find_stem(&-b).is_some() => "residual".into(),
        _ => "t".into(),
    }
}
