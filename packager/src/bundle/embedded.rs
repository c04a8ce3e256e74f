//! Writes a bundle, and the libpython that goes with it, for a Rust program to include.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::PAGE_SIZE;

use super::relocate::Relocation;
use super::write::replace_file;
use super::{Inputs, assemble};
use crate::snapshot::Key;

const PIECE_SIZE: u64 = 1 << 20;

/// Leaves the bundle in `out`, beside the expression that `pyembed::include_bundle!` expands to.
pub fn write_embedded(inputs: &Inputs, out: &Path) -> Result<()> {
    let (contents, _) = assemble(inputs, None)?;
    let _phase = inputs.context.report.phase("Writing");
    replace_file(&out.join("pyembed_bundle.bin"), 0o666, |file| {
        contents.write_to(file)
    })?;
    // Libraries are mapped straight from the program's file, which takes whole pages.
    let expression = format!(
        "{{
    #[repr(C, align({PAGE_SIZE}))]
    struct PageAligned([u8; {}]);
    static PYEMBED_BUNDLE: PageAligned = PageAligned(*include_bytes!(\"pyembed_bundle.bin\"));
    PYEMBED_BUNDLE.0.as_slice()
}}
",
        contents.length()
    );
    Ok(fs_err::write(out.join("pyembed_bundle.rs"), expression)?)
}

/// A copy in `out` of a static library, in which the distribution's prefix has become the bundle's root.
pub fn relocated_archive(inputs: &Inputs, archive: &Path, out: &Path) -> Result<PathBuf> {
    let (copy, record) = (out.join("libpython.a"), out.join("libpython.key"));
    let key = Key::default()
        .add_path(archive)
        .add_identity(&fs_err::metadata(archive)?)
        .finish();
    if !copy.exists() || !fs_err::read_to_string(&record).is_ok_and(|recorded| recorded == key) {
        let _phase = inputs.context.report.phase("Preparing libpython");
        let relocated = Relocation::of(inputs.distribution).read(archive)?;
        fs_err::write(&record, "")?;
        replace_file(&copy, 0o666, |file| {
            relocated.for_each_piece(PIECE_SIZE, |piece| Ok(file.write_all(piece)?))
        })?;
        fs_err::write(&record, key)?;
    }
    Ok(copy)
}
