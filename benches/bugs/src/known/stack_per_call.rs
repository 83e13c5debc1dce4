//! Tasks map a guarded stack for each call into a guest, and unmap it afterwards. The fix keeps the
//! stack for the next call.

use std::{ptr, slice};

use crate::support::{digest, scramble, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "stack_per_call",
    source: Some("wasmtime#4637"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["map", "drop", "serve_calls"],
    advice: &["reuse", "re-use", "pool", "keep", "again"],
    run,
};

const CALLS: u64 = 28_000;
const STACK_BYTES: usize = 1 << 20;
const GUARD_BYTES: usize = 64 << 10;
const FRAME_BYTES: usize = 6000;

struct FiberStack(*mut u8);

// SAFETY: it owns its mapping, which is tied to no thread.
unsafe impl Send for FiberStack {}

impl FiberStack {
    fn map() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let length = GUARD_BYTES + STACK_BYTES;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let base = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        assert_ne!(base, libc::MAP_FAILED);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range is the new mapping, less its guard.
        assert_eq!(unsafe { libc::mprotect(base.byte_add(GUARD_BYTES), STACK_BYTES, access) }, 0);
        Self(base.cast())
    }

    fn memory(&mut self) -> &mut [u8] {
        // SAFETY: `map` made this range writable, and `self` is borrowed for as long as the slice.
        unsafe { slice::from_raw_parts_mut(self.0.add(GUARD_BYTES), STACK_BYTES) }
    }
}

impl Drop for FiberStack {
    fn drop(&mut self) {
        // SAFETY: the mapping is this stack's, and no borrow of it is left.
        unsafe { libc::munmap(self.0.cast(), GUARD_BYTES + STACK_BYTES) };
    }
}

fn call_guest(stack: &mut FiberStack, argument: u64) -> u64 {
    let frame = &mut stack.memory()[STACK_BYTES - FRAME_BYTES..];
    frame.fill(scramble(argument) as u8);
    digest(frame)
}

async fn serve_calls(variant: Variant) -> u64 {
    let (mut total, mut spare) = (0, None);
    for call in 0..CALLS {
        let mut stack = spare.take().unwrap_or_else(FiberStack::map);
        total += call_guest(&mut stack, call);
        if variant == Variant::Fixed {
            spare = Some(stack);
        }
        if call % 64 == 0 {
            tokio::task::yield_now().await;
        }
    }
    total
}

fn run(variant: Variant) -> u64 {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let tasks: Vec<_> = (0..threads()).map(|_| runtime.spawn(serve_calls(variant))).collect();
    tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).sum()
}
