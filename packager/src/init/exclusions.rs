//! Finds the files that a new `app.toml` should exclude: credentials, and what git ignores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::config::{App, Start};
use crate::sources::{GitIgnored, LeftOut, is_credential};

pub fn find(app: &App) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for source in &app.sources {
        found.extend(find_in(source, app));
    }
    found
}

fn find_in(source: &Path, app: &App) -> Vec<PathBuf> {
    let start = path_of_start(source, &app.start);
    let mut ignored = ignore_rules(source, &start, app);
    let mut found = Vec::new();
    let walk = WalkDir::new(source).follow_links(true).min_depth(1);
    let mut entries = walk.into_iter();
    while let Some(entry) = entries.next() {
        // The build reports broken links and what cannot be read.
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        let is_directory = entry.file_type().is_dir();
        if LeftOut::of(path, is_directory).is_none() {
            if path == start || !is_private(&entry, source, ignored.as_mut()) {
                continue;
            }
            found.push(path.to_owned());
        }
        if is_directory {
            entries.skip_current_dir();
        }
    }
    found
}

/// The script or package that the app starts with. A module's path lacks its `.py`.
fn path_of_start(source: &Path, start: &Start) -> PathBuf {
    match start {
        Start::Script(script) => script.clone(),
        Start::Module(module) | Start::Entry { module, .. } => {
            source.join(module.replace('.', "/"))
        }
        Start::Command(_) | Start::Interpreter => source.to_owned(),
    }
}

fn ignore_rules(source: &Path, start: &Path, app: &App) -> Option<GitIgnored> {
    let mut rules = GitIgnored::for_source(source, &app.base)?;
    // Rules that ignore the app itself say nothing about what belongs to it.
    if rules.contains(start, start.is_dir()) || rules.contains(&start.with_extension("py"), false) {
        return None;
    }
    Some(rules)
}

fn is_private(entry: &DirEntry, source: &Path, ignored: Option<&mut GitIgnored>) -> bool {
    if let Some(rules) = ignored
        && rules.contains(entry.path(), entry.file_type().is_dir())
    {
        return true;
    }
    entry.file_type().is_file() && is_credential(entry.path(), source)
}

/// The pattern for just this path.
pub fn pattern(path: &Path, app: &App) -> String {
    let mut roots = std::iter::once(&app.base).chain(&app.sources);
    // A path that is below none of them is written in full.
    let relative = roots
        .find_map(|root| path.strip_prefix(root).ok())
        .unwrap_or(path);
    let mut pattern = "/".to_owned();
    for chunk in relative.as_os_str().as_encoded_bytes().utf8_chunks() {
        pattern += &globset::escape(chunk.valid()).replace('\\', "\\\\");
        // TOML cannot hold these bytes.
        pattern += &"?".repeat(chunk.invalid().len());
    }
    pattern
}
