//! The constants and records of 64-bit little-endian ELF.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::kernel::page_size;

/// The start of a 64-bit little-endian ELF file.
pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";

/// Takes constants from `object`, as plain numbers of the width that their fields have here.
macro_rules! constants {
    ($($type:ty: $($name:ident)+;)*) => {
        $($(pub const $name: $type = object::elf::$name.0 as $type;)+)*
    };
}

constants! {
    u8: STB_LOCAL STB_GLOBAL STB_WEAK STT_NOTYPE STT_OBJECT STT_FUNC STT_GNU_IFUNC;
    u16: EM_AARCH64 EM_X86_64 ET_REL ET_EXEC ET_DYN SHN_ABS VER_FLG_WEAK;
    u32: SHT_PROGBITS SHT_SYMTAB SHT_STRTAB SHT_NOBITS SHT_DYNSYM;
    u64: SHF_WRITE SHF_ALLOC SHF_EXECINSTR;
    u32: PF_X PF_W PF_R;
    u32: PT_LOAD PT_DYNAMIC PT_INTERP PT_NOTE PT_PHDR PT_GNU_STACK PT_GNU_PROPERTY PT_GNU_RELRO;
    u64: DT_NULL DT_NEEDED DT_SONAME DT_RPATH DT_RUNPATH DT_FILTER DT_AUXILIARY DT_FLAGS DF_TEXTREL;
    u64: DT_HASH DT_GNU_HASH DT_STRTAB DT_STRSZ DT_SYMTAB DT_VERDEF DT_VERNEED;
    u64: DT_RELA DT_RELASZ DT_RELAENT DT_RELR DT_RELRSZ DT_TEXTREL DT_DEBUG;
    u64: DT_JMPREL DT_PLTRELSZ DT_RELACOUNT DT_VERSYM DT_FLAGS_1 DF_1_NODELETE DT_INIT_ARRAY;
    u64: DT_INIT_ARRAYSZ;
    u64: R_AARCH64_ABS64 R_X86_64_64;
}

/// Added by the launcher to the interpreter's program headers, to tell the runtime where the bundle
/// is.
pub const PT_BUNDLE: u32 = 0x6070_7962;

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

structures! {
    FileHeader {
        ident: [u8; 16], kind: U16, machine: U16, version: U32, entry: U64,
        segments_offset: U64, sections_offset: U64, flags: U32, header_size: U16,
        segment_size: U16, segment_count: U16,
        section_size: U16, section_count: U16, section_names: U16,
    }
    /// A program header.
    Segment {
        kind: U32, flags: U32, offset: U64, address: U64, physical_address: U64,
        file_size: U64, memory_size: U64, alignment: U64,
    }
    Section {
        name: U32, kind: U32, flags: U64, address: U64, offset: U64, size: U64,
        link: U32, info: U32, alignment: U64, entry_size: U64,
    }
    Dynamic { tag: U64, value: U64 }
    Relocation { address: U64, info: U64, addend: U64 }
    Symbol { name: U32, info: u8, other: u8, section: U16, value: U64, size: U64 }
    /// `Verneed`: the versions needed of one library.
    Need { revision: U16, count: U16, file: U32, first: U32, next: U32 }
    /// `Vernaux`: one such version.
    NeededVersion { hash: U32, flags: U16, index: U16, name: U32, next: U32 }
    /// `Verdef`: one version that the file defines.
    Definition {
        revision: U16, flags: U16, index: U16, count: U16, hash: U32, first: U32, next: U32,
    }
    /// `Verdaux`: its name.
    DefinitionName { name: U32, next: U32 }
}

impl Segment {
    /// A segment of the same size in the file and in memory.
    pub fn new(kind: u32, flags: u32, offset: u64, address: u64, size: u64) -> Self {
        Self {
            kind: kind.into(),
            flags: flags.into(),
            offset: offset.into(),
            address: address.into(),
            physical_address: address.into(),
            file_size: size.into(),
            memory_size: size.into(),
            alignment: if kind == PT_LOAD { page_size() } else { 8 }.into(),
        }
    }

    /// The `PROT_*` bits that its flags stand for.
    pub(super) fn protection(&self) -> u32 {
        let flags = self.flags.get();
        (flags & PF_R) >> 2 | flags & PF_W | (flags & PF_X) << 2
    }

    /// Whether it can be mapped by a kernel whose pages have this size.
    pub fn suits_pages_of(&self, size: u64) -> bool {
        self.offset.get() % size == self.address.get() % size
    }

    /// Whether it is in memory as it is in the file, unless the file has text relocations.
    pub fn is_constant(&self) -> bool {
        self.flags.get() & PF_W == 0 && self.file_size == self.memory_size
    }

    /// The address at which the part that comes from the file ends.
    pub fn data_end(&self) -> u64 {
        self.address.get().wrapping_add(self.file_size.get())
    }

    pub fn memory_end(&self) -> u64 {
        self.address.get().wrapping_add(self.memory_size.get())
    }
}

impl Dynamic {
    pub fn new(tag: u64, value: u64) -> Self {
        Self {
            tag: tag.into(),
            value: value.into(),
        }
    }
}
