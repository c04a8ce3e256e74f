//! A build machine with modes, links, `exec` and paths of raw bytes.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsRawFd as _;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{FileExt as _, MetadataExt as _, OpenOptionsExt as _, PermissionsExt as _};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{AtFlags, CWD, FlockOperation, OFlags, flock};
use tempfile::TempDir;

use super::Lock;
use crate::env;
use crate::interpreter::Series;

/// The name that an installed Python has on `PATH`, whatever its version.
pub const PYTHON: &str = "python3";
/// Where an installer puts programs, relative to its prefix.
pub const SCRIPTS: &str = "bin";
/// Whether an installer makes a native program of each entry point, and not a script.
pub const INSTALLS_LAUNCHERS: bool = false;
/// Whether any user can make a link to what does not exist yet.
pub const HAS_LINKS: bool = true;
const DESCRIPTORS: &str = "/proc/self/fd";

/// Where an installer puts modules, relative to its prefix.
pub fn site_packages(series: Series) -> String {
    format!("lib/python{series}/site-packages")
}

/// pip's files of settings: the system's, and the user's. In each, the least important comes first.
pub fn pip_files() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut system = in_system_configuration("pip/pip.conf");
    system.push("/etc/pip.conf".into());
    // A user with no home directory has no such file.
    let legacy = etcetera::home_dir().ok().map(|it| it.join(".pip/pip.conf"));
    let usual = env::config_home().map(|home| home.join("pip/pip.conf"));
    (system, legacy.into_iter().chain(usual).collect())
}

/// uv's files of settings for the whole system, the least important first.
pub fn uv_system_files() -> Vec<PathBuf> {
    let mut files = in_system_configuration("uv/uv.toml");
    files.insert(0, "/etc/uv/uv.toml".into());
    files
}

fn in_system_configuration(name: &str) -> Vec<PathBuf> {
    let listed = env::XDG_CONFIG_DIRS.get().unwrap_or("/etc/xdg".into());
    let mut files = Vec::from_iter(std::env::split_paths(&listed).map(|it| it.join(name)));
    files.reverse();
    files
}

/// A path as bundles and binaries hold it.
pub fn bytes_of(path: &Path) -> Cow<'_, [u8]> {
    path.as_os_str().as_bytes().into()
}

pub fn path_of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Cow<'_, Path> {
    Path::new(OsStr::from_bytes(bytes.as_ref())).into()
}

/// Why no file here can have this name, which has no `/` or zero byte.
pub fn fault_in_name(_: &[u8]) -> Option<&'static str> {
    None
}

/// Only the owner's bit counts, since the others depend on the umask.
pub fn is_executable(_: &Path, status: &Metadata) -> bool {
    status.mode() & 0o100 != 0
}

/// Lets everyone run a file, or enter a directory, and its owner change it.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(0o755))
}

/// For a file that is read and written, and made with the usual permissions.
pub fn new_file_options(is_executable: bool) -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options.mode(if is_executable { 0o777 } else { 0o666 });
    options
}

/// A file without a name leaves nothing behind if the build is killed.
pub fn create_unnamed(directory: &Path, is_executable: bool) -> Option<File> {
    // Only `/proc` can give it a name later.
    if !Path::new(DESCRIPTORS).exists() {
        return None;
    }
    let mut options = new_file_options(is_executable);
    options.custom_flags(OFlags::TMPFILE.bits() as i32);
    // Not every file system has such files. Any other error recurs when a named one is made.
    options.open(directory).ok()
}

pub fn give_name(unnamed: &File, path: &Path) -> io::Result<()> {
    let descriptor = format!("{DESCRIPTORS}/{}", unnamed.as_raw_fd());
    rustix::fs::linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
    Ok(())
}

/// A temporary directory that no other user can read.
pub fn private_directory() -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().permissions(private).tempdir()
}

/// Makes links, given the text of each and its path in `directory`.
pub fn link_all(directory: &Path, links: Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    for (text, path) in links {
        std::os::unix::fs::symlink(text, directory.join(path))?;
    }
    Ok(())
}

/// What changes whenever the file is written or replaced, beside its length.
pub fn identity(file: &Metadata) -> [i64; 5] {
    let number = file.ino() as i64;
    [
        number,
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ]
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// The lock lasts as long as the file that is returned.
pub fn lock(directory: &Path, lock: Lock) -> io::Result<File> {
    let operation = match lock {
        Lock::Shared => FlockOperation::LockShared,
        Lock::Exclusive => FlockOperation::LockExclusive,
        Lock::ExclusiveIfFree => FlockOperation::NonBlockingLockExclusive,
    };
    let file = File::open(directory)?;
    rustix::io::retry_on_intr(|| flock(&file, operation))?;
    Ok(file)
}

/// Whether a file could not be opened for writing because it is running.
pub fn is_busy(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::ExecutableFileBusy
}

/// Lets the program take this process over, so that its status, signals and streams need no
/// forwarding. Returns only if it does not start.
pub fn become_program(command: &mut Command) -> io::Error {
    command.exec()
}
