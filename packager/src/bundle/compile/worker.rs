//! The Python processes that run `compile.py`.

use std::io::{self, BufReader, Read, Write as _};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};

use crate::env;
use crate::interpreter::BuildPython;
use crate::snapshot::Key;

const PROGRAM: &str = concat!(
    include_str!("../../../python/imports.py"),
    include_str!("../../../python/patterns.py"),
    include_str!("../../../python/compile.py")
);

/// Starts workers only as they are needed, so a build with nothing to compile starts none.
pub struct Pool<'a> {
    python: &'a BuildPython,
    idle: Mutex<Vec<Worker>>,
    /// Changes whenever the same source might compile to something else.
    pub identity: String,
}

impl<'a> Pool<'a> {
    pub fn new(python: &'a BuildPython) -> Self {
        let identity = Key::default()
            .add(PROGRAM)
            .add(&python.release.bytecode_magic)
            .add(&python.build)
            .finish();
        Self {
            python,
            idle: Mutex::default(),
            identity,
        }
    }

    pub fn take(&self) -> Result<Worker> {
        let idle = self.idle().pop();
        match idle {
            Some(worker) => Ok(worker),
            None => Worker::start(self.python),
        }
    }

    pub fn put_back(&self, worker: Worker) {
        self.idle().push(worker);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        // A panic elsewhere cannot leave the list half changed.
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

pub struct Reply {
    /// As `Outcome::parse` reads it.
    pub outcome: Vec<u8>,
    pub bytecode: Vec<u8>,
}

impl Worker {
    fn start(python: &BuildPython) -> Result<Self> {
        let mut command = python.command();
        // Variables such as `PYTHONOPTIMIZE` must not reach it. `-I` would also hide the hash seed.
        for name in env::python_settings() {
            command.env_remove(name);
        }
        let mut process = command
            .args(["-S", "-s", "-P", "-B", "-X", "utf8", "-c", PROGRAM])
            .env("PYTHONHASHSEED", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| anyhow!("cannot run `{}`: {error}", python.path().display()))?;
        Ok(Self {
            requests: process.stdin.take().expect("the input is piped"),
            replies: BufReader::new(process.stdout.take().expect("the output is piped")),
            process,
        })
    }

    /// `path` is the name that tracebacks will show, and `level` is that of `-O`.
    pub fn compile(&mut self, path: &[u8], source: &[u8], level: u8) -> Result<Reply> {
        let mut request = Vec::new();
        for field in [path, source, &[level]] {
            request.extend((field.len() as u64).to_le_bytes());
            request.extend(field);
        }
        self.requests.write_all(&request)?;
        Ok(Reply {
            outcome: receive_field(&mut self.replies)?,
            bytecode: receive_field(&mut self.replies)?,
        })
    }
}

fn receive_field(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let mut field = vec![0; u64::from_le_bytes(length) as usize];
    from.read_exact(&mut field)?;
    Ok(field)
}

impl Drop for Worker {
    fn drop(&mut self) {
        // A worker has nothing to save, and its orderly exit would take as long as a small rebuild.
        // These fail only if it is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
