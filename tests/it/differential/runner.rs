//! Runs cases in parallel, tallies their outcomes, and saves a case for replay.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::case::Case;
use super::comparison::judge_case;
use super::finding::Outcome;
use super::specification::{ModelKind, Specification};
use super::variant::{Problem, Variant, list_variants};

const MIN_CONVERGENCE_RATE: f64 = 0.99;

#[derive(Clone, Default)]
pub struct Tally {
    /// The number of cases with each `Outcome`.
    case_counts: [usize; 6],
    /// The number of cases whose base fit is ill-posed, whatever their variants' outcomes.
    ill_posed_count: usize,
    /// The number of other cases in which every fit has an answer, and no answer is wrong.
    converged_count: usize,
    duration: Duration,
}

pub type Tallies = BTreeMap<ModelKind, Tally>;

impl Tally {
    fn add_tally(&mut self, other: &Tally) {
        self.case_counts
            .iter_mut()
            .zip(other.case_counts)
            .for_each(|(count, other_count)| *count += other_count);
        self.ill_posed_count += other.ill_posed_count;
        self.converged_count += other.converged_count;
        self.duration += other.duration;
    }

    fn compute_convergence_rate(&self) -> Option<f64> {
        let well_posed_count = self.case_counts.iter().sum::<usize>() - self.ill_posed_count;
        (well_posed_count > 0).then(|| self.converged_count as f64 / well_posed_count as f64)
    }

    pub fn meets_standards(&self) -> bool {
        self.case_counts[Outcome::WrongNumber as usize] + self.case_counts[Outcome::WrongStatus as usize] == 0
            && self.compute_convergence_rate().is_none_or(|rate| rate >= MIN_CONVERGENCE_RATE)
    }

    fn format_row(&self, label: &str) -> String {
        let [wrong_numbers, wrong_statuses, not_converged, different_maxima, ..] = self.case_counts;
        format!(
            "| {label} | {} | {wrong_numbers} | {wrong_statuses} | {different_maxima} | {} | {not_converged} | {} | {:.1} |\n",
            self.case_counts.iter().sum::<usize>(),
            self.ill_posed_count,
            self.compute_convergence_rate().map_or(String::new(), |rate| format!("{:.1}%", 100.0 * rate)),
            self.duration.as_secs_f64(),
        )
    }
}

pub fn sum_tallies(tallies: &Tallies) -> Tally {
    let mut total = Tally::default();
    tallies.values().for_each(|tally| total.add_tally(tally));
    total
}

pub fn format_table(tallies: &Tallies) -> String {
    let header = "| Model | Cases | Wrong number | Wrong status | Different maxima | Ill-posed | Not converged \
                  | Converged | Seconds |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n";
    let rows: String = tallies.iter().map(|(kind, tally)| tally.format_row(&format!("{kind:?}"))).collect();
    format!("{header}{rows}{}", sum_tallies(tallies).format_row("All"))
}

/// Judges `case`, and prints its most severe failure with the names of all the variants that fail.
fn run_case(case: &Case, case_index: u64) -> Tally {
    let start_time = Instant::now();
    let Specification { family, predictor, observation, .. } = case.specification;
    let label = format!(
        "case {case_index}, {} rows, {family:?} {predictor:?} {observation:?}",
        case.dataset.count_rows()
    );
    let (base_outcome, findings) = catch_unwind(AssertUnwindSafe(|| judge_case(case))).unwrap_or_else(|_| {
        eprintln!("WrongStatus: {label}: panic");
        (Outcome::WrongStatus, vec![])
    });
    let mut outcome = base_outcome;
    if let Some((variant, finding)) = findings.iter().min_by_key(|(_, finding)| finding.outcome) {
        outcome = finding.outcome;
        let failed_variants: Vec<Variant> = findings.iter().map(|(variant, _)| *variant).collect();
        eprintln!(
            "{outcome:?}: {label}, {failed_variants:?}: {variant:?}: {}",
            finding.description.replace('\n', " ")
        );
    }
    let mut tally = Tally { duration: start_time.elapsed(), ..Tally::default() };
    tally.case_counts[outcome as usize] = 1;
    tally.ill_posed_count = usize::from(base_outcome == Outcome::IllPosed);
    tally.converged_count =
        usize::from(base_outcome == Outcome::Converged && outcome >= Outcome::DifferentMaxima);
    tally
}

/// Runs one case per core at a time. Each fit is single-threaded, because it runs in a pool of one thread.
pub fn run_cases(seed: u64, case_indices: Range<u64>, max_row_count: usize) -> Tallies {
    let (queue, tallies) = (Mutex::new(case_indices), Mutex::new(Tallies::new()));
    let take_index = || queue.lock().expect("the queue is not poisoned").next();
    let run_worker = || {
        while let Some(case_index) = take_index() {
            let case = Case::generate_from_seed(seed, case_index, max_row_count);
            let tally = run_case(&case, case_index);
            let mut tallies = tallies.lock().expect("the tallies are not poisoned");
            tallies.entry(case.specification.kind).or_default().add_tally(&tally);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let pool =
                rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be created");
            scope.spawn(move || pool.install(run_worker));
        }
    });
    tallies.into_inner().expect("the tallies are not poisoned")
}

/// Writes `VARIANT.mle` and `VARIANT.csv` for each variant of `case`. `Base.mle` lists the true values.
pub fn write_case(case: &Case, output_directory: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(output_directory)?;
    for variant in [Variant::Base].into_iter().chain(list_variants(case)) {
        let mut problem = Problem::new(case, variant);
        if variant == Variant::Base {
            let true_values: Vec<f64> =
                case.compute_true_values().iter().map(|value| value.to_f64()).collect();
            problem.model_text += &format!("# The true values, in the order declared: {true_values:?}\n");
        }
        std::fs::write(output_directory.join(format!("{variant:?}.mle")), &problem.model_text)?;
        problem.dataset.write_csv(&output_directory.join(format!("{variant:?}.csv")))?;
    }
    Ok(())
}
