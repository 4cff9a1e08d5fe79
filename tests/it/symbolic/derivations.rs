//! Derivations, compared with snapshots and with textbook results.
//!
//! Each file in `tests/models` and each case in `tests/exercises.txt` lists the textbook gradient and closed
//! forms. The exercises and their answers are model-written.

use thetahat::Model;
use thetahat::algebra::CostFunction;
use thetahat::check::{Claim, Verdict};
use thetahat::model::list_builtin_models;
use thetahat::render::{Format, Style};

use super::{read_models, steps};

/// Describes each result in `lines`, such as `gradient mu: …`, that the derivation omits or gives in a much
/// longer form.
fn list_discrepancies<'a>(model: &Model, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let compare_line = |line: &str| {
        let (kind, rest) = line.split_once(' ').unwrap();
        let (parameter, formula) =
            rest.split_once(": ").map(|(name, formula)| (name.into(), formula.into())).unwrap();
        let claim = if kind == "gradient" {
            Claim::Gradient { parameter, formula }
        } else {
            Claim::Estimate { parameter, formula }
        };
        let judgement = model.check_claim(&claim).unwrap_or_else(|error| panic!("{line}\n{error}"));
        // A textbook formula may leave the domain on some data, in which case `check` correctly refutes it.
        let leaves_domain = judgement
            .error_description
            .as_ref()
            .is_some_and(|error_description| error_description.starts_with("This is the derived formula"));
        assert!(judgement.verdict != Verdict::Refuted || leaves_domain, "{}\n{judgement}", model.source());
        let Some(derived) = &judgement.derived else { return Some(format!("nothing is found for {line}")) };
        let is_long = kind == "gradient"
            && 10 * CostFunction::Display.compute_cost(derived)
                > 13 * CostFunction::Display.compute_cost(&judgement.claimed);
        is_long.then(|| format!("{derived} is too long beside {line}"))
    };
    lines.filter_map(compare_line).collect()
}

#[test]
fn textbook_models_match_textbook_results() {
    for (name, text) in read_models("tests/models") {
        let results = text.lines().filter_map(|line| line.strip_prefix("# "));
        assert_eq!(list_discrepancies(&text.parse().unwrap(), results), [""; 0], "{name}");
    }
}

#[test]
fn ninety_percent_of_exercises_match_textbook_results() {
    let cases: Vec<&str> = include_str!("../../exercises.txt").split("\n\n").collect();
    let mut discrepancies = Vec::new();
    for case in &cases {
        let mut lines = case.lines().skip(1);
        let model: Model = lines.next().unwrap().strip_prefix("model: ").unwrap().parse().unwrap();
        steps::verify_derivation(&model, &model.derive());
        discrepancies.extend(list_discrepancies(&model, lines).pop());
    }
    assert!(10 * discrepancies.len() <= cases.len(), "{discrepancies:#?}");
}

#[test]
fn every_step_preserves_the_value() {
    let built_in = list_builtin_models().iter().map(|(_, text)| text.to_string());
    for text in [read_models("tests/models"), read_models("examples")]
        .concat()
        .into_iter()
        .map(|(_, text)| text)
        .chain(built_in)
    {
        let model: Model = text.parse().unwrap();
        assert_eq!(steps::verify_derivation(&model, &model.derive()), 3, "{text}");
    }
}

#[test]
fn derivations_match_snapshots() {
    for (prefix, directory) in [("model", "tests/models"), ("example", "examples")] {
        for (name, text) in read_models(directory) {
            let derivation = Model::parse(&text).unwrap().derive();
            let cost = format!("\ncost: {}\n", derivation.cost);
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{prefix}-{name}"), derivation.to_string() + &cost);
            });
        }
    }
}

#[test]
fn full_detail_proves_the_identities_that_it_uses() {
    let style = Style { detail: thetahat::derivation::Detail::Full, ..Style::default() };
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("full-detail", Model::builtin("logistic").unwrap().derive().render(Format::Text, &style));
    });
}

#[test]
fn output_is_deterministic() {
    let text_output =
        || crate::support::run_command(&["derive", "mixture", "--format", "json"]).assert_success().stdout;
    assert_eq!(text_output(), text_output());
}

#[test]
fn equivalent_logistic_models_have_the_same_gradient() {
    let declarations = "data y in {0, 1}; data x = [1, ..]; param theta[x]; z = dot(theta, x)";
    for rest in [
        "h = sigmoid(z); y ~ Bernoulli(h)",
        "fn g(t) = 1 / (1 + exp(-t)); h = g(z); likelihood h^y * (1 - h)^(1 - y)",
        "h = exp(z) / (1 + exp(z)); y ~ Bernoulli(h)",
        "h = sigmoid(z); likelihood if y == 1 then h else 1 - h",
    ] {
        let model: Model = format!("{declarations}; {rest}").parse().unwrap();
        assert_eq!(model.derive().gradient[0].1.to_string(), "sum((y - h) * x[j])", "{rest}");
        assert_eq!(
            model.get_stable_form().row.to_string(),
            "y * dot(theta, x) - softplus(dot(theta, x))",
            "{rest}"
        );
    }
    let scalars: Model = "data y, x; param a, b; h = sigmoid(a + b * x); y ~ Bernoulli(h)".parse().unwrap();
    let gradient = scalars.derive().gradient;
    assert_eq!(
        [&gradient[0].1, &gradient[1].1],
        [&scalars.parse_formula("sum(y - h)").unwrap(), &scalars.parse_formula("sum((y - h) * x)").unwrap()]
    );
}

#[test]
fn model_with_exponential_expansion_is_derived_or_rejected() {
    let nested = (0..40).fold("a * y".to_string(), |inner, level| {
        format!("{}({inner} + b)", ["sin", "tanh", "softplus"][level % 3])
    });
    let terms: Vec<String> = (1..=100).map(|index| format!("1 / ({index} + (y - a)^2 + b^2)")).collect();
    let names: Vec<String> = (0..100).map(|index| format!("b{index}")).collect();
    let series: Vec<String> =
        names.iter().zip(1..).map(|(name, index)| format!("{name} * cos({index} * y) / 100")).collect();
    for text in [
        format!("data y; param a, b; loglik -{nested}"),
        format!("data y; param a, b; likelihood {}", terms.join(" + ")),
        format!("data y; param {}; y ~ Normal({}, 1)", names.join(", "), series.join(" + ")),
    ] {
        let model: Model = text.parse().unwrap();
        assert!(steps::verify_derivation(&model, &model.derive()) > 0);
    }
    let doubling: String =
        (1..60).map(|index| format!("u{index} = sin(u{0}) + cos(u{0})\n", index - 1)).collect();
    let error = Model::parse(&format!("data y; param a; u0 = a * y\n{doubling}loglik u59")).unwrap_err();
    assert!(error.to_string().contains("the limit is 50000 nodes"), "{error}");
}

#[test]
fn unproved_maximum_is_not_claimed() {
    for (model, expected) in [
        ("loglik -(y - m)^2 + 3 * (m > 0)", "may bend or jump"),
        ("y ~ Normal(m^2, 1)", "It is not shown"),
        ("loglik (y - m)^2", "Is a minus sign missing"),
        ("param a; y ~ Normal(a + m, 1)", "not identified"),
    ] {
        let derivation = Model::parse(&format!("data y; param m; {model}")).unwrap().derive();
        let text_output = derivation.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text_output.contains(expected), "{text_output}");
    }
}

#[test]
fn parameter_named_pi_does_not_shadow_the_constant() {
    let text =
        "data y; param pi in (0, 1); likelihood pi * pdf(Normal(1, 1), y) + (1 - pi) * pdf(Normal(0, 1), y)";
    let json = crate::support::run_command(&["derive", "-e", text, "--format", "json"]).parse_json();
    let density =
        Model::parse(text).unwrap().parse_formula(json["definitions"]["f2"].as_str().unwrap()).unwrap();
    assert!(!density.has_parameter(), "{density}");
}
