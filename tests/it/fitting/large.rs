//! The shortcuts that are taken on many rows do not change the answer.

use super::*;

const ROWS: usize = 240_000;
/// Rows, and how many standard errors a fit may be from the maximum. Both sizes start from a sample.
/// The larger also skips its last pass, for which `docs/methods.md` states the bound.
const SIZES: [(usize, f64); 2] = [(60_000, 1e-5), (ROWS, 1e-4)];

/// Checks that a Newton step from the estimates goes nowhere, and that the errors and the
/// log-likelihood are those of an evaluation there.
#[track_caller]
fn check(text: &str, columns: Columns, within: f64) {
    with_plan(text, columns, &DataOptions::default(), |plan, frame| {
        let fit = plan.fit(frame, &FitOptions::default()).unwrap();
        assert_eq!(fit.status, Status::Converged, "{:?}", fit.message);
        let at: Vec<_> = fit.parameters.iter().map(|row| (row.name.clone(), vec![row.estimate])).collect();
        let exact = plan.evaluate_at(frame, &at).unwrap();
        let covariance = nalgebra::DMatrix::from_fn(at.len(), at.len(), |i, j| -exact.hessian[i][j])
            .try_inverse()
            .unwrap();
        let gradient = nalgebra::DVector::from_vec(exact.gradient);
        let step = gradient.dot(&(&covariance * &gradient)).sqrt();
        assert!(step < within, "the maximum is {step:e} standard errors away");
        assert_all_close(&get_standard_errors(&fit), covariance.diagonal().map(f64::sqrt).as_slice(), 1e-4);
        assert_all_close(&[fit.loglik], &[exact.loglik], 1e-11);
    });
}

fn predictors(rows: usize) -> Vec<(String, Vec<f64>)> {
    (0..10).map(|j| (format!("x{j}"), sample_normals(rows, j))).collect()
}

fn with_outcome<'a>(y: &'a [f64], predictors: &'a [(String, Vec<f64>)]) -> Vec<(&'a str, &'a [f64])> {
    predictors.iter().map(|(name, values)| (name.as_str(), &values[..])).chain([("y", y)]).collect()
}

#[test]
fn regressions_from_a_sample() {
    for (rows, within) in SIZES {
        let x = predictors(rows);
        let y = sample_outcomes(x[0].1.iter().map(|x| x - 1.0), 20);
        for text in [LOGISTIC, LINEAR, "data y; data x = [1, ..]; param t[x]; y ~ Poisson(exp(dot(t, x)))"] {
            check(text, &with_outcome(&y, &x), within);
        }
    }
}

#[test]
fn rare_events_among_many_columns() {
    for (rows, width) in [(60_000, 70), (20_000, 260)] {
        let x: Vec<_> = (0..width).map(|j| (format!("x{j}"), sample_normals(rows, j))).collect();
        let y = sample_outcomes(x[0].1.iter().zip(&x[1].1).map(|(a, b)| a - b / 2.0 - 3.0), 300);
        check(LOGISTIC, &with_outcome(&y, &x), 1e-4);
    }
}

#[test]
fn a_level_that_the_samples_miss() {
    let g: Vec<f64> = (0..ROWS).map(|row| if row < 4 { 99.0 } else { (row % 40) as f64 }).collect();
    let mut y = sample_outcomes(g.iter().map(|g| g / 20.0 - 1.0), 1);
    y[..4].copy_from_slice(&[1.0, 0.0, 1.0, 1.0]);
    let text = "data y; data x = [1, factor(g)]; param t[x]; y ~ Bernoulli(sigmoid(dot(t, x)))";
    check(text, &[("y", &y), ("g", &g)], 1e-5);
    y[1] = 1.0;
    assert!(fit_model(text, &[("y", &y), ("g", &g)]).message.unwrap().contains("t[g=99] runs to +infinity"));
}

#[test]
fn a_mixture_in_sorted_rows() {
    for (rows, within) in SIZES {
        let mut y: Vec<f64> = sample_normals(rows, 1)
            .iter()
            .enumerate()
            .map(|(row, z)| if row % 3 == 0 { 2.0 * z + 5.0 } else { *z })
            .collect();
        y.sort_by(f64::total_cmp);
        check(
            "data y; param w in (0, 1); param a; param b > a; param s, t > 0; likelihood w * pdf(Normal(a, s), y) + (1 - w) * pdf(Normal(b, t), y)",
            &[("y", &y)],
            within,
        );
    }
}

#[test]
fn a_median_and_a_support_among_many_rows() {
    let mut y = sample_normals(ROWS + 1, 1);
    let median = fit_to_convergence("data y; param m; loglik -abs(y - m)", &[("y", &y)]).list_estimates()[0];
    let shifted =
        fit_model("param m; data y >= m; param rate > 0; loglik log(rate) - rate * (y - m)", &[("y", &y)])
            .list_estimates();
    y.sort_by(f64::total_cmp);
    assert_all_close(
        &[median, shifted[0], shifted[1]],
        &[y[ROWS / 2], y[0], 1.0 / compute_mean(y.iter().map(|v| v - y[0]))],
        1e-9,
    );
}

#[test]
fn a_median_line_in_years_from_a_sample() {
    let y = sample_normals(10_001, 1);
    let slope = |origin: f64| {
        let year: Vec<f64> = (0..y.len()).map(|row| origin + (row % 7) as f64).collect();
        let text = "data y, year; param a, b; param s > 0; y ~ Laplace(a + b * year, s)";
        fit_to_convergence(text, &[("y", &y), ("year", &year)]).list_estimates()[1]
    };
    assert_all_close(&[slope(2000.0)], &[slope(0.0)], 1e-8);
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let x = predictors(ROWS);
    let y = sample_outcomes(x[0].1.iter().copied(), 20);
    let on = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let fit = pool.install(|| fit_to_convergence(LOGISTIC, &with_outcome(&y, &x)));
        (fit.loglik, fit.parameters, fit.covariance)
    };
    let one = on(1);
    assert_eq!(one, on(2));
    assert_eq!(one, on(5));
}
