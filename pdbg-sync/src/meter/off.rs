//! The meters of a disabled build, which have no size and do nothing.

use std::marker::PhantomData;

pub(crate) enum ObjectKind {
    Mutex,
    RwLock,
    Condvar,
    Barrier,
}

#[derive(Clone, Copy)]
pub(crate) struct Use;

impl Use {
    #[inline(always)]
    #[expect(clippy::extra_unused_type_parameters, reason = "the enabled one names the type")]
    pub(crate) fn here<T: ?Sized>(_: ObjectKind) -> Self {
        Self
    }
}

pub(crate) struct LockMeter;

pub(crate) struct Hold<'a>(PhantomData<&'a LockMeter>);

impl LockMeter {
    #[inline(always)]
    pub(crate) const fn new(_: Option<&'static str>) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn acquired(&self, _: Use) -> Hold<'_> {
        Hold(PhantomData)
    }

    #[inline(always)]
    pub(crate) fn wait<R>(&self, _: Use, block: impl FnOnce() -> R) -> R {
        block()
    }
}

impl Hold<'_> {
    #[inline(always)]
    pub(crate) fn downgrade(self) -> Self {
        self
    }
}

pub(crate) struct SignalMeter;

impl SignalMeter {
    #[inline(always)]
    pub(crate) const fn new(_: Option<&'static str>) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn count(&self, _: Use) {}

    #[inline(always)]
    pub(crate) fn signal(&self, _all: bool) {}

    #[inline(always)]
    pub(crate) fn wait_unlocked<'a, R>(
        &self,
        _: Use,
        hold: Hold<'a>,
        block: impl FnOnce() -> (R, bool),
    ) -> (Hold<'a>, R) {
        (hold, block().0)
    }
}

pub(crate) struct BarrierMeter;

impl BarrierMeter {
    #[inline(always)]
    pub(crate) const fn new(_: Option<&'static str>, _threads: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn wait<R>(&self, _: Use, block: impl FnOnce() -> R) -> R {
        block()
    }
}
