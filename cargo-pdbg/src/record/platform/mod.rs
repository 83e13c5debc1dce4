//! What recording needs of Linux with glibc.

mod executable;
mod library;
mod observer;

pub use self::executable::why_not_preloaded;
pub use self::library::Library;
pub use self::observer::{Observer, children_cpu_time};
