//! Finds and maps the sections of a 64-bit ELF file in the machine's own byte order.
//!
//! Nothing here allocates, since the symbol table is mapped before `main`.

use std::cell::RefCell;
use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use libc::{Elf64_Ehdr, Elf64_Shdr};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;

use crate::memory::address_space;

const SHF_COMPRESSED: u64 = 0x800;
const SHT_NOBITS: u32 = 8;
const ELFCOMPRESS_ZLIB: u32 = 1;
/// The most bytes that one byte of a deflate stream can stand for.
const MAX_DEFLATE_RATIO: usize = 1_032;

pub(super) type Section = Elf64_Shdr;

pub(super) struct ElfFile {
    file: File,
    pub(super) metadata: Metadata,
    header: Elf64_Ehdr,
    /// The latest blocks that were read: one of the sections' headers, and one of their names.
    blocks: [RefCell<Block>; 2],
}

/// A part of a file.
struct Block {
    offset: u64,
    len: usize,
    bytes: [u8; 1_024],
}

impl Block {
    const EMPTY: Self = Self { offset: 0, len: 0, bytes: [0; _] };

    /// Up to `len` bytes from `offset` on. `pread` is not among pdbg's needed calls.
    #[inline(never)]
    fn read(&mut self, mut file: &File, offset: u64, len: usize) -> &[u8] {
        if offset < self.offset || offset.saturating_add(len as u64) > self.offset + self.len as u64
        {
            // Sections are searched backwards.
            self.offset =
                offset.saturating_sub((self.bytes.len().saturating_sub(len) / 4 * 3) as u64);
            let read =
                file.seek(SeekFrom::Start(self.offset)).and_then(|_| file.read(&mut self.bytes));
            self.len = read.unwrap_or(0);
        }
        let rest =
            self.bytes[..self.len].get((offset - self.offset) as usize..).unwrap_or_default();
        &rest[..len.min(rest.len())]
    }
}

/// The struct that `bytes` begin with.
///
/// # Safety
/// Any bytes are a valid `T`.
pub(super) unsafe fn parse<T>(bytes: &[u8]) -> Option<T> {
    // SAFETY: the bytes hold a whole `T`, and the caller's promise.
    (bytes.len() >= size_of::<T>()).then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

impl ElfFile {
    #[inline(never)]
    pub(super) fn open(path: &Path) -> Option<Self> {
        // A name that leads to a FIFO or a terminal must neither block nor be read.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        let metadata = file.metadata().ok().filter(Metadata::is_file)?;
        let blocks = [const { RefCell::new(Block::EMPTY) }; 2];
        // SAFETY: the struct has only integers.
        let header: Elf64_Ehdr =
            unsafe { parse(blocks[0].borrow_mut().read(&file, 0, size_of::<Elf64_Ehdr>())) }?;
        header.e_ident.starts_with(b"\x7fELF\x02").then_some(Self {
            file,
            metadata,
            header,
            blocks,
        })
    }

    /// The address of the entry point, as linked.
    pub(super) fn entry(&self) -> u64 {
        self.header.e_entry
    }

    pub(super) fn section(&self, index: u64) -> Option<Section> {
        let offset = self.header.e_shoff.checked_add(index * u64::from(self.header.e_shentsize))?;
        // SAFETY: the struct has only integers.
        unsafe { parse(self.blocks[0].borrow_mut().read(&self.file, offset, size_of::<Section>())) }
    }

    /// Searches from the end, where linkers put symbols and debugging information.
    #[inline(never)]
    pub(super) fn find(&self, is_wanted: &dyn Fn(&Section) -> bool) -> Option<Section> {
        (0..self.header.e_shnum.into())
            .rev()
            .filter_map(|index| self.section(index))
            .find(is_wanted)
    }

    #[inline(never)]
    pub(super) fn named(&self, name: &str) -> Option<Section> {
        let names = self.section(self.header.e_shstrndx.into())?.sh_offset;
        self.find(&|section| {
            let (mut block, offset) =
                (self.blocks[1].borrow_mut(), names.saturating_add(section.sh_name.into()));
            block.read(&self.file, offset, name.len() + 1).strip_suffix(&[0])
                == Some(name.as_bytes())
        })
    }

    /// Whether the file's first bytes are these.
    pub(super) fn begins_with(&self, head: &[u8]) -> bool {
        self.blocks[0].borrow_mut().read(&self.file, 0, head.len()) == head
    }

    /// Maps a section for good, and decompresses it, if there is memory to spare.
    #[inline(never)]
    pub(super) fn map(&self, section: Section) -> Option<&'static [u8]> {
        let end = section.sh_offset.checked_add(section.sh_size)?;
        if end > self.metadata.len() || section.sh_type == SHT_NOBITS {
            return None;
        }
        // SAFETY: the file is that long. Running code is not rewritten, and `DebugInfo` checks
        // every other file before it reads it.
        let bytes =
            unsafe { address_space::map_file(self.file.as_raw_fd(), section.sh_offset..end) }?;
        if section.sh_flags & SHF_COMPRESSED == 0 { Some(bytes) } else { decompress(bytes) }
    }
}

/// A compressed section begins with an `Elf64_Chdr`: the format, padding, the size and an
/// alignment.
fn decompress(section: &[u8]) -> Option<&'static [u8]> {
    let (header, stream) = section.split_first_chunk::<24>()?;
    let format = u32::from_ne_bytes(*header.first_chunk()?);
    let size = usize::from_ne_bytes(*header[8..].first_chunk()?);
    // A size that cannot be mapped would count as a shortage of memory, and end the recording.
    let is_possible = (1..=stream.len().saturating_mul(MAX_DEFLATE_RATIO)).contains(&size);
    if format != ELFCOMPRESS_ZLIB || !is_possible || !address_space::can_spare(size) {
        return None;
    }
    // SAFETY: the pages are new, zeroed and never freed.
    let bytes =
        unsafe { std::slice::from_raw_parts_mut(address_space::pages(size)?.as_ptr(), size) };
    let len = decompress_slice_iter_to_slice(bytes, std::iter::once(stream), true, true).ok()?;
    (len == size).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compressed_section_of_an_impossible_size_is_not_a_shortage_of_memory() {
        let with_size = |size: u64| {
            // One stored block that holds "ok", and its checksum.
            let stream = b"\x78\x01\x01\x02\x00\xFD\xFFok\x01\x4B\x00\xDB";
            let format = ELFCOMPRESS_ZLIB.to_ne_bytes();
            decompress(&[&format[..], &[0; 4], &size.to_ne_bytes(), &[0; 8], stream].concat())
        };
        assert_eq!([2, 0, 3, 1 << 60].map(with_size), [Some(&b"ok"[..]), None, None, None]);
        assert!(!crate::state::collector::is_short_of_memory());
    }
}
