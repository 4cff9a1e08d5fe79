//! `thetahat check`, on correct claims and on common errors.

use crate::support::run_command;

#[track_caller]
fn assert_verdict(model: &str, option: &str, claim: &str, verdict: &str) -> String {
    let source: &[&str] = if model.contains(';') { &["-e", model] } else { &[model] };
    let run = run_command(&[&["check"], source, &[option, claim, "--json"]].concat());
    let json = run.parse_json();
    assert_eq!(
        (json["verdict"].as_str(), run.exit_code),
        (Some(verdict), (verdict == "refuted").into()),
        "{claim}: {json:#}"
    );
    assert_eq!(json["counterexample"].is_object(), verdict == "refuted");
    json["slip"].as_str().unwrap_or_default().into()
}

#[test]
fn correct_claims_are_proved() {
    for (model, option, claim) in [
        ("logistic", "--gradient", "theta=sum((y - h) * x[j])"),
        ("logistic", "--gradient", "theta=sum(x[j] * (y - 1 / (1 + exp(-dot(theta, x)))))"),
        ("logistic", "--loglik", "sum(y * dot(theta, x) - log(1 + exp(dot(theta, x))))"),
        ("logistic", "--loglik", "sum(log(sigmoid((2 * y - 1) * dot(theta, x))))"),
        ("logistic", "--cost", "-sum(y * log(h) + (1 - y) * log(1 - h))"),
        ("normal", "--loglik", "-n / 2 * log(2 * pi * sigma^2) - sum((y - mu)^2) / (2 * sigma^2)"),
        ("normal", "--gradient", "mu=(sum(y) - n * mu) / sigma^2"),
        ("normal", "--estimate", "sigma=sqrt(sum(y^2) / n - (sum(y) / n)^2)"),
        ("bernoulli", "--estimate", "p=sum(y) / n"),
        ("multinomial", "--gradient", "W=sum((y[k] - p[k]) * x[j])"),
        (
            "examples/houses.mle",
            "--estimate",
            "a=sum((size - sum(size) / n) * price) / sum((size - sum(size) / n)^2)",
        ),
        ("examples/coin-beta-prior.mle", "--estimate", "p=(sum(y) + a - 1) / (n + a + b - 2)"),
        ("examples/ridge.mle", "--cost", "sum((y - dot(theta, x))^2) + sigma^2 / tau^2 * sum(theta[k]^2, k)"),
        ("probit", "--loglik", "sum(y * log(Phi(z)) + (1 - y) * log(Phi(-z)))"),
        ("probit", "--cost", "-sum(y * log(Phi(z)) + (1 - y) * log(Phi(-z)))"),
        ("data y; param m < 1000; y ~ Normal(m, 1)", "--gradient", "m=sum(y - m)"),
        ("data y; param β₀; y ~ StudentT(2, β₀, 1)", "--gradient", "β0=sum(3 * (y - β₀) / (2 + (y - β0)^2))"),
        ("data t; param h; t ~ Uniform(0, h); h ~ Pareto(1.5, 2)", "--estimate", "h=max(max(t), 1.5)"),
        ("data y; param b > 0; y ~ Uniform(0, b)", "--estimate", "b=max(y)"),
    ] {
        assert_verdict(model, option, claim, "proved");
    }
}

#[test]
fn refutation_classifies_the_error() {
    for (model, option, claim, error_description) in [
        ("logistic", "--gradient", "theta=sum((h - y) * x[j])", "sign is reversed"),
        ("logistic", "--gradient", "theta=sum((h - y) * x[j]) / n", "gradient of the cost"),
        (
            "logistic",
            "--gradient",
            "theta=sum((y / h - (1 - y) / (1 - h)) * x[j])",
            "chain-rule factor is missing: h * (1 - h)",
        ),
        ("logistic", "--gradient", "theta=sum(y - h)", "chain-rule factor is missing: x[j]"),
        ("logistic", "--gradient", "theta=(y - h) * x[j]", "single row"),
        ("logistic", "--cost", "sum(y * log(h) + (1 - y) * log(1 - h))", "sign is reversed"),
        ("normal", "--gradient", "mu=2 * sum(y - mu) / sigma^2", "constant factor"),
        ("normal", "--gradient", "sigma=sum((y - mu)^2) / sigma^3", "term is missing: -n / sigma"),
        ("normal", "--gradient", "sigma=-1 / sigma + sum((y - mu)^2) / sigma^3", "lost its factor of n"),
        (
            "normal",
            "--loglik",
            "-n * log(sigma) - sum((y - mu)^2) / (2 * sigma^2)",
            "constant term is missing",
        ),
        ("normal", "--cost", "sum(y^2)", "depends on mu"),
        ("normal", "--estimate", "sigma=sum((y - mu)^2) / n", "square root"),
        ("exponential", "--estimate", "lambda=sum(y) / n", "reciprocal"),
        ("examples/ridge.mle", "--gradient", "theta=sum((y - mu) * x[j]) / sigma^2", "prior"),
        ("data y; param mu > 1; y ~ Normal(mu, 1)", "--estimate", "mu=sum(y) / n", "outside the domain"),
    ] {
        let description = assert_verdict(model, option, claim, "refuted");
        assert!(description.contains(error_description), "{claim}: {description}");
    }
    assert_verdict("normal", "--estimate", "sigma=sqrt(sum((y - mu)^2) / (n - 1))", "refuted");
    assert_verdict("normal", "--estimate", "mu=1.00001 * sum(y) / n", "refuted");
    assert_verdict(
        "examples/coin-beta-prior.mle",
        "--estimate",
        "p=(sum(y) + b - 1) / (n + a + b - 2)",
        "refuted",
    );
    assert_verdict("normal", "--estimate", "sigma=-sqrt(sum((y - mu)^2) / n)", "refuted");
}

const NONNEGATIVE_MEAN: &str = "data x; param t >= 0; x ~ Normal(t, 1)";
const LAPLACE: &str = "data x; param mu; param b > 0; x ~ Laplace(mu, b)";
const GAMMA: &str = "data y; param a, b > 0; y ~ Gamma(a, b)";
const DIRECTION: &str = "data x; param mu; loglik cos(x - mu)";
const HALF_ANGLE: &str = "2 * atan(sum(sin(x)) / (sqrt(sum(sin(x))^2 + sum(cos(x))^2) + sum(cos(x))))";

#[test]
fn small_and_local_errors_are_refuted() {
    for (model, option, claim) in [
        ("normal", "--gradient", "mu=sum(y - mu) / sigma^2 + 1e-14"),
        ("normal", "--gradient", "mu=sum(y - mu) / sigma^2 + (mu > 1000)"),
        ("normal", "--gradient", "mu=sum(y - mu) / sigma^2 + sum(y == 7)"),
        ("normal", "--gradient", "mu=sum(y - mu) / max(sigma, 1e-4)^2"),
        ("normal", "--cost", "n * log(sigma) + sum((y - mu)^2) / (2 * sigma^2) + (mu > 1000)"),
        ("normal", "--cost", "n * log(sigma) + sum((y - mu)^2) / (2 * sigma^2) + 1e-12 * mu"),
        (
            "normal",
            "--loglik",
            "-n / 2 * log(2 * 3.14159265358979 * sigma^2) - sum((y - mu)^2) / (2 * sigma^2)",
        ),
        ("normal", "--loglik", "-n / 2 * log(2 * pi * sigma^2) - sum((y - mu)^2) / (2 * sigma^2) + 1e-50"),
        ("normal", "--estimate", "mu=sum(y) / n + 1e-40"),
        ("normal", "--estimate", "mu=sum(y) / min(n, 50)"),
        ("normal", "--estimate", "mu=abs(sum(y)) / n"),
        ("bernoulli", "--estimate", "p=max(sum(y) / n, 0.001)"),
        (NONNEGATIVE_MEAN, "--estimate", "t=mean(x)"),
        (LAPLACE, "--estimate", "mu=median(x) + 1e-9"),
        (GAMMA, "--estimate", "a=b * mean(y) * (1 + 1e-12)"),
        (DIRECTION, "--estimate", "mu=atan(sum(sin(x)) / sum(cos(x)))"),
        (DIRECTION, "--estimate", &format!("mu={HALF_ANGLE} + 1e-11")),
        ("data x; param t; x ~ Uniform(t, t + 1)", "--estimate", "t=min(x) + 1e-12"),
        ("data x; param t; loglik (x - t)^2", "--estimate", "t=mean(x)"),
    ] {
        assert_verdict(model, option, claim, "refuted");
    }
}

#[test]
fn true_claims_survive_cancellation_overflow_and_ties() {
    for (model, option, claim, verdict) in [
        ("normal", "--estimate", "sigma=sqrt(sum((y + 1e9)^2) / n - (sum(y + 1e9) / n)^2)", "proved"),
        ("normal", "--estimate", "mu=log(exp(sum(y) + 1000)) / n - 1000 / n", "proved"),
        (
            "normal",
            "--loglik",
            "log(prod(exp(-(y - mu)^2 / (2 * sigma^2)) / sqrt(2 * pi) / sigma))",
            "proved",
        ),
        ("normal", "--cost", "n * log(sigma) + sum((y - mu)^2) / (2 * sigma^2) + 1e30", "proved"),
        ("linear", "--cost", "sum((y - dot(theta, x))^2) / (2 * n)", "proved"),
        ("bernoulli", "--estimate", "p=1 / (1 + sum(1 - y) / sum(y))", "proved"),
        (NONNEGATIVE_MEAN, "--estimate", "t=max(mean(x), 0)", "proved"),
        (GAMMA, "--estimate", "a=b * mean(y)", "unproved"),
        (LAPLACE, "--gradient", "mu=sum((x > mu) - (x < mu)) / b", "unproved"),
        (DIRECTION, "--estimate", &format!("mu={HALF_ANGLE} + 2 * pi"), "unproved"),
        ("data x; param t; x ~ Uniform(t, t + 1)", "--estimate", "t=max(x) - 1", "unproved"),
        ("data x; param t; x ~ Normal(t^2, 1)", "--estimate", "t=-sqrt(max(0, mean(x)))", "unproved"),
    ] {
        assert_verdict(model, option, claim, verdict);
    }
}

#[test]
fn proof_of_an_estimate_states_its_conditions() {
    let model = "data x; param t; x ~ Normal(exp(t), 1)";
    let json = run_command(&["check", "-e", model, "--estimate", "t=log(mean(x))", "--json"]).parse_json();
    assert_eq!((&json["verdict"], &json["conditions"]), (&"proved".into(), &["sum(x) > 0"].into()));
}

#[test]
fn refutation_text_matches_snapshot() {
    insta::assert_snapshot!(
        run_command(&["check", "normal", "--gradient", "sigma=n / sigma + sum((y - mu)^2) / sigma^3"]).stdout
    );
}

#[test]
fn invalid_claim_is_a_usage_error() {
    run_command(&["check", "normal", "--gradient", "sigam=0"]).assert_usage_error(&["did you mean `sigma`?"]);
    run_command(&["check", "normal", "--loglik", "sum(y - mew)"]).assert_usage_error(&["unknown name `mew`"]);
    run_command(&["check", "normal", "--estimate", "mu=mu"]).assert_usage_error(&["cannot use `mu` itself"]);
    run_command(&["check", "normal", "--cost", "sum((y - mu)^2) / m"])
        .assert_usage_error(&["the number of rows is `n`"]);
}
