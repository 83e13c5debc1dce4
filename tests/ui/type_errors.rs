#[pdbg::probe]
fn plain() -> u8 {
    #[probe]
    for _ in 0..2 {
        let _: bool = 1;
    }
    "one"
}

#[pdbg::probe]
async fn future() -> u8 {
    std::future::ready(()).await;
    let _: bool = 1;
    0
}

fn main() {
    let _: bool = pdbg::scope!("value", 1);
}
