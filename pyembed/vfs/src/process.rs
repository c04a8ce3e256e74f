//! How this process was started: as the app, or as the plain `python` that `sys.executable` names.
//!
//! The two differ only in how the path of the program is spelled. Unlike an environment variable, that
//! survives `env -i` and is never inherited by mistake.

use std::ffi::{CStr, CString, OsStr};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::resolve::strip_directory;
use crate::spelling;
use crate::system::{self, Fd, StackPath};

/// In front of the program's path, this asks for a plain `python`. It leads to the same file.
pub(crate) const MARKER: &[u8] = b"/proc/thread-self/root";
pub(crate) const OWN_FILE: &CStr = c"/proc/self/exe";
const MOST_LINKS: usize = 40;

/// The status of the program's file. Under qemu-user, `stat` of [`OWN_FILE`] describes the emulator but `open` does not.
pub(crate) fn own_status() -> system::Result<libc::stat> {
    system::fstat(Fd::open(OWN_FILE, libc::O_PATH | libc::O_CLOEXEC)?.0)
}

/// The path that was given to `exec`.
pub fn started_as() -> &'static Path {
    // SAFETY: the kernel supplies a string that lives as long as the process.
    let path = unsafe {
        (libc::getauxval(libc::AT_EXECFN) as *const libc::c_char)
            .as_ref()
            .map(|path| CStr::from_ptr(path))
    };
    Path::new(OsStr::from_bytes(path.unwrap_or_default().to_bytes()))
}

/// The path that starts this program as a plain `python`.
pub fn interpreter_path() -> std::io::Result<CString> {
    let own = fs::read_link(OsStr::from_bytes(OWN_FILE.to_bytes()))?
        .into_os_string()
        .into_vec();
    let is_gone = || !Path::new(OsStr::from_bytes(&own)).exists();
    let own = own
        .strip_suffix(b" (deleted)")
        .filter(|_| is_gone())
        .unwrap_or(&own);
    Ok(CString::new([MARKER, own].concat())?)
}

/// How a plain `python` was asked for.
pub enum InterpreterRequest {
    /// By `sys.executable` itself.
    Direct,
    /// By this link to it, which may belong to a virtual environment.
    Link(PathBuf),
}

/// Whether this process was started through `sys.executable`, a link to it, or a script that names either.
pub fn interpreter_request(first_argument: &Path) -> Option<InterpreterRequest> {
    let started_as = started_as();
    request_by(started_as).or_else(|| {
        // Anyone can choose the first argument, so it counts only where the kernel took it from a script.
        let request = (first_argument != started_as).then(|| request_by(first_argument))??;
        let mut start = Vec::new();
        fs::File::open(started_as)
            .ok()?
            .take(256)
            .read_to_end(&mut start)
            .ok()?;
        (shebang(&start)?.0 == first_argument.as_os_str().as_bytes()).then_some(request)
    })
}

fn request_by(path: &Path) -> Option<InterpreterRequest> {
    let mut current = path.to_owned();
    for followed in 0..MOST_LINKS {
        if strip_directory(current.as_os_str().as_bytes(), MARKER).is_some() {
            return Some(if followed == 0 {
                InterpreterRequest::Direct
            } else {
                InterpreterRequest::Link(path.into())
            });
        }
        current = current.parent()?.join(fs::read_link(&current).ok()?);
    }
    None
}

/// The interpreter that a script's first line names, and the argument for it, which may be empty.
pub(crate) fn shebang(start: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = start
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?
        .trim_ascii();
    let (interpreter, argument) = line.split_at_checked(
        line.iter()
            .position(u8::is_ascii_whitespace)
            .unwrap_or(line.len()),
    )?;
    Some((interpreter, argument.trim_ascii()))
}

/// A path that starts the very file that this process runs, even if it has been replaced, as a plain `python`.
/// It carries the id of the child's working directory, if that is in the bundle.
pub(crate) fn own_interpreter_path(usual: &CStr, directory: Option<u32>) -> StackPath {
    // Under qemu-user, the kernel would take `OWN_FILE` for the emulator.
    let is_in_place = system::is_same_file(system::stat(usual), own_status());
    let file = match usual.to_bytes().strip_prefix(MARKER) {
        Some(file) if is_in_place => file,
        _ => OWN_FILE.to_bytes(),
    };
    let directory = spelling::encode(directory.map_or(0, |id| id + 1));
    StackPath::of(&[MARKER, directory.as_c_str().to_bytes(), file])
}

/// The id of the directory that the parent passed to [`own_interpreter_path`].
pub(crate) fn inherited_directory() -> Option<u32> {
    spelling::decode(started_as().as_os_str().as_bytes().strip_prefix(MARKER)?)?.checked_sub(1)
}
