//! Where a bundle keeps a carried glibc, and how to tell the host's without running any of it.

use crate::elf::{DT_VERDEF, Elf};

/// The parts of a carried glibc that the runtime loads when they are needed. The rest are preloads.
pub const ON_DEMAND: [&str; 4] = [
    "libanl.so.1",
    "libBrokenLocale.so.1",
    "libmvec.so.1",
    "libnsl.so.1",
];
/// The locale C.UTF-8, with a file for each category.
pub const LOCALE: &str = ".packager/glibc/C.utf8";
/// Stands in for a missing `/etc/hosts`.
pub const HOSTS: &str = ".packager/glibc/hosts";
/// Lists the modules for `iconv`, by absolute paths and after all aliases.
pub const CONVERSIONS: &str = ".packager/glibc/gconv/gconv-modules";
/// Stands in for what `/usr/share/zoneinfo` lacks.
pub const TIME_ZONES: &str = "share/zoneinfo";

/// Whether this is glibc's loader. The stand-ins that Alpine and NixOS put at its path define no
/// symbol versions.
pub fn is_loader(file: &[u8]) -> bool {
    Elf::parse(file).is_ok_and(|elf| elf.value(DT_VERDEF).is_some())
}

/// The 36 of 2.36, given the loader's bytes and its path with all links resolved.
pub fn minor_version(file: &[u8], real_path: &[u8]) -> Option<u32> {
    by_name(real_path).or_else(|| by_banner(file))
}

/// Up to 2.33, the real file is called `ld-2.NN.so`.
fn by_name(path: &[u8]) -> Option<u32> {
    let name = path.rsplit(|&byte| byte == b'/').next()?;
    number(name.strip_prefix(b"ld-2.")?)
}

/// From 2.33 on, it holds the text for `--version`, among the constants that follow its code.
fn by_banner(file: &[u8]) -> Option<u32> {
    const BANNER: &[u8] = b"release version 2.";
    let is_banner = |text: &[u8]| text[BANNER.len() - 2] == b'2' && text == BANNER;
    let start = file.windows(BANNER.len()).rposition(is_banner)?;
    number(&file[start + BANNER.len()..])
}

/// The number that `text` starts with.
pub(crate) fn number(text: &[u8]) -> Option<u32> {
    let mut value = None;
    for digit in text.iter().take(4).take_while(|it| it.is_ascii_digit()) {
        value = Some(value.unwrap_or(0) * 10 + u32::from(digit - b'0'));
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_in_the_name_or_in_the_banner() {
        let banner = b"\0ld.so (Debian GLIBC 2.36-9) stable release version 2.36.\n\0";
        assert_eq!(minor_version(banner, b"/lib/ld-linux.so.2"), Some(36));
        assert_eq!(minor_version(b"", b"/usr/lib64/ld-2.17.so"), Some(17));
        assert_eq!(minor_version(b"version 2.", b"/ld-2.28/ld.so"), None);
        assert_eq!(minor_version(b"release version 2.", b"/ld-2.so"), None);
    }
}
