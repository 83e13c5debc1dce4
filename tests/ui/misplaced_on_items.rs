use pdbg::probe;

#[probe]
struct Point(u8);

#[probe]
enum Side {
    Left,
}

#[probe]
static ORIGIN: Point = Point(0);

#[probe]
use std::mem::size_of;

#[probe]
trait Shape {
    #[probe]
    fn area(&self) -> u8;
}

trait Solid {
    #[probe]
    fn volume(&self) -> u8;
}

unsafe extern "C" {
    #[probe]
    safe fn abs(value: i32) -> i32;
}

#[probe]
thread_local!(static COUNT: u8 = 0);

#[probe]
mod members {
    pub struct Pair {
        #[probe]
        pub left: u8,
    }

    impl Pair {
        #[probe]
        pub const ZERO: u8 = 0;
    }
}

fn measure(item: &(impl Shape + Solid)) -> u8 {
    item.area() + item.volume()
}

fn main() {
    let _ = (Side::Left, ORIGIN.0, size_of::<u8>(), abs(1), COUNT.with(|count| *count));
    let _ = members::Pair { left: members::Pair::ZERO }.left;
}
