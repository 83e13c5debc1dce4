//! Begins the analysis of a *window*: all that the threads do from some moment on.

use pdbg_core::Nanos;
use pdbg_core::record::{Event, Record, ThreadRecord};

use super::Fold;

impl Fold {
    /// A new fold with this one's definitions, threads and tasks, and none of its sums. `closing` would
    /// end this one `at` that moment, and has the readings that the threads' times count from.
    pub fn for_window(&self, closing: &[Record], at: Nanos) -> Self {
        let mut window = Self {
            catalog: self.catalog.clone(),
            stalls: self.stalls.definitions(),
            spins: self.spins.definitions(),
            runtimes: self.runtimes.for_window(at),
            tasks: self.tasks.for_window(at),
            alone_until: at,
            ..Self::default()
        };
        window.catalog.most_thinning = self.catalog.thinning_now;
        for (id, actor) in self.actors.all_live() {
            let parent = actor.path.parent.map(|(parent, _)| (parent.thread(), at));
            window.thread_record(id.thread(), at, &ThreadRecord::Start(parent));
            window
                .actors
                .live_mut(id)
                .into_iter()
                .for_each(|it| it.ledger.go_on_from(&actor.ledger));
        }
        for record in closing {
            let Record::Thread(thread, _, fact @ ThreadRecord::Event(event)) = record else {
                continue;
            };
            match (event, window.actors.live_mut((*thread).into())) {
                (&Event::Wait { node, since, .. }, Some(actor)) => {
                    actor.earlier_wait = Some((node, at - since));
                }
                _ => window.thread_record(*thread, at, fact),
            }
        }
        window
    }
}
