//! What the machine gives the process: its cores, its CPU quota, and what others leave of those.

use std::ffi::CString;

use super::cpu::{first_affinity, read_file, visible_cores};
use super::text::{leading_number, take_field};
use crate::Nanos;
use crate::record::{CoreSupply, CpuQuota};

/// The unit of `/proc/stat`, which is the same on every architecture that Rust has.
const STAT_TICK: Nanos = Nanos::millis(10);
/// Room for one core's line in that file, and for any other file that is read here.
const STAT_LINE_BYTES: usize = 160;
const SMALL_FILE_BYTES: usize = 4_096;

type ReadFile<'a> = &'a dyn Fn(&str, usize) -> Option<String>;

/// The supply now. Its counts are since the machine, or the control group, began.
pub(crate) fn core_supply() -> CoreSupply {
    let read = |path: &str, len: usize| {
        Some(read_file(&CString::new(path).ok()?, &mut vec![0; len])?.to_owned())
    };
    let is_allowed = |core: usize| {
        // SAFETY: the number is within the set.
        core < 8 * size_of::<libc::cpu_set_t>()
            && unsafe { libc::CPU_ISSET(core, first_affinity()) }
    };
    let last = (0..8 * size_of::<libc::cpu_set_t>()).rfind(|&core| is_allowed(core)).unwrap_or(0);
    let stat = read("/proc/stat", STAT_LINE_BYTES * (last + 2));
    CoreSupply {
        visible_cores: visible_cores().max(1),
        idle: stat.and_then(|stat| idle_time(&stat, &is_allowed)),
        quota: tightest_quota(&read),
    }
}

/// The time in which the allowed cores ran nothing. An emulated kernel gives only zeros.
fn idle_time(mut stat: &str, is_allowed: &dyn Fn(usize) -> bool) -> Option<Nanos> {
    let mut ticks = 0;
    while let Some(mut line) = take_field(&mut stat, '\n').strip_prefix("cpu") {
        let mut next = || leading_number(take_field(&mut line, ' '), 10);
        if next().is_some_and(|core| is_allowed(core as usize)) {
            let [_user, _nice, _system, idle, for_io] = [(); 5].map(|()| next().unwrap_or(0));
            ticks += idle + for_io;
        }
    }
    (ticks > 0).then(|| STAT_TICK.times(ticks))
}

/// The lowest quota of the process's control group and those above it. A container sees its own
/// group at the root, whatever the path says, so folders that are missing are passed over.
fn tightest_quota(read: ReadFile<'_>) -> Option<CpuQuota> {
    let groups = read("/proc/self/cgroup", SMALL_FILE_BYTES)?;
    let (mut groups, mut tightest) = (groups.as_str(), None::<CpuQuota>);
    while !groups.is_empty() {
        let mut path = take_field(&mut groups, '\n');
        let (_number, controllers) = (take_field(&mut path, ':'), take_field(&mut path, ':'));
        let root = match controllers {
            "" => "/sys/fs/cgroup",
            _ if controllers.split(',').any(|name| name == "cpu") => "/sys/fs/cgroup/cpu",
            _ => continue,
        };
        let mut group = Some(path.trim_end_matches('/'));
        while let Some(path) = group {
            let file = |name: &str| read(&format!("{root}{path}/{name}"), SMALL_FILE_BYTES);
            if let Some(quota) = quota_of(&file, controllers.is_empty())
                && tightest.is_none_or(|other| quota.cores < other.cores)
            {
                tightest = Some(quota);
            }
            group = path.rfind('/').map(|end| &path[..end]);
        }
    }
    tightest
}

/// A group without a quota has `max` or `-1` in place of the number.
fn quota_of(file: &dyn Fn(&str) -> Option<String>, is_version_2: bool) -> Option<CpuQuota> {
    let (allowed, period) = if is_version_2 {
        let both = file("cpu.max")?;
        let mut both = both.as_str();
        (leading_number(take_field(&mut both, ' '), 10)?, leading_number(both, 10)?)
    } else {
        let number = |name| leading_number(&file(name)?, 10);
        (number("cpu.cfs_quota_us")?, number("cpu.cfs_period_us")?)
    };
    let stat = file("cpu.stat").unwrap_or_default();
    let throttled = stat.split_once("nr_throttled ").and_then(|(_, it)| leading_number(it, 10));
    Some(CpuQuota {
        cores: allowed as f64 / period.max(1) as f64,
        throttled_periods: Nanos::micros(period).times(throttled.unwrap_or(0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota(files: &[(&str, &str)]) -> Option<(f64, Nanos)> {
        let read = |path: &str, _| Some(files.iter().find(|file| file.0 == path)?.1.to_owned());
        tightest_quota(&read).map(|quota| (quota.cores, quota.throttled_periods))
    }

    #[test]
    fn the_tightest_quota_above_the_process_counts_with_its_fraction() {
        let files = [
            ("/proc/self/cgroup", "0::/pod/app\n"),
            ("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"),
            ("/sys/fs/cgroup/pod/cpu.max", "190000 100000\n"),
            ("/sys/fs/cgroup/pod/cpu.stat", "nr_periods 9\nnr_throttled 7\nthrottled_usec 5\n"),
            ("/sys/fs/cgroup/cpu.max", "400000 100000\n"),
        ];
        assert_eq!(quota(&files), Some((1.9, Nanos::millis(700))));
        assert_eq!(quota(&files[..2]), None);
    }

    #[test]
    fn a_container_of_version_1_has_its_own_group_at_the_root() {
        let files = |allowed| {
            [
                ("/proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/7f\n0::/\n"),
                ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", allowed),
                ("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
            ]
        };
        assert_eq!(quota(&files("50000\n")), Some((0.5, Nanos::ZERO)));
        assert_eq!(quota(&files("-1\n")), None);
    }

    #[test]
    fn only_the_allowed_cores_idle_time_counts() {
        let stat = "cpu  9 9 9 99 9\ncpu0 1 1 1 40 4 1\ncpu1 1 1 1 50 5 1\nintr 7 7 7 7 7 7\n";
        assert_eq!(idle_time(stat, &|core| core == 1), Some(Nanos::millis(550)));
        assert_eq!(idle_time("cpu  0 0 0 0 0\ncpu0 0 0 0 0 0\n", &|_| true), None);
    }
}
