//! How this process was started: as the app, or as the plain `python` that `sys.executable` names.
//!
//! The two differ only in how the path of the program is spelled. Unlike an environment variable,
//! that survives `env -i` and is never inherited by mistake.

use std::ffi::{CStr, CString, OsStr};
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::resolve::strip_directory;
use crate::system::{self, Fd, StackPath};
use crate::{library, privilege, spelling, virtual_environment};

/// In front of the program's path, this asks for a plain `python`. It leads to the same file.
pub(crate) const MARKER: &[u8] = b"/proc/thread-self/root";
pub(crate) const OWN_FILE: &CStr = c"/proc/self/exe";
/// How much of a script's first line the kernel reads.
pub(crate) const LONGEST_SHEBANG: usize = 256;
const MOST_LINKS: usize = 40;

/// The path that these bytes spell.
pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The file that holds the bundle: the program's, unless this code is a library in a host.
fn own_file() -> &'static CStr {
    library::file().unwrap_or(OWN_FILE)
}

/// The status of that file. Under qemu-user, `stat` of [`OWN_FILE`] describes the emulator
/// but `open` does not.
pub(crate) fn own_status() -> system::Result<libc::stat> {
    system::fstat(Fd::open(own_file(), libc::O_PATH | libc::O_CLOEXEC)?.0)
}

/// Whether `path` leads to the file that this process runs.
pub fn is_own_file(path: &[u8]) -> bool {
    system::is_same_file(
        system::stat(StackPath::of(&[path]).as_c_str()),
        own_status(),
    )
}

/// The path that was given to `exec`.
pub fn started_as() -> &'static CStr {
    // SAFETY: the kernel supplies null, or a string that lives as long as the process.
    unsafe {
        let path = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        if path.is_null() {
            c""
        } else {
            CStr::from_ptr(path)
        }
    }
}

/// The path that starts this program as a plain `python`. The error is a sentence for the user.
pub fn interpreter_path() -> Result<CString, String> {
    let explain = |error| format!("it needs `/proc` to find its own file: {error}");
    let link = fs::read_link(as_path(OWN_FILE.to_bytes())).map_err(explain)?;
    let link = library::file().map_or(&*link, |file| as_path(file.to_bytes()));
    let mut path = link.as_os_str().as_bytes();
    if let Some(original) = path.strip_suffix(b" (deleted)")
        && !link.exists()
    {
        path = original;
    }
    CString::new([MARKER, path].concat()).map_err(|error| explain(error.into()))
}

/// How a plain `python` was asked for.
pub enum InterpreterRequest {
    /// By `sys.executable` itself.
    Direct,
    /// By a link to it, which may belong to a virtual environment, or by such an environment's copy
    /// of it. This is the absolute path.
    Link(CString),
}

/// Whether this process was started through `sys.executable`, a link to it, a virtual environment's
/// copy of it, or a script that names one of these.
pub fn interpreter_request(first_argument: &CStr) -> Option<InterpreterRequest> {
    request_by_spelling(first_argument).or_else(request_by_copy)
}

fn request_by_copy() -> Option<InterpreterRequest> {
    // Without `/proc`, no environment can have been made.
    let program = fs::read_link(as_path(OWN_FILE.to_bytes())).ok()?;
    if privilege::is_privileged() || !virtual_environment::has_interpreter(&program, MARKER) {
        return None;
    }
    let program = CString::new(program.into_os_string().into_vec());
    program.ok().map(InterpreterRequest::Link)
}

fn request_by_spelling(first_argument: &CStr) -> Option<InterpreterRequest> {
    let started_as = started_as();
    if let Some(request) = request_by(started_as) {
        return Some(request);
    }
    if first_argument == started_as {
        return None;
    }
    // Anyone can choose the first argument, so it counts only if the kernel took it from a script.
    let request = request_by(first_argument)?;
    let start = read_start(as_path(started_as.to_bytes())).ok()?;
    let is_from_script = Shebang::parse(&start)?.interpreter == first_argument.to_bytes();
    is_from_script.then_some(request)
}

fn read_start(script: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    fs::File::open(script)?
        .take(LONGEST_SHEBANG as u64)
        .read_to_end(&mut start)?;
    Ok(start)
}

fn request_by(program: &CStr) -> Option<InterpreterRequest> {
    let is_marked = |path: &Path| strip_directory(path.as_os_str().as_bytes(), MARKER).is_some();
    let program = as_path(program.to_bytes());
    if is_marked(program) {
        return Some(InterpreterRequest::Direct);
    }
    let mut current = program.to_owned();
    for _ in 0..MOST_LINKS {
        // Reading fails at the first file that is no link.
        current = current.parent()?.join(fs::read_link(&current).ok()?);
        if is_marked(&current) {
            // With no working directory to be found, the relative path still leads there.
            let link = std::path::absolute(program).unwrap_or_else(|_| PathBuf::from(program));
            return CString::new(link.into_os_string().into_vec())
                .ok()
                .map(InterpreterRequest::Link);
        }
    }
    None
}

/// What the first line of a script says.
#[derive(Debug, PartialEq)]
pub(crate) struct Shebang<'a> {
    pub interpreter: &'a [u8],
    /// The one argument for it, or nothing.
    pub argument: &'a [u8],
}

impl<'a> Shebang<'a> {
    pub fn parse(start: &'a [u8]) -> Option<Self> {
        let line = start
            .strip_prefix(b"#!")?
            .split(|&byte| byte == b'\n')
            .next()?
            .trim_ascii();
        let end = line
            .iter()
            .position(u8::is_ascii_whitespace)
            .unwrap_or(line.len());
        let (interpreter, argument) = line.split_at_checked(end)?;
        Some(Self {
            interpreter,
            argument: argument.trim_ascii(),
        })
    }
}

/// A path that starts the very file that this process runs, even if it has been replaced, as a
/// plain `python`. It carries the id of the child's working directory, if that is in the bundle.
pub(crate) fn own_interpreter_path(usual: &CStr, directory: Option<u32>) -> StackPath {
    // Under qemu-user, the kernel would take `OWN_FILE` for the emulator.
    let is_in_place = system::is_same_file(system::stat(usual), own_status());
    let file = match usual.to_bytes().strip_prefix(MARKER) {
        Some(file) if is_in_place => file,
        _ => own_file().to_bytes(),
    };
    let directory = spelling::encode(directory.map_or(0, |id| id + 1));
    StackPath::of(&[MARKER, directory.as_c_str().to_bytes(), file])
}

/// The id of the directory that the parent passed to [`own_interpreter_path`].
pub(crate) fn inherited_directory() -> Option<u32> {
    let encoded = started_as().to_bytes().strip_prefix(MARKER)?;
    spelling::decode(encoded)?.checked_sub(1)
}

/// What the system's arguments are made of.
pub type Letter = u8;

/// An argument as the system gave it, with a zero at its end.
pub fn as_given(argument: &CStr) -> Vec<Letter> {
    argument.to_bytes_with_nul().to_vec()
}

/// The name of a program as it is typed, given that of its file.
pub fn command_name(file: &[u8]) -> &[u8] {
    file
}

/// Whether two names are those of one file.
pub fn is_same_name(one: &[u8], other: &[u8]) -> bool {
    one == other
}

/// The address of a function that not every version of CPython has, or null.
pub fn symbol_of_python(name: &CStr) -> *mut libc::c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// Tells the user of an error.
pub fn report(message: &str) {
    eprintln!("error: {message}");
}

/// Ends the process as Ctrl-C would. A shell stops a script only if its child died of the signal.
pub fn die_of_interrupt() {
    // SAFETY: no memory is involved.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::kill(libc::getpid(), libc::SIGINT);
    }
}

#[cfg(test)]
mod tests {
    use super::Shebang;

    #[test]
    fn all_that_follows_the_interpreter_is_one_argument() {
        let parsed = Shebang::parse(b"#! /bin/python -X utf8 \nprint()").unwrap();
        assert_eq!(
            parsed,
            Shebang {
                interpreter: b"/bin/python",
                argument: b"-X utf8"
            }
        );
        assert_eq!(Shebang::parse(b"#!/bin/sh").unwrap().argument, b"");
        assert_eq!(Shebang::parse(b"\x7fELF"), None);
    }
}
