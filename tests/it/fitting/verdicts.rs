//! A likelihood with no trustworthy maximum says why, in the user's names.

use super::*;

#[track_caller]
pub(super) fn check(text: &str, columns: Columns, status: Status, words: &[&str]) -> Fit {
    let fit = fit_model(text, columns);
    let message = fit.message.as_deref().unwrap_or_default();
    assert_eq!(fit.status, status, "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(status.is_success() || fit.parameters.iter().all(|row| row.se.is_none()));
    fit
}

const SIX: &[f64] = &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

#[test]
fn separable_classes() {
    for link in ["sigmoid", "Phi"] {
        let columns: Columns = &[("y", &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0]), ("dose", SIX)];
        check(
            &LOGISTIC.replace("sigmoid", link),
            columns,
            Status::NoMaximum,
            &["theta[dose] runs to +infinity", "prior"],
        );
    }
}

#[test]
fn a_flag_whose_rows_all_succeed() {
    let columns: Columns = &[
        ("y", &[0.0, 1.0, 0.0, 1.0, 1.0, 1.0]),
        ("age", &[1.0, 2.0, 3.0, 1.0, 2.0, 3.0]),
        ("flag", &[0.0, 0.0, 0.0, 0.0, 1.0, 1.0]),
    ];
    let fit = check(LOGISTIC, columns, Status::NoMaximum, &["theta[flag] runs to +infinity"]);
    assert!(!fit.message.unwrap().contains("age"));
}

#[test]
fn a_weak_prior_cures_separation() {
    fit_to_convergence(
        &format!("{LOGISTIC}; theta ~ Normal(0, 1000)"),
        &[("y", &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0]), ("dose", SIX)],
    );
}

#[test]
fn a_level_whose_counts_are_all_zero() {
    let text = "data y; data x = [1, factor(site)]; param theta[x]; y ~ Poisson(exp(dot(theta, x)))";
    let columns: Columns =
        &[("y", &[3.0, 1.0, 0.0, 0.0, 2.0, 5.0]), ("site", &[1.0, 1.0, 2.0, 2.0, 3.0, 3.0])];
    check(text, columns, Status::NoMaximum, &["theta[site=2] runs to -infinity"]);
}

#[test]
fn an_intercept_beside_every_indicator() {
    let text = "data y; data x = [1, onehot(sex)]; param b[x]; param s > 0; y ~ Normal(dot(b, x), s)";
    let columns: Columns = &[("y", SIX), ("sex", &[0.0, 1.0, 1.0, 0.0, 1.0, 0.0])];
    check(text, columns, Status::NotIdentified, &["b[intercept], b[sex=0] and b[sex=1]", "1 : -1 : -1"]);
}

#[test]
fn a_curved_ridge() {
    let text = "data y, x; param a, b > 0; param s > 0; y ~ Normal(a * b * x, s)";
    check(
        text,
        &[("y", &[2.0, 5.0, 5.0, 9.0, 9.0, 13.0]), ("x", SIX)],
        Status::NotIdentified,
        &["a and b are"],
    );
}

#[test]
fn a_parameter_that_the_likelihood_never_uses() {
    check("data y; param m, spare; y ~ Normal(m, 1)", &[("y", SIX)], Status::NotIdentified, &["spare is"]);
}

#[test]
fn counts_with_too_little_spread_for_a_negative_binomial() {
    let text = "data y; param mu, size > 0; y ~ NegativeBinomial(mu, size)";
    check(text, &[("y", &[2.0, 3.0, 3.0, 3.0, 3.0, 4.0])], Status::NoMaximum, &["size runs to +infinity"]);
}

#[test]
fn an_exact_fit_has_no_scale() {
    let y: Vec<f64> = SIX.iter().map(|x| 0.1 + 0.7 * x).collect();
    check(LINEAR, &[("y", &y), ("a", SIX)], Status::NoMaximum, &["unbounded", "sigma runs to 0"]);
    check(
        "data y; param m; param s > 0; y ~ Normal(m, s)",
        &[("y", &[0.1; 3])],
        Status::NoMaximum,
        &["s runs to 0"],
    );
}

#[test]
fn a_weibull_whose_location_runs_onto_the_smallest_value() {
    let y: Vec<f64> = (1..30).map(|k| 5.0 + (-(f64::from(k) / 30.0).ln()).powi(2)).collect();
    let text = "param m; data y > m; param k, s > 0; loglik log(k / s) + (k - 1) * log((y - m) / s) - ((y - m) / s)^k";
    check(text, &[("y", &y)], Status::NoMaximum, &["unbounded"]);
}

#[test]
fn a_maximum_on_a_bound_leaves_the_other_errors() {
    let text = "data y, x; param a; param b >= 0; y ~ Normal(a + b * x, 2)";
    let fit =
        check(text, &[("y", &[6.0, 4.0, 5.0, 3.0, 1.0, 2.0]), ("x", SIX)], Status::Boundary, &["b = 0"]);
    assert_eq!((fit.list_estimates()[1], fit.parameters[1].se), (0.0, None));
    assert_all_close(
        &[fit.list_estimates()[0], fit.parameters[0].se.unwrap()],
        &[3.5, 2.0 / 6f64.sqrt()],
        1e-9,
    );
}

#[test]
fn a_bad_request_names_its_cause() {
    let refusal =
        |options: FitOptions| try_fit(LINEAR, &[("y", SIX), ("a", SIX)], &options).unwrap_err().to_string();
    assert!(
        refusal(FitOptions { fix: vec![("sigam".into(), vec![1.0])], ..FitOptions::default() })
            .contains("`sigam`")
    );
    assert!(
        refusal(FitOptions { start: vec![("sigma".into(), vec![-1.0])], ..FitOptions::default() })
            .contains("above 0")
    );
    assert!(refusal(FitOptions { level: 95.0, ..FitOptions::default() }).contains("0.95"));
}
