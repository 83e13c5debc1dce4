//! The user's names and imports neither break the expansion nor become unused through it.

use crate::harness::block_on;

#[allow(dead_code, non_upper_case_globals, non_camel_case_types, unused_macros)]
mod shadowing {
    mod core {}
    mod std {}
    mod pdbg {}
    pub mod globbed {
        pub struct str;
        pub struct Some;
        pub struct None;
        pub struct Option;
        pub const guard: u8 = 1;
        pub const _guard: u8 = 1;
        pub const future: u8 = 1;
        pub const SITE: u8 = 1;
        pub const fn drop() {}
    }
    use self::globbed::{_guard, None, Option, SITE, Some, drop, future, guard, str};
    macro_rules! line {
        () => {};
    }

    #[::pdbg::probe]
    pub async fn sum() -> u8 {
        let _ = (str, Some, None, Option, drop);
        #[probe]
        let mut sum = guard + _guard;
        #[probe]
        for _ in 0..2 {
            crate::harness::pause().await;
            sum += ::pdbg::scope!("add", future + SITE);
        }
        sum
    }
}

#[test]
fn local_names_do_not_reach_the_expansion() {
    assert_eq!(block_on(shadowing::sum()), 6);
}

#[no_implicit_prelude]
mod bare {
    #[::pdbg::probe]
    pub async fn three() -> u8 {
        #[::pdbg::probe]
        let value = ::pdbg::scope!("one", 1);
        #[::pdbg::probe]
        loop {
            crate::harness::pause().await;
            if value > 0 {
                break value + 2;
            }
        }
    }
}

#[test]
fn no_prelude_is_needed() {
    assert_eq!(block_on(bare::three()), 3);
}

#[pdbg::probe]
mod imported_for_a_member {
    use pdbg::probe;

    #[probe("label")]
    pub fn one() -> u8 {
        u8::from(true)
    }

    pub mod not_imported {
        #[probe(skip)]
        pub fn one() -> u8 {
            super::one()
        }
    }
}

mod imported_for_a_statement {
    use pdbg::probe;

    #[pdbg::probe]
    pub fn one() -> u8 {
        #[probe]
        super::imported_for_a_member::not_imported::one()
    }
}

#[allow(clippy::wildcard_imports)]
mod imported_by_a_glob {
    use pdbg::*;

    pub struct Unit;

    #[pdbg::probe]
    impl Unit {
        #[probe(skip)]
        pub fn one() -> u8 {
            super::imported_for_a_statement::one()
        }
    }
}

#[test]
fn inner_attributes_use_an_import_but_need_none() {
    assert_eq!(imported_by_a_glob::Unit::one(), 1);
}

#[test]
fn a_macro_may_pass_on_its_own_path_to_the_crate() {
    macro_rules! function {
        () => {
            #[pdbg::probe(crate = $crate::names::renamed)]
            fn two() -> u8 {
                #[probe]
                let one = 1;
                one + one
            }
        };
    }
    function!();
    assert_eq!(two(), 2);
}

use pdbg as renamed;
