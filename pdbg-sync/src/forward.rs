//! What all locks, and all guards, have in common.

/// Gives a guard with the fields `hold` and `inner` the traits of the guard inside it.
macro_rules! forward_guard {
    ($guard:ident) => {
        impl<T: ?Sized> std::ops::Deref for $guard<'_, T> {
            type Target = T;

            #[inline(always)]
            fn deref(&self) -> &T {
                &self.inner
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $guard<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }

        impl<T: ?Sized + std::fmt::Display> std::fmt::Display for $guard<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    };
    (mut $guard:ident) => {
        forward_guard!($guard);

        impl<T: ?Sized> std::ops::DerefMut for $guard<'_, T> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut T {
                &mut self.inner
            }
        }
    };
}

/// Gives a lock with the fields `meter` and `inner` its constructors and the traits that go with
/// them. Each constructor tracks its caller, whose line names the lock in the report.
macro_rules! construct_lock {
    ($lock:ident, $real:ty) => {
        impl<T> $lock<T> {
            /// Creates an unlocked lock, which the report knows by the line of this call.
            #[cfg_attr(feature = "enabled", track_caller)]
            #[inline]
            pub const fn new(value: T) -> Self {
                Self { meter: crate::meter::LockMeter::new(None), inner: <$real>::new(value) }
            }

            /// Creates an unlocked lock, which the report knows by `label`.
            #[cfg_attr(feature = "enabled", track_caller)]
            #[inline]
            pub const fn named(label: &'static str, value: T) -> Self {
                Self {
                    meter: crate::meter::LockMeter::new(Some(label)),
                    inner: <$real>::new(value),
                }
            }
        }

        impl<T: Default> Default for $lock<T> {
            #[cfg_attr(feature = "enabled", track_caller)]
            #[inline]
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            #[cfg_attr(feature = "enabled", track_caller)]
            #[inline]
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    };
}

pub(crate) use {construct_lock, forward_guard};
