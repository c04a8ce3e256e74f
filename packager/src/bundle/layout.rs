//! Where things are in a bundle, which is laid out as a Python prefix.

use pyembed_format::{BundlePath, BundlePathBuf};

use crate::platform::Platform;
use crate::python::TargetPython;
use crate::{path_bytes, tool_directory};

/// Holds what the runtime itself needs.
pub fn own_directory() -> &'static BundlePath {
    BundlePath::new(".packager")
}

/// Stands for the directory of `app.toml`, so that paths between the sources still hold.
pub fn app_directory() -> &'static BundlePath {
    BundlePath::new("app")
}

pub struct Layout {
    pub interpreter: BundlePathBuf,
    pub interpreter_aliases: Vec<BundlePathBuf>,
    pub libraries: BundlePathBuf,
    pub stdlib: BundlePathBuf,
    /// The native modules of the standard library.
    pub native_modules: BundlePathBuf,
    /// `site-packages`.
    pub packages: BundlePathBuf,
    /// The programs that packages install.
    pub scripts: BundlePathBuf,
    cache_tag: String,
}

impl Layout {
    pub fn new(distribution: &TargetPython, cache_tag: &str, platform: &dyn Platform) -> Self {
        let facts = &distribution.facts;
        let native = platform.native_paths(distribution.version);
        let stdlib = match facts.stdlib.strip_prefix(&distribution.prefix) {
            Ok(inside) => BundlePathBuf::from(path_bytes::of(inside)),
            Err(_) => BundlePathBuf::from(&format!("lib/python3.{}", distribution.version.minor)),
        };
        Self {
            interpreter: native.interpreter,
            interpreter_aliases: native.aliases,
            libraries: native.libraries,
            native_modules: stdlib.join(native.modules),
            stdlib,
            packages: BundlePathBuf::from(&facts.packages),
            scripts: BundlePathBuf::from(&facts.scripts),
            cache_tag: cache_tag.to_owned(),
        }
    }

    /// Where the bytecode of a source file belongs.
    pub fn bytecode_of(&self, source: &BundlePath) -> BundlePathBuf {
        let (stem, suffix) = match source.name().strip_suffix(b".py") {
            Some(stem) => (stem, ".pyc"),
            // The bytecode of a script `tool` must not be taken for that of `tool.py`.
            None => (source.name(), ".script"),
        };
        let name = [stem, b".", self.cache_tag.as_bytes(), suffix.as_bytes()].concat();
        directory_of(source)
            .join(tool_directory::BYTECODE)
            .join(name)
    }

    /// The first line of a script for the bundled interpreter.
    pub fn shebang(&self) -> Vec<u8> {
        [b"#!", &absolute(&self.interpreter)[..], b"\n"].concat()
    }
}

/// The root counts as its own directory.
pub fn directory_of(path: &BundlePath) -> &BundlePath {
    path.parent().unwrap_or(path)
}

/// The path at which a running program sees `path`.
pub fn absolute(path: &BundlePath) -> Vec<u8> {
    path.absolute_parts().concat()
}

/// Resolves `.` and `..`. Gives nothing for a path that leaves the bundle.
pub fn normalize(path: &BundlePath) -> Option<BundlePathBuf> {
    let mut names = Vec::new();
    for name in path.names() {
        if name == b".." {
            names.pop()?;
        } else if name != b"." {
            names.push(name);
        }
    }
    Some(BundlePathBuf::from(&names.join(&b'/')))
}
