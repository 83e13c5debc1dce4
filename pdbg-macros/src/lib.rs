//! The #[probe] attribute of pdbg.
