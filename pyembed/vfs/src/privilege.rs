//! Keeps the caller of a setuid or `setcap` program from choosing the code that it loads or runs.
//!
//! `ld.so` removes the variables that steer glibc. This does the same, as early, for CPython, its
//! standard library and their libraries. Those read the environment in many ways and at any time,
//! so hiding the variables would not do.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::{library, trust};

/// A name that ends in `*` stands for all that start that way.
const REMOVED: &[&str] = &[
    // CPython and its standard library.
    "PYTHON*",
    "_PYTHON*",
    "__PYVENV*",
    "MIMALLOC_*",
    // Programs that `webbrowser`, `pydoc` and `mailcap` start.
    "BROWSER",
    "PAGER",
    "MANPAGER",
    "LESS*",
    "MAILCAPS",
    // The compiler and linker that `ctypes.util.find_library` starts.
    "GCC_*",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "LD_*",
    // The shell of `os.system` and `subprocess`.
    "BASH*",
    "ENV",
    "SHELLOPTS",
    "PS4",
    // OpenSSL's engines, providers and trusted authorities, and Kerberos's plug-ins.
    "OPENSSL_*",
    "SSL_CERT_*",
    "SSLKEYLOGFILE",
    "KRB5*",
    "GSS_*",
    // Tcl, Tk and X11.
    "TCL*",
    "TK_*",
    "TIX_*",
    "ITCL_*",
    "XLOCALEDIR",
    "FONTCONFIG_*",
    // ncurses, readline and libedit, whose files define what keys do.
    "TERMINFO*",
    "TERMCAP",
    "TERMPATH",
    "NCURSES_*",
    "INPUTRC",
    "EDITRC",
    // SQLite and libffi.
    "SQLITE_*",
    "LIBFFI_*",
];

const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Whether the process has more privilege than the user who started it, as with setuid or file
/// capabilities.
pub fn is_privileged() -> bool {
    // SAFETY: this only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Runs before `main`, since the environment may be changed only while there is one thread.
#[used]
#[unsafe(link_section = ".init_array")]
static CLEAN_ENVIRONMENT: extern "C" fn() = clean_when_loaded;

extern "C" fn clean_when_loaded() {
    // Loading a library must leave its host alone, so that waits until it is asked to start.
    if !library::is_this() {
        clean_environment();
    }
}

pub(crate) fn clean_environment() {
    if !is_privileged() {
        return;
    }
    let search_path = std::env::var_os("PATH").map(system_directories);
    for (name, _) in std::env::vars_os() {
        // A variable may occur twice, and `set_var` would replace only the first.
        if is_removed(name.as_bytes()) || name == "PATH" {
            // SAFETY: no other thread has been started yet, or a library's host keeps them off the
            // environment.
            unsafe { std::env::remove_var(name) };
        }
    }
    if let Some(search_path) = search_path {
        // SAFETY: as above.
        unsafe { std::env::set_var("PATH", search_path) };
    }
}

fn is_removed(name: &[u8]) -> bool {
    REMOVED
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start.as_bytes()),
            None => name == pattern.as_bytes(),
        })
}

/// The part of a `PATH` that only root can put programs in. The standard library runs `uname`,
/// `gcc` and others by name.
fn system_directories(search_path: OsString) -> OsString {
    let mut kept: Vec<PathBuf> = Vec::new();
    for directory in std::env::split_paths(&search_path) {
        // A directory that cannot be examined is not trusted. A link could be changed later, so its
        // target is kept.
        let Ok(real) = directory.canonicalize() else {
            continue;
        };
        if directory.is_absolute()
            && !kept.contains(&real)
            && trust::belongs_to_system(&real).unwrap_or(false)
        {
            kept.push(real);
        }
    }
    match std::env::join_paths(&kept) {
        Ok(joined) if !kept.is_empty() => joined,
        // An empty `PATH` would mean the working directory.
        _ => SYSTEM_PATH.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_families_are_removed_and_the_apps_variables_stay() {
        for name in [
            "PYTHONPATH",
            "PYTHON_FUTURE",
            "_PYTHON_SYSCONFIGDATA_PATH",
            "TCL8_6_TM_PATH",
            "ENV",
        ] {
            assert!(is_removed(name.as_bytes()), "{name}");
        }
        for name in ["HOME", "ENVIRONMENT", "MY_PYTHON", "DATABASE_URL", "TERM"] {
            assert!(!is_removed(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn only_the_systems_directories_stay_on_the_path() {
        assert_eq!(
            system_directories("/tmp:.::/absent:/tmp/../usr/bin:/usr/bin".into()),
            "/usr/bin"
        );
        assert_eq!(system_directories("/tmp".into()), SYSTEM_PATH);
    }
}
