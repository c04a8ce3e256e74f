//! Finds a DLL among a distribution's files, in whatever case its name is.

use std::path::{Path, PathBuf};

use super::binary::library_named;
use crate::platform::needs::Library;

/// Where python.org's layout and conda's keep DLLs, relative to the prefix.
const FOLDERS: [&str; 3] = ["DLLs", "", "Library/bin"];

pub fn in_prefix(library: &Library, prefix: &Path) -> Option<PathBuf> {
    let mut folders = FOLDERS.iter();
    folders.find_map(|folder| in_folder(library, &prefix.join(folder)))
}

/// Like Windows, this goes on past a folder that cannot be read.
pub fn in_folder(library: &Library, folder: &Path) -> Option<PathBuf> {
    let mut entries = folder.read_dir().ok()?.flatten();
    let found = entries.find(|it| library_named(it.file_name().as_encoded_bytes()) == *library)?;
    Some(found.path())
}
