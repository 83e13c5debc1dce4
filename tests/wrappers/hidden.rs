//! A wait at one of std's own locks, in a build without optimisation, whose stacks are deepest.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use pdbg::report::ObjectKind;

#[test]
fn a_plain_lock_is_known_by_its_kind_and_its_caller() {
    let (lock, (held, is_held)) = (Mutex::new(()), mpsc::channel());
    let ((), report) = pdbg::profile(|| {
        thread::scope(|scope| {
            scope.spawn(|| {
                let _guard = lock.lock();
                held.send(()).unwrap();
                pdbg::scope!("nap", thread::sleep(Duration::from_millis(500)));
            });
            is_held.recv().unwrap();
            drop(lock.lock());
        });
    });
    let class = &report.waits.iter().find(|class| class.object.starts_with("mutex")).unwrap();
    assert_eq!((class.kind, class.idle), (ObjectKind::Hidden, false));
    assert!(
        class.object.contains("hidden") && class.causes[0].probe.ends_with("/nap"),
        "{class:?}"
    );
}
