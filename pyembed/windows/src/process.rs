//! How this process was started: as the app, or as the plain `python` that `sys.executable` names.
//!
//! The two differ only in how the path of the program is spelled. Unlike an environment variable,
//! that survives an empty environment and is never inherited by mistake.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::io::{self, Write as _};
use std::os::windows::io::AsRawHandle as _;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::LazyLock;

use pyembed_store::wide;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::LibraryLoader::{
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::core::w;

use crate::{image, launch};

/// The status of a program that cannot start.
pub const CANNOT_EXECUTE: c_int = 126;
/// With its extension spelled so, the program's path asks for a plain `python`.
const MARKED_EXTENSION: &str = "eXe";
/// A program with another extension gets this in front of its name instead.
const MARKED_FOLDER: &str = r"\.\";

unsafe extern "C" {
    #[link_name = "exit"]
    safe fn exit_through_c(status: c_int) -> !;
}

/// How a plain `python` was asked for.
pub enum InterpreterRequest {
    /// By `sys.executable` itself.
    Direct,
    /// By a link to it, which Windows has no use for.
    Link(CString),
}

/// No path or argument can hold a zero.
pub fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_encoded_bytes()).unwrap_or_default()
}

/// What the system's arguments are made of.
pub type Letter = u16;

/// An argument as the system gave it, with a zero at its end.
pub fn as_given(argument: &CStr) -> Vec<Letter> {
    // SAFETY: every argument is made of whole `OsStr`s, or of UTF-8 from the bundle or from Python.
    // Those with a lone surrogate are in the same encoding.
    wide(unsafe { OsStr::from_encoded_bytes_unchecked(argument.to_bytes()) })
}

/// The name of a program as it is typed, given that of its file.
pub fn command_name(file: &[u8]) -> &[u8] {
    match file.split_last_chunk::<4>() {
        Some((name, ending)) if ending.eq_ignore_ascii_case(b".exe") => name,
        _ => file,
    }
}

/// Whether two names are those of one file.
pub fn is_same_name(one: &[u8], other: &[u8]) -> bool {
    one.eq_ignore_ascii_case(other)
}

/// The program's whole path, as a console script gets it.
pub fn started_as() -> &'static CStr {
    static PATH: LazyLock<CString> = LazyLock::new(|| c_string(launch::current().program));
    &PATH
}

/// Whether `path` leads to the file that holds the bundle.
pub fn is_own_file(path: &[u8]) -> bool {
    let Ok(own) = launch::current().program.canonicalize() else {
        return false;
    };
    let path = String::from_utf8_lossy(path);
    // Console scripts take the extension off `sys.argv[0]`.
    let spellings = [path.to_string(), format!("{path}.exe")];
    let is_own = |path: &String| Path::new(path).canonicalize().is_ok_and(|it| it == own);
    spellings.iter().any(is_own)
}

/// The spelling of `program` that starts it as a plain `python`.
pub fn marked(program: &Path) -> PathBuf {
    let extension = program.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case(MARKED_EXTENSION) {
        return program.with_extension(MARKED_EXTENSION);
    }
    let mut path = program.parent().unwrap_or(program).as_os_str().to_owned();
    path.push(MARKED_FOLDER);
    path.push(program.file_name().unwrap_or_default());
    path.into()
}

/// The path that starts this program as a plain `python`.
pub fn interpreter_path() -> Result<CString, String> {
    Ok(c_string(marked(launch::current().program)))
}

/// Whether this process was started through `sys.executable`.
pub fn interpreter_request(first_argument: &CStr) -> Option<InterpreterRequest> {
    let given = first_argument.to_bytes();
    let is_marked = given.ends_with(format!(".{MARKED_EXTENSION}").as_bytes())
        || *first_argument == *c_string(marked(launch::current().program));
    is_marked.then_some(InterpreterRequest::Direct)
}

/// The address of a function that not every version of CPython has, or null.
pub fn symbol_of_python(name: &CStr) -> *mut c_void {
    // SAFETY: the DLL stays loaded, and the name is a C string.
    let found = unsafe { GetProcAddress(launch::current().python as _, name.as_ptr().cast()) };
    found.map_or(null_mut(), |function| function as *mut c_void)
}

/// Tells the user of an error: in a message box, if the program has nowhere to print.
pub fn report(message: &str) {
    const ERROR_ICON: u32 = 0x10;
    type Show = unsafe extern "system" fn(usize, *const u16, *const u16, u32) -> i32;
    let has_stream = !io::stderr().as_raw_handle().is_null();
    let is_printed = has_stream && writeln!(io::stderr(), "error: {message}").is_ok();
    if is_printed || !image::is_windowed() {
        return;
    }
    let program = std::env::current_exe().unwrap_or_default();
    let title = wide(program.file_stem().unwrap_or_default());
    // SAFETY: that is the function's signature, and the strings end with a zero. The library is not
    // linked, since loading it would slow every start.
    unsafe {
        let user = LoadLibraryExW(w!("user32.dll"), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
        let show: Option<Show> =
            std::mem::transmute(GetProcAddress(user, c"MessageBoxW".as_ptr().cast()));
        if let Some(show) = show {
            let text = wide(format!("Error: {message}"));
            show(0, text.as_ptr(), title.as_ptr(), ERROR_ICON);
        }
    }
}

/// Ends the process as `python.exe` does, with C's streams flushed.
pub fn exit(status: c_int) -> ! {
    exit_through_c(status)
}

/// Ends the process as Ctrl-C would.
pub fn die_of_interrupt() {
    exit(STATUS_CONTROL_C_EXIT)
}
