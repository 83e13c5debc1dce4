//! Reads a program's file, to tell before it starts whether the loader will take pdbg's library.

use std::env;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::abi::{EM_AARCH64, EM_X86_64, PT_INTERP};
use elf::endian::AnyEndian;
use elf::file::Class;
use rustix::fs::{Access, Mode, access, fgetxattr};
use rustix::process::{getgid, getuid};

/// The processor's number in a program's header, and the usual path of glibc's loader for it.
const MACHINE: u16 = if cfg!(target_arch = "x86_64") { EM_X86_64 } else { EM_AARCH64 };
pub(super) const GLIBC_LOADER: &str =
    if MACHINE == EM_X86_64 { "/lib64/ld-linux-x86-64.so.2" } else { "/lib/ld-linux-aarch64.so.1" };

/// Why a program will not load the library.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// It has no loader. Its children may have one.
    Static,
    /// The loader ignores `LD_PRELOAD` for a program that gains rights.
    Privileged,
    /// It is for another libc or processor, whose loader would refuse to start it, or complain.
    ForeignLoader,
}

/// Why the program of `command` will not load the library, and what to do about that.
pub fn why_not_preloaded(command: &Command) -> Option<String> {
    let (why, advice) = match obstacle(command)? {
        Obstacle::Static => ("is linked statically", "Link it dynamically with glibc"),
        Obstacle::Privileged => {
            ("runs with special rights", "Record a copy that has no such rights")
        }
        Obstacle::ForeignLoader => ("is not for this processor with glibc", "Build it for that"),
    };
    Some(format!("it {why}. {advice}, or add pdbg to its dependencies"))
}

/// A script has none, and nor has a file that cannot be found or read.
pub(super) fn obstacle(command: &Command) -> Option<Obstacle> {
    let path = program_file(command)?;
    let metadata = path.metadata().ok()?;
    let mode = Mode::from_raw_mode(metadata.mode());
    let is_set_id = (mode.contains(Mode::SUID) && metadata.uid() != getuid().as_raw())
        || (mode.contains(Mode::SGID) && metadata.gid() != getgid().as_raw());
    if is_set_id {
        return Some(Obstacle::Privileged);
    }
    let file = File::open(path).ok()?;
    if !getuid().is_root() && fgetxattr(&file, "security.capability", &mut [0_u8; 0]).is_ok() {
        return Some(Obstacle::Privileged);
    }
    let elf = ElfStream::<AnyEndian, _>::open_stream(&file).ok()?;
    let Some(loader) = elf.segments().iter().find(|segment| segment.p_type == PT_INTERP) else {
        return Some(Obstacle::Static);
    };
    // The loader's path ends with a zero byte, and may lie in any folder.
    let wanted = format!("{}\0", &GLIBC_LOADER[GLIBC_LOADER.rfind('/')?..]);
    let mut name = vec![0; wanted.len()];
    let start = loader.p_offset.saturating_add(loader.p_filesz).saturating_sub(name.len() as u64);
    file.read_exact_at(&mut name, start).ok()?;
    let is_native = (elf.ehdr.class, elf.ehdr.e_machine) == (Class::ELF64, MACHINE);
    (!is_native || name != wanted.as_bytes()).then_some(Obstacle::ForeignLoader)
}

/// The file that `command` would run, found as `execvp` finds it.
fn program_file(command: &Command) -> Option<PathBuf> {
    let name = Path::new(command.get_program());
    let is_program = |file: &PathBuf| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(command.get_current_dir().unwrap_or("".as_ref()).join(name))
            .filter(is_program);
    }
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(name)).find(is_program)
}
