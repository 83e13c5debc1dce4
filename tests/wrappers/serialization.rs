//! The locks' serde impls, against those of the originals.

use serde_json::{from_str, to_string};

use crate::compare::{Log, panic_holding};

macro_rules! round_trip {
    ($log:ident: $($lock:ident)::+) => {
        let lock: $($lock)::+<[u8; 2]> = from_str("[1, 2]").unwrap();
        let unsized_lock: &$($lock)::+<[u8]> = &lock;
        $log.note((to_string(&lock), to_string(unsized_lock), &lock));
        $log.note(from_str::<$($lock)::+<u8>>("true"));
    };
}

twice! {
    pub(super) fn a_lock_is_its_bare_content() -> Log {
        let mut log = Log::default();
        round_trip!(log: sync::Mutex);
        round_trip!(log: sync::RwLock);
        round_trip!(log: parking_lot::Mutex);
        round_trip!(log: parking_lot::FairMutex);
        round_trip!(log: parking_lot::ReentrantMutex);
        round_trip!(log: parking_lot::RwLock);
        round_trip!(log: parking_lot::RecursiveRwLock);
        log
    }

    pub(super) fn a_poisoned_lock_is_an_error() -> [String; 2] {
        let (mutex, rwlock) = (sync::Mutex::new(1), sync::RwLock::new(1));
        panic_holding(|| (mutex.lock(), rwlock.write()));
        [to_string(&mutex), to_string(&rwlock)].map(|result| result.unwrap_err().to_string())
    }
}

same_results!(a_lock_is_its_bare_content, a_poisoned_lock_is_an_error);

#[test]
fn a_report_is_read_back() {
    let report = pdbg::profile(|| ()).1;
    let read: pdbg::Report = from_str(&to_string(&report).unwrap()).unwrap();
    assert_eq!((read.wall_ns, read.probes.len()), (report.wall_ns, report.probes.len()));
}
