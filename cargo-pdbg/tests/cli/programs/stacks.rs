//! A program that knows nothing of pdbg. Its argument chooses what it does. A test finds a line by
//! the comment at its end.

use std::ffi::{CString, c_char, c_int, c_void};
use std::hint::black_box;
use std::io::{Read, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn(extern "C" fn())>;
    fn dlclose(library: *mut c_void) -> c_int;
    fn qsort(items: *mut u8, len: usize, size: usize, compare: extern "C" fn(usize, usize) -> c_int);
    fn signal(signal: c_int, handler: extern "C" fn()) -> usize;
    fn raise(signal: c_int) -> c_int;
    fn pthread_mutex_lock(mutex: usize) -> c_int;
    fn pthread_mutex_unlock(mutex: usize) -> c_int;
    fn pthread_rwlock_wrlock(rwlock: usize) -> c_int;
    fn pthread_rwlock_unlock(rwlock: usize) -> c_int;
    fn pthread_cond_wait(condvar: usize, mutex: usize) -> c_int;
    fn pthread_cond_signal(condvar: usize) -> c_int;
}

#[inline(never)]
fn steps(count: u64) {
    let mut state = black_box(count);
    for step in 0..count {
        state = (state ^ step).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(5);
    }
    black_box(state);
}

#[inline(always)]
fn burn(millis: u64) {
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(millis) {
        steps(20_000);
    }
}

#[inline(never)]
fn heavy() {
    burn(600);
}

#[inline(always)]
fn light() {
    burn(200);
}

fn on_two_threads(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        scope.spawn(&work);
        scope.spawn(&work);
    });
}

#[inline(never)]
fn encode() {
    burn(20); // under the lock
}

#[inline(never)]
fn flush() {
    thread::sleep(Duration::from_millis(20)); // asleep under the lock
    // A tail call would leave no frame.
    black_box(());
}

fn prepare() {
    burn(7);
}

fn contend(lock: impl Fn(&dyn Fn()) + Sync, under: fn()) {
    on_two_threads(|| {
        for _ in 0..15 {
            prepare();
            lock(&under);
        }
    });
}

/// All zeroes are a new mutex, rwlock or condvar of glibc's.
fn pthread_object() -> usize {
    Box::into_raw(Box::new([0_u64; 8])) as usize
}

fn pthread_condvar() {
    let (mutex, condvar) = (pthread_object(), pthread_object());
    thread::spawn(move || loop {
        encode();
        unsafe { pthread_cond_signal(condvar) };
    });
    unsafe { pthread_mutex_lock(mutex) };
    (0..20).for_each(|_| assert_eq!(unsafe { pthread_cond_wait(condvar, mutex) }, 0));
}

#[inline(never)]
fn await_reply() {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(400));
        writer.write_all(b"!")
    });
    reader.read_exact(&mut [0]).unwrap();
}

#[inline(never)]
fn read_zeroes() {
    let (mut zeroes, mut buffer) = (fs::File::open("/dev/zero").unwrap(), vec![0; 1 << 18]);
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(300) {
        zeroes.read_exact(&mut buffer).unwrap();
    }
}

#[inline(never)]
fn descend(depth: u32) {
    let mut frame = [0_u8; 1_024];
    if depth == 0 { burn(200) } else { descend(depth - 1) }
    black_box(&mut frame);
}

extern "C" fn called_back() {
    burn(200);
}

extern "C" fn compare(_: usize, _: usize) -> c_int {
    called_back();
    0
}

/// Each library is unloaded before the next, which the loader then puts in its place.
#[inline(never)]
fn through_libraries() {
    for name in ["first", "second"] {
        let (path, name) = (CString::new(format!("./lib{name}.so")).unwrap(), CString::new(name).unwrap());
        unsafe {
            let library = dlopen(path.as_ptr(), 2);
            dlsym(library, name.as_ptr()).unwrap()(called_back);
            thread::sleep(Duration::from_millis(100));
            dlclose(library);
        }
    }
}

/// Its descriptors get the same number, though it is looked at whenever it sleeps, and pdbg reads its
/// own run delay twice a second.
fn reopen() {
    use std::os::fd::AsRawFd;
    let number = || fs::File::open("/dev/null").unwrap().as_raw_fd();
    let first = number();
    for _ in 0..5_000 {
        thread::sleep(Duration::from_micros(100));
        assert_eq!(number(), first);
    }
    let began = std::time::Instant::now();
    while began.elapsed() < Duration::from_millis(1_200) {
        assert_eq!(number(), first);
    }
}

fn main() {
    let (lock, object) = (Mutex::new(()), pthread_object());
    let std_lock = |under: &dyn Fn()| {
        let _guard = lock.lock().unwrap();
        under();
    };
    let c_lock = |lock: unsafe extern "C" fn(usize) -> c_int, unlock: unsafe extern "C" fn(usize) -> c_int| {
        move |under: &dyn Fn()| unsafe {
            assert_eq!(lock(object), 0);
            under();
            assert_eq!(unlock(object), 0);
        }
    };
    match env::args().nth(1).unwrap().as_str() {
        "split" => {
            heavy();
            light();
        }
        "runs" => contend(std_lock, encode),
        "sleeps" => contend(std_lock, flush),
        "pthread-mutex" => contend(c_lock(pthread_mutex_lock, pthread_mutex_unlock), flush),
        "pthread-rwlock" => contend(c_lock(pthread_rwlock_wrlock, pthread_rwlock_unlock), flush),
        "pthread-condvar" => pthread_condvar(),
        "kernel" => {
            await_reply();
            read_zeroes();
        }
        "odd-stacks" => unsafe {
            descend(2_000);
            qsort([0_u8; 2].as_mut_ptr(), 2, 1, compare);
            signal(10, called_back);
            raise(10);
            through_libraries();
        },
        "reopen" => reopen(),
        other => panic!("no scenario {other}"),
    }
}
