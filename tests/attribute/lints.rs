//! A probe raises no new warning and hides none. Clippy's part is checked when clippy runs.

#![forbid(unsafe_code, unreachable_code, unused_imports, unused_braces, unused_parens)]

use crate::harness::{block_on, events};

#[pdbg::probe]
mod quiet {
    use std::cmp::Ordering;
    use std::future::{Future, ready};
    use std::marker::PhantomData;

    use crate::harness::{log, pause};

    #[derive(PartialEq, Eq)]
    pub struct Rank<T>(pub u8, pub PhantomData<T>);

    impl<T> Copy for Rank<T> {}

    impl<T> Clone for Rank<T> {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl<T: Eq> Ord for Rank<T> {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }

    impl<T: Eq> PartialOrd for Rank<T> {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    #[allow(clippy::missing_const_for_fn)]
    pub fn assert_send<T: Send>() {}

    #[rustfmt::skip]
    pub fn items_first(limit: u8) -> u8 {
        #[cfg(false)]
        log("absent");
        const STEP: u8 = 2;
        let mut sum = #[probe] { STEP + 1 };
        #[probe]
        for index in 0..limit {
            use std::convert::identity;
            sum += identity(index);
            if sum > 5 {
                #[probe]
                return sum;
            }
        }
        #[probe]
        (sum + 1)
    }

    pub async fn diverges(_unused: u8, list: &mut Vec<u8>) -> usize {
        loop {
            pause().await;
            list.push(1);
            if list.len() > 1 {
                return list.len();
            }
        }
    }

    pub async fn yields_a_future() -> impl Future<Output = u8> {
        pause().await;
        log("made");
        ready(4)
    }
}

#[test]
fn clean_code_stays_clean() {
    let rank = |value| quiet::Rank::<()>(value, std::marker::PhantomData);
    quiet::assert_send::<u8>();
    assert!(Clone::clone(&rank(1)) > rank(2));
    assert_eq!((quiet::items_first(1), quiet::items_first(9)), (4, 6));
    assert_eq!(block_on(quiet::diverges(0, &mut Vec::new())), 2);
    assert_eq!(events(|| block_on(quiet::yields_a_future())), "made");
}

/// An `expect` that is not met is itself a warning.
#[pdbg::probe]
mod warned {
    use crate::harness::{log, pause};

    #[expect(dead_code)]
    fn never_called() {
        log("never");
    }

    #[expect(unused_variables)]
    pub async fn unused_parameter(unused: u8) {
        pause().await;
    }

    #[expect(unused_mut)]
    pub async fn unused_mut(mut value: u8, #[expect(unused_variables)] unused: u8) -> u8 {
        pause().await;
        value
    }

    #[expect(clippy::unused_async)]
    pub async fn never_awaits() {
        log("ran");
    }

    #[expect(unused_must_use)]
    pub fn unused_result() {
        #[probe]
        "1".parse::<u8>();
        log("parsed");
    }

    #[expect(clippy::items_after_statements)]
    pub fn late_item() -> u8 {
        log("first");
        const LATE: u8 = 1;
        LATE
    }

    pub fn unused_in_a_loop() {
        #[expect(unused_variables)]
        #[probe]
        for index in 0..2 {
            log("turn");
        }
    }
}

#[test]
fn the_users_own_warnings_remain() {
    block_on(warned::unused_parameter(1));
    assert_eq!(block_on(warned::unused_mut(1, 2)), warned::late_item());
    assert_eq!(events(|| block_on(warned::never_awaits())), "ran");
    assert_eq!(events(warned::unused_result), "parsed");
    assert_eq!(events(warned::unused_in_a_loop), "turn turn");
}
