//! Loads the carried glibc's modules for `iconv`.
//!
//! glibc asks `ld.so` for them directly, which cannot see into the bundle. But it does know a
//! library that has been loaded under the same path.

use std::ffi::{CStr, CString};

use pyembed_format::glibc::CONVERSIONS;

use crate::paths::intact;
use crate::{contents, loader, mounted};

/// Loads all that `iconv_open` may want for a character set. What fails, fails that call too.
pub fn load_conversion(character_set: &CStr) {
    let (Some(mount), Some(_)) = (mounted::current(), super::in_use()) else {
        return;
    };
    let Some(Ok(table)) = intact(mount.bundle.get(CONVERSIONS)).map(contents::read) else {
        return;
    };
    let mut name = key(character_set.to_bytes());
    if name.is_empty() {
        // SAFETY: this gives a C string, which is copied at once.
        name = key(unsafe { CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) }.to_bytes());
    }
    for path in modules_for(&table, &name) {
        if let Ok(path) = CString::new(path) {
            loader::open(mount, &path, libc::RTLD_LAZY, 0);
        }
    }
}

/// The paths of the modules that convert to or from the character set with this [`key`].
fn modules_for<'a>(table: &'a [u8], name: &[u8]) -> Vec<&'a [u8]> {
    let mut names = vec![name.to_vec()];
    let mut paths = Vec::new();
    // The build writes all aliases first.
    for line in table.split(|&byte| byte == b'\n') {
        let mut words = line.split(|&byte| byte == b' ');
        match [words.next(), words.next(), words.next(), words.next()] {
            [Some(b"alias"), Some(alias), Some(real), _] if key(alias) == name => {
                names.push(key(real));
            }
            [Some(b"module"), Some(from), Some(to), Some(path)]
                if names.contains(&key(from)) || names.contains(&key(to)) =>
            {
                paths.push(path);
            }
            _ => {}
        }
    }
    paths.dedup();
    paths
}

/// A name without case, punctuation and suffixes such as `//TRANSLIT`. Spellings that glibc takes
/// for the same have the same key.
fn key(name: &[u8]) -> Vec<u8> {
    let start = name.split(|&byte| byte == b'/').next().unwrap_or_default();
    let kept = start.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(u8::to_ascii_uppercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_found_by_any_name_of_its_character_set() {
        let table = b"alias LATIN1// ISO-8859-1//\n\
            module ISO-8859-1// INTERNAL /a.so 1\n\
            module INTERNAL ISO-8859-1// /a.so 1\n\
            module INTERNAL UTF-16// /b.so 1\n";
        let find = |name: &str| modules_for(table, &key(name.as_bytes()));
        assert_eq!(find("latin1//TRANSLIT"), [b"/a.so"]);
        assert_eq!(find("utf-16"), [b"/b.so"]);
        assert!(find("UTF-8").is_empty());
    }
}
