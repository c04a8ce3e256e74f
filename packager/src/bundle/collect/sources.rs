//! The app's own directories and its script.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{Bundle, settings};

use super::walk::Walk;
use crate::bundle::Inputs;
use crate::bundle::blob::map_file;
use crate::bundle::tree::{self, File, Origin, Tree};
use crate::bundle::write::PARTIAL_PREFIX;
use crate::config::{App, Start};

/// Stands for the directory of `app.toml`, so that paths between the sources still hold.
pub const APP_DIRECTORY: &[u8] = b"app";

const TOOL_DIRECTORIES: [&str; 12] = [
    ".git",
    ".hg",
    ".svn",
    ".bzr",
    ".jj",
    "CVS",
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".ipynb_checkpoints",
];
/// What marks a virtual environment, a conda environment and a cache.
const MARKERS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

/// Where the app's code is in the bundle.
pub struct Roots {
    pub sources: Vec<Vec<u8>>,
    pub script: Option<Vec<u8>>,
}

pub fn add(tree: &mut Tree, inputs: &Inputs) -> Result<Roots> {
    let app = inputs.app;
    let base = without_dots(&app.base);
    let directories: Vec<_> = app.sources.iter().map(|source| without_dots(source)).collect();
    let destination = |path: &Path| {
        let outer =
            directories.iter().enumerate().filter(|(_, source)| path.starts_with(source) && !source.starts_with(&base));
        match outer.min_by_key(|(_, source)| source.as_os_str().len()) {
            Some((number, source)) => Some((format!("app-{}", number + 1).into_bytes(), source)),
            None => Some((APP_DIRECTORY.to_vec(), &base)),
        }
        .and_then(|(top, source)| Some(tree::join(&top, tree::bytes(path.strip_prefix(source).ok()?))))
    };

    let outputs: Vec<_> = [app.default_output()].iter().chain(&app.output).map(|path| without_dots(path)).collect();
    let mut sources = Vec::new();
    for directory in &directories {
        let is_excluded = |path: &Path| {
            [&base, directory].iter().any(|root| path.strip_prefix(root).is_ok_and(|path| app.exclude.is_match(path)))
        };
        let is_skipped =
            |path: &Path, is_directory| is_excluded(path) || is_not_the_apps(app, &outputs, path, is_directory);
        let path = destination(directory).unwrap_or_else(|| APP_DIRECTORY.to_vec());
        Walk { origin: Origin::App, is_skipped: &is_skipped, report: &inputs.context.report }
            .add(tree, directory, &path)?;
        if !sources.contains(&path) {
            tree.set(settings::SOURCE, &path);
            sources.push(path);
        }
    }
    // A directory that only ever held our output must not make the second build differ from the first.
    for directory in outputs.iter().flat_map(|output| output.ancestors().skip(1)).filter_map(destination) {
        if !sources.contains(&directory) && tree.below(&directory).next().is_none() {
            tree.items.remove(&directory);
        }
    }

    let Start::Script(script) = &app.start else { return Ok(Roots { sources, script: None }) };
    let alone = || tree::join(APP_DIRECTORY, script.file_name().unwrap_or_default().as_encoded_bytes());
    let path = destination(&without_dots(script)).unwrap_or_else(alone);
    let path = tree.canonical(&path).map_or(path.clone(), <[u8]>::to_vec);
    if tree.file(&path).is_none() {
        tree.add_file(path.clone(), File::on_disk(script.clone(), Origin::App));
    }
    Ok(Roots { sources, script: Some(path) })
}

fn without_dots(path: &Path) -> PathBuf {
    Path::new("/").join(tree::as_path(&tree::normalize(tree::bytes(path)).unwrap_or_default()))
}

/// Whether this belongs to a tool, holds secrets, or is the build's own configuration or output.
fn is_not_the_apps(app: &App, outputs: &[PathBuf], path: &Path, is_directory: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if TOOL_DIRECTORIES.contains(&&*name) {
        return true;
    }
    if is_directory {
        return MARKERS.iter().any(|marker| path.join(marker).exists());
    }
    let is_configuration = name.ends_with(".toml")
        && name != "pyproject.toml"
        && app.input_files.first().is_some_and(|input| without_dots(input) == path);
    let is_earlier_output = || {
        outputs.iter().any(|output| output.parent() == path.parent())
            && path.is_file()
            && map_file(path)
                .is_ok_and(|file| file.starts_with(pyembed_format::elf::MAGIC) && Bundle::find(&file).is_ok())
    };
    name == ".env"
        || name.starts_with(".env.")
        || name.starts_with(PARTIAL_PREFIX)
        || is_configuration
        || outputs.last().is_some_and(|output| output == path)
        || is_earlier_output()
}
