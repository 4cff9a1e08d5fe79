//! Errors, intervals and criteria, against their textbook formulas.

use super::*;

const NORMAL: &str = "data y; param m; param s > 0; y ~ Normal(m, s)";
const Y: &[f64] = &[1.0, 4.0, 2.0, 8.0, 5.0, 10.0];
const Z: f64 = 1.959_963_984_540_054;

#[test]
fn criteria_count_every_free_parameter() {
    let fit = fit_to_convergence(LINEAR, &[("y", Y), ("a", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])]);
    assert_all_close(
        &[fit.aic, fit.bic],
        &[6.0 - 2.0 * fit.loglik, 3.0 * 6f64.ln() - 2.0 * fit.loglik],
        1e-14,
    );
}

#[test]
fn a_fixed_parameter_is_held_and_not_counted() {
    let fit = try_fit(
        NORMAL,
        &[("y", Y)],
        &FitOptions { fix: vec![("m".into(), vec![0.0])], ..FitOptions::default() },
    )
    .unwrap();
    assert_eq!((fit.free_parameters, fit.parameters[0].fixed, fit.parameters[0].se), (1, true, None));
    assert_all_close(&fit.list_estimates()[1..], &[35f64.sqrt()], 1e-10);
}

#[test]
fn intervals_stay_inside_the_domain() {
    let fit =
        fit_to_convergence("data y; param p in (0, 1); y ~ Bernoulli(p)", &[("y", &[1.0, 1.0, 1.0, 0.0])]);
    let on_logit = |z: f64| 1.0 / (1.0 + (-(3f64.ln() + z * (4.0f64 / 3.0).sqrt())).exp());
    assert_all_close(
        &[fit.parameters[0].lower.unwrap(), fit.parameters[0].upper.unwrap()],
        &[on_logit(-Z), on_logit(Z)],
        1e-8,
    );
}

#[test]
fn the_profile_interval_of_a_normal_mean() {
    let fit = try_fit(NORMAL, &[("y", Y)], &FitOptions { profile: true, ..FitOptions::default() }).unwrap();
    // It is the exact interval: R's qt(0.975, 5) times the root of 12/6.
    let reach = 2.570_581_835_636_314 * 2f64.sqrt();
    assert_all_close(
        &[fit.parameters[0].lower.unwrap(), fit.parameters[0].upper.unwrap()],
        &[5.0 - reach, 5.0 + reach],
        1e-6,
    );
}

#[test]
fn profile_intervals_on_many_rows_end_where_the_profile_has_fallen_enough() {
    let x = sample_normals(6000, 1);
    // The last level is so rare that its profile is far from a parabola.
    let g: Vec<f64> = (0..x.len()).map(|row| if row < 5 { 2.0 } else { (row % 2) as f64 }).collect();
    let y: Vec<f64> = sample_normals(x.len(), 2).iter().zip(&x).map(|(z, x)| (z + x / 2.0).exp()).collect();
    let text =
        "data y > 0; data v = [1, x, factor(g)]; param t[v]; param k < 0; y ~ Weibull(-k, exp(dot(t, v)))";
    with_plan(text, &[("y", &y), ("x", &x), ("g", &g)], &DataOptions::default(), |plan, frame| {
        let fit = plan.fit(frame, &FitOptions { profile: true, ..FitOptions::default() }).unwrap();
        for (j, row) in fit.parameters.iter().enumerate() {
            let ends = [row.lower.unwrap(), row.upper.unwrap()];
            assert!(ends[0] < row.estimate && row.estimate < ends[1]);
            let heights = plan.create_surface(frame).unwrap().compute_profile(&fit, j, &ends);
            let roots: Vec<f64> = heights.iter().map(|height| (2.0 * (fit.loglik - height)).sqrt()).collect();
            assert_all_close(&roots, &[Z, Z], 1e-6);
        }
    });
}

#[test]
fn a_profile_interval_starts_at_a_bound() {
    let options = FitOptions { profile: true, ..FitOptions::default() };
    let fit = try_fit("data y; param p in (0, 1); y ~ Bernoulli(p)", &[("y", &[1.0; 5])], &options).unwrap();
    assert_all_close(
        &[fit.parameters[0].lower.unwrap(), fit.parameters[0].upper.unwrap()],
        &[(-Z * Z / 10.0).exp(), 1.0],
        1e-6,
    );
}

#[test]
fn sandwich_errors_of_a_poisson_mean() {
    let text = "data y; param m > 0; y ~ Poisson(m)";
    let robust = try_fit(text, &[("y", Y)], &FitOptions { robust: true, ..FitOptions::default() }).unwrap();
    assert_all_close(&get_standard_errors(&robust), &[60f64.sqrt() / 6.0], 1e-9);
    let data = DataOptions { cluster: Some("g".into()), ..DataOptions::default() };
    let columns: Columns = &[("y", Y), ("g", &[1.0, 1.0, 2.0, 2.0, 3.0, 3.0])];
    let clustered =
        with_plan(text, columns, &data, |plan, frame| plan.fit(frame, &FitOptions::default()).unwrap());
    assert_all_close(&get_standard_errors(&clustered), &[50f64.sqrt() / 6.0], 1e-9);
}

#[test]
fn the_delta_method_matches_a_change_of_parameter() {
    let text = "data y; param rate > 0; y ~ Exponential(rate)";
    let derived = vec![("mean".into(), Model::parse(text).unwrap().parse_formula("1 / rate").unwrap())];
    let fit = try_fit(text, &[("y", Y)], &FitOptions { derived, ..FitOptions::default() }).unwrap();
    assert_all_close(&[fit.derived[0].estimate, fit.derived[0].se.unwrap()], &[5.0, 5.0 / 6f64.sqrt()], 1e-9);
}

#[test]
fn weights_count_rows() {
    let options = FitOptions { robust: true, ..FitOptions::default() };
    let text = "data y; param m, size > 0; y ~ NegativeBinomial(m, size)";
    let weighted = try_fit(
        &format!("data w; weight w; {text}"),
        &[("y", &[0.0, 3.0, 9.0, 70.0]), ("w", &[3.0, 1.0, 2.0, 0.0])],
        &options,
    )
    .unwrap();
    let repeated = try_fit(text, &[("y", &[0.0, 0.0, 0.0, 3.0, 9.0, 9.0])], &options).unwrap();
    assert_all_close(&weighted.list_estimates(), &repeated.list_estimates(), 1e-8);
    assert_all_close(&get_standard_errors(&weighted), &get_standard_errors(&repeated), 1e-7);
    assert_all_close(&[weighted.bic], &[repeated.bic], 1e-12);
}

#[test]
fn a_bound_that_names_a_parameter_leaves_the_errors_alone() {
    let y = sample_normals(50, 1);
    let g = sample_outcomes(y.iter().map(|y| 3.0 * y), 2);
    let text =
        |bound: &str| format!("data y, g; param a; param b {bound}; y ~ Normal(if g == 1 then b else a, 1)");
    let (free, bounded) = (
        fit_to_convergence(&text(""), &[("y", &y), ("g", &g)]),
        fit_to_convergence(&text("> a"), &[("y", &y), ("g", &g)]),
    );
    assert_all_close(&get_standard_errors(&bounded), &get_standard_errors(&free), 1e-9);
}
