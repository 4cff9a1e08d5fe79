//! A slice of `benches/simulation.rs`.

pub mod draw;
mod study;

use study::{COVERAGE_ROWS, study};
use thetahat::model::list_builtin_models;

#[test]
fn built_in_models_reach_the_maximum_at_any_size_and_in_any_units() {
    for (name, _) in list_builtin_models() {
        let tally = study(name, 12, None);
        assert_eq!((tally.below_truth, tally.converged_share()), (0, 1.0), "{:#?}", tally.remarks);
    }
}

#[test]
fn intervals_cover_the_true_values() {
    let coverages =
        list_builtin_models().iter().map(|(name, _)| study(name, 25, Some(COVERAGE_ROWS)).coverage());
    let mean = coverages.sum::<f64>() / list_builtin_models().len() as f64;
    assert!((0.93..=0.97).contains(&mean), "{mean}");
}
