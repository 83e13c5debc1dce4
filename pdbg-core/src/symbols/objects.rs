//! The program and the libraries that are or were loaded.
//!
//! They are found by reading the loader's list through the kernel. Asking the loader would take its
//! lock, which a forked child would inherit, and a library could be unmapped in the middle of a read.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::call_frames::CallFrameTables;
use super::elf::parse;
use crate::memory::{address_space, lock};
use crate::os::own_memory::{self, word_in};
use crate::os::process::{auxiliary_value, page_size};

/// The first bytes of a file have its headers and its build id, and so tell it from others.
const HEAD_BYTES: usize = 1_024;
/// The most libraries that are known, those that have been unloaded included.
const MAX_OBJECTS: usize = 4_096;
/// The most that is copied of one library's tables.
const MAX_COPIED_BYTES: u64 = 64 << 20;
/// No address of code has a bit set from here on.
const GENERATION_SHIFT: u32 = 48;

static OBJECTS: Mutex<LoadedObjects> = Mutex::new(LoadedObjects { all: Vec::new(), list_at: None });

pub(crate) fn loaded_objects() -> MutexGuard<'static, LoadedObjects> {
    lock(&OBJECTS)
}

pub(crate) struct LoadedObjects {
    /// The program is first.
    pub(super) all: Vec<LoadedObject>,
    /// Where the program's dynamic section is, which leads to the loader's list.
    list_at: Option<Range<u64>>,
}

pub(crate) struct LoadedObject {
    /// The name that it was loaded by. The program's is empty.
    pub(super) path: PathBuf,
    head_at: u64,
    pub(super) head: Vec<u8>,
    /// What loading has added to every address.
    pub(super) load_bias: u64,
    segments: Vec<Elf64_Phdr>,
    code: Range<u64>,
    /// One more than that of any object that was at its addresses before.
    generation: u64,
    is_loaded: bool,
    /// Read on first use.
    tables: Option<Option<CallFrameTables>>,
}

/// The address in memory of one that [`LoadedObject::tag`] has given.
pub(super) fn untagged(address: u64) -> u64 {
    address & ((1 << GENERATION_SHIFT) - 1)
}

impl LoadedObjects {
    /// The object whose code is at `address` now, as far as is known.
    pub(crate) fn at(&mut self, address: u64) -> Option<&mut LoadedObject> {
        self.all.iter_mut().find(|object| object.is_loaded && object.code.contains(&address))
    }

    /// The index of the object that a tagged address is or was in.
    pub(super) fn index_of(&self, tagged: u64) -> Option<usize> {
        self.all.iter().position(|object| {
            object.generation == tagged >> GENERATION_SHIFT
                && object.code.contains(&untagged(tagged))
        })
    }

    /// Checks that the library at `address` is still the one that it was. Returns false if it is not.
    pub(crate) fn confirm(&mut self, address: u64) -> bool {
        self.at(address).is_none_or(LoadedObject::confirm)
    }

    /// Learns of the objects that have been loaded since the last call.
    pub(crate) fn refresh(&mut self) {
        if self.all.is_empty() {
            let headers = auxiliary_value(libc::AT_PHDR);
            self.add((headers - headers % page_size()) as u64, PathBuf::new());
            let Some(program) = self.all.first() else { return };
            self.list_at = program.segment(libc::PT_DYNAMIC);
            self.add(auxiliary_value(libc::AT_SYSINFO_EHDR) as u64, "[vdso]".into());
        }
        let mut next = self.first_link();
        for _ in 0..MAX_OBJECTS {
            // A `link_map` begins with the load address, the name, the dynamic section and the next.
            let link = own_memory::bytes(next.unwrap_or(0), 32);
            let (Some(start), Some(name)) = (word_in(&link, 0), word_in(&link, 8)) else { return };
            let is_it = |known: &LoadedObject| known.is_loaded && known.load_bias == start;
            if !self.all.iter().any(is_it) {
                let name = own_memory::bytes(name, libc::PATH_MAX as usize);
                let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes();
                self.add(start, OsStr::from_bytes(name).into());
            }
            next = word_in(&link, 24);
        }
    }

    /// The dynamic section's `DT_DEBUG` points to an `r_debug`, whose second word is the list.
    fn first_link(&self) -> Option<u64> {
        const DT_DEBUG: u64 = 21;
        let Range { start, end } = self.list_at.clone()?;
        let entries = own_memory::bytes(start, (end - start) as usize);
        let entry = entries.chunks(16).find(|entry| word_in(entry, 0) == Some(DT_DEBUG))?;
        word_in(&own_memory::bytes(word_in(entry, 8)?, 16), 8)
    }

    fn add(&mut self, head_at: u64, path: PathBuf) {
        let new = LoadedObject::read(head_at, path).filter(|_| self.all.len() < MAX_OBJECTS);
        let Some(mut new) = new else { return };
        for old in &mut self.all {
            if old.code.start < new.code.end && new.code.start < old.code.end {
                // The same library has been loaded again.
                old.is_loaded = old.head_at == new.head_at && old.head == new.head;
                if old.is_loaded {
                    return;
                }
                new.generation = new.generation.max(old.generation + 1);
            }
        }
        self.all.push(new);
    }
}

impl LoadedObject {
    fn read(head_at: u64, path: PathBuf) -> Option<Self> {
        let head = own_memory::bytes(head_at, HEAD_BYTES);
        // SAFETY: the struct has only integers.
        let header: Elf64_Ehdr =
            unsafe { parse(&head) }.filter(|_| head.starts_with(b"\x7fELF"))?;
        let len = size_of::<Elf64_Phdr>();
        let table = own_memory::bytes(
            head_at.checked_add(header.e_phoff)?,
            len * usize::from(header.e_phnum),
        );
        let (mut segments, mut code) = (Vec::<Elf64_Phdr>::new(), None::<Range<u64>>);
        for entry in table.chunks(len) {
            // SAFETY: the struct has only integers.
            segments.push(unsafe { parse(entry) }?);
        }
        let first = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD)?;
        let load_bias = head_at.wrapping_sub(first.p_vaddr.wrapping_sub(first.p_offset));
        for segment in &segments {
            if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_X != 0 {
                let own = addresses(segment, load_bias);
                code = Some(code.map_or(own.start, |code| code.start)..own.end);
            }
        }
        let (generation, is_loaded, tables) = (0, true, None);
        Some(Self {
            path,
            head_at,
            head,
            load_bias,
            segments,
            code: code?,
            generation,
            is_loaded,
            tables,
        })
    }

    fn confirm(&mut self) -> bool {
        self.is_loaded &=
            self.is_program() || own_memory::bytes(self.head_at, HEAD_BYTES) == self.head;
        self.is_loaded
    }

    pub(crate) fn is_program(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// The first address of its code, which stands for it.
    pub(crate) fn start(&self) -> u64 {
        self.code.start
    }

    /// The bits that tell its addresses from those of other objects that were at the same place.
    pub(crate) fn tag(&self) -> u64 {
        self.generation << GENERATION_SHIFT
    }

    fn segment(&self, kind: u32) -> Option<Range<u64>> {
        let segment = self.segments.iter().find(|segment| segment.p_type == kind)?;
        Some(addresses(segment, self.load_bias))
    }

    pub(crate) fn tables(&mut self) -> Option<&CallFrameTables> {
        if self.tables.is_none() && self.confirm() {
            let index = self.segment(libc::PT_GNU_EH_FRAME);
            let read = |start, end| self.constants(start, end);
            self.tables = Some(index.and_then(|index| CallFrameTables::new(index, &read)));
        }
        self.tables.as_ref()?.as_ref()
    }

    /// The bytes from `start` up to `end`, or to the end of their segment. A library's are copied,
    /// since it may be unloaded.
    fn constants(&self, start: u64, end: u64) -> Option<Cow<'static, [u8]>> {
        let loaded = self.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let mut ranges = loaded.map(|segment| addresses(segment, self.load_bias));
        let len = ranges.find(|range| range.contains(&start))?.end.min(end) - start;
        if self.is_program() {
            let first = std::ptr::with_exposed_provenance(start as usize);
            // SAFETY: the program stays mapped, and nothing writes to these tables.
            return Some(Cow::Borrowed(unsafe { std::slice::from_raw_parts(first, len as usize) }));
        }
        let len = len.min(MAX_COPIED_BYTES) as usize;
        address_space::can_spare(len).then(|| Cow::Owned(own_memory::bytes(start, len)))
    }
}

fn addresses(segment: &Elf64_Phdr, load_bias: u64) -> Range<u64> {
    let start = segment.p_vaddr.wrapping_add(load_bias);
    start..start.saturating_add(segment.p_filesz)
}
