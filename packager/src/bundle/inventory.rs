//! Records which projects the distribution's libraries come from, since only the build machine knows.

use std::collections::HashSet;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::objects::Objects;
use super::tree::{self, File, Origin, Tree};
use super::{Inputs, linked_in};
use crate::config::Stdlib;
use crate::snapshot::Key;
use crate::{cache, process};

/// Holds a JSON list of [`Project`]s.
pub const INVENTORY_PATH: &str = ".packager/inventory.json";
/// What the inventory may add, compressed, to a bundle that was asked to be small.
const SMALL_BUDGET: usize = 9000;
const DPKG_STATUS: &str = "/var/lib/dpkg/status";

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
}

/// A file of the distribution that is not part of CPython.
struct Foreign<'a> {
    path: &'a [u8],
    source: &'a Path,
    is_library: bool,
}

pub fn add(tree: &mut Tree, inputs: &Inputs, objects: &Objects) -> Result<()> {
    let (distribution, stdlib, python) = (inputs.distribution, inputs.stdlib(), inputs.python());
    let is_small = inputs.app.stdlib == Stdlib::Used;
    let conda_meta = distribution.prefix.join("conda-meta");
    let top = distribution
        .python_json
        .as_deref()
        .and_then(Path::parent)
        .unwrap_or(&distribution.prefix);
    let standalone_licenses = top.join("licenses");

    let mut key = Key::default();
    key.add(INVENTORY_PATH)
        .add(env!("CARGO_PKG_VERSION"))
        .add([u8::from(is_small)]);
    for database in [&conda_meta, &standalone_licenses, Path::new(DPKG_STATUS)] {
        database
            .metadata()
            .iter()
            .for_each(|status| _ = key.add_identity(status));
    }
    let mut linked = linked_in::projects(tree, inputs);
    key.add(serde_json::to_vec(&linked)?);
    let mut files = Vec::new();
    for (path, file) in tree
        .files()
        .filter(|(_, file)| file.origin == Origin::Distribution)
    {
        if let Some(source) = file
            .source
            .as_deref()
            .filter(|_| !path.starts_with(&stdlib) && path != python)
        {
            key.add(path).add_path(source);
            files.push(Foreign {
                path,
                source,
                is_library: file.contents().is_elf,
            });
        }
    }
    let object = objects.get_or_make(&key, |output| {
        let mut projects = from_conda(&conda_meta, &distribution.prefix, &files);
        projects.extend(from_debian(&files));
        for text in from_standalone(&standalone_licenses) {
            // OpenSSL's is named with its major version.
            match linked
                .iter_mut()
                .find(|project| text.name.split('-').next() == Some(&project.name))
            {
                Some(project) => project.texts.extend(text.texts),
                None => projects.push(text),
            }
        }
        projects.extend(linked);
        projects.sort_by(|one, other| one.name.cmp(&other.name));
        while is_small
            && zstd::bulk::compress(&serde_json::to_vec(&projects)?, 9)?.len() > SMALL_BUDGET
        {
            let length = |project: &Project| project.texts.iter().map(String::len).sum::<usize>();
            let longest = projects
                .iter_mut()
                .filter(|it| !it.texts.is_empty())
                .max_by_key(|it| length(it));
            let Some(longest) = longest else { break };
            longest.texts.clear();
        }
        output.write_all(&serde_json::to_vec(&projects)?)?;
        Ok(Vec::new())
    })?;
    tree.add_file(
        INVENTORY_PATH,
        File::made(object.data.read()?, Origin::Packager),
    );
    Ok(())
}

#[derive(Deserialize)]
struct CondaPackage {
    name: String,
    version: String,
    license: Option<String>,
    files: HashSet<PathBuf>,
    extracted_package_dir: Option<PathBuf>,
}

fn from_conda(records: &Path, prefix: &Path, files: &[Foreign]) -> Vec<Project> {
    let in_prefix = |file: &Foreign| {
        Some(
            file.source
                .canonicalize()
                .ok()?
                .strip_prefix(prefix)
                .ok()?
                .to_owned(),
        )
    };
    let files: Vec<_> = files
        .iter()
        .filter_map(|file| Some((file, in_prefix(file)?)))
        .collect();
    let packages =
        files_below(records).filter_map(|record| cache::read_json::<CondaPackage>(&record));
    let project = |package: CondaPackage| {
        let own: Vec<_> = files
            .iter()
            .filter(|(_, path)| package.files.contains(path))
            .map(|(file, _)| *file)
            .collect();
        if own.is_empty() || package.name == "python" {
            return None;
        }
        // Licences stay in conda's package cache, except the few that a package installs.
        let cached = package
            .extracted_package_dir
            .iter()
            .flat_map(|top| files_below(&top.join("info/licenses")));
        let mut installed: Vec<_> = package
            .files
            .iter()
            .filter(|path| path.starts_with("share/licenses"))
            .collect();
        installed.sort();
        Some(Project {
            purl: Some(format!("pkg:conda/{}@{}", package.name, package.version)),
            libraries: own
                .iter()
                .filter(|file| file.is_library)
                .map(|file| path_text(file))
                .collect(),
            texts: cached
                .chain(installed.iter().map(|path| prefix.join(path)))
                .filter_map(read_text)
                .collect(),
            name: package.name,
            version: Some(package.version),
            license: package.license,
        })
    };
    packages.filter_map(project).collect()
}

fn from_debian(files: &[Foreign]) -> Vec<Project> {
    let query = |arguments: &[&str]| {
        process::run(process::command(Path::new("/usr/bin/dpkg-query")).args(arguments))
            .ok()
            .map(|it| it.stdout)
    };
    let owner = |file: &Foreign| {
        let real = file
            .source
            .canonicalize()
            .ok()
            .filter(|path| path.starts_with("/usr") || path.starts_with("/lib"))?;
        let real = real.to_str()?;
        // dpkg may know a file by the path that it had before `/lib` moved into `/usr`.
        let answer = query(&["--search", real, real.strip_prefix("/usr").unwrap_or(real)])?;
        Some(
            answer
                .lines()
                .find(|line| !line.starts_with("diversion"))?
                .split_once(": ")?
                .0
                .to_owned(),
        )
    };
    let mut projects: Vec<Project> = Vec::new();
    for (file, package) in files
        .iter()
        .filter(|file| file.is_library)
        .filter_map(|file| Some((file, owner(file)?)))
    {
        let name = package.split(':').next().unwrap_or_default();
        if let Some(known) = projects.iter_mut().find(|project| project.name == name) {
            known.libraries.push(path_text(file));
            continue;
        }
        let copyright = read_text(Path::new("/usr/share/doc").join(name).join("copyright"));
        projects.push(Project {
            name: name.to_owned(),
            version: query(&["--show", "--showformat=${Version}", &package]),
            license: copyright.as_deref().and_then(main_debian_license),
            purl: None,
            libraries: vec![path_text(file)],
            texts: copyright.into_iter().collect(),
        });
    }
    projects
}

/// The licence of `Files: *` in a machine-readable copyright file.
fn main_debian_license(copyright: &str) -> Option<String> {
    let mut lines = copyright
        .lines()
        .skip_while(|line| line.trim_end() != "Files: *");
    lines
        .find_map(|line| line.strip_prefix("License:"))
        .map(|name| name.trim().to_owned())
}

/// python-build-standalone links its libraries statically, and its `full` archives have a text for each.
fn from_standalone(directory: &Path) -> Vec<Project> {
    let project = |path: PathBuf| {
        let name = path
            .file_stem()?
            .to_str()?
            .strip_prefix("LICENSE.")
            .filter(|name| *name != "cpython")?;
        Some(Project {
            name: name.to_owned(),
            texts: vec![read_text(&path)?],
            ..Project::default()
        })
    };
    files_below(directory).filter_map(project).collect()
}

fn files_below(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(directory)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.is_file())
}

fn read_text(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs_err::read(path.as_ref()).ok()?).into_owned())
}

fn path_text(file: &Foreign) -> String {
    tree::as_path(file.path).display().to_string()
}
