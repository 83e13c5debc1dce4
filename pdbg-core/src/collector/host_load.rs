//! How many cores the host keeps busy, by the CPU clock of the whole process. Unlike a sum over the
//! live threads, that has the threads which began and ended between two of the collector's ticks.

use crate::Nanos;

/// The clock lags by up to a kernel tick for each running thread, so a shorter time would be noisy.
const MIN_SPAN: Nanos = Nanos::millis(30);

#[derive(Default)]
pub(super) struct HostLoad {
    /// When the current span began, and the host's CPU time then.
    since: Option<(Nanos, Nanos)>,
    /// That of the last whole span.
    cores: Option<f64>,
}

impl HostLoad {
    /// The cores that were busy of late, if the host has used this much `cpu` until `now`.
    pub(super) fn update(&mut self, now: Nanos, cpu: Nanos) -> f64 {
        let (began, before) = *self.since.get_or_insert((now, cpu));
        let so_far = (cpu - before).as_f64() / (now - began).as_f64().max(1.0);
        if now - began >= MIN_SPAN {
            (self.since, self.cores) = (Some((now, cpu)), Some(so_far));
        }
        self.cores.unwrap_or(so_far)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_that_of_the_last_whole_span_or_else_of_the_time_so_far() {
        let mut load = HostLoad::default();
        let mut at = |now, cpu| load.update(Nanos::millis(now), Nanos::millis(cpu));
        assert_eq!(at(100, 500), 0.0);
        assert_eq!(at(110, 510), 1.0);
        assert_eq!(at(140, 580), 2.0);
        assert_eq!(at(150, 580), 2.0);
        assert_eq!(at(180, 590), 0.25);
    }
}
