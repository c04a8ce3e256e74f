//! Compiles every module with the target interpreter, in parallel.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, anyhow};
use pyembed_format::write::is_valid_path;
use pyembed_format::{Flags, ROOT, raw_settings as settings};
use rayon::prelude::*;

use super::Inputs;
use super::objects::{Object, Objects};
use super::tree::{self, Body, File, Origin, Tree};
use crate::env;
use crate::python::Unusable;
use crate::report::hinted;
use crate::snapshot::Key;

const WORKER: &str = concat!(
    include_str!("../../python/patterns.py"),
    include_str!("../../python/compile.py")
);

/// What compiling a module has shown about it. Both are lists separated by spaces; see `compile.py`.
pub struct Compiled {
    pub imports: String,
    pub names: String,
}

/// Where the bytecode of a source file belongs. That of a script `tool` must not be taken for that of `tool.py`.
pub fn bytecode_path(source: &[u8], cache_tag: &str) -> Vec<u8> {
    let name = tree::name(source);
    let (stem, suffix) = name
        .strip_suffix(b".py")
        .map_or((name, ".script"), |stem| (stem, ".pyc"));
    let directory = tree::join(tree::parent(source), b"__pycache__/");
    [
        &directory[..],
        stem,
        b".",
        cache_tag.as_bytes(),
        suffix.as_bytes(),
    ]
    .concat()
}

/// Adds the bytecode to the tree. Returns what is known of each source file that compiled.
pub fn all(
    tree: &mut Tree,
    inputs: &Inputs,
    objects: &Objects,
) -> Result<HashMap<Vec<u8>, Compiled>> {
    let phase = inputs.context.report.phase("Compiling");
    let release = &inputs.build_python.release;
    let script = tree.setting(settings::SCRIPT).next().map(<[u8]>::to_vec);
    let sources: Vec<_> = tree
        .files()
        .filter(|(path, _)| path.ends_with(b".py") || Some(*path) == script.as_deref())
        .collect();
    phase.set_total(sources.len() as u64);

    let compiler = Key::default()
        .add(WORKER)
        .add(&release.bytecode_magic)
        .add(&inputs.build_python.build)
        .finish();
    let idle_workers = Mutex::new(Vec::new());
    let compile = |&(path, file): &(&[u8], &File)| {
        let mut key = Key::default();
        key.add(&compiler).add(path).add(file.contents().hash);
        let object = objects.get_or_make(&key, |output| {
            let idle = idle_workers
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .pop();
            let mut worker = idle.map_or_else(|| Worker::start(inputs), Ok)?;
            let reply =
                worker.compile(&tree::join(ROOT.as_bytes(), path), &file.contents().read()?);
            let mut parts = reply.map_err(|error| worker_failure(path, file, &error))?;
            idle_workers
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(worker);
            if parts.len() > 1 {
                output.write_all(&parts.remove(1))?;
            }
            Ok(parts.join(&0))
        });
        phase.advance(1);
        object
    };
    let results = sources
        .par_iter()
        .with_max_len(16)
        .map(compile)
        .collect::<Result<Vec<_>>>()?;

    let (mut compiled, mut bytecode) = (HashMap::new(), Vec::new());
    for (&(path, file), Object { note, data }) in sources.iter().zip(results) {
        let note = String::from_utf8_lossy(&note);
        match note
            .strip_prefix('\0')
            .and_then(|rest| rest.split_once('\0'))
        {
            Some((imports, names)) => {
                compiled.insert(
                    path.to_vec(),
                    Compiled {
                        imports: imports.into(),
                        names: names.into(),
                    },
                );
                bytecode.push((
                    bytecode_path(path, &release.cache_tag),
                    File::bytecode(data, file.origin),
                ));
            }
            None => {
                report_syntax_error(inputs, path, file, &note, Some(path) == script.as_deref())?
            }
        }
    }
    for (path, file) in bytecode {
        // Stock Python also does without bytecode whose name is too long, or whose directory's name is taken.
        if !is_valid_path(&path) || tree.file(tree::parent(&path)).is_some() {
            continue;
        }
        // Listings stay as they are in a tree that Python has never written to.
        tree.insert(tree::parent(&path), Body::Directory, Flags::UNLISTED);
        tree.add_file(path, file);
    }
    Ok(compiled)
}

fn worker_failure(path: &[u8], file: &File, error: &anyhow::Error) -> anyhow::Error {
    let cause = format!(
        "Python failed while compiling `{}`: {error}",
        shown(path, file)
    );
    if file.origin == Origin::Distribution {
        Unusable::error(cause, "check that this Python works, or choose another")
    } else {
        anyhow!(cause)
    }
}

fn shown(path: &[u8], file: &File) -> String {
    file.source
        .as_deref()
        .filter(|_| file.origin == Origin::App)
        .unwrap_or(tree::as_path(path))
        .display()
        .to_string()
}

/// Fails for the app's own code. A file that no `import` statement could name may be a template, and is kept.
fn report_syntax_error(
    inputs: &Inputs,
    path: &[u8],
    file: &File,
    error: &str,
    is_script: bool,
) -> Result<()> {
    let crate::config::python::PythonVersion { major, minor, .. } = inputs.distribution.version;
    let is_identifier = |name: &[u8]| {
        name.iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80)
    };
    let is_module = is_identifier(tree::name(&path[..path.len().saturating_sub(3)]))
        && !path.iter().any(|byte| b"{}%$".contains(byte));
    let place = format!("{}:{error}", shown(path, file));
    if is_script || (file.origin == Origin::App && is_module) {
        return Err(hinted(
            format!("syntax error in {place}"),
            format!("make it valid Python {major}.{minor}, or leave the file out with `exclude`"),
        ));
    }
    let message = format!("keeping a file that does not compile as source: {place}");
    if file.origin == Origin::App {
        inputs.context.report.warn(message)
    } else {
        inputs.context.report.detail(message)
    }
    Ok(())
}

struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    fn start(inputs: &Inputs) -> Result<Self> {
        let python = inputs.build_python.path();
        let mut command = inputs.build_python.command();
        // Not `-I`, which would also ignore the hash seed. Variables such as `PYTHONOPTIMIZE` must not reach it.
        env::python_settings().for_each(|name| _ = command.env_remove(name));
        command
            .args(["-S", "-s", "-P", "-B", "-X", "utf8", "-c", WORKER])
            .env("PYTHONHASHSEED", "0");
        let started = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut process =
            started.map_err(|error| anyhow!("cannot run `{}`: {error}", python.display()))?;
        Ok(Self {
            replies: BufReader::new(process.stdout.take().context("the pipe is missing")?),
            process,
        })
    }

    fn compile(&mut self, path: &[u8], source: &[u8]) -> Result<Vec<Vec<u8>>> {
        let requests = self.process.stdin.as_mut().context("the pipe is missing")?;
        requests.write_all(
            &[
                &(path.len() as u64).to_le_bytes(),
                path,
                &(source.len() as u64).to_le_bytes(),
                source,
            ]
            .concat(),
        )?;
        let reply = receive(&mut self.replies)?;
        let (mut rest, mut parts) = (&reply[..], Vec::new());
        while !rest.is_empty() {
            parts.push(receive(&mut rest)?);
        }
        Ok(parts)
    }
}

fn receive(from: &mut impl Read) -> Result<Vec<u8>> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    Ok(bytes)
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It has nothing to save, and its orderly exit would take as long as a small rebuild.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
