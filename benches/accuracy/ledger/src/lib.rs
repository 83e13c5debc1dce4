//! Stands for a third-party crate: it has a lock that its users cannot wrap, and no probes.

use std::sync::Mutex;

/// The checksums of some records, in the order that they came.
#[derive(Default)]
pub struct Ledger {
    checksums: Mutex<Vec<u64>>,
}

impl Ledger {
    /// Adds a record, and holds the lock while reading it.
    pub fn append(&self, record: &[u8]) {
        let mut checksums = self.checksums.lock().unwrap();
        checksums.push(checksum(record));
    }

    /// Adds a record by its [`checksum`].
    pub fn append_checksum(&self, checksum: u64) {
        self.checksums.lock().unwrap().push(checksum);
    }
}

/// A hash of every byte of `record`.
pub fn checksum(record: &[u8]) -> u64 {
    let mut sum = 1_u64;
    for &byte in record {
        sum = (sum ^ (sum >> 23) ^ u64::from(byte)).wrapping_mul(0x5851_f42d_4c95_7f2d);
    }
    sum
}
