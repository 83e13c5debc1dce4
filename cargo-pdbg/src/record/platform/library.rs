//! The library that travels inside the command: puts it in a file, and in a command's `LD_PRELOAD`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use pdbg_report::settings::RECORD_VARIABLE;
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::executable::GLIBC_LOADER;
use super::executable::{Obstacle, obstacle};
use crate::failure::{Context, Failure, Result};
use crate::files::{cache_directory, scratch_directory};

/// Its bytes, and their hash.
static LIBRARY: (&[u8], u64) = pdbg_embed::include_cdylib!(pdbg_preload);

/// The library, in a file that the loader can map.
pub struct Library {
    path: PathBuf,
    _scratch: Option<TempDir>,
}

impl Library {
    /// The user's cache comes first, since a process may outlive the command, and the loader would
    /// complain of a missing file in every program that it then ran.
    pub fn install() -> Result<Self> {
        if LIBRARY.0.is_empty() {
            return Err(Failure::new(
                "this cargo-pdbg has no library to preload, as happens when it is linked statically. Install it again without `crt-static`.",
            ));
        }
        if let Some(Ok(path)) = cache_directory().map(|cache| save_in(&cache)) {
            return Ok(Self { path, _scratch: None });
        }
        let scratch = scratch_directory()?;
        let path =
            save_in(scratch.path()).context("save pdbg's library in XDG_CACHE_HOME or TMPDIR")?;
        Ok(Self { path, _scratch: Some(scratch) })
    }

    /// Has every process of `command` save its report in `directory`.
    pub fn preload(&self, command: &mut Command, directory: &Path) {
        command.env(RECORD_VARIABLE, directory);
        if obstacle(command) == Some(Obstacle::ForeignLoader) {
            return;
        }
        let own = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let others = own.map_or(env::var_os("LD_PRELOAD"), |(_, value)| value.map(OsString::from));
        let all: Vec<OsString> = [self.path.clone().into()].into_iter().chain(others).collect();
        command.env("LD_PRELOAD", all.join(":".as_ref()));
    }
}

/// Saves the library below `directory`, and returns its name for `LD_PRELOAD`.
///
/// That name has the token `$LIB`, which each loader expands to its own folder for libraries, and
/// musl's leaves alone. So a child with another libc does not find the library, and starts without it.
/// If it found the library, it would fail to link that, and not start.
fn save_in(directory: &Path) -> io::Result<PathBuf> {
    let directory = std::path::absolute(directory)?;
    if directory.to_string_lossy().contains([' ', ':', '$']) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a space, a colon or a dollar sign"));
    }
    if statvfs(&directory)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("the file system is mounted noexec"));
    }
    let (bytes, name) = (LIBRARY.0, format!("libpdbg-{:016x}.so", LIBRARY.1));
    let (token, expansion) =
        lib_token_value(&directory).map(|value| ("$LIB", value)).unwrap_or_default();
    let folder = directory.join(expansion);
    // Reading it back would take longer than all else before the program starts. It is saved with a
    // time that any write would change.
    let is_intact = |saved: fs::Metadata| saved.len() == bytes.len() as u64 && saved.mtime() == 0;
    if !fs::metadata(folder.join(&name)).is_ok_and(is_intact) {
        fs::create_dir_all(&folder)?;
        // A new file, since running programs may have the old one mapped.
        let mut file =
            tempfile::Builder::new().make_in(&folder, |new| fs::File::create_new(new))?;
        file.write_all(bytes)?;
        file.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
        file.as_file().sync_all()?;
        file.persist(folder.join(&name))?;
    }
    Ok(directory.join(token).join(name))
}

/// What the system's loader puts in the place of `$LIB`. It tells that from glibc 2.33 on, and the
/// answer of each loader is kept as a link in `directory`.
fn lib_token_value(directory: &Path) -> Option<PathBuf> {
    let loader = fs::metadata(GLIBC_LOADER).ok()?;
    let link = directory.join(format!("loader-{}-{}", loader.len(), loader.mtime()));
    fs::read_link(&link).ok().or_else(|| {
        let printed =
            Command::new(GLIBC_LOADER).arg("--list-diagnostics").stdin(Stdio::null()).output();
        let printed = String::from_utf8_lossy(&printed.ok()?.stdout).into_owned();
        let value = printed.lines().find_map(|line| line.strip_prefix("dl_dst_lib="))?;
        let value = PathBuf::from(value.trim_matches(['"', '/']));
        // Without the link, the loader is asked again.
        let _ = symlink(&value, link);
        Some(value)
    })
}
