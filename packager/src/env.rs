//! Every environment variable that the packager reads or sets.

use std::ffi::OsString;
use std::path::PathBuf;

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

macro_rules! variables {
    ($list:ident: $($name:ident),* $(,)?) => {
        $(pub const $name: Variable = Variable(stringify!($name));)*
        #[cfg(test)]
        #[allow(dead_code, reason = "the tests check only the documented ones")]
        pub const $list: &[Variable] = &[$($name),*];
    };
}

variables!(DOCUMENTED:
    PACKAGER_CACHE_DIR, PACKAGER_PYTHON, PACKAGER_PYTHON_MIRROR, NO_COLOR, PIP_CONFIG_FILE, UV, UV_PYTHON_INSTALL_DIR,
    XDG_CACHE_HOME,
);
variables!(CONVENTIONAL:
    AR, CC, CXX, LDCXXSHARED, LDSHARED,
    CARGO_CFG_TARGET_FEATURE, CARGO_NET_OFFLINE, OUT_DIR, TARGET,
    HOME, HTTPS_PROXY, LD_LIBRARY_PATH, PATH, PIP_REQUIRE_VIRTUALENV, PYTHONDONTWRITEBYTECODE, SSL_CERT_FILE, SSL_CLIENT_CERT,
    UV_BUILD_CONSTRAINT, UV_CONFIG_FILE, UV_CONSTRAINT, UV_EXCLUDE, UV_OVERRIDE,
    UV_DEFAULT_INDEX, UV_EXTRA_INDEX_URL, UV_FIND_LINKS, UV_INDEX, UV_INDEX_URL, UV_INSECURE_HOST, UV_NATIVE_TLS,
    UV_NO_CONFIG, UV_NO_EDITABLE, UV_SYSTEM_CERTS, XDG_CONFIG_DIRS, XDG_CONFIG_HOME, XDG_DATA_HOME,
);

/// Would point uv, pip or a build backend at another interpreter, project or destination, or excuse a stale lock.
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

/// The `UV_*` variables that can change what uv installs, sorted.
pub fn uv_settings() -> Vec<(OsString, OsString)> {
    let matters = |name: &str| {
        name.starts_with("UV_")
            && !HIDDEN_FROM_INSTALLERS.contains(&name)
            && !["_DIR", "_PASSWORD", "_TOKEN", "_OFFLINE", "_DEPTH"]
                .iter()
                .any(|end| name.ends_with(end))
    };
    let mut settings: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(matters))
        .collect();
    settings.sort();
    settings
}

/// The names of the variables that are set and would change how Python runs.
pub fn python_settings() -> impl Iterator<Item = OsString> {
    std::env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| name.as_encoded_bytes().starts_with(b"PYTHON"))
}

/// The variable for one of pip's options: `index-url` is `PIP_INDEX_URL`.
pub fn pip_option(option: &str) -> Option<String> {
    named_by_user(&format!("PIP_{}", option.to_uppercase().replace('-', "_")))
}

/// A variable that the user's own file refers to.
pub fn named_by_user(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `XDG_CONFIG_HOME`, or its default. `None` for a user with no home directory.
pub fn config_home() -> Option<PathBuf> {
    base_directory(XDG_CONFIG_HOME, ".config")
}

/// An XDG base directory, or its default under the home directory.
pub fn base_directory(variable: Variable, default: &str) -> Option<PathBuf> {
    variable
        .path()
        .filter(|path| path.is_absolute())
        .or_else(|| Some(HOME.path()?.join(default)))
}
