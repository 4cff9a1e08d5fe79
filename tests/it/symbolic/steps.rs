//! Invariants of every derivation, checked at random points independently of the differentiator.

use thetahat::algebra::{Expr, Name, Reduction, ReductionDomain, ValueProvider};
use thetahat::derivation::{Detail, Sample};
use thetahat::{Derivation, Model};

use super::is_close;

const MAX_STEP_COUNT: usize = 14;

/// Asserts the invariants, and returns the number of samples used.
pub fn verify_derivation(model: &Model, derivation: &Derivation) -> usize {
    let source = model.source();
    let samples: Vec<Sample> = (100..103).filter_map(|seed| Sample::new(model, 4, seed)).collect();
    let assert_equal_values = |description: &str, a: &Expr, b: &Expr| {
        for (sample, indices) in samples.iter().flat_map(|sample| {
            sample.list_index_assignments(&[a, b]).into_iter().map(move |indices| (sample, indices))
        }) {
            let (left, right) = (sample.evaluate_at(a, 0, &indices), sample.evaluate_at(b, 0, &indices));
            assert!(
                !left.is_finite() || is_close(left, right, 1e-7),
                "{source}\n{description}:\n  {a} = {left}\n  {b} = {right}"
            );
        }
    };
    for chain in derivation.list_chains() {
        assert!(
            chain.list_steps_at(Detail::Normal).count() <= MAX_STEP_COUNT,
            "{source}\n{} is too long",
            chain.title
        );
        let mut previous = &chain.start;
        for step in &chain.steps {
            assert_ne!(&step.expr, previous, "{source}\n`{}` only reorders", step.rule);
            assert_equal_values(step.rule, &chain.start, &step.expr);
            previous = &step.expr;
        }
    }
    let loglik = model.likelihood().log().sum_over_rows();
    let objective = model.prior().iter().fold(loglik.clone(), |total, prior| total + prior.log());
    assert_equal_values(
        "the log-likelihood",
        &model.likelihood().to_reduction(Reduction::Product, ReductionDomain::Rows).log(),
        &derivation.loglik,
    );
    let computed = model.get_stable_form();
    assert_equal_values("the computed form", &objective, &(computed.row.sum_over_rows() + &computed.prior));
    for sample in &samples {
        for (variable, derivative) in &derivation.gradient {
            assert_derivative(source, sample, &objective, variable, derivative);
            assert_derivative(
                source,
                sample,
                &(-&derivation.cost * &model.facts().row_count),
                variable,
                derivative,
            );
        }
        for (first, second, entry) in &derivation.hessian {
            let (_, derivative) = derivation.gradient.iter().find(|(variable, _)| variable == first).unwrap();
            assert_derivative(source, sample, derivative, second, entry);
        }
    }
    let results = [&derivation.loglik, &derivation.cost]
        .into_iter()
        .chain(derivation.gradient.iter().chain(&derivation.closed_form).map(|(_, expr)| expr));
    for printed in results {
        let parsed = model
            .parse_formula_with_definitions(&printed.to_string(), &derivation.definitions)
            .unwrap_or_else(|error| panic!("{source}\n{error}"));
        assert_equal_values("read back", printed, &parsed);
        // The Normal density is printed as a `pdf`, which is read back as its formula.
        assert!(
            parsed == *printed || printed.to_string().contains("pdf("),
            "{source}\n{printed} is read back as {parsed}"
        );
    }
    samples.len()
}

/// Compares `compute_derivative` with central differences of `expr`, wherever two step sizes agree.
fn assert_derivative(source: &str, sample: &Sample, expr: &Expr, variable: &Expr, derivative: &Expr) {
    for indices in sample.list_index_assignments(&[variable, expr, derivative]) {
        let difference = |step: f64| {
            (perturb_sample(sample, variable, &indices, step).evaluate_at(expr, 0, &indices)
                - perturb_sample(sample, variable, &indices, -step).evaluate_at(expr, 0, &indices))
                / (2.0 * step)
        };
        let (coarse, fine, derived) =
            (difference(1e-4), difference(1e-5), sample.evaluate_at(derivative, 0, &indices));
        assert!(
            !is_close(coarse, fine, 1e-4) || is_close(fine, derived, 1e-5),
            "{source}\nin {variable}: {derivative} = {derived}, not {fine}"
        );
    }
}

fn perturb_sample(sample: &Sample, variable: &Expr, indices: &[(Name, usize)], step: f64) -> Sample {
    let symbol = variable.as_symbol().unwrap();
    let entries = symbol.axes.iter().zip(variable.args());
    let offset = entries.fold(0, |offset, (axis, index)| {
        offset * sample.get_axis_length(axis) + sample.evaluate_at(index, 0, indices) as usize
    });
    let mut perturbed = sample.clone();
    perturbed.get_values_mut(&symbol.name)[offset] += step;
    perturbed
}
