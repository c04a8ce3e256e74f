//! The interpreter, its standard library, and the data that its native modules read.

use std::path::Path;

use anyhow::Result;
use pyembed_format::{Flags, ROOT, raw_settings as settings};

use super::OWN_DIRECTORY;
use super::walk::Walk;
use crate::bundle::Inputs;
use crate::bundle::relocate::{Relocation, is_shared_prefix};
use crate::bundle::tree::{self, Body, File, Origin, Tree};

/// What is installed into a standard library, or configures the host's, without being part of it.
const NOT_STANDARD: [&str; 4] = [
    "site-packages",
    "dist-packages",
    "sitecustomize.py",
    "EXTERNALLY-MANAGED",
];
/// Only of use to compilers and maintainers.
const BUILD_PRODUCTS: [&str; 5] = [".a", ".o", ".orig", ".pyc", ".exe"];
/// The native modules that only CPython's own tests use.
const TEST_MODULES: [&str; 6] = [
    "_test",
    "_ctypes_test",
    "_xxtestfuzz",
    "xxlimited",
    "xxsubtype",
    "libpython",
];

fn add(
    tree: &mut Tree,
    inputs: &Inputs,
    directory: &Path,
    destination: &[u8],
    is_skipped: &(dyn Fn(&Path, bool) -> bool + Sync),
) -> Result<()> {
    Walk {
        origin: Origin::Distribution,
        is_skipped,
        report: &inputs.context.report,
    }
    .add(tree, directory, destination)
}

pub fn standard_library(tree: &mut Tree, inputs: &Inputs) -> Result<()> {
    let stdlib = &inputs.distribution.facts.stdlib;
    let wants_tests = inputs.app.include.iter().any(|module| module == "test");
    let is_skipped = |path: &Path, _| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_test = path.starts_with(stdlib.join("test"))
            || path.ends_with("idle_test")
            || (name.contains(".so") && TEST_MODULES.iter().any(|start| name.starts_with(start)));
        let is_extra = (path.parent() == Some(stdlib) && NOT_STANDARD.contains(&&*name))
            || BUILD_PRODUCTS.iter().any(|end| name.ends_with(end));
        if is_test {
            !wants_tests || name.starts_with("libpython")
        } else {
            is_extra
        }
    };
    add(tree, inputs, stdlib, &inputs.stdlib(), &is_skipped)?;
    // CPython takes this directory as a sign that it has found its installation.
    tree.insert(
        tree::join(&inputs.stdlib(), b"lib-dynload"),
        Body::Directory,
        Flags::NONE,
    );
    Ok(())
}

/// Without a `runtime`, the interpreter is only a name, since the program that embeds Python is the interpreter.
pub fn interpreter(tree: &mut Tree, inputs: &Inputs, runtime: Option<&'static [u8]>) {
    let mut python = File::made([], Origin::Packager);
    if let Some(runtime) = runtime {
        let path = tree::join(OWN_DIRECTORY, b"libpyembed.so");
        tree.set(settings::PRELOAD, &path);
        tree.add_file(path, File::made(runtime, Origin::Packager));
        python = File::on_disk(inputs.distribution.executable.clone(), Origin::Distribution);
    }
    tree.insert(inputs.python(), Body::File(python), Flags::EXECUTABLE);
    for alias in ["bin/python", "bin/python3"] {
        if tree.get(alias.as_bytes()).is_none() {
            tree.insert(alias, Body::Link(inputs.python()), Flags::NONE);
        }
    }
}

/// Adds the data of those native modules for which `is_used` holds.
pub fn data(
    tree: &mut Tree,
    inputs: &Inputs,
    relocation: &Relocation,
    is_used: &dyn Fn(&str) -> bool,
) -> Result<()> {
    let facts = &inputs.distribution.facts;
    let mut own = Vec::new();
    let mut from_host = Vec::new();
    if let Some(file) = facts
        .ca_file
        .as_deref()
        .filter(|_| is_used("_ssl") || is_used("_hashlib"))
    {
        let inside = relocation.bundle_path(file);
        tree.set(
            settings::CA_FILE,
            inside.map_or(tree::bytes(file).to_vec(), |path| {
                tree::join(ROOT.as_bytes(), path)
            }),
        );
        own.extend(inside.map(|path| tree::parent(path).to_vec()));
        own.push(b"lib/ossl-modules".to_vec());
    }
    // python-build-standalone's ncurses looks only in the host's directories.
    if !facts.is_standalone && (is_used("_curses") || is_used("readline")) {
        own.push(b"share/terminfo".to_vec());
    }
    if is_used("zoneinfo") {
        own.push(b"share/zoneinfo".to_vec());
        from_host.extend(
            facts
                .time_zones
                .clone()
                .map(|directory| (directory, settings::FALLBACK)),
        );
    }
    if is_used("_tkinter") {
        let is_tcl = |name: &str| {
            ["tcl", "tk"].iter().any(|start| {
                name.strip_prefix(start)
                    .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
            })
        };
        let names = |directory: &Path| {
            directory
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .filter(|name| is_tcl(name))
                .collect::<Vec<_>>()
        };
        own.extend(
            names(&inputs.distribution.prefix.join("lib"))
                .iter()
                .map(|name| format!("lib/{name}").into_bytes()),
        );
        // The scripts must be of the very version of the bundled library, so they hide the host's.
        if let Some(directory) = facts.tcl_library.as_deref().and_then(Path::parent) {
            let mut found = names(directory);
            found.sort();
            from_host.extend(
                found
                    .iter()
                    .map(|name| (directory.join(name), settings::OVERLAY)),
            );
        }
    }

    let is_skipped = |path: &Path, _| {
        ["demos", "posix", "right", "localtime", "misc"]
            .iter()
            .any(|name| path.ends_with(name))
    };
    for path in own
        .iter()
        .filter(|_| !is_shared_prefix(&inputs.distribution.prefix))
    {
        let directory = inputs.distribution.prefix.join(tree::as_path(path));
        if directory.is_dir() {
            add(tree, inputs, &directory, path, &is_skipped)?;
        }
    }
    for (directory, key) in from_host
        .iter()
        .filter(|(directory, _)| relocation.bundle_path(directory).is_none() && directory.is_dir())
    {
        let path = tree::join(
            b"share",
            directory.file_name().unwrap_or_default().as_encoded_bytes(),
        );
        if !tree.is_directory(&path) {
            add(tree, inputs, directory, &path, &is_skipped)?;
        }
        tree.set(key, [tree::bytes(directory), b":", &path].concat());
    }
    Ok(())
}
