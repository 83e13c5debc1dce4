//! What the compiler knows of the wrappers: traits, sizes, variance, constants and unsized contents.
//!
//! Run it with `--features parking_lot/send_guard` too, which changes the guards' auto traits.

use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::marker::{PhantomData, PhantomPinned};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use crate::compare::Log;

/// Each constant is a bit if `T` has its trait: an inherent constant whose bound fails gives way to
/// the one in `Lacks`.
struct Has<T: ?Sized>(PhantomData<T>);

macro_rules! detect {
    ($($constant:ident = $bit:literal: $trait:path),+ $(,)?) => {
        trait Lacks {
            $(const $constant: u32 = 0;)+
        }
        impl<T: ?Sized> Lacks for Has<T> {}
        $(impl<T: ?Sized + $trait> Has<T> {
            const $constant: u32 = 1 << $bit;
        })+

        macro_rules! traits {
            ($type:ty) => { $(<Has<$type>>::$constant)|+ };
        }
    };
}

detect!(
    SEND = 0: Send,
    SYNC = 1: Sync,
    UNPIN = 2: Unpin,
    UNWIND_SAFE = 3: UnwindSafe,
    REF_UNWIND_SAFE = 4: RefUnwindSafe,
    DEBUG = 5: Debug,
    DISPLAY = 6: Display,
    DEFAULT = 7: Default,
    CLONE = 8: Clone,
    DEREF_MUT = 9: std::ops::DerefMut,
    ITERABLE = 10: IntoIterator,
);

#[test]
fn the_detector_tells_traits_apart() {
    assert_eq!(traits!(u8), 0b001_1111_1111);
    assert_eq!(traits!(Cell<u8>), 0b001_1010_1101);
    assert_eq!(traits!(dyn Debug), 0b000_0010_0000);
}

/// Has no trait but the auto traits.
struct Opaque;

/// Does not compile unless the wrapper has the original's traits, and when pdbg is off, its layout.
macro_rules! same_type {
    ($ours:ty, $theirs:ty) => {
        const _: () = {
            assert!(traits!($ours) == traits!($theirs), stringify!($ours));
            let same_layout = size_of::<$ours>() == size_of::<$theirs>()
                && size_of::<Option<$ours>>() == size_of::<Option<$theirs>>()
                && align_of::<$ours>() == align_of::<$theirs>();
            assert!(same_layout || cfg!(feature = "enabled"), stringify!($ours));
        };
    };
}

/// The same for each of these types, with contents that each lack a different trait.
macro_rules! same_types {
    ($ours:path, $theirs:path: $($name:ident$(<$lifetime:lifetime>)?),+ $(,)?) => {$(
        const _: () = {
            use $ours as ours;
            use $theirs as theirs;
            type Ours<T> = ours::$name<$($lifetime,)? T>;
            type Theirs<T> = theirs::$name<$($lifetime,)? T>;
            same_types!(
                @each u8, u128, Opaque, Rc<u8>, Cell<u8>, std::sync::MutexGuard<'static, u8>,
                PhantomPinned, &'static mut u8, Box<dyn Debug>
            );
        };
    )+};
    (@each $($content:ty),+) => { $(same_type!(Ours<$content>, Theirs<$content>);)+ };
}

same_types!(
    pdbg::sync, std::sync:
    Mutex, MutexGuard<'static>, RwLock, RwLockReadGuard<'static>, RwLockWriteGuard<'static>,
);
same_types!(
    pdbg::sync::mpsc, std::sync::mpsc:
    Sender, SyncSender, Receiver, Iter<'static>, TryIter<'static>, IntoIter,
);
same_types!(pdbg::thread, std::thread: JoinHandle, ScopedJoinHandle<'static>);
same_types!(
    pdbg::parking_lot, parking_lot:
    Mutex, MutexGuard<'static>, MappedMutexGuard<'static>,
    FairMutex, FairMutexGuard<'static>, MappedFairMutexGuard<'static>,
    ReentrantMutex, ReentrantMutexGuard<'static>, MappedReentrantMutexGuard<'static>,
    RwLock, RwLockReadGuard<'static>, RwLockWriteGuard<'static>, RwLockUpgradableReadGuard<'static>,
    MappedRwLockReadGuard<'static>, MappedRwLockWriteGuard<'static>,
    RecursiveRwLock, RecursiveRwLockReadGuard<'static>, RecursiveRwLockWriteGuard<'static>,
    RecursiveRwLockUpgradableReadGuard<'static>, MappedRecursiveRwLockReadGuard<'static>,
    MappedRecursiveRwLockWriteGuard<'static>,
);
same_type!(pdbg::sync::Condvar, std::sync::Condvar);
same_type!(pdbg::sync::Barrier, std::sync::Barrier);
same_type!(pdbg::thread::Builder, std::thread::Builder);
same_type!(pdbg::thread::Scope<'static, 'static>, std::thread::Scope<'static, 'static>);
same_type!(pdbg::parking_lot::Condvar, parking_lot::Condvar);

/// Does not compile unless `'x` can be shortened in each type.
macro_rules! covariant {
    (<$x:lifetime> $($type:ty),+ $(,)?) => {$(
        const _: () = {
            type Of<$x> = $type;
            let _shorten: for<'a> fn(&'a Of<'static>) -> &'a Of<'a> = |long| long;
        };
    )+};
}

/// What each of these locks does with a slice, and with a trait object, in place of its content.
macro_rules! unsize {
    ($log:ident: $($($lock:ident)::+ => $acquire:ident),+) => {$(
        let slice: Box<$($lock)::+<[u8]>> = Box::new($($lock)::+::new([1, 2]));
        let object: &$($lock)::+<dyn Debug> = &$($lock)::+::from("text");
        $log.note((&slice, object));
        $log.note((slice.$acquire(), object.$acquire()));
    )+};
}

twice! {
    covariant!(
        <'x>
        sync::MutexGuard<'x, u8>,
        sync::RwLockWriteGuard<'x, u8>,
        sync::RwLockReadGuard<'x, &'x u8>,
        sync::mpsc::Iter<'x, u8>,
        sync::mpsc::TryIter<'x, u8>,
        thread::ScopedJoinHandle<'x, u8>,
        parking_lot::MutexGuard<'x, u8>,
        parking_lot::MappedMutexGuard<'x, u8>,
        parking_lot::ReentrantMutexGuard<'x, u8>,
        parking_lot::RwLockReadGuard<'x, u8>,
        parking_lot::RwLockWriteGuard<'x, u8>,
        parking_lot::RwLockUpgradableReadGuard<'x, u8>,
        parking_lot::MappedRwLockReadGuard<'x, &'x u8>,
    );

    pub(super) fn objects_are_made_at_compile_time() -> String {
        static STD: (sync::Mutex<u8>, sync::RwLock<u8>, sync::Condvar, sync::Barrier) =
            (sync::Mutex::new(1), sync::RwLock::new(2), sync::Condvar::new(), sync::Barrier::new(1));
        static MUTEXES: (parking_lot::FairMutex<u8>, parking_lot::ReentrantMutex<u8>) =
            (parking_lot::FairMutex::new(3), parking_lot::ReentrantMutex::new(4));
        static RWLOCKS: (parking_lot::RwLock<u8>, parking_lot::RecursiveRwLock<u8>) =
            (parking_lot::RwLock::new(5), parking_lot::RecursiveRwLock::new(6));
        static CONDVAR: parking_lot::Condvar = parking_lot::Condvar::new();
        static CHANGED: parking_lot::Mutex<u8> = {
            let mut lock = parking_lot::Mutex::new(6);
            *lock.get_mut() += 1;
            lock
        };
        format!("{STD:#?} {MUTEXES:#?} {RWLOCKS:#?} {CONDVAR:>20?} {CHANGED:?}")
    }

    pub(super) fn contents_may_be_unsized() -> Log {
        let mut log = Log::default();
        unsize!(
            log: sync::Mutex => lock, sync::RwLock => read, sync::RwLock => write,
            parking_lot::Mutex => lock, parking_lot::ReentrantMutex => lock,
            parking_lot::RwLock => upgradable_read
        );
        let lock: &parking_lot::Mutex<[u8]> = &parking_lot::Mutex::new([1, 2, 3]);
        log.note(std::ptr::eq(parking_lot::MutexGuard::mutex(&lock.lock()), lock));
        log
    }
}

same_results!(objects_are_made_at_compile_time, contents_may_be_unsized);

#[test]
fn named_objects_are_made_at_compile_time() {
    use pdbg::{parking_lot, sync};

    static STD: (sync::Mutex<u8>, sync::RwLock<u8>, sync::Condvar, sync::Barrier) = (
        sync::Mutex::named("a", 1),
        sync::RwLock::named("b", 2),
        sync::Condvar::named("c"),
        sync::Barrier::named("d", 1),
    );
    static LOT: (parking_lot::Mutex<u8>, parking_lot::RwLock<u8>, parking_lot::Condvar) = (
        parking_lot::Mutex::named("e", 3),
        parking_lot::RwLock::named("f", 4),
        parking_lot::Condvar::named("g"),
    );
    let contents = [*STD.0.lock().unwrap(), *STD.1.read().unwrap(), *LOT.0.lock(), *LOT.1.read()];
    assert_eq!(contents, [1, 2, 3, 4]);
    assert!(STD.3.wait().is_leader() && !LOT.2.notify_one());
}

/// The sizes that `docs/instrumenting.md` gives.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_wrapper_stays_small() {
    use pdbg::{parking_lot, sync, thread};

    #[track_caller]
    fn check<T>(off: usize, on: usize) {
        assert_eq!(size_of::<T>(), if cfg!(feature = "enabled") { on } else { off });
    }

    check::<sync::Mutex<u64>>(16, 48);
    check::<sync::RwLock<u64>>(24, 56);
    check::<sync::MutexGuard<'_, u64>>(16, 40);
    check::<sync::Condvar>(4, 64);
    check::<sync::Barrier>(40, 120);
    check::<sync::mpsc::Sender<u64>>(16, 24);
    check::<thread::JoinHandle<u64>>(24, 56);
    check::<parking_lot::Mutex<u64>>(16, 48);
    check::<parking_lot::RwLock<u64>>(16, 48);
    check::<parking_lot::MutexGuard<'_, u64>>(8, 24);
    check::<parking_lot::Condvar>(8, 64);
}
