//! The compiled value, gradient and Hessian.

use super::*;
use crate::support::assert_close;

/// Compares the derivatives with central differences of the value and of the gradient.
#[track_caller]
fn check(text: &str) {
    let (a, b, noise) = (sample_normals(300, 1), sample_normals(300, 2), sample_normals(300, 3));
    let y: Vec<f64> = noise.iter().map(|e| (2.0 * e.abs()).floor().min(3.0)).collect();
    let cycle = |levels: usize| (0..300).map(|row| (row * 7 % levels) as f64).collect::<Vec<_>>();
    let (g, h) = (cycle(30), cycle(4));
    let columns: Columns = &[("y", &y), ("a", &a), ("b", &b), ("g", &g), ("h", &h)];
    with_plan(text, columns, &DataOptions::default(), |plan, frame| {
        let names: Vec<String> = plan
            .fit(frame, &FitOptions::default())
            .unwrap()
            .parameters
            .into_iter()
            .map(|row| row.name)
            .collect();
        let at = |moved: usize, by: f64| {
            let value = |j: usize| vec![0.2 + 0.01 * (j % 11) as f64 + if j == moved { by } else { 0.0 }];
            plan.evaluate_at(
                frame,
                &names.iter().enumerate().map(|(j, name)| (name.clone(), value(j))).collect::<Vec<_>>(),
            )
            .unwrap()
        };
        let here = at(0, 0.0);
        for j in 0..names.len() {
            let (up, down) = (at(j, 1e-5), at(j, -1e-5));
            let agrees = |exact: f64, up: f64, down: f64| {
                (exact - (up - down) / 2e-5).abs() < 1e-5 * (1.0 + exact.abs())
            };
            assert!(
                agrees(here.gradient[j], up.loglik + up.log_prior, down.loglik + down.log_prior),
                "{}",
                names[j]
            );
            for k in 0..names.len() {
                assert!(
                    agrees(here.hessian[j][k], up.gradient[k], down.gradient[k]),
                    "{}, {}",
                    names[j],
                    names[k]
                );
            }
        }
    });
}

#[test]
fn factors_interactions_and_a_scalar() {
    check(
        "data y; data x = [1, a, factor(g), factor(h), factor(h):b]; param t[x]; param k > 0; y ~ NegativeBinomial(exp(dot(t, x)), k)",
    );
}

#[test]
fn two_predictors_on_different_designs() {
    check(
        "data y; data x = [1, a, factor(h)]; data z = [1, b, factor(h)]; param t[x]; param s[z]; y ~ Normal(dot(t, x), exp(dot(s, z)))",
    );
}

#[test]
fn classes_with_a_prior_on_every_entry() {
    check(
        "data c = factor(y); data x = [1, a, factor(h)]; param W[c, x]; W ~ Normal(0, 2); c ~ Categorical(softmax(W * x))",
    );
}

#[test]
fn a_parameter_both_inside_and_outside_a_predictor() {
    check("data y, a, b; param p, q; param s > 0; y ~ Normal(p + q * a - 2 * p * b + sin(q), s)");
}

#[test]
fn weights_and_a_prior_whose_scale_is_a_parameter() {
    check(
        "data y; data w = h + 1; data x = [a, factor(g)]; param t[x]; param tau > 0.1; weight w; t ~ StudentT(4, 0, tau); y ~ Poisson(exp(dot(t, x)))",
    );
}

#[test]
fn a_sum_over_entries_that_is_not_a_dot() {
    check(
        "data y; data x = [1, a, factor(h)]; param t[x]; param s > 0; y ~ Normal(sum(exp(t[j]) * x[j], j), s); logprior -dot(t, t)",
    );
}

#[test]
fn a_hopeless_row_costs_its_predictor() {
    let at = evaluate_model(LOGISTIC, &[("y", &[1.0]), ("a", &[1.0])], &[("theta", &[0.0, -1000.0])]);
    assert_eq!((at.loglik, at.gradient[0]), (-1000.0, 1.0));
}

#[test]
fn the_probit_tail_is_not_clipped() {
    let at = evaluate_model(
        "data y in {0, 1}; param z; y ~ Bernoulli(Phi(z))",
        &[("y", &[1.0])],
        &[("z", &[-40.0])],
    );
    // From mpmath.
    assert_close(at.loglik, -804.608_442_013_753_8, 1e-14);
    assert_close(at.gradient[0], 40.024_968_847_207_26, 1e-12);
    assert_close(at.hessian[0][0], -0.999_377_331_621_4, 1e-9);
}

#[test]
fn class_scores_in_the_thousands_do_not_overflow() {
    let text = "data c = factor(y); data x = [1]; param W[c, x]; c ~ Categorical(softmax(W * x))";
    let at = evaluate_model(text, &[("y", &[0.0, 1.0, 2.0])], &[("W", &[1000.0, 3000.0])]);
    assert_eq!((at.loglik, at.gradient), (-5000.0, vec![1.0, -2.0]));
}

#[test]
fn a_positive_parameter_is_reported_on_its_own_scale() {
    let (text, y) = ("data y; param rate > 0; y ~ Exponential(rate)", [1.0, 2.0, 5.0]);
    let at = evaluate_model(text, &[("y", &y)], &[("rate", &[2.0])]);
    assert_eq!((at.gradient[0], at.hessian[0][0]), (3.0 / 2.0 - 8.0, -3.0 / 4.0));
    assert_close(
        get_standard_errors(&fit_to_convergence(text, &[("y", &y)]))[0],
        3.0 / 8.0 / 3f64.sqrt(),
        1e-9,
    );
}
