//! Holds the wrappers to the types and the behaviour of what they wrap. Run it on and off.

#[macro_use]
mod compare;

mod channels;
#[cfg(all(feature = "enabled", target_os = "linux"))]
mod hidden;
mod parking_lot_locks;
#[cfg(feature = "serde")]
mod serialization;
mod std_locks;
mod threads;
mod types;
