//! Data from each built-in model, drawn without the code that is being judged.

use std::f64::consts::TAU;

use fastrand::Rng;
use thetahat::Table;

/// Columns, and the parameters that made them in the order declared.
#[derive(Default)]
pub struct Data {
    columns: Vec<(String, Vec<f64>)>,
    pub truth: Vec<f64>,
}

impl Data {
    pub fn table(&self) -> Table<'_> {
        self.columns.iter().fold(Table::new(), |table, (name, values)| table.numbers(name, values))
    }
}

struct Simulator {
    random: Random,
    rows: usize,
    data: Data,
    /// Each predictor before it is put in its units, with its origin and unit.
    predictors: Vec<(Vec<f64>, f64, f64)>,
}

pub fn draw(model: &str, rows: usize, random: Rng) -> Data {
    let mut s = Simulator { random: Random(random), rows, data: Data::default(), predictors: vec![] };
    let unit = s.random.log_uniform(1e-6, 1e6);
    let origin = unit * s.random.normal() * s.random.log_uniform(0.1, 1e4);
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    let y = match model {
        "bernoulli" => {
            let p = s.parameter(0.1, 0.9);
            s.each(|r| f64::from(r.uniform() < p))
        }
        "exponential" => {
            let rate = s.parameter(1e-9, 1e9);
            s.each(|r| r.exponential() / rate)
        }
        "normal" => {
            s.data.truth = vec![origin, unit];
            s.each(|r| origin + unit * r.normal())
        }
        "mixture" => {
            let w = s.parameter(0.25, 0.75);
            let (wide, gap) = (s.random.log_uniform(0.5, 2.0), s.random.log_uniform(1.5, 4.0));
            let second = origin + unit * gap * (1.0 + wide);
            s.data.truth.extend([origin, second, unit, unit * wide]);
            s.each(|r| {
                if r.uniform() < w { origin + unit * r.normal() } else { second + unit * wide * r.normal() }
            })
        }
        "linear" => {
            let (mean, sd) = (s.linear(origin, unit), s.parameter(0.01 * unit, 10.0 * unit));
            s.given(&mean, |r, mean| mean + sd * r.normal())
        }
        "student-t" => {
            let (mean, sd, df) =
                (s.linear(origin, unit), s.parameter(0.1 * unit, 10.0 * unit), s.parameter(1.0, 6.0));
            s.given(&mean, |r, mean| mean + sd * r.normal() / (2.0 * r.gamma(df / 2.0) / df).sqrt())
        }
        "tobit" => {
            let (mean, sd) = (s.linear(0.5 * unit, unit), s.parameter(0.3 * unit, 3.0 * unit));
            s.given(&mean, |r, mean| (mean + sd * r.normal()).max(0.0))
        }
        "logistic" => {
            let eta = s.linear(0.0, 1.5);
            s.given(&eta, |r, eta| f64::from(r.uniform() < sigmoid(eta)))
        }
        "probit" => {
            let eta = s.linear(0.0, 1.0);
            s.given(&eta, |r, eta| f64::from(r.normal() < eta))
        }
        "poisson" => {
            let level = s.random.log_uniform(0.5, 200.0).ln();
            let eta = s.linear(level, 0.7);
            s.given(&eta, |r, eta| r.poisson(eta.exp()))
        }
        "negative-binomial" => {
            let level = s.random.log_uniform(3.0, 200.0).ln();
            let (eta, size) = (s.linear(level, 0.7), s.parameter(0.3, 8.0));
            s.given(&eta, |r, eta| {
                let rate = eta.exp() * r.gamma(size) / size;
                r.poisson(rate)
            })
        }
        "zero-inflated-poisson" => {
            let level = s.random.log_uniform(2.0, 50.0).ln();
            let (eta, w) = (s.linear(level, 0.7), s.parameter(0.1, 0.6));
            s.given(&eta, |r, eta| if r.uniform() < w { 0.0 } else { r.poisson(eta.exp()) })
        }
        "gamma" => {
            let (eta, shape) = (s.linear(unit.ln(), 1.0), s.parameter(0.3, 100.0));
            s.given(&eta, |r, eta| eta.exp() * r.gamma(shape) / shape)
        }
        "beta" => {
            let (eta, phi) = (s.linear(0.0, 0.5), s.parameter(8.0, 500.0));
            s.given(&eta, |r, eta| {
                sigmoid((r.gamma(phi * sigmoid(eta)) / r.gamma(phi * sigmoid(-eta))).ln()).min(1.0 - 1e-15)
            })
        }
        "weibull" => {
            let (eta, k) = (s.linear(unit.ln(), 0.7), s.parameter(0.5, 6.0));
            let lives = s.given(&eta, |r, eta| eta.exp() * r.exponential().powf(1.0 / k));
            let ends = s.each(|r| 3.0 * unit * r.exponential());
            s.data.columns.push((
                "event".into(),
                lives.iter().zip(&ends).map(|(life, end)| f64::from(life < end)).collect(),
            ));
            lives.iter().zip(ends).map(|(life, end)| life.min(end)).collect()
        }
        "ordered-logit" => {
            let eta = s.linear(0.0, 1.0);
            let (shift, gap) = (s.data.truth.remove(0), s.random.log_uniform(1.0, 3.0));
            s.data.truth.extend([-gap / 2.0 - shift, gap / 2.0 - shift]);
            let y = s.given(&eta, |r, eta| {
                let latent = eta + (r.exponential() / r.exponential()).ln();
                1.0 + f64::from(latent > -gap / 2.0) + f64::from(latent > gap / 2.0)
            });
            if let Some(again) = s.without_a_level(&y, 3) {
                return draw(model, rows, again);
            }
            y
        }
        "multinomial" => {
            let classes = s.random.0.usize(3..=4);
            let scores: Vec<Vec<f64>> = (1..classes).map(|_| s.linear(0.0, 1.0)).collect();
            let choose = |row: usize| {
                let utilities = [0.0].into_iter().chain(scores.iter().map(|score| score[row]));
                let noisy = utilities.map(|utility| utility - s.random.exponential().ln());
                noisy
                    .enumerate()
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .map_or(0.0, |(class, _)| class as f64 + 1.0)
            };
            let y: Vec<f64> = (0..rows).map(choose).collect();
            if let Some(again) = s.without_a_level(&y, classes) {
                return draw(model, rows, again);
            }
            y
        }
        _ => panic!("the built-in model `{model}` needs a simulator"),
    };
    s.data.columns.push(("y".into(), y));
    s.data
}

impl Simulator {
    /// Draws the next parameter.
    fn parameter(&mut self, least: f64, most: f64) -> f64 {
        let value = self.random.log_uniform(least, most);
        self.data.truth.push(value);
        value
    }

    fn each(&mut self, mut draw: impl FnMut(&mut Random) -> f64) -> Vec<f64> {
        (0..self.rows).map(|_| draw(&mut self.random)).collect()
    }

    fn given(&mut self, values: &[f64], mut draw: impl FnMut(&mut Random, f64) -> f64) -> Vec<f64> {
        values.iter().map(|&value| draw(&mut self.random, value)).collect()
    }

    /// A generator with which to try again if a class never came up, which would make it another model.
    fn without_a_level(&mut self, y: &[f64], levels: usize) -> Option<Rng> {
        (1..=levels).any(|level| !y.contains(&(level as f64))).then(|| self.random.0.fork())
    }

    /// One to four correlated columns, with units from 1e-6 to 1e6 and up to 1e4 spreads from 0.
    fn draw_predictors(&mut self) {
        let shared = self.each(Random::normal);
        for number in 0..self.random.0.usize(1..=4) {
            let is_flag = self.random.uniform() < 0.25;
            let values = self.given(&shared, |r, shared| match 0.6 * shared + 0.8 * r.normal() {
                z if is_flag => z.signum(),
                z => z,
            });
            let unit = self.random.log_uniform(1e-6, 1e6);
            let origin = self.random.normal() * self.random.log_uniform(0.1, 1e4);
            self.data
                .columns
                .push((format!("x{number}"), values.iter().map(|z| unit * (origin + z)).collect()));
            self.predictors.push((values, origin, unit));
        }
    }

    /// Draws an intercept and slopes, and gives a predictor of about this level and spread.
    fn linear(&mut self, level: f64, spread: f64) -> Vec<f64> {
        if self.predictors.is_empty() {
            self.draw_predictors();
        }
        let intercept = self.data.truth.len();
        self.data.truth.push(level + spread * (self.random.uniform() - 0.5));
        let mut eta = vec![self.data.truth[intercept]; self.rows];
        for (values, origin, unit) in &self.predictors {
            let slope = spread * (2.0 * self.random.uniform() - 1.0) / (self.predictors.len() as f64).sqrt();
            eta.iter_mut().zip(values).for_each(|(eta, z)| *eta += slope * z);
            self.data.truth[intercept] -= slope * origin;
            self.data.truth.push(slope / unit);
        }
        eta
    }
}

pub struct Random(pub Rng);

impl Random {
    pub fn uniform(&mut self) -> f64 {
        self.0.f64().max(f64::MIN_POSITIVE)
    }

    pub fn log_uniform(&mut self, least: f64, most: f64) -> f64 {
        least * (most / least).powf(self.uniform())
    }

    pub fn exponential(&mut self) -> f64 {
        -self.uniform().ln()
    }

    pub fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * (TAU * self.uniform()).cos()
    }

    /// By Marsaglia and Tsang's method.
    pub fn gamma(&mut self, shape: f64) -> f64 {
        if shape < 1.0 {
            return self.gamma(shape + 1.0) * self.uniform().powf(1.0 / shape);
        }
        let d = shape - 1.0 / 3.0;
        loop {
            let z = self.normal();
            let v = (1.0 + z / (9.0 * d).sqrt()).powi(3);
            if v > 0.0 && -self.exponential() < z * z / 2.0 + d - d * v + d * v.ln() {
                return d * v;
            }
        }
    }

    /// The arrivals before time `rate`. While many are sure to come, they are taken together.
    pub fn poisson(&mut self, mut rate: f64) -> f64 {
        let mut count = 0.0;
        loop {
            let arrivals = (rate / 2.0 - 30.0).floor().max(1.0);
            rate -= if arrivals > 1.0 { self.gamma(arrivals) } else { self.exponential() };
            if rate < 0.0 {
                return count;
            }
            count += arrivals;
        }
    }
}
