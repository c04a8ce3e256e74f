//! Loads CPython and the runtime from the placed root.

use std::ffi::c_int;
use std::io;
use std::path::Path;
use std::ptr::null_mut;

use pyembed_format::{Bundle, BundlePath, pe};
use pyembed_store::wide;
use pyembed_windows::image;
use pyembed_windows::launch::{RUN, Run};
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{
    AddDllDirectory, GetProcAddress, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR,
    LOAD_LIBRARY_SEARCH_SYSTEM32, LOAD_LIBRARY_SEARCH_USER_DIRS, LoadLibraryExW,
};

const CONSOLE_APP: c_int = 1;
const WINDOWED_APP: c_int = 2;

unsafe extern "C" {
    safe fn _set_app_type(kind: c_int);
}

pub struct Loaded {
    pub python: usize,
    pub run: Run,
}

/// The error is a sentence for the user.
pub fn load(bundle: &Bundle, root: &Path) -> Result<Loaded, String> {
    // As `python.exe` does. Otherwise `os.dup2` leaves the process's standard handles pointing at
    // what it has closed, and children inherit those.
    _set_app_type(match image::is_windowed() {
        true => WINDOWED_APP,
        false => CONSOLE_APP,
    });
    for directory in [root.to_owned(), root.join(pe::LIBRARIES)] {
        // SAFETY: the path ends with a zero. Unlike `PATH`, this is not inherited by children. If it
        // fails, so does the load of whatever needed it.
        unsafe { AddDllDirectory(wide(directory).as_ptr()) };
    }
    let settings = bundle.settings();
    let python = load_one(root, settings.executable)?;
    let runtime = load_one(root, settings.preloads.iter().next().unwrap_or_default())?;
    // SAFETY: the runtime exports that name with this signature.
    let run: Option<Run> =
        unsafe { std::mem::transmute(GetProcAddress(runtime, RUN.as_ptr().cast())) };
    Ok(Loaded {
        python: python as usize,
        run: run.ok_or("its runtime is damaged; get a new copy of the file")?,
    })
}

/// This searches neither the program's folder, nor the working directory, nor `PATH`.
fn load_one(root: &Path, library: &BundlePath) -> Result<HMODULE, String> {
    let path = root.join(library.to_string().replace('/', "\\"));
    let places = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
        | LOAD_LIBRARY_SEARCH_USER_DIRS
        | LOAD_LIBRARY_SEARCH_SYSTEM32;
    // SAFETY: the path ends with a zero.
    let module = unsafe { LoadLibraryExW(wide(&path).as_ptr(), null_mut(), places) };
    if module.is_null() {
        let error = io::Error::last_os_error();
        return Err(format!(
            "it cannot load `{}`: {error}; it needs Windows 10 or later, and a policy that lets it \
             run code from that folder, which `XDG_CACHE_HOME` can move",
            path.display()
        ));
    }
    Ok(module)
}
