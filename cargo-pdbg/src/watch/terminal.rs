//! Takes the terminal for the view, passes it the keys, and gives the terminal back as it was.

use std::io::{self, BufWriter, IsTerminal, Write};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::draw::draw;
use super::file::POLL_INTERVAL;
use super::view::View;
use crate::environment::is_set_to;

cfg_select! {
    unix => { use std::os::fd::AsFd as Handle; }
    _ => { use std::marker::Sized as Handle; }
}

/// Standard output or standard error.
pub trait Stream: Write + IsTerminal + Handle {}

impl<S: Write + IsTerminal + Handle> Stream for S {}

pub fn can_show(stream: &impl Stream) -> bool {
    stream.is_terminal() && !is_set_to("TERM", "dumb")
}

/// The terminal is the view's until this is dropped, as in a panic.
struct Screen<S: Stream>(S);

impl<S: Stream> Screen<S> {
    fn take(stream: S) -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let mut screen = Self(stream);
        // Ctrl-C is to reach the program and its children as it always does.
        #[cfg(unix)]
        {
            use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

            let mut modes = termios::tcgetattr(&screen.0)?;
            modes.local_modes |= LocalModes::ISIG;
            modes.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
            termios::tcsetattr(&screen.0, OptionalActions::Now, &modes)?;
        }
        execute!(screen.0, EnterAlternateScreen)?;
        Ok(screen)
    }
}

impl<S: Stream> Drop for Screen<S> {
    fn drop(&mut self) {
        // A terminal that has gone needs neither.
        let _ = execute!(self.0, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Shows the view until the user closes it, or it `is_over`.
pub fn show<S: Stream>(
    mut view: View,
    stream: fn() -> S,
    is_over: &dyn Fn() -> bool,
) -> io::Result<()> {
    let _screen = Screen::take(stream())?;
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(stream())))?;
    let mut has_changed = true;
    while !is_over() && !view.is_closed {
        if view.refresh() || has_changed {
            terminal.draw(|frame| draw(&view, frame))?;
        }
        has_changed = event::poll(POLL_INTERVAL)?;
        if has_changed
            && let Event::Key(key) = event::read()?
            && !key.is_release()
        {
            view.press(key);
        }
    }
    Ok(())
}
