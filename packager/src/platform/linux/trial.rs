//! Starts the interpreter of a new executable once, and tells its faults from this machine's.

use std::fs::File;
use std::io::{self, Read as _};
use std::os::fd::AsRawFd as _;
use std::os::unix::process::ExitStatusExt as _;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::host;
use crate::platform::interface::Trial;
use crate::process;

/// Started by a path below this, a bundle is its interpreter and not its app.
const AS_INTERPRETER: &str = "/proc/thread-self/root";
const PATIENCE: Duration = Duration::from_secs(60);

pub fn start(executable: &Path) -> Result<Trial> {
    if !Path::new(AS_INTERPRETER).exists() {
        return Ok(Trial::Untried("`/proc` is not mounted".to_owned()));
    }
    let absolute = host::real_path(executable)?;
    let interpreter = Path::new(AS_INTERPRETER).join(absolute.strip_prefix("/")?);
    let spawned = Command::new(interpreter)
        .args(["-I", "-S", "-c", ""])
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => return Ok(judge_refusal(&error)),
    };
    let Some(status) = wait(&mut child)? else {
        let how = format!("it was still running after {} seconds", PATIENCE.as_secs());
        return Ok(Trial::Failed(how));
    };
    if status.success() {
        return Ok(Trial::Started);
    }
    let mut stderr = Vec::new();
    if let Some(mut pipe) = child.stderr {
        pipe.read_to_end(&mut stderr)?;
    }
    Ok(judge_failure(status, &String::from_utf8_lossy(&stderr)))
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

/// The kernel would not start the executable.
fn judge_refusal(error: &io::Error) -> Trial {
    if error.kind() == io::ErrorKind::PermissionDenied {
        Trial::Untried("programs may not run from the output's directory".to_owned())
    } else if error.raw_os_error() == Some(libc::ENOEXEC) {
        Trial::Failed(error.to_string())
    } else {
        Trial::Untried(error.to_string())
    }
}

/// The executable started, and ended badly.
fn judge_failure(status: ExitStatus, stderr: &str) -> Trial {
    let fault_of_this_machine = if status.signal() == Some(libc::SIGSYS) {
        "a sandbox forbids one of its system calls"
    } else if stderr.contains("version `GLIBC_") {
        "this machine's glibc is too old for it"
    } else if execute_from_memory().is_err() {
        "this machine does not let programs execute in-memory files"
    } else {
        return Trial::Failed(format!("{status}{}", process::quote(stderr)));
    };
    Trial::Untried(fault_of_this_machine.to_owned())
}

/// Does what `ld.so` does with the runtime: opens an in-memory file by name, and maps it as code.
fn execute_from_memory() -> io::Result<()> {
    let file = File::from(memfd_create("packager", MemfdFlags::CLOEXEC)?);
    file.set_len(1)?;
    let reopened = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    // SAFETY: nothing else knows the file, and the map is never read.
    unsafe { memmap2::MmapOptions::new().map_exec(&reopened) }?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_this_machine_does_not_condemn_the_executable() {
        let failed = ExitStatus::from_raw(1 << 8);
        let sandboxed = ExitStatus::from_raw(libc::SIGSYS);
        let refusal = |code| judge_refusal(&io::Error::from_raw_os_error(code));
        for trial in [
            judge_failure(sandboxed, ""),
            judge_failure(failed, "version `GLIBC_2.99' not found"),
            refusal(libc::EACCES),
        ] {
            assert!(matches!(trial, Trial::Untried(_)), "{trial:?}");
        }
        assert!(matches!(refusal(libc::ENOEXEC), Trial::Failed(_)));
        assert_eq!(
            judge_failure(failed, "no encodings"),
            Trial::Failed("exit status: 1\n  no encodings".to_owned())
        );
    }
}
