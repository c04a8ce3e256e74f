//! What a bundle runs and how: a list of keys with values. Paths are relative to the bundle's root.

/// The app's name.
pub const NAME: &str = "name";
/// CPython's version, such as `3.13.12`.
pub const PYTHON_VERSION: &str = "python-version";
/// The tag in the names of bytecode files, such as `cpython-313`.
pub const CACHE_TAG: &str = "cache-tag";
/// The path of the `python` executable.
pub const EXECUTABLE: &str = "executable";
/// The path of the standard library.
pub const STDLIB: &str = "stdlib";
/// The path of a library that the launcher loads, the runtime first. Repeats.
pub const PRELOAD: &str = "preload";
/// The path of the script to run.
pub const SCRIPT: &str = "script";
/// The name of the module to run.
pub const MODULE: &str = "module";
/// A directory to put on `sys.path`. Repeats.
pub const SOURCE: &str = "source";
/// `HOST:PATH`: the host's directory `HOST` is served from `PATH`. Repeats.
pub const OVERLAY: &str = "overlay";
/// `HOST:PATH`: the same, but only where the host has no such directory. Repeats.
pub const FALLBACK: &str = "fallback";
/// The absolute path at which OpenSSL looks for certificate authorities.
pub const CA_FILE: &str = "ca-file";
/// Present if the bundle must never act as a plain `python`.
pub const NO_INTERPRETER: &str = "no-interpreter";
/// Present if some entries are placed on disk for other programs.
pub const EXTRACT: &str = "extract";
/// Present if the `site` module would find no `.pth` file and no `sitecustomize`.
pub const PLAIN_SITE: &str = "plain-site";
/// The path of a file that lists, one to a line, the standard modules that were left out.
pub const PRUNED: &str = "pruned";
/// Present if modules are run when first used. The value lists the exceptions, separated by commas.
pub const LAZY_IMPORTS: &str = "lazy-imports";
/// Present if the interpreter is not torn down at exit.
pub const FAST_EXIT: &str = "fast-exit";

/// The settings of one bundle.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub(crate) &'a [u8]);

impl<'a> Settings<'a> {
    /// Every value of `key`, in order.
    pub fn all(self, key: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.0
            .split(|&byte| byte == 0)
            .filter_map(move |pair| pair.strip_prefix(key.as_bytes())?.strip_prefix(b"="))
    }

    /// The first value of `key`.
    pub fn get(self, key: &'a str) -> Option<&'a [u8]> {
        self.all(key).next()
    }

    /// Whether `key` is present.
    pub fn has(self, key: &'a str) -> bool {
        self.get(key).is_some()
    }
}
