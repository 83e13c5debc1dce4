//! Has a simulated thread spend its time in a stack, on the CPU or off it, as samples would find it.

use pdbg_core::record::{FileKind, KernelWork, OpenFile};

use super::recorder::Whereabouts;
use super::thread::{Thread, WORK_JITTER};

impl Thread<'_> {
    /// Computes in a stack, which is written as [`InventedStacks`](crate::stacks::InventedStacks) reads it.
    pub async fn work_in(self, stack: &str, time: u64) {
        self.stay(self.whereabouts(stack), self.work(time)).await;
    }

    /// Runs in the kernel, for a `call` that moves so many `bytes`.
    pub async fn system_call(self, stack: &str, call: &'static str, bytes: u64, time: u64) {
        self.run_in_kernel(stack, call, bytes, self.around(time, WORK_JITTER)).await;
    }

    pub(super) async fn run_in_kernel(
        self,
        stack: &str,
        call: &'static str,
        bytes: u64,
        time: u64,
    ) {
        let kernel = Some(KernelWork::SystemCall(Some(call)));
        self.stay(Whereabouts { kernel, bytes, ..self.whereabouts(stack) }, self.run(time)).await;
    }

    /// Sleeps in a `call`, on this kind of `file` as standard output if there is one.
    pub async fn sleep_in(
        self,
        stack: &str,
        call: &'static str,
        file: Option<FileKind>,
        time: u64,
    ) {
        let (kernel, file) = (
            Some(KernelWork::SystemCall(Some(call))),
            file.map(|kind| OpenFile { descriptor: 1, kind }),
        );
        self.stay(
            Whereabouts { kernel, file, is_asleep: true, ..self.whereabouts(stack) },
            self.sleep(time),
        )
        .await;
    }

    /// Does `body`, which waits for other threads, in a stack.
    pub async fn wait_in(self, stack: &str, body: impl Future<Output = ()>) {
        let kernel = Some(KernelWork::SystemCall(Some("futex")));
        self.stay(Whereabouts { kernel, is_asleep: true, ..self.whereabouts(stack) }, body).await;
    }

    fn whereabouts(self, stack: &str) -> Whereabouts {
        let stack = self.define(|log| log.stacks.id(stack));
        Whereabouts { stack, kernel: None, file: None, bytes: 0, is_asleep: false }
    }

    async fn stay(self, whereabouts: Whereabouts, body: impl Future<Output = ()>) {
        let outer = self.record(|recorder| recorder.state.whereabouts.replace(whereabouts));
        body.await;
        self.record(|recorder| recorder.state.whereabouts = outer);
    }
}
