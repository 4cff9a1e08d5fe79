use num_traits::ToPrimitive;

use super::schedule::Opcode;
use super::*;
use crate::algebra::{Expr, Head, Role};
use crate::math::pack::list_instruction_sets;
use crate::math::{BLOCK, Extended, Func, Kernel};

const INF: f64 = f64::INFINITY;

/// The columns `y` and `eta`, then the scalars `a` and `b`.
fn create_inputs() -> [Expr; 4] {
    let roles = [("y", Role::Data), ("eta", Role::Predictor), ("a", Role::Parameter), ("b", Role::Parameter)];
    roles.map(|(name, role)| Expr::new_scalar(name, role))
}

fn compile_tape(rows: &[Expr], sums: &[Expr]) -> Tape {
    let inputs = create_inputs();
    let (columns, scalars) = inputs.split_at(2);
    Tape::compile_signature(&Signature { columns, scalars, rows, sums }).unwrap()
}

/// A formula's value by tree traversal, and the largest magnitude of any intermediate result.
fn evaluate_tree(expr: &Expr, inputs: &[Expr; 4], point: [f64; 4]) -> (f64, f64) {
    if let Some(index) = inputs.iter().position(|input| input == expr) {
        return (point[index], 0.0);
    }
    let (args, magnitudes): (Vec<f64>, Vec<f64>) =
        expr.args().iter().map(|arg| evaluate_tree(arg, inputs, point)).unzip();
    let value = match expr.head() {
        Head::Number(number) => number.to_f64().unwrap(),
        Head::Definition(_) => args[0],
        Head::Add => args.iter().sum(),
        Head::Mul => args.iter().fold(1.0, |a, &b| Kernel::Times.evaluate([a, b, 0.0])),
        Head::Pow => args[0].powf(args[1]),
        Head::Call(func) => func.evaluate(&args),
        Head::Partial(func, orders) => func.evaluate_partial(*orders, &args),
        head => panic!("{head:?}"),
    };
    (value, magnitudes.into_iter().fold(value.abs(), f64::max))
}

/// Checks formulas as row outputs, as sums and as both, on every instruction set.
#[track_caller]
fn assert_matches_tree(formulas: &[Expr], columns: [&[f64]; 2], [a, b]: [f64; 2], tolerance: f64) {
    let (row_count, inputs) = (columns[0].len(), create_inputs());
    let compute_column = |formula| {
        (0..row_count)
            .map(|i| evaluate_tree(formula, &inputs, [columns[0][i], columns[1][i], a, b]).0)
            .collect()
    };
    let expected: Vec<Vec<f64>> = formulas.iter().map(compute_column).collect();
    let is_close = |actual: f64, expected: f64, magnitude: f64| match expected.is_finite() {
        true => (actual - expected).abs() <= tolerance * magnitude,
        false => actual == expected || (actual.is_nan() && expected.is_nan()),
    };
    // Only the random formulas, with their larger tolerance, may cancel to 0.
    let min_magnitude = if tolerance > 1e-12 { 1.0 } else { 0.0 };
    for (rows, sums) in [(formulas, &[][..]), (&[], formulas), (formulas, formulas)] {
        let tape = compile_tape(rows, sums);
        for arch in list_instruction_sets() {
            let (mut workspace, mut totals) = (tape.create_workspace(), vec![0.0; sums.len()]);
            workspace.arch = arch;
            tape.bind_scalars(&mut workspace, &[b, a]);
            tape.run_block(&mut workspace, 1, |i| columns[i]);
            tape.bind_scalars(&mut workspace, &[a, b]);
            for start in (0..row_count).step_by(BLOCK) {
                tape.run_block(&mut workspace, BLOCK.min(row_count - start), |i| &columns[i][start..]);
                for (k, expected) in expected.iter().enumerate().take(rows.len()) {
                    for (&actual, &expected) in workspace.get_row_output(k).iter().zip(&expected[start..]) {
                        assert!(
                            is_close(actual, expected, expected.abs().max(min_magnitude)),
                            "output {k}: {actual}, expected {expected}"
                        );
                    }
                }
                workspace.drain_sums(&mut totals);
            }
            for (k, (&actual, expected)) in totals.iter().zip(&expected).enumerate() {
                let (expected, magnitude) =
                    (expected.iter().sum(), expected.iter().map(|x| x.abs().max(min_magnitude)).sum());
                assert!(is_close(actual, expected, magnitude), "sum {k}: {actual}, expected {expected}");
            }
        }
    }
}

fn generate_formula(generator: &mut fastrand::Rng, pool: &[Expr]) -> Expr {
    use Func::*;
    let [u, v, w] = [(); 3].map(|()| &pool[generator.usize(..pool.len())]);
    let positive = u.powi(2) + Expr::from_ratio(1, 3);
    match generator.u8(..13) {
        0 => u + v - w,
        1 => u * v * w,
        2 => u * v + w * Expr::from_ratio(generator.i64(-5..5), 3),
        3 => v / positive,
        4 => positive.pow(&Expr::from_ratio(generator.i64(-6..6), generator.i64(1..4))),
        5 => positive.pow(v),
        6 => positive.apply_unary(generator.choice([Log, Log1p, Lgamma, Digamma, Trigamma]).unwrap()) * v,
        7 => u.apply_binary(generator.choice([LogAddExp, Min, Max]).unwrap(), v),
        8 => (-u).to_definition("u"),
        9 => positive.log() - (v.powi(2)).apply_unary(Log1p),
        _ => (u - v)
            .apply_unary(generator.choice([Sigmoid, Softplus, Phi, LogPhi, Mills, NormalPdf, Exp]).unwrap()),
    }
}

#[test]
fn random_formulas_match_tree_evaluation() {
    let (mut generator, inputs) = (fastrand::Rng::with_seed(3), create_inputs());
    for iteration in 0..100 {
        let row_count = [1, 7, 32, 100, BLOCK + 45][iteration % 5];
        let [y, eta] =
            [(); 2].map(|()| (0..row_count).map(|_| 3.0 * generator.f64() - 1.0).collect::<Vec<_>>());
        let mut pool = inputs.to_vec();
        while pool.len() < 16 {
            let formula = generate_formula(&mut generator, &pool);
            let is_bounded = |i: usize| evaluate_tree(&formula, &inputs, [y[i], eta[i], 0.7, -1.3]).1 < 100.0;
            if formula.node_count() < 60 && (0..row_count).all(is_bounded) {
                pool.push(formula);
            }
        }
        assert_matches_tree(&pool[iteration % 12..], [&y, &eta], [0.7, -1.3], 1e-11);
    }
}

#[test]
fn shared_kernels_are_accurate_in_tails_and_at_special_values() {
    use Func::*;
    let [y, eta, ..] = create_inputs();
    let special_values = [-INF, -800.0, -30.0, -1e-9, 0.0, 2.0, 30.0, 800.0, INF, f64::NAN];
    let funcs = [Sigmoid, Softplus, Phi, LogPhi, Mills, NormalPdf];
    let mut formulas: Vec<_> =
        funcs.iter().flat_map(|&f| [eta.apply_unary(f), (-&eta).apply_unary(f)]).collect();
    formulas.extend([y.apply_binary(LogAddExp, &eta), y.apply_binary(Lbeta, &eta)]);
    for (y, eta) in special_values.iter().flat_map(|&y| special_values.map(|eta| (y, eta))) {
        assert_matches_tree(&formulas, [&[y], &[eta]], [0.0; 2], 1e-14);
    }
}

#[test]
fn zero_times_anything_is_zero() {
    let [y, eta, a, b] = create_inputs();
    let untaken = Expr::new_call(Func::If, vec![y.clone(), eta.clone(), a.clone()]);
    let formulas = [&y * eta.log(), &y * &eta + &y, &a * &eta, &y / &eta, &y * &b, untaken, eta.clone()];
    let ys: Vec<f64> = (0..300).map(|i| f64::from(i % 2)).collect();
    for special_value in [0.0, INF, f64::NAN] {
        let etas: Vec<f64> = ys.iter().map(|&y| if y == 0.0 { special_value } else { 3.0 }).collect();
        assert_matches_tree(&formulas, [&ys, &etas], [0.0, -INF], 1e-14);
    }
}

#[test]
fn sums_of_logarithms_are_accurate_at_every_magnitude() {
    let [_, eta, ..] = create_inputs();
    for magnitude in [1e-200, 1e-20, 0.3, 1e30, 1e200, -0.2, -0.999] {
        for outlier in [magnitude, 0.0, -2.0, INF, f64::NAN] {
            let mut x = [magnitude; BLOCK];
            x[77] = outlier;
            assert_matches_tree(&[eta.log(), eta.apply_unary(Func::Log1p)], [&x, &x], [0.0; 2], 1e-14);
        }
    }
}

#[test]
fn powers_of_zero_and_of_negative_numbers_are_defined() {
    let [y, eta, a, _] = create_inputs();
    let (bases, powers) = ([0.0, 0.0, 0.0, -2.0, -2.0, 1.0, INF], [0.0, 2.0, -1.0, 3.0, 0.5, INF, 0.0]);
    assert_matches_tree(&[eta.pow(&y), a.pow(&y), eta.pow(&a)], [&powers, &bases], [-3.0, 0.0], 1e-14);
}

#[test]
fn quotients_of_data_and_compared_quotients_are_exact() {
    let [y, _, a, _] = create_inputs();
    let formulas = [&y / Expr::from_integer(49), (&y / &a).apply_binary(Func::Less, &Expr::one())];
    let tape = compile_tape(&formulas, &[]);
    let mut workspace = tape.create_workspace();
    tape.bind_scalars(&mut workspace, &[49.0, 0.0]);
    tape.run_block(&mut workspace, 1, |_| &[49.0]);
    assert_eq!([workspace.get_row_output(0), workspace.get_row_output(1)], [[1.0], [0.0]]);
}

#[test]
fn sum_of_deviations_avoids_cancellation() {
    let [y, _, a, _] = create_inputs();
    let ys: Vec<f64> = (0..300).map(|i| 1e15 + f64::from(i % 7) / 8.0).collect();
    assert_matches_tree(&[&y - &a], [&ys, &ys], [1e15, 0.0], 0.0);
}

#[test]
fn a_likelihood_and_its_derivatives_share_one_exponential() {
    let [y, eta, ..] = create_inputs();
    let (p, q) = (eta.apply_unary(Func::Sigmoid), (-&eta).apply_unary(Func::Sigmoid));
    let tape = compile_tape(&[&y - &p, &p * &q], &[&y * &eta - eta.apply_unary(Func::Softplus)]);
    let count_kernel = |target: Kernel| {
        let is_target = |opcode: Opcode| matches!(opcode, Opcode::Apply(kernel, _) if kernel == target);
        tape.0.instructions.iter().filter(|instruction| is_target(instruction.opcode)).count()
    };
    assert_eq!(
        [Kernel::ExpOfNegativeAbs, Kernel::ReciprocalOfOnePlus, Kernel::Call(Func::Log1p)].map(count_kernel),
        [1, 1, 0]
    );
}

#[test]
fn row_invariant_terms_are_hoisted() {
    let [y, _, a, b] = create_inputs();
    let tape = compile_tape(&[a.exp() / &b], &[y.powi(2) * a.log() / &b - a.apply_unary(Func::Lgamma)]);
    assert!(tape.uses_column(0) && !tape.uses_column(1));
    assert_eq!(tape.count_instructions(), 2);
    assert_eq!(tape.evaluate_scalars(&[0.0, 4.0]), [0.25]);
}

#[test]
fn subexpressions_can_be_inputs_and_unbound_symbols_are_errors() {
    let [y, eta, a, _] = create_inputs();
    let (columns, rows) = ([&y + &a, eta.clone()], [eta.apply_binary(Func::LogAddExp, &(&y + &a))]);
    let tape = Tape::compile_signature(&Signature { columns: &columns, rows: &rows, ..Signature::default() })
        .unwrap();
    let mut workspace = tape.create_workspace();
    tape.bind_scalars(&mut workspace, &[]);
    tape.run_block(&mut workspace, 1, |i| [&[-INF], &[2.0]][i]);
    assert_eq!(workspace.get_row_output(0), [2.0]);
    let missing = Tape::compile_signature(&Signature { rows: &[y.exp()], ..Signature::default() });
    assert_eq!(missing.unwrap_err(), TapeError::Unbound("y".into()));
}

/// The row output and the sum of `expression` in extended precision, over two equal rows.
fn evaluate_extended(expression: &Expr, point: [f64; 4]) -> [Extended; 2] {
    let (point, outputs) = (point.map(Extended::from), std::slice::from_ref(expression));
    let mut sums = [Extended::ZERO];
    let [mut row_workspace, mut sum_workspace] =
        [compile_tape(outputs, &[]), compile_tape(&[], outputs)].map(|tape| tape.create_extended_workspace());
    for workspace in [&mut row_workspace, &mut sum_workspace] {
        workspace.bind_scalars(&point[2..]);
        (0..2).for_each(|_| workspace.run_row(&point[..2]));
        workspace.drain_sums(&mut sums);
    }
    [row_workspace.get_row_output(0), sums[0] / 2.0]
}

#[test]
fn extended_evaluation_keeps_constants_and_range() {
    let [y, eta, a, _] = create_inputs();
    let log_tau = (Expr::pi() * Expr::from_integer(2)).log();
    let expression = log_tau + &y / Expr::from_integer(3) + (&eta * &a).apply_unary(Func::Cosh).log();
    let expected = Extended::HALF_LN_TAU * 2.0 + Extended::from(7.0) / 3.0 + 5000.0 - Extended::LN_2;
    for actual in evaluate_extended(&expression, [7.0, 2500.0, 2.0, 0.0]) {
        assert!((actual - expected).abs() < 1e-27, "{actual:?}, expected {expected:?}");
    }
}

#[test]
fn extended_evaluation_compares_data_as_f64_does() {
    let [y, _, a, _] = create_inputs();
    let threshold = Expr::from_ratio(3, 10);
    let is_equal = |value: &Expr| value.apply_binary(Func::Equal, &threshold);
    let expression = is_equal(&y) + is_equal(&a) + (&y - &threshold).apply_unary(Func::Sign);
    assert_eq!(evaluate_extended(&expression, [0.3, 0.0, 0.3, 0.0]), [2.0, 2.0]);
}

#[test]
fn extended_kernels_match_their_functions() {
    let [y, eta, a, _] = create_inputs();
    for &func in Func::ALL {
        for point in [[0.75, 2.5, 0.5, 0.0], [1.25, -0.375, 0.5, 0.0]] {
            let expression = Expr::new_call(
                func,
                [&eta, &y, &a].into_iter().take(func.get_arity()).cloned().collect::<Vec<_>>(),
            );
            let expected = func.evaluate_extended(&[point[1], point[0], point[2]].map(Extended::from));
            for actual in evaluate_extended(&expression, point) {
                let is_close = (actual - expected).abs() <= expected.abs() * 1e-29;
                assert!(
                    is_close || (actual.is_nan() && expected.is_nan()),
                    "{func:?} at {point:?}: {actual:?}"
                );
            }
        }
    }
}
