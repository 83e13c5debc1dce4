//! The recorder behind pdbg.
