//! Every shape of synchronous function keeps its meaning under a probe.

use std::panic::{Location, catch_unwind};

use pdbg::probe;

use crate::harness::Noisy;

twins! {
    pub fn parameters(_first: Noisy, _: Noisy, (_kept, _): (Noisy, Noisy)) -> usize {
        let _local = Noisy("local");
        Noisy("temporary").name().len()
    }
}

#[test]
fn parameters_locals_and_temporaries_drop_in_the_same_order() {
    assert_twins_agree!(twin => {
        twin::parameters(Noisy("first"), Noisy("wild"), (Noisy("kept"), Noisy("rest")))
    });
}

#[test]
fn a_function_may_never_return() {
    #[probe]
    fn fail(code: u8) -> ! {
        std::panic::resume_unwind(Box::new(code))
    }
    let payload = catch_unwind(|| fail(7)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
}

#[test]
fn impl_trait_may_be_nested_in_the_return_type() {
    #[probe]
    fn adders(count: u8) -> Option<impl Iterator<Item = impl Fn(u8) -> u8>> {
        Some((0..count.checked_sub(1)?).map(|step| move |value| value + step))
    }
    assert_eq!(adders(4).unwrap().fold(0, |sum, add| add(sum)), 3);
    assert!(adders(0).is_none());
}

#[test]
fn unsafe_and_extern_functions_keep_their_type() {
    #[probe]
    unsafe extern "C" fn read(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    let function: unsafe extern "C" fn(*const u8) -> u8 = read;
    // SAFETY: the pointer comes from a reference.
    assert_eq!(unsafe { function(std::ptr::from_ref(&9)) }, 9);
}

#[test]
fn track_caller_still_sees_the_caller() {
    #[probe]
    #[track_caller]
    fn caller() -> u32 {
        Location::caller().line()
    }
    assert_eq!(caller(), line!());
}

#[test]
fn inner_attributes_still_apply() {
    #[probe]
    #[rustfmt::skip]
    fn sum() -> u8 {
        #![allow(non_snake_case)]
        let mut Sum = 0;
        #[probe]
        for step in 1..4 {
            #![allow(unused_mut)]
            let mut double = step * 2;
            Sum += double;
        }
        Sum
    }
    assert_eq!(sum(), 12);
}

#[test]
fn parameters_may_be_patterns_or_configured_away() {
    struct Point {
        x: u8,
    }
    #[probe]
    fn sum(#[cfg(false)] absent: Missing, Point { x }: Point, &[y, ..]: &[u8; 16]) -> u8 {
        x + y
    }
    assert_eq!(sum(Point { x: 1 }, &[2; 16]), 3);
}

#[test]
fn methods_may_be_generic_and_borrow_from_self() {
    struct Stack<T, const N: usize>([T; N]);
    #[probe]
    impl<T: Copy, const N: usize> Stack<T, N> {
        const DEPTH: usize = N;
        fn top(&mut self) -> &mut T {
            &mut self.0[Self::DEPTH - 1]
        }
        fn map<U>(self, change: impl Fn(T) -> U) -> Stack<U, N> {
            Stack(self.0.map(change))
        }
    }
    let mut stack = Stack([1_u8, 2]);
    *stack.top() = 5;
    assert_eq!(stack.map(u32::from).0, [1, 5]);
}

#[test]
fn a_default_method_may_be_probed() {
    trait Shape {
        fn side(&self) -> u8;
        #[probe]
        fn area(&self) -> u8 {
            self.side() * self.side()
        }
    }
    impl Shape for u8 {
        #[probe("side")]
        fn side(&self) -> u8 {
            *self
        }
    }
    assert_eq!(3.area(), 9);
}

#[probe]
mod unprobeable {
    pub const fn double(value: u8) -> u8 {
        value * 2
    }

    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    #[unsafe(naked)]
    pub extern "C" fn seven() -> u32 {
        std::arch::naked_asm!("mov eax, 7", "ret")
    }
}

#[test]
fn const_and_naked_members_are_passed_over() {
    const FOUR: u8 = unprobeable::double(2);
    assert_eq!(FOUR, 4);
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    assert_eq!(unprobeable::seven(), 7);
}

#[probe]
#[test]
#[should_panic(expected = "still a test")]
fn later_attributes_still_see_the_function() {
    panic!("still a test");
}
