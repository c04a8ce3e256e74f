//! Chooses the store's folder. Code is loaded from it, so nobody with fewer rights than this
//! process may be able to change it.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::{env, fmt, fs, io};

use windows_sys::Win32::System::LibraryLoader::{
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::Win32::System::SystemInformation::GetSystemWindowsDirectoryW;
use windows_sys::core::{GUID, w};

use super::access::{Account, until_zero};

const NAME: &str = "pyembed";
/// The variables that name the store's parent, the stronger first.
const VARIABLES: [&str; 2] = ["XDG_CACHE_HOME", "LOCALAPPDATA"];

/// Why a folder of the store cannot be used. It is shown as a sentence with the remedy.
#[derive(Debug)]
pub struct Unusable {
    /// The folder, or a file in it.
    pub path: PathBuf,
    /// What went wrong there.
    pub error: io::Error,
}

impl Unusable {
    /// For `map_err`.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self {
            path: path.to_owned(),
            error,
        }
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, error } = self;
        let remedy = match Account::of_process() {
            Ok(Account::Elevated) => "make room there, or start it without elevation",
            _ => "set `XDG_CACHE_HOME` to a folder of your own that has room",
        };
        write!(out, "it cannot use `{}`: {error}; {remedy}", path.display())
    }
}

/// The store, which is made if need be.
pub fn directory() -> Result<PathBuf, Unusable> {
    let nameless = || Unusable::at(Path::new(NAME));
    let account = Account::of_process().map_err(nameless())?;
    if let Account::Elevated = account {
        // The user can set variables and write to their profile without elevation. Only an
        // administrator can make a name in these folders, so their contents need no check.
        let parent = windows_folder().map_err(nameless())?.join("SystemTemp");
        let store = parent.join(NAME);
        if !store.is_dir() {
            create(&account, &parent)?;
            create(&account, &store)?;
        }
        return Ok(store);
    }
    let parent = cache_folder().map_err(nameless())?;
    let store = parent.join(NAME);
    if account.check_owner(&store).is_err() {
        fs::create_dir_all(&parent).map_err(Unusable::at(&parent))?;
        create(&account, &store)?;
        account.check_owner(&store).map_err(Unusable::at(&store))?;
    }
    Ok(store)
}

fn create(account: &Account, path: &Path) -> Result<(), Unusable> {
    match account.create_private(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created.map_err(Unusable::at(path)),
    }
}

fn cache_folder() -> io::Result<PathBuf> {
    for name in VARIABLES {
        if let Some(path) = env::var_os(name).map(PathBuf::from)
            && path.is_absolute()
        {
            // This also settles the separators, which the importer compares.
            return std::path::absolute(path);
        }
    }
    local_application_data()
}

fn windows_folder() -> io::Result<PathBuf> {
    let mut path = [0; 260];
    // SAFETY: the buffer has that length.
    let length = unsafe { GetSystemWindowsDirectoryW(path.as_mut_ptr(), path.len() as u32) };
    match path.get(..length as usize) {
        Some(path @ [_, ..]) => Ok(OsString::from_wide(path).into()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// For an empty environment. The shell's library is slow to load, so it is not linked.
fn local_application_data() -> io::Result<PathBuf> {
    const FOLDER: GUID = GUID::from_u128(0xf1b32785_6fba_4fcf_9d55_7b8e7f157091);
    type Find = unsafe extern "system" fn(*const GUID, u32, usize, *mut *mut u16) -> i32;
    // SAFETY: that is the function's signature, and on success it gives a string with a zero.
    unsafe {
        let shell = LoadLibraryExW(w!("shell32.dll"), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
        let find = GetProcAddress(shell, c"SHGetKnownFolderPath".as_ptr().cast());
        let find: Option<Find> = std::mem::transmute(find);
        let mut path = null_mut();
        if find.ok_or_else(io::Error::last_os_error)?(&FOLDER, 0, 0, &mut path) < 0 {
            return Err(io::Error::other(
                "this account has no local application data",
            ));
        }
        Ok(OsString::from_wide(until_zero(path)).into())
    }
}
