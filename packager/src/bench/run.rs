//! Runs a program once and measures it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context as _, Result};

use super::evict;
use crate::env;

pub type Variables = BTreeMap<String, OsString>;

pub struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    pub variables: Variables,
    /// The files to evict from the page cache before each run.
    pub cold_files: Vec<PathBuf>,
    /// The file that holds the latest run's standard output.
    pub stdout: PathBuf,
    /// The file that holds the latest run's standard error.
    pub stderr: PathBuf,
}

pub struct Sample {
    pub status: ExitStatus,
    pub stdout: blake3::Hash,
    pub stderr: blake3::Hash,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: f64,
    pub read_from_disk: bool,
}

impl Program {
    /// The output goes to `log` with the extensions `out` and `err`.
    pub fn new(path: &Path, arguments: &[impl AsRef<OsStr>], log: &Path) -> Self {
        Self {
            path: path.to_owned(),
            arguments: arguments
                .iter()
                .map(|argument| argument.as_ref().to_owned())
                .collect(),
            variables: Variables::new(),
            cold_files: Vec::new(),
            stdout: log.with_extension("out"),
            stderr: log.with_extension("err"),
        }
    }

    pub fn run(&self) -> Result<Sample> {
        self.measure(self.command()?)
    }

    /// Runs it with one more variable, and returns what it wrote to standard error.
    pub fn log_with(&self, name: &str, value: &str) -> Result<String> {
        let mut command = self.command()?;
        command.env(name, value);
        self.measure(command)?;
        Ok(String::from_utf8_lossy(&fs_err::read(&self.stderr)?).into_owned())
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.path);
        for name in env::python_settings() {
            if !is_inherited(&name) {
                command.env_remove(name);
            }
        }
        command
            .args(&self.arguments)
            .envs(&self.variables)
            .stdin(Stdio::null())
            .stdout(fs_err::File::create(&self.stdout)?.into_file())
            .stderr(fs_err::File::create(&self.stderr)?.into_file());
        // A hook forces a real `fork`. After a `vfork`, Linux counts our peak as the child's.
        // SAFETY: the hook does nothing.
        unsafe { command.pre_exec(|| Ok(())) };
        Ok(command)
    }

    fn measure(&self, mut command: Command) -> Result<Sample> {
        evict::from_page_cache(&self.cold_files);
        let started = Instant::now();
        let finished = command.spawn().and_then(|child| wait(child.id()));
        let wall_seconds = started.elapsed().as_secs_f64();
        let (status, usage) =
            finished.with_context(|| format!("cannot run `{}`", self.path.display()))?;
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Sample {
            status,
            stdout: hash(&self.stdout)?,
            stderr: hash(&self.stderr)?,
            wall_seconds,
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_memory_bytes: usage.ru_maxrss as f64 * 1024.0,
            read_from_disk: usage.ru_inblock > 0 || usage.ru_majflt > 0,
        })
    }
}

/// Whether the caller has set this variable, and the programs get it.
pub fn is_inherited(name: &OsStr) -> bool {
    // Most of Python's would slow one side alone. A fixed seed only makes the output repeatable.
    let is_dropped = name.as_encoded_bytes().starts_with(b"PYTHON") && name != "PYTHONHASHSEED";
    !is_dropped && std::env::var_os(name).is_some()
}

fn hash(path: &Path) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new()
        .update_reader(fs_err::File::open(path)?)?
        .finalize())
}

fn wait(child: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    let mut usage = MaybeUninit::uninit();
    // SAFETY: both pointers are to locals of the right type.
    if unsafe { libc::wait4(child as libc::pid_t, &mut status, 0, usage.as_mut_ptr()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `wait4` succeeded, so it has filled `usage`.
    Ok((ExitStatus::from_raw(status), unsafe { usage.assume_init() }))
}
