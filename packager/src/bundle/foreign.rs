//! Warns about native modules and libraries that the bundled interpreter will not be able to load.

use anyhow::Result;
use pyembed_format::elf::{self, Elf};

use super::Inputs;
use super::tree::{self, File, Origin, Tree};

const MOST_WARNINGS: usize = 5;
/// How Windows' and macOS's native files start.
const OTHER_SYSTEMS: [&[u8]; 3] = [b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

/// These are no errors, since a package may carry files for several platforms and choose among them.
pub fn report(tree: &Tree, inputs: &Inputs) -> Result<()> {
    let mut found = Vec::new();
    for (path, file) in tree
        .files()
        .filter(|(_, file)| matches!(file.origin, Origin::App | Origin::Package))
    {
        if let Some(reason) = why_unloadable(tree, inputs, path, file)? {
            found.push((
                file.origin,
                format!(
                    "`{}` cannot be loaded: {reason}",
                    tree::as_path(path).display()
                ),
            ));
        }
    }
    // The user's own files come first.
    found.sort_by_key(|(origin, _)| *origin != Origin::App);
    let report = &inputs.context.report;
    for (number, (_, message)) in found.iter().enumerate() {
        if number < MOST_WARNINGS {
            report.warn(format_args!(
                "{message}; rebuild it for this Python on x86-64 Linux, or `exclude` it"
            ));
        } else {
            report.detail(message);
        }
    }
    if found.len() > MOST_WARNINGS {
        report.warn(format_args!(
            "{} more files cannot be loaded; `--verbose` names them",
            found.len() - MOST_WARNINGS
        ));
    }
    Ok(())
}

fn why_unloadable(
    tree: &Tree,
    inputs: &Inputs,
    path: &[u8],
    file: &File,
) -> Result<Option<&'static str>> {
    let name = String::from_utf8_lossy(tree::name(path));
    let Some(dot) = name.find('.') else {
        return Ok(None);
    };
    let (module, suffix) = name.split_at(dot);
    let suffixes = &inputs.distribution.facts.extension_suffixes;

    let is_tagged = suffix.ends_with(".so")
        && [".cpython-", ".pypy", ".abi3"]
            .iter()
            .any(|it| suffix.starts_with(it));
    if suffix.ends_with(".pyd") || (is_tagged && !suffixes.iter().any(|known| known == suffix)) {
        let is_there = |suffix: &str| {
            let sibling = tree::join(tree::parent(path), format!("{module}{suffix}").as_bytes());
            tree.file(&sibling).is_some()
        };
        let has_other_form = is_there(".py") || suffixes.iter().any(|suffix| is_there(suffix));
        return Ok(
            (!has_other_form).then_some("its name says that it is for another Python or platform")
        );
    }
    let unversioned =
        suffix.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    if !unversioned.ends_with(".so") {
        return Ok(None);
    }
    file.contents().map(|bytes| fault_in(bytes, file.origin))
}

fn fault_in(bytes: &[u8], origin: Origin) -> Option<&'static str> {
    if OTHER_SYSTEMS.iter().any(|start| bytes.starts_with(start)) {
        return Some("it is built for Windows or macOS");
    }
    // Wheels cannot hold links, so some hold a linker script of that name instead.
    if origin == Origin::Package && !bytes.starts_with(b"\x7fELF") {
        return None;
    }
    match Elf::parse(bytes) {
        Err(reason) => Some(reason),
        Ok(library) if library.header.kind != elf::ET_DYN => Some("it is not a shared library"),
        Ok(library) if library.needed().any(|name| name.starts_with(b"libc.musl-")) => {
            Some("it is built for musl")
        }
        Ok(_) => None,
    }
}
