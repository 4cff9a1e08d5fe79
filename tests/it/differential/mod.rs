//! Differential tests of fits: random likelihoods on awkward data, compared with the true values, with an
//! independent evaluation in extended precision, and with equivalent forms of the same problem.
//! `benches/differential.rs` runs 10,000 cases.

pub mod case;
mod comparison;
mod dataset;
mod design;
mod family;
mod finding;
mod parameter;
mod predictor;
mod reference;
pub mod runner;
mod specification;
mod variant;
mod verification;

#[test]
fn random_likelihoods_have_correct_and_invariant_fits() {
    const MAX_ROW_COUNT: usize = 3000;
    let tallies = runner::run_cases(1, 0..120, MAX_ROW_COUNT);
    assert!(runner::sum_tallies(&tallies).meets_standards(), "{}", runner::format_table(&tallies));
}

#[test]
fn written_case_replays_from_its_files() {
    let case = case::Case::generate_from_seed(1, 0, case::MAX_SMALL_ROW_COUNT);
    let output_directory = tempfile::tempdir().unwrap();
    runner::write_case(&case, output_directory.path()).unwrap();
    let model_text = std::fs::read_to_string(output_directory.path().join("Base.mle")).unwrap();
    let model = thetahat::Model::parse(&model_text).unwrap();
    let replayed_fit = model.fit_file(output_directory.path().join("Base.csv")).unwrap();
    assert_eq!(replayed_fit.loglik, model.fit(case.dataset.build_table()).unwrap().loglik);
}
