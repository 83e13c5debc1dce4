//! Names the code at addresses for one report, in a time that does not grow with the program.

#[cfg(linux_backend)]
pub(crate) mod call_frames;
#[cfg(linux_backend)]
mod code;
#[cfg(linux_backend)]
mod debug_info;
#[cfg(linux_backend)]
mod elf;
#[cfg(linux_backend)]
mod frames;
#[cfg(linux_backend)]
pub(crate) mod objects;
#[cfg(not(linux_backend))]
mod portable;
#[cfg(linux_backend)]
mod preloaded;
#[cfg(linux_backend)]
mod symbol_table;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

#[cfg(not(linux_backend))]
pub(crate) use self::portable::*;
#[cfg(linux_backend)]
pub(crate) use self::{
    code::read_code,
    debug_info::DebugInfo,
    frames::frames_at,
    symbol_table::{functions_at, is_stripped, main_function, prepare, statics},
};
use crate::memory::lock;
use crate::record::Frame;

/// The most time spent reading line tables for one report. The costliest code is looked up first.
const MAX_LOOKUP_TIME: Duration = Duration::from_millis(500);

/// The most addresses whose frames are kept for the next report. Past this, all are forgotten.
const MAX_KEPT_ADDRESSES: usize = 65_536;

/// Sorted by address.
type KnownFrames = Vec<(u64, Vec<Frame>)>;

/// What earlier reports have found in full.
static KEPT: Mutex<KnownFrames> = Mutex::new(Vec::new());

/// The frames that have been looked up.
pub struct Symbols {
    /// Those of which a later report may find more.
    partial: RefCell<KnownFrames>,
    source_root: fn() -> Option<&'static Path>,
    spent: Cell<Duration>,
    gave_up: Cell<bool>,
}

fn position(known: &KnownFrames, address: u64) -> Result<usize, usize> {
    known.binary_search_by_key(&address, |known| known.0)
}

impl Symbols {
    /// Files under `source_root` are given relative to it, as `file!()` gives them.
    pub fn new(source_root: fn() -> Option<&'static Path>) -> Self {
        let (partial, spent, gave_up) = Default::default();
        Self { partial, source_root, spent, gave_up }
    }

    /// The functions that the instruction before `address` is in, the innermost inlined one first.
    pub fn frames_at(&self, address: u64) -> Vec<Frame> {
        let (mut kept, mut partial) = (lock(&KEPT), self.partial.borrow_mut());
        for known in [&*kept, &*partial] {
            if let Ok(position) = position(known, address) {
                return known[position].1.clone();
            }
        }
        let frames = self.look_up(address);
        // A file that is out of reach now may not be at the next report.
        let is_whole = !self.gave_up() && frames.iter().any(|frame| !frame.function.is_empty());
        if kept.len() >= MAX_KEPT_ADDRESSES {
            kept.clear();
        }
        let known = if is_whole { &mut *kept } else { &mut *partial };
        let (Ok(position) | Err(position)) = position(known, address);
        known.insert(position, (address, frames.clone()));
        frames
    }

    fn look_up(&self, address: u64) -> Vec<Frame> {
        let began = Instant::now();
        self.gave_up.set(self.spent.get() >= MAX_LOOKUP_TIME);
        let mut frames = frames_at(address, !self.gave_up.get());
        for Frame { file, .. } in &mut frames {
            if !file.is_empty()
                && let Some(root) = (self.source_root)()
                && let Ok(relative) = Path::new(file).strip_prefix(root)
            {
                *file = relative.to_string_lossy().into_owned();
            }
        }
        self.spent.update(|spent| spent + began.elapsed());
        frames
    }

    /// Whether some address was left without its line and inlined frames, for lack of time.
    pub fn gave_up(&self) -> bool {
        self.gave_up.get()
    }
}
