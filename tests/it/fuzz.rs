//! Seeded mutation fuzzing of everything that reads what a user wrote.
//!
//! Each test tries a quick slice. With `THETAHAT_FUZZ_SECONDS=600` it runs for that long instead,
//! from the seed in `THETAHAT_FUZZ_SEED`, and also fails on an input that takes over five seconds.

use std::time::{Duration, Instant};

use fastrand::Rng;
use thetahat::model::{list_builtin_distributions, list_builtin_models};
use thetahat::table::{ColumnSelection, DataFile, ReadOptions};
use thetahat::{DataOptions, Formula, Frame, Model, SavedFit, Table};

const WORDS: &str = r#"( ) [ ] { } , ; : .. ... . ~ = == < >= + - * / ^ ^-1 ^0 ^0.5 ^999 ² ` " # 0 1 -1 2 0.5 1e400 1e-400 18446744073709551616
    y x x[j] theta theta[j] W n pi if then else and or not in data param const fn weight start prior loglik likelihood distribution
    log( exp( sqrt( abs( sum( prod( max( diff( dot( factor( onehot( softmax( pdf( sf( cdf( gamma( factorial( Normal( Categorical(
    I( offset( %in% null true [] {} NA é"#;

fn mutated(rng: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let words: Vec<&str> = WORDS.split_whitespace().chain(["\n", "\r", "\t", " "]).collect();
    // Cutting between words keeps more inputs valid, and so reaches further in.
    let stretch = |rng: &mut Rng, bytes: &[u8]| {
        let is_edge = |&at: &usize| {
            at == 0 || !(bytes[at - 1].is_ascii_alphanumeric() && bytes[at].is_ascii_alphanumeric())
        };
        let edge = |from: usize| (from..bytes.len()).find(is_edge).unwrap_or(bytes.len());
        let start = edge(rng.usize(..=bytes.len()));
        let most = [0, 1, 1, 8, 40][rng.usize(..5)];
        start..edge(start + rng.usize(..=most))
    };
    let mut bytes = samples[rng.usize(..samples.len())].clone();
    for _ in 0..[1, 1, 2, 4][rng.usize(..4)] {
        let (place, other) = (stretch(rng, &bytes), &samples[rng.usize(..samples.len())]);
        let new = match rng.u8(..10) {
            0 => vec![],
            1 => vec![rng.u8(..)],
            2 => bytes[place.clone()].repeat([2, 3, 30, 300][rng.usize(..4)]),
            3 => bytes[stretch(rng, &bytes)].to_vec(),
            4 | 5 => other[stretch(rng, other)].to_vec(),
            _ => words[rng.usize(..words.len())].into(),
        };
        bytes.splice(place, new);
    }
    bytes
}

/// Tries mutations of `samples`. `accepts` says whether an input got through, which some must.
fn fuzz(samples: &[Vec<u8>], quick: u64, accepts: impl Fn(&[u8]) -> bool) {
    let setting = |name| std::env::var(name).ok().and_then(|value| value.parse::<u64>().ok());
    let end = setting("THETAHAT_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut rng = Rng::with_seed(setting("THETAHAT_FUZZ_SEED").unwrap_or(1));
    let (mut tried, mut accepted, mut faults) = (0, 0, vec![]);
    while end.map_or(tried < quick, |end| Instant::now() < end) && faults.len() < 10 {
        let (input, start) = (mutated(&mut rng, samples), Instant::now());
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| accepts(&input))) {
            Ok(got_through) if end.is_none() || start.elapsed().as_secs() < 5 => {
                accepted += u64::from(got_through)
            }
            _ => faults.push(format!("after {:?}:\n{}", start.elapsed(), String::from_utf8_lossy(&input))),
        }
        tried += 1;
    }
    println!("{tried} inputs, of which {accepted} were accepted");
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(accepted > tried / 100 && accepted < tried);
}

fn table() -> Table<'static> {
    let table =
        Table::new().numbers("y", &[0.0, 1.0, 1.0, f64::NAN]).numbers("age", &[19.0, 35.0, 24.0, 28.0]);
    let table = table.numbers("lwt", &[110.0, 180.0, 0.0, 130.0]).numbers("smoke", &[1.0, 0.0, 1.0, 0.0]);
    table.text("group", &["white", "other", "", "black"])
}

#[test]
fn the_model_parser_never_panics() {
    let own = |text: &str| format!("{text}\ndata t; param a, b > 0\nt ~ Gamma(a, b)");
    let richer = [
        "data y in {0, 1, 2, ...} = age - 19; param p1 > 0; param p2 > p1; ...; p2 ~ Gamma(1, 1); ...\n\
         y + 1 ~ Categorical([1, p1, p2, ..., 2 * p2] / sum([1, p1, p2, ..., 2 * p2]))",
        "data y in {0, 1} = group == \"white\"; data x = [1, age^2, factor(smoke):log(lwt), ..]; const k > 0 = 2\n\
         param theta[x]; theta ~ Normal(0, k); fn g(z) = 1 / (1 + exp(-z)); h = g(dot(theta, x))\n\
         likelihood h^y * (1 - h)^(1 - y); logprior -sum(abs(theta[j]), j)",
        "data age, smoke; weight age; param a start 1; param b > a; data lwt > a\n\
         loglik if smoke == 1 and not age < 20 then log(pdf(Uniform(a, b), age)) else -max(a, lwt)^2 / 2e3",
    ];
    let models =
        list_builtin_models().iter().map(|(_, text)| *text).chain(richer.repeat(4)).map(String::from);
    let samples: Vec<_> = models
        .chain(list_builtin_distributions().map(|(_, text)| own(text)))
        .map(String::into_bytes)
        .collect();
    fuzz(&samples, 1500, |input| match Model::parse(&String::from_utf8_lossy(input)) {
        Ok(model) => {
            let _ = model.expand_ellipsis(&table(), &DataOptions::default());
            let _ = Frame::new(&model, table(), &DataOptions::default());
            model.get_stable_form().row.node_count() > 0
        }
        Err(error) => error.render("model").is_empty(),
    });
}

#[test]
fn the_saved_fit_reader_never_panics() {
    let births = std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/births.csv")).unwrap();
    let births = DataFile::from_reader(births, ColumnSelection::select_all(), &ReadOptions::default())
        .unwrap()
        .read_table()
        .unwrap();
    let saved = |(name, formula)| {
        let model = Model::builtin(name).unwrap().with_formula(formula, &births).unwrap();
        let frame = Frame::new(&model, births.clone(), &DataOptions::default()).unwrap();
        let fit = model.fit(births.clone()).unwrap();
        SavedFit::new(&model, &frame, &fit).unwrap().to_json().replace("  ", "").into_bytes()
    };
    let fits = [
        ("logistic", "low ~ age * group"),
        ("multinomial", "group ~ age"),
        ("tobit", "ftv ~ smoke"),
        ("ordered-logit", "race ~ age"),
    ];
    let original = SavedFit::from_json(include_str!("../data/version-1.json")).unwrap();
    fuzz(&fits.map(saved), 1000, |input| {
        let Ok(saved) = SavedFit::read(input).map_err(|error| error.to_string()) else { return false };
        let _ = saved.predict(table());
        let _ = thetahat::saved::compare(&[("a".into(), saved), ("b".into(), original.clone())]);
        true
    });
}

#[test]
fn the_formula_parser_never_panics() {
    let samples = [
        "y ~ age + factor(group) * smoke - 1",
        "log(y) ~ (. - lwt)^2 + I(age > 20 & !smoke) + offset(lwt)",
        "y ~ group / age",
    ];
    let model = Model::builtin("poisson").unwrap();
    fuzz(&samples.map(Vec::from), 2000, |input| {
        let text = String::from_utf8_lossy(input);
        let _ = Formula::parse(&text).map(|formula| formula.select_columns(&model, &DataOptions::default()));
        model.with_formula(&text, &table()).map_err(|error| error.to_string()).is_ok()
    });
}

#[test]
fn the_data_reader_never_panics() {
    let texts = [
        "A title\n\ny,\"g h\",x\n1.5,\"a,\nb\",-2\n,c,\"1,000\"\nTotal,d,998\n",
        "y;x\r\n1,5;ja\r\n2;NA\r\n",
        "y x\n\"1\" 2 3\n\"2\" 4 5",
    ];
    let files = [&include_bytes!("../data/births.parquet")[..], include_bytes!("../data/births.xlsx")];
    let samples: Vec<_> = texts.repeat(6).into_iter().map(Vec::from).chain(files.map(Vec::from)).collect();
    let selection = ColumnSelection {
        values: vec!["y".into()],
        excluded: vec!["tags".into()],
        ..ColumnSelection::select_all()
    };
    fuzz(&samples, 3000, |input| {
        DataFile::from_reader(input, selection.clone(), &ReadOptions::default())
            .and_then(|mut file| file.read_table())
            .is_ok()
    });
}

#[test]
fn a_formula_in_a_vector_left_of_a_tilde_is_an_error() {
    let error = Model::parse("data x = [age, smoke]; param a; x^2 ~ Normal(a, 1)").unwrap_err();
    assert!(error.to_string().contains("each entry of `x`"), "{error}");
}
