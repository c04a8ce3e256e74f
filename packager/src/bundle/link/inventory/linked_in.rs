//! Names the libraries that are linked into the interpreter or into its modules.
//!
//! No file shows them. The evidence is a module that needs one, and loads no shared form of it.

use pyembed_format::{BundlePath, BundlePathBuf};

use super::conda;
use super::project::{Project, purl};
use crate::bundle::job::Job;
use crate::bundle::link::libraries::Dependencies;
use crate::bundle::tree::Tree;

struct Library {
    /// Any one of these needs it.
    modules: &'static [&'static str],
    name: &'static str,
    license: &'static str,
    /// How the names of its shared forms start.
    files: &'static [&'static str],
}

const fn library(
    modules: &'static [&'static str],
    name: &'static str,
    license: &'static str,
    files: &'static [&'static str],
) -> Library {
    Library {
        modules,
        name,
        license,
        files,
    }
}

const LIBRARIES: [Library; 13] = [
    library(&["_bz2"], "bzip2", "bzip2-1.0.6", &["libbz2."]),
    library(&["_ctypes"], "libffi", "MIT", &["libffi."]),
    library(&["_curses"], "ncurses", "X11", &["libncurses"]),
    library(&["_decimal"], "mpdecimal", "BSD-2-Clause", &["libmpdec."]),
    library(&["_lzma"], "liblzma", "0BSD", &["liblzma."]),
    library(&["_sha2"], "hacl-star", "Apache-2.0 OR MIT", &[]),
    library(&["_sqlite3"], "sqlite", "blessing", &["libsqlite3."]),
    library(
        &["_ssl", "_hashlib"],
        "openssl",
        "Apache-2.0",
        &["libcrypto."],
    ),
    library(&["_tkinter"], "tcl", "TCL", &["libtcl"]),
    library(&["_tkinter"], "tk", "TCL", &["libtk", "libtcl9tk"]),
    library(&["_zstd"], "zstd", "BSD-3-Clause", &["libzstd."]),
    library(&["pyexpat"], "expat", "MIT", &["libexpat."]),
    library(&["zlib"], "zlib", "Zlib", &["libz.", "libz-ng."]),
];
const LINE_EDITORS: &[&str] = &["libedit.", "libreadline."];
const EDITLINE: Library = library(&["readline"], "libedit", "BSD-3-Clause", LINE_EDITORS);
const READLINE: Library = library(&["readline"], "readline", "GPL-3.0-or-later", LINE_EDITORS);
/// python-build-standalone keeps this one in a module of its own, so that it can be left out.
const BERKELEY_DB: Library = library(&["_dbm"], "bdb", "Sleepycat", &["libdb"]);
/// Until 3.13. Later versions take BLAKE2 from HACL*.
const BLAKE2: Library = library(&["_blake2"], "libb2", "CC0-1.0", &["libb2."]);
/// Windows makes such identifiers itself.
const UUID: Library = library(&["_uuid"], "libuuid", "BSD-3-Clause", &["libuuid."]);
/// From 3.13, in the core.
const MIMALLOC: Library = library(&["sys"], "mimalloc", "MIT", &[]);

pub fn projects(job: &Job, tree: &Tree, needs: &Dependencies) -> Vec<Project> {
    let facts = &job.distribution.facts;
    let minor = job.distribution.version.minor;
    let is_gnu_readline = facts.link_options.contains("-lreadline");
    let particular = [
        (&READLINE, is_gnu_readline),
        (&EDITLINE, !is_gnu_readline),
        (&BERKELEY_DB, facts.is_standalone),
        (&BLAKE2, minor <= 13),
        (&MIMALLOC, minor >= 13),
        (&UUID, job.distribution.target.has_glibc()),
    ];
    let applicable = particular.iter().filter(|(_, applies)| *applies);

    let shared: Vec<_> = tree.children(&job.layout.libraries).collect();
    // Only conda says whose a DLL is. In any other distribution, this table has to.
    let has_owners = conda::records(&job.distribution.prefix).is_dir();
    let mut projects = Vec::new();
    for library in LIBRARIES.iter().chain(applicable.map(|(it, _)| *it)) {
        let mut modules = library.modules.iter();
        let Some(binary) = modules.find_map(|module| binary_of(job, tree, module)) else {
            continue;
        };
        // A Rust host stands in for the interpreter, so what that needs is not always known.
        let is_it = |path: &BundlePath| library.is_at(path) || (has_owners && library.is_dll(path));
        let is_shared = if binary == job.layout.interpreter {
            shared.iter().any(|it| is_it(it))
        } else {
            needs.closure_of(&binary).iter().any(|it| is_it(it))
        };
        if is_shared {
            continue;
        }
        let version = facts.library_versions.get(library.modules[0]);
        let version = version.cloned().flatten();
        projects.push(Project {
            name: library.name.to_owned(),
            purl: version.as_ref().map(|it| purl("generic", library.name, it)),
            version,
            license: Some(library.license.to_owned()),
            ..Project::default()
        });
    }
    projects
}

impl Library {
    fn is_at(&self, path: &BundlePath) -> bool {
        let mut starts = self.files.iter();
        starts.any(|start| path.name().starts_with(start.as_bytes()))
    }

    /// A DLL may lack the `lib`, and go on in any way: `libffi.so.8` is `ffi-8.dll`.
    fn is_dll(&self, path: &BundlePath) -> bool {
        let name = path.name().strip_prefix(b"lib").unwrap_or(path.name());
        let mut stems = self.files.iter().map(|it| it[3..].trim_end_matches('.'));
        path.has_suffix(".dll") && stems.any(|stem| name.starts_with(stem.as_bytes()))
    }
}

/// The file that holds a standard module's native code, if the bundle has that module.
fn binary_of(job: &Job, tree: &Tree, module: &str) -> Option<BundlePathBuf> {
    let facts = &job.distribution.facts;
    if facts.builtin_modules.iter().any(|it| it == module) {
        return Some(job.layout.interpreter.clone());
    }
    let mut names = facts
        .extension_suffixes
        .iter()
        .map(|it| format!("{module}{it}"));
    names.find_map(|name| tree.find_file(&job.layout.native_modules.join(name)))
}
