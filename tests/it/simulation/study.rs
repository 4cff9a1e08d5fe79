//! Fits a built-in model, with no starts, to data sets with random true values, sizes and units.
//! The tests run a few of each, and `benches/simulation.rs` a thousand.

use fastrand::Rng;
use rayon::prelude::*;
use thetahat::{DataOptions, FitOptions, Frame, Model, Plan, Status};

use super::draw::{Data, draw};

/// The size at which intervals are judged.
pub const COVERAGE_ROWS: usize = 1000;

/// What became of the data sets of one model.
#[derive(Default)]
pub struct Tally {
    pub data_sets: usize,
    /// Answers with a lower log-likelihood than the true values have.
    pub below_truth: usize,
    pub converged: usize,
    /// Data sets whose supremum is on an edge or at infinity, and which were reported so.
    pub ill_posed: usize,
    pub intervals: usize,
    pub covering: usize,
    /// A line for each fit that did not converge, or that is below the truth.
    pub remarks: Vec<String>,
}

impl Tally {
    pub fn converged_share(&self) -> f64 {
        self.converged as f64 / (self.data_sets - self.ill_posed) as f64
    }

    pub fn coverage(&self) -> f64 {
        self.covering as f64 / self.intervals as f64
    }

    fn add(mut self, other: Tally) -> Tally {
        self.data_sets += other.data_sets;
        self.below_truth += other.below_truth;
        self.converged += other.converged;
        self.ill_posed += other.ill_posed;
        self.intervals += other.intervals;
        self.covering += other.covering;
        self.remarks.extend(other.remarks);
        self
    }
}

/// Each data set has this many rows, or else from 30 to 20,000, evenly in logs.
pub fn study(name: &str, data_sets: u64, rows: Option<usize>) -> Tally {
    let model = Model::builtin(name).expect("the model is built in");
    let plan = Plan::new(&model).expect("a built-in model compiles");
    let one = |seed: u64| {
        let mut random = Rng::with_seed(2 * seed + u64::from(rows.is_some()));
        let rows = rows.unwrap_or_else(|| (30.0 * (20_000f64 / 30.0).powf(random.f64())) as usize);
        let mut tally = judge(&model, &plan, &draw(name, rows, random));
        tally
            .remarks
            .iter_mut()
            .for_each(|remark| *remark = format!("{name}, seed {seed}, {rows} rows: {remark}"));
        tally
    };
    (0..data_sets).into_par_iter().map(one).reduce(Tally::default, Tally::add)
}

fn judge(model: &Model, plan: &Plan, data: &Data) -> Tally {
    let frame = Frame::new(model, data.table(), &DataOptions::default()).expect("the data are valid");
    let fit = plan.fit(&frame, &FitOptions::default()).expect("the options are valid");
    let at_truth = plan.create_surface(&frame).expect("the model compiles").compute_value(&data.truth);
    assert!(at_truth.is_finite(), "the true values must be possible");
    let is_below = fit.loglik < at_truth - 1e-6;
    let mut tally = Tally { data_sets: 1, ..Tally::default() };
    if fit.status != Status::Converged || is_below {
        let message = fit.message.as_deref().unwrap_or_default();
        tally.remarks.push(format!(
            "{}, {:+.3} from the truth. {message}",
            fit.status.name(),
            fit.loglik - at_truth
        ));
    }
    tally.below_truth = usize::from(fit.status.is_success() && is_below);
    tally.converged = usize::from(fit.status == Status::Converged);
    if matches!(fit.status, Status::Boundary | Status::NoMaximum) && !is_below {
        // The verdict stands unless a climb from the true values converges.
        let start =
            fit.parameters.iter().zip(&data.truth).map(|(row, &value)| (row.name.clone(), vec![value]));
        let helped = plan.fit(&frame, &FitOptions { start: start.collect(), ..FitOptions::default() });
        tally.ill_posed = usize::from(helped.is_ok_and(|helped| helped.status != Status::Converged));
    }
    tally.intervals = data.truth.len();
    let rows = fit.parameters.iter().zip(&data.truth);
    tally.covering = rows
        .filter(|&(row, truth)| row.lower.zip(row.upper).is_some_and(|(a, b)| (a..=b).contains(truth)))
        .count();
    tally
}
