//! Threads as the kernel knows them: their ends, names and clocks, and the start of our own.

use std::ffi::{CStr, CString, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::sampler::Timer;
use super::{cpu, signals};
use crate::Nanos;
use crate::thread::{self, Name};

/// The kernel keeps this many bytes of a name.
const NAME_LEN: usize = 15;
const OWN_STACK: usize = 2 << 20;

static END_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(super) fn prepare() {
    extern "C" fn ended(_: *mut c_void) {
        thread::end();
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
    if let Some(&key) = END_KEY.get() {
        // SAFETY: the key exists, and the value is never dereferenced.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// Starts a thread that std does not know of, so that the host's thread ids stay as they were.
/// It has every signal blocked, or it could take one that the host is waiting for.
pub(crate) fn spawn_own_thread(work: fn()) -> bool {
    static WORK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn run(_: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a short C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"pdbg".as_ptr()) };
        WORK.wait()();
        std::ptr::null_mut()
    }
    WORK.get_or_init(|| work);
    // SAFETY: the attributes are initialised before use and destroyed after it.
    signals::with_all_blocked(|| unsafe {
        let (mut thread, mut attributes) = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_setstacksize(&raw mut attributes, OWN_STACK);
        libc::pthread_attr_setdetachstate(&raw mut attributes, libc::PTHREAD_CREATE_DETACHED);
        let status = libc::pthread_create(&raw mut thread, &raw const attributes, run, std::ptr::null_mut());
        libc::pthread_attr_destroy(&raw mut attributes);
        status == 0
    })
}

/// The kernel's side of a recorded thread.
pub(crate) struct OsThread {
    /// Zero while there is no thread.
    id: AtomicI32,
    /// A thread starts with its parent's name, which is not its own.
    inherited_name: Mutex<Option<Name>>,
    pub(super) timer: Timer,
    /// What the host asked `pthread_create` to run.
    #[cfg(libc_overrides)]
    pub(super) launch: Mutex<Option<super::overrides::Launch>>,
}

impl OsThread {
    pub(crate) const fn new() -> Self {
        Self {
            id: AtomicI32::new(0),
            inherited_name: Mutex::new(None),
            timer: Timer::new(),
            #[cfg(libc_overrides)]
            launch: Mutex::new(None),
        }
    }

    /// The calling thread is this one from now on.
    pub(crate) fn attach(&self) {
        // SAFETY: `gettid` has no preconditions.
        let id = unsafe { libc::syscall(libc::SYS_gettid) } as i32;
        self.id.store(id, Relaxed);
        *self.inherited_name.lock().unwrap_or_else(PoisonError::into_inner) = kernel_name();
        #[cfg(wait_hooks)]
        if super::why_no_thread_starts().is_none() {
 super::stacks::note_bounds();
}
        self.timer.start(id);
    }

    pub(crate) fn detach(&self) {
        self.timer.stop();
        self.id.store(0, Relaxed);
    }

    /// The name of the calling thread, which is this one.
    pub(crate) fn own_name(&self) -> Option<Name> {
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

    fn live_id(&self) -> Option<i32> {
        Some(self.id.load(Relaxed)).filter(|&id| id != 0)
    }

    fn file(&self, name: &str) -> Option<CString> {
        CString::new(format!("/proc/self/task/{}/{name}", self.live_id()?)).ok()
    }
}

fn kernel_name() -> Option<Name> {
    let mut buffer = [0_u8; NAME_LEN + 1];
    // SAFETY: the buffer has the 16 bytes that the call writes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes();
    Some(Name::new(name.utf8_chunks().next()?.valid()))
}
