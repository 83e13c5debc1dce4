use pdbg::probe;

#[probe]
const fn direct() -> usize {
    1
}

#[probe]
mod members {
    pub const fn inside() -> usize {
        #[probe]
        let one = 1;
        one
    }
}

#[probe]
fn main() {
    const CONSTANT: usize = #[probe] { direct() + members::inside() };
    let _ = const {
        #[probe]
        if CONSTANT > 1 { 1 } else { 2 }
    };
    let _ = [0; #[probe] { 1 + 1 }];
}
