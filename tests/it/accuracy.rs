//! The compiled log-likelihood at extreme arguments, and the model errors that protect its meaning.

use thetahat::{DataOptions, Frame, Model, Plan, Table};

use crate::support::{assert_close, get_estimates, run_with_input};

/// The largest error allowed in a value or derivative, relative to the larger of its size and 1, with
/// each positive parameter on the log scale. At a shape of 1e12, one rounding of the data moves a
/// derivative by about 1e-10.
const TOLERANCE: f64 = 2e-8;

/// The row's values, the parameter values, and the value, gradient and lower triangle of the Hessian.
type Case = (Vec<String>, Vec<f64>, Vec<f64>);

#[derive(serde::Deserialize)]
struct ModelCases {
    model: String,
    columns: Vec<String>,
    parameters: Vec<String>,
    cases: Vec<Case>,
}

fn find_case_error(
    cases: &ModelCases,
    plan: &Plan,
    model: &Model,
    (row, point, expected): &Case,
) -> Option<String> {
    let values: Vec<[f64; 1]> = row.iter().map(|cell| [cell.parse().unwrap()]).collect();
    let table = cases
        .columns
        .iter()
        .zip(&values)
        .fold(Table::new(), |table, (name, value)| table.numbers(name, value));
    let frame = Frame::new(model, table, &DataOptions::default()).unwrap();
    let at: Vec<_> = cases.parameters.iter().cloned().zip(point.iter().map(|&value| vec![value])).collect();
    let evaluation = match plan.evaluate_at(&frame, &at) {
        Ok(evaluation) => serde_json::to_value(evaluation).unwrap(),
        Err(error) => return Some(error.to_string()),
    };
    let (indices, scales): (Vec<usize>, Vec<f64>) = (cases.parameters.iter().zip(point))
        .map(|(name, value)| {
            let index = model.parameters().iter().position(|parameter| *parameter.name == **name).unwrap();
            let bound = &model.parameters()[index].lower;
            let is_positive = bound.as_ref().is_some_and(|bound| bound.open && bound.value.is_zero());
            (index, if is_positive { *value } else { value.abs().max(1.0) })
        })
        .unzip();
    let mut actual = vec![(&evaluation["loglik"], 1.0)];
    actual.extend(indices.iter().zip(&scales).map(|(&i, &scale)| (&evaluation["gradient"][i], scale)));
    for (i, j) in (0..indices.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        actual.push((&evaluation["hessian"][indices[i]][indices[j]], scales[i] * scales[j]));
    }
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).find_map(|((actual, scale), expected)| {
        let allowed = TOLERANCE * expected.abs().max(1.0 / scale);
        let is_close = actual.as_f64().is_some_and(|actual| (actual - expected).abs() <= allowed);
        (!is_close).then(|| format!("{actual}, expected {expected}"))
    })
}

/// `tests/accuracy/generate.py` writes the cases.
#[test]
fn values_gradients_and_hessians_match_mpmath() {
    let mut failures = vec![];
    for line in include_str!("../accuracy/cases.jsonl").lines() {
        let cases: ModelCases = serde_json::from_str(line).unwrap();
        let model = Model::parse(&cases.model).unwrap();
        let plan = Plan::new(&model).unwrap();
        failures.extend(cases.cases.iter().filter_map(|case| {
            let error = find_case_error(&cases, &plan, &model, case)?;
            Some(format!("{} at {:?}, {:?}: {error}", cases.model, case.0, case.1))
        }));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn fit_model(model: &str, data: &str) -> crate::support::CommandOutput {
    run_with_input(&["fit", "-e", model, "-", "--json"], data)
}

const INTERVAL_MODEL: &str =
    "data lo, hi; param r > 0; likelihood cdf(Exponential(r), hi) - cdf(Exponential(r), lo)";

#[test]
fn an_infinite_endpoint_is_accepted_in_each_spelling() {
    // Two of five rows are below 1, so exp(-r) = 3/5.
    let fit = fit_model(INTERVAL_MODEL, "lo,hi\n0,1\n-inf,1\n1,inf\n1,Inf\n1,Infinity\n")
        .assert_success()
        .parse_json();
    assert_close(get_estimates(&fit)[0], (5.0f64 / 3.0).ln(), 1e-8);
    assert_eq!(fit["rows_dropped"], 0);
}

#[test]
fn an_infinite_value_in_any_other_use_is_a_data_error() {
    let mixed = "data lo, hi; param m
        likelihood if lo == hi then pdf(Normal(m, 1), lo) else Phi(hi - m) - Phi(lo - m)";
    let models = [
        "data hi; param m; hi ~ Normal(m, 1)",
        "data lo, hi; param a; param b > 0; lo ~ Bernoulli(Phi(a + b * hi))",
        "data lo, hi; param a; param b > 0; loglik -log(1 + exp(-a - b * hi)) - lo * a",
        "data lo, hi; param m, b; likelihood Phi(1 - m - b * hi) - Phi(lo - m - b * hi)",
        "data lo, hi; param m; likelihood Phi(hi - m) - Phi(lo - m); weight hi",
    ];
    for model in models {
        fit_model(model, "lo,hi\n0,1\n1,inf\n1,2\n").assert_usage_error(&["line 3", "hi", "inf", "finite"]);
    }
    fit_model(mixed, "lo,hi\n0,inf\n1,1\ninf,inf\n").assert_usage_error(&["line 4", "lo", "finite"]);
}

#[test]
fn class_probabilities_must_add_up_to_one() {
    let data = "y,a,b,c\n1,0.2,0.5,0.3\n2,0.33,0.33,0.33\n3,0.1,0.1,0.8\n3,0.1,0.2,0.7\n1,0.6,0.2,0.2\n";
    let build_model = |probabilities: &str| {
        format!("data y, a, b, c; param p, q in (0, 1); y ~ Categorical({probabilities})")
    };
    for probabilities in
        ["[p, q, 1 - p]", "[p, 1 - p, 0.1]", "[sigmoid(p * a), sigmoid(q), 0.1]", "[0.5, 0.3, 0.1]"]
    {
        fit_model(&build_model(probabilities), data)
            .assert_usage_error(&["sum of probabilities", "must be 1"]);
    }
    let class_model = "data y = factor(y); param a[y]; y ~ Categorical(sigmoid(a))";
    fit_model(class_model, data).assert_usage_error(&["sum of probabilities"]);
    let valid = [
        "[p, q, 1 - p - q]",
        "softmax([0, p * a, q])",
        "[p, q, 1] / (1 + p + q)",
        "[0.333 * p, 0.666 * p, 1 - p]",
    ];
    for probabilities in valid {
        Model::parse(&build_model(probabilities)).unwrap();
    }
    let from_columns = build_model("[p * a + (1 - p) * q, p * b, p * c + (1 - p) * (1 - q)]");
    assert_ne!(fit_model(&from_columns, data).exit_code, 2);
    fit_model(&from_columns, &format!("{data}2,0.5,0.5,0.5\n"))
        .assert_usage_error(&["line 7", "sum of probabilities"]);
}

#[test]
fn a_squared_root_keeps_its_domain() {
    for formula in ["sqrt(a)^2", "sqrt(a) * sqrt(a)", "s^2"] {
        let model = format!("data y; param a; s = sqrt(a); loglik -(y - {formula})^2");
        assert_eq!(
            get_estimates(&fit_model(&model, "y\n-1\n-2\n").assert_success().parse_json()),
            [0.0],
            "{formula}"
        );
    }
    for model in
        ["data y; param a; loglik -(sqrt(y)^2 - a)^2", "data z = sqrt(y)^2; param a; z ~ Normal(a, 1)"]
    {
        fit_model(model, "y\n1\n-2\n").assert_usage_error(&["line 3"]);
    }
}

#[test]
fn a_model_s_own_names_shadow_built_in_functions() {
    let model = "data y; param atanh; fn besselk(x) = 2 * x; y ~ Normal(besselk(atanh), 1)";
    assert_close(get_estimates(&fit_model(model, "y\n1\n3\n").assert_success().parse_json())[0], 1.0, 1e-12);
}

#[test]
fn concentrated_gamma_data_give_the_shape_of_their_variance() {
    let fit = fit_model("data y; param a, m > 0; y ~ Gamma(a, a / m)", "y\n999.999\n1000.001\n")
        .assert_success()
        .parse_json();
    assert_close(get_estimates(&fit)[0], 1e12, 1e-6);
}
