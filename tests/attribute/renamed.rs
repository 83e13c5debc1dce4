//! A crate of its own, built by `attribute_editions.rs`, in which pdbg is known only as `perf`.

#![deny(warnings)]

#[perf::probe(crate = perf)]
mod work {
    #[perf::probe("total")]
    pub fn sum(limit: u8) -> u8 {
        let mut sum = 0;
        #[probe]
        for step in 0..limit {
            sum += perf::scope!("step", step);
        }
        sum
    }

    #[cfg_attr(true, probe("later"))]
    pub async fn ready() -> u8 {
        std::future::ready(sum(3)).await
    }
}

#[test]
fn nothing_in_the_expansion_names_pdbg() {
    use std::task::{Context, Poll, Waker};

    assert_eq!(work::sum(4), 6);
    let future = std::pin::pin!(work::ready());
    assert_eq!(
        future.poll(&mut Context::from_waker(Waker::noop())),
        Poll::Ready(3)
    );
}
