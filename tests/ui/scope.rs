fn main() {
    pdbg::scope!("no expression");
    pdbg::scope!("", ());
    pdbg::scope!(7, ());
}
