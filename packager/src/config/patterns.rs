//! The patterns of `exclude`, `include` and `extract`.
//!
//! One without a `/` matches at any depth, and one that matches a directory matches all in it.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// The two globs for a pattern: of what it names, and of all in that.
pub fn globs(pattern: &str) -> Result<[Glob; 2], globset::Error> {
    let pattern = anchored(pattern);
    Ok([glob(&pattern)?, glob(&format!("{pattern}/**"))?])
}

fn anchored(pattern: &str) -> String {
    let pattern = pattern.trim_end_matches('/');
    match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
        Some(anchored) => anchored.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    }
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

#[derive(Debug)]
pub struct Pattern {
    pub written: String,
    pub globs: GlobSet,
}

/// `include` under `[app]`: what to bundle from the sources, though it would be left out.
#[derive(Debug, Default)]
pub struct Included {
    pub patterns: Vec<Pattern>,
    /// The directories that the patterns spell out on their way.
    /// `*.json` alone must not search `.git` and `.venv`.
    directories: GlobSet,
}

impl Included {
    pub fn new(patterns: Vec<Pattern>) -> Result<Self, globset::Error> {
        let mut directories = GlobSetBuilder::new();
        for pattern in &patterns {
            let pattern = anchored(&pattern.written);
            for (slash, _) in pattern.match_indices('/') {
                let directory = &pattern[..slash];
                // A `/` between braces ends no directory, and what stands before it is no glob.
                if directory != "**"
                    && let Ok(glob) = glob(directory)
                {
                    directories.add(glob);
                }
            }
        }
        Ok(Self {
            patterns,
            directories: directories.build()?,
        })
    }

    pub fn leads_through(&self, directory: &Path) -> bool {
        self.directories.is_match(directory)
    }
}
