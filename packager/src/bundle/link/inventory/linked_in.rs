//! Names the libraries that are linked into the interpreter.
//!
//! No file shows them, so the modules that use them are the evidence.

use pyembed_format::BundlePath;

use super::project::Project;
use crate::bundle::job::Job;
use crate::bundle::tree::Tree;

struct Library {
    module: &'static str,
    name: &'static str,
    license: &'static str,
    /// How the name of its shared form starts.
    file: &'static str,
}

const fn library(
    module: &'static str,
    name: &'static str,
    license: &'static str,
    file: &'static str,
) -> Library {
    Library {
        module,
        name,
        license,
        file,
    }
}

const LIBRARIES: [Library; 11] = [
    library("_bz2", "bzip2", "bzip2-1.0.6", "libbz2."),
    library("_ctypes", "libffi", "MIT", "libffi."),
    library("_curses", "ncurses", "X11", "libncurses"),
    library("_decimal", "mpdecimal", "BSD-2-Clause", "libmpdec."),
    library("_lzma", "liblzma", "0BSD", "liblzma."),
    library("_sqlite3", "sqlite", "blessing", "libsqlite3."),
    library("_ssl", "openssl", "Apache-2.0", "libssl."),
    library("_uuid", "libuuid", "BSD-3-Clause", "libuuid."),
    library("_zstd", "zstd", "BSD-3-Clause", "libzstd."),
    library("pyexpat", "expat", "MIT", "libexpat."),
    library("zlib", "zlib", "Zlib", "libz."),
];
const EDITLINE: Library = library("readline", "libedit", "BSD-3-Clause", "libedit.");
const READLINE: Library = library("readline", "readline", "GPL-3.0-or-later", "libreadline.");
/// python-build-standalone keeps this one in a module of its own, so that it can be left out.
const BERKELEY_DB: Library = library("_dbm", "bdb", "Sleepycat", "libdb");

pub fn projects(job: &Job, tree: &Tree) -> Vec<Project> {
    let facts = &job.distribution.facts;
    let line_editor = if facts.link_options.contains("-lreadline") {
        &READLINE
    } else {
        &EDITLINE
    };
    let mut used = Vec::new();
    for library in LIBRARIES.iter().chain([line_editor]) {
        if facts.builtin_modules.iter().any(|it| it == library.module) {
            used.push(library);
        }
    }
    if facts.is_standalone && has_file(tree, &job.layout.native_modules, "_dbm.") {
        used.push(&BERKELEY_DB);
    }

    let mut projects = Vec::new();
    for library in used {
        if has_file(tree, &job.layout.libraries, library.file) {
            continue;
        }
        let version = facts.library_versions.get(library.module);
        projects.push(Project {
            name: library.name.to_owned(),
            version: version.cloned().flatten(),
            license: Some(library.license.to_owned()),
            ..Project::default()
        });
    }
    projects
}

fn has_file(tree: &Tree, directory: &BundlePath, start_of_name: &str) -> bool {
    tree.children(directory)
        .any(|path| path.name().starts_with(start_of_name.as_bytes()))
}
