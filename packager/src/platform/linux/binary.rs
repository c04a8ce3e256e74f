//! Reads what an ELF file needs, and judges whether a file is a library that can be loaded.

use pyembed_format::elf::{self, Elf, Machine};

use super::glibc;
use crate::platform::interface::Claim;
use crate::platform::needs::{Library, Needs};
use crate::sniff;

/// How the suffix of a native module starts when it says which Python it is for.
const MODULE_TAGS: [&str; 3] = [".cpython-", ".pypy", ".abi3"];

pub fn needs(binary: &[u8], machine: Machine) -> Result<Needs, &'static str> {
    let file = Elf::parse_for(binary, machine)?;
    let mut libraries: Vec<_> = file.needed().map(Library::new).collect();
    libraries.retain(|library| !elf::is_part_of_glibc(library.file_name()));
    Ok(Needs {
        libraries,
        search_path: file.search_path().map(<[u8]>::to_vec).collect(),
        glibc: glibc::needed_by(&file),
        is_go: is_go(&file),
    })
}

/// Go's runtime exports this symbol from every library, stripped or not.
fn is_go(file: &Elf) -> bool {
    /// Such a library exports little, and searching all names of a huge one would slow the build.
    const MOST_SEARCHED: usize = 256 << 10;
    let names = file
        .value(elf::DT_STRTAB)
        .and_then(|address| file.at(address));
    let (Some(names), Some(length)) = (names, file.value(elf::DT_STRSZ)) else {
        return false;
    };
    let names = &names[..names.len().min(length as usize).min(MOST_SEARCHED)];
    memchr::memmem::find(names, b"_cgo_topofstack\0").is_some()
}

pub fn claim_of(suffix: &str, importable: &[String]) -> Claim {
    let is_tagged =
        suffix.ends_with(".so") && MODULE_TAGS.iter().any(|tag| suffix.starts_with(tag));
    let is_importable = importable.iter().any(|known| known == suffix);
    if suffix.ends_with(".pyd") || (is_tagged && !is_importable) {
        return Claim::ForeignModule;
    }
    let is_in_version = |letter: char| letter.is_ascii_digit() || letter == '.';
    if suffix.trim_end_matches(is_in_version).ends_with(".so") {
        Claim::Library
    } else {
        Claim::Nothing
    }
}

pub fn fault_in_library(
    contents: &[u8],
    machine: Machine,
    is_from_wheel: bool,
) -> Option<&'static str> {
    if sniff::is_for_windows_or_macos(contents) {
        return Some("it is built for Windows or macOS");
    }
    // Wheels cannot hold links, so some hold a linker script of that name instead.
    if is_from_wheel && !contents.starts_with(sniff::ELF) {
        return None;
    }
    let library = match Elf::parse_for(contents, machine) {
        Ok(library) => library,
        Err(reason) => return Some(reason),
    };
    if library.header.kind != elf::ET_DYN {
        Some("it is not a shared library")
    } else if library.needed().any(|name| name.starts_with(b"libc.musl-")) {
        Some("it is built for musl")
    } else if !library
        .loads()
        .all(|load| load.suits_pages_of(machine.largest_page()))
    {
        Some("on hosts with 64K pages, since it is linked for smaller ones")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_claims_a_library_or_another_python() {
        let importable = [".cpython-313-x86_64-linux-gnu.so".into(), ".abi3.so".into()];
        for (suffix, claim) in [
            (".cpython-313-x86_64-linux-gnu.so", Claim::Library),
            (".abi3.so", Claim::Library),
            (".so.1.2", Claim::Library),
            (".cpython-39-x86_64-linux-gnu.so", Claim::ForeignModule),
            (".cp313-win_amd64.pyd", Claim::ForeignModule),
            (".so.txt", Claim::Nothing),
            (".py", Claim::Nothing),
        ] {
            assert_eq!(claim_of(suffix, &importable), claim, "{suffix}");
        }
    }

    #[test]
    fn only_a_wheel_may_hold_a_linker_script_for_a_library() {
        let script = b"INPUT(libfoo.so.1)";
        let fault_in_library = |bytes, in_wheel| fault_in_library(bytes, Machine::NATIVE, in_wheel);
        assert_eq!(fault_in_library(script, true), None);
        assert_eq!(fault_in_library(script, false), Some("file too short"));
        assert_eq!(
            fault_in_library(b"MZ\x90\0", true),
            Some("it is built for Windows or macOS")
        );
    }
}
