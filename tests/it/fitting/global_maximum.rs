//! Multimodal likelihoods reach their highest maximum without starting values.

use std::f64::consts::TAU;

use super::*;

/// Asserts convergence at a log-likelihood no lower than that of the `true_values`.
#[track_caller]
fn assert_not_below_truth(text: &str, columns: Columns, true_values: &[(&str, &[f64])]) -> Fit {
    let (fit, true_loglik) =
        (fit_to_convergence(text, columns), evaluate_model(text, columns, true_values).loglik);
    assert!(fit.loglik >= true_loglik, "{} at {:?} is below {true_loglik}", fit.loglik, fit.list_estimates());
    assert!(!fit.is_global_maximum_proved && fit.start_count > 1);
    fit
}

/// `mean` at each of `positions`, plus Normal noise with standard deviation `noise`.
fn simulate_curve(positions: &[f64], noise: f64, mean: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let rows = positions.iter().zip(sample_normals(positions.len(), 7)).enumerate();
    rows.map(|(row, (&position, error))| mean(row, position) + noise * error).collect()
}

fn create_grid(count: usize, spacing: f64) -> Vec<f64> {
    (0..count).map(|index| index as f64 * spacing).collect()
}

#[test]
fn narrow_peak_is_found_on_few_and_on_many_rows() {
    let text = "data t, y; param a, b, m; param s, w > 0; y ~ Normal(b + a * exp(-(t - m)^2 / (2 * w^2)), s)";
    for row_count in [2_000, 40_000] {
        let t = create_grid(row_count, 1_000.0 / row_count as f64);
        let y = simulate_curve(&t, 1.0, |_, t| 3.0 * (-(t - 731.0).powi(2) / 8.0).exp());
        let true_values: Columns =
            &[("a", &[3.0]), ("b", &[0.0]), ("m", &[731.0]), ("s", &[1.0]), ("w", &[2.0])];
        assert_not_below_truth(text, &[("t", &t), ("y", &y)], true_values);
    }
}

#[test]
fn period_of_hundreds_of_cycles_is_found_and_is_not_an_alias() {
    let t = create_grid(9_000, 1.0);
    let y = simulate_curve(&t, 2.0, |_, t| 10.0 + (TAU * t / 17.3 + 1.0).sin());
    let text =
        "data t, y; param m, phase; param A, P, s > 0; y ~ Normal(m + A * sin(2 * pi * t / P + phase), s)";
    let true_values: Columns =
        &[("m", &[10.0]), ("phase", &[1.0]), ("A", &[1.0]), ("P", &[17.3]), ("s", &[2.0])];
    let fit = assert_not_below_truth(text, &[("t", &t), ("y", &y)], true_values);
    assert!((fit.get("P").unwrap().estimate - 17.3).abs() < 0.01);
    assert!((fit.get("phase").unwrap().estimate - 1.0).abs() < 0.3);
}

#[test]
fn small_narrow_mixture_component_is_found() {
    let mut y = sample_normals(30_000, 1);
    y.iter_mut().step_by(50).for_each(|value| *value = 1.3 + 0.03 * *value);
    let text = "data y; param w in (0, 1); param a, b; param s, t > 0
        likelihood w * pdf(Normal(a, s), y) + (1 - w) * pdf(Normal(b, t), y)";
    assert_not_below_truth(
        text,
        &[("y", &y)],
        &[("w", &[0.02]), ("a", &[1.3]), ("b", &[0.0]), ("s", &[0.03]), ("t", &[1.0])],
    );
}

#[test]
fn curve_for_each_group_is_found_in_either_coding() {
    let concentration: Vec<f64> = (0..36).map(|row| 0.02 * 2.2f64.powi(row % 6)).collect();
    let group: Vec<f64> = (0..36).map(|row| f64::from(row / 18)).collect();
    let rate = simulate_curve(&concentration, 8.0, |row, x| {
        [210.0, 160.0][row / 18] * x / ([0.06, 0.05][row / 18] + x)
    });
    let columns: Columns = &[("x", &concentration), ("group", &group), ("rate", &rate)];
    for (design, maxima, constants) in
        [("onehot(group)", [210.0, 160.0], [0.06, 0.05]), ("1, factor(group)", [210.0, -50.0], [0.06, -0.01])]
    {
        let text = format!(
            "data rate, x; data g = [{design}]; param V[g], K[g]; param s > 0
             rate ~ Normal(dot(V, g) * x / (dot(K, g) + x), s)"
        );
        assert_not_below_truth(&text, columns, &[("V", &maxima), ("K", &constants), ("s", &[8.0])]);
    }
}

#[test]
fn fit_does_not_end_below_its_start() {
    // Only the start is near the narrow, higher maximum at 5000.
    let text =
        "data y; param m start 5000.001; loglik log(pdf(Normal(m, 1), y) + 2 * exp(-1000 * (m - 5000)^2))";
    assert_all_close(
        &fit_to_convergence(text, &[("y", &sample_normals(10_000, 1))]).list_estimates(),
        &[5000.0],
        1e-9,
    );
}

#[test]
fn periodic_parameter_is_in_its_principal_period() {
    let text = "data hour; param peak start 1000; loglik 2 * cos(2 * pi * (hour - peak) / 24)";
    assert_all_close(
        &fit_to_convergence(text, &[("hour", &[20.0, 21.0, 22.0])]).list_estimates(),
        &[-3.0],
        1e-9,
    );
}

#[test]
fn concave_objective_is_proved_global() {
    let x = sample_normals(50, 1);
    assert!(
        fit_to_convergence(LOGISTIC, &[("y", &sample_outcomes(x.iter().copied(), 2)), ("a", &x)])
            .is_global_maximum_proved
    );
    let periodic_scale = "data y; param m, s; y ~ Normal(m, 2 + sin(s) + s^2 / 100)";
    assert!(!fit_model(periodic_scale, &[("y", &x)]).is_global_maximum_proved);
}
