//! Every environment variable that the packager reads or sets.

use std::ffi::OsString;
use std::path::PathBuf;

use etcetera::BaseStrategy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(pub &'static str);

impl Variable {
    /// An empty value counts as unset.
    pub fn get(self) -> Option<OsString> {
        std::env::var_os(self.0).filter(|value| !value.is_empty())
    }

    pub fn text(self) -> Option<String> {
        self.get().map(|value| value.to_string_lossy().into_owned())
    }

    pub fn path(self) -> Option<PathBuf> {
        self.get().map(PathBuf::from)
    }
}

/// Declares a constant for each name.
macro_rules! variables {
    ($($name:ident),* $(,)?) => {
        $(pub const $name: Variable = Variable(stringify!($name));)*
    };
}

// The packager's own.
variables!(PACKAGER_CACHE_DIR, PACKAGER_PYTHON, PACKAGER_PYTHON_MIRROR);
variables!(PACKAGER_GLIBC_MIRROR);
// The runtime's.
#[cfg(unix)]
variables!(PYEMBED_IMAGE);
// The system's.
variables!(HTTPS_PROXY, LD_LIBRARY_PATH, NO_COLOR);
#[cfg(unix)]
variables!(XDG_CONFIG_DIRS);
#[cfg(windows)]
variables!(PROGRAMDATA);
variables!(SSL_CERT_FILE, SSL_CLIENT_CERT, TCL_LIBRARY, XDG_CACHE_HOME);
// The tools that compile source packages.
variables!(AR, CC, CXX, LDCXXSHARED, LDSHARED);
// What Cargo tells a build script.
variables!(CARGO_CFG_TARGET_FEATURE, CARGO_NET_OFFLINE, OUT_DIR, TARGET);
// Python's, pip's and conda's.
variables!(
    PYTHONDONTWRITEBYTECODE,
    PIP_CONFIG_FILE,
    PIP_REQUIRE_VIRTUALENV,
    CONDA_SUBDIR
);
// uv's own settings.
variables!(
    UV,
    UV_CONFIG_FILE,
    UV_NO_CONFIG,
    UV_NO_EDITABLE,
    UV_PYTHON_INSTALL_DIR
);
// uv's indexes, and how it connects to them.
variables!(
    UV_DEFAULT_INDEX,
    UV_EXTRA_INDEX_URL,
    UV_FIND_LINKS,
    UV_INDEX,
    UV_INDEX_URL
);
variables!(UV_INSECURE_HOST, UV_NATIVE_TLS, UV_SYSTEM_CERTS);
// uv's files of requirements.
variables!(UV_BUILD_CONSTRAINT, UV_CONSTRAINT, UV_EXCLUDE, UV_OVERRIDE);

/// The variables that the manual lists, in its order.
#[cfg(test)]
pub const DOCUMENTED: &[Variable] = &[
    PACKAGER_CACHE_DIR,
    PACKAGER_GLIBC_MIRROR,
    PACKAGER_PYTHON,
    PACKAGER_PYTHON_MIRROR,
    NO_COLOR,
    PIP_CONFIG_FILE,
    UV,
    UV_PYTHON_INSTALL_DIR,
    Variable("XDG_CACHE_HOME"),
];

/// These would point uv, pip or a build backend at another interpreter, project or destination,
/// or excuse a stale lock.
pub const HIDDEN_FROM_INSTALLERS: &[&str] = &[
    "PIP_PREFIX",
    "PIP_REQUIRE_HASHES",
    "PIP_USER",
    "PYTHONHOME",
    "PYTHONPATH",
    "UV_FROZEN",
    "UV_MANAGED_PYTHON",
    "UV_NO_MANAGED_PYTHON",
    "UV_PROJECT",
    "UV_PYTHON",
    "UV_WORKING_DIR",
];

/// How the names of uv's variables end that have no bearing on what it installs.
const INCIDENTAL_UV_SUFFIXES: [&str; 5] = ["_DIR", "_PASSWORD", "_TOKEN", "_OFFLINE", "_DEPTH"];

/// The `UV_*` variables that can change what uv installs, sorted.
pub fn uv_settings() -> Vec<(OsString, OsString)> {
    let mut settings: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(affects_installation))
        .collect();
    settings.sort();
    settings
}

fn affects_installation(name: &str) -> bool {
    let is_incidental = INCIDENTAL_UV_SUFFIXES
        .iter()
        .any(|suffix| name.ends_with(suffix));
    name.starts_with("UV_") && !is_incidental && !HIDDEN_FROM_INSTALLERS.contains(&name)
}

/// The names of the variables that are set and would change how Python runs.
pub fn python_settings() -> impl Iterator<Item = OsString> {
    std::env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| name.as_encoded_bytes().starts_with(b"PYTHON"))
}

/// The names of the variables that would point Poetry, PDM or Pipenv at another project or lock.
pub fn exporter_settings() -> impl Iterator<Item = OsString> {
    let is_theirs = |name: &OsString| {
        let mut prefixes = ["POETRY_", "PDM_", "PIPENV_"].into_iter();
        prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    std::env::vars_os().map(|(name, _)| name).filter(is_theirs)
}

/// The variable for one of pip's options: `index-url` is `PIP_INDEX_URL`.
pub fn pip_option(option: &str) -> Option<String> {
    named_by_user(&format!("PIP_{}", option.to_uppercase().replace('-', "_")))
}

/// A variable that the user's own file refers to. A value that is not text counts as unset.
pub fn named_by_user(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `XDG_CACHE_HOME`, or its default.
pub fn cache_home() -> Option<PathBuf> {
    Some(user_directories()?.cache_dir())
}

/// `XDG_CONFIG_HOME`, or its default.
pub fn config_home() -> Option<PathBuf> {
    Some(user_directories()?.config_dir())
}

/// `XDG_DATA_HOME`, or its default.
pub fn data_home() -> Option<PathBuf> {
    Some(user_directories()?.data_dir())
}

/// `None` for a user with no home directory, which is the only way that this fails.
fn user_directories() -> Option<impl BaseStrategy> {
    etcetera::choose_base_strategy().ok()
}
