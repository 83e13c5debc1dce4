use pdbg::probe;

fn main() {
    #[probe]
    let count = 2;
    #[probe]
    for index in 0..count {
        #[probe]
        println!("{index}");
    }
}
