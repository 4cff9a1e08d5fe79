//! Rank, poles, limits at infinity and rounding error each give the right status and digits.

use super::verdicts::check;
use super::*;

#[test]
fn complementary_indicators_are_not_identified_for_any_seed() {
    for seed in 0..10 {
        let age: Vec<f64> = sample_normals(500, seed).iter().map(|z| (50.0 + 20.0 * z).round()).collect();
        let male = sample_outcomes(age.iter().map(|_| 0.0), seed + 100);
        let female: Vec<f64> = male.iter().map(|male| 1.0 - male).collect();
        let y = sample_outcomes(age.iter().map(|age| age / 50.0 - 1.0), seed + 200);
        let columns: Columns = &[("y", &y), ("age", &age), ("male", &male), ("female", &female)];
        for text in [LOGISTIC, LINEAR] {
            check(
                text,
                columns,
                Status::NotIdentified,
                &["theta[intercept], theta[male] and theta[female]", "1 : -1 : -1"],
            );
        }
    }
}

#[test]
fn covariate_that_is_constant_within_levels_is_not_identified() {
    let level: Vec<f64> = (0..6_000).map(|row| f64::from(row % 30)).collect();
    let income: Vec<f64> = level.iter().map(|level| 5e4 + 0.37 * level * level).collect();
    let text = "data y; data x = [1, income, factor(level)]; param b[x]; y ~ Bernoulli(sigmoid(dot(b, x)))";
    let y = sample_outcomes(level.iter().map(|_| 0.0), 1);
    check(text, &[("y", &y), ("income", &income), ("level", &level)], Status::NotIdentified, &["b[income]"]);
}

#[test]
fn square_of_integer_dates_is_identified() {
    let day: Vec<f64> = (0..300).map(|row| f64::from(row % 31 - 15)).collect();
    let date: Vec<f64> = day.iter().map(|day| 20_240_316.0 + day).collect();
    let y: Vec<f64> =
        day.iter().zip(sample_normals(300, 1)).map(|(day, error)| day * day / 100.0 + error).collect();
    let text = "data y; data x = [1, t, t^2]; param b[x]; param s > 0; y ~ Normal(dot(b, x), s)";
    let [centered, uncentered] = [&day, &date].map(|t| fit_to_convergence(text, &[("y", &y), ("t", t)]));
    let summarize = |fit: &Fit| [fit.loglik, fit.list_estimates()[2], get_standard_errors(fit)[2]];
    assert_all_close(&summarize(&uncentered), &summarize(&centered), 1e-7);
}

#[test]
fn limit_above_every_local_maximum_is_no_maximum() {
    // The likelihood in u = 1/k has a local maximum near u = 1, and is higher at u = 0.
    let text = "data y; param k > 0; loglik -y / k + 0.9 * exp(-10 * (log(k))^2)";
    check(text, &[("y", &[1.0, 1.0])], Status::NoMaximum, &["k runs to +infinity"]);
}

#[test]
fn pole_of_a_weighted_density_is_no_maximum() {
    let y: Vec<f64> = (1..25).map(|rank| 0.6 + (-(f64::from(rank) / 25.0).ln()).powi(3)).collect();
    let text = "data y, count; weight count; param k, s > 0; param origin; likelihood pdf(Weibull(k, s), y - origin)";
    check(text, &[("y", &y), ("count", &[4_000.0; 24])], Status::NoMaximum, &["unbounded", "origin"]);
}

#[test]
fn plateau_of_one_censoring_interval_is_no_estimate() {
    let text = "data lo, hi; param k, s > 0; likelihood cdf(Weibull(k, s), hi) - cdf(Weibull(k, s), lo)";
    let status = fit_model(text, &[("lo", &[3.0]), ("hi", &[11.0])]).status;
    assert!(matches!(status, Status::NoMaximum | Status::NotIdentified), "{status:?}");
}

#[test]
fn concave_loss_with_few_rows_in_its_quadratic_region_converges() {
    let x: Vec<f64> = sample_normals(81, 1).iter().map(|z| 20.0 + 5.0 * z).collect();
    let y: Vec<f64> =
        x.iter().zip(sample_normals(81, 2)).map(|(x, error)| 2e4 + 3e3 * x + 1e4 * error).collect();
    let text =
        "data x, y; param a, b; r = y - a - b * x; loglik -(if abs(r) <= 1 then r^2 / 2 else abs(r) - 1 / 2)";
    let [a, b] = fit_to_convergence(text, &[("x", &x), ("y", &y)]).list_estimates()[..] else { panic!() };
    let influences = x.iter().zip(&y).map(|(x, y)| (x, (y - a - b * x).clamp(-1.0, 1.0)));
    let scores =
        influences.fold([0.0; 2], |[sum, moment], (x, influence)| [sum + influence, moment + x * influence]);
    assert!(scores.iter().all(|score: &f64| score.abs() < 1e-5), "{scores:?}");
}

#[test]
fn separation_beside_a_lasso_penalty_is_no_maximum() {
    let text = "data y in {0, 1}; data x = [u]; param a, b[x]; b ~ Laplace(0, 1); y ~ Bernoulli(sigmoid(a + dot(b, x)))";
    check(
        text,
        &[("y", &[0.0; 20]), ("u", &sample_normals(20, 1))],
        Status::NoMaximum,
        &["a runs to -infinity"],
    );
}

#[test]
fn cancellation_in_a_formula_is_overcome_in_extended_precision() {
    // The mean is exactly m, but double precision leaves it four digits.
    let text = "data y; param m; loglik -(y - (sqrt(1e24 + 2e12 * m + m^2) - 1e12))^2 / 2";
    let fit = fit_to_convergence(text, &[("y", &[1.0, 2.0, 4.0, 4.5])]);
    assert_all_close(
        &[fit.list_estimates()[0], get_standard_errors(&fit)[0], fit.loglik],
        &[2.875, 0.5, -4.09375],
        1e-9,
    );
}

#[test]
fn rare_baseline_level_among_many_rows_has_exact_errors() {
    let row_count = 260_000;
    let level: Vec<f64> =
        (0..row_count).map(|row| if row % 33_001 == 5 { 0.0 } else { f64::from(1 + row % 2) }).collect();
    let x = sample_normals(level.len(), 1);
    let y = sample_outcomes(x.iter().zip(&level).map(|(x, level)| 0.3 * x + 1.0 - level), 2);
    let text = "data y; data x = [1, u, factor(level)]; param b[x]; y ~ Bernoulli(sigmoid(dot(b, x)))";
    let columns: Columns = &[("y", &y), ("u", &x), ("level", &level)];
    let exact = try_fit(text, columns, &FitOptions { shortcuts: false, ..FitOptions::default() }).unwrap();
    assert_all_close(
        &get_standard_errors(&fit_to_convergence(text, columns)),
        &get_standard_errors(&exact),
        1e-4,
    );
}

#[test]
fn profile_that_flattens_above_its_cutoff_has_no_endpoint() {
    // The profile tends to −0.5 as k grows, until exp(k) overflows.
    let text = "data y; param k; loglik -(y - exp(k) / (1 + exp(k) + exp(k / 2)))^2 * 2";
    let fit =
        try_fit(text, &[("y", &[0.5])], &FitOptions { profile: true, ..FitOptions::default() }).unwrap();
    assert_eq!(
        (fit.status, fit.parameters[0].lower, fit.parameters[0].upper),
        (Status::Converged, None, None)
    );
}

#[test]
fn difference_of_survival_functions_with_one_support_test_keeps_its_digits() {
    // 400 standard deviations out, where even extended precision cannot subtract 1 - Phi.
    let columns: Columns = &[("y", &[1000.0]), ("limit", &[1100.0])];
    let compute_loglik = |declarations: &str, difference: &str| {
        let text =
            format!("{declarations}; param m; likelihood {difference}").replace("D", "LogNormal(m, 0.02)");
        evaluate_model(&text, columns, &[("m", &[-1.0])]).loglik
    };
    let expected = compute_loglik("data y, limit > 0", "cdf(D, limit) - cdf(D, y)");
    for declarations in ["data y > 0; data limit", "data y; data limit > 0"] {
        assert_all_close(&[compute_loglik(declarations, "sf(D, y) - sf(D, limit)")], &[expected], 1e-10);
    }
}

#[test]
fn parameter_without_curvature_reaches_the_edge_of_the_support() {
    let y: Vec<f64> = (1..=1851).map(|rank| 0.0004 * (f64::from(rank) / 1851.0).powf(-1.0 / 3.0)).collect();
    let fit = fit_model("data y > 0; param b; param s > 0; y ~ Pareto(exp(b), s)", &[("y", &y)]);
    let shape = 1851.0 / y.iter().map(|y| (y / 0.0004).ln()).sum::<f64>();
    assert_eq!(fit.status, Status::Boundary);
    assert_all_close(&fit.list_estimates(), &[0.0004f64.ln(), shape], 1e-6);
}
