//! Tells what a file imports before it is collected. Its bytecode stays in the cache for the phase.

use std::path::Path;

use anyhow::Result;
use pyembed_format::BundlePath;

use super::outcome::Outcome;
use super::worker::Pool;
use super::{Source, compile_one};
use crate::bundle::blob::Blob;
use crate::bundle::file::{File, Kind, Origin};
use crate::bundle::job::Job;
use crate::bundle::objects::Objects;
use crate::interpreter::BuildPython;

pub struct Scanner<'a> {
    pool: Pool<'a>,
    /// The level of `-O` that the phase will ask for first.
    level: u8,
    objects: &'a Objects,
}

impl<'a> Scanner<'a> {
    pub fn new(job: &Job, python: &'a BuildPython, objects: &'a Objects) -> Self {
        Self {
            pool: Pool::new(python),
            level: job.layout.levels[0],
            objects,
        }
    }

    /// The full names that the file at `source` imports, as a module of `package` at `path`.
    pub fn imports(&self, path: &BundlePath, source: &Path, package: &str) -> Result<Vec<String>> {
        let file = File {
            origin: Origin::App,
            kind: Kind::Data,
            source: Some(source.into()),
            contents: Blob::of_file(source.into())?,
        };
        let (outcome, _) = compile_one(
            &Source { path, file: &file },
            self.level,
            &self.pool,
            self.objects,
        )?;
        Ok(match outcome {
            Outcome::Compiled(summary) => {
                let imports = summary.imports.iter();
                imports.filter_map(|it| it.absolute(package)).collect()
            }
            // The phase reports the error.
            Outcome::Invalid(_) => Vec::new(),
        })
    }
}
