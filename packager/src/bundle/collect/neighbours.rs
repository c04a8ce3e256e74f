//! Finds what a script imports from its own directory.
//!
//! That directory may be the user's home, so nothing is taken unless the code asks for it. A
//! package comes whole. A directory without an `__init__` may be anything, so it gives only the
//! modules that are imported and the files that the code names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};
use rayon::prelude::*;

use super::own_files::OwnFiles;
use crate::bundle::blob::map_file;
use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, normalize};
use crate::bundle::literals::{module_in, quoted};
use crate::platform::Claim;
use crate::sources::{MOST_NAMED, list};
use crate::{host, tool_directory};

/// Gives the full names that a file imports, from its paths in the bundle and on the disk, and the
/// name of its package.
pub type Scan<'a> = &'a (dyn Fn(&BundlePath, &Path, &str) -> Result<Vec<String>> + Sync);

pub struct Neighbours {
    /// With the script itself.
    pub listing: Listing,
    /// The files and whole directories, on the disk.
    pub taken: Vec<PathBuf>,
}

/// `path` is the script's place in the bundle, and `installed` has all else that can be imported.
pub fn find(
    job: &Job,
    own: &OwnFiles,
    script: &Path,
    path: &BundlePath,
    installed: &Listing,
    scan: Scan,
) -> Result<Neighbours> {
    // Python searches the directory of the real file, if the script is a link.
    let real_script = host::real_path(script)?;
    let mut search = Search {
        job,
        own,
        installed,
        root: real_script.parent().unwrap_or(&real_script),
        destination: directory_of(path),
        listing: Listing::default(),
        taken: BTreeSet::new(),
        namespaces: BTreeSet::new(),
        words: Words::default(),
        unread: vec![(path.to_owned(), script.to_owned())],
    };
    let listed = Listed::on_disk(script, Origin::App);
    search.listing.add_file(path.to_owned(), listed);
    search.follow(scan)?;
    search.review();
    search.report()?;
    Ok(Neighbours {
        listing: search.listing,
        taken: search.taken.into_iter().collect(),
    })
}

struct Search<'a> {
    job: &'a Job<'a>,
    own: &'a OwnFiles<'a>,
    installed: &'a Listing,
    /// The script's directory, on the disk and in the bundle.
    root: &'a Path,
    destination: &'a BundlePath,
    listing: Listing,
    taken: BTreeSet<PathBuf>,
    /// The directories without an `__init__` that imports have led into.
    namespaces: BTreeSet<PathBuf>,
    words: Words,
    /// The files whose imports are yet to be followed, in the bundle and on the disk.
    unread: Vec<(BundlePathBuf, PathBuf)>,
}

/// What the code's strings may call files and modules.
#[derive(Default)]
struct Words {
    all: BTreeSet<String>,
    /// Those of the modules beside the script that use `__file__`.
    beside_script: BTreeSet<String>,
    /// The first parts of names such as `site.settings`, which a framework may import.
    packages: BTreeSet<String>,
}

impl Search<'_> {
    /// Works in rounds, so that the files which one round finds are compiled in parallel.
    fn follow(&mut self, scan: Scan) -> Result<()> {
        let mut seen = HashSet::new();
        while !self.unread.is_empty() {
            let mut code = Vec::new();
            for (path, source) in std::mem::take(&mut self.unread) {
                if self.is_library(&path) {
                    self.take_libraries_of(&path, &source)?;
                } else {
                    self.note_words(&path, &source)?;
                    code.push((self.package_of(&path), path, source));
                }
            }
            let imports: Vec<Vec<String>> = code
                .par_iter()
                .map(|(package, path, source)| scan(path, source, package))
                .collect::<Result<_>>()?;
            for name in imports.into_iter().flatten() {
                if seen.insert(name.clone()) {
                    self.import(&name)?;
                }
            }
            if self.unread.is_empty() {
                self.take_named_data()?;
            }
        }
        Ok(())
    }

    fn package_of(&self, path: &BundlePath) -> String {
        match directory_of(path).strip_prefix(self.destination) {
            Some(inside) => inside.to_string().replace('/', "."),
            None => String::new(),
        }
    }

    fn note_words(&mut self, path: &BundlePath, source: &Path) -> Result<()> {
        let bytes = fs_err::read(source)?;
        let text = String::from_utf8_lossy(&bytes);
        let looks_beside_script =
            directory_of(path) == self.destination && text.contains("__file__");
        let strings = quoted(&text);
        for string in strings.iter().filter(|it| module_in(it).is_some()) {
            let top = string.split(['.', ':']).next();
            self.words.packages.extend(top.map(str::to_owned));
        }
        for word in strings.iter().flat_map(|it| it.split('/')) {
            if !matches!(word, "" | "." | ".." | tool_directory::BYTECODE) {
                self.words.all.insert(word.to_owned());
                if looks_beside_script {
                    self.words.beside_script.insert(word.to_owned());
                }
            }
        }
        Ok(())
    }

    /// Looks a dotted name up as Python does, and takes what it finds.
    fn import(&mut self, name: &str) -> Result<()> {
        let name = name.trim_end_matches(".*");
        let top = name.split('.').next().unwrap_or(name);
        let builtin = &self.job.distribution.facts.builtin_modules;
        if builtin.iter().any(|it| it == top) || self.is_built_from_here(top) {
            return Ok(());
        }
        let mut path = self.root.to_owned();
        for part in name.split('.') {
            if part.is_empty() {
                return Ok(());
            }
            path.push(part);
            if self.module_file(&path.join("__init__")).is_some() {
                return self.take(&path);
            }
            if let Some(file) = self.module_file(&path) {
                return self.take(&file);
            }
            // A namespace package gives way to a module anywhere on the search path.
            if !path.is_dir() || self.is_installed(top) || !self.own.keeps(&path, true, self.root) {
                return Ok(());
            }
            self.namespaces.insert(path.clone());
        }
        // Whoever imports the namespace itself chooses among its modules at run time.
        for entry in fs_err::read_dir(&path)? {
            let file = entry?.path();
            if self.suffixes().any(|it| has_suffix(&file, it)) && file.is_file() {
                self.take(&file)?;
            }
        }
        Ok(())
    }

    fn suffixes(&self) -> impl Iterator<Item = &str> {
        let native = &self.job.distribution.facts.extension_suffixes;
        native.iter().map(String::as_str).chain([".py", ".pyc"])
    }

    fn module_file(&self, stem: &Path) -> Option<PathBuf> {
        self.suffixes().find_map(|suffix| {
            let mut file = stem.as_os_str().to_owned();
            file.push(suffix);
            Some(PathBuf::from(file)).filter(|file| file.is_file())
        })
    }

    /// Whether the standard library or a package has a module of this name that is no namespace.
    fn is_installed(&self, top: &str) -> bool {
        let layout = &self.job.layout;
        let places = [&layout.stdlib, &layout.native_modules, &layout.packages];
        self.suffixes().any(|suffix| {
            let forms = [format!("{top}{suffix}"), format!("{top}/__init__{suffix}")];
            let has_it = |place: &&BundlePathBuf| {
                let mut files = forms.iter().map(|form| place.join(form));
                files.any(|file| self.installed.contains(&file))
            };
            places.iter().any(has_it)
        })
    }

    /// The installed copy of the script's own project has what its build has generated.
    fn is_built_from_here(&self, top: &str) -> bool {
        let projects = &self.job.app.requirements.local_paths;
        projects.iter().any(|project| project == self.root) && self.is_installed(top)
    }

    /// Adds a file or a whole directory below the root.
    fn take(&mut self, source: &Path) -> Result<()> {
        let inside = source.strip_prefix(self.root)?;
        let path = self.destination.join(host::bytes_of(inside));
        let is_directory = source.is_dir();
        let is_known = self.listing.file(&path).is_some()
            || source.ancestors().any(|it| self.taken.contains(it));
        if is_known {
            return Ok(());
        }
        self.own.check_output_spares(source)?;
        if !self.own.keeps(source, is_directory, self.root) {
            return Ok(());
        }
        let mut listing = Listing::default();
        if is_directory {
            listing = self.own.list(source, &path, self.root)?;
        } else {
            listing.add_file(path, Listed::on_disk(source, Origin::App));
        }
        for (path, file) in listing.files() {
            let is_code = path.has_suffix(".py") || self.is_library(path);
            if is_code && let Some(source) = file.disk_path() {
                self.unread.push((path.to_owned(), source.to_owned()));
            }
        }
        self.listing.merge(listing);
        self.taken.insert(source.to_owned());
        Ok(())
    }

    fn is_library(&self, path: &BundlePath) -> bool {
        let name = String::from_utf8_lossy(path.name());
        let importable = &self.job.distribution.facts.extension_suffixes;
        name.find('.').is_some_and(|dot| {
            self.job.platform.claim_of(&name[dot..], importable) == Claim::Library
        })
    }

    /// Adds the libraries below the root that a native module finds by a path from itself.
    fn take_libraries_of(&mut self, path: &BundlePath, source: &Path) -> Result<()> {
        let platform = &self.job.platform;
        // It may be data. If it is named as a library, the link phase reports it.
        let Ok(needs) = platform.needs(&map_file(source)?) else {
            return Ok(());
        };
        for library in &needs.libraries {
            for place in platform.places_in_bundle(library, &needs, directory_of(path)) {
                if let Some(place) = normalize(&place)
                    && let Some(inside) = place.strip_prefix(self.destination)
                    && let file = self.root.join(host::path_of(inside))
                    && file.is_file()
                {
                    self.take(&file)?;
                    break;
                }
            }
        }
        Ok(())
    }

    fn take_named_data(&mut self) -> Result<()> {
        let mut named = Vec::new();
        for namespace in &self.namespaces {
            named.extend(existing(namespace, &self.words.all));
        }
        for path in named {
            if !self.namespaces.contains(&path) {
                self.take(&path)?;
            }
        }
        Ok(())
    }

    /// A whole directory was reviewed as it was listed.
    fn review(&self) {
        let files = self.taken.iter().filter(|path| path.is_file());
        self.own
            .review(files.map(PathBuf::as_path).collect(), self.root);
    }

    fn report(&self) -> Result<()> {
        let report = self.job.report;
        let most = if report.is_verbose() {
            usize::MAX
        } else {
            MOST_NAMED
        };
        if !self.taken.is_empty() {
            let names = list(&self.taken, self.root, most);
            report.note(format_args!("bundling what the script imports: {names}"));
        }
        let mut left_out = BTreeSet::from_iter(existing(self.root, &self.words.beside_script));
        for name in &self.words.packages {
            let path = self.root.join(name);
            let is_package = self.module_file(&path.join("__init__")).is_some();
            left_out.extend(if is_package {
                Some(path)
            } else {
                self.module_file(&path)
            });
        }
        for namespace in &self.namespaces {
            if self.is_listed(namespace) {
                for entry in fs_err::read_dir(namespace)? {
                    left_out.insert(entry?.path());
                }
            }
        }
        left_out
            .retain(|path| !self.is_listed(path) && self.own.keeps(path, path.is_dir(), self.root));
        if !left_out.is_empty() {
            report.note(format_args!(
                "left out what no import leads to: {}\n\
                 hint: if the app needs it, list its directory in `sources`",
                list(&left_out, self.root, most)
            ));
        }
        Ok(())
    }

    fn is_listed(&self, source: &Path) -> bool {
        source.strip_prefix(self.root).is_ok_and(|inside| {
            let path = self.destination.join(host::bytes_of(inside));
            self.listing.contains(&path)
        })
    }
}

/// The files and directories in `directory` that have one of these names.
fn existing(directory: &Path, names: &BTreeSet<String>) -> Vec<PathBuf> {
    let paths = names.iter().map(|name| directory.join(name));
    paths.filter(|it| it.is_file() || it.is_dir()).collect()
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    host::bytes_of(path).ends_with(suffix.as_bytes())
}
