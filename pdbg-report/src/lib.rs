//! The analysis and the report of pdbg.
