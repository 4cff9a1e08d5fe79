//! A derivation states each result with its conditions, and omits those that do not hold.

use thetahat::Model;

/// Returns the text of the derivation of `source`, with each run of whitespace as one space.
fn derive_text(source: &str) -> String {
    Model::parse(source).unwrap().derive().to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn closed_forms_are_clamped_to_the_domain() {
    for (source, expected) in [
        ("param t >= 0; x ~ Normal(t, 1)", "max(0, sum(x) / n)"),
        ("param t >= 0; x ~ Normal(t^2, 1)", "sqrt(max(0, sum(x) / n))"),
        ("param t >= 0; x ~ Normal(exp(t), 1)", "log(max(1, sum(x) / n))"),
        ("param t in [1, 2]; x ~ Exponential(t)", "min(2, max(1, n / sum(x)))"),
        ("param t >= 0; x ~ Laplace(t, 1)", "max(0, median(x))"),
    ] {
        let derivation = Model::parse(&format!("data x; {source}")).unwrap().derive();
        assert_eq!(derivation.closed_form[0].1.to_string(), expected);
        assert!(derivation.closed_form_proof.is_global, "{source}");
    }
}

#[test]
fn stationary_point_that_a_constraint_may_exclude_is_not_a_closed_form() {
    for source in [
        "data x, y; param a; param b >= a; x ~ Normal(a, 1); y ~ Normal(b, 1)",
        "data x, y; param a, b >= 0; y ~ Normal(a + b * x, 1)",
        "data x; param t >= 1; x ~ Normal(1 / t, 1)",
    ] {
        assert!(Model::parse(source).unwrap().derive().closed_form.is_empty(), "{source}");
        assert!(derive_text(source).contains("on the boundary"), "{source}");
    }
}

#[test]
fn unidentified_parameters_are_named_and_have_no_variance() {
    for (source, expected) in [
        ("data y; param a, b; param s > 0; y ~ Normal(a + b, s)", "[a, b]"),
        ("data y; param m; param s, t > 0; y ~ Normal(m, sqrt(s^2 + t^2))", "[s, t]"),
        ("data y; data x = [1, onehot(g)]; param b[x]; y ~ Normal(dot(b, x), 1)", "[b]"),
        ("data y; data x = [1, ..]; param a; param b[x]; y ~ Normal(a + dot(b, x), 1)", "[a, b]"),
        ("data y, u; data v = 1 - u; param a, b, c; y ~ Poisson(exp(a + b * u + c * v))", "[a, b, c]"),
        ("data y; data x = [u, v, u - 2 * v]; param b[x]; y ~ Normal(dot(b, x), 1)", "[b]"),
        (
            "data y; data x = [1, u, u^2, u * v, u > 100, factor(g)]; param b[x]; y ~ Normal(dot(b, x), 1)",
            "[]",
        ),
        ("data y; param a; param b > a; y ~ Uniform(a, b)", "[]"),
        ("data x, y; param a, b; y ~ Normal(a + b * max(x - 100, 0), 1)", "[]"),
        ("data y; param a, b; y ~ Normal(a + b, 1); a ~ Normal(0, 1)", "[]"),
    ] {
        let derivation = Model::parse(source).unwrap().derive();
        assert_eq!(format!("{:?}", derivation.unidentified_parameters), expected, "{source}");
        assert!(
            derivation
                .variances
                .iter()
                .all(|(symbol, _)| !derivation.unidentified_parameters.contains(symbol))
        );
    }
}

#[test]
fn concavity_is_not_claimed_across_a_pole_or_on_a_nonconvex_domain() {
    for source in ["data y; param t; y ~ Poisson(t^2)", "data y; param t; loglik -(y - t)^2 + log(t^2 - 1)"] {
        let derivation = Model::parse(source).unwrap().derive();
        assert!(!derivation.is_concave && !derivation.is_estimate_global, "{source}");
    }
}

#[test]
fn prior_does_not_cancel_a_convex_term_of_every_row() {
    let model = Model::parse("data y; param t > 0; y ~ Uniform(0, t); t ~ Gamma(2, 1)").unwrap();
    assert!(!model.derive().is_concave);
}

#[test]
fn statements_carry_their_conditions() {
    let define_tilted = |sign: &str| {
        let density = format!("exp(t * y {sign} t^2 / 2 - y^2 / 2) / sqrt(2 * pi)");
        format!("distribution y ~ Tilted(t) {{ density {density} }}; data y; param t; y ~ Tilted(t)")
    };
    let regression = "data y; data x = [..]; param b[x]";
    for (source, expected) in [
        ("data x; param t; x ~ Normal(exp(t), 1)", "global maximum, provided that ∑ᵢ xᵢ > 0"),
        ("data x; param t >= 0; x ~ Normal(t^2, 1)", "gradient is 0 in the interior of the domain"),
        ("data x; param t; x ~ Normal(t^3, 1)", "Provided that t ≠ 0"),
        (&format!("{regression} >= 0; y ~ Normal(dot(b, x), 1)"), "only if it lies in the domain"),
        (
            &format!("{regression}; param s > 0; y ~ Normal(dot(b, x), s)"),
            "definite provided that the columns",
        ),
        (&format!("{regression}; loglik -(dot(b, x) - y)^2"), "η = X b"),
        (&define_tilted("+"), "not shown to be normalised"),
        (
            "distribution y ~ Waiting(m) { where m > 0; support y > 0; density exp(-y / m) / m; mean 2 * m }
  data y; param m; y ~ Waiting(m)",
            "not shown to be normalised, with any moments",
        ),
        (&define_tilted("-"), "≈ 1/n"),
    ] {
        let text = derive_text(source);
        assert!(text.contains(expected), "expected `{expected}` in {text}");
    }
}
