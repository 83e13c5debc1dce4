use pdbg::probe;

#[probe(name = "label")]
fn unknown() {}

#[probe("")]
fn empty() {}

#[probe(7)]
fn number() {}

#[probe("one", "two")]
fn two_labels() {}

#[probe("one" skip)]
fn no_comma() {}

#[probe("label", skip)]
fn labelled_skip() {}

#[probe(skip(argument))]
fn skip_with_a_value() {}

#[probe(crate = "pdbg")]
fn quoted_crate() {}

#[probe]
#[probe("again")]
fn twice() {}

#[probe("module")]
mod labelled {
    pub struct Unit;

    #[probe("impl")]
    impl Unit {
        pub fn run() {
            #[probe = "label"]
            for _ in 0..2 {}
        }
    }
}

#[probe(label)]
fn main() {
    #[probe]
    for run in [unknown, empty, number, two_labels, no_comma, labelled_skip] {
        run();
    }
    skip_with_a_value();
    quoted_crate();
    twice();
    labelled::Unit::run();
}
