//! Writes the tables that end an ELF file: its symbols and its section headers.

use pyembed_format::elf::{
    FileHeader, SHT_STRTAB, SHT_SYMTAB, STB_LOCAL, STT_FUNC, Section, Symbol,
};
use zerocopy::little_endian::U32;
use zerocopy::{FromZeros, IntoBytes};

use super::functions::Function;

const TABLE_ALIGNMENT: u64 = 8;

/// A string table, which starts with the empty string.
struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, text: &[u8]) -> U32 {
        if text.is_empty() {
            return U32::ZERO;
        }
        // Past 4 GiB of names, the rest stay nameless.
        let offset = u32::try_from(self.0.len()).unwrap_or(0);
        self.0.extend(text);
        self.0.push(0);
        offset.into()
    }
}

pub struct Tables {
    sections: Vec<Section>,
    section_names: Strings,
    /// The format wants these before the others.
    local_symbols: Vec<Symbol>,
    other_symbols: Vec<Symbol>,
    symbol_names: Strings,
}

impl Tables {
    /// Tables with no section yet, not even the null one that must come first.
    pub fn new() -> Self {
        Self {
            sections: Vec::new(),
            section_names: Strings(vec![0]),
            local_symbols: vec![Symbol::new_zeroed()],
            other_symbols: Vec::new(),
            symbol_names: Strings(vec![0]),
        }
    }

    /// Returns its number.
    pub fn add_section(&mut self, name: &[u8], section: Section) -> u16 {
        let name = self.section_names.add(name);
        self.sections.push(Section { name, ..section });
        (self.sections.len() - 1) as u16
    }

    pub fn add_symbol(&mut self, name: &[u8], symbol: Symbol) {
        let name = self.add_name(name);
        self.add_named(Symbol { name, ..symbol });
    }

    /// Adds functions in one `section`, each moved to the address that `place` gives for its own.
    /// Code without a name is called after its `file`, in brackets.
    pub fn add_functions(
        &mut self,
        file: &[u8],
        functions: &[Function],
        section: u16,
        place: impl Fn(u64) -> Option<u64>,
    ) {
        let fallback = self.add_name(&[b"[", file, b"]"].concat());
        for Function { name, addresses } in functions {
            let Some(address) = place(addresses.start) else {
                continue;
            };
            let name = name.map_or(fallback, |name| self.add_name(name));
            self.add_named(Symbol {
                name,
                info: STB_LOCAL << 4 | STT_FUNC,
                other: 0,
                section: section.into(),
                value: address.into(),
                size: (addresses.end - addresses.start).into(),
            });
        }
    }

    fn add_name(&mut self, name: &[u8]) -> U32 {
        // py-spy refuses a whole file for one name that is not UTF-8.
        let name = String::from_utf8_lossy(name);
        self.symbol_names.add(name.as_bytes())
    }

    fn add_named(&mut self, symbol: Symbol) {
        let list = if symbol.is_local() {
            &mut self.local_symbols
        } else {
            &mut self.other_symbols
        };
        list.push(symbol);
    }

    /// The bytes to append to a file of this `length`. Points the file's `header` at them.
    pub fn finish(mut self, length: u64, header: &mut FileHeader) -> Vec<u8> {
        let mut tail = Tail {
            start: length,
            bytes: Vec::new(),
        };
        let local_count = self.local_symbols.len() as u32;
        let symbols = [&self.local_symbols[..], &self.other_symbols].concat();
        // Tools that find a symbol table look no further, so an empty one would hide the exports.
        if symbols.len() > 1 {
            let strings = tail.append(SHT_STRTAB, &self.symbol_names.0);
            let strings = self.add_section(b".strtab", strings);
            let table = Section {
                link: u32::from(strings).into(),
                info: local_count.into(),
                alignment: TABLE_ALIGNMENT.into(),
                entry_size: (size_of::<Symbol>() as u64).into(),
                ..tail.append(SHT_SYMTAB, symbols.as_bytes())
            };
            self.add_section(b".symtab", table);
        }

        let name = self.section_names.add(b".shstrtab");
        let names = tail.append(SHT_STRTAB, &self.section_names.0);
        header.section_names = (self.sections.len() as u16).into();
        self.sections.push(Section { name, ..names });
        header.section_count = (self.sections.len() as u16).into();
        header.section_size = (size_of::<Section>() as u16).into();
        header.sections_offset = tail.append_bytes(self.sections.as_bytes()).into();
        tail.bytes
    }
}

/// What follows the first `start` bytes of a file.
struct Tail {
    start: u64,
    bytes: Vec<u8>,
}

impl Tail {
    /// Returns their offset in the file.
    fn append_bytes(&mut self, bytes: &[u8]) -> u64 {
        let offset = (self.start + self.bytes.len() as u64).next_multiple_of(TABLE_ALIGNMENT);
        self.bytes.resize((offset - self.start) as usize, 0);
        self.bytes.extend(bytes);
        offset
    }

    fn append(&mut self, kind: u32, contents: &[u8]) -> Section {
        Section {
            kind: kind.into(),
            offset: self.append_bytes(contents).into(),
            size: (contents.len() as u64).into(),
            alignment: 1.into(),
            ..Section::new_zeroed()
        }
    }
}
