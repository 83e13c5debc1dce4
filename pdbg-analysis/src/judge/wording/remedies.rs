//! The remedies that several rules give.

use pdbg_report::remedy::Remedy;

pub const ANY_ORDER: &str =
    "the results do not depend on the order or grouping of the items, as a floating-point sum does";

pub const BUFFER_OUTPUT: Remedy = Remedy::new(
    "buffer the output in each thread, as in a String, and write it in blocks of many lines",
    "lines may come out later and in another order, and each buffer is written at the end",
);
pub const DOUBLE_STAGE: Remedy = Remedy::new(
    "run that stage on twice the threads, or move some of it to the threads that wait",
    "it keeps no state from one item to the next, and later stages do not need the items in \
     order",
);
pub const LOCK_LESS: Remedy = Remedy::new(
    "take the lock less often, once for a batch of updates, or give each thread or shard its own data \
     and merge that later",
    "no thread needs to see each update at once, the parts need not change together, and nothing in \
     the batch locks it again",
);
pub const SPREAD_WORK: Remedy = Remedy::new(
    "spread that work over the threads, or overlap it with theirs",
    "its parts may run in any order, and nothing that runs beside it uses the same data",
);

/// For work whose last part ran alone for the time `tail`, where each thread's even share would have
/// taken `fair`. No order of the items helps with one that is longer than that.
pub fn uneven_remedy(tail: f64, fair: f64) -> Remedy {
    let edit = if tail > fair {
        "split that piece of work into smaller ones that any thread can take, since it is more than one \
         thread's fair share"
    } else {
        "start the largest items first, and hand them out one at a time: sort them by size, and take \
         them from a shared queue or through `par_bridge()`, in chunks if they are tiny"
    };
    Remedy::new(edit, ANY_ORDER)
}
