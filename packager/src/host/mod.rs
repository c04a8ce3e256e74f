//! All that depends on the system of the build machine, with a file for each.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;
use std::path::{Path, PathBuf};

pub use self::system::*;

/// Whether others may hold a lock at the same time.
#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
    /// The same, but it fails with `WouldBlock` instead of waiting.
    ExclusiveIfFree,
}

/// The absolute path without links, in the spelling that other programs take.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = fs_err::canonicalize(path.as_ref())?;
    Ok(dunce::simplified(&real).to_owned())
}

/// The sorted entries of `directory`, or none if there is no such directory.
pub fn children(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if directory.is_dir() {
        for entry in fs_err::read_dir(directory)? {
            paths.push(entry?.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The last part of a path, as text.
pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Why Windows would refuse a file of this name, or take it for something else.
pub fn fault_on_windows(name: &[u8]) -> Option<&'static str> {
    let Ok(name) = str::from_utf8(name) else {
        return Some("is not UTF-8");
    };
    let stem = name
        .split('.')
        .next()
        .unwrap_or(name)
        .trim_end()
        .to_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_port = |number: &str| number.chars().count() == 1 && "123456789¹²³".contains(number);
    if name.contains(|letter| letter < ' ' || r#"<>:"\|?*"#.contains(letter)) {
        Some(r#"has a control character or one of `<>:"\|?*`"#)
    } else if name.ends_with(['.', ' ']) {
        Some("ends with a dot or a space")
    } else if ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"].contains(&&*stem)
        || port.is_some_and(is_port)
    {
        Some("is that of a device")
    } else {
        None
    }
}
