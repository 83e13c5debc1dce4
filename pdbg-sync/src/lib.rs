//! The instrumented std::sync types of pdbg.
