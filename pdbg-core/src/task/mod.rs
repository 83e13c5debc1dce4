//! Async code and requests: polls, wakes, and the lengths of whole calls.

mod future;
mod label;
mod poll;
mod span;
mod waker;
mod whole_call;

pub use self::future::Polled;
pub use self::label::label_request;
pub use self::span::{SpanCall, SpanEntry};
pub use self::whole_call::WholeCall;
