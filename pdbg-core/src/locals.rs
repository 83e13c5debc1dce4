//! Thread-locals that leave the thread's last error alone.
//!
//! With the GNU toolchain for Windows, std finds one by a system call that clears that error. So there
//! this macro takes the place of std's, throughout the crate.

use std::cell::Cell;
use std::thread::{AccessError, LocalKey};

use crate::errno::keep_errno;

macro_rules! thread_local {
    ($($(#[$meta:meta])* static $name:ident: $type:ty = const $value:block);+ $(;)?) => {$(
        $(#[$meta])*
        static $name: $crate::locals::Local<$type> = {
            std::thread_local!(static KEY: $type = const $value);
            $crate::locals::Local(&KEY)
        };
    )+};
}

pub(crate) struct Local<T: 'static>(pub(crate) &'static LocalKey<T>);

impl<T> Local<T> {
    #[inline]
    pub(crate) fn try_with<R>(&self, work: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        let _errno = keep_errno();
        self.0.try_with(work)
    }

    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        let _errno = keep_errno();
        self.0.with(work)
    }
}

impl<T: Copy> Local<Cell<T>> {
    #[inline]
    pub(crate) fn get(&self) -> T {
        self.with(Cell::get)
    }

    #[inline]
    pub(crate) fn set(&self, value: T) {
        self.with(|cell| cell.set(value));
    }

    #[inline]
    pub(crate) fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}
