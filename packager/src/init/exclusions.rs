//! Finds the files that a new `app.toml` should exclude: credentials, and what git ignores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::config::{App, Start};
use crate::sources::{GitIgnored, LeftOut, is_credential};

pub fn find(app: &App) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for source in &app.sources {
        let start = match &app.start {
            Start::Script(script) => script.clone(),
            Start::Module(module) | Start::Entry { module, .. } => {
                source.join(module.replace('.', "/"))
            }
            Start::Command(_) | Start::Interpreter => source.clone(),
        };
        let mut ignored = GitIgnored::for_source(source, &app.base);
        // Rules that ignore the app itself say nothing about what belongs to it.
        ignored.take_if(|rules| {
            rules.contains(&start, start.is_dir())
                || rules.contains(&start.with_extension("py"), false)
        });

        let mut entries = WalkDir::new(source)
            .follow_links(true)
            .min_depth(1)
            .into_iter();
        while let Some(entry) = entries.next() {
            // The build reports broken links and what cannot be read.
            let Ok(entry) = entry else { continue };
            let (path, is_directory) = (entry.path(), entry.file_type().is_dir());
            let is_left_out =
                entry.file_name() == "__pycache__" || LeftOut::of(path, is_directory).is_some();
            let is_private = !is_left_out
                && path != start
                && (ignored
                    .as_mut()
                    .is_some_and(|rules| rules.contains(path, is_directory))
                    || (entry.file_type().is_file() && is_credential(path, source)));
            if is_private {
                found.insert(path.to_owned());
            }
            if is_directory && (is_left_out || is_private) {
                entries.skip_current_dir();
            }
        }
    }
    found
}

/// The pattern for just this path.
pub fn pattern(path: &Path, app: &App) -> String {
    let mut roots = std::iter::once(&app.base).chain(&app.sources);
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
