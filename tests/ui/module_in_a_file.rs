#[pdbg::probe]
#[path = "support/elsewhere.rs"]
mod elsewhere;

fn main() {
    elsewhere::run();
}
