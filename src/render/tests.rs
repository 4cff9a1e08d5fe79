use unicode_width::UnicodeWidthStr;

use super::line_breaking::LineLayout;
use super::node::Node;
use super::tex::TexDialect;
use super::text::TextWriter;
use super::{Notation, html};
use crate::Model;

const MODEL: &str = "
    data y, price, `x%`, `<b>`; data x = [1, ..]; param theta[x], mu1, a, a_b, body_mass; param s, lambda > 0
    h = sigmoid(dot(theta, x))
    likelihood h";

fn convert_with_names(formula: &str, names: &[&str]) -> Node {
    let expr = Model::parse(MODEL).unwrap().parse_formula(formula).unwrap();
    Notation::new("i", names.iter().map(|name| (*name).into())).convert_term(&expr)
}

fn convert_formula(formula: &str) -> Node {
    convert_with_names(formula, &[])
}

#[test]
fn text_uses_conventional_notation() {
    for (formula, expected) in [
        ("prod(h^y * (1 - h)^(1 - y))", "∏ᵢ hᵢ^yᵢ (1 − hᵢ)^(1 − yᵢ)"),
        ("sum(y * log(h) + (1 - y) * log(1 - h))", "∑ᵢ [yᵢ log hᵢ + (1 − yᵢ) log(1 − hᵢ)]"),
        ("-sum(h * (1 - h) * x[j] * x[k])", "−∑ᵢ hᵢ(1 − hᵢ) xᵢⱼ xᵢₖ"),
        ("sum(y - mu1) / s^2", "(1/s²) ∑ᵢ (yᵢ − μ₁)"),
        ("exp(-(y - a)^2 / (2 * s^2)) / sqrt(2 * pi * s^2)", "(1/√(2πs²)) exp(−(yᵢ − a)²/(2s²))"),
        ("-n * log(2 * pi) / 2", "−(n/2) log(2π)"),
        ("sigmoid(dot(theta, x))", "σ(θᵀxᵢ)"),
        ("a * price + lambda^y * exp(-lambda) / factorial(y)", "a·priceᵢ + (λ^yᵢ/yᵢ!) e^(−λ)"),
        ("(y == 0) * abs(a) + lgamma(s)", "1[yᵢ = 0] |a| + log Γ(s)"),
        ("if y > 0 then a else s", "{a if yᵢ > 0; s otherwise}"),
        ("diff(h, theta[j])", "∂hᵢ/∂θⱼ"),
        ("diff(a * s, a)", "∂/∂a [a s]"),
    ] {
        assert_eq!(TextWriter { ascii: false }.format_math(&convert_formula(formula)), expected, "{formula}");
    }
}

#[test]
fn operator_scope_is_unambiguous() {
    for (formula, expected) in [
        ("log(s) * a", "log(s) a"),
        ("log(s) / a", "(log s)/a"),
        ("log(s)^2", "(log s)²"),
        ("(s^a)^lambda", "(s^a)^λ"),
        ("2 * 3^a", "2·3^a"),
        ("sum(y) * sum(price)", "(∑ᵢ yᵢ) ∑ᵢ priceᵢ"),
        ("sum(y) / sum(price)", "(∑ᵢ yᵢ)/(∑ᵢ priceᵢ)"),
        ("sum((y - sum(y) / n)^2)", "∑ᵢ (yᵢ − (1/n) ∑ᵣ yᵣ)²"),
    ] {
        assert_eq!(TextWriter { ascii: false }.format_math(&convert_formula(formula)), expected, "{formula}");
    }
}

#[test]
fn function_symbol_is_not_used_if_the_model_declares_it() {
    let text = |names| {
        TextWriter { ascii: false }
            .format_math(&convert_with_names("sigmoid(a) + digamma(s) + exp(a)", names))
    };
    assert_eq!(text(&[]), "σ(a) + ψ(s) + e^a");
    assert_eq!(text(&["sigma1", "ψ", "e"]), "sigmoid(a) + digamma(s) + exp(a)");
}

#[test]
fn ascii_output_transliterates_every_symbol() {
    let text = TextWriter { ascii: true }
        .format_math(&convert_formula("sum(y - mu1 * dot(theta, x)) / sqrt(2 * pi)"));
    assert_eq!(text, "(1/sqrt(2 pi)) sum_i (y_i - mu_1 theta^T x_i)");
    assert_eq!(
        TextWriter { ascii: true }.format_math(&convert_formula("diff(diff(h, mu1), a)")),
        "d^2 h_i/d mu_1 d a"
    );
}

#[test]
fn special_characters_in_names_are_escaped() {
    let special_names = convert_formula("`x%` + a_b + body_mass + `<b>`");
    let latex =
        r"\textit{x\%}_{i} + a_{b} + \textit{body\_mass} + \textit{\ensuremath{<}b\ensuremath{>}}_{i}";
    assert_eq!(TexDialect::Latex.format_math(&special_names), latex);
    assert!(!TexDialect::Markdown.format_math(&special_names).contains(['%', '<', '>']));
    assert!(html::render_formula(&special_names).into_string().contains("&lt;b&gt;"));
}

#[test]
fn long_formula_breaks_at_operators_without_loss() {
    let text = TextWriter { ascii: false };
    let terms: Vec<String> = (2..40).map(|index| format!("{index} * log(1 + y^{index} / s)")).collect();
    let long = convert_formula(&format!("sum({})", terms.join(" - "))).to_inline();
    let measure = |node: &Node| text.format_math(node).width() as f32;
    let lines = LineLayout {
        measure: &measure,
        width: 50.0,
        indent: 4.0,
        max_stacked_width: 0.0,
        is_reflowable: false,
    }
    .break_lines(&long);
    let lines: Vec<String> = lines.iter().map(|line| text.format_math(line)).collect();
    assert!(lines[1..].iter().all(|line| line.starts_with(" − ") && line.width() <= 46), "{lines:#?}");
    assert_eq!(lines.concat(), text.format_math(&long));
}
