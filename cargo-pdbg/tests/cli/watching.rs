//! `watch` and `--watch`, in a pseudo-terminal and in a pipe.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pdbg_report::{Report, json};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::harness::{SAVED_REPORT, TestDir};

const DEADLINE: Duration = Duration::from_secs(90);

/// A command in a terminal of its own, with what that terminal would show.
struct Terminal {
    child: Child,
    master: File,
    /// Kept open, so that the terminal outlives the command.
    slave: File,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    fn new(mut command: Command) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        termios::tcsetwinsize(&slave, size(24, 80)).unwrap();
        let stream = || slave.try_clone().unwrap();
        command.stdin(stream()).stdout(stream()).stderr(stream()).env("TERM", "xterm");
        // SAFETY: these are system calls, which are safe after a fork.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?)
            });
        }
        let (master, parser) = (File::from(master), Arc::new(Mutex::new(vt100::Parser::default())));
        let (mut output, shared) = (master.try_clone().unwrap(), Arc::clone(&parser));
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { child: command.spawn().unwrap(), master, slave, parser }
    }

    #[track_caller]
    fn wait_until(&self, is_right: impl Fn(&vt100::Screen) -> bool) {
        let started = Instant::now();
        loop {
            let screen = self.parser.lock().unwrap().screen().clone();
            if is_right(&screen) {
                return;
            }
            assert!(started.elapsed() < DEADLINE, "{}", screen.contents());
            thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn shows(&self, phrases: &[&str]) {
        self.wait_until(|screen| phrases.iter().all(|phrase| screen.contents().contains(phrase)));
    }

    fn press(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    fn resize(&self, rows: u16, columns: u16) {
        let [height, width] = [rows, columns].map(|count| count.try_into().unwrap());
        self.parser.lock().unwrap().set_size(height, width);
        termios::tcsetwinsize(&self.master, size(rows, columns)).unwrap();
    }

    /// Waits for the command, which must leave the terminal as it found it.
    fn end(&mut self) -> ExitStatus {
        let status = self.child.wait().unwrap();
        self.wait_until(|screen| !screen.alternate_screen() && !screen.hide_cursor());
        let modes = termios::tcgetattr(&self.slave).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

/// Replaces `live.json` with a report of `program`, as it would be after so many seconds.
fn publish(dir: &TestDir, program: &str, seconds: u64, ongoing: bool) -> Report {
    let report = Report {
        program: program.to_owned(),
        window_start_ns: Some(seconds * 1_000_000_000),
        ongoing,
        ..serde_json::from_str(include_str!("../../../pdbg-report/tests/saved/unreleased-lu.json"))
            .unwrap()
    };
    json::write(&report, &mut File::create(dir.path("next")).unwrap()).unwrap();
    fs::rename(dir.path("next"), dir.path("live.json")).unwrap();
    report
}

#[test]
fn the_view_follows_a_program_that_starts_ends_and_restarts() {
    let dir = TestDir::new();
    let mut terminal = Terminal::new(dir.command("watch live.json"));
    terminal.shows(&["Waiting for live.json"]);
    let report = publish(&dir, "first\u{1b}[2J", 60, true);
    terminal.shows(&["first\\u{1b}[2J: the last", "live", "working", "1. ", "q quit"]);
    terminal.shows(&[&report.findings[0].kind.title()]);
    dir.write("live.json", "{");
    terminal.shows(&["first", "stale", "live.json"]);
    publish(&dir, "first", 61, false);
    terminal.shows(&["ended"]);
    publish(&dir, "second", 1, true);
    terminal.shows(&["second", "restarted"]);
    terminal.press("q");
    assert!(terminal.end().success());
}

#[test]
fn one_can_sort_open_pause_save_and_resize() {
    let dir = TestDir::new();
    let report = publish(&dir, "first", 60, true);
    let mut terminal = Terminal::new(dir.command("watch live.json"));
    terminal.shows(&["first"]);

    let last_name = report.threads.iter().map(|thread| &thread.name).max().unwrap();
    terminal.press("5sr").wait_until(|screen| {
        let mut rows = screen.rows(0, 80).skip_while(|row| !row.starts_with("thread ▼"));
        rows.nth(1).is_some_and(|row| row.starts_with(last_name))
    });
    terminal.press("4\r").shows(&["Causes:", &report.waits[0].causes[0].probe]);
    terminal.press("1\r").shows(&["Stack, with"]);

    terminal.press("1 ").shows(&["paused"]);
    publish(&dir, "second", 61, true);
    thread::sleep(Duration::from_millis(400));
    terminal.press("w").shows(&["Saved as pdbg-1.html", "first"]);
    assert!(fs::read_to_string(dir.path("pdbg-1.html")).unwrap().contains("first"));
    terminal.press(" ").shows(&["second"]);

    for (rows, columns) in [(2, 5), (50, 160)] {
        terminal.resize(rows, columns);
        thread::sleep(Duration::from_millis(200));
    }
    terminal.wait_until(|screen| screen.rows(0, 160).last().unwrap().contains("q quit"));
    terminal.press("\u{3}");
    terminal.end();
}

#[test]
fn every_row_of_a_released_report_opens() {
    let dir = TestDir::new();
    dir.write("old.json", SAVED_REPORT);
    let mut terminal = Terminal::new(dir.command("watch old.json"));
    terminal.shows(&["ended"]);
    (1..=8).for_each(|tab| _ = terminal.press(&format!("{tab}{}", "\r\rj".repeat(20))));
    terminal.press("q");
    assert!(terminal.end().success());
}

#[test]
fn a_pipe_gets_plain_text_until_it_is_closed() {
    let dir = TestDir::new();
    publish(&dir, "first", 60, true);
    let mut child = dir.command("watch live.json").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().starts_with("pdbg  first: the last "));
    publish(&dir, "second", 61, false);
    assert!(
        lines.take_while(|line| line != "The program has ended.").all(|it| !it.contains('\x1b'))
    );
    assert!(child.wait().unwrap().success());
}

#[test]
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_env = "gnu"
))]
fn a_recorded_program_is_watched_and_its_output_kept() {
    let dir = crate::recording::with_app("");
    let mut command = dir.command("record --watch -- ./app 100 stay");
    command.env("PDBG_EVERY", "100ms").env("PDBG_JSON", "a.json");
    let mut terminal = Terminal::new(command);
    terminal.shows(&["app: ", "live", "Lock contention"]);
    terminal.press("9").wait_until(|screen| screen.rows(0, 80).any(|row| row.trim() == "waiting"));
    terminal.resize(200, 100);
    terminal.press("\u{3}");
    assert_eq!(terminal.end().signal(), Some(libc::SIGINT));
    terminal.shows(&["waiting\n", "pdbg  app: "]);
    assert!(!dir.report("a.json").ongoing);
}

#[test]
fn a_run_is_watched_until_it_ends() {
    let dir = TestDir::new();
    let mut terminal = Terminal::new(dir.on_project("run --watch", "-- 2 20 20 7"));
    terminal.resize(200, 100);
    assert_eq!(terminal.end().code(), Some(7));
    terminal.shows(&["pdbg  solver: "]);
}
