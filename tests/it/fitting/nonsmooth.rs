//! Kinks and moving supports end on their exact vertex.

use super::*;

/// The least loss among the lines through two of the points, with that line.
fn best_line(x: &[f64], y: &[f64], loss: impl Fn(f64) -> f64) -> [f64; 2] {
    let pairs = (0..x.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    let lines = pairs
        .map(|(i, j)| (y[i] - y[j]) / (x[i] - x[j]))
        .zip((0..x.len()).flat_map(|i| std::iter::repeat_n(i, i)))
        .map(|(slope, i)| [y[i] - slope * x[i], slope]);
    let total = |line: &[f64; 2]| x.iter().zip(y).map(|(x, y)| loss(y - line[0] - line[1] * x)).sum::<f64>();
    lines.min_by(|a, b| total(a).total_cmp(&total(b))).unwrap()
}

fn scatter() -> (Vec<f64>, Vec<f64>) {
    let x = sample_normals(41, 1);
    let y = x.iter().zip(sample_normals(41, 2)).map(|(x, e)| 3.0 + 2.0 * x + e.powi(3)).collect();
    (x, y)
}

#[test]
fn the_laplace_location_is_the_median() {
    let text = "data y; param m; param s > 0; y ~ Laplace(m, s)";
    let odd = fit_to_convergence(text, &[("y", &[7.0, 1.0, 3.0, 100.0, 4.0])]);
    assert_eq!((odd.list_estimates()[0], odd.parameters[0].se), (4.0, None));
    let even = fit_to_convergence(text, &[("y", &[7.0, 1.0, 3.0, 100.0])]);
    assert!((3.0..=7.0).contains(&even.list_estimates()[0]) && even.parameters[0].se.is_none());
}

#[test]
fn absolute_deviations_pass_through_two_points() {
    let (x, y) = scatter();
    let fit = fit_to_convergence(
        "data y, x; param a, b; param s > 0; y ~ Laplace(a + b * x, s)",
        &[("y", &y), ("x", &x)],
    );
    assert_all_close(&fit.list_estimates()[..2], &best_line(&x, &y, f64::abs), 1e-12);
}

#[test]
fn a_quantile_is_the_same_however_its_loss_is_written() {
    let (x, y) = scatter();
    let line = best_line(&x, &y, |r| r * (0.8 - f64::from(r < 0.0)));
    for loss in ["r * (0.8 - (r < 0))", "max(0.8 * r, -0.2 * r)", "(if r > 0 then 0.8 * r else -0.2 * r)"] {
        let fit = fit_to_convergence(
            &format!("data y, x; param a, b; r = y - a - b * x; loglik -{loss}"),
            &[("y", &y), ("x", &x)],
        );
        assert_all_close(&fit.list_estimates(), &line, 1e-12);
    }
}

#[test]
fn the_lasso_shrinks_orthogonal_columns_to_exact_zeros() {
    let text = "data y; data x = [..]; param t[x]; t ~ Laplace(0, 1 / 2); y ~ Normal(dot(t, x), 1)";
    let columns: Columns =
        &[("y", &[3.0, 2.5, -3.5, -2.0]), ("a", &[1.0, 1.0, -1.0, -1.0]), ("b", &[1.0, -1.0, 1.0, -1.0])];
    let fit = fit_to_convergence(text, columns);
    // Each is Σxy = 11 or −1, moved 2 towards 0, over Σx² = 4.
    assert_all_close(&fit.list_estimates()[..1], &[2.25], 1e-12);
    assert_eq!((fit.list_estimates()[1], fit.parameters[1].se), (0.0, None));
}

#[test]
fn the_lasso_with_more_columns_than_rows_meets_its_optimality_conditions() {
    let (rows, width) = (40, 150);
    let x: Vec<_> = (0..width).map(|j| (format!("x{j}"), sample_normals(rows, j))).collect();
    let y: Vec<f64> =
        sample_normals(rows, width).iter().zip(&x[0].1).map(|(noise, x)| noise + 2.0 * x).collect();
    let columns: Vec<_> = x.iter().map(|(name, x)| (name.as_str(), &x[..])).chain([("y", &y[..])]).collect();
    for penalty in [10.0, 0.01] {
        let head = "data y; data x = [..]; param t[x]; y ~ Normal(dot(t, x), 1)";
        let t =
            fit_to_convergence(&format!("{head}; t ~ Laplace(0, 1 / {penalty})"), &columns).list_estimates();
        let fitted = |row: usize| x.iter().zip(&t).map(|((_, x), t)| x[row] * t).sum::<f64>();
        for ((_, x), t) in x.iter().zip(&t) {
            let score = (0..rows).map(|row| x[row] * (y[row] - fitted(row))).sum::<f64>() / penalty;
            assert!(
                if *t == 0.0 { score.abs() <= 1.0 } else { (score - t.signum()).abs() < 1e-6 },
                "{score}"
            );
        }
    }
}

#[test]
fn a_median_line_among_many_tied_rows() {
    let draws = sample_normals(6000, 1);
    let (noise, x) = draws.split_at(3000);
    let text = "data y, x; param a, b; param s > 0; y ~ Laplace(a + b * x, s)";
    let line = |x: &[f64], y: Vec<f64>| fit_to_convergence(text, &[("x", x), ("y", &y)]).list_estimates();
    // In each case, far more rows lie on the line than it would take to balance the others.
    let group: Vec<f64> = x.iter().map(|x| f64::from(*x > 0.0)).collect();
    let counts = noise.iter().zip(&group).map(|(noise, group)| (2.0 * noise).exp().round() + 2.0 * group);
    let cases = [
        (line(&group, counts.collect()), [1.0, 2.0]),
        (line(x, noise.iter().map(|noise| (3.0 + noise).round()).collect()), [3.0, 0.0]),
        (line(x, noise.iter().map(|noise| (noise - 0.5).max(0.0)).collect()), [0.0, 0.0]),
    ];
    for (actual, expected) in cases {
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(actual, expected)| (actual - expected).abs() <= 1e-10 * expected),
            "{actual:?}"
        );
    }
}

#[test]
fn rounded_rows_that_meet_their_kinks_at_zero() {
    type Loss = fn(f64) -> f64;
    let losses: [(&str, Loss); 3] = [
        ("max(abs(r), 0.3)", |r| r.abs().max(0.3)),
        ("max(0, abs(r) - 0.3)", |r| (r.abs() - 0.3).max(0.0)),
        ("(abs(r - 0.3) + abs(r + 0.3))", |r| (r - 0.3).abs() + (r + 0.3).abs()),
    ];
    for (seed, rows) in (0..24).zip([15, 200, 3000].into_iter().cycle()) {
        let y: Vec<f64> =
            sample_normals(rows, seed).iter().map(|z| (4.0 * z.powi(3)).round() / 10.0).collect();
        for (text, loss) in losses {
            let height = |k: i32| -y.iter().map(|y| loss(y - f64::from(k) / 10.0)).sum::<f64>();
            let fit =
                fit_to_convergence(&format!("data y; param t; r = y - t; loglik -{text}"), &[("y", &y)]);
            assert_all_close(&[fit.loglik], &[(-20..20).map(height).fold(f64::MIN, f64::max)], 1e-10);
        }
    }
}

#[test]
fn a_quantile_of_each_level_among_many_rows() {
    let (levels, each) = (30, 501);
    let g: Vec<f64> = (0..levels * each).map(|row| (row % levels) as f64).collect();
    let y: Vec<f64> = sample_normals(g.len(), 5).iter().zip(&g).map(|(z, g)| 1e5 * (z + g)).collect();
    let text =
        "data y; data x = [1, factor(g)]; param t[x]; r = y - dot(t, x); loglik -max(0.9 * r, -0.1 * r)";
    let t = fit_to_convergence(text, &[("y", &y), ("g", &g)]).list_estimates();
    for level in 0..levels {
        let mut own: Vec<f64> = y[level..].iter().step_by(levels).copied().collect();
        own.sort_by(f64::total_cmp);
        assert_all_close(&[t[0] + if level > 0 { t[level] } else { 0.0 }], &[own[450]], 1e-10);
    }
}

#[test]
fn a_frontier_among_many_tied_rows() {
    let draws = sample_normals(60_000, 3);
    let [u, v, z] = [0, 1, 2].map(|k| &draws[20_000 * k..][..20_000]);
    let y: Vec<f64> = z.iter().map(|z| 1.0 + (3.0 * z.abs()).floor()).collect();
    let text =
        "data y, u, v; param a, b, c; param s > 0; likelihood pdf(Exponential(1 / s), y - a - b * u - c * v)";
    let fit = fit_model(text, &[("y", &y), ("u", u), ("v", v)]);
    assert_eq!(fit.status, Status::Boundary, "{:?}", fit.message);
    assert_all_close(&fit.list_estimates(), &[1.0, 0.0, 0.0, compute_mean(y.iter().map(|y| y - 1.0))], 1e-9);
}

#[test]
fn a_uniform_ends_at_the_extreme_values() {
    let fit = fit_model("data y; param low, high; y ~ Uniform(low, high)", &[("y", &[0.3, 7.1, -2.2, 4.0])]);
    assert_eq!(fit.status, Status::Boundary, "{:?}", fit.message);
    assert_all_close(&fit.list_estimates(), &[-2.2, 7.1], 1e-15);
    assert!(fit.parameters.iter().all(|row| row.se.is_none()));
}

#[test]
fn a_minimax_line_touches_three_points() {
    let (x, y) = scatter();
    let fit = fit_model(
        "data y, x; param a, b; param w > 0; y ~ Uniform(a + b * x - w, a + b * x + w)",
        &[("y", &y), ("x", &x)],
    );
    let [a, b, w] = fit.list_estimates()[..] else { panic!() };
    let slacks: Vec<f64> = x.iter().zip(&y).map(|(x, y)| w - (y - a - b * x).abs()).collect();
    assert!(fit.status.is_success() && slacks.iter().all(|&slack| slack > -1e-13));
    assert_eq!(slacks.iter().filter(|&&slack| slack < 1e-13).count(), 3);
}

#[test]
fn a_band_above_a_line_starts_from_an_intercept_that_only_its_support_names() {
    let (x, y) = scatter();
    let columns: Columns = &[("y", &y), ("x", &x)];
    let head = "data y; data v = [1, x]; param t[v]; param w > 0; m = dot(t, v)";
    let above = fit_model(&format!("{head}; y ~ Uniform(m, m + 2 * w)"), columns);
    let around = fit_model(&format!("{head}; y ~ Uniform(m - w, m + w)"), columns);
    assert!(above.status.is_success(), "{:?}", above.message);
    assert_all_close(&above.list_estimates()[1..], &around.list_estimates()[1..], 1e-9);
}

#[test]
fn a_loss_with_a_smooth_join_has_standard_errors() {
    let text = "data y; param m; r = abs(y - m); loglik -(if r < 1 then r^2 / 2 else r - 1 / 2)";
    let fit = fit_to_convergence(text, &[("y", &[0.1, 0.4, 0.7, 0.2, 50.0])]);
    assert_all_close(&[fit.list_estimates()[0], get_standard_errors(&fit)[0]], &[0.6, 0.5], 1e-9);
}

#[test]
fn a_branch_that_only_keeps_digits_is_no_kink() {
    let (x, y) = ([0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0], [1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    let link = |share: f64| (-(1.0 - share).ln()).ln();
    let text = "data x, y; param a, b; y ~ Bernoulli(1 - exp(-exp(a + b * x)))";
    let fit = fit_to_convergence(text, &[("x", &x), ("y", &y)]);
    assert_eq!(fit.method, thetahat::Method::Newton);
    assert_all_close(&fit.list_estimates(), &[link(0.25), link(0.5) - link(0.25)], 1e-9);
    let alone = fit_to_convergence("data y; param a; y ~ Bernoulli(1 - exp(-exp(a)))", &[("y", &y)]);
    assert_eq!(alone.notes, [""; 0]);
    assert_all_close(&alone.list_estimates(), &[link(0.375)], 1e-9);
}
