//! A closure in a probed statement enters that probe, and is otherwise the closure that it was.

#![allow(clippy::redundant_closure_call, clippy::needless_for_each)]

use std::mem::size_of_val;

use pdbg::{probe, scope};

use crate::harness::{Noisy, block_on, events, log, pause};

fn call<T>(closure: impl FnOnce() -> T) -> T {
    closure()
}

/// Has the methods of rayon and of threads, and runs each closure at once.
#[derive(Clone, Copy)]
struct Pool;

#[allow(clippy::unused_self)]
impl Pool {
    const fn par_iter(self) -> std::ops::Range<u8> {
        0..1
    }

    fn spawn(self, job: impl FnOnce()) {
        job();
    }

    fn block_in_place(self, job: impl FnOnce()) {
        job();
    }
}

fn join(first: impl FnOnce(), second: impl FnOnce()) {
    first();
    second();
}

const fn work(_: u8) {}

#[test]
fn a_closure_enters_the_innermost_statement_that_it_is_written_in() {
    #[probe(skip, crate = crate::spy)]
    fn run() {
        #[probe("made")]
        let later = || log("later");
        later();
        #[probe("outer")]
        {
            call(|| log("first"));
            #[probe("inner")]
            call(|| call(|| log("second")));
        }
    }
    assert_eq!(
        events(run),
        "made( ) made:Callback( later ) outer( outer:Callback( first ) \
         inner( inner:Callback( inner:Callback( second ) ) ) )"
    );
}

#[test]
fn a_job_is_told_from_a_callback_and_only_rayons_enter_a_function() {
    #[probe("f", crate = crate::spy)]
    fn function() {
        join(|| log("a"), || log("b"));
        Pool.spawn(|| log("thread"));
        call(|| log("callback"));
    }
    #[probe(skip, crate = crate::spy)]
    fn statement() {
        #[probe("s")]
        {
            Pool.spawn(|| log("thread"));
            Pool.par_iter().for_each(|item| work(item + 1));
            Pool.block_in_place(|| log("blocks"));
        }
    }
    assert_eq!(events(function), "f( f:Job( a ) f:Job( b ) thread callback )");
    assert_eq!(events(statement), "s( s:Job( thread ) s:Item( ) s:Blocking( blocks ) )");
}

#[test]
fn a_closure_that_runs_at_once_or_only_does_arithmetic_is_left_alone() {
    #[probe(skip, crate = crate::spy)]
    fn run(mut items: Vec<u8>) -> u8 {
        #[probe("s")]
        {
            items.sort_by_key(|item| item.to_string().len());
            items.iter().for_each(|&item| work(item));
            for () in (0..2).map(|item| work(item + 1)) {}
            Pool.par_iter().map(|item| item.wrapping_mul(3) ^ u8::from(item > 1)).sum()
        }
    }
    #[probe(skip, crate = crate::spy)]
    fn lazily(items: &[u8]) -> usize {
        #[probe("s")]
        let lengths = items.iter().map(|item| item.to_string().len());
        lengths.sum()
    }
    assert_eq!(events(|| run(vec![2, 1])), "s( )");
    assert_eq!(events(|| lazily(&[7])), "s( ) s:Callback( )");
}

#[test]
fn only_a_macro_that_never_shows_its_arguments_has_their_closures_marked() {
    #[probe(skip, crate = crate::spy)]
    fn run() {
        #[probe("s")]
        log(&format!("{}:{}", call(|| 1.to_string()), stringify!(|| 2)));
    }
    assert_eq!(events(run), "s( s:Callback( ) 1:|| 2 )");
}

/// Defines the function twice, so that the compiler is the reference.
macro_rules! with_and_without {
    ($name:ident $body:block) => {
        #[test]
        fn $name() {
            fn plain() $body
            #[probe]
            fn by_attribute() {
                #[probe]
                $body
            }
            fn by_scope() {
                scope!("s", $body);
            }
            let expected = events(plain);
            assert!(!expected.is_empty());
            assert_eq!([events(by_attribute), events(by_scope)], [expected.as_str(); 2]);
        }
    };
}

// What a closure captures depends on the edition.
with_and_without!(captures_are_the_same {
    let pair = (Noisy("first"), Noisy("second"));
    let by_move = move || pair.0.name().len();
    log(&size_of_val(&by_move).to_string());
    drop(by_move);
    log("dropped");
    let (left, right) = (1_u64, [2_u64; 4]);
    let by_reference = || call(|| left) + right[0];
    log(&size_of_val(&by_reference).to_string());
});

with_and_without!(parameters_and_temporaries_drop_in_order {
    let closure = |_kept: Noisy, _: Noisy| Noisy("temporary").name().len();
    closure(Noisy("named"), Noisy("unnamed"));
    let block = |_kept: Noisy| {
        let _local = Noisy("local");
        Noisy("tail").name().len()
    };
    block(Noisy("parameter"));
});

with_and_without!(traits_coercions_and_inference_are_kept {
    const fn plain_data<T: Copy + Send + Sync + std::panic::UnwindSafe + 'static>(_: &T) {}
    const TWICE: fn(u8) -> u8 = |number| call(|| number * 2);
    let double = |number: u8| call(|| number * 2);
    plain_data(&double);
    let pointers: [fn(u8) -> u8; 3] = [double, TWICE, const { |number| call(|| number + 1) }];
    let promoted: &'static dyn Fn() -> u8 = &|| call(|| 4);
    let coerced: &dyn Fn(&[u8; 2]) -> &[u8] = &|pair| call(|| pair);
    let fallible = || -> Option<u8> { pointers.first()?(1).checked_add(1) };
    let labelled = |stop: bool| 'early: {
        if stop {
            break 'early 0;
        }
        call(|| 1)
    };
    let never: fn() -> ! = || std::process::abort();
    let all = (size_of_val(&double), promoted(), coerced(&[1, 2]), fallible(), labelled(true));
    log(&format!("{:?} {}", all, size_of_val(&never)));
});

with_and_without!(async_closures_lend_their_captures {
    let mut polls = Vec::new();
    let mut step = async |number: u8| {
        pause().await;
        polls.push(call(|| number));
    };
    block_on(step(1));
    block_on(step(2));
    log(&format!("{:?}", polls));
});

#[test]
fn a_fragment_keeps_its_grouping_and_its_place() {
    macro_rules! tripled {
        ($sum:expr) => {
            scope!("s", call(|| std::convert::identity($sum * 3)))
        };
    }
    #[probe]
    fn line() -> u32 {
        #[cfg(any())]
        #[probe]
        let absent = || 0;
        #[probe]
        call(|| std::panic::Location::caller().line() - line!())
    }
    assert_eq!((tripled!(1 + 1), line()), (6, 0));
}

#[test]
fn a_closure_in_a_future_leaves_it_send() {
    #[probe]
    async fn sum(items: Vec<u8>) -> u8 {
        #[probe]
        for item in &items {
            call(|| work(*item));
            pause().await;
        }
        join(|| log("a"), || log("b"));
        #[probe]
        async { call(|| items.iter().sum()) }.await
    }
    fn send<T: Send>(future: T) -> T {
        future
    }
    assert_eq!(block_on(send(sum(vec![1, 2]))), 3);
}
