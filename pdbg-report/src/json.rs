//! The report as JSON.

use std::io::{self, Write};

use crate::Report;

/// Writes `report` as one line of JSON.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut out, report)?;
    out.write_all(b"\n")
}
