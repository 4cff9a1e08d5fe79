use super::pack::{STRIDE, list_instruction_sets};
use super::*;

const INF: f64 = f64::INFINITY;

/// The error in units of `f64::EPSILON` times the larger of `expected` and `floor`.
fn compute_error(actual: f64, expected: f64, floor: f64) -> f64 {
    if actual == expected || (actual.is_nan() && expected.is_nan()) {
        return 0.0;
    }
    let error = (actual - expected).abs() / expected.abs().max(floor).max(f64::MIN_POSITIVE) / f64::EPSILON;
    if error.is_nan() { INF } else { error }
}

#[test]
fn the_error_measure_detects_differences() {
    assert_eq!(compute_error(1.0 - 4.0 * f64::EPSILON, 1.0, 0.0), 4.0);
    assert_eq!(compute_error(f64::NAN, 1.0, 0.0), INF);
    assert_eq!(compute_error(1.0, INF, 0.0), INF);
}

#[test]
fn values_and_derivatives_match_mpmath() {
    let mut failures = Vec::new();
    for line in include_str!("reference.txt").lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<&str> = line.split(' ').collect();
        let func = Func::from_name(words[0]).unwrap();
        let orders = [0, 1, 2].map(|i| words[1].as_bytes()[i] - b'0');
        let numbers: Vec<f64> = words[2..].iter().map(|word| word.parse().unwrap()).collect();
        let (&expected, args) = numbers.split_last().unwrap();
        let by_series = func.get_name().contains("inc") || func.get_name().contains("bessel");
        let max_error = match orders {
            [0, 0, 0] if by_series || func == Func::Choose => 500.0,
            [0, 0, 0] => 4.0,
            // This one is a difference of terms of size 1/shape.
            [1, 1, 0] if func == Func::LogGammaincc && args[0] < 1e-4 => 20.0 / args[0],
            _ => 1e-10 / f64::EPSILON,
        };
        let actual = func.evaluate_partial(orders, args);
        if compute_error(actual, expected, 0.0) > max_error {
            failures.push(format!("{line}: got {actual:e}, {:.1e} ε", compute_error(actual, expected, 0.0)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn edges_have_their_limits() {
    use Func::*;
    let cases: &[(Func, &[f64], f64)] = &[
        (Log, &[0.0], -INF),
        (Log, &[-1.0], f64::NAN),
        (If, &[0.0, f64::NAN, 2.0], 2.0),
        (If, &[f64::NAN, 1.0, 2.0], f64::NAN),
        (Max, &[f64::NAN, 1.0], f64::NAN),
        (Sigmoid, &[-INF], 0.0),
        (Softplus, &[INF], INF),
        (LogAddExp, &[-INF, -INF], -INF),
        (LogAddExp, &[-INF, 3.0], 3.0),
        (Log1mexp, &[0.0], -INF),
        (Log1mexp, &[-INF], 0.0),
        (Phi, &[-INF], 0.0),
        (Phi, &[INF], 1.0),
        (LogPhi, &[-INF], -INF),
        (LogPhi, &[INF], 0.0),
        (Mills, &[INF], 0.0),
        (Digamma, &[-1.0], f64::NAN),
        (Trigamma, &[1e-200], INF),
        (Choose, &[3.0, 4.0], 0.0),
        (Gammainc, &[2.0, 0.0], 0.0),
        (Gammainc, &[2.0, INF], 1.0),
        (Gammainc, &[-1.0, 1.0], f64::NAN),
        (Betainc, &[2.0, 3.0, 1.0], 1.0),
        (Besseli, &[0.0, 0.0], 1.0),
        (Besseli, &[2.0, 0.0], 0.0),
    ];
    for &(func, args, expected) in cases {
        assert_eq!(compute_error(func.evaluate(args), expected, 0.0), 0.0, "{func:?}{args:?}");
    }
}

/// The numbers are SciPy's, from `norm` and `chi2`.
#[test]
fn quantiles_and_tail_areas_match_scipy() {
    let cases = [
        (normal_quantile(1e-300), -37.0470962993612),
        (normal_quantile(0.025), -1.9599639845400545),
        (normal_quantile(0.4999999), -2.506628274703107e-07),
        (normal_quantile(0.9), 1.2815515655446004),
        (normal_p_value(-1.5), 0.13361440253771614),
        (normal_p_value(9.0), 2.2571768119076647e-19),
        (chi_square_sf(3.0, 1.0), 0.08326451666355042),
        (chi_square_sf(120.0, 7.0), 7.661246463353007e-23),
        (chi_square_quantile(0.95, 1.0), 3.841458820694124),
        (chi_square_quantile(1e-09, 3.0), 2.4179891003586014e-06),
        (chi_square_quantile(0.999999, 500.0), 664.9577169757238),
        (normal_quantile(0.0), -INF),
        (normal_quantile(1.5), f64::NAN),
        (chi_square_quantile(1.0, 2.0), INF),
        (chi_square_sf(0.0, 2.0), 1.0),
    ];
    for (actual, expected) in cases {
        assert!(compute_error(actual, expected, 0.0) < 200.0, "{actual} is not {expected}");
    }
}

/// Edge cases, then values of moderate magnitude, then values of every magnitude, in whole strides.
fn generate_test_values(random: &mut fastrand::Rng) -> Vec<f64> {
    let edges = [0.0, 5e-324, 1e-310, 1e-300, 0.5, 1.0, 2.0, 7.5, 10.0, 37.5, 709.7, 745.0, 1e300];
    let mut numbers: Vec<f64> = edges.iter().flat_map(|&x| [x, -x]).collect();
    numbers.extend([INF, -INF, f64::NAN, f64::MAX, f64::MIN, 709.9]);
    random.shuffle(&mut numbers);
    for (count, size) in [(64, 2.0), (64, 12.0), (16, 700.0), (16, -1.0), (16, -40.0)] {
        numbers.extend((0..count * STRIDE).map(|_| random.f64() * size));
    }
    numbers.extend(
        (0..16 * STRIDE).map(|_| f64::from(random.i32(-700_000..700_000)) * std::f64::consts::FRAC_PI_2),
    );
    numbers.extend((0..16 * STRIDE).map(|_| f64::from_bits(random.u64(..))));
    numbers
}

#[test]
fn vector_functions_match_scalar_ones_on_every_instruction_set() {
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b, c] = [(); 3].map(|()| generate_test_values(&mut random));
    let mut failures = Vec::new();
    for arch in list_instruction_sets() {
        for &func in Func::ALL {
            // The second number is the size below which the error counts as absolute.
            let (max_error, floor) = match func {
                Func::Exp | Func::Log | Func::Log1p => (1.5, 0.0),
                Func::Lgamma => (4.0, 0.5),
                Func::Lbeta => (4.0, 100.0),
                Func::Digamma => (4.0, 2.0),
                Func::Besseli | Func::LogBesseli | Func::Polygamma => continue,
                _ => (4.0, 0.0),
            };
            let mut worst = (0.0, 0.0);
            for start in (0..a.len()).step_by(STRIDE) {
                let (args, mut out) = ([&a, &b, &c].map(|x| &x[start..][..STRIDE]), [0.0; STRIDE]);
                Kernel::Call(func).evaluate_block(arch, args, &mut out, STRIDE);
                for (i, actual) in out.into_iter().enumerate() {
                    let error = compute_error(actual, func.evaluate(&args.map(|x| x[i])), floor);
                    worst = if error > worst.0 { (error, args[0][i]) } else { worst };
                }
            }
            if worst.0 > max_error {
                failures.push(format!("{func:?} is off by {:.1e} ε at {:e}", worst.0, worst.1));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn linear_kernels_match_plain_loops_on_every_instruction_set() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut draw = |n: usize| (0..n).map(|_| random.f64() - 0.4).collect::<Vec<f64>>();
    let shapes =
        (0..10).flat_map(|p| [0, 1, 45, BLOCK].map(|n| (n, p))).chain([(70, 37), (70, 131), (20, 269)]);
    for (n, p) in shapes {
        let values: Vec<Vec<f64>> = (0..p).map(|_| draw(n + 3)).collect();
        let (theta, w) = (draw(p), draw(n));
        let column = |j: usize| Column::new(&values[j]);
        let columns: Vec<_> = (0..p).map(|j| if j == 1 { Column::ONES } else { column(j) }).collect();
        let x = |row: usize, j: usize| match j {
            1 => 1.0,
            _ => values[j][row + 3],
        };
        let over_rows = |term: &dyn Fn(usize) -> f64| 1.0 + (0..n).map(term).sum::<f64>();
        let check = |actual: &[f64], tolerance: f64, expected: &dyn Fn(usize) -> f64| {
            for (k, actual) in actual.iter().enumerate() {
                assert!(
                    compute_error(*actual, expected(k), 1.0) * f64::EPSILON < tolerance,
                    "{n} × {p}, entry {k}"
                );
            }
        };
        for arch in list_instruction_sets() {
            let block = Block { arch, ..Block::new(&columns, 3..n + 3) };
            let (mut eta, mut score, mut by_code) = (vec![1.0; n], vec![1.0; p], vec![1.0; 3 * p]);
            block.compute_predictor(&theta, &mut eta);
            check(&eta, 1e-12, &|row| (0..p).map(|j| x(row, j) * theta[j]).sum());
            block.add_score(&w, &mut score);
            check(&score, 1e-12, &|j| over_rows(&|row| x(row, j) * w[row]));
            let codes: Vec<u32> = (0..n as u32).map(|row| row % 3).collect();
            block.add_by_code(&codes, &w, &mut by_code, p);
            let in_level = |row: usize, level: usize| f64::from(row % 3 == level);
            check(&by_code, 1e-12, &|k| over_rows(&|r| in_level(r, k / p) * x(r, k % p) * w[r]));

            for (precision, tolerance) in [(Precision::Double, 1e-12), (Precision::Single, 1e-5)] {
                let (mut left, mut right) = (Panel::new(precision), Panel::new(precision));
                left.load_block(&Block { arch, ..Block::new(&[Column::ONES; 12], 0..BLOCK) });
                left.load_block(&block);
                right.load_block(&Block { arch, ..Block::new(&columns[p / 2..], 3..n + 3) });
                let (q, mut gram) = (p - p / 2, vec![1.0; p * p]);
                left.add_gram(Some(&w), &mut gram, p);
                check(&gram, tolerance, &|k| match (k / p, k % p) {
                    (i, j) if j <= i => over_rows(&|row| x(row, i) * x(row, j) * w[row]),
                    _ => 1.0,
                });
                let mut cross = vec![1.0; q * p];
                right.add_cross(&left, None, &mut cross, p);
                check(&cross, tolerance, &|k| over_rows(&|row| x(row, p / 2 + k / p) * x(row, k % p)));
            }
        }
    }
}

#[test]
fn codes_act_as_indicator_columns() {
    let (a, b, values) = ([1, 0, 1], [0, 1, 0], [1.0, 2.0, 4.0]);
    let (mut predictor, mut totals, mut table) = (values, [0.5; 2], [0.0; 4]);
    gather_effects(&a, &[10.0, 20.0], &mut predictor);
    scatter_values(&a, &values, &mut totals);
    scatter_pairs(&a, &b, &values, &mut table, 2);
    assert_eq!((predictor, totals, table), ([21.0, 12.0, 24.0], [2.5, 5.5], [0.0, 2.0, 5.0, 0.0]));
}

#[test]
fn the_cholesky_factor_solves_and_inverts() {
    use nalgebra::{DMatrix, DVector};
    let mut random = fastrand::Rng::with_seed(4);
    for n in [0, 1, 5, 129, 270] {
        let x = DMatrix::from_fn(n + 20, n, |_, _| random.f64() - 0.5);
        let (a, b) = (x.transpose() * &x, DVector::from_fn(n, |_, _| random.f64()));
        let factor = Cholesky::new(a.upper_triangle()).unwrap();
        assert!((factor.get_upper_factor().transpose() * factor.get_upper_factor() - &a).norm() < 1e-10);
        assert!((&a * factor.solve(&b) - &b).norm() < 1e-10);
        assert!((&a * factor.compute_inverse() - DMatrix::identity(n, n)).norm() < 1e-10);
        for spoiler in [1e3, INF, f64::NAN].into_iter().filter(|_| n > 1) {
            let mut spoiled = a.clone();
            spoiled[(0, n - 1)] = spoiler;
            assert!(Cholesky::new(spoiled).is_none());
        }
    }
}
