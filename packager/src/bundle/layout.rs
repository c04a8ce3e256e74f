//! Where things are in a bundle, which is laid out as a Python prefix.

use pyembed_format::{BundlePath, BundlePathBuf};

use crate::config::{App, Compression};
use crate::interpreter::TargetPython;
use crate::platform::Platform;
use crate::{host, tool_directory};

/// The name of the file that is written beside a library.
pub const LIBRARY_HEADER: &str = "pyembed.h";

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
    /// The levels of `-O` that bytecode is built for, the app's own first.
    pub levels: Vec<u8>,
    cache_tag: String,
}

impl Layout {
    pub fn new(
        app: &App,
        distribution: &TargetPython,
        cache_tag: &str,
        platform: &dyn Platform,
    ) -> Self {
        let facts = &distribution.facts;
        let stdlib = match facts.stdlib.strip_prefix(&distribution.prefix) {
            Ok(inside) => BundlePathBuf::from(&host::bytes_of(inside)),
            Err(_) => BundlePathBuf::from(&format!("lib/python{}", distribution.series())),
        };
        let native = platform.native_paths(distribution.series(), &stdlib);
        Self {
            interpreter: native.interpreter,
            interpreter_aliases: native.aliases,
            libraries: native.libraries,
            native_modules: native.modules,
            stdlib,
            packages: BundlePathBuf::from(&facts.packages),
            scripts: BundlePathBuf::from(&facts.scripts),
            levels: levels_of(app),
            cache_tag: cache_tag.to_owned(),
        }
    }

    /// Whether a path is in the standard library, or among its native modules.
    pub fn is_standard(&self, path: &BundlePath) -> bool {
        // `site-packages` may be inside the standard library's directory.
        (path.starts_with(&self.stdlib) || path.starts_with(&self.native_modules))
            && !path.starts_with(&self.packages)
    }

    /// The levels for one file. The runtime's own modules are the same at all, so one serves.
    pub fn levels_for(&self, source: &BundlePath) -> &[u8] {
        if source.starts_with(own_directory()) {
            &[0]
        } else {
            &self.levels
        }
    }

    /// Where the bytecode that the app loads for a source file belongs.
    pub fn bytecode_of(&self, source: &BundlePath) -> BundlePathBuf {
        self.bytecode_at(source, self.levels_for(source)[0])
    }

    /// The same for each level that is built.
    pub fn all_bytecode_of(&self, source: &BundlePath) -> impl Iterator<Item = BundlePathBuf> {
        let levels = self.levels_for(source).iter();
        levels.map(move |&level| self.bytecode_at(source, level))
    }

    pub fn bytecode_at(&self, source: &BundlePath, level: u8) -> BundlePathBuf {
        let (stem, suffix) = match source.name().strip_suffix(b".py") {
            Some(stem) => (stem, ".pyc"),
            // The bytecode of a script `tool` must not be taken for that of `tool.py`.
            None => (source.name(), ".script"),
        };
        let ending = match level {
            0 => format!(".{}{suffix}", self.cache_tag),
            _ => format!(".{}.opt-{level}{suffix}", self.cache_tag),
        };
        let name = [stem, ending.as_bytes()].concat();
        directory_of(source)
            .join(tool_directory::BYTECODE)
            .join(name)
    }

    /// The first line of a script for the bundled interpreter.
    pub fn shebang(&self) -> Vec<u8> {
        [b"#!", &absolute(&self.interpreter)[..], b"\n"].concat()
    }
}

/// A child interpreter has no `-O` unless its parent passes that on, so it needs plain bytecode.
fn levels_of(app: &App) -> Vec<u8> {
    let own = app.invocation.optimisation();
    if own > 0 && app.interpreter && app.compression != Compression::Max {
        vec![own, 0]
    } else {
        vec![own]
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

/// The path that leads from a directory to `target`.
pub fn relative(start: &BundlePath, target: &BundlePath) -> BundlePathBuf {
    let mut text = BundlePathBuf::default();
    for directory in start.ancestors() {
        if let Some(rest) = target.strip_prefix(directory) {
            text = text.join(rest);
            break;
        }
        text = text.join("..");
    }
    if text.is_root() { ".".into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_relative() {
        let text =
            |link, target| relative(directory_of(BundlePath::new(link)), BundlePath::new(target));
        assert_eq!(text("bin/python", "bin/python3.13"), "python3.13".into());
        assert_eq!(text("app/a/b/link", "app/c/file"), "../../c/file".into());
        assert_eq!(text("app/a/loop", "app"), "..".into());
        assert_eq!(text("app/loop", "app"), ".".into());
    }
}
