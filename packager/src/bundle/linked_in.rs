//! Names the libraries that are linked into the interpreter. No file shows them, so their modules are the evidence.

use super::Inputs;
use super::inventory::Project;
use super::tree::{self, Tree};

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

pub fn projects(tree: &Tree, inputs: &Inputs) -> Vec<Project> {
    let facts = &inputs.distribution.facts;
    let has_file = |directory: &[u8], start: &str| {
        tree.children(directory)
            .any(|it| it.starts_with(start.as_bytes()))
    };

    let line_editor = if facts.link_options.contains("-lreadline") {
        &READLINE
    } else {
        &EDITLINE
    };
    let mut linked: Vec<_> = LIBRARIES.iter().chain([line_editor]).collect();
    linked.retain(|library| {
        facts
            .builtin_modules
            .iter()
            .any(|module| module == library.module)
    });
    if facts.is_standalone && has_file(&tree::join(&inputs.stdlib(), b"lib-dynload"), "_dbm.") {
        linked.push(&BERKELEY_DB);
    }
    linked.retain(|library| !has_file(b"lib", library.file));

    let project = |library: &Library| Project {
        name: library.name.to_owned(),
        version: facts
            .library_versions
            .get(library.module)
            .cloned()
            .flatten(),
        license: Some(library.license.to_owned()),
        ..Project::default()
    };
    linked.into_iter().map(project).collect()
}
