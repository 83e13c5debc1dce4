//! `mpsc`, against std's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::compare::{Log, same_logs};

const MOMENT: Duration = Duration::from_micros(20);
/// Gives another thread time to block. A test passes whether or not it has.
const PAUSE: Duration = Duration::from_millis(20);

steps!(Step: Send, TrySend, Fill, Recv, TryRecv, Timeout, Drain, Clone, DropSender, DropReceiver);

twice! {
    use sync::mpsc::{self, Receiver};

    /// Takes a step of the receiver's that will not block, and returns how many items it got.
    fn receive(step: Step, receiver: &Receiver<usize>, ready: bool, log: &mut Log) -> usize {
        let items = match step {
            Step::Recv if ready => vec![receiver.recv().map_err(|error| format!("{error:?}"))],
            Step::TryRecv => vec![receiver.try_recv().map_err(|error| format!("{error:?}"))],
            Step::Timeout => {
                vec![receiver.recv_timeout(MOMENT).map_err(|error| format!("{error:?}"))]
            }
            Step::Drain => receiver.try_iter().map(Ok).collect(),
            _ => Vec::new(),
        };
        log.note(&items);
        items.iter().flatten().count()
    }

    /// Runs a script on a channel with room for `bound` items.
    fn run<S: Clone + std::fmt::Debug>(
        script: &[Step],
        (sender, receiver): (S, Receiver<usize>),
        bound: usize,
        send: impl Fn(&S, usize) -> Result<(), mpsc::SendError<usize>>,
        try_send: impl Fn(&S, usize) -> Result<(), mpsc::TrySendError<usize>>,
    ) -> Log {
        let (mut log, mut queued) = (Log::default(), 0);
        let (mut senders, mut receiver) = (vec![sender], Some(receiver));
        for (item, &step) in script.iter().enumerate() {
            match (step, senders.last()) {
                (Step::Send, Some(sender)) if queued < bound || receiver.is_none() => {
                    let result = send(sender, item).map_err(|error| error.0);
                    queued += usize::from(result.is_ok());
                    log.note(result);
                }
                (Step::TrySend, Some(sender)) => {
                    let result = try_send(sender, item);
                    queued += usize::from(result.is_ok());
                    log.note(result);
                }
                (Step::Fill, Some(sender)) => {
                    queued += (0..8).take_while(|_| try_send(sender, item).is_ok()).count();
                }
                (Step::Clone, Some(sender)) => senders.push(sender.clone()),
                (Step::DropSender, _) if item % 2 == 1 => drop(senders.pop()),
                (Step::DropReceiver, _) if item > 20 => receiver = None,
                _ => {
                    let ready = queued > 0 || senders.is_empty();
                    queued -= receiver.as_ref().map_or(0, |end| receive(step, end, ready, &mut log));
                }
            }
            log.note((queued, &senders, &receiver));
        }
        drop(senders);
        if let Some(receiver) = receiver {
            log.note((receiver.iter(), receiver.try_iter(), IntoIterator::into_iter(&receiver).next()));
            let mut rest = receiver.into_iter();
            log.note((rest.by_ref().collect::<Vec<_>>(), rest));
        }
        log
    }

    pub(super) fn unbounded(script: &[Step]) -> Log {
        let try_send = |sender: &mpsc::Sender<_>, item| Ok(sender.send(item)?);
        run(script, mpsc::channel(), usize::MAX, mpsc::Sender::send, try_send)
    }

    pub(super) fn bounded<const BOUND: usize>(script: &[Step]) -> Log {
        let channel = mpsc::sync_channel(BOUND);
        run(script, channel, BOUND, mpsc::SyncSender::send, mpsc::SyncSender::try_send)
    }

    pub(super) fn a_blocked_sender_gets_no_further_than_the_bound() -> [bool; 3] {
        [0, 1, 3].map(|bound| {
            let ((sender, receiver), sent) = (mpsc::sync_channel(bound), &AtomicUsize::new(0));
            thread::scope(|scope| {
                scope.spawn(move || {
                    while sender.send(()).is_ok() {
                        sent.fetch_add(1, SeqCst);
                    }
                });
                while sent.load(SeqCst) < bound {
                    thread::yield_now();
                }
                thread::sleep(PAUSE);
                drop(receiver);
            });
            sent.load(SeqCst) == bound
        })
    }

    pub(super) fn each_senders_items_arrive_in_order() -> [Vec<Vec<usize>>; 3] {
        [0, 1, 16].map(|bound| {
            let (sender, receiver) = mpsc::sync_channel(bound);
            for number in 0..3 {
                let sender = sender.clone();
                thread::spawn(move || (0..300).try_for_each(|item| sender.send((number, item))));
            }
            drop(sender);
            let mut received = vec![Vec::new(); 3];
            receiver.into_iter().for_each(|(number, item)| received[number].push(item));
            received
        })
    }

    pub(super) fn a_rendezvous_meets_an_attempt_from_either_side() -> Log {
        let (mut log, (sender, receiver)) = (Log::default(), mpsc::sync_channel(0));
        let other = thread::spawn(move || {
            while sender.try_send(1).is_err() {
                thread::yield_now();
            }
            sender.send(2)
        });
        log.note(receiver.recv());
        log.note(std::iter::repeat_with(|| receiver.try_recv()).flatten().next());
        log.note(other.join().unwrap());
        log
    }

    pub(super) fn the_last_sender_wakes_the_receiver() -> Log {
        let (mut log, (sender, receiver)) = (Log::default(), mpsc::channel::<()>());
        thread::spawn(move || {
            drop(sender.clone());
            thread::sleep(PAUSE);
        });
        log.note(receiver.recv_timeout(Duration::MAX));
        log
    }

    pub(super) fn items_are_dropped_with_the_receiver() -> [usize; 2] {
        let (item, (sender, receiver)) = (Arc::new(()), mpsc::channel());
        sender.send(item.clone()).unwrap();
        let before = Arc::strong_count(&item);
        drop(receiver);
        [before, Arc::strong_count(&item)]
    }
}

#[test]
fn unbounded() {
    same_logs(Step::ALL, theirs::unbounded, ours::unbounded);
}

#[test]
fn bounded() {
    same_logs(Step::ALL, theirs::bounded::<0>, ours::bounded::<0>);
    same_logs(Step::ALL, theirs::bounded::<1>, ours::bounded::<1>);
    same_logs(Step::ALL, theirs::bounded::<3>, ours::bounded::<3>);
}

same_results!(
    a_blocked_sender_gets_no_further_than_the_bound,
    each_senders_items_arrive_in_order,
    a_rendezvous_meets_an_attempt_from_either_side,
    the_last_sender_wakes_the_receiver,
    items_are_dropped_with_the_receiver,
);

#[test]
fn a_name_changes_no_bound() {
    use pdbg::sync::mpsc::{named_channel, named_sync_channel};

    let (sender, _receiver) = named_sync_channel("two", 2);
    assert_eq!((0..100).take_while(|&item| sender.try_send(item).is_ok()).count(), 2);
    let (sender, _receiver) = named_channel("any");
    assert!((0..100).all(|item| sender.send(item).is_ok()));
}
