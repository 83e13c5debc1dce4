//! Has pdbg only through another member of the workspace.

fn main() {
    println!("{}", solver::sum(4));
}
