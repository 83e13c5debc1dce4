//! A report for each of criterion's benchmarks.
//!
//! The macro implements criterion's `Profiler` in the user's crate. So pdbg does not depend on
//! criterion, and works with whichever version the user has.

use std::path::Path;
use std::time::Duration;

#[cfg(feature = "enabled")]
use crate::recording::{Profile, save_benchmark};

/// Criterion's `criterion_group!`, with a report for each benchmark.
///
/// Put `pdbg::` before the one that you have. When pdbg is not recording, nothing changes. When it
/// is, `cargo bench` runs each benchmark for a second or two, leaves criterion's statistics and
/// baselines alone, and saves `target/criterion/NAME/profile/pdbg.json`.
///
/// ```ignore
/// use criterion::{Criterion, criterion_main};
///
/// #[pdbg::probe]
/// fn sum(count: u64) -> u64 {
///     (0..count).sum()
/// }
///
/// fn sums(criterion: &mut Criterion) {
///     criterion.bench_function("sum", |bencher| bencher.iter(|| sum(1000)));
/// }
///
/// pdbg::criterion_group!(benches, sums);
/// criterion_main!(benches);
/// ```
#[macro_export]
macro_rules! criterion_group {
    (name = $name:ident; config = $config:expr; targets = $($target:path),+ $(,)*) => {
        /// Runs the group's benchmarks.
        pub fn $name() {
            struct PdbgProfiler($crate::__private::Benchmarks);

            impl ::criterion::profiler::Profiler for PdbgProfiler {
                fn start_profiling(&mut self, _: &str, _: &::std::path::Path) {
                    self.0.start();
                }

                fn stop_profiling(&mut self, name: &str, directory: &::std::path::Path) {
                    self.0.stop(name, directory);
                }
            }

            let mut criterion = $config.configure_from_args();
            if let ::std::option::Option::Some(benchmarks) = $crate::__private::Benchmarks::if_recording() {
                if let time @ ::std::option::Option::Some(_) = benchmarks.profile_time() {
                    criterion = criterion.profile_time(time);
                }
                criterion = criterion.with_profiler(PdbgProfiler(benchmarks));
            }
            $($target(&mut criterion);)+
        }
    };
    ($name:ident, $($target:path),+ $(,)*) => {
        $crate::criterion_group! {
            name = $name;
            config = ::criterion::Criterion::default();
            targets = $($target),+
        }
    };
}

/// Profiles one benchmark after another.
pub struct Benchmarks {
    #[cfg(feature = "enabled")]
    open: Option<Profile>,
}

impl Benchmarks {
    /// `None` unless pdbg is recording.
    #[must_use]
    pub fn if_recording() -> Option<Self> {
        cfg_select! {
            feature = "enabled" => { pdbg_core::is_recording().then_some(Self { open: None }) }
            _ => { None }
        }
    }

    /// How long to profile each benchmark for, if criterion was about to measure them. It calls a
    /// profiler only in place of that.
    #[must_use]
    pub fn profile_time(&self) -> Option<Duration> {
        let has = |option| {
            std::env::args_os().any(|word| word.to_string_lossy().split('=').next() == Some(option))
        };
        let is_measuring =
            has("--bench") && !["--test", "--list", "--profile-time"].into_iter().any(has);
        is_measuring.then_some(Duration::from_secs(1))
    }

    /// A benchmark begins.
    pub fn start(&mut self) {
        #[cfg(feature = "enabled")]
        {
            self.open = Profile::begin();
        }
    }

    /// It has ended.
    pub fn stop(&mut self, name: &str, directory: &Path) {
        cfg_select! {
            feature = "enabled" => { save_benchmark(self.open.take().and_then(Profile::end), name, directory) }
            _ => { let _ = (name, directory); }
        }
    }
}
