//! Which probes the attribute makes, what they are called, and where each begins and ends.

use async_trait::async_trait;
use pdbg::probe;

use crate::harness::{Noisy, block_on, events, log, pause};

#[test]
fn unlabelled_probes_are_numbered_by_kind_in_source_order() {
    #[probe("f", crate = crate::spy)]
    fn run(mut turns: u8) {
        #[probe]
        for _ in 0..1 {
            #[probe("named")]
            for _ in 0..1 {}
            #[probe]
            for _ in 0..2 {}
        }
        #[probe]
        while turns > 0 {
            #[probe]
            turns -= 1;
        }
        #[probe]
        let closure = || #[probe]
        {
            log("closure");
            log("body");
        };
        #[probe]
        if turns == 0 {
            closure();
        }
    }
    assert_eq!(
        events(|| run(1)),
        "f( f/for#1( * f/named( * ) f/for#2( * * ) ) f/while#1( * f/statement#1( ) ) f/let#1( ) \
         f/if#1( f/let#1:Callback( f/block#1( closure body ) ) ) )"
    );
}

#[test]
fn a_statements_probe_covers_its_temporaries_but_not_its_bindings() {
    #[probe(skip, crate = crate::spy)]
    fn run() {
        #[probe]
        let _kept = (Noisy("kept"), Noisy("temporary").name().len());
        log("between");
        #[probe]
        log(Noisy("argument").name());
        #[probe]
        let _last = Noisy("last");
    }
    assert_eq!(
        events(run),
        "let#1( temporary ) between statement#1( argument argument ) let#2( ) last kept"
    );
}

#[test]
fn a_guard_comes_before_a_probe_on_the_first_statement() {
    #[probe(crate = crate::spy)]
    fn run() {
        #[probe]
        let turns = 1;
        #[probe]
        for _ in 0..turns {
            #[probe]
            let () = log("body");
        }
    }
    assert_eq!(events(run), "fn( let#1( ) for#1( * let#2( body ) ) )");
}

#[probe(crate = crate::spy)]
mod members {
    use crate::harness::log;

    pub struct Unit;

    pub trait Greet {
        fn greet() {
            log("default");
        }
    }

    impl Greet for Unit {}

    #[probe(skip)]
    impl Unit {
        pub fn skipped() {
            log("skipped");
        }

        #[crate::spy::probe("own")]
        pub fn own() {
            log("own");
        }
    }

    pub mod nested {
        pub fn outer() {
            fn helper() {
                #[probe]
                super::log("helper");
            }
            #[probe]
            helper();
        }
    }

    #[cfg_attr(true, inline, probe("met"))]
    #[cfg_attr(false, probe(skip))]
    pub fn conditional() {
        #[cfg_attr(false, probe)]
        log("unmet");
        #[cfg_attr(all(), cfg_attr(not(false), probe))]
        log("nested");
    }
}

#[test]
fn a_module_probes_each_member_once_and_the_nearest_attribute_wins() {
    assert_eq!(events(<members::Unit as members::Greet>::greet), "fn( default )");
    assert_eq!(events(members::Unit::skipped), "skipped");
    assert_eq!(events(members::Unit::own), "own( own )");
    assert_eq!(events(members::nested::outer), "fn( statement#1( statement#1( helper ) ) )");
}

#[test]
fn a_probe_may_depend_on_a_condition() {
    assert_eq!(events(members::conditional), "met( unmet met/statement#1( nested ) )");
}

#[test]
fn a_probe_lies_on_the_line_of_its_own_code() {
    struct Unit;
    const BASE: u32 = line!();
    #[probe(crate = crate::spy)]
    impl Unit {
        #[probe("line")]
        #[inline]
        fn run() {
            #[probe("line")]
            #[allow(unused_variables)]
            for index in 0..1 {}
            #[probe("line")]
            let () = log("let");
        }
    }
    let expected = format!("{}( {}( * ) {}( let ) )", BASE + 5, BASE + 8, BASE + 10);
    assert_eq!(events(Unit::run), expected);
}

#[test]
fn a_future_is_charged_for_each_poll() {
    #[probe("f", crate = crate::spy)]
    async fn run() {
        let block = #[probe]
        async {
            pause().await;
        };
        block.await;
    }
    assert_eq!(events(run), "");
    assert_eq!(events(|| block_on(run())), "f[ f/async#1[ ] ] f[ f/async#1[ ] ]");
}

#[test]
fn an_unprobed_future_is_wrapped_only_if_a_guard_spans_an_await() {
    #[probe(skip, crate = crate::spy)]
    async fn spanning() {
        #[probe]
        pause().await;
    }
    #[probe(skip, crate = crate::spy)]
    async fn not_spanning() {
        #[probe]
        log("work");
        pause().await;
    }
    assert_eq!(events(|| block_on(spanning())), "unprobed[ statement#1( ] unprobed[ ) ]");
    assert_eq!(events(|| block_on(not_spanning())), "statement#1( work )");
}

#[test]
fn under_async_trait_the_future_is_probed_and_not_its_making() {
    #[async_trait]
    trait Task {
        async fn run(&self);
    }
    #[async_trait]
    impl Task for u8 {
        #[probe(crate = crate::spy)]
        async fn run(&self) {
            pause().await;
        }
    }
    assert_eq!(events(|| block_on(0.run())), "fn[ ] fn[ ]");
}
