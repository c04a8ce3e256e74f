//! The interpreter that a build runs: to compile bytecode, and for uv and pip.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::probe::Facts;
use crate::process;

#[derive(Clone, Debug)]
pub struct BuildPython {
    executable: PathBuf,
    prefix: PathBuf,
    stdlib: PathBuf,
    pub(super) tools: BTreeMap<String, String>,
    /// `sys.version`, which tells builds apart.
    pub build: String,
    pub release: Release,
}

/// What is the same for every build of one CPython release.
#[derive(Clone, Debug)]
pub struct Release {
    pub cache_tag: String,
    pub bytecode_magic: Vec<u8>,
    pub site_builtins: String,
}

impl BuildPython {
    pub(super) fn of(facts: &Facts) -> Self {
        let facts = facts.clone();
        Self {
            executable: facts.executable,
            prefix: facts.prefix,
            stdlib: facts.stdlib,
            tools: facts.tools,
            build: facts.build,
            release: Release {
                cache_tag: facts.cache_tag,
                bytecode_magic: facts.bytecode_magic,
                site_builtins: facts.site_builtins,
            },
        }
    }

    pub fn path(&self) -> &Path {
        &self.executable
    }

    pub fn command(&self) -> Command {
        process::command(&self.executable)
    }

    /// Where a distribution without pip may keep its wheel.
    pub fn pip_wheel_directories(&self) -> [PathBuf; 2] {
        [
            self.stdlib.join("ensurepip/_bundled"),
            self.prefix.join("share/python-wheels"),
        ]
    }
}
