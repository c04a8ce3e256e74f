//! Cuts an ELF file down to what it needs to run, and to be read in a backtrace.

use pyembed_format::elf::{
    Elf, Machine, SHT_SYMTAB, STT_FUNC, STT_OBJECT, Section, Sections, Symbol,
};
use zerocopy::{FromZeros, IntoBytes};

use super::functions;
use super::symbols::Tables;
use crate::platform::interface::Names;

/// Keeps what the program headers cover, since rebuilding from sections would break BOLT's output.
/// Libraries that are not CPython's keep only the names that they export, as on most systems:
/// OpenSSL's others would add a megabyte.
pub fn strip(file: &[u8], machine: Machine, names: Names) -> Vec<u8> {
    rewrite(file, machine, |_, sections, headers, tables| {
        if names == Names::AllOfPython && is_part_of_python(sections) {
            keep_symbols(sections, headers, tables);
        }
    })
}

/// The same for a file that has only dynamic symbols. The rest of its code gets its `name`.
pub fn name_all_code(file: &[u8], machine: Machine, name: &[u8]) -> Vec<u8> {
    rewrite(file, machine, |elf, sections, _, tables| {
        if let Some(section) = sections.main_code() {
            tables.add_functions(name, &functions::of(elf), section as u16, Some);
        }
    })
}

/// The loaded sections keep their numbers, to which the dynamic symbols refer.
fn rewrite(
    file: &[u8],
    machine: Machine,
    add_symbols: impl FnOnce(&Elf, &Sections, &mut [Section], &mut Tables),
) -> Vec<u8> {
    let Ok(elf) = Elf::parse_for(file, machine) else {
        // It is not native code, so all of it is needed.
        return file.to_vec();
    };
    let mut bytes = file[..elf.loaded_length() as usize].to_vec();
    let mut header = *elf.header;
    if let Some(sections) = Sections::of(&elf) {
        let mut tables = Tables::new();
        let mut headers = sections.up_to_last_loaded().to_vec();
        add_symbols(&elf, &sections, &mut headers, &mut tables);
        tables.add_section(b"", Section::new_zeroed());
        for section in headers.iter().skip(1) {
            if section.is_loaded() {
                tables.add_section(sections.name(section), *section);
            } else {
                tables.add_section(b"", Section::new_zeroed());
            }
        }
        bytes.extend(tables.finish(bytes.len() as u64, &mut header));
    } else {
        header.sections_offset = 0.into();
        header.section_count = 0.into();
        header.section_names = 0.into();
    }
    bytes[..size_of_val(&header)].copy_from_slice(header.as_bytes());
    bytes
}

fn is_part_of_python(sections: &Sections) -> bool {
    let Some(symbols) = sections.symbols() else {
        return false;
    };
    let is_pythons = |symbol| symbols.name(symbol).starts_with(b"Py");
    symbols.records.iter().any(is_pythons)
}

/// Keeps the functions and the exported data, if the file has more than its dynamic symbols.
///
/// BOLT spreads functions over several sections, but a running bundle can describe only one to a
/// debugger. So the largest grows to hold every function, and replaces the others.
fn keep_symbols(sections: &Sections, headers: &mut [Section], tables: &mut Tables) {
    let (Some(_), Some(symbols), Some(main_code)) = (
        sections.of_kind(SHT_SYMTAB),
        sections.symbols(),
        sections.main_code(),
    ) else {
        return;
    };
    for symbol in symbols.records {
        let number = usize::from(symbol.section.get());
        let Some(section) = sections.headers.get(number) else {
            continue;
        };
        let is_exported_data = symbol.kind() == STT_OBJECT && !symbol.is_local();
        // Assembly code, such as `_start`, may give no size.
        let is_main_code = symbol.kind() == STT_FUNC && number == main_code;
        if is_main_code || (is_exported_data && section.is_loaded()) {
            tables.add_symbol(symbols.name(symbol), *symbol);
        } else if symbol.is_function() && section.is_code() {
            absorb(&mut headers[main_code], section);
            headers[number] = Section::new_zeroed();
            let section = (main_code as u16).into();
            tables.add_symbol(symbols.name(symbol), Symbol { section, ..*symbol });
        }
    }
}

fn absorb(section: &mut Section, other: &Section) {
    let end = section.end().max(other.end());
    if other.address < section.address {
        section.address = other.address;
        section.offset = other.offset;
        section.alignment = other.alignment;
    }
    section.size = end.saturating_sub(section.address.get()).into();
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The sections that hold `names`, once a library of this C `source` has been stripped.
    fn homes_after_strip(source: &str, names: &[&str]) -> Vec<Option<String>> {
        let directory = tempfile::tempdir().unwrap();
        fs_err::write(directory.path().join("code.c"), source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-g", "code.c"]);
        assert!(compiler.current_dir(&directory).status().unwrap().success());
        let library = fs_err::read(directory.path().join("a.out")).unwrap();
        let stripped = strip(&library, Machine::NATIVE, Names::AllOfPython);

        let sections = Sections::of(&Elf::parse(&stripped).unwrap()).unwrap();
        assert!(memchr::memmem::find(&stripped, b".debug_info").is_none());
        let home_of = |name: &&str| {
            let symbol = sections.symbols().unwrap().find(name.as_bytes())?;
            let home = &sections.headers[usize::from(symbol.section.get())];
            assert!((home.address.get()..home.end()).contains(&symbol.value.get()));
            Some(String::from_utf8_lossy(sections.name(home)).into_owned())
        };
        names.iter().map(home_of).collect()
    }

    #[test]
    fn pythons_functions_keep_their_names_in_one_section() {
        let source = r#"
            static void hidden(void) {}
            __attribute__((section("elsewhere"))) static void moved(void) {}
            void PyInit_module(void) { hidden(); moved(); }"#;
        let homes = homes_after_strip(source, &["hidden", "moved", "PyInit_module"]);
        assert_eq!(homes, vec![Some(".text".to_owned()); 3]);
    }

    #[test]
    fn other_libraries_keep_only_what_they_export() {
        let source = "static void hidden(void) {} void exported(void) { hidden(); }";
        let homes = homes_after_strip(source, &["hidden", "exported"]);
        assert_eq!(homes, [None, Some(".text".to_owned())]);
    }
}
