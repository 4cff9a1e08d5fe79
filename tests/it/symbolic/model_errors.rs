//! The diagnostics for invalid models.

use thetahat::Model;

#[test]
fn diagnostics_match_snapshot() {
    let models = [
        "data y; param mu; y ~ Normal(mu, sigma)",
        "data y; param mu; param sigma > 0; y ~ Normal(mu, sigam)",
        "data y; param mu; y ~ Normal(mu, 1",
        "data y; param mu; y ~ Normal(mu)",
        "data y; param mu; y ~ Normal(mu, var = 1)",
        "data y; param mu; y ~ Normal(mu, -1)",
        "data y; param mu; y ~ normal(mu, 1)",
        "data y; param a; loglik -exp(a, y)",
        "data y; param a; loglik -2a * y",
        "data y; param a; loglik -a(y - 1)",
        "data y; param a; likelihood a^y / y!",
        "data y; parameter a; y ~ Poisson(a)",
        "data y; param a = 1; y ~ Poisson(a)",
        "data y; param y; y ~ Poisson(1)",
        "data y; param a",
        "data y; y ~ Poisson(2)",
        "data y; param a; u = v; v = u + a; y ~ Poisson(u)",
        "data y; param theta[x]; y ~ Poisson(1)",
        "data y; data x = [1, ..]; param theta[x]; y ~ Normal(theta * x, 1)",
        "data y; param a; loglik -sum((y - a)^2)",
        "data y; param a; logprior -a * y; y ~ Poisson(a)",
        "data y; param s > 0; y / s ~ Normal(0, 1)",
        "data y; param a; y ~ Binomial(n, a)",
    ];
    let diagnostics: Vec<String> =
        models.iter().map(|text| Model::parse(text).expect_err(text).to_string()).collect();
    insta::assert_snapshot!(diagnostics.join("\n\n"));
}

#[test]
fn unicode_operators_and_crlf_are_parsed() {
    let unicode_model =
        Model::parse("\u{FEFF}data y\r\nparam μ\r\nparam σ ≥ 0\r\nloglik −log(σ) − (y − μ)² ÷ (2 × σ²)\r\n")
            .unwrap();
    let ascii_model =
        Model::parse("data y; param μ; param σ >= 0; loglik -log(σ) - (y - μ)^2 / (2 * σ^2)").unwrap();
    assert_eq!(unicode_model.likelihood(), ascii_model.likelihood());
}

#[test]
fn keywords_and_builtin_names_can_be_shadowed() {
    let model =
        Model::parse("data weight, n; param gamma; fn exp(z) = 2 * z; weight ~ Normal(exp(gamma) * n, 1)")
            .unwrap();
    assert_eq!(
        model.derive().closed_form[0].1,
        model.parse_formula("sum(weight * n) / (2 * sum(n^2))").unwrap()
    );
    assert_eq!(model.facts().row_count.to_string(), "N");
}

#[test]
fn unused_name_produces_a_note() {
    let model = Model::parse("data y, z; param a, b; y ~ Normal(a, 1)").unwrap();
    assert_eq!(
        model.notes(),
        ["the likelihood never uses the data `z`", "the likelihood never uses the parameter `b`"]
    );
}
