//! Reads what a PE file imports and exports.

use std::collections::HashSet;

use anyhow::Result;
use object::LittleEndian as LE;
use object::pe::{IMAGE_FILE_MACHINE_AMD64, ImageNtHeaders64};
use object::read::pe::{Import, PeFile64};

use super::system_libraries;
use crate::interpreter::{Series, Unusable};
use crate::platform::interface::Claim;
use crate::platform::needs::{Library, Needs};

/// What the runtime imports from, where it goes beyond the stable ABI.
pub const ANY_PYTHON: &[u8] = b"python3XX.dll";

pub fn python_library(series: Series) -> String {
    format!("python3{}.dll", series.minor)
}

/// Windows ignores case, so each library goes by its name in lower case.
pub fn library_named(file_name: &[u8]) -> Library {
    Library::new(&file_name.to_ascii_lowercase())
}

pub fn is_named_as_code(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(b".dll") || name.ends_with(b".pyd")
}

pub fn needs(binary: &[u8]) -> Result<Needs, &'static str> {
    let file = PeFile64::parse(binary).map_err(|_| "it is not built for 64-bit Windows")?;
    if file.nt_headers().file_header.machine.get(LE) != IMAGE_FILE_MACHINE_AMD64 {
        return Err("it is built for another CPU");
    }
    let names = imported_libraries(&file).map_err(|_| "its table of imports is damaged")?;
    let mut libraries = Vec::from_iter(names.into_iter().map(library_named));
    libraries.retain(|library| !system_libraries::is_part_of_windows(library.spelling()));
    libraries.sort();
    libraries.dedup();
    Ok(Needs {
        libraries,
        ..Needs::default()
    })
}

/// Also those that are loaded only when first called.
fn imported_libraries<'a>(file: &PeFile64<'a>) -> object::Result<Vec<&'a [u8]>> {
    let mut names = Vec::new();
    if let Some(table) = file.import_table()? {
        let mut descriptors = table.descriptors()?;
        while let Some(descriptor) = descriptors.next()? {
            names.push(table.name(descriptor.name.get(LE))?);
        }
    }
    if let Some(table) = file.delay_load_import_table()? {
        let mut descriptors = table.descriptors()?;
        while let Some(descriptor) = descriptors.next()? {
            // The name need not lie in the table's own section.
            let address = descriptor.dll_name_rva.get(LE);
            let data = file.section_table().pe_data_at(file.data(), address);
            names.extend(data.and_then(|data| data.split(|&byte| byte == 0).next()));
        }
    }
    Ok(names)
}

pub fn claim_of(suffix: &str, importable: &[String]) -> Claim {
    if importable.iter().any(|known| known == suffix) {
        Claim::Library
    } else if suffix.ends_with(".pyd") || suffix.ends_with(".so") {
        Claim::ForeignModule
    } else {
        // Packages carry a DLL for each CPU, and choose one.
        Claim::Nothing
    }
}

/// A copy of the runtime that imports from the DLL of `series`, whose name has the same length.
pub fn bound_to(runtime: &[u8], series: Series) -> Vec<u8> {
    let mut bound = runtime.to_vec();
    for start in memchr::memmem::find_iter(runtime, ANY_PYTHON) {
        bound[start..][..ANY_PYTHON.len()].copy_from_slice(python_library(series).as_bytes());
    }
    bound
}

/// Does for another machine what a trial start does here: finds what CPython lacks of the functions
/// that the runtime imports.
pub fn check_exports(python: &[u8], runtime: &[u8]) -> Result<()> {
    let mut exported = HashSet::new();
    if let Some(table) = PeFile64::parse(python)?.export_table()? {
        exported.extend(table.exports()?.iter().filter_map(|export| export.name));
    }
    for name in imported_from_python(runtime)? {
        if !exported.contains(name) {
            let cause = format!("the interpreter does not export `{}`", name.escape_ascii());
            return Err(Unusable::error(cause, "choose another Python"));
        }
    }
    Ok(())
}

fn imported_from_python(runtime: &[u8]) -> object::Result<Vec<&[u8]>> {
    let mut names = Vec::new();
    let Some(table) = PeFile64::parse(runtime)?.import_table()? else {
        return Ok(names);
    };
    let mut descriptors = table.descriptors()?;
    while let Some(descriptor) = descriptors.next()? {
        if !table.name(descriptor.name.get(LE))?.starts_with(b"python3") {
            continue;
        }
        let mut thunks = table.thunks(descriptor.original_first_thunk.get(LE))?;
        while let Some(thunk) = thunks.next::<ImageNtHeaders64>()? {
            if let Import::Name(_hint, name) = table.import::<ImageNtHeaders64>(thunk)? {
                names.push(name);
            }
        }
    }
    Ok(names)
}
