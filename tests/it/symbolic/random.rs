//! Seeded property tests on random likelihoods.

use fastrand::Rng;
use thetahat::Model;
use thetahat::algebra::is_identity;
use thetahat::derivation::Sample;

use super::{is_close, steps};

const DECLARATIONS: &str = "data y > 0; data x; data d in {0, 1}; param a > 0; param b";

fn choose_option<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Generates a formula by replacing each `P` in a template with a positive formula and each `R` with a real
/// one.
fn generate_formula(random: &mut Rng, is_positive: bool, depth: usize) -> String {
    let pattern = choose_option(
        random,
        match (is_positive, depth) {
            (true, 0) => &["y", "a", "a", "2", "(1 / 2)"],
            (false, 0) => &["x", "b", "b", "d", "y", "a", "3"],
            (true, _) => &[
                "(P + P)",
                "(P * P)",
                "(P / P)",
                "P^R",
                "sqrt(P)",
                "exp(R)",
                "sigmoid(R)",
                "(1 + R^2)",
                "Phi(R)",
                "gamma(P)",
                "(1 - exp(-P))",
                "(1 / (1 + exp(R)))",
                "(if d == 1 then P else P)",
                "pdf(Normal(R, P), x)",
                "sf(Weibull(a, P), y)",
            ],
            (false, _) => &[
                "(R + R)",
                "(R - R)",
                "(R * R)",
                "(R / P)",
                "log(P)",
                "(-R)",
                "R^2",
                "sin(R)",
                "tanh(R)",
                "P",
                "lgamma(P)",
            ],
        },
    );
    let parts = pattern.replace("Phi", "#").split_inclusive(['P', 'R']).map(String::from).collect::<Vec<_>>();
    let filled = parts.iter().map(|part| match part.strip_suffix(['P', 'R']) {
        Some(before) => {
            let depth_decrement = random.usize(1..=depth.min(2));
            format!("{before}({})", generate_formula(random, part.ends_with('P'), depth - depth_decrement))
        }
        None => part.clone(),
    });
    filled.collect::<String>().replace('#', "Phi")
}

#[test]
fn random_derivations_preserve_values_and_round_trip() {
    let mut sample_count = 0;
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let (named, factor) = (generate_formula(random, true, 2), generate_formula(random, true, 3));
        let text = format!(
            "{DECLARATIONS}; m = {named}; likelihood {factor} * {}",
            choose_option(random, &["m", "exp(-m)", "m^d", "1 / (1 + m)"])
        );
        let model: Model = text.parse().unwrap_or_else(|error| panic!("{error}"));
        sample_count += steps::verify_derivation(&model, &model.derive());
    }
    assert!(sample_count > 300, "only {sample_count} points were tried");
}

#[test]
fn prover_is_sound_on_random_formulas() {
    let model: Model = format!("{DECLARATIONS}; loglik a * y + b * x * d").parse().unwrap();
    let samples: Vec<Sample> = (0..30).map(|seed| Sample::new(&model, 3, seed).unwrap()).collect();
    // Each pair is an identity for some values of u and v, and not for others.
    let pairs = [
        ("sqrt(u^2)", "u"),
        ("abs(u) * v", "abs(u * v)"),
        ("(u^2)^(v / 2)", "u^v"),
        ("log(u^2)", "2 * log(abs(u))"),
        ("sum(u * v)", "u * sum(v)"),
        ("sum(u / v)", "sum(u) / sum(v)"),
        ("exp(u + v)", "exp(u) * exp(v)"),
        ("u^2", "u"),
        ("sign(u) * v", "v"),
        ("sqrt(u^2 + v^2)", "u + v"),
        ("(u > v) + (v > u)", "1"),
        ("sum(u)^2", "n * sum(u^2)"),
        ("sigmoid(-u)", "1 - sigmoid(u)"),
        ("max(u)", "max(abs(u))"),
    ];
    let mut proved_count = 0;
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let (u, v) = (
            generate_formula(random, seed % 3 == 0, seed as usize % 2),
            generate_formula(random, seed % 5 == 0, 1),
        );
        let (left, right) = pairs[random.usize(..pairs.len())];
        let parse_side = |side: &str| {
            model.parse_formula(
                &side
                    .replace("sum", "#")
                    .replace('v', "@")
                    .replace('u', &format!("({u})"))
                    .replace('@', &format!("({v})"))
                    .replace('#', "sum"),
            )
        };
        let (Ok(left), Ok(right)) = (parse_side(left), parse_side(right)) else { continue };
        if is_identity(&left, &right, model.facts()) {
            proved_count += 1;
            for (a, b) in samples.iter().map(|sample| (sample.evaluate(&left), sample.evaluate(&right))) {
                assert!(
                    !(a.is_finite() && b.is_finite()) || is_close(a, b, 1e-7),
                    "{left} = {a} was proved equal to {right} = {b}"
                );
            }
        }
    }
    assert!(proved_count > 150, "only {proved_count} were proved");
}
