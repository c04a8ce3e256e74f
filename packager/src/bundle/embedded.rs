//! Writes a bundle, and the libpython that goes with it, for a Rust program to include.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::draft::replace_file;
use super::intake::Relocation;
use super::job::{Inputs, Job};
use super::link::Launch;
use super::phases::{Assembled, assemble};
use crate::snapshot::Key;

/// Leaves the bundle in `out`, beside the expression that `pyembed::include_bundle!` expands to.
/// Returns the inputs that the configuration does not name.
pub fn write_embedded(inputs: &Inputs, out: &Path) -> Result<Vec<PathBuf>> {
    let Assembled {
        bundle, neighbours, ..
    } = assemble(inputs, Launch::Embedded)?;
    let _progress = inputs.context.report.phase("Writing");
    replace_file(&out.join("pyembed_bundle.bin"), |file| {
        bundle.write_to(file)
    })?;
    // Libraries are mapped straight from the program's file, which takes whole pages.
    let page_size = inputs.distribution.target.machine().largest_page();
    let expression = format!(
        "{{
    #[repr(C, align({page_size}))]
    struct PageAligned([u8; {}]);
    static PYEMBED_BUNDLE: PageAligned = PageAligned(*include_bytes!(\"pyembed_bundle.bin\"));
    PYEMBED_BUNDLE.0.as_slice()
}}
",
        bundle.length()
    );
    fs_err::write(out.join("pyembed_bundle.rs"), expression)?;
    Ok(neighbours)
}

/// A copy in `out` of a static library, in which the distribution's prefix is the bundle's root.
pub fn relocated_archive(inputs: &Inputs, archive: &Path, out: &Path) -> Result<PathBuf> {
    let copy = out.join("libpython.a");
    let record = out.join("libpython.key");
    let key = Key::default()
        .add_path(archive)
        .add_identity(&fs_err::metadata(archive)?)
        .finish();
    // A record that cannot be read vouches for nothing, and is written anew.
    let is_current = fs_err::read_to_string(&record).is_ok_and(|recorded| recorded == key);
    if is_current && copy.exists() {
        return Ok(copy);
    }
    let _progress = inputs.context.report.phase("Preparing libpython");
    let relocated = Relocation::of(&Job::of(inputs)).read(&archive.into())?;
    fs_err::write(&record, "")?;
    replace_file(&copy, |file| relocated.write_to(file))?;
    fs_err::write(&record, key)?;
    Ok(copy)
}
