//! False sharing: threads use different bytes of one cache line, and at least one writes.

use super::*;

const PAD: Remedy = Remedy::new(
    "pad what each thread writes to a cache line of its own, with #[repr(align(128))], or have \
     each work on a local copy and store that once",
    "nothing relies on the layout, or reads the value before that store",
);

const LARGER_LOCKS: &str = " pdbg's locks are larger than plain ones, so with pdbg off they lie closer still, \
    and next to other data.";

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let candidate = |data: ContendedData<'a>| {
        Candidate::new(data.loss(FindingKind::FalseSharing), move |words| describe(words, &data))
    };
    contended_data(profile, Sharing::FalseSharing).into_iter().map(candidate).collect_vec()
}

fn describe(words: &Phrases<'_>, data: &ContendedData<'_>) -> Description {
    words.contention(
        data,
        "They use different bytes",
        if data.has_a_lock() { LARGER_LOCKS } else { "" },
        PAD,
    )
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::RegionOwner;
    use pdbg_report::FindingKind::FalseSharing;
    use pdbg_traces::machine::{ADD, DATA, LOAD, Machine, STORE};

    #[test]
    fn neighbouring_slots_are_found_and_padded_ones_are_not() {
        let report = |apart| {
            let mut machine = Machine::new(2);
            machine.watch("slots", DATA, 1_024, Some(128));
            machine.loops(250, [(ADD, DATA, 20.0), (ADD, DATA + apart, 20.0)]).report()
        };
        let [found] = &report(8).findings[..] else { panic!() };
        assert_eq!((found.kind, found.subject.as_str()), (FalseSharing, "slots"));
        // Each addition takes 20 ns, where one alone takes 5.
        assert_eq!(found.speedup.map(f64::round), Some(4.0));
        assert!(found.message.contains("T0 writes bytes 0-7"), "{}", found.message);
        assert!(found.message.contains("T1 writes bytes 8-15") && found.remedy.contains("pad"));
        assert_eq!(report(128).findings, []);
    }

    #[test]
    fn two_allocations_of_one_name_have_their_bytes_counted_from_the_start_of_the_line() {
        let mut machine = Machine::new(2);
        let site = machine.probe();
        for start in [DATA, DATA + 16] {
            machine.region(RegionOwner::Watch { site, items: None }, start, 16, None);
        }
        let report = machine.loops(250, [(ADD, DATA, 20.0), (ADD, DATA + 16, 20.0)]).report();
        let message = &report.findings[0].message;
        assert!(message.contains("bytes 0-7 of the line"), "{message}");
        assert!(message.contains("bytes 16-23 of the line"), "{message}");
    }

    #[test]
    fn threads_of_one_name_are_told_apart() {
        let mut machine = Machine::new(2);
        machine.trace.thread_name = Some("worker");
        let report = machine.loops(250, [(ADD, DATA, 20.0), (ADD, DATA + 8, 20.0)]).report();
        let message = &report.findings[0].message;
        assert!(message.contains("worker (thread-0) writes"), "{message}");
        assert!(message.contains("worker (thread-1) writes"), "{message}");
    }

    #[test]
    fn a_reader_stalls_for_a_writer_beside_it_and_not_for_another_reader() {
        let report = |other| {
            Machine::new(2).loops(250, [(LOAD, DATA, 9.0), (other, DATA + 8, 5.0)]).report()
        };
        let with_writer = report(ADD);
        assert_eq!(with_writer.findings[0].kind, FalseSharing);
        let stall = &with_writer.cache_lines[0].stalls[0];
        assert_eq!((stall.stalled.writes, stall.by.writes, stall.by.offset), (false, true, 8));
        assert_eq!((report(LOAD).findings.len(), report(LOAD).time.memory_ns), (0, Some(0)));
    }

    #[test]
    fn stores_that_are_as_quick_as_ever_cost_nothing() {
        let report =
            Machine::new(2).loops(250, [(STORE, DATA, 0.3), (STORE, DATA + 8, 0.3)]).report();
        assert_eq!((report.findings.len(), report.time.memory_ns), (0, Some(0)));
    }
}
