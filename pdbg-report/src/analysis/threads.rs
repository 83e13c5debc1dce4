//! The threads that are alive, those that have just ended, and the rows that all end up in.

use std::collections::VecDeque;

use pdbg_core::Nanos;
use pdbg_core::record::{Instance, NodeId, ThreadId, Usage};
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use super::history::{History, Span, length, overlap};
use super::ledger::{Account, Ledger};
use super::memory::ThreadStalls;
use super::terms::{Source, Split, Terms};
use super::waits::Meetings;

/// So many ended threads keep their paths, for waits that they ended and that are yet to be seen.
const RECENT: usize = 128;
/// So many threads get a row of their own. Later ones are grouped by name, in as many rows again.
const ROWS: usize = 256;
/// A path is followed back through so many parents.
const GENERATIONS: usize = 8;

#[derive(Clone)]
pub(super) struct Thread {
    pub(super) ledger: Ledger,
    pub(super) stalls: ThreadStalls,
    /// The lock that the next wait also had to take.
    pub(super) relock: Option<Instance>,
    pub(super) path: Path,
}

/// What it takes to compare a thread's path with another's.
#[derive(Clone)]
pub(super) struct Path {
    pub(super) started: Nanos,
    /// Which thread started it, and when.
    parent: Option<(ThreadId, Nanos)>,
    pub(super) history: History,
    pub(super) meetings: Meetings,
}

impl Thread {
    /// Accounts for the thread's time up to `at`.
    pub(super) fn close(
        &mut self,
        at: Nanos,
        current: Option<NodeId>,
        usage: Option<Usage>,
        catalog: &Catalog,
    ) {
        self.ledger.close(at, current, usage, catalog, &mut self.path.history);
        if self.path.history.is_full() {
            self.path.history.compact(&self.path.meetings.moments());
        }
    }
}

/// A row of the report's threads.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) name: String,
    /// The first of its threads.
    pub(super) first: ThreadId,
    pub(super) count: u64,
    pub(super) accounts: FxHashMap<NodeId, Account>,
}

#[derive(Clone, Default)]
pub(super) struct Threads {
    live: FxHashMap<ThreadId, Box<Thread>>,
    recent: VecDeque<(ThreadId, Path)>,
    pub(super) rows: Vec<Row>,
    groups: FxHashMap<String, usize>,
}

impl Threads {
    pub(super) fn start(&mut self, id: ThreadId, at: Nanos, parent: Option<(ThreadId, Nanos)>) {
        let path = Path {
            started: at,
            parent,
            history: History::default(),
            meetings: Meetings::default(),
        };
        let thread =
            Thread { ledger: Ledger::new(at), stalls: ThreadStalls::default(), relock: None, path };
        self.live.insert(id, Box::new(thread));
    }

    pub(super) fn end(&mut self, id: ThreadId, name: Option<Box<str>>) {
        let Some(thread) = self.live.remove(&id) else { return };
        let mut accounts = thread.ledger.into_accounts();
        thread.stalls.charge(&mut accounts);
        self.file(id, name.map_or_else(|| format!("thread-{}", id.0), String::from), accounts);
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back((id, thread.path));
    }

    fn file(&mut self, id: ThreadId, name: String, accounts: FxHashMap<NodeId, Account>) {
        // The main thread ends last.
        if self.rows.len() < ROWS || id == ThreadId(0) {
            return self.rows.push(Row { name, first: id, count: 1, accounts });
        }
        let mut name = name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned() + "*";
        if self.groups.len() >= ROWS && !self.groups.contains_key(&name) {
            name = "*".to_owned();
        }
        let index = *self.groups.entry(name.clone()).or_insert_with(|| {
            self.rows.push(Row { name, first: id, count: 0, accounts: FxHashMap::default() });
            self.rows.len() - 1
        });
        let row = &mut self.rows[index];
        row.count += 1;
        for (node, account) in accounts {
            *row.accounts.entry(node).or_default() += &account;
        }
    }

    /// The name of a thread that has ended, if it has a row of its own.
    pub(super) fn name(&self, id: ThreadId) -> Option<&str> {
        self.rows.iter().find(|row| row.first == id && row.count == 1).map(|row| row.name.as_str())
    }

    pub(super) fn live_mut(&mut self, id: ThreadId) -> Option<&mut Thread> {
        self.live.get_mut(&id).map(Box::as_mut)
    }

    pub(super) fn path(&self, id: ThreadId) -> Option<&Path> {
        let recent =
            || self.recent.iter().rev().find(|(ended, _)| *ended == id).map(|(_, path)| path);
        self.live.get(&id).map(|thread| &thread.path).or_else(recent)
    }

    /// Adds `factor` times what led up to the thread's progress in `window`. Before its start, that
    /// is what its parent did. The terms come to the window's length, whatever is missing.
    pub(super) fn add_path(&self, sum: &mut Terms, id: ThreadId, window: &Span, factor: f64) {
        let mut path = Terms::default();
        let (mut id, mut rest) = (id, window.clone());
        for _ in 0..GENERATIONS {
            let Some(thread) = self.path(id) else { break };
            thread.history.add_to(&mut path, &rest, 1.0);
            let Some((parent, spawned)) = thread.parent.filter(|_| rest.start < thread.started)
            else {
                break;
            };
            path.add(
                Source::WakeUp,
                Split::running(length(&overlap(&rest, &(spawned..thread.started)))),
            );
            (id, rest) = (parent, rest.start..rest.end.min(spawned));
        }
        let missing = length(window) - path.sum().total();
        if missing.abs() >= 1.0 {
            path.add(Source::Unexplained, Split::running(missing));
        }
        sum.add_scaled(&path, factor);
    }
}
