//! Every method, and every way of writing a model, reaches the same maximum.

use thetahat::Method;

use super::*;

fn by(method: Method) -> FitOptions {
    FitOptions { method, ..FitOptions::default() }
}

/// An outcome, a 0/1 column, and a column near 50,000.
fn loans() -> [Vec<f64>; 3] {
    let income: Vec<f64> = sample_normals(400, 1).iter().map(|z| 50_000.0 + 8_000.0 * z).collect();
    let flag = sample_outcomes(income.iter().map(|_| 0.0), 2);
    [
        sample_outcomes(income.iter().zip(&flag).map(|(income, flag)| income / 10_000.0 - 5.0 - flag), 3),
        flag,
        income,
    ]
}

#[test]
fn iterative_methods_agree_on_unscaled_columns() {
    let [y, flag, income] = loans();
    let columns: Columns = &[("y", &y), ("flag", &flag), ("income", &income)];
    for text in [LOGISTIC, LINEAR] {
        let best = fit_to_convergence(text, columns);
        for (method, allowed) in
            [(Method::Newton, 1e-7), (Method::Lbfgs, 1e-6), (Method::Gd, 1e-6), (Method::Sgd, 0.1)]
        {
            let fit = try_fit(text, columns, &by(method)).unwrap();
            assert_eq!((fit.status, fit.method), (Status::Converged, method), "{:?}", fit.message);
            for (actual, expected) in fit.parameters.iter().zip(&best.parameters) {
                assert!(
                    (actual.estimate - expected.estimate).abs() < allowed * expected.se.unwrap(),
                    "{method}: {actual:?}"
                );
            }
        }
    }
}

#[test]
fn a_learning_rate_follows_the_printed_rule() {
    let options = FitOptions { learning_rate: Some(0.5), epochs: Some(1), trace: true, ..by(Method::Gd) };
    let fit =
        try_fit(LOGISTIC, &[("y", &[1.0, 0.0, 1.0, 1.0]), ("a", &[1.0, 2.0, 3.0, 4.0])], &options).unwrap();
    // From 0, h = 1/2, so the mean of (y − h)x is (1/4, 3/4).
    assert_eq!(fit.trace[1].parameters, [0.125, 0.375]);
    assert_eq!(fit.status, Status::NotConverged);
}

#[test]
fn five_ways_of_writing_logistic_regression_give_one_fit() {
    let [y, flag, income] = loans();
    let columns: Columns = &[("y", &y), ("flag", &flag), ("income", &income)];
    let vector = "data y in {0, 1}; data x = [1, ..]; param theta[x]; z = dot(theta, x)";
    let best = fit_to_convergence(LOGISTIC, columns);
    for text in [
        format!("{vector}; fn g(t) = 1 / (1 + exp(-t)); likelihood g(z)^y * (1 - g(z))^(1 - y)"),
        format!("{vector}; y ~ Bernoulli(exp(z) / (1 + exp(z)))"),
        format!("{vector}; likelihood if y == 1 then sigmoid(z) else 1 - sigmoid(z)"),
        "data y, flag, income; param a, b, c; y ~ Bernoulli(sigmoid(a + b * flag + c * income))".into(),
    ] {
        let fit = fit_to_convergence(&text, columns);
        assert_all_close(&fit.list_estimates(), &best.list_estimates(), 1e-9);
        assert_all_close(&get_standard_errors(&fit), &get_standard_errors(&best), 1e-8);
    }
}

#[test]
fn a_change_of_units_changes_one_coefficient() {
    let [y, flag, income] = loans();
    let best = fit_to_convergence(LOGISTIC, &[("y", &y), ("flag", &flag), ("income", &income)]);
    for unit in [1e-12, 1e9] {
        let scaled: Vec<f64> = income.iter().map(|value| value * unit).collect();
        let mut estimates =
            fit_to_convergence(LOGISTIC, &[("y", &y), ("flag", &flag), ("income", &scaled)]).list_estimates();
        estimates[2] *= unit;
        assert_all_close(&estimates, &best.list_estimates(), 1e-9);
    }
}

#[test]
fn a_huge_mean_with_a_small_spread_keeps_its_digits() {
    let a: Vec<f64> = sample_normals(200, 1).iter().map(|z| (30.0 * z).round()).collect();
    let y = sample_outcomes(a.iter().map(|a| a / 30.0), 2);
    let far: Vec<f64> = a.iter().map(|a| a + 1e9).collect();
    let (near_fit, far_fit) = (
        fit_to_convergence(LOGISTIC, &[("y", &y), ("a", &a)]),
        fit_to_convergence(LOGISTIC, &[("y", &y), ("a", &far)]),
    );
    assert_all_close(
        &[far_fit.list_estimates()[1], get_standard_errors(&far_fit)[1]],
        &[near_fit.list_estimates()[1], get_standard_errors(&near_fit)[1]],
        1e-8,
    );
    for family in ["Normal(m, s)", "StudentT(5, m, s)", "Gumbel(m, s)", "Cauchy(m, s)"] {
        let text = format!("data y; param m; param s > 0; y ~ {family}");
        let (near, far) = (
            fit_to_convergence(&text, &[("y", &a)]).list_estimates(),
            fit_to_convergence(&text, &[("y", &far)]).list_estimates(),
        );
        assert!(
            (far[0] - 1e9 - near[0]).abs() < 1e-5 && (far[1] - near[1]).abs() < 1e-5,
            "{family}: {near:?}, {far:?}"
        );
    }
}

#[test]
fn a_polynomial_of_high_degree_is_recovered() {
    let x: Vec<f64> = (0..21).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|x| (0..6).map(|k| x.powi(k)).sum()).collect();
    let text = "data y; data u = [1, x, x^2, x^3, x^4, x^5]; param b[u]; y ~ Normal(dot(b, u), 1)";
    assert_all_close(&fit_to_convergence(text, &[("y", &y), ("x", &x)]).list_estimates(), &[1.0; 6], 1e-8);
}

#[test]
fn a_growth_curve_needs_no_starts() {
    let t: Vec<f64> = (0..60).map(|k| 1900.0 + 2.0 * f64::from(k)).collect();
    let y: Vec<f64> = t
        .iter()
        .zip(sample_normals(60, 1))
        .map(|(t, e)| 3e8 / (1.0 + (-0.07 * (t - 1965.0)).exp()) + 1e4 * e)
        .collect();
    let text =
        "data y, t; param top, k, middle; param s > 0; y ~ Normal(top / (1 + exp(-k * (t - middle))), s)";
    assert_all_close(
        &fit_to_convergence(text, &[("y", &y), ("t", &t)]).list_estimates()[..3],
        &[3e8, 0.07, 1965.0],
        1e-3,
    );
}

#[test]
fn a_mixture_leaves_a_symmetric_start() {
    let y: Vec<f64> = sample_normals(300, 1)
        .iter()
        .enumerate()
        .map(|(row, z)| z + if row % 3 == 0 { 6.0 } else { 0.0 })
        .collect();
    let text = |start: &str| {
        format!(
            "data y; param w in (0, 1); param m1 {start}; param m2 {start}; param s1, s2 > 0; likelihood w * pdf(Normal(m1, s1), y) + (1 - w) * pdf(Normal(m2, s2), y)"
        )
    };
    let (poor, best) =
        (fit_to_convergence(&text("start 2"), &[("y", &y)]), fit_to_convergence(&text(""), &[("y", &y)]));
    assert_all_close(&[poor.loglik], &[best.loglik], 1e-10);
    assert!(((poor.list_estimates()[1] - poor.list_estimates()[2]).abs() - 6.0).abs() < 0.4);
    assert!(get_standard_errors(&poor).iter().all(|se| (0.01..0.2).contains(se)));
}

#[test]
fn the_higher_of_two_maxima_is_reported_and_the_other_noted() {
    let fit = fit_to_convergence(
        "data y; param m start -9; y ~ Cauchy(m, 1)",
        &[("y", &[-10.0, -9.5, 10.0, 10.2, 10.4])],
    );
    assert!(fit.list_estimates()[0] > 10.0);
    assert!(fit.notes[0].contains("2 different maxima"), "{:?}", fit.notes);
}
