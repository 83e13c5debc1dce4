//! Tells from a stack what a task awaits, or what woke it. All that pdbg knows of async primitives is in
//! the two tables here.

use pdbg_core::record::Frame;

use super::mechanisms::plain_path;

/// What can be told from symbols alone, while the program runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AwaitClass {
    /// Its turn: at a lock, for a permit, or for room in a channel.
    Turn,
    /// Word that something has changed, which whoever comes first may take. Some pools are built on that.
    Notice,
    /// A timer or a socket.
    Event,
    /// Nothing: it lets other tasks run.
    Yield,
    /// Anything else that a task or a thread does for it.
    #[default]
    Signal,
}

/// The starts of paths. The innermost frame that has one decides.
const CLASSES: [(&str, AwaitClass); 21] = [
    ("tokio::sync::batch_semaphore::", AwaitClass::Turn),
    ("tokio::sync::mutex::", AwaitClass::Turn),
    ("tokio::sync::rwlock::", AwaitClass::Turn),
    ("tokio::sync::semaphore::", AwaitClass::Turn),
    ("async_lock::", AwaitClass::Turn),
    ("futures_util::lock::", AwaitClass::Turn),
    ("tokio::runtime::time", AwaitClass::Event),
    ("tokio::runtime::io::", AwaitClass::Event),
    ("tokio::runtime::driver::", AwaitClass::Event),
    ("tokio::time::", AwaitClass::Event),
    ("async_io::", AwaitClass::Event),
    ("futures_timer::", AwaitClass::Event),
    ("tokio::runtime::scheduler::defer::", AwaitClass::Yield),
    ("tokio::runtime::context::defer", AwaitClass::Yield),
    ("tokio::task::yield_now::", AwaitClass::Yield),
    ("tokio::task::coop::", AwaitClass::Yield),
    ("tokio::sync::mpsc::", AwaitClass::Signal),
    ("tokio::sync::oneshot::", AwaitClass::Signal),
    ("tokio::sync::notify::", AwaitClass::Notice),
    // Beyond these lies only how the waker's own task was run.
    ("tokio::runtime::task::", AwaitClass::Signal),
    ("async_task::", AwaitClass::Signal),
];

/// The class of a stack whose frames are innermost first, if any of them tells.
pub fn await_class(frames: &[Frame]) -> Option<AwaitClass> {
    frames.iter().find_map(|frame| {
        let path = plain_path(&frame.function);
        CLASSES.into_iter().find(|(start, _)| path.starts_with(start)).map(|(_, class)| class)
    })
}

/// What a task waits at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Mutex,
    RwLock,
    Semaphore,
    Pool,
    /// It is built on a semaphore, and has been inlined beyond recognition.
    Queue,
    Channel,
    FullChannel,
    Reply,
    Notification,
    Join,
}

use Primitive::*;

/// The starts of paths, with what must follow somewhere. An inlined function has the path of its file.
const PRIMITIVES: [(&str, &str, Primitive); 30] = [
    ("deadpool", "", Pool),
    ("bb8", "", Pool),
    ("mobc", "", Pool),
    ("sqlx", "pool", Pool),
    ("tokio::sync::mutex", "", Mutex),
    ("async_lock::mutex", "", Mutex),
    ("futures_util::lock", "", Mutex),
    ("tokio::sync::rwlock", "", RwLock),
    ("async_lock::rwlock", "", RwLock),
    ("tokio::sync::semaphore", "", Semaphore),
    ("async_lock::semaphore", "", Semaphore),
    ("tokio_util::sync::poll_semaphore", "", Semaphore),
    ("tokio::sync::batch_semaphore", "", Queue),
    ("tokio::sync::mpsc", "", Channel),
    ("async_channel", "Send", FullChannel),
    ("async_channel", "", Channel),
    ("flume", "Send", FullChannel),
    ("flume", "", Channel),
    ("futures_channel::mpsc", "Sender", FullChannel),
    ("futures_channel::mpsc", "", Channel),
    ("tokio::sync::oneshot", "", Reply),
    ("futures_channel::oneshot", "", Reply),
    ("tokio::sync::notify", "", Notification),
    ("tokio::sync::watch", "", Notification),
    ("tokio::sync::broadcast", "", Notification),
    ("tokio::sync::barrier", "", Notification),
    ("tokio::runtime::task", "", Join),
    ("tokio::task::join_set", "", Join),
    ("async_task", "", Join),
    ("blocking::", "", Join),
];

impl Primitive {
    /// The primitive that the function with this `name` belongs to.
    pub fn of(name: &str) -> Option<Self> {
        let path = plain_path(name);
        let is_it = |(start, part, _): &(&str, &str, _)| {
            path.strip_prefix(start).is_some_and(|rest| rest.contains(part))
        };
        PRIMITIVES.into_iter().find(is_it).map(|known| known.2)
    }

    pub fn name(self) -> &'static str {
        match self {
            Mutex => "mutex",
            RwLock => "rwlock",
            Semaphore => "semaphore",
            Pool => "pool",
            Queue => "lock or semaphore",
            Channel => "empty channel",
            FullChannel => "full channel",
            Reply => "oneshot channel",
            Notification => "notification",
            Join => "join handle",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_known_frame_gives_the_class_and_arguments_give_none() {
        let class = |names: &[&str]| {
            let frame = |name: &&str| Frame { function: (*name).to_owned(), ..Frame::default() };
            await_class(&names.iter().map(frame).collect::<Vec<_>>())
        };
        let (acquire, task) = (
            "<tokio::sync::batch_semaphore::Acquire as Future>::poll",
            "tokio::runtime::task::raw::poll",
        );
        assert_eq!(
            class(&[acquire, "tokio::sync::mpsc::bounded::Sender<T>::send"]),
            Some(AwaitClass::Turn)
        );
        assert_eq!(class(&["tokio::runtime::context::defer", acquire]), Some(AwaitClass::Yield));
        assert_eq!(
            class(&["app::fire", task, "tokio::runtime::driver::park"]),
            Some(AwaitClass::Signal)
        );
        assert_eq!(class(&["app::run<tokio::time::sleep::Sleep>"]), None);
    }
}
