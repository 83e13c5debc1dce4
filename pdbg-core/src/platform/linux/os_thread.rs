//! Threads as the kernel knows them: their ends, names and clocks.

use std::ffi::{CStr, CString, c_void};
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::sampler::Timer;
use super::{cpu, signal_stack, spare_stacks};
use crate::platform::permit;
use crate::platform::unix::own_thread;
use crate::thread::{self, Name};
use crate::{Nanos, own_work};

/// The kernel keeps this many bytes of a name.
const NAME_LEN: usize = 15;

/// The values of `END_KEY`. libc runs the destructors again for as long as one sets a value.
const FIRST_ROUND: usize = 1;
const LAST_ROUND: usize = 2;

static END_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(super) fn prepare() {
    extern "C" fn ended(round: *mut c_void) {
        if round.addr() == LAST_ROUND {
            thread::end();
            return spare_stacks::release_side_stack();
        }
        // Ours is the oldest key, so its destructor runs first: std still knows the thread's name,
        // and the host's destructors, which may have probes, are yet to come.
        if let Some(block) = thread::block()
            && let Some(_permit) = permit()
        {
            thread::record(|_| own_work::run(|| block.os.note_last_name()));
        }
        set_end_key(LAST_ROUND);
    }
    let mut key = 0;
    // SAFETY: the pointer outlives the call.
    if unsafe { libc::pthread_key_create(&raw mut key, Some(ended)) } == 0 {
        END_KEY.get_or_init(|| key);
    }
}

/// Has [`thread::end`] called when the calling thread ends. A key's destructor runs after those
/// of the host's thread-locals, and also after `pthread_exit`.
pub(crate) fn on_thread_end() {
    set_end_key(FIRST_ROUND);
}

fn set_end_key(round: usize) {
    if let Some(&key) = END_KEY.get() {
        // SAFETY: the key exists, and the value is never dereferenced.
        unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(round)) };
    }
}

/// Whether the main thread and all the host's others have ended, which leaves only the caller.
pub(crate) fn host_has_ended(no_recorded_thread: bool) -> bool {
    if no_recorded_thread && super::why_no_thread_starts().is_none() {
        return true;
    }
    // Some threads are not recorded, and one that ends by a raw system call runs no destructor.
    // Neither question opens a descriptor.
    let Some(count) = count() else { return no_recorded_thread };
    let main_has_ended =
        || std::fs::metadata("/proc/self/root").is_err_and(|error| error.kind() == NotFound);
    // The main thread counts until the process ends.
    count <= 2 && main_has_ended()
}

/// How many threads the process has. Safe in a signal handler.
pub(super) fn count() -> Option<u64> {
    // Two links are any directory's.
    std::fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

/// Calls `visit` with the id of each thread of the process. Safe in a signal handler.
pub(super) fn for_each(visit: impl Fn(i32)) {
    /// Where the length and the name lie in one of the kernel's entries.
    const LEN: usize = 16;
    const NAME: usize = 19;
    let (flags, mut buffer) = (libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC, [0_u8; 1_024]);
    // SAFETY: the path is a C string.
    let tasks = unsafe {
        libc::syscall(libc::SYS_openat, libc::AT_FDCWD, c"/proc/self/task".as_ptr(), flags)
    };
    if tasks < 0 {
        return;
    }
    // SAFETY: the buffer has the length given.
    let read = |buffer: &mut [u8]| unsafe {
        libc::syscall(libc::SYS_getdents64, tasks, buffer.as_mut_ptr(), buffer.len())
    };
    while let len @ 1.. = read(&mut buffer) {
        let mut entries = &buffer[..len as usize];
        while let Some(&[low, high]) = entries.get(LEN..LEN + 2)
            && let Some((entry, rest)) =
                entries.split_at_checked(u16::from_ne_bytes([low, high]).into())
            && let Some(name) = entry.get(NAME..)
        {
            let name = CStr::from_bytes_until_nul(name).ok().and_then(|name| name.to_str().ok());
            name.and_then(|name| name.parse().ok()).into_iter().for_each(&visit);
            entries = rest;
        }
    }
    // SAFETY: the descriptor is our own.
    unsafe { libc::syscall(libc::SYS_close, tasks) };
}

/// The calling thread's name, where asking for it changes nothing.
///
/// Asked about a thread that it has not started, std spends one of the host's thread ids on it, and
/// asked about one that it has forgotten, it panics. Its own threads have an alternate stack from
/// just after it knows them until their closure returns.
pub(crate) fn thread_name() -> Option<Name> {
    let stack = signal_stack::hosts();
    if stack.ss_size != 0 && stack.ss_flags == 0 {
        return std::thread::current().name().map(Name::new);
    }
    let mut buffer = [0; NAME_LEN + 1];
    let program = cpu::read_file(c"/proc/self/comm", &mut buffer).map(str::trim_end);
    kernel_name().filter(|name| Some(name.as_str()) != program)
}

/// The kernel's side of a recorded thread.
pub(crate) struct OsThread {
    /// Zero while there is no thread.
    id: AtomicI32,
    /// The thread has been sent the signal that holds it.
    is_held: AtomicBool,
    /// A thread starts with its parent's name, which is not its own.
    inherited_name: Mutex<Option<Name>>,
    last_name: Mutex<Option<Name>>,
    pub(super) timer: Timer,
    /// What the host asked `pthread_create` to run.
    #[cfg(libc_overrides)]
    pub(super) launch: Mutex<Option<(super::overrides::Launch, super::overrides::StackSize)>>,
}

impl OsThread {
    pub(crate) const fn new() -> Self {
        Self {
            id: AtomicI32::new(0),
            is_held: AtomicBool::new(false),
            inherited_name: Mutex::new(None),
            last_name: Mutex::new(None),
            timer: Timer::new(),
            #[cfg(libc_overrides)]
            launch: Mutex::new(None),
        }
    }

    /// The calling thread is this one from now on.
    pub(crate) fn attach(&self) {
        let Some(_permit) = permit() else { return };
        let id = own_id();
        // See `hold::ENDING_THREAD`.
        self.id.store(id, SeqCst);
        *self.inherited_name.lock().unwrap_or_else(PoisonError::into_inner) = kernel_name();
        if signal_stack::provide() {
            self.timer.start(id);
        }
    }

    /// The thread's id, the first time that it is asked for.
    pub(super) fn take_for_hold(&self) -> Option<i32> {
        Some(self.id.load(SeqCst)).filter(|&id| id != 0 && !self.is_held.swap(true, Relaxed))
    }

    pub(crate) fn detach(&self) {
        self.timer.stop();
        self.id.store(0, Relaxed);
    }

    /// The name that the calling thread, which is this one, had when it began to end.
    pub(crate) fn own_name(&self) -> Option<Name> {
        *self.last_name.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_last_name(&self) -> Option<()> {
        let name = self.live_id().and_then(|_| self.whole_name());
        *self.last_name.lock().unwrap_or_else(PoisonError::into_inner) = name;
        Some(())
    }

    fn whole_name(&self) -> Option<Name> {
        let name = self.unless_inherited(kernel_name()?)?;
        if name.as_str().len() < NAME_LEN - char::MAX_LEN_UTF8 {
            return Some(name);
        }
        // It may have been cut. std has the whole of it, if std gave it.
        std::thread::current().name().map(Name::new).or(Some(name))
    }

    /// The name as another thread can read it.
    pub(crate) fn name(&self) -> Option<Name> {
        let mut buffer = [0; NAME_LEN + 1];
        let name = cpu::read_file(&self.file("comm")?, &mut buffer)?;
        self.unless_inherited(Name::new(name.strip_suffix('\n').unwrap_or(name)))
    }

    fn unless_inherited(&self, name: Name) -> Option<Name> {
        let inherited = *self.inherited_name.lock().unwrap_or_else(PoisonError::into_inner);
        Some(name).filter(|&name| Some(name) != inherited)
    }

    pub(crate) fn cpu_time(&self) -> Option<Nanos> {
        // The kernel's encoding of one thread's scheduler clock. Unlike `pthread_getcpuclockid`,
        // it is safe for a thread that has just ended.
        const THREAD_SCHEDULER_CLOCK: i32 = 6;
        cpu::read_clock((!self.live_id()? << 3) | THREAD_SCHEDULER_CLOCK)
    }

    pub(crate) fn run_delay(&self) -> Option<Nanos> {
        cpu::run_delay_in(&self.file("schedstat")?)
    }

    pub(super) fn live_id(&self) -> Option<i32> {
        Some(self.id.load(Relaxed)).filter(|&id| id != 0)
    }

    fn file(&self, name: &str) -> Option<CString> {
        CString::new(format!("/proc/self/task/{}/{name}", self.live_id()?)).ok()
    }
}

pub(super) fn own_id() -> i32 {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Whether the caller is the thread that the process began with.
pub(super) fn is_main() -> bool {
    own_id() as u32 == std::process::id()
}

/// Whether the caller has the name of a collector's thread.
pub(super) fn is_a_collector() -> bool {
    kernel_name().is_some_and(|name| name.as_str().as_bytes() == own_thread::NAME.to_bytes())
}

fn kernel_name() -> Option<Name> {
    let (_permit, mut buffer) = (permit()?, [0_u8; NAME_LEN + 1]);
    // SAFETY: the buffer has the 16 bytes that the call writes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes();
    Some(Name::new(name.utf8_chunks().next()?.valid()))
}
