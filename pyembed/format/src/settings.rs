//! What a bundle runs and how. The writer fills in this value, and the reader gets it back.
//!
//! It is stored as `key=value` pairs, each ended by a zero byte.

use crate::BundlePath;

/// The settings of one bundle. A text or path that a bundle lacks is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Settings<'a> {
    /// The app's name.
    pub name: &'a str,
    /// CPython's version, such as `3.13.12`.
    pub python_version: &'a str,
    /// The tag in the names of bytecode files, such as `cpython-313`.
    pub cache_tag: &'a str,
    /// The `python` executable.
    pub executable: &'a BundlePath,
    /// The directory of the standard library.
    pub stdlib: &'a BundlePath,
    /// `site-packages`.
    pub packages: &'a BundlePath,
    /// The directory of the programs that packages install.
    pub scripts: &'a BundlePath,
    /// The libraries that the launcher loads, the runtime first.
    pub preloads: List<'a, &'a BundlePath>,
    /// What the bundle needs of the host's glibc, and what it carries in its place.
    pub glibc: Glibc<'a>,
    /// What to run, unless the program's name is that of a command.
    pub start: Start<'a>,
    /// The scripts that are chosen by name.
    pub commands: List<'a, Command<'a>>,
    /// The arguments to put before the user's.
    pub arguments: List<'a, &'a str>,
    /// Defaults for environment variables.
    pub environment: List<'a, Variable<'a>>,
    /// The interpreter's options, word by word.
    pub options: List<'a, &'a str>,
    /// The app honours `PYTHONPATH`.
    pub pythonpath: bool,
    /// A script's directory is not put on `sys.path`.
    pub safe_path: bool,
    /// The directories to put on `sys.path`.
    pub sources: List<'a, &'a BundlePath>,
    /// Directories of the host that are served from the bundle.
    pub overlays: List<'a, Overlay<'a>>,
    /// The same, but only where the host has no such directory.
    pub fallbacks: List<'a, Overlay<'a>>,
    /// The [patterns](crate::pattern) of the paths that are kept in the user's data directory.
    pub writable: List<'a, &'a BundlePath>,
    /// The absolute path at which OpenSSL looks for certificate authorities.
    pub ca_file: Option<&'a [u8]>,
    /// A file that lists, one to a line, the standard modules that were left out.
    pub pruned: Option<&'a BundlePath>,
    /// If modules are run when first used, the exceptions, separated by commas.
    pub lazy_imports: Option<&'a str>,
    /// The bundle must never act as a plain `python`.
    pub no_interpreter: bool,
    /// When files are placed on disk.
    pub files: Files,
    /// Some entries are placed on disk at the start.
    pub extract: bool,
    /// The `site` module would find no `.pth` file and no `sitecustomize`.
    pub plain_site: bool,
    /// Objects are finalised but not freed at exit.
    pub fast_exit: bool,
    /// The app resumes from a start-up image.
    pub image: bool,
}

/// Decides which glibc a bundle runs on.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Glibc<'a> {
    /// The carried `ld.so`. The rest of its glibc lies beside it.
    pub loader: Option<&'a BundlePath>,
    /// The libraries that the launcher loads after the others, if it uses that `ld.so`.
    pub preloads: List<'a, &'a BundlePath>,
    /// The carried glibc is used even where the host's would do.
    pub always: bool,
    /// The 28 of 2.28, if an older glibc of the host will not do.
    pub oldest_minor: Option<u32>,
}

/// What a bundle runs.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Start<'a> {
    /// Nothing of its own: it is a plain `python`, unless it has commands.
    #[default]
    Interpreter,
    /// The script at this path.
    Script(&'a BundlePath),
    /// The module of this name.
    Module(&'a str),
}

/// One of several programs in a bundle.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Command<'a> {
    /// A file name with no colon.
    pub name: &'a str,
    /// What it runs.
    pub script: &'a BundlePath,
}

/// An environment variable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variable<'a> {
    /// It has no `=`.
    pub name: &'a str,
    /// It may be empty.
    pub value: &'a str,
}

/// When a bundle places its files on disk.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Files {
    /// Never, but for what `extract` names.
    #[default]
    Memory,
    /// When another program or the kernel must see them.
    Auto,
    /// All of them, at the start.
    Disk,
}

/// A directory of the host, and the bundle's that stands in for it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlay<'a> {
    /// The absolute path on the host.
    pub host: &'a [u8],
    /// What is served there.
    pub path: &'a BundlePath,
}

/// The values of a setting that repeats. Reading them needs no allocator.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Values<'a, T>);

#[derive(Clone, Copy)]
enum Values<'a, T> {
    Given(&'a [T]),
    Stored { pairs: &'a [u8], key: &'static str },
}

/// What a [`List`] can hold.
pub trait Value<'a>: Copy {
    /// `None` if the bytes are malformed.
    fn parse(stored: &'a [u8]) -> Option<Self>;
}

impl<'a> Value<'a> for &'a BundlePath {
    fn parse(stored: &'a [u8]) -> Option<Self> {
        Some(BundlePath::new(stored))
    }
}

impl<'a> Value<'a> for &'a str {
    fn parse(stored: &'a [u8]) -> Option<Self> {
        str::from_utf8(stored).ok()
    }
}

impl<'a> Value<'a> for Command<'a> {
    fn parse(stored: &'a [u8]) -> Option<Self> {
        let colon = stored.iter().position(|&byte| byte == b':')?;
        Some(Self {
            name: Value::parse(&stored[..colon])?,
            script: BundlePath::new(&stored[colon + 1..]),
        })
    }
}

impl<'a> Value<'a> for Variable<'a> {
    fn parse(stored: &'a [u8]) -> Option<Self> {
        let (name, value) = <&str>::parse(stored)?.split_once('=')?;
        Some(Self { name, value })
    }
}

impl<'a> Value<'a> for Overlay<'a> {
    fn parse(stored: &'a [u8]) -> Option<Self> {
        let colon = stored.iter().rposition(|&byte| byte == b':')?;
        Some(Self {
            host: &stored[..colon],
            path: BundlePath::new(&stored[colon + 1..]),
        })
    }
}

impl<'a, T: Value<'a>> List<'a, T> {
    /// A list for the writer.
    pub fn of(values: &'a [T]) -> Self {
        Self(Values::Given(values))
    }

    fn stored(pairs: &'a [u8], key: &'static str) -> Self {
        Self(Values::Stored { pairs, key })
    }

    /// Whether it has no value.
    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    /// Each value, in order. One that is malformed is left out.
    pub fn iter(self) -> impl Iterator<Item = T> + use<'a, T> {
        self.0
    }
}

impl<'a, T: Value<'a>> Iterator for Values<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        match self {
            Self::Given(values) => values.split_off_first().copied(),
            Self::Stored { pairs, key } => loop {
                if let Some(value) = T::parse(take_value(pairs, key)?) {
                    return Some(value);
                }
            },
        }
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self(Values::Given(&[]))
    }
}

impl<'a, T: Value<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Value<'a> + core::fmt::Debug> core::fmt::Debug for List<'a, T> {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

mod key {
    pub const NAME: &str = "name";
    pub const PYTHON_VERSION: &str = "python-version";
    pub const CACHE_TAG: &str = "cache-tag";
    pub const EXECUTABLE: &str = "executable";
    pub const STDLIB: &str = "stdlib";
    pub const PACKAGES: &str = "packages";
    pub const SCRIPTS: &str = "scripts";
    pub const WRITABLE: &str = "writable";
    pub const PRELOAD: &str = "preload";
    pub const GLIBC_LOADER: &str = "glibc-loader";
    pub const GLIBC_PRELOAD: &str = "glibc-preload";
    pub const GLIBC_ALWAYS: &str = "glibc-always";
    pub const GLIBC_MINOR: &str = "glibc-minor";
    pub const SCRIPT: &str = "script";
    pub const MODULE: &str = "module";
    pub const COMMAND: &str = "command";
    pub const ARGUMENT: &str = "argument";
    pub const VARIABLE: &str = "variable";
    pub const OPTION: &str = "option";
    pub const PYTHONPATH: &str = "pythonpath";
    pub const SAFE_PATH: &str = "safe-path";
    pub const SOURCE: &str = "source";
    pub const OVERLAY: &str = "overlay";
    pub const FALLBACK: &str = "fallback";
    pub const CA_FILE: &str = "ca-file";
    pub const PRUNED: &str = "pruned";
    pub const LAZY_IMPORTS: &str = "lazy-imports";
    pub const NO_INTERPRETER: &str = "no-interpreter";
    pub const FILES: &str = "files";
    pub const EXTRACT: &str = "extract";
    pub const PLAIN_SITE: &str = "plain-site";
    pub const FAST_EXIT: &str = "fast-exit";
    pub const IMAGE: &str = "image";
}

/// Moves past the next pair that has this key. One copy serves every list, for the runtime's size.
#[inline(never)]
fn take_value<'a>(pairs: &mut &'a [u8], key: &str) -> Option<&'a [u8]> {
    while !pairs.is_empty() {
        let mut halves = pairs.splitn(2, |&byte| byte == 0);
        let pair = halves.next()?;
        *pairs = halves.next().unwrap_or_default();
        if let Some([b'=', value @ ..]) = pair.strip_prefix(key.as_bytes()) {
            return Some(value);
        }
    }
    None
}

impl<'a> Settings<'a> {
    /// Whether the bundle has no app, and is a `python` however it is started.
    pub fn is_plain_python(&self) -> bool {
        self.start == Start::Interpreter && self.commands.is_empty()
    }

    /// `None` if a text is not UTF-8. Unknown keys are ignored.
    pub(crate) fn parse(pairs: &'a [u8]) -> Option<Self> {
        let mut settings = Self::default();
        // Backwards, so that the first value of a key is the one that stays.
        for pair in pairs.rsplit(|&byte| byte == 0) {
            let Some(equals) = pair.iter().position(|&byte| byte == b'=') else {
                continue;
            };
            let Ok(key) = str::from_utf8(&pair[..equals]) else {
                continue;
            };
            settings.set(key, &pair[equals + 1..], pairs)?;
        }
        Some(settings)
    }

    /// A list is read from all the `pairs` when it is used, and costs nothing if it has no value.
    fn set(&mut self, key: &str, value: &'a [u8], pairs: &'a [u8]) -> Option<()> {
        let text = || str::from_utf8(value).ok();
        let path = BundlePath::new(value);
        match key {
            key::NAME => self.name = text()?,
            key::PYTHON_VERSION => self.python_version = text()?,
            key::CACHE_TAG => self.cache_tag = text()?,
            key::EXECUTABLE => self.executable = path,
            key::STDLIB => self.stdlib = path,
            key::PACKAGES => self.packages = path,
            key::SCRIPTS => self.scripts = path,
            key::SCRIPT => self.start = Start::Script(path),
            key::MODULE => self.start = Start::Module(text()?),
            key::PRELOAD => self.preloads = List::stored(pairs, key::PRELOAD),
            key::GLIBC_LOADER => self.glibc.loader = Some(path),
            key::GLIBC_PRELOAD => self.glibc.preloads = List::stored(pairs, key::GLIBC_PRELOAD),
            key::GLIBC_ALWAYS => self.glibc.always = true,
            key::GLIBC_MINOR => self.glibc.oldest_minor = crate::glibc::number(value),
            key::COMMAND => self.commands = List::stored(pairs, key::COMMAND),
            key::ARGUMENT => self.arguments = List::stored(pairs, key::ARGUMENT),
            key::VARIABLE => self.environment = List::stored(pairs, key::VARIABLE),
            key::OPTION => self.options = List::stored(pairs, key::OPTION),
            key::PYTHONPATH => self.pythonpath = true,
            key::SAFE_PATH => self.safe_path = true,
            key::SOURCE => self.sources = List::stored(pairs, key::SOURCE),
            key::OVERLAY => self.overlays = List::stored(pairs, key::OVERLAY),
            key::FALLBACK => self.fallbacks = List::stored(pairs, key::FALLBACK),
            key::WRITABLE => self.writable = List::stored(pairs, key::WRITABLE),
            key::CA_FILE => self.ca_file = Some(value),
            key::PRUNED => self.pruned = Some(path),
            key::LAZY_IMPORTS => self.lazy_imports = Some(text()?),
            key::NO_INTERPRETER => self.no_interpreter = true,
            key::FILES if value == b"auto" => self.files = Files::Auto,
            key::FILES if value == b"disk" => self.files = Files::Disk,
            key::EXTRACT => self.extract = true,
            key::PLAIN_SITE => self.plain_site = true,
            key::FAST_EXIT => self.fast_exit = true,
            key::IMAGE => self.image = true,
            _ => {}
        }
        Some(())
    }

    #[cfg(feature = "write")]
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut pairs = Vec::new();
        let mut write =
            |key: &str, value: &[u8]| pairs.extend([key.as_bytes(), b"=", value, b"\0"].concat());
        write(key::NAME, self.name.as_bytes());
        write(key::PYTHON_VERSION, self.python_version.as_bytes());
        write(key::CACHE_TAG, self.cache_tag.as_bytes());
        write(key::EXECUTABLE, self.executable.as_bytes());
        write(key::STDLIB, self.stdlib.as_bytes());
        write(key::PACKAGES, self.packages.as_bytes());
        write(key::SCRIPTS, self.scripts.as_bytes());
        match self.start {
            Start::Interpreter => {}
            Start::Script(path) => write(key::SCRIPT, path.as_bytes()),
            Start::Module(name) => write(key::MODULE, name.as_bytes()),
        }
        for Command { name, script } in self.commands.iter() {
            write(
                key::COMMAND,
                &[name.as_bytes(), b":", script.as_bytes()].concat(),
            );
        }
        for Variable { name, value } in self.environment.iter() {
            write(key::VARIABLE, format!("{name}={value}").as_bytes());
        }
        for (key, words) in [(key::ARGUMENT, self.arguments), (key::OPTION, self.options)] {
            for word in words.iter() {
                write(key, word.as_bytes());
            }
        }
        match self.files {
            Files::Memory => {}
            Files::Auto => write(key::FILES, b"auto"),
            Files::Disk => write(key::FILES, b"disk"),
        }
        for (key, paths) in [
            (key::PRELOAD, self.preloads),
            (key::GLIBC_PRELOAD, self.glibc.preloads),
            (key::SOURCE, self.sources),
            (key::WRITABLE, self.writable),
        ] {
            for path in paths.iter() {
                write(key, path.as_bytes());
            }
        }
        for (key, overlays) in [
            (key::OVERLAY, self.overlays),
            (key::FALLBACK, self.fallbacks),
        ] {
            for overlay in overlays.iter() {
                write(key, &[overlay.host, b":", overlay.path.as_bytes()].concat());
            }
        }
        if let Some(minor) = self.glibc.oldest_minor {
            write(key::GLIBC_MINOR, minor.to_string().as_bytes());
        }
        let optional = [
            (
                key::GLIBC_LOADER,
                self.glibc.loader.map(BundlePath::as_bytes),
            ),
            (key::CA_FILE, self.ca_file),
            (key::PRUNED, self.pruned.map(BundlePath::as_bytes)),
            (key::LAZY_IMPORTS, self.lazy_imports.map(str::as_bytes)),
        ];
        for (key, value) in optional {
            if let Some(value) = value {
                write(key, value);
            }
        }
        let switches = [
            (key::GLIBC_ALWAYS, self.glibc.always),
            (key::PYTHONPATH, self.pythonpath),
            (key::SAFE_PATH, self.safe_path),
            (key::NO_INTERPRETER, self.no_interpreter),
            (key::EXTRACT, self.extract),
            (key::PLAIN_SITE, self.plain_site),
            (key::FAST_EXIT, self.fast_exit),
            (key::IMAGE, self.image),
        ];
        for (key, is_on) in switches {
            if is_on {
                write(key, b"");
            }
        }
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_read_as_it_was_written() {
        let paths = [BundlePath::new("a"), BundlePath::new(b"b=\xff")];
        let overlays = [Overlay {
            host: b"/opt/a:b",
            path: paths[0],
        }];
        let commands = [Command {
            name: "a=b",
            script: BundlePath::new("bin/a:b"),
        }];
        let full = Settings {
            name: "a=b",
            python_version: "3.13.1",
            cache_tag: "cpython-313",
            executable: BundlePath::new("bin/python"),
            stdlib: BundlePath::new("lib"),
            packages: BundlePath::new("lib/site-packages"),
            scripts: BundlePath::new("bin"),
            writable: List::of(&paths),
            preloads: List::of(&paths),
            glibc: Glibc {
                loader: Some(paths[0]),
                preloads: List::of(&paths[1..]),
                always: true,
                oldest_minor: Some(28),
            },
            start: Start::Module("tool"),
            commands: List::of(&commands),
            arguments: List::of(&["", "option=é"]),
            environment: List::of(&[Variable {
                name: "A",
                value: "b=c",
            }]),
            options: List::of(&["-X", "utf8=1"]),
            pythonpath: true,
            safe_path: true,
            sources: List::of(&paths[1..]),
            overlays: List::of(&overlays),
            fallbacks: List::of(&overlays),
            ca_file: Some(b"/etc/ca.pem"),
            pruned: Some(paths[0]),
            lazy_imports: Some(""),
            no_interpreter: true,
            files: Files::Disk,
            extract: true,
            plain_site: true,
            fast_exit: true,
            image: true,
        };
        for settings in [
            full,
            Settings {
                start: Start::Script(paths[1]),
                ..Settings::default()
            },
        ] {
            assert_eq!(Settings::parse(&settings.to_bytes()), Some(settings));
        }
    }

    #[test]
    fn unknown_keys_are_ignored_and_the_first_value_counts() {
        assert_eq!(
            Settings::parse(b"future=1\0name=a\0name=b\0"),
            Some(Settings {
                name: "a",
                ..Settings::default()
            })
        );
        assert_eq!(Settings::parse(b"name=\xff\0"), None);
    }
}
