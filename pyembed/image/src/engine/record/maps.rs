//! Reads the kernel's list of this process's mappings.

use core::ops::Range;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::ProtFlags;

#[derive(Debug, PartialEq)]
pub struct Mapping<'a> {
    pub range: Range<usize>,
    pub access: ProtFlags,
    pub offset: u64,
    /// Zero if it is anonymous.
    pub inode: u64,
    pub path: &'a [u8],
}

/// Reads a whole file of `/proc`.
pub fn read<'a>(path: &core::ffi::CStr, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
    let file = fs::open(path, OFlags::CLOEXEC, Mode::empty())?;
    let mut length = 0;
    while length < buffer.len() {
        match rustix::io::read(&file, &mut buffer[length..])? {
            0 => return Ok(&buffer[..length]),
            more => length += more,
        }
    }
    Err(Errno::FBIG)
}

impl<'a> Mapping<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (start, end) = text()?.split_once('-')?;
        let (letters, offset, _device, inode) = (text()?, text()?, text()?, text()?);
        let mut access = ProtFlags::empty();
        access.set(ProtFlags::READ, letters.contains('r'));
        access.set(ProtFlags::WRITE, letters.contains('w'));
        access.set(ProtFlags::EXEC, letters.contains('x'));
        let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
        Some(Self {
            range: hexadecimal(start)? as usize..hexadecimal(end)? as usize,
            access,
            offset: hexadecimal(offset)?,
            inode: inode.parse().ok()?,
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_have_spaces_and_be_no_text() {
        let line = b"7f00-7f10 r-xp 00001000 fe:00 42      /my \xff app";
        let expected = Mapping {
            range: 0x7f00..0x7f10,
            access: ProtFlags::READ | ProtFlags::EXEC,
            offset: 0x1000,
            inode: 42,
            path: b"/my \xff app",
        };
        assert_eq!(Mapping::parse(line), Some(expected));
        let anonymous = Mapping::parse(b"1000-2000 ---p 00000000 00:00 0 ").unwrap();
        assert_eq!((anonymous.inode, anonymous.path), (0, &b""[..]));
    }
}
