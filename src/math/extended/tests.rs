use num_rational::BigRational;

use super::Extended;
use crate::math::Func;

/// The relative tolerance by derivative order. Derivatives are differences of terms larger than the result.
const TOLERANCES: [f64; 3] = [1e-28, 1e-26, 1e-24];

/// In a second derivative at a small shape a, terms of size 1/a cancel and leave this error divided by a.
const SMALL_SHAPE_TOLERANCE: f64 = 1e-29;

const SPECIAL_VALUES: [f64; 11] =
    [f64::NAN, f64::NEG_INFINITY, -3.0, -2.5, -1.0, 0.0, 0.25, 1.0, 2.0, 3.5, f64::INFINITY];

fn compute_relative_error(actual: Extended, expected: Extended) -> f64 {
    if actual == expected { 0.0 } else { ((actual - expected) / expected).abs().to_f64() }
}

/// The tolerance is the accuracy of the `f64` functions, whose absolute error reaches 2e-14 near 0.
fn matches_f64(actual: Extended, expected: f64) -> bool {
    let actual = actual.to_f64();
    actual == expected
        || (actual.is_nan() && expected.is_nan())
        || (expected.is_finite() && (actual - expected).abs() <= 1e-12 * expected.abs().max(0.1))
}

#[test]
fn functions_and_partial_derivatives_match_mpmath() {
    let mut failures = Vec::new();
    for line in include_str!("reference.txt").lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        let func = Func::from_name(fields[0]).unwrap();
        let orders = std::array::from_fn(|index| fields[1].as_bytes()[index] - b'0');
        let numbers: Vec<Extended> =
            fields[2..].iter().map(|text| text.parse::<f64>().unwrap().into()).collect();
        let (args, &[high, low, exponent]) = numbers.split_last_chunk().unwrap();
        let expected = (high + low).multiply_by_power_of_two(exponent.to_f64() as i64);
        let error = compute_relative_error(func.evaluate_partial_extended(orders, args), expected);
        // A result near eᴸ computed from its logarithm L has a relative error proportional to L.
        let condition_number = (exponent.to_f64().abs() / 500.0).max(1.0);
        let total_order = usize::from(orders.iter().sum::<u8>());
        let mut tolerance = TOLERANCES[total_order];
        if total_order == 2 {
            let shapes =
                args[..args.len() - 1].iter().map(|shape| shape.to_f64()).filter(|&shape| shape > 0.0);
            tolerance = tolerance.max(SMALL_SHAPE_TOLERANCE / shapes.fold(1.0, f64::min));
        }
        if error.is_nan() || error > tolerance * condition_number {
            failures.push(format!("{line}: relative error {error:e}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn functions_match_f64_at_special_values() {
    let mut failures = Vec::new();
    for &func in Func::ALL {
        for case_index in 0..SPECIAL_VALUES.len().pow(func.get_arity() as u32) {
            let args = [0, 1, 2].map(|position| {
                SPECIAL_VALUES[case_index / SPECIAL_VALUES.len().pow(position) % SPECIAL_VALUES.len()]
            });
            let (actual, expected) =
                (func.evaluate_extended(&args.map(Extended::from)), func.evaluate(&args));
            if !matches_f64(actual, expected) {
                let args = &args[..func.get_arity()];
                failures.push(format!("{func:?}{args:?} is {}, expected {expected}", actual.to_f64()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn arithmetic_matches_f64_at_special_values() {
    let values = || SPECIAL_VALUES.into_iter().chain([-0.0, 1e-100, -1e100, 2001.0]);
    for (a, b) in values().flat_map(|a| values().map(move |b| (a, b))) {
        let (x, y) = (Extended::from(a), Extended::from(b));
        let actual = [x + y, x - y, x * y, x / y, x.powf(y), x.sqrt()];
        for (actual, expected) in actual.into_iter().zip([a + b, a - b, a * b, a / b, a.powf(b), a.sqrt()]) {
            assert!(matches_f64(actual, expected), "{a}, {b}: {actual:?}, expected {expected}");
        }
        assert_eq!(x.partial_cmp(&y), a.partial_cmp(&b), "{a}, {b}");
    }
}

#[test]
fn arithmetic_matches_rationals_beyond_the_range_of_f64() {
    let mut generator = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let base_exponent = generator.i32(-1500..1500);
        let [a, b] = [0, generator.i32(-120..120)].map(|offset| {
            BigRational::new(generator.i128(..).into(), generator.u64(1..).into())
                * BigRational::from_integer(2.into()).pow(base_exponent + offset)
        });
        let [x, y] = [&a, &b].map(Extended::from_rational);
        let [a, b] = [x, y].map(|value| value.to_rational(4096).unwrap());
        let actual = [x + y, x - y, x * y, x / y, (x * x).sqrt() * x.signum()];
        for (actual, expected) in actual.into_iter().zip([&a + &b, &a - &b, &a * &b, &a / &b, a.clone()]) {
            assert!(
                compute_relative_error(actual, Extended::from_rational(&expected)) < 1e-31,
                "{x:?}, {y:?}"
            );
        }
        assert_eq!(x.partial_cmp(&y), a.partial_cmp(&b));
    }
}

#[test]
fn logarithm_inverts_exponential() {
    let mut generator = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let x = Extended::from(generator.f64() - 0.5) / 3.0 * 10f64.powi(generator.i32(-20..7));
        let inverse = if x.abs() < 1.0 { x.exp_m1().ln_1p() } else { x.exp().ln() };
        assert!(compute_relative_error(inverse, x) < 1e-30, "{x:?}");
    }
}
