//! Tells what kind a file is from its first bytes.

use std::io::{self, Read as _};
use std::path::Path;

use object::LittleEndian;
use object::pe::{ImageDosHeader, ImageNtHeaders64, Machine};
use object::read::pe::ImageNtHeaders as _;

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

/// The CPU of a program or library for Windows.
pub fn windows_machine(head: &[u8]) -> Option<Machine> {
    let mut offset = ImageDosHeader::parse(head).ok()?.nt_headers_offset().into();
    let (headers, _) = ImageNtHeaders64::parse(head, &mut offset).ok()?;
    Some(headers.file_header.machine.get(LittleEndian))
}

pub fn is_for_windows_or_macos(head: &[u8]) -> bool {
    WINDOWS_OR_MACOS.iter().any(|start| head.starts_with(start))
}
