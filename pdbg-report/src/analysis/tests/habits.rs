//! Adds to a trace what the wrappers note of how objects are used, and what the sampler sees.

use pdbg_core::Nanos;
use pdbg_core::record::{Fact, Guarded, Habits, Layout, ObjectKind, Spent, Subject, Times};

use super::trace::{Actor, MS, Object, Trace};

impl Trace {
    /// The line that every habit is noted at.
    pub(crate) const LINE_OF_USE: u32 = 99;

    /// A mutex around a `T`.
    pub(crate) fn mutex<T>(&mut self, label: &str) -> Object {
        let guarded =
            Guarded { name: std::any::type_name::<T>().to_owned(), layout: Layout::of::<T>() };
        self.object_of(
            label,
            Subject::Object { kind: ObjectKind::Mutex, content: None, guards: Some(guarded) },
        )
    }
}

impl Actor<'_> {
    /// So many `operations` on `object`, with these habits, which take no time of their own.
    pub(crate) fn uses(
        &mut self,
        object: Object,
        operations: u64,
        times: &[(Times, u64)],
        spent: &[(Spent, u64)],
    ) -> &mut Self {
        let mut habits = Habits::default();
        habits.line = Some(("src/t.rs", Trace::LINE_OF_USE));
        times.iter().for_each(|&(what, count)| habits[what] = count);
        spent.iter().for_each(|&(what, time)| habits[what] = Nanos(time));
        let node = self.use_of(object);
        self.count(node, operations, 0).fact(Fact::Habits(node, Box::new(habits)))
    }

    /// A call in which every tick finds the thread at `address`.
    pub(crate) fn runs_sampled(&mut self, name: &str, address: u64, time: u64) -> &mut Self {
        let node = self.node(name);
        let tick =
            |call: &mut Self| _ = call.pass(4 * MS, 0, 0).sampled(node, address, [0; 16], false);
        self.within(name, |call| (0..time / (4 * MS)).for_each(|_| tick(call))).read(false, false)
    }
}
