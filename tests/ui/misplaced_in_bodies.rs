#[pdbg::probe]
fn run(#[probe] pair: (u8, u8)) -> u8 {
    let place = &#[probe] pair.0;
    let closure = #[probe] || 1;
    #[probe(skip)]
    for _ in 0..2 {}
    match *place {
        #[probe]
        0 => closure(),
        other => other,
    }
}

fn main() {
    run((1, 2));
}
