//! Probed futures keep their values, drop order, auto traits and, nearly, their size.

use std::cell::Cell;
use std::fmt::Display;
use std::future::Future;
use std::num::ParseIntError;

use async_trait::async_trait;
use pdbg::probe;

use crate::harness::{Noisy, block_on, cancel_after, events, log, pause};

twins! {
    pub struct Owner(pub Noisy);

    impl Owner {
        pub async fn names(self, first: Noisy, _: Noisy, _ignored: Noisy, last: Noisy) -> usize {
            let _local = Noisy("local");
            log(last.name());
            log(self.0.name());
            pause().await;
            if first.name().is_empty() {
                drop(first);
            }
            Noisy("temporary").name().len()
        }
    }

    pub async fn patterns(
        first: Noisy,
        (left, _): (Noisy, Noisy),
        mut middle: Noisy,
        #[cfg(false)] absent: Missing,
        _: Noisy,
        [_, ref right]: [Noisy; 2],
    ) -> usize {
        pause().await;
        middle.0 = "changed";
        log(&[right.name(), middle.name(), left.name(), first.name()].concat());
        Noisy("temporary").name().len()
    }

    pub async fn large_local() -> u8 {
        let buffer = [1_u8; 4096];
        pause().await;
        buffer.iter().fold(0, |all, byte| all | byte)
    }

    #[allow(clippy::large_types_passed_by_value)]
    pub async fn large_parameter(buffer: [u8; 4096]) -> u8 {
        pause().await;
        buffer.iter().fold(0, |all, byte| all | byte)
    }
}

macro_rules! assert_same_drops {
    ($twin:ident => $future:expr) => {
        assert_twins_agree!($twin => block_on($future));
        assert_twins_agree!($twin => cancel_after(0, $future));
        assert_twins_agree!($twin => cancel_after(1, $future));
    };
}

#[test]
fn plain_parameters_drop_in_the_same_order() {
    assert_same_drops!(twin => {
        twin::Owner(Noisy("self")).names(Noisy("a"), Noisy("b"), Noisy("c"), Noisy("d"))
    });
}

#[test]
fn patterns_drop_in_the_same_order() {
    assert_same_drops!(twin => {
        let (pair, array) = ((Noisy("b"), Noisy("c")), [Noisy("f"), Noisy("g")]);
        twin::patterns(Noisy("a"), pair, Noisy("d"), Noisy("e"), array)
    });
}

/// Room for the runtime's state, which does not depend on the future.
const GROWTH: usize = if cfg!(feature = "enabled") { 128 } else { 0 };

fn assert_near_in_size(plain: &impl Future, probed: &impl Future) {
    let (plain, probed) = (size_of_val(plain), size_of_val(probed));
    assert!((plain..=plain + GROWTH).contains(&probed), "{} became {}", plain, probed);
}

#[test]
fn a_future_stays_about_its_own_size() {
    #[probe]
    fn block() -> impl Future<Output = u8> {
        #[probe]
        async {
            plain::large_local().await + 1
        }
    }
    assert_near_in_size(&plain::large_local(), &probed::large_local());
    assert_near_in_size(&plain::large_parameter([0; 4096]), &probed::large_parameter([0; 4096]));
    assert_near_in_size(&async { plain::large_local().await + 1 }, &block());
}

#[test]
fn a_future_stays_send_with_a_parameter_that_is_not_sync() {
    #[probe]
    async fn count(counter: Cell<u8>) -> std::rc::Rc<u8> {
        #[probe]
        for _ in 0..3 {
            #[probe]
            let () = pause().await;
            counter.set(counter.get() + 1);
        }
        std::rc::Rc::new(counter.get())
    }
    let future = count(Cell::new(1));
    assert_eq!(std::thread::spawn(|| *block_on(future)).join().unwrap(), 4);
}

#[test]
fn the_return_type_still_drives_inference() {
    #[probe]
    async fn parse(text: &str) -> Result<Box<dyn Display + '_>, ParseIntError> {
        pause().await;
        if text.is_empty() {
            return Ok(Box::new(text));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    #[probe]
    async fn either(number: bool) -> Box<dyn Display> {
        pause().await;
        if number { Box::new(1) } else { Box::new("one") }
    }
    assert_eq!(block_on(parse("12")).unwrap().to_string(), "12");
    assert!(block_on(parse("x")).is_err());
    assert_eq!(block_on(either(false)).to_string(), "one");
}

#[test]
fn the_return_type_may_be_opaque_or_never() {
    #[probe]
    async fn digits(text: &str) -> Result<impl Iterator<Item = impl Display>, ParseIntError> {
        pause().await;
        Ok(0..text.parse::<u8>()?)
    }
    #[probe]
    async fn trimmer() -> impl Fn(&str) -> &str {
        pause().await;
        |text| text.trim()
    }
    #[probe]
    async fn serve() -> ! {
        loop {
            log("turn");
            pause().await;
        }
    }
    #[probe]
    async fn serve_uninhabited() -> std::convert::Infallible {
        serve().await
    }
    assert_eq!(events(|| cancel_after(1, serve_uninhabited())), "turn");
    assert_eq!(block_on(digits("3")).unwrap().count(), 3);
    assert_eq!(block_on(trimmer())(" a "), "a");
    assert_eq!(events(|| cancel_after(2, serve())), "turn turn");
}

#[test]
fn a_future_may_recurse_and_borrow_mutably() {
    #[probe]
    async fn descend(depth: u8, path: &mut Vec<u8>) -> &[u8] {
        path.push(depth);
        if depth == 0 {
            return path;
        }
        Box::pin(descend(depth - 1, path)).await
    }
    assert_eq!(block_on(descend(2, &mut Vec::new())), [2, 1, 0]);
}

#[probe]
#[test]
fn an_async_block_captures_as_before_and_stays_lazy() {
    let (mut borrowed, owned) = (1, Noisy("owned"));
    let borrowing = #[probe]
    async {
        pause().await;
        borrowed += 1;
    };
    let moving = #[probe]
    async move {
        log(&owned.name().to_uppercase());
    };
    block_on(borrowing);
    assert_eq!(borrowed, 2);
    assert_eq!(events(|| block_on(moving)), "OWNED owned");
}

#[probe]
#[test]
fn an_async_closure_may_hold_a_probe_across_an_await() {
    let mut calls = Vec::new();
    let mut call = async move |step: u8, _: Noisy| -> usize {
        #[probe]
        pause().await;
        calls.push(step);
        log("pushed");
        calls.len()
    };
    assert_eq!(events(|| block_on(call(1, Noisy("argument")))), "pushed argument");
    assert_eq!(block_on(call(2, Noisy("argument"))), 2);
}

#[async_trait]
trait Service {
    async fn call(&self, request: u8) -> Result<u8, String>;
}

struct ProbeFirst(u8);
struct ProbeSecond(u8);

#[probe]
#[async_trait]
impl Service for ProbeFirst {
    async fn call(&self, request: u8) -> Result<u8, String> {
        let add: fn(u8, u8) -> Option<u8> = u8::checked_add;
        #[probe]
        pause().await;
        Ok(add(self.0, request).ok_or("overflow")?)
    }
}

#[async_trait]
#[probe]
impl Service for ProbeSecond {
    async fn call(&self, request: u8) -> Result<u8, String> {
        #[probe]
        pause().await;
        Ok(self.0.checked_add(request).ok_or("overflow")?)
    }
}

#[test]
fn async_trait_works_in_either_order() {
    let services: [&dyn Service; 2] = [&ProbeFirst(1), &ProbeSecond(1)];
    for service in services {
        assert_eq!(block_on(service.call(2)), Ok(3));
        assert_eq!(block_on(service.call(255)), Err("overflow".to_owned()));
    }
}
