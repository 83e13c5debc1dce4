//! Finds the threads that hold what others are waiting for.

use rustc_hash::FxHashMap;

use crate::os;
use crate::record::{Record, ThreadId, ThreadRecord};
use crate::site::Place;
use crate::thread::ThreadBlock;

/// Fills in the holders of the pending waits among `records`, of which the live `threads` may be any.
pub(super) fn find(threads: &[(ThreadId, &ThreadBlock)], records: &mut [Record]) {
    let mut holders = FxHashMap::<u64, Vec<ThreadId>>::default();
    for &(thread, block) in threads {
        let locks = block.tree.nodes().map(|node| node.held.get()).filter(|&lock| lock != 0);
        for address in locks.chain(block.os.handle()) {
            holders.entry(address).or_default().push(thread);
        }
    }
    for (_, block) in threads.iter().filter(|(_, block)| block.waiting_since.get() != 0) {
        let address = block.awaited.address();
        if let Place::Call(function, _) = block.waiting_at.get().site.place
            && !holders.contains_key(&address)
        {
            let owner = os::owner_of_lock(function, address);
            let owner = threads.iter().find(|it| owner.is_some() && it.1.os.live_id() == owner);
            holders.insert(address, Vec::from_iter(owner.map(|owner| owner.0)));
        }
    }
    for record in records {
        if let Record::Thread(_, _, ThreadRecord::Pending(wait)) = record
            && let Some(holders) = holders.get(&wait.address)
        {
            wait.holders.clone_from(holders);
        }
    }
}
