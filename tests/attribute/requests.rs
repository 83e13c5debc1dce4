//! `request` goes wherever a probe has calls of its own, and changes no more than a probe does.

use async_trait::async_trait;
use pdbg::probe;

use crate::harness::{Noisy, block_on, events, log, pause};

#[probe(request)]
fn plain(_argument: Noisy) -> u8 {
    let _local = Noisy("local");
    (1..=3).map(|it| it * 2).sum()
}

#[probe(request, "labelled")]
async fn suspended(_argument: Noisy) {
    #[probe(request)]
    let _kept = (pause().await, Noisy("kept"));
    #[probe(request)]
    {
        pause().await;
        log("block");
    }
    let future = #[probe(request)]
    async {
        pause().await;
        log("future");
    };
    future.await;
}

#[async_trait]
trait Service {
    async fn call(&self);
}

#[probe]
#[async_trait]
impl Service for Noisy {
    #[probe(request)]
    async fn call(&self) {
        pause().await;
        log("call");
    }
}

#[test]
fn a_request_keeps_its_value_its_order_of_drops_and_its_auto_traits() {
    fn sendable<F: Send + Sync>(future: F) -> F {
        std::convert::identity(future)
    }
    assert_eq!(events(|| assert_eq!(plain(Noisy("argument")), 12)), "local argument");
    let run = || block_on(sendable(suspended(Noisy("argument"))));
    assert_eq!(events(run), "block future kept argument");
    assert_eq!(events(|| block_on(Noisy("service").call())), "call service");
}

#[test]
#[cfg(feature = "enabled")]
fn each_place_makes_a_kind_of_request() {
    let ((), report) = pdbg::profile(|| {
        plain(Noisy(""));
        block_on(suspended(Noisy("")));
        block_on(Noisy("").call());
    });
    let counts: Vec<_> = report.requests.iter().map(|request| request.count).collect();
    assert_eq!(counts, [1; 6], "{:#?}", report.requests);
}
