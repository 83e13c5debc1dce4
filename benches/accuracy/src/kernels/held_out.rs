//! The kernels that were written once the method was fixed.

use super::Kernel;

/// Nothing in the method was changed for them.
pub const HELD_OUT: &[Kernel] = &[];
