//! Applies `exclude`, `include` and the built-in rules to the sources, and reports the outcome.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::credentials::is_credential;
use super::ignored::GitIgnored;
use super::left_out::LeftOut;
use super::listing::{MOST_NAMED, list};
use crate::config::App;
use crate::report::Report;

const REMEDY: &str =
    "hint: under `[app]`, list each in `exclude`, or in `include` if it is meant to ship";

pub struct Selection<'a> {
    app: &'a App,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    left_out: BTreeMap<LeftOut, BTreeSet<PathBuf>>,
    /// Directories that are left out, but were entered because `include` names a file in them.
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
        let mut spellings = Vec::new();
        for root in [&self.app.base, source] {
            if let Ok(relative) = path.strip_prefix(root) {
                spellings.push(relative);
            }
        }
        spellings
    }

    /// Decides on an entry of `source`. A directory must be asked about before what is in it.
    pub fn keeps(&self, path: &Path, is_directory: bool, source: &Path) -> bool {
        let spellings = self.spellings(path, source);
        if self.is_included(&spellings) {
            return true;
        }
        let mut left_out = None;
        if !self.is_excluded(path, &spellings, source) {
            left_out = LeftOut::of(path, is_directory);
            if left_out.is_none() {
                return true;
            }
        }
        let included = &self.app.included_sources;
        let mut findings = self.findings();
        if is_directory && spellings.iter().any(|path| included.leads_through(path)) {
            findings.passages.insert(path.to_owned());
            return true;
        }
        if let Some(kind) = left_out {
            let paths = findings.left_out.entry(kind).or_default();
            paths.insert(path.to_owned());
        }
        false
    }

    /// Also records which patterns of `include` have matched.
    fn is_included(&self, spellings: &[&Path]) -> bool {
        let mut is_included = false;
        for pattern in &self.app.included_sources.patterns {
            if spellings.iter().any(|path| pattern.globs.is_match(path)) {
                self.findings().used.insert(pattern.written.clone());
                is_included = true;
            }
        }
        is_included
    }

    fn is_excluded(&self, path: &Path, spellings: &[&Path], source: &Path) -> bool {
        spellings.iter().any(|path| self.app.exclude.is_match(path))
            || self.is_app_toml(path)
            || self.is_in_passage(path, source)
    }

    fn is_app_toml(&self, path: &Path) -> bool {
        self.app.input_files.first().map(PathBuf::as_path) == Some(path)
            && path.extension() == Some("toml".as_ref())
            && !path.ends_with("pyproject.toml")
    }

    fn is_in_passage(&self, path: &Path, source: &Path) -> bool {
        // Most apps have no `include`, and are spared the lock.
        if self.app.included_sources.patterns.is_empty() {
            return false;
        }
        path.parent()
            .is_some_and(|parent| parent != source && self.findings().passages.contains(parent))
    }

    /// The directories that were entered only for the sake of `include`, the innermost first.
    pub fn passages(&self) -> Vec<PathBuf> {
        let mut passages: Vec<_> = self.findings().passages.iter().cloned().collect();
        passages.sort_by(|left, right| right.cmp(left));
        passages
    }

    /// Looks for what is probably private among the files that `source` has put in the bundle.
    pub fn review(&self, mut files: Vec<&Path>, source: &Path) {
        if !self.app.included_sources.patterns.is_empty() {
            files.retain(|file| !self.is_included(&self.spellings(file, source)));
        }
        let (credentials, others): (Vec<&Path>, Vec<&Path>) = files
            .into_par_iter()
            .partition(|file| is_credential(file, source));
        let mut findings = self.findings();
        for file in credentials {
            findings.credentials.insert(file.to_owned());
        }
        let Some(mut ignored) = GitIgnored::for_source(source, &self.app.base) else {
            return;
        };
        for file in others {
            if let Some(outermost) = ignored.outermost(file) {
                findings.ignored.insert(outermost.to_owned());
            }
        }
    }

    pub fn report(&self, report: &Report) {
        let findings = self.findings();
        let base = &self.app.base;
        let most = if report.is_verbose() {
            usize::MAX
        } else {
            MOST_NAMED
        };
        let mut groups = Vec::new();
        for (kind, paths) in &findings.left_out {
            if let Some(reason) = kind.reason() {
                groups.push(format!("{} ({reason})", list(paths, base, most)));
            }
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
            let names = list(&findings.ignored, base, most);
            report.warn(format_args!("bundling what git ignores: {names}\n{REMEDY}"));
        }
        for pattern in &self.app.included_sources.patterns {
            if !findings.used.contains(&pattern.written) {
                report.warn(format_args!(
                    "a pattern of `include` under `[app]` matches nothing in `sources`: `{}`",
                    pattern.written
                ));
            }
        }
    }
}
