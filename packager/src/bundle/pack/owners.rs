//! Says whose each entry is, and so with which others it is placed on disk.

use std::collections::HashMap;

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::file::{File, Origin};
use crate::bundle::job::Job;
use crate::bundle::layout::{Layout, app_directory, directory_of};
use crate::bundle::record;
use crate::bundle::tree::{Body, Entry, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner<'a> {
    /// The sources, which may refer to each other by relative paths.
    App,
    /// The interpreter and the scripts for it. They find their packages in the bundle.
    Scripts,
    /// The installed distribution that this directory describes.
    Package(&'a BundlePath),
    /// Whatever else is at or below this path, such as the standard library or the C headers.
    Rest(&'a BundlePath),
}

pub struct Owners<'a> {
    layout: &'a Layout,
    sources: &'a [BundlePathBuf],
    recorded: HashMap<BundlePathBuf, &'a BundlePath>,
    /// The packages that install a program, which may look for the scripts beside it.
    pub with_programs: Vec<Owner<'a>>,
}

impl<'a> Owners<'a> {
    pub fn find(job: &'a Job, tree: &'a Tree, sources: &'a [BundlePathBuf]) -> Result<Self> {
        let layout = &job.layout;
        let mut recorded = HashMap::new();
        let mut with_programs = Vec::new();
        for directory in tree.children(&layout.packages) {
            if directory.has_suffix(".dist-info")
                && let Some(file) = tree.file(&directory.join("RECORD"))
            {
                for line in String::from_utf8_lossy(&file.contents.read()?).lines() {
                    let Some(path) = record::path_in(line, layout) else {
                        continue;
                    };
                    if directory_of(&path) == &*layout.scripts {
                        with_programs.push(Owner::Package(directory));
                    }
                    recorded.insert(path, directory);
                }
            }
        }
        Ok(Self {
            layout,
            sources,
            recorded,
            with_programs,
        })
    }

    pub fn of(&self, path: &'a BundlePath, entry: &Entry) -> Result<Owner<'a>> {
        let layout = self.layout;
        let file = match &entry.body {
            Body::File(file) => Some(file),
            _ => None,
        };
        if path == &*layout.interpreter
            || layout
                .interpreter_aliases
                .iter()
                .any(|alias| path == &**alias)
            || self.is_script(path, file)?
        {
            return Ok(Owner::Scripts);
        }
        if let Some(package) = self.recorded.get(path) {
            return Ok(Owner::Package(package));
        }
        if path.starts_with(app_directory())
            || self.sources.iter().any(|source| path.starts_with(source))
            || file.is_some_and(|file| file.origin == Origin::App)
        {
            return Ok(Owner::App);
        }
        for whole in [&layout.packages, &layout.stdlib] {
            if path.starts_with(whole) {
                return Ok(Owner::Rest(whole));
            }
        }
        let second_level = path.ancestors().find(|it| it.names().count() <= 2);
        Ok(Owner::Rest(second_level.unwrap_or(path)))
    }

    fn is_script(&self, path: &BundlePath, file: Option<&File>) -> Result<bool> {
        match file {
            Some(file) if directory_of(path) == &*self.layout.scripts && !file.is_native() => {
                let shebang = self.layout.shebang();
                file.contents.inspect(|bytes| bytes.starts_with(&shebang))
            }
            _ => Ok(false),
        }
    }
}
