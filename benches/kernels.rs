//! The kernels that a pass is made of, each on one block of rows that is already in the cache.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use nalgebra::DMatrix;
use thetahat::algebra::{Expr, Role};
use thetahat::math::{BLOCK, Block, Buffer, Cholesky, Column, Func, Panel, Precision};
use thetahat::tape::{Signature, Tape};

fn generate_positive_numbers(seed: usize, count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..count).map(|_| 0.01 + 5.0 * random.f64()).collect()
}

fn benchmark_tapes(criterion: &mut Criterion) {
    use Func::*;
    let columns = [Expr::new_scalar("y", Role::Data), Expr::new_scalar("eta", Role::Predictor)];
    let [y, eta] = &columns;
    let data = [0, 1].map(|seed| generate_positive_numbers(seed, BLOCK));
    let (p, q) = (eta.apply_unary(Sigmoid), (-eta).apply_unary(Sigmoid));
    let logistic = Signature {
        columns: &columns,
        scalars: &[],
        rows: &[y - &p, &p * &q],
        sums: &[y * eta - eta.apply_unary(Softplus)],
    };
    criterion.bench_function("compile", |bencher| bencher.iter(|| Tape::compile_signature(&logistic)));

    let mut group = criterion.benchmark_group("tape");
    group.throughput(Throughput::Elements(BLOCK as u64));
    let mut time = |name: &str, signature: Signature| {
        let tape = Tape::compile_signature(&Signature { columns: &columns, ..signature }).unwrap();
        let mut work = tape.create_workspace();
        tape.bind_scalars(&mut work, &[]);
        group.bench_function(name, |bencher| bencher.iter(|| tape.run_block(&mut work, BLOCK, |i| &data[i])));
    };
    time("logistic", logistic);
    time("sum-of-logs", Signature { sums: &[eta.log()], ..Signature::default() });
    time("power", Signature { rows: &[y.pow(eta)], ..Signature::default() });
    for func in [Exp, Log, Log1p, Expm1, Sigmoid, Softplus, Lgamma, Digamma, Trigamma, Erfc, LogPhi, Mills] {
        time(func.get_name(), Signature { rows: &[eta.apply_unary(func)], ..Signature::default() });
    }
}

fn benchmark_products(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("products");
    group.throughput(Throughput::Elements(BLOCK as u64));
    for p in [5, 21, 101, 1000] {
        let data: Vec<_> = (0..p).map(|seed| generate_positive_numbers(seed, BLOCK)).collect();
        let columns: Vec<_> = data.iter().map(|values| Column::new(values)).collect();
        let (block, theta) = (Block::new(&columns, 0..BLOCK), generate_positive_numbers(p, p));
        let (mut eta, mut out) = (Buffer::default(), vec![0.0; p * p]);
        group.bench_function(BenchmarkId::new("predict", p), |bencher| {
            bencher.iter(|| block.compute_predictor(&theta, &mut eta[..]));
        });
        group.bench_function(BenchmarkId::new("score", p), |bencher| {
            bencher.iter(|| block.add_score(&eta[..], &mut out));
        });
        for (name, precision) in [("gram", Precision::Double), ("gram-single", Precision::Single)] {
            let mut panel = Panel::new(precision);
            group.bench_function(BenchmarkId::new(name, p), |bencher| {
                bencher.iter(|| {
                    panel.load_block(&block);
                    panel.add_gram(Some(&eta[..]), &mut out, p);
                });
            });
        }
    }
}

fn benchmark_cholesky(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cholesky");
    for n in [100, 1000] {
        let matrix = DMatrix::from_fn(n, n, |i, j| 1.0 / (1.0 + i.abs_diff(j) as f64));
        let factor = Cholesky::new(matrix.clone()).unwrap();
        group.bench_function(BenchmarkId::new("factor", n), |bencher| {
            bencher.iter(|| Cholesky::new(matrix.clone()));
        });
        group.bench_function(BenchmarkId::new("inverse", n), |bencher| {
            bencher.iter(|| black_box(&factor).compute_inverse());
        });
    }
}

criterion_group! {
    name = kernels;
    config = Criterion::default()
        .sample_size(15)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = benchmark_tapes, benchmark_products, benchmark_cholesky
}
criterion_main!(kernels);
