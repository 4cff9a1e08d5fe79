//! A derivation as JSON, with every formula in the syntax of the model language.

use serde_json::{Map, Value, json};

use super::tex::TexDialect;
use super::text::TextWriter;
use crate::algebra::Expr;
use crate::derivation::{Content, Derivation};
use crate::math::Func;

pub fn build_json(derivation: &Derivation) -> Value {
    let notation = derivation.build_notation();
    // If the model declares `pi`, the constant is written as acos(−1).
    let is_pi_declared = derivation.names.iter().any(|get_name| &**get_name == "pi");
    let replace_pi =
        |expr: &Expr| (*expr == Expr::pi()).then(|| Expr::from_integer(-1).apply_unary(Func::Acos));
    let format_formula = |expr: &Expr| match is_pi_declared {
        true => Value::from(expr.replace_visible(&mut |part| replace_pi(part)).to_string()),
        false => Value::from(expr.to_string()),
    };
    let get_name = |expr: &Expr| expr.name().map_or(expr.to_string(), |get_name| get_name.to_string());
    let to_named_map = |pairs: &[(Expr, Expr)]| {
        pairs.iter().map(|(key, expr)| (get_name(key), format_formula(expr))).collect::<Map<_, _>>()
    };
    let format_reason = |prose| notation.format_rich_text(prose);

    let definitions =
        derivation.definitions.iter().map(|named| (named.to_string(), format_formula(&named.args()[0])));
    let hessian = derivation
        .hessian
        .iter()
        .map(|(row, column, expr)| json!({"row": format_formula(row), "column": format_formula(column), "expr": format_formula(expr)}));
    let chains = derivation.list_chains().map(|chain| {
        let steps = chain.steps.iter().map(|step| {
            let latex = TexDialect::Latex.format_math(&notation.convert_term(&step.expr));
            json!({"rule": step.rule, "says": format_reason(&step.reason), "expr": format_formula(&step.expr), "latex": latex})
        });
        json!({"title": chain.title, "start": format_formula(&chain.start), "steps": steps.collect::<Vec<_>>()})
    });
    let mut statements = Vec::new();
    for section in &derivation.sections {
        for block in &section.blocks {
            let Content::Lines(lines) = &block.content else { continue };
            let lines = lines.iter().map(|line| {
                let math = notation.convert_math(&line.math);
                let (text, latex) = (TextWriter { ascii: false }.format_math(&math), TexDialect::Latex.format_math(&math));
                json!({"label": line.label, "text": text, "latex": latex, "says": format_reason(&line.reason)})
            });
            statements.push(json!({"section": section.title, "lines": lines.collect::<Vec<_>>()}));
        }
    }
    json!({
        "definitions": definitions.collect::<Map<_, _>>(),
        "loglik": format_formula(&derivation.loglik),
        "log_prior": derivation.log_prior.as_ref().map(format_formula),
        "cost": format_formula(&derivation.cost),
        "gradient": to_named_map(&derivation.gradient),
        "hessian": hessian.collect::<Vec<_>>(),
        "closed_form": to_named_map(&derivation.closed_form),
        "closed_form_conditions": derivation.closed_form_proof.conditions.iter().map(format_formula).collect::<Vec<_>>(),
        "closed_form_is_global": derivation.closed_form_proof.is_global,
        "chains": chains.collect::<Vec<_>>(),
        "statements": statements,
    })
}
