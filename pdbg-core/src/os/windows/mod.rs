//! What only Windows needs, to keep out of the host's way.

pub(crate) mod loaded;
pub(super) mod stderr;
