//! An entry of the inventory, and what each source of entries works with.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pyembed_format::BundlePath;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::install::Archive;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub name: String,
    pub version: Option<String>,
    pub license: Option<String>,
    pub purl: Option<String>,
    /// The paths of its libraries in the bundle.
    pub libraries: Vec<String>,
    pub texts: Vec<String>,
    /// What it was installed from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
    /// Where its source is, if its licence may ask for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The name of the earlier project that it is compiled into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
    /// The names of the projects that it needs. Some may not be in the bundle.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
}

impl Project {
    pub(super) fn text_length(&self) -> usize {
        self.texts.iter().map(String::len).sum()
    }
}

/// A package URL. `kind` may go on with a namespace, as `deb/debian` does.
pub fn purl(kind: &str, name: &str, version: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let name = utf8_percent_encode(name, ESCAPED);
    let version = utf8_percent_encode(version, ESCAPED);
    format!("pkg:{kind}/{name}@{version}")
}

/// A file of the distribution that is not part of CPython.
pub struct ThirdPartyFile<'a> {
    pub path: &'a BundlePath,
    pub source: &'a Path,
    pub is_library: bool,
}

/// In a fixed order. What cannot be listed is passed over, since the inventory can do without it.
pub fn files_below(directory: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.is_file()).collect()
}

/// `None` if it cannot be read. The licence report then names the project without its text.
pub fn read_license(path: &Path) -> Option<String> {
    let bytes = fs_err::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
