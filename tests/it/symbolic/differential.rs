//! Compares every claim of a derivation with numerical fits, and `check` with true and perturbed claims.
//!
//! The models are those of `tests/boundary-models.txt` and seeded combinations of a distribution, a link, a domain
//! and a prior. The data vary in sign and scale, so that many estimates lie on a bound.

use thetahat::algebra::{Expr, ValueProvider};
use thetahat::check::{Claim, Verdict};
use thetahat::derivation::Sample;
use thetahat::fit::Method;
use thetahat::{DataOptions, Derivation, Fit, FitOptions, Model, Status, Table};

use super::is_close;

const MAGNITUDES: [f64; 3] = [1.0, 4.0, 0.2];
const ROW_COUNT: usize = 6;
/// A fit reaches a bound, and a flat maximum, only to about this relative accuracy.
const ESTIMATE_TOLERANCE: f64 = 1e-4;
const OBJECTIVE_TOLERANCE: f64 = 1e-7;
const VARIANCE_TOLERANCE: f64 = 1e-4;

/// Builds a claim from the text of its formula.
type ClaimBuilder<'a> = Box<dyn Fn(String) -> Claim + 'a>;

/// The number of comparisons of each kind, which shows that a run was not vacuous.
#[derive(Debug, Default)]
struct ComparisonCounts {
    closed_form: usize,
    boundary: usize,
    global_maximum: usize,
    concavity: usize,
    variance: usize,
}

fn generate_source(random: &mut fastrand::Rng) -> String {
    let mut choose = |options: &[&'static str]| options[random.usize(..options.len())];
    let link = choose(&[
        "t",
        "t",
        "t^2",
        "exp(t)",
        "1 / t",
        "(2 * t + 1)",
        "(1 - t)",
        "sqrt(t)",
        "log(t)",
        "sigmoid(t)",
        "t * x",
        "(t + x)",
    ]);
    let domain =
        choose(&["", "> 0", ">= 0", ">= 1", "<= 1", "in [0, 1]", "in (0, 1)", "in [1/2, 2]", "in [-1, 1]"]);
    let likelihood = choose(&[
        "y ~ Normal(#, 1)",
        "param s > 0; y ~ Normal(#, s)",
        "param a; y ~ Normal(a + # * x, 1)",
        "y ~ Normal(0, #)",
        "y ~ Normal(1, variance = 1 + #)",
        "y ~ Poisson(#)",
        "y ~ Exponential(#)",
        "y ~ Gamma(2, scale = #)",
        "y ~ Bernoulli(#)",
        "y ~ Geometric(#)",
        "y ~ Laplace(#, 1)",
        "y ~ Uniform(0, #)",
    ]);
    let suffix = choose(&["", "", "", "; t ~ Normal(1, 2)", "; t ~ Gamma(2, 1)", "; data w > 0; weight w"]);
    format!("data y; data x > 0; param t {domain}; {}{suffix}", likelihood.replace('#', link))
}

/// Returns the listed models and `generated_count` generated ones, without those whose domain is empty.
fn list_models(generated_count: usize, seed: u64) -> Vec<Model> {
    let mut random = fastrand::Rng::with_seed(seed);
    let listed =
        include_str!("../../boundary-models.txt").lines().map(|source| Model::parse(source).unwrap());
    let generated = std::iter::repeat_with(|| generate_source(&mut random))
        .filter_map(|source| Model::parse(&source).ok());
    listed
        .chain(generated.filter(|model| Sample::new(model, ROW_COUNT, 0).is_some()).take(generated_count))
        .collect()
}

/// Fits by Newton's method, which does not use the closed forms. Returns `None` if there is no maximum.
fn fit_numerically(
    model: &Model,
    columns: &[(String, Vec<f64>)],
    start: Vec<(String, Vec<f64>)>,
) -> Option<Fit> {
    let table = columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values));
    let options = FitOptions { method: Method::Newton, start, ..FitOptions::default() };
    let fit = model.fit_with(table, &DataOptions::default(), &options).ok()?;
    matches!(fit.status, Status::Converged | Status::Boundary).then_some(fit)
}

/// Returns `sample` with the value of each parameter given by `get_value`.
fn set_parameters(model: &Model, sample: &Sample, get_value: impl Fn(&str) -> f64) -> Sample {
    let mut point = sample.clone();
    model
        .parameters()
        .iter()
        .for_each(|parameter| point.get_values_mut(&parameter.name).fill(get_value(&parameter.name)));
    point
}

fn compare_with_fits(
    model: &Model,
    derivation: &Derivation,
    sample_count: u64,
    counts: &mut ComparisonCounts,
) {
    let objective = model.get_stable_form().row.sum_over_rows() + &model.get_stable_form().prior;
    let generate_sample = |seed: u64| {
        Sample::with_magnitude(model, ROW_COUNT, seed, MAGNITUDES[seed as usize % MAGNITUDES.len()])
    };
    let samples: Vec<Sample> = (0..sample_count).filter_map(generate_sample).collect();
    for sample in &samples {
        let context = format!("{}\n{sample:?}", model.source());
        let other_points =
            samples.iter().map(|other| set_parameters(model, sample, |name| other.get_values(name)[0]));
        let other_points: Vec<Sample> = other_points.filter(|point| point.is_feasible(model)).collect();
        for point in other_points.iter().filter(|_| derivation.is_concave) {
            let midpoint = set_parameters(model, sample, |name| {
                (sample.get_values(name)[0] + point.get_values(name)[0]) / 2.0
            });
            let (value, chord) = (
                midpoint.evaluate(&objective),
                (sample.evaluate(&objective) + point.evaluate(&objective)) / 2.0,
            );
            assert!(
                value >= chord || is_close(value, chord, OBJECTIVE_TOLERANCE),
                "not concave: {context}\n{point:?}"
            );
            counts.concavity += 1;
        }

        let proof = &derivation.closed_form_proof;
        let columns: Vec<_> = model
            .data()
            .iter()
            .map(|data| (data.name.to_string(), sample.get_values(&data.name).to_vec()))
            .collect();
        let Some(fit) =
            fit_numerically(model, &columns, vec![]).filter(|_| !derivation.closed_form.is_empty())
        else {
            continue;
        };
        let mut estimate = set_parameters(model, sample, |name| fit.get(name).unwrap().estimate);
        for (parameter, formula) in &derivation.closed_form {
            let value = estimate.evaluate(formula);
            estimate.get_values_mut(parameter.name().unwrap()).fill(value);
        }
        let holds = |condition: &Expr| {
            (0..estimate.get_row_count()).all(|row| estimate.evaluate_at(condition, row, &[]) == 1.0)
        };
        if !proof.conditions.iter().all(holds) {
            continue;
        }
        for parameter in fit.parameters.iter().filter(|_| proof.is_unique) {
            let value = estimate.get_values(&parameter.name)[0];
            assert!(
                is_close(value, parameter.estimate, ESTIMATE_TOLERANCE),
                "{} is {value}, not {}: {context}",
                parameter.name,
                parameter.estimate
            );
            counts.closed_form += 1;
            counts.boundary += usize::from(fit.status == Status::Boundary);
        }
        let max_value = estimate.evaluate(&objective);
        let rivals =
            other_points.iter().map(|point| point.evaluate(&objective)).chain([fit.loglik + fit.log_prior]);
        for value in rivals.filter(|_| proof.is_global) {
            assert!(
                value <= max_value || is_close(value, max_value, OBJECTIVE_TOLERANCE),
                "{value} exceeds {max_value}: {context}"
            );
            counts.global_maximum += 1;
        }
    }
}

/// Returns the nodes and weights of a quadrature rule over the values of `response`.
fn build_quadrature_rule(model: &Model, response: &Expr) -> Vec<(f64, f64)> {
    const STEP: f64 = 0.02;
    let times = (-1500..400).map(|index| f64::from(index) * STEP);
    match model.facts().compute_range(response) {
        _ if model.facts().is_integer(response) => (0..400).map(|value| (value.into(), 1.0)).collect(),
        range if range.is_nonnegative() => times.map(|time| (time.exp(), time.exp() * STEP)).collect(),
        _ => times.map(|time| (time.sinh(), time.cosh() * STEP)).collect(),
    }
}

/// Fits a population: each possible response, weighted by its probability. The observed information of that fit
/// is the expected information.
fn compare_variances(model: &Model, derivation: &Derivation, counts: &mut ComparisonCounts) -> Option<()> {
    const POPULATION_SIZE: f64 = 1e6;
    const MIN_PROBABILITY: f64 = 1e-14;
    let response = &model.responses().first().filter(|_| !derivation.variances.is_empty())?.value;
    let sample = Sample::new(model, 3, 1)?;
    let mut columns: Vec<(String, Vec<f64>)> =
        model.data().iter().map(|data| (data.name.to_string(), vec![])).collect();
    let (mut frequencies, mut point) = (Vec::new(), sample.clone());
    for (value, weight) in build_quadrature_rule(model, response) {
        point.get_values_mut(response.name()?).fill(value);
        for row in (0..point.get_row_count()).filter(|_| point.is_feasible(model)) {
            let probability = weight * point.evaluate_at(&model.get_stable_form().row, row, &[]).exp();
            if probability > MIN_PROBABILITY {
                columns.iter_mut().for_each(|(name, values)| values.push(point.get_values(name)[row]));
                frequencies.push(probability * POPULATION_SIZE);
            }
        }
    }
    is_close(frequencies.iter().sum::<f64>() / POPULATION_SIZE, sample.get_row_count() as f64, 1e-8)
        .then_some(())?;
    columns.push(("frequency".into(), frequencies));
    let weighted = Model::parse(&format!("{}; data frequency; weight frequency", model.source())).unwrap();
    let start = model
        .parameters()
        .iter()
        .map(|parameter| (parameter.name.to_string(), sample.get_values(&parameter.name).to_vec()));
    let fit = fit_numerically(&weighted, &columns, start.collect())
        .filter(|fit| fit.status == Status::Converged)?;
    let estimate = set_parameters(model, &sample, |name| fit.get(name).unwrap().estimate);
    for (parameter, formula) in &derivation.variances {
        let expected = fit.get(parameter.name()?)?.se?.powi(2) * POPULATION_SIZE;
        let actual = estimate.evaluate(formula);
        assert!(
            is_close(actual / expected, 1.0, VARIANCE_TOLERANCE),
            "{}: Var({parameter}) is {actual}, not {expected}",
            model.source()
        );
        counts.variance += 1;
    }
    Some(())
}

fn compare_derivations(models: &[Model], sample_count: u64) -> ComparisonCounts {
    let mut counts = ComparisonCounts::default();
    for model in models {
        let derivation = model.derive();
        compare_with_fits(model, &derivation, sample_count, &mut counts);
        compare_variances(model, &derivation, &mut counts);
    }
    counts
}

/// Requires `check` to accept each derived formula and to refute each perturbation of it.
fn check_derived_formulas(model: &Model) {
    let derivation = model.derive();
    let (variable, score) = &derivation.gradient[0];
    let mut claims: Vec<(&Expr, ClaimBuilder)> = vec![
        (&derivation.loglik, Box::new(Claim::LogLikelihood)),
        (score, Box::new(|formula| Claim::Gradient { parameter: variable.to_string(), formula })),
    ];
    for (parameter, formula) in
        derivation.closed_form.iter().filter(|_| derivation.closed_form_proof.is_global)
    {
        claims.push((
            formula,
            Box::new(|formula| Claim::Estimate { parameter: parameter.to_string(), formula }),
        ));
    }
    for (formula, build_claim) in claims {
        let judge = |text: String| {
            model
                .check_claim(&build_claim(text))
                .unwrap_or_else(|error| panic!("{}: {error}", model.source()))
        };
        let judgement = judge(format!("(({formula}) + 1e9) * (sin(n)^2 + cos(n)^2) - 1e9"));
        assert_ne!(judgement.verdict, Verdict::Refuted, "{}\n{judgement}", model.source());
        // A small change of a non-unique estimate may be another maximiser.
        let small_term = if derivation.closed_form_proof.is_unique { "1e-12" } else { "1000" };
        for term in [small_term, "1000 * (n > 20)"] {
            let judgement = judge(format!("({formula}) + {term}"));
            assert_eq!(judgement.verdict, Verdict::Refuted, "{}\n{judgement}", model.source());
        }
    }
}

#[test]
fn closed_forms_maxima_and_variances_agree_with_fits() {
    let counts = compare_derivations(&list_models(60, 1), 6);
    let ComparisonCounts { closed_form, boundary, global_maximum, concavity, variance } = counts;
    assert!(
        closed_form > 300 && boundary > 60 && global_maximum > 1000 && concavity > 1000 && variance > 40,
        "{counts:?}"
    );
}

#[test]
fn check_accepts_derived_formulas_and_refutes_perturbed_ones() {
    list_models(20, 2).iter().step_by(3).for_each(check_derived_formulas);
}

#[test]
#[ignore = "takes minutes"]
fn derivations_agree_with_fits_on_many_models() {
    let models = list_models(1000, 3);
    let has_failure = |(index, model): &(usize, &Model)| {
        let compare = || {
            compare_derivations(std::slice::from_ref(model), 12);
            if index % 4 == 0 {
                check_derived_formulas(model);
            }
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(compare)).is_err()
    };
    let failed_sources: Vec<&str> =
        models.iter().enumerate().filter(has_failure).map(|(_, model)| model.source()).collect();
    assert_eq!(failed_sources, [""; 0]);
}
