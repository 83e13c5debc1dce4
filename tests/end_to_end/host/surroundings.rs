//! The host runs on when the system refuses pdbg room, a descriptor, a timer or a thread.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use crate::harness::{Build, Fixture, Rows, Run, run, unchanged_with};

/// In passive mode, the report is written on one of the host's own threads.
const MODES: [(Build, &str); 3] =
    [(Build::Enabled, "on"), (Build::Enabled, "passive"), (Build::Portable, "on")];

/// A successful run of a host that `SIGPIPE` would kill, in each mode.
fn in_every_mode(prepare: impl Fn(Fixture) -> Fixture) -> [Run; 3] {
    MODES.map(|(build, mode)| {
        let prepare = |fixture: Fixture| prepare(fixture.env("PDBG", mode));
        let run = unchanged_with(build, "ordinary", "default_sigpipe", prepare);
        assert!(run.status.success());
        run
    })
}

fn assert_counts(run: &Run) {
    assert_eq!(run.report().probe("ordinary::step").calls, 20_000);
}

fn assert_only_the_file_is_lost(run: &Run) {
    assert!(matches!(run.complaints()[..], [line] if line.contains("PDBG_JSON")), "{run:#?}");
    assert!(run.has_text_report() && run.json.is_none());
}

/// Has the kernel answer the child's `calls` with `verdict`.
fn filtered(fixture: Fixture, calls: &[i64], verdict: u32) -> Fixture {
    let step = |code: u32, skip, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32));
        steps.push(step(libc::BPF_RET, 0, verdict));
    }
    steps.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    fixture.before_exec(move || {
        let filter =
            libc::sock_fprog { len: steps.len() as u16, filter: steps.as_ptr().cast_mut() };
        // SAFETY: the filter outlives the call, which only reads it.
        unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
            libc::prctl(
                libc::PR_SET_SECCOMP,
                u64::from(libc::SECCOMP_MODE_FILTER),
                &raw const filter,
            )
        }
    })
}

#[test]
fn a_full_ring_loses_no_count_and_no_waiting_time() {
    let run = run("allocator", "full_ring");
    let report = run.report();
    assert!(report.overhead.lost_events > 0);
    assert_eq!(report.probe("allocator::round").calls, 200_000);
    assert_eq!((report.object("step").operations, report.object("step").waits), (200_000, 100_000));
    let (waited, seen) = (run.printed("waited"), report.object("late").wait_ns);
    assert!(seen.abs_diff(waited) < waited / 4, "{seen} of {waited}");
}

#[test]
fn a_full_disk() {
    in_every_mode(|fixture| fixture.env("PDBG_JSON", "/dev/full"))
        .iter()
        .for_each(assert_only_the_file_is_lost);
    let full_stderr = |mut fixture: Fixture| {
        fixture.command.stderr(File::options().write(true).open("/dev/full").unwrap());
        fixture
    };
    in_every_mode(full_stderr).iter().for_each(assert_counts);
}

#[test]
fn a_limit_on_the_size_of_files() {
    for (build, mode) in MODES {
        let fixture = build.fixture("ordinary", "works").env("PDBG", mode);
        let mut fixture = fixture.limited(libc::RLIMIT_FSIZE as i32, 200);
        fs::write(fixture.directory.join("report.json"), "the last report").unwrap();
        let run = fixture.run();
        assert!(run.status.success() && run.stderr.contains("PDBG_JSON"), "{run:#?}");
        assert_eq!(run.json.unwrap(), "the last report");
        assert_eq!(
            fs::read_dir(&fixture.directory).unwrap().count(),
            3,
            "a temporary file is left"
        );
    }
}

#[test]
fn a_closed_stderr() {
    // SAFETY: the child has no further use for its standard error.
    let close = |fixture: Fixture| fixture.before_exec(|| unsafe { libc::close(2) });
    in_every_mode(close).iter().for_each(assert_counts);
}

#[test]
fn a_file_that_took_stderrs_number_is_left_alone() {
    for (build, mode) in MODES {
        let mut fixture = build.fixture("ordinary", "reuses_stderr").env("PDBG", mode);
        assert_counts(&fixture.run());
        assert_eq!(fs::read_to_string(fixture.directory.join("data")).unwrap(), "", "{build:?}");
    }
}

#[test]
fn so_is_one_that_c_code_opened_in_the_place_of_any_descriptor() {
    for (build, mode) in MODES.into_iter().chain([(Build::Static, "on")]) {
        let fixture = build.fixture("ordinary", "reuses_descriptors_in_c").env("PDBG", mode);
        let mut fixture = fixture.env("PDBG_HTML", "/dev/stdout");
        assert_counts(&fixture.run());
        for name in ["data-0", "data-1", "data-2"] {
            assert_eq!(
                fs::read(fixture.directory.join(name)).unwrap(),
                [0_u8; 0],
                "{build:?} {name}"
            );
        }
    }
}

#[test]
fn a_log_that_was_made_stderr_gets_the_report() {
    for (build, mode, scenario) in [
        (Build::Enabled, "on", "redirects_stderr"),
        (Build::Enabled, "passive", "redirects_stderr"),
        (Build::Enabled, "on", "reopens_stderr"),
    ] {
        let mut fixture = build.fixture("ordinary", scenario).env("PDBG", mode);
        assert_eq!(fixture.run().stderr, "");
        let log = fs::read_to_string(fixture.directory.join("log")).unwrap();
        assert!(log.contains("ordinary::step"), "{mode} {scenario}: {log}");
    }
}

#[test]
fn a_privileged_program_writes_no_file_for_whoever_started_it() {
    const NOBODY: u32 = 65_534;
    let mut fixture = Build::Enabled.fixture("ordinary", "works");
    // Only root can start a program whose real and effective users differ.
    // SAFETY: neither call has any preconditions.
    if unsafe { libc::geteuid() } == 0 {
        // SAFETY: as above.
        fixture = fixture.before_exec(|| unsafe { libc::setresuid(NOBODY, 0, 0) });
        assert_only_the_file_is_lost(&fixture.run());
    }
}

#[test]
fn a_broken_stderr() {
    let broken = |mut fixture: Fixture| {
        fixture.command.stderr(io::pipe().unwrap().1);
        // A bad setting is complained of before `main`, when `SIGPIPE` still kills any program.
        fixture.env("PDBG_REPORT", "loud")
    };
    in_every_mode(broken).iter().for_each(assert_counts);
    in_every_mode(|fixture| broken(fixture).env("PDBG_JSON", "/dev/stderr"));
}

#[test]
fn a_full_stderr_that_nobody_reads() {
    let (_reader, mut writer) = io::pipe().unwrap();
    // SAFETY: asking for a pipe's size changes nothing.
    let size = unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ) };
    writer.write_all(&vec![0; size as usize]).unwrap();
    let stuck = |mut fixture: Fixture| {
        fixture.command.stderr(writer.try_clone().unwrap());
        fixture
    };
    in_every_mode(stuck).iter().for_each(assert_counts);
}

#[test]
fn a_fifo_that_nobody_opens() {
    let unread = |fixture: Fixture| {
        fixture.fifo("fifo");
        fixture.env("PDBG_JSON", "fifo")
    };
    in_every_mode(unread).iter().for_each(assert_only_the_file_is_lost);
}

#[test]
fn a_refused_timer() {
    let refuse = |fixture: Fixture| fixture.limited(libc::RLIMIT_SIGPENDING as i32, 0);
    let run = unchanged_with(Build::Enabled, "ordinary", "works", refuse);
    assert_counts(&run);
    assert!(run.report().memory.unavailable.unwrap().contains("timer"));
}

#[test]
fn no_sample_is_taken_under_valgrind() {
    // The loader passes over a library that it cannot find.
    let run =
        Build::Enabled.fixture("ordinary", "works").env("LD_PRELOAD", "vgpreload_absent.so").run();
    assert!(run.report().memory.unavailable.unwrap().contains("Valgrind"));
}

#[test]
fn a_refused_thread() {
    let no = libc::SECCOMP_RET_ERRNO | libc::EAGAIN as u32;
    let fixture = Build::Enabled.fixture("ordinary", "footprint");
    let run = filtered(fixture, &[libc::SYS_clone, libc::SYS_clone3], no).run();
    assert!(run.status.success() && run.stdout.contains("Threads:\t1\n"), "{run:#?}");
    let report = run.report();
    assert_eq!(report.probe("ordinary::step").calls, 1);
    assert!(report.memory.unavailable.unwrap().contains("thread"));
}

#[test]
fn passive_mode_passes_a_filter_that_kills() {
    let calls =
        [libc::SYS_clone, libc::SYS_clone3, libc::SYS_timer_create, libc::SYS_process_vm_readv];
    let strict = |fixture: Fixture| {
        filtered(fixture.env("PDBG", "passive"), &calls, libc::SECCOMP_RET_KILL_PROCESS)
    };
    assert!(unchanged_with(Build::Enabled, "ordinary", "footprint", strict).report().recorded);
}
