//! The macros that `#[probe]` expands to, and `scope!`.
//!
//! The attribute cannot tell whether this crate is enabled, so it writes its item both ways and
//! `__pdbg_select!` keeps one. Every generated name starts with `__pdbg` or `__PDBG`: hygiene does
//! not cover items, and the report drops such segments from a probe's name.

/// Probes one expression, where an attribute is not allowed, and gives its value.
///
/// The probe is named `<enclosing function>/<label>`, and the function need not be probed itself.
/// The label is a constant `&str` that is not empty. `?`, `return` and `break` pass through, and
/// temporaries live as long as they would without the macro. Closures that are written in the
/// expression enter the probe on whichever thread runs them.
///
/// ```
/// let words = ["stall", "wait", "wake"];
/// let letters: usize = pdbg::scope!("count", words.iter().map(|word| word.len()).sum());
/// assert_eq!(letters, 13);
/// ```
///
/// An expression that awaits is timed reliably only inside a probed `async fn` or block. Elsewhere
/// its calls are still counted. Without the feature `enabled`, only the expression remains.
#[macro_export]
macro_rules! scope {
    ($label:expr, $value:expr $(,)?) => {
        $crate::__private::transparent_block! {
            // Checked here, so that a bad label fails both builds.
            const __PDBG_LABEL: &::core::primitive::str = $label;
            const _: () = ::core::assert!(
                !__PDBG_LABEL.trim_ascii().is_empty(),
                "the label of `scope!` cannot be empty: write a name"
            );
            $crate::__pdbg_scoped!($value)
        }
    };
    ($($other:tt)*) => {
        ::core::compile_error!("write `pdbg::scope!(\"label\", expression)`")
    };
}

/// Marks the module's import of `probe` as used, after the attributes that named it were taken out.
///
/// The glob finds that import if there is one. If not, the name falls to the outer block's.
#[doc(hidden)]
#[macro_export]
macro_rules! __pdbg_use_import {
    () => {
        const _: () = {
            use $crate::probe;
            {
                use self::*;
                #[probe(skip, crate = $crate)]
                fn __pdbg_unused() {}
            }
        };
    };
}

#[cfg(not(feature = "enabled"))]
pub mod build {
    //! A disabled build: the plain code.

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_select {
        ($on:tt { $($off:tt)* }) => { $($off)* };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_scoped {
        ($value:expr) => {
            $crate::__private::transparent_block! {
                $crate::__private::enter();
                $value
            }
        };
    }

    /// Not `const`, so that `scope!` in a const context fails as it does in an enabled build.
    #[inline(always)]
    pub fn enter() {}
}

#[cfg(feature = "enabled")]
pub mod build {
    //! An enabled build: calls into the recorder.

    use std::marker::PhantomData;
    pub use std::thread_local;

    pub use pdbg_core::record::{ClosureKind, ExecutionMode, Parallelism};
    pub use pdbg_core::{
        ClosureRate, Polled, ProbeKind, ProbePlace, Site, WholeCall, enter, enter_closure,
        enter_item, enter_loop,
    };

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_select {
        ({ $($on:tt)* } $off:tt) => { $($on)* };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_enter {
        (Whole Loop $($labels:tt)*) => {
            $crate::__private::WholeCall::enter($crate::__pdbg_site!(Loop $($labels)*), $crate::__private::enter_loop)
        };
        (Whole $($site:tt)*) => {
            $crate::__private::WholeCall::enter($crate::__pdbg_site!($($site)*), $crate::__private::enter)
        };
        (Loop $($labels:tt)*) => {
            $crate::__private::enter_loop($crate::__pdbg_site!(Loop $($labels)*))
        };
        ($($site:tt)*) => {
            $crate::__private::enter($crate::__pdbg_site!($($site)*))
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_closure {
        ($site:ident Item) => {
            $crate::__pdbg_closure!($site each Job)
        };
        ($site:ident Callback) => {
            $crate::__pdbg_closure!($site each Callback)
        };
        ($site:ident each $kind:ident) => {{
            $crate::__private::thread_local! {
                static __PDBG_RATE: $crate::__private::ClosureRate =
                    const { $crate::__private::ClosureRate::new() };
            }
            $crate::__private::enter_item(&__PDBG_RATE, &$site, $crate::__private::ClosureKind::$kind)
        }};
        ($site:ident $kind:ident) => {
            $crate::__private::enter_closure(&$site, $crate::__private::ClosureKind::$kind)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_scoped {
        ($value:expr) => {
            $crate::__private::scoped!($crate; $value)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_polled {
        ($future:ident) => {
            $crate::__private::Polled::unprobed($future)
        };
        ($future:ident $($site:tt)+) => {
            $crate::__private::Polled::new($crate::__pdbg_site!($($site)+), $future)
        };
    }

    /// A `static` is shared by all instances of a generic function, and so is its row.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_declare {
        ($name:ident $kind:ident $function_label:tt $label:tt [$is_async:tt $is_request:tt $parallelism:ident]) => {
            static $name: $crate::__private::Site = {
                fn __pdbg_marker() -> &'static ::core::primitive::str {
                    ::core::any::type_name_of_val(&__pdbg_marker)
                }
                $crate::__private::Site::probe($crate::__private::ProbePlace {
                    kind: $crate::__private::ProbeKind::$kind,
                    execution: $crate::__private::ExecutionMode {
                        is_async: $is_async,
                        is_request: $is_request,
                        parallelism: $crate::__private::Parallelism::$parallelism,
                    },
                    module: ::core::module_path!(),
                    marker: __pdbg_marker,
                    function_label: $crate::__pdbg_site!($function_label),
                    label: $crate::__pdbg_site!($label),
                    file: ::core::file!(),
                    line: ::core::line!(),
                })
            };
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_site {
        ($kind:ident $declared:ident) => {
            &$declared
        };
        ($kind:ident $($description:tt)*) => {{
            $crate::__pdbg_declare!(__PDBG_SITE $kind $($description)*);
            &__PDBG_SITE
        }};
        ([]) => {
            ::core::option::Option::None
        };
        ([$label:expr]) => {
            ::core::option::Option::Some($label)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __pdbg_return_type {
        () => {
            $crate::__private::ReturnType::INFERRED
        };
    }

    /// Carries an `async fn`'s return type into its inner future. It has no size, and is `Send` and
    /// `Sync` whatever `T` is.
    pub struct ReturnType<T>(PhantomData<fn(T) -> T>);

    impl<T> ReturnType<T> {
        /// The only value.
        pub const INFERRED: Self = Self(PhantomData);

        /// Something of type `T` to return, in a branch that is never taken.
        #[inline(always)]
        pub fn none(&self) -> Option<T> {
            None
        }
    }
}
