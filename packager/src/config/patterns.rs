//! The patterns of `exclude`, `include` and `extract`.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// The two globs for a pattern: of what it names, and of all in that. With no `/`, it matches at any depth.
pub fn globs(pattern: &str) -> Result<[Glob; 2], globset::Error> {
    let pattern = anchored(pattern);
    Ok([glob(&pattern)?, glob(&format!("{pattern}/**"))?])
}

fn anchored(pattern: &str) -> String {
    let pattern = pattern.trim_end_matches('/');
    match pattern
        .strip_prefix("./")
        .or_else(|| pattern.strip_prefix('/'))
    {
        Some(anchored) => anchored.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    }
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// `include` under `[app]`: what to bundle from the sources, though it would be left out.
#[derive(Debug, Default)]
pub struct Included {
    pub patterns: Vec<(String, GlobSet)>,
    /// The directories that the patterns spell out on their way. `*.json` alone must not search `.git` and `.venv`.
    directories: GlobSet,
}

impl Included {
    pub fn new(patterns: Vec<(String, GlobSet)>) -> Result<Self, globset::Error> {
        let mut directories = GlobSetBuilder::new();
        for (pattern, _) in &patterns {
            let pattern = anchored(pattern);
            for (at, _) in pattern
                .match_indices('/')
                .filter(|(at, _)| &pattern[..*at] != "**")
            {
                // A `/` between braces ends no directory, and what stands before it is no glob.
                if let Ok(directory) = glob(&pattern[..at]) {
                    directories.add(directory);
                }
            }
        }
        Ok(Self {
            patterns,
            directories: directories.build()?,
        })
    }

    pub fn is_match(&self, path: &Path) -> bool {
        self.patterns.iter().any(|(_, globs)| globs.is_match(path))
    }

    pub fn leads_through(&self, directory: &Path) -> bool {
        self.directories.is_match(directory)
    }
}
