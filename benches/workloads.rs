//! End-to-end fits, including standard errors, of seeded data that is already in memory.
//! `cargo bench --bench workloads -- poisson` runs one.

use std::iter::successors;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use fastrand::Rng;
use thetahat::math::Func;
use thetahat::{DataOptions, FitOptions, Frame, Model, Plan, Table};

struct Workload {
    name: &'static str,
    row_count: usize,
    /// Numeric columns, which the model calls `x` along with an intercept.
    column_count: usize,
    model: &'static str,
    /// Draws y, given a linear predictor whose mean is 0 and whose spread is about 1.
    response: fn(&mut Rng, f64) -> f64,
    extra: ExtraColumn,
}

/// The column that a table has in addition to y and the numeric columns.
#[derive(Clone, Copy)]
enum ExtraColumn {
    Nothing,
    /// A factor `g` with this level count.
    Factor(usize),
    /// A column `seen`, which is 0 where y is censored.
    Censoring,
    /// A class `label` with this level count, which replaces y.
    Classes(usize),
}

const LOGISTIC: Workload = Workload {
    name: "logistic",
    row_count: 1_000_000,
    column_count: 20,
    model: "data y in {0, 1}; data x = [1, ..]; param b[x]; y ~ Bernoulli(sigmoid(dot(b, x)))",
    response: |random, eta| f64::from(sample_logistic(random) < eta - 0.5),
    extra: ExtraColumn::Nothing,
};

const WORKLOADS: &[Workload] = &[
    LOGISTIC,
    Workload {
        name: "logistic-wide",
        row_count: 200_000,
        column_count: 100,
        response: |random, eta| f64::from(sample_logistic(random) < eta - 4.5),
        ..LOGISTIC
    },
    Workload { name: "logistic-small", row_count: 500, column_count: 5, ..LOGISTIC },
    Workload {
        name: "linear",
        model: "data y; data x = [1, ..]; param b[x]; param sd > 0; y ~ Normal(dot(b, x), sd)",
        response: |random, eta| eta + 1.5 * sample_normal(random),
        ..LOGISTIC
    },
    Workload {
        name: "poisson",
        model: "data y; data x = [1, ..]; param b[x]; y ~ Poisson(exp(dot(b, x)))",
        response: |random, eta| sample_poisson(random, (1.0 + eta / 2.0).exp()),
        ..LOGISTIC
    },
    Workload {
        name: "factor",
        row_count: 500_000,
        column_count: 10,
        model: "data y in {0, 1}; data x = [1, .., factor(g)]; param b[x]
                y ~ Bernoulli(sigmoid(dot(b, x)))",
        extra: ExtraColumn::Factor(200),
        ..LOGISTIC
    },
    Workload {
        name: "negbin",
        row_count: 200_000,
        column_count: 10,
        model: "data y; data x = [1, ..]; param b[x]; param size > 0
                y ~ NegativeBinomial(exp(dot(b, x)), size)",
        response: |random, eta| {
            let rate = (1.0 + eta / 2.0).exp() * sample_gamma(random, 3) / 3.0;
            sample_poisson(random, rate)
        },
        ..LOGISTIC
    },
    Workload {
        name: "weibull",
        row_count: 200_000,
        column_count: 10,
        model: "data y > 0; data seen in {0, 1}; data x = [1, ..]; param b[x]; param k > 0
                s = exp(dot(b, x))
                likelihood pdf(Weibull(k, s), y)^seen * sf(Weibull(k, s), y)^(1 - seen)",
        response: |random, eta| (3.0 + eta / 2.0).exp() * sample_gamma(random, 1).powf(1.0 / 1.5),
        extra: ExtraColumn::Censoring,
    },
    Workload {
        name: "gamma",
        column_count: 0,
        model: "data y > 0; param shape, rate > 0; y ~ Gamma(shape, rate)",
        response: |random, _| 25.0 * sample_gamma(random, 3),
        ..LOGISTIC
    },
    Workload {
        name: "student",
        column_count: 0,
        model: "data y; param df > 0; param loc; param scale > 0; y ~ StudentT(df, loc, scale)",
        response: |random, _| 10.0 + 3.0 * sample_normal(random) / (sample_gamma(random, 2) / 2.0).sqrt(),
        ..LOGISTIC
    },
    Workload {
        name: "mixture",
        column_count: 0,
        model: "data y; param p in (0, 1); param m1; param m2 > m1; param s1, s2 > 0
                likelihood p * pdf(Normal(m1, s1), y) + (1 - p) * pdf(Normal(m2, s2), y)",
        response: |random, _| match random.f64() < 0.35 {
            true => 55.0 + 6.0 * sample_normal(random),
            false => 78.0 + 9.0 * sample_normal(random),
        },
        ..LOGISTIC
    },
    Workload {
        name: "lasso",
        row_count: 100_000,
        column_count: 50,
        model: "data y in {0, 1}; data x = [..]; param a; param b[x]; b ~ Laplace(0, 1/300)
                y ~ Bernoulli(sigmoid(a + dot(b, x)))",
        ..LOGISTIC
    },
    Workload {
        name: "softmax",
        row_count: 200_000,
        model: "data y = factor(label); data x = [1, ..]; param W[y, x]
                y ~ Categorical(softmax(W * x))",
        response: |_, eta| eta,
        extra: ExtraColumn::Classes(5),
        ..LOGISTIC
    },
    Workload {
        name: "probit",
        row_count: 500_000,
        column_count: 10,
        model: "data y in {0, 1}; data x = [1, ..]; param b[x]; y ~ Bernoulli(Phi(dot(b, x)))",
        response: |random, eta| f64::from(sample_normal(random) < eta),
        ..LOGISTIC
    },
    Workload {
        name: "beta",
        row_count: 500_000,
        column_count: 10,
        model: "data y in (0, 1); data x = [1, ..]; param b[x]; param phi > 0
                m = sigmoid(dot(b, x)); y ~ Beta(m * phi, (1 - m) * phi)",
        response: |random, eta| Func::Sigmoid.evaluate(&[eta / 2.0 + 0.6 * sample_normal(random)]),
        ..LOGISTIC
    },
    Workload {
        name: "zero-inflated",
        row_count: 500_000,
        column_count: 10,
        model: "data y; data x = [1, ..]; param b[x]; param p in (0, 1)
                likelihood p * (y == 0) + (1 - p) * pdf(Poisson(exp(dot(b, x))), y)",
        response: |random, eta| {
            f64::from(random.f64() > 0.3) * sample_poisson(random, (1.0 + eta / 2.0).exp())
        },
        ..LOGISTIC
    },
    Workload {
        name: "absolute-deviation",
        row_count: 100_000,
        column_count: 10,
        model: "data y; data x = [1, ..]; param b[x]; param s > 0; y ~ Laplace(dot(b, x), s)",
        response: |random, eta| eta + sample_logistic(random),
        ..LOGISTIC
    },
];

/// Strictly between 0 and 1.
fn sample_uniform(random: &mut Rng) -> f64 {
    (f64::from(random.u32(..)) + 0.5) / 2f64.powi(32)
}

fn sample_normal(random: &mut Rng) -> f64 {
    (2.0 * sample_gamma(random, 1)).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn sample_logistic(random: &mut Rng) -> f64 {
    Func::Logit.evaluate(&[sample_uniform(random)])
}

fn sample_gamma(random: &mut Rng, shape: usize) -> f64 {
    (0..shape).map(|_| -sample_uniform(random).ln()).sum()
}

/// The arrivals before time `rate`, when the gaps between them are exponential.
fn sample_poisson(random: &mut Rng, rate: f64) -> f64 {
    let times = successors(Some(0.0), |time| Some(time + sample_gamma(random, 1)));
    times.skip(1).take_while(|&time| time < rate).count() as f64
}

/// Named columns of numbers and of text.
#[derive(Default)]
struct Data {
    numbers: Vec<(String, Vec<f64>)>,
    text: Vec<(&'static str, Vec<String>)>,
}

impl Workload {
    /// The numeric columns are correlated, off centre, and on scales from 0.1 to 1,000.
    fn generate_data(&self) -> Data {
        let (mut data, random) = (Data::default(), &mut Rng::with_seed(1));
        let (mut eta, mut z) = (vec![0.0; self.row_count], vec![0.0; self.row_count]);
        for j in 0..self.column_count {
            z.iter_mut().for_each(|z| *z = 0.6 * *z + 0.8 * sample_normal(random));
            let slope = sample_normal(random) / (self.column_count as f64).sqrt();
            eta.iter_mut().zip(&z).for_each(|(eta, z)| *eta += slope * z);
            let (centre, scale) = (2.0 * random.f64(), 10f64.powf(4.0 * random.f64() - 1.0));
            data.numbers.push((format!("x{j}"), z.iter().map(|z| (z + centre) * scale).collect()));
        }
        if let ExtraColumn::Factor(levels) = self.extra {
            let effects: Vec<f64> = (0..levels).map(|_| sample_normal(random) / 2.0).collect();
            let codes: Vec<usize> = (0..self.row_count).map(|_| random.usize(..levels)).collect();
            eta.iter_mut().zip(&codes).for_each(|(eta, &code)| *eta += effects[code]);
            data.text.push(("g", codes.iter().map(|code| format!("g{code}")).collect()));
        }
        let mut y: Vec<f64> = eta.iter().map(|&eta| (self.response)(random, eta)).collect();
        match self.extra {
            ExtraColumn::Censoring => {
                let censoring_times: Vec<f64> = y.iter().map(|_| 55.0 * sample_gamma(random, 1)).collect();
                let is_observed =
                    y.iter().zip(&censoring_times).map(|(y, censoring_time)| f64::from(y <= censoring_time));
                data.numbers.push(("seen".into(), is_observed.collect()));
                y.iter_mut().zip(censoring_times).for_each(|(y, censoring_time)| *y = y.min(censoring_time));
            }
            ExtraColumn::Classes(classes) => {
                // The class of highest utility, with Gumbel noise, follows a softmax.
                let label = |&eta: &f64| {
                    let utilities =
                        (0..classes).map(|k| (k as f64 * eta / 2.0 - sample_gamma(random, 1).ln(), k));
                    format!("c{}", utilities.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1)
                };
                data.text.push(("label", y.iter().map(label).collect()));
                return data;
            }
            ExtraColumn::Nothing | ExtraColumn::Factor(_) => {}
        }
        data.numbers.push(("y".into(), y));
        data
    }
}

impl Data {
    fn to_table(&self) -> Table<'_> {
        let table = self.numbers.iter().fold(Table::new(), |table, (name, x)| table.numbers(name, x));
        self.text.iter().fold(table, |table, (name, labels)| table.text(name, labels))
    }
}

fn benchmark_fits(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fit");
    group.sampling_mode(SamplingMode::Flat);
    for workload in WORKLOADS {
        // Generated lazily, only if this workload is selected.
        let data = std::cell::LazyCell::new(|| workload.generate_data());
        group.bench_function(workload.name, |bencher| {
            let model = Model::parse(workload.model).unwrap();
            let frame = Frame::new(&model, data.to_table(), &DataOptions::default()).unwrap();
            let plan = Plan::new(&model).unwrap();
            bencher.iter(|| {
                let fit = plan.fit(&frame, &FitOptions::default()).unwrap();
                assert!(fit.status.is_success(), "{:?}", fit.message);
            });
        });
    }
}

criterion_group! {
    name = workloads;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_secs(1));
    targets = benchmark_fits
}
criterion_main!(workloads);
