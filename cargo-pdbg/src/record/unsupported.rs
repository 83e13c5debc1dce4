//! Stands in for `platform/` where there is no library to preload.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pdbg_report::Report;

use crate::failure::{Failure, Result};

pub enum Library {}

impl Library {
    pub fn install() -> Result<Self> {
        Err(Failure::new(
            "a program that does not link pdbg can be recorded only on Linux with glibc, on x86-64 or aarch64. Add pdbg to [dependencies], and `use pdbg as _;` to the program.",
        ))
    }

    pub fn preload(&self, _: &mut Command, _: &Path) {
        match *self {}
    }
}

pub enum Observer {}

impl Observer {
    pub fn new(_: u32, _: &Command, _: String) -> Option<Self> {
        None
    }

    pub fn sample(&mut self) -> Duration {
        match *self {}
    }

    pub fn report(&self) -> Report {
        match *self {}
    }
}

pub fn why_not_preloaded(_: &Command) -> Option<String> {
    None
}

pub fn children_cpu_time() -> Duration {
    Duration::ZERO
}
