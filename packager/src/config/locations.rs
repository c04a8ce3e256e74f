//! The ways in which people write where something is: paths, `~/` and URLs.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use url::Url;

use crate::host;

/// More than `Url` escapes: in a requirement, uv gives `;`, `@`, `[` and `$` a meaning too.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn file_url(path: &Path) -> String {
    let bytes = host::bytes_of(path);
    match &*bytes {
        [drive, b':', rest @ ..] if path.is_absolute() => {
            format!(
                "file:///{}:{}",
                char::from(*drive),
                percent_encode(rest, ESCAPED)
            )
        }
        path => format!("file://{}", percent_encode(path, ESCAPED)),
    }
}

/// `None` for any text but the `file:` URL of a path on this machine.
pub fn path_of_url(url: &str) -> Option<PathBuf> {
    path_of(&Url::parse(url).ok()?)
}

/// Where a link leads from a page in `directory`, which is absolute. `None` if that is no path on
/// this machine.
pub fn follow_link(link: &str, directory: &Path) -> Option<PathBuf> {
    let base = Url::from_directory_path(directory).ok()?;
    path_of(&base.join(link).ok()?)
}

fn path_of(url: &Url) -> Option<PathBuf> {
    if url.scheme() != "file" {
        return None;
    }
    // This fails only for the URL of another host.
    url.to_file_path().ok()
}

/// The path that a `file:` URL or a plain path stands for, when read in the absolute `directory`.
pub fn local_path(location: &str, directory: &Path) -> PathBuf {
    if location.starts_with("file:")
        && let Some(path) = follow_link(location, directory)
    {
        return path;
    }
    // uv takes `file://wheels` for a relative path, not for a host.
    if let Some(relative) = location.strip_prefix("file://")
        && let Some(path) = follow_link(relative, directory)
    {
        return path;
    }
    directory.join(location)
}

/// Whether a location is a URL of any scheme but `file:`.
/// It need not be one that `Url` accepts: it may hold variables, or be in git's own syntax.
pub fn is_remote(location: &str) -> bool {
    let Some((scheme, _)) = location.split_once("://") else {
        return false;
    };
    let is_scheme_character = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    scheme != "file" && scheme.chars().all(is_scheme_character)
}

/// The path that a location stands for, if it starts with `~/`.
pub fn expand_home(location: &str) -> Option<PathBuf> {
    let rest = location.strip_prefix("~/")?;
    // With no home directory, `~` is an ordinary name, as it is to pip.
    Some(etcetera::home_dir().ok()?.join(rest))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn any_path_comes_back_from_its_url() {
        let path = Path::new(OsStr::from_bytes(b"/a b/#?%41;@[x]\\\n\xff/c:"));
        assert_eq!(path_of_url(&file_url(path)).unwrap(), path);
        assert_eq!(path_of_url("https://localhost/a"), None);
    }

    #[test]
    fn a_location_may_be_relative_in_any_spelling() {
        for (location, expected) in [
            ("a%20b", "/my #1/a%20b"),
            ("file:a%20b", "/my #1/a b"),
            ("file:../a", "/a"),
            ("file://./a", "/my #1/a"),
            ("file://Wheels/a", "/my #1/Wheels/a"),
            ("file://localhost/a", "/a"),
            ("file:///a", "/a"),
        ] {
            let path = local_path(location, Path::new("/my #1"));
            assert_eq!(path, Path::new(expected), "{location}");
        }
    }
}
