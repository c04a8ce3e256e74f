//! The second phase: compiles every module, in parallel, and learns what each imports.

mod outcome;
mod scan;
mod worker;

use std::collections::HashMap;
use std::io::Write as _;

use anyhow::{Result, anyhow};
use pyembed_format::write::is_valid_path;
use pyembed_format::{BundlePath, BundlePathBuf, Flags};
use rayon::prelude::*;

use self::outcome::Outcome;
pub use self::outcome::{Occasion, Summary, Timing};
pub use self::scan::Scanner;
use self::worker::Pool;
use super::blob::Blob;
use super::collect::Collected;
use super::file::{File, Kind, Origin};
use super::job::Job;
use super::layout::{absolute, directory_of};
use super::objects::Objects;
use super::tree::{Body, Tree};
use crate::interpreter::{BuildPython, Unusable};
use crate::report::hinted;
use crate::snapshot::Key;

/// A thread takes no more files than this at once, so that none is left with all the large ones.
const LONGEST_BATCH: usize = 16;

pub struct Compiled<'a> {
    /// What was collected, and its bytecode.
    pub tree: Tree<'a>,
    /// What is known of each source file that compiled.
    pub summaries: HashMap<&'a BundlePath, Summary>,
}

struct Source<'a> {
    path: &'a BundlePath,
    file: &'a File,
}

pub fn compile<'a>(
    job: &Job,
    collected: &'a Collected,
    python: &BuildPython,
    objects: &Objects,
) -> Result<Compiled<'a>> {
    let progress = job.report.phase("Compiling");
    let is_script = |path: &BundlePath| collected.scripts().any(|script| script == path);
    let mut sources = Vec::new();
    for (path, file) in collected.tree.files() {
        if path.has_suffix(".py") || is_script(path) {
            sources.push(Source { path, file });
        }
    }
    progress.set_total(sources.len() as u64);

    let pool = Pool::new(python);
    let results: Vec<_> = sources
        .par_iter()
        .with_max_len(LONGEST_BATCH)
        .map(|source| compile_levels(job, source, &pool, objects))
        .inspect(|_| progress.advance(1))
        .collect::<Result<_>>()?;

    let mut compiled = Compiled {
        tree: Tree::over(&collected.tree),
        summaries: HashMap::with_capacity(sources.len()),
    };
    for (source, (outcome, bytecode)) in sources.iter().zip(results) {
        match outcome {
            Outcome::Compiled(summary) => compiled.add(job, source, summary, &bytecode),
            Outcome::Invalid(error) => {
                report_invalid(job, source, &error, is_script(source.path))?;
            }
        }
    }
    Ok(compiled)
}

/// The outcome at the app's own level of `-O`, and the bytecode at each level, that one first.
fn compile_levels(
    job: &Job,
    source: &Source,
    pool: &Pool,
    objects: &Objects,
) -> Result<(Outcome, Vec<(u8, Blob)>)> {
    let levels = job.layout.levels_for(source.path);
    let (outcome, own) = compile_one(source, levels[0], pool, objects)?;
    let mut bytecode = vec![(levels[0], own)];
    for &level in &levels[1..] {
        if let (Outcome::Compiled(_), other) = compile_one(source, level, pool, objects)? {
            bytecode.push((level, other));
        }
    }
    Ok((outcome, bytecode))
}

/// The bytecode is empty if the source is invalid.
fn compile_one(
    source: &Source,
    level: u8,
    pool: &Pool,
    objects: &Objects,
) -> Result<(Outcome, Blob)> {
    let mut key = Key::default();
    key.add(&pool.identity)
        .add([level])
        .add(source.path)
        .add(source.file.contents.hash);
    let object = objects.get_or_make(&key, |output| {
        let mut worker = pool.take()?;
        let reply = worker
            .compile(&absolute(source.path), &source.file.contents.read()?, level)
            .map_err(|error| source.crashed_python(&error))?;
        pool.put_back(worker);
        output.write_all(&reply.bytecode)?;
        Ok(reply.outcome)
    })?;
    Ok((Outcome::parse(&object.note)?, object.data))
}

impl<'a> Compiled<'a> {
    fn add(&mut self, job: &Job, source: &Source<'a>, summary: Summary, bytecode: &[(u8, Blob)]) {
        self.summaries.insert(source.path, summary);
        let (_, own) = &bytecode[0];
        for (level, contents) in bytecode {
            // What only child interpreters load is compressed like data, unless it can be shared.
            let is_own = contents.hash == own.hash;
            let file = File {
                origin: source.file.origin,
                kind: if is_own { Kind::Bytecode } else { Kind::Data },
                source: None,
                contents: contents.clone(),
            };
            self.add_bytecode(job.layout.bytecode_at(source.path, *level), file);
        }
    }

    fn add_bytecode(&mut self, path: BundlePathBuf, file: File) {
        let directory = directory_of(&path);
        // Stock Python also does without bytecode whose name is too long, or whose directory's
        // name is taken.
        if !is_valid_path(&path) || self.tree.file(directory).is_some() {
            return;
        }
        // Listings stay as they are in a tree that Python has never written to.
        self.tree
            .insert(directory.to_owned(), Body::Directory, Flags::UNLISTED);
        self.tree.add_file(path, file);
    }
}

impl Source<'_> {
    /// The user knows the app's files by their paths on the disk.
    fn shown(&self) -> String {
        match &self.file.source {
            Some(on_disk) if self.file.origin == Origin::App => on_disk.display().to_string(),
            _ => self.path.to_string(),
        }
    }

    fn crashed_python(&self, error: &anyhow::Error) -> anyhow::Error {
        let cause = format!("Python failed while compiling `{}`: {error}", self.shown());
        if self.file.origin == Origin::Distribution {
            Unusable::error(cause, "check that this Python works, or choose another")
        } else {
            anyhow!(cause)
        }
    }
}

/// Fails for the app's own code. Any other file is kept as source.
fn report_invalid(job: &Job, source: &Source, error: &str, is_script: bool) -> Result<()> {
    let place = format!("{}:{error}", source.shown());
    let is_own = source.file.origin == Origin::App;
    if is_script || (is_own && !may_be_template(source.path)) {
        let version = job.distribution.version;
        let hint = format!(
            "make it valid Python {}.{}, or leave the file out with `exclude`",
            version.major, version.minor
        );
        return Err(hinted(format!("syntax error in {place}"), hint));
    }
    let message = format!("keeping a file that does not compile as source: {place}");
    if is_own {
        job.report.warn(message);
    } else {
        job.report.detail(message);
    }
    Ok(())
}

/// Whether no `import` statement could name this file, or its path has a placeholder in it.
fn may_be_template(path: &BundlePath) -> bool {
    let stem = path.name().strip_suffix(b".py").unwrap_or(path.name());
    let fits_identifier =
        |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let has_placeholder = path.as_bytes().iter().any(|byte| b"{}%$".contains(byte));
    has_placeholder || !stem.iter().all(fits_identifier)
}

/// Stands in for [`compile`] with no interpreter. The first line of each source file is taken for
/// the compiler's list of its imports, and the whole file for its bytecode.
#[cfg(test)]
pub fn pretend<'a>(job: &Job, collected: &'a Collected) -> Compiled<'a> {
    let mut compiled = Compiled {
        tree: Tree::over(&collected.tree),
        summaries: HashMap::new(),
    };
    for (path, file) in collected.tree.files() {
        if path.has_suffix(".py") && file.origin != Origin::Packager {
            let report = [b"compiled\n", &*file.contents.read().unwrap(), b"\nmain"].concat();
            if let Outcome::Compiled(summary) = Outcome::parse(&report).unwrap() {
                let bytecode = [(0, file.contents.clone())];
                compiled.add(job, &Source { path, file }, summary, &bytecode);
            }
        }
    }
    compiled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_imported_may_be_a_template() {
        assert!(may_be_template(BundlePath::new("app/{{name}}/setup.py")));
        assert!(may_be_template(BundlePath::new("app/new-module.py")));
        assert!(!may_be_template(BundlePath::new("my-app/größe_2.py")));
    }
}
