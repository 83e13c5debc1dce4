//! Follows a report where there is no terminal, by printing the first screen of each new one.

use std::io::{self, ErrorKind, Write};
use std::thread;

use pdbg_report::text::{self, Detail};

use super::file::{POLL_INTERVAL, ReportFile};
use super::terminal::Stream;
use crate::output;

/// Goes on until it `is_over`, or nobody reads any more.
pub fn print(
    mut file: ReportFile,
    mut out: impl Stream,
    is_over: &dyn Fn() -> bool,
) -> io::Result<()> {
    let mut said = None;
    while !is_over() && !has_no_reader(&out) {
        if file.refresh()
            && let Some(report) = &file.report
        {
            let mut screen = Vec::new();
            text::write(report, Detail::Summary, false, &mut screen)?;
            writeln!(screen, "{}", if report.ongoing { "" } else { "The program has ended.\n" })?;
            match out.write_all(&screen).and_then(|()| out.flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                result => result?,
            }
        }
        if said != file.fault {
            said.clone_from(&file.fault);
            said.iter().for_each(|fault| output::remark(&format!("pdbg: {fault}")));
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// Whether `out` is a pipe that has been closed, as by `head`.
#[cfg_attr(not(unix), expect(unused_variables))]
fn has_no_reader(out: &impl Stream) -> bool {
    cfg_select! {
        unix => {{
            use rustix::event::{PollFd, PollFlags, Timespec, poll};

            let mut stream = [PollFd::new(out, PollFlags::empty())];
            poll(&mut stream, Some(&Timespec::default())).is_ok()
                && stream[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
        }}
        _ => { false }
    }
}
