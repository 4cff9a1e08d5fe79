//! Likelihoods that jump, and maxima that derivatives alone would misjudge.

use super::*;

#[test]
fn a_change_point_is_the_middle_of_the_best_gap() {
    let year: Vec<f64> = (1950..1962).map(f64::from).collect();
    let y = [4.0, 6.0, 5.0, 3.0, 7.0, 5.0, 4.0, 6.0, 5.0, 1.0, 0.0, 2.0];
    let text = "data y, year; param a, b > 0; param c; y ~ Poisson(if year < c then a else b)";
    let fit = fit_to_convergence(text, &[("y", &y), ("year", &year)]);
    assert_all_close(&fit.list_estimates(), &[5.0, 1.0, 1958.5], 1e-8);
    assert_eq!(fit.parameters[2].se, None);
}

#[test]
fn the_far_side_of_a_jump_may_be_higher() {
    let fit = fit_to_convergence("data y; param m; loglik -(y - m)^2 + 3 * (m > 1)", &[("y", &[-0.5, 0.5])]);
    assert_all_close(&[fit.list_estimates()[0], fit.loglik], &[1.0, 3.5], 1e-8);
    assert!(fit.notes.iter().any(|note| note.contains("jumps as m")), "{:?}", fit.notes);
}

#[test]
fn absolute_deviations_on_a_column_far_from_zero() {
    let (y, x) =
        (sample_normals(41, 1), sample_normals(41, 2).iter().map(|z| (30.0 * z).round()).collect::<Vec<_>>());
    let shifted: Vec<f64> = x.iter().map(|x| x + 1e9).collect();
    let text = "data y; data x = [1, t]; param b[x]; loglik -abs(y - dot(b, x))";
    let [near, far] = [&x, &shifted].map(|t| fit_to_convergence(text, &[("y", &y), ("t", t)]));
    assert_all_close(&[far.list_estimates()[1], far.loglik], &[near.list_estimates()[1], near.loglik], 1e-7);
}

#[test]
fn unused_parameters_do_not_change_together() {
    let fit = fit_model("data y; param m, a, b; y ~ Normal(m, 1)", &[("y", &[1.0, 2.0])]);
    assert!(
        fit.message.unwrap().starts_with("a and b are not identified: the likelihood is the same whatever")
    );
}

#[test]
fn change_point_is_found_when_a_constraint_holds_its_comparison() {
    let year: Vec<f64> = (1950..1962).map(f64::from).collect();
    let y = [4.0, 6.0, 5.0, 3.0, 7.0, 5.0, 4.0, 6.0, 5.0, 1.0, 0.0, 2.0];
    let fit = fit_to_convergence(
        "data y, year; param a, b, c; y ~ Poisson(if year < c then a else b)",
        &[("y", &y), ("year", &year)],
    );
    assert_all_close(&fit.list_estimates(), &[5.0, 1.0, 1958.5], 1e-8);
}

/// A level shift of 2 after the fourth of eight rows, with residuals of ±1.
const SHIFTED_SERIES: [(&str, &[f64]); 2] = [
    ("t", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]),
    ("y", &[11.0, 9.0, 11.0, 9.0, 13.0, 11.0, 13.0, 11.0]),
];

#[test]
fn change_point_lies_beyond_the_data_when_that_is_higher() {
    let fit =
        fit_to_convergence("data y, t; param m, c; y ~ Normal(if t < c then 0 else m, 1)", &SHIFTED_SERIES);
    assert_all_close(&fit.list_estimates(), &[11.0, 0.5], 1e-8);
}

#[test]
fn profile_interval_of_a_change_point_spans_its_steps_above_the_cutoff() {
    // With 1 to 7 rows before the change, the sums of squares are 16, 13.3, 13.9, 8, 13.9, 13.3 and 16.
    let compute_endpoints = |level: f64| {
        let text = "data y, t; param a, b, c; y ~ Normal(if t < c then a else b, 1)";
        let options = FitOptions { profile: true, level, ..FitOptions::default() };
        let row = try_fit(text, &SHIFTED_SERIES, &options).unwrap().parameters.remove(2);
        [row.lower, row.upper]
    };
    assert_eq!(compute_endpoints(0.95), [Some(4.0), Some(5.0)]);
    assert_eq!(compute_endpoints(0.99), [Some(2.0), Some(7.0)]);
    assert_eq!(compute_endpoints(0.999), [None, None]);
}
