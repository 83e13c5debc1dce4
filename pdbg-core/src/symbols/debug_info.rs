//! The line tables and inlined frames of the program or of one library.

use std::cell::RefCell;
use std::ffi::{CStr, OsStr};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::gimli::{DebugCuIndex, Dwarf, EndianSlice, NativeEndian, RangeLists, SectionId};
use addr2line::{Context, FrameIter, LookupContinuation, LookupResult, SplitDwarfLoad};

use super::elf::ElfFile;
use super::objects::LoadedObject;
use super::symbol_table::{self, SymbolTable, demangle};
use crate::memory::address_space;
use crate::os::process;
use crate::record::Frame;

type Bytes = EndianSlice<'static, NativeEndian>;

/// The sections of a `.dwp` file that tell of functions and lines.
const PACKAGE_SECTIONS: [SectionId; 7] = [
    SectionId::DebugCuIndex,
    SectionId::DebugAbbrev,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

#[derive(Default)]
pub(crate) struct DebugInfo {
    dwarf: Option<Context<Bytes>>,
    /// The `PACKAGE_SECTIONS` of a build with `split-debuginfo = "packed"`.
    package: [Option<&'static [u8]>; PACKAGE_SECTIONS.len()],
    symbols: Option<SymbolTable>,
    is_program: bool,
    /// What loading has added to every address.
    load_bias: u64,
    /// The mapped files that are not the program, as they were when they were opened.
    other_files: RefCell<Vec<(PathBuf, FileVersion)>>,
}

/// A file's inode, length and time of last change.
type FileVersion = (u64, u64, i64, i64);

fn version(file: &Metadata) -> FileVersion {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl DebugInfo {
    /// Returns `None` if the object's file is out of reach, or has been replaced by another.
    pub(super) fn of(object: &LoadedObject) -> Option<Self> {
        let mut this = Self {
            load_bias: object.load_bias,
            is_program: object.is_program(),
            ..Self::default()
        };
        // The name that it was loaded by may be relative to a directory that the host has left.
        let path = object.path.is_absolute().then(|| object.path.clone());
        let path = path.or_else(|| mapped_file(object.start())).unwrap_or(object.path.clone());
        // The link leads to the program's file even after that has been deleted or replaced.
        let by_link = || ElfFile::open(Path::new("/proc/thread-self/exe"));
        let is_it = |file: &ElfFile| file.begins_with(&object.head);
        let file = match this.is_program {
            true => ElfFile::open(&path).filter(is_it).or_else(by_link),
            false => this.open_other(path.clone()),
        };
        this.read(file.filter(is_it)?, &path);
        Some(this)
    }

    /// Takes a stripped program's symbols from its separate file, so that the kinds of its waits are
    /// known while it runs. They are copied, since that file may be rewritten.
    pub(crate) fn find_stripped_symbols() {
        let find = || {
            let path =
                symbol_table::is_stripped().then(|| std::fs::read_link("/proc/self/exe"))?.ok()?;
            let file = Self::default().separate_file(&ElfFile::open(&path)?, &path)?;
            SymbolTable::map(&file, symbol_table::program_load_bias(&file))
        };
        if let Some(table) = find() {
            symbol_table::PROGRAM.get_or_init(|| table.copied());
        }
    }

    fn read(&mut self, file: ElfFile, path: &Path) {
        // Where a system library has its debugging information installed, that takes tens of megabytes.
        let is_of_system = !self.is_program
            && ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
                .iter()
                .any(|folder| path.starts_with(folder));
        let separate =
            (!is_of_system && !has_dwarf(&file)).then(|| self.separate_file(&file, path));
        let full = separate.as_ref().and_then(Option::as_ref).unwrap_or(&file);
        if !self.is_program || symbol_table::PROGRAM.get().is_none() {
            self.symbols = SymbolTable::map(full, self.load_bias)
                .or_else(|| SymbolTable::map_exported(&file, self.load_bias));
        }
        if is_of_system
            || !has_dwarf(full)
            || !address_space::can_spare(full.metadata.len() as usize)
        {
            return;
        }
        self.dwarf = Context::from_dwarf(load(&|id| full.map(full.named(id.name())?))).ok();
        if let Some(package) = self.open_other(path.with_added_extension("dwp")) {
            for (bytes, &id) in self.package.iter_mut().zip(&PACKAGE_SECTIONS) {
                *bytes = split_section(&package, id);
            }
        }
    }

    #[inline(never)]
    fn open_other(&self, path: PathBuf) -> Option<ElfFile> {
        let file = ElfFile::open(&path)?;
        self.other_files.borrow_mut().push((path, version(&file.metadata)));
        Some(file)
    }

    /// Whether every mapped file is as it was. A new build rewrites debugging files in place, and a
    /// read past the end of one would kill the host with `SIGBUS`.
    fn is_intact(&self) -> bool {
        let is_same =
            |(path, then): &(PathBuf, _)| path.metadata().is_ok_and(|now| version(&now) == *then);
        self.other_files.borrow().iter().all(is_same)
    }

    /// The file with a stripped one's debugging information, in the places where debuggers look.
    fn separate_file(&self, file: &ElfFile, path: &Path) -> Option<ElfFile> {
        /// A note begins with three lengths and its owner's name.
        const NOTE_HEADER_BYTES: usize = 16;
        let build_id = |file: &ElfFile| file.map(file.named(".note.gnu.build-id")?);
        let (id, system, folder) = (build_id(file), Path::new("/usr/lib/debug"), path.parent()?);
        let mut places = Vec::new();
        // `objcopy --add-gnu-debuglink` gives its name.
        if let Some(link) = file.named(".gnu_debuglink").and_then(|link| file.map(link)) {
            let name = OsStr::from_bytes(CStr::from_bytes_until_nul(link).ok()?.to_bytes());
            let in_system = system.join(folder.strip_prefix("/").ok()?);
            places =
                vec![folder.join(name), folder.join(".debug").join(name), in_system.join(name)];
        }
        if let Some([first, rest @ ..]) = id.and_then(|id| id.get(NOTE_HEADER_BYTES..)) {
            let rest = rest.iter().fold(String::new(), |text, byte| format!("{text}{byte:02x}"));
            places.push(system.join(format!(".build-id/{first:02x}/{rest}.debug")));
        }
        // That of an older build would give wrong names.
        let is_it = |other: &ElfFile| has_dwarf(other) && build_id(other) == id;
        places.into_iter().find_map(|place| self.open_other(place).filter(is_it))
    }

    fn find_frames(&self, as_linked: u64) -> Option<FrameIter<'_, Bytes>> {
        let mut lookup = self.dwarf.as_ref()?.find_frames(as_linked);
        loop {
            lookup = match lookup {
                LookupResult::Output(frames) => return frames.ok(),
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.split_unit(&load).map(Arc::new))
                }
            };
        }
    }

    /// A unit's functions, from the package or else from the unit's own `.dwo` file.
    fn split_unit(&self, unit: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        let mut dwarf = self.packed_unit(unit.dwo_id.0).or_else(|| {
            let as_path = |bytes: Bytes| Path::new(OsStr::from_bytes(bytes.slice()));
            let folder = as_path(unit.comp_dir.unwrap_or_default());
            let file = self.open_other(folder.join(as_path(unit.path?)))?;
            Some(load(&|id| split_section(&file, id)))
        })?;
        dwarf.make_dwo(&unit.parent);
        Some(dwarf)
    }

    fn packed_unit(&self, dwo_id: u64) -> Option<Dwarf<Bytes>> {
        let whole = |id| self.package[PACKAGE_SECTIONS.iter().position(|&other| other == id)?];
        let index =
            DebugCuIndex::new(whole(SectionId::DebugCuIndex)?, NativeEndian).index().ok()?;
        let parts = index.sections(index.find(dwo_id)?).ok()?;
        Some(load(&|id| match parts.clone().find(|part| part.section.section_id() == id) {
            Some(part) => whole(id)?.get(part.offset as usize..)?.get(..part.size as usize),
            // All units share the strings.
            None => whole(id).filter(|_| id == SectionId::DebugStr),
        }))
    }

    /// The functions that the instruction before `address` is in, the innermost inlined one first.
    pub(super) fn frames_at(&self, address: u64, with_lines: bool) -> Vec<Frame> {
        let (mut frames, is_intact) = (Vec::new(), self.is_intact());
        let as_linked = address.wrapping_sub(1).wrapping_sub(self.load_bias);
        if with_lines
            && is_intact
            && let Some(mut found) = self.find_frames(as_linked)
        {
            while let Ok(Some(addr2line::Frame { function, location, .. })) = found.next() {
                let (file, line) = location.map_or((None, None), |at| (at.file, at.line));
                frames.push(Frame {
                    address,
                    function: function.map(|it| demangle(it.name.slice())).unwrap_or_default(),
                    file: with_usual_path_of_std(file.unwrap_or_default()),
                    line: line.unwrap_or(0),
                    ..Frame::default()
                });
            }
        }
        if frames.is_empty() {
            frames.push(Frame { address, ..Frame::default() });
        }
        // Line tables alone give a function no path.
        let program = symbol_table::PROGRAM.get().filter(|_| self.is_program);
        if let Some(symbols) = program.or(self.symbols.as_ref().filter(|_| is_intact))
            && let (Some(name), [.., outermost]) = (symbols.function_before(address), &mut *frames)
            && !has_path(&outermost.function)
        {
            // Its arguments may be all that names a closure which has been inlined into it.
            let arguments = outermost.function.find('<').map_or("", |at| &outermost.function[at..]);
            let names_closure = arguments.contains("_env#") && !name.ends_with('>');
            outermost.function = name + if names_closure { arguments } else { "" };
        }
        frames
    }
}

/// The paths among a function's generic arguments are not its own.
fn has_path(name: &str) -> bool {
    name.starts_with('<') || name.split('<').next().is_some_and(|own| own.contains("::"))
}

/// Where the toolchain has std's source, the compiler gives the paths of that copy.
fn with_usual_path_of_std(file: &str) -> String {
    let in_std = file.split_once("/lib/rustlib/src/rust/");
    in_std.map_or_else(|| file.to_owned(), |(_, file)| format!("/rustc/src/{file}"))
}

fn has_dwarf(file: &ElfFile) -> bool {
    file.named(".debug_info").is_some()
}

fn split_section(file: &ElfFile, id: SectionId) -> Option<&'static [u8]> {
    file.map(file.named(id.dwo_name()?)?)
}

/// Loads only what tells of functions and lines, since a compressed section costs time. One that is
/// missing reads as empty.
#[inline(never)]
fn load(section: &dyn Fn(SectionId) -> Option<&'static [u8]>) -> Dwarf<Bytes> {
    let bytes = |id| Bytes::new(section(id).unwrap_or_default(), NativeEndian);
    let (ranges, range_lists) = (bytes(SectionId::DebugRanges), bytes(SectionId::DebugRngLists));
    Dwarf {
        debug_abbrev: bytes(SectionId::DebugAbbrev).into(),
        debug_addr: bytes(SectionId::DebugAddr).into(),
        debug_aranges: bytes(SectionId::DebugAranges).into(),
        debug_info: bytes(SectionId::DebugInfo).into(),
        debug_line: bytes(SectionId::DebugLine).into(),
        debug_line_str: bytes(SectionId::DebugLineStr).into(),
        debug_str: bytes(SectionId::DebugStr).into(),
        debug_str_offsets: bytes(SectionId::DebugStrOffsets).into(),
        ranges: RangeLists::new(ranges.into(), range_lists.into()),
        ..Dwarf::default()
    }
}

/// The file that `address` was mapped from.
fn mapped_file(address: u64) -> Option<PathBuf> {
    let maps = process::read_proc("maps")?;
    let mappings = process::parse_maps(&maps);
    Some(mappings.iter().find(|mapping| mapping.bytes.contains(&(address as usize)))?.path.into())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const SOURCE: &str = "#[inline(always)] fn inner(word: *const u64) -> u64 {
        unsafe { *word }
    }
    #[no_mangle] pub fn outer(word: *const u64) -> u64 {
        inner(word)
    }";

    /// A folder with a library built from `SOURCE`, called `plain`.
    struct Build(PathBuf);

    impl Build {
        const RUSTC: &str =
            "rustc -O -Cdebuginfo=line-tables-only -Cprefer-dynamic --crate-type=cdylib tiny.rs";
        const LOAD_BIAS: u64 = 1 << 40;

        fn new(test: &str) -> Self {
            let build =
                Self(std::env::temp_dir().join(format!("pdbg-{test}-{}", std::process::id())));
            std::fs::create_dir_all(&build.0).unwrap();
            std::fs::write(build.0.join("tiny.rs"), SOURCE).unwrap();
            build.run(&format!("{} -o plain", Self::RUSTC));
            build
        }

        fn run(&self, line: &str) -> String {
            let output =
                Command::new("sh").args(["-c", line]).current_dir(&self.0).output().unwrap();
            assert!(output.status.success(), "{line}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        }

        fn read(&self, name: &str) -> Option<DebugInfo> {
            let path = self.0.join(name);
            let mut info = DebugInfo { load_bias: Self::LOAD_BIAS, ..DebugInfo::default() };
            info.read(ElfFile::open(&path)?, &path);
            Some(info)
        }

        /// An address in `outer`, by the symbols of the file `name`.
        fn address_in(&self, name: &str) -> u64 {
            let symbol = self.run(&format!("nm {name} | grep 'T outer$'"));
            Self::LOAD_BIAS + u64::from_str_radix(&symbol[..16], 16).unwrap() + 1
        }
    }

    impl Drop for Build {
        fn drop(&mut self) {
            std::fs::remove_dir_all(&self.0).unwrap();
        }
    }

    fn names(info: &DebugInfo, address: u64) -> Vec<String> {
        info.frames_at(address, true)
            .iter()
            .map(|it| format!("{}:{}", it.function, it.line))
            .collect()
    }

    #[test]
    fn inlined_frames_are_found_in_plain_compressed_separate_and_split_sections() {
        let build = Build::new("debug-info");
        build.run(&format!("{} -Csplit-debuginfo=packed -o packed", Build::RUSTC));
        build.run(&format!("{} -Csplit-debuginfo=unpacked -o unpacked", Build::RUSTC));
        build.run("objcopy --compress-debug-sections=zlib plain compressed");
        build.run("objcopy --only-keep-debug plain lines");
        build.run("objcopy --strip-all --add-gnu-debuglink=lines plain linked");
        build.run("objcopy --strip-debug plain bare");
        for name in ["plain", "compressed", "linked", "packed", "unpacked"] {
            let address = build.address_in(if name == "linked" { "plain" } else { name });
            assert_eq!(
                names(&build.read(name).unwrap(), address),
                ["inner:2", "outer:5"],
                "{name}"
            );
        }
        assert_eq!(names(&build.read("bare").unwrap(), build.address_in("bare")), ["outer:0"]);

        let (linked, packed) = (build.read("linked").unwrap(), build.read("packed").unwrap());
        assert!(linked.is_intact() && packed.is_intact());
        build.run("truncate --size=100 lines packed.dwp");
        assert!(!linked.is_intact() && !packed.is_intact());
    }

    #[test]
    fn a_damaged_file_or_a_fifo_is_passed_over() {
        let build = Build::new("damaged-elf");
        build.run("objcopy --compress-debug-sections=zlib plain && mkfifo fifo");
        assert!(build.read("fifo").is_none() && build.read(".").is_none());

        let (whole, address) =
            (std::fs::read(build.0.join("plain")).unwrap(), build.address_in("plain"));
        let headers = usize::from_ne_bytes(*whole[0x28..].first_chunk().unwrap());
        let names_in = |bytes: &[u8]| {
            // A new file each time, since the last is still mapped.
            let _ = std::fs::remove_file(build.0.join("damaged"));
            std::fs::write(build.0.join("damaged"), bytes).unwrap();
            Some(names(&build.read("damaged")?, address))
        };
        assert_eq!(names_in(&whole[..63]), None);
        assert_eq!(names_in(&whole[..headers]).unwrap(), [":0"]);
        // Each word of the file's header and of the sections' headers in turn.
        let mut outcomes = Vec::new();
        for word in (0..64).chain(headers..whole.len() - 7).step_by(8) {
            let mut bytes = whole.clone();
            bytes[word..word + 8].fill(0xFF);
            outcomes.extend(names_in(&bytes).map(|names| names.join(" ")));
        }
        for outcome in ["inner:2 outer:5", "outer:0", ":0"] {
            assert!(outcomes.iter().any(|it| it == outcome), "{outcome}: {outcomes:?}");
        }
    }

    #[test]
    fn the_running_program_and_its_libraries_are_found_with_their_load_addresses() {
        let name = |code: *const ()| {
            let frame = crate::symbols::frames_at(code.addr() as u64 + 1, true).pop().unwrap();
            (frame.function, frame.library)
        };
        let own = "pdbg_core::symbols::debug_info::has_dwarf";
        assert_eq!(name(has_dwarf as _), (own.to_owned(), String::new()));
        assert_eq!(name(libc::getppid as _).0, "getppid");
    }
}
