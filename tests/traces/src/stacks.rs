//! Invented call stacks, and the symbols that name their frames.
//!
//! A stack is written as `t::main:1 t::f:7+inlined:9`: functions with their lines, the outermost
//! first. A `+` joins those that are at one address. The user's crate is `t`, and `libc::free` is C's.

use pdbg_core::record::{Frame, Record, StackId, StackInfo};

/// The first address, which is far from those of the invented machine code.
const FIRST_ADDRESS: u64 = 1 << 32;

#[derive(Clone, Default)]
pub struct InventedStacks {
    /// The text of each address.
    code: Vec<String>,
    stacks: Vec<StackInfo>,
}

fn index_of<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl InventedStacks {
    /// The addresses of a stack, the outermost first.
    pub fn addresses(&mut self, stack: &str) -> Vec<u64> {
        stack
            .split(' ')
            .map(|code| FIRST_ADDRESS + index_of(&mut self.code, code.to_owned()) as u64)
            .collect()
    }

    pub fn id(&mut self, stack: &str) -> StackId {
        self.addresses(stack).into_iter().fold(StackId::THREAD_START, |caller, address| {
            StackId(
                StackId::FIRST.0 + index_of(&mut self.stacks, StackInfo { caller, address }) as u32,
            )
        })
    }

    /// A stack as a hook sees it: a symbol for each address, the innermost first.
    pub fn hooked(&mut self, stack: &str) -> Vec<Frame> {
        let addresses = self.addresses(stack).into_iter().rev();
        let symbol = |address| self.frames(address).pop().unwrap().function;
        addresses
            .map(|address| Frame { address, function: symbol(address), ..Frame::default() })
            .collect()
    }

    pub fn definitions(&self) -> impl Iterator<Item = Record> {
        self.stacks.iter().copied().map(Record::Stack)
    }

    /// An address in `t::main`.
    pub fn main(&self) -> u64 {
        FIRST_ADDRESS - 1
    }

    /// The frames at an address, the innermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let code = match address.checked_sub(FIRST_ADDRESS) {
            Some(index) => self.code.get(index as usize).map(String::as_str),
            None => (address == self.main()).then_some("t::main:1"),
        };
        let frame = |text: &str| {
            let (function, line) = text.rsplit_once(':').unwrap();
            let file = match function.split_once("::") {
                Some(("std" | "core" | "alloc", _)) => "/rustc/1/library/std/src/lib.rs".to_owned(),
                Some(("libc", name)) => {
                    let (function, library) = (name.to_owned(), "libc.so.6".to_owned());
                    return Frame { address, function, library, ..Frame::default() };
                }
                Some((name, _)) if name != "t" => {
                    format!("/cargo/registry/src/index/{name}-1.0.0/src/lib.rs")
                }
                _ => "src/t.rs".to_owned(),
            };
            Frame {
                address,
                function: function.to_owned(),
                file,
                line: line.parse().unwrap(),
                ..Frame::default()
            }
        };
        code.into_iter().flat_map(|code| code.rsplit('+')).map(frame).collect()
    }
}
