//! What the bundle's native files ask of glibc itself.

use anyhow::{Context as _, Result};
use pyembed_format::BundlePathBuf;
use pyembed_format::elf::{self, Elf};

use crate::bundle::file::File;
use crate::bundle::job::Job;
use crate::bundle::tree::Tree;
use crate::target::GlibcVersion;

/// `None` if the file is not one that the target could load.
fn read<T>(job: &Job, file: &File, answer: impl FnOnce(Elf) -> Option<T>) -> Result<Option<T>> {
    let machine = job.distribution.target.machine();
    file.contents
        .inspect(|bytes| answer(Elf::parse_for(bytes, machine).ok()?))
}

/// The file name of the `ld.so` that the interpreter asks for.
pub fn loader_name(job: &Job, tree: &Tree) -> Result<String> {
    let name_in = |elf: Elf| {
        let name = elf.interpreter()?.rsplit(|&byte| byte == b'/').next()?;
        Some(String::from_utf8_lossy(name).into_owned())
    };
    let name = match tree.file(&job.layout.interpreter) {
        Some(interpreter) => read(job, interpreter, name_in)?,
        None => None,
    };
    name.context("the interpreter names no dynamic loader")
}

pub fn any_needs(job: &Job, tree: &Tree, library: &str) -> Result<bool> {
    for (_, file) in tree.files().filter(|(_, file)| file.is_native()) {
        let needs = |elf: Elf| Some(elf.needed().any(|name| name == library.as_bytes()));
        if read(job, file, needs)? == Some(true) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A glibc that is older than this cannot start the bundle. Only numbered versions count, since
/// distributions add the others to older releases.
pub fn needed_to_start(job: &Job, tree: &Tree, preloads: &[BundlePathBuf]) -> Result<GlibcVersion> {
    let mut newest = job.distribution.target.oldest_glibc();
    for path in preloads.iter().chain([&job.layout.interpreter]) {
        if let Some(file) = tree.file(path)
            && let Some(version) = read(job, file, newest_numbered)?
        {
            newest = newest.max(version);
        }
    }
    Ok(newest)
}

fn newest_numbered(file: Elf) -> Option<GlibcVersion> {
    let mut newest = None;
    for version in file.needs().flat_map(|(_library, versions)| versions) {
        let name = String::from_utf8_lossy(file.string(version.name.get().into()));
        if version.flags.get() & elf::VER_FLG_WEAK == 0
            && let Some(number) = name.strip_prefix("GLIBC_")
        {
            newest = newest.max(GlibcVersion::of_symbol_version(number));
        }
    }
    newest
}
