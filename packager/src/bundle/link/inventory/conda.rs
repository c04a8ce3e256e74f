//! Finds the conda packages that own the distribution's files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::project::{Project, ThirdPartyFile, files_below, purl, read_license};
use crate::cache;
use crate::host;
use crate::install::Archive;

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// Relative to the prefix.
    files: HashSet<PathBuf>,
    extracted_package_dir: Option<PathBuf>,
    #[serde(rename = "fn")]
    archive: Option<String>,
    sha256: Option<String>,
    /// Each is a name, with any versions after a space.
    #[serde(default)]
    depends: Vec<String>,
}

/// The directory with a JSON file for each installed package.
pub fn records(prefix: &Path) -> PathBuf {
    prefix.join("conda-meta")
}

pub fn projects(prefix: &Path, files: &[ThirdPartyFile]) -> Vec<Project> {
    let mut in_prefix = Vec::new();
    for file in files {
        // No package of this prefix owns a file that is gone, or that lies elsewhere.
        if let Ok(real) = host::real_path(file.source)
            && let Ok(relative) = real.strip_prefix(prefix)
        {
            in_prefix.push((file, relative.to_owned()));
        }
    }
    let mut projects = Vec::new();
    for record in files_below(&records(prefix)) {
        let Some(package) = cache::read_json::<Package>(&record) else {
            continue;
        };
        let mut owned = Vec::new();
        for (file, relative) in &in_prefix {
            if package.files.contains(relative) {
                owned.push(*file);
            }
        }
        if !owned.is_empty() && package.name != "python" {
            projects.push(describe(package, &owned, prefix));
        }
    }
    projects
}

fn describe(package: Package, owned: &[&ThirdPartyFile], prefix: &Path) -> Project {
    let libraries = owned.iter().filter(|file| file.is_library);
    let licenses = license_files(&package, prefix);
    let needed = package.depends.iter().filter_map(|it| it.split(' ').next());
    let archive = package.archive.zip(package.sha256);
    Project {
        purl: Some(purl("conda", &package.name, &package.version)),
        archive: archive.map(|(name, sha256)| Archive { name, sha256 }),
        source: None,
        part_of: None,
        dependencies: needed.map(str::to_owned).collect(),
        libraries: libraries.map(|file| file.path.to_string()).collect(),
        texts: licenses.iter().filter_map(|it| read_license(it)).collect(),
        name: package.name,
        version: Some(package.version),
        license: package.license,
    }
}

/// Licences stay in conda's package cache, except the few that a package installs.
fn license_files(package: &Package, prefix: &Path) -> Vec<PathBuf> {
    let cached = match &package.extracted_package_dir {
        Some(directory) => files_below(&directory.join("info/licenses")),
        None => Vec::new(),
    };
    let mut installed = Vec::new();
    for path in &package.files {
        if path.starts_with("share/licenses") {
            installed.push(prefix.join(path));
        }
    }
    installed.sort();
    [cached, installed].concat()
}
