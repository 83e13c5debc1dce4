//! A facade that is always on and logs what its probes are told, for `#[probe(crate = ...)]`.

use std::future::{Future, poll_fn};
use std::pin::Pin;

use crate::harness::log;

pub use pdbg::{__pdbg_use_import, probe};

macro_rules! select {
    ({ $($on:tt)* } $off:tt) => { $($on)* };
}

/// A function is logged by its label or as `fn`. The label `line` stands for the probe's line.
macro_rules! name {
    ($kind:ident $declared:ident) => { $declared() };
    ($kind:ident $function:tt ["line"] $manner:tt) => { line!().to_string() };
    (Function ["line"] [] $manner:tt) => { line!().to_string() };
    (Function [] [] $manner:tt) => { "fn".to_owned() };
    (Function [$function:literal] [] $manner:tt) => { $function.to_owned() };
    ($kind:ident [$($function:literal)?] [$label:literal] $manner:tt) => {
        concat!($($function, "/",)? $label).to_owned()
    };
}

macro_rules! declare {
    ($name:ident $($site:tt)*) => {
        static $name: fn() -> String = || crate::spy::name!($($site)*);
    };
}

macro_rules! enter {
    (Whole $($site:tt)*) => { crate::spy::Guard::enter(crate::spy::name!($($site)*)) };
    ($($site:tt)*) => { crate::spy::Guard::enter(crate::spy::name!($($site)*)) };
}

/// A closure is logged as `name:Kind`.
macro_rules! closure {
    ($site:ident $kind:ident) => {
        crate::spy::Guard::enter($site() + ":" + stringify!($kind))
    };
}

macro_rules! polled {
    ($future:ident) => { crate::spy::each_poll("unprobed".to_owned(), $future) };
    ($future:ident $($site:tt)*) => { crate::spy::each_poll(crate::spy::name!($($site)*), $future) };
}

macro_rules! return_type {
    () => {
        crate::spy::ReturnType(std::marker::PhantomData)
    };
}

pub(crate) use {
    closure as __pdbg_closure, declare as __pdbg_declare, enter as __pdbg_enter, name,
    polled as __pdbg_polled, return_type as __pdbg_return_type, select as __pdbg_select,
};

/// Logs `name(`, then `*` for each iteration, then `)`.
pub struct Guard;

impl Guard {
    pub fn enter(name: String) -> Self {
        log(&(name + "("));
        Self
    }

    #[allow(clippy::unused_self, clippy::needless_pass_by_ref_mut)]
    pub fn iterate(&mut self) {
        log("*");
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        log(")");
    }
}

/// Logs `name[` and `]` around each poll.
pub fn each_poll<F: Future>(
    name: String,
    mut future: Pin<&mut F>,
) -> impl Future<Output = F::Output> + use<'_, F> {
    poll_fn(move |context| {
        log(&format!("{name}["));
        let poll = future.as_mut().poll(context);
        log("]");
        poll
    })
}

pub struct ReturnType<T>(pub std::marker::PhantomData<fn(T) -> T>);

impl<T> ReturnType<T> {
    #[allow(clippy::unused_self)]
    pub const fn none(&self) -> Option<T> {
        None
    }
}
