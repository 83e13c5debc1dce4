//! The rules. Each is one file: what it finds, its gain, its words and its tests.
//!
//! To add one, write a file with a function `find` that hands in every candidate that it sees, and
//! add a line below. A rule knows no other rule, and need not leave out what is too small.
//! What several rules use is imported here, and each takes that with `use super::*`.

use pdbg_core::record::{LockContent, NodeId, SyncCount, SyncTime};
use pdbg_report::remedy::Remedy;
use pdbg_report::{Confidence, CoreUse, FindingKind, ObjectKind, Sharing, figures, no_probe};

use crate::catalog::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::judge::candidate::Candidate;
use crate::judge::evidence::blame::Blame;
use crate::judge::evidence::charged_code::ChargedCode;
use crate::judge::evidence::contended_data::{ContendedData, contended_data};
use crate::judge::evidence::lock_gain::lock_gain;
use crate::judge::evidence::object_delay::{DelayKind, ObjectDelay, delay_at_lock, object_delays};
use crate::judge::evidence::object_usage::{
    has_brief_holds, is_locked_counter, loss_in_use, wakes_a_herd,
};
use crate::judge::evidence::overhead::overhead_gain;
use crate::judge::evidence::pieces::{pieces_where, time_of, workers_in};
use crate::judge::evidence::savings::own_time_gain;
use crate::judge::evidence::task_gain::{latency_gain, loss_at, task_wall_gain};
use crate::judge::evidence::{is_parallel_somewhere, oversubscribed, serial_work};
use crate::judge::loss::{
    Gain, GainBasis, Loss, SourcePosition, measured_if, min_gain, min_gain_over_noise,
};
use crate::judge::wording::remedies::{
    ANY_ORDER, BUFFER_OUTPUT, DOUBLE_STAGE, LOCK_LESS, SPREAD_WORK, uneven_remedy,
};
use crate::judge::wording::{Description, Phrases, duration};
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::{ActorId, CodeLocation};
use crate::model::task_cause::{CauseTimes, Route, Source, TaskCause};
use crate::profile::capacity::pieces::TimePiece;
use crate::profile::capacity::sleeps::{Sleep, SleepKind};
use crate::profile::sync_objects::{SyncObject, SyncUse};
use crate::profile::{Profile, SpinKind, WaitGroup};
use crate::thresholds::*;

type Rule = for<'a> fn(&'a Profile<'a>) -> Vec<Candidate<'a>>;

macro_rules! rules {
    ($(mod $name:ident;)*) => {
        $(mod $name;)*
        pub const ALL: &[Rule] = &[$($name::find),*];
    };
}

rules! {
    mod allocator_contention;
    mod blocking_poll;
    mod deadlock;
    mod empty_barrier_rounds;
    mod false_sharing;
    mod fine_grained;
    mod io_bound;
    mod joined_sleeper;
    mod load_imbalance;
    mod lock_contention;
    mod locked_counter;
    mod lone_task;
    mod lone_worker;
    mod memory_bound;
    mod oversubscription;
    mod polling;
    mod pool_starvation;
    mod private_lock;
    mod read_mostly_mutex;
    mod sequential_threads;
    mod serial_section;
    mod shared_output;
    mod slow_stage;
    mod spin_lock;
    mod stalled_runtime;
    mod system_overhead;
    mod tail_latency;
    mod task_queue;
    mod thundering_herd;
    mod transaction_conflict;
    mod true_sharing;
    mod try_lock_polling;
    mod unawaited_notify;
}
