//! The parameter domain and the regularity of the objective on it: which bounds a maximum can attain, whether
//! the domain is convex, and where derivatives exist.

use super::context::DerivationContext;
use super::sign::infer_range;
use crate::algebra::{Expr, Head, combine_fractions, is_concave, is_identity};
use crate::math::Func;
use crate::model::{Constraint, Model, Parameter};

/// Whether `expr` is a step function of a parameter, as the derivative of a kink is.
pub fn is_parameter_step(expr: &Expr) -> bool {
    expr.has_parameter() && (expr.is_condition() || expr.as_call(Func::Sign).is_some())
}

/// Returns the argument of `expr` at whose zero `expr` is infinite, if it has one.
fn get_pole_argument(expr: &Expr) -> Option<&Expr> {
    match expr.parts() {
        (Head::Call(Func::Log | Func::Gamma | Func::Lgamma | Func::Digamma | Func::Logit), [argument]) => {
            Some(argument)
        }
        (Head::Pow, [base, exponent]) if exponent.as_number().is_none() || exponent.has_minus_sign() => {
            Some(base)
        }
        _ => None,
    }
}

impl Model {
    /// Returns the constraints, and the bounds that depend on another parameter.
    fn list_constraints(&self) -> Vec<Constraint> {
        let bounds = self.parameters.iter().flat_map(|Parameter { symbol, lower, upper, .. }| {
            let lower = lower.iter().map(move |bound| (&bound.value, symbol, bound));
            lower.chain(upper.iter().map(move |bound| (symbol, &bound.value, bound)))
        });
        let joint_bounds =
            bounds.filter(|(_, _, bound)| bound.value.has_parameter()).map(|(low, high, bound)| Constraint {
                low: low.clone(),
                high: high.clone(),
                open: bound.open,
                is_support: false,
            });
        let constraints =
            self.constraints.iter().filter(|constraint| !self.is_implied_by_simplex(constraint));
        constraints.cloned().chain(joint_bounds).collect()
    }

    /// Whether `constraint` is `p ≤ 1` for one of a list of nonnegative probabilities that add up to 1.
    fn is_implied_by_simplex(&self, constraint: &Constraint) -> bool {
        constraint.high.is_one()
            && self.draws.iter().any(|draw| {
                let values = || draw.arguments.iter().map(|(_, value)| value.clone());
                draw.has_class_probabilities()
                    && values().any(|value| value == constraint.low)
                    && is_identity(&Expr::from_terms(values()), &Expr::one(), &self.facts)
            })
    }

    /// Whether the feasible parameters are proved to form a convex set. Concavity implies that a local
    /// maximum is global only on such a set.
    pub(crate) fn has_convex_domain(&self) -> bool {
        self.list_constraints()
            .iter()
            .all(|constraint| is_concave(&constraint.build_slack().inline_definitions(), &self.facts))
    }
}

impl DerivationContext<'_> {
    pub fn find_parameter(&self, variable: &Expr) -> Option<&Parameter> {
        self.model.parameters.iter().find(|parameter| parameter.symbol.head() == variable.head())
    }

    /// Returns the lower and upper bounds of `variable` that are free of the other parameters and at which the
    /// objective is finite. The maximum or the supremum may lie there with a nonzero derivative.
    pub fn find_attainable_bounds(&self, variable: &Expr) -> [Option<Expr>; 2] {
        let Some(parameter) = self.find_parameter(variable) else { return [None, None] };
        let is_infinite_at = |bound: &Expr| {
            let at_bound = self.inlined_objective.substitute(variable, bound);
            at_bound.any_subterm(&|subexpr| {
                let is_positive_power =
                    *subexpr.head() == Head::Pow && self.assumptions.is_positive(&subexpr.args()[1]);
                get_pole_argument(subexpr).is_some_and(Expr::is_zero) && !is_positive_power
            })
        };
        [&parameter.lower, &parameter.upper].map(|bound| {
            let value = &bound.as_ref()?.value;
            (!value.has_parameter() && !is_infinite_at(value)).then(|| value.clone())
        })
    }

    pub fn list_support_constraints(&self, variable: &Expr) -> Vec<&Constraint> {
        let constraints = self.model.constraints.iter();
        constraints
            .filter(|constraint| constraint.is_support && constraint.build_slack().depends_on(variable))
            .collect()
    }

    pub fn affects_support(&self, variable: &Expr) -> bool {
        !self.list_support_constraints(variable).is_empty()
    }

    /// Returns the constraints on `variable` other than its constant bounds and the support.
    pub fn list_joint_constraints(&self, variable: &Expr) -> Vec<Constraint> {
        let mut constraints = self.model.list_constraints();
        constraints
            .retain(|constraint| !constraint.is_support && constraint.build_slack().depends_on(variable));
        constraints
    }

    /// Whether the objective is infinite on the boundary of `constraint`, so that no maximum lies there.
    pub fn is_barrier(&self, constraint: &Constraint) -> bool {
        let subterms = self.inlined_objective.list_subterms();
        let pole_factors: Vec<&Expr> =
            subterms.iter().filter_map(get_pole_argument).flat_map(Expr::factors).collect();
        let slack = constraint.build_slack().inline_definitions();
        slack.factors().iter().filter(|factor| factor.has_parameter()).all(|factor| {
            let is_multiple = |pole: &&Expr| {
                combine_fractions(&(factor / *pole), &[], &self.assumptions)
                    .is_some_and(|ratio| !ratio.has_parameter())
            };
            pole_factors.iter().filter(|pole| pole.has_parameter()).any(is_multiple)
        })
    }

    /// Whether a bound or a constraint on `variable` can be active at the maximum.
    pub fn has_attainable_boundary(&self, variable: &Expr) -> bool {
        self.find_attainable_bounds(variable).iter().any(Option::is_some)
            || !self.list_joint_constraints(variable).iter().all(|constraint| self.is_barrier(constraint))
    }

    /// Whether the objective has a kink, a jump or a moving support in one of the variables of `gradient`.
    pub fn has_nonsmooth_term(&self, gradient: &[(Expr, Expr)]) -> bool {
        gradient.iter().any(|(variable, score)| {
            self.affects_support(variable)
                || self.may_be_discontinuous(variable)
                || score.any_subterm(&is_parameter_step)
        })
    }

    /// Whether the objective may have a pole or a cusp inside the domain, as log θ² has at 0. The sign of
    /// the second derivative on either side of such a point does not prove concavity.
    pub fn has_interior_singularity(&self) -> bool {
        let assumptions = self.assumptions.with_inlined_definitions();
        // A nonnegative concave function that is 0 at an interior point is 0 everywhere.
        let may_vanish = |argument: &Expr| {
            let range = infer_range(argument, &assumptions);
            argument.has_parameter()
                && !range.is_nonzero()
                && !(range.is_nonnegative() && is_concave(argument, &assumptions))
        };
        self.inlined_objective.any_subterm(&|subexpr| match subexpr.parts() {
            (Head::Call(Func::Tan), _) => subexpr.has_parameter(),
            (Head::Pow, [base, exponent]) if exponent.as_integer().is_none() => may_vanish(base),
            _ => get_pole_argument(subexpr).is_some_and(may_vanish),
        })
    }
}
