//! Edits the paths in an ELF file without moving anything that is loaded.

use pyembed_format::ROOT;

/// conda reserves 255 bytes for the prefix in a C string, and pads the real one with zeros.
const CONDA_PADDING: [u8; 64] = [0; 64];

/// Replaces the first `length` bytes without moving anything that follows their C string.
pub fn redirect_path(bytes: &mut [u8], length: usize) {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    if bytes[end..].starts_with(&CONDA_PADDING) {
        let shifted = [ROOT.as_bytes(), &bytes[length..end]].concat();
        bytes[..end].fill(0);
        bytes[..shifted.len()].copy_from_slice(&shifted);
        return;
    }
    // The linker may have pointed other strings at this one's tail, so that must stay where it is.
    // Where the string is the prefix alone, that includes its last name: pyenv's doubles as the
    // version.
    let replaced = if end == length {
        memchr::memrchr(b'/', &bytes[..length]).unwrap_or(0)
    } else {
        length
    };
    if replaced >= ROOT.len() {
        bytes[..replaced].fill(b'/');
        bytes[..ROOT.len()].copy_from_slice(ROOT.as_bytes());
    }
}
