//! Detects roots that cancel while a formula is built. `sqrt(x)^2` becomes `x`, but is defined only for x ≥ 0.

use crate::algebra::{Expr, Map};
use crate::math::Func;
use crate::syntax::{Ast, AstKind, Span};

/// The radicands among the factors of each term built so far, by its location in the source.
#[derive(Default)]
pub struct RootTracker(Map<Span, Vec<Expr>>);

impl RootTracker {
    /// Records `term`, and returns the conditions of the roots that its operands have and it has not.
    pub fn get_lost_conditions(&mut self, ast: &Ast, term: &Expr) -> Vec<Expr> {
        let operands: Vec<&Ast> = match &ast.kind {
            AstKind::Power(base, _) => vec![base],
            AstKind::Product(factors) => factors.iter().collect(),
            _ => vec![],
        };
        let before: Vec<Expr> =
            operands.iter().filter_map(|operand| self.0.get(&operand.span)).flatten().cloned().collect();
        let powers = term.factors().iter().map(Expr::split_power);
        let after = match before.is_empty() {
            true => get_radicands(term.resolve_definition()),
            false => get_radicands(&Expr::from_factors(
                powers.map(|(base, power)| base.resolve_definition().pow(&power)),
            )),
        };
        let lost = before.iter().filter(|radicand| !after.contains(radicand));
        let conditions = lost.map(|radicand| Expr::zero().apply_binary(Func::LessEqual, radicand)).collect();
        if !after.is_empty() || self.0.contains_key(&ast.span) {
            self.0.insert(ast.span.clone(), after);
        }
        conditions
    }
}

fn get_radicands(product: &Expr) -> Vec<Expr> {
    let powers = product.factors().iter().map(Expr::split_power);
    powers
        .filter(|(_, power)| power.as_number().is_some_and(|p| !p.is_integer()))
        .map(|(base, _)| base)
        .collect()
}

/// `term` where all `build_conditions` hold, and NaN elsewhere.
pub fn restrict_domain(term: Expr, conditions: Vec<Expr>) -> Expr {
    conditions.into_iter().fold(term, |term, condition| {
        Expr::new_call(Func::If, vec![condition, term, Expr::from_integer(-1).log()])
    })
}
