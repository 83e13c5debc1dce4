//! A discovery actor sleeps in its main loop before it retries a peer, so the connections in its
//! mailbox wait too. The fix sends the actor a delayed message.

use std::time::Duration;

use pdbg::probe;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use crate::support::{compute, millis, open_loop, runtime};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "sleep_in_actor",
    source: Some("elfo#152"),
    file: file!(),
    kinds: &["slow-stage", "inappropriate-sync", "tail-latency"],
    functions: &["on_peer_failed"],
    run,
};

const RETRY_DELAY: Duration = millis(50);
const CONNECTIONS_PER_FAILURE: u32 = 200;

enum Message {
    Connect(oneshot::Sender<()>),
    PeerFailed,
    Retry,
}

type Address = mpsc::UnboundedSender<Message>;

#[probe]
async fn open_connection() {
    compute(60);
}

#[probe]
async fn on_peer_failed(own_address: &Address, variant: Variant) {
    match variant {
        Variant::Flawed => {
            sleep(RETRY_DELAY).await;
            open_connection().await;
        }
        Variant::Fixed => {
            let own_address = own_address.clone();
            tokio::spawn(async move {
                sleep(RETRY_DELAY).await;
                _ = own_address.send(Message::Retry);
            });
        }
    }
}

#[probe]
async fn discover(mut mailbox: mpsc::UnboundedReceiver<Message>, own: Address, variant: Variant) {
    while let Some(message) = mailbox.recv().await {
        match message {
            Message::Connect(reply) => {
                open_connection().await;
                _ = reply.send(());
            }
            Message::PeerFailed => on_peer_failed(&own, variant).await,
            Message::Retry => open_connection().await,
        }
    }
}

#[probe]
async fn greet_peer() {
    sleep(millis(1)).await;
}

#[probe(request)]
async fn connect(discovery: Address, index: u32) {
    let (reply, opened) = oneshot::channel();
    discovery.send(Message::Connect(reply)).unwrap();
    opened.await.unwrap();
    greet_peer().await;
    if index % CONNECTIONS_PER_FAILURE == 100 {
        discovery.send(Message::PeerFailed).unwrap();
    }
}

fn run(variant: Variant) -> Vec<Duration> {
    let runtime = runtime();
    let (discovery, mailbox) = mpsc::unbounded_channel();
    runtime.spawn(discover(mailbox, discovery.clone(), variant));
    open_loop(&runtime, 800, |index| connect(discovery.clone(), index))
}
