//! What the libraries behind the standard modules say of themselves: versions and data paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::binary::Binary;
use super::interpreter::Interpreter;
use super::layout::Layout;
use crate::env;
use crate::platform::strings::OPENSSL_LABEL;

/// Each module whose library has a string that starts with a label and goes on with its version.
const VERSION_LABELS: [(&str, &str); 4] = [
    ("_curses", "ncurses "),
    ("_ssl", OPENSSL_LABEL),
    ("pyexpat", "expat_"),
    ("zlib", " deflate "),
];
const OPENSSL_DIRECTORY_LABEL: &str = "OPENSSLDIR: \"";

pub struct Libraries<'a> {
    interpreter: &'a Interpreter,
    layout: &'a Layout,
    extension_suffixes: &'a [String],
}

impl<'a> Libraries<'a> {
    pub fn new(
        interpreter: &'a Interpreter,
        layout: &'a Layout,
        extension_suffixes: &'a [String],
    ) -> Self {
        Self {
            interpreter,
            layout,
            extension_suffixes,
        }
    }

    /// By the names of the modules.
    pub fn versions(&self) -> Result<BTreeMap<String, Option<String>>> {
        let mut versions = BTreeMap::new();
        for (module, label) in VERSION_LABELS {
            let version = self.search(module, |binary| binary.strings().version_after(label))?;
            versions.insert(module.to_owned(), version);
        }
        Ok(versions)
    }

    pub fn ca_file(&self) -> Result<Option<PathBuf>> {
        self.search("_ssl", ca_file_in)
    }

    pub fn tcl_library(&self) -> Result<Option<PathBuf>> {
        let has_scripts = |path: &PathBuf| path.is_absolute() && path.join("init.tcl").is_file();
        if self.interpreter.target.is_build_machine()
            && let Some(chosen) = env::TCL_LIBRARY.path().filter(has_scripts)
        {
            return Ok(Some(chosen));
        }
        self.search("_tkinter", |binary| {
            let strings = binary.strings().with("/tcl");
            strings.into_iter().map(PathBuf::from).find(has_scripts)
        })
    }

    /// The first thing that `find` finds in the code of `module`.
    fn search<T>(&self, module: &str, find: impl Fn(&Binary) -> Option<T>) -> Result<Option<T>> {
        // A module may name the version that it was compiled against, so its libraries come first.
        Ok(self.binaries_of(module)?.iter().rev().find_map(find))
    }

    /// The file that holds `module`, and then all the libraries that it loads.
    fn binaries_of(&self, module: &str) -> Result<Vec<Binary>> {
        let Interpreter {
            library_directories,
            target,
            ..
        } = self.interpreter;
        let mut binaries = Vec::from_iter(self.file_of(module)?);
        let mut next = 0;
        while let Some(binary) = binaries.get(next) {
            // A damaged file tells nothing. The build reports it if the app needs the module.
            let needed = binary.libraries(library_directories);
            for path in needed.unwrap_or_default() {
                if !binaries.iter().any(|known| known.path == path) {
                    binaries.push(Binary::open(&path, *target)?);
                }
            }
            next += 1;
        }
        Ok(binaries)
    }

    /// `None` if the distribution lacks the module.
    fn file_of(&self, module: &str) -> Result<Option<Binary>> {
        let builtin = &self.interpreter.builtin_modules;
        if builtin.iter().any(|name| name == module) {
            return Ok(Some(self.interpreter.core.clone()));
        }
        let directory = self.layout.stdlib.join("lib-dynload");
        for suffix in self.extension_suffixes {
            let path = directory.join(format!("{module}{suffix}"));
            if path.is_file() {
                return Binary::open(&path, self.interpreter.target).map(Some);
            }
        }
        Ok(None)
    }
}

/// Reads `/usr/lib/ssl/cert.pem` from `OPENSSLDIR: "/usr/lib/ssl"`.
fn ca_file_in(binary: &Binary) -> Option<PathBuf> {
    let strings = binary.strings().starting_with(OPENSSL_DIRECTORY_LABEL);
    let directory = strings.first()?[OPENSSL_DIRECTORY_LABEL.len()..].strip_suffix('"')?;
    Some(Path::new(directory).join("cert.pem"))
}
