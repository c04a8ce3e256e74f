//! Unpacks a bundle. Every entry is created anew, so nothing is overwritten and no existing link is followed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use pyembed_format::{Flags, Kind};

use super::{Item, Reader};
use crate::report::{Report, hinted};
use crate::text::printable;

pub fn extract(file: &Path, directory: &Path, report: &Report) -> Result<()> {
    super::open(file, |reader| {
        let mut top_level = reader
            .items
            .iter()
            .skip(1)
            .filter(|item| is_top_level(item));
        if let Some(taken) =
            top_level.find(|item| place(directory, item).symlink_metadata().is_ok())
        {
            let cause = format!(
                "`{}` already holds `{}`",
                directory.display(),
                printable(&taken.path)
            );
            return Err(hinted(cause, "name a new or empty directory"));
        }
        fs_err::create_dir_all(directory)?;
        let mut created = Vec::new();
        write_all(reader, directory, &mut created, report).inspect_err(|_| {
            // The first error is the one worth reporting.
            created
                .iter()
                .for_each(|path| _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
        })?;
        report.status(format_args!(
            "Extracted {} files to `{}`",
            reader.files().count(),
            directory.display()
        ));
        Ok(())
    })
}

/// `created` receives each top-level path as soon as it exists.
fn write_all(
    reader: &Reader,
    directory: &Path,
    created: &mut Vec<PathBuf>,
    report: &Report,
) -> Result<()> {
    let phase = report.phase("Extracting");
    phase.set_total(reader.items.len() as u64);
    for item in reader.items.iter().skip(1) {
        let path = place(directory, item);
        // `fs_err` would put the bundle's names into its messages unescaped.
        let file = match item.entry.kind() {
            Kind::Directory => fs::create_dir(&path).map(|()| None),
            Kind::Link => symlink(OsStr::from_bytes(item.entry.link_text()), &path).map(|()| None),
            Kind::File(_) => {
                let mode = if item.entry.has(Flags::EXECUTABLE) {
                    0o777
                } else {
                    0o666
                };
                fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(&path)
                    .map(Some)
            }
        };
        let failed = || format!("cannot write `{}`", printable(path.as_os_str().as_bytes()));
        let file = file.with_context(failed)?;
        created.extend(is_top_level(item).then(|| path.clone()));
        file.map_or(Ok(()), |mut file| reader.copy(item, &mut file))
            .with_context(failed)?;
        phase.advance(1);
    }
    Ok(())
}

fn is_top_level(item: &Item) -> bool {
    !item.path.contains(&b'/')
}

fn place(directory: &Path, item: &Item) -> PathBuf {
    directory.join(OsStr::from_bytes(&item.path))
}
