//! Rewrites the runtime's dynamic symbols, so that a host sees the C interface and nothing else.

use anyhow::{Context as _, Result, ensure};
use pyembed_format::elf::library::{Function, is_python_symbol};
use pyembed_format::elf::{self, Dynamic, Elf, Relocation, Sections, Symbol};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, IntoBytes};

const INTERFACE_PREFIX: &[u8] = b"pyembed_";
const ENTRY_POINT: &[u8] = b"pyembed_enter";

/// The runtime's dynamic symbols. Those that it imports come first.
pub struct Exports<'a> {
    elf: Elf<'a>,
    symbols: &'a [Symbol],
    import_count: usize,
}

/// New contents for the table at an address. They are no longer than the old.
pub struct Table {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl<'a> Exports<'a> {
    pub fn of(elf: Elf<'a>, sections: &Sections<'a>) -> Result<Self> {
        let has_others = elf.value(elf::DT_HASH).or(elf.value(elf::DT_VERSYM));
        ensure!(has_others.is_none(), "it has other tables of its symbols");
        let section = sections.of_kind(elf::SHT_DYNSYM);
        let table = section.and_then(|section| sections.contents(section));
        let symbols = table.and_then(|table| <[Symbol]>::ref_from_bytes(table).ok());
        let hash_table = elf.value(elf::DT_GNU_HASH).and_then(|it| elf.at(it));
        let header = hash_table.and_then(|table| <[U32; 2]>::read_from_prefix(table).ok());
        let ([_, first_hashed], _) = header.context("it has no hash table")?;
        Ok(Self {
            elf,
            symbols: symbols.context("it has no symbols")?,
            import_count: first_hashed.get() as usize,
        })
    }

    fn name(&self, symbol: &Symbol) -> &'a [u8] {
        self.elf.string(symbol.name.get().into())
    }

    pub fn entry_point(&self) -> Result<u64> {
        let entry = self.symbols.iter().find(|it| self.name(it) == ENTRY_POINT);
        Ok(entry.context("it has no entry point")?.value.get())
    }

    fn replaces_libc(&self, symbol: &Symbol) -> bool {
        symbol.is_defined()
            && symbol.kind() == elf::STT_FUNC
            && !self.name(symbol).starts_with(INTERFACE_PREFIX)
    }

    /// The functions of libc that the runtime replaces, sorted by name.
    pub fn functions(&self) -> Result<Vec<Function>> {
        let mut symbols = Vec::from_iter(self.symbols.iter().filter(|it| self.replaces_libc(it)));
        symbols.sort_by_key(|symbol| self.name(symbol));
        let mut functions = Vec::new();
        for symbol in symbols {
            let function = Function::new(self.name(symbol), symbol.value.get());
            functions.push(function.context("a function's name is too long")?);
        }
        Ok(functions)
    }

    /// The symbols, their names and hash table, the relocations and the dynamic section.
    pub fn tables(&self, soname: &[u8]) -> Result<Vec<Table>> {
        let mut relocations = [
            self.relocations(elf::DT_RELA, elf::DT_RELASZ)?,
            self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ)?,
        ];
        let kept = self.kept(&relocations.concat())?;
        for relocation in relocations.iter_mut().flatten() {
            let new = kept.partition_point(|&number| number < symbol_of(relocation));
            let kind = relocation.info.get() & u64::from(u32::MAX);
            relocation.info = ((new as u64) << 32 | kind).into();
        }

        let mut strings = Strings(vec![0]);
        let (mut symbols, mut hashes) = (Vec::new(), Vec::new());
        for &number in &kept {
            let mut symbol = self.symbols[number];
            let name = self.name(&symbol);
            symbol.name = strings.add(name).into();
            if number >= self.import_count {
                hashes.push(gnu_hash(name));
            } else if is_python_symbol(name) {
                symbol.info = elf::STB_WEAK << 4 | symbol.kind();
            }
            symbols.push(symbol);
        }
        let dynamic = self.dynamic(soname, &mut strings);
        let room = self.value(elf::DT_STRSZ)?;
        ensure!(strings.0.len() as u64 <= room, "its names do not fit");

        let mut tables = Vec::new();
        for (tag, bytes) in [
            (elf::DT_SYMTAB, symbols.as_bytes()),
            (elf::DT_STRTAB, &strings.0),
            (elf::DT_GNU_HASH, &hash_table(self.import_count, &hashes)),
            (elf::DT_RELA, relocations[0].as_bytes()),
            (elf::DT_JMPREL, relocations[1].as_bytes()),
        ] {
            let (address, bytes) = (self.value(tag)?, bytes.to_vec());
            tables.push(Table { address, bytes });
        }
        let segment = self.elf.segment(elf::PT_DYNAMIC);
        tables.push(Table {
            address: segment.context("it is not dynamic")?.address.get(),
            bytes: dynamic.as_bytes().to_vec(),
        });
        Ok(tables)
    }

    fn value(&self, tag: u64) -> Result<u64> {
        let value = self.elf.value(tag);
        value.with_context(|| format!("it lacks the dynamic tag {tag:#x}"))
    }

    fn relocations(&self, start: u64, size: u64) -> Result<Vec<Relocation>> {
        let count = self.value(size)? as usize / size_of::<Relocation>();
        let bytes = self.elf.at(self.value(start)?).unwrap_or_default();
        let table = <[Relocation]>::ref_from_prefix_with_elems(bytes, count).ok();
        Ok(table.context("its relocations are cut short")?.0.to_vec())
    }

    /// The numbers of the symbols that stay, in their order.
    fn kept(&self, relocations: &[Relocation]) -> Result<Vec<usize>> {
        let mut kept = Vec::from_iter(0..self.import_count);
        for (number, symbol) in self.symbols.iter().enumerate().skip(self.import_count) {
            let name = self.name(symbol);
            let is_used = relocations.iter().any(|it| symbol_of(it) == number);
            ensure!(
                !(is_used && self.replaces_libc(symbol)),
                "it would bind a function of its own to libc's"
            );
            if is_used || (name.starts_with(INTERFACE_PREFIX) && name != ENTRY_POINT) {
                kept.push(number);
            }
        }
        Ok(kept)
    }

    fn dynamic(&self, soname: &[u8], strings: &mut Strings) -> Vec<Dynamic> {
        let mut entries = Vec::new();
        for entry in self.elf.dynamic {
            let (tag, value) = (entry.tag.get(), entry.value.get());
            let value = match tag {
                elf::DT_NEEDED => strings.add(self.elf.string(value)).into(),
                elf::DT_SONAME => strings.add(soname).into(),
                // Python's threads and objects would outlive the code.
                elf::DT_FLAGS_1 => value | elf::DF_1_NODELETE,
                _ => value,
            };
            entries.push(Dynamic::new(tag, value));
        }
        for entry in entries.iter_mut().filter(|it| it.tag == elf::DT_STRSZ) {
            entry.value = (strings.0.len() as u64).into();
        }
        entries.push(Dynamic::new(elf::DT_NULL, 0));
        entries
    }
}

fn symbol_of(relocation: &Relocation) -> usize {
    (relocation.info.get() >> 32) as usize
}

/// A string table, which starts with the empty string.
struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, text: &[u8]) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend(text);
        self.0.push(0);
        offset
    }
}

fn gnu_hash(name: &[u8]) -> u32 {
    let mix = |hash: u32, byte: &u8| hash.wrapping_mul(33).wrapping_add((*byte).into());
    name.iter().fold(5381, mix)
}

/// A GNU hash table with one bucket, for the symbols from number `first` on.
fn hash_table(first: usize, hashes: &[u32]) -> Vec<u8> {
    const FILTER_SHIFT: u32 = 6;
    let mut filter = 0_u64;
    for hash in hashes {
        filter |= 1 << (hash % 64) | 1 << ((hash >> FILTER_SHIFT) % 64);
    }
    let (bucket_count, filter_words) = (1, 1);
    let mut words = vec![bucket_count, first as u32, filter_words, FILTER_SHIFT];
    words.extend([filter as u32, (filter >> 32) as u32, first as u32]);
    for (place, hash) in hashes.iter().enumerate() {
        // The lowest bit ends the chain.
        words.push(hash & !1 | u32::from(place + 1 == hashes.len()));
    }
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
