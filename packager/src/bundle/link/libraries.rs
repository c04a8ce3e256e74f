//! Follows what native code needs: adds the distribution's libraries, and notes what is missing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use super::missing::{Asker, Missing};
use crate::bundle::file::{File, Origin};
use crate::bundle::intake::{self, Listed, Listing, Relocation, is_shared_prefix};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, normalize};
use crate::bundle::tree::Tree;
use crate::config::Files;
use crate::interpreter::Unusable;
use crate::platform::{Library, Needs};
use crate::target::GlibcVersion;

pub struct Resolved<'a> {
    pub tree: Tree<'a>,
    pub dependencies: Dependencies,
    pub missing: Missing,
    /// `None` if the target's oldest glibc will do.
    pub glibc: Option<GlibcNeed>,
}

/// The oldest glibc that will do, and the first file that needs it.
pub struct GlibcNeed {
    pub version: GlibcVersion,
    pub set_by: BundlePathBuf,
}

/// The bundled libraries that each native file needs.
#[derive(Default)]
pub struct Dependencies(HashMap<BundlePathBuf, Vec<BundlePathBuf>>);

impl Dependencies {
    pub fn of(&self, file: &BundlePath) -> &[BundlePathBuf] {
        match self.0.get(file) {
            Some(libraries) => libraries,
            None => &[],
        }
    }

    /// All that `file` needs, directly or not, breadth first as a loader goes.
    pub fn closure_of(&self, file: &BundlePath) -> Vec<BundlePathBuf> {
        let mut closure = vec![file.to_owned()];
        let mut next = 0;
        while next < closure.len() {
            for library in self.of(&closure[next]) {
                if !closure.contains(library) {
                    closure.push(library.clone());
                }
            }
            next += 1;
        }
        closure.split_off(1)
    }
}

/// Works in rounds, so that the libraries which one round finds are read in parallel.
pub fn resolve<'a>(job: &Job, mut tree: Tree<'a>) -> Result<Resolved<'a>> {
    let mut resolver = Resolver::new(job, &tree);
    let native_files = tree.files().filter(|(_, file)| file.is_native());
    let mut round: Vec<_> = native_files.map(|(path, _)| path.to_owned()).collect();
    while !round.is_empty() {
        for path in round.drain(..) {
            resolver.follow(&tree, path)?;
        }
        let mut listing = Listing::default();
        for (path, source) in resolver.found_on_disk.drain(..) {
            listing.add_file(path.clone(), Listed::on_disk(&source, Origin::Distribution));
            round.push(path);
        }
        tree.merge(intake::read(job, listing)?);
    }
    Ok(Resolved {
        tree,
        dependencies: resolver.dependencies,
        missing: resolver.missing,
        glibc: resolver.glibc,
    })
}

struct Resolver<'a> {
    job: &'a Job<'a>,
    relocation: Relocation<'a>,
    /// The names of the libraries that were in the bundle from the start, wherever they are.
    bundled_names: HashSet<Library>,
    /// The libraries that this round has found: their paths in the bundle and on the disk.
    found_on_disk: Vec<(BundlePathBuf, PathBuf)>,
    dependencies: Dependencies,
    missing: Missing,
    glibc: Option<GlibcNeed>,
}

/// A native file whose libraries are being looked for.
struct Binary<'a> {
    path: &'a BundlePath,
    file: &'a File,
    needs: &'a Needs,
    is_interpreter: bool,
}

enum Location {
    InBundle(BundlePathBuf),
    OnDisk(PathBuf),
    /// It will have been loaded by the time that it is needed.
    Loaded,
    Nowhere,
}

impl<'a> Resolver<'a> {
    fn new(job: &'a Job, tree: &Tree) -> Self {
        let mut bundled_names = HashSet::new();
        for (path, _) in tree.entries() {
            if job.platform.may_name_library(path.name()) {
                bundled_names.insert(job.platform.library_named(path.name()));
            }
        }
        Self {
            job,
            relocation: Relocation::of(job),
            bundled_names,
            found_on_disk: Vec::new(),
            dependencies: Dependencies::default(),
            missing: Missing::new(),
            glibc: None,
        }
    }

    fn follow(&mut self, tree: &Tree, path: BundlePathBuf) -> Result<()> {
        let Some(file) = tree.file(&path) else {
            return Ok(());
        };
        let platform = &self.job.platform;
        let is_interpreter = path == self.job.layout.interpreter;
        let needs = match file.contents.inspect(|bytes| platform.needs(bytes))? {
            Ok(needs) => needs,
            Err(reason) if is_interpreter => {
                let cause = format!("cannot read the interpreter: {reason}");
                return Err(Unusable::error(cause, "choose another Python"));
            }
            // It may be data. If it is named as a library, `foreign` reports it.
            Err(_) => return Ok(()),
        };
        self.note_glibc(&path, &needs);
        if needs.is_go
            && platform.may_name_library(path.name())
            && self.job.app.files != Files::Disk
        {
            self.job.report.warn(format_args!(
                "`{path}` is written in Go, so it cannot open bundled files; \
                 if it has to, set `files = \"disk\"` under `[bundle]`"
            ));
        }
        let binary = Binary {
            path: &path,
            file,
            needs: &needs,
            is_interpreter,
        };
        let mut bundled = Vec::new();
        for library in &needs.libraries {
            match self.locate(tree, &binary, library) {
                Location::InBundle(found) => bundled.push(found),
                Location::OnDisk(source) => {
                    let destination = self.job.layout.libraries.join(library.file_name());
                    self.found_on_disk.push((destination.clone(), source));
                    bundled.push(destination);
                }
                Location::Loaded => {}
                Location::Nowhere => self.note_missing(&binary, library)?,
            }
        }
        self.dependencies.0.insert(path, bundled);
        Ok(())
    }

    fn locate(&self, tree: &Tree, binary: &Binary, library: &Library) -> Location {
        if let Some(path) = self.find_in_bundle(tree, binary, library) {
            return Location::InBundle(path);
        }
        let platform = &self.job.platform;
        if platform.is_python_library(library.spelling()) && !binary.is_interpreter {
            return Location::Loaded;
        }
        let prefix = &self.job.distribution.prefix;
        let found = if binary.file.origin == Origin::Distribution {
            let source = binary.file.source.as_deref();
            let directory = source.and_then(Path::parent).unwrap_or(prefix);
            platform.find_for_distribution(library, binary.needs, directory, prefix)
        } else if self.bundled_names.contains(library) {
            // A wheel may load one of its own libraries by path before another needs it by name.
            let is_shared = platform.is_shared_by_wheels(library);
            match is_shared.then(|| platform.find_in_prefix(library, prefix)) {
                Some(Some(source)) => Some(source),
                _ => return Location::Loaded,
            }
        } else if is_shared_prefix(prefix) {
            None
        } else {
            platform.find_in_prefix(library, prefix)
        };
        let Some(source) = found else {
            return Location::Nowhere;
        };
        let is_the_systems = self.relocation.bundle_path(&source).is_none();
        if is_the_systems && platform.is_left_to_hosts(library) && !binary.is_interpreter {
            return Location::Nowhere;
        }
        Location::OnDisk(source)
    }

    fn find_in_bundle(
        &self,
        tree: &Tree,
        binary: &Binary,
        library: &Library,
    ) -> Option<BundlePathBuf> {
        let platform = &self.job.platform;
        let places = platform.places_in_bundle(library, binary.needs, directory_of(binary.path));
        for place in places.iter().filter_map(|place| normalize(place)) {
            if self.found_on_disk.iter().any(|(path, _)| *path == place) {
                return Some(place);
            }
            if let Some(path) = tree.find_file(&place) {
                return Some(path);
            }
        }
        None
    }

    fn note_glibc(&mut self, path: &BundlePath, needs: &Needs) {
        let so_far = match &self.glibc {
            Some(need) => need.version,
            None => self.job.distribution.target.oldest_glibc(),
        };
        if let Some(version) = needs.glibc
            && version > so_far
        {
            let set_by = path.to_owned();
            self.glibc = Some(GlibcNeed { version, set_by });
        }
    }

    fn note_missing(&mut self, binary: &Binary, library: &Library) -> Result<()> {
        if binary.is_interpreter {
            return Err(Unusable::error(
                format!("cannot find a library that the interpreter needs: `{library}`"),
                match self.job.distribution.target.has_glibc() {
                    true => "put its directory in `LD_LIBRARY_PATH`",
                    false => "put it beside the interpreter",
                },
            ));
        }
        self.missing.entry(library.clone()).or_insert(Asker {
            path: binary.path.to_owned(),
            origin: binary.file.origin,
        });
        Ok(())
    }
}
