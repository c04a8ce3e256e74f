//! Tells what kind a file is from its first bytes.

use std::io::{self, Read as _};
use std::path::Path;

/// How every ELF file starts, whatever its word size and byte order.
pub const ELF: &[u8] = b"\x7fELF";
/// How PE files, Mach-O files and universal Mach-O files start.
const WINDOWS_OR_MACOS: [&[u8]; 3] = [b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
const HEAD_LENGTH: u64 = 4096;

/// The first bytes of a file.
pub fn head(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = fs_err::File::open(path)?;
    file.take(HEAD_LENGTH).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that cannot be read does not count. Whoever goes on to use it will meet that error.
pub fn is_elf(path: &Path) -> bool {
    head(path).is_ok_and(|bytes| bytes.starts_with(ELF))
}

pub fn is_for_windows_or_macos(head: &[u8]) -> bool {
    WINDOWS_OR_MACOS.iter().any(|start| head.starts_with(start))
}
