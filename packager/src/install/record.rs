//! Installs the metadata and the scripts of a project whose code is not installed.

use std::path::Path;

use anyhow::Result;

use super::packages::Packages;
use super::{local, scripts};
use crate::config::{Record, Start};

/// `installer` is the interpreter that the scripts are to name.
pub fn write(record: &Record, packages: &Packages, installer: &Path) -> Result<()> {
    let directory = packages.site_packages.join(&record.dist_info);
    // A lock or a requirement may have had the project built after all.
    let installed = local::installed(&packages.site_packages)?;
    if directory.exists() || installed.iter().any(|it| it.path == record.directory) {
        return Ok(());
    }
    fs_err::create_dir_all(&directory)?;
    fs_err::create_dir_all(&packages.scripts)?;

    let mut files = Vec::new();
    let mut entry_points = String::new();
    for (group, entries) in &record.entry_points {
        entry_points += &format!("[{group}]\n");
        for (name, reference) in entries {
            entry_points += &format!("{name} = {reference}\n");
            if super::own::SCRIPT_GROUPS.contains(&group.as_str())
                && !name.contains('/')
                && let Some(start) = Start::of_entry_point(reference)
            {
                scripts::write(&packages.scripts.join(name), &start, installer)?;
                files.push(format!("{}{name}", packages.scripts_in_record()));
            }
        }
    }
    fs_err::write(directory.join("entry_points.txt"), entry_points)?;
    fs_err::write(directory.join("METADATA"), &record.metadata)?;
    local::write_origin(&directory, &record.directory)?;
    for name in ["METADATA", "RECORD", "direct_url.json", "entry_points.txt"] {
        files.push(format!("{}/{name}", record.dist_info));
    }
    Ok(fs_err::write(
        directory.join("RECORD"),
        files.join(",,\n") + ",,\n",
    )?)
}
