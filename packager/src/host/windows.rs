//! A build machine with no modes, no `exec`, and links only for the privileged.

#![allow(
    clippy::incompatible_msrv,
    reason = "building for Windows needs the file locks of Rust 1.89"
)]

use std::borrow::Cow;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Read as _, Seek as _, SeekFrom};
use std::os::windows::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

use super::Lock;
pub use super::fault_on_windows as fault_in_name;
use crate::interpreter::Series;
use crate::{env, sniff};

pub const PYTHON: &str = "python";
pub const SCRIPTS: &str = "Scripts";
pub const INSTALLS_LAUNCHERS: bool = true;
pub const HAS_LINKS: bool = false;

pub fn site_packages(_: Series) -> String {
    "Lib/site-packages".to_owned()
}

pub fn pip_files() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let file_in = |folder: PathBuf| folder.join("pip/pip.ini");
    // A user with no home directory has no such file.
    let user = etcetera::home_dir()
        .ok()
        .into_iter()
        .chain(env::config_home());
    let system = env::PROGRAMDATA.path().map(file_in);
    (Vec::from_iter(system), user.map(file_in).collect())
}

pub fn uv_system_files() -> Vec<PathBuf> {
    Vec::from_iter(env::PROGRAMDATA.path().map(|it| it.join("uv/uv.toml")))
}

pub fn bytes_of(path: &Path) -> Cow<'_, [u8]> {
    path.to_string_lossy()
        .replace('\\', "/")
        .into_bytes()
        .into()
}

pub fn path_of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Cow<'_, Path> {
    PathBuf::from(String::from_utf8_lossy(bytes.as_ref()).replace('/', "\\")).into()
}

/// For a Linux target, the contents must tell. Only a file that is named as a program is read.
pub fn is_executable(path: &Path, _: &Metadata) -> bool {
    let is_program = |head: Vec<u8>| head.starts_with(b"#!") || head.starts_with(sniff::ELF);
    // Whoever reads the file next reports why that fails.
    path.extension().is_none_or(|it| it == "sh") && sniff::head(path).is_ok_and(is_program)
}

pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn new_file_options(_: bool) -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options
}

pub fn create_unnamed(_: &Path, _: bool) -> Option<File> {
    None
}

pub fn give_name(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Each user has a temporary folder of their own.
pub fn private_directory() -> io::Result<TempDir> {
    tempfile::tempdir()
}

/// A link to a file in `directory` becomes another name of that file. Any other link becomes a file
/// that holds its text, as it does in git.
pub fn link_all(directory: &Path, mut links: Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    let inside = super::real_path(directory)?;
    // A link may lead to another, so this goes on while any can be made.
    let mut left = usize::MAX;
    while links.len() < left {
        left = links.len();
        links.retain(|(text, path)| {
            let path = directory.join(path);
            let target = super::real_path(path.with_file_name(text));
            let link = |target: PathBuf| std::fs::hard_link(target, &path).is_ok();
            !target.is_ok_and(|target| target.starts_with(&inside) && link(target))
        });
    }
    for (text, path) in links {
        let path = directory.join(path);
        // Names that differ only in case are one here.
        if !path.exists() {
            std::fs::create_dir_all(path.parent().unwrap_or(directory))?;
            std::fs::write(path, bytes_of(&text))?;
        }
    }
    Ok(())
}

pub fn identity(file: &Metadata) -> [i64; 2] {
    [file.creation_time() as i64, file.last_write_time() as i64]
}

pub fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

/// A folder cannot be locked, so a file beside it is.
pub fn lock(directory: &Path, lock: Lock) -> io::Result<File> {
    let mut path = directory.components().as_path().as_os_str().to_owned();
    path.push(".lock");
    let file = new_file_options(false).create(true).open(path)?;
    match lock {
        Lock::Shared => file.lock_shared()?,
        Lock::Exclusive => file.lock()?,
        Lock::ExclusiveIfFree => file.try_lock()?,
    }
    Ok(file)
}

pub fn is_busy(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32)
}

/// Waits for the program, and ends as it does. Returns only if it does not start.
pub fn become_program(command: &mut Command) -> io::Error {
    extern "system" fn leave_to_child(_event: u32) -> i32 {
        true.into()
    }
    // SAFETY: the handler does nothing. Ctrl-C reaches the child too, which decides what it means.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_child), true.into()) };
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}
