//! Reads strings, variables and needed libraries out of a distribution's native files.

use std::collections::HashMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, anyhow};
use pyembed_format::elf::{self, Elf, Relocation};
use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use crate::platform::strings::Strings;
use crate::target::Target;
use crate::{env, host, sniff};

pub const POINTER_SIZE: u64 = 8;

/// An executable or a shared library.
#[derive(Clone)]
pub struct Binary {
    pub path: PathBuf,
    target: Target,
    bytes: Rc<Vec<u8>>,
}

impl Binary {
    pub fn open(path: &Path, target: Target) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            target,
            bytes: fs_err::read(path)?.into(),
        })
    }

    pub fn strings(&self) -> Strings<'_> {
        Strings(&self.bytes)
    }

    /// The directories in which the file asks for its libraries to be looked up.
    pub fn search_path(&self) -> Result<Vec<PathBuf>> {
        let origin = self.path.parent().unwrap_or(&self.path);
        let mut directories = Vec::new();
        for entry in self.elf()?.search_path() {
            let directory = match elf::strip_origin(entry) {
                Some(rest) => [&host::bytes_of(origin)[..], rest].concat(),
                None => entry.to_vec(),
            };
            directories.push(host::path_of(&directory).into_owned());
        }
        Ok(directories)
    }

    /// The libraries that this file needs and that can be found, apart from glibc.
    ///
    /// `inherited` is searched after the file's own search path, and before the machine's.
    pub fn libraries(&self, inherited: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let target = self.target;
        let mut directories = self.search_path()?;
        directories.extend_from_slice(inherited);
        if target.is_build_machine()
            && let Some(list) = env::LD_LIBRARY_PATH.get()
        {
            directories.extend(std::env::split_paths(&list));
        }
        directories.extend(target.system_library_directories());

        let mut libraries = Vec::new();
        for name in self.elf()?.needed() {
            if elf::is_part_of_glibc(name) {
                continue;
            }
            // A name with a slash is no name but a path, which may start with `$ORIGIN`.
            let path = host::path_of(name);
            let name = path.file_name().context("a needed library has no name")?;
            let mut candidates = directories.iter().map(|directory| directory.join(name));
            libraries.extend(candidates.find(|path| is_library(path, target)));
        }
        Ok(libraries)
    }

    pub fn memory(&self) -> Result<Memory<'_>> {
        Memory::of(self.elf()?)
    }

    fn elf(&self) -> Result<Elf<'_>> {
        Elf::parse_for(&self.bytes, self.target.machine())
            .map_err(|reason| anyhow!("{reason}: `{}`", self.path.display()))
    }
}

/// Like `ld.so`, the search goes on past a file that cannot be read or is for another CPU.
fn is_library(path: &Path, target: Target) -> bool {
    sniff::head(path).is_ok_and(|head| Elf::file_header_for(&head, target.machine()).is_ok())
}

/// An entry of the dynamic symbol table.
#[derive(FromBytes)]
#[repr(C)]
struct Symbol {
    name: U32,
    _kind_and_visibility: U16,
    /// Zero if the symbol is another file's.
    section: U16,
    address: U64,
    _size: U64,
}

/// A binary's data as it would be if it were loaded at address zero.
pub struct Memory<'a> {
    elf: Elf<'a>,
    /// The pointers that the loader would fill in, by their addresses.
    relocated: HashMap<u64, u64>,
}

impl<'a> Memory<'a> {
    fn of(elf: Elf<'a>) -> Result<Self> {
        let mut memory = Self {
            elf,
            relocated: HashMap::new(),
        };
        let (Some(start), Some(size)) = (elf.value(elf::DT_RELA), elf.value(elf::DT_RELASZ)) else {
            return Ok(memory);
        };
        for offset in (0..size).step_by(size_of::<Relocation>()) {
            let relocation: Relocation = memory.read(start + offset)?;
            let base = match relocation.info.get() >> 32 {
                0 => 0,
                index => memory.symbol(index)?.address.get(),
            };
            let pointer = base.wrapping_add(relocation.addend.get());
            memory.relocated.insert(relocation.address.get(), pointer);
        }
        Ok(memory)
    }

    /// The address of a variable that the file exports.
    pub fn address_of(&self, name: &str) -> Result<u64> {
        // The table has no stated length, so a search in vain ends with its segment.
        let mut index = 0;
        while let Ok(symbol) = self.symbol(index) {
            if symbol.section != 0 && self.elf.string(symbol.name.get().into()) == name.as_bytes() {
                return Ok(symbol.address.get());
            }
            index += 1;
        }
        Err(anyhow!("it does not export `{name}`"))
    }

    pub fn read<T: FromBytes>(&self, address: u64) -> Result<T> {
        match T::read_from_prefix(self.bytes_from(address)?) {
            Ok((value, _)) => Ok(value),
            Err(_) => Err(anyhow!("its data ends early at {address:#x}")),
        }
    }

    pub fn pointer(&self, address: u64) -> Result<u64> {
        match self.relocated.get(&address) {
            Some(&pointer) => Ok(pointer),
            None => Ok(self.read::<U64>(address)?.get()),
        }
    }

    pub fn string(&self, address: u64) -> Result<&'a str> {
        Ok(CStr::from_bytes_until_nul(self.bytes_from(address)?)?.to_str()?)
    }

    fn symbol(&self, index: u64) -> Result<Symbol> {
        let table = self.elf.value(elf::DT_SYMTAB);
        let table = table.context("it has no dynamic symbols")?;
        self.read(table + index * size_of::<Symbol>() as u64)
    }

    fn bytes_from(&self, address: u64) -> Result<&'a [u8]> {
        let bytes = self.elf.at(address);
        bytes.with_context(|| format!("it has no data at {address:#x}"))
    }
}
