//! The names of the program's functions and statics.
//!
//! Only the table is mapped, and before `main`. Later a descriptor of pdbg's could take a number
//! that the host is counting on, and a sandbox may have put the file out of reach.

use std::ffi::CStr;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::Elf64_Sym as Symbol;

use super::elf::{ElfFile, Section};
use super::preloaded;
use crate::os::process::auxiliary_value;
use crate::record::{Frame, StaticSymbol};
use crate::sort::{Keyed, sort};

/// The most statics that get names. The largest are kept.
const MAX_STATICS: usize = 16_384;

const SHT_SYMTAB: u32 = 2;
const SHT_DYNSYM: u32 = 11;
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;

pub(super) struct SymbolTable {
    symbols: &'static [Symbol],
    names: &'static [u8],
    /// What loading has added to every address.
    load_bias: u64,
    /// The functions by their addresses, which are sorted on first use.
    functions: OnceLock<Vec<Keyed>>,
}

pub(super) static PROGRAM: OnceLock<SymbolTable> = OnceLock::new();

/// Set once, before `main`.
static IS_STRIPPED: AtomicBool = AtomicBool::new(false);

pub(crate) fn prepare() {
    let Some(file) = ElfFile::open(Path::new("/proc/self/exe")) else { return };
    match SymbolTable::map(&file, program_load_bias(&file)) {
        Some(table) => _ = PROGRAM.set(table),
        None => IS_STRIPPED.store(symbol_section(&file).is_none(), Relaxed),
    }
}

pub(super) fn program_load_bias(file: &ElfFile) -> u64 {
    (auxiliary_value(libc::AT_ENTRY) as u64).wrapping_sub(file.entry())
}

/// Whether the program has no symbol table, in its own file or a separate one.
pub(crate) fn is_stripped() -> bool {
    IS_STRIPPED.load(Relaxed) && PROGRAM.get().is_none()
}

fn symbol_section(file: &ElfFile) -> Option<Section> {
    file.find(&|section| section.sh_type == SHT_SYMTAB)
}

/// A symbol's name as the source has it, with no hash.
#[inline(never)]
pub(super) fn demangle(name: &[u8]) -> String {
    format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(name)))
}

impl SymbolTable {
    pub(super) fn map(file: &ElfFile, load_bias: u64) -> Option<Self> {
        Self::of_section(file, symbol_section(file)?, load_bias)
    }

    /// The names that a file exports, which even a stripped one has.
    pub(super) fn map_exported(file: &ElfFile, load_bias: u64) -> Option<Self> {
        Self::of_section(file, file.find(&|section| section.sh_type == SHT_DYNSYM)?, load_bias)
    }

    fn of_section(file: &ElfFile, section: Section, load_bias: u64) -> Option<Self> {
        let names = file.map(file.section(section.sh_link.into())?)?;
        // SAFETY: a symbol has only integers.
        let (unaligned, symbols, _) = unsafe { file.map(section)?.align_to() };
        unaligned.is_empty().then_some(Self {
            symbols,
            names,
            load_bias,
            functions: OnceLock::new(),
        })
    }

    /// The same table in memory of its own, which is never freed.
    pub(super) fn copied(self) -> Self {
        Self { symbols: self.symbols.to_vec().leak(), names: self.names.to_vec().leak(), ..self }
    }

    fn start(&self, symbol: &Symbol) -> u64 {
        symbol.st_value.wrapping_add(self.load_bias)
    }

    fn mangled_name(&self, symbol: &Symbol) -> &[u8] {
        let rest = self.names.get(symbol.st_name as usize..).unwrap_or_default();
        CStr::from_bytes_until_nul(rest).unwrap_or_default().to_bytes()
    }

    fn name(&self, symbol: &Symbol) -> String {
        demangle(self.mangled_name(symbol))
    }

    fn functions(&self) -> &[Keyed] {
        self.functions.get_or_init(|| {
            let mut functions = Vec::new();
            for (index, symbol) in self.symbols.iter().enumerate() {
                if symbol.st_info & 0xF == STT_FUNC && symbol.st_size > 0 {
                    functions.push(Keyed { key: self.start(symbol), index });
                }
            }
            sort(&mut functions);
            functions
        })
    }

    /// The name of the function that the instruction before `address` is in.
    #[inline(never)]
    pub(super) fn function_before(&self, address: u64) -> Option<String> {
        let functions = self.functions();
        let before = &functions[..functions.partition_point(|function| function.key < address)];
        let start = before.last()?.key;
        // Of several names, the shortest is the usual one: `read`, and not `__libc_read`.
        let aliases = before.iter().rev().take_while(|function| function.key == start);
        let symbols = aliases.map(|function| &self.symbols[function.index]);
        let symbol = symbols.min_by_key(|symbol| self.mangled_name(symbol).len())?;
        (address - start <= symbol.st_size).then(|| self.name(symbol))
    }
}

/// An address in the function `main` at the root of a crate.
pub(crate) fn main_function() -> Option<u64> {
    static MAIN: OnceLock<Option<u64>> = OnceLock::new();
    /// A name of the older mangling ends in a hash of this length.
    const HASH_BYTES: usize = 20;
    let table = PROGRAM.get()?;
    let is_main = |symbol: &&Symbol| {
        let name = table.mangled_name(symbol);
        let stems = [name, &name[..name.len().saturating_sub(HASH_BYTES)]];
        stems.iter().any(|stem| stem.ends_with(b"4main"))
            && table.name(symbol).strip_suffix("::main").is_some_and(|root| !root.contains(':'))
    };
    *MAIN.get_or_init(|| table.symbols.iter().find(is_main).map(|main| table.start(main) + 1))
}

/// The program's statics, in the order of their addresses.
pub(crate) fn statics() -> Vec<StaticSymbol> {
    let Some(table) = PROGRAM.get() else { return Vec::new() };
    let mut found = Vec::new();
    for (index, symbol) in table.symbols.iter().enumerate() {
        if symbol.st_info & 0xF == STT_OBJECT && symbol.st_size > 0 {
            found.push(Keyed { key: u64::MAX - symbol.st_size, index });
        }
    }
    sort(&mut found);
    found.truncate(MAX_STATICS);
    found.iter_mut().for_each(|found| found.key = table.symbols[found.index].st_value);
    sort(&mut found);
    let describe = |symbol: &Symbol| StaticSymbol {
        start: table.start(symbol),
        len: symbol.st_size,
        name: table.name(symbol),
    };
    found.iter().map(|found| describe(&table.symbols[found.index])).collect()
}

/// The function that each return address is in, without inlined frames or lines.
pub(crate) fn functions_at(returns: &[u64]) -> Vec<Frame> {
    let frame = |&address: &u64| {
        let own = preloaded::function_at(address).map(str::to_owned);
        let function = own.or_else(|| PROGRAM.get()?.function_before(address)).unwrap_or_default();
        Frame { address, function, ..Frame::default() }
    };
    returns.iter().map(frame).collect()
}
