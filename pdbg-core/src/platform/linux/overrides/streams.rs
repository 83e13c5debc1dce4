//! Overrides `freopen`, by which a host may send its standard error to another file.

use std::ffi::c_char;

use libc::FILE;

use crate::platform::unix::inherited;

type Text = *const c_char;

real! {
    real_freopen: unsafe extern "C" fn(Text, Text, *mut FILE) -> *mut FILE = c"freopen";
}

export_weakly!(freopen freopen64);

unsafe extern "C" fn freopen(path: Text, mode: Text, stream: *mut FILE) -> *mut FILE {
    // SAFETY: the host's own call, which gives null or a stream.
    unsafe {
        let stream = real_freopen()(path, mode, stream);
        if !stream.is_null() {
            inherited::note_redirected(libc::fileno(stream));
        }
        stream
    }
}

/// In a 64-bit program the two are one.
use freopen as freopen64;
