//! Functions made by `macro_rules!` keep the grouping and hygiene of their fragments.

use std::fmt::Debug;

use crate::harness::{block_on, pause};

#[test]
fn every_part_of_a_function_may_be_a_fragment() {
    macro_rules! function {
        ($(#[$meta:meta])* $vis:vis $name:ident($pattern:pat, $ty:ty) $body:block) => {
            $(#[$meta])* $vis fn $name($pattern: $ty) -> u8 $body
        };
    }
    macro_rules! probed {
        ($label:literal, $item:item) => {
            #[pdbg::probe($label)]
            $item
        };
    }
    function!(#[pdbg::probe] sum((a, b), (u8, u8)) { #[probe] { a + b } });
    probed!(
        "label",
        fn one() -> u8 {
            1
        }
    );
    assert_eq!(sum((one(), 2)), 3);
}

#[test]
fn an_expression_fragment_stays_one_operand() {
    macro_rules! function {
        ($sum:expr, $negative:expr) => {
            #[pdbg::probe]
            fn values() -> Vec<i32> {
                let outside = [$sum * 2, 10 - $sum, $negative.pow(2)];
                let mut inside = vec![$sum * 2, 10 - $sum, $negative.pow(2), $negative - 1];
                inside.push(pdbg::scope!("scope", $sum * 2));
                inside.extend(outside);
                inside
            }
        };
    }
    function!(1 + 2, -3_i32);
    assert_eq!(values(), [6, 7, 9, -4, 6, 6, 7, 9]);
}

#[test]
fn other_fragments_stay_whole() {
    #[derive(PartialEq)]
    struct Holder {
        call: u8,
    }
    struct Table {
        call: fn() -> u8,
    }
    macro_rules! function {
        ($table:ident, $field:expr, $literal:expr, $pattern:pat, $ty:ty, $low:literal) => {
            #[pdbg::probe]
            fn describe($table: &Table, shown: &$ty) -> String {
                if $literal == (Holder { call: 0 }) {
                    return String::new();
                }
                match i16::from($field()) {
                    value @ $pattern => format!("{value} {shown:?}"),
                    $low..=0 => "low".to_owned(),
                    _ => "other".to_owned(),
                }
            }
        };
    }
    function!(table, table.call, Holder { call: 1 }, 1..=2, dyn Debug + Sync, -5);
    assert_eq!(describe(&Table { call: || 2 }, &'x'), "2 'x'");
}

#[test]
fn names_from_inside_and_outside_a_macro_stay_apart() {
    macro_rules! method {
        ($name:ident, $statement:stmt) => {
            #[pdbg::probe]
            async fn combine(&self, $name: u8, value: u8) -> u8 {
                #[probe]
                $statement;
                pause().await;
                self.0 + $name * 10 + value
            }
        };
    }
    struct Base(u8);
    impl Base {
        method!(value, let value: u8 = value + 1);
    }
    assert_eq!(block_on(Base(100).combine(1, 3)), 123);
}
