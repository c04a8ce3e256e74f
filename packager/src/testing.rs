//! Fixtures that the unit tests share.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Context;
use crate::cache::Cache;
use crate::config::App;
use crate::report::{Report, Verbosity};

/// A temporary directory of files.
pub struct Tree {
    pub root: PathBuf,
    _directory: tempfile::TempDir,
}

impl Tree {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::Builder::new()
            .prefix("my tööls")
            .tempdir()
            .unwrap();
        let tree = Self {
            root: directory.path().canonicalize().unwrap(),
            _directory: directory,
        };
        for (name, text) in files {
            tree.write(name, text);
        }
        tree
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, contents).unwrap();
        path
    }

    pub fn load(&self, name: &str) -> Result<App> {
        App::load(&self.path(name))
    }

    pub fn context(&self) -> Context {
        context(&self.path("cache"))
    }
}

pub fn context(cache: &Path) -> Context {
    Context {
        cache: Cache::open_at(cache).unwrap(),
        report: Report::new(Verbosity::Quiet),
        offline: false,
        refresh: false,
    }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(
        message.contains(expected),
        "expected `{expected}` in:\n{message}"
    );
}
