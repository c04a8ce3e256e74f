//! Applies `exclude`, `include` and the built-in rules to the sources, and tells the user what came of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::{GitIgnored, LeftOut, is_credential, list};
use crate::config::App;
use crate::report::Report;

/// How many paths a message names, unless it is about credentials or `--verbose` is given.
const MOST_NAMED: usize = 10;

pub struct Selection<'a> {
    app: &'a App,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    left_out: BTreeMap<LeftOut, BTreeSet<PathBuf>>,
    /// The directories that are left out, but were entered because `include` names something in them.
    passages: HashSet<PathBuf>,
    /// The patterns of `include` that have matched.
    used: HashSet<String>,
    credentials: BTreeSet<PathBuf>,
    ignored: BTreeSet<PathBuf>,
}

impl<'a> Selection<'a> {
    pub fn new(app: &'a App) -> Self {
        Self {
            app,
            findings: Mutex::default(),
        }
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A pattern may be written from the app's directory or from the source directory.
    fn spellings<'p>(&self, path: &'p Path, source: &Path) -> Vec<&'p Path> {
        [&self.app.base, source]
            .iter()
            .filter_map(|root| path.strip_prefix(root).ok())
            .collect()
    }

    /// Decides on an entry of `source`. A directory must be asked about before what is in it.
    pub fn keeps(&self, path: &Path, is_directory: bool, source: &Path) -> bool {
        let (spellings, included) = (self.spellings(path, source), &self.app.included_sources);
        let mut is_included = false;
        for (pattern, globs) in &included.patterns {
            if spellings.iter().any(|path| globs.is_match(path)) {
                self.findings().used.insert(pattern.clone());
                is_included = true;
            }
        }
        if is_included {
            return true;
        }
        let is_excluded = spellings.iter().any(|path| self.app.exclude.is_match(path))
            || self.is_configuration(path)
            || path
                .parent()
                .is_some_and(|parent| parent != source && self.is_passage(parent));
        let reason = if is_excluded {
            None
        } else {
            LeftOut::of(path, is_directory)
        };
        if !is_excluded && reason.is_none() {
            return true;
        }
        if is_directory && spellings.iter().any(|path| included.leads_through(path)) {
            self.findings().passages.insert(path.to_owned());
            return true;
        }
        if let Some(reason) = reason {
            self.findings()
                .left_out
                .entry(reason)
                .or_default()
                .insert(path.to_owned());
        }
        false
    }

    fn is_configuration(&self, path: &Path) -> bool {
        self.app
            .input_files
            .first()
            .is_some_and(|input| input == path)
            && path
                .extension()
                .is_some_and(|extension| extension == "toml")
            && !path.ends_with("pyproject.toml")
    }

    fn is_passage(&self, directory: &Path) -> bool {
        !self.app.included_sources.patterns.is_empty()
            && self.findings().passages.contains(directory)
    }

    /// The directories that were entered only for the sake of `include`, the innermost first.
    pub fn passages(&self) -> Vec<PathBuf> {
        let mut passages: Vec<_> = self.findings().passages.iter().cloned().collect();
        passages.sort_by(|left, right| right.cmp(left));
        passages
    }

    /// Looks for what is probably private among the files that `source` has put in the bundle.
    pub fn review(&self, mut files: Vec<&Path>, source: &Path) {
        let included = &self.app.included_sources;
        if !included.patterns.is_empty() {
            files.retain(|file| {
                !self
                    .spellings(file, source)
                    .iter()
                    .any(|path| included.is_match(path))
            });
        }
        let (credentials, others): (Vec<&Path>, Vec<&Path>) = files
            .into_par_iter()
            .partition(|file| is_credential(file, source));
        let mut findings = self.findings();
        findings
            .credentials
            .extend(credentials.into_iter().map(Path::to_owned));
        if let Some(mut ignored) = GitIgnored::for_source(source, &self.app.base) {
            findings.ignored.extend(
                others
                    .into_iter()
                    .filter_map(|file| ignored.outermost(file))
                    .map(Path::to_owned),
            );
        }
    }

    pub fn report(&self, report: &Report) {
        const REMEDY: &str =
            "hint: under `[app]`, list each in `exclude`, or in `include` if it is meant to ship";
        let (findings, base) = (self.findings(), &self.app.base);
        let most = if report.is_verbose() {
            usize::MAX
        } else {
            MOST_NAMED
        };
        let mut groups = Vec::new();
        for (kind, paths) in &findings.left_out {
            groups.push(format!("{} ({})", list(paths, base, most), kind.reason()));
        }
        if !groups.is_empty() {
            report.note(format_args!(
                "left out {}; `include` under `[app]` brings a file back",
                groups.join(", ")
            ));
        }
        if !findings.credentials.is_empty() {
            let names = list(&findings.credentials, base, usize::MAX);
            report.warn(format_args!(
                "bundling what looks like private keys or credentials: {names}\n{REMEDY}"
            ));
        }
        if !findings.ignored.is_empty() {
            report.warn(format_args!(
                "bundling what git ignores: {}\n{REMEDY}",
                list(&findings.ignored, base, most)
            ));
        }
        for (pattern, _) in &self.app.included_sources.patterns {
            if !findings.used.contains(pattern) {
                report.warn(format_args!(
                    "a pattern of `include` under `[app]` matches nothing in `sources`: `{pattern}`"
                ));
            }
        }
    }
}
