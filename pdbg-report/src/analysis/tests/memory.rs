//! The share of stalls, from samples on machine code that is written out here.

use pdbg_core::record::{Code, Record};

use super::trace::{MS, Trace};

const START: u64 = 0x1000;
const RAX: usize = 0;
const RDI: usize = 7;

/// `add rdx, [rdi + rax*8]; inc rcx; jmp` back.
const GATHER: &[u8] = &[0x48, 0x03, 0x14, 0xC7, 0x48, 0xFF, 0xC1, 0xEB, 0xF7];
/// `mov rax, [rdi + rax*8]; inc rcx; jmp` back.
const CHASE: &[u8] = &[0x48, 0x8B, 0x04, 0xC7, 0x48, 0xFF, 0xC1, 0xEB, 0xF7];
/// `mov rax, [rdi + rax*8]; mov rax, rcx; jmp` back: the address is lost, and not chased.
const OVERWRITTEN: &[u8] = &[0x48, 0x8B, 0x04, 0xC7, 0x48, 0x89, 0xC8, 0xEB, 0xF7];
/// `add rdx, [rsp + rax*8]; inc rcx; jmp` back.
const ON_STACK: &[u8] = &[0x48, 0x03, 0x14, 0xC4, 0x48, 0xFF, 0xC1, 0xEB, 0xF7];
/// `inc rcx; cmp rdx, [rdi + rax*8]; jne` back.
const FUSED: &[u8] = &[0x48, 0xFF, 0xC1, 0x48, 0x3B, 0x14, 0xC7, 0x75, 0xF7];

/// The percentage of memory time, with a hundred samples at each of `offsets`. `index` gives RAX.
fn share(code: &[u8], offsets: &[u64], restarted: bool, index: impl Fn(u64) -> u64) -> u64 {
    let mut trace = Trace::new(1);
    for offset in offsets {
        let code = Code { address: START + offset, start: START, bytes: code.to_vec() };
        trace.definitions.push(Record::Code(Box::new(code)));
    }
    let node = trace.on(0).node("kernel");
    trace.on(0).within("kernel", |kernel| {
        for (sample, offset) in (0_u64..).zip(offsets.iter().cycle()).take(100 * offsets.len()) {
            let mut registers = [0; 16];
            (registers[RAX], registers[RDI]) =
                (index(sample.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20), 1 << 40);
            kernel.pass(4 * MS, 0, 0).sampled(node, START + offset, registers, restarted);
        }
    });
    let time = trace.report().time;
    (100.0 * time.memory_ns.unwrap() as f64 / time.total_ns() as f64).round() as u64
}

fn large(random: u64) -> u64 {
    random % (1 << 25)
}

fn small(random: u64) -> u64 {
    random % (1 << 15)
}

#[test]
fn an_access_is_a_stall_if_its_addresses_spread_beyond_the_cache() {
    assert_eq!([large, small].map(|index| share(GATHER, &[4, 7], false, index)), [50, 0]);
    assert_eq!([large, small].map(|index| share(FUSED, &[0], false, index)), [100, 0]);
    assert_eq!(share(ON_STACK, &[4], false, large), 0);
}

#[test]
fn two_small_tables_far_apart_are_in_the_cache() {
    assert_eq!(share(GATHER, &[4], false, |random| random % 1_024 + ((random >> 12 & 1) << 30)), 0);
}

#[test]
fn a_pointer_chase_is_judged_by_where_it_goes_next() {
    assert!(share(CHASE, &[4], false, large) > 85);
    assert_eq!(share(CHASE, &[4], false, small), 0);
}

#[test]
fn a_load_whose_address_is_lost_is_judged_against_its_neighbours() {
    assert!(share(OVERWRITTEN, &[4], false, |_| 1) > 85);
    assert_eq!(share(OVERWRITTEN, &[4, 7], false, large), 0);
}

#[test]
fn a_page_fault_is_memory_time() {
    assert_eq!(share(GATHER, &[0], true, small), 100);
}

#[test]
fn code_that_cannot_be_read_gives_no_figure_and_the_reason() {
    let mut trace = Trace::new(1);
    trace.definitions.push(Record::Code(Box::new(Code {
        address: START,
        start: START,
        bytes: Vec::new(),
    })));
    let node = trace.on(0).node("kernel");
    trace.on(0).within("kernel", |kernel| {
        _ = kernel.pass(4 * MS, 0, 0).sampled(node, START, [0; 16], false)
    });
    let report = trace.report();
    assert_eq!((report.time.compute_ns, report.time.memory_ns), (4 * MS, None));
    assert!(report.memory.unavailable.unwrap().contains("could not be read"));
}
