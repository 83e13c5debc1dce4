//! The label that a program gives a request as it runs.

use std::fmt::{self, Display, Write};

use crate::record::{LABEL_PART_BYTES, TaskEvent};
use crate::state::task_window;
use crate::thread;

const MAX_LABEL_BYTES: usize = 7 * LABEL_PART_BYTES;

/// As much of a text as fits, in whole characters.
struct LabelText {
    bytes: [u8; MAX_LABEL_BYTES],
    len: usize,
    is_cut: bool,
}

impl Write for LabelText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // `format!` would panic at an error that some `Display` passed on, so the rest is ignored.
        let room = if self.is_cut { 0 } else { MAX_LABEL_BYTES - self.len };
        let part = &text.as_bytes()[..text.floor_char_boundary(room)];
        self.bytes[self.len..][..part.len()].copy_from_slice(part);
        self.len += part.len();
        self.is_cut |= part.len() < text.len();
        Ok(())
    }
}

/// Labels the request that is running, if requests are being traced.
pub fn label_request(label: &dyn Display) {
    if !task_window::is_open() {
        return;
    }
    let mut text = LabelText { bytes: [0; MAX_LABEL_BYTES], len: 0, is_cut: false };
    _ = write!(text, "{label}");
    let parts = &text.bytes.as_chunks().0[..text.len.div_ceil(LABEL_PART_BYTES)];
    thread::update(&mut |recorder| {
        for (index, &bytes) in parts.iter().enumerate() {
            recorder.annotate_stretch(TaskEvent::Label { bytes, is_first: index == 0 });
        }
    });
}
