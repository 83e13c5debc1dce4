//! Replaces files whole, by way of scratch files beside them.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use pdbg_core::Outlet;
use pdbg_report::OutputTarget;

pub(super) type Content<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// A scratch file's path: `path`, followed by the process's id and `extension`.
pub(super) fn scratch_path(path: &Path, extension: &str) -> PathBuf {
    let mut scratch = path.as_os_str().to_owned();
    scratch.push(format!(".{}.{extension}", std::process::id()));
    scratch.into()
}

pub(super) fn create_anew(path: &Path) -> io::Result<File> {
    // A file left by a process that had this id, or a link that somebody has put in the way.
    let _ = fs::remove_file(path);
    File::create_new(path)
}

/// Replaces a file in one step, so that a reader never sees half of one and a failure loses nothing.
pub fn write_file(path: &Path, content: Content<'_>) -> io::Result<()> {
    let fill = |outlet: Outlet| {
        let mut outlet = BufWriter::new(outlet);
        content(&mut outlet).and_then(|()| outlet.flush())
    };
    let path = match OutputTarget::of(path) {
        OutputTarget::Descriptor(number) => return fill(Outlet::inherited(number)?),
        OutputTarget::InPlace => return fill(Outlet::in_place(path)?),
        OutputTarget::Replaceable(path) => path,
    };
    let temporary = scratch_path(&path, "tmp");
    let file = create_anew(&temporary)?;
    if let Ok(old) = fs::metadata(&path) {
        let _ = file.set_permissions(old.permissions());
    }
    fill(Outlet::file(file))
        .and_then(|()| fs::rename(&temporary, &path))
        .inspect_err(|_| _ = fs::remove_file(&temporary))
}
