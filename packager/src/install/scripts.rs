//! Writes the scripts of entry points, as uv does on Linux.

use std::path::Path;

use anyhow::Result;

use super::own;
use super::packages::Packages;
use crate::config::{Document, Start};
use crate::host;

/// `installer` is the interpreter that the script is to name.
pub fn write(path: &Path, start: &Start, installer: &Path) -> Result<()> {
    let Start::Entry { module, attribute } = start else {
        return Ok(());
    };
    let (imported, _) = attribute.split_once('.').unwrap_or((attribute, ""));
    let code = format!(
        "
import sys
from {module} import {imported}
if __name__ == \"__main__\":
    sys.argv[0] = sys.argv[0].removesuffix(\"-script.pyw\").removesuffix(\".exe\")
    sys.exit({attribute}())
"
    );
    let installer = installer.as_os_str().as_encoded_bytes();
    fs_err::write(path, [b"#!", installer, code.as_bytes()].concat())?;
    Ok(host::make_executable(path)?)
}

/// On Windows, uv makes programs that start the build's interpreter. Scripts take their places.
pub fn replace_launchers(packages: &Packages, installer: &Path) -> Result<()> {
    let in_record = packages.scripts_in_record();
    for directory in host::children(&packages.site_packages)? {
        let starts = own::entry_points(&directory)?;
        if starts.is_empty() {
            continue;
        }
        let record_path = directory.join("RECORD");
        let mut record = Document::read(&record_path)?.text.replace('\\', "/");
        for (name, start) in starts {
            let launcher = format!("{name}{}", std::env::consts::EXE_SUFFIX);
            if packages.scripts.join(&launcher).is_file() {
                fs_err::remove_file(packages.scripts.join(&launcher))?;
                write(&packages.scripts.join(&name), &start, installer)?;
                record = record.replace(
                    &format!("{in_record}{launcher},"),
                    &format!("{in_record}{name},"),
                );
            }
        }
        fs_err::write(record_path, record)?;
    }
    Ok(())
}
