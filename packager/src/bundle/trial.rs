//! Starts the interpreter of a new executable once, before it replaces the old one. None of the app runs.

use std::io::{self, Read as _};
use std::os::unix::process::ExitStatusExt as _;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};

use super::Inputs;
use crate::process;
use crate::python::Unusable;
use crate::report::hinted;

/// Started by a path below this, a bundle is its interpreter and not its app.
const AS_INTERPRETER: &str = "/proc/thread-self/root";
const PATIENCE: Duration = Duration::from_secs(60);

enum Outcome {
    Started,
    /// This machine would run no bundle, for this reason.
    Untried(String),
    Failed(String),
}

pub fn check(executable: &Path, inputs: &Inputs) -> Result<()> {
    let report = &inputs.context.report;
    let _phase = report.phase("Starting it once");
    match start(executable)? {
        Outcome::Started => Ok(()),
        Outcome::Untried(reason) => {
            report.note(format_args!(
                "could not check that the executable starts: {reason}"
            ));
            Ok(())
        }
        Outcome::Failed(how) => {
            let cause = format!("the bundled interpreter does not start: {how}");
            if inputs.app.bundle_exclude.is_empty() {
                Err(Unusable::error(
                    cause,
                    "bundle another Python with `--python`",
                ))
            } else {
                Err(hinted(
                    cause,
                    "check that `exclude` under `[bundle]` leaves what Python needs to start",
                ))
            }
        }
    }
}

fn start(executable: &Path) -> Result<Outcome> {
    if !Path::new(AS_INTERPRETER).exists() {
        return Ok(Outcome::Untried("`/proc` is not mounted".to_owned()));
    }
    let absolute = fs_err::canonicalize(executable)?;
    let mut command = Command::new(Path::new(AS_INTERPRETER).join(absolute.strip_prefix("/")?));
    command.args(["-I", "-S", "-c", ""]).env_clear();
    let mut child = match command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
    {
        Ok(child) => child,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Ok(Outcome::Untried(
                "programs may not run from the output's directory".to_owned(),
            ));
        }
        Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
            return Ok(Outcome::Failed(error.to_string()));
        }
        Err(error) => return Ok(Outcome::Untried(error.to_string())),
    };
    let Some(status) = wait(&mut child)? else {
        return Ok(Outcome::Failed(format!(
            "it was still running after {} seconds",
            PATIENCE.as_secs()
        )));
    };
    if status.success() {
        return Ok(Outcome::Started);
    }
    let mut stderr = Vec::new();
    if let Some(mut pipe) = child.stderr {
        pipe.read_to_end(&mut stderr)?;
    }
    let stderr = String::from_utf8_lossy(&stderr);
    Ok(match fault_of_this_machine(status, &stderr) {
        Some(reason) => Outcome::Untried(reason.to_owned()),
        None => Outcome::Failed(format!("{status}{}", process::quote(&stderr))),
    })
}

/// `None` if the child had to be ended.
fn wait(child: &mut Child) -> io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

fn fault_of_this_machine(status: ExitStatus, stderr: &str) -> Option<&'static str> {
    if status.signal() == Some(libc::SIGSYS) {
        Some("a sandbox forbids one of its system calls")
    } else if stderr.contains("version `GLIBC_") {
        Some("this machine's glibc is too old for it")
    } else if execute_from_memory().is_err() {
        Some("this machine does not let programs execute in-memory files")
    } else {
        None
    }
}

/// Does what `ld.so` does with the runtime: opens an in-memory file by name, and maps it as code.
fn execute_from_memory() -> io::Result<()> {
    use std::os::fd::AsRawFd as _;

    let file = std::fs::File::from(memfd_create("packager", MemfdFlags::CLOEXEC)?);
    file.set_len(1)?;
    let reopened = std::fs::File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    // SAFETY: nothing else knows the file, and the map is never read.
    unsafe { memmap2::MmapOptions::new().map_exec(&reopened) }.map(drop)
}
