//! Builds for aarch64, and runs the result under qemu-user.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Project, bare, listed_in, repository, run};

pub const TARGET: &str = "aarch64-unknown-linux-gnu";
pub const TOOLCHAIN: &str = "aarch64-linux-gnu-";
pub const PAGE_SIZES: [u32; 3] = [4096, 16384, 65536];

pub fn python_prefix() -> PathBuf {
    listed_in("PACKAGER_TEST_AARCH64_PYTHON").remove(0)
}

pub fn python() -> PathBuf {
    fs_err::canonicalize(python_prefix().join("bin/python3")).unwrap()
}

/// The same release of CPython for this machine.
pub fn twin() -> PathBuf {
    listed_in("PACKAGER_TEST_CONDA")[0].join("bin/python3")
}

/// The tests' `PATH`, after `directory`.
pub fn path_with(directory: &Path) -> OsString {
    let directories = [vec![directory.to_owned()], listed_in("PATH")].concat();
    std::env::join_paths(directories).unwrap()
}

pub fn build_command(project: &Project) -> Command {
    let mut command = project.build_command("app.toml");
    command.args(["--target", TARGET]);
    command.env("PACKAGER_PYTHON", python_prefix());
    command.env("PATH", path_with(twin().parent().unwrap()));
    command
}

#[track_caller]
pub fn build(project: &Project) -> PathBuf {
    run(&mut build_command(project)).ok();
    project.output()
}

/// An emulated machine.
#[derive(Clone, Debug)]
pub struct Host {
    /// The root that holds its glibc.
    pub root: PathBuf,
    pub page_size: u32,
    pub has_branch_protection: bool,
}

impl Host {
    /// It has the newest glibc and the smallest pages.
    pub fn usual() -> Self {
        Self::with_each_glibc().pop().unwrap()
    }

    pub fn with_pages(page_size: u32) -> Self {
        Self {
            page_size,
            ..Self::usual()
        }
    }

    pub fn with_each_glibc() -> Vec<Self> {
        let roots = listed_in("PACKAGER_TEST_AARCH64_SYSROOTS");
        let host = |root| Self {
            root,
            page_size: PAGE_SIZES[0],
            has_branch_protection: false,
        };
        roots.into_iter().map(host).collect()
    }

    /// The words that go before a program's name.
    pub fn emulator(&self) -> Vec<OsString> {
        let mut words = vec![
            "env".into(),
            format!("QEMU_LD_PREFIX={}", self.root.display()).into(),
            format!("QEMU_PAGESIZE={}", self.page_size).into(),
        ];
        if self.has_branch_protection {
            // The architecture's own way to sign pointers is very slow to emulate.
            words.push("QEMU_CPU=max,pauth-impdef=on".into());
        }
        words.push(repository().join("tests/aarch64/run").into());
        words
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let words = self.emulator();
        let mut command = bare(&words[0]);
        command.args(&words[1..]).arg(program);
        command
    }
}
