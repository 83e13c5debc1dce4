//! An ordinary benchmark, but for one line.

use criterion::{Criterion, criterion_main};

fn sums(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sums");
    group.bench_function("plain", |bencher| bencher.iter(|| solver::sum(10_000)));
    group.bench_function("locked", |bencher| bencher.iter(|| solver::solve(2, 10, 5)));
}

perf::criterion_group!(benches, sums);
criterion_main!(benches);
